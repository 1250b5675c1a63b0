/* Turns a plan's instructions into the interpreter's steps. */
#include "executors/simd/code.h"

typedef struct {
  int32_t uses, user;   /* how often it is an operand, and of which instruction last */
  int32_t sine, cosine; /* the instructions that take those of it, if any */
  bool is_done, is_spread;
} note;

typedef struct {
  adf_steps *steps;
  const adf_program *program;
  int32_t count;
  note *notes;
  int32_t *free_list; /* within steps->lists */
} maker;

static const adf_instruction *at(const maker *m, int32_t number) {
  return adf_instruction_at(m->program, number);
}

static bool is_operation(const adf_instruction *i, int operation) {
  return i->code == ADF_OPERATION && i->detail == operation;
}

static bool subtracts(const maker *m, const adf_instruction *i) {
  return i->code == ADF_ADD && is_operation(at(m, i->operands[ADF_VALUE]), AD_DETAIL_OP_neg) &&
         adf_is_cell(&m->steps->pass, i->operands[ADF_VALUE]);
}

static void count_uses(const maker *m) {
  for (int32_t k = 0; k < m->count; k++) {
    const adf_instruction *i = at(m, k);
    m->notes[k] = (note){.sine = ADF_NONE, .cosine = ADF_NONE, .is_done = adf_is_uniform(i)};
    for (int n = 0; n < i->count; n++) {
      if (i->operands[n] == ADF_NONE) continue;
      m->notes[i->operands[n]].uses++;
      m->notes[i->operands[n]].user = k;
    }
    if (is_operation(i, AD_DETAIL_OP_sin)) m->notes[i->operands[0]].sine = k;
    if (is_operation(i, AD_DETAIL_OP_cos)) m->notes[i->operands[0]].cosine = k;
  }
  for (int32_t k = 0; k < m->count; k++) {
    if (!subtracts(m, at(m, k))) continue;
    int32_t negative = at(m, k)->operands[ADF_VALUE];
    note *positive = &m->notes[at(m, negative)->operands[0]];
    m->notes[negative].is_done = --m->notes[negative].uses == 0;
    positive->uses += !m->notes[negative].is_done;
    positive->user = k;
  }
  if (m->program->ragged_axis == ADF_NONE) return;
  m->notes[m->program->ragged_first].uses += 2;
  m->notes[m->program->ragged_last].uses += 2;
}

static int32_t *take_list(maker *m, int32_t length) {
  m->free_list += length;
  return m->free_list - length;
}

static adf_step *add_step(maker *m, adf_step_kind kind, const adf_instruction *i, int32_t *inputs,
                          int32_t input_count, int32_t output) {
  adf_step *step = &m->steps->steps[m->steps->step_count++];
  *step = (adf_step){.instruction = i,
                     .inputs = inputs,
                     .outputs = take_list(m, 2),
                     .input_count = input_count,
                     .output_count = output != ADF_NONE,
                     .kind = (uint8_t)kind};
  step->outputs[0] = output;
  if (kind == ADF_STEP_SPREAD || (i->code != ADF_LOAD && !adf_is_store(i))) return step;
  step->type = (uint8_t)adf_access_of(m->program, i)->type;
  step->prefetches = adf_prefetches(m->program, (int32_t)(i - at(m, 0)));
  return step;
}

/* The value by which a step takes an operand. A row's value is first spread over the block, unless
 * it is an address, which loads and stores take by rows. */
static int32_t input(maker *m, bool for_cell, int32_t number) {
  if (number == ADF_NONE || !for_cell || adf_is_cell(&m->steps->pass, number) ||
      adf_is_uniform(at(m, number)) || at(m, number)->code == ADF_ADDRESS)
    return number;
  if (!m->notes[number].is_spread) {
    int32_t *inputs = take_list(m, 1);
    inputs[0] = number;
    add_step(m, ADF_STEP_SPREAD, at(m, number), inputs, 1, m->count + number);
    m->notes[number].is_spread = true;
  }
  return m->count + number;
}

static adf_step *add_step_of(maker *m, adf_step_kind kind, const adf_instruction *i,
                             const int32_t *operands, int32_t count, int32_t number) {
  int32_t *inputs = take_list(m, count);
  for (int32_t n = 0; n < count; n++)
    inputs[n] = input(m, adf_is_cell(&m->steps->pass, number), operands[n]);
  m->notes[number].is_done = true;
  return add_step(m, kind, i, inputs, count, adf_is_effect(at(m, number)) ? ADF_NONE : number);
}

static int pairable(const adf_instruction *i) {
  if (is_operation(i, AD_DETAIL_OP_add)) return ADF_PLUS;
  if (is_operation(i, AD_DETAIL_OP_sub)) return ADF_MINUS;
  if (is_operation(i, AD_DETAIL_OP_strong)) return ADF_STRONG;
  return is_operation(i, AD_DETAIL_OP_mul) || is_operation(i, AD_DETAIL_OP_square) ? ADF_TIMES
                                                                                   : ADF_NONE;
}

