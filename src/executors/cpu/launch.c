/* Runs a pass's tiles on threads, and merges what they wrote. */
#include <stdatomic.h>
#include <string.h>

#include "executors/cpu/cpu.h"
#include "executors/cpu/skipping.h"
#include "executors/cpu/tiling.h"
#include "math/operations.h"
#include "tape/base/checkers.h"
#include "tape/base/threads.h"

enum { MERGED_AT_ONCE = 2048, FEW_ACCESSES = 64 };

/* Work is counted in instructions at one point, and zeroing an element counts as a few. Threads pay
 * if a pass has this much work, and more for each thread that must be woken. Compiled code needs
 * more, since its arrays take as long to move between cores, and its instructions far less. */
enum { WORK_WORTH_A_TEAM = 1 << 17, WORK_WORTH_A_THREAD = 1 << 14, WORK_OF_A_ZERO = 4 };
enum { WORK_WORTH_A_COMPILED_TEAM = 3 << 18 };

/* By colour: how many tiles of one thread's share have been taken. */
typedef struct {
  _Alignas(ADF_CACHE_LINE) atomic_int taken[ADF_MOST_COLOURS];
} claims;

/* The tiles that some thread has started, and those that are finished. */
typedef struct {
  _Alignas(ADF_CACHE_LINE) _Atomic uint64_t started, finished;
} progress;

typedef struct {
  const adf_cpu_pass *pass;
  progress *progress;
  adf_tiling tiling;
  int32_t row_seed;  /* or ADF_NONE */
  adf_total *totals; /* by tile */
  /* By thread: its claims, its buffers' addresses, its scratch and its transposed arrays. */
  char *memory;
  size_t buffer_bytes, thread_bytes;
} launch;

static double *copy_of(const adf_written *written, int copy) {
  return copy == 0 ? written->buffer : written->copies + (copy - 1) * written->size;
}

static void open_private_copies(const adf_tiling *tiling, adf_worker *worker, int tile) {
  for (int k = 0; k < tiling->written_count; k++) {
    const adf_written *written = &tiling->written[k];
    if (written->sharing != ADF_PRIVATE) continue;
    double *copy = copy_of(written, tiling->copies[tile]);
    double start = written->code == ADF_RAISE ? -HUGE_VAL : 0;
    if (tiling->copies[tile] > 0 && tiling->copy_starters >> tile & 1)
      for (int64_t n = 0; n < written->size; n++) copy[n] = start;
    adf_redirect(worker, written->buffer, copy);
  }
}

static void clear_totals(const adf_plan *plan, adf_total *totals) {
  for (int32_t k = 0; k < plan->instructions.count && plan->total_count > 0; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_total(i)) totals[i->detail] = adf_no_total(i->code);
  }
}

static void run_tile(const launch *l, adf_worker *worker, int tile) {
  const adf_plan *plan = l->pass->plan;
  adf_box box = adf_tile_box(&l->tiling, tile);
  open_private_copies(&l->tiling, worker, tile);
  adf_zero_for_tile(&l->tiling, tile, worker);
  worker->totals = l->totals + (size_t)tile * (size_t)plan->total_count;
  clear_totals(plan, worker->totals);
  if (adf_runs_in_strips(l->pass))
    adf_run_in_strips(worker, (double *)((char *)worker->scratch + l->pass->scratch_bytes), &box);
  else if (l->row_seed != ADF_NONE)
    adf_run_seeded_rows(worker, &box, l->row_seed);
  else
    l->pass->run(worker, &box);
  adf_zero_what_is_left(worker);
}

static void merge(const adf_written *written, int copies, int64_t begin, int64_t end) {
  double *merged = written->buffer;
  for (int number = 1; number < copies; number++) {
    const double *copy = copy_of(written, number);
    if (written->code == ADF_RAISE) {
      for (int64_t n = begin; n < end; n++) merged[n] = ad_detail_value_max(merged[n], copy[n]);
    } else {
      for (int64_t n = begin; n < end; n++) merged[n] += copy[n];
    }
  }
}

static void zero(const adf_cpu_pass *pass, double *buffer, int64_t size, int64_t begin,
                 int64_t end) {
  if (size >= ADF_STREAMED_ELEMENTS)
    pass->isa->stream_zeros(buffer + begin, end - begin);
  else
    memset(buffer + begin, 0, (size_t)(end - begin) * sizeof(double));
}

static claims *claims_of(const launch *l, int thread) {
  return (claims *)(l->memory + (size_t)thread * l->thread_bytes);
}

/* Only the order among rivals decides any bits. So a tile need not wait for its colour's turn, but
 * runs as soon as those that it awaits have, while what they share is still in the cache. A thread
 * goes on only to a tile's neighbours, or a tile with many rivals would keep all their work from
 * the other threads. */
