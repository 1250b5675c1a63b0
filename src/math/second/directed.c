/* See directed.h. This also has the public calls on directed scalars. */
#include "math/second/directed.h"

#include <adfold/directed.h>
#include <inttypes.h>

#include "math/second/patterns.h"
#include "math/second/slopes.h"
#include "tape/base/threads.h"
#include "tape/mode.h"

static uint64_t first_directed(const ad_real *operands) {
  while (!adf_is_directed(operands->id)) operands++;
  return operands->id;
}

uint64_t adf_apply_directed(int operation, const ad_primitive *primitive, int count,
                            const ad_real *operands) {
  const uint64_t id = first_directed(operands);
  ad_tape *tape = adf_tape_of(id);
  if (!tape) return adf_error_id(adf_why_no_tape(id));
  if (adf_finds_pattern(tape))
    return adf_apply_to_dependences(tape, operation, primitive, operands);
  adf_pair x[AD_MAX_OPERANDS];
  for (int k = 0; k < count; k++) x[k] = adf_split(tape, operands[k]);
  for (int k = count; k < 3; k++) x[k] = adf_unpaired(ad_constant(0.0));
  fenv_t traps = adf_mask_traps();
  const adf_pair z =
      adf_apply_to_pairs(tape, operation, primitive, x, ad_constant(adf_doubt_of(tape)));
  adf_restore_traps(&traps);
  return adf_join(tape, &z).id;
}

/* Decisions. Operands that tie must have the same slope too, or a short cut would lose a second
 * derivative. So the slopes are compared as well, as if their numbers had tied. */

static adf_pair parts_of(ad_real x) {
  ad_tape *tape = adf_tape_of_directed(x.id);
  return adf_finds_pattern(tape) ? adf_unpaired(ad_constant(x.value)) : adf_split(tape, x);
}

static ad_real tied(ad_real slope) { return (ad_real){0, slope.scale, slope.id}; }

static bool is_tie(int operation, ad_real x, ad_real y) {
  return ad_detail_is_equality(operation) && x.value == y.value && !isinf(x.value);
}

static ad_real compare(int operation, ad_real x, ad_real y) {
  const adf_pair a = parts_of(x), b = parts_of(y);
  const ad_real outcome = adf_apply_intrinsic(operation, (const ad_real[3]){a.base, b.base});
  if (!is_tie(operation, x, y)) return outcome;
  const ad_real slopes =
      adf_apply_intrinsic(operation, (const ad_real[3]){tied(a.slope), tied(b.slope)});
  return adf_apply_intrinsic(
      operation == AD_DETAIL_OP_equal ? AD_DETAIL_OP_logical_and : AD_DETAIL_OP_logical_or,
      (const ad_real[3]){outcome, slopes});
}

ad_real adf_undirected_condition(ad_real x) {
  return adf_is_directed(x.id) ? compare(AD_DETAIL_OP_not_equal, x, ad_constant(0.0)) : x;
}

/* For a pattern a condition stays directed, so that a select on it comes to the library. */
ad_real adf_directed_condition(int operation, double z, ad_real x, ad_real y) {
  const ad_real operands[3] = {x, y};
  if (adf_finds_pattern(adf_tape_of(first_directed(operands))))
    return (ad_real){z, 1, adf_apply_directed(operation, NULL, 3, operands)};
  if (!ad_detail_is_logical(operation)) return compare(operation, x, y);
  return adf_apply_intrinsic(
      operation, (const ad_real[3]){adf_undirected_condition(x), adf_undirected_condition(y)});
}

static bool decide(int operation, bool by_numbers, ad_real x, ad_real y, adf_source_line where) {
  return ad_detail_comparison_matters(operation, x, y) ? adf_compare(operation, x, y, where)
                                                       : by_numbers;
}

bool adf_compare_directed(int operation, ad_real x, ad_real y, adf_source_line where) {
  const adf_pair a = parts_of(x), b = parts_of(y);
  const bool by_numbers = adf_operation_at(operation)->value(x.value, y.value, 0) != 0;
  const bool outcome = decide(operation, by_numbers, a.base, b.base, where);
  if (outcome != by_numbers || !is_tie(operation, x, y)) return outcome;
  return decide(operation, by_numbers, tied(a.slope), tied(b.slope), where);
}

/* The public calls */

static ad_status check_parts(ad_tape *tape, ad_real x, ad_real direction) {
  ad_status status = adf_check_open(tape, "ad_directed");
  if (status != AD_OK) return status;
  if (adf_is_directed(x.id) || adf_is_directed(direction.id) || tape->directed.is_drivers)
    return adf_fail(
        tape, AD_ERROR_UNSUPPORTED,
        "ad_directed: the value has a direction already, or a driver has given the tape "
        "one; there are no third derivatives");
  const adf_mode mode = adf_mode_with(adf_mode_of(x.id), direction.id);
  if (adf_is_reverse(mode) && mode.tape != tape) return adf_note(tape, AD_ERROR_TAPE);
  return adf_note(tape, adf_mode_status(mode));
}

ad_real(ad_directed)(ad_tape *tape, ad_real x, ad_real direction) {
  const bool is_usual = adf_has_directed(tape) && !tape->directed.is_drivers &&
                        adf_owns(tape, x.id) &&
                        (direction.id == 0 || adf_owns(tape, direction.id)) && !tape->sweeping;
  const ad_status status = is_usual ? AD_OK : check_parts(tape, x, direction);
  if (status != AD_OK) return adf_error_value(x.value, status);
  adf_direct_tape(tape);
  return adf_join(tape, &(adf_pair){x, direction, true});
}

ad_status ad_directed_inputs(ad_tape *tape, int64_t count, const double *values,
                             const double *direction, ad_real *x, double *product) {
  if (count < 0 || (count > 0 && (!values || !direction || !x)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: a null pointer, or a negative count (%" PRId64 ")", __func__, count);
  ad_status status = adf_check_open(tape, __func__);
  if (status == AD_OK && tape->directed.is_drivers)
    status = adf_fail(tape, AD_ERROR_UNSUPPORTED,
                      "%s: a driver has given the tape a direction; there are no third derivatives",
                      __func__);
  if (status == AD_OK)
    status = adf_directed_inputs(tape, count, values, direction, x, product);
  else
    for (int64_t k = 0; k < count; k++) x[k] = adf_error_value(values[k], status);
  for (int64_t k = 0; status != AD_OK && product && k < count; k++) product[k] = NAN;
  return status;
}

static adf_pair public_parts(const char *caller, ad_real x) {
  if (!ad_detail_is_node(x.id) && !adf_is_error(x.id)) return adf_split(adf_tape_of(x.id), x);
  if (ad_detail_is_node(x.id))
    x = adf_error_value(NAN, adf_fail(adf_tape_of(x.id), AD_ERROR_NODE,
                                      "%s: the value depends on a kernel's index; bind the index "
                                      "with ad_fold or ad_map first",
                                      caller));
  return (adf_pair){x, x, true};
}

ad_real(ad_undirected)(ad_real x) { return public_parts(__func__, x).base; }

ad_real(ad_slope)(ad_real x) { return public_parts(__func__, x).slope; }
