/* Finds what each of a request's results depends on. The executor writes out which element each
 * read and each store names, and the host follows those. No number of the kernel's own is needed.
 */
#include <string.h>

#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/second/second.h"
#include "math/second/patterns.h"

/* A node that changes with the inputs, even if only in jumps, is said to vary. */
typedef struct {
  bool varies, is_needed;
  const adf_dependence *source; /* of a read */
  /* By point: a read's element, or -1; or the condition of a select, if that does not vary. */
  double *column;
} entry;

typedef struct {
  adf_dependence *elements; /* of its array's next version; null for a total, or if none varies */
  bool owns_elements, may_be_masked, varies;
  double *column; /* by point: its element, or 0 for a total, and -1 where it is masked for sure */
  adf_dependence total;
} outlet;

typedef struct {
  adf_workspace *workspace;
  const adf_request *request;
  int64_t points;
  int32_t count;
  adf_node **nodes;
  entry *entries;
  adf_dependence *at_point; /* by node */
  outlet *outlets;          /* by write */
} walk;

/* The write that first names an array, or ADF_NONE. */
static int first_store_to(const adf_request *request, const adf_node *array) {
  for (int k = 0; k < request->write_count && array; k++)
    if (request->writes[k].place && request->writes[k].place->array == array) return k;
  return ADF_NONE;
}

static bool varies(const walk *w, const adf_node *node) {
  return node && w->entries[node->term].varies;
}

static void number_nodes(const walk *w) {
  for (int32_t k = 0; k < w->count; k++) w->nodes[k]->term = k;
}

/* A partial that `linearized` was given has a part in the curvature. */
static unsigned needed_operands(const adf_node *node) {
  const bool has_partial =
      node->kind == ADF_NODE_OPERATION && node->operation == AD_DETAIL_OP_linearized;
  return adf_carrying_operands(node) | (has_partial ? 2 : 0);
}

/* False if the request has nothing to do with the inputs. */
static bool classify(const walk *w) {
  const adf_request *request = w->request;
  bool is_directed = false;
  number_nodes(w);
  for (int32_t k = 0; k < w->count; k++) is_directed |= adf_is_directed_leaf(w->nodes[k]);
  for (int32_t k = 0; k < w->count && is_directed; k++) {
    const adf_node *node = w->nodes[k];
    const bool recurs = request->order && node->kind == ADF_NODE_READ &&
                        first_store_to(request, node->array) != ADF_NONE;
    w->entries[k].varies = recurs || adf_is_directed_leaf(node);
    for (int n = 0; n < node->count && node->kind != ADF_NODE_AXIS; n++)
      w->entries[k].varies |= varies(w, node->operands[n]);
  }
  for (int k = 0; k < request->write_count; k++) {
    w->entries[request->writes[k].value->term].is_needed = varies(w, request->writes[k].value);
    is_directed |= request->writes[k].place && request->writes[k].place->data->dependences;
  }
  for (int32_t k = w->count - 1; k >= 0; k--)
    for (int n = 0; n < w->nodes[k]->count && w->entries[k].is_needed; n++)
      if (needed_operands(w->nodes[k]) >> n & 1 && varies(w, w->nodes[k]->operands[n]))
        w->entries[w->nodes[k]->operands[n]->term].is_needed = true;
  return is_directed;
}

/* The numbers of a node at every point, on the host. */
static double *column_of(const walk *w, adf_node *value) {
  adf_workspace *workspace = w->workspace;
  adf_node *array = adf_temporary(workspace, 1, &w->points, NULL, NULL);
  adf_node *position = adf_position_node(workspace, &w->request->axes);
  adf_write write = {.code = ADF_ASSIGN,
                     .value = adf_passive_node(workspace, value),
                     .place = adf_read_node(workspace, array, &position, NULL)};
  const adf_request request = {.axes = w->request->axes,
                               .write_count = 1,
                               .writes = &write,
                               .fills_padding = true,
                               .ignores_faults = true};
  double *column = adf_run_undirected(workspace, request)
                       ? adf_workspace_take(workspace, (size_t)w->points, sizeof *column)
                       : NULL;
  if (column) adf_read_values(array->data, column);
  if (array) adf_node_release(workspace, array);
  number_nodes(w);
  return column;
}

/* The row-major position of the element that a read, which may be null, names where a mask, which
 * may be too, is true. It is -1 elsewhere. */
