edgewise_module(report USES analysis workflow)

# libxlsxwriter is loaded on demand, under the name that its file has here.
find_library(XLSXWRITER xlsxwriter REQUIRED)
file(REAL_PATH ${XLSXWRITER} xlsxwriter_file)
cmake_path(GET xlsxwriter_file FILENAME xlsxwriter_file)
target_compile_definitions(edgewise_report PUBLIC EDGEWISE_XLSXWRITER="${xlsxwriter_file}")

# The page's style and script go into the program as raw strings.
foreach(asset IN ITEMS page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sweep/${asset})
  file(READ sweep/${asset} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${asset}.inc CONTENT "R\"asset(@text@)asset\"\n" @ONLY)
endforeach()
target_include_directories(edgewise_report SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

# Results are printed once, so optimising this code would only lengthen the build.
target_compile_options(edgewise_report PRIVATE -O0)
