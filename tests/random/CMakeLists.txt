adfold_test_program(random_tests)
# The oracle tells exact values from rounded ones, so its products and sums must round apart.
target_compile_options(random_tests PRIVATE -ffp-contract=off)
add_dependencies(random_tests stand_in_cuda stand_in_nvrtc)
