/* A profile's tree of rows. They are no part of a recording, so their memory is not the pool's. */
#ifndef ADFOLD_TAPE_PROFILE_ROWS_H
#define ADFOLD_TAPE_PROFILE_ROWS_H

#include "tape/tape.h"

typedef enum adf_phase { ADF_FORWARD, ADF_REPLAY, ADF_BACK } adf_phase;

typedef struct adf_profile_row {
  ad_profile_row figures;
  struct adf_profile_row *outer;
  int64_t number;
  const ad_tape *labelled; /* the tape on which it is open as a label */

  /* When its last call began: the tape, that tape's recording, and the bytes in use. */
  const ad_tape *tape;
  uint64_t round;
  size_t bytes_before;
  int64_t added; /* by its calls to that recording */

  char *reason;
  char name[];
} adf_profile_row;

typedef struct adf_profile {
  bool is_on;
  _Atomic pthread_t holder; /* of the stopwatch, or 0 */
  adf_profile_row *now;
  adf_phase phase;
  double since;

  adf_profile_row **rows;
  int64_t count, room;
  void *by_name; /* a tree of search.h */
  char *text;
} adf_profile;

/* The row of that name inside another, or inside none. Null if memory ran out. */
adf_profile_row *adf_profile_find(adf_profile *profile, adf_profile_row *outer, const char *name);

/* Gives the time since the last call to the row in hand, and to those around it. */
void adf_profile_charge(adf_profile *profile);

#endif
