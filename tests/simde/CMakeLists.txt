# SIMDe adds signed vectors where the instructions wrap.
add_executable(simde_test simde_test.cpp)
target_include_directories(simde_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(simde_test PRIVATE -O0 -fwrapv -Wno-psabi)
target_link_libraries(simde_test PRIVATE edgewise_ops GTest::gtest_main)
add_test(NAME simde COMMAND simde_test)
