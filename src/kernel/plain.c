/* Checks the arguments of a plain reduction, and turns the executor's tally into its result. */
#include <adfold/plain.h>
#include <inttypes.h>
#include <limits.h>

#include "arrays/data.h"
#include "tape/base/threads.h"

typedef struct {
  const char *caller;
  adf_type type;
  bool locates;
} function;

static bool check(adf_workspace *workspace, function f, const ad_reducer *reducer, adf_plain *plain,
                  const void *result) {
  plain->code = reducer == AD_SUM    ? ADF_PLAIN_SUM
                : reducer == AD_PROD ? ADF_PLAIN_PRODUCT
                : reducer == AD_MIN  ? ADF_PLAIN_MIN
                                     : ADF_PLAIN_MAX;
  if (reducer != AD_MIN && reducer != AD_MAX && (f.locates || adf_selects(plain)))
    adf_refuse(workspace, reducer ? AD_ERROR_UNSUPPORTED : AD_ERROR_ARGUMENT,
               "the reducer must be %sAD_MIN or AD_MAX", f.locates ? "" : "AD_SUM, AD_PROD, ");
  if (plain->count < 0)
    adf_refuse(workspace, AD_ERROR_ARGUMENT, "the count is negative (%" PRId64 ")", plain->count);
  if (plain->count > ADF_MAX_ELEMENTS)
    adf_refuse(workspace, AD_ERROR_LIMIT,
               "the count is %" PRId64 ", and an array holds at most 2^40 elements", plain->count);
  if (plain->count > 0 && !plain->x)
    adf_refuse(workspace, AD_ERROR_ARGUMENT, "the array of %" PRId64 " elements is null",
               plain->count);
  if (!result) adf_refuse(workspace, AD_ERROR_ARGUMENT, "the place for the result is null");
  return result && workspace->status == AD_OK;
}

static adf_tally identity(const adf_plain *plain) {
  int64_t highest = plain->type == ADF_INT32 ? INT32_MAX : INT64_MAX;
  const adf_tally identities[] = {[ADF_PLAIN_SUM] = {0, 0, -1},
                                  [ADF_PLAIN_PRODUCT] = {plain->type != ADF_FLOAT64, 1, -1},
                                  [ADF_PLAIN_MIN] = {highest, HUGE_VAL, -1},
                                  [ADF_PLAIN_MAX] = {-highest - 1, -HUGE_VAL, -1}};
  return identities[plain->code];
}

static adf_tally start_from(const adf_plain *plain, const void *initial, adf_tally rest) {
  adf_type type = plain->type == ADF_FLOAT64 ? ADF_FLOAT64 : ADF_INT64;
  adf_tally first = adf_tally_at(&(adf_plain){plain->code, type, 1, initial}, 0);
  first.index = -1;
  return plain->count > 0 ? adf_join_tallies(plain, first, rest) : first;
}

static void write_result(adf_workspace *workspace, const adf_plain *plain, adf_tally tally,
                         void *result) {
  if (plain->type == ADF_FLOAT64) {
    int exponent = (int)adf_greater(INT_MIN, adf_lesser((int64_t)tally.integer, INT_MAX));
    *(double *)result = plain->code == ADF_PLAIN_PRODUCT ? ldexp(tally.real, exponent) : tally.real;
  } else if (tally.integer >= INT64_MIN && tally.integer <= INT64_MAX) {
    *(int64_t *)result = (int64_t)tally.integer;
  } else {
    adf_refuse(workspace, AD_ERROR_OVERFLOW,
               "the %s of these %" PRId64
               " integers does not fit in 64 bits; reduce them as doubles, or in parts",
               plain->code == ADF_PLAIN_SUM ? "sum" : "product", plain->count);
  }
}

static ad_status reduce(function f, ad_tape *tape, const ad_reducer *reducer, int64_t count,
                        const void *x, const void *initial, void *result) {
  adf_visit visit = adf_enter(tape, f.caller);
  adf_workspace *workspace = visit.workspace;
  adf_plain plain = {.type = f.type, .count = count, .x = x};
  adf_engine *engine =
      workspace && check(workspace, f, reducer, &plain, result) ? adf_engine_of(workspace) : NULL;
  fenv_t traps = adf_mask_traps();
  adf_tally tally = identity(&plain);
  if (engine && (count == 0 ||
                 adf_check_engine(workspace, engine->executor->reduce(engine, &plain, &tally)))) {
    if (initial) tally = start_from(&plain, initial, tally);
    if (f.locates)
      *(int64_t *)result = tally.index;
    else
      write_result(workspace, &plain, tally, result);
  }
  adf_restore_traps(&traps);
  return adf_leave(&visit);
}

ad_status ad_plain_reduce_int32(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                const int32_t *x, const int64_t *initial, int64_t *result) {
  return reduce((function){__func__, ADF_INT32, false}, tape, reducer, count, x, initial, result);
}

ad_status ad_plain_reduce_int64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                const int64_t *x, const int64_t *initial, int64_t *result) {
  return reduce((function){__func__, ADF_INT64, false}, tape, reducer, count, x, initial, result);
}

ad_status ad_plain_reduce_float64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                                  const double *x, const double *initial, double *result) {
  return reduce((function){__func__, ADF_FLOAT64, false}, tape, reducer, count, x, initial, result);
}

ad_status ad_plain_loc_int32(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                             const int32_t *x, const int64_t *initial, int64_t *index) {
  return reduce((function){__func__, ADF_INT32, true}, tape, reducer, count, x, initial, index);
}

ad_status ad_plain_loc_int64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                             const int64_t *x, const int64_t *initial, int64_t *index) {
  return reduce((function){__func__, ADF_INT64, true}, tape, reducer, count, x, initial, index);
}

ad_status ad_plain_loc_float64(ad_tape *tape, const ad_reducer *reducer, int64_t count,
                               const double *x, const double *initial, int64_t *index) {
  return reduce((function){__func__, ADF_FLOAT64, true}, tape, reducer, count, x, initial, index);
}
