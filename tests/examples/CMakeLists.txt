set(example ${PROJECT_SOURCE_DIR}/examples/shallow_water)
adfold_test_program(examples_tests)
target_sources(examples_tests PRIVATE ${example}/alone.c)
target_include_directories(examples_tests PRIVATE ${example})
