cmake_minimum_required(VERSION 3.13)
project(example C)

set(@NAME@_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../cmake" CACHE PATH "The package's cmake folder")
find_package(@NAME@ CONFIG REQUIRED)

add_executable(example example.c)
target_link_libraries(example PRIVATE @NAME@::@NAME@)
