! The list of test files, for harness.cpp.
subroutine register_fortran_tests() bind(c)
  use scalar_test, only: register_scalar
  use reductions_test, only: register_reductions
  use drivers_test, only: register_drivers
  use kernels_test, only: register_kernels
  implicit none
  call register_scalar()
  call register_reductions()
  call register_drivers()
  call register_kernels()
end subroutine register_fortran_tests
