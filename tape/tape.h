/* The tape's insides, for the rest of the library. */
#ifndef ADFOLD_TAPE_TAPE_H
#define ADFOLD_TAPE_TAPE_H

#include <adfold/detail/statement.h>
#include <adfold/tape.h>
#include <stdatomic.h>

#include "tape/adjoints.h"
#include "tape/base/pool.h"
#include "tape/blocks.h"
#include "tape/directed.h"
#include "tape/failure.h"
#include "tape/ids.h"
#include "tape/inputs.h"
#include "tape/labels.h"
#include "tape/overlaps.h"
#include "tape/profile/profile.h"
#include "tape/ties.h"
#include "tape/watched.h"

/* What a higher layer keeps on a tape. The layer's own state follows this struct. */
typedef struct adf_attachment {
  /* Makes the node for an operation, of which an operand is a node, and returns its id. The
   * primitive is null, or stands in place of the operation. */
  uint64_t (*apply)(struct adf_attachment *self, int operation, const void *primitive,
                    const ad_real *operands);
  /* Counts the user's buffers that it holds, and writes them unless `buffers` is null. */
  size_t (*list_buffers)(struct adf_attachment *self, adf_user_buffer *buffers);
  ad_status (*begin_sweep)(struct adf_attachment *self);
  /* Runs after every sweep, even one that failed before it began. Returns the final status. */
  ad_status (*end_sweep)(struct adf_attachment *self, ad_status status);
  /* The same after each batch of directions: see batch/batch.h. */
  ad_status (*end_batch)(struct adf_attachment *self, ad_status status);
  /* Forgets a recording, and returns how many serial numbers it used. */
  uint64_t (*reset)(struct adf_attachment *self);
  void (*destroy)(struct adf_attachment *self);
} adf_attachment;

struct ad_tape {
  /* Fixed while threads record. */
  ad_tape_options options;
  char executor[32];
  uint64_t base, first_id;
  struct adf_trace *trace; /* see origins.h; null without that option */
  adf_profiling profiling;
  bool sweeping;
  double *adjoints;       /* of the kept blocks: see adjoints.h */
  uint64_t adjoint_count; /* 0 unless the last sweep succeeded */
  bool swept;
  _Atomic(adf_attachment *) attachment;
  struct adf_team *team; /* see team.h; the tape of depth 0 owns it */
  int depth;             /* a private tape's is 1 more than that of the tape that it works for */
  ad_tape *works_for;    /* the user's own, for a private tape */
  uint64_t direction;    /* of the duals that a driver has made; 0 for the user's own */
  /* It records a function that was written for forward mode, whose buffers and callbacks may be
   * gone when it returns. */
  bool stands_in_for_duals;
  adf_doubt doubt;

  /* Only a team uses these. */
  uint64_t message_checksum;
  bool is_for_steps; /* it records a time loop's steps, whose seeds are the library's own */

  /* Read for every new block, and so kept apart from what the lock's holders write. */
  _Alignas(ADF_CACHE_LINE) _Atomic uint32_t top_level;
  _Atomic ad_status broken; /* a failure that no value carries: it fails every sweep */
  adf_blocks blocks;

  _Alignas(ADF_CACHE_LINE) pthread_mutex_t lock;
  _Atomic uint64_t id_count; /* whole blocks */
  struct adf_lane **lanes;
  uint32_t lane_count;
  struct adf_crew *crews;
  adf_outlets outlets;
  _Atomic bool overlaps_checked; /* no buffer has been lent since */
  _Atomic int running_loops;
  /* What tells a driver whether to record in place of duals: see drivers/batches.h. */
  _Atomic bool has_met_external;
  _Atomic size_t array_bytes_made;
  adf_directed_table directed;
  _Atomic uint64_t doubt_seed; /* of the next random doubt */
  adf_watched watched;
  adf_branches branches;
  adf_ties ties;
  adf_failures failures;
  adf_labels labels;
  _Atomic(struct adf_loop_reports *) loop_reports;
  adf_pool pool;
  adf_pages pages;

  /* The first lane begins here, so that a small recording takes nothing from the pool. */
  _Atomic bool has_statements;
  char first_statements[8 << 10];
};

