/* Times the gradient of `burgers` on all ranks, with one thread each, beside the kernel form on one
 * rank with as many threads. The two take turns, and both are checked against expected.csv. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "burgers.h"

extern const form kernel_form;

enum { TURNS = 15, RUNS_IN_TURN = 5 };

/* MPI's own barrier would spin, on a core that the threads need. */
static void sleep_until_all_are_here(void) {
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; !MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done;)
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *seconds) {
  qsort(seconds, TURNS, sizeof *seconds, ascending);
  return seconds[TURNS / 2];
}

int main(void) {
  int provided, rank, size;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  expected row = expected_read(BENCH_FOLDER "/expected.csv", "burgers", "cpu");
  problem p = burgers_create(row.n);
  trial threaded = trial_begin(form_find(&kernel_form, "burgers"), &p, NULL, size);
  burgers_band band = burgers_band_of(MPI_COMM_WORLD, p.n);
  double *gradient = allocate(p.n, sizeof *gradient);
  ad_tape *tape = ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .threads = 1});
  ad_mpi_attach(tape, MPI_COMM_WORLD);

  /* A turn counts its fastest run. */
  double on_threads[TURNS], on_ranks[TURNS], value_on_threads = NAN, value_on_ranks = NAN;
  for (int turn = 0; turn < TURNS; turn++) {
    on_threads[turn] = on_ranks[turn] = INFINITY;
    for (int run = 0; run < RUNS_IN_TURN && rank == 0; run++) {
      double start = MPI_Wtime();
      value_on_threads = trial_evaluate(&threaded);
      on_threads[turn] = fmin(on_threads[turn], MPI_Wtime() - start);
    }
    sleep_until_all_are_here();
    for (int run = 0; run < RUNS_IN_TURN; run++) {
      MPI_Barrier(MPI_COMM_WORLD);
      double start = MPI_Wtime();
      ad_tape_reset(tape);
      ad_real cost = burgers_record(tape, &band, &p, gradient);
      ad_mpi_backward(tape, cost);
      value_on_ranks = ad_value(cost);
      on_ranks[turn] = fmin(on_ranks[turn], MPI_Wtime() - start);
    }
  }

  burgers_share(&band, gradient);
  bool is_right =
      expected_error(row, value_on_ranks, gradient, p.n) <= TOLERANCE &&
      (rank > 0 || expected_error(row, value_on_threads, threaded.gradient, p.n) <= TOLERANCE);
  if (!is_right) fprintf(stderr, "rank %d: a gradient is wrong. %s\n", rank, ad_tape_message(tape));
  if (is_right && rank == 0)
    printf("burgers on %s\n%d threads: %.2f ms\n%d ranks: %.2f ms, which is %.0f%% as fast\n",
           ad_tape_executor(tape), size, 1e3 * median(on_threads), size, 1e3 * median(on_ranks),
           100 * median(on_threads) / median(on_ranks));
  ad_tape_destroy(tape);
  free(gradient);
  trial_end(&threaded);
  problem_destroy(&p);
  MPI_Finalize();
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
