/* See slopes.h.
 *
 * At a kink, the first-order rules take the mean of the two sides, and applied twice they are wrong
 * even for a smooth function that is written with kinks. So here the direction picks the side: the
 * result is the limit as the point is approached along it. If the direction runs along the kink,
 * that settles nothing. The mean is then taken, and a NaN partial by the operands' slopes spoils
 * whichever second derivatives would depend on the choice. Zero is strong, so the others stay. A
 * driver may ask for 0 or a random number in place of that NaN, to see whether it matters.
 *
 * Whether a result has a slope follows from its operands' numbers alone, never from their modes,
 * because a checkpointed step must give the same bits whether or not it is recorded. */
#include "math/second/slopes.h"

#include "math/traced.h"
#include "tape/base/mix.h"

#define OP ADF_APPLY
#define ZERO ad_constant(0.0)
#define ONE ad_constant(1.0)

/* False only for a scalar that is 0, which lets scalars skip the rules for edges. */
static bool may_hold(ad_real condition) { return condition.id != 0 || condition.value != 0; }

static ad_real is_zero(ad_real x) { return OP(equal, adf_number_or_node(x), ZERO); }

static ad_real plus(ad_real sum, ad_real term) {
  return sum.id == 0 && sum.value == 0 ? term : OP(add, sum, term);
}

double adf_doubt_of(ad_tape *tape) {
  if (tape->doubt != ADF_DOUBT_RANDOM) return tape->doubt == ADF_DOUBT_NAN ? (double)NAN : 0;
  return 1 + (double)(adf_random(tape->doubt_seed++, 1) >> 12) * 0x1p-52;
}

/* What an operation does at a kink besides. A driver sweeps only from slopes, so there the bases
 * can be in doubt too, since their shares of a kink enter the mixed derivatives. */
typedef struct {
  ad_real partial;
  bool covers_bases, shows_crossings;
} doubts;

/* The number 0. Where the condition holds, it has this partial by x. */
static ad_real in_doubt(ad_real condition, ad_real doubt, ad_real x) {
  return adf_change(OP(choose, condition, doubt, ZERO), x);
}

/* Marks a result whose kink lies where `gap` is 0. There the direction runs along it, or else it
 * crosses it. */
static void mark_kink(adf_pair *z, doubts doubt, ad_real runs_along, ad_real crosses,
                      const adf_pair *gap) {
  if (doubt.shows_crossings)
    z->slope = OP(add, z->slope, OP(choose, crosses, ad_constant(NAN), ZERO));
  if (!may_hold(runs_along)) return;
  z->slope = OP(add, z->slope, in_doubt(runs_along, doubt.partial, gap->slope));
  if (!doubt.covers_bases) return;
  const ad_real change = in_doubt(runs_along, OP(mul, doubt.partial, ad_constant(M_E)), gap->base);
  z->base = adf_with_derivative(z->base, OP(add, z->base, change));
}

static void add_to_slope(adf_pair *z, const adf_pair *x, ad_real partial) {
  if (!x->has_slope) return;
  const ad_real term = OP(strong, x->slope, partial);
  z->slope = z->has_slope ? OP(add, z->slope, term) : term;
  z->has_slope = true;
}

/* A value with partials that are constant near the point, on the side that was picked. */
static adf_pair piecewise_linear(ad_real value, int count, const adf_pair *x,
                                 const ad_real *partials) {
  adf_pair z = {0};
  ad_real change = ZERO;
  for (int k = 0; k < count; k++) {
    change = plus(change, adf_change(partials[k], x[k].base));
    add_to_slope(&z, &x[k], partials[k]);
  }
  z.base = adf_with_derivative(value, change);
  return z;
}

static adf_pair pick(int operation, const adf_pair *x, doubts doubt) {
  const ad_real numbers[3] = {adf_number_or_node(x[0].base), adf_number_or_node(x[1].base)};
  const ad_real value = adf_apply_intrinsic(operation, numbers),
                tie = OP(equal, numbers[0], numbers[1]);
  ad_real share = adf_partial(operation, 0, numbers, value);
  if (!may_hold(tie)) {
    adf_pair winner = x[share.value == 0];
    winner.base = adf_apply_intrinsic(operation, (const ad_real[3]){x[0].base, x[1].base});
    return winner;
  }
  const bool is_max = adf_operation_at(operation)->value(1, 0, 0) == 1;
  const ad_real ahead = adf_number_or_node(x[!is_max].slope);
  const ad_real behind = adf_number_or_node(x[is_max].slope);
  const ad_real is_along = OP(equal, ahead, behind);
  share = OP(choose, tie, OP(choose, is_along, share, OP(max_share, ahead, behind)), share);
  adf_pair z = piecewise_linear(value, 2, x, (const ad_real[]){share, OP(sub, ONE, share)});
  const adf_pair gap = {OP(sub, x[0].base, x[1].base), OP(sub, x[0].slope, x[1].slope), true};
  mark_kink(&z, doubt, OP(logical_and, tie, is_along),
            OP(logical_and, tie, OP(logical_not, is_along)), &gap);
  z.base = adf_as_extreme(z.base);
  z.slope = adf_as_extreme(z.slope);
  return z;
}

