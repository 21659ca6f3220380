find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
edgewise_module(base LINKS fmt::fmt Threads::Threads)
target_compile_definitions(edgewise_base PUBLIC EDGEWISE_VERSION="${PROJECT_VERSION}")
