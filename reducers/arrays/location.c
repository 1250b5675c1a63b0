/* The largest or smallest element, its place and its payload. The result is the winner itself, so
 * nothing is recorded. */
#define AD_NO_INLINE
#include <string.h>

#include "reducers/arrays/linear.h"
#include "reducers/builtin.h"

typedef struct {
  double key; /* times the sign */
  int64_t index;
  bool covered; /* the mode covers every key */
} leader;

static leader better(leader a, leader b) {
  leader early = a.index < b.index ? a : b, late = a.index < b.index ? b : a;
  leader best = isnan(early.key) || isgreaterequal(early.key, late.key) ? early : late;
  best.covered = a.covered && b.covered;
  return best;
}

static leader search(adf_mode mode, adf_terms terms, double sign, int64_t begin, int64_t end) {
  leader best = {-HUGE_VAL, begin, true};
  double keys[ADF_RUN];
  for (int64_t first = begin; first < end; first += ADF_RUN) {
    int64_t count = adf_lesser(ADF_RUN, end - first), k = 0;
    if (!adf_gather(mode, count, adf_terms_from(terms, first), keys)) best.covered = false;
    double top = adf_plain_max(count, keys, sign);
    if (isnan(best.key) || islessequal(top, best.key)) continue;
    while (k < count - 1 && sign * keys[k] != top && !isnan(keys[k])) k++;
    best = (leader){top, first + k, best.covered};
  }
  return best;
}

static leader search_on_threads(const adf_call *call, adf_terms terms, double sign) {
  adf_mode mode;
  bool known = adf_call_mode(call, &mode);
  if (!known) mode = (adf_mode){0};
  int64_t count = call->count;
  if (count < 2 * ADF_GRAIN) return search(mode, terms, sign, 0, count);
  int threads = adf_threads(call->tape, count / ADF_GRAIN);
  int64_t share = adf_pieces(count, threads);
  leader best = {-HUGE_VAL, INT64_MAX, true};
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; part++) {
    leader found = search(mode, terms, sign, part * share, adf_lesser(count, (part + 1) * share));
#pragma omp critical(adf_location)
    best = better(best, found);
  }
  return best;
}

static void select_among_nodes(int64_t count, adf_terms terms, double sign, ad_real *winner) {
  memcpy(winner, terms.x, (size_t)terms.width * sizeof *winner);
  ad_real keys = adf_passive(*winner); /* carries every key's error */
  for (int64_t k = 1; k < count; k++) {
    const ad_real *rival = adf_term(terms, k);
    ad_real holds = sign > 0 ? ad_greater_equal(*winner, *rival) : ad_less_equal(*winner, *rival);
    holds = ad_logical_or(holds, ad_not_equal(*winner, *winner));
    for (int part = 0; part < terms.width; part++)
      winner[part] = ad_select(holds, winner[part], rival[part]);
    keys = adf_linearized(*rival, ad_constant(0.0), keys);
  }
  *winner = adf_linearized(*winner, ad_constant(1.0), ad_add(keys, *winner));
}

/* Writes the winner, which overlaps no element, and returns its index. */
static int64_t locate(const adf_call *call, double sign, ad_real *winner) {
  adf_terms terms = {call->x, NULL, call->reducer.width};
  if (call->count == 0) {
    for (int part = 0; part < terms.width; part++)
      winner[part] = ad_constant(part == 0 ? -sign * HUGE_VAL : 0);
    return -1;
  }
  leader best = search_on_threads(call, terms, sign);
  if (!best.covered && adf_has_node(call->count, terms)) {
    select_among_nodes(call->count, terms, sign, winner);
    return -1;
  }
  const ad_real *element = adf_term(terms, best.index);
  memcpy(winner, element, (size_t)terms.width * sizeof *winner);
  for (int part = 0; part < terms.width; part++) {
    if (winner[part].id != 0 &&
        (!ad_detail_is_special(winner[part].id) || adf_is_traced(winner[part].id)))
      winner[part].id |= AD_DETAIL_DERIVED;
  }

  /* A loser's error still counts, and the payload was chosen by it too. */
  for (int64_t k = 0; !best.covered && k < call->count; k++)
    *winner = adf_add_derivative(*winner, 0, *adf_term(terms, k));
  for (int part = 1; part < terms.width && adf_finds_pattern(call->tape); part++)
    for (int64_t k = 0; k < call->count; k++)
      winner[part] = adf_add_derivative(winner[part], 0, adf_term(terms, k)[part]);
  ad_status status = best.covered ? AD_OK : adf_first_error(1, winner);
  for (int part = 1; status != AD_OK && part < terms.width; part++)
    winner[part] = adf_error_value(winner[part].value, status);
  return best.index;
}

static ad_loc locate_one(const char *caller, double sign, int64_t count, const ad_real *x) {
  adf_call call;
  ad_status status = adf_call_begin_wide(&call, caller, 1, count, x);
  ad_loc found = {adf_error_value(NAN, status), -1};
  if (status == AD_OK) found.index = locate(&call, sign, &found.value);
  return found;
}

ad_loc ad_maxloc(int64_t count, const ad_real *x) { return locate_one("ad_maxloc", 1, count, x); }

ad_loc ad_minloc(int64_t count, const ad_real *x) { return locate_one("ad_minloc", -1, count, x); }

ad_status ad_reduce_loc(const ad_reducer *reducer, int width, int64_t count, const ad_real *x,
                        int rank, const int64_t *extents, ad_real *winner, int64_t *where) {
  adf_call call;
  ad_status status = adf_call_begin_wide(&call, __func__, width, count, x);
  if (status == AD_OK) status = adf_check_locator(call.tape, __func__, reducer);
  if (status == AD_OK) status = adf_call_box(&call, rank, extents);
  for (int axis = 0; where && rank <= AD_MAX_RANK && axis < rank; axis++) where[axis] = -1;
  if (status != AD_OK) return adf_call_refuse(&call, status, 1, winner);
  if (!winner)
    return adf_fail(call.tape, AD_ERROR_ARGUMENT, "%s: the winner is a null pointer", __func__);

  ad_real found[AD_MAX_WIDTH];
  int64_t place = locate(&call, adf_locator_sign(reducer), found);
  if (where && place < 0 && count > 0)
    return adf_call_refuse(&call,
                           adf_fail(call.tape, AD_ERROR_NODE,
                                    "%s: the keys depend on a kernel's index, so the winner's "
                                    "place is no one number; give a "
                                    "null `where`, and put the place in the payload",
                                    __func__),
                           1, winner);
  memcpy(winner, found, (size_t)width * sizeof *winner);
  for (int axis = rank - 1; where && place >= 0 && axis >= 0; axis--) {
    where[axis] = place % extents[axis];
    place /= extents[axis];
  }
  return adf_first_error(width, winner);
}
