/* Turns a plan's instructions into the interpreter's steps. */
#include <string.h>

#include "executors/cpu/interpreter/translator.h"
#include "plan/products.h"

/* Instructions are put in order so many at a time, which bounds the registers that are in use. */
enum { WINDOW = 128 };

static bool is_chained(const adf_instruction *i) {
#define ROW(name, operands) [AD_DETAIL_OP_##name] = true,
  static const bool chained[AD_DETAIL_OPERATIONS] = {ADF_CHAINED(ROW)};
  return i->code == ADF_MULTIPLY_ADD || adf_is_strong(i) ||
         (i->code == ADF_OPERATION && chained[i->detail]);
}

static bool subtracts(const translator *m, const adf_instruction *i) {
  return i->code == ADF_ADD && adf_is_operation(at(m, i->operands[ADF_VALUE]), AD_DETAIL_OP_neg) &&
         is_per_point(m, i->operands[ADF_VALUE]);
}

/* True for a lookup that its address does along with itself. */
static bool is_only_an_address(const translator *m, int32_t number) {
  const adf_instruction *i = at(m, number);
  return i->code == ADF_LOAD && adf_access_of(m->plan, i)->type != ADF_FLOAT64 &&
         m->notes[number].uses == 1 && at(m, m->notes[number].first_user)->code == ADF_ADDRESS;
}

static void count_uses(const translator *m) {
  for (int32_t k = 0; k < m->count; k++) {
    const adf_instruction *i = at(m, k);
    m->notes[k] =
        (note){.first_user = k, .sine = ADF_NONE, .cosine = ADF_NONE, .is_done = adf_is_uniform(i)};
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE && m->notes[i->operands[n]].uses++ == 0)
        m->notes[i->operands[n]].first_user = k;
    if (adf_is_operation(i, AD_DETAIL_OP_sin)) m->notes[i->operands[0]].sine = k;
    if (adf_is_operation(i, AD_DETAIL_OP_cos)) m->notes[i->operands[0]].cosine = k;
  }
  for (int32_t k = 0; k < m->count; k++) {
    if (adf_is_store(at(m, k))) m->notes[m->pass->orders[k].first].later_stores++;
    if (!subtracts(m, at(m, k))) continue;
    int32_t negative = at(m, k)->operands[ADF_VALUE];
    m->notes[negative].is_done = --m->notes[negative].uses == 0;
    m->notes[at(m, negative)->operands[0]].uses += 1;
  }
  if (m->plan->ragged_axis == ADF_NONE) return;
  m->notes[m->plan->ragged_first].uses += 2;
  m->notes[m->plan->ragged_last].uses += 2;
}

adf_step *adf_add_step(const translator *m, adf_step_kind kind, const adf_instruction *i,
                       const int32_t *inputs, int input_count, int32_t output) {
  adf_step *step = &m->steps->steps[m->steps->step_count++];
  *step = (adf_step){.instruction = i,
                     .outputs = {output, ADF_NONE},
                     .kind = (uint8_t)kind,
                     .input_count = (uint8_t)input_count,
                     .length = 1,
                     .accumulator = ADF_NONE};
  for (int n = 0; n < input_count; n++) step->inputs[n] = inputs[n];
  if (output != ADF_NONE && output < m->count) m->notes[output].is_done = true;
  return step;
}

/* True for a row's value that a block's instruction needs at each point. Loads and stores take an
 * address by rows. */
static bool needs_spreading(const translator *m, int32_t user, int32_t operand) {
  return operand != ADF_NONE && is_per_point(m, user) && !is_per_point(m, operand) &&
         !adf_is_uniform(at(m, operand)) && at(m, operand)->code != ADF_ADDRESS;
}

void adf_add_spreads(const translator *m, int32_t user) {
  const adf_instruction *i = at(m, user);
  for (int n = 0; n < i->count; n++) {
    int32_t operand = i->operands[n];
    if (!needs_spreading(m, user, operand) || m->notes[operand].is_spread) continue;
    adf_add_step(m, ADF_STEP_SPREAD, at(m, operand), &operand, 1, m->count + operand);
    m->notes[operand].is_spread = true;
  }
}

void adf_find_inputs(const translator *m, int32_t number, int32_t *inputs) {
  const adf_instruction *i = at(m, number);
  for (int n = 0; n < i->count; n++)
    inputs[n] = i->operands[n] + (needs_spreading(m, number, i->operands[n]) ? m->count : 0);
}

