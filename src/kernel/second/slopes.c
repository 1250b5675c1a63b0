/* Expands a request into one that also writes the slopes. See second.h. */
#include "math/second/slopes.h"

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/graph/substitution.h"
#include "kernel/second/second.h"

/* A written array's handle, and one for its slopes that lasts for the request. */
typedef struct {
  adf_node *array, *slopes;
} twin;

typedef struct {
  adf_workspace *workspace;
  const adf_request *request;
  bool *is_taken;    /* by write: it is a max with a slope, and has its result */
  adf_node **values; /* by write */
  adf_node **slopes; /* by write, or null */
  adf_write *writes; /* of the new request */
  twin *twins;
  int twin_count;
} expansion;

static adf_node *twin_of(const expansion *e, const adf_node *array) {
  for (int k = 0; k < e->twin_count; k++)
    if (e->twins[k].array == array) return e->twins[k].slopes;
  return NULL;
}

/* The twin takes the slopes from a version that is about to go, so that it can store in place. */
static adf_node *add_twin(expansion *e, adf_node *array) {
  adf_node *slopes = twin_of(e, array);
  if (slopes) return slopes;
  adf_data *old = array->data, *data = old->slopes;
  if (!data)
    data = old->values ? adf_filled_data(e->workspace, adf_dense(old->shape), 0)
                       : adf_data_create(e->workspace, adf_dense(old->shape), ADF_FLOAT64);
  else if (adf_has_one_handle(old))
    old->slopes = NULL;
  else
    adf_data_add_reader(data);
  slopes = adf_array_node(e->workspace, data, 0, NULL);
  if (slopes) e->twins[e->twin_count++] = (twin){array, slopes};
  return slopes;
}

/* The element that a read names, in an array of the same shape. The handle may be null. */
static adf_node *same_element(adf_workspace *workspace, const adf_node *read, adf_node *handle,
                              adf_data *data) {
  adf_node *node = adf_node_create(workspace, ADF_NODE_READ, read->count, read->operands);
  if (!node) return NULL;
  adf_data_hold(node->data = data);
  node->array = handle;
  node->unproven = read->unproven;
  node->is_active = data->mode.id != 0;
  return node;
}

static adf_pair pair_of_leaf(const expansion *e, const adf_node *node) {
  adf_workspace *workspace = e->workspace;
  adf_pair pair = adf_unpaired(adf_operand_for(workspace, node));
  adf_node *slope = NULL, *handle = node->kind == ADF_NODE_READ ? twin_of(e, node->array) : NULL;
  if (handle) {
    slope = same_element(workspace, node, handle, handle->data);
  } else if (node->kind == ADF_NODE_READ && node->data->slopes) {
    slope = same_element(workspace, node, NULL, node->data->slopes);
  } else if (node->kind == ADF_NODE_SCALAR && node->directed) {
    const adf_pair parts = adf_split(workspace->tape, (ad_real){0, 1, node->directed});
    if (parts.has_slope) slope = adf_scalar_node(workspace, parts.slope);
  }
  if (slope) pair = (adf_pair){pair.base, adf_operand_for(workspace, slope), true};
  return pair;
}

/* What a random doubt is made from: a number that differs between calls and between points. Else it
 * is the doubt itself. */
static ad_real source_of_doubts(const expansion *e) {
  adf_workspace *workspace = e->workspace;
  const ad_real number = ad_constant(adf_doubt_of(workspace->tape));
  if (workspace->tape->doubt != ADF_DOUBT_RANDOM) return number;
  adf_node *position = adf_position_node(workspace, &e->request->axes);
  adf_node *count = ADF_UNCHECKED_NODE(workspace, add, position, adf_literal_node(workspace, 1));
  return adf_operand_for(
      workspace, ADF_UNCHECKED_NODE(workspace, mul, count, adf_scalar_node(workspace, number)));
}

/* Sines of different frequencies are independent, so no stencil of these sums to 0. */
static ad_real doubt_at(const adf_node *node, ad_real source) {
  if (source.id == 0) return source;
  return ad_add(2, ad_sin(ad_mul(source, sqrt(M_PI + node->term))));
}

