/* Turns a sum of products of two expressions into one of two arrays. Each factor is then computed
 * once, and not again for every counter of the axes that it lacks. */
#include "kernel/graph/indices.h"
#include "kernel/rewrites/rewrites.h"

enum { SHORTEST_SIDE = 4, FEWEST_POINTS = 1 << 17, MOST_STEPS = 16 };

/* A stored factor may be only so many times as large as the result, or as an array that it reads.
 */
enum { MOST_GROWTH = 4 };

typedef struct {
  adf_node *node;
  adf_survey survey;
  bool is_stored;
} factor;

// NOLINTNEXTLINE(misc-no-recursion): `steps` bounds the depth
static bool is_affine(const adf_node *index, int *steps) {
  if (index->kind != ADF_NODE_OPERATION)
    return index->kind == ADF_NODE_AXIS || index->kind == ADF_NODE_SCALAR;
  adf_node *const *x = index->operands;
  bool is_linear = index->operation == AD_DETAIL_OP_add || index->operation == AD_DETAIL_OP_sub ||
                   (index->operation == AD_DETAIL_OP_mul &&
                    (x[0]->kind == ADF_NODE_SCALAR || x[1]->kind == ADF_NODE_SCALAR));
  return is_linear && --*steps >= 0 && is_affine(x[0], steps) && is_affine(x[1], steps);
}

static bool is_plain_read(const adf_node *node) {
  bool is_plain = node->kind == ADF_NODE_READ && node->data->type == ADF_FLOAT64;
  for (int d = 0; d < node->count && is_plain; d++)
    is_plain = is_affine(node->operands[d], &(int){MOST_STEPS});
  return is_plain;
}

static factor factor_of(const adf_grouping *grouping, adf_node *node) {
  return (factor){node, adf_survey_of(grouping, node), !is_plain_read(node)};
}

static bool is_affordable(const adf_grouping *grouping, const factor *f) {
  int64_t elements = adf_points_in(grouping, f->survey.axes) / MOST_GROWTH;
  return !f->is_stored || elements <= f->survey.largest_array ||
         elements <= adf_points_in(grouping, adf_free_set(grouping));
}

static bool pays(const adf_grouping *grouping, const factor *f) {
  bool is_large = adf_points_in(grouping, adf_folded_set(grouping)) >= SHORTEST_SIDE;
  for (int k = 0; k < 2; k++) {
    unsigned own = adf_free_set(grouping) & f[k].survey.axes & ~f[1 - k].survey.axes;
    if (own == 0) return false;
    is_large &= adf_points_in(grouping, own) >= SHORTEST_SIDE && is_affordable(grouping, &f[k]);
  }
  return adf_takes_rewrite(grouping->workspace, is_large);
}

/* Moves a ragged axis's mask into the first factor, as in a triangular matrix. False unless there
 * is one such axis at most, and its mask fits one factor and not the other. */
static bool absorb_mask(const adf_grouping *grouping, factor *f, bool *is_masked) {
  adf_workspace *workspace = grouping->workspace;
  int ragged = 0;
  for (int d = 0; d < grouping->axes.rank; d++) ragged += grouping->axes.at[d]->count > 0;
  *is_masked = ragged > 0;
  if (ragged != 1) return ragged == 0;
  adf_node *mask = adf_axes_mask(workspace, &grouping->axes);
  unsigned axes = adf_survey_of(grouping, mask).axes;
  bool fits[] = {(axes & ~f[0].survey.axes) == 0, (axes & ~f[1].survey.axes) == 0};
  if (!mask || fits[0] == fits[1]) return false;
  factor masked = f[fits[1]];
  f[1] = f[fits[0]];
  f[0] = (factor){
      ADF_UNCHECKED_NODE(workspace, choose, mask, masked.node, adf_literal_node(workspace, 0)),
      masked.survey, true};
  return true;
}

/* The zeros of a masked factor hide the other's padding only where that is finite. So this can test
 * it, and then returns false if it is not. */
