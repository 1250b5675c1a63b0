/* Processes whose tapes are one recording. Their sweeps, time loops and drivers run together, so
 * they must take the same turns: wherever one could turn alone, all agree first. Without a team,
 * nothing here has any effect.
 *
 * A process that fails may skip to any later agreement, which meets whichever the others reach
 * next. After a failed one, all return its status at once, until the team resumes. */
#ifndef ADFOLD_TAPE_TEAM_H
#define ADFOLD_TAPE_TEAM_H

#include "tape/tape.h"

typedef enum adf_occasion {
  ADF_AFTER_SWEEP,
  ADF_AFTER_DRIVER,
  ADF_BEFORE_LOOP,
  ADF_AFTER_STEP,
  ADF_AFTER_MEASURING,
  ADF_BEFORE_REVERSAL,
  ADF_AFTER_REVERSAL,
  ADF_AFTER_LOOP,
  ADF_ON_REQUEST,
  ADF_AT_THE_END
} adf_occasion;

/* Numbers of which each becomes the least that any process gave. */
typedef struct adf_votes {
  int64_t least[3];
} adf_votes;

typedef struct adf_team {
  /* Returns the same status to all, and notes its cause on the tape. `votes` may be null. */
  ad_status (*agree)(struct adf_team *self, ad_tape *tape, adf_occasion occasion, ad_status status,
                     adf_votes *votes);
  /* Forgets a failed agreement, if every process met the failure, and agreed on it, on a tape of at
   * least this depth. They then all come here too. */
  bool (*resume)(struct adf_team *self, int depth);
  void (*destroy)(struct adf_team *self);
} adf_team;

static inline ad_status adf_agree(ad_tape *tape, adf_occasion occasion, ad_status status,
                                  adf_votes *votes) {
  return tape && tape->team ? tape->team->agree(tape->team, tape, occasion, status, votes) : status;
}

/* True if the work on a tape that has just failed may start again. */
static inline bool adf_resume(const ad_tape *tape) {
  return !tape->team || tape->team->resume(tape->team, tape->depth);
}

#endif
