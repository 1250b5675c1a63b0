include(../support/mpfr.cmake)
adfold_test_program(kernel_tests adfold_mpfr)
target_compile_definitions(kernel_tests PRIVATE TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
