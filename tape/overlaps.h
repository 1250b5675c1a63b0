/* The user's buffers that a sweep reads or writes. */
#ifndef ADFOLD_TAPE_OVERLAPS_H
#define ADFOLD_TAPE_OVERLAPS_H

#include <adfold/tape.h>

/* A strided buffer of doubles that is not empty. */
typedef struct adf_user_buffer {
  const double *origin;
  int rank;
  const int64_t *extents, *strides;
  double **gradient; /* the owner's pointer, if the sweep writes it; null for borrowed values */
} adf_user_buffer;

/* Gradient buffers that overlap each other, or borrowed values, would come out wrong. This sets
 * their owners' pointers to null, so that they are never written, and breaks the tape. */
ad_status adf_check_overlaps(ad_tape *tape);

#endif
