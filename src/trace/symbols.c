/* See symbols.h. */
#include <string.h>

#include "math/operations.h"
#include "tape/base/mix.h"
#include "trace/indices.h"

enum { FIRST_TABLE = 256, INHERITED = ADF_HAS_DERIVATIVE | ADF_MAY_FAULT | ADF_VARIES };

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

/* Scalars that differ in their ids alone have one hash, but must not crowd one slot. */
static adf_symbol **first_slot(const adf_tracer *t, uint64_t hash, uint64_t id) {
  return &t->table[adf_digest_word(hash, id) >> 32 & (t->table_size - 1)];
}

static adf_symbol **next_slot(const adf_tracer *t, adf_symbol **slot) {
  return slot + 1 == t->table + t->table_size ? t->table : slot + 1;
}

static void grow_table(adf_tracer *t) {
  size_t size = t->table_size ? 4 * t->table_size : FIRST_TABLE, bytes = size * sizeof(void *);
  t->table = (adf_symbol **)memset(adf_tracer_take(t, bytes), 0, bytes);
  t->table_size = size;
  for (size_t k = 0; k < t->symbols.count; k++) {
    adf_symbol *s = t->symbols.at[k], **slot = first_slot(t, s->hash, s->number.id);
    while (*slot) slot = next_slot(t, slot);
    *slot = s;
  }
}

static void describe_read(const adf_tracer *t, adf_symbol *s) {
  const adf_traced_array *array = &t->arrays.at[s->detail];
  s->traits |= array->is_map ? ADF_IS_INDEX : ADF_VARIES;
  if (array->is_map) s->bounds = array->bounds;
  /* An earlier stage may have stored values with derivatives. */
  if (array->is_active || s->number.value > 0) s->traits |= ADF_HAS_DERIVATIVE;
  if (s->number.value > s->stage) s->stage = (uint8_t)s->number.value;
  for (int d = 0; d < s->count; d++)
    if (s->operands[d]->bounds.low < 0 ||
        s->operands[d]->bounds.high >= (double)array->shape.extents[d])
      s->traits |= ADF_MAY_FAULT;
}

static void describe_operation(adf_symbol *s) {
  unsigned differentiable = adf_operation_at(s->detail)->differentiable;
  s->traits &= (uint8_t)~ADF_HAS_DERIVATIVE;
  for (int k = 0; k < s->count; k++)
    if (differentiable >> k & 1) s->traits |= s->operands[k]->traits & ADF_HAS_DERIVATIVE;
  if (s->detail == AD_DETAIL_OP_choose && adf_is_index_symbol(s->operands[1]) &&
      adf_is_index_symbol(s->operands[2])) {
    s->traits |= ADF_IS_INDEX;
    s->bounds = adf_hull(s->operands[1]->bounds, s->operands[2]->bounds);
  }
}

// NOLINTBEGIN(clang-analyzer-core.*): a symbol's kind says how many operands it has
/* A fold or a scan binds the axes of its loop, but not those that bound them. */
static void bind_axes(adf_symbol *s, int rank) {
  const adf_symbol *axis = s->operands[0];
  uint32_t bound = adf_given_bit(axis->detail);
  for (int d = 0; d < rank; d++, axis = adf_outer_axis(axis)) {
    s->free |= axis->free;
    bound |= adf_axis_bit(axis->detail);
  }
  s->free &= ~bound;
}

