/* See draft.h. */
#include "kernel/draft.h"

#include <string.h>

/* The kinds of key that stand for no term. */
enum { INDEX_NUMBER = 0xFD, SOURCE, PRIMITIVE };

/* What makes two expressions the same: a term's kind and details, and then its operands'
 * expressions, two to a word. A processor stalls on a word that was just written in parts, so keys
 * are made of whole words. */
enum { KEY_WORDS = 1 + AD_MAX_OPERANDS / 2 };
typedef struct {
  uint64_t words[KEY_WORDS];
} key;

/* `number` is its term, or its slot. */
typedef struct adf_expression {
  key key;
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

static int32_t add_expression(adf_draft *d, const key *wanted) {
  expression *added = &d->expressions[d->expression_count];
  for (int k = 0; k < KEY_WORDS; k++) added->key.words[k] = wanted->words[k];
  added->number = ADF_NONE;
  return d->expression_count++;
}

/* The expression with a key. A new one has ADF_NONE for its number. */
static inline int32_t find(adf_draft *d, const key *wanted) {
  uint64_t hash = 0;
  for (int k = 0; k < KEY_WORDS; k++) hash = (hash << 23 | hash >> 41) + wanted->words[k];
  hash = (hash ^ hash >> 29) * UINT64_C(0x9E3779B97F4A7C15);
  for (uint32_t k = (uint32_t)((hash ^ hash >> 32) * UINT64_C(0xBF58476D1CE4E5B9) >> 32);; k++) {
    int32_t *slot = &d->table[k & d->table_mask];
    if (*slot == ADF_NONE) return *slot = add_expression(d, wanted);
    if (memcmp(&d->expressions[*slot].key, wanted, sizeof *wanted) == 0) return *slot;
  }
}

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

/* The caller fills in the rest of the term. */
static adf_term *add_term(adf_draft *d, adf_term_kind kind) {
  adf_term *term = memset(&d->terms[d->signature.term_count++], 0, sizeof *term);
  term->kind = (uint8_t)kind;
  return term;
}

static int32_t add_number(adf_draft *d, ad_real x) {
  adf_term *term = add_term(d, ADF_TERM_NUMBER);
  term->is_extreme = isinf(x.value) || (x.value != 0 && fabs(x.value) < DBL_MIN);
  term->traits = x.id ? ADF_IS_ACTIVE : 0;
  term->detail = d->signature.number_count++;
  d->scalars[term->detail] = x;
  d->active_count += x.id != 0;
  return (int32_t)(term - d->terms);
}

static int32_t add_literal(adf_draft *d, double literal) {
  adf_term *term = add_term(d, ADF_TERM_LITERAL);
  term->literal = literal;
  return (int32_t)(term - d->terms);
}

static int32_t use(adf_draft *d, int32_t number) {
  const expression *e = &d->expressions[number];
  if (e->key.words[0] != INDEX_NUMBER) return (int32_t)e->number;
  ad_real x = {0};
  memcpy(&x.value, &e->key.words[1], sizeof x.value);
  return add_number(d, x);
}

int32_t adf_draft_use(adf_draft *d, const adf_node *node) {
  return node ? use(d, node->term) : ADF_NONE;
}

int32_t adf_draft_term_of(const adf_draft *d, const adf_node *node) {
  return (int32_t)d->expressions[node->term].number;
}

static int32_t index_number(adf_draft *d, double number) {
  return find(d, &(key){{INDEX_NUMBER, bits_of(number)}});
}

static int32_t scalar(adf_draft *d, const adf_node *node) {
  ad_real x = node->scalar;
  if (node->role == ADF_INDEX_NUMBER) return index_number(d, x.value);
  bool is_literal = node->role == ADF_LITERAL_NUMBER;
  key wanted = {
      {is_literal ? ADF_TERM_LITERAL : ADF_TERM_NUMBER, bits_of(x.value), bits_of(x.scale), x.id}};
  bool is_shared = is_literal || (x.id != 0 && adf_kind(x.id) != AD_DETAIL_KIND_DUAL);
  int32_t found = is_shared ? find(d, &wanted) : add_expression(d, &wanted);
  if (d->expressions[found].number == ADF_NONE)
    d->expressions[found].number = is_literal ? add_literal(d, x.value) : add_number(d, x);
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
  expression *e = &d->expressions[find(d, &(key){{SOURCE, (uintptr_t)data}})];
  if (e->number == ADF_NONE) e->number = adf_draft_array(d, data);
  return (int32_t)e->number;
}

static int32_t slot_of_primitive(adf_draft *d, const ad_primitive *primitive) {
  key wanted = {{PRIMITIVE | (uint64_t)primitive->operand_count << 8, (uintptr_t)primitive->name,
                 (uintptr_t)primitive->value, (uintptr_t)primitive->partials,
                 (uintptr_t)primitive->data}};
  expression *e = &d->expressions[find(d, &wanted)];
  if (e->number == ADF_NONE) d->primitives[e->number = d->primitive_count++] = primitive;
  return (int32_t)e->number;
}

static adf_term_kind kind_of(const adf_node *node) {
  return node->kind == ADF_NODE_OPERATION ? ADF_TERM_OPERATION
         : node->kind == ADF_NODE_READ    ? ADF_TERM_READ
         : node->kind == ADF_NODE_AXIS    ? ADF_TERM_AXIS
         : node->kind == ADF_NODE_WRAP    ? ADF_TERM_WRAP
                                          : ADF_TERM_CALL;
}

void adf_draft_node(adf_draft *d, adf_node *node, int axis, adf_data *source) {
  if (node->kind == ADF_NODE_SCALAR) {
    node->term = scalar(d, node);
    return;
  }
  adf_term_kind kind = kind_of(node);
  int32_t detail = kind == ADF_TERM_READ   ? slot_of_source(d, source)
                   : kind == ADF_TERM_CALL ? slot_of_primitive(d, &node->primitive)
                   : kind == ADF_TERM_AXIS ? axis
                                           : node->operation;
  int count = kind == ADF_TERM_AXIS ? 0 : node->count + (kind == ADF_TERM_WRAP);
  int32_t operands[AD_MAX_OPERANDS];
  key wanted = {{kind | (uint64_t)node->unproven << 8 | (uint64_t)detail << 32}};
  for (int k = 0; k < count; k++) {
    operands[k] = k < node->count ? node->operands[k]->term : index_number(d, (double)node->extent);
    wanted.words[1 + k / 2] |= (uint64_t)operands[k] << k % 2 * 32;
  }
  node->term = find(d, &wanted);
  if (d->expressions[node->term].number != ADF_NONE) return;

  for (int k = 0; k < count; k++) operands[k] = use(d, operands[k]);
  d->expressions[node->term].number = d->signature.term_count;
  adf_term *term = add_term(d, kind);
  term->count = (uint8_t)count;
  term->unproven = node->unproven;
  term->traits = source && source->mode.id ? ADF_IS_ACTIVE : 0;
  term->detail = detail;
  for (int k = 0; k < count; k++) term->operands[k] = operands[k];
  adf_infer_traits(term, d->terms);
}
