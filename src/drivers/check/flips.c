/* Threads make decisions in no fixed order, so runs are compared by their counts for each line. */
#include "drivers/check/flips.h"

#include <stdlib.h>
#include <string.h>

#include "tape/base/format.h"
#include "tape/branches.h"

enum { MOST_NAMED = 4, LONGEST_PLACE = 120 };
enum { AT_POINT, AHEAD, BEHIND, RUNS = ADF_RUNS_FOR_FLIPS };

/* Only comparisons of active values are counted, so this asks for a gradient. */
static void count_decisions(adf_subject *subject, double *gradient, adf_branch_table *table) {
  adf_branch_table *outer = adf_collect_branches(table);
  subject->f(subject->n, subject->moved, gradient, subject->data);
  adf_end_collecting_branches(outer);
}

/* A line that a run never reached did not flip: an earlier one did. */
static bool differs(const adf_branch_site *site, adf_branch_table *run) {
  const ad_branch_site *here = &site->row;
  const adf_branch_site *there =
      adf_branch_site_at(run, (adf_source_line){here->file, here->line, site->address});
  if (!there || there->row.decisions == 0) return false;
  if (there->row.decisions == here->decisions) return there->row.taken != here->taken;

  /* A line that was reached more or less often, but always went one way, only follows another. */
  int64_t taken = here->taken + there->row.taken;
  return taken != 0 && taken != here->decisions + there->row.decisions;
}

/* The line that was nearest to its boundary is the likeliest cause. */
static int by_gap(const void *a, const void *b) {
  const adf_branch_site *x = *(adf_branch_site *const *)a, *y = *(adf_branch_site *const *)b;
  if (x->row.nearest != y->row.nearest) return x->row.nearest < y->row.nearest ? -1 : 1;
  return strcmp(x->place, y->place);
}

static void append_names(adf_branch_table *runs, char *message, size_t size) {
  adf_branch_table *sites = &runs[AT_POINT];
  if (sites->count > 1) qsort(sites->sites, sites->count, sizeof(adf_branch_site *), by_gap);
  int flipped = 0;
  for (size_t k = 0; k < sites->count; k++) {
    const adf_branch_site *site = sites->sites[k];
    if (!differs(site, &runs[AHEAD]) && !differs(site, &runs[BEHIND])) continue;
    if (flipped++ >= MOST_NAMED) continue;
    size_t used = strlen(message), length = strlen(site->place);
    size_t cut = length > LONGEST_PLACE ? length - LONGEST_PLACE : 0;
    adf_format(message + used, size - used, "%s%s%s",
               flipped == 1 ? "; the step flipped comparisons at " : ", ", cut ? "..." : "",
               site->place + cut);
  }
  size_t used = strlen(message);
  if (flipped > MOST_NAMED)
    adf_format(message + used, size - used, " and %d more lines", flipped - MOST_NAMED);
}

void adf_name_flips(adf_subject *subject, const adf_probe *probe, double *gradient, char *message,
                    size_t size) {
  static const double sides[RUNS] = {[AHEAD] = 1, [BEHIND] = -1};
  adf_branch_table runs[RUNS] = {{0}};
  for (int run = 0; run < RUNS; run++) {
    adf_probe_move(subject, probe, sides[run] * probe->reach);
    count_decisions(subject, gradient, &runs[run]);
  }
  append_names(runs, message, size);
  for (int run = 0; run < RUNS; run++) adf_branch_table_clear(&runs[run]);
}
