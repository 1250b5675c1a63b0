/* C's division, bitwise operators and shifts, for indices. Each is spelt in operations on doubles,
 * which are exact within 2^50 of zero, and comes with bounds that prove later reads in range. */
#include "kernel/graph/indices.h"
#include "tape/tracing.h"

typedef enum { QUOTIENT, REMAINDER, AND, OR, XOR, SHIFT_LEFT, SHIFT_RIGHT } integer_operator;

enum { LONGEST_SHIFT = 63 };

static double magnitude(adf_interval x) { return fmax(-x.low, x.high); }

static bool is_constant(const adf_node *x) { return x->kind == ADF_NODE_SCALAR && !x->fault; }

static adf_node *within(adf_node *node, double low, double high) {
  if (node) node->bounds = (adf_interval){low, high};
  return node;
}

/* `operand` where it is valid. Elsewhere it is 1, with a fault that names this node. */
static adf_node *guarded(adf_workspace *workspace, adf_node *is_valid, adf_node *operand) {
  adf_node *code = adf_scalar_node(workspace, ad_constant(0));
  adf_node *fault =
      ADF_UNCHECKED_NODE(workspace, choose, is_valid, adf_literal_node(workspace, 0), code);
  if (operand->fault)
    fault = ADF_UNCHECKED_NODE(workspace, choose, operand->fault, operand->fault, fault);
  adf_node *node =
      ADF_UNCHECKED_NODE(workspace, choose, is_valid, operand, adf_literal_node(workspace, 1));
  if (!node) return NULL;
  code->scalar.value = (double)(node->serial + 1);
  node->fault = fault;
  return node;
}

static adf_node *nonzero(adf_workspace *workspace, adf_node *divisor) {
  adf_interval y = divisor->bounds;
  if (y.low > 0 || y.high < 0) return divisor;
  return within(guarded(workspace, divisor, divisor), y.low == 0 ? 1 : y.low, fmax(y.high, 1));
}

/* The rounded quotient is on the right side of every whole number, since the exact one is either
 * whole, or further from that than 2^-50 of itself. */
static adf_node *quotient_of(adf_workspace *workspace, adf_node *i, adf_node *j) {
  adf_interval x = i->bounds, y = j->bounds;
  adf_node *ratio = ADF_NODE(workspace, div, i, j);
  if (x.low >= 0 && y.low > 0) return ADF_NODE(workspace, floor, ratio);
  /* Adding 0 turns -0 into 0. */
  adf_node *whole =
      ADF_NODE(workspace, add, ADF_NODE(workspace, trunc, ratio), adf_literal_node(workspace, 0));
  if (y.low < 0 && y.high > 0) return within(whole, -magnitude(x), magnitude(x));
  double a = x.low / y.low, b = x.low / y.high, c = x.high / y.low, d = x.high / y.high;
  return within(whole, trunc(fmin(fmin(a, b), fmin(c, d))), trunc(fmax(fmax(a, b), fmax(c, d))));
}

/* A wrap keeps a periodic read contiguous. */
static adf_node *remainder_of(adf_workspace *workspace, adf_node *i, adf_node *j) {
  double most = magnitude(j->bounds) - 1;
  if (i->bounds.low >= 0 && is_constant(j)) return adf_wrap_node(workspace, i, (int64_t)most + 1);
  adf_node *multiple = ADF_NODE(workspace, mul, quotient_of(workspace, i, j), j);
  return within(ADF_NODE(workspace, sub, i, multiple), fmax(fmin(i->bounds.low, 0), -most),
                fmin(fmax(i->bounds.high, 0), most));
}

/* The least power of two p for which both lie in [-p, p). No bitwise operator leaves that range. */
static double power_around(adf_interval x, adf_interval y) {
  adf_interval both = adf_hull(x, y);
  double power = 1;
  while (both.low < -power || both.high >= power) power *= 2;
  return power;
}

static bool is_low_bits(const adf_node *x) {
  int64_t bits = (int64_t)x->bounds.low;
  return is_constant(x) && bits >= 0 && (bits & (bits + 1)) == 0;
}

static adf_node *and_of(adf_workspace *workspace, adf_node *i, adf_node *j) {
  adf_interval x = i->bounds, y = j->bounds;
  if (is_low_bits(j)) return adf_wrap_node(workspace, i, (int64_t)y.low + 1);
  if (is_low_bits(i)) return adf_wrap_node(workspace, j, (int64_t)x.low + 1);
  adf_node *common = ADF_NODE(workspace, bit_and, i, j);
  if (x.low < 0 && y.low < 0) return within(common, -power_around(x, y), fmax(x.high, y.high));
  return within(common, 0, x.low < 0 ? y.high : y.low < 0 ? x.high : fmin(x.high, y.high));
}

