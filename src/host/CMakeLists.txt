find_package(JPEG REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED GLOBAL)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED GLOBAL)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(spng REQUIRED IMPORTED_TARGET GLOBAL spng)
edgewise_module(host COLD USES runner LINKS JPEG::JPEG nlohmann_json::nlohmann_json simdjson::simdjson yaml-cpp
                ZLIB::ZLIB ${CSV_LIBRARY} PkgConfig::spng)

# These touch every pixel. At -O2, GCC leaves their loops scalar.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  file(GLOB pixel_loops CONFIGURE_DEPENDS image/*.cpp)
  set_source_files_properties(${pixel_loops} PROPERTIES COMPILE_OPTIONS -O3)
endif()
