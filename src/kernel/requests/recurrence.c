/* ad_recur. Each carried value is an array with one more row than there are steps, and one kernel
 * runs the steps in order, each reading the row that the last one wrote. */
#include "kernel/requests/recurrence.h"

#include "kernel/graph/indices.h"
#include "kernel/requests/folds.h"

void adf_recurrence_begin(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  int64_t rows = r->axes.at[0]->extent + 1;
  adf_node *row = adf_shifted_node(workspace, r->axes.at[0], r->direction == AD_DIRECTION_DOWN);
  for (int k = 0; k < r->width; k++) {
    r->arrays[k] = adf_temporary(workspace, 1, &rows, NULL, &r->axes);
    if (r->arrays[k]) r->arrays[k]->is_recurring = true;
    r->previous[k] = adf_read_node(workspace, r->arrays[k], &row, NULL);
  }
}

static void build_step(adf_recurrence *r, ad_recurrence_step step, void *data) {
  adf_workspace *workspace = r->workspace;
  ad_real previous[AD_MAX_WIDTH], next[AD_MAX_WIDTH];
  adf_recurrence_begin(r);
  for (int k = 0; k < r->width; k++) {
    previous[k] = adf_real_of_node(workspace, r->previous[k]);
    next[k] = ADF_UNWRITTEN;
  }
  if (workspace->status == AD_OK) step(previous, next, data);
  adf_check(workspace, workspace->tape->broken);
  for (int k = 0; k < r->width; k++) {
    if (next[k].id == ADF_UNWRITTEN.id)
      adf_refuse(workspace, AD_ERROR_CALLBACK, "the step did not write value %d; write all %d", k,
                 r->width);
    r->next[k] = adf_node_of_real(workspace, next[k]);
  }
}

static void find_parallel_axes(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  adf_node *own = r->axes.at[0];
  adf_axes initial = {0};
  for (int k = 0; k < r->width; k++) adf_add_free_axes(workspace, &initial, r->initial[k]);
  for (int d = 0; d < initial.rank; d++) adf_add_axis(workspace, &r->axes, initial.at[d]);
  adf_add_free_axes(workspace, &r->axes, own);
  for (int k = 0; k < r->width; k++) adf_add_free_axes(workspace, &r->axes, r->next[k]);

  adf_axes bounding = initial;
  for (int d = 1; d < r->axes.rank; d++) adf_add_free_axes(workspace, &bounding, r->axes.at[d]);
  if (adf_find_axis(&bounding, own) != ADF_NONE)
    adf_refuse(workspace, AD_ERROR_SHAPE,
               "the initial values, and the bounds of other ranges, cannot depend on the range of "
               "the recurrence");
  for (int d = 1; d < r->axes.rank && workspace->status == AD_OK; d++)
    if (r->axes.at[d]->serial > r->previous[0]->serial)
      adf_refuse(workspace, AD_ERROR_SHAPE,
                 "the step depends on a range that it made; make the range before ad_recur");
  adf_check_ranges(workspace, r->axes.rank);
}

static adf_node *element(const adf_recurrence *r, int k, adf_node *row) {
  adf_axes indices = r->axes;
  indices.at[0] = row;
  return adf_read_node(r->workspace, r->arrays[k], indices.at, NULL);
}

/* Gives the arrays their real shape, and writes the row from which the steps start. */
static void start_arrays(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  ad_shape shape = {.rank = r->axes.rank};
  adf_write writes[AD_MAX_WIDTH];
  adf_request request = {.write_count = r->width, .writes = writes, .fills_padding = true};
  for (int d = 0; d < shape.rank; d++) shape.extents[d] = r->axes.at[d]->extent + (d == 0);
  for (int d = 1; d < shape.rank; d++) adf_add_axis(workspace, &request.axes, r->axes.at[d]);
  adf_node *row = adf_number_node(
      workspace, r->direction == AD_DIRECTION_UP ? 0 : (double)(shape.extents[0] - 1));
  for (int k = 0; k < r->width; k++) {
    adf_data *data = adf_data_create(workspace, shape, ADF_FLOAT64);
    if (!data) return;
    adf_data_drop_reader(r->arrays[k]->data);
    r->arrays[k]->data = data;
    writes[k] =
        (adf_write){.code = ADF_ASSIGN, .value = r->initial[k], .place = element(r, k, row)};
  }
  if (!adf_run(workspace, &request)) return;

  for (int k = 0; k < r->width; k++) {
    adf_node *read = r->previous[k];
    adf_data_drop(read->data);
    adf_data_hold(read->data = r->arrays[k]->data);
    adf_axes indices = r->axes;
    indices.at[0] = read->operands[0];
    adf_set_operands(read, indices.rank, indices.at);
  }
}

adf_node *adf_recurrence_anchor(const adf_recurrence *r) {
  return adf_anchor_node(r->workspace, r->width, r->initial,
                         adf_anchor_node(r->workspace, r->width, r->next, NULL));
}

