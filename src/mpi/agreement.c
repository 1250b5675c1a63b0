/* How a team agrees on its status, and what follows if that is an error. */
#include <math.h>

#include "mpi/messages.h"
#include "tape/base/format.h"
#include "tape/base/threads.h"

enum { ECHO_BIT = 32 };

static adf_mpi_ballot ballot_of(const adf_mpi_call *call, adf_occasion occasion,
                                const adf_votes *votes) {
  const adf_mpi_world *world = call->world;
  int depth = adf_core->depth_of(call->tape);
  double output =
      world->seeding.declared_on == call->tape ? world->seeding.replicated_output : (double)NAN;
  adf_mpi_ballot own = {
      .failure = INT64_MAX,
      .depth = {depth, -depth},
      .occasion = {occasion, -(int64_t)occasion},
      .blocked_receiver = ADF_NO_RANK,
      .blocked_sender = ADF_NO_RANK,
      .needs_all_channels = adf_mpi_needs_all_channels(world),
      .replicated_output = {output, -output},
      .checksum = occasion == ADF_BEFORE_SWEEP ? *adf_core->checksum_of(call->tape) : 0};
  if (votes) own.votes = *votes;
  if (world->failure.status != AD_OK) {
    own.failure = (int64_t)world->is_echo << ECHO_BIT | world->team.rank;
    own.depth[0] = adf_lesser(depth, world->failure_depth);
  }
  return own;
}

/* Polls until all ranks have come to an agreement. Returns MPI's code. */
static int vote(adf_mpi_call *call, adf_occasion occasion, const adf_votes *votes) {
  adf_mpi_world *world = call->world;
  const adf_mpi_ballot *all = &world->poll.all;
  world->activity++;
  int code = adf_mpi_poll_collect(world);
  while (code == MPI_SUCCESS) {
    adf_mpi_count_arrivals(call);
    code = adf_mpi_poll_join(world, ballot_of(call, occasion, votes));
    if (code == MPI_SUCCESS) code = adf_mpi_poll_collect(world);
    if (all->blocked_receiver == ADF_NO_RANK && all->blocked_sender == ADF_NO_RANK) break;
  }
  return code;
}

/* Finds the faults that show only when the ranks' ballots are put together. */
static adf_mpi_notice judge(const adf_mpi_ballot *all) {
  if (all->depth[0] != -all->depth[1] || all->occasion[0] != -all->occasion[1])
    return (adf_mpi_notice){AD_ERROR_MPI,
                            "the ranks are in different calls; all must sweep the tape, run its "
                            "loops and drivers, and destroy it together"};
  if (all->in_transit + all->set_aside != 0)
    return (adf_mpi_notice){AD_ERROR_MPI,
                            "a message was sent and not received; receive it before the sweep, the "
                            "loop or the step's end, and make the same collective calls on all "
                            "ranks"};
  if (all->checksum != 0)
    return (adf_mpi_notice){AD_ERROR_MPI,
                            "the ranks' recordings do not match: a message is on the tape at only "
                            "one of its ends; reset the tape on all ranks together, and receive a "
                            "message in the recording in which it was sent"};
  double low = all->replicated_output[0], high = -all->replicated_output[1];
  if (!adf_mpi_numbers_differ(low, high)) return (adf_mpi_notice){.status = AD_OK};
  adf_mpi_notice verdict = {.status = AD_ERROR_ARGUMENT};
  adf_format(verdict.cause, sizeof verdict.cause,
             "ad_mpi_backward: the ranks' outputs range from %.17g to %.17g; reduce them first, or "
             "use ad_mpi_backward_sum for their sum",
             low, high);
  return verdict;
}

static int broadcast(const adf_mpi_world *world, void *data, int count, MPI_Datatype type,
                     int root) {
  MPI_Request request;
  return adf_mpi_complete(
      MPI_Ibcast(data, count, type, root, adf_mpi_team_channel(world)->own, &request), &request);
}

/* Discards all that was under way at a failure. No rank leaves before all have cancelled their
 * receives, which would otherwise take its next messages. Returns MPI's code. */
