# Fails where a file under SOURCE_DIR includes a header of a later module.
# Usage: cmake -DSOURCE_DIR=src -P check_module_order.cmake
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/module_order.cmake)

set(allowed "")
foreach(module IN LISTS EDGEWISE_MODULES)
  list(APPEND allowed ${module})
  file(GLOB_RECURSE files ${SOURCE_DIR}/${module}/*.h ${SOURCE_DIR}/${module}/*.cpp)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"")
    foreach(include IN LISTS includes)
      string(REGEX REPLACE "^#include \"([^/\"]*).*" "\\1" used "${include}")
      if(NOT used IN_LIST allowed)
        message(SEND_ERROR "${file}: module '${module}' may not use '${used}': ${include}")
      endif()
    endforeach()
  endforeach()
endforeach()
