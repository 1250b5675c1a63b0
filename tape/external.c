/* The public call of an external function, in each mode. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tape/entry.h"
#include "tape/mode.h"
#include "tape/origins/origins.h"

typedef struct {
  ad_external function;
  int64_t input_count, output_count;
  const ad_real *inputs;
  const double *values;
  ad_real *outputs;
  void *data;
} call;

static ad_status run_forward(const call *c, uint64_t direction) {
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

ad_status ad_external_call(const ad_external *function, int64_t input_count, const ad_real *inputs,
                           int64_t output_count, const double *values, ad_real *outputs,
                           void *data) {
  call c = {{0}, input_count, output_count, inputs, values, outputs, data};
  adf_mode mode = adf_mode_of_all(inputs ? input_count : 0, inputs);
  ad_status status = check(&c, function, mode);
  if (status == AD_OK && adf_is_forward(mode)) status = run_forward(&c, mode.id);
  if (status == AD_OK && adf_is_reverse(mode)) {
    bool at_once = mode.tape->trace && adf_trace_body()->is_reduced && c.function.reverse;
    status = at_once ? adf_trace_external(mode.tape, &c.function, data, input_count, inputs,
                                          output_count, values, outputs)
                     : record(&c, mode.tape);
    if (status == AD_OK && !at_once) return AD_OK;
  }

  if (outputs && (status != AD_OK || mode.id == 0))
    for (int64_t k = 0; k < output_count; k++) {
      double value = values ? values[k] : (double)NAN;
      outputs[k] = status == AD_OK ? ad_constant(value) : adf_error_value(value, status);
    }
  if (c.function.destroy) c.function.destroy(data);
  return status;
}

uint64_t ad_detail_refuse_v2(uint64_t source, ad_status status, const char *cause) {
  adf_mode mode = adf_mode_of(source);
  ad_status earlier = adf_mode_status(mode);
  return adf_error_id(earlier != AD_OK ? earlier : adf_fail(mode.tape, status, "%s", cause));
}
