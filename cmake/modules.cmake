include(${CMAKE_CURRENT_LIST_DIR}/module_order.cmake)

add_custom_target(check_module_order ALL
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}/src
          -P ${CMAKE_CURRENT_LIST_DIR}/check_module_order.cmake
  COMMENT "Checking the module order")

# Defines the library edgewise_NAME from the .cpp files under the current folder, and, with tests on, the
# program NAME_test from those in the same folder of tests/unit.
#   COLD     little of a command's time is spent here, so it is lightly optimised, which halves its build
#   USES     earlier modules
#   LINKS    outside libraries
#   EXCLUDE  a regular expression for files that the caller builds some other way
function(edgewise_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "EXCLUDE" "USES;LINKS")
  list(TRANSFORM arg_USES PREPEND edgewise_)
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET ${used})
      message(FATAL_ERROR "module '${name}' may not use ${used}, which comes later")
    endif()
  endforeach()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  add_library(edgewise_${name} STATIC ${sources})
  target_include_directories(edgewise_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(edgewise_${name} PUBLIC ${arg_USES} ${arg_LINKS})
  if(arg_COLD AND CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
    target_compile_options(edgewise_${name} PRIVATE -Og)
  endif()

  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE folder)
  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${folder}/*.cpp)
  if(EDGEWISE_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_options(${name}_test PRIVATE -O0)  # building the tests takes longer than running them
    target_link_libraries(${name}_test PRIVATE edgewise_${name} GTest::gmock GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

# Puts files into a module as raw strings. Each becomes a line `ROW("its name", "its text")` of <OUTPUT>, for the
# includer to define ROW.
function(edgewise_texts name output)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(rows "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME file)
    file(READ ${path} text)
    string(APPEND rows "ROW(\"${file}\", R\"text(${text})text\")\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output} CONTENT "@rows@" @ONLY)
  target_include_directories(edgewise_${name} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
