/* Finds the causes of a kernel's values and tangents. */
#include <adfold/detail/strong.h>

#include "runtime/origins/origins.h"
#include "runtime/origins/replay.h"

/* The range that the user holds is made right after its axis. */
enum { NODES_OF_A_RANGE = 4 };

static void note_index(adf_kernel *kernel, int axis, const adf_node *counter, int32_t count,
                       adf_node *const *nodes) {
  adf_kernel_notes *notes = kernel->notes;
  notes->index_terms[axis] = ADF_NONE;
  for (uint64_t later = 0; later < NODES_OF_A_RANGE; later++) {
    const adf_node *range = adf_node_by_serial(kernel->workspace, counter->serial + later);
    if (range && range->axis == counter) notes->index_shifts[axis] = (int64_t)range->bounds.low;
  }
  for (int32_t k = 0; k < count; k++)
    if (nodes[k]->axis == counter) notes->index_terms[axis] = nodes[k]->term;
}

static void note_terms(adf_kernel *kernel, const adf_request *request) {
  adf_workspace *workspace = kernel->workspace;
  adf_node **roots =
      adf_workspace_take(workspace, (size_t)request->write_count, sizeof(adf_node *));
  if (!roots) return;
  for (int k = 0; k < request->write_count; k++) roots[k] = request->writes[k].value;
  int32_t count = 0;
  adf_node **nodes = adf_nodes_under(workspace, request->write_count, roots, false, &count);
  for (int32_t k = count; k-- > 0;) {
    if (nodes[k]->term == ADF_NONE) continue;
    struct adf_term_note *note = &kernel->notes->terms[nodes[k]->term];
    note->label = nodes[k]->label;
    if (nodes[k]->kind != ADF_NODE_SCALAR) continue;
    note->value = adf_trace_value(workspace->tape, nodes[k]->scalar);
    note->tangent = adf_trace_tangent(workspace->tape, nodes[k]->scalar);
  }
  for (int axis = 0; axis < request->axes.rank; axis++)
    note_index(kernel, axis, request->axes.at[axis], count, nodes);
  adf_workspace_give(workspace, nodes);
  adf_workspace_give(workspace, roots);
}

static void take_notes(adf_kernel *kernel, const adf_request *request) {
  ad_tape *tape = kernel->workspace->tape;
  adf_kernel_notes *notes = adf_trace_take(tape, 1, sizeof *notes);
  if (!notes) return;
  notes->terms = adf_trace_take(tape, (size_t)adf_term_count(kernel), sizeof *notes->terms);
  notes->results = adf_trace_take(tape, (size_t)adf_output_count(kernel), sizeof *notes->results);
  if (!notes->terms || !notes->results) return;
  kernel->notes = notes;
  note_terms(kernel, request);
  adf_site here = adf_trace_here(tape, kernel->name);
  notes->order = here.order;
  notes->label = here.label;
  notes->rank = request->axes.rank;
  for (int k = 0; k < request->write_count; k++)
    if (adf_writes_total(adf_output_at(kernel, k)))
      notes->results[k] = request->writes[k].result.id;
}

static adf_traced tangent_of_leaf(const adf_walk *walk, int32_t number, bool blames) {
  const adf_term *term = adf_term_at(walk->kernel, number);
  if (adf_is_scalar(term))
    return (adf_traced){adf_scalar_of(walk->kernel, term).scale,
                        walk->kernel->notes->terms[number].tangent};
  const adf_view *source = &walk->sources[term->detail];
  int64_t element = walk->terms[number].element;
  double tangent = element >= 0 && source->derivatives ? source->derivatives[element] : 0;
  return blames ? adf_element(walk->tape, source->data, ADF_DERIVATIVES, element, tangent)
                : (adf_traced){tangent, NULL};
}

static void find_tangents(adf_walk *walk, bool blames) {
  for (int32_t k = 0; k < adf_term_count(walk->kernel); k++) {
    const adf_term *term = adf_term_at(walk->kernel, k);
    adf_traced *tangent = &walk->terms[k].derivative;
    if (!adf_is_active(term)) continue;
    bool is_leaf = adf_is_scalar(term) || term->kind == ADF_TERM_READ;
    *tangent = is_leaf ? tangent_of_leaf(walk, k, blames) : (adf_traced){0};
    adf_site site = adf_walk_site(walk, k);
    for (int n = 0; n < term->count && !is_leaf; n++) {
      adf_traced given = walk->terms[term->operands[n]].derivative;
      if (blames)
        *tangent = adf_trace_sum(walk->tape, &site, n, *tangent, adf_walk_chain(walk, k, n, given));
      else
        tangent->number += ad_detail_strong(walk->terms[k].partials[n], given.number);
    }
  }
}

static bool has_bad_output(const adf_walk *walk) {
  int64_t element;
  for (int k = 0; k < adf_output_count(walk->kernel); k++) {
    const adf_output *output = adf_output_at(walk->kernel, k);
    const adf_term_state *state = &walk->terms[output->value];
    if (!(isfinite(state->value.number) && isfinite(state->derivative.number)) &&
        adf_walk_is_live(walk, output, &element))
      return true;
  }
  return false;
}

/* The cause that a share gives a result which is not finite. A finite share has one only if it is
 * the whole result, or the sum so far overflows with it. */
static const adf_cause *blame(const adf_walk *walk, const adf_output *output, adf_aspect aspect,
                              adf_traced share, double *sum) {
  if (share.cause) return share.cause;
  bool was_finite = isfinite(*sum);
  if (output->code == ADF_ADD || output->code == ADF_TOTAL_SUM) *sum += share.number;
  if (output->code != ADF_ASSIGN && isfinite(share.number) && (isfinite(*sum) || !was_finite))
    return NULL;
  adf_site site = adf_walk_site(walk, ADF_NONE);
  return adf_trace_birth(
      walk->tape, &site, aspect == ADF_VALUES ? ADF_OF_VALUE : 0,
      isfinite(*sum) ? (isfinite(share.number) ? HUGE_VAL : share.number) : *sum);
}

