/* The one place for the comparisons that steer a user's control flow, once inline code has found
 * that the numbers alone may not do. tape/ties.h says why an exact tie matters. */
#include "math/decisions.h"

#include <adfold/operations.h>
#include <string.h>

#include "math/operations.h"
#include "math/second/directed.h"
#include "math/special.h"
#include "tape/base/threads.h"
#include "tape/mode.h"
#include "tape/tracing.h"

ad_tape *adf_deciding_tape(uint64_t id) {
  if (adf_kind(id) == AD_DETAIL_KIND_DUAL) return adf_driver_of(id);
  if (adf_is_directed(id)) return adf_tape_of_directed(id);
  if (!adf_is_variable(id) && adf_kind(id) != AD_DETAIL_KIND_LOCAL) return NULL;
  return adf_mode_of(id).tape;
}

static bool is_dual(uint64_t id) { return adf_kind(id) == AD_DETAIL_KIND_DUAL; }

/* True if both have derivatives of one tape, or along one direction. */
static bool are_comparable(ad_real x, ad_real y) {
  if (is_dual(x.id) || is_dual(y.id)) return !ad_detail_differ(x.id, y.id);
  return adf_deciding_tape(x.id) && adf_deciding_tape(x.id) == adf_deciding_tape(y.id);
}

static bool has_slope(ad_real x) { return x.id != 0 && x.scale != 0; }

/* False where the operands show at a glance that they have one derivative. An infinity is no tie:
 * a whole range of inputs overflows. */
static bool may_differ(ad_real x, ad_real y) {
  if (x.value != y.value || isinf(x.value) || (!has_slope(x) && !has_slope(y))) return false;
  if (ad_detail_differ(x.id, y.id)) return true;
  if (x.scale == y.scale || (isnan(x.scale) && isnan(y.scale))) return false;
  if (adf_is_extreme_dual(x.id) || adf_is_extreme_dual(y.id)) return false;
  fenv_t traps = adf_mask_traps();
  bool differ = adf_net_slope(x.scale, -y.scale) != 0;
  adf_restore_traps(&traps);
  return differ;
}

/* The distance from a decision's boundary: absolute for small numbers, and else relative. */
static double gap_between(double x, double y) {
  if (!isfinite(x) || !isfinite(y)) return INFINITY;
  double size = fmax(1, fmax(fabs(x), fabs(y)));
  return x == y ? 0 : fmax(fabs(x / size - y / size), DBL_TRUE_MIN);
}

/* Takes a tie between x, which is active, and y, which is comparable with it or a constant.
 *
 * A user's own dual has no tape, so its direction fails. A short cut might then return a constant,
 * which could not carry that error. So such duals count as unequal, and this returns true. */
static bool splits_tie(adf_source_line where, ad_real x, ad_real y, bool is_difference) {
  ad_tape *tape = adf_deciding_tape(x.id);
  if (!tape && is_dual(x.id)) adf_fail_direction(x.id);
  if (!tape) return is_dual(x.id);
  if (is_dual(x.id)) {
    adf_keep_harmful_tie(tape, where);
    return false;
  }
  fenv_t traps = adf_mask_traps();
  adf_keep_tie(tape, where, x, y, is_difference);
  adf_restore_traps(&traps);
  return false;
}

static void refuse_node(adf_source_line where, uint64_t id) {
  ad_tape *tape = adf_tape_of(id);
  if (!where.file) {
    ad_detail_node_value_v2(id);
    return;
  }
  adf_break(tape, adf_fail(tape, AD_ERROR_NODE,
                           "%s:%d: this branch depends on a kernel's index, so it has no one "
                           "outcome; use ad_select, or write a traced loop",
                           where.file, where.line));
}

