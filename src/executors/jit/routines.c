/* Makes a pass's key and source, and calls its compiled code. */
#include "executors/jit/routines.h"

#include <string.h>

#include "executors/emitter.h"
#include "executors/jit/call.h"
#include "executors/jit/chains.h"
#include "executors/jit/source.h"
#include "executors/text.h"

static bool is_one_function(const adf_cpu_pass *pass) {
  return pass->plan->instructions.count <= ADF_LONGEST_FUNCTION;
}

const char *adf_why_never_compiled(const adf_plan *plan) {
  int32_t count = plan->instructions.count;
  if (count == 2 && adf_instruction_at(plan, 1)->code == ADF_ASSIGN)
    return "it only fills or copies";
  if (count > ADF_MOST_EMITTED) return "it has over 250,000 instructions; split the kernel";
  return adf_points(&plan->box) == 1 ? "it has only one point" : NULL;
}

bool adf_find_routine(adf_engine *engine, adf_cpu_pass *pass, bool adds) {
  if (pass->routine) return true;
  const char *name = adf_compiler();
  uint64_t compiler = adf_hash(name, strlen(name));
  size_t bytes = adf_outline_bytes(pass->plan->instructions.count);
  void *key = NULL;
  if (is_one_function(pass)) {
    key = adf_take(engine->pool, bytes, 1);
    if (key) adf_outline_begin(key, pass, compiler);
  } else if (adf_choose_interpreter(engine, pass) == AD_OK) {
    key = adf_key_of_chains(pass, compiler, &bytes);
  }
  if (key) pass->routine = adf_routine_for(key, bytes, adds);
  adf_give(engine->pool, key);
  return pass->routine != NULL;
}

/* The routine's key is the outline, and must stay as it is. */
static bool write_function(FILE *source, const adf_cpu_pass *pass) {
  adf_pool *pool = pass->plan->instructions.pool;
  adf_outline *outline = adf_take(pool, pass->routine->key_size, 1);
  if (!outline) return false;
  adf_outline_finish(memcpy(outline, pass->routine->key, pass->routine->key_size));
  adf_write_source(source, pass->plan, outline);
  adf_give(pool, outline);
  return true;
}

adf_build *adf_build_for(const adf_cpu_pass *pass) {
  adf_text_file text;
  if (!adf_text_file_open(&text)) return NULL;
  bool is_written = true;
  if (is_one_function(pass))
    is_written = write_function(text.file, pass);
  else
    adf_write_chains(text.file, pass);
  adf_build *build = adf_build_create(adf_text_file_close(&text), pass->isa);
  if (is_written) return build;
  adf_build_destroy(build);
  return NULL;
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
                       .unset = worker->unset,
                       .accesses = plan->accesses.records,
                       .instructions = plan->instructions.records,
                       .vector_functions = worker->pass->isa->vector_functions,
                       .call_primitive = adf_call_primitive,
                       .report = report,
                       .worker = worker};
  adf_compiled *function;
  memcpy((void *)&function, (const void *)&worker->pass->code, sizeof function);
  function(&call);
}

void adf_use_code(adf_cpu_pass *pass, void *code) {
  if (pass->plan->explanation)
    fputs(is_one_function(pass) ? "  compiled\n" : "  compiled, in parts\n",
          pass->plan->explanation);
  if (pass->code) return;
  pass->code = code;
  if (!is_one_function(pass)) {
    adf_attach_chains(pass->steps, (adf_compiled_chain *const *)code);
    return;
  }
  adf_steps_free(pass->plan->instructions.pool, pass->steps);
  pass->steps = NULL;
  pass->prepare = NULL;
  pass->scratch_bytes = 0;
  pass->run = run_box;
  pass->sweeps = true;
}

ad_status adf_interpret_because(adf_engine *engine, adf_cpu_pass *pass, const char *reason) {
  if (pass->plan->explanation) fprintf(pass->plan->explanation, "  interpreted, as %s\n", reason);
  return adf_choose_interpreter(engine, pass);
}
