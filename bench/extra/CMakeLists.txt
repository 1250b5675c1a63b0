# The extra problems, as a library that the tests share, and the program that times them.
file(GLOB sources CONFIGURE_DEPENDS models/*.c applications/*.c)
add_library(bench_models STATIC ${sources})
adfold_bench_target(bench_models)
adfold_warnings(bench_models)
# Clang vectorises fewer of the plain loops than gcc does.
target_compile_options(bench_models PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_link_libraries(bench_models PUBLIC bench_workloads)
if(CMAKE_CXX_COMPILER)
  target_sources(bench_models PRIVATE ../cxx/applications.cpp)
  target_compile_definitions(bench_models PUBLIC BENCH_CXX)
  # Tracing takes little of these loops' time, and optimising them takes long.
  set_source_files_properties(../cxx/applications.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

# It checks the larger sizes against by_hand.
if(TARGET bench_by_hand)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(bench_extra ${sources})
  adfold_bench_target(bench_extra)
  adfold_warnings(bench_extra)
  set_target_properties(bench_extra PROPERTIES OUTPUT_NAME extra)
  target_compile_definitions(bench_extra PRIVATE _GNU_SOURCE)
  target_link_libraries(bench_extra PRIVATE bench_models bench_by_hand)

  if(BUILD_TESTING)
    foreach(part applications models meshes checkpoint scaling)
      add_test(NAME ExtraBenchmark.IsRightIn_${part} COMMAND bench_extra --small ${part})
    endforeach()
    add_test(NAME ExtraBenchmark.IsRightIn_compiling COMMAND bench_extra compiling max)
  endif()
endif()
