/* See capture.h. */
#include "kernel/capture.h"

#include <string.h>

#include "arrays/loans.h"
#include "kernel/draft.h"
#include "kernel/graph/premises.h"
#include "runtime/launch.h"
#include "runtime/retention.h"
#include "tape/base/threads.h"

/* Below this extent, executors gain nothing from skipping a ragged axis's padding. */
enum { SHORTEST_SKIPPED_AXIS = 8 };

typedef struct {
  adf_workspace *workspace;
  const adf_request *request;
  adf_kernel kernel; /* without its lists, until their lengths are known */
  adf_draft draft;
  adf_target *targets;
  adf_node **handles; /* by target */
  adf_node **masks;   /* by write */
  adf_node **roots;
  adf_node *live, *fault;
  int ragged_axis;
  adf_node *const *window; /* the bounds on the ragged axis, or null */
} capture;

enum { ROOTS_OF_A_WRITE = 2 + AD_MAX_RANK, OTHER_ROOTS = 4 };

static void set_box(capture *c) {
  const adf_request *request = c->request;
  adf_kernel *kernel = &c->kernel;
  bool empty = adf_axes_points(c->workspace, &request->axes) == 0;
  kernel->box = (adf_box){.rank = request->axes.rank ? request->axes.rank : 1, .end = {1}};
  int64_t weight = 1, longest = SHORTEST_SKIPPED_AXIS - 1;
  for (int d = request->axes.rank - 1; d >= 0; d--) {
    adf_node *axis = request->axes.at[d];
    kernel->box.begin[d] = request->point ? request->point[d] : 0;
    kernel->box.end[d] = request->point ? request->point[d] + 1 : empty ? 0 : axis->extent;
    kernel->weights[d] = weight;
    weight *= empty ? 1 : axis->extent;
    if (axis->count > 0 && !request->fills_padding && axis->extent > longest) {
      longest = axis->extent;
      c->window = axis->operands;
      c->ragged_axis = d;
    }
  }
  if (request->window[0]) c->window = request->window, c->ragged_axis = 0;
}

/* A store that may be out of range is masked there, as well as reported. */
static void build_masks(capture *c) {
  adf_workspace *workspace = c->workspace;
  const adf_request *request = c->request;
  c->live = adf_both_masks(workspace, adf_axes_mask(workspace, &request->axes), request->mask);
  for (int k = 0; k < request->write_count; k++) {
    const adf_write *write = &request->writes[k];
    adf_node *stray = write->place ? write->place->fault : NULL;
    c->masks[k] = adf_both_masks(workspace, request->fills_padding ? request->mask : c->live,
                                 stray ? ADF_UNCHECKED_NODE(workspace, logical_not, stray) : NULL);
    c->masks[k] = adf_both_masks(workspace, c->masks[k], write->mask);
    if (request->ignores_faults || workspace->status != AD_OK) continue;
    adf_node *fault = adf_either_fault(workspace, write->value->fault, stray);
    if (fault && write->mask && adf_excludes_fault(write->mask, true, fault)) fault = NULL;
    if (fault && write->mask)
      fault =
          ADF_UNCHECKED_NODE(workspace, choose, write->mask, fault, adf_literal_node(workspace, 0));
    c->fault = adf_either_fault(workspace, c->fault, fault);
  }
}

static adf_node **gather_nodes(const capture *c, int32_t *count) {
  const adf_request *request = c->request;
  adf_node **roots = c->roots;
  int rooted = 0;
  for (int k = 0; k < request->write_count; k++) {
    const adf_write *write = &request->writes[k];
    roots[rooted++] = write->value;
    roots[rooted++] = c->masks[k];
    for (int d = 0; write->place && d < write->place->count; d++)
      roots[rooted++] = write->place->operands[d];
  }
  roots[rooted++] = c->fault;
  if (c->fault || !request->fills_padding) roots[rooted++] = c->live;
  if (c->window) roots[rooted++] = c->window[0], roots[rooted++] = c->window[1];
  return adf_nodes_under(c->workspace, rooted, roots, false, count);
}

static void find_mode(capture *c, int32_t count, adf_node *const *nodes) {
  adf_mode mode = {0};
  for (int32_t k = 0; k < count; k++) {
    if (nodes[k]->kind == ADF_NODE_SCALAR) mode = adf_mode_with(mode, nodes[k]->scalar.id);
    if (nodes[k]->kind == ADF_NODE_READ) mode = adf_mode_join(mode, nodes[k]->data->mode);
  }
  for (int k = 0; k < c->request->write_count; k++)
    if (c->request->writes[k].place)
      mode = adf_mode_join(mode, c->request->writes[k].place->data->mode);
  c->kernel.mode = mode;
  adf_check(c->workspace, adf_mode_status(mode));
}

