/* Runs a body that could not be traced: at each point in turn, on plain numbers for its indices and
 * on the host's copies of its arrays. One thread runs it, since a body that adds to an element
 * through a plain reference cannot share that element with another. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arrays/mirror.h"
#include "trace/loop.h"

typedef struct run {
  struct run *outer;
  const adf_checked_loop *loop;
  ad_index point[AD_MAX_RANK];
  ad_status status;
} run;

static __thread run *current __attribute__((tls_model("initial-exec")));

bool adf_runs_by_point(void) { return current != NULL; }

const char *adf_name_of_run(void) { return current ? current->loop->name : "ad_trace"; }

void adf_fail_point(ad_status status, const char *what, const char *text) {
  if (!current || current->status != AD_OK) return;
  char place[AD_MAX_RANK * sizeof ", -9223372036854775808"];
  for (int d = 0, length = 0; d < current->loop->given.points.rank; d++)
    length += snprintf(place + length, sizeof place - (size_t)length, "%s%" PRId64, d ? ", " : "",
                       current->point[d].offset);
  adf_fail(current->loop->tape, status, "%s: %s at (%s)%s%.200s", current->loop->name, what, place,
           *text ? ": " : "", text);
  for (run *r = current; r; r = r->outer) r->status = status;
}

/* False after the last point. */
static bool advance(run *r) {
  const ad_points *points = &r->loop->given.points;
  for (int d = points->rank - 1; d >= 0; d--) {
    if (++r->point[d].offset < points->end[d].offset) return true;
    r->point[d] = points->begin[d];
  }
  return false;
}

static void set_place(const adf_checked_loop *loop, int reduction, const ad_index *point,
                      ad_real *results) {
  ad_real *place = results + adf_place_of_winner(loop, reduction);
  for (int d = 0; d < loop->given.points.rank && loop->given.reductions[reduction].index; d++)
    place[d] = ad_constant(point ? (double)point[d].offset : -1);
}

/* The body works on the results themselves. A winner's place is where its key last changed. */
static void accumulate(run *r, ad_real *results) {
  const adf_checked_loop *loop = r->loop;
  bool has_places = adf_result_count(loop) > loop->value_count;
  ad_real before[AD_MAX_TERMS];
  do {
    if (has_places) memcpy(before, results, (size_t)loop->value_count * sizeof *before);
    loop->given.body(r->point, results, loop->data);
    for (int k = 0, first = 0; k < loop->reduction_count && has_places; k++) {
      if (before[first].value != results[first].value || before[first].id != results[first].id)
        set_place(loop, k, r->point, results);
      first += loop->reducers[k].width;
    }
  } while (r->status == AD_OK && advance(r));
}

static void reduce_column(const adf_checked_loop *loop, int reduction, int64_t size,
                          const ad_real *terms, ad_real *result, ad_real *results) {
  const adf_traced_reducer *reducer = &loop->reducers[reduction];
  const ad_points *points = &loop->given.points;
  if (!reducer->is_located) {
    ad_reduce_wide(&reducer->reducer, size, terms, result);
    return;
  }
  int64_t position = 0;
  ad_index point[AD_MAX_RANK];
  ad_reduce_loc(&reducer->reducer, reducer->width, size, terms, 1, &size, result, &position);
  for (int d = points->rank - 1; d >= 0; d--) {
    int64_t extent = points->end[d].offset - points->begin[d].offset;
    point[d] = (ad_index){points->begin[d].offset + position % extent, 0};
    position /= extent;
  }
  set_place(loop, reduction, point, results);
}

/* All the terms are kept, so that ties are shared as in every other form. */
static void reduce_terms(run *r, int64_t size, ad_real *results) {
  const adf_checked_loop *loop = r->loop;
  ad_real values[AD_MAX_TERMS];
  ad_real *terms =
      adf_take(&loop->tape->pool, (size_t)size, (size_t)loop->value_count * sizeof *terms);
  if (!terms) r->status = adf_note(loop->tape, AD_ERROR_MEMORY);
  for (int64_t n = 0; n < size && r->status == AD_OK && terms; n++, advance(r)) {
    for (int k = 0; k < loop->value_count; k++) values[k] = ad_constant(loop->identities[k]);
    loop->given.body(r->point, values, loop->data);
    for (int k = 0, first = 0; k < loop->reduction_count; first += loop->reducers[k++].width) {
      int width = loop->reducers[k].width;
      memcpy(terms + first * size + n * width, values + first, (size_t)width * sizeof *terms);
    }
  }
  for (int k = 0, first = 0; k < loop->reduction_count && r->status == AD_OK && terms; k++) {
    reduce_column(loop, k, size, terms + first * size, results + first, results);
    first += loop->reducers[k].width;
  }
  adf_give(&loop->tape->pool, terms);
}

ad_status adf_run_by_point(const adf_checked_loop *loop, ad_real *results) {
  const ad_traced_loop *given = &loop->given;
  for (int k = 0; k < loop->value_count; k++)
    results[k] =
        given->values == AD_LOOP_CARRIED ? given->carried[k] : ad_constant(loop->identities[k]);
  for (int k = 0; k < loop->reduction_count; k++) set_place(loop, k, NULL, results);
  int64_t size = adf_count_points(&given->points);
  if (size == 0) return AD_OK;

  run r = {.outer = current, .loop = loop, .status = current ? current->status : AD_OK};
  memcpy(r.point, given->points.begin, sizeof r.point);
  current = &r;
  if (r.status == AD_OK && given->values == AD_LOOP_TERMS && loop->value_count > 0)
    reduce_terms(&r, size, results);
  else if (r.status == AD_OK)
    accumulate(&r, results);
  current = r.outer;
  if (r.status != AD_OK && !current) adf_spoil_written_mirrors(loop->tape, r.status);
  return r.status;
}
