/* Finds the sums over the rows of a CSR matrix. Such a loop has a path for each length of row,
 * which gathers every entry, and checks each for being in range. */
#include "trace/indices.h"
#include "trace/loop.h"
#include "trace/refolding.h"

enum { SHORTEST_FOLDED_ROW = 3 };

/* Conditions compare `difference`, which is the rows' length times the sign. */
typedef struct {
  adf_symbol *difference, *begin, *end;
  double sign;
  int shortest, longest;
} rows;

/* True for the difference of two reads of an index map, the second just after the first. */
static bool find_rows(adf_tracer *t, adf_symbol *s, rows *found) {
  adf_linear_form form = {0};
  if (s->kind != ADF_SYMBOL_LINEAR || !adf_add_to_form(&form, s, 1) || form.count != 2 ||
      fabs(form.factors[0]) != 1 || form.factors[0] != -form.factors[1] ||
      s->traits & ADF_MAY_FAULT || s->free >= adf_axis_bit(t->outermost_axis->detail + 1))
    return false;
  const double distance = adf_distance_between(form.atoms[1], form.atoms[0]);
  const int last = distance > 0;
  const double sign = form.factors[last];
  const double low = fmin(sign * s->bounds.low, sign * s->bounds.high);
  const double high = fmax(sign * s->bounds.low, sign * s->bounds.high);
  if (fabs(distance) != 1 || low < 0 || high < SHORTEST_FOLDED_ROW || high > ADF_MOST_FORKS)
    return false;
  *found = (rows){s, form.atoms[1 - last], form.atoms[last], sign, (int)low, (int)high};
  return true;
}

static bool selects_by_length(const rows *r, const adf_symbol *s) {
  if (!adf_applies(s, AD_DETAIL_OP_choose)) return false;
  const adf_symbol *test = s->operands[0];
  return (adf_applies(test, AD_DETAIL_OP_less) || adf_applies(test, AD_DETAIL_OP_equal)) &&
         test->operands[0] == r->difference && adf_is_number_symbol(test->operands[1]);
}

/* What a symbol comes to in the rows of one length. */
static adf_symbol *at_length(const rows *r, adf_symbol *s, int length) {
  while (selects_by_length(r, s)) {
    const adf_symbol *test = s->operands[0];
    const double x = r->sign * length, y = test->operands[1]->number.value;
    s = s->operands[(test->detail == AD_DETAIL_OP_less ? x < y : x == y) ? 1 : 2];
  }
  return s;
}

/* One term of a row's sum: its operation, and its reads of the entry, of the entry's column, and of
 * the vector there. */
typedef struct {
  int operation;
  adf_symbol *entry, *column, *element;
} term;

static bool is_read_at(adf_tracer *t, const adf_symbol *s, const rows *r, int place) {
  double offset;
  return s->kind == ADF_SYMBOL_READ && s->count == 1 &&
         adf_base_of(t, s->operands[0], &offset) == r->begin && offset == place;
}

static bool is_product_at(adf_tracer *t, const adf_symbol *s, const rows *r, int place,
                          term *found) {
  for (int k = 0; k < 2 && adf_applies(s, AD_DETAIL_OP_mul); k++) {
    adf_symbol *entry = s->operands[k], *element = s->operands[1 - k];
    if (!is_read_at(t, entry, r, place) || element->kind != ADF_SYMBOL_READ ||
        element->count != 1 || !is_read_at(t, element->operands[0], r, place))
      continue;
    *found = (term){found->operation, entry, element->operands[0], element};
    return true;
  }
  return false;
}

/* A sum without its last term, if that is the product at this place in the row. Else null. */
static adf_symbol *without_term(adf_tracer *t, const adf_symbol *sum, const rows *r, int place,
                                term *found) {
  const bool adds = adf_applies(sum, AD_DETAIL_OP_add);
  if (!adds && !adf_applies(sum, AD_DETAIL_OP_sub)) return NULL;
  found->operation = sum->detail;
  if (is_product_at(t, sum->operands[1], r, place, found)) return sum->operands[0];
  return adds && is_product_at(t, sum->operands[0], r, place, found) ? sum->operands[1] : NULL;
}

static bool are_alike(const term *a, const term *b) {
  return a->operation == b->operation && adf_read_one_version(a->entry, b->entry) &&
         adf_read_one_version(a->column, b->column) && adf_read_one_version(a->element, b->element);
}

/* If a symbol is, for every length, one start plus the whole row's terms, returns that start. */
static adf_symbol *start_of_sum(adf_tracer *t, adf_symbol *s, const rows *r, term *last) {
  adf_symbol *sum = at_length(r, s, r->longest);
  for (int length = r->longest; length > 0; length--) {
    term next = {0};
    sum = without_term(t, sum, r, length - 1, &next);
    if (!sum || (length < r->longest && !are_alike(&next, last)) ||
        (length > r->shortest && sum != at_length(r, s, length - 1)))
      return NULL;
    *last = next;
  }
  return sum;
}

static adf_symbol *fold_of(adf_tracer *t, const rows *r, const term *model) {
  adf_symbol *axis = adf_refolded_axis(t, r->begin, r->end);
  adf_symbol *column = adf_rebuild(t, model->column, &axis);
  adf_symbol *product = ADF_SYMBOL(t, mul, adf_rebuild(t, model->entry, &axis),
                                   adf_rebuild(t, model->element, &column));
  return adf_sum_symbol(t, axis, product);
}

static adf_refolded find_sum(adf_tracer *t, adf_symbol *s, const void *r) {
  term model = {0};
  adf_symbol *start = start_of_sum(t, s, r, &model);
  return (adf_refolded){start, start ? fold_of(t, r, &model) : NULL, model.operation};
}

void adf_fold_sparse_rows(adf_tracer *t, adf_loop_plan *plan, adf_symbol *difference) {
  rows r;
  if (!find_rows(t, difference, &r) || !adf_refolding_pays(t)) return;
  adf_list_needed(t, plan);
  adf_replace_sums(t, plan, find_sum, &r);
}
