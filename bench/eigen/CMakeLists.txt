# It takes a minute to compile, so it is built only by name.
find_package(Eigen3 NO_MODULE QUIET)
if(Eigen3_FOUND AND CMAKE_CXX_COMPILER)
  add_executable(bench_eigen EXCLUDE_FROM_ALL main.cpp)
  adfold_bench_target(bench_eigen)
  target_link_libraries(bench_eigen PRIVATE adfold Eigen3::Eigen)
endif()
