/* Decides which operands may meet. */
#include "tape/mode.h"

#include <math.h>

#include "tape/base/threads.h"
#include "tape/scratch.h"
#include "tape/tracing.h"

static adf_mode failed(ad_tape *tape, ad_status status) {
  return (adf_mode){adf_error_id(adf_note(tape, status)), tape};
}

/* A variable of a loop's body counts as one of the loop's tape, until that call returns. */
static adf_mode mode_of_local(uint64_t id) {
  const adf_lane *lane = adf_lent_lane();
  if (!lane || lane->role != ADF_SCRATCH_LANE || !adf_is_in_reach((const adf_scratch *)lane, id))
    return failed(NULL, AD_ERROR_ESCAPED);
  return (adf_mode){adf_variable_id(lane->front.tape, 0), lane->front.tape};
}

adf_mode adf_mode_of(uint64_t id) {
  if (id == 0 || adf_is_error(id)) return (adf_mode){id, NULL};
  if (adf_kind(id) == AD_DETAIL_KIND_DUAL)
    return adf_has_direction_failed(id) ? failed(NULL, AD_ERROR_BRANCH)
                                        : (adf_mode){id | AD_DETAIL_DERIVED, NULL};
  if (adf_kind(id) == AD_DETAIL_KIND_LOCAL) return mode_of_local(id);
  ad_tape *tape = adf_tape_of(id);
  if (tape && adf_owns(tape, id)) return (adf_mode){id, tape};
  if (tape && ad_detail_is_node(id)) return failed(tape, AD_ERROR_NODE);
  if (adf_tape_of_directed(id))
    return (adf_mode){adf_error_id(adf_refuse_directed(tape, "a sweep or another call")), tape};
  return failed(NULL, adf_why_no_tape(id));
}

adf_mode adf_mode_join(adf_mode first, adf_mode second) {
  if (first.id == 0) return second;
  if (second.id == 0 || adf_is_error(first.id)) return first;
  ad_tape *tape = first.tape ? first.tape : second.tape;
  if (adf_is_error(second.id)) return failed(tape, adf_mode_status(second));
  if (adf_is_reverse(first) && adf_is_reverse(second)) {
    if (first.tape == second.tape) return first;
    adf_note(second.tape, AD_ERROR_TAPE);
    return failed(tape, AD_ERROR_TAPE);
  }
  return (first.id ^ second.id) <= AD_DETAIL_DERIVED ? first : failed(tape, AD_ERROR_MODE);
}

/* The first of these elements that a mode does not cover, or else INT64_MAX. */
static int64_t misfit_within(adf_mode mode, int64_t begin, int64_t end, const ad_real *x) {
  const bool reverse = adf_is_reverse(mode);
  const uint64_t first = reverse ? mode.tape->first_id : mode.id & ~(uint64_t)AD_DETAIL_DERIVED;
  const uint64_t span = AD_DETAIL_ID_STEP * (reverse ? mode.tape->id_count : 1);
  for (int64_t k = begin; k < end; k++)
    if (x[k].id - first >= span && x[k].id != 0) return k;
  return INT64_MAX;
}

static int64_t find_misfit(adf_mode mode, int64_t begin, int64_t end, const ad_real *x) {
  int threads = adf_threads(mode.tape, (end - begin) / ADF_GRAIN);
  if (threads == 1) return misfit_within(mode, begin, end, x);
  int64_t misfit = INT64_MAX;
#pragma omp parallel for num_threads(threads) reduction(min : misfit)
  for (int part = 0; part < threads; part++)
    misfit = adf_lesser(misfit, misfit_within(mode, begin + (end - begin) * part / threads,
                                              begin + (end - begin) * (part + 1) / threads, x));
  return misfit;
}

adf_mode adf_mode_of_all(int64_t count, const ad_real *x) {
  adf_mode mode = {0};
  int64_t first = 0;
  for (; first < count && mode.id == 0; first++) mode = adf_mode_of(x[first].id);
  if (adf_is_error(mode.id)) return mode;

  /* An element that the first one's mode does not cover is an error, or a loop body's variable. */
  const int64_t misfit = find_misfit(mode, first, count, x);
  for (int64_t k = misfit; k < count && !adf_is_error(mode.id); k++)
    mode = adf_mode_with(mode, x[k].id);
  return mode;
}

ad_status ad_real_status(ad_real x) {
  if (ad_detail_is_node(x.id)) return adf_tape_of(x.id) ? AD_OK : adf_why_no_tape(x.id);
  if (adf_tape_of_directed(x.id)) return AD_OK;
  return adf_mode_status(adf_mode_of(x.id));
}

double ad_tangent(ad_real x) {
  if (x.id == 0) return 0;
  return adf_kind(x.id) == AD_DETAIL_KIND_DUAL && !adf_has_direction_failed(x.id) ? x.scale
                                                                                  : (double)NAN;
}

double ad_detail_node_value_v2(uint64_t id) {
  if (adf_tracing) return adf_tracing->number(id);
  ad_tape *tape = adf_tape_of(id);
  adf_break(tape, adf_fail(tape, AD_ERROR_NODE,
                           "ad_value: this value depends on a kernel's index, so it is no one "
                           "number; branch with ad_select, or bind the index with ad_fold"));
  return NAN;
}
