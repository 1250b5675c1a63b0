/* Puts a chain's instructions in an order that keeps their results in registers, and picks the
 * operation for each link. */
#include "executors/cpu/interpreter/translator.h"
#include "plan/products.h"

typedef struct {
  const translator *m;
  int32_t stage, first_step;
  int32_t last; /* the instruction whose result is in registers, or ADF_NONE */
} chain;

/* The operation that takes an intrinsic's operand first, in place of its own first. Or ADF_NONE. */
static int taking_first(int operation, int operand) {
  if (operand == 0 || operation == AD_DETAIL_OP_add || operation == AD_DETAIL_OP_mul)
    return operation;
  if (operation == AD_DETAIL_OP_choose)
    return operand == 1 ? ADF_LINK_CHOOSE_IF : ADF_LINK_CHOOSE_UNLESS;
  if (operation == AD_DETAIL_OP_div) return ADF_LINK_DIV_INTO;
  return operation == AD_DETAIL_OP_sub ? ADF_LINK_SUB_FROM : ADF_NONE;
}

static int taking_a_number(int operation) {
  return operation == AD_DETAIL_OP_add    ? ADF_LINK_ADD_NUMBER
         : operation == AD_DETAIL_OP_mul  ? ADF_LINK_MUL_NUMBER
         : operation == AD_DETAIL_OP_sub  ? ADF_LINK_SUB_NUMBER
         : operation == AD_DETAIL_OP_div  ? ADF_LINK_DIV_NUMBER
         : operation == ADF_LINK_SUB_FROM ? ADF_LINK_SUB_FROM_NUMBER
                                          : operation;
}

/* The operation that runs an instruction with one of its operands in x. Or ADF_NONE. */
static int operation_for(const adf_instruction *i, int operand) {
  if (i->code != ADF_MULTIPLY_ADD)
    return i->detail == AD_DETAIL_OP_strong ? ADF_LINK_STRONG : taking_first(i->detail, operand);
  int signs = i->detail & (ADF_MINUS_PRODUCT | ADF_MINUS_ADDEND);
  if (adf_is_strong(i))
    return signs + (operand < 2 ? ADF_LINK_STRONG_FACTOR : ADF_LINK_STRONG_ADDEND);
  return signs + (operand < 2 ? ADF_LINK_FUSE_FACTOR : ADF_LINK_FUSE_ADDEND);
}

/* The operation of a strong product, with its guard left out. */
static int unguarded(int operation) {
  return operation == ADF_LINK_STRONG ? AD_DETAIL_OP_mul
                                      : operation - ADF_LINK_STRONG_FACTOR + ADF_LINK_FUSE_FACTOR;
}

static bool is_number(const translator *m, int32_t value) {
  if (value == ADF_NONE) return false;
  return value < m->count ? adf_is_uniform(at(m, value)) : m->steps->has_long_rows;
}

static bool is_waiting(const chain *c, int32_t number) {
  return c->m->notes[number].stage == c->stage && !c->m->notes[number].is_done;
}

/* Only an operation can be waiting, and so none of its operands is ADF_NONE. */
static bool is_ready(const chain *c, int32_t number) {
  if (!is_waiting(c, number)) return false;
  const adf_instruction *i = at(c->m, number);
  for (int n = 0; n < i->count; n++)
    if (!c->m->notes[i->operands[n]].is_done) return false;
  return true;
}

/* The operand of an addition or a subtraction that is a product and can be part of its link, while
 * `first` is the other. Or ADF_NONE. */
static int32_t product_beside(const chain *c, int32_t number, int32_t first) {
  const adf_instruction *i = at(c->m, number);
  bool is_first = i->operands[0] == first;
  if (!is_waiting(c, number) || !(adf_is_operation(i, AD_DETAIL_OP_add) ||
                                  (adf_is_operation(i, AD_DETAIL_OP_sub) && is_first)))
    return ADF_NONE;
  int32_t other = i->operands[is_first];
  const adf_instruction *product = at(c->m, other);
  bool multiplies =
      adf_is_operation(product, AD_DETAIL_OP_mul) || adf_is_operation(product, AD_DETAIL_OP_square);
  return multiplies && c->m->notes[other].uses == 1 && is_ready(c, other) ? other : ADF_NONE;
}

