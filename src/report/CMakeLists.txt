find_package(nlohmann_json REQUIRED GLOBAL)
edgewise_module(report USES analysis sweep LINKS nlohmann_json::nlohmann_json)

# libxlsxwriter is loaded on demand, under the name that its file has here.
find_library(XLSXWRITER xlsxwriter REQUIRED)
file(REAL_PATH ${XLSXWRITER} xlsxwriter_file)
cmake_path(GET xlsxwriter_file FILENAME xlsxwriter_file)
target_compile_definitions(edgewise_report PRIVATE EDGEWISE_XLSXWRITER="${xlsxwriter_file}")

# Results are printed once, so optimising this code would only lengthen the build.
target_compile_options(edgewise_report PRIVATE -O0)
