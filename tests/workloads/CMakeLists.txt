adfold_test_program(workloads_tests bench_workloads)

add_test(NAME Benchmark.KeepsItsCommandLine
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command_line.sh
          $<TARGET_FILE:bench> ${PROJECT_SOURCE_DIR}/bench/expected.csv)
