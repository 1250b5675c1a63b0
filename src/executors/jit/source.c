/* The loops of a plan's source. There is one for each axis, with the column axis innermost, and
 * each value is computed in the outermost loop that it can be.
 *
 * A row is cut at the seams of its periodic accesses. The main loop takes whole vectors. A careful
 * one takes what is left, and the vectors after a hope has failed, since such failures cluster. */
#include "executors/jit/source.h"

#include "executors/emitter.h"

enum { CAREFUL_VECTORS = 16 };

static const char call_text[] = {
#include "call_text.inc"
    0};
static const char prelude_text[] = {
#include "prelude_text.inc"
    0};

static void write_preamble(const adf_writer *w) {
  int lanes = w->outline->isa->lanes;
  adf_print(w,
            "#include <float.h>\n#include <math.h>\n#include <stdbool.h>\n"
            "#define AD_DETAIL_INLINE static inline __attribute__((always_inline))\n"
            "#define AD_DETAIL_FUNCTION static inline\n"
            "double lgamma_r(double x, int *sign);\n" /* lgamma would write the global signgam */
            "#define log_gamma(x) lgamma_r(x, &(int){0})\n"
            "enum { ASSIGN, ADD, RAISE, MOST_OPERANDS = %d };\n"
            "#define LANES %d\n#define EACH(f, ...) f(0, __VA_ARGS__)",
            AD_MAX_OPERANDS, lanes);
  for (int lane = 1; lane < lanes; lane++) adf_print(w, ", f(%d, __VA_ARGS__)", lane);
  adf_print(w, "\n%s", call_text);
  adf_emit_intrinsics(w->source, w->plan);
  adf_print(w, "%s", prelude_text);
  adf_write_intrinsics(w);
}

static void write_field(const adf_writer *w, const char *name, int32_t number, int axis,
                        size_t offset) {
  offset += (size_t)adf_line_at(w, number)->instruction.detail * sizeof(adf_access);
  adf_print(w, "const int64_t %s%d_%d = FIELD(int64_t, accesses, %d);\n", name, number, axis,
            (int)offset + axis * (int)sizeof(int64_t));
}

static void write_arguments(const adf_writer *w, int32_t number) {
  const adf_line *line = adf_line_at(w, number);
  write_field(w, "offset", number, 0, offsetof(adf_access, offset));
  adf_print(w, "%s *const start%d = (%s *)call->buffers[%d] + offset%d_0;\n", adf_type_name(line),
            number, adf_type_name(line), line->instruction.detail, number);
  for (int axis = 0; axis < w->outline->rank; axis++) {
    if (line->strided >> axis & 1)
      write_field(w, "stride", number, axis, offsetof(adf_access, strides));
    if (!(line->periodic >> axis & 1)) continue;
    write_field(w, "period", number, axis, offsetof(adf_access, periods));
    write_field(w, "phase", number, axis, offsetof(adf_access, phases));
  }
}

static void write_row_start(const adf_writer *w, int32_t number) {
  const adf_line *line = adf_line_at(w, number);
  int32_t address = adf_address_of(&line->instruction);
  adf_print(w, "%s *const row%d = start%d", adf_type_name(line), number, number);
  for (int axis = 0; axis < w->outline->rank; axis++) {
    if (axis == w->outline->column_axis || !(line->strided >> axis & 1)) continue;
    adf_print(w, " + stride%d_%d * ", number, axis);
    adf_print(w, line->periodic >> axis & 1 ? "wrapped(c%d + phase%d_%d, period%d_%d)" : "c%d",
              axis, number, axis, number, axis);
  }
  if (address != ADF_NONE && !adf_line_at(w, address)->is_cell) adf_print(w, " + v%d", address);
  adf_print(w, ";\n");
}

/* The values whose last axis is this one, or that have none if it is ADF_NONE. */
static void write_row_values(const adf_writer *w, int axis) {
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_line *line = adf_line_at(w, k);
    unsigned axes = line->instruction.axes;
    if (line->is_cell || (axis == ADF_NONE ? axes != 0 : axes >> axis != 1)) continue;
    if (adf_is_access(&line->instruction)) write_row_start(w, k);
    adf_write_row_value(w, k);
  }
}

/* The values of a stage, and before them those of earlier stages that it may need. */
static void write_values(const adf_writer *w, int stage) {
  const adf_line *lines = w->outline->lines;
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_line *line = &lines[k];
    if (!line->is_cell || adf_is_effect(&line->instruction) || line->stage > stage) continue;
    if (w->is_careful || line->stage == stage || line->is_repeated)
      adf_write_cell_value(w, k);
    else if (line->is_kept)
      adf_write_recall(w, k);
    if (line->is_kept && line->stage == stage) adf_write_keeping(w, k);
  }
}

