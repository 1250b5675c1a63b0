/* Allocates registers to values by a linear scan, and lays out a thread's state. */
#include <string.h>

#include "executors/cpu/interpreter/steps.h"
#include "tape/base/threads.h"

/* A block's register has room for a last vector that spills over. That also keeps its size from
 * being a power of two, at which all registers would fall on the same few sets of the cache. */
enum { PADDING = 16 };

/* A plan that needs many registers gets smaller blocks, so that they stay in the cache. */
enum { SMALLEST_BLOCK = 64, DOUBLES_IN_CACHE = 1 << 15 };

/* The registers of one size that are free. The last to be freed is used first, as it is in cache.
 */
typedef struct {
  int32_t doubles, count;
  int32_t *homes;
} spares;

typedef struct {
  const adf_plan *plan;
  adf_steps *steps;
  int32_t *last_use; /* by value */
  spares groups, blocks;
} assigner;

/* A home is negative, less two, if it holds a single group. */
static int32_t group_home(int32_t home) { return -2 - home; }

static int32_t new_register(adf_steps *steps, int32_t doubles) {
  steps->register_doubles += doubles;
  return (int32_t)adf_lesser(steps->register_doubles - doubles, INT32_MAX / 2);
}

static int32_t take(const assigner *a, spares *s) {
  return s->count ? s->homes[--s->count] : new_register(a->steps, s->doubles);
}

/* Frees the registers of one size that a step is the last to read. */
static void free_inputs(assigner *a, int32_t k, bool groups) {
  const adf_step *step = &a->steps->steps[k];
  for (int n = 0; n < step->input_count; n++) {
    int32_t value = step->inputs[n];
    if (value == ADF_NONE || a->last_use[value] != k) continue;
    int32_t home = a->steps->homes[value];
    if ((home < 0) != groups) continue;
    a->last_use[value] = ADF_NONE;
    spares *s = groups ? &a->groups : &a->blocks;
    s->homes[s->count++] = groups ? group_home(home) : home;
  }
}

/* What steps read again and again, from an earlier part of the list, keeps its register. */
static void find_last_uses(const assigner *a) {
  const adf_steps *steps = a->steps;
  const adf_plan *plan = a->plan;
  for (int32_t k = 0; k < steps->step_count; k++)
    for (int n = 0; n < steps->steps[k].input_count; n++)
      if (steps->steps[k].inputs[n] != ADF_NONE) a->last_use[steps->steps[k].inputs[n]] = k;
  for (int32_t k = 0; k < steps->first_for_block; k++)
    for (int n = 0; n < 2; n++) {
      int32_t value = steps->steps[k].outputs[n];
      if (value != ADF_NONE && a->last_use[value] >= steps->first_for_row)
        a->last_use[value] = INT32_MAX;
    }
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    bool is_uniform = adf_is_uniform(adf_instruction_at(plan, k));
    if (is_uniform) steps->homes[k] = group_home(new_register(a->steps, a->groups.doubles));
    if (is_uniform ||
        (plan->ragged_axis != ADF_NONE && (k == plan->ragged_first || k == plan->ragged_last)))
      a->last_use[k] = INT32_MAX;
  }
}

/* A chain may have to run a group again, so the blocks that it reads stay whole until it ends. */
static void assign(assigner *a) {
  adf_steps *steps = a->steps;
  for (int32_t first = 0, end; first < steps->step_count; first = end) {
    end = first + steps->steps[first].length;
    for (int32_t k = first; k < end; k++) {
      const adf_step *step = &steps->steps[k];
      bool spreads_long_row = k >= steps->first_for_row && k < steps->first_for_block;
      free_inputs(a, k, true);
      for (int n = 0; n < 2; n++) {
        int32_t value = step->outputs[n];
        if (value == ADF_NONE) continue;
        bool is_group = spreads_long_row || a->last_use[value] < end;
        steps->homes[value] = is_group ? group_home(take(a, &a->groups)) : take(a, &a->blocks);
      }
    }
    for (int32_t k = first; k < end; k++) free_inputs(a, k, false);
  }
}

/* Hands out a state's parts in turn. With no memory it only counts. */
static void *part(char *memory, size_t *used, size_t count, size_t size) {
  size_t offset = *used;
  *used += (count * size + ADF_CACHE_LINE - 1) / ADF_CACHE_LINE * ADF_CACHE_LINE;
  return memory ? memory + offset : NULL;
}

