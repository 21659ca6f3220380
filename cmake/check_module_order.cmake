# Fails where a file under SOURCE_DIR includes a header of a later module.
# Usage: cmake -DSOURCE_DIR=src -P check_module_order.cmake
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/module_order.cmake)

set(allowed "")
foreach(module IN LISTS EDGEWISE_MODULES)
  list(APPEND allowed ${module})
  list(JOIN allowed "|" pattern)
  file(GLOB_RECURSE files ${SOURCE_DIR}/${module}/*.h ${SOURCE_DIR}/${module}/*.cpp)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"")
    foreach(include IN LISTS includes)
      if(NOT include MATCHES "^#include \"(${pattern})/")
        message(SEND_ERROR "${file}: module '${module}' may use only itself and earlier modules: ${include}")
      endif()
    endforeach()
  endforeach()
endforeach()
