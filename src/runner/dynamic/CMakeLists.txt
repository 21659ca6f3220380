# scripts/build puts ONNX Runtime's header and an old glibc here. Without the first this runner has only OpenCL, and
# without the second it needs the glibc of this machine.
set(EDGEWISE_DYNAMIC_KIT ${PROJECT_SOURCE_DIR}/build/dynamic-kit CACHE PATH "What the dynamic runner is built with")

add_executable(edgewise-dynamic main.cpp)
add_dependencies(edgewise-runner edgewise-dynamic)
target_link_libraries(edgewise-dynamic PRIVATE edgewise_runner edgewise_opencl $<$<NOT:$<PLATFORM_ID:Android>>:pthread>)

find_path(ONNXRUNTIME_INCLUDE onnxruntime_c_api.h HINTS ${EDGEWISE_DYNAMIC_KIT}/include PATHS /usr/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session NO_CMAKE_FIND_ROOT_PATH)
if(ONNXRUNTIME_INCLUDE)
  target_sources(edgewise-dynamic PRIVATE onnx_providers.cpp onnx_runtime.cpp onnx_session.cpp)
  target_include_directories(edgewise-dynamic SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
  target_compile_definitions(edgewise-dynamic PRIVATE EDGEWISE_HAS_ONNXRUNTIME)
else()
  message(NOTICE "onnxruntime_c_api.h is missing, so the onnxruntime and qnn back ends will have no runner")
endif()

set_target_properties(edgewise-dynamic PROPERTIES LOADS_LIBRARIES ON)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  return()
endif()

# A library that it loads may then bring a newer C++ library of its own.
target_link_options(edgewise-dynamic PRIVATE -static-libstdc++ -s)

set(sysroot ${EDGEWISE_DYNAMIC_KIT}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
if(EXISTS ${sysroot} AND NOT ANDROID)
  target_sources(edgewise-dynamic PRIVATE old_glibc.cpp)
  set_source_files_properties(old_glibc.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # These come before the compiler's own folders. The GNU linker alone forgives newer symbols in code that it drops.
  target_link_options(edgewise-dynamic PRIVATE --sysroot=${sysroot} -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64
                      -L${sysroot}/lib64 LINKER:--allow-shlib-undefined -fuse-ld=bfd)
endif()
