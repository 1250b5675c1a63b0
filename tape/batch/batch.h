/* Sweeps of a recording in several directions at once, forward or in reverse.
 *
 * Directions go eight to a batch, and a variable's eight derivatives are a bundle, which fills a
 * cache line. So each statement is read once for a batch, and its arithmetic is on vectors. A block
 * of variables has a page of bundles only from its first use to its last, so most stay in cache. */
#ifndef ADFOLD_TAPE_BATCH_BATCH_H
#define ADFOLD_TAPE_BATCH_BATCH_H

#include "tape/entry.h"

enum { ADF_BATCH = 8 };

typedef struct adf_bundle {
  _Alignas(ADF_BATCH * sizeof(double)) double at[ADF_BATCH];
} adf_bundle;

/* One batch, while it is being swept. In each bundle, the numbers from `width` on are 0. */
typedef struct adf_batch {
  ad_tape *tape;
  int64_t first; /* of its directions */
  int width;

  /* The rest is the sweep's own. */
  const struct adf_batch_job *job;
  const struct adf_route *route;
  adf_bundle **pages; /* by block, or null */
  struct adf_spare_page *spares;
  adf_bundle *buffer, *overflow; /* a page each; the second takes what there was no memory for */
  bool out_of_memory;
} adf_batch;

/* Scalars at which a sweep starts or ends. The first has the number `place`, for the callbacks. */
typedef struct adf_port {
  int64_t count;
  const ad_real *scalars;
  int64_t place;
} adf_port;

/* Batches may be swept side by side, so `give` and `take` must be safe for different directions. */
typedef struct adf_batch_job {
  const char *caller;
  bool is_forward;
  int64_t directions;
  int64_t source_count, sink_count;
  const adf_port *sources, *sinks; /* forward, the sources are inputs; in reverse, the sinks are */

  /* Writes the tangents or the seeds of `count` sources, from a place on, into zeroed bundles. */
  void (*give)(const adf_batch *batch, int64_t place, int64_t count, adf_bundle *to, void *data);
  /* Receives the derivatives of sinks. It sees each sink once in each batch. */
  void (*take)(const adf_batch *batch, int64_t place, int64_t count, const adf_bundle *from,
               void *data);
  /* Null, or they do the same for arrays, before and after each batch. */
  ad_status (*begin)(const adf_batch *batch, void *data);
  ad_status (*end)(const adf_batch *batch, void *data);
  void *data;
} adf_batch_job;

/* What a batch needs of an external function. One without rules cannot be in a batch. */
typedef struct adf_batch_rules {
  ad_status (*push)(const adf_entry *entry, adf_batch *batch); /* sets its outputs' tangents */
  ad_status (*pull)(const adf_entry *entry, adf_batch *batch); /* adds to its inputs' adjoints */
  /* Null, or tells what `push` reads besides the inputs. It is called in the order of pushing. */
  void (*announce)(const adf_entry *entry, struct adf_route *route);
  bool is_reentrant; /* several batches may be in it at once */
} adf_batch_rules;

/* For `announce`: the entry reads this block's tangents. */
void adf_announce_block(struct adf_route *route, uint32_t block);

/* An external function on the tape that has no rules, or null. */
const adf_entry *adf_entry_without_batches(const ad_tape *tape);

/* Sweeps all of a job's batches. Such an external function gives AD_ERROR_UNSUPPORTED. */
ad_status adf_sweep_batches(ad_tape *tape, const adf_batch_job *job);

adf_bundle *adf_batch_page(adf_batch *batch, uint32_t block);

/* A variable's bundle. Its neighbours' follow it only within its block. */
AD_DETAIL_INLINE adf_bundle *adf_bundle_at(adf_batch *batch, uint32_t index) {
  adf_bundle *page = batch->pages[index / ADF_BLOCK_IDS];
  if (AD_DETAIL_UNLIKELY(!page)) page = adf_batch_page(batch, index / ADF_BLOCK_IDS);
  return page + index % ADF_BLOCK_IDS;
}

/* Zero times anything is zero here, as in any sweep. */
AD_DETAIL_INLINE void adf_add_multiple(adf_bundle *to, double factor, const adf_bundle *from) {
  if (AD_DETAIL_LIKELY(adf_is_finite_and_not_zero(factor))) {
#pragma omp simd
    for (int d = 0; d < ADF_BATCH; d++) to->at[d] += factor * from->at[d];
  } else if (factor != 0) {
    for (int d = 0; d < ADF_BATCH; d++) to->at[d] += ad_detail_strong(factor, from->at[d]);
  }
}

/* The rest serves the rules, and is in entries.c. */

static inline adf_bundle *adf_output_bundle(adf_batch *batch, const adf_entry *entry,
                                            int64_t output) {
  return adf_bundle_at(batch, entry->first_output + (uint32_t)output);
}

/* Adds an input's tangents to a bundle. */
static inline void adf_add_input_tangents(adf_batch *batch, const adf_entry *entry, int64_t input,
                                          adf_bundle *to) {
  const double scale = entry->scales[input];
  if (scale != 0) adf_add_multiple(to, scale, adf_bundle_at(batch, entry->indices[input]));
}

/* Adds a bundle to an input's adjoints. */
static inline void adf_add_input_adjoints(adf_batch *batch, const adf_entry *entry, int64_t input,
                                          const adf_bundle *from) {
  const double scale = entry->scales[input];
  if (scale != 0) adf_add_multiple(adf_bundle_at(batch, entry->indices[input]), scale, from);
}

/* Rules that call the reverse callback, which must touch nothing but its inputs and outputs. The
 * first calls it for each direction. The second calls it for each output, so those must be few. */
ad_status adf_pull_by_callback(const adf_entry *entry, adf_batch *batch);
ad_status adf_push_by_callback(const adf_entry *entry, adf_batch *batch);

#endif
