find_package(Eigen3 REQUIRED NO_MODULE GLOBAL)
edgewise_module(quant COLD USES emit runner LINKS Eigen3::Eigen)

# Eigen must never start threads of its own.
target_compile_definitions(edgewise_quant PRIVATE EIGEN_DONT_PARALLELIZE)
set_source_files_properties(matrix.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# These touch every weight or every activation.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  set_source_files_properties(matrix.cpp equalization/factors.cpp layers.cpp ranges.cpp PROPERTIES COMPILE_OPTIONS -O2)
  set_source_files_properties(weights.cpp calibration/collectors.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