/* A sum counts the common bits twice, an or once, and an exclusive or not at all. */
static adf_node *or_of(adf_workspace *workspace, adf_node *i, adf_node *j, bool is_exclusive) {
  adf_interval x = i->bounds, y = j->bounds;
  adf_node *common = and_of(workspace, i, j);
  adf_node *either = ADF_NODE(workspace, add, i, ADF_NODE(workspace, sub, j, common));
  if (is_exclusive) either = ADF_NODE(workspace, sub, either, common);
  double power = power_around(x, y);
  if (x.low < 0 || y.low < 0) return within(either, -power, power - 1);
  return within(either, is_exclusive ? 0 : fmax(x.low, y.low), fmin(power - 1, x.high + y.high));
}

static adf_node *valid_count(adf_workspace *workspace, adf_node *count) {
  adf_interval y = count->bounds;
  if (y.low >= 0 && y.high <= LONGEST_SHIFT) return count;
  adf_node *is_valid = ADF_UNCHECKED_NODE(workspace, equal, count,
                                          adf_clamped_node(workspace, count, LONGEST_SHIFT));
  return within(guarded(workspace, is_valid, count), 0, fmin(fmax(y.high, 1), LONGEST_SHIFT));
}

static adf_node *two_to_the(adf_workspace *workspace, adf_node *count) {
  if (!count) return NULL;
  double low = ldexp(1, (int)count->bounds.low), high = ldexp(1, (int)count->bounds.high);
  if (is_constant(count)) return adf_number_node(workspace, low);
  return within(ADF_NODE(workspace, shifted, adf_literal_node(workspace, 1), count), low, high);
}

static adf_node *node_of(adf_workspace *workspace, integer_operator what, adf_node *i,
                         adf_node *j) {
  if (workspace->status != AD_OK) return NULL;
  if (what <= REMAINDER) j = nonzero(workspace, j);
  if (what >= SHIFT_LEFT) j = two_to_the(workspace, valid_count(workspace, j));
  if (!j) return NULL;
  switch (what) {
    case QUOTIENT:
      return quotient_of(workspace, i, j);
    case REMAINDER:
      return remainder_of(workspace, i, j);
    case AND:
      return and_of(workspace, i, j);
    case SHIFT_LEFT:
      return ADF_NODE(workspace, mul, i, j);
    case SHIFT_RIGHT:
      return ADF_NODE(workspace, floor, ADF_NODE(workspace, div, i, j));
    default:
      return or_of(workspace, i, j, what == XOR);
  }
}

static double value_of(integer_operator what, int64_t i, int64_t j) {
  switch (what) {
    case QUOTIENT:
      return trunc((double)i / (double)j);
    case REMAINDER:
      return (double)(i % j);
    case AND:
      return (double)(i & j);
    case SHIFT_LEFT:
      return ldexp((double)i, (int)j);
    case SHIFT_RIGHT:
      return floor(ldexp((double)i, (int)-j));
    default:
      return (double)(what == XOR ? i ^ j : i | j);
  }
}

static ad_index of_constants(integer_operator what, int64_t i, int64_t j) {
  if (!adf_fits_an_index(i) || !adf_fits_an_index(j)) return adf_failed_index(AD_ERROR_LIMIT);
  if ((what <= REMAINDER && j == 0) || (what >= SHIFT_LEFT && (j < 0 || j > LONGEST_SHIFT)))
    return adf_failed_index(AD_ERROR_RANGE);
  return adf_constant_index(value_of(what, i, j));
}

static ad_index apply(const char *caller, adf_index_function *self, integer_operator what,
                      ad_index i, ad_index j) {
  if (adf_is_symbolic(i.id) || adf_is_symbolic(j.id)) return adf_tracing->combine(self, i, j);
  if (i.id == 0 && j.id == 0) return of_constants(what, i.offset, j.offset);
  adf_visit visit = adf_enter_by_indices(i, j, caller);
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return adf_failed_index(visit.status);
  adf_node *left = adf_node_of_index(workspace, i), *right = adf_node_of_index(workspace, j);
  ad_index result = adf_index_of_node(workspace, node_of(workspace, what, left, right));
  adf_leave(&visit);
  return result;
}

ad_index(ad_index_quotient)(ad_index i, ad_index j) {
  return apply("ad_index_quotient", ad_index_quotient, QUOTIENT, i, j);
}

ad_index(ad_index_remainder)(ad_index i, ad_index j) {
  return apply("ad_index_remainder", ad_index_remainder, REMAINDER, i, j);
}

ad_index(ad_index_and)(ad_index i, ad_index j) {
  return apply("ad_index_and", ad_index_and, AND, i, j);
}

ad_index(ad_index_or)(ad_index i, ad_index j) {
  return apply("ad_index_or", ad_index_or, OR, i, j);
}

ad_index(ad_index_xor)(ad_index i, ad_index j) {
  return apply("ad_index_xor", ad_index_xor, XOR, i, j);
}

ad_index(ad_index_shift_left)(ad_index i, ad_index j) {
  return apply("ad_index_shift_left", ad_index_shift_left, SHIFT_LEFT, i, j);
}

ad_index(ad_index_shift_right)(ad_index i, ad_index j) {
  return apply("ad_index_shift_right", ad_index_shift_right, SHIFT_RIGHT, i, j);
}
