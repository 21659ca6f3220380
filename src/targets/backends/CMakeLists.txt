edgewise_module(backends USES opencl formats emit devices)

# This module only talks to devices, so optimising it would only lengthen the build.
target_compile_options(edgewise_backends PRIVATE -O0)
