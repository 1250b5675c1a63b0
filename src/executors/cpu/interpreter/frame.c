/* Gives values their registers, and lays out a thread's frame. */
#include <string.h>

#include "executors/cpu/interpreter/code.h"

/* Not a power of two, so that registers do not all fall on the same few sets of the cache. */
enum { BLOCK_DOUBLES = ADF_BLOCK + 16 };

/* The registers of one size that are free. The last to be freed is used first, as it is in cache.
 */
typedef struct {
  int32_t doubles, count;
  int32_t *homes;
} spares;

typedef struct {
  adf_steps *steps;
  int32_t *last_use; /* by value */
  spares groups, blocks;
} assigner;

/* A home is negative, less two, if it holds a single group. */
static int32_t group_home(int32_t home) { return -2 - home; }

static int32_t new_register(adf_steps *steps, int32_t doubles) {
  steps->register_doubles += doubles;
  return steps->register_doubles - doubles;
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
  const adf_plan *plan = steps->pass.plan;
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

/* Hands out a frame's parts in turn. With no memory it only counts. */
static void *part(char *memory, size_t *used, size_t count, size_t size) {
  size_t offset = *used;
  *used += (count * size + ADF_CACHE_LINE - 1) / ADF_CACHE_LINE * ADF_CACHE_LINE;
  return memory ? memory + offset : NULL;
}

static int32_t value_count(const adf_steps *steps) {
  return ADF_VALUES_PER_INSTRUCTION * steps->pass.plan->instructions.count;
}

static int32_t group_of(const adf_steps *steps) {
  return ADF_GROUP_VECTORS * steps->pass.isa->lanes;
}

static size_t lay_out(const adf_steps *steps, char *memory, adf_frame *frame) {
  size_t used = 0, totals = (size_t)steps->pass.plan->total_count;
  part(memory, &used, 1, sizeof *frame);
  frame->values = part(memory, &used, (size_t)value_count(steps), sizeof *frame->values);
  frame->sums = part(memory, &used, totals * (size_t)group_of(steps), sizeof *frame->sums);
  frame->registers = part(memory, &used, (size_t)steps->register_doubles, sizeof(double));
  return used;
}

static void prepare(adf_worker *worker) {
  const adf_steps *steps = (const adf_steps *)worker->pass;
  const adf_plan *plan = steps->pass.plan;
  adf_frame *frame = worker->scratch;
  lay_out(steps, worker->scratch, frame);
  frame->steps = steps;
  frame->accesses = plan->accesses.records;
  frame->buffers = worker->buffers;
  memset(frame->registers, 0, (size_t)steps->register_doubles * sizeof(double));
  for (int32_t k = 0, group = group_of(steps); k < value_count(steps); k++) {
    int32_t home = steps->homes[k];
    if (home == ADF_NONE) continue;
    double *at = frame->registers + (home < 0 ? group_home(home) : home);
    frame->values[k] = (adf_operand){at, home < 0 ? 0 : -1};
    if (k >= plan->instructions.count || !adf_is_uniform(adf_instruction_at(plan, k))) continue;
    double number = adf_instruction_at(plan, k)->number;
    for (int lane = 0; lane < group; lane++) at[lane] = number;
  }
}

bool adf_assign_registers(adf_steps *steps) {
  adf_pool *pool = steps->pass.plan->instructions.pool;
  size_t values = (size_t)value_count(steps);
  steps->homes = adf_take(pool, 4 * values, sizeof *steps->homes);
  if (!steps->homes) return false;
  assigner a = {.steps = steps,
                .last_use = steps->homes + values,
                .groups = {group_of(steps), 0, steps->homes + 2 * values},
                .blocks = {BLOCK_DOUBLES, 0, steps->homes + 3 * values}};
  for (size_t k = 0; k < 2 * values; k++) steps->homes[k] = ADF_NONE;
  find_last_uses(&a);
  assign(&a);
  adf_frame measured;
  steps->pass.scratch_bytes = lay_out(steps, NULL, &measured);
  steps->pass.prepare = prepare;
  return true;
}
