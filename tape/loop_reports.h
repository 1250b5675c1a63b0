/* What a tape knows of its traced loops: a row for each line, and the checks of their indices that
 * need not be run again. A private tape uses those of the tape that it works for. */
#ifndef ADFOLD_TAPE_LOOP_REPORTS_H
#define ADFOLD_TAPE_LOOP_REPORTS_H

#include <adfold/debug.h>

enum { ADF_REASON_BYTES = 400 };

typedef struct adf_loop_row {
  ad_loop_report report;
  struct adf_loop_row *next;    /* with the same line, modulo the buckets */
  _Atomic int64_t traced_paths; /* the most in a call that ran as a kernel */
  char reason[ADF_REASON_BYTES];
  char name[]; /* "file:line", without folders; and after it the file */
} adf_loop_row;

/* Finds a row or adds it. Null if memory ran out. It lasts as long as the tape. */
adf_loop_row *adf_loop_row_at(ad_tape *tape, const char *file, int line);

/* Counts a call. `reason` is "" unless it could not be traced. */
void adf_count_loop(ad_tape *tape, adf_loop_row *row, bool is_traced, int64_t paths,
                    const char *reason);

/* A check's key is a hash of all that it depends on, and is not 0. Old ones may be forgotten. */
bool adf_has_passed(ad_tape *tape, uint64_t key);
void adf_note_pass(ad_tape *tape, uint64_t key);

void adf_loop_reports_destroy(ad_tape *tape);

#endif
