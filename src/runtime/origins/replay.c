/* See replay.h. */
#include "runtime/origins/replay.h"

#include <string.h>

#include "math/traced.h"

bool adf_walk_begin(adf_walk *walk, adf_kernel *kernel) {
  adf_workspace *workspace = kernel->workspace;
  *walk = (adf_walk){.kernel = kernel, .tape = workspace->tape};
  if (!kernel->notes) return false;
  size_t views = (size_t)kernel->source_count + (size_t)kernel->target_count;
  walk->sources = adf_workspace_take(workspace, views, sizeof *walk->sources);
  if (!walk->sources) return false;
  walk->targets = walk->sources + kernel->source_count;
  for (int32_t k = 0; k < kernel->source_count; k++)
    walk->sources[k] = (adf_view){.data = kernel->arrays[k]};
  for (int k = 0; k < kernel->target_count; k++)
    walk->targets[k] = (adf_view){.data = kernel->targets[k].next};
  return true;
}

bool adf_walk_load_sources(adf_walk *walk) {
  adf_workspace *workspace = walk->kernel->workspace;
  for (adf_view *source = walk->sources; source < walk->targets; source++) {
    source->values = adf_host_values(workspace, source->data);
    source->derivatives = adf_host_copy(workspace, source->data, source->data->tangents);
  }
  walk->terms =
      adf_workspace_take(workspace, (size_t)adf_term_count(walk->kernel), sizeof *walk->terms);
  return walk->terms != NULL;
}

void adf_walk_end(adf_walk *walk) {
  adf_workspace *workspace = walk->kernel->workspace;
  for (adf_view *view = walk->sources; view && view < walk->targets + walk->kernel->target_count;
       view++) {
    adf_workspace_give(workspace, view->values);
    adf_workspace_give(workspace, view->derivatives);
  }
  adf_workspace_give(workspace, walk->sources);
  adf_workspace_give(workspace, walk->terms);
}

/* The row-major position of the element that a read or a place names, or -1. */
static int64_t locate(const adf_walk *walk, const adf_term *element, const adf_data *data) {
  int64_t position = 0;
  for (int d = 0; d < element->count; d++) {
    double index = walk->terms[element->operands[d]].value.number;
    if (!(index >= 0 && index < (double)data->shape.extents[d])) return -1;
    position = position * data->shape.extents[d] + (int64_t)index;
  }
  return position;
}

static const ad_primitive *primitive_of(const adf_kernel *kernel, const adf_term *term) {
  return term->kind == ADF_TERM_CALL ? adf_primitive_of(kernel, term) : NULL;
}

static bool is_function(const adf_term *term) {
  return term->kind == ADF_TERM_OPERATION || term->kind == ADF_TERM_CALL;
}

static double evaluate(const adf_walk *walk, const adf_term *term, const int64_t *point,
                       adf_term_state *state, bool with_partials) {
  unsigned active = 0;
  for (int k = 0; k < term->count; k++) {
    state->operands[k] = walk->terms[term->operands[k]].value.number;
    if (adf_is_active(adf_term_at(walk->kernel, term->operands[k]))) active |= 1U << k;
  }
  if (is_function(term)) {
    const ad_primitive *primitive = primitive_of(walk->kernel, term);
    return adf_value_and_partials(primitive ? 0 : term->detail, primitive, state->operands,
                                  active & adf_differentiable_operands_of(term),
                                  with_partials ? state->partials : NULL);
  }
  if (term->kind == ADF_TERM_AXIS) return (double)point[term->detail];
  if (adf_is_scalar(term)) return adf_scalar_of(walk->kernel, term).value;
  if (term->kind == ADF_TERM_WRAP)
    return state->operands[0] - floor(state->operands[0] / state->operands[1]) * state->operands[1];
  const adf_view *source = &walk->sources[term->detail];
  state->element = source->values ? locate(walk, term, source->data) : -1;
  return state->element < 0 ? source->data->bounds.low : source->values[state->element];
}

