find_package(JPEG REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(data_libraries REQUIRED IMPORTED_TARGET GLOBAL spng libxxhash minizip)
edgewise_module(data COLD USES formats LINKS JPEG::JPEG simdjson::simdjson PkgConfig::data_libraries)

# These touch every pixel. At -O2, GCC leaves their loops scalar.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  file(GLOB pixel_loops CONFIGURE_DEPENDS image/*.cpp)
  set_source_files_properties(${pixel_loops} PROPERTIES COMPILE_OPTIONS -O3)
endif()
