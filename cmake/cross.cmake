# A cross build makes a static, stripped runner, which needs nothing on its board. It uses the host's headers of
# fmt, xxHash, FlatBuffers and Highway, which Debian's cross compilers search last, and no library of theirs.

add_compile_options(-ffunction-sections -fdata-sections
                    -Wno-psabi)  # notes on calling conventions that changed in GCC 7 and 10
add_compile_definitions(_FILE_OFFSET_BITS=64)
add_link_options(-static -Wl,--gc-sections -s)

# Both headers hold their library's code too. Compiling it once is much quicker than in every file.
add_library(cross_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
# With a fixed separator, fmt leaves out the C++ library's locales.
target_compile_definitions(cross_fmt PUBLIC "FMT_STATIC_THOUSANDS_SEPARATOR=','")
add_library(fmt::fmt ALIAS cross_fmt)

file(CONFIGURE OUTPUT xxhash.cpp CONTENT "#include <xxhash.h>\n")
add_library(cross_xxhash STATIC ${PROJECT_BINARY_DIR}/xxhash.cpp)
target_compile_definitions(cross_xxhash PRIVATE XXH_STATIC_LINKING_ONLY XXH_IMPLEMENTATION)
add_library(PkgConfig::xxhash ALIAS cross_xxhash)

if(EDGEWISE_TESTS)
  set(EDGEWISE_GTEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources")
  set(gtest ${EDGEWISE_GTEST_SOURCE}/googletest)
  set(gmock ${EDGEWISE_GTEST_SOURCE}/googlemock)
  add_library(cross_gtest STATIC ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc ${gtest}/src/gtest_main.cc)
  target_include_directories(cross_gtest PRIVATE ${gtest} ${gmock})
  target_compile_options(cross_gtest PRIVATE -O0 -w)
  add_library(GTest::gmock ALIAS cross_gtest)
  add_library(GTest::gtest_main ALIAS cross_gtest)
endif()
