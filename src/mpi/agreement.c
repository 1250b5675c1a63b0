/* The one collective in which a team agrees on its status, and what follows if that is an error. */
#include <math.h>

#include "mpi/messages.h"
#include "tape/base/format.h"
#include "tape/base/threads.h"

/* Ranks on different processors may round a shared output differently. */
static const double SHARED_TO_WITHIN = 1e-10;

enum { ECHO_BIT = 32 };

/* Of a pair, the first is the least that any rank gave, and the second the least of the negatives.
 */
typedef struct {
  adf_votes votes;
  int64_t failure; /* orders failures: a cause before an echo, and then by rank */
  int64_t depth[2], occasion[2];
  int64_t balance;
  double claim[2];
} ballot;

static void join_ballots(void *given, void *joined, int *count, MPI_Datatype *type) {
  (void)type;
  const ballot *a = given;
  for (ballot *b = joined, *end = b + *count; b < end; a++, b++) {
    for (size_t k = 0; k < sizeof b->votes.least / sizeof *b->votes.least; k++)
      b->votes.least[k] = adf_lesser(a->votes.least[k], b->votes.least[k]);
    b->failure = adf_lesser(a->failure, b->failure);
    b->balance += a->balance;
    for (int k = 0; k < 2; k++) {
      b->depth[k] = adf_lesser(a->depth[k], b->depth[k]);
      b->occasion[k] = adf_lesser(a->occasion[k], b->occasion[k]);
      b->claim[k] = fmin(a->claim[k], b->claim[k]);
    }
  }
}

int adf_mpi_ballots_open(adf_mpi_world *world) {
  return MPI_Type_contiguous(sizeof(ballot), MPI_BYTE, &world->ballot_type) ||
         MPI_Type_commit(&world->ballot_type) ||
         MPI_Op_create(join_ballots, 1, &world->ballot_join);
}

static ballot ballot_of(const adf_mpi_call *call, adf_occasion occasion, const adf_votes *votes) {
  const adf_mpi_world *world = call->world;
  int depth = adf_core->depth_of(call->tape);
  double claim = world->claim_tape == call->tape ? world->claim : (double)NAN;
  ballot mine = {.failure = INT64_MAX,
                 .depth = {depth, -depth},
                 .occasion = {occasion, -(int64_t)occasion},
                 .balance = world->balance,
                 .claim = {claim, -claim}};
  if (votes) mine.votes = *votes;
  if (world->failure.status != AD_OK) {
    mine.failure = (int64_t)world->is_echo << ECHO_BIT | call->channel->rank;
    mine.depth[0] = adf_lesser(depth, world->failure_depth);
  }
  return mine;
}

static bool claims_differ(const ballot *all) {
  double low = all->claim[0], high = -all->claim[1];
  return isless(low, high) && high - low > SHARED_TO_WITHIN * fmin(fabs(low), fabs(high));
}

/* What is wrong that no one rank could see. */
static adf_mpi_notice judge(const ballot *all) {
  adf_mpi_notice verdict = {.status = AD_ERROR_MPI};
  if (all->depth[0] != -all->depth[1] || all->occasion[0] != -all->occasion[1]) {
    adf_format(verdict.cause, sizeof verdict.cause,
               "the ranks are in different calls; all must sweep the tape, run its loops and "
               "drivers, and destroy it together");
  } else if (all->balance != 0) {
    adf_format(verdict.cause, sizeof verdict.cause,
               "a message was sent and not received; receive it before the sweep, the loop or the "
               "step's end, and reset the tape on all ranks together");
  } else if (claims_differ(all)) {
    verdict.status = AD_ERROR_ARGUMENT;
    adf_format(
        verdict.cause, sizeof verdict.cause,
        "ad_mpi_backward: the ranks' outputs range from %.17g to %.17g; reduce them first, or "
        "use ad_backward for their sum",
        all->claim[0], -all->claim[1]);
  } else {
    verdict.status = AD_OK;
  }
  return verdict;
}

/* No rank sends any more, so once as many have been received as sent, none is under way. */
static int drain(adf_mpi_world *world) {
  int code = MPI_SUCCESS;
  for (int64_t under_way = 1; under_way != 0 && code == MPI_SUCCESS;) {
    adf_mpi_drop_arrivals(world);
    code = MPI_Allreduce(&world->balance, &under_way, 1, MPI_INT64_T, MPI_SUM,
                         adf_mpi_team_channel(world)->own);
  }
  return code;
}

static void hold(adf_mpi_call *call, adf_occasion occasion, adf_votes *votes) {
  adf_mpi_world *world = call->world;
  MPI_Comm comm = call->channel->own;
  ballot mine = ballot_of(call, occasion, votes), all = mine;
  int code = MPI_Allreduce(&mine, &all, 1, world->ballot_type, world->ballot_join, comm);
  if (votes) *votes = all.votes;

  adf_mpi_notice verdict = all.failure == INT64_MAX ? judge(&all) : world->failure;
  if (code == MPI_SUCCESS && all.failure != INT64_MAX)
    code = MPI_Bcast(&verdict, sizeof verdict, MPI_BYTE, (int)(all.failure & INT32_MAX), comm);
  if (code == MPI_SUCCESS && verdict.status != AD_OK) code = drain(world);
  if (code != MPI_SUCCESS)
    verdict = (adf_mpi_notice){AD_ERROR_MPI, "MPI failed as the ranks agreed"};
  if (code == MPI_SUCCESS) adf_mpi_messages_clear(world);
  world->failure = verdict;
  world->is_echo = false;
  world->is_settled = verdict.status != AD_OK;
  world->failure_depth = (int)all.depth[0];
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
  if (!world->is_settled || world->is_closed || world->failure_depth < depth) return false;
  world->failure.status = AD_OK;
  world->is_settled = false;
  return true;
}

ad_status ad_mpi_agree(ad_tape *tape, ad_status status) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  if (!call.world) return call.failure;
  if (status == AD_OK) status = adf_core->check_open(tape, __func__);
  return adf_core->show(tape,
                        adf_mpi_world_agree(&call.world->team, tape, ADF_ON_REQUEST, status, NULL));
}

ad_status ad_mpi_backward(ad_tape *tape, ad_real output) {
  adf_mpi_call call = adf_mpi_call_on_team(tape, __func__);
  if (!call.world) { /* a failed sweep leaves no old gradient behind */
    ad_backward(tape, adf_error_value(NAN, call.failure));
    return call.failure;
  }
  const double seed = call.channel->rank == 0;
  call.world->claim_tape = tape;
  call.world->claim = output.value;
  ad_status status = ad_backward_seeded(tape, 1, &output, &seed);
  call.world->claim_tape = NULL;
  return status;
}
