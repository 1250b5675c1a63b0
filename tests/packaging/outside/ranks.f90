! The numbers of main.f90, by way of MPI on one rank.
program ranks
  use mpi_f08, only: MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  use adfold
  use adfold_mpi
  implicit none
  type(ad_tape) :: tape
  type(ad_real) :: x, y

  call MPI_Init()
  tape = ad_tape_create()
  if (ad_mpi_attach(tape, MPI_COMM_WORLD) /= AD_OK) error stop ad_tape_message(tape)
  x = ad_input(tape, 3)
  y = ad_mpi_fold_buffer(tape, MPI_COMM_WORLD, AD_MAX, [sin(x), 2*x])
  if (ad_mpi_backward(tape, y) /= AD_OK) error stop ad_tape_message(tape)
  print "(*(i0, :, ' '))", nint([ad_value(y), ad_tangent(ad_dual(3, 1)**2), ad_adjoint(tape, x)])
  call ad_tape_destroy(tape)
  call MPI_Finalize()
end program ranks
