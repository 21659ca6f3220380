# One program holds every target, and --target picks one.
add_executable(fuzzers fuzzers.cpp)
target_link_options(fuzzers PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzzers PRIVATE edgewise_formats edgewise_emit edgewise_report)
target_compile_definitions(fuzzers PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
