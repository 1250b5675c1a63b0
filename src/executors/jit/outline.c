/* Decides how a plan is to be compiled. */
#include "executors/jit/outline.h"

#include <float.h>

#include "plan/records.h"

enum { CYCLES_IN_A_STAGE = 30, LONGEST_STAGED_PLAN = 128, SHORTEST_LONG_ROW = 32 };

enum { LONGEST_PREFETCHED_STRIDE = 32 };

/* A cache line that is partly streamed and partly stored goes to memory piecemeal, and the ends of
 * rows make such lines. */
static bool has_whole_lines(const adf_cpu_pass *pass, const adf_instruction *store) {
  const adf_plan *plan = pass->plan;
  int64_t columns = adf_extent(&plan->box, pass->column_axis);
  return plan->box.rank == 1 || columns >= ADF_BLOCK ||
         (columns % pass->isa->lanes == 0 && adf_covers(plan, store));
}

/* Prefetching along a long row that is read only once costs little even in a small array, and
 * streaming is decided as the code runs. So the code for such a pass serves every size. */
static void describe_access(adf_outline_line *line, const adf_cpu_pass *pass, int32_t number,
                            bool has_long_rows) {
  const adf_plan *plan = pass->plan;
  const adf_instruction *i = &line->instruction;
  const adf_access *access = adf_access_of(plan, i);
  for (int axis = 0; axis < plan->box.rank; axis++) {
    line->strided |= (uint8_t)((access->strides[axis] != 0) << axis);
    line->periodic |= (uint8_t)((access->strides[axis] && access->periods[axis]) << axis);
  }
  line->type = (uint8_t)access->type;
  line->layout = (uint8_t)adf_layout_of(pass, i);
  int64_t stride = access->strides[pass->column_axis];
  line->prefetches = stride > 1 && stride <= LONGEST_PREFETCHED_STRIDE && has_long_rows &&
                     access->size >= ADF_PREFETCHED_ELEMENTS && adf_may_prefetch(plan, number);
  if (line->layout != ADF_CONTIGUOUS) return;
  bool is_read_once = line->strided == (1 << plan->box.rank) - 1;
  line->may_stream = i->code == ADF_ASSIGN && i->operands[ADF_MASK] == ADF_NONE && !plan->order &&
                     has_whole_lines(pass, i);
  line->prefetches = ((is_read_once && has_long_rows) || access->size >= ADF_PREFETCHED_ELEMENTS) &&
                     adf_may_prefetch(plan, number);
}

static void describe_sweeps(adf_outline *outline, const adf_cpu_pass *pass) {
  int32_t firsts[ADF_MOST_SWEPT];
  for (int n = adf_find_swept(pass, firsts); n > 0; n--)
    for (int32_t k = firsts[n - 1]; k != ADF_NONE; k = pass->orders[k].next) {
      outline->lines[k].sweep = (uint8_t)n;
      outline->lines[k].may_stream =
          has_whole_lines(pass, adf_instruction_at(pass->plan, firsts[n - 1]));
    }
}

/* Lowering makes an address by multiplying an index by its array's stride. */
int32_t adf_grain_of(const adf_outline *outline, int32_t access) {
  const adf_outline_line *lines = outline->lines;
  int32_t address = adf_address_of(&lines[access].instruction);
  if (address == ADF_NONE || !lines[address].is_per_point) return ADF_NONE;
  const adf_instruction *product = &lines[lines[address].instruction.operands[0]].instruction;
  return adf_is_operation(product, AD_DETAIL_OP_mul) &&
                 lines[product->operands[0]].instruction.code == ADF_NUMBER
             ? product->operands[0]
             : ADF_NONE;
}

/* Adding record by record gives each element its terms in the same order as field by field does,
 * provided that two points' records are the same or lie apart. */
static bool keeps_order(const adf_outline *outline, const adf_plan *plan, const adf_record *r) {
  const adf_outline_line *line = &outline->lines[r->fields[0]];
  int32_t address = adf_address_of(&line->instruction), grain = adf_grain_of(outline, r->fields[0]);
  if (address == ADF_NONE || !outline->lines[address].is_per_point) return true;
  return grain != ADF_NONE && !(line->strided >> outline->column_axis & 1) &&
         adf_instruction_at(plan, grain)->number >= r->width;
}

