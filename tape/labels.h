/* The user's labels. Recording knows nothing of them: the lanes are counted when the label changes,
 * and the pool charges each piece to the label that took it. */
#ifndef ADFOLD_TAPE_LABELS_H
#define ADFOLD_TAPE_LABELS_H

#include <adfold/debug.h>

/* All-zero bytes are a tape that has had none. */
typedef struct adf_labels {
  const char *text;       /* of the open one, or null; it lasts until the next reset */
  struct adf_label *open; /* the innermost */
  int64_t refused;        /* begins that failed, and have yet to end */
  struct adf_label **all;
  int64_t count, capacity;
  void *by_text;                                  /* a tree of search.h */
  int64_t statements, statement_bytes, externals; /* on the tape, when they were last shared out */
  ad_usage rest;
} adf_labels;

/* After a reset: forgets those that are not open and hold no memory. */
void adf_labels_reset(adf_labels *labels);

/* Every piece must be back in the pool. */
void adf_labels_destroy(adf_labels *labels);

#endif
