adfold_test_program(cxx_tests bench_workloads)

# These hold many operations, which take long to compile inline.
set_source_files_properties(complex_test.cpp cxx20_test.cpp PROPERTIES
  COMPILE_DEFINITIONS AD_NO_INLINE= COMPILE_OPTIONS -O0)
set_property(SOURCE cxx20_test.cpp APPEND PROPERTY COMPILE_OPTIONS -std=c++20)
set_source_files_properties(simd_test.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(complex_test.cpp cxx20_test.cpp simd_test.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(eigen)
