# The static library, of which only the tar and gzip writers are linked. The shared one would load libxml2 and
# 31 MB of ICU at every start, and the wheel would have to hold them.
find_library(ARCHIVE_LIBRARY libarchive.a REQUIRED)
edgewise_module(workflow COLD USES analysis api quant tasks validation timing LINKS ${ARCHIVE_LIBRARY} ZLIB::ZLIB)

file(GLOB templates CONFIGURE_DEPENDS package/templates/* ${PROJECT_SOURCE_DIR}/include/*)
edgewise_texts(workflow package_templates.inc ${templates} ${PROJECT_SOURCE_DIR}/LICENSE)
