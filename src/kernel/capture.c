/* Copies a request out of the graph. */
#include <string.h>

#include "kernel/kernel.h"

/* Below this extent, executors gain nothing from skipping a ragged axis's padding. */
enum { SHORTEST_SKIPPED_AXIS = 8 };

typedef struct {
  adf_workspace *workspace;
  const adf_request *request;
  adf_kernel *kernel;
  adf_node **handles; /* by target */
  adf_node **masks;   /* by write */
  adf_node *live, *fault;
  adf_node *const *window; /* the bounds on the kernel's ragged axis, or null */
} capture;

static void set_box(capture *c) {
  const adf_request *request = c->request;
  adf_kernel *kernel = c->kernel;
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
      kernel->ragged_axis = d;
    }
  }
  if (request->window[0]) c->window = request->window, kernel->ragged_axis = 0;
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
                                 stray ? ADF_PLAIN_NODE(workspace, logical_not, stray) : NULL);
    if (!request->ignores_faults)
      c->fault = adf_either_fault(workspace, c->fault,
                                  adf_either_fault(workspace, write->value->fault, stray));
  }
}

static adf_node **gather_nodes(const capture *c, int32_t *count) {
  const adf_request *request = c->request;
  size_t most = (size_t)request->write_count * (2 + AD_MAX_RANK) + 4;
  adf_node **roots = adf_workspace_take(c->workspace, most, sizeof(adf_node *));
  int rooted = 0;
  for (int k = 0; k < request->write_count && roots; k++) {
    const adf_write *write = &request->writes[k];
    roots[rooted++] = write->value;
    roots[rooted++] = c->masks[k];
    for (int d = 0; write->place && d < write->place->count; d++)
      roots[rooted++] = write->place->operands[d];
  }
  if (roots && c->fault) roots[rooted++] = c->fault, roots[rooted++] = c->live;
  if (roots && c->window) roots[rooted++] = c->window[0], roots[rooted++] = c->window[1];
  adf_node **nodes = adf_nodes_under(c->workspace, rooted, roots, false, count);
  adf_workspace_give(c->workspace, roots);
  return nodes;
}

static void find_mode(const capture *c, int32_t count, adf_node *const *nodes) {
  adf_mode mode = {0};
  for (int32_t k = 0; k < count; k++) {
    if (nodes[k]->kind == ADF_NODE_SCALAR) mode = adf_mode_with(mode, nodes[k]->scalar.id);
    if (nodes[k]->kind == ADF_NODE_READ) mode = adf_mode_join(mode, nodes[k]->data->mode);
  }
  for (int k = 0; k < c->request->write_count; k++)
    if (c->request->writes[k].place)
      mode = adf_mode_join(mode, c->request->writes[k].place->data->mode);
  c->kernel->mode = mode;
  adf_check(c->workspace, adf_mode_status(mode));
}

static int target_of(const capture *c, const adf_node *handle) {
  for (int k = 0; k < c->kernel->target_count; k++)
    if (c->handles[k] == handle) return k;
  return ADF_NONE;
}

static void add_target(const capture *c, const adf_write *write) {
  adf_kernel *kernel = c->kernel;
  adf_data *old = write->place->data;
  int target = target_of(c, write->place->array);
  if (target == ADF_NONE) {
    adf_data *next = adf_data_create(c->workspace, adf_dense(old->shape), ADF_FLOAT64);
    if (!next) return;
    adf_data_hold(old);
    adf_data_hold(next);
    target = kernel->target_count++;
    c->handles[target] = write->place->array;
    kernel->targets[target] = (adf_target){old, next};
  }
  if (old->mode.id != 0 || write->value->is_active || kernel->order)
    kernel->targets[target].next->mode = kernel->mode;
}

static int32_t intern(const capture *c, adf_set *set, const void *record) {
  int32_t number = adf_set_add(set, record);
  return adf_check(c->workspace, number == ADF_NONE ? AD_ERROR_MEMORY : AD_OK) ? number : 0;
}

