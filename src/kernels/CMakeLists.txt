find_package(PkgConfig REQUIRED)
pkg_check_modules(highway REQUIRED libhwy)  # headers alone: the dispatch is ours

edgewise_module(kernels USES base ops)
# Each of these files compiles vector/ for one instruction set, so they cannot share a translation unit.
set_source_files_properties(x86/avx2.cpp x86/avx512.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O2;-DNDEBUG")
if(EDGEWISE_FUZZ)
  # Tracing inner loops would slow every sanitized test, and teach the fuzzer nothing.
  target_compile_options(edgewise_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
  # Inline checks in unrolled tiles take minutes to compile. Addresses are still checked, by calls.
  set_property(SOURCE x86/avx2.cpp x86/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS
               -fno-sanitize=undefined -fsanitize-address-outline-instrumentation)
endif()
