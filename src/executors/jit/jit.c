/* Compiles each plan into one function, which the library's threads call for their tiles. */
#include <stdlib.h>
#include <string.h>

#include "executors/cpu/cpu.h"
#include "executors/jit/call.h"
#include "executors/jit/compiler.h"
#include "executors/jit/source.h"
#include "executors/registry.h"
#include "executors/text.h"

/* A compiler's time grows faster than a function's length, so longer plans are interpreted. */
enum { MOST_INSTRUCTIONS = 2000 };

typedef struct {
  adf_pass pass;
  adf_compiled *function;
} compiled_pass;

typedef struct {
  adf_engine *engine;
  const adf_plan *plan;
  const adf_outline *outline;
} job;

/* The caller frees it. The outline is the key, and must stay as it is. */
static char *source_of(const job *j) {
  size_t bytes = adf_outline_bytes(j->outline->count);
  adf_outline *finished = adf_take(j->engine->pool, bytes, 1);
  adf_text_file text;
  char *source = NULL;
  if (finished && adf_text_file_open(&text)) {
    adf_outline_finish(memcpy(finished, j->outline, bytes));
    adf_write_source(text.file, j->plan, finished);
    source = adf_text_file_close(&text);
  }
  adf_give(j->engine->pool, finished);
  return source;
}

static ad_status load(void *data, void **code) {
  const job *j = data;
  adf_build *build = adf_build_create(source_of(j), j->outline->isa);
  if (!build) return AD_ERROR_MEMORY;
  *code = adf_build_now(build);
  ad_status status =
      *code ? AD_OK
            : adf_engine_fail(j->engine, AD_ERROR_EXECUTOR,
                              "the jit executor %s, or use the simd executor", build->failure);
  adf_build_destroy(build);
  return status;
}

static ad_status compile(adf_engine *engine, compiled_pass *compiled) {
  const adf_plan *plan = compiled->pass.plan;
  size_t bytes = adf_outline_bytes(plan->instructions.count);
  adf_outline *outline = adf_take(engine->pool, bytes, 1);
  if (!outline) return AD_ERROR_MEMORY;
  adf_outline_begin(outline, &compiled->pass);
  ad_status status = adf_code_of(adf_routine_for(outline, bytes, true), load,
                                 &(job){engine, plan, outline}, (void **)&compiled->function);
  adf_give(engine->pool, outline);
  return status;
}

static void report(void *data, int instruction, double value, int64_t position, int64_t count) {
  const adf_worker *worker = data;
  const adf_instruction *i = adf_instruction_at(worker->pass->plan, instruction);
  adf_total *total = &worker->totals[i->detail];
  *total = adf_join_totals(i->code, *total, (adf_total){value, position, count});
}

static void run_box(adf_worker *worker, const adf_box *box) {
  const adf_plan *plan = worker->pass->plan;
  adf_jit_call call = {.begin = box->begin,
                       .end = box->end,
                       .weights = plan->weights,
                       .buffers = worker->buffers,
                       .accesses = plan->accesses.records,
                       .instructions = plan->instructions.records,
                       .vector_functions = worker->pass->isa->vector_functions,
                       .call_primitive = adf_call_primitive,
                       .report = report,
                       .worker = worker};
  ((const compiled_pass *)worker->pass)->function(&call);
}

/* Fills, copies and single points would gain nothing. */
static bool is_worth_compiling(const adf_plan *plan) {
  int32_t count = plan->instructions.count;
  bool only_moves = count == 2 && adf_instruction_at(plan, 1)->code == ADF_ASSIGN;
  return !only_moves && count <= MOST_INSTRUCTIONS && adf_points(&plan->box) > 1;
}

static ad_status run(adf_engine *engine, const adf_plan *plan, adf_total *totals) {
  if (!is_worth_compiling(plan)) return adf_cpu_interpret(engine, plan, totals);
  adf_turning turning;
  compiled_pass compiled = {adf_begin_pass(&turning, plan, adf_isa_of(engine)), NULL};
  compiled.pass.run = run_box;
  ad_status status = compile(engine, &compiled);
  return status == AD_OK ? adf_cpu_launch(engine, &compiled.pass, totals) : status;
}

/* Compiling an empty plan shows at once whether this executor can run. */
static ad_status open(adf_engine *engine) {
  ad_status status = adf_cpu_open(engine);
  if (status != AD_OK) return status;
  snprintf(engine->description, sizeof engine->description, "jit (%s, %s)",
           adf_isa_of(engine)->name, adf_isa_of(engine)->math);
  adf_plan empty = {.box.rank = 1, .ragged_axis = ADF_NONE};
  return compile(engine, &(compiled_pass){.pass = {.plan = &empty, .isa = adf_isa_of(engine)}});
}

const adf_executor adf_jit_executor = {.name = "jit",
                                       ADF_CPU_MEMORY,
                                       .open = open,
                                       .close = adf_cpu_close,
                                       .run = run,
                                       .reduce = adf_cpu_reduce};
