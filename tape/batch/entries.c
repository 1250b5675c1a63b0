/* Takes a batch through an external function by way of its reverse callback. */
#include <string.h>

#include "tape/batch/batch.h"
#include "tape/sweep.h"

/* A copy of an entry, whose inputs and then outputs are the variables of a small tape. */
typedef struct {
  adf_entry entry;
  adf_adder adder;
  double *outputs;
} stand_in;

static bool begin(stand_in *s, const adf_entry *entry, ad_tape *tape) {
  const size_t inputs = (size_t)entry->input_count;
  *s = (stand_in){.entry = *entry, .adder = {.tape = tape}};
  s->entry.spans = NULL;
  s->entry.first_output = (uint32_t)inputs;
  s->entry.indices = adf_take(&tape->pool, inputs, sizeof *entry->indices);
  s->adder.adjoints = adf_take(&tape->pool, inputs + (size_t)entry->output_count, sizeof(double));
  if (!s->entry.indices || !s->adder.adjoints) return false;
  for (uint32_t k = 0; k < inputs; k++) s->entry.indices[k] = k;
  s->outputs = s->adder.adjoints + inputs;
  return true;
}

static ad_status call(const stand_in *s) {
  memset(s->adder.adjoints, 0, (size_t)s->entry.input_count * sizeof(double));
  return adf_sweep_entry(&s->entry, &s->adder);
}

static ad_status end(const stand_in *s, ad_status status) {
  adf_give(&s->adder.tape->pool, s->entry.indices);
  adf_give(&s->adder.tape->pool, s->adder.adjoints);
  return adf_note(s->adder.tape, status);
}

ad_status adf_pull_by_callback(const adf_entry *entry, adf_batch *batch) {
  stand_in s;
  ad_status status = begin(&s, entry, batch->tape) ? AD_OK : AD_ERROR_MEMORY;
  for (int d = 0; d < batch->width && status == AD_OK; d++) {
    for (int64_t k = 0; k < entry->output_count; k++)
      s.outputs[k] = adf_output_bundle(batch, entry, k)->at[d];
    status = call(&s);
    for (int64_t k = 0; k < entry->input_count; k++)
      if (s.adder.adjoints[k] != 0)
        adf_bundle_at(batch, entry->indices[k])->at[d] += s.adder.adjoints[k];
  }
  return end(&s, status);
}

ad_status adf_push_by_callback(const adf_entry *entry, adf_batch *batch) {
  stand_in s;
  ad_status status = begin(&s, entry, batch->tape) ? AD_OK : AD_ERROR_MEMORY;
  for (int64_t output = 0; output < entry->output_count && status == AD_OK; output++) {
    for (int64_t k = 0; k < entry->output_count; k++) s.outputs[k] = k == output;
    status = call(&s);
    adf_bundle sum = {{0}};
    for (int64_t k = 0; k < entry->input_count; k++)
      if (s.adder.adjoints[k] != 0)
        adf_add_multiple(&sum, s.adder.adjoints[k], adf_bundle_at(batch, entry->indices[k]));
    *adf_output_bundle(batch, entry, output) = sum;
  }
  return end(&s, status);
}
