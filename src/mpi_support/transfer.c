/* Takes numbers out of scalars and arrays, and puts others in, as one external function. */
#include "mpi_support/transfer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/gradients.h"
#include "arrays/regions.h"
#include "kernel/graph/indices.h"
#include "tape/entry.h"

/* Reading */

static bool is_array(const ad_detail_part *part) {
  return part && part->kind != AD_DETAIL_PART_SCALARS;
}

static adf_data *find_region(const adf_visit *visit, const ad_detail_part *part,
                             adf_region *region) {
  adf_data *data = adf_directed_data_of(visit, part->array);
  if (!data) return NULL;
  const ad_box *box = part->kind == AD_DETAIL_PART_REGION ? &part->box : NULL;
  if (box && box->rank != data->shape.rank)
    return adf_refuse(visit->workspace, AD_ERROR_SHAPE, "a box of rank %d in an array of rank %d",
                      box->rank, data->shape.rank);
  *region = (adf_region){.size = 1};
  for (int d = 0; box && d < box->rank; d++)
    if (box->end[d] <= box->begin[d]) region->size = 0;
  for (int d = 0; d < data->shape.rank && region->size > 0; d++) {
    int64_t extent = data->shape.extents[d];
    int64_t begin = box ? box->begin[d] : 0, end = box ? box->end[d] : extent;
    if (begin < 0 || end > extent)
      return adf_refuse(visit->workspace, AD_ERROR_RANGE,
                        "the box runs from %" PRId64 " to %" PRId64
                        " along dimension %d, outside the array's extent of %" PRId64,
                        begin, end, d, extent);
    region->begin[d] = begin;
    region->size *= region->extents[d] = end - begin;
  }
  return data;
}

ad_status adf_part_measure(ad_tape *tape, const char *caller, const ad_detail_part *part,
                           int64_t *count) {
  if (!is_array(part)) {
    *count = part->count;
    if (*count == 0 || (*count > 0 && part->scalars)) return AD_OK;
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the scalars are a null pointer, or their count (%" PRId64 ") is negative",
                    caller, *count);
  }
  adf_visit visit = adf_enter(tape, caller);
  adf_region region;
  *count = find_region(&visit, part, &region) ? region.size : 0;
  return adf_leave(&visit);
}

static ad_status flavour_of(ad_tape *tape, const char *caller, adf_mode mode,
                            adf_flavour *flavour) {
  if (adf_is_error(mode.id)) return adf_note(tape, adf_mode_status(mode));
  if (adf_is_forward(mode) && (mode.id ^ adf_direction_of(tape)) > AD_DETAIL_DERIVED)
    return adf_fail(tape, AD_ERROR_MODE,
                    "%s: the duals are not of the direction in hand; in a driver's function, give "
                    "the tape that it was given",
                    caller);
  if (adf_is_reverse(mode) && mode.tape != tape)
    return adf_fail(tape, AD_ERROR_TAPE,
                    "%s: the values belong to another tape; in a step or a driver's function, give "
                    "the tape that it was given",
                    caller);
  *flavour = adf_is_reverse(mode) ? ADF_TAPED : adf_is_forward(mode) ? ADF_DUALS : ADF_CONSTANTS;
  return AD_OK;
}

ad_status adf_part_read(ad_tape *tape, const char *caller, const ad_detail_part *part,
                        int64_t count, double *values, double *tangents, adf_flavour *flavour) {
  *flavour = ADF_CONSTANTS;
  if (!is_array(part)) {
    const ad_real *x = part->scalars;
    ad_status status = flavour_of(tape, caller, adf_mode_of_all(count, x), flavour);
    for (int64_t k = 0; k < count; k++) values[k] = x[k].value;
    for (int64_t k = 0; *flavour == ADF_DUALS && k < count; k++) tangents[k] = ad_tangent(x[k]);
    return status;
  }
  adf_visit visit = adf_enter(tape, caller);
  adf_region region;
  const adf_data *data = find_region(&visit, part, &region);
  if (data && adf_check(visit.workspace, flavour_of(tape, caller, data->mode, flavour)) &&
      adf_region_read(data, &region, values, data->values) && *flavour == ADF_DUALS)
    adf_region_read(data, &region, tangents, data->tangents);
  ad_status status = adf_leave(&visit);
  for (int64_t k = 0; status != AD_OK && k < count; k++) values[k] = NAN;
  return status;
}

