find_package(CLI11 REQUIRED GLOBAL)
edgewise_module(cli USES report LINKS CLI11::CLI11 EXCLUDE "^main\\.cpp$")
# Arguments are read once, so optimising this code would only lengthen the build.
target_compile_options(edgewise_cli PRIVATE -O0)
set_source_files_properties(arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(edgewise main.cpp)
target_link_libraries(edgewise PRIVATE edgewise_cli)
add_dependencies(edgewise edgewise-runner check_module_order)
# A wheel brings its own copies of the libraries, in this folder. The older tag holds for their dependencies too.
set_target_properties(edgewise PROPERTIES INSTALL_RPATH "$ORIGIN/libraries" INSTALL_RPATH_USE_LINK_PATH ON
                                          BUILD_WITH_INSTALL_RPATH ON)
target_link_options(edgewise PRIVATE LINKER:--disable-new-dtags)