static void run_tile_and_rivals(const launch *l, adf_worker *worker, int first) {
  const adf_tiling *tiling = &l->tiling;
  for (uint64_t wanted = UINT64_C(1) << first; wanted;) {
    int tile = __builtin_ctzll(wanted);
    uint64_t bit = UINT64_C(1) << tile;
    wanted ^= bit;
    if (tiling->awaited[tile] & ~atomic_load(&l->progress->finished) ||
        atomic_fetch_or(&l->progress->started, bit) & bit)
      continue;
    run_tile(l, worker, tile);
    atomic_fetch_or(&l->progress->finished, bit);
    wanted |= tiling->rivals[tile] & ~tiling->awaited[tile] & (bit << 1 | bit >> 1);
  }
}

/* A thread starts with its own share, since its cache holds what it wrote there in the last pass.
 * Then it helps the next ones, as rows and cores differ in speed. */
static void run_colour(const launch *l, adf_worker *worker, int colour, int thread, int threads) {
  int tiles[ADF_MOST_TILES], count = 0;
  for (int tile = 0; tile < l->tiling.tile_count; tile++)
    if (l->tiling.colours[tile] == colour) tiles[count++] = tile;
  for (int turn = 0; turn < (ADF_THREADS_HELP ? threads : 1); turn++) {
    int owner = (thread + turn) % threads;
    int first = count * owner / threads, share = count * (owner + 1) / threads - first;
    atomic_int *taken = &claims_of(l, owner)->taken[colour];
    for (int k; atomic_load_explicit(taken, memory_order_relaxed) < share &&
                (k = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed)) < share;)
      (l->tiling.colour_count > 1 ? run_tile_and_rivals : run_tile)(l, worker, tiles[first + k]);
  }
}

static adf_worker worker_for(const launch *l, int thread) {
  const adf_set *accesses = &l->pass->plan->accesses;
  char *memory = (char *)(claims_of(l, thread) + 1);
  adf_worker worker = {
      .pass = l->pass, .buffers = (void **)memory, .scratch = memory + l->buffer_bytes};
  for (int32_t k = 0; k < accesses->count; k++)
    worker.buffers[k] = ((const adf_access *)accesses->records)[k].buffer;
  if (l->pass->prepare) l->pass->prepare(&worker);
  return worker;
}

/* Every thread of the team calls this. Those from `threads` on only keep the barriers. */
static void run_share(const launch *l, int thread, int threads) {
  const adf_tiling *tiling = &l->tiling;
  bool works = thread < threads;
  adf_worker worker = works ? worker_for(l, thread) : (adf_worker){0};
  bool zeroed = false;
  for (int k = 0; k < tiling->written_count; k++) {
    const adf_written *written = &tiling->written[k];
    int64_t begin = written->size * thread / threads, end = written->size * (thread + 1) / threads;
    if (written->fresh && works) zero(l->pass, written->buffer, written->size, begin, end);
    zeroed |= written->fresh;
  }

  l->pass->isa->end_streams();

  for (int colour = 0; colour < tiling->colour_count; colour++) {
    if (threads > 1 && (zeroed || colour > 0)) {
#pragma omp barrier
    }
    if (works) run_colour(l, &worker, colour, thread, threads);
  }

  l->pass->isa->end_streams();
  if (tiling->copy_count > 1 && threads > 1) {
#pragma omp barrier
  }
  if (!works) return;
  for (int k = 0; k < tiling->written_count; k++) {
    const adf_written *written = &tiling->written[k];
    if (written->sharing != ADF_PRIVATE) continue;
    int64_t end = written->size * (thread + 1) / threads;
    for (int64_t first = written->size * thread / threads; first < end; first += MERGED_AT_ONCE)
      merge(written, tiling->copy_count, first, adf_lesser(first + MERGED_AT_ONCE, end));
  }
}

