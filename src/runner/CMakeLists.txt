edgewise_module(runner COLD USES runtime pipeline EXCLUDE "^main\\.cpp$|^dynamic/")

add_executable(edgewise-runner main.cpp)
target_link_libraries(edgewise-runner PRIVATE edgewise_runner)
add_dependencies(edgewise-runner edgewise_runtime_object)
# Static, so that it needs nothing on the device. The sanitizers cannot be linked statically.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  target_link_options(edgewise-runner PRIVATE -static -s)
endif()

add_subdirectory(dynamic)
