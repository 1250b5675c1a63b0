/* The Jacobian of a small function at each point of a kernel, as more nodes. The partials of its
 * operations are built once, and multiplied out along each row or each column. */
#include <adfold/sparse.h>

#include "kernel/graph/indices.h"
#include "kernel/second/second.h"
#include "math/second/partials.h"

enum { MOST_SIDES = 1 << 12 };

/* The partial of one node by another, both by their places in the list. */
typedef struct {
  int32_t operand, result;
  adf_node *partial;
} edge;

typedef struct {
  adf_workspace *workspace;
  int n, m;
  adf_node **inputs, **results, *one;
  int32_t count, edge_count;
  adf_node **nodes;
  adf_node **sums; /* by node; null is 0 */
  edge *edges;     /* in the order of their results */
} block;

/* Each input is a node of its own, so that it counts as independent of all else. It passes for
 * active while f runs, since an operation on a passive node may leave its derivative out. */
static void make_inputs(block *b, const ad_real *x, ad_real *inputs) {
  for (int k = 0; k < b->n; k++) {
    b->inputs[k] = ADF_NODE(b->workspace, mul, adf_node_of_operand(b->workspace, x[k]), b->one);
    inputs[k] = adf_real_of_node(b->workspace, b->inputs[k]);
    if (b->inputs[k]) b->inputs[k]->is_active = true;
  }
}

/* Goes over the nodes that f has made. None has been collected, since its calls were nested. */
static void review_nodes(adf_workspace *workspace, size_t first) {
  for (size_t k = first; k < workspace->node_count; k++) {
    adf_node *node = workspace->nodes[k];
    if (node->is_evaluated || node->kind >= ADF_NODE_ARRAY)
      adf_refuse(workspace, AD_ERROR_UNSUPPORTED,
                 "the function runs a kernel or makes an array; do that before the call, and write "
                 "a sum over its inputs as a C loop");
    if (!adf_carrying_operands(node)) continue;
    node->is_active = false;
    for (int n = 0; n < node->count; n++)
      node->is_active |= node->operands[n]->is_active && (adf_carrying_operands(node) >> n & 1);
  }
}

static void take_results(block *b, const ad_real *y) {
  for (int k = 0; k < b->m; k++) {
    if (y[k].id == ADF_UNWRITTEN.id)
      adf_refuse(b->workspace, AD_ERROR_CALLBACK, "the function did not write result %d", k);
    b->results[k] = adf_node_of_operand(b->workspace, y[k]);
    if (b->results[k] && b->results[k]->is_active)
      adf_refuse(b->workspace, AD_ERROR_UNSUPPORTED,
                 "result %d carries a derivative, and a block cannot; use constant arrays, or "
                 "ad_stop_derivative",
                 k);
  }
}

static ad_real partial_of(adf_workspace *workspace, const adf_node *node, int operand) {
  ad_real x[AD_MAX_OPERANDS] = {0};
  for (int k = 0; k < node->count; k++) x[k] = adf_operand_for(workspace, node->operands[k]);
  if (node->kind == ADF_NODE_PRIMITIVE)
    return adf_primitive_partial(workspace->tape, &node->primitive, operand, x);
  if (node->operation == AD_DETAIL_OP_linearized) return x[1];
  if (node->operation == AD_DETAIL_OP_choose)
    return ADF_APPLY(choose, x[0], ad_constant(operand == 1), ad_constant(operand == 2));
  const ad_real z = adf_operand_for(workspace, node);
  if (adf_operation_at(node->operation)->picks && operand == 1)
    return ADF_APPLY(sub, ad_constant(1.0), adf_partial(node->operation, 0, x, z));
  return adf_partial(node->operation, operand, x, z);
}

/* Meanwhile, a sum marks each node that an input reaches. */
static void find_edges(block *b) {
  for (int k = 0; k < b->n; k++) b->inputs[k]->term = b->count; /* a spare place, if it is unused */
  for (int32_t k = 0; k < b->count; k++) b->nodes[k]->term = k, b->sums[k] = NULL;
  for (int k = 0; k < b->n; k++) b->sums[b->inputs[k]->term] = b->one;
  for (int32_t k = 0; k < b->count; k++) {
    const adf_node *node = b->nodes[k];
    for (int n = 0; n < node->count; n++) {
      if (!(adf_carrying_operands(node) >> n & 1) || !b->sums[node->operands[n]->term]) continue;
      const ad_real partial = partial_of(b->workspace, node, n);
      const bool is_one = partial.id == 0 && partial.value == 1;
      b->edges[b->edge_count++] = (edge){node->operands[n]->term, k,
                                         is_one ? b->one : adf_node_of_real(b->workspace, partial)};
      b->sums[k] = b->one;
    }
  }
}

