/* Gives values their registers, and lays out a thread's frame. */
#include <string.h>

#include "executors/simd/code.h"

/* Not a power of two, so that registers do not all fall on the same few sets of the cache. */
enum { REGISTER_DOUBLES = ADF_BLOCK + ADF_GROUP };

static int32_t add_register(adf_steps *steps, int32_t doubles) {
  steps->register_doubles += doubles;
  return steps->register_doubles - doubles;
}

/* The most recently freed register is used first, since it is in cache. A step's outputs never
 * share one with its inputs, and a row's values last for the whole batch. */
static void assign(adf_steps *steps, int32_t *last_use, int32_t *spare) {
  int32_t count = steps->pass.program->instructions.count, spare_count = 0;
  for (int32_t k = 0; k < 2 * count; k++) steps->homes[k] = last_use[k] = ADF_NONE;
  for (int32_t k = 0; k < count; k++)
    if (adf_is_uniform(adf_instruction_at(steps->pass.program, k)))
      steps->homes[k] = add_register(steps, ADF_GROUP);
  for (int32_t k = steps->row_step_count; k < steps->step_count; k++)
    for (int32_t n = 0; n < steps->steps[k].input_count; n++) {
      int32_t value = steps->steps[k].inputs[n];
      if (value >= count || (value != ADF_NONE && adf_is_cell(&steps->pass, value)))
        last_use[value] = k;
    }

  for (int32_t k = 0; k < steps->step_count; k++) {
    const adf_step *step = &steps->steps[k];
    for (int32_t n = 0; n < step->output_count; n++)
      if (step->outputs[n] != ADF_NONE)
        steps->homes[step->outputs[n]] =
            spare_count ? spare[--spare_count] : add_register(steps, REGISTER_DOUBLES);
    for (int32_t n = 0; n < step->input_count; n++) {
      int32_t value = step->inputs[n];
      if (value == ADF_NONE || last_use[value] != k) continue;
      last_use[value] = ADF_NONE;
      spare[spare_count++] = steps->homes[value];
    }
  }
}

/* Hands out a frame's parts in turn. With no memory it only counts. */
static void *part(char *memory, size_t *used, size_t count, size_t size) {
  size_t offset = *used;
  *used += (count * size + ADF_CACHE_LINE - 1) / ADF_CACHE_LINE * ADF_CACHE_LINE;
  return memory ? memory + offset : NULL;
}

static size_t lay_out(const adf_steps *steps, char *memory, adf_frame *frame) {
  const adf_program *program = steps->pass.program;
  size_t used = 0, totals = (size_t)program->total_count;
  *frame = (adf_frame){.steps = steps, .accesses = program->accesses.records};
  part(memory, &used, 1, sizeof *frame);
  frame->values =
      part(memory, &used, 2 * (size_t)program->instructions.count, sizeof *frame->values);
  frame->sums = part(memory, &used, totals, sizeof *frame->sums);
  frame->tops = part(memory, &used, totals, sizeof *frame->tops);
  frame->registers = part(memory, &used, (size_t)steps->register_doubles, sizeof(double));
  return used;
}

static void prepare(adf_worker *worker) {
  const adf_steps *steps = (const adf_steps *)worker->pass;
  const adf_program *program = steps->pass.program;
  adf_frame *frame = worker->scratch;
  lay_out(steps, worker->scratch, frame);
  frame->buffers = worker->buffers;
  memset(frame->registers, 0, (size_t)steps->register_doubles * sizeof(double));
  for (int32_t k = 0; k < 2 * program->instructions.count; k++) {
    if (steps->homes[k] == ADF_NONE) continue;
    double *home = frame->registers + steps->homes[k];
    bool uniform =
        k < program->instructions.count && adf_is_uniform(adf_instruction_at(program, k));
    frame->values[k] = (adf_operand){home, uniform ? 0 : ADF_GROUP};
    for (int lane = 0; lane < ADF_GROUP && uniform; lane++)
      home[lane] = adf_instruction_at(program, k)->number;
  }
}

bool adf_assign_registers(adf_steps *steps) {
  adf_pool *pool = steps->pass.program->instructions.pool;
  size_t values = 2 * (size_t)steps->pass.program->instructions.count;
  int32_t *scratch = adf_take(pool, 2 * values, sizeof *scratch);
  steps->homes = scratch ? adf_take(pool, values, sizeof *steps->homes) : NULL;
  if (steps->homes) assign(steps, scratch, scratch + values);
  adf_give(pool, scratch);
  steps->pass.scratch_bytes = lay_out(steps, NULL, &(adf_frame){0});
  steps->pass.prepare = prepare;
  return steps->homes != NULL;
}

void adf_frame_clear_totals(adf_frame *frame) {
  for (int total = 0; total < frame->steps->pass.program->total_count; total++) {
    frame->tops[total] = adf_no_total(ADF_TOTAL_MAX);
    for (int lane = 0; lane < ADF_GROUP; lane++) frame->sums[total][lane] = -0.0;
  }
}

void adf_frame_join_totals(const adf_frame *frame, adf_total *totals) {
  for (int32_t k = frame->steps->row_step_count; k < frame->steps->step_count; k++) {
    const adf_instruction *i = frame->steps->steps[k].instruction;
    if (!adf_is_total(i)) continue;
    adf_total own = frame->tops[i->detail];
    if (i->code == ADF_TOTAL_SUM) own = adf_no_total(ADF_TOTAL_SUM);
    for (int lane = 0; lane < ADF_GROUP && i->code == ADF_TOTAL_SUM; lane++)
      own.value += frame->sums[i->detail][lane];
    totals[i->detail] = adf_join_totals(i->code, totals[i->detail], own);
  }
}
