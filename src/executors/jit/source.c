/* The loops of a plan's source. There is one for each axis, with the column axis innermost, and
 * each value is computed in the outermost loop that it can be.
 *
 * A row is cut at the seams of its periodic accesses. The main loop takes whole vectors. It
 * speculates (plan/products.h). A guarded loop takes what is left, and the vectors after a
 * speculation has failed, since NaNs cluster. Both keep to the order of cpu/pass.h. */
#include "executors/jit/source.h"

#include "executors/emitter.h"

enum { GUARDED_VECTORS = 16, LONGEST_SHORT_PLAN = 300 };

static const char call_text[] = {
#include "call_text.inc"
    0};
static const char prelude_text[] = {
#include "prelude_text.inc"
    0};
static const char record_moves_text[] = {
#include "record_moves_text.inc"
    0};
static const char vectors_text[] = {
#include "vectors_text.inc"
    0};

void adf_write_preamble(FILE *source, const adf_isa *isa, const bool *used) {
  fprintf(source,
          "#include <float.h>\n"
          "#define AD_DETAIL_INLINE static inline __attribute__((always_inline))\n"
          "#define AD_DETAIL_FUNCTION static inline\n"
          "double lgamma_r(double x, int *sign);\n" /* lgamma would write the global signgam */
          "#define log_gamma(x) lgamma_r(x, &(int){0})\n"
          "enum { MOST_OPERANDS = %d };\n"
          "#define LANES %d\n#define EACH(f, ...) f(0, __VA_ARGS__)",
          AD_MAX_OPERANDS, isa->lanes);
  for (int lane = 1; lane < isa->lanes; lane++) fprintf(source, ", f(%d, __VA_ARGS__)", lane);
  fprintf(source, "\n%s%s", call_text, vectors_text);
  adf_emit_intrinsics(source, used);
  fputs(prelude_text, source);
  fputs(record_moves_text, source);
  for (int k = 0; k < AD_DETAIL_OPERATIONS; k++)
    if (used[k]) adf_write_intrinsic(source, isa, k);
}

static void write_field(const adf_c_writer *w, const char *name, int32_t number, int axis,
                        size_t offset) {
  offset += (size_t)adf_line_at(w, number)->instruction.detail * sizeof(adf_access);
  adf_print(w, "const int64_t %s%d_%d = FIELD(int64_t, accesses, %d);\n", name, number, axis,
            (int)offset + axis * (int)sizeof(int64_t));
}

static void write_arguments(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  write_field(w, "offset", number, 0, offsetof(adf_access, offset));
  adf_print(w, "%s *const start%d = (%s *)call->buffers[%d] + offset%d_0;\n", adf_type_name(line),
            number, adf_type_name(line), line->instruction.detail, number);
  if (line->may_stream || line->sweep) {
    write_field(w, "size", number, 0, offsetof(adf_access, size));
    adf_print(w, "const bool is_large%d = %d && size%d_0 >= %d;\n", number, line->may_stream,
              number, ADF_STREAMED_ELEMENTS);
  }
  if (line->sweep && line->order.first == number)
    adf_print(w, "sweep sweep%d = sweep_of(call->unset[%d], is_large%d);\n", line->sweep,
              line->sweep - 1, number);
  for (int axis = 0; axis < w->outline->rank; axis++) {
    if (line->strided >> axis & 1)
      write_field(w, "stride", number, axis, offsetof(adf_access, strides));
    if (!(line->periodic >> axis & 1)) continue;
    write_field(w, "period", number, axis, offsetof(adf_access, periods));
    write_field(w, "phase", number, axis, offsetof(adf_access, phases));
  }
}

static void write_row_start(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  int32_t address = adf_address_of(&line->instruction);
  adf_print(w, "%s *const row%d = start%d", adf_type_name(line), number, number);
  for (int axis = 0; axis < w->outline->rank; axis++) {
    if (axis == w->outline->column_axis || !(line->strided >> axis & 1)) continue;
    adf_print(w, " + stride%d_%d * ", number, axis);
    adf_print(w, line->periodic >> axis & 1 ? "wrapped(c%d + phase%d_%d, period%d_%d)" : "c%d",
              axis, number, axis, number, axis);
  }
  if (address != ADF_NONE && !adf_line_at(w, address)->is_per_point)
    adf_print(w, " + v%d", address);
  adf_print(w, ";\n");
}

