/* The function that the check sees on a tape with a team: the sum of the ranks' results, of all
 * their inputs in the order of the ranks. Every rank holds all those inputs and gets the same bits,
 * so all take the same steps and reach the same verdict. Without a team nothing changes. */
#ifndef ADFOLD_DRIVERS_CHECK_ALL_RANKS_H
#define ADFOLD_DRIVERS_CHECK_ALL_RANKS_H

#include "drivers/check/probe.h"

typedef struct adf_all_ranks {
  ad_tape *tape;
  adf_subject own;
  int64_t own_first; /* the place of this rank's inputs among all */
  double *x;
} adf_all_ranks;

/* Makes this rank's subject that of the team. adf_all_ranks_end must follow, even after a failure.
 */
ad_status adf_all_ranks_begin(adf_all_ranks *all, ad_tape *tape, adf_subject *subject);

/* Frees the inputs. Returns the error, if any, that kept some rank from running the check. `status`
 * is this rank's, with its cause on the tape. */
ad_status adf_all_ranks_end(adf_all_ranks *all, ad_status status);

#endif