static void run_steps(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  adf_node *live = adf_axes_mask(workspace, &r->axes);
  adf_node *row = adf_shifted_node(workspace, r->axes.at[0], r->direction == AD_DIRECTION_UP);
  adf_write writes[AD_MAX_WIDTH];
  for (int k = 0; k < r->width; k++)
    writes[k] = (adf_write){
        .code = ADF_ASSIGN,
        .value = live ? ADF_NODE(workspace, choose, live, r->next[k], r->previous[k]) : r->next[k],
        .place = element(r, k, row)};
  adf_node *anchor = adf_recurrence_anchor(r);
  adf_run(workspace, &(adf_request){.axes = r->axes,
                                    .write_count = r->width,
                                    .writes = writes,
                                    .order = r->direction,
                                    .fills_padding = true});
  for (int k = 0; k < r->width && workspace->status == AD_OK; k++) {
    adf_node *stand_in = r->arrays[k];
    adf_data_add_reader(stand_in->data);
    r->arrays[k] = adf_anchored_array(workspace, stand_in->data, anchor, &r->axes);
    adf_node_release(workspace, stand_in);
  }
}

/* The padding of a ragged range carries the values on, so the last are always in the last row. */
static void read_results(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  adf_node *own = r->axes.at[0];
  bool is_up = r->direction == AD_DIRECTION_UP;
  for (int k = 0; k < r->width; k++) {
    r->after[k] = element(r, k, adf_shifted_node(workspace, own, is_up));
    if (r->wants_before) r->before[k] = element(r, k, adf_shifted_node(workspace, own, !is_up));
    if (r->wants_last)
      r->last[k] = adf_settle(
          workspace, element(r, k, adf_number_node(workspace, is_up ? (double)own->extent : 0)));
  }
}

void adf_run_padded_recurrence(adf_recurrence *r) {
  if (r->workspace->status == AD_OK) start_arrays(r);
  if (r->workspace->status == AD_OK) run_steps(r);
  if (r->workspace->status == AD_OK) read_results(r);
}

typedef struct {
  ad_real *before, *after, *last;
} destinations;

static ad_status leave_with(const adf_visit *visit, uint64_t first_serial, const adf_recurrence *r,
                            destinations to) {
  enum { SETS = 3 };
  ad_real *sets[SETS] = {to.before, to.after, to.last}, results[SETS * AD_MAX_WIDTH];
  adf_node *const *found[SETS] = {r->before, r->after, r->last};
  adf_node *nodes[SETS * AD_MAX_WIDTH];
  int count = 0;
  for (int set = 0; set < SETS; set++)
    for (int k = 0; k < r->width && sets[set]; k++) nodes[count++] = found[set][k];
  ad_status status = adf_leave_with_results(visit, first_serial, count, nodes, results);
  for (int set = 0, taken = 0; set < SETS; set++)
    for (int k = 0; k < r->width && sets[set]; k++) sets[set][k] = results[taken++];
  return status;
}

static ad_status recur(const char *caller, ad_index range, ad_direction direction, int width,
                       const ad_real *initial, ad_recurrence_step step, destinations to,
                       void *data) {
  adf_visit visit = adf_enter_by_id(range.id, caller);
  adf_workspace *workspace = visit.workspace;
  uint64_t first_serial = adf_next_serial(workspace);
  adf_recurrence r = {.workspace = workspace,
                      .width = width >= 1 && width <= AD_MAX_WIDTH ? width : 0,
                      .direction = direction,
                      .wants_before = to.before != NULL,
                      .wants_last = to.last != NULL};
  const adf_node *own = workspace ? adf_node_of_range(workspace, range) : NULL;
  if (own && (r.width == 0 || !initial || !step || !(to.before || to.after || to.last) ||
              (direction != AD_DIRECTION_UP && direction != AD_DIRECTION_DOWN))) {
    adf_refuse(workspace, width > AD_MAX_WIDTH ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
               "it takes AD_DIRECTION_UP or AD_DIRECTION_DOWN, 1 to %d values, and no null pointer",
               AD_MAX_WIDTH);
  } else if (own) {
    r.axes = (adf_axes){1, {own->axis}};
    for (int k = 0; k < width; k++) r.initial[k] = adf_node_of_real(workspace, initial[k]);
    build_step(&r, step, data);
    find_parallel_axes(&r);
    if (workspace->status == AD_OK && !adf_run_ragged_recurrence(&r)) adf_run_padded_recurrence(&r);
  }
  return leave_with(&visit, first_serial, &r, to);
}

ad_status ad_recur(ad_index range, ad_direction direction, int width, const ad_real *initial,
                   ad_recurrence_step step, ad_real *results, void *data) {
  return recur("ad_recur", range, direction, width, initial, step, (destinations){.after = results},
               data);
}

ad_status ad_recur_all(ad_index range, ad_direction direction, int width, const ad_real *initial,
                       ad_recurrence_step step, ad_real *before, ad_real *after, ad_real *last,
                       void *data) {
  return recur("ad_recur_all", range, direction, width, initial, step,
               (destinations){before, after, last}, data);
}
