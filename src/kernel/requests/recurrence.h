/* A recurrence, as ad_recur runs it. */
#ifndef ADFOLD_KERNEL_REQUESTS_RECURRENCE_H
#define ADFOLD_KERNEL_REQUESTS_RECURRENCE_H

#include "kernel/requests/request.h"

/* Which ranges run in parallel, and so what shape the carried arrays have, is known only once the
 * user's step has been built. So the step is built on placeholders for the previous values, which
 * are turned into reads of those arrays afterwards. */
typedef struct adf_recurrence {
  adf_workspace *workspace;
  int width;
  ad_direction direction;
  adf_axes axes; /* the recurrence's own comes first */
  adf_node *initial[AD_MAX_WIDTH], *previous[AD_MAX_WIDTH], *next[AD_MAX_WIDTH];
  adf_node *arrays[AD_MAX_WIDTH];

  /* The results: the values around the step at a point, and after all the steps. */
  adf_node *before[AD_MAX_WIDTH], *after[AD_MAX_WIDTH], *last[AD_MAX_WIDTH];
  bool wants_before, wants_last;
} adf_recurrence;

/* Makes the placeholders, `previous`, once the recurrence's own axis is known. */
void adf_recurrence_begin(adf_recurrence *r);

/* An anchor for all that the recurrence reads. */
adf_node *adf_recurrence_anchor(const adf_recurrence *r);

/* Runs the steps with every row padded to the longest, and sets the results. */
void adf_run_padded_recurrence(adf_recurrence *r);

/* The same without most of the padding. If that is not worth it, this does nothing, and returns
 * false. */
bool adf_run_ragged_recurrence(adf_recurrence *r);

#endif
