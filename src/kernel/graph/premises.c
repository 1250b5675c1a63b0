/* See premises.h. */
#include "kernel/graph/premises.h"

/* Real boundary conditions are small. Past so many steps, nothing more is concluded. */
enum { MOST_AXES = 4, MOST_STEPS = 2048, DEEPEST = 48 };

/* The outcomes of comparing two numbers. */
enum { BELOW = 1, EQUAL = 2, ABOVE = 4, ANY_OUTCOME = 7 };

typedef struct {
  int *steps; /* that have been taken, under these premises and all their variants */
  int depth, count;
  const adf_node *axes[MOST_AXES];
  adf_interval counters[MOST_AXES];
} premises;

static bool may_go_on(premises *p) { return ++*p->steps <= MOST_STEPS && ++p->depth <= DEEPEST; }

static int operation_of(const adf_node *node) {
  return node->kind == ADF_NODE_OPERATION ? node->operation : ADF_NONE;
}

static bool is_whole_number(const adf_node *node) {
  return node->kind == ADF_NODE_SCALAR && node->bounds.high <= (double)ADF_LARGEST_INDEX &&
         node->bounds.low >= -(double)ADF_LARGEST_INDEX &&
         node->bounds.low == floor(node->bounds.low);
}

/* What is left of a node when the whole numbers that it adds are moved into `shift`. */
static const adf_node *unshifted(const adf_node *node, double *shift) {
  for (int steps = 0; steps < MOST_AXES; steps++) {
    int operation = operation_of(node);
    if ((operation != AD_DETAIL_OP_add && operation != AD_DETAIL_OP_sub) ||
        !is_whole_number(node->operands[1]))
      break;
    *shift += (operation == AD_DETAIL_OP_add ? 1 : -1) * node->operands[1]->bounds.low;
    node = node->operands[0];
  }
  return node;
}

/* Null if there is no room for another axis. */
static adf_interval *counters_of(premises *p, const adf_node *axis) {
  for (int k = 0; k < p->count; k++)
    if (p->axes[k] == axis) return &p->counters[k];
  if (p->count == MOST_AXES) return NULL;
  p->axes[p->count] = axis;
  p->counters[p->count] = axis->bounds;
  return &p->counters[p->count++];
}

static unsigned outcomes_of(int operation) {
  switch (operation) {
    case AD_DETAIL_OP_less:
      return BELOW;
    case AD_DETAIL_OP_less_equal:
      return BELOW | EQUAL;
    case AD_DETAIL_OP_equal:
      return EQUAL;
    case AD_DETAIL_OP_not_equal:
      return BELOW | ABOVE;
    case AD_DETAIL_OP_greater_equal:
      return ABOVE | EQUAL;
    case AD_DETAIL_OP_greater:
      return ABOVE;
    default:
      return 0;
  }
}

/* Narrows a shifted counter to where it can compare so with some number of `y`. */
static bool narrow(premises *p, const adf_node *x, unsigned outcomes, adf_interval y) {
  double shift = 0;
  const adf_node *axis = unshifted(x, &shift);
  adf_interval *c = axis->kind == ADF_NODE_AXIS ? counters_of(p, axis) : NULL;
  if (!c) return true;
  if (!(outcomes & ABOVE))
    c->high = fmin(c->high, (outcomes & EQUAL ? floor(y.high) : ceil(y.high) - 1) - shift);
  if (!(outcomes & BELOW))
    c->low = fmax(c->low, (outcomes & EQUAL ? ceil(y.low) : floor(y.low) + 1) - shift);
  if (!(outcomes & EQUAL) && y.low == y.high) {
    c->low += c->low + shift == y.low;
    c->high -= c->high + shift == y.low;
  }
  return c->low <= c->high;
}

static bool assume(premises *p, const adf_node *condition, bool truth);

// NOLINTBEGIN(misc-no-recursion): may_go_on bounds the depth

static adf_interval bounds_under(premises p, const adf_node *node) {
  if (!node->axis_bits || !may_go_on(&p)) return node->bounds;
  if (node->kind == ADF_NODE_AXIS) {
    const adf_interval *counters = counters_of(&p, node);
    return counters ? *counters : node->bounds;
  }
  if (node->kind != ADF_NODE_OPERATION || !isfinite(node->bounds.high - node->bounds.low))
    return node->bounds;
  adf_interval x[3] = {ADF_ANY_NUMBER, ADF_ANY_NUMBER, ADF_ANY_NUMBER};
  if (node->operation == AD_DETAIL_OP_choose) {
    premises yes = p, no = p;
    bool has_yes = assume(&yes, node->operands[0], true);
    bool has_no = assume(&no, node->operands[0], false);
    if (has_yes) x[1] = bounds_under(yes, node->operands[1]);
    if (has_no) x[2] = bounds_under(no, node->operands[2]);
    if (has_yes != has_no) return x[has_yes ? 1 : 2];
  } else {
    for (int k = 0; k < node->count && k < 3; k++) x[k] = bounds_under(p, node->operands[k]);
  }
  adf_interval own = adf_interval_of(node->operation, x);
  return (adf_interval){fmax(own.low, node->bounds.low), fmin(own.high, node->bounds.high)};
}