static int recover(adf_mpi_call *call) {
  adf_mpi_world *world = call->world;
  int code = adf_mpi_drain(call);
  if (code != MPI_SUCCESS) return code;
  adf_mpi_messages_clear(world);
  MPI_Request request;
  code = adf_mpi_complete(MPI_Ibarrier(adf_mpi_team_channel(world)->own, &request), &request);
  return code != MPI_SUCCESS ? code : adf_mpi_expect_notice(world);
}

static void hold(adf_mpi_call *call, adf_occasion occasion, adf_votes *votes) {
  adf_mpi_world *world = call->world;
  int code = vote(call, occasion, votes);
  const adf_mpi_ballot *all = &world->poll.all;
  if (votes) *votes = all->votes;

  adf_mpi_notice verdict = all->failure == INT64_MAX ? judge(all) : world->failure;
  if (code == MPI_SUCCESS && all->failure != INT64_MAX)
    code = broadcast(world, &verdict, sizeof verdict, MPI_BYTE, (int)(all->failure & INT32_MAX));
  if (code == MPI_SUCCESS && verdict.status != AD_OK) code = recover(call);
  if (code == MPI_SUCCESS) adf_mpi_messages_clear(world);
  if (code == MPI_SUCCESS && !all->needs_all_channels) code = adf_mpi_channels_release(world);
  if (code != MPI_SUCCESS)
    verdict = (adf_mpi_notice){AD_ERROR_MPI, "MPI failed as the ranks agreed"};

  world->failure = verdict;
  world->failure_depth = (int)all->depth[0];
  world->is_echo = false;
  world->is_settled = verdict.status != AD_OK;
  world->is_disbanded = code != MPI_SUCCESS || -all->occasion[1] == ADF_AT_THE_END;
  if (world->is_settled) world->buffers_sends = false;
}

ad_status adf_mpi_world_agree(adf_team *team, ad_tape *tape, adf_occasion occasion,
                              ad_status status, adf_votes *votes) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  if (!world->is_settled) {
    adf_mpi_call call = adf_mpi_call_after_recording(tape, adf_mpi_team_channel(world), status);
    hold(&call, occasion, votes);
  }
  return adf_core->fail(tape, (ad_status)world->failure.status, "%s", world->failure.cause);
}

bool adf_mpi_world_resume(adf_team *team, int depth) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  if (!world->is_settled || world->is_disbanded || world->failure_depth < depth) return false;
  world->failure.status = AD_OK;
  world->is_settled = false;
  return true;
}

/* MPI_Allreduce does not promise every rank the same bits. */
ad_status adf_mpi_world_sum(adf_team *team, ad_tape *tape, ad_status status, int64_t count,
                            double *numbers) {
  adf_mpi_world *world = (adf_mpi_world *)team;
  status = adf_mpi_world_agree(team, tape, ADF_BEFORE_SUM, status, NULL);
  if (status != AD_OK) return status;
  int code = MPI_SUCCESS;
  for (int64_t first = 0; first < count && code == MPI_SUCCESS; first += ADF_MAX_VALUES) {
    int length = (int)adf_lesser(count - first, ADF_MAX_VALUES);
    double *part = numbers + first;
    MPI_Request request;
    code = adf_mpi_complete(
        MPI_Ireduce(team->rank == 0 ? MPI_IN_PLACE : part, team->rank == 0 ? part : NULL, length,
                    MPI_DOUBLE, MPI_SUM, 0, adf_mpi_team_channel(world)->own, &request),
        &request);
    if (code == MPI_SUCCESS) code = broadcast(world, part, length, MPI_DOUBLE, 0);
  }
  adf_mpi_call call = adf_mpi_call_after_recording(tape, adf_mpi_team_channel(world), AD_OK);
  adf_mpi_call_check_code(&call, code);
  return call.failure;
}

ad_status ad_mpi_agree(ad_tape *tape, ad_status status) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  if (!call.world) return call.failure;
  if (status == AD_OK) status = adf_core->check_open(tape, __func__);
  return adf_core->show(tape,
                        adf_mpi_world_agree(&call.world->team, tape, ADF_ON_REQUEST, status, NULL));
}
