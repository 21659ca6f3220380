edgewise_module(runner USES runtime EXCLUDE "^main\\.cpp$")

add_executable(edgewise-runner main.cpp)
target_link_libraries(edgewise-runner PRIVATE edgewise_runner)
