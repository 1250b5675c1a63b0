if(NOT TARGET adfold::mpi)
  return()
endif()

add_executable(mpi_slope main.c)
adfold_example_settings(mpi_slope)
target_link_libraries(mpi_slope PRIVATE adfold::mpi)

# The last of four ranks owns nothing.
foreach(ranks 2 4)
  adfold_mpi_test(Example.mpi_slope_on_${ranks} ${ranks} mpi_slope)
  set_tests_properties(Example.mpi_slope_on_${ranks} PROPERTIES
    PASS_REGULAR_EXPRESSION "slope is 3\\. .*: -0\\.5 0\\.5 -0\\.5 0\\.5 0 0\n")
endforeach()
