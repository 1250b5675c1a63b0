include(../support/mpfr.cmake)
adfold_test_program(kernel_tests adfold_mpfr)
target_compile_definitions(kernel_tests PRIVATE TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")

# The manual's examples are compiled as they stand, with its prose turned into comments.
set(manual ${PROJECT_SOURCE_DIR}/docs/kernels.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REPLACE "```c\n" "*/\n" text "${text}")
string(REPLACE "```\n" "/*\n" text "${text}")
file(CONFIGURE OUTPUT manual.c CONTENT "#include \"kernel/manual.h\"\n/*\n@text@*/\n" @ONLY)
target_sources(kernel_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/manual.c)

# As docs/scalar.md asks of a program that builds kernels with traps on.
set_source_files_properties(edges_test.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)
