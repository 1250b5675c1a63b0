/* Arithmetic on indices. */
#include "kernel/graph/indices.h"

#include <inttypes.h>

#include "math/operations.h"
#include "tape/tracing.h"

static adf_node *checked(adf_workspace *workspace, adf_node *node) {
  if (!node || fmax(-node->bounds.low, node->bounds.high) <= (double)ADF_LARGEST_INDEX) return node;
  return adf_refuse(workspace, AD_ERROR_LIMIT,
                    "an index could lie anywhere from %g to %g; keep it within 2^50 of zero",
                    node->bounds.low, node->bounds.high);
}

adf_node *adf_shifted_node(adf_workspace *workspace, adf_node *node, int64_t distance) {
  if (distance == 0) return node;
  return ADF_NODE(workspace, add, node, adf_number_node(workspace, (double)distance));
}

adf_node *adf_scaled_node(adf_workspace *workspace, adf_node *node, int64_t factor) {
  if (factor == 1) return node;
  return ADF_NODE(workspace, mul, node, adf_number_node(workspace, (double)factor));
}

adf_node *adf_clamped_node(adf_workspace *workspace, adf_node *x, int64_t high) {
  x = ADF_UNCHECKED_NODE(workspace, max, x, adf_literal_node(workspace, 0));
  return ADF_UNCHECKED_NODE(workspace, min, x, adf_number_node(workspace, (double)high));
}

adf_node *adf_node_of_index(adf_workspace *workspace, ad_index index) {
  if (index.id == 0) return checked(workspace, adf_number_node(workspace, (double)index.offset));
  if (adf_is_stray(index.id)) return adf_faulty_node(workspace, 0);
  adf_node *node = adf_node_by_id(workspace, index.id, AD_DETAIL_KIND_NODE);
  return checked(workspace, adf_shifted_node(workspace, node, index.offset));
}

adf_visit adf_enter_by_indices(ad_index i, ad_index j, const char *caller) {
  return adf_enter_by_id(i.id == 0 || (adf_is_stray(i.id) && j.id) ? j.id : i.id, caller);
}

ad_index adf_index_of_node(adf_workspace *workspace, adf_node *node) {
  node = checked(workspace, node);
  if (workspace->status == AD_OK && node->kind == ADF_NODE_SCALAR)
    return node->fault ? adf_failed_index(AD_ERROR_RANGE) : adf_constant_index(node->scalar.value);
  return (ad_index){0, adf_expose(workspace, node)};
}

/* Ends a call that makes an index. */
static ad_index leave_with(const adf_visit *visit, adf_node *node) {
  ad_index index = adf_index_of_node(visit->workspace, node);
  adf_leave(visit);
  return index;
}

ad_index(ad_shift)(ad_index index, int64_t distance) {
  if (adf_is_error(index.id)) return index;
  if (!adf_fits_an_index(index.offset) || !adf_fits_an_index(distance) ||
      !adf_fits_an_index(index.offset + distance))
    return adf_failed_index(adf_fail(
        index.id ? adf_tape_of(index.id) : NULL, AD_ERROR_LIMIT,
        "ad_shift: a shift by %" PRId64 " does not keep the index within 2^50 of zero", distance));
  return (ad_index){index.offset + distance, index.id};
}

static ad_index combine(const char *caller, adf_index_function *self, int operation, ad_index i,
                        ad_index j) {
  if (adf_is_symbolic(i.id) || adf_is_symbolic(j.id)) return adf_tracing->combine(self, i, j);
  if (i.id == 0 && j.id == 0) {
    if (!adf_fits_an_index(i.offset) || !adf_fits_an_index(j.offset))
      return adf_failed_index(AD_ERROR_LIMIT);
    return adf_constant_index(
        adf_operation_at(operation)->value((double)i.offset, (double)j.offset, 0));
  }
  adf_visit visit = adf_enter_by_indices(i, j, caller);
  if (!visit.workspace) return adf_failed_index(visit.status);
  adf_node *operands[2];
  operands[0] = adf_node_of_index(visit.workspace, i);
  operands[1] = adf_node_of_index(visit.workspace, j);
  return leave_with(&visit, adf_operation_node(visit.workspace, operation, operands));
}

ad_index(ad_index_add)(ad_index i, ad_index j) {
  return combine("ad_index_add", ad_index_add, AD_DETAIL_OP_add, i, j);
}

ad_index(ad_index_sub)(ad_index i, ad_index j) {
  return combine("ad_index_sub", ad_index_sub, AD_DETAIL_OP_sub, i, j);
}

ad_index(ad_index_mul)(ad_index i, ad_index j) {
  return combine("ad_index_mul", ad_index_mul, AD_DETAIL_OP_mul, i, j);
}

ad_index(ad_index_min)(ad_index i, ad_index j) {
  return combine("ad_index_min", ad_index_min, AD_DETAIL_OP_min, i, j);
}

ad_index(ad_index_max)(ad_index i, ad_index j) {
  return combine("ad_index_max", ad_index_max, AD_DETAIL_OP_max, i, j);
}

