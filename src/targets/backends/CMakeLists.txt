edgewise_module(backends USES opencl formats emit data devices)

# It only talks to devices, so optimising this code would only lengthen the build.
target_compile_options(edgewise_backends PRIVATE -O0)