/* The sweep */

/* A region's size counts the scalars, where its data is null. */
typedef struct {
  adf_workspace *workspace;
  adf_data *source, *old, *next; /* `old` is null unless it is taped and shows through `next` */
  adf_region from, to;
  adf_transfer_reverse reverse; /* null if only constants were written */
  max_align_t note[];
} recorded;

/* Takes the adjoints of what was written out of the new version, and leaves the rest to the old. */
static void take_array_adjoints(const recorded *r, double *adjoints) {
  double *buffer = r->next->adjoint;
  if (!buffer) memset(adjoints, 0, (size_t)r->to.size * sizeof *adjoints);
  if (buffer && r->reverse) adf_region_read(r->next, &r->to, adjoints, buffer);
  if (buffer && r->old) adf_region_write(r->next, &r->to, ADF_ASSIGN, buffer, NULL);
  adf_adjoint_pass_on(r->next, r->old);
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  const recorded *r = data;
  adf_workspace *workspace = r->workspace;
  adf_visit visit = adf_enter_unchecked(workspace, "ad_backward");
  size_t count = (size_t)(r->from.size + (r->next ? r->to.size : 0));
  double *from = adf_workspace_take(workspace, count, sizeof *from);
  if (from && r->next) take_array_adjoints(r, from + r->from.size);
  if (from && r->reverse && workspace->status == AD_OK &&
      adf_check(workspace,
                r->reverse(workspace->tape, r->note, from,
                           r->next ? from + r->from.size : adf_output_adjoints(sweep)))) {
    ad_sweep_add_input_adjoints(sweep, from);
    if (r->source && adf_adjoint_of(r->source))
      adf_region_write(r->source, &r->from, ADF_ADD, r->source->adjoint, from);
  }
  adf_workspace_give(workspace, from);
  return adf_leave(&visit);
}

static void destroy(void *data) {
  recorded *r = data;
  adf_data_drop(r->source);
  adf_data_drop(r->old);
  adf_data_drop(r->next);
  adf_workspace_give(r->workspace, r);
}

/* Writing */

static void keep_for_sweeps(adf_data *data) {
  if (!data) return;
  adf_data_hold(data);
  adf_gradients_list(data);
}

static const adf_entry *record(const adf_visit *visit, const adf_transfer *t, recorded *draft) {
  adf_workspace *workspace = visit->workspace;
  const ad_detail_part *from = t->flavour == ADF_TAPED ? t->from : NULL;
  if (t->flavour == ADF_TAPED) draft->reverse = t->reverse;
  if (from) draft->from.size = from->count;
  if (is_array(from)) draft->source = find_region(visit, from, &draft->from);
  if (draft->source && !adf_is_reverse(draft->source->mode)) draft->source = NULL;

  size_t note_bytes = draft->reverse ? t->note_bytes : 0;
  recorded *r = adf_workspace_take(workspace, sizeof *r + note_bytes, 1);
  if (!r) return NULL;
  *r = *draft;
  if (note_bytes > 0) memcpy(r->note, t->note, note_bytes);

  ad_external function = {.name = workspace->caller, .reverse = reverse, .destroy = destroy};
  int64_t inputs = from && !is_array(from) ? from->count : 0;
  adf_entry *entry = NULL;
  if (adf_check(workspace, adf_entry_create(workspace->tape, &function, r, inputs, &entry))) {
    if (inputs > 0) adf_entry_bind_all(entry, from->scalars);
    adf_check(workspace, adf_entry_commit(entry, r->next ? 0 : r->to.size));
  }
  if (workspace->status != AD_OK) {
    adf_workspace_give(workspace, r);
    return NULL;
  }
  keep_for_sweeps(r->source);
  keep_for_sweeps(r->old);
  keep_for_sweeps(r->next);
  return entry;
}

