adfold_test_program(random_tests)
target_compile_definitions(random_tests PRIVATE TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
# The oracle tells exact values from rounded ones, so its products and sums must round apart.
target_compile_options(random_tests PRIVATE -ffp-contract=off)
add_dependencies(random_tests stand_in_cuda stand_in_nvrtc)
