/* An update, a[i] += x, can be an addition or the assignment of a[i] + x. An addition works in
 * place, and its adjoint only hands a buffer on. But if the old version is still needed, it must
 * first be copied, where the assignment takes one pass. So each becomes the one that suits. */
#include "kernel/requests/stores.h"
#include "kernel/rewrites/rewrites.h"

int adf_writes_into(const adf_request *request, const adf_data *version) {
  int count = 0;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    count += w->place && w->place->data == version;
  return count;
}

/* True if each point has an element that no other point or store reaches. */
static bool has_own_elements(const adf_request *request, const adf_node *place) {
  return adf_writes_into(request, place->data) == 1 &&
         adf_has_an_index_for_each_axis(place, &request->axes);
}

bool adf_is_pointwise(const adf_request *request, const adf_write *write) {
  if (write->code != ADF_ADD) return write->code == ADF_ASSIGN;
  return has_own_elements(request, write->place);
}

static bool is_same_element(const adf_node *read, const adf_node *place) {
  if (read->kind != ADF_NODE_READ || read->data != place->data) return false;
  for (int d = 0; d < place->count; d++)
    if (read->operands[d] != place->operands[d]) return false;
  return true;
}

/* True for the only store into an array, if it reaches most of the elements, each from one point.
 */
static bool is_update(adf_workspace *workspace, const adf_request *request,
                      const adf_write *write) {
  const adf_node *place = write->place;
  if (write->mask || place->fault || place->data->is_unfilled || !adf_spares_moves(place->data) ||
      2 * adf_axes_points(workspace, &request->axes) < place->data->size)
    return false;
  return has_own_elements(request, place);
}

/* True if any write's value reads a version, with `term` in place of one write's own. */
static bool is_read(adf_workspace *workspace, const adf_request *request, const adf_write *write,
                    adf_node *term) {
  bool found = false;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++) {
    int32_t count;
    adf_node *roots[] = {w == write ? term : w->value, w->mask};
    adf_node **nodes = adf_nodes_under(workspace, 2, roots, false, &count);
    for (int32_t k = 0; k < count; k++)
      found |= nodes[k]->kind == ADF_NODE_READ && nodes[k]->data == write->place->data;
    adf_workspace_give(workspace, nodes);
  }
  return found;
}

/* What an assignment adds to its own element, or null. `*subtracts` gives its sign. */
static adf_node *term_of(const adf_write *write, bool *subtracts) {
  const adf_node *value = write->value;
  *subtracts = value->operation == AD_DETAIL_OP_sub;
  if (value->kind != ADF_NODE_OPERATION || (!*subtracts && value->operation != AD_DETAIL_OP_add))
    return NULL;
  if (is_same_element(value->operands[0], write->place)) return value->operands[1];
  return !*subtracts && is_same_element(value->operands[1], write->place) ? value->operands[0]
                                                                          : NULL;
}

static void settle(adf_workspace *workspace, const adf_request *request, adf_write *write) {
  bool subtracts = false;
  adf_node *term = write->code == ADF_ADD ? write->value : term_of(write, &subtracts);
  if (!term || !is_update(workspace, request, write)) return;
  /* The two may give different NaNs, so a checkpointed step goes by its expressions alone. */
  const bool is_free =
      workspace->is_replayed ? write->code == ADF_ADD : adf_can_hand_on_buffers(write->place->data);
  const bool works_in_place = is_free && !is_read(workspace, request, write, term);
  if (write->code == ADF_ADD && !works_in_place) {
    write->code = ADF_ASSIGN;
    write->value = ADF_NODE(workspace, add, write->place, term);
  } else if (write->code == ADF_ASSIGN && works_in_place) {
    write->code = ADF_ADD;
    write->value = subtracts ? ADF_NODE(workspace, neg, term) : term;
  }
}

/* What holds an old version differs between modes, and so would the order of any sum that shared
 * the pass. */
static bool has_only_updates(const adf_request *request) {
  enum { MOST_WRITES = 16 };
  bool has_only = request->write_count <= MOST_WRITES;
  for (int d = 0; d < request->axes.rank; d++) has_only &= request->axes.at[d]->count == 0;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    has_only = has_only && adf_is_pointwise(request, w);
  return has_only;
}

void adf_settle_updates(adf_workspace *workspace, const adf_request *request) {
  if (workspace->status != AD_OK || adf_has_directed(workspace->tape) || !has_only_updates(request))
    return;
  for (int k = 0; k < request->write_count && workspace->status == AD_OK; k++)
    settle(workspace, request, &request->writes[k]);
}
