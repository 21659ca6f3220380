# A runner is static, and Debian has fmt's library neither in static form nor for other CPUs. The headers of fmt and
# xxHash hold their libraries' code too. Compiling it once is much quicker than in every file.

add_library(edgewise_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
# With a fixed separator, fmt leaves out the C++ library's locales.
target_compile_definitions(edgewise_fmt PUBLIC "FMT_STATIC_THOUSANDS_SEPARATOR=','")

file(CONFIGURE OUTPUT xxhash.cpp CONTENT "#include <xxhash.h>\n")
add_library(edgewise_xxhash STATIC ${PROJECT_BINARY_DIR}/xxhash.cpp)
target_compile_definitions(edgewise_xxhash PRIVATE XXH_STATIC_LINKING_ONLY XXH_IMPLEMENTATION)

# They are other people's code.
foreach(library edgewise_fmt edgewise_xxhash)
  target_compile_options(${library} PRIVATE -O2 -w)
  set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
# Hashing is most of a warm load, and keeps up with memory only once its loops are unrolled.
target_compile_options(edgewise_xxhash PRIVATE -O3)