static void describe(const adf_tracer *t, adf_symbol *s) {
  s->bounds = ADF_ANY_NUMBER;
  for (int k = 0; k < s->count; k++) {
    s->traits |= s->operands[k]->traits & INHERITED;
    s->free |= s->operands[k]->free;
    if (s->operands[k]->stage > s->stage) s->stage = s->operands[k]->stage;
  }
  switch ((adf_symbol_kind)s->kind) {
    case ADF_SYMBOL_NUMBER:
      s->traits = s->detail ? ADF_IS_INDEX : 0;
      s->bounds = adf_interval_of_number(s->number.value);
      break;
    case ADF_SYMBOL_SCALAR:
    case ADF_SYMBOL_PRIMITIVE:
      s->traits |= ADF_VARIES | (s->kind == ADF_SYMBOL_SCALAR ? ADF_HAS_DERIVATIVE : 0);
      break;
    case ADF_SYMBOL_OPERATION:
      describe_operation(s);
      break;
    case ADF_SYMBOL_READ:
      describe_read(t, s);
      break;
    case ADF_SYMBOL_AXIS:
      s->free = s->operands[0]->free | s->operands[1]->free | adf_axis_bit(s->detail);
      adf_describe_index(t, s);
      break;
    case ADF_SYMBOL_SHIFT:
    case ADF_SYMBOL_LINEAR:
    case ADF_SYMBOL_INTEGER:
    case ADF_SYMBOL_WHOLE:
      adf_describe_index(t, s);
      break;
    case ADF_SYMBOL_GIVEN:
      s->free = adf_given_bit(s->operands[0]->detail);
      s->traits |= ADF_VARIES | ADF_HAS_DERIVATIVE;
      break;
    case ADF_SYMBOL_FOLD:
    case ADF_SYMBOL_SCAN:
      s->traits |= ADF_VARIES; /* a user's join is no part of the hash */
      bind_axes(s, s->kind == ADF_SYMBOL_FOLD ? (int)s->number.value : 1);
      break;
    case ADF_SYMBOL_PREVIOUS:
      s->free |= s->operands[0]->operands[0]->free;
      break;
    default:
      break;
  }
}

/* Inlined, so that the number stays in registers. */
static inline __attribute__((always_inline)) adf_symbol *find_or_add(adf_tracer *t,
                                                                     adf_symbol_kind kind,
                                                                     int detail, ad_real number,
                                                                     int count,
                                                                     adf_symbol *const *operands) {
  uint64_t hash = adf_digest_word((uint64_t)kind << 32 | (uint32_t)detail, bits_of(number.value));
  if (kind == ADF_SYMBOL_SCALAR) hash = adf_digest_word(hash, bits_of(number.scale));
  if (kind == ADF_SYMBOL_READ) hash = adf_digest_word(hash, t->arrays.at[detail].identity);
  for (int k = 0; k < count; k++) hash = adf_digest_word(hash, operands[k]->hash);
  hash ^= hash >> 31;
  t->work++;
  if (2 * t->symbols.count >= t->table_size) grow_table(t);

  adf_symbol **slot = first_slot(t, hash, number.id);
  for (; *slot; slot = next_slot(t, slot)) {
    const adf_symbol *s = *slot;
    bool is_same = s->hash == hash && s->kind == kind && s->detail == detail && s->count == count &&
                   bits_of(s->number.value) == bits_of(number.value) &&
                   bits_of(s->number.scale) == bits_of(number.scale) && s->number.id == number.id;
    for (int k = 0; k < count && is_same; k++) is_same = s->operands[k] == operands[k];
    if (is_same) return *slot;
  }

  adf_symbol *s = adf_tracer_take(t, sizeof *s + (size_t)count * sizeof(adf_symbol *));
  *s = (adf_symbol){.kind = (uint8_t)kind,
                    .count = (uint8_t)count,
                    .detail = detail,
                    .number = number,
                    .hash = hash,
                    .serial = (uint32_t)t->symbols.count};
  for (int k = 0; k < count; k++) s->operands[k] = operands[k];
  describe(t, s);
  ADF_APPEND(t, t->symbols, s);
  return *slot = s;
}

adf_symbol *adf_intern(adf_tracer *t, adf_symbol_kind kind, int detail, double number, int count,
                       adf_symbol *const *operands) {
  return find_or_add(t, kind, detail, ad_constant(number), count, operands);
}

adf_symbol *adf_number_symbol(adf_tracer *t, double number) {
  return adf_intern(t, ADF_SYMBOL_NUMBER, 0, number, 0, NULL);
}

adf_symbol *adf_scalar_symbol(adf_tracer *t, ad_real x) {
  return find_or_add(t, ADF_SYMBOL_SCALAR, 0, x, 0, NULL);
}

static bool is_condition(const adf_symbol *s) {
  return s->kind == ADF_SYMBOL_OPERATION && s->detail >= AD_DETAIL_OP_less &&
         s->detail <= AD_DETAIL_OP_logical_not;
}

