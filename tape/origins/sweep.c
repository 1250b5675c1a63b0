/* Follows a sweep, which has done the arithmetic, and gives each bad adjoint its cause. */
#include <adfold/detail/strong.h>

#include "tape/origins/state.h"

uint64_t adf_trace_sweeps(const ad_tape *tape) { return tape->trace->sweeps; }

void adf_trace_begin_sweep(ad_tape *tape) {
  adf_trace *trace = tape->trace;
  trace->sweeps++;
  trace->gradient = NULL;
  trace->inner.origin.message = NULL;
  trace->inner_is_new = false;
  for (size_t k = 0; k < trace->variable_count; k++) trace->variables[k].adjoint = NULL;
}

void adf_trace_blame(ad_tape *tape, uint64_t index, const adf_cause *cause) {
  adf_variable *variable = cause ? adf_trace_variable(tape, index) : NULL;
  if (variable) variable->adjoint = adf_earlier(variable->adjoint, cause);
}

void adf_trace_seeds(ad_tape *tape, int64_t count, const ad_real *outputs, const double *seeds) {
  for (int64_t k = 0; k < count; k++) {
    if (outputs[k].id == 0 || isfinite(seeds[k])) continue;
    const adf_site site = {
        .name = "seed", .rank = 1, .index = &k, .order = UINT64_MAX, .is_border = true};
    adf_trace_blame(tape, adf_index_of(tape, outputs[k].id),
                    adf_trace_birth(tape, &site, ADF_OF_VALUE, seeds[k]));
  }
}

/* With no share to blame, finite ones have overflowed. */
const adf_cause *adf_trace_adjoint(ad_tape *tape, uint64_t index) {
  double adjoint = tape->adjoints[index];
  adf_variable *variable = isfinite(adjoint) ? NULL : adf_trace_variable(tape, index);
  if (!variable || variable->adjoint) return variable ? variable->adjoint : NULL;
  const adf_site site = {.name = "sum of adjoints",
                         .label = variable->making ? variable->making->site->label : NULL,
                         .order = UINT64_MAX};
  return variable->adjoint = adf_trace_birth(tape, &site, ADF_OF_VALUE, adjoint);
}

static void follow(ad_tape *tape, uint64_t index, const adf_statement *statement, int side) {
  if (isfinite(ad_detail_strong(statement->partial[side], tape->adjoints[index]))) return;
  const adf_traced adjoint = {tape->adjoints[index], adf_trace_adjoint(tape, index)};
  const adf_variable *variable = adf_trace_variable(tape, index);
  if (!variable) return;
  const adf_making step = {.site = &(adf_site){.name = "reduction", .order = UINT64_MAX},
                           .partials = {variable->value, variable->value}};
  const adf_making *making = variable->making ? variable->making : &step;
  const adf_traced partial = {statement->partial[side], making->partials[side]};
  adf_trace_blame(
      tape, statement->operand[side],
      adf_trace_product(tape, making->site, making->through[side], partial, adjoint).cause);
}

void adf_trace_segment(ad_tape *tape, const adf_segment *segment) {
  const char *end = segment->end;
  for (uint32_t k = segment->count; k-- > 0;) {
    const adf_statement statement = adf_read_backward(&end);
    for (int side = 0; side < 2; side++) follow(tape, segment->first + k, &statement, side);
  }
}

/* Nothing is known of an entry's insides, so any bad number that went in may be the cause. */
void adf_trace_entry(const adf_entry *entry) {
  ad_tape *tape = entry->lane->front.tape;
  if (!entry->making) return;
  entry->making->site->is_border |= tape->trace->inner_is_new;
  tape->trace->inner_is_new = false;
  const adf_cause *cause = entry->making->inherited;
  for (int64_t k = 0; k < entry->output_count; k++)
    cause = adf_earlier(cause, adf_trace_adjoint(tape, entry->first_output + (uint64_t)k));
  for (int64_t k = 0; k < entry->input_count; k++) {
    if (entry->scales[k] == 0) continue;
    double adjoint = tape->adjoints[entry->indices[k]];
    adf_variable *input = isfinite(adjoint) ? NULL : adf_trace_variable(tape, entry->indices[k]);
    if (input && !input->adjoint)
      input->adjoint = cause ? cause : adf_trace_birth(tape, entry->making->site, k, adjoint);
  }
}

void adf_trace_gradient(ad_tape *tape, const adf_cause *cause) {
  tape->trace->gradient = adf_earlier(tape->trace->gradient, cause);
}

/* A bad value comes first, since it is the likely cause of bad derivatives too. */
static const adf_cause *finding(ad_tape *tape, int64_t count, const ad_real *outputs,
                                const double *seeds) {
  const adf_cause *cause = NULL;
  for (int64_t k = 0; k < count; k++) {
    if (seeds[k] == 0 || isfinite(outputs[k].value)) continue;
    const adf_cause *known = adf_trace_value(tape, outputs[k]);
    const adf_site site = {.name = "constant", .order = UINT64_MAX, .is_border = true};
    cause = adf_earlier(
        cause, known ? known : adf_trace_birth(tape, &site, ADF_OF_VALUE, outputs[k].value));
  }
  if (cause) return cause;
  for (uint64_t index = 0; index < tape->id_count; index++)
    if (adf_block_at(&tape->blocks, index / ADF_BLOCK_IDS)->owner == 0)
      adf_trace_gradient(tape, adf_trace_adjoint(tape, index));
  return tape->trace->gradient;
}

void adf_trace_end_sweep(ad_tape *tape, int64_t count, const ad_real *outputs,
                         const double *seeds) {
  if (!tape->swept) tape->trace->inner.origin.message = NULL;
  adf_trace_report(tape, tape->swept ? finding(tape, count, outputs, seeds) : NULL);
}