static int target_of(const capture *c, const adf_node *handle) {
  for (int k = 0; k < c->kernel.target_count; k++)
    if (c->handles[k] == handle) return k;
  return ADF_NONE;
}

/* Widens a target's region to hold the elements that a place can be. */
static void widen_region(adf_target *target, const adf_node *place) {
  adf_region *region = &target->region;
  region->size = 1;
  for (int d = 0; d < place->count; d++) {
    double extent = (double)target->old->shape.extents[d];
    int64_t begin = (int64_t)fmin(fmax(place->operands[d]->bounds.low, 0), extent);
    int64_t end = (int64_t)fmax(fmin(place->operands[d]->bounds.high + 1, extent), (double)begin);
    if (target->assigned > 0) {
      end = adf_greater(end, region->begin[d] + region->extents[d]);
      begin = adf_lesser(begin, region->begin[d]);
    }
    region->begin[d] = begin;
    region->size *= region->extents[d] = end - begin;
  }
}

/* No two assignments hit one element, so counting them shows whether they cover their array, or
 * their region. */
static void count_assignments(const capture *c, adf_target *target, const adf_node *place) {
  widen_region(target, place);
  target->assigned += adf_points(&c->kernel.box);
  target->is_overwritten = target->assigned == target->old->size && !c->workspace->tape->trace;
}

static void settle_region(const capture *c, adf_target *target) {
  /* On a device each side of a margin is a launch, which takes as long as filling this many. */
  enum { ELEMENTS_OF_A_LAUNCH = 1 << 20 };
  const adf_data *old = target->old;
  const adf_engine *engine = &c->workspace->engine;
  bool pays = 2 * target->assigned >= old->size;
  if (engine->executor && !engine->executor->on_host)
    pays &= target->assigned >= (int64_t)ELEMENTS_OF_A_LAUNCH * 2 * old->shape.rank;
  if (target->has_other_stores || target->is_overwritten || c->request->order ||
      target->region.size != target->assigned || !adf_spares_moves(old) ||
      !adf_rewrites(engine->rewriting, pays))
    target->region.size = 0;
}

static void add_target(capture *c, const adf_write *write) {
  adf_data *old = write->place->data;
  int target = target_of(c, write->place->array);
  if (target == ADF_NONE) {
    adf_data *next = write->next
                         ? write->next
                         : adf_data_create(c->workspace, adf_dense(old->shape), ADF_FLOAT64);
    if (!next) return;
    if (write->next) adf_data_add_reader(next);
    target = c->kernel.target_count++;
    c->handles[target] = write->place->array;
    c->targets[target] = (adf_target){.old = old,
                                      .next = next,
                                      .starts_at_zero = c->request->starts_at_zero && !write->next,
                                      .reads_old = write->next || old != write->place->array->data};
  }
  /* A place that is out of range fails the kernel, so its mask spares no element. */
  if (write->code == ADF_ASSIGN && !write->mask && !c->live)
    count_assignments(c, &c->targets[target], write->place);
  else
    c->targets[target].has_other_stores = true;
  if (!write->next && (old->mode.id != 0 || write->value->is_active || c->request->order))
    c->targets[target].next->mode = c->kernel.mode;
}

/* The steps of a recurrence read the versions that it writes. */
static adf_data *source_of(const capture *c, const adf_node *read) {
  int target = c->request->order && read->array ? target_of(c, read->array) : ADF_NONE;
  if (target != ADF_NONE) return c->targets[target].next;
  /* Its kernel may have failed since the read was made. */
  if (read->array) adf_check(c->workspace, read->array->status);
  if (read->array && read->array->is_recurring)
    adf_refuse(c->workspace, AD_ERROR_UNSUPPORTED,
               "a recurrence's previous values cannot go into another kernel; fold or map the "
               "results of ad_recur instead");
  return read->data;
}

static int axis_of(const capture *c, const adf_node *node) {
  int axis = adf_find_axis(&c->request->axes, node);
  if (axis == ADF_NONE)
    adf_refuse(c->workspace, AD_ERROR_SHAPE,
               "the expression depends on a range that is not named; name every range that it "
               "uses, and those that bound a ragged one");
  return axis;
}

