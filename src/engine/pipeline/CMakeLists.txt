edgewise_module(pipeline USES base)

# Lets plain loops ask to be vectorised with `#pragma omp simd`. It needs no OpenMP library.
target_compile_options(edgewise_pipeline PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
