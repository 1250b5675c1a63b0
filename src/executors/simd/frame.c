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
  int32_t count = steps->program->instructions.count, spare_count = 0;
  for (int32_t k = 0; k < 2 * count; k++) steps->homes[k] = last_use[k] = ADF_NONE;
  for (int32_t k = 0; k < count; k++)
    if (adf_is_uniform(adf_instruction_at(steps->program, k)))
      steps->homes[k] = add_register(steps, ADF_GROUP);
  for (int32_t k = steps->row_step_count; k < steps->step_count; k++)
    for (int32_t n = 0; n < steps->steps[k].input_count; n++) {
      int32_t value = steps->steps[k].inputs[n];
      if (value >= count || (value != ADF_NONE && adf_is_cell(steps, value))) last_use[value] = k;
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

bool adf_assign_registers(adf_steps *steps) {
  adf_pool *pool = steps->program->instructions.pool;
  size_t values = 2 * (size_t)steps->program->instructions.count;
  int32_t *scratch = adf_take(pool, 2 * values, sizeof *scratch);
  steps->homes = scratch ? adf_take(pool, values, sizeof *steps->homes) : NULL;
  if (steps->homes) assign(steps, scratch, scratch + values);
  adf_give(pool, scratch);
  return steps->homes != NULL;
}

/* Hands out a frame's parts in turn. With no memory it only counts. */
static void *part(char *memory, size_t *used, size_t count, size_t size) {
  size_t offset = *used;
  *used += (count * size + ADF_CACHE_LINE - 1) / ADF_CACHE_LINE * ADF_CACHE_LINE;
  return memory ? memory + offset : NULL;
}

static size_t lay_out(const adf_steps *steps, char *memory, adf_frame *frame) {
  const adf_program *program = steps->program;
  size_t used = 0, totals = (size_t)program->total_count;
  *frame = (adf_frame){.steps = steps, .accesses = program->accesses.records};
  part(memory, &used, 1, sizeof *frame);
  frame->buffers = part(memory, &used, (size_t)program->accesses.count, sizeof(void *));
  frame->values =
      part(memory, &used, 2 * (size_t)program->instructions.count, sizeof *frame->values);
  frame->sums = part(memory, &used, totals, sizeof *frame->sums);
  frame->tops = part(memory, &used, totals, sizeof *frame->tops);
  frame->pointers = part(memory, &used, (size_t)steps->most_operands, sizeof(void *));
  frame->registers = part(memory, &used, (size_t)steps->register_doubles, sizeof(double));
  return used;
}

size_t adf_frame_bytes(const adf_steps *steps) { return lay_out(steps, NULL, &(adf_frame){0}); }

adf_frame *adf_frame_init(const adf_steps *steps, void *memory) {
  const adf_program *program = steps->program;
  adf_frame *frame = memory;
  lay_out(steps, memory, frame);
  memset(frame->registers, 0, (size_t)steps->register_doubles * sizeof(double));
  for (int32_t k = 0; k < program->accesses.count; k++)
    frame->buffers[k] = frame->accesses[k].buffer;
  for (int32_t k = 0; k < 2 * program->instructions.count; k++) {
    if (steps->homes[k] == ADF_NONE) continue;
    double *home = frame->registers + steps->homes[k];
    bool uniform =
        k < program->instructions.count && adf_is_uniform(adf_instruction_at(program, k));
    frame->values[k] = (adf_operand){home, uniform ? 0 : ADF_GROUP};
    for (int lane = 0; lane < ADF_GROUP && uniform; lane++)
      home[lane] = adf_instruction_at(program, k)->number;
  }
  return frame;
}

void adf_frame_redirect(adf_frame *frame, const void *buffer, void *other) {
  for (int32_t k = 0; k < frame->steps->program->accesses.count; k++)
    if (frame->accesses[k].buffer == buffer) frame->buffers[k] = other;
}

void adf_frame_clear_totals(adf_frame *frame) {
  for (int total = 0; total < frame->steps->program->total_count; total++) {
    frame->tops[total] = adf_no_total(ADF_TOTAL_MAX);
    for (int lane = 0; lane < ADF_GROUP; lane++) frame->sums[total][lane] = -0.0;
  }
}

void adf_frame_read_totals(const adf_frame *frame, adf_total *totals) {
  for (int32_t k = frame->steps->row_step_count; k < frame->steps->step_count; k++) {
    const adf_instruction *i = frame->steps->steps[k].instruction;
    if (!i || !adf_is_total(i)) continue;
    const double *s = frame->sums[i->detail];
    totals[i->detail] = frame->tops[i->detail];
    if (i->code != ADF_TOTAL_SUM) continue;
    totals[i->detail].value = s[0];
    for (int lane = 1; lane < ADF_GROUP; lane++) totals[i->detail].value += s[lane];
  }
}
