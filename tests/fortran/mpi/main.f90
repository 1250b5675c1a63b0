! Runs the tests on each rank, within MPI.
subroutine register_fortran_tests() bind(c)
  use ranks_test, only: register_ranks
  implicit none
  call register_ranks()
end subroutine register_fortran_tests

program ranks
  use, intrinsic :: iso_c_binding, only: c_int
  use mpi_f08, only: MPI_Finalize, MPI_Init
  implicit none
  interface
    integer(c_int) function run_fortran_tests() bind(c)
      import
    end function run_fortran_tests
  end interface
  integer :: failures

  call MPI_Init()
  failures = run_fortran_tests()
  call MPI_Finalize()
  if (failures /= 0) error stop
end program ranks
