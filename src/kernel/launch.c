/* See launch.h. */
#include "kernel/launch.h"

#include <inttypes.h>

#include "plan/builder.h"

static void explain(const adf_program *program, const char *what) {
  fprintf(program->explanation, "%s: %" PRId32 " instructions at", what,
          program->instructions.count);
  for (int axis = 0; axis < program->box.rank; axis++)
    fprintf(program->explanation, "%s %" PRId64, axis ? " x" : "", adf_extent(&program->box, axis));
  fprintf(program->explanation, " points%s\n", program->order ? ", in order along axis 0" : "");
}

bool adf_run_program(adf_workspace *workspace, adf_program *program, const char *what,
                     adf_total *totals) {
  if (!program->out_of_memory) adf_program_end(program);
  if (program->out_of_memory) adf_check(workspace, AD_ERROR_MEMORY);
  adf_engine *engine = adf_engine_of(workspace);
  if (engine && program->instructions.count > 0 && adf_points(&program->box) > 0) {
    program->explanation = workspace->explanation;
    if (program->explanation) explain(program, what);
    adf_check_engine(workspace, engine->executor->run(engine, program, totals));
  }
  adf_program_free(program);
  return workspace->status == AD_OK;
}

bool adf_run_move(adf_workspace *workspace, const char *what, const adf_box *box, adf_code code,
                  const adf_access *to, const adf_access *from, double number) {
  adf_program program;
  if (adf_program_begin(&program, &workspace->tape->pool, box))
    adf_store(&program, code, to, ADF_NONE,
              from->buffer ? adf_load(&program, from, ADF_NONE) : adf_number(&program, number),
              ADF_NONE);
  return adf_run_program(workspace, &program, what, NULL);
}
