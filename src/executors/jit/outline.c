/* Decides how a plan is to be compiled. */
#include "executors/jit/outline.h"

#include <string.h>

#include "executors/jit/compiler.h"
#include "executors/registry.h"

enum { CYCLES_IN_A_STAGE = 30, LONGEST_STAGED_PLAN = 128, SHORTEST_LONG_ROW = 32 };

/* A longer plan gets only the careful loop, which is much less for the compiler to do. */
enum { LONGEST_WITH_A_MAIN_LOOP = 300 };

static void describe_access(adf_line *line, const adf_pass *pass, int32_t number) {
  const adf_plan *plan = pass->plan;
  const adf_instruction *i = &line->instruction;
  const adf_access *access = adf_access_of(plan, i);
  int32_t address = adf_address_of(i);
  int64_t stride = access->strides[pass->column_axis];
  for (int axis = 0; axis < plan->box.rank; axis++) {
    line->strided |= (uint8_t)((access->strides[axis] != 0) << axis);
    line->periodic |= (uint8_t)((access->strides[axis] && access->periods[axis]) << axis);
  }
  line->type = (uint8_t)access->type;
  line->layout = stride == 1 ? ADF_CONTIGUOUS : ADF_SCATTERED;
  if (stride == 0 && i->code != ADF_ASSIGN) line->layout = ADF_ONE_ELEMENT;
  if (address != ADF_NONE && adf_is_cell(pass, address)) line->layout = ADF_SCATTERED;
  if (line->layout != ADF_CONTIGUOUS) return;
  line->streams = i->code == ADF_ASSIGN && i->operands[ADF_MASK] == ADF_NONE &&
                  access->size >= ADF_STREAMED_ELEMENTS && !plan->order;
  line->prefetches = !line->streams && adf_prefetches(plan, number);
}

/* The first element, as it would be if no period ever wrapped. */
static int64_t start_of(const adf_access *access) {
  int64_t start = access->offset;
  for (int axis = 0; axis < ADF_MAX_AXES; axis++) {
    int64_t phase = access->phases[axis], period = access->periods[axis];
    start += (2 * phase > period ? phase - period : phase) * access->strides[axis];
  }
  return start;
}

static bool adds_to_a_run(const adf_line *line) {
  return line->instruction.code == ADF_ADD && line->layout == ADF_CONTIGUOUS;
}

/* How many elements one addition lies beyond another, or ADF_NONE if that is not within a vector.
 * It is a guess, which the code checks for each run. */
static int16_t lead_of(const adf_pass *pass, const adf_line *line, const adf_line *lower) {
  if (!adds_to_a_run(lower)) return ADF_NONE;
  const adf_access *a = adf_access_of(pass->plan, &line->instruction);
  const adf_access *b = adf_access_of(pass->plan, &lower->instruction);
  if (a->buffer != b->buffer || memcmp(a->strides, b->strides, sizeof a->strides) != 0 ||
      adf_address_of(&line->instruction) != adf_address_of(&lower->instruction))
    return ADF_NONE;
  int64_t lead = start_of(a) - start_of(b);
  return lead >= 0 && lead <= pass->isa->lanes ? (int16_t)lead : ADF_NONE;
}

/* A vector that is loaded across two recent stores has to wait until both reach the cache. */
static void join_neighbours(adf_outline *outline, const adf_pass *pass) {
  adf_line *lines = outline->lines;
  for (int32_t k = 0; k < outline->count; k++) {
    while (adds_to_a_run(&lines[k]) && lines[k].leader == ADF_NONE) {
      int32_t lowest = k;
      for (int32_t n = k; n < outline->count; n++)
        if (lines[n].leader == ADF_NONE && lead_of(pass, &lines[lowest], &lines[n]) > 0) lowest = n;
      for (int32_t n = k; n < outline->count; n++) {
        if (!adds_to_a_run(&lines[n]) || lines[n].leader != ADF_NONE) continue;
        lines[n].lead = lead_of(pass, &lines[n], &lines[lowest]);
        if (lines[n].lead != ADF_NONE) lines[n].leader = (int16_t)lowest;
      }
    }
  }
}

static void find_hopes(adf_outline *outline) {
  bool shows = true;
  for (adf_line *line = outline->lines; line < outline->lines + outline->count; line++) {
    const adf_instruction *i = &line->instruction;
    line->is_hopeful = line->is_cell && adf_is_operation(i, AD_DETAIL_OP_strong);
    for (int n = 0; n < i->count; n++) {
      if (i->operands[n] == ADF_NONE || !outline->lines[i->operands[n]].is_hopeful) continue;
      line->is_hopeful = true;
      shows &= adf_passes_nan(i, n);
    }
  }
  for (int32_t k = 0; k < outline->count && !shows; k++) outline->lines[k].is_hopeful = false;
}