static void add_output(capture *c, adf_code code, const adf_node *value, const adf_node *mask,
                       const adf_node *place) {
  adf_draft *d = &c->draft;
  adf_output output = {.code = code, .place.detail = d->signature.output_count};
  output.value = adf_draft_use(d, value);
  output.mask = adf_draft_use(d, mask);
  if (place) {
    output.place = (adf_term){.kind = ADF_TERM_READ,
                              .count = place->count,
                              .unproven = place->unproven,
                              .detail = c->kernel.source_count + target_of(c, place->array)};
    for (int k = 0; k < place->count; k++)
      output.place.operands[k] = adf_draft_use(d, place->operands[k]);
  }
  d->outputs[d->signature.output_count++] = output;
}

static void draft_function(capture *c, int32_t count, adf_node *const *nodes) {
  const adf_request *request = c->request;
  adf_draft *d = &c->draft;
  for (int32_t k = 0; k < count; k++) {
    adf_draft_node(d, nodes[k], nodes[k]->kind == ADF_NODE_AXIS ? axis_of(c, nodes[k]) : 0,
                   nodes[k]->kind == ADF_NODE_READ ? source_of(c, nodes[k]) : NULL);
    nodes[k]->is_evaluated = true;
  }
  c->kernel.source_count = d->signature.array_count;
  for (int k = 0; k < c->kernel.target_count; k++) adf_draft_array(d, c->targets[k].next);

  for (int k = 0; k < request->write_count; k++) {
    const adf_write *write = &request->writes[k];
    add_output(c, write->code, write->value, c->masks[k], write->place);
  }
  if (c->fault) add_output(c, ADF_TOTAL_MAX, c->fault, c->live, NULL);
  d->signature.total_count = d->signature.output_count;
  d->signature.rank = c->kernel.box.rank;
  d->signature.order = request->order;
  d->signature.ragged_axis = c->ragged_axis;
  d->signature.ragged_first = adf_draft_use(d, c->window ? c->window[0] : NULL);
  d->signature.ragged_last = adf_draft_use(d, c->window ? c->window[1] : NULL);
  d->signature.live = adf_draft_use(d, request->fills_padding ? NULL : c->live);
  /* A trace finds the labels of the terms through their nodes. */
  for (int32_t k = 0; k < count && c->workspace->tape->trace; k++)
    nodes[k]->term = adf_draft_term_of(d, nodes[k]);
}

static void *append(char **end, const void *contents, int32_t count, size_t size) {
  void *start = *end;
  *end += (size_t)count * size;
  return contents ? memcpy(start, contents, (size_t)count * size) : start;
}

/* The kernel and its lists are one piece. */
static adf_kernel *allocate_kernel(const capture *c) {
  const adf_draft *d = &c->draft;
  const adf_signature *s = &d->signature;
  size_t bytes = sizeof(adf_kernel) + (size_t)s->number_count * sizeof(ad_real) +
                 (size_t)s->array_count * sizeof(adf_data *) +
                 (size_t)c->kernel.target_count * sizeof(adf_target) +
                 (size_t)d->primitive_count * sizeof(ad_primitive) +
                 (size_t)d->active_count * sizeof(adf_parameter) +
                 (size_t)s->output_count * sizeof(adf_result) + (size_t)c->kernel.source_count;
  adf_kernel *kernel = adf_workspace_take(c->workspace, bytes, 1);
  if (!kernel) return NULL;
  *kernel = c->kernel;
  char *end = (char *)(kernel + 1);
  kernel->scalars = append(&end, d->scalars, s->number_count, sizeof(ad_real));
  kernel->arrays = append(&end, d->arrays, s->array_count, sizeof(adf_data *));
  kernel->targets = append(&end, c->targets, kernel->target_count, sizeof(adf_target));
  kernel->primitives = append(&end, NULL, d->primitive_count, sizeof(ad_primitive));
  kernel->parameters = append(&end, NULL, d->active_count, sizeof(adf_parameter));
  kernel->results = append(&end, NULL, s->output_count, sizeof(adf_result));
  kernel->is_hashed_apart = memset(end, 0, (size_t)kernel->source_count);
  return kernel;
}

