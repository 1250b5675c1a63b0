/* The simd executor, with each run of arithmetic compiled into one loop. Loads, stores and threads
 * stay the library's, so the two give the same bits. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "executors/cpu/cpu.h"
#include "executors/emitter.h"
#include "executors/jit/library.h"
#include "executors/loaded.h"
#include "math/operations.h"

enum { MOST_FLAGS = 24, MOST_INTERLEAVED = 64, HOPEFUL_LANES = 4 };

typedef struct {
  adf_engine *engine;
  const adf_steps *steps;
} job;

/* True if an input has one number for the whole block. */
static bool is_scalar(const adf_steps *steps, int32_t value) {
  if (value >= steps->program->instructions.count) return steps->has_long_rows;
  return adf_is_uniform(adf_instruction_at(steps->program, value));
}

/* Each intrinsic gets a loop over one vector's lanes. Compilers vectorise those reliably, whereas
 * they give up on one long loop with many conditions. Plain arithmetic needs no loop. */
static void emit_vector_intrinsics(FILE *source, const adf_steps *steps) {
  static const char *const parameters[] = {"", "vector x", "vector x, vector y",
                                           "vector x, vector y, vector w"};
  static const char *const lanes[] = {"", "x[k]", "x[k], y[k]", "x[k], y[k], w[k]"};
  bool used[AD_DETAIL_OPERATIONS] = {false};
  for (const adf_step *step = steps->steps; step < steps->steps + steps->step_count; step++)
    for (int32_t k = 0; k < step->member_count; k++)
      used[adf_instruction_at(steps->program, step->members[k])->detail] = true;
  fprintf(source,
          "enum { LANES = %d };\n"
          "typedef double vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));\n"
          "#define SPLAT(x) ((x) - (vector){0})\n"
          "#define all_hopeful(x, y) __builtin_ia32_vfmaddpd256(x, y, SPLAT(0.0))\n",
          steps->isa->lanes);
  for (int k = 0; k < AD_DETAIL_OPERATIONS; k++) {
    const adf_operation *operation = adf_operation_at(k);
    if (!used[k]) continue;
    fprintf(source, "AD_DETAIL_INLINE vector all_%s(%s) {\n", operation->name,
            parameters[operation->operands]);
    if (strspn(operation->source, "xyw+-*/ ") == strlen(operation->source))
      fprintf(source, "  return %s;\n}\n", operation->source);
    else
      fprintf(source,
              "  vector z;\n#pragma omp simd\n  for (int k = 0; k < LANES; k++) z[k] = op_%s(%s);\n"
              "  return z;\n}\n",
              operation->name, lanes[operation->operands]);
  }
}

/* A value's variable, for one of the vectors that an iteration works on. */
static void emit_value(FILE *source, const adf_steps *steps, int32_t number, int copy) {
  const adf_program *program = steps->program;
  bool is_shared = adf_is_uniform(adf_instruction_at(program, number)) ||
                   (!adf_is_cell(steps, number) && steps->has_long_rows);
  fputs(adf_instruction_at(program, number)->code == ADF_LITERAL ? "SPLAT(" : "(", source);
  adf_emit_operand(source, program, number);
  fprintf(source, is_shared ? ")" : "_%d)", copy);
}

static bool is_strong(const adf_steps *steps, int32_t number) {
  return adf_instruction_at(steps->program, number)->detail == AD_DETAIL_OP_strong;
}

static void emit_member(FILE *source, const adf_steps *steps, int32_t number, int copy,
                        bool hopeful) {
  const adf_instruction *i = adf_instruction_at(steps->program, number);
  fprintf(source, "    const vector v%" PRId32 "_%d = all_%s(", number, copy,
          hopeful && is_strong(steps, number) ? "hopeful" : adf_operation_at(i->detail)->name);
  for (int k = 0; k < i->count; k++) {
    if (k > 0) fputs(", ", source);
    emit_value(source, steps, i->operands[k], copy);
  }
  fputs(");\n", source);
}

