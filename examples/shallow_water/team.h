/* The processes that share the grid. Each owns a band of rows, and holds it between two halo rows.
 * The rest of the program is the same for any team: alone.c is a team of one, and ranks.c one
 * of MPI ranks. */
#ifndef SHALLOW_WATER_TEAM_H
#define SHALLOW_WATER_TEAM_H

#include <adfold/adfold.h>

typedef struct {
  int rank, size;
} team;

team team_join(void);

/* Ends the process with this exit status. Every member calls it. */
__attribute__((noreturn)) void team_leave(int status);

/* Makes the members' tapes one recording. */
ad_status team_share(ad_tape *tape);

/* Fills a field's first row from the last own row of the member before, and its last row from the
 * first own row of the member after. The halo rows beyond the grid's two ends stay as they are. */
ad_status team_exchange(ad_tape *tape, ad_array field);

/* Reduces one value from each member, and gives the result to all. */
ad_real team_reduce(ad_tape *tape, const ad_reducer *reducer, ad_real own);

/* Sweeps from a result that all members hold, so that it counts once. */
ad_status team_backward(ad_tape *tape, ad_real result);

/* Replaces plain numbers by their sums over the members. */
void team_add_up(int64_t count, double *numbers);

#endif
