/* See common.h. A checkpointed step must give the same bits whether or not it is recorded. So
 * whether an operation is taken here depends on its numbers alone, and each has one formula. */
#include "math/second/common.h"

#include <adfold/operations.h>

#include "math/operations.h"
#include "math/special.h"
#include "tape/directed_records.h"
#include "tape/pairs.h"

typedef ad_detail_derivative derivative;

#define OPERANDS double x, double x_scale, uint64_t x_id, double y, double y_scale, uint64_t y_id
#define GIVEN x, x_scale, x_id, y, y_scale, y_id

/* An operation near a point, along the direction: its slope, and a partial and that partial's slope
 * for each operand. A rule fills it, given the operands' numbers and slopes, unless that is at an
 * edge or might raise a trap. */
typedef struct {
  double slope, by_x, bend_x, by_y, bend_y;
} expansion;

AD_DETAIL_INLINE bool is_finite(double x) { return ad_detail_bits(x) << 1 < UINT64_C(0x7ff) << 53; }

/* A product of any three such numbers is finite. */
AD_DETAIL_INLINE bool is_bounded(double x) {
  return ad_detail_bits(x) << 1 < ad_detail_bits(0x1p200) << 1;
}

/* A number whose reciprocal is bounded too. */
AD_DETAIL_INLINE bool is_moderate(double x) {
  const uint64_t least = ad_detail_bits(0x1p-200) << 1;
  return (ad_detail_bits(x) << 1) - least < (ad_detail_bits(0x1p200) << 1) - least;
}

AD_DETAIL_INLINE bool expand_arithmetic(int operation, double x, double dx, double y, double dy,
                                        expansion *e) {
  if (operation == AD_DETAIL_OP_add) return *e = (expansion){dx + dy, 1, 0, 1, 0}, true;
  if (operation == AD_DETAIL_OP_sub) return *e = (expansion){dx - dy, 1, 0, -1, 0}, true;
  if (!is_bounded(x) || !is_bounded(dx) || !is_bounded(dy)) return false;
  if (operation == AD_DETAIL_OP_mul)
    return is_bounded(y) && (*e = (expansion){dx * y + dy * x, y, dy, x, dx}, true);
  if (!is_moderate(y)) return false;
  const double z = x / y, over = 1 / y, slope = (dx - z * dy) * over, by_y = -z * over;
  *e = (expansion){slope, over, -dy * over * over, by_y, -(slope + by_y * dy) * over};
  return true;
}

/* Sets the first and second derivatives of z, a function of x. */
AD_DETAIL_INLINE bool differentiate(int operation, double z, double x, double *first,
                                    double *second) {
  switch (operation) {
    case AD_DETAIL_OP_neg:
      return *first = -1, *second = 0, true;
    case AD_DETAIL_OP_square:
      return *first = 2 * x, *second = 2, true;
    case AD_DETAIL_OP_abs:
    case AD_DETAIL_OP_fabs:
      return *first = copysign(1.0, x), *second = 0, x != 0;
    case AD_DETAIL_OP_exp:
      return *first = *second = z, true;
    case AD_DETAIL_OP_sqrt:
      return is_moderate(x) && (*first = 0.5 / z, *second = -2 * *first * *first * *first, true);
    case AD_DETAIL_OP_log:
      return is_moderate(x) && (*first = 1 / x, *second = -*first * *first, true);
    case AD_DETAIL_OP_log1p:
      return *first = 1 / (1 + x), *second = -*first * *first, true;
    case AD_DETAIL_OP_sin:
      return *first = cos(x), *second = -z, true;
    case AD_DETAIL_OP_cos:
      return *first = -sin(x), *second = -z, true;
    case AD_DETAIL_OP_tan:
      return *first = 1 + z * z, *second = 2 * z * *first, true;
    case AD_DETAIL_OP_atan:
      return *first = 1 / (1 + x * x), *second = -2 * x * *first * *first, true;
    case AD_DETAIL_OP_sinh:
      return *first = cosh(x), *second = z, true;
    case AD_DETAIL_OP_cosh:
      return *first = sinh(x), *second = z, true;
    case AD_DETAIL_OP_tanh: {
      if (fabs(x) > 100) return false;
      const double secant = 1 / cosh(x);
      return *first = secant * secant, *second = -2 * z * *first, true;
    }
    default:
      return false;
  }
}

