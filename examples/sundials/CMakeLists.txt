# Debian's package needs PETSc and some ninety others, so the scripts take conda-forge's.
set(own ${PROJECT_SOURCE_DIR}/build/sundials)
find_path(ADFOLD_SUNDIALS_INCLUDE sundials/sundials_context.h HINTS ${own}/include)
find_library(ADFOLD_CVODE sundials_cvode HINTS ${own}/lib)
find_library(ADFOLD_SUNDIALS_CORE sundials_core HINTS ${own}/lib) # from version 7 on
if(NOT ADFOLD_SUNDIALS_INCLUDE OR NOT ADFOLD_CVODE)
  message(STATUS "The example of a travelling front needs SUNDIALS 6 or later")
  return()
endif()

add_executable(fisher_front main.c)
adfold_example_settings(fisher_front)
target_include_directories(fisher_front SYSTEM PRIVATE ${ADFOLD_SUNDIALS_INCLUDE})
target_link_libraries(fisher_front PRIVATE ${ADFOLD_CVODE})
if(ADFOLD_SUNDIALS_CORE)
  target_link_libraries(fisher_front PRIVATE ${ADFOLD_SUNDIALS_CORE})
endif()

# The error is that of the second differences, which goes as the square of the spacing.
add_test(NAME Example.Sundials COMMAND fisher_front)
set_tests_properties(Example.Sundials PROPERTIES PASS_REGULAR_EXPRESSION
  "5998 entries in 3 colours\nNewton's method failed 0 times, .* at most [1-9]e-0[56]")
