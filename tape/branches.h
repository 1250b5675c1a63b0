/* The places where the user's program branches on active values, and what happened at each. */
#ifndef ADFOLD_TAPE_BRANCHES_H
#define ADFOLD_TAPE_BRANCHES_H

#include <adfold/debug.h>
#include <pthread.h>

/* Where a decision is written. C++ gives no file for `if (x)`, so its code's address stands in. */
typedef struct adf_source_line {
  const char *file;
  int line;
  const void *address; /* null if there is a file */
} adf_source_line;

enum { ADF_PLACE_BYTES = 256 };

/* As "file:line", or as addr2line takes an address: that of the call, within its program. Returns
 * what snprintf does. */
int adf_describe_source(adf_source_line where, char *text, size_t size);

/* It owns copies of its texts, since a plugin that holds the originals may be unloaded. */
typedef struct adf_branch_site {
  ad_branch_site row;
  const void *address;
  char *place; /* "file:line", or "program+0xoffset" */
} adf_branch_site;

/* Sorted by file and line. All-zero bytes are an empty table. */
typedef struct adf_branch_table {
  adf_branch_site **sites;
  size_t count;
} adf_branch_table;

/* Finds a site or adds it. Null if memory ran out. */
adf_branch_site *adf_branch_site_at(adf_branch_table *table, adf_source_line where);
void adf_branch_table_clear(adf_branch_table *table);

/* A tape's part. The lock covers its ties too. */
typedef struct adf_branches {
  pthread_mutex_t lock;
  adf_branch_table recorded; /* since the reset: the sites of ties, and the counts for a check */
  adf_branch_table reported; /* for the option report_branches */
  ad_tape *reporter;         /* the user's tape, for which this one may work; null without it */
} adf_branches;

void adf_branches_open(ad_tape *tape);
void adf_branches_close(ad_tape *tape);

/* True while any tape or check of the process counts decisions. */
bool adf_are_branches_counted(void);

/* Counts a decision on the tape's values, which lay `gap` from its boundary. */
void adf_count_branch(ad_tape *tape, adf_source_line where, bool outcome, double gap);

/* Between these two, each tape that the calling thread sweeps moves its counts into the table. That
 * finds the tapes of a function that keeps them to itself. The first returns what the second
 * restores. */
adf_branch_table *adf_collect_branches(adf_branch_table *table);
void adf_end_collecting_branches(adf_branch_table *outer);

/* The sweep's side of that. */
void adf_hand_over_branches(ad_tape *tape);

#endif