static double *positions_of(const walk *w, const adf_node *read, adf_node *mask) {
  adf_workspace *workspace = w->workspace;
  adf_node *zero = adf_literal_node(workspace, 0), *position = zero;
  for (int d = 0; read && d < read->count; d++) {
    adf_node *index = read->operands[d];
    adf_node *extent = adf_number_node(workspace, (double)read->data->shape.extents[d]);
    position = ADF_NODE(workspace, add, ADF_NODE(workspace, mul, position, extent), index);
    if (read->unproven >> d & 1)
      mask = adf_both_masks(
          workspace, mask,
          ADF_NODE(workspace, logical_and, ADF_NODE(workspace, greater_equal, index, zero),
                   ADF_NODE(workspace, less, index, extent)));
  }
  if (mask) position = ADF_NODE(workspace, choose, mask, position, adf_literal_node(workspace, -1));
  return column_of(w, position);
}

static bool is_read(const walk *w, const adf_data *data) {
  for (int32_t k = 0; k < w->count; k++)
    if (w->nodes[k]->kind == ADF_NODE_READ && w->nodes[k]->data == data) return true;
  return false;
}

/* The next version starts as the old one, whose list it takes over if nothing else needs that. */
static adf_dependence *next_elements(const walk *w, adf_data *old) {
  adf_dependence *elements = old->dependences;
  if (elements && adf_has_one_handle(old) && !is_read(w, old)) {
    old->dependences = NULL;
    return elements;
  }
  const size_t bytes = (size_t)old->size * sizeof *elements;
  elements = adf_workspace_take(w->workspace, bytes, 1);
  if (!elements) return NULL;
  return old->dependences ? memcpy(elements, old->dependences, bytes) : memset(elements, 0, bytes);
}

static void open_outlets(const walk *w) {
  adf_workspace *workspace = w->workspace;
  const adf_request *request = w->request;
  for (int k = 0; k < request->write_count && workspace->status == AD_OK; k++) {
    const adf_node *place = request->writes[k].place;
    outlet *o = &w->outlets[k];
    const int first = place ? first_store_to(request, place->array) : ADF_NONE;
    o->owns_elements = first == k;
    if (place)
      o->elements = first == k ? next_elements(w, place->data) : w->outlets[first].elements;
    adf_node *masks[] = {request->mask, request->writes[k].mask};
    adf_node *live = request->fills_padding ? NULL : adf_axes_mask(workspace, &request->axes);
    for (int n = 0; n < 2; n++) {
      o->may_be_masked |= varies(w, masks[n]);
      if (!varies(w, masks[n])) live = adf_both_masks(workspace, live, masks[n]);
    }
    if (w->points > 0) o->column = positions_of(w, place, live);
  }
}

static void open_entries(const walk *w) {
  for (int32_t k = 0; k < w->count && w->workspace->status == AD_OK; k++) {
    adf_node *node = w->nodes[k];
    entry *e = &w->entries[k];
    if (!e->is_needed) continue;
    if (node->kind == ADF_NODE_SCALAR) {
      w->at_point[k] = adf_dependence_of(w->workspace->tape, node->directed);
    } else if (node->kind == ADF_NODE_READ) {
      const int store = w->request->order ? first_store_to(w->request, node->array) : ADF_NONE;
      e->source = store != ADF_NONE ? w->outlets[store].elements : node->data->dependences;
      if (e->source) e->column = positions_of(w, node, NULL);
    } else if (node->kind == ADF_NODE_OPERATION && node->operation == AD_DETAIL_OP_choose &&
               !varies(w, node->operands[0])) {
      e->column = column_of(w, node->operands[0]);
    }
  }
}

static void follow_node(const walk *w, int32_t k, int64_t point) {
  const adf_node *node = w->nodes[k];
  const entry *e = &w->entries[k];
  if (e->source) {
    const double position = e->column[point];
    w->at_point[k] = position >= 0 ? e->source[(int64_t)position] : (adf_dependence){0};
  } else if (e->column) {
    w->at_point[k] = w->at_point[node->operands[e->column[point] != 0 ? 1 : 2]->term];
  } else if (adf_carrying_operands(node)) {
    adf_dependence x[AD_MAX_OPERANDS];
    for (int n = 0; n < node->count; n++) x[n] = w->at_point[node->operands[n]->term];
    w->at_point[k] =
        adf_dependence_through(w->workspace->tape, node->operation,
                               node->kind == ADF_NODE_PRIMITIVE ? &node->primitive : NULL, x);
  }
}

