edgewise_module(runtime USES base ops kernels plan)

# Lets plain loops ask to be vectorised with `#pragma omp simd`. It needs no OpenMP library.
target_compile_options(edgewise_runtime PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
