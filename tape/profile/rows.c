/* Makes, starts and reads a profile's rows. */
#include "tape/profile/rows.h"

#include <omp.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
  const ad_profile_row *x = a, *y = b;
  return x->parent != y->parent ? (x->parent < y->parent ? -1 : 1) : strcmp(x->name, y->name);
}

adf_profile_row *adf_profile_find(adf_profile *profile, adf_profile_row *outer, const char *name) {
  const ad_profile_row key = {.name = name, .parent = outer ? outer->number : -1, .reason = ""};
  adf_profile_row **found = tfind(&key, &profile->by_name, by_name);
  if (found) return *found;
  if (profile->count == profile->room) {
    adf_profile_row **rows =
        reallocarray(profile->rows, 2 * (size_t)profile->count + 1, sizeof(adf_profile_row *));
    if (!rows) return NULL;
    profile->rows = rows;
    profile->room = 2 * profile->count + 1;
  }
  size_t bytes = strlen(name) + 1;
  adf_profile_row *added = malloc(sizeof *added + bytes);
  if (!added) return NULL;
  *added = (adf_profile_row){.figures = key, .outer = outer, .number = profile->count};
  added->figures.name = memcpy(added->name, name, bytes);
  if (tsearch(added, &profile->by_name, by_name)) return profile->rows[profile->count++] = added;
  free(added);
  return NULL;
}

void adf_profile_charge(adf_profile *profile) {
  double now = omp_get_wtime(), seconds = now - profile->since;
  profile->since = now;
  for (adf_profile_row *row = profile->now; row && profile->is_on; row = row->outer) {
    if (profile->phase == ADF_FORWARD) row->figures.forward_time += seconds;
    if (profile->phase == ADF_REPLAY) row->figures.replay_time += seconds;
    if (profile->phase == ADF_BACK) row->figures.back_time += seconds;
  }
}

static void free_profile(adf_profile *profile) {
  for (int64_t k = 0; k < profile->count; k++) free(profile->rows[k]->reason);
  tdestroy(profile->by_name, free);
  free(profile->rows);
  free(profile->text);
  free(profile);
}

static adf_profile *create_profile(void) {
  adf_profile *profile = calloc(1, sizeof *profile);
  if (!profile || adf_profile_find(profile, NULL, "all")) return profile;
  free_profile(profile);
  return NULL;
}

/* The rows stay, since what was recorded earlier may still be swept. */
static void start(adf_profile *profile) {
  for (int64_t k = 0; k < profile->count; k++) {
    adf_profile_row *row = profile->rows[k];
    row->figures = (ad_profile_row){.name = row->name, .parent = row->figures.parent, .reason = ""};
    row->labelled = row->tape = NULL;
  }
  profile->now = profile->rows[0];
  profile->now->figures.calls = 1;
  profile->phase = ADF_FORWARD;
}

ad_status ad_tape_profile(ad_tape *tape, bool on) {
  ad_status status = adf_check_idle(tape, "ad_tape_profile");
  if (status != AD_OK || !tape) return status;
  adf_profile *profile = tape->profiling.profile;
  if (tape->depth > 0 || (profile && profile->holder))
    return adf_fail(tape, AD_ERROR_BUSY,
                    "ad_tape_profile: call this on your own tape, outside steps and callbacks");
  if (!profile && on) profile = tape->profiling.profile = create_profile();
  if (!profile) return on ? adf_note(tape, AD_ERROR_MEMORY) : AD_OK;
  adf_profile_charge(profile);
  if (on) start(profile);
  profile->is_on = on;
  return AD_OK;
}

const ad_profile_row *ad_tape_profile_row(ad_tape *tape, int64_t row) {
  adf_profile *profile = tape ? tape->profiling.profile : NULL;
  if (!profile || row < 0 || row >= profile->count) return NULL;
  if (row == 0) adf_profile_charge(profile);
  return &profile->rows[row]->figures;
}

void adf_profile_close(ad_tape *tape) {
  free(tape->profiling.marks);
  if (tape->profiling.profile && tape->depth == 0) free_profile(tape->profiling.profile);
}
