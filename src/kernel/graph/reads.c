/* Reads of arrays, and the faults of those that may be out of range. */
#include "arrays/lasting.h"
#include "arrays/mirror.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/request.h"
#include "kernel/rewrites/rewrites.h"
#include "tape/tracing.h"

adf_node *adf_node_of_array(adf_workspace *workspace, ad_array array) {
  if (adf_is_lasting(array.id))
    return adf_refuse(workspace, AD_ERROR_ARGUMENT,
                      "an index map cannot be used here; it takes an array of doubles, and for "
                      "writing, an ad_array_copy in place of a detached one");
  adf_node *node = adf_node_by_id(workspace, array.id, AD_DETAIL_KIND_HANDLE);
  if (node && node->kind != ADF_NODE_ARRAY)
    return adf_refuse(workspace, AD_ERROR_ARGUMENT, "an array is needed, not a kernel");
  if (!node || !adf_check(workspace, node->status)) return NULL;
  return !workspace->mirrors || adf_close_mirror(workspace, array) ? node : NULL;
}

adf_node *adf_array_node(adf_workspace *workspace, adf_data *data, int anchor_count,
                         adf_node *const *anchors) {
  adf_node *node = adf_node_create(workspace, ADF_NODE_ARRAY, anchor_count, anchors);
  if (node)
    node->data = data;
  else
    adf_data_drop_reader(data);
  return node;
}

/* True where the index is in range. Null if it always is. */
static adf_node *in_range(adf_workspace *workspace, adf_node *index, int64_t extent) {
  adf_node *above = NULL, *below = NULL;
  if (index->bounds.low < 0)
    above = ADF_UNCHECKED_NODE(workspace, greater_equal, index, adf_literal_node(workspace, 0));
  if (index->bounds.high >= (double)extent)
    below = ADF_UNCHECKED_NODE(workspace, less, index, adf_number_node(workspace, (double)extent));
  return adf_both_masks(workspace, above, below);
}

adf_node *adf_proven_read_node(adf_workspace *workspace, adf_node *array, adf_data *data,
                               adf_node *const *indices) {
  adf_node *node = adf_node_create(workspace, ADF_NODE_READ, data->shape.rank, indices);
  if (!node) return NULL;
  adf_data_hold(data);
  node->data = data;
  node->array = array;
  node->is_active = data->mode.id != 0 || adf_is_directed_data(data);
  if (data->type != ADF_FLOAT64) node->bounds = data->bounds;
  return node;
}

static adf_node *read_of(adf_workspace *workspace, adf_node *array, adf_data *data,
                         adf_node *const *indices, adf_node *fault) {
  adf_node *inside = NULL, *code = NULL;
  unsigned unproven = 0;
  for (int d = 0; d < data->shape.rank && workspace->status == AD_OK; d++) {
    adf_node *test = in_range(workspace, indices[d], data->shape.extents[d]);
    if (test) unproven |= 1U << d;
    inside = adf_both_masks(workspace, inside, test);
    fault = adf_either_fault(workspace, fault, indices[d]->fault);
  }
  if (inside) {
    /* If an index is itself the result of a bad read, that read is the cause. */
    code = adf_scalar_node(workspace, ad_constant(0));
    adf_node *own =
        ADF_UNCHECKED_NODE(workspace, choose, inside, adf_literal_node(workspace, 0), code);
    fault = fault ? ADF_UNCHECKED_NODE(workspace, choose, fault, fault, own) : own;
  }

  adf_node *node = adf_proven_read_node(workspace, array, data, indices);
  if (!node) return NULL;
  if (code) code->scalar.value = (double)(node->serial + 1);
  node->fault = fault;
  node->unproven = (uint8_t)unproven;
  return node;
}

adf_node *adf_read_node(adf_workspace *workspace, adf_node *array, adf_node *const *indices,
                        adf_node *fault) {
  if (workspace->status != AD_OK) return NULL;
  return read_of(workspace, array, array->data, indices, fault);
}

