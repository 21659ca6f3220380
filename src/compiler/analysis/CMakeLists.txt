edgewise_module(analysis COLD USES formats)
# The one file that reads every weight.
set_source_files_properties(statistics.cpp PROPERTIES COMPILE_OPTIONS -O2)

# Each profile goes into the program as a row of {"name", R"(text)"}.
file(GLOB profiles CONFIGURE_DEPENDS targets/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(rows "")
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(READ ${profile} text)
  string(APPEND rows "{\"${name}\", R\"profile(${text})profile\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/target_profiles.inc CONTENT "@rows@" @ONLY)
target_include_directories(edgewise_analysis SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
