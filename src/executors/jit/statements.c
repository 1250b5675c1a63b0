/* The source of one instruction. */
#include <stdarg.h>
#include <string.h>

#include "executors/emitter.h"
#include "executors/jit/source.h"
#include "math/operations.h"
#include "plan/products.h"

/* Tests give masks, which spares their users a comparison with zero. */
static const char *mask_format(const adf_instruction *i) {
  static const char *const formats[AD_DETAIL_OPERATIONS] = {
      [AD_DETAIL_OP_less] = "is_less(%v, %v)",
      [AD_DETAIL_OP_less_equal] = "is_less_equal(%v, %v)",
      [AD_DETAIL_OP_greater] = "is_greater(%v, %v)",
      [AD_DETAIL_OP_greater_equal] = "is_greater_equal(%v, %v)",
      [AD_DETAIL_OP_equal] = "is_equal(%v, %v)",
      [AD_DETAIL_OP_not_equal] = "is_not_equal(%v, %v)",
      [AD_DETAIL_OP_logical_and] = "%m & %m",
      [AD_DETAIL_OP_logical_or] = "%m | %m",
      [AD_DETAIL_OP_logical_not] = "fails(%m)"};
  return i->code == ADF_OPERATION ? formats[i->detail] : NULL;
}

static void write_vector(const adf_c_writer *w, int32_t number) {
  if (adf_line_at(w, number)->is_per_point) {
    fprintf(w->source, "x%d", number);
    return;
  }
  fputs("splat(", w->source);
  if (adf_line_at(w, number)->cell != ADF_NONE)
    fprintf(w->source, "numbers[%d]", adf_line_at(w, number)->cell);
  else
    adf_emit_operand(w->source, w->plan, number);
  fputs(")", w->source);
}

static void write_mask(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  if (line->is_per_point && mask_format(&line->instruction)) {
    fprintf(w->source, "m%d", number);
    return;
  }
  fputs("is_true(", w->source);
  write_vector(w, number);
  fputs(")", w->source);
}

static void write_stride(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  int axis = w->outline->column_axis;
  if (line->layout == ADF_SCATTERED && line->strided >> axis & 1)
    fprintf(w->source, "stride%d_%d", number, axis);
  else
    fprintf(w->source, "%d", line->strided >> axis & 1);
}

static void write_run(const adf_c_writer *w, int32_t number) {
  int field = w->is_guarded ? 0 : adf_line_at(w, number)->field; /* a record moves from its start */
  fprintf(w->source, "(run%d - %d + column * ", number, field);
  write_stride(w, number);
  fputs(")", w->source);
}

static void write_elements(const adf_c_writer *w, int32_t number) {
  int32_t address = adf_address_of(&adf_line_at(w, number)->instruction);
  write_run(w, number);
  fputs(", ", w->source);
  write_stride(w, number);
  if (address != ADF_NONE && adf_line_at(w, address)->is_per_point)
    fprintf(w->source, ", &x%d", address);
  else
    fputs(", &nowhere", w->source);
}

void adf_print(const adf_c_writer *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (; *format; format++) {
    if (*format != '%') {
      fputc(*format, w->source);
    } else if (*++format == 's') {
      fputs(va_arg(arguments, const char *), w->source);
    } else {
      int number = va_arg(arguments, int);
      if (*format == 'd') fprintf(w->source, "%d", number);
      if (*format == 'v') write_vector(w, number);
      if (*format == 'm') write_mask(w, number);
      if (*format == 'e') write_elements(w, number);
      if (*format == 'r') write_run(w, number);
    }
  }
  va_end(arguments);
}

/* Each intrinsic gets a loop over one vector's lanes. Compilers vectorise those reliably, whereas
 * they give up on one long loop with many conditions. SLEEF's results that are not finite are
 * computed again, as the interpreter does. */
