/* What the kernel layer keeps on a tape. A public function holds its lock from start to end. */
#ifndef ADFOLD_RUNTIME_WORKSPACE_H
#define ADFOLD_RUNTIME_WORKSPACE_H

#include <adfold/kernel.h>

#include "executors/executor.h"
#include "runtime/biased_lock.h"
#include "tape/tape.h"

typedef struct adf_workspace {
  adf_attachment attachment;
  ad_tape *tape;
  adf_biased_lock lock;
  adf_engine engine; /* its executor is null until it is first needed */
  /* Set for a private tape that works for another, whose index maps it may then read. */
  struct adf_workspace *parent;
  bool is_replayed; /* it runs the steps of a checkpointed loop */

  /* The call in hand. Once it has failed, whatever would make a node returns null. */
  const char *caller;
  ad_status status;

  struct adf_node **nodes; /* in the order of their serial numbers */
  size_t node_count, node_room, nodes_since_collection;
  uint64_t serials_used, visit;
  uint64_t invalidations; /* counts the releases and stores, which may make an expression stale */
  uint64_t invalidations_at_collection;
  bool has_made_temporaries; /* since then */
  struct adf_node *spare_nodes;
  uint64_t axes_made;
  struct adf_node *recent_axes[64]; /* by their number, modulo this many */
  struct adf_node_slab *slabs;

  struct adf_lasting_entry *lasting;
  _Atomic(struct adf_mirror *) mirrors;
  bool has_unpublished_mirror;
  int mirror_calls;                     /* calls in hand that leave the mirrors open */
  struct adf_function_cache *functions; /* null until the first kernel */

  struct adf_kernel *waiting;      /* or null: see waiting.h */
  struct adf_entry *waiting_entry; /* its entry, or null */

  struct adf_history *rewound; /* in the sweep in hand */
  struct adf_data *loans;
  uint64_t sweeps;         /* that have ended */
  struct adf_data *listed; /* the taped and borrowed arrays: see gradients.h */

  FILE *explanation;
  uint64_t explanation_number; /* counts from 1 */
  char *explanation_text;
  size_t explanation_size;
} adf_workspace;

/* One call into a workspace, from adf_enter to adf_leave. It holds the lock, and has a status of
 * its own. Calls nest, as when a user's join builds nodes inside a fold. */
typedef struct adf_visit {
  adf_workspace *workspace; /* null if it could not be entered */
  ad_status status;         /* and then why */
  adf_hold hold;
  const char *outer_caller;
  ad_status outer_status;
} adf_visit;

adf_visit adf_enter(ad_tape *tape, const char *caller);

/* For the hooks and callbacks that run while the tape is being swept. */
static inline adf_visit adf_enter_unchecked(adf_workspace *workspace, const char *caller) {
  adf_hold hold = adf_lock(&workspace->lock);
  adf_visit visit = {workspace, AD_OK, hold, workspace->caller, workspace->status};
  if (!workspace->caller) workspace->caller = caller;
  workspace->status = AD_OK;
  return visit;
}

/* Enters the workspace that a node's or a handle's id belongs to. */
adf_visit adf_enter_by_id(uint64_t id, const char *caller);

/* The same for a call that only reads an array. An index map can be read in its tape's sweep. */
adf_visit adf_enter_to_read(ad_array array, const char *caller);

/* Returns how the call has fared. */
static inline ad_status adf_leave(const adf_visit *visit) {
  adf_workspace *workspace = visit->workspace;
  if (!workspace) return visit->status;
  ad_status status = workspace->status;
  workspace->caller = visit->outer_caller;
  workspace->status = visit->outer_status;
  adf_unlock(&workspace->lock, visit->hold);
  return status;
}

/* Fails the call in hand, unless it has failed before. The message starts with the caller's name.
 * Returns null, for the convenience of functions that return a pointer. */
void *adf_refuse(adf_workspace *workspace, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails the call in hand with a status whose cause is already noted, or is its usual one. Returns
 * true if the call is still sound. */
bool adf_check(adf_workspace *workspace, ad_status status);

/* The same for a status that came from the engine. */
bool adf_check_engine(adf_workspace *workspace, ad_status status);

/* The engine, opened if need be, or null. */
adf_engine *adf_engine_of(adf_workspace *workspace);

/* Runs the kernel that waits, if there is one. Whatever reads an array's buffers calls this first.
 * False fails the call. */
bool adf_run_waiting(adf_workspace *workspace);

/* Memory from the tape's pool. Null fails the call. */
void *adf_workspace_take(adf_workspace *workspace, size_t count, size_t size);

/* adf_grow from the tape's pool. Null fails the call, and leaves `items` as it was. */
void *adf_workspace_grow(adf_workspace *workspace, void *items, size_t count, size_t size);

static inline void adf_workspace_give(adf_workspace *workspace, void *memory) {
  adf_give(&workspace->tape->pool, memory);
}

#endif
