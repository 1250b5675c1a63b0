# `burgers` over ranks, as a library that the tests share, and the program that times it.
add_library(bench_ranks_workload STATIC burgers.c)
adfold_bench_target(bench_ranks_workload)
adfold_warnings(bench_ranks_workload)
target_include_directories(bench_ranks_workload PUBLIC .)
target_link_libraries(bench_ranks_workload PUBLIC bench_workloads adfold::mpi)

add_executable(bench_ranks main.c)
adfold_bench_target(bench_ranks)
adfold_warnings(bench_ranks)
set_target_properties(bench_ranks PROPERTIES OUTPUT_NAME ranks)
target_compile_definitions(bench_ranks PRIVATE _GNU_SOURCE)
target_link_libraries(bench_ranks PRIVATE bench_ranks_workload)