static void bind(adf_kernel *kernel, const adf_draft *d) {
  bool has_outside_inputs = d->primitive_count > 0;
  for (int32_t k = 0; k < d->primitive_count; k++) kernel->primitives[k] = *d->primitives[k];
  for (int32_t k = 0; kernel->parameter_count < d->active_count; k++)
    if (d->terms[k].kind == ADF_TERM_NUMBER && adf_is_active(&d->terms[k]))
      kernel->parameters[kernel->parameter_count++] = (adf_parameter){k, 0};
  for (int32_t k = 0; k < d->signature.output_count; k++)
    kernel->results[k] = (adf_result){.total = adf_no_total((adf_code)d->outputs[k].code)};
  for (int k = 0; k < kernel->source_count; k++) {
    adf_data_add_reader(kernel->arrays[k]);
    has_outside_inputs |= d->classes[k].is_borrowed;
    if (kernel->arrays[k]->lent) adf_loan_renew(kernel->arrays[k]);
  }
  for (int k = 0; k < kernel->target_count; k++) {
    adf_data_hold(kernel->targets[k].old);
    adf_data_hold(kernel->targets[k].next);
    if (kernel->targets[k].reads_old) adf_data_add_reader(kernel->targets[k].old);
  }
  kernel->has_outside_inputs = has_outside_inputs && adf_is_reverse(kernel->mode);
}

static adf_kernel *make_kernel(capture *c) {
  const adf_draft *d = &c->draft;
  adf_cached *cached = adf_hold_function(
      c->workspace, &(adf_function){d->signature, d->terms, d->outputs, d->classes});
  adf_kernel *kernel = cached ? allocate_kernel(c) : NULL;
  if (!kernel) {
    adf_cached_drop(cached);
    return NULL;
  }
  kernel->cached = cached;
  kernel->function = cached->function;
  bind(kernel, d);
  return kernel;
}

static adf_kernel *capture_request(capture *c) {
  adf_workspace *workspace = c->workspace;
  const adf_request *request = c->request;
  int32_t count;
  set_box(c);
  build_masks(c);
  adf_node **nodes = gather_nodes(c, &count);
  find_mode(c, count, nodes);
  for (int k = 0; k < request->write_count; k++)
    if (request->writes[k].place) add_target(c, &request->writes[k]);
  for (int k = 0; k < c->kernel.target_count; k++) settle_region(c, &c->targets[k]);
  adf_kernel *kernel = NULL;
  if (adf_draft_begin(&c->draft, workspace, count, nodes, request->write_count + 1)) {
    draft_function(c, count, nodes);
    kernel = make_kernel(c);
  }
  for (int k = 0; k < c->kernel.target_count && !kernel; k++)
    adf_data_drop_reader(c->targets[k].next);
  adf_draft_free(&c->draft);
  adf_workspace_give(workspace, nodes);
  return kernel;
}

adf_kernel *adf_capture(adf_workspace *workspace, const adf_request *request) {
  size_t writes = (size_t)request->write_count;
  size_t nodes = writes * (2 + ROOTS_OF_A_WRITE) + OTHER_ROOTS;
  adf_target *targets =
      adf_workspace_take(workspace, writes * sizeof *targets + nodes * sizeof(adf_node *), 1);
  if (!targets) return NULL;
  adf_node **lists = (adf_node **)(targets + writes);
  adf_kernel *kernel =
      capture_request(&(capture){.workspace = workspace,
                                 .request = request,
                                 .kernel = {.workspace = workspace,
                                            .name = workspace->caller,
                                            .kept = request->kept,
                                            .only_derivatives = request->only_derivatives},
                                 .targets = targets,
                                 .handles = lists,
                                 .masks = lists + writes,
                                 .roots = lists + 2 * writes,
                                 .ragged_axis = ADF_NONE});
  adf_workspace_give(workspace, targets);
  return kernel;
}

void adf_kernel_free(adf_kernel *kernel) {
  if (!kernel) return;
  adf_release_sources(kernel);
  for (int k = 0; k < kernel->target_count; k++) {
    if (kernel->targets[k].reads_old) adf_data_drop_reader(kernel->targets[k].old);
    adf_data_drop(kernel->targets[k].old);
    adf_data_drop(kernel->targets[k].next);
  }
  for (int k = 0; kernel->gradients && k < kernel->source_count; k++)
    adf_data_drop_reader(kernel->gradients[k]);
  adf_cached_drop(kernel->cached);
  adf_workspace_give(kernel->workspace, kernel->partials);
  adf_workspace_give(kernel->workspace, kernel);
}
