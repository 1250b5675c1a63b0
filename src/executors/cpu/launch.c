/* Runs a schedule's tiles on threads. */
#include <stdatomic.h>
#include <string.h>

#include "executors/cpu/bands.h"
#include "executors/cpu/cpu.h"
#include "tape/base/checkers.h"
#include "tape/base/threads.h"

enum { MERGED_AT_ONCE = 2048 };

/* By colour: how many tiles of one thread's share have been taken. */
typedef struct {
  _Alignas(ADF_CACHE_LINE) atomic_int taken[ADF_MOST_COLOURS];
} claims;

typedef struct {
  const adf_pass *pass;
  adf_schedule schedule;
  adf_total *totals; /* by tile */
  char *
      memory; /* by thread: its claims, its buffers' addresses, its scratch and its turned arrays */
  size_t buffer_bytes, thread_bytes;
} launch;

static double *copy_of(const adf_written *written, int tile) {
  if (written->sharing != ADF_PRIVATE || tile == 0) return written->buffer;
  return written->copies + (tile - 1) * written->size;
}

static void open_private_copies(const launch *l, adf_worker *worker, int tile) {
  for (int k = 0; k < l->schedule.written_count; k++) {
    const adf_written *written = &l->schedule.written[k];
    if (written->sharing != ADF_PRIVATE) continue;
    double *copy = copy_of(written, tile), start = written->code == ADF_RAISE ? -HUGE_VAL : 0;
    for (int64_t n = 0; tile > 0 && n < written->size; n++) copy[n] = start;
    adf_redirect(worker, written->buffer, copy);
  }
}

static void run_tile(const launch *l, adf_worker *worker, int tile) {
  const adf_plan *plan = l->pass->plan;
  adf_box box = adf_tile_box(&l->schedule, tile);
  open_private_copies(l, worker, tile);
  worker->totals = l->totals + (size_t)tile * (size_t)plan->total_count;
  for (int32_t k = 0; k < plan->instructions.count && plan->total_count > 0; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_total(i)) worker->totals[i->detail] = adf_no_total(i->code);
  }
  if (adf_runs_in_strips(l->pass))
    adf_run_in_strips(worker, (double *)((char *)worker->scratch + l->pass->scratch_bytes), &box);
  else if (l->schedule.slices_at_once > 0)
    adf_run_with_bands(&l->schedule, worker, tile);
  else
    l->pass->run(worker, &box);
}

static void merge(const adf_written *written, int copies, int64_t begin, int64_t end) {
  double *merged = written->buffer;
  for (int tile = 1; tile < copies; tile++) {
    const double *copy = copy_of(written, tile);
    if (written->code == ADF_RAISE) {
      for (int64_t n = begin; n < end; n++) merged[n] = ad_detail_value_max(merged[n], copy[n]);
    } else {
      for (int64_t n = begin; n < end; n++) merged[n] += copy[n];
    }
  }
}

static void zero(const launch *l, const adf_written *written, int64_t begin, int64_t end) {
  if (written->size >= ADF_STREAMED_ELEMENTS)
    l->pass->isa->stream(written->buffer + begin, NULL, end - begin);
  else
    memset(written->buffer + begin, 0, (size_t)(end - begin) * sizeof(double));
}

static claims *claims_of(const launch *l, int thread) {
  return (claims *)(l->memory + (size_t)thread * l->thread_bytes);
}

/* A thread starts with its own share, since its cache holds what it wrote there in the last pass.
 * Then it helps the next ones, as rows and cores differ in speed. */
static void run_colour(const launch *l, adf_worker *worker, int colour, int thread, int threads) {
  int tiles[ADF_MOST_TILES], count = 0;
  for (int tile = 0; tile < l->schedule.tile_count; tile++)
    if (l->schedule.colours[tile] == colour) tiles[count++] = tile;
  for (int turn = 0; turn < (ADF_THREADS_HELP ? threads : 1); turn++) {
    int owner = (thread + turn) % threads;
    int first = count * owner / threads, share = count * (owner + 1) / threads - first;
    atomic_int *taken = &claims_of(l, owner)->taken[colour];
    for (int k; atomic_load_explicit(taken, memory_order_relaxed) < share &&
                (k = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed)) < share;)
      run_tile(l, worker, tiles[first + k]);
  }
}