void adf_write_intrinsic(FILE *source, const adf_isa *isa, int number) {
  static const char *const parameters[] = {"", "vector x", "vector x, vector y",
                                           "vector x, vector y, vector w"};
  static const char *const lanes[] = {"", "x[k]", "x[k], y[k]", "x[k], y[k], w[k]"};
  const adf_operation *operation = adf_operation_at(number);
  const char *name = operation->name, *all = parameters[operation->operands];
  const char *each = lanes[operation->operands], *both = operation->operands == 1 ? "x" : "x, y";
  const adf_c_writer *w = &(adf_c_writer){.source = source};
  if (isa->vector_functions[number] && (number == AD_DETAIL_OP_sin || number == AD_DETAIL_OP_cos))
    return; /* write_call takes both from one call */
  if (number == AD_DETAIL_OP_max || number == AD_DETAIL_OP_min || number == AD_DETAIL_OP_abs ||
      number == AD_DETAIL_OP_max_share || number == AD_DETAIL_OP_sign ||
      number == AD_DETAIL_OP_quotient)
    return; /* prelude.h has them */
  if (isa->vector_functions[number]) {
    adf_print(w,
              "APART vector patch_%s(%s, vector z) {\n  for (int k = 0; k < LANES; k++)\n"
              "    if (!isfinite(z[k])) z[k] = op_%s(%s);\n  return z;\n}\n"
              "INLINE vector all_%s(const adf_jit_call *call, %s) {\n"
              "  vector z = VECTOR_FUNCTION(%d, vector, %s)(%s);\n"
              "  if (__builtin_expect(!is_finite(z), 0)) z = patch_%s(%s, z);\n  return z;\n}\n",
              name, all, name, each, name, all, number, all, both, name, both);
  } else if (strspn(operation->source, "xyw+-*/ ") == strlen(operation->source)) {
    adf_print(w, "#define all_%s(%s) (%s)\n", name, both, operation->source);
  } else {
    adf_print(w,
              "INLINE vector all_%s(%s) {\n  vector z;\n#pragma omp simd\n"
              "  for (int k = 0; k < LANES; k++) z[k] = op_%s(%s);\n  return z;\n}\n",
              name, all, name, each);
  }
}

static void write_operands(const adf_c_writer *w, const adf_instruction *i) {
  for (int k = 0; k < i->count; k++) adf_print(w, k ? ", %v" : "%v", i->operands[k]);
}

static bool is_called(const adf_c_writer *w, const adf_instruction *i) {
  return i->code == ADF_CALL ||
         (i->code == ADF_OPERATION && w->outline->isa->vector_functions[i->detail]);
}

/* A primitive's or SLEEF's vector. Rows take SLEEF's too, so a value's bits are the same in every
 * plan. */
static void write_call(const adf_c_writer *w, int32_t number, const char *count) {
  const adf_instruction *i = &adf_line_at(w, number)->instruction;
  if (i->code == ADF_CALL) {
    adf_print(w, "const vector x%d = call_primitive(call, %d, %d, (const vector[]){", number,
              number * (int)sizeof *i, i->count);
    write_operands(w, i);
    adf_print(w, "}, %s);\n", count);
  } else if (adf_is_circular(i)) {
    int32_t first = adf_first_of_angle(w->outline, number);
    if (first == number)
      adf_print(w, "const circle both%d = VECTOR_FUNCTION(%d, circle, vector)(%v);\n", number,
                i->detail, i->operands[0]);
    adf_print(w, "const vector x%d = both%d.%s;\n", number, first,
              i->detail == AD_DETAIL_OP_sin ? "sine" : "cosine");
  } else {
    adf_print(w, "const vector x%d = all_%s(call, ", number, adf_operation_at(i->detail)->name);
    write_operands(w, i);
    adf_print(w, ");\n");
  }
}

static bool is_product(const adf_instruction *i) {
  return i->code == ADF_MULTIPLY_ADD || adf_is_strong(i);
}

