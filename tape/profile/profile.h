/* The profile is one stopwatch, which always runs for some row, so the times add up to the wall's.
 * The first thread to begin a part holds it until that ends, and what others do meanwhile counts
 * there. Each change of row also starts a new level of the tape, so a sweep finds its rows by level
 * and nothing that is recorded knows of them. A tape that has no profile pays for one test. */
#ifndef ADFOLD_TAPE_PROFILE_PROFILE_H
#define ADFOLD_TAPE_PROFILE_PROFILE_H

#include <adfold/profile.h>

/* A tape's part in a profile. All-zero bytes are none. */
typedef struct adf_profiling {
  struct adf_profile *profile; /* a private tape shares its parent's */
  struct adf_level_mark *marks;
  size_t mark_count, mark_room;
  uint64_t round;                  /* of the pool, when the marks were made */
  struct adf_profile_row *sweeper; /* in which the sweep in hand began; null if none is timed */
} adf_profiling;

/* What to go back to when a part ends. */
typedef struct adf_profile_part {
  ad_tape *tape; /* null if the part is not timed */
  struct adf_profile_row *row, *outer;
  int outer_phase;
  bool has_taken; /* the stopwatch */
} adf_profile_part;

/* Times a part of the program, up to its adf_profile_end. The tape may be null. A part inside one
 * of the same name, such as a traced loop's kernel, has no row of its own. */
adf_profile_part adf_profile_begin(ad_tape *tape, const char *name);
void adf_profile_end(const adf_profile_part *part);

/* The same around a sweep, which says when it comes to each level. */
adf_profile_part adf_profile_begin_sweep(ad_tape *tape);
void adf_profile_level(ad_tape *tape, uint32_t level);
void adf_profile_end_sweep(const adf_profile_part *part);

void adf_profile_open_label(ad_tape *tape, const char *text);
void adf_profile_close_label(ad_tape *tape);

/* The row that the calling thread is timing, for its counts, or null. */
ad_profile_row *adf_profile_now(const ad_tape *tape);

/* Counts a loop that runs point by point. The reason, which may be null, is copied. */
void adf_profile_pointwise(const adf_profile_part *part, const char *reason);

/* Every private tape must have gone before its parent. */
void adf_profile_close(ad_tape *tape);

#endif
