include(../support/mpfr.cmake)
adfold_test_program(kernel_tests adfold_mpfr)

# As docs/scalar.md asks of a program that builds kernels with traps on.
set_source_files_properties(edges_test.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)

set_source_files_properties(special_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
