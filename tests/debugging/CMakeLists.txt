adfold_test_program(debugging_tests)
target_compile_definitions(debugging_tests PRIVATE TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