/* The values whose last axis is this one, or that have none if it is ADF_NONE. */
static void write_row_values(const adf_c_writer *w, int axis) {
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_outline_line *line = adf_line_at(w, k);
    unsigned axes = line->instruction.axes;
    if (line->is_per_point || (axis == ADF_NONE ? axes != 0 : axes >> axis != 1)) continue;
    if (adf_is_access(&line->instruction)) write_row_start(w, k);
    adf_write_row_value(w, k);
  }
}

/* The values of a stage, and before them those of earlier stages that it may need. */
static void write_values(const adf_c_writer *w, int stage) {
  const adf_outline_line *lines = w->outline->lines;
  if (w->outline->cell_count > 0) adf_print(w, "CONCEAL(numbers);\n");
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_outline_line *line = &lines[k];
    if (!line->is_per_point || adf_is_effect(&line->instruction) || line->stage > stage) continue;
    if (w->is_guarded || line->stage == stage || line->is_repeated)
      adf_write_point_value(w, k);
    else if (line->is_kept)
      adf_write_recall(w, k);
    if (line->is_kept && line->stage == stage) adf_write_keeping(w, k);
  }
}

static void write_effects(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  adf_write_stores(w);
  for (int32_t k = 0; k < w->outline->count; k++)
    if (adf_is_total(&lines[k].instruction)) adf_write_effect(w, k);
  adf_print(w, "keys += key_step(count * weight);\n");
}

int32_t adf_without_sign(const adf_c_writer *w, int32_t effect) {
  int32_t value = adf_line_at(w, effect)->instruction.operands[ADF_VALUE];
  const adf_outline_line *line = adf_line_at(w, value);
  return adf_is_operation(&line->instruction, AD_DETAIL_OP_neg) && line->is_per_point &&
                 line->stage == adf_line_at(w, effect)->stage
             ? line->instruction.operands[0]
             : value;
}

/* No effect happens until every speculative value has been tested. They are tested in pairs. */
static void write_nan_test(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  const char *pair = "ordered = and_ordered(ordered, %v, %v);\n";
  int32_t waiting = ADF_NONE, last = ADF_NONE;
  adf_print(w, "test ordered = ALWAYS;\n");
  for (int32_t k = 0; k < w->outline->count; k++) {
    if (!lines[k].instruction.is_speculative || !adf_is_effect(&lines[k].instruction)) continue;
    int32_t value = adf_without_sign(w, k);
    if (value == last || !lines[value].is_per_point) continue;
    if (waiting != ADF_NONE) adf_print(w, pair, waiting, value);
    waiting = waiting == ADF_NONE ? value : ADF_NONE;
    last = value;
  }
  if (waiting != ADF_NONE) adf_print(w, pair, waiting, waiting);
  adf_print(w, "if (__builtin_expect(some(fails(ordered)), 0)) {\nguarded = %d;\nbreak;\n}\n",
            GUARDED_VECTORS);
}

/* What is written past the cache must not be fetched into it. */
static void write_prefetch(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  if (line->sweep && w->outline->has_long_rows)
    adf_print(w, "if (!streams_to(run%d + column, sweep%d.streams)) ", line->order.lowest,
              line->sweep);
  else if (line->sweep)
    adf_print(w, "if (!streams_to(row%d, sweep%d.streams)) ", number, line->sweep);
  else if (line->may_stream)
    adf_print(w, "if (!streams_to(row%d, is_large%d)) ", number, number);
  if (line->layout == ADF_SCATTERED)
    adf_print(w, "prefetch_row(%r, sizeof *row%d * LANES * stride%d_%d);\n", number, number, number,
              w->outline->column_axis);
  else if (w->outline->has_long_rows)
    adf_print(w, "PREFETCH(run%d + column);\n", number);
  else
    adf_print(w, "prefetch_row(row%d, sizeof *row%d * end%d);\n", number, number,
              w->outline->column_axis);
}