static void pair_operation(adf_workspace *workspace, const adf_node *node, adf_pair *pairs,
                           ad_real doubts) {
  adf_pair x[AD_MAX_OPERANDS] = {0};
  bool has_slope = false;
  for (int k = 0; k < node->count && adf_carrying_operands(node); k++) {
    x[k] = pairs[node->operands[k]->term];
    has_slope |= x[k].has_slope && (adf_carrying_operands(node) >> k & 1);
  }
  if (!has_slope || workspace->status != AD_OK) return;
  const adf_pair z = pairs[node->term] = adf_apply_to_pairs(
      workspace->tape, node->operation, node->kind == ADF_NODE_PRIMITIVE ? &node->primitive : NULL,
      x, doubt_at(node, doubts));
  adf_check(workspace, adf_error_status(z.base.id));
  adf_check(workspace, adf_error_status(z.slope.id));
}

/* The steps of a recurrence pass slopes on through every one of its arrays. */
static void add_recurring_twins(expansion *e, int32_t count, adf_node *const *nodes) {
  const adf_request *request = e->request;
  bool is_directed = false;
  for (int32_t k = 0; k < count; k++) is_directed |= adf_is_directed_leaf(nodes[k]);
  for (int k = 0; k < request->write_count && is_directed; k++)
    if (request->writes[k].place) add_twin(e, request->writes[k].place->array);
}

void adf_adopt_nodes(adf_workspace *workspace, uint64_t first_serial) {
  for (size_t k = workspace->node_count;
       k > 0 && workspace->nodes[k - 1]->serial >= first_serial;) {
    adf_node *node = workspace->nodes[--k];
    node->is_exposed = false;
    if (node->kind == ADF_NODE_SCALAR) node->role = ADF_LITERAL_NUMBER;
  }
}

static void build_slopes(expansion *e, int32_t count, adf_node *const *nodes, adf_pair *pairs,
                         bool *is_needed) {
  adf_workspace *workspace = e->workspace;
  const int writes = e->request->write_count;
  for (int32_t k = 0; k < count; k++) nodes[k]->term = k, is_needed[k] = false;
  for (int k = 0; k < writes; k++)
    if (e->values[k]) is_needed[e->values[k]->term] = true;
  for (int32_t k = count - 1; k >= 0; k--)
    for (int n = 0; n < nodes[k]->count && is_needed[k]; n++)
      if (adf_carrying_operands(nodes[k]) >> n & 1) is_needed[nodes[k]->operands[n]->term] = true;

  if (e->request->order) add_recurring_twins(e, count, nodes);
  for (int32_t k = 0; k < count; k++)
    pairs[k] = is_needed[k] ? pair_of_leaf(e, nodes[k])
                            : adf_unpaired(adf_operand_for(workspace, nodes[k]));
  const ad_real doubts = source_of_doubts(e);
  const uint64_t first_serial = workspace->serials_used;
  for (int32_t k = 0; k < count; k++)
    if (is_needed[k]) pair_operation(workspace, nodes[k], pairs, doubts);
  for (int k = 0; k < writes; k++) {
    if (!e->values[k] || !pairs[e->values[k]->term].has_slope) continue;
    const adf_pair *pair = &pairs[e->values[k]->term];
    e->values[k] = adf_node_of_real(workspace, pair->base);
    e->slopes[k] = adf_node_of_real(workspace, pair->slope);
    if (e->slopes[k]) e->slopes[k]->fault = NULL; /* the value has the same */
  }
  adf_adopt_nodes(workspace, first_serial);
}

/* A plan may fuse a strong product into a sum, and which it fuses depends on the mode. A step that
 * is replayed must give the same bits in every mode, so its products are spelt out. */
static adf_node *spell_out_product(void *workspace, const adf_node *node, adf_node *const *x) {
  if (node->kind != ADF_NODE_OPERATION || node->operation != AD_DETAIL_OP_strong) return NULL;
  return ADF_UNCHECKED_NODE(
      workspace, choose, ADF_UNCHECKED_NODE(workspace, logical_and, x[0], x[1]),
      ADF_UNCHECKED_NODE(workspace, mul, x[0], x[1]), adf_literal_node(workspace, 0));
}

static void find_slopes(expansion *e) {
  adf_workspace *workspace = e->workspace;
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, e->request->write_count, e->values, false, &count);
  adf_pair *pairs = adf_workspace_take(workspace, (size_t)count, sizeof *pairs + sizeof(bool));
  if (pairs && workspace->status == AD_OK)
    build_slopes(e, count, nodes, pairs, (bool *)(pairs + count));
  adf_workspace_give(workspace, pairs);
  adf_workspace_give(workspace, nodes);
  if (workspace->is_replayed && workspace->status == AD_OK)
    adf_substitute(workspace, e->request->write_count, e->slopes, spell_out_product, workspace);
}

