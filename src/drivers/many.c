/* Several directions on a user's own tape. */
#include <adfold/many.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/gradients.h"
#include "arrays/planes.h"
#include "drivers/batches.h"
#include "drivers/parts.h"
#include "tape/sweep.h"

typedef struct {
  adf_data *data;
  int64_t place;
} array_port;

/* The inputs, or the outputs. */
typedef struct {
  int64_t size; /* the numbers in one direction */
  int64_t port_count, array_count;
  adf_port *ports;
  array_port *arrays;
} side;

typedef struct {
  adf_matrices matrices; /* first, for the callbacks of the scalars */
  const char *caller;
  ad_tape *tape;
  adf_workspace *workspace; /* null if no buffer has an array */
  side sources, sinks;
} request;

static ad_status add_array(request *r, side *s, ad_array array) {
  const adf_visit visit = adf_enter(r->tape, r->caller);
  adf_data *data = adf_data_of(&visit, array);
  if (data) {
    r->workspace = visit.workspace;
    array_port *arrays =
        adf_workspace_grow(r->workspace, s->arrays, (size_t)s->array_count + 1, sizeof *arrays);
    if (arrays) (s->arrays = arrays)[s->array_count++] = (array_port){data, s->size};
    s->size += data->size;
  }
  if (data && adf_is_forward(data->mode)) adf_check(r->workspace, AD_ERROR_MODE);
  return adf_leave(&visit);
}

static ad_status list_side(request *r, side *s, int64_t count, const ad_buffer *buffers) {
  bool is_sound = count == 0 || (count > 0 && buffers);
  for (int64_t k = 0; k < count && is_sound; k++)
    is_sound = adf_is_sound_buffer(buffers[k]) && !buffers[k].bytes;
  if (!is_sound)
    return adf_fail(r->tape, AD_ERROR_ARGUMENT,
                    "%s: a list of buffers is a null pointer, a count is negative, or a buffer has "
                    "neither scalars nor arrays",
                    r->caller);
  s->ports = adf_take(&r->tape->pool, (size_t)count, sizeof *s->ports);
  ad_status status = s->ports ? AD_OK : adf_note(r->tape, AD_ERROR_MEMORY);
  for (int64_t k = 0; k < count && s->ports && status == AD_OK; k++) {
    const ad_buffer b = buffers[k];
    if (b.scalars) s->ports[s->port_count++] = (adf_port){b.count, b.scalars, s->size};
    if (b.scalars) s->size += b.count;
    for (int64_t j = 0; b.arrays && j < b.count && status == AD_OK; j++)
      status = add_array(r, s, b.arrays[j]);
  }
  return status;
}

static ad_status refuse_input(const request *r, int64_t place) {
  return adf_fail(r->tape, AD_ERROR_ARGUMENT,
                  "%s: number %" PRId64
                  " of the inputs belongs to no input; if the model overwrites one, or stores into "
                  "it, list a copy that was made before",
                  r->caller, place);
}

static ad_status check_inputs(const request *r, const side *s, bool takes_watched) {
  ad_tape *tape = r->tape;
  if (takes_watched && tape->watched.count > 0 && adf_watched_fix(tape) != AD_OK)
    return AD_ERROR_MEMORY;
  for (const adf_port *port = s->ports; port < s->ports + s->port_count; port++)
    for (int64_t k = 0; k < port->count; k++) {
      const uint64_t id = port->scalars[k].id, index = adf_index_of(tape, id);
      if (id != 0 && !adf_owns(tape, id)) return adf_check_belongs(tape, id);
      if (id == 0 || (id & AD_DETAIL_DERIVED) ||
          !(adf_is_input(tape, index) || (takes_watched && adf_is_watched(&tape->watched, index))))
        return refuse_input(r, port->place + k);
    }
  for (int64_t k = 0; k < s->array_count; k++)
    if (!s->arrays[k].data->gradient && s->arrays[k].data->size > 0)
      return refuse_input(r, s->arrays[k].place);
  return AD_OK;
}