/* A negative number has whole powers, which have no derivative by the exponent. */
static bool expand_power(double z, double x, double dx, double y, double dy, expansion *e) {
  if (!is_moderate(x) || !is_moderate(z) || !isless(fabs(y), 1e6) || !is_bounded(dy) ||
      (x < 0 && dy != 0))
    return false;
  const double lower = z / x, by_x = y * lower, logarithm = x > 0 ? log(x) : (double)NAN;
  const double by_y = z * logarithm, mixed = lower * (1 + y * logarithm);
  *e = (expansion){by_x * dx + ad_detail_strong(by_y, dy), by_x,
                   (y - 1) * by_x / x * dx + ad_detail_strong(mixed, dy), by_y,
                   ad_detail_strong(mixed, dx) + ad_detail_strong(by_y * logarithm, dy)};
  return true;
}

AD_DETAIL_INLINE bool expand_function(int operation, double z, double x, double dx, double y,
                                      double dy, expansion *e) {
  double first, second;
  if (!is_bounded(x) || !is_bounded(dx) || !is_bounded(z)) return false;
  if (operation == AD_DETAIL_OP_pow) return expand_power(z, x, dx, y, dy, e);
  if (!differentiate(operation, z, x, &first, &second)) return false;
  *e = (expansion){.slope = first * dx, .by_x = first, .bend_x = second * dx};
  return true;
}

/* Records a result with one taped operand, or with two. The lane has room. */

AD_DETAIL_INLINE derivative follow(adf_lane *lane, double slope, uint32_t x, double partial,
                                   double bend, bool is_linear) {
  const adf_statement_kind kind = is_linear ? ADF_PAIR_LINE : ADF_PAIR_CURVE;
  return (derivative){slope, adf_fill_pair(lane, kind, x, x, (const double[]){partial, bend})};
}

AD_DETAIL_INLINE derivative combine(adf_lane *lane, int operation, expansion e, uint32_t x,
                                    uint32_t y) {
  if (AD_DETAIL_UNLIKELY(x == y))
    return follow(lane, e.slope, x, e.by_x + e.by_y, e.bend_x + e.bend_y, false);
  const adf_statement_kind kind = operation == AD_DETAIL_OP_add   ? ADF_PAIR_SUM
                                  : operation == AD_DETAIL_OP_sub ? ADF_PAIR_DIFFERENCE
                                                                  : ADF_PAIR_SURFACE;
  const double numbers[] = {e.by_x, e.bend_x, e.by_y, e.bend_y};
  return (derivative){e.slope, adf_fill_pair(lane, kind, x, y, numbers)};
}

/* The slow way, for operands that are not yet pairs of the lane's, or a lane without room. */

static __attribute__((noinline)) derivative by_general_rule(int operation, OPERANDS) {
  const ad_real operands[3] = {{x, x_scale, x_id}, {y, y_scale, y_id}};
  return (derivative){1, adf_special(operation, NULL, 3, operands)};
}

AD_DETAIL_INLINE bool is_taped(const adf_pair *x) { return (x->base.id | x->slope.id) != 0; }

/* adf_split, inline. False for an operand that carries an error, or has a part that is no constant
 * and no variable of the tape. */
AD_DETAIL_INLINE bool split(const ad_tape *tape, double scale, uint64_t id, adf_pair *parts) {
  *parts = (adf_pair){{0, scale, id}, {0, 0, 0}, false};
  if (!ad_detail_is_special(id)) return adf_is_part_for(tape, id);
  parts->has_slope = true;
  if (adf_kind(id) != ADF_KIND_DIRECTED) {
    parts->base.id = adf_is_pair(id) ? adf_base_of_pair(id) : 0;
    parts->slope.value = scale;
    return adf_is_pair(id) ? adf_owns(tape, parts->base.id)
                           : (id | AD_DETAIL_DERIVED) == adf_constant_pair_id(tape);
  }
  const adf_parts_record *record = adf_parts_record_of(tape, id);
  if (!record) return false;
  parts->base.scale = record->base_scale;
  parts->base.id = record->base_id;
  parts->has_slope = record->slope.id != ADF_NO_SLOPE;
  if (parts->has_slope)
    parts->slope = (ad_real){record->slope.value, record->slope.scale, record->slope.id};
  return adf_is_part_for(tape, parts->base.id) && adf_is_part_for(tape, parts->slope.id);
}

AD_DETAIL_INLINE ad_status admit(adf_lane *lane, uint64_t id, const adf_pair *parts,
                                 uint32_t *index) {
  if (!is_taped(parts)) return AD_OK;
  return adf_is_pair(id) ? adf_admit_part(lane, parts->base.id, index)
                         : adf_copy_to_pair(lane, parts, index);
}

/* The tape of the directed one of two ids, if it takes pairs. */
AD_DETAIL_INLINE ad_tape *tape_of(uint64_t x, uint64_t y) {
  const uint64_t id = adf_is_directed(x) ? x : y;
  ad_tape *tape = adf_is_directed(id) ? adf_tape_of(id) : NULL;
  return adf_takes_pairs(tape) ? tape : NULL;
}

