/* What the parts of ad_parallel_reduce share. Each tile is reduced on its own, a batch of terms at
 * a time (tile.c), and then the tiles are combined in order (results.c). */
#ifndef ADFOLD_REDUCERS_LOOPS_REDUCE_H
#define ADFOLD_REDUCERS_LOOPS_REDUCE_H

#include "reducers/loops/loop.h"
#include "reducers/rules.h"
#include "tape/mode.h"
#include "tape/scratch.h"

/* A checked reduction. */
typedef struct adf_fold {
  ad_reduction given;
  ad_reducer reducer;
  int width;
  int first_term, first_channel;
} adf_fold;

/* What one reduction made of one tile. */
typedef struct adf_outcome {
  /* A built-in reducer's. The gradients add up to that of `group`, which stands for this tile and
   * those after it that it has absorbed. */
  adf_summary summary, group;
  bool absorbed;
  adf_gradient *unseen; /* of the terms whose partial is 0, if a NaN would spread to them */
  double tangent;
  bool has_tangent; /* a term has one, even if its partial is 0 */

  /* The winner and its place, or a user's reducer's element for each batch. A taped value's id is
   * not used: each gradient's `output` is the place here of the value that it belongs to. */
  ad_real *values;
  int64_t value_count, place;
  bool lost; /* memory for the values ran out */

  adf_mode mode;           /* of the terms; with a location, of the keys */
  adf_gradient *gradients; /* the newest first */
} adf_outcome;

typedef struct adf_reduce_job {
  adf_loop loop;
  ad_real (*returning_body)(const ad_point *point, void *data);
  void (*writing_body)(const ad_point *point, ad_real *terms, void *data);
  void *data;
  int fold_count, term_count, channel_count;
  adf_fold folds[AD_MAX_REDUCTIONS];
  ad_real identities[AD_MAX_TERMS];
  adf_outcome *outcomes;                     /* by tile, and then by reduction */
  _Atomic uint32_t arrivals[ADF_MOST_TILES]; /* see merge.c; a bit for each reduction */
  _Atomic ad_status failure;                 /* that every taped result carries */
} adf_reduce_job;

static inline void adf_call_body(const adf_reduce_job *job, const ad_point *point, ad_real *terms) {
  if (job->returning_body) {
    *terms = job->returning_body(point, job->data);
    return;
  }
  for (int k = 0; k < job->term_count; k++) terms[k] = job->identities[k];
  job->writing_body(point, terms, job->data);
}

static inline bool adf_is_taped(ad_real x) {
  return adf_kind(x.id) == AD_DETAIL_KIND_VARIABLE || adf_kind(x.id) == AD_DETAIL_KIND_LOCAL;
}

static inline adf_outcome *adf_outcome_of(const adf_reduce_job *job, int tile, int fold) {
  return &job->outcomes[tile * job->fold_count + fold];
}

/* Fills in the outcomes of the tiles that a thread takes. `job` is an adf_reduce_job. */
void adf_reduce_tiles(int thread, adf_share *tiles, void *job);

/* Merges a finished tile's gradient with its neighbours'. The reducer is built in, and is no max or
 * min. Traps must be masked. */
void adf_merge_upward(adf_reduce_job *job, adf_scratch *scratch, int tile, int fold);

/* Writes one reduction's result, and frees its outcomes. */
void adf_combine_tiles(adf_reduce_job *job, int fold);

/* Writes the index of a winner's place, or -1 in each dimension for the place -1. */
void adf_write_location(const adf_loop *loop, int64_t place, int64_t *index);

#endif
