/* Writes a kernel and its arguments side by side. The source is also valid C. */
#include "executors/cuda/source.h"

#include <adfold/operations.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "executors/cuda/driver.h"
#include "executors/emitter.h"

/* A kernel's parameters hold at most 32,764 bytes. */
enum { MOST_WORDS = 4000 };

static const char preamble[] =
    "#ifdef __CUDACC__\n"
    "#define KERNEL extern \"C\" __global__\n"
    "#define AD_DETAIL_INLINE static __device__ __forceinline__\n"
    "#define AD_DETAIL_FUNCTION static __device__\n"
    "#define HUGE_VAL __longlong_as_double(0x7ff0000000000000LL)\n"
    "#define DBL_MIN 2.2250738585072014e-308\n"
    "#define DBL_MAX 1.7976931348623157e308\n"
    "#define isless(x, y) ((x) < (y))\n"
    "#define islessequal(x, y) ((x) <= (y))\n"
    "#define isgreater(x, y) ((x) > (y))\n"
    "#define isgreaterequal(x, y) ((x) >= (y))\n"
    "#endif\n"
    "typedef long long whole;\n"
    "typedef union { whole n; double x; void *p; } word;\n"
    "typedef struct { double value; whole position, count; } total;\n"
    "typedef struct { whole element; double value; } staged;\n"
    "#define THREAD ((whole)blockIdx.x * blockDim.x + threadIdx.x)\n"
    "AD_DETAIL_INLINE void join_max(total *a, double value, whole position, whole count) {\n"
    "  if (count == 0 || value < a->value) return;\n"
    "  bool earlier = position < a->position;\n"
    "  if (a->count > 0 && value == a->value) {\n"
    "    a->count += count;\n"
    "    if (earlier) a->value = value, a->position = position;\n"
    "  } else if (a->count == 0 || a->value == a->value || (value != value && earlier)) {\n"
    "    a->value = value, a->position = position, a->count = count;\n"
    "  }\n"
    "}\n";

typedef adf_gpu_word word;

typedef struct {
  const adf_gpu_kernel *kernel;
  const adf_program *program;
  FILE *text;
  word *words;
  int word_count;
  bool *needed; /* by instruction */
} writer;

/* Each gives the number of a new argument, which the source names as a.w[number]. */
static int argument(writer *w, word value) {
  if (w->word_count < MOST_WORDS) w->words[w->word_count] = value;
  return w->word_count++;
}

static int whole(writer *w, int64_t n) { return argument(w, (word){.n = n}); }
static int pointer(writer *w, const void *p) { return argument(w, (word){.p = p}); }

/* Takes the counters of some axes from a row-major position. */
static void write_counters(writer *w, unsigned axes, const char *position) {
  const adf_box *box = &w->kernel->box;
  fprintf(w->text, "    whole rest_%s = %s;\n", position, position);
  for (int axis = ADF_MAX_AXES - 1; axis >= 0; axis--) {
    if (!(axes >> axis & 1)) continue;
    fprintf(w->text, "    const whole i%d = a.w[%d].n + rest_%s", axis, whole(w, box->begin[axis]),
            position);
    if (axes & ((1U << axis) - 1)) {
      int extent = whole(w, adf_extent(box, axis));
      fprintf(w->text, " %% a.w[%d].n;\n    rest_%s /= a.w[%d].n", extent, position, extent);
    }
    fputs(";\n", w->text);
  }
}

static void write_offset(writer *w, const adf_instruction *i) {
  const adf_access *access = adf_access_of(w->program, i);
  fprintf(w->text, "a.w[%d].n", whole(w, access->offset));
  for (int axis = 0; axis < w->program->box.rank; axis++) {
    if (access->strides[axis] == 0) continue;
    if (access->periods[axis]) {
      int phase = whole(w, access->phases[axis]);
      fprintf(w->text, " + (i%d + a.w[%d].n) %% a.w[%d].n", axis, phase,
              whole(w, access->periods[axis]));
    } else {
      fprintf(w->text, " + i%d", axis);
    }
    if (access->strides[axis] != 1)
      fprintf(w->text, " * a.w[%d].n", whole(w, access->strides[axis]));
  }
  if (adf_address_of(i) != ADF_NONE) fprintf(w->text, " + v%" PRId32, adf_address_of(i));
}