/* An access's address, if it has one that is the same along a row. Else ADF_NONE. */
static int32_t row_address_of(const translator *m, int32_t number) {
  int32_t address = adf_address_of(at(m, number));
  return address != ADF_NONE && !is_per_point(m, address) ? address : ADF_NONE;
}

/* Arrays of one shape, reached through one index, share the starts of their runs. */
static int32_t starts_of(translator *m, int32_t number) {
  enum { COMPARED = 16 };
  const adf_instruction *i = at(m, number);
  const adf_access *access = adf_access_of(m->plan, i);
  int32_t address = row_address_of(m, number);
  for (int32_t k = m->lookup_count - 1; k >= 0 && k >= m->lookup_count - COMPARED; k--) {
    const adf_access *other = adf_access_of(m->plan, at(m, m->lookups[k]));
    if (row_address_of(m, m->lookups[k]) == address &&
        memcmp(other->strides, access->strides, sizeof access->strides) == 0 &&
        memcmp(other->periods, access->periods, sizeof access->periods) == 0 &&
        memcmp(other->phases, access->phases, sizeof access->phases) == 0)
      return 2 * m->count + m->lookups[k];
  }
  m->lookups[m->lookup_count++] = number;
  int column = m->pass->column_axis;
  if (access->strides[column] && access->periods[column])
    m->steps->periodic[m->steps->periodic_count++] = i->detail;
  adf_add_step(m, ADF_STEP_STARTS, i, &address, 1, 2 * m->count + number);
  return 2 * m->count + number;
}

static void add_access(translator *m, adf_step_kind kind, int32_t number, int32_t starts,
                       int32_t output) {
  const adf_instruction *i = at(m, number);
  const adf_access *access = adf_access_of(m->plan, i);
  int32_t inputs[] = {ADF_NONE, ADF_NONE, adf_address_of(i), starts};
  if (i->code != ADF_LOAD) adf_find_inputs(m, number, inputs);
  if (row_address_of(m, number) != ADF_NONE) inputs[ADF_PLACE] = ADF_NONE;
  if (subtracts(m, i)) inputs[ADF_VALUE] = at(m, inputs[ADF_VALUE])->operands[0];
  adf_step *step = adf_add_step(m, kind, i, inputs, ADF_STARTS + 1, output);
  step->type = (uint8_t)access->type;
  step->subtracts = subtracts(m, i);
  step->prefetches = access->size >= ADF_PREFETCHED_ELEMENTS && adf_may_prefetch(m->plan, number);
  if (adf_is_store(i) && adf_layout_of(m->pass, i) == ADF_ONE_ELEMENT)
    step->accumulator = m->steps->accumulator_count++;
}

/* The additions into one buffer must take turns, so they wait for the last, and run as one step. */
static void add_additions(translator *m, int32_t first) {
  const adf_store_order *orders = m->pass->orders;
  if (--m->notes[first].later_stores > 0) return;
  for (int32_t k = first; k != ADF_NONE; k = orders[k].next) m->notes[k].starts = starts_of(m, k);
  int32_t first_step = m->steps->step_count;
  for (int32_t k = first; k != ADF_NONE; k = orders[k].next)
    add_access(m, ADF_STEP_INSTRUCTION, k, m->notes[k].starts, ADF_NONE);
  m->steps->steps[first_step].length = m->steps->step_count - first_step;
}

/* Both come from one call even if only one is needed, so that each has the same bits in every plan.
 */
static void add_sine_cosine(const translator *m, const adf_instruction *i) {
  const note *angle = &m->notes[i->operands[0]];
  adf_add_step(m, ADF_STEP_SINE_COSINE, i, i->operands, 1, angle->sine)->outputs[1] = angle->cosine;
  if (angle->cosine != ADF_NONE) m->notes[angle->cosine].is_done = true;
}

static void add_unchained(translator *m, int32_t number) {
  const adf_instruction *i = at(m, number);
  int32_t output = adf_is_effect(i) ? ADF_NONE : number, inputs[AD_MAX_OPERANDS];
  if (m->notes[number].is_done || is_only_an_address(m, number)) return;
  adf_add_spreads(m, number);
  adf_find_inputs(m, number, inputs);
  if (i->code == ADF_ADDRESS && is_only_an_address(m, i->operands[0]))
    add_access(m, ADF_STEP_LOAD_ADDRESS, i->operands[0], starts_of(m, i->operands[0]), number);
  else if (i->code == ADF_ADD || i->code == ADF_RAISE)
    add_additions(m, m->pass->orders[number].first);
  else if (adf_is_access(i))
    add_access(m, ADF_STEP_INSTRUCTION, number, starts_of(m, number), output);
  else if (i->code == ADF_TOTAL_SUM)
    adf_add_step(m, ADF_STEP_INSTRUCTION, i, inputs, i->count, output)->accumulator =
        m->steps->accumulator_count++;
  else if (adf_is_circular(i))
    add_sine_cosine(m, i);
  else
    adf_add_step(m, ADF_STEP_INSTRUCTION, i, inputs, i->count, output);
}

