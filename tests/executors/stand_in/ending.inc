/* Runs a kernel's threads. The last runs first, so that a kernel that counts on their order goes
 * wrong, and so that the first thread of a block, or of some lanes, finds their join complete. */
static unsigned joins_of_lanes; /* that the thread in hand has made */

#ifdef THREADS
static total join_block(total t, bool is_max, int slot) {
  static total totals[1 << 15];
  if (threadIdx.x == blockDim.x - 1) totals[slot] = no_total(is_max);
  join(&totals[slot], t, is_max);
  return totals[slot];
}

static double join_lanes(double sum, bool is_max, int lanes) {
  static double sums[1 << 15];
  double *own = &sums[joins_of_lanes++];
  return *own = threadIdx.x % lanes == lanes - 1 ? sum : joined(sum, *own, is_max);
}
#endif

#if HAS_BARRIERS
#include <ucontext.h>

enum { MOST_THREADS = 256, STACK_BYTES = 1 << 19 };
static ucontext_t launcher, contexts[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];
static const arguments *launched;
static unsigned ended;

static void barrier(void) { swapcontext(&contexts[threadIdx.x], &launcher); }

static void run_thread(void) {
  run(*launched);
  ended++;
}

/* All threads must pass the same barriers. */
static void run_block(const arguments *a) {
  launched = a;
  for (unsigned k = 0; k < blockDim.x; k++) {
    getcontext(&contexts[k]);
    contexts[k].uc_stack.ss_sp = stacks[k];
    contexts[k].uc_stack.ss_size = STACK_BYTES;
    contexts[k].uc_link = &launcher;
    makecontext(&contexts[k], run_thread, 0);
  }
  for (ended = 0; ended == 0;)
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) swapcontext(&launcher, &contexts[threadIdx.x]);
  if (ended != blockDim.x) __builtin_trap();
}
#else
static void run_block(const arguments *a) {
  for (threadIdx.x = blockDim.x; threadIdx.x-- > 0; joins_of_lanes = 0) run(*a);
}
#endif

static void run_all(const void *a, unsigned blocks, unsigned threads) {
  gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) run_block(a);
}

const module stand_in_module = {run_all, sizeof(arguments)};