/* The sign of x, or of its slope where x is 0. */
static ad_real side_of(const adf_pair *x) {
  const ad_real number = adf_number_or_node(x->base);
  return OP(sign, OP(choose, number, number, adf_number_or_node(x->slope)));
}

/* The magnitude of x times a sign, where `value` is the result's number. */
static adf_pair magnitude(ad_real value, const adf_pair *x, const ad_real *sign, doubts doubt) {
  const ad_real side = side_of(x), partial = sign ? OP(mul, side, *sign) : side;
  adf_pair z = piecewise_linear(value, 1, x, &partial);
  if (x->has_slope) mark_kink(&z, doubt, is_zero(side), OP(logical_and, is_zero(x->base), side), x);
  return z;
}

static adf_pair copy_sign(const adf_pair *x, doubts doubt) {
  const ad_real first = adf_number_or_node(x[0].base), second = adf_number_or_node(x[1].base);
  const ad_real side = side_of(&x[1]), moves = OP(logical_and, is_zero(first), side);
  const ad_real sign = OP(choose, moves, side, OP(copysign, ONE, second));
  return magnitude(OP(copysign, first, second), x, &sign, doubt);
}

static ad_real are_both_zero(ad_real x, ad_real y) {
  return OP(logical_and, is_zero(x), is_zero(y));
}

/* At the origin, a length grows along the direction at a constant rate. */
static void mend_length(adf_pair *z, const adf_pair *x, doubts doubt) {
  const ad_real at_origin = are_both_zero(x[0].base, x[1].base);
  if (!may_hold(at_origin)) return;
  const ad_real moves[] = {adf_number_or_node(x[0].slope), adf_number_or_node(x[1].slope)};
  const ad_real speed = OP(hypot, moves[0], moves[1]);
  const ad_real stays = OP(logical_and, at_origin, is_zero(speed));
  ad_real change = z->base;
  for (int k = 0; k < 2; k++) {
    const ad_real partial = OP(hypot_partial, moves[k], moves[1 - k], speed);
    const ad_real extra = OP(choose, at_origin, partial, ZERO);
    change = OP(add, change, adf_change(extra, x[k].base));
    add_to_slope(z, &x[k], extra);
  }
  z->base = adf_with_derivative(z->base, change);
  for (int k = 0; k < 2; k++) {
    mark_kink(z, doubt, stays, OP(logical_and, at_origin, speed), &x[k]);
    doubt.partial =
        OP(mul, doubt.partial, ad_constant(M_SQRT2)); /* so that the two cannot cancel */
  }
}

/* An angle jumps on leaving the origin. */
static void mend_angle(adf_pair *z, const adf_pair *x) {
  const ad_real leaves = OP(logical_and, are_both_zero(x[0].base, x[1].base),
                            OP(logical_not, are_both_zero(x[0].slope, x[1].slope)));
  if (may_hold(leaves)) z->slope = OP(add, z->slope, OP(choose, leaves, ad_constant(NAN), ZERO));
}

/* The root of x^2 has an infinite partial at 0 and an operand with no slope, and strong zeros would
 * give its square the second derivative 0. So the result gets a negligible slope, which reveals any
 * curvature that follows, and through that a NaN partial by the operand's slope. */
static void mend_steep(adf_pair *z, const adf_pair *x, ad_real partial) {
  const ad_real is_steep = OP(equal, OP(abs, adf_number_or_node(partial)), ad_constant(HUGE_VAL));
  const ad_real is_hidden = OP(logical_and, is_steep, is_zero(x->slope));
  if (!may_hold(is_hidden)) return;
  z->slope = OP(add, z->slope, OP(choose, is_hidden, ad_constant(0x1p-600), ZERO));
  z->base = adf_with_derivative(z->base,
                                OP(add, z->base, in_doubt(is_hidden, ad_constant(NAN), x->slope)));
}

static bool can_be_steep(int operation) {
  return operation == AD_DETAIL_OP_sqrt || operation == AD_DETAIL_OP_cbrt ||
         operation == AD_DETAIL_OP_pow || operation == AD_DETAIL_OP_asin ||
         operation == AD_DETAIL_OP_acos || operation == AD_DETAIL_OP_acosh;
}

static adf_pair refuse(ad_status status, ad_real z) {
  const ad_real error = adf_error_value(z.value, status);
  return (adf_pair){error, error, true};
}