/* What the walk has gathered for an output. */
typedef struct {
  const adf_cause *causes[2]; /* of a total */
  double *sums[2];            /* by element */
} gathering;

static void follow_output(const adf_walk *walk, const adf_output *output, gathering *gathered) {
  int64_t element = 0;
  if (!adf_walk_is_live(walk, output, &element)) return;
  const adf_view *target =
      adf_writes_total(output) ? NULL : &walk->targets[adf_target_of(walk->kernel, output)];
  const adf_term_state *state = &walk->terms[output->value];
  const adf_result *result = adf_result_of(walk->kernel, output);
  const double results[] = {target ? target->values[element] : result->total.value,
                            !target               ? result->tangent
                            : target->derivatives ? target->derivatives[element]
                                                  : 0};
  bool selects = output->code == ADF_RAISE || output->code == ADF_TOTAL_MAX;
  if (selects && !adf_is_same(state->value.number, results[ADF_VALUES])) return;

  for (adf_aspect aspect = ADF_VALUES; aspect <= ADF_DERIVATIVES; aspect++) {
    const adf_cause *cause = NULL;
    if (!isfinite(results[aspect]))
      cause = blame(walk, output, aspect, aspect == ADF_VALUES ? state->value : state->derivative,
                    &gathered->sums[aspect][element]);
    if (!target)
      gathered->causes[aspect] = adf_earlier(gathered->causes[aspect], cause);
    else
      (output->code == ADF_ASSIGN ? adf_element_set : adf_element_blame)(target->data, aspect,
                                                                         element, cause);
  }
}

/* Elements that the kernel leaves alone keep their causes. */
static void inherit(const adf_walk *walk) {
  for (int k = 0; k < walk->kernel->target_count; k++) {
    const adf_view *target = &walk->targets[k];
    const adf_data *old = walk->kernel->targets[k].old;
    const double *numbers[] = {target->values, target->derivatives};
    for (adf_aspect aspect = ADF_VALUES; aspect <= ADF_DERIVATIVES; aspect++)
      for (int64_t n = 0; numbers[aspect] && n < old->size; n++)
        if (!isfinite(numbers[aspect][n]))
          adf_element_set(target->data, aspect, n, adf_element_cause(walk->tape, old, aspect, n));
  }
}

static void follow_points(adf_walk *walk, gathering *gathered) {
  const adf_kernel *kernel = walk->kernel;
  bool forward = adf_is_forward(kernel->mode);
  inherit(walk);
  for (int64_t step = 0, points = adf_points(&kernel->box); step < points; step++) {
    adf_walk_to(walk, step, kernel->function->signature.order, forward);
    if (forward) find_tangents(walk, false);
    if (has_bad_output(walk)) {
      adf_walk_blame_values(walk);
      if (forward) find_tangents(walk, true);
    }
    for (int k = 0; k < adf_output_count(kernel); k++)
      follow_output(walk, adf_output_at(kernel, k), &gathered[k]);
  }
}

static void follow(adf_walk *walk, const adf_request *request) {
  const adf_kernel *kernel = walk->kernel;
  adf_workspace *workspace = kernel->workspace;
  gathering *gathered =
      adf_workspace_take(workspace, (size_t)adf_output_count(kernel), sizeof *gathered);
  if (!gathered) return;
  for (int k = 0; k < adf_output_count(kernel); k++) {
    const adf_output *output = adf_output_at(kernel, k);
    size_t size = adf_writes_total(output) ? 1 : (size_t)adf_written_by(kernel, output)->size;
    double *sums = adf_workspace_take(workspace, 2 * size, sizeof *sums);
    for (size_t n = 0; sums && n < 2 * size; n++) sums[n] = 0;
    gathered[k] = (gathering){.sums = {sums, sums ? sums + size : NULL}};
  }
  if (adf_walk_load_sources(walk)) follow_points(walk, gathered);
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (k < request->write_count && adf_writes_total(adf_output_at(kernel, k)))
      adf_trace_set(walk->tape, request->writes[k].result, gathered[k].causes[ADF_VALUES],
                    gathered[k].causes[ADF_DERIVATIVES]);
    adf_workspace_give(workspace, gathered[k].sums[0]);
  }
  adf_workspace_give(workspace, gathered);
}

static bool has_bad_result(adf_walk *walk, const adf_request *request) {
  const adf_kernel *kernel = walk->kernel;
  bool finite = true;
  for (int k = 0; k < request->write_count; k++)
    if (adf_writes_total(adf_output_at(kernel, k)))
      finite &= isfinite(kernel->results[k].total.value) && isfinite(kernel->results[k].tangent);
  for (adf_view *target = walk->targets; target < walk->targets + kernel->target_count; target++) {
    target->values = adf_host_values(kernel->workspace, target->data);
    target->derivatives = adf_host_copy(kernel->workspace, target->data, target->data->tangents);
    finite &= adf_all_finite(target->data->size, target->values) &&
              adf_all_finite(target->data->size, target->derivatives);
  }
  return !finite;
}

void adf_trace_kernel(adf_kernel *kernel, const adf_request *request) {
  take_notes(kernel, request);
  adf_walk walk;
  if (adf_walk_begin(&walk, kernel) && has_bad_result(&walk, request)) follow(&walk, request);
  adf_walk_end(&walk);
}
