/* Reduces numbers by a built-in reducer's rules, and gives the result its derivative term by term.
 */
#include "reducers/arrays/serial.h"

#include "reducers/arrays/linear.h"
#include "tape/origins/origins.h"

/* A run's summary, and a value that has the derivative of the run's own. */
typedef struct {
  adf_summary summary;
  ad_real derivative;
} branch;

static __attribute__((noinline)) branch reduce_run(const adf_rules *rules, int64_t count,
                                                   adf_terms terms) {
  double values[ADF_RUN], partials[ADF_RUN];
  values[0] = adf_term(terms, 0)->value;
  for (int64_t k = 1; k < count; k++) values[k] = adf_term(terms, k)->value;
  branch run = {.summary = rules->summarize(count, values, partials)};
  for (int64_t k = 0; k < count; k++)
    run.derivative = adf_add_derivative(run.derivative, partials[k], *adf_term(terms, k));
  return run;
}

/* The tree is that of adf_merge_all, so the value has the bits that threads would give. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
static branch reduce_branch(const adf_rules *rules, int64_t count, adf_terms terms) {
  if (count <= ADF_RUN) return reduce_run(rules, count, terms);
  int64_t half = adf_left_branch(count);
  branch left = reduce_branch(rules, half, terms);
  branch right = reduce_branch(rules, count - half, adf_terms_from(terms, half));
  double weights[2];
  branch whole = {.summary = rules->merge(left.summary, right.summary, weights)};
  whole.derivative = adf_add_derivative(whole.derivative, weights[0], left.derivative);
  whole.derivative = adf_add_derivative(whole.derivative, weights[1], right.derivative);
  return whole;
}

static ad_real reduce_numbers(const ad_reducer *reducer, int64_t count, adf_terms terms) {
  const adf_rules *rules = reducer->detail;
  branch whole = reduce_branch(rules, count, terms);
  ad_real result = whole.derivative;
  result.value = rules->value(whole.summary);
  if (rules->nan_spreads && isnan(result.value) && count > ADF_RUN)
    for (int64_t k = 0; k < count; k++)
      result = adf_add_derivative(result, NAN, *adf_term(terms, k));
  if (adf_is_traced(result.id)) adf_trace_name(result, reducer->name);
  return adf_mark_if_shared(rules, whole.summary, result);
}

ad_real adf_reduce_serially(const ad_reducer *reducer, int64_t count, adf_terms terms) {
  const adf_rules *rules = reducer->detail;
  if (count == 0) return ad_constant(*reducer->identity);
  if (adf_has_node(count, terms)) return adf_reduce_nodes(reducer, count, terms);
  if (!rules->partials_trap) return reduce_numbers(reducer, count, terms);
  fenv_t traps = adf_mask_traps();
  ad_real result = reduce_numbers(reducer, count, terms);
  adf_restore_traps(&traps);
  return result;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
static void join_branch(const ad_reducer *reducer, int64_t count, adf_terms terms,
                        ad_real *result) {
  ad_real left[AD_MAX_WIDTH], right[AD_MAX_WIDTH];
  int64_t half = adf_left_branch(count), rest = count - half;
  if (half > 1) join_branch(reducer, half, terms, left);
  if (rest > 1) join_branch(reducer, rest, adf_terms_from(terms, half), right);
  reducer->join(half > 1 ? left : adf_term(terms, 0), rest > 1 ? right : adf_term(terms, half),
                result, reducer->data);
}

void adf_join_tree(const ad_reducer *reducer, int64_t count, adf_terms terms, ad_real *result) {
  if (count > 1)
    join_branch(reducer, count, terms, result);
  else
    for (int k = 0; k < reducer->width; k++)
      result[k] = count == 1 ? adf_term(terms, 0)[k] : ad_constant(reducer->identity[k]);
}
