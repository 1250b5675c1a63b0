/* Goes down the levels, with the lanes of a level side by side. */
#include "tape/sweep.h"

#include <adfold/detail/strong.h>
#include <stdlib.h>
#include <string.h>

#include "tape/base/share.h"
#include "tape/base/threads.h"
#include "tape/origins/origins.h"

/* A level is split among threads only if that saves this many statements. The choice depends on the
 * recording alone, so the order of addition does not depend on the number of threads. */
enum { SAVING_WORTH_A_BARRIER = 4096, ENTRY_COST = 64, PREFETCH_BYTES = 1536 };

/* How far the sweep of one lane has come. Lanes wait in a list for the level of their next segment.
 */
typedef struct {
  size_t begin, end; /* the segments of the level in hand; the rest lie below `begin` */
  uint16_t next_waiting;
  adf_shadow *shadows;
} progress;

typedef struct {
  ad_tape *tape;
  progress *lanes;         /* by number */
  uint16_t *first_waiting; /* by level */
  uint16_t *active;        /* the lanes of the level in hand, in order */
  _Atomic bool *taken;     /* for each of those */
  int active_count;
  const adf_entry *exclusive; /* the level's external function that must run alone, if any */
  bool one_at_a_time;         /* a tile of the level has a callback that is not thread-safe */
  uint16_t *writers;
  adf_adder *adders;
  int adder_count;
  _Atomic ad_status status;
} sweep;

/* What adf_add_beside_others needs, in a form that stays in registers. */
typedef struct {
  adf_adder *adder;
  double *adjoints;
  const uint16_t *writers; /* null while no other lane is being swept */
  uint16_t lane;
} target;

static inline __attribute__((always_inline)) void add(target to, uint32_t index, double adjoint) {
  if (!to.writers || AD_DETAIL_LIKELY(to.writers[index / ADF_BLOCK_IDS] == to.lane))
    to.adjoints[index] += adjoint;
  else
    adf_add_to_shadow(to.adder, index, adjoint);
}

static inline __attribute__((always_inline)) void sweep_statements(const adf_segment *segment,
                                                                   target to) {
  const ad_detail_statement *first = segment->statements, *statement = first + segment->count;
  const double *result = to.adjoints + segment->first + segment->count;
  while (statement != first) {
    statement--;
    double adjoint = *--result, to_x, to_y;
    if (AD_DETAIL_LIKELY(adf_is_finite_and_not_zero(adjoint))) {
      __builtin_prefetch((const char *)statement - PREFETCH_BYTES);
      to_x = statement->partial[0] * adjoint;
      to_y = statement->partial[1] * adjoint;
    } else {
      if (adjoint == 0) continue;
      to_x = ad_detail_strong(statement->partial[0], adjoint);
      to_y = ad_detail_strong(statement->partial[1], adjoint);
    }
    add(to, statement->operand[0], to_x);
    add(to, statement->operand[1], to_y);
  }
}

static __attribute__((noinline)) void sweep_segment(const adf_segment *segment, adf_adder *adder) {
  const uint16_t *writers = adder->writers;
  if (writers)
    sweep_statements(segment, (target){adder, adder->adjoints, writers, adder->lane});
  else
    sweep_statements(segment, (target){.adjoints = adder->adjoints});
}

static const adf_segment *segments_of(const sweep *s, uint16_t lane) {
  return s->tape->lanes[lane - 1]->segments;
}

static void sweep_lane(sweep *s, uint16_t lane, adf_adder *adder) {
  const adf_segment *segments = segments_of(s, lane);
  adder->lane = lane;
  for (size_t k = s->lanes[lane].end; k-- > s->lanes[lane].begin;) {
    if (!segments[k].is_external)
      sweep_segment(&segments[k], adder);
    else if (!segments[k].entry->exclusive)
      adf_keep_first(&s->status, adf_sweep_entry(segments[k].entry, adder));
  }
}

/* The same, one segment at a time, for the trace to follow. */
static void trace_lane(sweep *s, uint16_t lane, adf_adder *adder) {
  const adf_segment *segments = segments_of(s, lane);
  for (size_t k = s->lanes[lane].end; k-- > s->lanes[lane].begin;) {
    if (!segments[k].is_external) {
      sweep_segment(&segments[k], adder);
      adf_trace_segment(s->tape, &segments[k]);
    } else if (!segments[k].entry->exclusive) {
      adf_keep_first(&s->status, adf_sweep_entry(segments[k].entry, adder));
      adf_trace_entry(segments[k].entry);
    }
  }
}

/* What only levels with several lanes need. */
static bool prepare_side_by_side(sweep *s) {
  if (s->writers) return true;
  ad_tape *tape = s->tape;
  size_t blocks = tape->id_count / ADF_BLOCK_IDS;
  int threads = adf_threads(tape, tape->lane_count);
  s->adders = adf_take(&tape->pool, (size_t)threads, sizeof *s->adders);
  s->writers = s->adders ? adf_take(&tape->pool, blocks, sizeof *s->writers) : NULL;
  if (!s->writers) return false;
#pragma omp parallel for num_threads(threads) if (blocks > ADF_GRAIN)
  for (size_t block = 0; block < blocks; block++)
    s->writers[block] =
        atomic_load_explicit(&adf_block_at(&tape->blocks, block)->writer, memory_order_relaxed);
  while (s->adder_count < threads) {
    adf_shadow **by_block = adf_take(&tape->pool, blocks, sizeof(adf_shadow *));
    if (!by_block) return false;
    s->adders[s->adder_count++] =
        (adf_adder){.tape = tape, .adjoints = tape->adjoints, .by_block = by_block};
  }
  return true;
}

