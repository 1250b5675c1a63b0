/* The steepest slope of a profile that is split over MPI ranks, and its gradient.
 *
 *   mpirun -n 3 mpi_slope
 *
 * It prints the same on any number of ranks, even more than there are points. */
#include <adfold/adfold.h>
#include <adfold/mpi.h>
#include <stdio.h>

enum { POINTS = 6 };
static const double profile[POINTS] = {0, 3, 4, 7, 5, 4};

int main(int argc, char **argv) {
  int provided, rank, size;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  ad_tape *tape = ad_tape_create(NULL);
  ad_mpi_attach(tape, comm);

  /* Each rank owns a run of points, and has room for the next rank's first. */
  int share = (POINTS + size - 1) / size;
  int first = rank * share < POINTS ? rank * share : POINTS;
  int owned = first + share < POINTS ? share : POINTS - first;
  ad_real height[POINTS + 1], slope[POINTS];
  ad_inputs(tape, owned, profile + first, height);

  int before = rank > 0 && owned > 0 ? rank - 1 : MPI_PROC_NULL;
  int after = first + owned < POINTS ? rank + 1 : MPI_PROC_NULL;
  ad_mpi_sendrecv(tape, comm, ad_mpi_scalars(1, &height[0]), before,
                  ad_mpi_scalars(1, &height[owned]), after, 0);

  int slopes = owned > 0 && after == MPI_PROC_NULL ? owned - 1 : owned;
  for (int k = 0; k < slopes; k++) slope[k] = ad_abs(ad_sub(height[k + 1], height[k]));
  ad_real steepest;
  ad_mpi_fold_buffer(tape, comm, AD_MAX, ad_mpi_scalars(slopes, slope), &steepest);

  /* Every rank holds the result, and rank 0 seeds it. Any rank's error would show here, on all. */
  ad_status status = ad_mpi_backward(tape, steepest);
  double gradient[POINTS] = {0};
  ad_adjoints(tape, owned, height, gradient + first);
  MPI_Allreduce(MPI_IN_PLACE, gradient, POINTS, MPI_DOUBLE, MPI_SUM, comm);

  if (rank == 0 && status != AD_OK) fprintf(stderr, "mpi_slope: %s\n", ad_tape_message(tape));
  if (rank == 0 && status == AD_OK) {
    printf("The steepest slope is %g. Two tie, and share the gradient:", ad_value(steepest));
    for (int k = 0; k < POINTS; k++) printf(" %g", gradient[k]);
    printf("\n");
  }
  ad_tape_destroy(tape);
  MPI_Finalize();
  return status != AD_OK;
}