static void follow_point(const walk *w, int64_t point) {
  const adf_request *request = w->request;
  bool is_live = false;
  for (int k = 0; k < request->write_count; k++) is_live |= w->outlets[k].column[point] >= 0;
  for (int32_t k = 0; k < w->count && is_live; k++)
    if (w->entries[k].is_needed) follow_node(w, k, point);
  for (int k = 0; k < request->write_count; k++) {
    outlet *o = &w->outlets[k];
    if (!(o->column[point] >= 0)) continue;
    const adf_dependence value = w->at_point[request->writes[k].value->term];
    adf_dependence *to = o->elements ? &o->elements[(int64_t)o->column[point]] : &o->total;
    const bool replaces = request->writes[k].code == ADF_ASSIGN && !o->may_be_masked;
    *to = replaces ? value : adf_either(w->workspace->tape, *to, value);
  }
}

/* A request for one point visits a max's winner. Any other point might have won, so all count. */
static void follow_and_run(const walk *w) {
  adf_workspace *workspace = w->workspace;
  const adf_request *request = w->request;
  open_outlets(w);
  if (w->points > 0) open_entries(w);
  for (int64_t step = 0; step < w->points && workspace->status == AD_OK; step++)
    follow_point(w, request->order < 0 ? w->points - 1 - step : step);
  for (int k = 0; k < request->write_count; k++)
    w->outlets[k].varies = w->outlets[k].may_be_masked || varies(w, request->writes[k].value);
  if (!adf_run_undirected(workspace, *request)) return;
  for (int k = 0; k < request->write_count; k++) {
    adf_write *write = &request->writes[k];
    outlet *o = &w->outlets[k];
    if (o->owns_elements) write->place->array->data->dependences = o->elements;
    o->owns_elements = false;
    if (!write->place && o->varies)
      write->result = adf_dependent(workspace->tape, write->result.value, o->total);
  }
}

static void *take_zeroed(adf_workspace *workspace, int64_t count, size_t size) {
  void *memory = adf_workspace_take(workspace, (size_t)count, size);
  return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

bool adf_run_for_pattern(adf_workspace *workspace, const adf_request *request) {
  const int writes = request->write_count;
  walk w = {.workspace = workspace, .request = request};
  adf_node **roots = take_zeroed(workspace, 2 * writes + 1, sizeof(adf_node *));
  for (int k = 0; roots && k < writes; k++) {
    roots[k + 1] = request->writes[k].value;
    roots[k + 1 + writes] = request->writes[k].mask;
  }
  if (roots) *roots = request->mask;
  if (roots) w.nodes = adf_nodes_under(workspace, 2 * writes + 1, roots, false, &w.count);
  w.entries = take_zeroed(workspace, w.count, sizeof *w.entries);
  w.at_point = take_zeroed(workspace, w.count, sizeof *w.at_point);
  w.outlets = take_zeroed(workspace, writes, sizeof *w.outlets);
  if (workspace->status == AD_OK) w.points = adf_axes_points(workspace, &request->axes);
  if (workspace->status == AD_OK && classify(&w))
    follow_and_run(&w);
  else
    adf_run_undirected(workspace, *request);

  for (int32_t k = 0; w.entries && k < w.count; k++)
    adf_workspace_give(workspace, w.entries[k].column);
  for (int k = 0; w.outlets && k < writes; k++) {
    adf_workspace_give(workspace, w.outlets[k].column);
    if (w.outlets[k].owns_elements) adf_workspace_give(workspace, w.outlets[k].elements);
  }
  void *owned[] = {roots, w.nodes, w.entries, w.at_point, w.outlets};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_workspace_give(workspace, owned[k]);
  return workspace->status == AD_OK;
}

bool adf_varies_with_inputs(adf_workspace *workspace, adf_node *node) {
  int32_t count;
  adf_node **nodes = adf_nodes_under(workspace, 1, &node, false, &count);
  bool is_directed = false;
  for (int32_t k = 0; k < count; k++) is_directed |= adf_is_directed_leaf(nodes[k]);
  adf_workspace_give(workspace, nodes);
  return is_directed;
}