AD_DETAIL_INLINE bool expand(int operation, double z, double x, double dx, double y, double dy,
                             expansion *e) {
  return operation >= AD_DETAIL_OP_add && operation <= AD_DETAIL_OP_div
             ? expand_arithmetic(operation, x, dx, y, dy, e)
             : expand_function(operation, z, x, dx, y, dy, e);
}

static __attribute__((noinline)) derivative slowly(int operation, double z, OPERANDS) {
  ad_tape *tape = tape_of(x_id, y_id);
  adf_pair a, b;
  expansion e;
  if (!tape || !split(tape, x_scale, x_id, &a) || !split(tape, y_scale, y_id, &b) ||
      !(a.has_slope || b.has_slope) ||
      !expand(operation, z, x, a.slope.value, y, b.slope.value, &e))
    return by_general_rule(operation, GIVEN);
  if (!is_taped(&a) && !is_taped(&b)) return (derivative){e.slope, adf_constant_pair_id(tape)};

  adf_lane *lane = NULL;
  ad_status status = adf_check_open(tape, "an operation");
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK || !lane) return (derivative){1, adf_error_id(status)};
  if (lane->role == ADF_SCRATCH_LANE) return by_general_rule(operation, GIVEN);
  uint32_t i = 0;
  status = admit(lane, x_id, &a, &i);
  uint32_t j = i;
  if (status == AD_OK && x_id != y_id) status = admit(lane, y_id, &b, &j);
  if (status == AD_OK) status = adf_make_room_for_pair(lane, j);
  if (status != AD_OK) return (derivative){1, adf_error_id(status)};
  if (!is_taped(&b)) return follow(lane, e.slope, i, e.by_x, e.bend_x, false);
  if (!is_taped(&a)) return follow(lane, e.slope, j, e.by_y, e.bend_y, false);
  return combine(lane, operation, e, i, j);
}

/* True if the operands are constants and constant pairs of one recording, as they are in a
 * checkpointed step that is not being recorded. */
AD_DETAIL_INLINE bool are_constant(uint64_t x, uint64_t y) {
  return adf_is_constant_pair(x | y) && (x == 0 || y == 0 || x == y);
}

AD_DETAIL_INLINE derivative otherwise(int operation, double z, OPERANDS) {
  expansion e;
  if (are_constant(x_id, y_id) &&
      expand(operation, z, x, x_id ? x_scale : 0, y, y_id ? y_scale : 0, &e))
    return (derivative){e.slope, x_id | y_id};
  return slowly(operation, z, GIVEN);
}

/* The fast way, for pairs and constants. */

AD_DETAIL_INLINE derivative arithmetic(int operation, OPERANDS) {
  adf_lane *lane = (adf_lane *)ad_detail_lane_v2;
  const bool is_sum = operation <= AD_DETAIL_OP_sub;
  uint32_t i, j;
  expansion e;
  if (y_id == 0) {
    if (is_sum && adf_is_pair(x_id) && expand_arithmetic(operation, x, x_scale, y, 0, &e))
      return (derivative){e.slope, x_id | AD_DETAIL_DERIVED};
    if (!is_sum && adf_find_pair(lane, x_id, &i) && adf_has_room_for_pair(lane) &&
        expand_arithmetic(operation, x, x_scale, y, 0, &e))
      return follow(lane, e.slope, i, e.by_x, 0, true);
  } else if (x_id == 0) {
    if (operation == AD_DETAIL_OP_add && adf_is_pair(y_id) &&
        expand_arithmetic(operation, x, 0, y, y_scale, &e))
      return (derivative){e.slope, y_id | AD_DETAIL_DERIVED};
    if (adf_find_pair(lane, y_id, &j) && adf_has_room_for_pair(lane) &&
        expand_arithmetic(operation, x, 0, y, y_scale, &e))
      return follow(lane, e.slope, j, e.by_y, e.bend_y, operation != AD_DETAIL_OP_div);
  } else if (AD_DETAIL_LIKELY(adf_find_pair(lane, x_id, &i) && adf_find_pair(lane, y_id, &j) &&
                              adf_has_room_for_pair(lane) &&
                              expand_arithmetic(operation, x, x_scale, y, y_scale, &e))) {
    return combine(lane, operation, e, i, j);
  }
  return otherwise(operation, 0, GIVEN);
}

derivative adf_special_add(OPERANDS) { return arithmetic(AD_DETAIL_OP_add, GIVEN); }
derivative adf_special_sub(OPERANDS) { return arithmetic(AD_DETAIL_OP_sub, GIVEN); }
derivative adf_special_mul(OPERANDS) { return arithmetic(AD_DETAIL_OP_mul, GIVEN); }
derivative adf_special_div(OPERANDS) { return arithmetic(AD_DETAIL_OP_div, GIVEN); }

