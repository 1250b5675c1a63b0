/* A scratch lane records a batch of a reduction's terms, sweeps them while they are in cache, and
 * forgets them. It is no part of the tape.
 *
 * Its own variables are local: their ids are never reused, and only those of the term in hand are
 * in reach. Each block of the tape that it reads gets a slot, and the adjoints of those blocks
 * gather in shadows: one set for each channel, which is a result that the terms feed. */
#ifndef ADFOLD_TAPE_SCRATCH_H
#define ADFOLD_TAPE_SCRATCH_H

#include "tape/entry.h"
#include "tape/gradient.h"

/* The first few additions to a block are only listed, so that scattered reads need no shadows. */
typedef struct adf_channel {
  adf_shadows shadows;
  uint8_t *additions; /* by slot: how many are listed */
  adf_stray *strays;
  size_t stray_count, stray_capacity;
} adf_channel;

typedef struct adf_scratch {
  adf_lane lane;               /* its segments are the batch's external functions */
  uint64_t batch_id, reach_id; /* the first of the batch, and the first that is in reach */
  uint64_t flat_id;            /* the last variable that a tie found to have no derivative */
  adf_statement *statements;   /* all whole, so that an index finds one */
  double *adjoints;            /* one for each statement; zero between sweeps */
  size_t capacity;
  bool sweeping;
  ad_status failure; /* of a sweep */

  uint32_t *blocks; /* by slot */
  uint32_t *slots;  /* a hash table by block, twice as long; holds a slot plus 1, or 0 */
  uint32_t slot_count, slot_capacity;
  int channel_count;
  adf_channel channels[];
} adf_scratch;

/* A scratch lane for the calling thread, with an empty batch, or null. */
adf_scratch *adf_scratch_create(ad_tape *tape, int channels);
void adf_scratch_destroy(adf_scratch *scratch);

static inline bool adf_is_in_reach(const adf_scratch *scratch, uint64_t id) {
  return id - scratch->reach_id < scratch->lane.front.next_id - scratch->reach_id;
}

static inline uint32_t adf_local_index(const adf_scratch *scratch, uint64_t id) {
  return (uint32_t)((id - scratch->batch_id) / AD_DETAIL_ID_STEP);
}

/* Puts the batch's variables before this id out of reach, and the rest within it. The lane's window
 * is those in reach. */
static inline void adf_scratch_reach_from(adf_scratch *scratch, uint64_t id) {
  scratch->reach_id = id;
  scratch->lane.front.window_shift = 0 - id;
  scratch->lane.front.window_index = adf_local_index(scratch, id);
}

/* Adds to a channel the gradient of the sum of seeds[k] times the variable ids[k], which is the
 * batch's, the tape's or the constant. Traps must be masked. */
void adf_scratch_sweep(adf_scratch *scratch, int channel, int64_t count, const uint64_t *ids,
                       const double *seeds);

/* Forgets the batch, and begins the next. */
void adf_scratch_end_batch(adf_scratch *scratch);

/* How many blocks two gradients share. The channel must be empty, and stays so. */
int64_t adf_scratch_common_pages(adf_scratch *scratch, int channel, const adf_gradient *first,
                                 const adf_gradient *second);

/* Adds a multiple of a gradient, without its weight, to a channel. */
void adf_scratch_add(adf_scratch *scratch, int channel, const adf_gradient *gradient,
                     double factor);

/* Empties a channel. */
void adf_scratch_discard(adf_scratch *scratch, int channel);

/* Empties a channel into a gradient, which the caller gives back to the pool. Null on failure. */
adf_gradient *adf_scratch_take(adf_scratch *scratch, int channel);

/* Finds a block's slot, or gives it one. */
ad_status adf_scratch_slot(adf_scratch *scratch, uint32_t block, uint32_t *slot);

/* A scratch lane's halves of adf_lane_admit, adf_lane_open and adf_lane_append. */
ad_status adf_scratch_admit(adf_scratch *scratch, uint64_t id, uint32_t *index);
ad_status adf_scratch_open(adf_scratch *scratch, uint64_t count);
ad_status adf_scratch_append(adf_scratch *scratch, adf_entry *entry);

#endif