/* Every stage but the last works on its own copies of the column and the counters. */
static void write_stage(const adf_c_writer *w, int stage) {
  bool is_last = stage == w->outline->last_stage;
  adf_print(w, is_last ? "{\n" : "{\nint64_t column = first;\nvector counters = first_counters;\n");
  adf_print(
      w,
      "for (int64_t k = 0; LIKELY(column <= last); k++, column += LANES, counters += LANES) {\n");
  for (int32_t k = 0; k < w->outline->count; k++)
    if (adf_line_at(w, k)->prefetches && adf_line_at(w, k)->stage == stage &&
        w->outline->has_long_rows)
      write_prefetch(w, k);
  write_values(w, stage);
  if (is_last) write_nan_test(w);
  if (is_last) write_effects(w);
  adf_print(w, "}\n}\n");
}

/* How far a stencil reaches beyond its lowest store. Its highest is the first to run. */
static int32_t span_of(const adf_c_writer *w, int32_t lowest) {
  const adf_outline_line *lines = w->outline->lines;
  int32_t k = lines[lowest].order.first;
  while (lines[k].order.lowest != lowest) k = lines[k].order.next;
  return lines[k].order.distance;
}

/* Joined additions keep their order only if the stores of each stencil lie as they did when the
 * plan was outlined, and no other store comes within a vector of them. A seam can undo either. */
static void write_stencil_checks(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  for (int32_t k = 0; k < w->outline->count; k++) {
    int32_t lowest = lines[k].order.lowest;
    if (lines[k].leader == ADF_NONE) continue;
    if (lowest != k) adf_print(w, " && run%d == run%d + %d", k, lowest, lines[k].order.distance);
    for (int32_t n = lines[k].order.next; lowest == k && n != ADF_NONE; n = lines[n].order.next)
      if (lines[n].order.lowest == n && span_of(w, k) + span_of(w, n) > 0)
        adf_print(w, " && (run%d - run%d >= %d + LANES || run%d - run%d >= %d + LANES)", n, k,
                  span_of(w, k), k, n, span_of(w, n));
  }
}

/* The same for records, since a kept pass may be bound to other buffers and numbers. */
static void write_record_checks(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  for (int32_t k = 0; k < w->outline->count; k++) {
    int32_t first = lines[k].record;
    if (lines[k].width == 0) continue;
    int32_t grain = lines[k].instruction.code == ADF_ADD ? adf_grain_of(w->outline, k) : ADF_NONE;
    if (k == first && grain != ADF_NONE) adf_print(w, " && v%d >= %d", grain, lines[k].width);
    if (k != first)
      adf_print(w, " && run%d == run%d + %d", k, first, lines[k].field - lines[first].field);
  }
}

/* Adds the lanes that the last vector of a stencil has left for the next. */
static void write_stencil_ends(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  for (int32_t first = 0; first < w->outline->count; first++)
    for (int32_t k = first; lines[first].order.first == first && k != ADF_NONE;
         k = lines[k].order.next) {
      if (lines[k].sweep && k == first && lines[k].lead > 0)
        adf_print(w, "if (column > from) settle(&sweep%d, run%d + column - %d, %d);\n",
                  lines[k].sweep, k, lines[k].lead, lines[k].lead);
      for (int lane = 1; lane <= lines[k].lead; lane++)
        adf_print(w, "if (column > from) run%d[column - %d] += last%d[LANES - %d];\n", k, lane, k,
                  lane);
    }
}

static void write_main_loop(const adf_c_writer *w) {
  const adf_outline_line *lines = w->outline->lines;
  int32_t count = w->outline->count;
  adf_print(w, "if (LIKELY(has_bounds");
  write_stencil_checks(w);
  write_record_checks(w);
  adf_print(w, ")) {\nconst int64_t from = column;\nconst int count = LANES;\n");
  for (int32_t k = 0; k < count; k++)
    if (lines[k].lead > 0) adf_print(w, "vector last%d = identity(ADD);\n", k);
  adf_print(w,
            "while (LIKELY(guarded == 0) && column + LANES <= seam) {\n"
            "const int64_t first = column, last = %s - LANES;\n"
            "const vector first_counters = counters;\n",
            w->outline->last_stage > 0 ? "lesser(seam, first + STAGED)" : "seam");
  for (int32_t k = 0; k < count; k++)
    if (lines[k].is_kept) adf_write_buffer(w, k);
  for (int stage = 0; stage <= w->outline->last_stage; stage++) write_stage(w, stage);
  adf_print(w, "}\n");
  write_stencil_ends(w);
  adf_print(w, "if (column == seam) break;\n}\n");
}