/* A short body is one chain of dependent operations, so two vectors go through it side by side. */
static void emit_loop(FILE *source, const adf_steps *steps, const adf_step *step, bool hopeful) {
  int32_t count = steps->program->instructions.count;
  int copies = step->member_count <= MOST_INTERLEAVED ? 2 : 1;
  fprintf(source, "  for (; k < count; k += %d * LANES) {\n", copies);
  for (int32_t k = 0; k < step->input_count; k++)
    for (int copy = 0; copy < copies && !is_scalar(steps, step->inputs[k]); copy++)
      fprintf(source,
              "    const vector v%" PRId32 "_%d = ((const vector *)(in%" PRId32 " + k))[%d];\n",
              step->inputs[k] % count, copy, step->inputs[k] % count, copy);
  for (int32_t k = 0; k < step->member_count; k++)
    for (int copy = 0; copy < copies; copy++)
      emit_member(source, steps, step->members[k], copy, hopeful);
  for (int32_t k = 0; k < step->output_count; k++)
    for (int copy = 0; copy < copies; copy++)
      fprintf(source, "    ((vector *)(out%" PRId32 " + k))[%d] = v%" PRId32 "_%d;\n",
              step->outputs[k], copy, step->outputs[k], copy);
  if (hopeful) {
    fputs("    const vector all = SPLAT(-0.0)", source);
    for (int32_t k = 0; k < step->output_count; k++)
      for (int copy = 0; copy < copies; copy++)
        fprintf(source, " + v%" PRId32 "_%d", step->outputs[k], copy);
    fputs(";\n    if (__builtin_ia32_movmskpd256((vector)(all != all))) break;\n", source);
  }
  fputs("  }\n", source);
}

/* Without mask registers, a strong product costs four instructions. A plain one plus zero has the
 * same bits unless it is NaN, so a first loop hopes for none, and a second finishes what it leaves.
 */
static bool is_worth_hoping(const adf_steps *steps, const adf_step *step) {
  int32_t products = 0;
  for (int32_t k = 0; k < step->member_count; k++) products += is_strong(steps, step->members[k]);
  return steps->isa->lanes == HOPEFUL_LANES && 2 * products > step->output_count;
}

static void emit_step(FILE *source, const adf_steps *steps, const adf_step *step) {
  fprintf(source, "static void step%td(const double *const *in, double *const *out, int count) {\n",
          step - steps->steps);
  for (int32_t k = 0; k < step->input_count; k++)
    fprintf(source,
            is_scalar(steps, step->inputs[k])
                ? "  const vector v%" PRId32 " = SPLAT(*in[%" PRId32 "]);\n"
                : "  const double *in%" PRId32 " = in[%" PRId32 "];\n",
            step->inputs[k] % steps->program->instructions.count, k);
  for (int32_t k = 0; k < step->output_count; k++)
    fprintf(source, "  double *out%" PRId32 " = out[%" PRId32 "];\n", step->outputs[k], k);
  fputs("  long k = 0;\n", source);
  if (is_worth_hoping(steps, step)) emit_loop(source, steps, step, true);
  emit_loop(source, steps, step, false);
  fputs("}\n", source);
}

static void emit(FILE *source, const adf_steps *steps) {
  fputs(
      "#include <float.h>\n#include <math.h>\n#include <stdbool.h>\n"
      "#define AD_DETAIL_INLINE static inline __attribute__((always_inline))\n"
      "#define AD_DETAIL_FUNCTION static inline\n",
      source);
  adf_emit_intrinsics(source, steps->program);
  emit_vector_intrinsics(source, steps);
  for (int32_t k = 0; k < steps->step_count; k++)
    if (steps->steps[k].kind == ADF_STEP_COMPILED) emit_step(source, steps, &steps->steps[k]);
  fputs("void (*const adfold_steps[])(const double *const *, double *const *, int) = {", source);
  for (int32_t k = 0; k < steps->step_count; k++)
    if (steps->steps[k].kind == ADF_STEP_COMPILED) fprintf(source, "step%" PRId32 ", ", k);
  fputs("0};\n", source);
}

static ad_status load(void *data, void **functions) {
  const job *j = data;
  const char *flags[MOST_FLAGS] = {"-std=c11",
                                   "-O2",
                                   "-shared",
                                   "-fPIC",
                                   "-fopenmp-simd",
                                   "-fno-tree-ter",
                                   "-ffp-contract=off",
                                   "-fno-math-errno",
                                   "-fno-trapping-math",
                                   "-lm"};
  int count = 0;
  while (flags[count]) count++;
  for (const char *const *flag = j->steps->isa->flags; *flag; flag++) flags[count++] = *flag;

  char *text = NULL;
  size_t size;
  FILE *source = open_memstream(&text, &size);
  if (!source) return AD_ERROR_MEMORY;
  emit(source, j->steps);
  bool whole = !ferror(source);
  void *library = NULL;
  ad_status status = fclose(source) == 0 && whole
                         ? adf_load_library(j->engine, text, flags, &library)
                         : AD_ERROR_MEMORY;
  free(text);
  if (status != AD_OK) return status;
  *functions = dlsym(library, "adfold_steps");
  return *functions ? AD_OK
                    : adf_engine_fail(j->engine, AD_ERROR_EXECUTOR,
                                      "what %s compiled holds no kernel", adf_compiler());
}

