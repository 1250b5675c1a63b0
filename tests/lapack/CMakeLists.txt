if(TARGET adfold_lapack)
  adfold_test_program(lapack_tests adfold_lapack)
  adfold_test_on_stand_in(StandIn.RunsDenseAlgebraLarge lapack_tests *Gpu*)
endif()
