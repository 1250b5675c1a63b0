/* What all the batches of a job share: the recording as one list of steps, and when each block's
 * page is filled, read and given back. */
#ifndef ADFOLD_TAPE_BATCH_ROUTE_H
#define ADFOLD_TAPE_BATCH_ROUTE_H

#include "tape/batch/batch.h"
#include "tape/pair_statement.h"

/* An external function, or consecutive statements within one block. */
typedef struct adf_route_step {
  const adf_entry *entry;
  const char *statements; /* forward their start, and in reverse their end */
  uint32_t first, count;
  uint32_t first_release; /* 1 more than a block that is last used here, or 0 */
} adf_route_step;

/* Consecutive scalars of a port, which are constants or lie in one block. */
typedef struct adf_port_run {
  const ad_real *scalars;
  int64_t place, count;
  size_t next; /* of the same block; runs count from 1 */
} adf_port_run;

typedef struct adf_block_use {
  size_t sources, sinks; /* the first run of each */
  size_t last_step;      /* that needs its page; steps count from 1, and 0 is the sweep's end */
  uint32_t next_release;
} adf_block_use;

typedef struct adf_route {
  ad_tape *tape;
  size_t step_count;
  adf_route_step *steps; /* in an order in which they could have been recorded */
  uint32_t block_count;
  adf_block_use *blocks; /* and one more, for the runs of constants */
  adf_port_run *runs;
  size_t run_count;
  uint8_t *kinds; /* forward: by index, since a statement's own kind is at its end */
  size_t step_in_hand;
  bool is_reentrant;
  int64_t statement_count;
} adf_route;

/* The lanes must be paused. False if memory ran out. The route must be freed either way. */
bool adf_route_create(adf_route *route, ad_tape *tape, const adf_batch_job *job);
void adf_route_free(const adf_route *route);

/* In statements.c. Each sweeps one step's statements. */
void adf_push_statements(adf_batch *batch, const adf_route_step *step);
void adf_pull_statements(adf_batch *batch, const adf_route_step *step);

#endif
