/* See draft.h. */
#include "kernel/draft.h"

#include <string.h>

/* Keys that stand for no term. */
enum { INDEX_NUMBER = 0xFD, SOURCE, PRIMITIVE };

/* The key is a term whose operands are expressions. `number` is its term, or its slot. */
typedef struct adf_expression {
  adf_term key;
  int64_t number;
} expression;

static void *part(char **next, size_t count, size_t size) {
  void *start = *next;
  *next += count * size;
  return start;
}

bool adf_draft_begin(adf_draft *d, adf_workspace *workspace, int32_t count, adf_node *const *nodes,
                     int outputs) {
  /* A read, a call or a wrap brings one more expression: its array, its primitive or its period. */
  size_t more = 0, numbers = (size_t)outputs * (2 + AD_MAX_RANK) + 3, slots = 16;
  for (int32_t k = 0; k < count; k++) {
    const adf_node *node = nodes[k];
    more += node->kind != ADF_NODE_OPERATION && node->kind != ADF_NODE_SCALAR;
    numbers += node->kind == ADF_NODE_SCALAR || node->kind == ADF_NODE_WRAP;
    for (int n = 0; n < node->count; n++) numbers += adf_is_index_number(node->operands[n]);
  }
  size_t expressions = (size_t)count + more, terms = (size_t)count + numbers;
  size_t arrays = more + (size_t)outputs;
  while (slots < 2 * expressions) slots *= 2;
  char *next = adf_workspace_take(workspace,
                                  terms * sizeof(adf_term) + (size_t)outputs * sizeof(adf_output) +
                                      numbers * sizeof(ad_real) + (arrays + more) * sizeof(void *) +
                                      expressions * sizeof(expression) + slots * sizeof(int32_t) +
                                      arrays * sizeof(adf_array_class),
                                  1);
  *d = (adf_draft){.workspace = workspace, .table_mask = (uint32_t)slots - 1};
  if (!next) return false;
  d->terms = part(&next, terms, sizeof(adf_term));
  d->outputs = part(&next, (size_t)outputs, sizeof(adf_output));
  d->scalars = part(&next, numbers, sizeof(ad_real));
  d->arrays = part(&next, arrays, sizeof(void *));
  d->primitives = part(&next, more, sizeof(void *));
  d->expressions = part(&next, expressions, sizeof(expression));
  d->table = memset(part(&next, slots, sizeof(int32_t)), 0xff, slots * sizeof(int32_t));
  d->classes = part(&next, arrays, sizeof(adf_array_class));
  return true;
}

void adf_draft_free(adf_draft *d) { adf_workspace_give(d->workspace, d->terms); }

static int32_t add_expression(adf_draft *d, const adf_term *key) {
  d->expressions[d->expression_count] = (expression){*key, ADF_NONE};
  return d->expression_count++;
}

/* The expression with a key. A new one has ADF_NONE for its number. */
static int32_t find(adf_draft *d, const adf_term *key) {
  uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
  memcpy(words, key, sizeof words);
  for (size_t k = 0; k < sizeof words / sizeof *words; k++)
    hash = (hash << 23 | hash >> 41) + words[k];
  hash = (hash ^ hash >> 29) * UINT64_C(0x9E3779B97F4A7C15);
  for (uint32_t k = (uint32_t)((hash ^ hash >> 32) * UINT64_C(0xBF58476D1CE4E5B9) >> 32);; k++) {
    int32_t *slot = &d->table[k & d->table_mask];
    if (*slot == ADF_NONE) return *slot = add_expression(d, key);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): keys have no padding, and start zeroed
    if (memcmp(&d->expressions[*slot].key, key, sizeof *key) == 0) return *slot;
  }
}

/* A key that holds some bytes in place of operands. */
static adf_term key_of(int kind, const void *bytes, size_t size) {
  adf_term key = {.kind = (uint8_t)kind};
  memcpy(key.operands, bytes, size);
  return key;
}

static int32_t add_term(adf_draft *d, const adf_term *term) {
  d->terms[d->signature.term_count] = *term;
  return d->signature.term_count++;
}

static int32_t add_number(adf_draft *d, ad_real x) {
  adf_term term = {.kind = ADF_TERM_NUMBER,
                   .is_extreme = isinf(x.value) || (x.value != 0 && fabs(x.value) < DBL_MIN),
                   .traits = x.id ? ADF_IS_ACTIVE : 0,
                   .detail = d->signature.number_count++};
  d->scalars[term.detail] = x;
  d->active_count += x.id != 0;
  return add_term(d, &term);
}

