/* An external function on the tape. The library's own layers build entries in three steps, so that
 * they can fold partials into the inputs and need no arrays of outputs. */
#ifndef ADFOLD_TAPE_ENTRY_H
#define ADFOLD_TAPE_ENTRY_H

#include <adfold/external.h>

#include "tape/lane.h"

/* Inputs are bound a tile at a time. */
enum { ADF_ENTRY_TILE = 4096 };

typedef struct adf_span {
  uint32_t lowest, highest;
  bool is_in_order; /* every input varies, and their indices never fall */
  bool is_run;      /* and they are consecutive, with scales of 1 */
} adf_span;

typedef struct adf_entry {
  ad_external function;
  void *data;
  adf_lane *lane;
  int64_t input_count, output_count;
  uint32_t *indices;
  double *scales;  /* 0 for a constant */
  adf_span *spans; /* the indices that each tile touches */
  uint64_t first_id;
  uint32_t first_output;
  struct adf_making *making; /* on a traced tape */
  bool exclusive;            /* it has a level to itself */
  /* For the judging of ties, if its partials are at hand: sets its outputs' tangents, by index. */
  void (*push_tangents)(const struct adf_entry *entry, double *tangents);
  const struct adf_batch_rules *batch_rules; /* null if it has none: see batch/batch.h */
  bool gives_extremes; /* its outputs are results of a max or a min: see ties.h */
  ad_status failure;   /* of binding */
} adf_entry;

/* Begins an entry on the calling thread's lane. The body of a reduction takes only thread-safe
 * ones.
 */
ad_status adf_entry_create(ad_tape *tape, const ad_external *function, void *data,
                           int64_t input_count, adf_entry **entry);

/* Sets one tile of inputs from x[0] on, which are constants and variables of the entry's tape. If
 * `partials` is not null, each input's adjoints are multiplied by its own. Threads may bind
 * different tiles at once. */
void adf_entry_bind(adf_entry *entry, int64_t tile, const ad_real *x, const double *partials);

/* Binds all the inputs, on threads. */
void adf_entry_bind_all(adf_entry *entry, const ad_real *x);

/* Puts the entry on the tape, which from then on owns its data. */
ad_status adf_entry_commit(adf_entry *entry, int64_t output_count);

static inline ad_real adf_entry_output(const adf_entry *entry, int64_t output, double value) {
  return (ad_real){value, 1, entry->first_id + (uint64_t)output * AD_DETAIL_ID_STEP};
}

static inline bool adf_is_thread_safe(const adf_entry *entry) {
  return (entry->function.flags & AD_EXTERNAL_THREAD_SAFE) != 0;
}

static inline void adf_entry_destroy(const adf_entry *entry) {
  if (entry->function.destroy) entry->function.destroy(entry->data);
}

/* For reverse callbacks: the entry that is being swept. */
const adf_entry *adf_entry_of(const ad_sweep *sweep);

/* For reverse callbacks: all the outputs' adjoints. */
const double *adf_output_adjoints(const ad_sweep *sweep);

/* For reverse callbacks: adds the same adjoint to every input, on threads. */
void adf_add_to_all_inputs(ad_sweep *sweep, double adjoint);

#endif