adf_node *adf_user_read_node(adf_workspace *workspace, ad_array array, int count,
                             const ad_index *indices) {
  adf_node *handle = adf_is_lasting(array.id) ? NULL : adf_node_of_array(workspace, array);
  if (workspace->status != AD_OK) return NULL;
  adf_data *data = handle ? handle->data : adf_lasting_find(workspace, array.id);
  if (!data) return NULL;
  if (count != data->shape.rank)
    return adf_refuse(workspace, AD_ERROR_SHAPE, "%d indices for an array of rank %d", count,
                      data->shape.rank);
  if (count > 0 && !indices)
    return adf_refuse(workspace, AD_ERROR_ARGUMENT, "the indices are a null pointer");
  adf_node *nodes[AD_MAX_RANK];
  for (int d = 0; d < count; d++) nodes[d] = adf_node_of_index(workspace, indices[d]);
  return read_of(workspace, handle, data, nodes, NULL);
}

adf_node *adf_settle(adf_workspace *workspace, adf_node *read) {
  if (!read) return NULL;
  for (int d = 0; d < read->count; d++)
    if (read->operands[d]->kind != ADF_NODE_SCALAR) return read;
  adf_write write = {.code = ADF_TOTAL_SUM, .value = read};
  adf_run(workspace, &(adf_request){.write_count = 1, .writes = &write});
  return adf_scalar_node(workspace, write.result);
}

/* The element of an array of rank 0 is a node on every executor. On the host, large kernels are
 * quicker if it is a scalar beneath: what depends on it alone is then computed once, and its
 * adjoint is a total. */
static adf_node *sole_element(adf_workspace *workspace, adf_node *read) {
  const adf_engine *engine = read ? adf_engine_of(workspace) : NULL;
  if (!engine || !engine->executor->on_host || engine->rewriting == ADF_REWRITE_NEVER ||
      workspace->tape->trace || adf_has_directed(workspace->tape))
    return read;
  adf_node *scalar = adf_settle(workspace, read);
  return ADF_NODE(workspace, choose, adf_literal_node(workspace, 1), scalar, scalar);
}

/* An index map may belong to the tape that a private tape works for, so the indices decide which
 * workspace to enter. */
static adf_visit enter(ad_array array, int count, const ad_index *indices, const char *caller) {
  for (int d = 0; indices && d < count && d < AD_MAX_RANK && adf_is_lasting(array.id); d++)
    if (indices[d].id != 0 && !adf_is_stray(indices[d].id))
      return adf_enter_by_id(indices[d].id, caller);
  return adf_enter_to_read(array, caller);
}

/* If a read has failed and has a range among its indices, marks its error as standing for a node:
 * see adf_failed_id. */
static uint64_t marked(uint64_t id, int count, const ad_index *indices) {
  for (int d = 0; adf_is_error(id) && indices && d < count && d < AD_MAX_RANK; d++)
    if (ad_detail_may_have_ranges(indices[d].id)) id |= AD_DETAIL_FAILED_NODE;
  return id;
}

ad_real ad_at_n(ad_array array, int count, const ad_index *indices) {
  if (adf_tracing) return *(ad_real *)adf_tracing->element(array, false, count, indices);
  adf_visit visit = enter(array, count, indices, "ad_at");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return (ad_real){NAN, 1, marked(adf_failed_id(visit.status), count, indices)};
  adf_node *read = adf_user_read_node(workspace, array, count, indices);
  read = adf_read_with_edges(workspace, read);
  bool stays_a_node = count == 0 && !adf_is_lasting(array.id);
  ad_real element =
      adf_real_of_node(workspace, (stays_a_node ? sole_element : adf_settle)(workspace, read));
  if (!ad_detail_is_node(element.id)) adf_graph_collect(&visit);
  adf_leave(&visit);
  element.id = marked(element.id, count, indices);
  return element;
}

ad_index ad_lookup_n(ad_array map, int count, const ad_index *indices) {
  if (adf_tracing) return *(ad_index *)adf_tracing->element(map, true, count, indices);
  adf_visit visit = enter(map, count, indices, "ad_lookup");
  adf_workspace *workspace = visit.workspace;
  if (!workspace) return (ad_index){0, marked(adf_failed_id(visit.status), count, indices)};
  adf_node *read = adf_user_read_node(workspace, map, count, indices);
  if (read && read->data->type == ADF_FLOAT64)
    adf_refuse(workspace, AD_ERROR_ARGUMENT,
               "the array holds doubles; make an index map with ad_array_int32, or use "
               "ad_index_floor");
  ad_index index = adf_index_of_node(workspace, adf_settle(workspace, read));
  if (index.id == 0) adf_graph_collect(&visit);
  adf_leave(&visit);
  index.id = marked(index.id, count, indices);
  return index;
}
