# The wheel: the Python module, and the programs with the libraries that they need.
cmake_minimum_required(VERSION 3.25)
project(edgewise_python LANGUAGES CXX)

set(EDGEWISE_PROGRAMS "" CACHE PATH "A folder that scripts/build has filled. Without one, they are built afresh")
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH repository)

if(EDGEWISE_PROGRAMS)
  set(programs ${EDGEWISE_PROGRAMS})
else()
  include(programs.cmake)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
# A domain of its own keeps its types apart from those of other packages that use nanobind.
nanobind_add_module(_native NB_DOMAIN edgewise native.cpp)
target_compile_features(_native PRIVATE cxx_std_20)
target_include_directories(_native PRIVATE ${repository}/include)
target_link_libraries(_native PRIVATE ${programs}/edgewise-runtime)

install(TARGETS _native DESTINATION edgewise)
install(DIRECTORY ${programs}/ DESTINATION edgewise/programs USE_SOURCE_PERMISSIONS
        FILES_MATCHING REGEX "/edgewise(-[^/]*)?$")
find_library(XLSXWRITER xlsxwriter REQUIRED)
install(CODE "set(program [[${programs}/edgewise]])\nset(loaded_on_demand [[${XLSXWRITER}]])")
install(SCRIPT libraries.cmake)
# libarchive is linked statically.
install(FILES /usr/share/doc/libarchive-dev/copyright RENAME libarchive.copyright
        DESTINATION edgewise/programs/libraries OPTIONAL)