/* Without a tie, a max or a min is its winner. The loser is still checked, since no zero clears an
 * error. */

AD_DETAIL_INLINE derivative winner(bool is_max, OPERANDS) {
  const bool is_first = (x > y) == is_max;
  const uint64_t id = is_first ? x_id : y_id;
  return (derivative){is_first ? x_scale : y_scale, id == 0 ? 0 : id | AD_DETAIL_DERIVED};
}

static __attribute__((noinline)) derivative pick_slowly(int operation, bool is_max, OPERANDS) {
  ad_tape *tape = tape_of(x_id, y_id);
  adf_pair parts;
  if (!islessgreater(x, y) || !tape || !split(tape, x_scale, x_id, &parts) ||
      !split(tape, y_scale, y_id, &parts))
    return by_general_rule(operation, GIVEN);
  /* A lane that has only picked so far learns here which ids are its tape's. */
  const uint64_t base = adf_base_of_pair(adf_is_pair(x_id) ? x_id : y_id);
  if (adf_owns(tape, base) && !ad_detail_is_current(ad_detail_lane_v2, base))
    ad_detail_keep_v2(base, base);
  return winner(is_max, GIVEN);
}

AD_DETAIL_INLINE derivative pick(int operation, bool is_max, OPERANDS) {
  const ad_detail_lane *lane = ad_detail_lane_v2;
  if (AD_DETAIL_LIKELY(islessgreater(x, y) &&
                       (x_id == 0 || ad_detail_is_current(lane, adf_base_of_pair(x_id))) &&
                       (y_id == 0 || ad_detail_is_current(lane, adf_base_of_pair(y_id)))))
    return winner(is_max, GIVEN);
  return pick_slowly(operation, is_max, GIVEN);
}

AD_DETAIL_INLINE derivative function(int operation, double z, OPERANDS) {
  adf_lane *lane = (adf_lane *)ad_detail_lane_v2;
  uint32_t i;
  expansion e;
  if (AD_DETAIL_LIKELY(y_id == 0 && adf_find_pair(lane, x_id, &i) && adf_has_room_for_pair(lane) &&
                       expand_function(operation, z, x, x_scale, y, 0, &e)))
    return follow(lane, e.slope, i, e.by_x, e.bend_x, false);
  return otherwise(operation, z, GIVEN);
}

/* Each has a function of its own, so that none saves registers for the sake of another. They take
 * the arguments of ad_detail_special_v2, which then need not move. */
#define DEFINE_SPECIAL(name, result)                                                            \
  static derivative special_##name(int operation, double z, OPERANDS, double w, double w_scale, \
                                   uint64_t w_id) {                                             \
    (void)operation, (void)z, (void)y, (void)y_scale, (void)y_id, (void)w, (void)w_scale,       \
        (void)w_id;                                                                             \
    return result;                                                                              \
  }
#define DEFINE_UNARY(name) \
  DEFINE_SPECIAL(name, function(AD_DETAIL_OP_##name, z, x, x_scale, x_id, 0, 0, 0))
DEFINE_UNARY(square)
DEFINE_UNARY(neg)
DEFINE_UNARY(abs)
DEFINE_UNARY(sqrt)
DEFINE_UNARY(exp)
DEFINE_SPECIAL(max, pick(operation, true, GIVEN))
DEFINE_SPECIAL(min, pick(operation, false, GIVEN))

static derivative special_other(int operation, double z, OPERANDS, double w, double w_scale,
                                uint64_t w_id) {
  if (adf_operation_at(operation)->operands < 3) return function(operation, z, GIVEN);
  const ad_real operands[] = {{x, x_scale, x_id}, {y, y_scale, y_id}, {w, w_scale, w_id}};
  return (derivative){1, adf_special(operation, NULL, 3, operands)};
}

#define ROW(name, same) [AD_DETAIL_OP_##name] = special_##same

derivative ad_detail_special_v2(int operation, double z, OPERANDS, double w, double w_scale,
                                uint64_t w_id) {
  static __typeof__(special_other) *const own[AD_DETAIL_OPERATIONS] = {
      ROW(square, square), ROW(neg, neg),  ROW(abs, abs),    ROW(sqrt, sqrt),
      ROW(exp, exp),       ROW(max, max),  ROW(fmax, max),   ROW(at_least, max),
      ROW(min, min),       ROW(fmin, min), ROW(at_most, min)};
  return (own[operation] ? own[operation] : special_other)(operation, z, GIVEN, w, w_scale, w_id);
}
