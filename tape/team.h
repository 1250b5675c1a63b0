/* A team is a set of processes whose tapes are one recording. Their sweeps, time loops and drivers
 * run together, so they must take the same branches: before any branch that could differ between
 * them, they hold an agreement, which is a collective call. Without a team, nothing here has any
 * effect.
 *
 * A process that fails may skip to any later agreement, which pairs with whichever the others reach
 * next. After a failed one, all agreements return its status at once, until the team resumes.
 *
 * A tape's `message_checksum` adds a key for each message that it recorded as sent, and subtracts
 * it for each received. Over the team the checksums add up to 0 if the recordings match. */
#ifndef ADFOLD_TAPE_TEAM_H
#define ADFOLD_TAPE_TEAM_H

#include "tape/tape.h"

typedef enum adf_occasion {
  ADF_BEFORE_SWEEP,
  ADF_AFTER_SWEEP,
  ADF_AFTER_DRIVER,
  ADF_AFTER_CHECK,
  ADF_BEFORE_LOOP,
  ADF_AFTER_STEP,
  ADF_AFTER_MEASURING,
  ADF_BEFORE_REVERSAL,
  ADF_AFTER_REVERSAL,
  ADF_AFTER_LOOP,
  ADF_BEFORE_SUM,
  ADF_ON_REQUEST,
  ADF_AT_THE_END /* stays last */
} adf_occasion;

/* Numbers of which each becomes the least that any process gave. */
typedef struct adf_votes {
  int64_t least[3];
} adf_votes;

typedef struct adf_team {
  int rank, size;
  /* Returns the same status to all, and notes its cause on the tape. `votes` may be null. */
  ad_status (*agree)(struct adf_team *self, ad_tape *tape, adf_occasion occasion, ad_status status,
                     adf_votes *votes);
  /* The agreements around a sweep. They also refuse recordings that do not match, and seeds that
   * would count a replicated result many times. A time step's sweep needs only the second. */
  ad_status (*begin_sweep)(struct adf_team *self, ad_tape *tape, ad_status status, int64_t count,
                           const ad_real *outputs, const double *seeds);
  ad_status (*end_sweep)(struct adf_team *self, ad_tape *tape, ad_status status);
  /* Agrees, and then replaces numbers with their sums, which have the same bits in all. */
  ad_status (*sum)(struct adf_team *self, ad_tape *tape, ad_status status, int64_t count,
                   double *numbers);
  /* Forgets a failed agreement, if every process met the failure, and agreed on it, on a tape of at
   * least this depth. All processes then make this call, with the same result. */
  bool (*resume)(struct adf_team *self, int depth);
  /* These follow the reset and the destruction of the tape of depth 0. */
  void (*reset)(struct adf_team *self);
  void (*destroy)(struct adf_team *self);
} adf_team;

static inline int adf_team_size(const ad_tape *tape) {
  return tape && tape->team ? tape->team->size : 1;
}

static inline ad_status adf_agree(ad_tape *tape, adf_occasion occasion, ad_status status,
                                  adf_votes *votes) {
  return tape && tape->team ? tape->team->agree(tape->team, tape, occasion, status, votes) : status;
}

/* True if the work on a tape that has just failed may start again. */
static inline bool adf_resume(const ad_tape *tape) {
  return !tape->team || tape->team->resume(tape->team, tape->depth);
}

#endif
