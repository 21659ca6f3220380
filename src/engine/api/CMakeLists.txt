edgewise_module(api COLD USES opencl)
set(header ${PROJECT_SOURCE_DIR}/include/edgewise.h)
target_include_directories(edgewise_api PUBLIC ${PROJECT_SOURCE_DIR}/include)

# `edgewise package` puts this one object into its libraries. Only the header's functions stay global in it. So an
# application can bring its own fmt or xxHash, and is never given our copy of a template, compiled for a newer CPU.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCHALL "edgewise_[a-z_]+\\(" functions "${text}")
list(TRANSFORM functions REPLACE "\\(" "")
list(TRANSFORM functions PREPEND --undefined= OUTPUT_VARIABLE roots)
list(TRANSFORM functions PREPEND --keep-global-symbol= OUTPUT_VARIABLE globals)
set(libraries api opencl runtime plan kernels ops base xxhash fmt)
list(TRANSFORM libraries PREPEND edgewise_)
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
list(INSERT archives 1 --no-whole-archive)  # LLVM's linker needs one object, to know the architecture
set(object ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/edgewise-runtime)
add_custom_command(OUTPUT ${object}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  COMMAND ${CMAKE_LINKER} --relocatable --gc-sections ${roots} --whole-archive ${archives} -o whole.o
  COMMAND ${CMAKE_OBJCOPY} --remove-section=.group --strip-debug ${globals} whole.o ${object}
  DEPENDS ${libraries} VERBATIM)
add_custom_target(edgewise_runtime_object DEPENDS ${object})

if(EDGEWISE_TESTS)
  add_executable(run_plan ${PROJECT_SOURCE_DIR}/examples/embed/run_plan.c)
  add_executable(two_threads ${PROJECT_SOURCE_DIR}/examples/embed/two_threads.cpp)
  foreach(example IN ITEMS run_plan two_threads)
    target_link_libraries(${example} PRIVATE edgewise_api)
    set_target_properties(${example} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11 LOADS_LIBRARIES ON)
  endforeach()
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=address")
    target_compile_options(run_plan PRIVATE -fsanitize=address)
  endif()
endif()