/* Notes that the chain has computed an instruction, and so used its operands. */
static void count_in(chain *c, int32_t number) {
  const adf_instruction *i = at(c->m, number);
  note *own = &c->m->notes[number];
  own->is_done = true;
  own->is_unguarded = i->is_speculative && adf_is_strong(i);
  for (int n = 0; n < i->count; n++) {
    note *operand = &c->m->notes[i->operands[n]];
    if (operand->stage != c->stage) continue;
    operand->chained_uses++;
    own->is_unguarded |= operand->is_unguarded;
  }
}

static void add_link(chain *c, int32_t number, int operation, int32_t *inputs) {
  const translator *m = c->m;
  if (inputs[0] == c->last) {
    inputs[0] = ADF_NONE;
    if (m->notes[c->last].uses == 1)
      m->steps->steps[m->steps->step_count - 1].outputs[0] = ADF_NONE;
  }
  adf_step *step = adf_add_step(m, ADF_STEP_CHAINED, at(m, number), inputs, 3, number);
  step->operations[0] = step->operations[1] = (uint8_t)operation;
  count_in(c, number);
  c->last = number;
}

/* The operand that goes first is the one in registers, or else one that is not a number. */
static void add_single(chain *c, int32_t number) {
  const adf_instruction *i = at(c->m, number);
  int32_t inputs[3] = {ADF_NONE, ADF_NONE, ADF_NONE};
  adf_find_inputs(c->m, number, inputs);
  int first = i->count == 2 && is_number(c->m, inputs[0]) && operation_for(i, 1) != ADF_NONE;
  for (int n = 0; n < i->count && n < 3; n++)
    if (inputs[n] == c->last && operation_for(i, n) != ADF_NONE) first = n;
  int32_t swapped = inputs[first];
  inputs[first] = inputs[0];
  inputs[0] = swapped;
  int operation = operation_for(i, first);
  add_link(c, number, is_number(c->m, inputs[1]) ? taking_a_number(operation) : operation, inputs);
}

static void add_with_product(chain *c, int32_t number, int32_t product) {
  const adf_instruction *inner = at(c->m, product);
  int32_t inputs[] = {c->last, ADF_NONE, ADF_NONE, ADF_NONE};
  adf_find_inputs(c->m, product, inputs + 1);
  if (inner->count == 1) inputs[2] = inputs[1];
  bool adds = at(c->m, number)->detail == AD_DETAIL_OP_add;
  count_in(c, product);
  add_link(c, number, adds ? ADF_LINK_ADD_PRODUCT : ADF_LINK_SUB_PRODUCT, inputs);
}

/* A result goes straight to its first user, if that has its other operands. */
static void follow(chain *c) {
  for (;;) {
    int32_t user = c->m->notes[c->last].first_user, product = product_beside(c, user, c->last);
    if (product != ADF_NONE)
      add_with_product(c, user, product);
    else if (is_ready(c, user))
      add_single(c, user);
    else
      return;
  }
}

/* True for a product that is best left until the other operand of its user is in registers. */
static bool waits_for_its_sum(const chain *c, int32_t number) {
  int32_t user = c->m->notes[number].first_user;
  const adf_instruction *sum = at(c->m, user);
  int32_t other = sum->operands[sum->operands[0] == number];
  return sum->code == ADF_OPERATION && sum->count == 2 && other > number && is_waiting(c, other) &&
         c->m->notes[other].first_user == user && product_beside(c, user, other) == number;
}

void adf_add_chain(const translator *m, const int32_t *members, int count) {
  for (int k = 0; k < count; k++) adf_add_spreads(m, members[k]);
  chain c = {m, m->notes[members[0]].stage, m->steps->step_count, ADF_NONE};
  for (int k = 0; k < count; k++) {
    if (!is_waiting(&c, members[k]) || waits_for_its_sum(&c, members[k])) continue;
    add_single(&c, members[k]);
    follow(&c);
  }
  adf_step *first = &m->steps->steps[c.first_step], *end = m->steps->steps + m->steps->step_count;
  first->length = (int32_t)(end - first);
  for (adf_step *step = first; step < end; step++) {
    const note *own = &m->notes[step->instruction - at(m, 0)];
    if (step->instruction->is_speculative && adf_is_strong(step->instruction))
      step->operations[0] = (uint8_t)unguarded(step->operations[1]);
    step->tests_for_nan = own->is_unguarded && own->uses > own->chained_uses;
  }
}
