find_package(yaml-cpp REQUIRED)
edgewise_module(devices COLD USES runner data LINKS yaml-cpp)
