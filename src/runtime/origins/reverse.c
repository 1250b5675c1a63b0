/* Finds the causes of the adjoints that a kernel gives. */
#include <adfold/detail/strong.h>

#include "arrays/gradients.h"
#include "runtime/origins/origins.h"
#include "runtime/origins/replay.h"

static adf_traced seed_of(const adf_walk *walk, int number, bool blames) {
  const adf_output *output = adf_output_at(walk->kernel, number);
  const adf_result *result = &walk->kernel->results[number];
  int64_t element = 0;
  if (!adf_walk_is_live(walk, output, &element)) return (adf_traced){0};
  if (!adf_writes_total(output)) {
    const adf_view *target = &walk->targets[adf_target_of(walk->kernel, output)];
    double seed = target->derivatives ? target->derivatives[element] : 0;
    return blames ? adf_element(walk->tape, target->data, ADF_DERIVATIVES, element, seed)
                  : (adf_traced){seed, NULL};
  }
  bool is_max = output->code == ADF_TOTAL_MAX;
  if (result->seed == 0 || (is_max && !adf_is_winner(result->total, walk->position,
                                                     walk->terms[output->value].value.number)))
    return (adf_traced){0};
  uint64_t index = adf_index_of(walk->tape, walk->kernel->notes->results[number]);
  return (adf_traced){is_max ? adf_winners_share(result->total, result->seed) : result->seed,
                      blames ? adf_trace_adjoint(walk->tape, index) : NULL};
}

static bool is_leaf(const adf_term *term) {
  return adf_is_scalar(term) || term->kind == ADF_TERM_READ;
}

static void add_share(adf_walk *walk, int32_t term, int operand, bool blames) {
  adf_traced adjoint = walk->terms[term].derivative;
  adf_traced *sum = &walk->terms[adf_term_at(walk->kernel, term)->operands[operand]].derivative;
  if (!blames) {
    sum->number += ad_detail_strong(walk->terms[term].partials[operand], adjoint.number);
    return;
  }
  adf_site site = adf_walk_site(walk, term);
  *sum =
      adf_trace_sum(walk->tape, &site, operand, *sum, adf_walk_chain(walk, term, operand, adjoint));
}

/* Returns true if every adjoint that leaves the kernel at this point is finite. */
static bool find_adjoints(adf_walk *walk, bool blames) {
  const adf_kernel *kernel = walk->kernel;
  for (int32_t k = 0; k < adf_term_count(kernel); k++) walk->terms[k].derivative = (adf_traced){0};
  for (int k = 0; k < adf_output_count(kernel); k++) {
    adf_traced seed = seed_of(walk, k, blames);
    adf_traced *sum = &walk->terms[adf_output_at(kernel, k)->value].derivative;
    *sum = (adf_traced){sum->number + seed.number, adf_earlier(sum->cause, seed.cause)};
  }
  bool finite = true;
  for (int32_t k = adf_term_count(kernel); k-- > 0;) {
    const adf_term *term = adf_term_at(kernel, k);
    if (!adf_is_active(term)) continue;
    if (is_leaf(term)) finite &= isfinite(walk->terms[k].derivative.number) != 0;
    for (int n = 0; n < term->count && !is_leaf(term); n++) add_share(walk, k, n, blames);
  }
  return finite;
}

static void pass_to_leaf(const adf_walk *walk, const adf_term *term, const adf_term_state *state) {
  if (adf_is_scalar(term)) {
    adf_trace_blame(walk->tape, adf_index_of(walk->tape, adf_scalar_of(walk->kernel, term).id),
                    state->derivative.cause);
    return;
  }
  if (state->element < 0) return;
  adf_data *source = walk->sources[term->detail].data;
  adf_element_blame(source, ADF_DERIVATIVES, state->element, state->derivative.cause);
  /* A recurrence reads what it writes, so this is a seed of an earlier step. */
  for (int k = 0; k < walk->kernel->target_count; k++)
    if (walk->targets[k].data == source && walk->targets[k].derivatives)
      walk->targets[k].derivatives[state->element] += state->derivative.number;
}

static void follow_point(adf_walk *walk) {
  const adf_kernel *kernel = walk->kernel;
  if (!find_adjoints(walk, false)) {
    adf_walk_blame_values(walk);
    find_adjoints(walk, true);
  }
  for (int k = 0; k < adf_output_count(kernel); k++) {
    const adf_output *output = adf_output_at(kernel, k);
    int64_t element = 0;
    if (output->code != ADF_ASSIGN || !adf_walk_is_live(walk, output, &element)) continue;
    double *adjoints = walk->targets[adf_target_of(walk->kernel, output)].derivatives;
    if (adjoints) adjoints[element] = 0;
  }
  for (int32_t k = 0; k < adf_term_count(kernel); k++) {
    const adf_term *term = adf_term_at(kernel, k);
    if (adf_is_active(term) && is_leaf(term)) pass_to_leaf(walk, term, &walk->terms[k]);
  }
}

/* What no assignment took goes on to the old version. */
static void pass_on(const adf_walk *walk) {
  for (int k = 0; k < walk->kernel->target_count; k++) {
    const adf_view *target = &walk->targets[k];
    adf_data *old = walk->kernel->targets[k].old;
    for (int64_t n = 0; target->derivatives && adf_is_reverse(old->mode) && n < old->size; n++)
      adf_element_blame(
          old, ADF_DERIVATIVES, n,
          adf_element(walk->tape, target->data, ADF_DERIVATIVES, n, target->derivatives[n]).cause);
  }
}

static bool has_bad_adjoint(const adf_walk *walk) {
  const adf_kernel *kernel = walk->kernel;
  bool finite = true;
  for (int k = 0; k < kernel->parameter_count; k++)
    finite &= isfinite(kernel->parameters[k].adjoint) != 0;
  for (int k = 0; k < kernel->target_count; k++)
    finite &= adf_all_finite(walk->targets[k].data->size, walk->targets[k].derivatives);
  for (const adf_view *source = walk->sources; source < walk->targets && finite; source++) {
    double *adjoints = adf_host_copy(kernel->workspace, source->data, source->data->adjoint);
    finite = adf_all_finite(source->data->size, adjoints);
    adf_workspace_give(kernel->workspace, adjoints);
  }
  return !finite;
}

void adf_trace_differentiate(adf_kernel *kernel, void (*differentiate)(adf_kernel *kernel)) {
  adf_walk walk;
  bool began = adf_walk_begin(&walk, kernel);
  /* The seeds are copied first, since the executor erases them. */
  for (int k = 0; began && k < kernel->target_count; k++) {
    adf_data *next = kernel->targets[k].next;
    const double *seeds = kernel->function->signature.order ? adf_adjoint_of(next) : next->adjoint;
    walk.targets[k].derivatives = adf_host_copy(kernel->workspace, next, seeds);
  }
  differentiate(kernel);
  if (began && has_bad_adjoint(&walk) && adf_walk_load_sources(&walk)) {
    for (int64_t step = 0, points = adf_points(&kernel->box); step < points; step++) {
      adf_walk_to(&walk, step, -kernel->function->signature.order, true);
      follow_point(&walk);
    }
    pass_on(&walk);
  }
  adf_walk_end(&walk);
}