static void join_tiles(const launch *l, adf_total *totals) {
  const adf_plan *plan = l->pass->plan;
  int tiles = l->tiling.tile_count, width = plan->total_count;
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

static void zero_fresh_buffers(const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  for (int32_t first = 0; first < plan->instructions.count; first++)
    for (int32_t k = first; pass->orders[first].first == first && k != ADF_NONE;
         k = pass->orders[k].next) {
      const adf_access *access = adf_access_of(plan, adf_instruction_at(plan, k));
      if (!access->fresh) continue;
      zero(pass, access->buffer, access->size, 0, access->size);
      if (access->size >= ADF_STREAMED_ELEMENTS) pass->isa->end_streams();
      break;
    }
}

/* A box of one tile needs no tiling, which would take longer than a small kernel does. */
static ad_status run_one_tile(adf_engine *engine, const adf_cpu_pass *pass, adf_total *totals) {
  const adf_plan *plan = pass->plan;
  void *buffers[FEW_ACCESSES];
  adf_worker worker = {.pass = pass, .buffers = buffers, .totals = totals};
  if (pass->scratch_bytes > 0) worker.scratch = adf_take(engine->pool, pass->scratch_bytes, 1);
  if (pass->scratch_bytes > 0 && !worker.scratch) return AD_ERROR_MEMORY;
  bool streams = false;
  for (int32_t k = 0; k < plan->accesses.count; k++) {
    const adf_access *access = (const adf_access *)plan->accesses.records + k;
    buffers[k] = access->buffer;
    streams |= access->size >= ADF_STREAMED_ELEMENTS;
  }
  if (pass->prepare) pass->prepare(&worker);
  zero_fresh_buffers(pass);
  clear_totals(plan, totals);
  pass->run(&worker, &plan->box);
  if (streams) pass->isa->end_streams();
  adf_give(engine->pool, worker.scratch);
  return AD_OK;
}

static bool is_small(const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  if (adf_points(&plan->box) >= 2 * adf_points_worth_a_tile(plan) || adf_runs_in_strips(pass) ||
      plan->accesses.count > FEW_ACCESSES)
    return false;
  const adf_access *accesses = plan->accesses.records;
  for (int32_t k = 0; k < plan->accesses.count; k++)
    if (accesses[k].fresh && accesses[k].size >= WORK_WORTH_A_TEAM / WORK_OF_A_ZERO) return false;
  return true;
}

/* Threads change no bit, so this may look at anything. The adjoint of a max has one point, but a
 * whole gradient to zero. */
static int threads_for(const adf_engine *engine, const adf_cpu_pass *pass,
                       const adf_tiling *tiling) {
  enum {
    COST_OF_A_POINT = 4,
    COST_OF_A_CALL = 32,
    COST_OF_A_COMPILED_CALL = 8,
    MOST_POINTS = 1 << 30
  };
  const adf_plan *plan = tiling->plan;
  int64_t cost = COST_OF_A_POINT + plan->instructions.count, zeros = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code == ADF_CALL || (i->code == ADF_OPERATION && adf_is_transcendental(i->detail)))
      cost += pass->code && i->code != ADF_CALL ? COST_OF_A_COMPILED_CALL : COST_OF_A_CALL;
  }
  for (int k = 0; k < tiling->written_count; k++)
    if (tiling->written[k].fresh) zeros += tiling->written[k].size;
  /* A further turn costs a barrier, which is half as dear as starting the team. */
  int64_t work =
      adf_lesser(adf_points(&plan->box), MOST_POINTS) * cost * 2 / (tiling->colour_count + 1);
  int64_t enough = WORK_WORTH_A_TEAM + (int64_t)engine->threads * WORK_WORTH_A_THREAD;
  if (zeros * WORK_OF_A_ZERO >= enough) return engine->threads;
  if (pass->code) enough += WORK_WORTH_A_COMPILED_TEAM - WORK_WORTH_A_TEAM;
  return work < enough ? 1
                       : (int)adf_lesser(engine->threads,
                                         adf_pieces(tiling->tile_count, tiling->colour_count));
}

ad_status adf_cpu_launch(adf_engine *engine, const adf_cpu_pass *pass, adf_total *totals) {
  if (is_small(pass) && !pass->plan->explanation) return run_one_tile(engine, pass, totals);
  size_t buffer_bytes = (size_t)pass->plan->accesses.count * sizeof(void *);
  launch l = {.pass = pass,
              .progress = &(progress){0},
              .buffer_bytes = (buffer_bytes | (ADF_CACHE_LINE - 1)) + 1};
  l.thread_bytes = sizeof(claims) + l.buffer_bytes + pass->scratch_bytes;
  if (pass->transposition) l.thread_bytes += pass->transposition->bytes;
  bool ready = adf_tiling_make(&l.tiling, pass);
  l.row_seed = adf_find_row_seed(pass);
  if (l.row_seed != ADF_NONE && pass->plan->explanation)
    fputs("  rows whose seed is zero may be skipped\n", pass->plan->explanation);
  int threads = ready ? threads_for(engine, pass, &l.tiling) : 1;
  l.memory = adf_take(engine->pool, (size_t)threads, l.thread_bytes);
  l.totals = adf_take(engine->pool, (size_t)l.tiling.tile_count * (size_t)pass->plan->total_count,
                      sizeof *l.totals);
  ready = ready && l.memory && l.totals;
  for (int thread = 0; thread < threads && ready; thread++) *claims_of(&l, thread) = (claims){{0}};
  if (ready && threads == 1) {
    run_share(&l, 0, 1);
  } else if (ready) {
#pragma omp parallel num_threads(adf_team_for(threads, engine->threads))
    {
      fenv_t traps = adf_mask_traps();
      run_share(&l, omp_get_thread_num(), (int)adf_lesser(threads, omp_get_num_threads()));
      adf_restore_traps(&traps);
    }
  }
  if (ready) join_tiles(&l, totals);
  adf_give(engine->pool, l.memory);
  adf_give(engine->pool, l.totals);
  adf_tiling_free(&l.tiling);
  return ready ? AD_OK : AD_ERROR_MEMORY;
}