static int32_t use(adf_draft *d, int32_t number) {
  const expression *e = &d->expressions[number];
  return e->key.kind == INDEX_NUMBER ? add_number(d, ad_constant(e->key.literal))
                                     : (int32_t)e->number;
}

int32_t adf_draft_use(adf_draft *d, const adf_node *node) {
  return node ? use(d, node->term) : ADF_NONE;
}

int32_t adf_draft_term_of(const adf_draft *d, const adf_node *node) {
  return (int32_t)d->expressions[node->term].number;
}

static int32_t index_number(adf_draft *d, double number) {
  adf_term key = key_of(INDEX_NUMBER, &number, sizeof number);
  return find(d, &key);
}

static int32_t scalar(adf_draft *d, const adf_node *node) {
  ad_real x = node->scalar;
  if (node->role == ADF_INDEX_NUMBER) return index_number(d, x.value);
  bool is_literal = node->role == ADF_LITERAL_NUMBER;
  adf_term key = is_literal ? key_of(ADF_TERM_LITERAL, &x.value, sizeof x.value)
                            : key_of(ADF_TERM_NUMBER, &x, sizeof x);
  bool is_shared = is_literal || (x.id != 0 && adf_kind(x.id) != AD_DETAIL_KIND_DUAL);
  int32_t found = is_shared ? find(d, &key) : add_expression(d, &key);
  if (d->expressions[found].number == ADF_NONE)
    d->expressions[found].number = is_literal ? add_term(d, &key) : add_number(d, x);
  return found;
}

int32_t adf_draft_array(adf_draft *d, adf_data *data) {
  int32_t slot = d->signature.array_count++;
  d->arrays[slot] = data;
  d->classes[slot] = (adf_array_class){.shape_slot = slot,
                                       .type = (uint16_t)data->type,
                                       .rank = (uint16_t)data->shape.rank,
                                       .is_active = data->mode.id != 0,
                                       .is_dense = adf_is_dense(&data->shape),
                                       .is_empty = data->size == 0,
                                       .is_borrowed = adf_is_in_users_memory(data)};
  return slot;
}

static int32_t slot_of_source(adf_draft *d, adf_data *data) {
  adf_term key = key_of(SOURCE, (const void *)&data, sizeof(adf_data *));
  expression *e = &d->expressions[find(d, &key)];
  if (e->number == ADF_NONE) e->number = adf_draft_array(d, data);
  return (int32_t)e->number;
}

static int32_t slot_of_primitive(adf_draft *d, const ad_primitive *primitive) {
  const uintptr_t fields[] = {(uintptr_t)primitive->name, (uintptr_t)primitive->value,
                              (uintptr_t)primitive->partials, (uintptr_t)primitive->data};
  adf_term key = key_of(PRIMITIVE, fields, sizeof fields);
  key.detail = primitive->operand_count;
  expression *e = &d->expressions[find(d, &key)];
  if (e->number == ADF_NONE) d->primitives[e->number = d->primitive_count++] = primitive;
  return (int32_t)e->number;
}

static adf_term key_of_node(adf_draft *d, const adf_node *node, int axis, adf_data *source) {
  if (node->kind == ADF_NODE_AXIS) return (adf_term){.kind = ADF_TERM_AXIS, .detail = axis};
  adf_term key = {.kind = ADF_TERM_OPERATION, .count = node->count, .detail = node->operation};
  for (int k = 0; k < node->count; k++) key.operands[k] = node->operands[k]->term;
  if (node->kind == ADF_NODE_READ) {
    key.kind = ADF_TERM_READ;
    key.unproven = node->unproven;
    key.traits = source->mode.id ? ADF_IS_ACTIVE : 0;
    key.detail = slot_of_source(d, source);
  } else if (node->kind == ADF_NODE_WRAP) {
    key.kind = ADF_TERM_WRAP;
    key.operands[key.count++] = index_number(d, (double)node->extent);
  } else if (node->kind == ADF_NODE_PRIMITIVE) {
    key.kind = ADF_TERM_CALL;
    key.detail = slot_of_primitive(d, &node->primitive);
  }
  return key;
}

void adf_draft_node(adf_draft *d, adf_node *node, int axis, adf_data *source) {
  if (node->kind == ADF_NODE_SCALAR) {
    node->term = scalar(d, node);
    return;
  }
  adf_term term = key_of_node(d, node, axis, source);
  node->term = find(d, &term);
  if (d->expressions[node->term].number != ADF_NONE) return;
  for (int k = 0; k < term.count; k++) term.operands[k] = use(d, term.operands[k]);
  adf_infer_traits(&term, d->terms);
  d->expressions[node->term].number = add_term(d, &term);
}
