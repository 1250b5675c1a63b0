/* See shifts.h. */
#include "kernel/rewrites/shifts.h"

#include <string.h>

/* What a node is, with its operands' offsets taken from its own. */
ADF_BEGIN_UNPADDED
typedef struct {
  int32_t kind, operation;
  uint64_t words[4]; /* a scalar, an array or a period */
  int32_t operands[AD_MAX_OPERANDS];
  int8_t distances[AD_MAX_OPERANDS][ADF_MOST_SHIFTED_AXES];
} form;
ADF_END_UNPADDED

/* The index to which a node adds a whole number, or null. */
static const adf_node *shifted_index(const adf_node *node, int64_t *distance) {
  if (node->kind != ADF_NODE_OPERATION || node->operation != AD_DETAIL_OP_add) return NULL;
  const adf_node *number = node->operands[1];
  if (!adf_is_index_number(number) || number->scalar.value != floor(number->scalar.value) ||
      fabs(number->scalar.value) > (double)ADF_LARGEST_INDEX)
    return NULL;
  *distance = (int64_t)number->scalar.value;
  return node->operands[0];
}

static void find_periodic_axes(adf_shifts *s) {
  for (int32_t k = 0; k < s->count; k++) {
    if (s->nodes[k]->kind != ADF_NODE_WRAP) continue;
    const adf_node *index = s->nodes[k]->operands[0];
    for (const adf_node *inner; (inner = shifted_index(index, &(int64_t){0}));) index = inner;
    int axis = adf_find_axis(s->axes, index);
    if (axis != ADF_NONE && index->extent == s->nodes[k]->extent) s->periodic |= 1U << axis;
  }
}

/* Form d is the place along axis d. On a periodic axis a shift is one only once it is wrapped. */
static bool find_place(const adf_shifts *s, const adf_node *node, adf_shifted *place) {
  int64_t distance = 0;
  if (node->kind == ADF_NODE_AXIS) {
    int axis = adf_find_axis(s->axes, node);
    *place = (adf_shifted){.form = axis};
    if (axis != ADF_NONE) place->axes = (uint8_t)(1 << axis), place->is_place = true;
    return true;
  }
  const adf_node *index =
      node->kind == ADF_NODE_WRAP ? node->operands[0] : shifted_index(node, &distance);
  if (!index || !s->shifted[index->term].is_place) return false;
  *place = s->shifted[index->term];
  int axis = __builtin_ctz(place->axes);
  int64_t period = s->periodic >> axis & 1 ? s->axes->at[axis]->extent : 0;
  int64_t *offset = &place->offset.along[axis];
  *offset += distance;
  if (node->kind != ADF_NODE_WRAP) {
    if (period) place->form = ADF_NONE;
    return true;
  }
  if (period == 0 || node->extent != period) return false;
  *offset = ((*offset + period / 2) % period + period) % period - period / 2;
  place->form = axis;
  return true;
}

static bool may_move(const adf_shifts *s, const adf_node *node) {
  for (int n = 0; n < node->count; n++) {
    const adf_shifted *operand = &s->shifted[node->operands[n]->term];
    if (operand->form == ADF_NONE ||
        (node->kind == ADF_NODE_READ && operand->axes && !operand->is_place))
      return false;
  }
  return node->kind != ADF_NODE_PRIMITIVE && !node->unproven;
}

/* A node's offset along an axis is that of its first operand that uses the axis. */
static bool describe(const adf_shifts *s, const adf_node *node, adf_shifted *own, form *key) {
  *key = (form){.kind = node->kind, .operation = node->operation};
  if (node->kind == ADF_NODE_SCALAR) memcpy(key->words + 1, &node->scalar, sizeof node->scalar);
  if (node->kind == ADF_NODE_SCALAR) key->words[0] = node->directed;
  if (node->kind == ADF_NODE_READ) key->words[0] = (uintptr_t)node->data;
  if (node->kind == ADF_NODE_WRAP) key->words[0] = (uint64_t)node->extent;
  for (int n = 0; n < node->count; n++) {
    const adf_shifted *operand = &s->shifted[node->operands[n]->term];
    key->operands[n] = operand->form;
    for (int d = 0; d < s->axes->rank; d++) {
      if (!(operand->axes >> d & 1)) continue;
      if (!(own->axes >> d & 1)) own->offset.along[d] = operand->offset.along[d];
      int64_t distance = operand->offset.along[d] - own->offset.along[d];
      if (distance < INT8_MIN || distance > INT8_MAX) return false;
      key->distances[n][d] = (int8_t)distance;
    }
    own->axes |= operand->axes;
  }
  return true;
}

bool adf_find_shifts(adf_workspace *workspace, const adf_axes *axes, int root_count,
                     adf_node *const *roots, adf_shifts *s) {
  *s = (adf_shifts){.axes = axes};
  s->nodes = adf_nodes_under(workspace, root_count, roots, false, &s->count);
  s->shifted = adf_workspace_take(workspace, (size_t)s->count, sizeof *s->shifted);
  if (!s->shifted) return false;
  find_periodic_axes(s);
  adf_set forms = {.pool = &workspace->tape->pool, .record_size = sizeof(form)};
  for (int32_t k = 0; k < s->count && workspace->status == AD_OK; k++) {
    adf_node *node = s->nodes[k];
    adf_shifted *own = &s->shifted[node->term = k];
    if (find_place(s, node, own)) continue;
    form key;
    *own = (adf_shifted){.form = ADF_NONE};
    if (!may_move(s, node) || !describe(s, node, own, &key)) continue;
    int32_t found = adf_set_add(&forms, &key);
    if (found == ADF_NONE) adf_check(workspace, AD_ERROR_MEMORY);
    own->form = ADF_MOST_SHIFTED_AXES + found;
  }
  s->form_count = ADF_MOST_SHIFTED_AXES + forms.count;
  adf_set_free(&forms);
  return workspace->status == AD_OK;
}

void adf_shifts_free(adf_workspace *workspace, const adf_shifts *shifts) {
  adf_workspace_give(workspace, shifts->nodes);
  adf_workspace_give(workspace, shifts->shifted);
}
