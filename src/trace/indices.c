/* See indices.h. */
#include "trace/indices.h"

#include <string.h>

#include "arrays/data.h"
#include "kernel/graph/indices.h"

enum { MUL, MIN, MAX, WRAP, DIV, QUOTIENT, REMAINDER, AND, OR, XOR, LEFT, RIGHT, ADD, SUB };

static adf_index_function *const functions[] = {
    [MUL] = ad_index_mul,
    [MIN] = ad_index_min,
    [MAX] = ad_index_max,
    [WRAP] = adf_wrap_by_index,
    [DIV] = adf_div_by_index,
    [QUOTIENT] = ad_index_quotient,
    [REMAINDER] = ad_index_remainder,
    [AND] = ad_index_and,
    [OR] = ad_index_or,
    [XOR] = ad_index_xor,
    [LEFT] = ad_index_shift_left,
    [RIGHT] = ad_index_shift_right,
    [ADD] = ad_index_add,
    [SUB] = ad_index_sub,
};

adf_index_function *adf_function_of(const adf_symbol *s) { return functions[s->detail]; }

static double magnitude(adf_interval x) { return fmax(-x.low, x.high); }

static adf_interval interval_of(int operation, adf_interval x, adf_interval y) {
  return adf_interval_of(operation, (adf_interval[]){x, y});
}

static adf_interval bounds_of_bits(int function, adf_interval x, adf_interval y) {
  if (function == AND && (x.low >= 0 || y.low >= 0))
    return (adf_interval){0, x.low < 0 ? y.high : y.low < 0 ? x.high : fmin(x.high, y.high)};
  double power = ldexp(2, ilogb(fmax(1, magnitude(adf_hull(x, y)))));
  return (adf_interval){x.low < 0 || y.low < 0 ? -power : 0, power - 1};
}

static adf_interval bounds_of_division(int function, adf_interval x, adf_interval y) {
  if (function == WRAP) return (adf_interval){0, y.high - 1};
  if (function == REMAINDER)
    return (adf_interval){fmax(fmin(x.low, 0), 1 - fmax(magnitude(y), 1)),
                          fmin(fmax(x.high, 0), fmax(magnitude(y), 1) - 1)};
  if (y.low < 1) return (adf_interval){-magnitude(x), magnitude(x)};
  adf_interval ratio = interval_of(AD_DETAIL_OP_div, x, y);
  if (function == QUOTIENT) return (adf_interval){trunc(ratio.low), trunc(ratio.high)};
  return (adf_interval){floor(ratio.low), floor(ratio.high)};
}

static adf_interval bounds_of_integer(adf_symbol *s) {
  adf_interval x = s->operands[0]->bounds, y = s->operands[1]->bounds;
  static const int operations[] = {[MUL] = AD_DETAIL_OP_mul,
                                   [MIN] = AD_DETAIL_OP_min,
                                   [MAX] = AD_DETAIL_OP_max,
                                   [ADD] = AD_DETAIL_OP_add,
                                   [SUB] = AD_DETAIL_OP_sub};
  if (s->detail <= MAX || s->detail >= ADD) return interval_of(operations[s->detail], x, y);
  if (s->detail <= REMAINDER) {
    if (y.low <= 0 && y.high >= 0) s->traits |= ADF_MAY_FAULT;
    return bounds_of_division(s->detail, x, y);
  }
  if (s->detail <= XOR) return bounds_of_bits(s->detail, x, y);
  if (y.low < 0 || y.high > 63) s->traits |= ADF_MAY_FAULT;
  y = (adf_interval){exp2(fmin(fmax(y.low, 0), 63)), exp2(fmin(fmax(y.high, 0), 63))};
  return s->detail == LEFT ? interval_of(AD_DETAIL_OP_mul, x, y) : bounds_of_division(DIV, x, y);
}

double adf_distance_between(const adf_symbol *a, const adf_symbol *b) {
  if (a->kind != ADF_SYMBOL_READ || b->kind != ADF_SYMBOL_READ || a->detail != b->detail ||
      a->count == 0)
    return NAN;
  int last = a->count - 1;
  for (int d = 0; d < last; d++)
    if (a->operands[d] != b->operands[d]) return NAN;
  adf_linear_form form = {0};
  if (!adf_add_to_form(&form, a->operands[last], 1) ||
      !adf_add_to_form(&form, b->operands[last], -1))
    return NAN;
  for (int k = 0; k < form.count; k++)
    if (form.factors[k] != 0) return NAN;
  return form.offset;
}

