find_package(PkgConfig REQUIRED)
pkg_check_modules(highway REQUIRED libhwy)  # headers alone: the dispatch is ours

edgewise_module(kernels USES base ops EXCLUDE "^(x86|arm)/")

set(EDGEWISE_KERNEL_OPTIMIZATION -O2 CACHE STRING "For the vector kernels, even where the rest has none")

# Adds a file that is compiled for an instruction set of its own, and so cannot share a translation unit.
function(add_kernel_file file)
  set(options ${EDGEWISE_KERNEL_OPTIMIZATION} -DNDEBUG -DHWY_IS_DEBUG_BUILD=0 ${ARGN})
  if(EDGEWISE_FUZZ)
    # Inline checks in unrolled tiles take minutes to compile. Addresses are still checked, by calls.
    list(APPEND options -fno-sanitize=undefined -fsanitize-address-outline-instrumentation)
  endif()
  target_sources(edgewise_kernels PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${options}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_kernel_file(x86/avx2.cpp)  # Highway sets the target of each function
  # With 32 registers, GCC's early scheduling can interleave the long dependency chains of an epilogue.
  add_kernel_file(x86/avx512.cpp "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>" "$<$<CXX_COMPILER_ID:GNU>:-fsched-pressure>")
  add_kernel_file(x86/avx2_gemm.cpp -mavx2 -mfma)
  add_kernel_file(x86/avx_vnni_gemm.cpp -mavx2 -mfma -mavxvnni)
  # GCC 12 takes the deliberately undefined vectors in its own AVX-512 header for mistakes.
  add_kernel_file(x86/avx512_gemm.cpp -mfma -mavx512bw -Wno-uninitialized)
  add_kernel_file(x86/avx512_vnni_gemm.cpp -mfma -mavx512bw -mavx512vnni -Wno-uninitialized)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_kernel_file(arm/neon.cpp)
  # The tiles order their own instructions, and GCC's early scheduling only upsets its choice of registers.
  add_kernel_file(arm/aarch64_gemm.cpp $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  add_kernel_file(arm/neon.cpp -mfpu=neon-vfpv4 -mfp16-format=ieee)
  add_kernel_file(arm/armv7_gemm.cpp -mfpu=neon-vfpv4)
endif()

if(EDGEWISE_FUZZ)
  # Tracing inner loops would slow every sanitized test, and teach the fuzzer nothing.
  target_compile_options(edgewise_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
