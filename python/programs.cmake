# Builds the program, and the runners of each architecture that has a cross compiler here, into ${programs}.
set(programs ${PROJECT_BINARY_DIR}/release/bin)
set(EDGEWISE_DYNAMIC_KIT ${repository}/build/dynamic-kit CACHE PATH "What the dynamic runner is built with")

function(build_preset preset target)
  set(folder ${PROJECT_BINARY_DIR}/${preset})
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${repository} -B ${folder} --preset ${preset} -DEDGEWISE_WERROR=OFF
                          -DEDGEWISE_DYNAMIC_KIT=${EDGEWISE_DYNAMIC_KIT} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "A library or tool is missing, as said above. On Debian, scripts/prepare installs them all.")
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${folder} --target ${target} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

build_preset(release edgewise)

set(architectures x86_64 aarch64 armv7)
set(triples x86_64-linux-gnu aarch64-linux-gnu arm-linux-gnueabihf)
foreach(architecture triple IN ZIP_LISTS architectures triples)
  find_program(compiler_for_${architecture} ${triple}-g++)
  if(compiler_for_${architecture} AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^${architecture}")
    build_preset(${architecture} edgewise-runner)
    foreach(program IN ITEMS edgewise-runner edgewise-dynamic edgewise-runtime)
      file(COPY_FILE ${PROJECT_BINARY_DIR}/${architecture}/bin/${program} ${programs}/${program}-${architecture})
    endforeach()
  endif()
endforeach()