static void describe_records(adf_outline *outline, const adf_cpu_pass *pass, adf_code code) {
  adf_record records[ADF_MOST_RECORDS];
  int count = adf_find_records(pass->plan, code, pass->column_axis, pass->isa->lanes, records);
  for (const adf_record *r = records; r < records + count; r++) {
    if (code == ADF_ADD && !keeps_order(outline, pass->plan, r)) continue;
    for (int n = 0; n < r->width; n++) {
      adf_outline_line *line = &outline->lines[r->fields[n]];
      line->record = adf_first_of_record(r);
      line->width = (uint8_t)r->width;
      line->field = (uint8_t)n;
    }
  }
}

/* A vector that is loaded across two recent stores has to wait until both reach the cache, so a
 * stencil's additions are joined. That delays some of them, which a scatter would notice. */
static void find_leaders(adf_outline *outline, int32_t first) {
  adf_outline_line *lines = outline->lines;
  int32_t stores[ADF_LONGEST_FUNCTION], count = 0, leader = ADF_NONE;
  for (int32_t k = first; k != ADF_NONE; k = lines[k].order.next) {
    if (lines[k].layout == ADF_SCATTERED) return;
    if (lines[k].order.lowest != ADF_NONE) stores[count++] = k;
  }
  while (count-- > 0) {
    adf_outline_line *line = &lines[stores[count]];
    if (leader == ADF_NONE || line->order.lowest != lines[leader].order.lowest ||
        line->order.distance > lines[leader].order.distance + outline->isa->lanes)
      leader = stores[count];
    line->leader = (int16_t)leader;
    line->lead = (int16_t)(line->order.distance - lines[leader].order.distance);
  }
}

int32_t adf_first_of_angle(const adf_outline *outline, int32_t number) {
  const adf_instruction *i = &outline->lines[number].instruction;
  for (int32_t k = 0; k < number && adf_is_circular(i); k++) {
    const adf_instruction *other = &outline->lines[k].instruction;
    if (adf_is_circular(other) && other->operands[0] == i->operands[0]) return k;
  }
  return number;
}

bool adf_is_bound(const adf_outline *outline, int32_t number) {
  const adf_instruction *i = &outline->lines[number].instruction;
  return (adf_is_operation(i, AD_DETAIL_OP_max) || adf_is_operation(i, AD_DETAIL_OP_min)) &&
         outline->lines[i->operands[1]].instruction.axes == 0;
}

/* Roughly how long an instruction's result takes. */
static int cycles_of(const adf_outline *outline, const adf_outline_line *line) {
  const adf_instruction *i = &line->instruction;
  if (i->code == ADF_LOAD) return line->layout == ADF_SCATTERED ? 10 : 0;
  if (i->code != ADF_OPERATION) return i->code == ADF_MULTIPLY_ADD ? 4 : 0;
  if (outline->isa->vector_functions[i->detail]) return CYCLES_IN_A_STAGE;
  if (i->detail == AD_DETAIL_OP_sqrt) return 20;
  if (i->detail == AD_DETAIL_OP_div || i->detail == AD_DETAIL_OP_div_partial) return 13;
  return i->detail == AD_DETAIL_OP_neg || i->detail == AD_DETAIL_OP_abs ? 1 : 3;
}

static bool is_cheap(const adf_outline *outline, const adf_outline_line *line) {
  const adf_instruction *i = &line->instruction;
  if (i->code == ADF_ADDRESS) i = &(line = &outline->lines[i->operands[0]])->instruction;
  return i->code == ADF_COUNTER || (i->code == ADF_LOAD && line->layout == ADF_CONTIGUOUS);
}

/* Stages also part a loop's loads from its stores, which then overlap less. So a short chain of
 * quick operations, as a stencil's sum is, stays whole. */
static bool has_long_chain(const adf_outline *outline) {
  enum { SLOW_STEP = 10, LONGEST_SHORT_CHAIN = 64 };
  int ends[LONGEST_STAGED_PLAN] = {0};
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_outline_line *line = &outline->lines[k];
    for (int n = 0; n < line->instruction.count; n++)
      if (line->instruction.operands[n] != ADF_NONE &&
          ends[line->instruction.operands[n]] > ends[k])
        ends[k] = ends[line->instruction.operands[n]];
    int cycles = line->is_per_point ? cycles_of(outline, line) : 0;
    bool scales = adf_is_operation(&line->instruction, AD_DETAIL_OP_div) &&
                  !outline->lines[line->instruction.operands[1]].is_per_point;
    ends[k] += scales ? 3 : cycles;
    if ((cycles >= SLOW_STEP && !scales) || ends[k] > LONGEST_SHORT_CHAIN) return true;
  }
  return false;
}

/* A processor overlaps only a few rounds of a loop, so a long chain of dependent operations leaves
 * it idle. The chain is cut into stages, each a loop of its own over a few vectors. */