/* The vector of a strong or a fused product. */
static void write_product(const adf_c_writer *w, const adf_instruction *i, bool may_speculate) {
  const int32_t *x = i->operands;
  bool has_guard = adf_is_strong(i) && !(may_speculate && i->is_speculative);
  if (i->code == ADF_MULTIPLY_ADD)
    adf_print(w, "%s(%s%v, %v, %s%v)", has_guard ? "strong_fused" : "fused",
              i->detail & ADF_MINUS_PRODUCT ? "-" : "", x[0], x[1],
              i->detail & ADF_MINUS_ADDEND ? "-" : "", x[2]);
  else
    adf_print(w, has_guard ? "strong(%v, %v)" : "%v * %v", x[0], x[1]);
}

void adf_write_row_value(const adf_c_writer *w, int32_t number) {
  const adf_instruction *i = &adf_line_at(w, number)->instruction;
  if (is_called(w, i)) {
    write_call(w, number, "1");
    adf_print(w, "const double v%d = x%d[0];\n", number, number);
  } else if (i->code == ADF_NUMBER) {
    adf_print(w, "const double v%d = FIELD(double, instructions, %d);\n", number,
              number * (int)sizeof *i + (int)offsetof(adf_instruction, number));
  } else if (i->code == ADF_COUNTER) {
    adf_print(w, "const double v%d = (double)c%d;\n", number, i->detail);
  } else if (i->code == ADF_ADDRESS) {
    adf_print(w, "const int64_t v%d = (int64_t)v%d;\n", number, i->operands[0]);
  } else if (i->code == ADF_LOAD) {
    adf_print(w, "const double v%d = (double)*row%d;\n", number, number);
  } else if (is_product(i)) {
    adf_print(w, "const double v%d = ", number);
    write_product(w, i, false);
    adf_print(w, "[0];\n");
  } else if (i->code == ADF_OPERATION) {
    adf_emit_operation(w->source, w->plan, number);
  }
  int cell = adf_line_at(w, number)->cell;
  if (cell != ADF_NONE) adf_print(w, "numbers[%d] = v%d;\n", cell, number);
}

static void write_load(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  bool is_field = line->width > 0 && !w->is_guarded;
  if (is_field && line->record == number)
    adf_print(w, "const fields record%d = gather_%d(%e);\n", number, line->width, number);
  if (is_field)
    adf_print(w, "const vector x%d = record%d.at[%d];\n", number, line->record, line->field);
  else if (line->layout == ADF_CONTIGUOUS && line->type == ADF_FLOAT64)
    adf_print(w, "const vector x%d = load(%r, count);\n", number, number);
  else if (line->layout == ADF_CONTIGUOUS && !w->is_guarded)
    adf_print(w, "const vector x%d = CONVERT(%s, %r);\n", number, adf_type_name(line), number);
  else if (w->is_guarded)
    adf_print(w, "const vector x%d = gather_%s(%e, count);\n", number, adf_type_name(line), number);
  else
    adf_print(w, "const vector x%d = GATHER(%e);\n", number, number);
}

static void write_address(const adf_c_writer *w, int32_t number, int32_t index) {
  const adf_outline_line *line = adf_line_at(w, index);
  if (line->instruction.code == ADF_LOAD && line->type != ADF_FLOAT64 && !w->is_guarded)
    adf_print(w, "const places x%d = GATHER_PLACES(%e);\n", number, index);
  else
    adf_print(w, "const places x%d = places_of(%v);\n", number, index);
}