/* The length of a row, start(i + 1) - start(i), is far less than the bounds of the two allow. */
static adf_interval bounds_of_sum(const adf_tracer *t, const adf_symbol *s) {
  const adf_symbol *atom = s->operands[0], *rest = adf_rest_of(s), *other = rest;
  double factor = s->number.value, other_factor = 1;
  adf_interval own = interval_of(AD_DETAIL_OP_mul, atom->bounds, (adf_interval){factor, factor});
  if (!rest) return own;
  if (rest->kind == ADF_SYMBOL_LINEAR && rest->count == 1)
    other = rest->operands[0], other_factor = rest->number.value;
  double distance = factor == -other_factor ? adf_distance_between(atom, other) : (double)NAN;
  if (fabs(distance) != 1) return interval_of(AD_DETAIL_OP_add, own, rest->bounds);
  factor *= distance;
  return interval_of(AD_DETAIL_OP_mul, t->arrays.at[atom->detail].steps,
                     (adf_interval){factor, factor});
}

void adf_describe_index(const adf_tracer *t, adf_symbol *s) {
  s->traits = (uint8_t)((s->traits & ~ADF_HAS_DERIVATIVE) | ADF_IS_INDEX);
  adf_interval x = s->operands[0]->bounds, number = {s->number.value, s->number.value};
  if (s->kind == ADF_SYMBOL_AXIS) {
    s->bounds = (adf_interval){x.low, fmax(x.low, s->operands[1]->bounds.high - 1)};
  } else if (s->kind == ADF_SYMBOL_SHIFT) {
    s->bounds = interval_of(AD_DETAIL_OP_add, x, number);
  } else if (s->kind == ADF_SYMBOL_LINEAR) {
    s->bounds = bounds_of_sum(t, s);
  } else if (s->kind == ADF_SYMBOL_INTEGER) {
    s->bounds = bounds_of_integer(s);
  } else {
    s->bounds = (adf_interval){-(double)ADF_MAX_ELEMENTS, (double)ADF_MAX_ELEMENTS};
  }
}

static adf_symbol *checked(adf_tracer *t, adf_symbol *s) {
  if (magnitude(s->bounds) <= (double)ADF_LARGEST_INDEX) return s;
  adf_abandon(t,
              "an index could lie beyond 2^50; bound one that comes from a number with min and "
              "max before multiplying it");
  return adf_intern(t, ADF_SYMBOL_NUMBER, 1, 0, 0, NULL);
}

/* Adding 0 turns -0 into 0. */
adf_symbol *adf_index_number_symbol(adf_tracer *t, double number) {
  return checked(t, adf_intern(t, ADF_SYMBOL_NUMBER, 1, number + 0.0, 0, NULL));
}

adf_symbol *adf_base_of(adf_tracer *t, adf_symbol *s, double *offset) {
  *offset = adf_offset_of(s);
  if (adf_is_number_symbol(s)) return adf_index_number_symbol(t, 0);
  return s->kind == ADF_SYMBOL_SHIFT ? s->operands[0] : s;
}

adf_symbol *adf_shifted_symbol(adf_tracer *t, adf_symbol *s, double distance) {
  if (distance == 0) return s;
  if (adf_is_number_symbol(s)) return adf_index_number_symbol(t, s->number.value + distance);
  double offset;
  s = adf_base_of(t, s, &offset);
  offset += distance;
  return offset == 0 ? s : checked(t, adf_intern(t, ADF_SYMBOL_SHIFT, 0, offset, 1, &s));
}

/* The atoms stay in the order of their serial numbers. */
static bool add_atom(adf_linear_form *form, adf_symbol *atom, double factor) {
  int k = 0;
  while (k < form->count && form->atoms[k]->serial < atom->serial) k++;
  if (k < form->count && form->atoms[k] == atom) {
    form->factors[k] += factor;
    return true;
  }
  if (form->count == ADF_MOST_ATOMS) return false;
  for (int n = form->count++; n > k; n--)
    form->atoms[n] = form->atoms[n - 1], form->factors[n] = form->factors[n - 1];
  form->atoms[k] = atom, form->factors[k] = factor;
  return true;
}

bool adf_add_to_form(adf_linear_form *form, adf_symbol *s, double factor) {
  if (s->kind == ADF_SYMBOL_SHIFT || adf_is_number_symbol(s)) {
    form->offset += factor * s->number.value;
    s = s->count > 0 ? s->operands[0] : NULL;
  }
  for (; s && s->kind == ADF_SYMBOL_LINEAR; s = adf_rest_of(s))
    if (!add_atom(form, s->operands[0], factor * s->number.value)) return false;
  return !s || add_atom(form, s, factor);
}

