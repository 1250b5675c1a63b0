add_executable(conductivity main.c conjugate_gradients.c multigrid.c)
adfold_example_settings(conductivity)

add_test(NAME Example.conductivity COMMAND conductivity 32)
set_tests_properties(Example.conductivity PROPERTIES
  PASS_REGULAR_EXPRESSION "\npassed: .*the peak is now 0\\.06000"
  FAIL_REGULAR_EXPRESSION "conductivity: ")
