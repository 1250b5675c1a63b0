if(NOT TARGET adfold::fortran)
  return()
endif()
find_package(OpenMP REQUIRED COMPONENTS Fortran)

# One model, compiled for each type.
foreach(name plain gradient)
  add_executable(fortran_ocean_${name} ocean.F90 ${name}.f90)
  set_target_properties(fortran_ocean_${name} PROPERTIES Fortran_MODULE_DIRECTORY ${name})
  target_link_libraries(fortran_ocean_${name} PRIVATE OpenMP::OpenMP_Fortran)
  adfold_warnings(fortran_ocean_${name})
  target_compile_options(fortran_ocean_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
target_compile_definitions(fortran_ocean_gradient PRIVATE DIFFERENTIATED)
target_link_libraries(fortran_ocean_gradient PRIVATE adfold::fortran)

# The gradient must pass its check, and print what the plain model and its differences do.
add_test(NAME Example.fortran_ocean
  COMMAND bash -e -c [[both=$("$0"); diff <(head -n 3 <<<"$both") <("$1")]]
          $<TARGET_FILE:fortran_ocean_gradient> $<TARGET_FILE:fortran_ocean_plain>)
set_tests_properties(Example.fortran_ocean PROPERTIES ENVIRONMENT OMP_NUM_THREADS=2)