/* In batches */

static ad_status give_arrays(const adf_batch *batch, void *data) {
  const request *r = data;
  const adf_visit visit = adf_enter_unchecked(r->workspace, r->caller);
  const double *given = r->matrices.given + batch->first * r->sources.size;
  for (int64_t k = 0; k < r->sources.array_count; k++) {
    const array_port a = r->sources.arrays[k];
    if (adf_is_reverse(a.data->mode))
      adf_planes_add(a.data, batch->width, given + a.place, r->sources.size);
  }
  for (int64_t k = 0; k < r->sinks.array_count; k++)
    if (adf_is_reverse(r->sinks.arrays[k].data->mode)) r->sinks.arrays[k].data->last_reader = NULL;
  return adf_leave(&visit);
}

static ad_status take_arrays(const adf_batch *batch, void *data) {
  const request *r = data;
  const adf_visit visit = adf_enter_unchecked(r->workspace, r->caller);
  double *taken = r->matrices.taken + batch->first * r->sinks.size;
  for (int64_t k = 0; k < r->sinks.array_count; k++)
    adf_planes_read(r->sinks.arrays[k].data, batch->width, taken + r->sinks.arrays[k].place,
                    r->sinks.size);
  return adf_leave(&visit);
}

static ad_status sweep_in_batches(request *r, int64_t directions, bool is_forward) {
  adf_batch_job job = adf_job_for_matrices(directions, &r->matrices);
  job.caller = r->caller;
  job.is_forward = is_forward;
  job.source_count = r->sources.port_count;
  job.sources = r->sources.ports;
  job.sink_count = r->sinks.port_count;
  job.sinks = r->sinks.ports;
  if (r->workspace) job.begin = give_arrays, job.end = take_arrays;
  return adf_sweep_batches(r->tape, &job);
}

/* One direction at a time. A sweep starts from whatever adjoints the arrays have. */

static ad_status seed_arrays(const request *r, const double *seeds) {
  if (!r->workspace) return AD_OK;
  const adf_visit visit = adf_enter_unchecked(r->workspace, r->caller);
  for (int64_t k = 0; k < r->sources.array_count; k++) {
    adf_data *data = r->sources.arrays[k].data;
    if (!adf_is_reverse(data->mode)) continue;
    const ad_shape dense = adf_dense(data->shape);
    adf_data given = {.workspace = r->workspace, .size = data->size};
    given.adjoint = adf_buffer_upload(data, &dense, seeds + r->sources.arrays[k].place);
    adf_adjoint_pass_on(&given, data);
  }
  return adf_leave(&visit);
}

static ad_status read_adjoints(const request *r, double *adjoints) {
  ad_status status = AD_OK;
  for (int64_t k = 0; k < r->sinks.port_count && status == AD_OK; k++) {
    const adf_port port = r->sinks.ports[k];
    status = ad_adjoints(r->tape, port.count, port.scalars, adjoints + port.place);
  }
  if (!r->workspace || status != AD_OK) return status;
  const adf_visit visit = adf_enter_unchecked(r->workspace, r->caller);
  for (int64_t k = 0; k < r->sinks.array_count; k++) {
    const adf_data *data = r->sinks.arrays[k].data;
    const ad_shape dense = adf_dense(data->shape);
    void *copy = adf_buffer_upload(data, &data->user_shape, data->gradient);
    if (copy) adf_buffer_download(data, &dense, adjoints + r->sinks.arrays[k].place, copy);
    adf_buffer_release(data, copy);
  }
  return adf_leave(&visit);
}

