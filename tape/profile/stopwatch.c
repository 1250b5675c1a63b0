/* Moves the stopwatch from row to row. See profile.h. */
#include <stdlib.h>
#include <string.h>

#include "tape/lane.h"
#include "tape/profile/rows.h"

/* The levels from this one up to the next mark's were recorded in a row. */
typedef struct adf_level_mark {
  uint32_t level;
  adf_profile_row *row;
} mark;

static adf_profile *running_profile(const ad_tape *tape) {
  adf_profile *profile = tape ? tape->profiling.profile : NULL;
  return profile && profile->is_on && !adf_in_loop() ? profile : NULL;
}

static adf_profile_part take_stopwatch(ad_tape *tape) {
  adf_profile *profile = running_profile(tape);
  if (!profile) return (adf_profile_part){0};
  pthread_t self = pthread_self(), holder = 0;
  bool has_taken = atomic_compare_exchange_strong(&profile->holder, &holder, self);
  if (!has_taken && holder != self) return (adf_profile_part){0};
  adf_profile_charge(profile);
  return (adf_profile_part){tape, NULL, profile->now, (int)profile->phase, has_taken};
}

static void give_stopwatch_back(const adf_profile_part *part) {
  if (part->has_taken) part->tape->profiling.profile->holder = 0;
}

static bool is_blank(const ad_tape *tape) {
  return tape->id_count == 0 && tape->top_level == ADF_FIRST_LEVEL;
}

static void forget_old_marks(ad_tape *tape) {
  if (tape->profiling.round != tape->pool.round || is_blank(tape)) tape->profiling.mark_count = 0;
  tape->profiling.round = tape->pool.round;
}

/* If a mark cannot be made, the sweep's time goes to the row before. */
static void mark_level(ad_tape *tape, adf_profile_row *row) {
  adf_profiling *p = &tape->profiling;
  if (tape->sweeping || tape->broken != AD_OK) return;
  forget_old_marks(tape);
  if (p->mark_count == p->mark_room) {
    mark *marks = reallocarray(p->marks, 2 * p->mark_count + 1, sizeof *marks);
    if (!marks) return;
    p->marks = marks;
    p->mark_room = 2 * p->mark_count + 1;
  }
  adf_lane *lane = NULL;
  if (is_blank(tape))
    p->marks[p->mark_count++] = (mark){0, row};
  else if (adf_lane_of_thread(tape, &lane) == AD_OK && adf_lane_rise_above_all(lane) == AD_OK)
    p->marks[p->mark_count++] = (mark){lane->level, row};
}

static void move_to(ad_tape *tape, adf_profile_row *row) {
  adf_profile *profile = tape->profiling.profile;
  if (profile->now != row) mark_level(tape, row);
  profile->now = row;
}

static void enter_row(ad_tape *tape, adf_profile_row *row) {
  adf_profile *profile = tape->profiling.profile;
  if (profile->phase == ADF_BACK) profile->phase = ADF_REPLAY;
  ++*(profile->phase == ADF_REPLAY ? &row->figures.replays : &row->figures.calls);
  if (row->tape != tape || row->round != tape->pool.round) row->added = 0;
  row->tape = tape;
  row->round = tape->pool.round;
  row->bytes_before = ad_tape_bytes(tape);
  move_to(tape, row);
}

static void count_bytes(adf_profile_row *row, const ad_tape *tape) {
  int64_t bytes = (int64_t)ad_tape_bytes(tape);
  bool was_reset = row->round != tape->pool.round;
  row->added = was_reset ? bytes : row->added + bytes - (int64_t)row->bytes_before;
  row->round = tape->pool.round;
  if (row->added > (int64_t)row->figures.bytes) row->figures.bytes = (size_t)row->added;
  for (adf_profile_row *outer = row->outer; outer; outer = outer->outer)
    if (outer->figures.bytes < row->figures.bytes) outer->figures.bytes = row->figures.bytes;
}

static void count_whole(const ad_tape *tape) {
  ad_profile_row *whole = &tape->profiling.profile->rows[0]->figures;
  size_t bytes = ad_tape_bytes(tape);
  if (bytes > whole->bytes) whole->bytes = bytes;
}

adf_profile_part adf_profile_begin(ad_tape *tape, const char *name) {
  adf_profile_part part = take_stopwatch(tape);
  if (!part.tape) return part;
  if (part.outer->labelled || strcmp(part.outer->name, name) != 0)
    part.row = adf_profile_find(tape->profiling.profile, part.outer, name);
  if (part.row) enter_row(tape, part.row);
  return part;
}

void adf_profile_end(const adf_profile_part *part) {
  if (!part->tape) return;
  adf_profile *profile = part->tape->profiling.profile;
  adf_profile_charge(profile);
  if (part->row) count_bytes(part->row, part->tape);
  count_whole(part->tape);
  move_to(part->tape, part->outer);
  profile->phase = (adf_phase)part->outer_phase;
  give_stopwatch_back(part);
}

adf_profile_part adf_profile_begin_sweep(ad_tape *tape) {
  adf_profile_part part = take_stopwatch(tape);
  tape->profiling.sweeper = part.outer;
  if (!part.tape) return part;
  forget_old_marks(tape);
  tape->profiling.profile->phase = ADF_BACK;
  return part;
}

void adf_profile_level(ad_tape *tape, uint32_t level) {
  const adf_profiling *p = &tape->profiling;
  size_t below = 0, above = p->mark_count;
  while (below < above) {
    size_t middle = below + (above - below) / 2;
    if (p->marks[middle].level <= level)
      below = middle + 1;
    else
      above = middle;
  }
  adf_profile_row *row = below > 0 ? p->marks[below - 1].row : p->sweeper;
  if (row == p->profile->now) return;
  adf_profile_charge(p->profile);
  p->profile->now = row;
}

void adf_profile_end_sweep(const adf_profile_part *part) {
  if (!part->tape) return;
  adf_profile *profile = part->tape->profiling.profile;
  adf_profile_charge(profile);
  count_whole(part->tape);
  part->tape->profiling.sweeper = NULL;
  profile->now = part->outer;
  profile->phase = (adf_phase)part->outer_phase;
  give_stopwatch_back(part);
}

void adf_profile_open_label(ad_tape *tape, const char *text) {
  adf_profile_part part = take_stopwatch(tape);
  adf_profile_row *row =
      part.tape ? adf_profile_find(tape->profiling.profile, part.outer, text) : NULL;
  if (row) {
    row->labelled = tape;
    enter_row(tape, row);
  }
  give_stopwatch_back(&part);
}

/* A label that was opened before the profile began has no row. */
void adf_profile_close_label(ad_tape *tape) {
  adf_profile_part part = take_stopwatch(tape);
  if (part.tape && part.outer->labelled == tape) {
    part.outer->labelled = NULL;
    part.row = part.outer;
    part.outer = part.row->outer;
  }
  adf_profile_end(&part);
}

ad_profile_row *adf_profile_now(const ad_tape *tape) {
  adf_profile *profile = running_profile(tape);
  return profile && profile->holder == pthread_self() ? &profile->now->figures : NULL;
}

void adf_profile_pointwise(const adf_profile_part *part, const char *reason) {
  adf_profile_row *row = part->row;
  if (!row) return;
  row->figures.pointwise++;
  char *copy = reason ? strdup(reason) : NULL;
  if (!copy) return;
  free(row->reason);
  row->figures.reason = row->reason = copy;
}