void adf_write_point_value(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  const adf_instruction *i = &line->instruction;
  const int32_t *x = i->operands;
  if (is_called(w, i)) {
    write_call(w, number, "count");
  } else if (i->code == ADF_COUNTER) {
    adf_print(w, "const vector x%d = counters;\n", number);
  } else if (i->code == ADF_ADDRESS) {
    write_address(w, number, x[0]);
  } else if (i->code == ADF_LOAD) {
    write_load(w, number);
  } else if (mask_format(i)) {
    adf_print(w, "const test m%d = (", number);
    adf_print(w, mask_format(i), x[0], x[1]);
    adf_print(w, ");\nconst vector x%d = truth(m%d);\n", number, number);
  } else if (is_product(i)) {
    adf_print(w, "const vector x%d = ", number);
    write_product(w, i, !w->is_guarded);
    adf_print(w, ";\n");
  } else if (adf_divides_by_argument(w->plan, i)) {
    adf_print(w, "const vector x%d = divided_by(%v, divisor%d);\n", number, x[0], number);
  } else if (adf_is_bound(w->outline, number) && !w->is_guarded) {
    adf_print(w, "const vector x%d = BOUND_%s(%v, %v);\n", number,
              adf_operation_at(i->detail)->name, x[0], x[1]);
  } else if (i->detail == AD_DETAIL_OP_max_share && i->is_speculative && !w->is_guarded &&
             !w->outline->flushes_subnormals) {
    adf_print(w, "const vector x%d = speculated_share(%v, %v);\n", number, x[0], x[1]);
  } else if (i->detail == AD_DETAIL_OP_choose) {
    adf_print(w, "const vector x%d = either(%m, %v, %v);\n", number, x[0], x[1], x[2]);
  } else {
    adf_print(w, "const vector x%d = all_%s(", number, adf_operation_at(i->detail)->name);
    write_operands(w, i);
    adf_print(w, ");\n");
  }
}

static const char *kept_type(const adf_instruction *i) {
  return i->code == ADF_ADDRESS ? "places" : mask_format(i) ? "test" : "vector";
}

void adf_write_buffer(const adf_c_writer *w, int32_t number) {
  adf_print(w, "%s kept%d[STAGED / LANES];\n", kept_type(&adf_line_at(w, number)->instruction),
            number);
}

void adf_write_keeping(const adf_c_writer *w, int32_t number) {
  adf_print(w,
            mask_format(&adf_line_at(w, number)->instruction) ? "kept%d[k] = m%d;\n"
                                                              : "kept%d[k] = x%d;\n",
            number, number);
}

void adf_write_recall(const adf_c_writer *w, int32_t number) {
  const adf_instruction *i = &adf_line_at(w, number)->instruction;
  if (mask_format(i))
    adf_print(w, "const test m%d = kept%d[k];\nconst vector x%d = truth(m%d);\n", number, number,
              number, number);
  else
    adf_print(w, "const %s x%d = kept%d[k];\n", kept_type(i), number, number);
}

/* The lanes at which an effect happens. */
static void write_live(const adf_c_writer *w, const adf_instruction *i) {
  adf_print(w, w->is_guarded ? "first_tests(count)" : "ALWAYS");
  if (i->operands[ADF_MASK] != ADF_NONE) adf_print(w, " & %m", i->operands[ADF_MASK]);
}

/* A follower's vector straddles two of its leader's, so it leaves some lanes for the next. */
static void write_joined_additions(const adf_c_writer *w, int32_t leader) {
  const adf_outline_line *lines = w->outline->lines;
  int sweep = lines[leader].sweep;
  if (sweep) adf_print(w, "const bool is_new = claim(&sweep%d, %r);\n", sweep, leader);
  adf_print(w, "vector sum = %svector_at(%r);\n", sweep ? "is_new ? splat(0) : " : "", leader);
  for (int32_t k = lines[leader].order.first; k != ADF_NONE; k = lines[k].order.next) {
    int32_t value = lines[k].instruction.operands[ADF_VALUE];
    if (lines[k].leader == leader && lines[k].lead == 0) adf_print(w, "sum += %v;\n", value);
    if (lines[k].leader == leader && lines[k].lead > 0)
      adf_print(w, "sum += SLIDE(last%d, %v, %d);\nlast%d = %v;\n", k, value, lines[k].lead, k,
                value);
  }
  if (sweep)
    adf_print(w, "stream(%r, sum, is_new && sweep%d.streams);\n", leader, sweep);
  else
    adf_print(w, "put_vector(%r, sum);\n", leader);
}

