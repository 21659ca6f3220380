find_package(JPEG REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(spng REQUIRED IMPORTED_TARGET GLOBAL spng)
pkg_check_modules(data_xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
edgewise_module(data USES base LINKS JPEG::JPEG ZLIB::ZLIB PkgConfig::spng PkgConfig::data_xxhash)
# At -O2, GCC leaves the loops over pixels scalar.
target_compile_options(edgewise_data PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
