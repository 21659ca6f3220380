cmake_minimum_required(VERSION 3.25)
project(edgewise VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Takes a trained network to an edge device, and says which version to ship")

option(EDGEWISE_TESTS "Build the unit tests" OFF)
option(EDGEWISE_FUZZ "Build the fuzz targets, with libFuzzer" OFF)
option(EDGEWISE_DEVICE_ONLY "Build only what goes to a device: the runner and the modules below it" OFF)
option(EDGEWISE_WERROR "Treat warnings as errors" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Integer results must not depend on whether a compiler fuses a * b + c. Kernels that want FMA ask for it.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-missing-field-initializers
                    -Wno-sign-compare $<$<BOOL:${EDGEWISE_WERROR}>:-Werror>)

# GCC 12 sees faults that are not there in every std::optional and in joined strings.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")

# The runtime goes into other people's programs and shared libraries, and shows them only its C API.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)

# The cache of packed weights knows a build by this hash.
add_link_options(LINKER:--build-id)

include(cmake/modules.cmake)

if(CMAKE_CROSSCOMPILING)
  include(cmake/cross.cmake)
endif()
include(cmake/header_libraries.cmake)

if(EDGEWISE_TESTS)
  enable_testing()
  if(NOT TARGET GTest::gtest_main)
    find_package(GTest REQUIRED)
  endif()
endif()

foreach(module IN LISTS EDGEWISE_MODULES)
  add_subdirectory(src/${module})
  if(EDGEWISE_DEVICE_ONLY AND module STREQUAL "runner")
    break()
  endif()
endforeach()

if(EDGEWISE_TESTS AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT EDGEWISE_DEVICE_ONLY)
  add_subdirectory(tests/simde)
endif()

if(NOT EDGEWISE_DEVICE_ONLY)
  include(cmake/install.cmake)
  # Not in bin/, all of which is installed.
  add_executable(kernel_benchmark EXCLUDE_FROM_ALL bench/engine/kernels.cpp)
  add_executable(c_api_benchmark EXCLUDE_FROM_ALL bench/engine/c_api.cpp)
  set_target_properties(kernel_benchmark c_api_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY bench)
  target_link_libraries(kernel_benchmark PRIVATE edgewise_kernels)
  target_link_libraries(c_api_benchmark PRIVATE edgewise_api)
endif()

if(EDGEWISE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