static void write_record_store(const adf_c_writer *w, int32_t first) {
  const adf_outline_line *lines = w->outline->lines;
  adf_print(w, "scatter_%d(%s, %e", lines[first].width, adf_effect_name(&lines[first].instruction),
            first);
  for (int field = 0; field < lines[first].width; field++) {
    int32_t k = first;
    while (lines[k].width == 0 || lines[k].record != first || lines[k].field != field) k++;
    adf_print(w, ", %v", lines[k].instruction.operands[ADF_VALUE]);
  }
  adf_print(w, ");\n");
}

static bool has_short_runs(const adf_c_writer *w) {
  enum { LONGEST_PLAN = 200 };
  return w->outline->rank > 1 && w->outline->count <= LONGEST_PLAN;
}

static void write_store(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  const adf_instruction *i = &line->instruction;
  const char *effect = adf_effect_name(i);
  bool is_masked = i->operands[ADF_MASK] != ADF_NONE;
  bool is_run = line->layout == ADF_CONTIGUOUS, is_whole = !is_masked && !w->is_guarded;
  adf_print(w, "const vector x = %v;\nconst test live = ", i->operands[ADF_VALUE]);
  write_live(w, i);
  adf_print(w, ";\n");
  if (line->sweep && line->order.first == number && line->order.next == ADF_NONE)
    adf_print(
        w,
        "if (count == LANES && claim(&sweep%d, %r)) stream(%r, splat(0) + x, sweep%d.streams);\n"
        "else ",
        line->sweep, number, number, line->sweep);
  adf_print(w, "{\n");
  if (line->sweep) adf_print(w, "settle(&sweep%d, %r, count);\n", line->sweep, number);
  if (is_run || !w->is_guarded) {
    if (!is_whole) adf_print(w, is_masked ? "if (!some(fails(live))) " : "if (count == LANES) ");
    if (line->may_stream && !line->sweep)
      adf_print(w, "stream(%r, x, is_large%d);\n", number, number);
    else
      adf_print(w, is_run ? "store(%s, %r, x);\n" : "SCATTER(%s, %e, x);\n", effect, number);
    if (!is_whole) adf_print(w, "else if (some(live)) ");
  }
  /* Without masked stores that is longer code, which pays in a light plan with many rows. */
  if (!is_whole && is_run && !is_masked && (w->outline->isa->lanes == 8 || has_short_runs(w)))
    adf_print(w, "store_first(%s, %r, x, count);\n", effect, number);
  else if (!is_whole)
    adf_print(w, "scatter(%s, %e, x, live);\n", effect, number);
  adf_print(w, "}\n");
}

void adf_write_effect(const adf_c_writer *w, int32_t number) {
  const adf_outline_line *line = adf_line_at(w, number);
  const adf_instruction *i = &line->instruction;
  const char *effect = adf_effect_name(i);
  int32_t value = i->operands[ADF_VALUE];
  adf_print(w, "{\n");
  if (i->code == ADF_TOTAL_MAX) {
    adf_print(w, "challenge(&total%d, %v, ", number, value);
    write_live(w, i);
    adf_print(w, ", position + column * weight, weight);\n");
  } else if (i->code == ADF_TOTAL_DIGEST) {
    adf_print(w, "total%d += hashes(%v, keys, mask_of(", number, value);
    write_live(w, i);
    adf_print(w, "));\n");
  } else if (i->code == ADF_TOTAL_SUM || line->layout == ADF_ONE_ELEMENT) {
    adf_print(w,
              w->is_guarded ? "total%d = join_first(%s, total%d, %v, count);\n"
                            : "total%d = join_all(%s, total%d, %v);\n",
              number, effect, number, value);
  } else if (line->width > 0 && !w->is_guarded) {
    if (line->record == number) write_record_store(w, number);
  } else if (line->leader == ADF_NONE || w->is_guarded) {
    write_store(w, number);
  } else if (line->leader == number) {
    write_joined_additions(w, number);
  }
  adf_print(w, "}\n");
}
