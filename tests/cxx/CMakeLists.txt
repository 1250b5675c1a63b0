adfold_test_program(cxx_tests bench_workloads)

# These hold many operations, which take long to compile inline.
set_source_files_properties(complex_test.cpp cxx20_test.cpp PROPERTIES
  COMPILE_DEFINITIONS AD_NO_INLINE= COMPILE_OPTIONS -O0)
set_property(SOURCE cxx20_test.cpp APPEND PROPERTY COMPILE_OPTIONS -std=c++20)
set_source_files_properties(simd_test.cpp PROPERTIES COMPILE_OPTIONS -O3)

# Eigen's solvers hold thousands of operations, which take long to compile inline.
find_package(Eigen3 3.4 NO_MODULE QUIET)
if(Eigen3_FOUND)
  target_sources(cxx_tests PRIVATE eigen/eigen_test.cpp)
  set_source_files_properties(eigen/eigen_test.cpp PROPERTIES
    COMPILE_DEFINITIONS AD_NO_INLINE= COMPILE_OPTIONS -O0)
  target_link_libraries(cxx_tests PRIVATE Eigen3::Eigen)
else()
  add_test(NAME Eigen.IsInstalled COMMAND ${CMAKE_COMMAND} -E echo "no Eigen")
  set_tests_properties(Eigen.IsInstalled PROPERTIES SKIP_REGULAR_EXPRESSION "no Eigen")
endif()