static bool store(const adf_grouping *grouping, factor *f, bool must_be_finite) {
  adf_workspace *workspace = grouping->workspace;
  adf_write writes[2];
  adf_request request = {
      .axes = adf_axes_in(grouping, f->survey.axes), .writes = writes, .fills_padding = true};
  int64_t extents[ADF_MAX_AXES];
  for (int d = 0; d < request.axes.rank; d++) extents[d] = request.axes.at[d]->extent;
  if (must_be_finite) {
    adf_node *zero = ADF_NODE(workspace, sub, f->node, f->node);
    writes[request.write_count++] =
        (adf_write){.code = ADF_TOTAL_SUM, .value = ADF_NODE(workspace, not_equal, zero, zero)};
  }
  adf_node *array =
      f->is_stored ? adf_temporary(workspace, request.axes.rank, extents, NULL, NULL) : NULL;
  if (array)
    writes[request.write_count++] =
        (adf_write){.code = ADF_ASSIGN,
                    .value = f->node,
                    .place = adf_read_node(workspace, array, request.axes.at, NULL)};
  if (request.write_count > 0 && workspace->status == AD_OK) adf_run(workspace, &request);
  if (array) f->node = adf_read_node(workspace, array, request.axes.at, NULL);
  return workspace->status == AD_OK && (!must_be_finite || writes[0].result.value == 0);
}

/* A factor may be data less a centre, as in x[i][c] - mean[k][c]. The centre's adjoint would take a
 * product as large as the sum, and an array as large as the factor. But the centre does not depend
 * on i, so its derivative can pass through a small sum of its own. This makes the factor passive,
 * and returns the signed centre. Null if the factor has no such form. */
static adf_node *take_centre(const adf_grouping *grouping, factor *f, const factor *other) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *const *x = f->node->operands;
  const bool subtracts = f->node->operation == AD_DETAIL_OP_sub;
  if (f->node->kind != ADF_NODE_OPERATION ||
      (!subtracts && f->node->operation != AD_DETAIL_OP_add) ||
      x[0]->is_active == x[1]->is_active || adf_has_directed(workspace->tape))
    return NULL;
  const int side = x[1]->is_active;
  adf_axes axes = {0};
  adf_add_free_axes(workspace, &axes, x[side]);
  for (int d = 0; d < grouping->free_count; d++)
    if (!(other->survey.axes >> d & 1) && adf_find_axis(&axes, grouping->axes.at[d]) != ADF_NONE)
      return NULL;
  f->node = adf_passive_node(workspace, f->node);
  return subtracts && side == 1 ? ADF_NODE(workspace, neg, x[side]) : x[side];
}

/* The sum of a centre times the other factor, over the groups of that factor. */
static adf_node *sum_with_centre(const adf_grouping *grouping, adf_node *centre,
                                 const factor *other) {
  adf_workspace *workspace = grouping->workspace;
  adf_grouping small = *grouping;
  small.axes = adf_axes_in(grouping, other->survey.axes | adf_folded_set(grouping));
  small.rank = small.free_count = small.axes.rank - (grouping->axes.rank - grouping->free_count);
  for (int d = 0; d < small.rank; d++) {
    small.indices[d] = small.axes.at[d];
    small.extents[d] = small.axes.at[d]->extent;
  }
  return adf_group_sum(&small,
                       ADF_NODE(workspace, mul, adf_passive_node(workspace, other->node), centre));
}

bool adf_store_factors(const adf_grouping *grouping, adf_node **term, adf_node **rest) {
  adf_workspace *workspace = grouping->workspace;
  const adf_node *product = *term;
  if (product->kind != ADF_NODE_OPERATION || product->operation != AD_DETAIL_OP_mul ||
      product->fault || grouping->free_count < 2 ||
      !adf_takes_rewrite(workspace, adf_axes_points(workspace, &grouping->axes) >= FEWEST_POINTS))
    return false;
  factor f[] = {factor_of(grouping, product->operands[0]),
                factor_of(grouping, product->operands[1])};
  bool is_masked;
  if (!absorb_mask(grouping, f, &is_masked) || !pays(grouping, f) ||
      (is_masked && !adf_can_afford_a_wait(grouping)))
    return false;
  int centred = 1;
  adf_node *centre = take_centre(grouping, &f[1], &f[0]);
  if (!centre) centre = take_centre(grouping, &f[centred = 0], &f[1]);
  if (!store(grouping, &f[1], is_masked) || !store(grouping, &f[0], false)) return false;
  if (centre) *rest = sum_with_centre(grouping, centre, &f[1 - centred]);
  *term = ADF_NODE(workspace, mul, f[0].node, f[1].node);
  return true;
}