static void describe_read(const capture *c, const adf_node *read, adf_term *term) {
  adf_kernel *kernel = c->kernel;
  int target = kernel->order && read->array ? target_of(c, read->array) : ADF_NONE;
  if (target == ADF_NONE && read->array && read->array->is_recurring)
    adf_refuse(c->workspace, AD_ERROR_UNSUPPORTED,
               "a recurrence's previous values cannot go into another kernel; fold or map the "
               "results of ad_recur instead");
  adf_data *data = target == ADF_NONE ? read->data : kernel->targets[target].next;
  term->detail = intern(c, &kernel->sources, &data);
  term->is_active = data->mode.id != 0;
  if (kernel->sources.count > kernel->sources_held) {
    adf_data_add_reader(data);
    kernel->sources_held++;
  }
}

static adf_term term_of(const adf_node *node) {
  adf_term term = {.kind = node->kind, .unproven = node->unproven, .detail = node->operation};
  term.count = node->kind == ADF_NODE_AXIS ? 0 : node->count;
  for (int k = 0; k < term.count; k++) term.operands[k] = node->operands[k]->term;
  return term;
}

static int32_t add_term(const capture *c, const adf_node *node) {
  adf_kernel *kernel = c->kernel;
  adf_term term = term_of(node);
  unsigned differentiable = adf_differentiable_operands(node->kind, node->operation);
  for (int k = 0; k < term.count; k++)
    term.is_active |= (differentiable >> k & 1) && adf_term_at(kernel, term.operands[k])->is_active;

  if (node->kind == ADF_NODE_SCALAR) {
    term.scalar = node->scalar;
    term.is_active = node->is_active;
  } else if (node->kind == ADF_NODE_AXIS) {
    term.detail = adf_find_axis(&c->request->axes, node);
    if (term.detail == ADF_NONE)
      adf_refuse(c->workspace, AD_ERROR_SHAPE,
                 "the expression depends on a range that is not named; name every range that it "
                 "uses, and those that bound a ragged one");
  } else if (node->kind == ADF_NODE_READ) {
    describe_read(c, node, &term);
  } else if (node->kind == ADF_NODE_WRAP) {
    term.scalar.value = (double)node->extent;
  } else if (node->kind == ADF_NODE_PRIMITIVE) {
    ad_primitive primitive;
    memset(&primitive, 0, sizeof primitive); /* the set compares its padding too */
    primitive.size = sizeof primitive;
    primitive.name = node->primitive.name;
    primitive.operand_count = node->primitive.operand_count;
    primitive.value = node->primitive.value;
    primitive.partials = node->primitive.partials;
    primitive.data = node->primitive.data;
    term.detail = intern(c, &kernel->primitives, &primitive);
  }
  return intern(c, &kernel->terms, &term);
}

static int32_t term_or_none(const adf_node *node) { return node ? node->term : ADF_NONE; }

static void add_outputs(const capture *c) {
  adf_kernel *kernel = c->kernel;
  for (int k = 0; k < c->request->write_count; k++) {
    const adf_write *write = &c->request->writes[k];
    adf_output *output = &kernel->outputs[kernel->output_count++];
    *output = (adf_output){.code = write->code,
                           .value = write->value->term,
                           .mask = term_or_none(c->masks[k]),
                           .total = adf_no_total(write->code)};
    if (!write->place) continue;
    output->place = term_of(write->place);
    output->place.detail = target_of(c, write->place->array);
  }
  if (c->fault)
    kernel->outputs[kernel->output_count++] = (adf_output){.code = ADF_TOTAL_MAX,
                                                           .value = c->fault->term,
                                                           .mask = term_or_none(c->live),
                                                           .total = adf_no_total(ADF_TOTAL_MAX)};
  if (c->window) kernel->ragged_first = c->window[0]->term;
  if (c->window) kernel->ragged_last = c->window[1]->term;
  if (!c->request->fills_padding && c->request->write_count > 0)
    kernel->live = term_or_none(c->live);
}

