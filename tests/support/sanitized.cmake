# What the presets asan and tsan build and run: the target sanitized_tests, and the tests with the
# label "sanitized". A sanitized process is slow to start, so a whole program is one test.
set(ADFOLD_TEST_SANITIZER "" CACHE STRING "asan or tsan, if the compiler's flags ask for one")
if(ADFOLD_TEST_SANITIZER)
  add_custom_target(sanitized_tests)
endif()

# These add little to the others, or nothing on threads.
set(programs_without_asan eigen_tests examples_tests extra_tests interface_tests)
set(programs_without_tsan ${programs_without_asan} cxx_tests kokkos_tests math_tests stress_tests)

# These are slow, or else run on one thread, in other processes or in code that is not instrumented.
set(many_processes Jit.SixtyFourProcesses* Auto.ProcessesThatStartTogether*)
set(tests_without_asan *_burgers *_burgers_reference *_pairs_reference *_ocean_reference
    Ragged.*/reference Recurrences.*/reference Simulations.*/reference ${many_processes})
set(tests_without_tsan *_burgers */reference *_reference */jit *_jit Environment.* Jit.* StandIn.*
    ${many_processes})
# A sanitizer aborts if it cannot allocate for a new thread.
list(APPEND tests_without_asan Shortage.*NewThreads*)

# adfold_sanitize_tests(SANITIZER PROGRAM TEST...) adds tests of the calling folder to a preset's.
# Unless their commands have filters of their own, they get the one above.
function(adfold_sanitize_tests sanitizer program)
  if(NOT sanitizer STREQUAL ADFOLD_TEST_SANITIZER)
    return()
  endif()
  add_dependencies(sanitized_tests ${program})
  # The word Large, which Largest is not.
  string(REGEX MATCHALL . large "/._ABCDEFGHIJKLMNOPQRSTUVWXYZ")
  list(TRANSFORM large REPLACE . "*Large\\0*")
  string(JOIN : left_out *Large ${large} ${tests_without_${sanitizer}})
  # The filter is appended, so that a GTEST_FILTER of the caller's narrows it.
  set(environment GTEST_FILTER=string_append:-${left_out})
  if(sanitizer STREQUAL tsan)
    # It does not see accesses of more than 16 bytes.
    list(APPEND environment ADFOLD_ISA=set:baseline OMP_NUM_THREADS=set:4)
  endif()
  set_tests_properties(${ARGN} PROPERTIES LABELS sanitized ENVIRONMENT_MODIFICATION "${environment}")
  set_property(TEST ${ARGN} APPEND PROPERTY FAIL_REGULAR_EXPRESSION " 0 tests from")
endfunction()

function(adfold_sanitize_program program)
  set(sanitizer ${ADFOLD_TEST_SANITIZER})
  if(program IN_LIST programs_without_${sanitizer})
    return()
  endif()
  add_test(NAME ${program} COMMAND ${program})
  adfold_sanitize_tests(${sanitizer} ${program} ${program})
endfunction()
