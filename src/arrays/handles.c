/* See adfold/detail/handles.h. */
#include <adfold/detail/handles.h>

#include "arrays/arrays.h"
#include "arrays/lasting.h"
#include "kernel/graph/indices.h"

static const char caller[] = "a copy into a view";

/* The source's own failure is the handle's new error, and is not this call's. */
static adf_data *data_to_take(ad_tape *tape, ad_array from, ad_status *status) {
  *status = adf_is_error(from.id) ? adf_error_status(from.id) : AD_OK;
  if (*status != AD_OK) return NULL;
  adf_visit visit = adf_enter(tape, caller);
  adf_data *data = adf_version_of(&visit, from);
  *status = adf_leave(&visit);
  return data;
}

ad_status ad_detail_take_over_v2(ad_array handle, ad_array from) {
  adf_visit visit = adf_enter_by_id(handle.id, caller);
  adf_workspace *workspace = visit.workspace;
  adf_node *node = workspace && !adf_is_lasting(handle.id)
                       ? adf_node_by_id(workspace, handle.id, AD_DETAIL_KIND_HANDLE)
                       : NULL;
  if (node) node->status = AD_OK;
  node = workspace ? adf_node_of_array(workspace, handle) : NULL;
  adf_data *data = node ? data_to_take(workspace->tape, from, &node->status) : NULL;
  if (data) {
    adf_data_add_reader(data);
    adf_array_renew(workspace, node, data);
  }
  ad_status status = adf_leave(&visit);
  if (node) status = node->status;
  ad_array_release(from);
  return status;
}

ad_tape *ad_detail_tape_of_v2(ad_array array) {
  if (array.id == 0 || adf_is_error(array.id)) return NULL;
  return adf_is_lasting(array.id) ? adf_lasting_tape(array.id) : adf_tape_of(array.id);
}