/* Null if no atom is left. */
static adf_symbol *base_of_form(adf_tracer *t, const adf_linear_form *form, double sign) {
  adf_symbol *base = NULL;
  for (int k = 0; k < form->count; k++) {
    double factor = sign * form->factors[k];
    if (factor == 0) continue;
    adf_symbol *operands[] = {form->atoms[k], base};
    base = !base && factor == 1
               ? form->atoms[k]
               : checked(t, adf_intern(t, ADF_SYMBOL_LINEAR, 0, factor, base ? 2 : 1, operands));
  }
  return base;
}

/* Null if the result is no sum of a few atoms. */
static adf_symbol *linear_symbol(adf_tracer *t, int function, adf_symbol *i, adf_symbol *j) {
  adf_linear_form form;
  form.count = 0, form.offset = 0;
  bool is_linear = false;
  if (function == ADD || function == SUB)
    is_linear = adf_add_to_form(&form, i, 1) && adf_add_to_form(&form, j, function == ADD ? 1 : -1);
  else if (function == MUL && (adf_is_number_symbol(i) || adf_is_number_symbol(j)))
    is_linear = adf_is_number_symbol(j) ? adf_add_to_form(&form, i, j->number.value)
                                        : adf_add_to_form(&form, j, i->number.value);
  else if (function == LEFT && adf_is_number_symbol(j) && fabs(j->number.value - 25) <= 25)
    is_linear = adf_add_to_form(&form, i, exp2(j->number.value));
  if (!is_linear) return NULL;
  adf_symbol *base = base_of_form(t, &form, 1);
  return base ? adf_shifted_symbol(t, base, form.offset) : adf_index_number_symbol(t, form.offset);
}

adf_symbol *adf_combined_symbol(adf_tracer *t, adf_index_function *function, adf_symbol *i,
                                adf_symbol *j) {
  int row = 0;
  while (functions[row] != function) row++;
  adf_symbol *linear = linear_symbol(t, row, i, j);
  if (linear) return linear;
  return checked(t, adf_intern(t, ADF_SYMBOL_INTEGER, row, 0, 2, (adf_symbol *[]){i, j}));
}

adf_symbol *adf_wrapped_symbol(adf_tracer *t, adf_symbol *s, double period) {
  return adf_combined_symbol(t, functions[WRAP], s, adf_index_number_symbol(t, period));
}

adf_symbol *adf_whole_symbol(adf_tracer *t, adf_symbol *x) {
  if (adf_is_index_symbol(x)) return x;
  if (!adf_is_number_symbol(x)) return adf_intern(t, ADF_SYMBOL_WHOLE, 0, 0, 1, &x);
  return adf_index_number_symbol(t, (double)ad_index_trunc(x->number).offset);
}

static bool is_whole(const adf_symbol *s) {
  return adf_is_index_symbol(s) ||
         (adf_is_number_symbol(s) && magnitude(s->bounds) <= (double)ADF_LARGEST_INDEX &&
          s->number.value == floor(s->number.value));
}

static adf_symbol *negated(adf_tracer *t, adf_symbol *condition, bool negates) {
  return negates ? ADF_SYMBOL(t, logical_not, condition) : condition;
}

/* `difference` compared with 0, by less, less_equal or equal. */
static adf_symbol *compare_form(adf_tracer *t, int operation, const adf_linear_form *difference) {
  int lead = 0;
  while (lead < difference->count && difference->factors[lead] == 0) lead++;
  bool flips = lead < difference->count && difference->factors[lead] < 0;
  adf_symbol *base = base_of_form(t, difference, flips ? -1 : 1);
  adf_interval bounds = base ? base->bounds : (adf_interval){0, 0};
  double limit = flips ? difference->offset : -difference->offset;
  if (operation == AD_DETAIL_OP_equal) {
    if (limit < bounds.low || limit > bounds.high) return t->zero;
    if (bounds.low == bounds.high) return t->one;
    return ADF_SYMBOL(t, equal, base, adf_index_number_symbol(t, limit));
  }
  limit += (operation == AD_DETAIL_OP_less_equal) != flips;
  if (bounds.high < limit || bounds.low >= limit)
    return (bounds.high < limit) != flips ? t->one : t->zero;
  return negated(t, ADF_SYMBOL(t, less, base, adf_index_number_symbol(t, limit)), flips);
}

