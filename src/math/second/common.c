/* See common.h. A checkpointed step must give the same bits whether or not it is recorded. So
 * whether an operation is taken here depends on its numbers alone, and each has one formula. */
#include "math/second/common.h"

#include <adfold/operations.h>

#include "math/special.h"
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

static bool is_taped(const adf_pair *x) { return (x->base.id | x->slope.id) != 0; }

static bool is_of_tape(const ad_tape *tape, uint64_t id) { return id == 0 || adf_owns(tape, id); }

/* False for an operand that carries an error, or has a part that is no constant and no variable. */
static bool split(ad_tape *tape, ad_real x, adf_pair *parts) {
  if (adf_is_directed(x.id) && adf_tape_of_directed(x.id) != tape) return false;
  *parts = adf_split(tape, x);
  return is_of_tape(tape, parts->base.id) && is_of_tape(tape, parts->slope.id);
}

static derivative record(adf_lane *lane, int operation, expansion e, const adf_pair *parts,
                         const uint64_t *ids) {
  uint32_t indices[2] = {0};
  ad_status status = AD_OK;
  for (int k = 0; k < 2 && status == AD_OK; k++)
    if (k == 1 && ids[1] == ids[0] && adf_is_directed(ids[0]))
      indices[1] = indices[0];
    else if (is_taped(&parts[k]))
      status =
          adf_admit_as_pair(lane, parts[k].base, parts[k].slope, adf_is_pair(ids[k]), &indices[k]);
  const uint32_t first = indices[!is_taped(&parts[0])];
  if (status == AD_OK) status = adf_make_room_for_pair(lane, first);
  if (status != AD_OK) return (derivative){1, adf_error_id(status)};
  if (!is_taped(&parts[1])) return follow(lane, e.slope, first, e.by_x, e.bend_x, false);
  if (!is_taped(&parts[0])) return follow(lane, e.slope, first, e.by_y, e.bend_y, false);
  return combine(lane, operation, e, indices[0], indices[1]);
}

/* The tape of the directed one of two ids, unless it finds a pattern or traces origins. */
static ad_tape *tape_of(uint64_t x, uint64_t y) {
  ad_tape *tape = adf_tape_of_directed(adf_is_directed(x) ? x : y);
  return tape && tape->directed.purpose == ADF_SLOPES && !tape->trace ? tape : NULL;
}

static bool is_arithmetic(int operation) {
  return operation >= AD_DETAIL_OP_add && operation <= AD_DETAIL_OP_div;
}

static __attribute__((noinline)) derivative slowly(int operation, double z, OPERANDS) {
  ad_tape *tape = tape_of(x_id, y_id);
  adf_pair parts[2];
  if (!tape || !split(tape, (ad_real){x, x_scale, x_id}, &parts[0]) ||
      !split(tape, (ad_real){y, y_scale, y_id}, &parts[1]) ||
      !(parts[0].has_slope || parts[1].has_slope))
    return by_general_rule(operation, GIVEN);
  expansion e;
  const double dx = parts[0].slope.value, dy = parts[1].slope.value;
  if (is_arithmetic(operation) ? !expand_arithmetic(operation, x, dx, y, dy, &e)
                               : !expand_function(operation, z, x, dx, y, dy, &e))
    return by_general_rule(operation, GIVEN);
  if (!is_taped(&parts[0]) && !is_taped(&parts[1]))
    return (derivative){1,
                        adf_join(tape, &(adf_pair){ad_constant(z), ad_constant(e.slope), true}).id};
  adf_lane *lane = NULL;
  ad_status status = adf_check_open(tape, "an operation");
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK || !lane) return (derivative){1, adf_error_id(status)};
  if (lane->role == ADF_SCRATCH_LANE) return by_general_rule(operation, GIVEN);
  return record(lane, operation, e, parts, (const uint64_t[]){x_id, y_id});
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
  return slowly(operation, 0, GIVEN);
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
  if (!islessgreater(x, y) || !tape || !split(tape, (ad_real){x, x_scale, x_id}, &parts) ||
      !split(tape, (ad_real){y, y_scale, y_id}, &parts))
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
  return slowly(operation, z, GIVEN);
}

/* Each has a function of its own, so that none saves registers for the sake of another. */
#define DEFINE_FUNCTION(name)                                         \
  static derivative apply_##name(int operation, double z, OPERANDS) { \
    (void)operation;                                                  \
    return function(AD_DETAIL_OP_##name, z, GIVEN);                   \
  }
#define DEFINE_PICK(name, is_max)                                     \
  static derivative apply_##name(int operation, double z, OPERANDS) { \
    (void)z;                                                          \
    return pick(operation, is_max, GIVEN);                            \
  }
DEFINE_FUNCTION(square)
DEFINE_FUNCTION(neg)
DEFINE_FUNCTION(abs)
DEFINE_FUNCTION(sqrt)
DEFINE_FUNCTION(exp)
DEFINE_PICK(max, true)
DEFINE_PICK(min, false)

static derivative apply_any(int operation, double z, OPERANDS) {
  return function(operation, z, GIVEN);
}

#define ROW(name, same) [AD_DETAIL_OP_##name] = apply_##same

derivative adf_directed_function(int operation, double z, OPERANDS) {
  static __typeof__(apply_any) *const own[AD_DETAIL_OPERATIONS] = {
      ROW(square, square), ROW(neg, neg),  ROW(abs, abs),    ROW(sqrt, sqrt),
      ROW(exp, exp),       ROW(max, max),  ROW(fmax, max),   ROW(at_least, max),
      ROW(min, min),       ROW(fmin, min), ROW(at_most, min)};
  return (own[operation] ? own[operation] : apply_any)(operation, z, GIVEN);
}
