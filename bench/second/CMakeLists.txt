# The workloads are written for gradients. The linker sends their calls through directions.c.
add_executable(bench_second main.c directions.c many.c sparse.c)
adfold_bench_target(bench_second)
adfold_warnings(bench_second)
target_link_libraries(bench_second PRIVATE bench_workloads)
foreach(name ad_inputs ad_inputs_with_gradient ad_array_borrow ad_backward ad_adjoints)
  target_link_options(bench_second PRIVATE LINKER:--wrap=${name})
endforeach()

if(BUILD_TESTING)
  add_test(NAME SecondBenchmark.IsRight COMMAND bench_second small)
endif()
