/* Turns partials into statements, tangents and entries. */
#include "reducers/arrays/linear.h"

#include <adfold/operations.h>

#include "reducers/builtin.h"
#include "tape/origins/origins.h"

/* A max's losers come here. With a partial of 0 they still count in a pattern. */
static __attribute__((noinline)) ad_real add_directed(ad_real sum, double partial, ad_real x) {
  const ad_real term = adf_linearized(ad_constant(0.0), ad_constant(partial), x);
  return adf_linearized(ad_constant(sum.value), ad_constant(1.0), (ad_add)(sum, term));
}

ad_real adf_add_derivative(ad_real sum, double partial, ad_real x) {
  if (x.id == 0 || adf_is_error(sum.id)) return sum;
  if (AD_DETAIL_UNLIKELY(adf_is_directed(sum.id) || adf_is_directed(x.id)))
    return add_directed(sum, partial, x);
  if (ad_detail_is_special(x.id)) {
    if (adf_is_traced(x.id)) return adf_trace_accumulate(sum, partial, x);
    ad_real failed = (ad_add)((ad_real){0, sum.scale, sum.id}, x); /* tells the tape of `sum` */
    return (ad_real){sum.value, failed.scale, failed.id};
  }
  ad_real term = ad_detail_follow(0, x, partial);
  if (term.scale == 0 || sum.scale == 0) {
    bool follows_sum = term.scale == 0;
    if (sum.id != 0) return ad_detail_pick(sum.value, sum, term, follows_sum);
    return (ad_real){sum.value, term.scale, term.id};
  }
  return ad_detail_combine(sum.value, sum, 1, term, 1);
}

double adf_tangent_of(int64_t count, adf_terms terms, const double *partials) {
  double tangent = 0;
  for (int64_t k = 0; k < count; k++) {
    const ad_real *term = adf_term(terms, k);
    if (term->id != 0) tangent += ad_detail_strong(term->scale, partials[k]);
  }
  return tangent;
}

typedef struct {
  adf_entry *entry;
  const ad_real *x;
  const double *partials;
} binding;

static bool bind_tile(int64_t tile, void *data) {
  const binding *b = data;
  int64_t first = tile * ADF_ENTRY_TILE;
  adf_entry_bind(b->entry, tile, b->x + first, b->partials ? b->partials + first : NULL);
  return true;
}

static void push_to_one_output(const adf_entry *entry, double *tangents) {
  double slope = 0;
  for (int64_t k = 0; k < entry->input_count; k++)
    if (entry->scales[k] != 0)
      slope =
          adf_net_slope(slope, adf_slope_through(entry->scales[k], tangents[entry->indices[k]]));
  tangents[entry->first_output] = slope;
}

ad_status adf_linear_entry(const adf_call *call, const adf_linear_rules *rules, size_t data_bytes,
                           int64_t count, adf_entry **entry) {
  ad_external function = {
      .size = sizeof function,
      .name = call->caller,
      .reverse = rules->reverse,
      .flags = count < 2 * ADF_GRAIN || adf_in_loop() ? AD_EXTERNAL_THREAD_SAFE : 0};
  ad_status status = adf_entry_create(call->tape, &function, NULL, count, entry);
  if (status != AD_OK) return status;
  (*entry)->batch_rules = &rules->batches;
  bool selects = call->reducer.detail && call->reducer.detail->selects;
  if (rules == &adf_rules_of_one_sum && (!selects || count == 1))
    (*entry)->push_tangents = push_to_one_output;
  else
    (*entry)->gives_extremes = selects;
  if (data_bytes == 0) return AD_OK;
  (*entry)->data = adf_lane_allocate((*entry)->lane, data_bytes, 1);
  return (*entry)->data ? AD_OK : adf_note(call->tape, AD_ERROR_MEMORY);
}

ad_status adf_linear_commit(adf_entry *entry, const ad_real *x, const double *partials,
                            int64_t output_count) {
  binding b = {entry, x, partials};
  int64_t count = entry->input_count, tiles = adf_pieces(count, ADF_ENTRY_TILE);
  if (tiles == 1)
    bind_tile(0, &b);
  else
    adf_run_tasks(adf_threads(entry->lane->front.tape, count / ADF_GRAIN), tiles, bind_tile, &b);
  return adf_entry_commit(entry, output_count);
}

static ad_status reverse_to_all(ad_sweep *sweep, void *data) {
  (void)data;
  adf_add_to_all_inputs(sweep, *adf_output_adjoints(sweep));
  return AD_OK;
}

static ad_status push_to_sum(const adf_entry *entry, adf_batch *batch) {
  adf_bundle sum = {{0}};
  for (int64_t k = 0; k < entry->input_count; k++) adf_add_input_tangents(batch, entry, k, &sum);
  *adf_output_bundle(batch, entry, 0) = sum;
  return AD_OK;
}

static ad_status pull_to_all(const adf_entry *entry, adf_batch *batch) {
  const adf_bundle seeds = *adf_output_bundle(batch, entry, 0);
  for (int64_t k = 0; k < entry->input_count; k++) adf_add_input_adjoints(batch, entry, k, &seeds);
  return AD_OK;
}

const adf_linear_rules adf_rules_of_one_sum = {reverse_to_all,
                                               {push_to_sum, pull_to_all, NULL, true}};
