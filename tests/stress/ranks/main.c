/* Fails each allocation of one rank in turn. No rank may hang or give a wrong gradient, all must
 * agree on the sweep's status, a reset must cure them, and nothing may leak. */
#include <adfold/adfold.h>
#include <adfold/mpi.h>
#include <stdio.h>

#include "stress/allocations.h"

#define WORLD MPI_COMM_WORLD
enum { N = 3, RANKS = 2, WAYS = 7, LONG = 20000 };

static int rank;

static ad_mpi_buffer one(const ad_real *x) { return ad_mpi_scalars(1, x); }

static ad_status share(ad_step *step, void *data) {
  (void)data;
  ad_real *x = step->state[0].scalars;
  step->done = step->number == 1;
  return ad_mpi_sendrecv(step->tape, WORLD, one(x), 1 - rank, one(x), 1 - rank, 0);
}

/* Each way gives this rank the sum of some rank's squares, or a share of all. */
static ad_real total(ad_tape *tape, const ad_real *x) {
  ad_real squares[N], y[WAYS], pair[RANKS];
  for (int k = 0; k < N; k++) squares[k] = ad_square(x[k]);
  ad_real own = ad_reduce(AD_SUM, N, squares);
  ad_reducer by_join = *AD_SUM;
  by_join.detail = NULL;
  ad_mpi_allreduce(tape, WORLD, &by_join, one(&own), one(&y[0]));
  y[0] = ad_div(y[0], RANKS);

  ad_array u = ad_array_pack(tape, ad_shape(N), x), v = ad_array_filled(tape, ad_shape(N), 0);
  ad_index i = ad_range(tape, 0, N);
  y[1] = ad_div(ad_square(ad_mpi_fold(tape, WORLD, AD_NORM2, ad_at(u, i), i)), RANKS);

  /* This message is too long for MPI to send before it is received. */
  ad_array spread = ad_array_filled(tape, ad_shape(LONG), 0);
  ad_mpi_broadcast(tape, WORLD, ad_mpi_array(spread), 1);

  ad_mpi_request requests[2];
  ad_mpi_irecv(tape, WORLD, ad_mpi_array(v), 1 - rank, 0, &requests[0]);
  ad_mpi_isend(tape, WORLD, ad_mpi_array(u), 1 - rank, 0, &requests[1]);
  ad_mpi_wait(tape, 2, requests);
  y[2] = ad_fold(AD_SUM, ad_square(ad_at(v, i)), i);

  ad_mpi_gather(tape, WORLD, one(&own), ad_mpi_scalars(RANKS, pair), NULL, 0);
  ad_mpi_scatter(tape, WORLD, ad_mpi_scalars(RANKS, pair), one(&y[3]), NULL, 0);
  ad_mpi_broadcast(tape, WORLD, ad_mpi_scalars(RANKS, pair), 0);
  y[4] = pair[rank];

  ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 1, &own, 0, &pair[0], NULL);
  ad_mpi_allreduce(tape, WORLD, AD_MIN, one(&own), one(&pair[1]));
  y[5] = pair[rank];

  y[6] = own;
  ad_buffer state = ad_buffer_scalars(1, &y[6]);
  ad_time_loop steps = {
      .size = sizeof steps, .step = share, .budget = 1 << 24, .state_count = 1, .state = &state};
  ad_checkpoint_loop(tape, &steps, NULL, NULL, NULL);
  return ad_reduce(AD_SUM, WAYS, y);
}

/* AD_ERROR_CHECK stands for a wrong gradient. */
static ad_status differentiate(ad_tape *tape) {
  double numbers[N], gradient[N];
  ad_real x[N];
  for (int k = 0; k < N; k++) numbers[k] = 1 + k + N * rank;
  ad_inputs_with_gradient(tape, N, numbers, x, gradient);
  ad_status status = ad_mpi_backward_sum(tape, total(tape, x));
  for (int k = 0; k < N; k++)
    if (status == AD_OK ? !(fabs(gradient[k] - 2 * WAYS * numbers[k]) < 1e-9) : !isnan(gradient[k]))
      return AD_ERROR_CHECK;
  return status;
}

static int largest(int number) {
  MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_MAX, WORLD);
  return number;
}

/* One life of a tape. Returns whether memory ran short, and counts what was amiss. */
static bool try_shortage(int victim, int64_t first, bool lasts, int *faults) {
  int64_t blocks = live_blocks();
  /* The default executor also frees memory that the C library allocated, which is not counted. */
  ad_tape *tape = ad_tape_create(
      &(ad_tape_options){.size = sizeof(ad_tape_options), .threads = 1, .executor = "simd"});
  shortage_begin(rank == victim ? first : INT64_MAX, lasts);
  ad_status attached = ad_mpi_attach(tape, WORLD);
  ad_status status = attached != AD_OK ? attached : differentiate(tape);
  bool ran_short = largest(shortage_end());
  bool agreed = largest((int)status) == (int)status;
  ad_tape_reset(tape);
  ad_status again = attached != AD_OK ? ad_mpi_attach(tape, WORLD) : AD_OK;
  if (again == AD_OK) again = differentiate(tape);
  ad_tape_destroy(tape);
  bool named = status == AD_OK || (status == AD_ERROR_MEMORY && ran_short);
  if (named && agreed && again == AD_OK && live_blocks() == blocks) return ran_short;
  printf("rank %d, with rank %d short at %lld (lasting: %d): %s, then %s; %lld blocks leaked\n",
         rank, victim, (long long)first, lasts, ad_status_name(status), ad_status_name(again),
         (long long)(live_blocks() - blocks));
  ++*faults;
  return ran_short;
}

static bool refuses_a_long_buffer(void) {
  ad_tape *tape = ad_tape_create(NULL);
  ad_mpi_attach(tape, WORLD);
  ad_mpi_buffer buffer = ad_mpi_scalars((1 << 28) + 1, &(ad_real){0});
  ad_status status = ad_mpi_send(tape, WORLD, buffer, 1 - rank, 0);
  ad_tape_destroy(tape);
  return status == AD_ERROR_LIMIT;
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(WORLD, &rank);
  int faults = !refuses_a_long_buffer(), shortages = 0;
  for (int victim = 0; victim < RANKS; victim++)
    for (int lasts = 0; lasts < 2; lasts++)
      for (int64_t first = 0; try_shortage(victim, first, lasts, &faults); first++) shortages++;
  if (rank == 0) printf("%d shortages\n", shortages);
  MPI_Finalize();
  return faults > 0 || shortages == 0;
}