/* True if an instruction is left for its only user to compute along with itself. */
static bool waits_for_user(const maker *m, int32_t number) {
  const note *own = &m->notes[number];
  if (own->uses != 1) return false;
  const adf_instruction *i = at(m, number), *user = at(m, own->user);
  if (i->code == ADF_LOAD)
    return user->code == ADF_ADDRESS && adf_access_of(m->program, i)->type != ADF_FLOAT64;
  if (pairable(i) == ADF_NONE || pairable(user) == ADF_NONE || user->count != 2 ||
      !adf_is_cell(&m->steps->pass, number))
    return false;
  /* A pair is two instructions, so none of the others involved may be waiting too. */
  int32_t other = user->operands[user->operands[0] == number];
  return m->notes[i->operands[0]].is_done && m->notes[i->operands[i->count - 1]].is_done &&
         (other > number || m->notes[other].is_done);
}

static void add_pair(maker *m, int32_t number) {
  const adf_instruction *outer = at(m, number);
  int side = m->notes[outer->operands[0]].is_done;
  const adf_instruction *inner = at(m, outer->operands[side]);
  int32_t operands[] = {inner->operands[0], inner->operands[inner->count - 1],
                        outer->operands[1 - side]};
  adf_step *step = add_step_of(m, ADF_STEP_PAIR, outer, operands, 3, number);
  step->inner = (uint8_t)pairable(inner);
  step->outer = (uint8_t)(pairable(outer) == ADF_MINUS && side == 1 ? ADF_FROM : pairable(outer));
}

/* Both come from one call even if only one is needed, so that each has the same bits in every plan.
 */
static void add_sine_cosine(maker *m, int32_t number) {
  const adf_instruction *i = at(m, number);
  const note *angle = &m->notes[i->operands[0]];
  adf_step *step = add_step_of(m, ADF_STEP_SINE_COSINE, i, i->operands, 1, number);
  step->outputs[0] = angle->sine;
  step->outputs[1] = angle->cosine;
  step->output_count = 2;
  for (int k = 0; k < 2; k++)
    if (step->outputs[k] != ADF_NONE) m->notes[step->outputs[k]].is_done = true;
}

static void add_subtraction(maker *m, int32_t number) {
  const adf_instruction *i = at(m, number);
  int32_t operands[] = {at(m, i->operands[ADF_VALUE])->operands[0], ADF_NONE,
                        i->operands[ADF_PLACE]};
  add_step_of(m, ADF_STEP_INSTRUCTION, i, operands, 3, number)->subtracts = true;
}

static void add_steps_for(maker *m, int32_t number) {
  const adf_instruction *i = at(m, number);
  if (m->notes[number].is_done || waits_for_user(m, number)) return;
  if (i->code == ADF_ADDRESS && !m->notes[i->operands[0]].is_done)
    add_step_of(m, ADF_STEP_LOAD_ADDRESS, at(m, i->operands[0]), at(m, i->operands[0])->operands, 1,
                number);
  else if (pairable(i) != ADF_NONE && i->count == 2 &&
           (!m->notes[i->operands[0]].is_done || !m->notes[i->operands[1]].is_done))
    add_pair(m, number);
  else if (is_operation(i, AD_DETAIL_OP_sin) || is_operation(i, AD_DETAIL_OP_cos))
    add_sine_cosine(m, number);
  else if (subtracts(m, i))
    add_subtraction(m, number);
  else
    add_step_of(m, ADF_STEP_INSTRUCTION, i, i->operands, i->count, number);
}

bool adf_steps_make(adf_steps *steps, const adf_program *program, const adf_isa *isa) {
  enum { LISTED_PER_INSTRUCTION = AD_MAX_OPERANDS + 8 };
  adf_pool *pool = program->instructions.pool;
  size_t count = (size_t)program->instructions.count;
  int column = adf_column_axis(program);
  *steps = (adf_steps){.pass = {program, isa, column, .run = isa->interpret},
                       .row_axis = adf_best_axis(program, column),
                       .steps = adf_take(pool, 2 * count, sizeof(adf_step)),
                       .lists = adf_take(pool, count, sizeof(int32_t[LISTED_PER_INSTRUCTION]))};
  maker m = {steps, program, program->instructions.count, adf_take(pool, count, sizeof(note)),
             steps->lists};
  bool made = steps->steps && steps->lists && m.notes;
  if (made) {
    steps->has_long_rows =
        steps->row_axis == ADF_NONE || adf_extent(&program->box, column) > ADF_BLOCK / 2;
    count_uses(&m);
    for (int32_t k = 0; k < m.count; k++)
      if (!adf_is_cell(&steps->pass, k)) add_steps_for(&m, k);
    steps->row_step_count = steps->step_count;
    for (int32_t k = 0; k < m.count; k++)
      if (adf_is_cell(&steps->pass, k)) add_steps_for(&m, k);
    for (int32_t k = 0; k < steps->step_count; k++)
      steps->steps[k].run = isa->resolve(&steps->steps[k]);
  }
  adf_give(pool, m.notes);
  return made && adf_assign_registers(steps);
}

void adf_steps_free(adf_steps *steps) {
  adf_pool *pool = steps->pass.program->instructions.pool;
  adf_give(pool, steps->steps);
  adf_give(pool, steps->lists);
  adf_give(pool, steps->homes);
}
