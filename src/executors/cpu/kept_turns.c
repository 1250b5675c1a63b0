/* Keeps a pass's turns for its next run. Finding them is serial, and on many threads it would take
 * as long as a step of a time loop does. A kept pass has the same box and strides in every run, so
 * only what its stores' addresses are computed from can change the turns. */
#include <string.h>

#include "executors/cpu/tiling.h"

typedef struct adf_kept_turns {
  adf_tiling tiling; /* whose lists follow `inputs` */
  int tiles_wanted;
  uint64_t inputs[]; /* by instruction */
} kept_turns;

/* Lists the bits of each number and the name of each index map under an address, and else 0. */
static void list_inputs(const adf_plan *plan, uint64_t *inputs) {
  memset(inputs, 0, (size_t)plan->instructions.count * sizeof *inputs);
  for (int32_t k = plan->instructions.count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (!adf_is_store(i) && !inputs[k]) continue;
    for (int n = adf_is_store(i) ? ADF_PLACE : 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE) inputs[i->operands[n]] = true;
    if (i->code == ADF_NUMBER) memcpy(&inputs[k], &i->number, sizeof *inputs);
    if (i->code == ADF_LOAD) inputs[k] = adf_access_of(plan, i)->map;
  }
}

static void copy_turns(adf_tiling *to, const adf_tiling *from) {
  to->tile_count = from->tile_count;
  to->colour_count = from->colour_count;
  memcpy(to->colours, from->colours, sizeof to->colours);
  memcpy(to->rivals, from->rivals, sizeof to->rivals);
  memcpy(to->awaited, from->awaited, sizeof to->awaited);
  to->footprint_count = from->footprint_count;
  memcpy(to->footprints, from->footprints, (size_t)from->footprint_count * sizeof *to->footprints);
  for (int k = 0; k < from->written_count; k++) to->written[k].modulus = from->written[k].modulus;
}

/* Private copies take longer to merge than their turns take to find, so those are not kept. */
static void keep(const adf_tiling *tiling, int tiles_wanted, const uint64_t *inputs,
                 kept_turns **slot) {
  adf_pool *pool = tiling->plan->instructions.pool;
  size_t count = (size_t)tiling->plan->instructions.count;
  size_t bytes = sizeof **slot + count * sizeof *inputs +
                 (size_t)tiling->written_count * sizeof(adf_written) +
                 (size_t)tiling->footprint_count * sizeof(adf_footprint);
  adf_give(pool, *slot);
  kept_turns *kept = *slot = tiling->copy_count > 0 ? NULL : adf_take(pool, bytes, 1);
  if (!kept) return;
  adf_written *written = (adf_written *)(kept->inputs + count);
  kept->tiling = (adf_tiling){.axis = tiling->axis,
                              .granule = tiling->granule,
                              .written_count = tiling->written_count,
                              .written = written,
                              .footprints = (adf_footprint *)(written + tiling->written_count)};
  kept->tiles_wanted = tiles_wanted;
  memcpy(kept->inputs, inputs, count * sizeof *inputs);
  copy_turns(&kept->tiling, tiling);
}

bool adf_recall_or_plan_turns(adf_tiling *tiling, kept_turns **slot) {
  if (!slot) return adf_plan_turns(tiling);
  adf_pool *pool = tiling->plan->instructions.pool;
  size_t count = (size_t)tiling->plan->instructions.count;
  uint64_t *inputs = adf_take(pool, count, sizeof *inputs);
  if (!inputs) return false;
  list_inputs(tiling->plan, inputs);
  const kept_turns *kept = *slot;
  int tiles_wanted = tiling->tile_count;
  bool is_ready;
  if (kept && kept->tiles_wanted == tiles_wanted && kept->tiling.axis == tiling->axis &&
      kept->tiling.granule == tiling->granule &&
      memcmp(kept->inputs, inputs, count * sizeof *inputs) == 0) {
    tiling->footprints =
        adf_take(pool, (size_t)kept->tiling.footprint_count, sizeof(adf_footprint));
    is_ready = tiling->footprints != NULL;
    if (is_ready) copy_turns(tiling, &kept->tiling);
  } else {
    is_ready = adf_plan_turns(tiling);
    if (is_ready) keep(tiling, tiles_wanted, inputs, slot);
  }
  adf_give(pool, inputs);
  return is_ready;
}
