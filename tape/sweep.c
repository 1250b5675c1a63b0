/* Goes down the levels, with the lanes of a level side by side. */
#include "tape/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "tape/base/share.h"
#include "tape/base/threads.h"
#include "tape/origins/origins.h"

/* A level is split among threads only if that saves this many statements. The choice depends on the
 * recording alone, so the order of addition does not depend on the number of threads. */
enum { SAVING_WORTH_A_BARRIER = 4096, ENTRY_COST = 64 };

/* How far the sweep of one lane has come. Lanes wait in a list for the level of their next segment.
 */
typedef struct {
  size_t begin, end; /* the segments of the level in hand; the rest lie below `begin` */
  uint16_t next_waiting;
  const adf_shadow *shadows;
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
  adf_side *sides;
  int side_count;
  _Atomic ad_status status;
} sweep;

static const adf_segment *segments_of(const sweep *s, uint16_t lane) {
  return s->tape->lanes[lane - 1]->segments;
}

static void sweep_lane(sweep *s, uint16_t lane, const adf_adder *adder) {
  const adf_segment *segments = segments_of(s, lane);
  for (size_t k = s->lanes[lane].end; k-- > s->lanes[lane].begin;) {
    if (!segments[k].is_external)
      adf_segment_sweep(&segments[k], adder);
    else if (!segments[k].entry->exclusive)
      adf_keep_first(&s->status, adf_sweep_entry(segments[k].entry, adder));
  }
}

/* The same, one segment at a time, for the trace to follow. */
static void trace_lane(sweep *s, uint16_t lane, const adf_adder *adder) {
  const adf_segment *segments = segments_of(s, lane);
  for (size_t k = s->lanes[lane].end; k-- > s->lanes[lane].begin;) {
    if (!segments[k].is_external) {
      adf_segment_sweep(&segments[k], adder);
      adf_trace_segment(s->tape, &segments[k]);
    } else if (!segments[k].entry->exclusive) {
      adf_keep_first(&s->status, adf_sweep_entry(segments[k].entry, adder));
      adf_trace_entry(segments[k].entry);
    }
  }
}

/* What only levels with several lanes need. */
static bool prepare_side_by_side(sweep *s) {
  if (s->sides) return true;
  int threads = adf_threads(s->tape, s->tape->lane_count);
  s->sides = adf_take(&s->tape->pool, (size_t)threads, sizeof *s->sides);
  bool made = s->sides != NULL;
  while (made && s->side_count < threads)
    made = adf_side_create(&s->sides[s->side_count++], s->tape);
  return made;
}

static void sweep_side_by_side(sweep *s, const adf_adder *alone) {
  if (!prepare_side_by_side(s)) {
    adf_keep_first(&s->status, adf_note(s->tape, AD_ERROR_MEMORY));
    return;
  }
  adf_spares_trim(s->tape, alone->spares);
#pragma omp parallel num_threads(s->side_count)
  {
    fenv_t traps = adf_mask_traps();
    const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
    adf_side *side = &s->sides[thread];
    adf_side_begin_level(side);
    adf_share lanes = adf_share_of(s->active_count, s->taken, thread, threads);
    for (int k; (k = adf_next_task(&lanes)) >= 0;) {
      adf_side_begin_lane(side, s->active[k]);
      sweep_lane(s, s->active[k], &side->adder);
      s->lanes[s->active[k]].shadows = adf_side_end_lane(side);
    }
#pragma omp barrier
    for (int k = 0; k < s->active_count; k++)
      adf_side_merge(side, s->lanes[s->active[k]].shadows, (unsigned)thread, (unsigned)threads);
    if (side->shadows.out_of_memory) adf_keep_first(&s->status, adf_note(s->tape, AD_ERROR_MEMORY));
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

static void sweep_level(sweep *s, uint32_t level, const adf_adder *alone) {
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
    sweep_side_by_side(s, alone);
  else
    for (int k = s->active_count - 1; k >= 0; k--) sweep_lane(s, s->active[k], alone);
  if (s->exclusive && s->status == AD_OK)
    adf_keep_first(&s->status, adf_sweep_entry(s->exclusive, alone));
  if (s->exclusive && s->tape->trace) adf_trace_entry(s->exclusive);
  for (int k = 0; k < s->active_count; k++) wait_for_next_level(s, s->active[k]);
}

static void sweep_all(sweep *s, size_t levels, const adf_adder *alone) {
  ad_tape *tape = s->tape;
  memset(s->first_waiting, 0, levels * sizeof *s->first_waiting);
  for (uint32_t k = 0; k < tape->lane_count; k++) {
    s->lanes[k + 1] = (progress){.begin = tape->lanes[k]->segment_count};
    wait_for_next_level(s, tape->lanes[k]->number);
  }
  for (size_t level = levels; level-- > ADF_FIRST_LEVEL && s->status == AD_OK;)
    sweep_level(s, (uint32_t)level, alone);
}

/* One lane's segments are in the order of their levels already. */
static ad_status sweep_only_lane(const adf_lane *lane, const adf_adder *alone) {
  ad_status status = AD_OK;
  for (size_t k = lane->segment_count; k-- > 0 && status == AD_OK;) {
    if (lane->segments[k].is_external)
      status = adf_sweep_entry(lane->segments[k].entry, alone);
    else
      adf_segment_sweep(&lane->segments[k], alone);
  }
  return status;
}

/* Null if several lanes have recorded, or there is none. */
static const adf_lane *only_lane(const ad_tape *tape) {
  const adf_lane *only = tape->lane_count > 0 ? tape->lanes[0] : NULL;
  for (uint32_t k = 1; k < tape->lane_count; k++) {
    if (tape->lanes[k]->segment_count == 0) continue;
    if (only->segment_count > 0) return NULL;
    only = tape->lanes[k];
  }
  return only;
}

ad_status adf_sweep_levels(const adf_adder *alone) {
  ad_tape *tape = alone->tape;
  const adf_lane *only = tape->trace || tape->profiling.sweeper ? NULL : only_lane(tape);
  if (only) return sweep_only_lane(only, alone);
  adf_pool *pool = &tape->pool;
  size_t levels = (size_t)tape->top_level + 1, lanes = (size_t)tape->lane_count + 1;
  sweep s = {.tape = tape,
             .lanes = adf_take(pool, lanes, sizeof *s.lanes),
             .first_waiting = adf_take(pool, levels, sizeof *s.first_waiting),
             .active = adf_take(pool, lanes, sizeof *s.active),
             .taken = adf_take(pool, lanes, sizeof *s.taken)};
  if (s.lanes && s.first_waiting && s.active && s.taken)
    sweep_all(&s, levels, alone);
  else
    s.status = adf_note(tape, AD_ERROR_MEMORY);

  for (int k = 0; k < s.side_count; k++) adf_side_free(&s.sides[k]);
  void *owned[] = {s.lanes, s.first_waiting, s.active, (void *)s.taken, s.sides};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(pool, owned[k]);
  return s.status;
}