static ad_status sweep_each(const request *r, int64_t directions) {
  const side *s = &r->sources;
  size_t count = 0;
  for (int64_t k = 0; k < s->port_count; k++) count += (size_t)s->ports[k].count;
  ad_real *outputs = adf_take(&r->tape->pool, count, sizeof *outputs + sizeof(double));
  if (!outputs) return adf_note(r->tape, AD_ERROR_MEMORY);
  double *seeds = (double *)(outputs + count);
  ad_status status = AD_OK;
  for (int64_t d = 0; d < directions && status == AD_OK; d++) {
    const double *given = r->matrices.given + d * s->size;
    for (int64_t k = 0, at = 0; k < s->port_count; k++)
      for (int64_t j = 0; j < s->ports[k].count; j++, at++) {
        outputs[at] = s->ports[k].scalars[j];
        seeds[at] = given[s->ports[k].place + j];
      }
    /* The sweep runs even if the seeding failed, since it frees the arrays' adjoints. */
    const ad_status seeded = seed_arrays(r, given);
    status = ad_backward_seeded(r->tape, (int64_t)count, outputs, seeds);
    if (seeded != AD_OK) status = seeded;
    if (status == AD_OK) status = read_adjoints(r, r->matrices.taken + d * r->sinks.size);
  }
  adf_give(&r->tape->pool, outputs);
  return status;
}

static ad_status sweep(request *r, int64_t directions, bool is_forward) {
  ad_tape *tape = r->tape;
  ad_status status = check_inputs(r, is_forward ? &r->sources : &r->sinks, !is_forward);
  if (status != AD_OK) return status;
  if (is_forward || !(tape->team || tape->trace || adf_entry_without_batches(tape)))
    return sweep_in_batches(r, directions, is_forward);
  return sweep_each(r, directions);
}

static ad_status run(request r, bool is_forward, int64_t directions, int64_t source_count,
                     const ad_buffer *sources, int64_t sink_count, const ad_buffer *sinks) {
  ad_status status = adf_check_idle(r.tape, r.caller);
  if (status != AD_OK || !r.tape) return status;
  status = list_side(&r, &r.sinks, sink_count, sinks);
  if (status == AD_OK) status = list_side(&r, &r.sources, source_count, sources);
  r.matrices.given_step = r.sources.size;
  r.matrices.taken_step = r.sinks.size;
  r.matrices.taken_place_step = 1;
  if (status == AD_OK)
    status = adf_check_matrices(r.tape, r.caller, directions, r.matrices.given, r.sources.size,
                                r.matrices.taken, r.sinks.size);
  if (status == AD_OK) status = sweep(&r, directions, is_forward);
  if (!is_forward) r.tape->swept = false, r.tape->adjoint_count = 0;

  /* If an array carries an error, its size is unknown, and so is where the rest would lie. */
  if (status != AD_OK && status != AD_ERROR_OVERFLOW && r.matrices.taken)
    for (int64_t d = 0; d < directions; d++)
      for (int64_t k = 0; k < r.sinks.size; k++) r.matrices.taken[d * r.sinks.size + k] = NAN;
  void *owned[] = {r.sources.ports, r.sources.arrays, r.sinks.ports, r.sinks.arrays};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(&r.tape->pool, owned[k]);
  return status == AD_OK ? AD_OK : adf_show(r.tape, status);
}

ad_status ad_forward_many(ad_tape *tape, int64_t directions, int64_t input_count,
                          const ad_buffer *inputs, const double *tangents, int64_t output_count,
                          const ad_buffer *outputs, double *products) {
  const request r = {{.given = tangents, .taken = products}, .caller = __func__, .tape = tape};
  return run(r, true, directions, input_count, inputs, output_count, outputs);
}

ad_status ad_backward_many(ad_tape *tape, int64_t directions, int64_t output_count,
                           const ad_buffer *outputs, const double *seeds, int64_t input_count,
                           const ad_buffer *inputs, double *adjoints) {
  const request r = {{.given = seeds, .taken = adjoints}, .caller = __func__, .tape = tape};
  return run(r, false, directions, output_count, outputs, input_count, inputs);
}