static adf_pair smooth(ad_tape *tape, int operation, const adf_pair *x, const ad_real *bases,
                       doubts doubt) {
  const ad_real value = adf_apply_intrinsic(operation, bases);
  adf_pair z = adf_unpaired(value);
  for (int k = adf_operation_at(operation)->operands - 1; k >= 0; k--) {
    if (!x[k].has_slope) continue;
    if (!adf_has_second_partial(operation, k))
      return refuse(adf_fail(tape, AD_ERROR_UNSUPPORTED,
                             "%s has no second derivative by its shape or order; keep that "
                             "operand constant",
                             adf_public_name(operation, NULL)),
                    value);
    const ad_real partial = adf_partial(operation, k, bases, value);
    add_to_slope(&z, &x[k], partial);
    if (k == 0 && can_be_steep(operation)) mend_steep(&z, x, partial);
  }
  if (operation == AD_DETAIL_OP_hypot) mend_length(&z, x, doubt);
  if (operation == AD_DETAIL_OP_atan2) mend_angle(&z, x);
  return z;
}

static adf_pair call(ad_tape *tape, const ad_primitive *primitive, const adf_pair *x) {
  ad_real bases[AD_MAX_OPERANDS];
  for (int k = 0; k < primitive->operand_count; k++) bases[k] = x[k].base;
  adf_pair z = adf_unpaired(ad_primitive_call(primitive, bases));
  for (int k = 0; k < primitive->operand_count; k++) {
    if (!x[k].has_slope) continue;
    if (!primitive->second_partials)
      return refuse(adf_fail(tape, AD_ERROR_UNSUPPORTED,
                             "the primitive %s has no second derivatives; give it second_partials",
                             primitive->name),
                    z.base);
    add_to_slope(&z, &x[k], adf_primitive_partial(tape, primitive, k, bases));
  }
  return z;
}

static adf_pair sum(int operation, const adf_pair *x) {
  adf_pair z = {adf_apply_intrinsic(operation, (const ad_real[3]){x[0].base, x[1].base}),
                x[0].slope, true};
  if (x[0].has_slope && x[1].has_slope)
    z.slope = adf_apply_intrinsic(operation, (const ad_real[3]){x[0].slope, x[1].slope});
  else if (x[1].has_slope)
    z.slope = operation == AD_DETAIL_OP_add ? x[1].slope : OP(neg, x[1].slope);
  else
    z.has_slope = x[0].has_slope;
  return z;
}

static adf_pair choice(const adf_pair *x) {
  const ad_real condition = adf_number_or_node(x[0].base);
  adf_pair z = adf_unpaired(OP(choose, condition, x[1].base, x[2].base));
  z.has_slope = condition.id != 0 ? x[1].has_slope || x[2].has_slope
                                  : x[condition.value != 0 ? 1 : 2].has_slope;
  if (z.has_slope) z.slope = OP(choose, condition, x[1].slope, x[2].slope);
  return z;
}

adf_pair adf_apply_to_pairs(ad_tape *tape, int operation, const ad_primitive *primitive,
                            const adf_pair *x, ad_real partial) {
  /* A doubt adds to a share of 1/2. A large one would magnify rounding at each of a chain of ties.
   */
  if (tape->doubt == ADF_DOUBT_RANDOM) partial = OP(mul, partial, ad_constant(1.0 / 32));
  const doubts doubt = {partial, tape->directed.is_drivers, tape->doubt == ADF_DOUBT_CROSSINGS};
  if (primitive) return call(tape, primitive, x);
  const ad_real bases[] = {x[0].base, x[1].base, x[2].base};
  const adf_operation *rule = adf_operation_at(operation);
  if (!rule->differentiable || !(x[0].has_slope || x[1].has_slope || x[2].has_slope))
    return adf_unpaired(adf_apply_intrinsic(operation, bases));
  if (rule->picks) return pick(operation, x, doubt);
  adf_pair z = {0};
  switch (operation) {
    case AD_DETAIL_OP_add:
    case AD_DETAIL_OP_sub:
      return sum(operation, x);
    case AD_DETAIL_OP_neg:
      return (adf_pair){OP(neg, x->base), OP(neg, x->slope), true};
    case AD_DETAIL_OP_choose:
      return choice(x);
    case AD_DETAIL_OP_linearized:
      z.base = adf_apply_intrinsic(operation, bases);
      add_to_slope(&z, &x[2], x[1].base);
      return z;
    case AD_DETAIL_OP_abs:
    case AD_DETAIL_OP_fabs:
      return magnitude(OP(abs, adf_number_or_node(x->base)), x, NULL, doubt);
    case AD_DETAIL_OP_copysign:
      return copy_sign(x, doubt);
    case AD_DETAIL_OP_fdim:
      z = pick(AD_DETAIL_OP_max, (const adf_pair[]){sum(AD_DETAIL_OP_sub, x), {.base = ZERO}},
               doubt);
      z.base = adf_with_derivative(
          OP(fdim, adf_number_or_node(bases[0]), adf_number_or_node(bases[1])), z.base);
      return z;
    default:
      return smooth(tape, operation, x, bases, doubt);
  }
}
