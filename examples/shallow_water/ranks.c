/* A team of MPI ranks. With this file in place of alone.c, the same program splits its grid. */
#include <adfold/mpi.h>
#include <stdlib.h>

#include "team.h"

static team members;

team team_join(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &members.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &members.size);
  return members;
}

_Noreturn void team_leave(int status) {
  MPI_Finalize();
  exit(status);
}

ad_status team_share(ad_tape *tape) { return ad_mpi_attach(tape, MPI_COMM_WORLD); }

static ad_mpi_buffer row_of(ad_array field, int64_t row) {
  return ad_mpi_region(field, ad_box_2d(row, row + 1, 0, ad_array_shape(field).extents[1]));
}

/* A failure here shows in ad_mpi_wait, and reaches the other ranks. */
ad_status team_exchange(ad_tape *tape, ad_array field) {
  int before = members.rank > 0 ? members.rank - 1 : MPI_PROC_NULL;
  int after = members.rank + 1 < members.size ? members.rank + 1 : MPI_PROC_NULL;
  int64_t last = ad_array_shape(field).extents[0] - 1;
  ad_mpi_request requests[4];
  ad_mpi_irecv(tape, MPI_COMM_WORLD, row_of(field, 0), before, 0, &requests[0]);
  ad_mpi_irecv(tape, MPI_COMM_WORLD, row_of(field, last), after, 0, &requests[1]);
  ad_mpi_isend(tape, MPI_COMM_WORLD, row_of(field, 1), before, 0, &requests[2]);
  ad_mpi_isend(tape, MPI_COMM_WORLD, row_of(field, last - 1), after, 0, &requests[3]);
  return ad_mpi_wait(tape, 4, requests);
}

ad_real team_reduce(ad_tape *tape, const ad_reducer *reducer, ad_real own) {
  ad_real result;
  ad_mpi_allreduce(tape, MPI_COMM_WORLD, reducer, ad_mpi_scalars(1, &own),
                   ad_mpi_scalars(1, &result));
  return result;
}

ad_status team_backward(ad_tape *tape, ad_real result) { return ad_mpi_backward(tape, result); }

/* Every rank runs the optimiser, so all need the same bits, which MPI_Allreduce does not promise.
 */
void team_add_up(int64_t count, double *numbers) {
  MPI_Reduce(members.rank == 0 ? MPI_IN_PLACE : numbers, numbers, (int)count, MPI_DOUBLE, MPI_SUM,
             0, MPI_COMM_WORLD);
  MPI_Bcast(numbers, (int)count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}
