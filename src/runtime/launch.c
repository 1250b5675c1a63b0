/* See launch.h. */
#include "runtime/launch.h"

#include <inttypes.h>

#include "plan/builder.h"

static void explain(const adf_plan *plan, const char *what) {
  fprintf(plan->explanation, "%s: %" PRId32 " instructions at", what, plan->instructions.count);
  for (int axis = 0; axis < plan->box.rank; axis++)
    fprintf(plan->explanation, "%s %" PRId64, axis ? " x" : "", adf_extent(&plan->box, axis));
  fprintf(plan->explanation, " points%s\n", plan->order ? ", in order along axis 0" : "");
}

static void launch(adf_workspace *workspace, adf_plan *plan, const char *what, adf_total *totals) {
  adf_engine *engine = adf_engine_of(workspace);
  if (!engine || plan->instructions.count == 0 || adf_points(&plan->box) == 0) return;
  plan->rewriting = engine->rewriting;
  plan->explanation = workspace->explanation;
  if (plan->explanation) explain(plan, what);
  adf_check_engine(workspace, engine->executor->run(engine, plan, totals));

  /* A device's time would otherwise show in whichever row next waited for it. */
  if (engine->executor->wait && adf_profile_now(workspace->tape))
    adf_check_engine(workspace, engine->executor->wait(engine));
}

static void count_pass(const adf_workspace *workspace, const adf_plan *plan) {
  ad_profile_row *row = adf_profile_now(workspace->tape);
  if (!row || workspace->status != AD_OK || adf_points(&plan->box) == 0) return;
  const adf_engine *engine = &workspace->engine;
  ++*(!engine->executor->on_host ? &row->on_gpu
      : engine->was_compiled     ? &row->compiled
                                 : &row->interpreted);
}

adf_cached *adf_hold_function(adf_workspace *workspace, const adf_function *function) {
  if (workspace->status != AD_OK) return NULL;
  if (!workspace->functions)
    workspace->functions = adf_function_cache_create(&workspace->tape->pool);
  adf_cached *cached =
      workspace->functions ? adf_cached_hold(workspace->functions, function) : NULL;
  if (!cached) adf_check(workspace, AD_ERROR_MEMORY);
  return cached;
}

const adf_lowered *adf_run_function(adf_workspace *workspace, adf_cached *cached,
                                    const adf_binding *binding, const char *what,
                                    adf_total *totals) {
  if (workspace->status != AD_OK || cached->function->signature.output_count == 0) return NULL;
  adf_lowered *lowered = adf_cached_plan(cached, binding);
  if (!lowered) {
    adf_check(workspace, AD_ERROR_MEMORY);
    return NULL;
  }
  launch(workspace, &lowered->plan, what, totals);
  count_pass(workspace, &lowered->plan);
  if (workspace->explanation && cached->explained_in != workspace->explanation_number) {
    cached->explained_in = workspace->explanation_number;
    fputs("  its function:\n", workspace->explanation);
    adf_function_print(workspace->explanation, cached->function);
  }
  return workspace->status == AD_OK ? lowered : NULL;
}

bool adf_run_plan(adf_workspace *workspace, adf_plan *plan, const char *what, adf_total *totals) {
  if (!plan->out_of_memory) adf_plan_end(plan);
  if (plan->out_of_memory) adf_check(workspace, AD_ERROR_MEMORY);
  launch(workspace, plan, what, totals);
  adf_plan_free(plan);
  return workspace->status == AD_OK;
}

bool adf_run_move(adf_workspace *workspace, const char *what, const adf_box *box, adf_code code,
                  const adf_access *to, const adf_access *from, double number) {
  adf_plan plan;
  if (adf_plan_begin(&plan, &workspace->tape->pool, box))
    adf_store(&plan, code, to, ADF_NONE,
              from->buffer ? adf_load(&plan, from, ADF_NONE) : adf_number(&plan, number), ADF_NONE);
  return adf_run_plan(workspace, &plan, what, NULL);
}
