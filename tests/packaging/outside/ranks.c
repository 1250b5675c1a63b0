/* A user's MPI program, in C or C++. On one rank, the largest 2 x y at (1, 3) is 6, with the
 * gradient (6, 2). */
#include <adfold/adfold.h>
#include <adfold/mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  ad_tape *tape = ad_tape_create(NULL);
  ad_mpi_attach(tape, MPI_COMM_WORLD);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0), f = ad_mul(2.0, ad_mul(x, y));
  ad_mpi_allreduce(tape, MPI_COMM_WORLD, AD_MAX, ad_mpi_scalars(1, &f), ad_mpi_scalars(1, &f));
  ad_status status = ad_mpi_backward(tape, f);
  printf("%g %g %g\n", ad_value(f), ad_adjoint(tape, x), ad_adjoint(tape, y));
  ad_tape_destroy(tape);
  MPI_Finalize();
  return status != AD_OK;
}
