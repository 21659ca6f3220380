# Defines @NAME@::@NAME@ for the architecture that is being built for, and @NAME@_MODELS, the folder of any .ewp files.
if(TARGET @NAME@::@NAME@)
  return()
endif()

get_filename_component(_edgewise_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(@NAME@_MODELS "${_edgewise_root}/models")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm)")
  if(CMAKE_SIZEOF_VOID_P EQUAL 8)
    set(_edgewise_arch aarch64)
  else()
    set(_edgewise_arch armv7)
  endif()
else()
  set(_edgewise_arch "${CMAKE_SYSTEM_PROCESSOR}")
endif()
if(ANDROID)
  set(_edgewise_arch android-${_edgewise_arch})
endif()

if(NOT EXISTS "${_edgewise_root}/lib/${_edgewise_arch}/lib@NAME@.a")
  set(@NAME@_FOUND FALSE)
  set(@NAME@_NOT_FOUND_MESSAGE "It has no library for ${_edgewise_arch}. Make it with: edgewise package --arch ${_edgewise_arch}")
  return()
endif()

# tar dates the library when it was packaged, which may be before the last build, but dates its folder when it is
# unpacked. So the folder makes CMake run again, and the build links a copy that is renewed when the contents differ.
set(_edgewise_library "${CMAKE_BINARY_DIR}/CMakeFiles/edgewise/lib@NAME@.a")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${_edgewise_root}/lib/${_edgewise_arch}")
configure_file("${_edgewise_root}/lib/${_edgewise_arch}/lib@NAME@.a" "${_edgewise_library}" COPYONLY)

add_library(@NAME@::@NAME@ STATIC IMPORTED)
# The cache of packed weights knows an application's build by the linker's hash.
set_target_properties(@NAME@::@NAME@ PROPERTIES
  IMPORTED_LOCATION "${_edgewise_library}"
  INTERFACE_INCLUDE_DIRECTORIES "${_edgewise_root}/include"
  INTERFACE_LINK_LIBRARIES "m;dl;-Wl,--build-id")
if(ANDROID)
  enable_language(CXX)  # the application chooses the C++ library
  set_property(TARGET @NAME@::@NAME@ PROPERTY IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
else()
  set_property(TARGET @NAME@::@NAME@ APPEND PROPERTY INTERFACE_LINK_LIBRARIES stdc++ -pthread)
endif()