bool adf_compare(int operation, ad_real x, ad_real y, adf_source_line where) {
  if (adf_is_symbolic(x.id) || adf_is_symbolic(y.id))
    return adf_tracing->decide(operation, x, y, where);
  if (ad_detail_is_node(x.id) || ad_detail_is_node(y.id)) {
    refuse_node(where, ad_detail_is_node(x.id) ? x.id : y.id);
    return operation == AD_DETAIL_OP_not_equal; /* as for the NaN that a node's value is */
  }
  if (adf_is_directed(x.id) || adf_is_directed(y.id))
    return adf_compare_directed(operation, x, y, where);
  bool outcome = adf_operation_at(operation)->value(x.value, y.value, 0) != 0;
  if (adf_are_branches_counted()) {
    ad_tape *tape = adf_deciding_tape(x.id) ? adf_deciding_tape(x.id) : adf_deciding_tape(y.id);
    if (tape) adf_count_branch(tape, where, outcome, gap_between(x.value, y.value));
  }
  if (!ad_detail_is_equality(operation) || !may_differ(x, y)) return outcome;
  if (are_comparable(x, y)) return outcome != splits_tie(where, x, y, false);

  /* To each operand, the other is only a number. */
  const ad_real number = ad_constant(x.value);
  bool splits = has_slope(x) && splits_tie(where, x, number, false);
  splits |= has_slope(y) && splits_tie(where, y, number, false);
  return outcome != splits;
}

bool ad_detail_compare_v2(int operation, double x_value, double x_scale, uint64_t x_id,
                          double y_value, double y_scale, uint64_t y_id, const char *file,
                          int line) {
  return adf_compare(operation, (ad_real){x_value, x_scale, x_id},
                     (ad_real){y_value, y_scale, y_id}, (adf_source_line){file, line, NULL});
}

bool ad_detail_compare_from_v2(int operation, ad_real x, ad_real y, const void *caller) {
  return adf_compare(operation, x, y, (adf_source_line){NULL, 0, caller});
}

void ad_detail_refuse_decision_v2(uint64_t source, ad_status status, const char *cause) {
  ad_tape *tape = ad_detail_is_node(source) ? adf_tape_of(source) : adf_deciding_tape(source);
  if (tape)
    adf_break(tape, adf_fail(tape, status, "%s", cause));
  else if (is_dual(source))
    adf_fail_direction(source);
}

/* C makes a condition first and branches on it later, or never, as with ad_select. So a condition
 * carries a note for ad_branch in the bits of its scale, which a constant does not use:
 *
 * - after a tie, the id of a dual or a variable whose derivative is the difference's. It lacks the
 *   derived bit if it is a statement on the comparison's two operands;
 * - else, while decisions are counted, this kind, its tape's slot and the gap as a float;
 * - else 0.
 *
 * Each of those is a finite double. */
enum { KIND_OF_GAP = 4, GAP_BITS = 32 };

typedef struct {
  uint64_t tie;
  ad_tape *tape;
  double gap;
} note;

static const note NO_NOTE = {0, NULL, INFINITY};

static ad_real with_note(double truth, note n) {
  uint64_t bits = n.tie;
  if (!n.tie && n.tape && adf_are_branches_counted()) {
    float gap = (float)(n.gap == 0 ? 0 : fmax(n.gap, FLT_MIN));
    uint32_t gap_bits;
    memcpy(&gap_bits, &gap, sizeof gap);
    bits = adf_id(KIND_OF_GAP, 0) | (uint64_t)adf_slot_number(n.tape->base) << GAP_BITS | gap_bits;
  }
  ad_real condition = ad_constant(truth);
  memcpy(&condition.scale, &bits, sizeof bits);
  return condition;
}

/* An active value is a condition too: its comparison with 0. */
static note note_of(ad_real condition) {
  if (condition.id != 0)
    return (note){may_differ(condition, ad_constant(0.0)) ? condition.id | AD_DETAIL_DERIVED : 0,
                  adf_deciding_tape(condition.id), gap_between(condition.value, 0)};
  uint64_t bits;
  memcpy(&bits, &condition.scale, sizeof bits);
  if (adf_kind(bits) != KIND_OF_GAP)
    return is_dual(bits) || adf_deciding_tape(bits) ? (note){bits, adf_deciding_tape(bits), 0}
                                                    : NO_NOTE;
  uint32_t gap_bits = (uint32_t)bits;
  float gap;
  memcpy(&gap, &gap_bits, sizeof gap);
  return (note){0, adf_tape_in_slot((uint16_t)(bits >> GAP_BITS)), gap};
}