void adf_walk_to(adf_walk *walk, int64_t step, int order, bool with_partials) {
  const adf_kernel *kernel = walk->kernel;
  int64_t point[ADF_MAX_AXES] = {0};
  walk->position = 0;
  for (int axis = kernel->box.rank - 1; axis >= 0; axis--) {
    int64_t extent = adf_extent(&kernel->box, axis), counter = step % extent;
    if (axis == 0 && order < 0) counter = extent - 1 - counter;
    point[axis] = kernel->box.begin[axis] + counter;
    walk->position += point[axis] * kernel->weights[axis];
    step /= extent;
  }
  memset(walk->terms, 0, (size_t)adf_term_count(kernel) * sizeof *walk->terms);
  for (int32_t k = 0; k < adf_term_count(kernel); k++)
    walk->terms[k].value.number =
        evaluate(walk, adf_term_at(kernel, k), point, &walk->terms[k], with_partials);
  for (int axis = 0; axis < kernel->notes->rank; axis++) {
    int32_t term = kernel->notes->index_terms[axis];
    walk->index[axis] = term == ADF_NONE ? point[axis] + kernel->notes->index_shifts[axis]
                                         : (int64_t)walk->terms[term].value.number;
  }
}

adf_site adf_walk_site(const adf_walk *walk, int32_t number) {
  const adf_kernel_notes *notes = walk->kernel->notes;
  adf_site site = {.name = walk->kernel->name,
                   .label = notes->label,
                   .rank = notes->rank,
                   .index = walk->index,
                   .order = notes->order};
  const adf_term *term = number == ADF_NONE ? NULL : adf_term_at(walk->kernel, number);
  if (!term || !is_function(term)) return site;
  site.name = adf_public_name(term->detail, primitive_of(walk->kernel, term));
  site.label = notes->terms[number].label;
  site.count = term->count;
  site.operands = walk->terms[number].operands;
  return site;
}

static const adf_cause *cause_of_function(const adf_walk *walk, int32_t number) {
  const adf_term *term = adf_term_at(walk->kernel, number);
  adf_traced operands[AD_MAX_OPERANDS] = {{0}};
  for (int k = 0; k < term->count; k++) operands[k] = walk->terms[term->operands[k]].value;
  int operation = term->kind == ADF_TERM_OPERATION ? term->detail : ADF_NONE;
  if (operation == AD_DETAIL_OP_choose) operands[0] = operands[operands[0].number != 0 ? 1 : 2];
  bool copies_one = operation == AD_DETAIL_OP_choose || operation == AD_DETAIL_OP_linearized;
  adf_site site = adf_walk_site(walk, number);
  return adf_trace_result(walk->tape, &site, walk->terms[number].value.number,
                          copies_one ? 1 : term->count, operands);
}

void adf_walk_blame_values(adf_walk *walk) {
  for (int32_t k = 0; k < adf_term_count(walk->kernel); k++) {
    const adf_term *term = adf_term_at(walk->kernel, k);
    adf_term_state *state = &walk->terms[k];
    if (isfinite(state->value.number)) continue;
    if (adf_is_scalar(term))
      state->value.cause = walk->kernel->notes->terms[k].value;
    else if (is_function(term))
      state->value.cause = cause_of_function(walk, k);
    else if (term->kind == ADF_TERM_READ && state->element >= 0)
      state->value = adf_element(walk->tape, walk->sources[term->detail].data, ADF_VALUES,
                                 state->element, state->value.number);
  }
}

adf_traced adf_walk_chain(const adf_walk *walk, int32_t number, int operand,
                          adf_traced derivative) {
  const adf_term *term = adf_term_at(walk->kernel, number);
  adf_traced partial = {walk->terms[number].partials[operand], walk->terms[number].value.cause};
  for (int k = 0; k < term->count && !walk->terms[number].value.cause; k++)
    partial.cause = adf_earlier(partial.cause, walk->terms[term->operands[k]].value.cause);
  adf_site site = adf_walk_site(walk, number);
  return adf_trace_product(walk->tape, &site, operand, partial, derivative);
}

bool adf_walk_is_live(const adf_walk *walk, const adf_output *output, int64_t *element) {
  if (output->mask != ADF_NONE && walk->terms[output->mask].value.number == 0) return false;
  if (adf_writes_total(output)) return true;
  *element = locate(walk, &output->place, adf_written_by(walk->kernel, output));
  return *element >= 0;
}
