/* See revival.h. */
#include "kernel/rewrites/revival.h"

#include "kernel/graph/indices.h"

typedef struct {
  const adf_kernel *kernel;
  const adf_axes *axes;
  int steps; /* that are left */
} comparison;

static bool is_number(const adf_kernel *kernel, const adf_term *term, double number) {
  return adf_is_scalar(term) && adf_scalar_of(kernel, term).value == number;
}

// NOLINTNEXTLINE(misc-no-recursion): `steps` bounds the depth
static bool is_same(comparison *c, int32_t number, const adf_node *node) {
  const adf_term *term = adf_term_at(c->kernel, number);
  bool is_alike = false;
  if (--c->steps < 0) return false;
  if (node->kind == ADF_NODE_SCALAR)
    return is_number(c->kernel, term, node->scalar.value) &&
           signbit(adf_scalar_of(c->kernel, term).value) == signbit(node->scalar.value);
  if (node->kind == ADF_NODE_AXIS)
    return term->kind == ADF_TERM_AXIS && c->axes->at[term->detail] == node;
  if (node->kind == ADF_NODE_OPERATION)
    is_alike = term->kind == ADF_TERM_OPERATION && term->detail == node->operation;
  if (node->kind == ADF_NODE_READ)
    is_alike = term->kind == ADF_TERM_READ && adf_source_of(c->kernel, term) == node->data;
  if (node->kind == ADF_NODE_WRAP)
    is_alike =
        term->kind == ADF_TERM_WRAP &&
        is_number(c->kernel, adf_term_at(c->kernel, term->operands[1]), (double)node->extent);
  for (int k = 0; k < node->count && is_alike; k++)
    is_alike = is_same(c, term->operands[k], node->operands[k]);
  return is_alike;
}

bool adf_has_indices(const adf_kernel *kernel, const adf_term *element, const adf_axes *axes,
                     adf_node *const *indices) {
  enum { MOST_STEPS = 64 };
  comparison c = {kernel, axes, MOST_STEPS};
  for (int d = 0; d < element->count; d++)
    if (!is_same(&c, element->operands[d], indices[d])) return false;
  return true;
}

/* A function does not say which of its numbers are in indices, and are shared where they are equal
 * (see draft.h). This finds those, and the terms between them and a read or a place. */
static void find_indices(const adf_kernel *kernel, bool *is_in_index) {
  memset(is_in_index, 0, (size_t)adf_term_count(kernel) * sizeof *is_in_index);
  for (int32_t k = 0; k < adf_output_count(kernel); k++) {
    const adf_term *place = &adf_output_at(kernel, k)->place;
    for (int d = 0; d < place->count; d++) is_in_index[place->operands[d]] = true;
  }
  for (int32_t k = adf_term_count(kernel); k-- > 0;) {
    const adf_term *term = adf_term_at(kernel, k);
    bool has_whole_operands = term->kind != ADF_TERM_OPERATION ||
                              (term->detail != AD_DETAIL_OP_floor && !adf_is_active(term));
    if (term->kind == ADF_TERM_READ || (is_in_index[k] && has_whole_operands))
      for (int n = 0; n < term->count; n++) is_in_index[term->operands[n]] = true;
  }
}

static void find_operands(const adf_revival *r, const adf_term *term, adf_node **operands) {
  for (int k = 0; k < term->count; k++) operands[k] = r->nodes[term->operands[k]];
}

static adf_node *element_of(const adf_revival *r, const adf_term *element, adf_data *data) {
  adf_node *indices[AD_MAX_OPERANDS] = {0};
  find_operands(r, element, indices);
  adf_node *read =
      adf_proven_read_node(r->kernel->workspace, r->handles[element->detail], data, indices);
  if (read) read->unproven = element->unproven; /* a select hides it wherever it is out of range */
  return read;
}

static adf_node *node_of(const adf_revival *r, const adf_term *term, const adf_axes *axes,
                         bool is_in_index) {
  adf_workspace *workspace = r->kernel->workspace;
  adf_node *operands[AD_MAX_OPERANDS] = {0};
  find_operands(r, term, operands);
  switch (term->kind) {
    case ADF_TERM_LITERAL:
      return adf_literal_node(workspace, term->literal);
    case ADF_TERM_NUMBER:
      return is_in_index && !adf_is_active(term)
                 ? adf_number_node(workspace, adf_scalar_of(r->kernel, term).value)
                 : adf_scalar_node(workspace, adf_scalar_of(r->kernel, term));
    case ADF_TERM_AXIS:
      return axes->at[term->detail];
    case ADF_TERM_READ:
      return element_of(r, term, adf_source_of(r->kernel, term));
    case ADF_TERM_WRAP:
      return adf_wrap_node(
          workspace, operands[0],
          (int64_t)adf_scalar_of(r->kernel, adf_term_at(r->kernel, term->operands[1])).value);
    default:
      return adf_unchecked_node(workspace, term->detail, operands);
  }
}

bool adf_revive(adf_revival *r, const adf_kernel *kernel, const adf_axes *axes) {
  adf_workspace *workspace = kernel->workspace;
  const size_t terms = (size_t)adf_term_count(kernel);
  const int arrays = kernel->source_count + kernel->target_count;
  adf_node **nodes = adf_workspace_take(
      workspace, (terms + (size_t)arrays) * sizeof(adf_node *) + terms * sizeof(bool), 1);
  if (!nodes) return false;
  *r = (adf_revival){kernel, nodes, nodes + terms};
  for (int k = 0; k < arrays; k++) {
    adf_data *data = k < kernel->source_count ? kernel->arrays[k]
                                              : kernel->targets[k - kernel->source_count].old;
    adf_data_add_reader(data);
    r->handles[k] = adf_array_node(workspace, data, 0, NULL);
  }
  bool *is_in_index = (bool *)(r->handles + arrays);
  find_indices(kernel, is_in_index);
  for (size_t k = 0; k < terms && workspace->status == AD_OK; k++)
    nodes[k] = node_of(r, &kernel->function->terms[k], axes, is_in_index[k]);
  if (workspace->status != AD_OK) adf_revival_end(r);
  return workspace->status == AD_OK;
}

void adf_revival_end(const adf_revival *r) { adf_workspace_give(r->kernel->workspace, r->nodes); }

adf_node *adf_revived_place(const adf_revival *r, const adf_output *store) {
  return element_of(r, &store->place, r->kernel->targets[adf_target_of(r->kernel, store)].old);
}