static void find_stages(adf_outline *outline) {
  adf_outline_line *lines = outline->lines;
  int ends[LONGEST_STAGED_PLAN] = {0};
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_instruction *i = &lines[k].instruction;
    int32_t first = lines[k].width ? lines[k].record : adf_first_of_angle(outline, k);
    lines[k].stage = lines[first].stage;
    ends[k] = ends[first];
    if (!lines[k].is_per_point || adf_is_effect(i) || first != k) continue;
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
  for (adf_outline_line *line = lines; line < lines + outline->count; line++) {
    line->is_repeated = is_cheap(outline, line);
    if (adf_is_effect(&line->instruction)) line->stage = (uint8_t)outline->last_stage;
    for (int n = 0; n < line->instruction.count; n++) {
      if (line->instruction.operands[n] == ADF_NONE) continue;
      adf_outline_line *operand = &lines[line->instruction.operands[n]];
      operand->is_kept |=
          operand->is_per_point && operand->stage < line->stage && !operand->is_repeated;
    }
  }
}

/* Linking with -ffast-math does that, and two numbers that differ may then have no difference. */
static bool flushes_subnormals(void) {
  volatile double least = DBL_MIN, half = least / 2;
  return half == 0;
}

void adf_outline_begin(adf_outline *outline, const adf_cpu_pass *pass, uint64_t compiler) {
  const adf_plan *plan = pass->plan;
  bool is_ragged = plan->ragged_axis == pass->column_axis || adf_has_empty_rows(pass);
  *outline =
      (adf_outline){.isa = pass->isa,
                    .compiler = compiler,
                    .rank = (int16_t)plan->box.rank,
                    .column_axis = (int16_t)pass->column_axis,
                    .ragged_axis = is_ragged ? plan->ragged_axis : ADF_NONE,
                    .ragged_first = is_ragged ? plan->ragged_first : ADF_NONE,
                    .ragged_last = is_ragged ? plan->ragged_last : ADF_NONE,
                    .has_long_rows = plan->box.rank == 1 ||
                                     adf_extent(&plan->box, pass->column_axis) >= SHORTEST_LONG_ROW,
                    .flushes_subnormals = flushes_subnormals(),
                    .count = plan->instructions.count};
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    adf_outline_line *line = &outline->lines[k];
    *line = (adf_outline_line){.instruction = *i,
                               .order = pass->orders[k],
                               .is_per_point = adf_is_per_point(pass, k),
                               .leader = ADF_NONE,
                               .cell = ADF_NONE};
    if (i->code != ADF_LITERAL) line->instruction.sequence = 0;
    if (adf_is_access(i)) describe_access(line, pass, k, outline->has_long_rows);
  }
  describe_sweeps(outline, pass);
  describe_records(outline, pass, ADF_LOAD);
  describe_records(outline, pass, ADF_ASSIGN);
  describe_records(outline, pass, ADF_ADD);
}

static bool is_condition(const adf_instruction *i, int operand) {
  return (adf_is_operation(i, AD_DETAIL_OP_choose) && operand == 0) ||
         adf_is_operation(i, AD_DETAIL_OP_logical_and) ||
         adf_is_operation(i, AD_DETAIL_OP_logical_or);
}

/* A compiler keeps each number that a loop uses as a whole vector, and with many of them it spills
 * the loop's own values. So they stay in memory, from where an instruction can broadcast them. */
static void find_cells(adf_outline *outline) {
  enum { MOST_NUMBERS_IN_REGISTERS = 12 };
  adf_outline_line *lines = outline->lines;
  for (const adf_outline_line *user = lines; user < lines + outline->count; user++)
    for (int n = 0; n < user->instruction.count && user->is_per_point; n++) {
      if (user->instruction.operands[n] == ADF_NONE || is_condition(&user->instruction, n))
        continue;
      adf_outline_line *used = &lines[user->instruction.operands[n]];
      if (!used->is_per_point && used->cell == ADF_NONE && used->instruction.code != ADF_LITERAL &&
          used->instruction.code != ADF_ADDRESS)
        used->cell = (int16_t)outline->cell_count++;
    }
  if (outline->cell_count > MOST_NUMBERS_IN_REGISTERS) return;
  outline->cell_count = 0;
  for (int32_t k = 0; k < outline->count; k++) lines[k].cell = ADF_NONE;
}

void adf_outline_finish(adf_outline *outline) {
  find_cells(outline);
  if (outline->count <= LONGEST_STAGED_PLAN && outline->has_long_rows && has_long_chain(outline))
    find_stages(outline);
  for (int32_t k = 0; k < outline->count; k++)
    if (outline->lines[k].order.first == k) find_leaders(outline, k);
}