static void add_parameters(adf_kernel *kernel) {
  for (int32_t k = 0; k < kernel->terms.count; k++) {
    const adf_term *term = adf_term_at(kernel, k);
    if (term->kind != ADF_NODE_SCALAR || !term->is_active) continue;
    adf_parameter *grown = adf_workspace_grow(kernel->workspace, kernel->parameters,
                                              (size_t)kernel->parameter_count + 1, sizeof *grown);
    if (!grown) return;
    kernel->parameters = grown;
    grown[kernel->parameter_count++] = (adf_parameter){k, 0};
  }
}

static void copy_request(capture *c) {
  adf_workspace *workspace = c->workspace;
  int32_t count;
  set_box(c);
  build_masks(c);
  adf_node **nodes = gather_nodes(c, &count);
  find_mode(c, count, nodes);
  for (int k = 0; k < c->request->write_count; k++)
    if (c->request->writes[k].place) add_target(c, &c->request->writes[k]);
  for (int32_t k = 0; k < count && workspace->status == AD_OK; k++)
    nodes[k]->term = add_term(c, nodes[k]);
  adf_workspace_give(workspace, nodes);
  if (workspace->status != AD_OK) return;
  add_outputs(c);
  add_parameters(c->kernel);
}

adf_kernel *adf_capture(adf_workspace *workspace, const adf_request *request) {
  adf_pool *pool = &workspace->tape->pool;
  size_t writes = (size_t)request->write_count;
  adf_kernel *kernel = adf_workspace_take(workspace, 1, sizeof *kernel);
  if (!kernel) return NULL;
  *kernel = (adf_kernel){.workspace = workspace,
                         .name = workspace->caller,
                         .order = request->order,
                         .ragged_axis = ADF_NONE,
                         .live = ADF_NONE,
                         .kept = request->kept,
                         .only_derivatives = request->only_derivatives,
                         .terms = {.pool = pool, .record_size = sizeof(adf_term)},
                         .sources = {.pool = pool, .record_size = sizeof(adf_data *)},
                         .primitives = {.pool = pool, .record_size = sizeof(ad_primitive)},
                         .outputs = adf_workspace_take(workspace, writes + 1, sizeof(adf_output)),
                         .targets = adf_workspace_take(workspace, writes, sizeof(adf_target))};
  adf_node **lists = adf_workspace_take(workspace, 2 * writes, sizeof(adf_node *));
  if (lists)
    copy_request(&(capture){.workspace = workspace,
                            .request = request,
                            .kernel = kernel,
                            .handles = lists,
                            .masks = lists + writes});
  adf_workspace_give(workspace, lists);
  return kernel;
}

void adf_kernel_drop_sources(adf_kernel *kernel) {
  while (kernel->sources_held > 0)
    adf_data_drop_reader(adf_source_at(kernel, --kernel->sources_held));
}

void adf_kernel_free(adf_kernel *kernel) {
  if (!kernel) return;
  adf_kernel_drop_sources(kernel);
  for (int k = 0; k < kernel->target_count; k++) {
    adf_data_drop(kernel->targets[k].old);
    adf_data_drop(kernel->targets[k].next);
  }
  for (int32_t k = 0; kernel->gradients && k < kernel->sources.count; k++)
    adf_data_drop_reader(kernel->gradients[k]);
  adf_set_free(&kernel->terms);
  adf_set_free(&kernel->sources);
  adf_set_free(&kernel->primitives);
  adf_workspace *workspace = kernel->workspace;
  void *owned[] = {kernel->outputs,  kernel->targets,   kernel->parameters,
                   kernel->partials, kernel->gradients, kernel};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_workspace_give(workspace, owned[k]);
}