static void write_element(writer *w, const adf_instruction *i) {
  const adf_access *access = adf_access_of(w->program, i);
  fprintf(w->text, "((%s *)a.w[%d].p)[", adf_gpu_type_name((adf_type)access->type),
          pointer(w, access->buffer));
  write_offset(w, i);
  fputc(']', w->text);
}

/* Both come from one call even if only one is needed, so that each has the same bits in every plan.
 */
static void write_sine_or_cosine(const writer *w, int32_t number, const adf_instruction *i) {
  bool sine = i->detail == AD_DETAIL_OP_sin;
  fprintf(w->text, "    double v%" PRId32 ", other%" PRId32 ";\n    sincos(", number, number);
  adf_emit_operand(w->text, w->program, i->operands[0]);
  fprintf(w->text, ", &%s%" PRId32 ", &%s%" PRId32 ");\n", sine ? "v" : "other", number,
          sine ? "other" : "v", number);
}

static void find_needed(const writer *w) {
  int32_t count = w->program->instructions.count;
  memset(w->needed, 0, (size_t)count * sizeof *w->needed);
  for (int32_t k = 0; k < w->kernel->effect_count; k++) w->needed[w->kernel->effects[k]] = true;
  for (int32_t k = count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_instruction_at(w->program, k);
    for (int n = 0; n < i->count && w->needed[k]; n++)
      if (i->operands[n] != ADF_NONE) w->needed[i->operands[n]] = true;
  }
}

/* Only what the chosen effects need, so that no other value takes up arguments. */
static void write_values(writer *w) {
  find_needed(w);
  for (int32_t k = 0; k < w->program->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(w->program, k);
    if (!w->needed[k]) continue;
    if (i->code == ADF_NUMBER) {
      fprintf(w->text, "    const double v%" PRId32 " = a.w[%d].x;\n", k,
              argument(w, (word){.x = i->number}));
    } else if (i->code == ADF_COUNTER) {
      fprintf(w->text, "    const double v%" PRId32 " = (double)i%" PRId32 ";\n", k, i->detail);
    } else if (i->code == ADF_ADDRESS) {
      fprintf(w->text, "    const whole v%" PRId32 " = (whole)", k);
      adf_emit_operand(w->text, w->program, i->operands[0]);
      fputs(";\n", w->text);
    } else if (i->code == ADF_LOAD) {
      fprintf(w->text, "    const double v%" PRId32 " = (double)", k);
      write_element(w, i);
      fputs(";\n", w->text);
    } else if (i->code == ADF_OPERATION &&
               (i->detail == AD_DETAIL_OP_sin || i->detail == AD_DETAIL_OP_cos)) {
      write_sine_or_cosine(w, k, i);
    } else if (i->code == ADF_OPERATION) {
      adf_emit_operation(w->text, w->program, k);
    }
  }
}

static const adf_instruction *effect_at(const writer *w, int32_t k) {
  return adf_instruction_at(w->program, w->kernel->effects[k]);
}

/* Opens a block in which `value` is the effect's value, if its mask allows. */
static void open_effect(const writer *w, const adf_instruction *effect) {
  fputs("    ", w->text);
  if (effect->operands[ADF_MASK] != ADF_NONE) {
    fputs("if (", w->text);
    adf_emit_operand(w->text, w->program, effect->operands[ADF_MASK]);
    fputs(" != 0) ", w->text);
  }
  fputs("{\n      const double value = ", w->text);
  adf_emit_operand(w->text, w->program, effect->operands[ADF_VALUE]);
  fputs(";\n", w->text);
}