/* Alternates between chains and other steps, as seldom as the operands allow. Effects come last. */
static void add_window(translator *m, const int32_t *window, int count) {
  int last_stage = (count | 1) + 1;
  uint8_t firsts[WINDOW + 4] = {0};
  int32_t order[WINDOW];
  for (int k = 0; k < count; k++) {
    const adf_instruction *i = at(m, window[k]);
    int32_t stage = 0;
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE && m->notes[i->operands[n]].stage > stage)
        stage = m->notes[i->operands[n]].stage;
    stage = adf_is_effect(i) ? last_stage : stage + (stage % 2 != is_chained(i));
    m->notes[window[k]].stage = stage;
    firsts[stage]++;
  }
  for (int stage = 1; stage <= last_stage + 1; stage++) firsts[stage] += firsts[stage - 1];
  for (int k = count - 1; k >= 0; k--) order[--firsts[m->notes[window[k]].stage]] = window[k];
  for (int k = 0; k < count;) {
    int32_t stage = m->notes[order[k]].stage;
    if (stage % 2 == 0) {
      add_unchained(m, order[k++]);
    } else {
      adf_add_chain(m, order + k, firsts[stage + 1] - k);
      k = firsts[stage + 1];
    }
  }
  for (int k = 0; k < count; k++) m->notes[window[k]].stage = 0;
}

static void add_all(translator *m, bool per_point) {
  m->lookup_count = 0;
  int32_t window[WINDOW];
  for (int32_t k = 0; k < m->count;) {
    int count = 0;
    for (; k < m->count && count < WINDOW; k++)
      if (is_per_point(m, k) == per_point && !m->notes[k].is_done) window[count++] = k;
    if (count > 0) add_window(m, window, count);
  }
}

/* A short period cuts a long row into short runs. */
static bool has_long_rows(const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  const adf_access *accesses = plan->accesses.records;
  int column = pass->column_axis;
  for (int32_t k = 0; k < plan->accesses.count; k++)
    if (accesses[k].periods[column] && accesses[k].periods[column] <= ADF_LONGEST_SHORT_ROW)
      return false;
  return plan->box.rank == 1 || adf_extent(&plan->box, column) > ADF_LONGEST_SHORT_ROW;
}

static void translate(translator *m) {
  adf_steps *steps = m->steps;
  count_uses(m);
  add_all(m, false);
  steps->first_for_row = steps->step_count;
  for (int32_t k = 0; k < m->count && steps->has_long_rows && steps->first_for_row > 0; k++)
    adf_add_spreads(m, k);
  steps->first_for_block = steps->step_count;
  add_all(m, true);
  for (int32_t k = 0; k < steps->step_count; k += steps->steps[k].length) {
    steps->steps[k].run = m->pass->isa->resolve(&steps->steps[k]);
    steps->has_chain |= k >= steps->first_for_block && steps->steps[k].kind == ADF_STEP_CHAINED;
  }
}

bool adf_steps_make(adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  adf_pool *pool = plan->instructions.pool;
  size_t count = (size_t)plan->instructions.count, accesses = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++)
    accesses += adf_is_access(adf_instruction_at(plan, k));
  /* An instruction has its own step, and one more for its spread or for its starts, or both. */
  size_t most_steps = 2 * count + accesses;
  adf_steps *steps =
      adf_take(pool, sizeof *steps + most_steps * sizeof(adf_step) + accesses * sizeof(int32_t), 1);
  note *notes = adf_take(pool, count, sizeof(note) + sizeof(int32_t));
  bool made = steps && notes;
  if (steps)
    *steps = (adf_steps){.has_long_rows = has_long_rows(pass), .steps = (adf_step *)(steps + 1)};
  if (made) {
    steps->periodic = (int32_t *)(steps->steps + most_steps);
    translate(
        &(translator){pass, steps, plan, (int32_t)count, notes, (int32_t *)(notes + count), 0});
  }
  adf_give(pool, notes);
  if (made && adf_assign_registers(pass, steps)) return true;
  adf_steps_free(pool, steps);
  return false;
}

void adf_steps_free(adf_pool *pool, adf_steps *steps) {
  if (steps) adf_give(pool, steps->homes);
  adf_give(pool, steps);
}