/* All that the source and its compilation depend on, without the cost of writing it. */
static size_t write_key(const adf_steps *steps, int64_t *key) {
  const int64_t *start = key;
  *key++ = (int64_t)(intptr_t)steps->isa;
  *key++ = (int64_t)adf_hash(adf_compiler(), strlen(adf_compiler()));
  for (const adf_step *step = steps->steps; step < steps->steps + steps->step_count; step++) {
    if (step->kind != ADF_STEP_COMPILED) continue;
    *key++ =
        step->input_count | (int64_t)step->output_count << 16 | (int64_t)step->member_count << 32;
    for (int32_t k = 0; k < step->input_count; k++)
      *key++ = 2 * (step->inputs[k] % steps->program->instructions.count) +
               is_scalar(steps, step->inputs[k]);
    for (int32_t k = 0; k < step->output_count; k++) *key++ = step->outputs[k];
    for (int32_t k = 0; k < step->member_count; k++) {
      const adf_instruction *i = adf_instruction_at(steps->program, step->members[k]);
      *key++ = (int64_t)step->members[k] << 32 | i->detail;
      for (int n = 0; n < i->count; n++) {
        const adf_instruction *operand = adf_instruction_at(steps->program, i->operands[n]);
        *key++ = operand->code == ADF_LITERAL ? ADF_NONE : i->operands[n];
        if (operand->code == ADF_LITERAL) memcpy(key++, &operand->number, sizeof *key);
      }
    }
  }
  return (size_t)(key - start) * sizeof *key;
}

static ad_status link_steps(adf_engine *engine, adf_steps *steps) {
  enum { KEY_WORDS_PER_INSTRUCTION = 12 };
  int64_t *key = adf_take(engine->pool, (size_t)steps->program->instructions.count + 1,
                          sizeof(int64_t[KEY_WORDS_PER_INSTRUCTION]));
  if (!key) return AD_ERROR_MEMORY;
  void *code = NULL;
  ad_status status =
      adf_find_or_load(key, write_key(steps, key), load, &(job){engine, steps}, &code);
  adf_give(engine->pool, key);
  const adf_compiled *functions = code;
  for (int32_t k = 0; k < steps->step_count && status == AD_OK; k++)
    if (steps->steps[k].kind == ADF_STEP_COMPILED) steps->steps[k].compiled = *functions++;
  return status;
}

static ad_status run(adf_engine *engine, const adf_program *program, adf_total *totals) {
  if (adf_points(&program->box) == 1 || program->instructions.count > ADF_MOST_EMITTED)
    return adf_simd_run(engine, program, totals);
  adf_steps steps;
  ad_status status =
      adf_steps_make(&steps, program, adf_isa_of(engine), true) ? AD_OK : AD_ERROR_MEMORY;
  if (status == AD_OK && steps.most_operands > 0) status = link_steps(engine, &steps);
  if (status == AD_OK) status = adf_cpu_launch(engine, &steps, totals);
  adf_steps_free(&steps);
  return status;
}

/* Compiling an empty plan shows at once whether this executor can run. */
static ad_status open(adf_engine *engine) {
  ad_status status = adf_cpu_open(engine);
  if (status != AD_OK) return status;
  snprintf(engine->description, sizeof engine->description, "jit (%s, %s)",
           adf_isa_of(engine)->name, adf_isa_of(engine)->math);
  return link_steps(engine,
                    &(adf_steps){.program = &(adf_program){.order = 0}, .isa = adf_isa_of(engine)});
}

const adf_executor adf_jit_executor = {.name = "jit",
                                       ADF_CPU_MEMORY,
                                       .open = open,
                                       .close = adf_cpu_close,
                                       .run = run,
                                       .reduce = adf_cpu_reduce};
