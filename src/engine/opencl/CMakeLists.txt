# Only OpenCL's headers are needed. Its library is loaded at run time.
edgewise_module(opencl COLD USES runtime LINKS ${CMAKE_DL_LIBS})

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl)
edgewise_texts(opencl opencl_sources.inc ${kernels})
