/* Reads whose index is a shift except near the ends of its range, as a clamp, a reflection and a
 * ring that is spelt with a select are. Such an index would have vectors gather and scatter. A ring
 * becomes a wrap, and any other read a choice among plain shifts. Every value keeps its bits. */
#include "kernel/graph/indices.h"
#include "kernel/graph/premises.h"
#include "kernel/rewrites/rewrites.h"
#include "tape/base/threads.h"

enum { WIDEST_EDGE = 4, EDGE_POINTS = 2 * WIDEST_EDGE, MOST_SHIFTS = 5 };
enum { SHORTEST_AXIS = 32, FEWEST_ELEMENTS = 1 << 12 };

typedef struct {
  adf_node *axis;
  int64_t shift; /* away from the ends */
  int count;     /* of the counters at which the index is something else */
  int64_t counters[EDGE_POINTS], indices[EDGE_POINTS];
} edges;

/* An axis of an index that has a choice in it. Else null. */
static adf_node *axis_of_choice(adf_node *index) {
  if (index->fault) return NULL;
  bool chooses = false;
  while (index->kind == ADF_NODE_OPERATION && index->axis_bits) {
    int operation = index->operation, first = operation == AD_DETAIL_OP_choose;
    chooses |= first || operation == AD_DETAIL_OP_max || operation == AD_DETAIL_OP_min;
    index =
        index->operands[first + (first + 1 < index->count && !index->operands[first]->axis_bits)];
  }
  return chooses && index->kind == ADF_NODE_AXIS && index->count == 0 ? index : NULL;
}

/* False unless the index is known, and in range, at every counter. */
static bool find_edges(adf_node *index, int64_t extent, edges *e) {
  int64_t length = e->axis->extent;
  int64_t width = adf_lesser(WIDEST_EDGE, (length - 1) / 2);
  adf_interval inside = {(double)width, (double)(length - 1 - width)};
  double shift;
  if (!adf_is_shift_within(index, e->axis, inside, &shift) || inside.low + shift < 0 ||
      inside.high + shift >= (double)extent)
    return false;
  e->shift = (int64_t)shift;
  for (int64_t k = 0; k < 2 * width; k++) {
    int64_t counter = k < width ? k : length - 2 * width + k;
    adf_interval at =
        adf_bounds_within(index, e->axis, (adf_interval){(double)counter, (double)counter});
    if (at.low != at.high || at.low < 0 || at.high >= (double)extent) return false;
    e->counters[e->count] = counter;
    e->indices[e->count] = (int64_t)at.low;
    e->count += e->indices[e->count] != counter + e->shift;
  }
  return true;
}

static bool is_ring(const edges *e, int64_t extent) {
  for (int k = 0; k < e->count; k++)
    if ((e->indices[k] - e->counters[k] - e->shift) % extent != 0) return false;
  return true;
}

/* Each arm is in range where it is taken, so the choices leave no fault. */
static adf_node *choice_of_shifts(adf_workspace *workspace, adf_node *array, adf_node **indices,
                                  int dimension, const edges *e) {
  indices[dimension] = adf_shifted_node(workspace, e->axis, e->shift);
  adf_node *value = adf_read_node(workspace, array, indices, NULL);
  for (int k = 0; k < e->count; k++) {
    indices[dimension] = adf_shifted_node(workspace, e->axis, e->indices[k] - e->counters[k]);
    adf_node *is_there =
        ADF_NODE(workspace, equal, e->axis, adf_number_node(workspace, (double)e->counters[k]));
    value = ADF_NODE(workspace, choose, is_there, adf_read_node(workspace, array, indices, NULL),
                     value);
  }
  if (value) value->fault = NULL;
  return value;
}

static bool takes_edges(adf_workspace *workspace, const adf_node *read, adf_node *index,
                        const adf_node *axis) {
  adf_axes axes = {0};
  return axis && axis->extent > 0 &&
         adf_takes_rewrite(workspace,
                           axis->extent >= SHORTEST_AXIS && read->data->size >= FEWEST_ELEMENTS) &&
         workspace->engine.executor->on_host && adf_add_free_axes(workspace, &axes, index) &&
         axes.rank == 1;
}

adf_node *adf_read_with_edges(adf_workspace *workspace, adf_node *read) {
  if (!read || !read->array) return read;
  adf_node *indices[AD_MAX_RANK];
  edges innermost = {0};
  int chosen = ADF_NONE;
  bool has_changed = false;
  for (int d = 0; d < read->count; d++) {
    adf_node *index = indices[d] = read->operands[d];
    if (index->axis_bits) chosen = ADF_NONE;
    int64_t extent = read->data->shape.extents[d];
    edges e = {.axis = axis_of_choice(index)};
    if (!takes_edges(workspace, read, index, e.axis) || !find_edges(index, extent, &e)) continue;
    has_changed = true;
    if (is_ring(&e, extent)) {
      indices[d] = adf_wrap_node(workspace, adf_shifted_node(workspace, e.axis, e.shift), extent);
      continue;
    }
    /* Along an outer dimension, a row computes its index only once. */
    index->bounds =
        (adf_interval){fmax(index->bounds.low, 0), fmin(index->bounds.high, (double)(extent - 1))};
    if (e.count < MOST_SHIFTS) chosen = d, innermost = e;
  }
  if (!has_changed) return read;
  adf_node *proven = adf_read_node(workspace, read->array, indices, NULL);
  if (!proven || proven->fault || chosen == ADF_NONE) return proven;
  return choice_of_shifts(workspace, read->array, indices, chosen, &innermost);
}