static void write_effects(const adf_writer *w) {
  for (int32_t k = 0; k < w->outline->count; k++)
    if (adf_is_effect(&adf_line_at(w, k)->instruction)) adf_write_effect(w, k);
}

/* No effect happens until all hopes have held. Values are tested in pairs. */
static void write_hopes(const adf_writer *w) {
  const adf_line *lines = w->outline->lines;
  int32_t waiting = ADF_NONE, last = ADF_NONE;
  adf_print(w, "if (__builtin_expect(any(~EVERY");
  for (int32_t k = 0; k < w->outline->count; k++) {
    if (!lines[k].is_hopeful || !adf_is_effect(&lines[k].instruction)) continue;
    int32_t value = lines[k].instruction.operands[ADF_VALUE];
    const adf_line *line = &lines[value];
    if (line->instruction.detail == AD_DETAIL_OP_neg && line->stage == lines[k].stage)
      value = line->instruction.operands[0];
    if (value == last) continue;
    if (waiting != ADF_NONE) adf_print(w, " | unordered(%v, %v)", waiting, value);
    waiting = waiting == ADF_NONE ? value : ADF_NONE;
    last = value;
  }
  if (waiting != ADF_NONE) adf_print(w, " | is_nan(%v)", waiting);
  adf_print(w, "), 0)) {\ndoubt = %d;\nbreak;\n}\n", CAREFUL_VECTORS);
}

/* Every stage but the last works on its own copies of the column and the counters. */
static void write_stage(const adf_writer *w, int stage) {
  bool is_last = stage == w->outline->last_stage;
  adf_print(w, is_last ? "{\n" : "{\nint64_t column = first;\nvector counters = first_counters;\n");
  adf_print(w, "for (int64_t k = 0; column <= last; k++, column += LANES, counters += LANES) {\n");
  for (int32_t k = 0; k < w->outline->count; k++)
    if (adf_line_at(w, k)->prefetches && adf_line_at(w, k)->stage == stage &&
        w->outline->has_long_rows)
      adf_print(w, "PREFETCH(run%d + column);\n", k);
  write_values(w, stage);
  if (is_last) write_hopes(w);
  if (is_last) write_effects(w);
  adf_print(w, "}\n}\n");
}

static void write_main_loop(const adf_writer *w) {
  const adf_line *lines = w->outline->lines;
  int32_t count = w->outline->count;
  adf_print(w, "if (true");
  for (int32_t k = 0; k < count; k++)
    if (lines[k].leader != ADF_NONE)
      adf_print(w, " && run%d == run%d + %d", k, lines[k].leader, lines[k].lead);
  adf_print(w, ") {\nconst int64_t from = column;\nconst int count = LANES;\n");
  for (int32_t k = 0; k < count; k++)
    if (lines[k].lead > 0) adf_print(w, "vector last%d = identity(ADD);\n", k);
  adf_print(w,
            "while (doubt == 0 && column + LANES <= seam) {\n"
            "const int64_t first = column, last = %s - LANES;\n"
            "const vector first_counters = counters;\n",
            w->outline->last_stage > 0 ? "lesser(seam, first + STAGED)" : "seam");
  for (int32_t k = 0; k < count; k++)
    if (lines[k].is_kept) adf_write_buffer(w, k);
  for (int stage = 0; stage <= w->outline->last_stage; stage++) write_stage(w, stage);
  adf_print(w, "}\n");
  for (int32_t k = 0; k < count; k++)
    for (int lane = 1; lane <= lines[k].lead; lane++)
      adf_print(w, "if (column > from) run%d[column - %d] += last%d[LANES - %d];\n", k, lane, k,
                lane);
  adf_print(w, "if (column == seam) break;\n}\n");
}

/* The points from `column` to the next seam. */
static void write_run(const adf_writer *w) {
  int axis = w->outline->column_axis;
  adf_print(w, "int64_t seam = end;\n");
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_line *line = adf_line_at(w, k);
    if (!line->is_cell || !adf_is_access(&line->instruction)) continue;
    adf_print(w, "%s *run%d = row%d;\n", adf_type_name(line), k, k);
    if (!(line->periodic >> axis & 1)) continue;
    adf_print(w, "{\nconst int64_t period = period%d_%d;\n", k, axis);
    adf_print(w, "const int64_t shift = wrapped(column + phase%d_%d, period) - column;\n", k, axis);
    adf_print(w, "run%d += shift * stride%d_%d;\nseam = lesser(seam, period - shift);\n}\n", k, k,
              axis);
  }
  adf_print(w, "while (column < seam) {\n");
  if (w->outline->has_main_loop) write_main_loop(w);
  adf_print(w, "const int count = (int)lesser(LANES, seam - column);\n");
  adf_writer careful = *w;
  careful.is_careful = true;
  write_values(&careful, w->outline->last_stage);
  write_effects(&careful);
  adf_print(w, "column += count;\ncounters += (double)count;\nif (doubt > 0) doubt--;\n}\n");
}