static const char *joined(const adf_instruction *store) {
  return store->code == ADF_ASSIGN ? "value"
         : store->code == ADF_ADD  ? "*into + value"
                                   : "op_max(*into, value)";
}

static void write_store(writer *w, const adf_instruction *store) {
  fputs("      double *into = &", w->text);
  write_element(w, store);
  fprintf(w->text, ";\n      *into = %s;\n", joined(store));
}

static void write_effect(writer *w, const adf_instruction *effect) {
  open_effect(w, effect);
  if (w->kernel->form == ADF_GPU_STAGING) {
    fprintf(w->text,
            "      staged *into = (staged *)a.w[%d].p + slot;\n      into->value = value;\n      "
            "into->element = ",
            pointer(w, w->kernel->scratch));
    write_offset(w, effect);
    fputs(";\n", w->text);
  } else if (effect->code == ADF_TOTAL_SUM) {
    fprintf(w->text, "      t%" PRId32 ".value += value;\n", effect->detail);
  } else if (effect->code == ADF_TOTAL_MAX) {
    fprintf(w->text, "      join_max(&t%" PRId32 ", value, 0", effect->detail);
    for (int axis = 0; axis < w->program->box.rank; axis++)
      fprintf(w->text, " + i%d * a.w[%d].n", axis, whole(w, w->program->weights[axis]));
    fputs(", 1);\n", w->text);
  } else {
    write_store(w, effect);
  }
  fputs("    }\n", w->text);
}

static void write_pointwise(writer *w) {
  const adf_gpu_kernel *kernel = w->kernel;
  for (int32_t k = 0; k < kernel->effect_count; k++)
    if (adf_is_total(effect_at(w, k)))
      fprintf(w->text, "  total t%" PRId32 " = {%s, 0, 0};\n", effect_at(w, k)->detail,
              effect_at(w, k)->code == ADF_TOTAL_SUM ? "-0.0" : "-HUGE_VAL");
  fprintf(w->text, "  for (whole slot = thread; slot < a.w[%d].n; slot += threads) {\n",
          whole(w, kernel->count));
  fprintf(w->text, "    const whole point = a.w[%d].n + slot;\n", whole(w, kernel->first));
  write_counters(w, (1U << kernel->box.rank) - 1, "point");
  write_values(w);
  for (int32_t k = 0; k < kernel->effect_count; k++) write_effect(w, effect_at(w, k));
  fputs("  }\n", w->text);
  for (int32_t k = 0; k < kernel->effect_count; k++)
    if (adf_is_total(effect_at(w, k)))
      fprintf(w->text, "  ((total *)a.w[%d].p)[%" PRId32 " * threads + thread] = t%" PRId32 ";\n",
              pointer(w, kernel->scratch), effect_at(w, k)->detail, effect_at(w, k)->detail);
}

static void write_reducing(writer *w) {
  const adf_gpu_kernel *kernel = w->kernel;
  const adf_instruction *store = effect_at(w, 0);
  int64_t terms = 1;
  for (int axis = 0; axis < kernel->box.rank; axis++)
    if (kernel->reduced >> axis & 1) terms *= adf_extent(&kernel->box, axis);
  int64_t elements = adf_points(&kernel->box) / terms;
  fprintf(w->text, "  const whole elements = a.w[%d].n;\n", whole(w, elements));
  fprintf(w->text, "  const whole parts = a.w[%d].n;\n", whole(w, kernel->parts));
  fputs(
      "  for (whole task = thread; task < elements * parts; task += threads) {\n"
      "    const whole element = task % elements;\n",
      w->text);
  write_counters(w, ((1U << kernel->box.rank) - 1) & ~kernel->reduced, "element");
  fprintf(w->text, "    double result = %s;\n", store->code == ADF_ADD ? "0" : "-HUGE_VAL");
  fprintf(w->text, "    for (whole term = task / elements; term < a.w[%d].n; term += parts) {\n",
          whole(w, terms));
  write_counters(w, kernel->reduced, "term");
  write_values(w);
  open_effect(w, store);
  fprintf(w->text, "      double *into = &result;\n      *into = %s;\n    }\n    }\n",
          joined(store));
  fprintf(w->text,
          "    if (parts > 1) {\n      ((double *)a.w[%d].p)[task] = result;\n    } else {\n"
          "      const double value = result;\n",
          pointer(w, kernel->scratch));
  write_store(w, store);
  fputs("    }\n  }\n", w->text);
}