adf_node *adf_wrap_node(adf_workspace *workspace, adf_node *index, int64_t period) {
  if (!index || (index->bounds.low >= 0 && index->bounds.high < (double)period)) return index;
  adf_node *node = adf_node_create(workspace, ADF_NODE_WRAP, 1, &index);
  if (!node) return NULL;
  node->extent = period;
  node->bounds = (adf_interval){0, (double)(period - 1)};
  node->fault = index->fault;
  return node;
}

static ad_index divide(const char *caller, ad_index index, int64_t divisor, bool remainder) {
  bool good_divisor = divisor > 0 && adf_fits_an_index(divisor);
  ad_status refusal = divisor > 0 ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT;
  if (index.id == 0) {
    if (!good_divisor) return adf_failed_index(refusal);
    if (!adf_fits_an_index(index.offset)) return adf_failed_index(AD_ERROR_LIMIT);
    int64_t rest = (index.offset % divisor + divisor) % divisor;
    return (ad_index){remainder ? rest : (index.offset - rest) / divisor, 0};
  }
  if (adf_is_symbolic(index.id) && good_divisor)
    return adf_tracing->combine(remainder ? adf_wrap_by_index : adf_div_by_index, index,
                                (ad_index){divisor, 0});
  adf_visit visit = adf_enter_by_id(index.id, caller);
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return adf_failed_index(visit.status);
  if (!good_divisor)
    adf_refuse(workspace, refusal, "the divisor must be 1 to 2^50, not %" PRId64, divisor);
  adf_node *node = adf_node_of_index(workspace, index);
  if (remainder) return leave_with(&visit, adf_wrap_node(workspace, node, divisor));
  node = ADF_NODE(workspace, div, node, adf_number_node(workspace, (double)divisor));
  return leave_with(&visit, ADF_NODE(workspace, floor, node));
}

ad_index(ad_wrap)(ad_index index, int64_t period) { return divide("ad_wrap", index, period, true); }

ad_index(ad_index_div)(ad_index index, int64_t divisor) {
  return divide("ad_index_div", index, divisor, false);
}

ad_index adf_wrap_by_index(ad_index index, ad_index period) {
  return ad_wrap(index, period.offset);
}

ad_index adf_div_by_index(ad_index index, ad_index divisor) {
  return ad_index_div(index, divisor.offset);
}

ad_index(ad_index_select)(ad_real condition, ad_index i, ad_index j) {
  if (adf_is_symbolic(condition.id)) return adf_tracing->select(condition, i, j);
  uint64_t id = condition.id;
  if (!ad_detail_is_special(id) || adf_is_traced(id)) {
    /* As in ad_select, the result depends on the ranges of both arms. */
    id = (condition.value != 0 ? j : i).id;
    if (!ad_detail_may_have_ranges(id) || adf_tracing) return condition.value != 0 ? i : j;
    condition = ad_constant(condition.value);
  }
  adf_visit visit = adf_enter_by_id(id, "ad_index_select");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return adf_failed_index(visit.status);
  return leave_with(&visit,
                    ADF_NODE(workspace, choose, adf_node_of_real(workspace, condition),
                             adf_node_of_index(workspace, i), adf_node_of_index(workspace, j)));
}

static ad_index index_of_whole(const char *caller, ad_real x) {
  if (adf_is_symbolic(x.id)) return adf_tracing->index_of_whole(x);
  const double limit = (double)ADF_MAX_ELEMENTS;
  ad_real whole =
      ad_detail_linearized(ad_fmin(ad_fmax(x, -limit), limit), ad_constant(0.0), ad_constant(0.0));
  if (adf_is_stray(x.id)) return adf_failed_index(AD_ERROR_RANGE);
  if (!ad_detail_is_special(whole.id)) return adf_constant_index(whole.value);
  adf_visit visit = adf_enter_by_id(whole.id, caller);
  if (!visit.workspace) return adf_failed_index(visit.status);
  adf_node *node = adf_node_of_real(visit.workspace, whole);
  if (node) node->bounds = (adf_interval){-limit, limit};
  return leave_with(&visit, node);
}

ad_index ad_index_floor(ad_real x) { return index_of_whole("ad_index_floor", ad_floor(x)); }

/* Adding 0 turns -0 into 0. */
ad_index ad_index_trunc(ad_real x) {
  return index_of_whole("ad_index_trunc", ad_add(ad_trunc(x), 0.0));
}

ad_real(ad_index_value)(ad_index index) {
  if (index.id == 0) return ad_constant((double)index.offset);
  if (adf_tracing) return adf_tracing->value_of_index(index);
  adf_visit visit = adf_enter_by_id(index.id, "ad_index_value");
  if (!visit.workspace)
    return adf_is_error(index.id) ? (ad_real){NAN, 1, index.id} : adf_failed_real(visit.status);
  ad_real value = adf_real_of_node(visit.workspace, adf_node_of_index(visit.workspace, index));
  adf_leave(&visit);
  return value;
}

ad_status ad_index_status(ad_index index) {
  if (index.id == 0) return AD_OK;
  adf_visit visit = adf_enter_by_id(index.id, "ad_index_status");
  if (visit.workspace) adf_node_by_id(visit.workspace, index.id, AD_DETAIL_KIND_NODE);
  return adf_leave(&visit);
}