static void sweep_side_by_side(sweep *s) {
  if (!prepare_side_by_side(s)) {
    adf_keep_first(&s->status, adf_note(s->tape, AD_ERROR_MEMORY));
    return;
  }
#pragma omp parallel num_threads(s->adder_count)
  {
    fenv_t traps = adf_mask_traps();
    adf_adder *adder = &s->adders[omp_get_thread_num()];
    if (!adder->writers) {
      memset(adder->by_block, 0, s->tape->id_count / ADF_BLOCK_IDS * sizeof(adf_shadow *));
      adder->writers = s->writers;
    }
    adf_share lanes =
        adf_share_of(s->active_count, s->taken, omp_get_thread_num(), omp_get_num_threads());
    for (int k; (k = adf_next_task(&lanes)) >= 0;) {
      sweep_lane(s, s->active[k], adder);
      s->lanes[s->active[k]].shadows = adf_shadows_detach(adder);
    }
#pragma omp barrier
    for (int k = 0; k < s->active_count; k++)
      adf_shadows_merge(s->lanes[s->active[k]].shadows, adder->adjoints, omp_get_thread_num(),
                        omp_get_num_threads());
    adf_shadows_recycle(adder);
    if (adder->out_of_memory) adf_keep_first(&s->status, adf_note(s->tape, AD_ERROR_MEMORY));
    adf_restore_traps(&traps);
  }
}

static void wait_for_next_level(sweep *s, uint16_t lane) {
  progress *state = &s->lanes[lane];
  state->end = state->begin;
  if (state->end == 0) return;
  uint16_t *first = &s->first_waiting[segments_of(s, lane)[state->end - 1].level];
  state->next_waiting = *first;
  *first = lane;
}

/* Marks a lane's segments of a level, and returns their cost in statements. */
static int64_t enter_level(sweep *s, uint16_t lane, uint32_t level) {
  const adf_segment *segments = segments_of(s, lane);
  int64_t cost = 0;
  for (size_t *begin = &s->lanes[lane].begin; *begin > 0 && segments[*begin - 1].level == level;) {
    const adf_segment *segment = &segments[--*begin];
    if (!segment->is_external)
      cost += segment->count;
    else if (adf_is_thread_safe(segment->entry))
      cost += ENTRY_COST + segment->entry->input_count;
    else if (segment->entry->exclusive)
      s->exclusive = segment->entry;
    else
      s->one_at_a_time = true;
  }
  return cost;
}

static int by_number(const void *a, const void *b) {
  return *(const uint16_t *)a - *(const uint16_t *)b;
}

static void sweep_level(sweep *s, uint32_t level, adf_adder *alone) {
  int64_t total = 0, longest = 0;
  if (s->tape->profiling.sweeper) adf_profile_level(s->tape, level);
  s->active_count = 0;
  s->exclusive = NULL;
  s->one_at_a_time = false;
  for (uint16_t lane = s->first_waiting[level]; lane; lane = s->lanes[lane].next_waiting) {
    int64_t cost = enter_level(s, lane, level);
    total += cost;
    longest = adf_greater(longest, cost);
    atomic_init(&s->taken[s->active_count], false);
    s->active[s->active_count++] = lane;
  }
  if (s->active_count > 1) qsort(s->active, (size_t)s->active_count, sizeof *s->active, by_number);

  if (s->tape->trace)
    for (int k = s->active_count - 1; k >= 0; k--) trace_lane(s, s->active[k], alone);
  else if (total - longest >= SAVING_WORTH_A_BARRIER && !s->one_at_a_time)
    sweep_side_by_side(s);
  else
    for (int k = s->active_count - 1; k >= 0; k--) sweep_lane(s, s->active[k], alone);
  if (s->exclusive && s->status == AD_OK)
    adf_keep_first(&s->status, adf_sweep_entry(s->exclusive, alone));
  if (s->exclusive && s->tape->trace) adf_trace_entry(s->exclusive);
  for (int k = 0; k < s->active_count; k++) wait_for_next_level(s, s->active[k]);
}

static void sweep_all(sweep *s, size_t levels) {
  ad_tape *tape = s->tape;
  memset(s->first_waiting, 0, levels * sizeof *s->first_waiting);
  for (uint32_t k = 0; k < tape->lane_count; k++) {
    s->lanes[k + 1] = (progress){.begin = tape->lanes[k]->segment_count};
    wait_for_next_level(s, tape->lanes[k]->number);
  }
  adf_adder alone = {.tape = tape, .adjoints = tape->adjoints};
  for (size_t level = levels; level-- > ADF_FIRST_LEVEL && s->status == AD_OK;)
    sweep_level(s, (uint32_t)level, &alone);
}

ad_status adf_sweep_levels(ad_tape *tape) {
  adf_pool *pool = &tape->pool;
  size_t levels = (size_t)tape->top_level + 1, lanes = (size_t)tape->lane_count + 1;
  sweep s = {.tape = tape,
             .lanes = adf_take(pool, lanes, sizeof *s.lanes),
             .first_waiting = adf_take(pool, levels, sizeof *s.first_waiting),
             .active = adf_take(pool, lanes, sizeof *s.active),
             .taken = adf_take(pool, lanes, sizeof *s.taken)};
  if (s.lanes && s.first_waiting && s.active && s.taken)
    sweep_all(&s, levels);
  else
    s.status = adf_note(tape, AD_ERROR_MEMORY);

  for (int k = 0; k < s.adder_count; k++) adf_shadows_free(&s.adders[k]);
  void *owned[] = {s.lanes, s.first_waiting, s.active, (void *)s.taken, s.writers, s.adders};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(pool, owned[k]);
  return s.status;
}
