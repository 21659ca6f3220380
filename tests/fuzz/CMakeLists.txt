# One program holds every target, and its first argument picks one. Without libFuzzer it is only compiled, so that it
# keeps up with the code.
if(EDGEWISE_FUZZ)
  add_executable(fuzzers fuzzers.cpp)
  target_link_options(fuzzers PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzers OBJECT fuzzers.cpp)
  target_compile_options(fuzzers PRIVATE -O0)
endif()
target_link_libraries(fuzzers PRIVATE edgewise_formats edgewise_compiler)
target_compile_definitions(fuzzers PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
