/* Prepares a plan's pass, and keeps that with a plan that will be run again. */
#include <string.h>

#include "executors/cpu/cpu.h"
#include "executors/cpu/interpreter/steps.h"
#include "executors/cpu/matrices/matrices.h"
#include "plan/builder.h"

enum { MOST_KEPT_STORES = 256 };

/* A pass, and all that it was prepared from. */
typedef struct {
  adf_prepared base;
  adf_pool *pool;
  adf_cpu_pass pass;
  struct adf_kept_turns *turns;
  uint64_t identity;
  const void *instructions;
  adf_box box;
  int32_t access_count, store_count;
  int32_t *stores; /* their accesses */
  adf_access accesses[];
} kept_pass;

static void free_pass(adf_pool *pool, const adf_cpu_pass *pass) {
  adf_steps_free(pool, pass->steps);
  adf_give(pool, pass->orders);
}

static void destroy(adf_prepared *prepared) {
  kept_pass *kept = (kept_pass *)prepared;
  free_pass(kept->pool, &kept->pass);
  adf_give(kept->pool, kept->turns);
  adf_give(kept->pool, kept);
}

/* Buffers may differ, as long as the same stores share one. */
static bool is_bound_alike(const kept_pass *kept, const adf_plan *plan) {
  const adf_access *now = plan->accesses.records, *then = kept->accesses;
  size_t bounds = (size_t)plan->box.rank * sizeof(int64_t);
  if (kept->pass.plan != plan || kept->identity != plan->identity ||
      kept->instructions != plan->instructions.records ||
      kept->access_count != plan->accesses.count || kept->box.rank != plan->box.rank ||
      memcmp(kept->box.begin, plan->box.begin, bounds) != 0 ||
      memcmp(kept->box.end, plan->box.end, bounds) != 0)
    return false;
  for (int32_t k = 0; k < kept->access_count; k++)
    if (now[k].size != then[k].size ||
        memcmp((const char *)&now[k] + offsetof(adf_access, offset),
               (const char *)&then[k] + offsetof(adf_access, offset),
               offsetof(adf_access, fresh) - offsetof(adf_access, offset)) != 0)
      return false;
  for (const int32_t *a = kept->stores; a < kept->stores + kept->store_count; a++)
    for (const int32_t *b = kept->stores; b < a; b++)
      if ((now[*a].buffer == now[*b].buffer) != (then[*a].buffer == then[*b].buffer)) return false;
  return true;
}

/* Hands the pass over to its plan, if that pays and memory allows. */
static bool keep(adf_plan *plan, const adf_cpu_pass *pass) {
  if (!plan->identity || pass->transposition) return false;
  int32_t stores[MOST_KEPT_STORES], store_count = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    if (!adf_is_store(adf_instruction_at(plan, k))) continue;
    if (store_count == MOST_KEPT_STORES) return false;
    stores[store_count++] = adf_instruction_at(plan, k)->detail;
  }
  size_t access_bytes = (size_t)plan->accesses.count * sizeof(adf_access);
  size_t store_bytes = (size_t)store_count * sizeof *stores;
  kept_pass *kept = adf_take(plan->instructions.pool, sizeof *kept + access_bytes + store_bytes, 1);
  if (!kept) return false;
  *kept = (kept_pass){.base = {destroy},
                      .pool = plan->instructions.pool,
                      .pass = *pass,
                      .identity = plan->identity,
                      .instructions = plan->instructions.records,
                      .box = plan->box,
                      .access_count = plan->accesses.count,
                      .store_count = store_count,
                      .stores = (int32_t *)(kept->accesses + plan->accesses.count)};
  if (access_bytes > 0) memcpy(kept->accesses, plan->accesses.records, access_bytes);
  if (store_bytes > 0) memcpy(kept->stores, stores, store_bytes);
  kept->pass.turns = &kept->turns;
  plan->prepared = &kept->base;
  return true;
}

static ad_status run_pass(adf_engine *engine, adf_cpu_pass *pass, adf_total *totals,
                          adf_runner_choice *choose) {
  ad_status status = choose(engine, pass);
  engine->was_compiled = pass->code != NULL;
  return status == AD_OK ? adf_cpu_launch(engine, pass, totals) : status;
}

static ad_status run_plan(adf_engine *engine, adf_plan *plan, adf_total *totals,
                          adf_runner_choice *choose) {
  kept_pass *kept = (kept_pass *)plan->prepared;
  if (kept && is_bound_alike(kept, plan)) return run_pass(engine, &kept->pass, totals, choose);
  adf_plan_forget(plan);

  adf_transposition transposition;
  adf_cpu_pass pass = adf_begin_pass(&transposition, plan, adf_isa_of(engine));
  adf_pool *pool = plan->instructions.pool;
  pass.orders = adf_take(pool, (size_t)plan->instructions.count, sizeof *pass.orders);
  bool is_ordered =
      pass.orders && adf_order_stores(pass.plan, pass.column_axis, pass.isa->lanes, pass.orders);
  ad_status status = is_ordered ? run_pass(engine, &pass, totals, choose) : AD_ERROR_MEMORY;
  if (status != AD_OK || !keep(plan, &pass)) free_pass(pool, &pass);
  return status;
}

ad_status adf_cpu_run(adf_engine *engine, adf_plan *plan, adf_total *totals,
                      adf_runner_choice *choose) {
  bool is_sparse = plan->live != ADF_NONE;
  if (plan->box.rank < (is_sparse ? 2 : 3)) return run_plan(engine, plan, totals, choose);
  bool (*is_product)(const adf_plan *, int32_t) =
      is_sparse ? adf_is_sparse_product : adf_is_contraction;
  int32_t effects = 0, products = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    effects += adf_is_effect(adf_instruction_at(plan, k));
    products += adf_instruction_at(plan, k)->code == ADF_ADD && is_product(plan, k);
  }
  if (products == 0) return run_plan(engine, plan, totals, choose);

  /* Matrix products have their own routines, whatever else the plan computes beside them. */
  ad_status status = AD_OK;
  for (int turn = 0; turn < 1 + (products < effects) && status == AD_OK; turn++) {
    adf_plan part;
    if (!adf_part_of_plan(plan, is_product, turn == 0, &part))
      status = AD_ERROR_MEMORY;
    else if (turn == 0 && !is_sparse)
      status = adf_run_contractions(engine, &part);
    else
      status = run_plan(engine, &part, totals, turn == 0 ? adf_choose_sparse_runner : choose);
    adf_plan_free(&part);
  }
  return status;
}

ad_status adf_choose_interpreter(adf_engine *engine, adf_cpu_pass *pass) {
  (void)engine;
  return pass->steps || adf_steps_make(pass) ? AD_OK : AD_ERROR_MEMORY;
}

ad_status adf_cpu_interpret(adf_engine *engine, adf_plan *plan, adf_total *totals) {
  return adf_cpu_run(engine, plan, totals, adf_choose_interpreter);
}
