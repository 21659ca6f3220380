find_package(nlohmann_json REQUIRED GLOBAL)
find_package(simdjson REQUIRED GLOBAL)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED GLOBAL)
find_library(CSV_LIBRARY csv REQUIRED)
# The static library, of which only the tar and gzip writers are linked. The shared one would load libxml2 and
# 31 MB of ICU at every start, and the wheel would have to hold them.
find_library(ARCHIVE_LIBRARY libarchive.a REQUIRED)
edgewise_module(host COLD USES runner
                LINKS nlohmann_json::nlohmann_json simdjson::simdjson yaml-cpp ${CSV_LIBRARY} ${ARCHIVE_LIBRARY} ZLIB::ZLIB)