static void spread_from(block *b, const adf_node *seed, bool is_forward) {
  for (int32_t k = 0; k <= b->count; k++) b->sums[k] = NULL;
  if (seed->term < b->count) b->sums[seed->term] = b->one;
  for (int32_t k = 0; k < b->edge_count; k++) {
    const edge *e = &b->edges[is_forward ? k : b->edge_count - 1 - k];
    adf_node *from = b->sums[is_forward ? e->operand : e->result];
    adf_node **to = &b->sums[is_forward ? e->result : e->operand];
    if (!from) continue;
    adf_node *term = from == b->one ? e->partial
                     : e->partial == b->one
                         ? from
                         : ADF_UNCHECKED_NODE(b->workspace, strong, from, e->partial);
    *to = *to ? ADF_UNCHECKED_NODE(b->workspace, add, *to, term) : term;
  }
}

/* An entry is out of range where its result is, and not in the arms that are not taken. */
static ad_real entry_of(const block *b, adf_node *sum, const adf_node *result) {
  if (sum && sum->fault != result->fault) {
    sum = ADF_UNCHECKED_NODE(b->workspace, mul, sum, b->one);
    if (sum) sum->fault = result->fault;
  }
  return sum ? adf_real_of_node(b->workspace, sum) : ad_constant(0.0);
}

static void multiply_out(block *b, ad_real *jacobian) {
  const bool is_forward = b->n < b->m;
  for (int pass = 0; pass < (is_forward ? b->n : b->m) && b->workspace->status == AD_OK; pass++) {
    spread_from(b, is_forward ? b->inputs[pass] : b->results[pass], is_forward);
    for (int k = 0; k < (is_forward ? b->m : b->n); k++) {
      const int row = is_forward ? k : pass, column = is_forward ? pass : k;
      const adf_node *end = is_forward ? b->results[row] : b->inputs[column];
      jacobian[row * b->n + column] = entry_of(b, b->sums[end->term], b->results[row]);
    }
  }
}

static void differentiate(block *b, ad_real *jacobian) {
  adf_workspace *workspace = b->workspace;
  b->nodes = adf_nodes_under(workspace, b->m, b->results, false, &b->count);
  size_t operands = 0;
  for (int32_t k = 0; k < b->count; k++) operands += b->nodes[k]->count;
  b->sums = adf_workspace_take(workspace, (size_t)b->count + 1, sizeof(adf_node *));
  b->edges = adf_workspace_take(workspace, operands + 1, sizeof *b->edges);
  if (b->sums && b->edges) {
    const uint64_t first_serial = workspace->serials_used;
    find_edges(b);
    adf_adopt_nodes(workspace, first_serial);
    multiply_out(b, jacobian);
  }
  adf_workspace_give(workspace, b->edges);
  adf_workspace_give(workspace, b->sums);
  adf_workspace_give(workspace, b->nodes);
}

static void run(block *b, ad_vector_function f, const ad_real *x, ad_real *y, ad_real *jacobian,
                void *data) {
  adf_workspace *workspace = b->workspace;
  const size_t sides = (size_t)b->n + (size_t)b->m, first = workspace->node_count;
  ad_real *reals = adf_workspace_take(workspace, sides, sizeof *reals + sizeof(adf_node *));
  if (!reals) return;
  b->inputs = (adf_node **)(reals + sides);
  b->results = b->inputs + b->n;
  b->one = adf_literal_node(workspace, 1);
  make_inputs(b, x, reals);
  ad_real *results = reals + b->n;
  for (int k = 0; k < b->m; k++) results[k] = ADF_UNWRITTEN;
  if (workspace->status == AD_OK) f(workspace->tape, b->n, reals, b->m, results, data);
  review_nodes(workspace, first);
  take_results(b, results);
  if (workspace->status == AD_OK) differentiate(b, jacobian);
  for (int k = 0; k < b->m && y; k++) y[k] = results[k];
  adf_workspace_give(workspace, reals);
}

ad_status ad_point_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const ad_real *x,
                            int64_t m, ad_real *y, ad_real *jacobian, void *data) {
  const adf_visit visit = adf_enter(tape, __func__);
  const bool fits = n > 0 && n <= MOST_SIDES && m > 0 && m <= MOST_SIDES;
  if (visit.workspace && !fits)
    adf_refuse(visit.workspace, n > 0 && m > 0 ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
               "a block has from 1 to %d rows and columns; for more, use ad_sparse_jacobian",
               MOST_SIDES);
  else if (visit.workspace && (!f || !x || !jacobian))
    adf_refuse(visit.workspace, AD_ERROR_ARGUMENT, "the function, its inputs or the block is null");
  else if (visit.workspace)
    run(&(block){.workspace = visit.workspace, .n = (int)n, .m = (int)m}, f, x, y, jacobian, data);
  const ad_status status = adf_leave(&visit);
  if (status == AD_OK || !fits) return status;
  for (int64_t k = 0; k < m && y; k++) y[k] = adf_failed_real(status);
  for (int64_t k = 0; k < m * n && jacobian; k++) jacobian[k] = adf_failed_real(status);
  return status;
}