/* An id with the derivative of x - y, which is not plainly 0. */
static uint64_t difference_of(ad_real x, ad_real y) {
  if (has_slope(x) && has_slope(y) && ad_detail_differ(x.id, y.id) && are_comparable(x, y)) {
    uint64_t id = ad_detail_record_v2(x.id, x.scale, y.id, -y.scale);
    if (!adf_is_error(id)) return id;
  }
  return (has_slope(x) ? x.id : y.id) | AD_DETAIL_DERIVED;
}

static note note_of_comparison(int operation, ad_real x, ad_real y) {
  return (note){ad_detail_is_equality(operation) && may_differ(x, y) ? difference_of(x, y) : 0,
                adf_deciding_tape(x.id) ? adf_deciding_tape(x.id) : adf_deciding_tape(y.id),
                gap_between(x.value, y.value)};
}

/* A tie counts only if the result would change with its outcome. Two on a tape may each turn out to
 * be harmless, so both are kept, with weights that cannot cancel. */
static note note_of_logic(int operation, double truth, ad_real x, ad_real y) {
  const note a = note_of(x), b = note_of(y);
  note joint = a.gap <= b.gap ? a : b;
  if (a.tie && b.tie && !is_dual(a.tie)) {
    joint.tie = difference_of((ad_real){0, M_SQRT2, a.tie}, (ad_real){0, M_PI, b.tie});
    return joint;
  }
  double split = adf_operation_at(operation)->value((x.value != 0) != (a.tie != 0),
                                                    (y.value != 0) != (b.tie != 0), 0);
  joint.tie = split == truth ? 0 : a.tie ? a.tie : b.tie;
  return joint;
}

static bool is_node_or_error(uint64_t id) {
  return ad_detail_is_special(id) && !adf_is_traced(id) && !adf_is_directed(id);
}

ad_real ad_detail_condition_v2(int operation, double z, double x_value, double x_scale,
                               uint64_t x_id, double y_value, double y_scale, uint64_t y_id) {
  const ad_real x = {x_value, x_scale, x_id}, y = {y_value, y_scale, y_id};
  if (is_node_or_error(x_id) || is_node_or_error(y_id))
    return ad_detail_special(operation, z, x, y, ad_constant(0.0));
  if (adf_is_directed(x_id) || adf_is_directed(y_id))
    return adf_directed_condition(operation, z, x, y);
  return with_note(z, ad_detail_is_logical(operation) ? note_of_logic(operation, z, x, y)
                                                      : note_of_comparison(operation, x, y));
}

static bool branch(ad_real condition, const char *file, int line, const void *caller) {
  const adf_source_line where = {file, line, file ? NULL : caller};
  if (adf_is_symbolic(condition.id))
    return adf_tracing->decide(AD_DETAIL_OP_not_equal, condition, ad_constant(0.0), where);
  if (ad_detail_is_node(condition.id)) {
    refuse_node(where, condition.id);
    return true; /* as for the NaN that a node's value is */
  }
  const note n = note_of(adf_undirected_condition(condition));
  bool outcome = condition.value != 0;
  if (n.tape && adf_are_branches_counted()) adf_count_branch(n.tape, where, outcome, n.gap);
  const bool is_difference = (n.tie & AD_DETAIL_DERIVED) == 0;
  return outcome !=
         (n.tie && splits_tie(where, (ad_real){0, 1, n.tie}, ad_constant(0.0), is_difference));
}

bool ad_detail_branch_v2(double value, double scale, uint64_t id, const char *file, int line) {
  return branch((ad_real){value, scale, id}, file, line, __builtin_return_address(0));
}

bool ad_branch_at(ad_real condition, const char *file, int line) {
  return branch(condition, file, line, __builtin_return_address(0));
}

bool ad_detail_is_abandoned_v2(void) { return adf_tracing && adf_tracing->must_unwind(); }