/* The points from `column` to the next seam. */
static void write_run(const adf_c_writer *w) {
  int axis = w->outline->column_axis;
  adf_print(w, "int64_t seam = end;\n");
  for (int32_t k = 0; k < w->outline->count; k++) {
    const adf_outline_line *line = adf_line_at(w, k);
    if (!line->is_per_point || !adf_is_access(&line->instruction)) continue;
    adf_print(w, "%s *run%d = row%d;\n", adf_type_name(line), k, k);
    if (!(line->periodic >> axis & 1)) continue;
    adf_print(w, "{\nconst int64_t period = period%d_%d;\n", k, axis);
    adf_print(w, "const int64_t shift = wrapped(column + phase%d_%d, period) - column;\n", k, axis);
    adf_print(w, "run%d += shift * stride%d_%d;\nseam = lesser(seam, period - shift);\n}\n", k, k,
              axis);
  }
  adf_print(w, "while (column < seam) {\n");
  write_main_loop(w);
  adf_print(w, "const int count = (int)lesser(LANES, seam - column);\n");
  adf_c_writer guarded = *w;
  guarded.is_guarded = true;
  write_values(&guarded, w->outline->last_stage);
  write_effects(&guarded);
  adf_print(w, "column += count;\ncounters += (double)count;\nif (guarded > 0) guarded--;\n}\n");
}

static bool joins_its_row(const adf_outline_line *line) {
  return adf_is_store(&line->instruction) && line->layout == ADF_ONE_ELEMENT;
}

/* The padding of a ragged row is masked, so some of it may fill up the last vector. */
static void write_row(const adf_c_writer *w) {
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
  adf_print(w, "vector counters = (double)column + ramp();\nconst int64_t position = 0");
  for (int axis = 0; axis < outline->rank; axis++)
    if (axis != outline->column_axis) adf_print(w, " + c%d * weight%d", axis, axis);
  adf_print(w, ", weight = weight%d;\n", outline->column_axis);
  adf_print(w, "words keys = keys_from(position + column * weight, weight);\n");
  for (int32_t k = 0; k < outline->count; k++) {
    const adf_outline_line *line = adf_line_at(w, k);
    if (line->is_per_point && adf_is_access(&line->instruction)) write_row_start(w, k);
    if (line->prefetches && !outline->has_long_rows) write_prefetch(w, k);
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
  const adf_c_writer *w = &(adf_c_writer){.source = source, .plan = plan, .outline = outline};
  bool used[AD_DETAIL_OPERATIONS] = {false};
  adf_mark_intrinsics(plan, used);
  adf_write_preamble(source, outline->isa, used);
  if (outline->count > LONGEST_SHORT_PLAN) adf_print(w, "LONG_FUNCTION ");
  adf_print(w,
            "void adfold_kernel(const adf_jit_call *call) {\nint guarded = 0;\nmap_constants();\n");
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
    if (code == ADF_TOTAL_DIGEST) adf_print(w, "words total%d = {0};\n", k);
  }

  if (outline->cell_count > 0)
    adf_print(w, "double cells[%d], *numbers = cells;\n", outline->cell_count);
  write_row_values(w, ADF_NONE);
  for (int32_t k = 0; k < outline->count; k++)
    if (outline->lines[k].is_per_point &&
        adf_divides_by_argument(plan, &outline->lines[k].instruction))
      adf_print(w, "const divisor divisor%d = divisor_of(v%d);\n", k,
                outline->lines[k].instruction.operands[1]);
  adf_print(w, "const bool has_bounds = true");
  for (int32_t k = 0; k < outline->count; k++)
    if (adf_is_bound(outline, k))
      adf_print(w, " & !isnan(%v[0])", outline->lines[k].instruction.operands[1]);
  adf_print(w, ";\n");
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
    int sweep = outline->lines[k].order.first == k ? outline->lines[k].sweep : 0;
    if (sweep) adf_print(w, "call->unset[%d][0] = sweep%d.next;\n", sweep - 1, sweep);
    if (code == ADF_TOTAL_MAX) adf_print(w, "report_peak(call, %d, total%d);\n", k, k);
    if (code == ADF_TOTAL_DIGEST)
      adf_print(w, "call->report(call->worker, %d, 0, sum_of_words(total%d), 0);\n", k, k);
  }
  adf_print(w, "}\n");
}