int32_t adf_first_of_angle(const adf_outline *outline, int32_t number) {
  const adf_instruction *i = &outline->lines[number].instruction;
  for (int32_t k = 0; k < number && adf_is_circular(i); k++) {
    const adf_instruction *other = &outline->lines[k].instruction;
    if (adf_is_circular(other) && other->operands[0] == i->operands[0]) return k;
  }
  return number;
}

/* Roughly how long an instruction's result takes. */
static int cycles_of(const adf_outline *outline, const adf_line *line) {
  const adf_instruction *i = &line->instruction;
  if (i->code == ADF_LOAD) return line->layout == ADF_SCATTERED ? 10 : 0;
  if (i->code != ADF_OPERATION) return 0;
  if (outline->isa->vector_functions[i->detail]) return CYCLES_IN_A_STAGE;
  if (i->detail == AD_DETAIL_OP_sqrt) return 20;
  if (i->detail == AD_DETAIL_OP_div || i->detail == AD_DETAIL_OP_div_partial) return 13;
  return i->detail == AD_DETAIL_OP_neg || i->detail == AD_DETAIL_OP_abs ? 1 : 3;
}

static bool is_cheap(const adf_outline *outline, const adf_line *line) {
  const adf_instruction *i = &line->instruction;
  if (i->code == ADF_ADDRESS) i = &(line = &outline->lines[i->operands[0]])->instruction;
  return i->code == ADF_COUNTER || (i->code == ADF_LOAD && line->layout == ADF_CONTIGUOUS);
}

/* A processor overlaps only a few rounds of a loop, so a long chain of dependent operations leaves
 * it idle. The chain is cut into stages, each a loop of its own over a few vectors. */
static void find_stages(adf_outline *outline) {
  adf_line *lines = outline->lines;
  int ends[LONGEST_STAGED_PLAN] = {0};
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_instruction *i = &lines[k].instruction;
    int32_t first = adf_first_of_angle(outline, k);
    lines[k].stage = lines[first].stage;
    ends[k] = ends[first];
    if (!lines[k].is_cell || adf_is_effect(i) || first != k) continue;
    int start = 0, cycles = cycles_of(outline, &lines[k]);
    for (int n = 0; n < i->count; n++) {
      int32_t operand = i->operands[n];
      if (operand != ADF_NONE && lines[operand].stage == outline->last_stage &&
          ends[operand] > start)
        start = ends[operand];
    }
    if (start + cycles > CYCLES_IN_A_STAGE) outline->last_stage++, start = 0;
    lines[k].stage = (uint8_t)outline->last_stage;
    ends[k] = start + cycles;
  }
  for (adf_line *line = lines; line < lines + outline->count; line++) {
    line->is_repeated = is_cheap(outline, line);
    if (adf_is_effect(&line->instruction)) line->stage = (uint8_t)outline->last_stage;
    for (int n = 0; n < line->instruction.count; n++) {
      if (line->instruction.operands[n] == ADF_NONE) continue;
      adf_line *operand = &lines[line->instruction.operands[n]];
      operand->is_kept |= operand->is_cell && operand->stage < line->stage && !operand->is_repeated;
    }
  }
}

void adf_outline_begin(adf_outline *outline, const adf_pass *pass) {
  const adf_plan *plan = pass->plan;
  bool is_ragged = plan->ragged_axis == pass->column_axis || adf_has_empty_rows(pass);
  *outline =
      (adf_outline){.isa = pass->isa,
                    .compiler = adf_hash(adf_compiler(), strlen(adf_compiler())),
                    .rank = (int16_t)plan->box.rank,
                    .column_axis = (int16_t)pass->column_axis,
                    .ragged_axis = is_ragged ? plan->ragged_axis : ADF_NONE,
                    .ragged_first = is_ragged ? plan->ragged_first : ADF_NONE,
                    .ragged_last = is_ragged ? plan->ragged_last : ADF_NONE,
                    .has_main_loop = plan->instructions.count <= LONGEST_WITH_A_MAIN_LOOP,
                    .has_long_rows = adf_extent(&plan->box, pass->column_axis) >= SHORTEST_LONG_ROW,
                    .count = plan->instructions.count};
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    adf_line *line = &outline->lines[k];
    *line = (adf_line){.instruction = *i, .is_cell = adf_is_cell(pass, k), .leader = ADF_NONE};
    if (i->code != ADF_LITERAL) line->instruction.sequence = 0;
    if (adf_is_access(i)) describe_access(line, pass, k);
  }
  if (outline->has_main_loop) join_neighbours(outline, pass);
}

void adf_outline_finish(adf_outline *outline) {
  if (outline->count <= LONGEST_STAGED_PLAN && outline->has_long_rows) find_stages(outline);
  if (outline->has_main_loop) find_hopes(outline);
}