static adf_worker worker_for(const launch *l, int thread) {
  const adf_set *accesses = &l->pass->plan->accesses;
  char *memory = (char *)(claims_of(l, thread) + 1);
  adf_worker worker = {l->pass, (void **)memory, NULL, memory + l->buffer_bytes};
  for (int32_t k = 0; k < accesses->count; k++)
    worker.buffers[k] = ((const adf_access *)accesses->records)[k].buffer;
  if (l->pass->prepare) l->pass->prepare(&worker);
  return worker;
}

/* Every thread of the team calls this. */
static void run_share(const launch *l, int thread, int threads) {
  const adf_schedule *schedule = &l->schedule;
  adf_worker worker = worker_for(l, thread);
  bool zeroed = false;
  for (int k = 0; k < schedule->written_count; k++) {
    const adf_written *written = &schedule->written[k];
    int64_t begin = written->size * thread / threads, end = written->size * (thread + 1) / threads;
    if (written->fresh) zero(l, written, begin, end);
    zeroed |= written->fresh;
  }

  l->pass->isa->end_streams();

  for (int colour = 0; colour < schedule->colour_count; colour++) {
    if (threads > 1 && (zeroed || colour > 0)) {
#pragma omp barrier
    }
    run_colour(l, &worker, colour, thread, threads);
  }

  l->pass->isa->end_streams();
  bool merges = schedule->slices_at_once > 0;
  for (int k = 0; k < schedule->written_count; k++)
    merges |= schedule->written[k].sharing == ADF_PRIVATE;
  if (merges && threads > 1) {
#pragma omp barrier
  }
  for (int tile = thread; tile < schedule->tile_count && schedule->slices_at_once > 0;
       tile += threads)
    adf_finish_bands(schedule, tile);
  for (int k = 0; k < schedule->written_count; k++) {
    const adf_written *written = &schedule->written[k];
    if (written->sharing != ADF_PRIVATE) continue;
    int64_t end = written->size * (thread + 1) / threads;
    for (int64_t first = written->size * thread / threads; first < end; first += MERGED_AT_ONCE)
      merge(written, schedule->tile_count, first, adf_lesser(first + MERGED_AT_ONCE, end));
  }
}

static void join_tiles(const launch *l, adf_total *totals) {
  const adf_plan *plan = l->pass->plan;
  int tiles = l->schedule.tile_count, width = plan->total_count;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (!adf_is_total(i)) continue;
    adf_total *parts = l->totals + i->detail;
    for (int gap = 1; gap < tiles; gap *= 2)
      for (int tile = 0; tile + gap < tiles; tile += 2 * gap)
        parts[tile * width] =
            adf_join_totals(i->code, parts[tile * width], parts[(tile + gap) * width]);
    totals[i->detail] = parts[0];
  }
}

ad_status adf_cpu_launch(adf_engine *engine, const adf_pass *pass, adf_total *totals) {
  size_t buffer_bytes = (size_t)pass->plan->accesses.count * sizeof(void *);
  launch l = {.pass = pass, .buffer_bytes = (buffer_bytes | (ADF_CACHE_LINE - 1)) + 1};
  l.thread_bytes = sizeof(claims) + l.buffer_bytes + pass->scratch_bytes + pass->turning->bytes;
  bool ready = adf_schedule_make(&l.schedule, pass);
  int threads =
      (int)adf_lesser(engine->threads, adf_pieces(l.schedule.tile_count, l.schedule.colour_count));
  l.memory = adf_take(engine->pool, (size_t)threads, l.thread_bytes);
  l.totals = adf_take(engine->pool, (size_t)l.schedule.tile_count * (size_t)pass->plan->total_count,
                      sizeof *l.totals);
  ready = ready && l.memory && l.totals;
  for (int thread = 0; thread < threads && ready; thread++) *claims_of(&l, thread) = (claims){{0}};
  if (ready && threads == 1) {
    run_share(&l, 0, 1);
  } else if (ready) {
#pragma omp parallel num_threads(threads)
    {
      fenv_t traps = adf_mask_traps();
      run_share(&l, omp_get_thread_num(), omp_get_num_threads());
      adf_restore_traps(&traps);
    }
  }
  if (ready) join_tiles(&l, totals);
  adf_give(engine->pool, l.memory);
  adf_give(engine->pool, l.totals);
  adf_schedule_free(&l.schedule);
  return ready ? AD_OK : AD_ERROR_MEMORY;
}