static adf_mode mode_of(const adf_workspace *workspace, adf_flavour flavour) {
  if (flavour == ADF_TAPED) return adf_taped_mode(workspace);
  return (adf_mode){flavour == ADF_DUALS ? adf_direction_of(workspace->tape) : 0, NULL};
}

/* A buffer of the new version, with the old one's elements, or zeros, around the region. */
static double *write_buffer(const adf_data *next, const adf_region *region, double *taken,
                            const ad_shape *shape, const double *old, const double *host) {
  double *buffer = taken ? taken : adf_buffer_create(next);
  if (buffer && !taken && region->size < next->size)
    old ? adf_buffer_copy(next, buffer, shape, old) : adf_buffer_fill(next, buffer, 0);
  if (buffer) adf_region_write(next, region, ADF_ASSIGN, buffer, host);
  return buffer;
}

static void write_version(const adf_transfer *t, const adf_region *region, adf_data *old,
                          adf_data *next) {
  bool takes = adf_can_hand_on_buffers(old);
  next->values =
      write_buffer(next, region, takes ? old->values : NULL, &old->shape, old->values, t->values);
  if (takes) old->values = NULL;
  if (!adf_is_forward(next->mode)) return;
  next->tangents = write_buffer(next, region, takes ? old->tangents : NULL, NULL, old->tangents,
                                t->flavour == ADF_DUALS ? t->tangents : NULL);
  if (takes) old->tangents = NULL;
}

static void write_array(const adf_visit *visit, const adf_transfer *t) {
  adf_workspace *workspace = visit->workspace;
  adf_node *handle = adf_node_of_array(workspace, t->to->array);
  recorded draft = {.workspace = workspace};
  adf_data *old = handle ? find_region(visit, t->to, &draft.to) : NULL;
  adf_mode rest = old && draft.to.size < old->size ? old->mode : (adf_mode){0};
  adf_mode mode = adf_mode_join(rest, mode_of(workspace, t->flavour));
  if (old && adf_check(workspace, t->status) && adf_check(workspace, adf_mode_status(mode)))
    draft.next = adf_data_create(workspace, adf_dense(old->shape), ADF_FLOAT64);
  if (draft.next) {
    draft.next->mode = mode;
    if (adf_is_reverse(rest)) draft.old = old;
    write_version(t, &draft.to, old, draft.next);
    if (adf_is_reverse(mode)) record(visit, t, &draft);
    adf_array_renew(workspace, handle, draft.next);
  }
  if (handle) handle->status = t->status != AD_OK ? t->status : workspace->status;
}

static ad_status write_scalars(const adf_visit *visit, const adf_transfer *t) {
  adf_workspace *workspace = visit->workspace;
  int64_t count = t->to && t->to->scalars ? t->to->count : 0;
  const adf_entry *entry = NULL;
  if (workspace && t->status == AD_OK && t->flavour == ADF_TAPED)
    entry = record(visit, t, &(recorded){.workspace = workspace, .to.size = count});
  ad_status status = t->status != AD_OK ? t->status : workspace ? workspace->status : visit->status;
  for (int64_t k = 0; k < count; k++) {
    double value = t->values ? t->values[k] : (double)NAN;
    ad_real *x = &t->to->scalars[k];
    if (status != AD_OK)
      *x = adf_error_value(value, status);
    else if (workspace && t->flavour == ADF_DUALS)
      *x = (ad_real){value, t->tangents[k], adf_direction_of(workspace->tape)};
    else
      *x = entry ? adf_entry_output(entry, k, value) : ad_constant(value);
  }
  return status;
}

ad_status adf_transfer_write(ad_tape *tape, const char *caller, const adf_transfer *t) {
  bool to_array = is_array(t->to);
  /* An array must show a failure even if the tape that was given is not its own. */
  adf_visit visit = to_array && t->status != AD_OK ? adf_enter_by_id(t->to->array.id, caller)
                                                   : adf_enter(tape, caller);
  ad_status status = to_array ? t->status : write_scalars(&visit, t);
  if (to_array && visit.workspace) write_array(&visit, t);
  ad_status left = adf_leave(&visit);
  return status != AD_OK ? status : left;
}
