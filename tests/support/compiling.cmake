# Test code is large and runs briefly, so compiling it is the cost that counts. This file keeps that
# cost down: little optimisation, and precompiled headers.
include(CMakeDependentOption)

# A compiler cache does better without, and the linter cannot read gcc's precompiled headers.
cmake_dependent_option(ADFOLD_TEST_PRECOMPILE
  "Precompile the tests' headers, and compile Eigen's tests together" ON
  "NOT CMAKE_CXX_COMPILER_LAUNCHER" OFF)

# These leave their work to the library. The others test inline code, or compute their own oracles.
set(unoptimised_programs checkpoint_tests debugging_tests drivers_tests eigen_tests eigen_wide
    examples_tests executors_tests extra_tests interface_tests kernel_tests lapack_tests
    second_tests solvers_tests stress_tests traced_tests workloads_tests fortran_registry precompiled_O0)

# The level of optimisation for a program's C++, as O0 or O1.
function(adfold_test_level program level)
  set(${level} O1 PARENT_SCOPE)
  if(program IN_LIST unoptimised_programs OR CMAKE_BUILD_TYPE STREQUAL Debug)
    set(${level} O0 PARENT_SCOPE)
  endif()
endfunction()

# Half of a short test's time to compile would go into these headers. They are compiled once for
# each level, by the first program that asks.
function(adfold_precompile program)
  if(NOT ADFOLD_TEST_PRECOMPILE)
    return()
  endif()
  adfold_test_level(${program} level)
  set(shared precompiled_${level})
  if(NOT TARGET ${shared})
    file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
    file(CONFIGURE OUTPUT precompiled.c CONTENT "typedef int not_empty;\n")
    add_library(${shared} OBJECT precompiled.c precompiled.cpp)
    adfold_test_settings(${shared})
    target_precompile_headers(${shared} PRIVATE <stddef.h>)
    foreach(header gtest/gtest.h algorithm array cmath complex functional numeric random thread)
      target_precompile_headers(${shared} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
    endforeach()
  endif()
  target_precompile_headers(${program} REUSE_FROM ${shared})
  # A file whose flags do not match reads the headers themselves.
  target_compile_options(${program} PRIVATE -Wno-error=invalid-pch)
endfunction()