/* The writes of the slopes come after all the others, whose order stays. Returns how many there are
 * in all. */
static int list_writes(expansion *e) {
  const adf_write *given = e->request->writes;
  int count = 0;
  for (int k = 0; k < e->request->write_count; k++) {
    if (e->is_taken[k]) continue;
    e->writes[count] = given[k];
    e->writes[count++].value = e->values[k];
    if (given[k].place && (e->slopes[k] || given[k].place->data->slopes))
      add_twin(e, given[k].place->array);
  }
  for (int k = 0; k < e->request->write_count; k++) {
    const adf_node *place = given[k].place;
    adf_node *slopes = place ? twin_of(e, place->array) : NULL;
    if (!e->slopes[k] && !(slopes && given[k].code == ADF_ASSIGN)) continue;
    adf_write *write = &e->writes[count++];
    *write = (adf_write){.code = given[k].code,
                         .value = e->slopes[k] ? e->slopes[k] : adf_literal_node(e->workspace, 0),
                         .mask = given[k].mask};
    if (slopes) write->place = same_element(e->workspace, place, slopes, slopes->data);
    if (write->place) write->place->fault = place->fault;
  }
  return count;
}

static void report(const expansion *e, int count) {
  adf_write *given = e->request->writes;
  const adf_write *next = e->writes;
  for (int k = 0; k < e->request->write_count; k++) {
    if (e->is_taken[k]) continue;
    given[k].result = next->result;
    given[k].position = next->position;
    given[k].winners = next++->winners;
  }
  for (int k = 0; k < e->request->write_count; k++) {
    if (given[k].place || !e->slopes[k]) continue;
    while (next < e->writes + count - 1 && next->place) next++;
    given[k].result =
        adf_join(e->workspace->tape, &(adf_pair){given[k].result, next++->result, true});
    adf_check(e->workspace, adf_error_status(given[k].result.id));
  }
}

static void expand_and_run(expansion *e) {
  adf_workspace *workspace = e->workspace;
  adf_request request = *e->request;
  for (int k = 0; k < request.write_count; k++) {
    adf_write *write = &request.writes[k];
    e->is_taken[k] = write->code == ADF_TOTAL_MAX && adf_has_slope(workspace, write->value);
    if (e->is_taken[k]) adf_take_max_with_slope(workspace, &request, write);
    e->values[k] = e->is_taken[k] || write->code == ADF_RAISE ? NULL : write->value;
    e->slopes[k] = NULL;
  }
  find_slopes(e);
  if (workspace->status != AD_OK) return;
  for (int k = 0; k < request.write_count; k++)
    if (!e->values[k]) e->values[k] = request.writes[k].value;
  request.write_count = list_writes(e);
  request.writes = e->writes;
  if (request.write_count > 0 && workspace->status == AD_OK &&
      adf_run_undirected(workspace, request))
    report(e, request.write_count);
}

bool adf_run_with_slopes(adf_workspace *workspace, const adf_request *request) {
  const size_t count = (size_t)request->write_count;
  expansion e = {.workspace = workspace, .request = request};
  e.writes = adf_workspace_take(
      workspace, count, 2 * (sizeof(adf_write) + sizeof(adf_node *)) + sizeof(twin) + sizeof(bool));
  if (e.writes && workspace->status == AD_OK) {
    e.values = (adf_node **)(e.writes + 2 * count);
    e.slopes = e.values + count;
    e.twins = (twin *)(e.slopes + count);
    e.is_taken = (bool *)(e.twins + count);
    expand_and_run(&e);
  }
  for (const twin *t = e.twins; t && t < e.twins + e.twin_count; t++) {
    if (workspace->status == AD_OK) adf_data_add_reader(t->array->data->slopes = t->slopes->data);
    adf_node_release(workspace, t->slopes);
  }
  adf_workspace_give(workspace, e.writes);
  /* An ordinary run of a call that has failed leaves its error in the results and the handles. */
  return workspace->status == AD_OK || adf_run_undirected(workspace, *request);
}
