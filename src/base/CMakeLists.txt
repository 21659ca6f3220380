find_package(Threads REQUIRED GLOBAL)
edgewise_module(base LINKS edgewise_fmt edgewise_xxhash Threads::Threads)
target_compile_definitions(edgewise_base PUBLIC EDGEWISE_VERSION="${PROJECT_VERSION}")
