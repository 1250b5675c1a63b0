# The workloads, as a library that the tests share, and the benchmark that times them.
include(CheckCSourceCompiles)
include(CheckLanguage)

option(ADFOLD_BENCH_NATIVE "Build the benchmark for this processor; Valgrind may then fail" OFF)

# The flags of by_hand/main.c. The baseline, the workloads and the peers all get them.
set(flags -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math)
if(ADFOLD_BENCH_NATIVE)
  list(INSERT flags 1 -march=native)
endif()

function(adfold_bench_target target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE ${flags} $<$<CONFIG:Debug>:-O0>)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C m)
endfunction()

add_library(bench_problems STATIC by_hand/inputs.c by_hand/expected.c)
adfold_bench_target(bench_problems)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(bench_workloads STATIC ${sources})
adfold_bench_target(bench_workloads)
adfold_warnings(bench_workloads)
target_include_directories(bench_workloads PUBLIC .)
target_compile_definitions(bench_workloads PUBLIC BENCH_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(bench_workloads PUBLIC adfold bench_problems PRIVATE ${CMAKE_DL_LIBS})

check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(OpenMP REQUIRED COMPONENTS C CXX)
  target_sources(bench_workloads PRIVATE cxx/form.cpp cxx/traced.cpp)
  target_link_libraries(bench_workloads PRIVATE OpenMP::OpenMP_CXX)
  target_compile_definitions(bench_workloads PRIVATE BENCH_CXX)
endif()

if(TARGET adfold::fortran)
  find_package(OpenMP REQUIRED COMPONENTS Fortran)
  add_library(bench_fortran OBJECT fortran/workloads.f90)
  target_compile_options(bench_fortran PRIVATE ${flags})
  adfold_warnings(bench_fortran)
  target_link_libraries(bench_fortran PRIVATE adfold::fortran OpenMP::OpenMP_Fortran)
  target_sources(bench_workloads PRIVATE fortran/form.c $<TARGET_OBJECTS:bench_fortran>)
  target_link_libraries(bench_workloads PRIVATE adfold::fortran)
  target_compile_definitions(bench_workloads PRIVATE BENCH_FORTRAN)
endif()

file(GLOB sources CONFIGURE_DEPENDS driver/*.c peers/*.c)
add_executable(bench ${sources})
adfold_bench_target(bench)
adfold_warnings(bench)
list(JOIN flags " " spelled)
target_compile_definitions(bench PRIVATE _GNU_SOURCE
  BENCH_FLAGS="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}: ${spelled}")
target_link_libraries(bench PRIVATE bench_workloads)

find_path(BY_HAND_SLEEF_INCLUDE sleef.h)
find_library(BY_HAND_SLEEF_LIBRARY sleef)
check_c_source_compiles([[
  #include <immintrin.h>
  int main(void) { __m128d v = {0}; return __builtin_shufflevector(v, v, 0, 2)[0]; }
]] BY_HAND_COMPILES)
if(BY_HAND_SLEEF_INCLUDE AND BY_HAND_SLEEF_LIBRARY AND BY_HAND_COMPILES
   AND (ADFOLD_SLEEF OR NOT DEFINED ADFOLD_SLEEF))
  add_library(bench_by_hand STATIC
    by_hand/arrays.c by_hand/ocean.c by_hand/particles.c by_hand/plain.c by_hand/time_loops.c)
  adfold_bench_target(bench_by_hand)
  target_compile_options(bench_by_hand PRIVATE -Wno-psabi)
  target_include_directories(bench_by_hand SYSTEM PRIVATE ${BY_HAND_SLEEF_INCLUDE})
  target_link_libraries(bench_by_hand PUBLIC bench_problems ${BY_HAND_SLEEF_LIBRARY})
  target_link_libraries(bench PRIVATE bench_by_hand)
  target_compile_definitions(bench PRIVATE BENCH_BY_HAND)

  # The baseline's own program, which also times the plain loops.
  add_executable(by_hand by_hand/main.c)
  adfold_bench_target(by_hand)
  target_link_libraries(by_hand PRIVATE bench_by_hand)
else()
  message(STATUS "The benchmark has no by_hand: that needs x86-64, SLEEF, and clang or gcc 12")
endif()

add_subdirectory(eigen)
add_subdirectory(extra)
add_subdirectory(second)
if(TARGET adfold::mpi)
  add_subdirectory(mpi)
endif()

# scripts/bench puts conda-forge's Adept in build/adept. Its static library needs no LAPACK here.
find_path(ADEPT_INCLUDE adept.h HINTS ${PROJECT_SOURCE_DIR}/build/adept/include)
find_library(ADEPT_LIBRARY NAMES libadept.a adept HINTS ${PROJECT_SOURCE_DIR}/build/adept/lib)
if(ADEPT_INCLUDE AND ADEPT_LIBRARY)
  enable_language(CXX)
  find_package(OpenMP REQUIRED COMPONENTS C CXX)
  target_sources(bench PRIVATE peers/adept.cpp)
  target_include_directories(bench SYSTEM PRIVATE ${ADEPT_INCLUDE})
  target_link_libraries(bench PRIVATE ${ADEPT_LIBRARY} OpenMP::OpenMP_CXX)
  target_compile_definitions(bench PRIVATE BENCH_ADEPT)
endif()

add_subdirectory(tape)
