/* A team of one process, which has nobody to tell. */
#include <stdlib.h>

#include "team.h"

team team_join(void) { return (team){.rank = 0, .size = 1}; }

_Noreturn void team_leave(int status) { exit(status); }

ad_status team_share(ad_tape *tape) {
  (void)tape;
  return AD_OK;
}

ad_status team_exchange(ad_tape *tape, ad_array field) {
  (void)tape, (void)field;
  return AD_OK;
}

ad_real team_reduce(ad_tape *tape, const ad_reducer *reducer, ad_real own) {
  (void)tape, (void)reducer;
  return own;
}

ad_status team_backward(ad_tape *tape, ad_real result) { return ad_backward(tape, result); }

void team_add_up(int64_t count, double *numbers) { (void)count, (void)numbers; }
