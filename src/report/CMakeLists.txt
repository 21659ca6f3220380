find_package(nlohmann_json REQUIRED GLOBAL)
edgewise_module(report USES sweep LINKS nlohmann_json::nlohmann_json)
# Results are printed once, so optimising this code would only lengthen the build.
target_compile_options(edgewise_report PRIVATE -O0)