/* The body comes first, since it decides how many arguments there are. */
ad_status adf_gpu_run(adf_engine *engine, const adf_gpu_kernel *kernel) {
  char *body = NULL, *source = NULL;
  size_t size;
  writer w = {kernel,
              kernel->program,
              open_memstream(&body, &size),
              adf_take(engine->pool, MOST_WORDS, sizeof(word)),
              0,
              adf_take(engine->pool, (size_t)kernel->program->instructions.count, sizeof(bool))};
  bool whole_text = w.text && w.words && w.needed;
  if (whole_text) {
    fprintf(
        w.text,
        "  const whole thread = THREAD, threads = a.w[%d].n;\n  if (thread >= threads) return;\n",
        whole(&w, kernel->threads));
    (kernel->form == ADF_GPU_REDUCING ? write_reducing : write_pointwise)(&w);
    whole_text = !ferror(w.text);
  }
  if (w.text && fclose(w.text) != 0) whole_text = false;

  FILE *text = whole_text ? open_memstream(&source, &size) : NULL;
  if (text) {
    fputs(preamble, text);
    adf_emit_intrinsics(text, kernel->program);
    fprintf(
        text,
        "typedef struct { word w[%d]; } arguments;\nKERNEL void run(const arguments a) {\n%s}\n",
        w.word_count, body);
    whole_text = !ferror(text);
  }
  ad_status status = text && fclose(text) == 0 && whole_text ? AD_OK : AD_ERROR_MEMORY;
  if (status == AD_OK && w.word_count > MOST_WORDS)
    status = adf_engine_fail(
        engine, AD_ERROR_LIMIT,
        "this kernel has %d numbers and strides, and the cuda executor takes %d; split it",
        w.word_count, MOST_WORDS);
  if (status == AD_OK) status = adf_cuda_launch(engine, source, kernel->threads, w.words);
  free(body);
  free(source);
  adf_give(engine->pool, w.words);
  adf_give(engine->pool, w.needed);
  return status;
}

ad_status adf_gpu_run_text(adf_engine *engine, const char *text, int64_t threads, word *words) {
  char *source = NULL;
  if (asprintf(&source, "%s%s", preamble, text) < 0) return AD_ERROR_MEMORY;
  ad_status status = adf_cuda_launch(engine, source, threads, words);
  free(source);
  return status;
}

ad_status adf_gpu_join(adf_engine *engine, adf_code code, const adf_total *totals, int64_t count,
                       adf_total *results, int64_t joined_count) {
  static const char body[] =
      "typedef struct { word w[5]; } arguments;\n"
      "KERNEL void run(const arguments a) {\n"
      "  const total *totals = (const total *)a.w[1].p;\n"
      "  const whole thread = THREAD, threads = a.w[4].n;\n"
      "  if (thread >= threads) return;\n"
      "  total t = totals[thread];\n"
      "  for (whole k = thread + threads; k < a.w[2].n; k += threads) {\n"
      "    if (a.w[0].n) join_max(&t, totals[k].value, totals[k].position, totals[k].count);\n"
      "    else t.value += totals[k].value;\n"
      "  }\n"
      "  ((total *)a.w[3].p)[thread] = t;\n"
      "}\n";
  word words[] = {{.n = code == ADF_TOTAL_MAX},
                  {.p = totals},
                  {.n = count},
                  {.p = results},
                  {.n = joined_count}};
  return adf_gpu_run_text(engine, body, joined_count, words);
}