/* The index of a variable of this tape. Any other id gives at least ADF_MAX_IDS. */
static inline uint64_t adf_index_of(const ad_tape *tape, uint64_t id) {
  return (id >> 1) - (tape->first_id >> 1);
}

static inline uint64_t adf_variable_id(const ad_tape *tape, uint64_t index) {
  return tape->first_id + index * AD_DETAIL_ID_STEP;
}

static inline bool adf_owns(const ad_tape *tape, uint64_t id) {
  return adf_index_of(tape, id) < atomic_load_explicit(&tape->id_count, memory_order_acquire);
}

static inline bool adf_is_input(const ad_tape *tape, uint64_t index) {
  return adf_block_at(&tape->blocks, index / ADF_BLOCK_IDS)->owner == 0;
}

/* A block's adjoints, or null while they are 0. After a sweep only kept blocks have any. */
static inline double *adf_page_at(const ad_tape *tape, uint64_t block) {
  return tape->pages.by_block ? tape->pages.by_block[block]
                              : tape->adjoints + block * ADF_BLOCK_IDS;
}

/* The adjoint of a variable in a kept block. Those of kept neighbours follow it. */
static inline double *adf_kept_adjoint(const ad_tape *tape, uint64_t index) {
  return adf_page_at(tape, index / ADF_BLOCK_IDS) + index % ADF_BLOCK_IDS;
}

AD_DETAIL_INLINE bool adf_is_finite_and_not_zero(double x) {
  return (ad_detail_bits(x) << 1) - 1 < (UINT64_C(0x7ff) << 53) - 1;
}

/* In these two, the tape may be null. */
static inline bool adf_has_directed(const ad_tape *tape) {
  return tape && tape->directed.purpose != ADF_UNDIRECTED;
}

static inline bool adf_finds_pattern(const ad_tape *tape) {
  return tape && tape->directed.purpose > ADF_SLOPES;
}

/* Lets the recording have values with slopes. */
static inline void adf_direct_tape(ad_tape *tape) {
  if (!adf_has_directed(tape)) tape->directed.purpose = ADF_SLOPES;
}

/* Notes an external function, a solve or a checkpointed loop, in any mode. The tape may be null. */
static inline void adf_meet_external(ad_tape *tape) {
  if (tape && !tape->has_met_external) tape->has_met_external = true;
}

/* The id of duals that come from another process. */
static inline uint64_t adf_direction_of(const ad_tape *tape) {
  return tape->direction ? tape->direction : ad_detail_user_direction();
}

/* Notes that `caller` was called from a callback or a loop's body, and returns AD_ERROR_BUSY. */
ad_status adf_refuse_busy(ad_tape *tape, const char *caller);

/* AD_OK if `caller` may add to the tape, which may be null. Else the reason, which is noted. */
static inline ad_status adf_check_open(ad_tape *tape, const char *caller) {
  if (!tape) return AD_ERROR_ARGUMENT;
  if (tape->sweeping) return adf_refuse_busy(tape, caller);
  return atomic_load_explicit(&tape->broken, memory_order_relaxed);
}

/* AD_OK if `caller` may sweep, reset or destroy the tape: not from a callback or a loop's body. */
static inline ad_status adf_check_idle(ad_tape *tape, const char *caller) {
  if (!tape) return AD_ERROR_ARGUMENT;
  return tape->sweeping || tape->running_loops != 0 ? adf_refuse_busy(tape, caller) : AD_OK;
}

/* Copies a user's struct that starts with its size over a zeroed one of the library's. False if the
 * size is below `least`, or the struct comes from a later release and uses its new fields. */
bool adf_copy_sized(void *own, size_t own_size, const void *given, size_t least);

/* `least` for a struct whose first release ended with this field. */
#define ADF_SIZE_THROUGH(type, field) \
  (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

/* The threads for a loop of so many tasks: at least 1, and no more in a loop's body. The tape may
 * be null. */
int adf_threads_for_several(const ad_tape *tape, int64_t tasks);
static inline int adf_threads(const ad_tape *tape, int64_t tasks) {
  return tasks <= 1 ? 1 : adf_threads_for_several(tape, tasks);
}

#endif
