find_package(PkgConfig REQUIRED)
pkg_check_modules(data_libraries REQUIRED IMPORTED_TARGET GLOBAL minizip)
edgewise_module(data COLD USES formats LINKS PkgConfig::data_libraries)
