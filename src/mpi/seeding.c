/* The start and the end of a team's sweep, and what the ranks' seeds mean.
 *
 * A sweep gives the gradient of the sum of all that the ranks seed. So a replicated result, which
 * every rank holds after a collective, would count once for each rank. No recording can tell it
 * from ranks' own terms that happen to be equal, since either may involve a rank's own inputs. A
 * sweep whose call does not say which is meant is therefore refused if, on some communicator, two
 * or more ranks seed, all of them seed the same numbers, and an adjoint other than zero reaches a
 * collective that gave all its ranks the same results. */
#include <math.h>

#include "mpi/pieces.h"

bool adf_mpi_numbers_differ(double low, double high) {
  static const double tolerance = 1e-10;
  if (!isless(low, high)) return false;
  return isinf(low) || isinf(high) || high - low > tolerance * fmin(fabs(low), fabs(high));
}

/* Equal seeds */

/* What ranks compare: their own numbers, and weighted sums of their outputs and of their seeds. */
enum { RANK, OUTPUTS, SEEDS, MARKS };

/* Returns false if this rank seeds nothing. The weights differ, so that seeding another output with
 * the same number gives another mark. */
static bool mark_seeds(int64_t count, const ad_real *outputs, const double *seeds, double *marks) {
  bool seeds_any = false;
  for (int64_t k = 0; k < count; k++) {
    if (outputs[k].id == 0 || seeds[k] == 0) continue;
    double weight = 1 + fmod((double)k * M_SQRT2, 1);
    marks[OUTPUTS] += weight * outputs[k].value;
    marks[SEEDS] += weight * seeds[k];
    seeds_any = true;
  }
  return seeds_any;
}

/* `marks` is null on a rank that seeds nothing. Returns MPI's code. */
static int compare_seeds(adf_mpi_channel *channel, const double *marks) {
  double least[MARKS][2]; /* of each mark, and of its negative */
  for (int k = 0; k < MARKS; k++) {
    double mark = !marks || isnan(marks[k]) ? HUGE_VAL : marks[k];
    least[k][0] = mark;
    least[k][1] = marks ? -mark : HUGE_VAL;
  }
  MPI_Request request;
  int code = adf_mpi_complete(
      MPI_Iallreduce(MPI_IN_PLACE, least, 2 * MARKS, MPI_DOUBLE, MPI_MIN, channel->own, &request),
      &request);
  channel->has_equal_seeds = least[RANK][0] < -least[RANK][1] &&
                             !adf_mpi_numbers_differ(least[OUTPUTS][0], -least[OUTPUTS][1]) &&
                             !adf_mpi_numbers_differ(least[SEEDS][0], -least[SEEDS][1]);
  return code;
}

bool adf_mpi_call_replicates(const adf_mpi_call *call) {
  int64_t operation = call->signature.operation;
  return operation == ADF_REDUCTION || operation == ADF_FOLD || operation == ADF_LOCATION ||
         operation == ADF_BROADCAST;
}

void adf_mpi_note_replicated_adjoints(adf_mpi_channel *channel, int64_t count,
                                      const double *adjoints) {
  adf_mpi_seeding *seeding = &channel->world->seeding;
  if (!seeding->suspect || !channel->has_equal_seeds) return;
  for (int64_t k = 0; k < count && !seeding->is_ambiguous; k++)
    seeding->is_ambiguous = adjoints[k] != 0;
}

/* The sweep */

ad_status adf_mpi_world_begin_sweep(adf_team *team, ad_tape *tape, ad_status status, int64_t count,
                                    const ad_real *outputs, const double *seeds) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  double marks[MARKS] = {[RANK] = team->rank};
  bool seeds_any = status == AD_OK && world->seeding.declared_on != tape &&
                   mark_seeds(count, outputs, seeds, marks);
  adf_votes seeders = {{seeds_any ? team->rank : ADF_NO_RANK, seeds_any ? -team->rank : 0}};
  status = adf_mpi_world_agree(team, tape, ADF_BEFORE_SWEEP, status, &seeders);
  bool several_seed = seeders.least[0] < -seeders.least[1];
  if (status != AD_OK || !several_seed || world->seeding.suspect) return status;

  world->seeding.suspect = tape;
  adf_mpi_call call = adf_mpi_call_after_recording(tape, adf_mpi_team_channel(world), AD_OK);
  for (adf_mpi_channel *channel = call.channel; channel; channel = TAILQ_NEXT(channel, link))
    adf_mpi_call_check_code(&call, compare_seeds(channel, seeds_any ? marks : NULL));
  return call.failure;
}

/* The refusal leaves the team and the recording sound, so the right call can follow at once. */
ad_status adf_mpi_world_end_sweep(adf_team *team, ad_tape *tape, ad_status status) {
  adf_mpi_seeding *seeding = &((adf_mpi_world *)team)->seeding;
  adf_votes is_clear = {{seeding->suspect != tape || !seeding->is_ambiguous}};
  if (seeding->suspect == tape) {
    seeding->suspect = NULL;
    seeding->is_ambiguous = false;
  }
  status = adf_mpi_world_agree(team, tape, ADF_AFTER_SWEEP, status, &is_clear);
  if (status != AD_OK || is_clear.least[0]) return status;
  return adf_core->fail(
      tape, AD_ERROR_ARGUMENT,
      "the ranks seed the same number after a collective, so it would count once for each; %s",
      adf_core->depth_of(tape) == 0
          ? "call ad_mpi_backward if it is one replicated result, or ad_mpi_backward_sum for the "
            "sum of the ranks' terms"
          : "in a driver's function, return a replicated result on one rank and ad_constant(0) on "
            "the others, or add the ranks' terms with ad_mpi_reduce");
}

static ad_status sweep_as_declared(const adf_mpi_call *call, double replicated_output,
                                   int64_t count, const ad_real *outputs, const double *seeds) {
  if (!call->world) { /* a failed sweep leaves no old gradient behind */
    ad_backward(call->tape, adf_error_value(NAN, call->failure));
    return call->failure;
  }
  adf_mpi_seeding *seeding = &call->world->seeding;
  seeding->declared_on = call->tape;
  seeding->replicated_output = replicated_output;
  ad_status status = ad_backward_seeded(call->tape, count, outputs, seeds);
  seeding->declared_on = NULL;
  return status;
}

ad_status ad_mpi_backward(ad_tape *tape, ad_real output) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  const double seed = call.world && call.world->team.rank == 0;
  return sweep_as_declared(&call, output.value, 1, &output, &seed);
}

ad_status ad_mpi_backward_sum(ad_tape *tape, ad_real term) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  const double one = 1;
  return sweep_as_declared(&call, NAN, 1, &term, &one);
}

ad_status ad_mpi_backward_sum_seeded(ad_tape *tape, int64_t count, const ad_real *terms,
                                     const double *seeds) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  return sweep_as_declared(&call, NAN, count, terms, seeds);
}