/* Null unless a select needs no symbol of its own. */
static adf_symbol *plain_choice(adf_tracer *t, adf_symbol *const *x) {
  if (adf_is_number_symbol(x[0])) return x[x[0]->number.value != 0 ? 1 : 2];
  if (x[1] == x[2]) return x[1];
  if (is_condition(x[0]) && x[1] == t->one && x[2] == t->zero) return x[0];
  if (x[1] != t->zero || x[2] != t->one) return NULL;
  return adf_intern(t, ADF_SYMBOL_OPERATION, AD_DETAIL_OP_logical_not, 0, 1, x);
}

adf_symbol *adf_operation_symbol(adf_tracer *t, int operation, adf_symbol *const *operands) {
  const adf_operation *definition = adf_operation_at(operation);
  adf_symbol *plain = operation == AD_DETAIL_OP_choose ? plain_choice(t, operands) : NULL;
  if (plain) return plain;
  double numbers[3] = {0};
  int known = 0;
  for (; known < definition->operands && adf_is_number_symbol(operands[known]); known++)
    numbers[known] = operands[known]->number.value;
  if (known == definition->operands)
    return adf_number_symbol(t, definition->value(numbers[0], numbers[1], numbers[2]));
  return adf_intern(t, ADF_SYMBOL_OPERATION, operation, 0, definition->operands, operands);
}

// NOLINTEND(clang-analyzer-core.*)

adf_symbol *adf_list_symbol(adf_tracer *t, int count, adf_symbol *const *items) {
  adf_symbol *list = NULL;
  while (count-- > 0)
    list = adf_intern(t, ADF_SYMBOL_LIST, 0, 0, list ? 2 : 1, (adf_symbol *[]){items[count], list});
  return list;
}

adf_symbol *adf_both_hold(adf_tracer *t, adf_symbol *a, adf_symbol *b) {
  return b == t->one || a == b ? a : ADF_SYMBOL(t, choose, a, b, t->zero);
}

adf_symbol *adf_either_holds(adf_tracer *t, adf_symbol *a, adf_symbol *b) {
  return b == t->zero || a == b ? a : ADF_SYMBOL(t, choose, a, t->one, b);
}

adf_symbol *adf_rebuild(adf_tracer *t, const adf_symbol *model, adf_symbol *const *operands) {
  if (model->kind == ADF_SYMBOL_OPERATION) return adf_operation_symbol(t, model->detail, operands);
  return adf_intern(t, (adf_symbol_kind)model->kind, model->detail, model->number.value,
                    model->count, operands);
}

static void enter(adf_tracer *t, adf_symbol *s, bool (*includes)(const adf_symbol *s)) {
  if (!s || s->visit == t->visit || (includes && !includes(s))) return;
  s->visit = t->visit;
  ADF_APPEND(t, t->walk, (adf_walk){s, 0});
}

void adf_list_under(adf_tracer *t, adf_symbol *root, bool (*includes)(const adf_symbol *s)) {
  enter(t, root, includes);
  while (t->walk.count > 0) {
    adf_walk *top = &t->walk.at[t->walk.count - 1];
    if (top->next_operand < top->symbol->count) {
      enter(t, top->symbol->operands[top->next_operand++], includes);
    } else {
      ADF_APPEND(t, t->list, t->walk.at[t->walk.count - 1].symbol);
      t->walk.count--;
    }
  }
}

bool adf_uses_given(const adf_symbol *s) { return (s->free & ADF_GIVEN_BITS) != 0; }

adf_symbol *adf_replace_given(adf_tracer *t, adf_symbol *root, const adf_symbol *axis,
                              adf_symbol *const *images) {
  if (!root || !(root->free & adf_given_bit(axis->detail))) return root;
  t->visit++;
  t->list.count = 0;
  adf_list_under(t, root, adf_uses_given);
  for (size_t k = 0; k < t->list.count; k++) {
    adf_symbol *s = t->list.at[k], *operands[AD_MAX_OPERANDS];
    for (int n = 0; n < s->count; n++)
      operands[n] = adf_uses_given(s->operands[n]) ? s->operands[n]->image : s->operands[n];
    bool is_replaced = s->kind == ADF_SYMBOL_GIVEN && s->operands[0] == axis;
    s->image = is_replaced ? images[s->detail] : adf_rebuild(t, s, operands);
  }
  return root->image;
}
