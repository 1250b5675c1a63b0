/* The way up to src/trace. While a thread traces a loop's body, every operation and every branch on
 * a node goes to these functions, and so does each read of an array. */
#ifndef ADFOLD_TAPE_TRACING_H
#define ADFOLD_TAPE_TRACING_H

#include <adfold/real.h>

#include "tape/branches.h"

struct ad_array;
struct ad_index;

/* One of the public functions that combine two indices. */
typedef struct ad_index adf_index_function(struct ad_index i, struct ad_index j);

typedef struct adf_tracing_hooks {
  /* As the attachment's function of this name. */
  uint64_t (*apply)(int operation, const void *primitive, const ad_real *operands);
  /* The outcome of a comparison on the path in hand. */
  bool (*decide)(int operation, ad_real x, ad_real y, adf_source_line where);
  double (*number)(uint64_t id);
  /* As ad_detail_is_abandoned_v2. */
  bool (*must_unwind)(void);

  struct ad_index (*combine)(adf_index_function *function, struct ad_index i, struct ad_index j);
  struct ad_index (*select)(ad_real condition, struct ad_index i, struct ad_index j);
  struct ad_index (*index_of_whole)(ad_real x);
  ad_real (*value_of_index)(struct ad_index index);
  /* An ad_index of an index map, or else an ad_real. */
  void *(*element)(struct ad_array array, bool is_map, int count, const struct ad_index *indices);

  /* Gives the tracing up, since the body makes a call that runs at once. */
  void (*refuse)(const char *caller);
} adf_tracing_hooks;

/* Null unless the thread is in a body that is being traced. */
extern __thread const adf_tracing_hooks *adf_tracing __attribute__((tls_model("initial-exec")));

static inline bool adf_is_symbolic(uint64_t id) {
  return ad_detail_may_have_ranges(id) && adf_tracing;
}

#endif