adf_symbol *adf_comparison_symbol(adf_tracer *t, int operation, adf_symbol *x, adf_symbol *y) {
  bool swaps = operation == AD_DETAIL_OP_greater || operation == AD_DETAIL_OP_greater_equal;
  bool negates = operation == AD_DETAIL_OP_not_equal;
  if (swaps)
    operation = operation == AD_DETAIL_OP_greater ? AD_DETAIL_OP_less : AD_DETAIL_OP_less_equal;
  if (negates) operation = AD_DETAIL_OP_equal;
  adf_symbol *operands[] = {swaps ? y : x, swaps ? x : y, NULL};
  adf_linear_form difference;
  difference.count = 0, difference.offset = 0;
  if (is_whole(x) && is_whole(y) && adf_add_to_form(&difference, operands[0], 1) &&
      adf_add_to_form(&difference, operands[1], -1))
    return negated(t, compare_form(t, operation, &difference), negates);
  return negated(t, adf_operation_symbol(t, operation, operands), negates);
}

adf_symbol *adf_point_number(adf_tracer *t, adf_symbol *axis) {
  adf_linear_form form = {0};
  for (double stride = 1; axis; axis = adf_outer_axis(axis)) {
    add_atom(&form, axis, stride);
    form.offset -= stride * axis->bounds.low;
    stride *= axis->bounds.high - axis->bounds.low + 1;
  }
  return adf_shifted_symbol(t, base_of_form(t, &form, 1), form.offset);
}

adf_symbol *adf_same_element(adf_tracer *t, const adf_symbol *a, const adf_symbol *b) {
  adf_symbol *all = t->one;
  for (int d = 0; d < a->count; d++) {
    adf_symbol *same = adf_comparison_symbol(t, AD_DETAIL_OP_equal, a->operands[d], b->operands[d]);
    if (same == t->zero) return same;
    if (same != t->one) all = all == t->one ? same : ADF_SYMBOL(t, logical_and, all, same);
  }
  return all;
}

static int insert(double *values, int count, double value) {
  int k = 0;
  while (k < count && values[k] < value) k++;
  if (k < count && values[k] == value) return count;
  memmove(values + k + 1, values + k, (size_t)(count - k) * sizeof *values);
  values[k] = value;
  return count + 1;
}

/* The value of a function of one index, where that has the value x. */
static double value_at(const adf_symbol *s, double x) {
  if (s->kind == ADF_SYMBOL_SHIFT) return x + s->number.value;
  if (s->kind == ADF_SYMBOL_LINEAR) return x * s->number.value;
  ad_index operands[2];
  for (int k = 0; k < 2; k++) {
    const adf_symbol *operand = s->operands[k];
    operands[k] =
        (ad_index){(int64_t)(adf_is_number_symbol(operand) ? operand->number.value : x), 0};
  }
  return (double)functions[s->detail](operands[0], operands[1]).offset;
}

static const adf_symbol *sole_operand(const adf_symbol *s) {
  if (s->kind == ADF_SYMBOL_SHIFT || s->kind == ADF_SYMBOL_LINEAR)
    return s->count == 1 ? s->operands[0] : NULL;
  if (s->kind != ADF_SYMBOL_INTEGER) return NULL;
  if (adf_is_number_symbol(s->operands[1])) return s->operands[0];
  return adf_is_number_symbol(s->operands[0]) ? s->operands[1] : NULL;
}

static int own_values(const adf_tracer *t, const adf_symbol *s, double *values) {
  const adf_traced_array *map = s->kind == ADF_SYMBOL_READ ? &t->arrays.at[s->detail] : NULL;
  int count = 0;
  for (int k = 0; map && k < map->value_count; k++) count = insert(values, count, map->values[k]);
  if (count > 0 || s->bounds.high - s->bounds.low >= ADF_MOST_VALUES) return count;
  for (; s->bounds.low + count <= s->bounds.high; count++) values[count] = s->bounds.low + count;
  return count;
}

/* A field of a flag has only the values that the flag's own give it, so no path is explored for a
 * `default` that cannot happen. */
int adf_values_of(const adf_tracer *t, const adf_symbol *s, double *values) {
  enum { LONGEST_CHAIN = 8 };
  const adf_symbol *chain[LONGEST_CHAIN];
  int length = 0, count = 0;
  for (; s && length < LONGEST_CHAIN; s = sole_operand(s)) chain[length++] = s;
  while (length > 0 && count == 0) count = own_values(t, chain[--length], values);
  while (length-- > 0) {
    double operands[ADF_MOST_VALUES];
    int operand_count = count;
    memcpy(operands, values, (size_t)count * sizeof *values);
    count = 0;
    for (int k = 0; k < operand_count; k++)
      count = insert(values, count, value_at(chain[length], operands[k]));
  }
  return count;
}