static bool joins_its_row(const adf_line *line) {
  return adf_is_store(&line->instruction) && line->layout == ADF_ONE_ELEMENT;
}

/* The padding of a ragged row is masked, so some of it may fill up the last vector. */
static void write_row(const adf_writer *w) {
  const adf_outline *outline = w->outline;
  adf_print(w, "int64_t column = begin%d, end = end%d;\n", outline->column_axis,
            outline->column_axis);
  if (outline->ragged_axis != ADF_NONE && outline->ragged_axis != outline->column_axis)
    adf_print(w, "if (c%d < %v[0] || c%d >= %v[0]) continue;\n", outline->ragged_axis,
              outline->ragged_first, outline->ragged_axis, outline->ragged_last);
  if (outline->ragged_axis == outline->column_axis)
    adf_print(w,
              "column = -lesser(-column, -(int64_t)%v[0]);\n"
              "end = lesser(end, column + (((int64_t)%v[0] - column + LANES - 1) & -LANES));\n",
              outline->ragged_first, outline->ragged_last);
  adf_print(w, "vector counters = (double)column + RAMP;\nconst int64_t position = 0");
  for (int axis = 0; axis < outline->rank; axis++)
    if (axis != outline->column_axis) adf_print(w, " + c%d * weight%d", axis, axis);
  adf_print(w, ", weight = weight%d;\n", outline->column_axis);
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_line *line = adf_line_at(w, k);
    if (line->is_cell && adf_is_access(&line->instruction)) write_row_start(w, k);
    if (line->prefetches && !outline->has_long_rows)
      adf_print(w, "prefetch_row(row%d, sizeof *row%d * end%d);\n", k, k, outline->column_axis);
    if (joins_its_row(line))
      adf_print(w, "vector total%d = identity(%s);\n", k, adf_effect_name(&line->instruction));
  }
  adf_print(w, "while (column < end) {\n");
  write_run(w);
  adf_print(w, "}\n");
  for (int32_t k = 0; k < outline->count; k++) {
    const char *effect = adf_effect_name(&adf_line_at(w, k)->instruction);
    if (joins_its_row(adf_line_at(w, k)))
      adf_print(w, "*row%d = join(%s, *row%d, join_lanes(%s, total%d));\n", k, effect, k, effect,
                k);
  }
}

void adf_write_source(FILE *source, const adf_plan *plan, const adf_outline *outline) {
  const adf_writer *w = &(adf_writer){.source = source, .plan = plan, .outline = outline};
  write_preamble(w);
  adf_print(w, "void adfold_kernel(const adf_jit_call *call) {\nint doubt = 0;\n");
  for (int axis = 0; axis < outline->rank; axis++)
    adf_print(w,
              "const int64_t begin%d = call->begin[%d], end%d = call->end[%d];\n"
              "const int64_t weight%d = call->weights[%d];\n",
              axis, axis, axis, axis, axis, axis);
  for (int32_t k = 0; k < outline->count; k++) {
    adf_code code = outline->lines[k].instruction.code;
    if (adf_is_access(&outline->lines[k].instruction)) write_arguments(w, k);
    if (code == ADF_TOTAL_SUM) adf_print(w, "vector total%d = identity(ADD);\n", k);
    if (code == ADF_TOTAL_MAX) adf_print(w, "peak total%d = NO_PEAK;\n", k);
  }

  write_row_values(w, ADF_NONE);
  for (int axis = 0; axis < outline->rank; axis++) {
    if (axis == outline->column_axis) continue;
    adf_print(w, "for (int64_t c%d = begin%d; c%d < end%d; c%d++) {\n", axis, axis, axis, axis,
              axis);
    write_row_values(w, axis);
  }
  write_row(w);
  for (int axis = 1; axis < outline->rank; axis++) adf_print(w, "}\n");

  for (int32_t k = 0; k < outline->count; k++) {
    adf_code code = outline->lines[k].instruction.code;
    if (code == ADF_TOTAL_SUM)
      adf_print(w, "call->report(call->worker, %d, join_lanes(ADD, total%d), 0, 0);\n", k, k);
    if (code == ADF_TOTAL_MAX) adf_print(w, "report_peak(call, %d, total%d);\n", k, k);
  }
  adf_print(w, "}\n");
}
