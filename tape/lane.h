/* A lane is what one thread, or one tile of a loop, records on one tape: a list of segments, whose
 * levels never fall. */
#ifndef ADFOLD_TAPE_LANE_H
#define ADFOLD_TAPE_LANE_H

#include "tape/segment.h"

enum { ADF_FIRST_SEGMENTS = 4 };
enum { ADF_MAX_LANES = UINT16_MAX, ADF_BLOCK_SPAN = ADF_BLOCK_IDS * AD_DETAIL_ID_STEP };

typedef enum adf_lane_role {
  ADF_THREAD_LANE,
  ADF_TILE_LANE,   /* see crew.h */
  ADF_SCRATCH_LANE /* see scratch.h */
} adf_lane_role;

/* The window is the blocks that the lane itself has taken, back to where another took one between
 * them. So on one thread it is the whole recording. */
typedef struct adf_lane {
  _Alignas(ADF_CACHE_LINE) ad_detail_lane front;
  uint16_t number; /* from 1 */
  adf_lane_role role;

  uint32_t level;
  adf_block *open_block;
  uint64_t run_end, input_run_end; /* the ids after the reserved blocks */
  uint64_t run_ids, input_run_ids; /* the sizes of the last reservations, which double */
  adf_segment *segments;
  size_t segment_count;
  bool knows_blocks;
  bool extending; /* the last segment ends at next_id, and its count may be behind */

  struct adf_chunk *chunks;
  char *statements_begin, *statements_end; /* of the chunk in use */
  size_t statement_chunk_bytes;
  int64_t statements, statement_bytes; /* in the segments as counted, and in the earlier chunks */
  int64_t externals;
  char *spare, *spare_end; /* for adf_lane_allocate */

  /* The tape holds a lane, and so does the thread that records on it. The last one frees it. */
  _Atomic int holders;
  struct adf_lane *next_of_thread;
  _Atomic(const void *) thread; /* stands for the thread whose list it is in; else null */

  adf_segment first_segments[ADF_FIRST_SEGMENTS];
} adf_lane;

/* A shift that covers no id: it belongs to the middle of a reserved kind. */
#define ADF_NO_SHIFT UINT64_C(0x8a5a5a5a5a5a5a5a)

_Static_assert(ADF_BLOCK_SPAN == 512 && AD_DETAIL_KNOWN_BITS == 8, "as inline code assumes");

/* Hashed, so that arrays a power of two apart do not evict each other. */
AD_DETAIL_INLINE uint32_t adf_known_entry(uint64_t id) {
  return (uint32_t)(id / ADF_BLOCK_SPAN) * UINT32_C(0x9E3779B1) >> (32 - AD_DETAIL_KNOWN_BITS);
}

/* True if the lane may use an id as it stands, whose index it then sets. */
AD_DETAIL_INLINE bool adf_lane_find(const adf_lane *lane, uint64_t id, uint32_t *index) {
  uint64_t distance = id + lane->front.window_shift;
  if (AD_DETAIL_LIKELY(distance < __atomic_load_n(&lane->front.window_span, __ATOMIC_RELAXED))) {
    *index = lane->front.window_index + (uint32_t)(distance / AD_DETAIL_ID_STEP);
    return true;
  }
  const uint64_t entry = adf_known_entry(id);
  distance = id + __atomic_load_n(&lane->front.known.shift[entry], __ATOMIC_RELAXED);
  if (AD_DETAIL_UNLIKELY(distance >= ADF_BLOCK_SPAN)) return false;
  *index = lane->front.known.index[entry] + (uint32_t)(distance / AD_DETAIL_ID_STEP);
  return true;
}

/* Lets the lane use those ids of `id`'s block that are within a block's length from `first`. */
static inline void adf_lane_remember(adf_lane *lane, uint64_t id, uint64_t first, uint32_t index) {
  uint32_t entry = adf_known_entry(id);
  lane->front.known.index[entry] = index;
  __atomic_store_n(&lane->front.known.shift[entry], 0 - first, __ATOMIC_RELAXED);
  lane->knows_blocks = true;
}

/* The statements that a lane holds, and their bytes. */
int64_t adf_lane_statements(const adf_lane *lane);
int64_t adf_lane_statement_bytes(const adf_lane *lane);

/* Sets up a lane whose bytes are 0. */
void adf_lane_init(adf_lane *lane, ad_tape *tape, adf_lane_role role);

static inline uint64_t adf_first_of_block(uint64_t id) { return id - id % ADF_BLOCK_SPAN; }

ad_status adf_lane_switch(ad_tape *tape, adf_lane **lane);

/* The calling thread's lane on a tape, which becomes its current one. */
static inline ad_status adf_lane_of_thread(ad_tape *tape, adf_lane **lane) {
  *lane = (adf_lane *)ad_detail_lane_v2;
  const bool is_current = __atomic_load_n(&(*lane)->front.tape, __ATOMIC_RELAXED) == tape;
  return is_current ? AD_OK : adf_lane_switch(tape, lane);
}

/* Adds a lane to a tape whose lock the caller holds. The caller is one of its two holders. */
ad_status adf_lane_add(ad_tape *tape, adf_lane **added);

/* From here to adf_leave_loop, the calling thread runs the bodies of a loop. It records on `lane`,
 * unless that is null, in place of its own lane on that tape. */
void adf_enter_loop(adf_lane *lane);
void adf_leave_loop(void);
bool adf_in_loop(void);

/* The lane that the calling thread was lent for a loop, or null. */
adf_lane *adf_lent_lane(void);

/* Lets go of all of a tape's lanes, which must be clear. */
void adf_lanes_retire(ad_tape *tape);

/* Lets a lane use a variable of its tape: goes to a higher level if it must, and remembers that.
 * Sets `*index` to what stands for the variable in the lane's statements. */
ad_status adf_lane_admit(adf_lane *lane, uint64_t id, uint32_t *index);

/* Makes room for at least one statement at the front. */
ad_status adf_lane_open(adf_lane *lane);

/* Takes blocks for `*count` inputs, as adf_blocks_reserve does. */
ad_status adf_lane_reserve_inputs(adf_lane *lane, uint64_t *count, uint64_t *first_id);

/* Makes room for `count` inputs at the front: at least one, and at most a block's. */
ad_status adf_lane_open_inputs(adf_lane *lane, uint64_t count);

/* Brings the segments up to date, and sends the next statement or input to the slow path. */
void adf_lane_pause(adf_lane *lane);

/* Goes to a level that no lane has used yet. */
ad_status adf_lane_rise_above_all(adf_lane *lane);

/* Goes to a level that is not below the lane's own. */
void adf_lane_move(adf_lane *lane, uint32_t level);

/* Takes `count` levels that no lane has used yet, and sets `*first` to the lowest. */
ad_status adf_take_levels(ad_tape *tape, uint32_t count, uint32_t *first);

/* Fixes the level of the variables so far, for those who read them while the lane goes on. */
void adf_lane_seal(adf_lane *lane);

/* A new last segment, or null. */
adf_segment *adf_lane_add_segment(adf_lane *lane);

void adf_lane_free_segments(adf_lane *lane);

/* Appends an external function, and gives it its outputs. */
ad_status adf_lane_append(adf_lane *lane, struct adf_entry *entry);

/* Memory that lasts until the next reset, aligned for any type, or null. */
void *adf_lane_allocate(adf_lane *lane, size_t count, size_t size);

/* Runs the destructors of a lane's external functions, and gives back their memory. */
void adf_lane_release(adf_lane *lane);

/* Releases a paused lane, and forgets all that it holds. */
void adf_lane_clear(adf_lane *lane);

#endif
