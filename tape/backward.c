/* Starts a sweep, and reads its results. */
#include <adfold/detail/strong.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tape/base/threads.h"
#include "tape/inputs.h"
#include "tape/mode.h"
#include "tape/origins/origins.h"
#include "tape/sweep.h"
#include "tape/team.h"

ad_status adf_check_belongs(ad_tape *tape, uint64_t id) {
  if (id == 0 || adf_owns(tape, id)) return AD_OK;
  adf_mode mode = adf_mode_of(id);
  if (adf_is_error(mode.id)) return adf_note(tape, adf_mode_status(mode));
  return adf_note(tape, adf_is_forward(mode) ? AD_ERROR_MODE : AD_ERROR_TAPE);
}

static ad_status check_outputs(ad_tape *tape, int64_t count, const ad_real *outputs,
                               const double *seeds) {
  if (tape->broken != AD_OK) return tape->broken;
  if (count < 0 || (count > 0 && (!outputs || !seeds)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "ad_backward_seeded: a null pointer, or a negative count (%" PRId64 ")", count);
  ad_status status = AD_OK;
  for (int64_t k = 0; k < count && status == AD_OK; k++)
    status = adf_check_belongs(tape, outputs[k].id);
  return status;
}

static ad_status seed_and_sweep(ad_tape *tape, int64_t count, const ad_real *outputs,
                                const double *seeds) {
  adf_spares spares;
  const adf_adder alone = adf_sole_adder(tape, &spares);
  for (int64_t k = 0; k < count; k++)
    if (outputs[k].id != 0)
      adf_add(&alone, (uint32_t)adf_index_of(tape, outputs[k].id),
              ad_detail_strong(outputs[k].scale, seeds[k]));
  if (tape->trace) adf_trace_seeds(tape, count, outputs, seeds);
  const ad_status status = adf_sweep_levels(&alone), ended = adf_adjoints_end(tape);
  return ended != AD_OK ? ended : status;
}

static ad_status sweep_from(ad_tape *tape, int64_t count, const ad_real *outputs,
                            const double *seeds) {
  adf_attachment *attachment = tape->attachment;
  adf_team *team = tape->team;
  const bool has_decisions = tape->branches.recorded.count > 0;
  ad_status status = attachment || tape->outlets.list ? adf_check_overlaps(tape) : AD_OK;
  if (has_decisions) adf_hand_over_branches(tape);
  if (status == AD_OK) status = check_outputs(tape, count, outputs, seeds);
  if (status == AD_OK && has_decisions) status = adf_judge_ties(tape);
  if (status == AD_OK && tape->watched.count > 0) status = adf_watched_fix(tape);
  if (team && !tape->is_for_steps)
    status = team->begin_sweep(team, tape, status, count, outputs, seeds);
  if (status == AD_OK) status = adf_adjoints_begin(tape);
  if (status == AD_OK && attachment) status = attachment->begin_sweep(attachment);
  if (status == AD_OK) status = seed_and_sweep(tape, count, outputs, seeds);
  if (status == AD_OK) status = tape->broken;
  if (attachment) status = attachment->end_sweep(attachment, status);

  /* If another process failed, the gradients that were just written are wrong. */
  ad_status agreed = team ? team->end_sweep(team, tape, status) : status;
  if (attachment && status == AD_OK && agreed != AD_OK) attachment->end_sweep(attachment, agreed);
  return agreed;
}

ad_status ad_backward_seeded(ad_tape *tape, int64_t count, const ad_real *outputs,
                             const double *seeds) {
  ad_status refusal = adf_check_idle(tape, "ad_backward");
  if (refusal != AD_OK || !tape) return refusal;
  adf_profile_part timed = {0};
  if (tape->profiling.profile) timed = adf_profile_begin_sweep(tape);
  tape->sweeping = true;
  tape->swept = false;
  tape->adjoint_count = 0;
  for (uint32_t k = 0; k < tape->lane_count; k++) adf_lane_pause(tape->lanes[k]);

  if (tape->trace) adf_trace_begin_sweep(tape);
  fenv_t traps = adf_mask_traps();
  ad_status status = sweep_from(tape, count, outputs, seeds);
  adf_restore_traps(&traps);

  tape->sweeping = false;
  tape->swept = status == AD_OK;
  if (tape->swept) tape->adjoint_count = tape->id_count;
  if (tape->trace) adf_trace_end_sweep(tape, count, outputs, seeds);
  if (tape->outlets.list) adf_write_gradients(tape);
  if (timed.tape) adf_profile_end_sweep(&timed);
  return status == AD_OK ? AD_OK : adf_show(tape, status);
}

ad_status ad_backward(ad_tape *tape, ad_real output) {
  const double one = 1;
  return ad_backward_seeded(tape, 1, &output, &one);
}

static bool has_adjoint(const ad_tape *tape, uint64_t id) {
  uint64_t index = adf_index_of(tape, id);
  return (id & AD_DETAIL_DERIVED) == 0 && index < tape->adjoint_count &&
         (adf_is_input(tape, index) || adf_is_watched(&tape->watched, index));
}

double ad_adjoint(const ad_tape *tape, ad_real x) {
  return tape && has_adjoint(tape, x.id) ? *adf_kept_adjoint(tape, adf_index_of(tape, x.id))
                                         : (double)NAN;
}

/* Reads those from `begin` to `end`, and returns the first that is missing, or else INT64_MAX. The
 * rest of a block of inputs needs no second look. */
static int64_t read_adjoints(const ad_tape *tape, int64_t begin, int64_t end, const ad_real *x,
                             double *adjoints) {
  int64_t missing = INT64_MAX;
  for (int64_t k = begin; k < end;) {
    const uint64_t index = adf_index_of(tape, x[k].id), block_id = adf_first_of_block(x[k].id);
    if (!has_adjoint(tape, x[k].id)) {
      missing = adf_lesser(missing, k);
      adjoints[k++] = NAN;
      continue;
    }
    const double *page = adf_page_at(tape, index / ADF_BLOCK_IDS);
    adjoints[k++] = page[index % ADF_BLOCK_IDS];
    if (!adf_is_input(tape, index)) continue;
    const uint64_t place_bits = ADF_BLOCK_SPAN - AD_DETAIL_ID_STEP;
    for (; k < end && (x[k].id & ~place_bits) == block_id; k++)
      adjoints[k] = page[(x[k].id - block_id) / AD_DETAIL_ID_STEP];
  }
  return missing;
}

static int64_t read_on_threads(const ad_tape *tape, int64_t count, const ad_real *x,
                               double *adjoints) {
  int threads = adf_threads(tape, count / ADF_GRAIN);
  if (threads == 1) return read_adjoints(tape, 0, count, x, adjoints);
  int64_t missing = INT64_MAX;
#pragma omp parallel for num_threads(threads) reduction(min : missing)
  for (int part = 0; part < threads; part++)
    missing = adf_lesser(missing, read_adjoints(tape, count * part / threads,
                                                count * (part + 1) / threads, x, adjoints));
  return missing;
}

ad_status ad_adjoints(ad_tape *tape, int64_t count, const ad_real *x, double *adjoints) {
  if (count < 0 || (count > 0 && (!x || !adjoints)))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "ad_adjoints: a null pointer, or a negative count (%" PRId64 ")", count);
  if (!tape || !tape->swept) {
    for (int64_t k = 0; k < count; k++) adjoints[k] = NAN;
    return adf_fail(tape, AD_ERROR_ARGUMENT, "ad_adjoints: call ad_backward, with success, first");
  }
  const int64_t missing = read_on_threads(tape, count, x, adjoints);
  if (missing >= count) return AD_OK;
  ad_status status = adf_check_belongs(tape, x[missing].id);
  if (status != AD_OK) return status;
  return adf_fail(tape, AD_ERROR_ARGUMENT,
                  "ad_adjoints: value %" PRId64
                  " is neither an input nor watched; if the model has overwritten an input, ask "
                  "with a copy of it, and else use ad_watch before the sweep",
                  missing);
}