static bool assume_comparison(premises *p, const adf_node *test, unsigned outcomes) {
  adf_interval x = bounds_under(*p, test->operands[0]), y = bounds_under(*p, test->operands[1]);
  if (!isfinite(x.high - x.low) || !isfinite(y.high - y.low)) return true; /* one may be NaN */
  unsigned possible = (x.low < y.high ? BELOW : 0U) | (x.high > y.low ? ABOVE : 0U) |
                      (x.low <= y.high && y.low <= x.high ? EQUAL : 0U);
  unsigned mirrored = (outcomes & EQUAL) | (outcomes & BELOW) << 2 | (outcomes & ABOVE) >> 2;
  return (outcomes & possible) != 0 && narrow(p, test->operands[0], outcomes, y) &&
         narrow(p, test->operands[1], mirrored, x);
}

static bool assume_operands(premises *p, const adf_node *condition, bool truth, bool needs_both) {
  if (needs_both)
    return assume(p, condition->operands[0], truth) && assume(p, condition->operands[1], truth);
  premises first = *p, second = *p;
  bool has_first = assume(&first, condition->operands[0], truth);
  bool has_second = assume(&second, condition->operands[1], truth);
  if (has_first != has_second) *p = has_first ? first : second;
  return has_first || has_second;
}

/* Adds that a condition has this truth. False if that cannot be. */
static bool assume(premises *p, const adf_node *condition, bool truth) {
  int operation = operation_of(condition), depth = p->depth;
  unsigned outcomes = outcomes_of(operation);
  bool is_possible = true;
  if (!may_go_on(p))
    is_possible = true;
  else if (outcomes)
    is_possible = assume_comparison(p, condition, truth ? outcomes : ANY_OUTCOME & ~outcomes);
  else if (operation == AD_DETAIL_OP_logical_not)
    is_possible = assume(p, condition->operands[0], !truth);
  else if (operation == AD_DETAIL_OP_logical_and || operation == AD_DETAIL_OP_logical_or)
    is_possible =
        assume_operands(p, condition, truth, truth == (operation == AD_DETAIL_OP_logical_and));
  p->depth = depth;
  return is_possible;
}

/* A fault's own bounds mean nothing, since a read's code is written into it afterwards. */
static bool is_zero(premises p, const adf_node *fault) {
  if (fault->kind == ADF_NODE_SCALAR) return fault->scalar.value == 0;
  int operation = may_go_on(&p) ? operation_of(fault) : ADF_NONE;
  adf_node *const *x = fault->operands;
  if (operation == AD_DETAIL_OP_max) return is_zero(p, x[0]) && is_zero(p, x[1]);
  if (operation != AD_DETAIL_OP_choose) return false;
  premises yes = p, no = p;
  return (!assume(&yes, x[0], true) || is_zero(yes, x[1])) &&
         (!assume(&no, x[0], false) || is_zero(no, x[2]));
}

static bool is_shift(premises p, const adf_node *index, double *shift) {
  index = unshifted(index, shift);
  if (index == p.axes[0]) return true;
  int operation = may_go_on(&p) ? operation_of(index) : ADF_NONE;
  adf_node *const *x = index->operands;
  if (operation == AD_DETAIL_OP_choose) {
    premises yes = p, no = p;
    bool has_yes = assume(&yes, x[0], true);
    return has_yes != assume(&no, x[0], false) && is_shift(p, x[has_yes ? 1 : 2], shift);
  }
  if (operation != AD_DETAIL_OP_max && operation != AD_DETAIL_OP_min) return false;
  adf_interval a = bounds_under(p, x[0]), b = bounds_under(p, x[1]);
  if (a.low < b.high && b.low < a.high) return false;
  return is_shift(p, x[(a.low >= b.high) != (operation == AD_DETAIL_OP_max)], shift);
}

// NOLINTEND(misc-no-recursion)

bool adf_excludes_fault(const adf_node *condition, bool truth, const adf_node *fault) {
  premises p = {.steps = &(int){0}};
  return !assume(&p, condition, truth) || is_zero(p, fault);
}

bool adf_is_shift_within(const adf_node *index, const adf_node *axis, adf_interval counters,
                         double *shift) {
  *shift = 0;
  return is_shift((premises){&(int){0}, .count = 1, {axis}, {counters}}, index, shift);
}

adf_interval adf_bounds_within(const adf_node *index, const adf_node *axis, adf_interval counters) {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): an interval holds no address
  return bounds_under((premises){&(int){0}, .count = 1, {axis}, {counters}}, index);
}