static size_t value_count(const adf_plan *plan) {
  return ADF_VALUES_PER_INSTRUCTION * (size_t)plan->instructions.count;
}

static size_t lay_out(const adf_cpu_pass *pass, char *memory, adf_interpreter *state) {
  const adf_steps *steps = pass->steps;
  size_t used = 0, block = (size_t)steps->block, lanes = (size_t)pass->isa->lanes;
  size_t rows = pass->plan->box.rank == 1 && steps->has_long_rows ? 1 : block;
  part(memory, &used, 1, sizeof *state);
  state->values = part(memory, &used, value_count(pass->plan), sizeof *state->values);
  state->accumulators =
      part(memory, &used, (size_t)steps->accumulator_count * lanes, sizeof(double));
  for (int axis = 0; axis < pass->plan->box.rank; axis++)
    if (axis != pass->column_axis)
      state->counters[axis] = part(memory, &used, rows, sizeof(int64_t));
  state->rows = part(memory, &used, rows, sizeof *state->rows);
  state->places = part(memory, &used, rows + 1, sizeof *state->places);
  state->columns = part(memory, &used, rows, sizeof *state->columns);
  state->ends_row = part(memory, &used, rows, sizeof *state->ends_row);
  state->registers = part(memory, &used, (size_t)steps->register_doubles, sizeof(double));
  return used;
}

static void prepare(adf_worker *worker) {
  const adf_cpu_pass *pass = worker->pass;
  const adf_steps *steps = pass->steps;
  const adf_plan *plan = pass->plan;
  adf_interpreter *state = worker->scratch;
  lay_out(pass, worker->scratch, state);
  state->pass = pass;
  state->steps = steps;
  state->accesses = plan->accesses.records;
  state->buffers = worker->buffers;
  memset(state->registers, 0, (size_t)steps->register_doubles * sizeof(double));
  for (int32_t k = 0, count = (int32_t)value_count(plan); k < count; k++) {
    int32_t home = steps->homes[k];
    if (home == ADF_NONE) continue;
    double *at = state->registers + (home < 0 ? group_home(home) : home);
    state->values[k] = (adf_operand){at, home < 0 ? 0 : -1};
    if (k >= plan->instructions.count || !adf_is_uniform(adf_instruction_at(plan, k))) continue;
    double number = adf_instruction_at(plan, k)->number;
    for (int lane = 0; lane < ADF_GROUP_VECTORS * pass->isa->lanes; lane++) at[lane] = number;
  }
}

/* `scratch` has room for three times the values. */
static void assign_for_block(const adf_plan *plan, adf_steps *steps, int32_t group,
                             int32_t *scratch) {
  size_t values = value_count(plan);
  assigner a = {.plan = plan,
                .steps = steps,
                .last_use = scratch,
                .groups = {group, 0, scratch + values},
                .blocks = {steps->block + PADDING, 0, scratch + 2 * values}};
  for (size_t k = 0; k < values; k++) steps->homes[k] = a.last_use[k] = ADF_NONE;
  steps->register_doubles = 0;
  find_last_uses(&a);
  assign(&a);
}

bool adf_assign_registers(adf_cpu_pass *pass, adf_steps *steps) {
  const adf_plan *plan = pass->plan;
  int32_t group = ADF_GROUP_VECTORS * pass->isa->lanes;
  int32_t *scratch = adf_take(plan->instructions.pool, 3 * value_count(plan), sizeof *scratch);
  steps->homes = adf_take(plan->instructions.pool, value_count(plan), sizeof *steps->homes);
  steps->block = (int32_t)adf_lesser(ADF_BLOCK, adf_pieces(adf_points(&plan->box), group) * group);
  bool made = scratch && steps->homes;
  if (made) assign_for_block(plan, steps, group, scratch);
  if (made && steps->register_doubles > DOUBLES_IN_CACHE && steps->block > SMALLEST_BLOCK) {
    int64_t fitting = steps->block * (int64_t)DOUBLES_IN_CACHE / steps->register_doubles;
    steps->block = (int32_t)adf_greater(1, fitting / SMALLEST_BLOCK) * SMALLEST_BLOCK;
    assign_for_block(plan, steps, group, scratch);
  }
  adf_give(plan->instructions.pool, scratch);
  if (!made || steps->register_doubles >= INT32_MAX / 2) return false;

  adf_interpreter measured;
  pass->steps = steps;
  pass->scratch_bytes = lay_out(pass, NULL, &measured);
  pass->prepare = prepare;
  pass->run = pass->isa->interpret;
  return true;
}
