/* The public call of an external function, in each mode. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tape/entry.h"
#include "tape/mode.h"
#include "tape/origins/origins.h"
#include "tape/patterns/dependence.h"

typedef struct {
  ad_external function;
  int64_t input_count, output_count;
  const ad_real *inputs;
  const double *values;
  ad_real *outputs;
  void *data;
} call;

static ad_status run_forward(const call *c, uint64_t direction) {
  adf_meet_external(adf_driver_of(direction));
  if (!c->function.forward) return AD_ERROR_UNSUPPORTED;
  double *input_tangents =
      calloc((size_t)c->input_count + (size_t)c->output_count + 1, sizeof *input_tangents);
  if (!input_tangents) return AD_ERROR_MEMORY;
  double *output_tangents = input_tangents + c->input_count;
  for (int64_t k = 0; k < c->input_count; k++) input_tangents[k] = ad_tangent(c->inputs[k]);
  ad_status status = adf_note(NULL, c->function.forward(input_tangents, output_tangents, c->data));
  for (int64_t k = 0; k < c->output_count; k++)
    c->outputs[k] = (ad_real){c->values[k], output_tangents[k], direction};
  free(input_tangents);
  return status;
}

static ad_status record(const call *c, ad_tape *tape) {
  if (!c->function.reverse)
    return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                    "the external function %s has taped inputs; give it a reverse callback",
                    c->function.name);
  adf_entry *entry = NULL;
  ad_status status = adf_entry_create(tape, &c->function, c->data, c->input_count, &entry);
  if (status != AD_OK) return status;

  /* The sweep's messages need the name, which may not last that long. */
  size_t name_bytes = strlen(c->function.name) + 1;
  char *name = adf_lane_allocate(entry->lane, name_bytes, 1);
  if (!name) return adf_note(tape, AD_ERROR_MEMORY);
  entry->function.name = memcpy(name, c->function.name, name_bytes);

  adf_entry_bind_all(entry, c->inputs);
  status = adf_entry_commit(entry, c->output_count);
  for (int64_t k = 0; k < c->output_count && status == AD_OK; k++)
    c->outputs[k] = adf_entry_output(entry, k, c->values[k]);
  return status;
}

static ad_status check(call *c, const ad_external *function, adf_mode mode) {
  if (!function || !adf_copy_sized(&c->function, sizeof c->function, function,
                                   ADF_SIZE_THROUGH(ad_external, flags)))
    return adf_fail(mode.tape, AD_ERROR_ARGUMENT,
                    "ad_external_call: the function is null, or its size is not "
                    "sizeof(ad_external)");
  if (!c->function.name) c->function.name = "with no name";
  if (c->input_count < 0 || c->output_count < 0 || (c->input_count > 0 && !c->inputs) ||
      (c->output_count > 0 && (!c->values || !c->outputs)))
    return adf_fail(mode.tape, AD_ERROR_ARGUMENT,
                    "the external function %s has a null array or a negative count (%" PRId64
                    " inputs, %" PRId64 " outputs)",
                    c->function.name, c->input_count, c->output_count);
  return adf_mode_status(mode);
}

/* Gives the outputs their numbers alone, or a failure. */
static void write_values(const call *c, ad_status status) {
  for (int64_t k = 0; c->outputs && k < c->output_count; k++) {
    double value = c->values ? c->values[k] : (double)NAN;
    c->outputs[k] = status == AD_OK ? ad_constant(value) : adf_error_value(value, status);
  }
}

/* Sets `*is_kept` if the tape has taken the data. */
static ad_status run(const call *c, adf_mode mode, bool *is_kept) {
  if (mode.id == 0) write_values(c, AD_OK);
  if (adf_is_forward(mode)) return run_forward(c, mode.id);
  if (!adf_is_reverse(mode)) return adf_mode_status(mode);
  if (mode.tape->trace && adf_trace_body()->is_reduced && c->function.reverse)
    return adf_trace_external(mode.tape, &c->function, c->data, c->input_count, c->inputs,
                              c->output_count, c->values, c->outputs);
  ad_status status = record(c, mode.tape);
  *is_kept = status == AD_OK;
  return status;
}

/* Any output may depend on any input, in any way. */
static ad_status run_for_pattern(const call *c, ad_tape *tape) {
  adf_meet_external(tape);
  if (!c->function.forward) tape->directed.lacks_forward = true;
  if (!c->function.reverse) tape->directed.lacks_reverse = true;
  adf_dependence all = {0};
  ad_status status = adf_gather_dependences(tape, c->input_count, c->inputs, &all);
  const uint64_t id = adf_dependent(tape, 0, adf_curved(tape, all)).id;
  for (int64_t k = 0; k < c->output_count; k++) c->outputs[k] = (ad_real){c->values[k], 1, id};
  return status;
}

static ad_status run_with_slopes(const call *c, ad_tape *tape, bool *is_kept) {
  if (!c->function.slopes)
    return adf_fail(
        tape, AD_ERROR_UNSUPPORTED,
        "the external function %s has no second derivatives; it needs a slopes callback",
        c->function.name);
  const int64_t count = c->input_count;
  ad_real *bases =
      adf_take(&tape->pool, 2 * (size_t)count + (size_t)c->output_count, sizeof *bases);
  if (!bases) return adf_note(tape, AD_ERROR_MEMORY);
  ad_real *slopes = bases + count, *results = slopes + count;
  for (int64_t k = 0; k < count; k++) {
    const adf_pair parts = adf_split(tape, c->inputs[k]);
    bases[k] = parts.base;
    slopes[k] = parts.slope;
  }
  for (int64_t k = 0; k < c->output_count; k++) results[k] = ad_constant(NAN);
  call ordinary = *c;
  ordinary.inputs = bases;
  ad_status status = run(&ordinary, adf_mode_of_all(count, bases), is_kept);
  if (status == AD_OK)
    status = adf_note(tape, c->function.slopes(bases, c->outputs, slopes, results, c->data));
  for (int64_t k = 0; k < c->output_count && status == AD_OK; k++) {
    c->outputs[k] = adf_join(tape, &(adf_pair){c->outputs[k], results[k], true});
    status = adf_error_status(c->outputs[k].id);
  }
  adf_give(&tape->pool, bases);
  return status;
}

ad_status ad_external_call(const ad_external *function, int64_t input_count, const ad_real *inputs,
                           int64_t output_count, const double *values, ad_real *outputs,
                           void *data) {
  call c = {{0}, input_count, output_count, inputs, values, outputs, data};
  ad_tape *directed = adf_directed_tape_among(inputs ? input_count : 0, inputs);
  adf_mode mode =
      directed ? (adf_mode){0, directed} : adf_mode_of_all(inputs ? input_count : 0, inputs);
  ad_status status = check(&c, function, mode);
  bool is_kept = false;
  if (status == AD_OK)
    status = !directed                     ? run(&c, mode, &is_kept)
             : adf_finds_pattern(directed) ? run_for_pattern(&c, directed)
                                           : run_with_slopes(&c, directed, &is_kept);
  if (status != AD_OK) write_values(&c, status);
  if (!is_kept && c.function.destroy) c.function.destroy(data);
  return status;
}

uint64_t ad_detail_refuse_v2(uint64_t source, ad_status status, const char *cause) {
  ad_tape *directed = adf_tape_of_directed(source);
  if (directed) return adf_error_id(adf_fail(directed, status, "%s", cause));
  adf_mode mode = adf_mode_of(source);
  ad_status earlier = adf_mode_status(mode);
  return adf_error_id(earlier != AD_OK ? earlier : adf_fail(mode.tape, status, "%s", cause));
}
