edgewise_module(workflow COLD USES analysis api quant tasks validation timing)

file(GLOB templates CONFIGURE_DEPENDS package/templates/* ${PROJECT_SOURCE_DIR}/include/*)
edgewise_texts(workflow package_templates.inc ${templates} ${PROJECT_SOURCE_DIR}/LICENSE)
