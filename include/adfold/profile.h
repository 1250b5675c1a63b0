/* Where a gradient's time and memory go: a table with a row for each label, loop and kernel call,
 * and for the steps of checkpointed loops. */
#ifndef ADFOLD_PROFILE_H
#define ADFOLD_PROFILE_H

#include <adfold/tape.h>

/* Starts a profile from zero, or stops it and keeps its figures. It runs on over resets, and so
 * serves around a driver too. As for a sweep, the other threads must have finished with the tape,
 * and a loop's body or a callback gets AD_ERROR_BUSY. */
AD_API ad_status ad_tape_profile(ad_tape *tape, bool on);

/* A part of the program. Its times and bytes include those of the rows inside it, and its counts do
 * not. Times are seconds on the wall's clock. New fields are added at the end. */
typedef struct ad_profile_row {
  const char *name; /* a label, a traced loop's "file:line", or a call such as "ad_fold" */
  int64_t parent;   /* the earlier row that it lies in. Row 0 is the whole, and has -1. */
  int64_t calls;
  int64_t replays;     /* further calls during sweeps, as a checkpointed loop makes */
  double forward_time; /* of the calls */
  double replay_time;  /* of the replays */
  double back_time;    /* of sweeping what they recorded */
  size_t bytes;        /* the most host memory that the calls added to one recording */
  /* The passes of its kernels, by how they ran. Most kernels are one pass forward and one back. */
  int64_t interpreted, compiled, on_gpu;
  int64_t pointwise;  /* the calls and replays that ran a loop's body at every point */
  const char *reason; /* why a loop that was to be traced was not, and the cure; or "" */
} ad_profile_row;

/* The rows in the order of first use, or null past the last. There are none before the first
 * profile. The other threads must have finished with the tape, which owns the rows. */
AD_API const ad_profile_row *ad_tape_profile_row(ad_tape *tape, int64_t row);

/* The same as a table for people, with the costliest rows first. It is "" before the first profile,
 * or if memory ran out. The tape owns the text until the next call. */
AD_API const char *ad_tape_profile_text(ad_tape *tape);

#endif
