/* What every reduction of an array starts from: checked arguments, a mode, and scratch memory. */
#ifndef ADFOLD_REDUCERS_ARRAYS_CALL_H
#define ADFOLD_REDUCERS_ARRAYS_CALL_H

#include <inttypes.h>
#include <math.h>

#include "reducers/rules.h"
#include "tape/base/threads.h"
#include "tape/mode.h"

enum {
  ADF_RUN = 1024,     /* terms that are summarised at once, on the stack */
  ADF_FEW_TERMS = 12, /* up to here, statements take less time and tape than an entry */
  ADF_SCRATCH_PIECES = 12
};

typedef struct adf_call {
  const char *caller;
  ad_reducer reducer;
  int64_t count;
  const ad_real *x;
  uint64_t first_id; /* of the first value that is no constant, or 0 */
  ad_tape *tape;     /* that value's, or null */
  bool is_directed;  /* some value is, or may be */
  int scratch_count;
  void *scratch[ADF_SCRATCH_PIECES];
} adf_call;

/* Checks the arguments that all forms have. The call must be ended, even after a failure. If the
 * reducer is bad, its width is 0. */
ad_status adf_call_begin(adf_call *call, const char *caller, const ad_reducer *reducer,
                         int64_t count, const ad_real *x);

/* The same for a form that has a width and no reducer. */
ad_status adf_call_begin_wide(adf_call *call, const char *caller, int width, int64_t count,
                              const ad_real *x);

/* Checks the array for `count` results. If it overlaps the inputs, the call goes on with a copy. */
ad_status adf_call_results(adf_call *call, int64_t count, const ad_real *results);

/* Checks that the elements are a box. */
ad_status adf_call_box(const adf_call *call, int rank, const int64_t *extents);

/* Memory until the call's end, or null. */
void *adf_call_take(adf_call *call, int64_t count, size_t size);

void adf_call_end(adf_call *call);

/* Makes `count` elements, if there can be such an array, NaNs that carry a failure. Returns it. */
ad_status adf_call_refuse(const adf_call *call, ad_status status, int64_t count, ad_real *results);

/* The mode in which the call may use threads and entries, provided that it covers every value.
 * False if the first value already shows that only ordinary operations will do. */
bool adf_call_mode(const adf_call *call, adf_mode *mode);

/* The first error that results carry. */
ad_status adf_first_error(int64_t count, const ad_real *results);

/* Terms, in the order in which they are reduced. */
typedef struct adf_terms {
  const ad_real *x;
  const int64_t *order; /* the elements' places in x; null if they are consecutive */
  int width;
} adf_terms;

static inline int64_t adf_place(adf_terms terms, int64_t k) {
  return terms.order ? terms.order[k] : k;
}

static inline const ad_real *adf_term(adf_terms terms, int64_t k) {
  return terms.x + adf_place(terms, k) * terms.width;
}

static inline adf_terms adf_terms_from(adf_terms terms, int64_t first) {
  if (terms.order)
    terms.order += first;
  else if (first > 0)
    terms.x += first * terms.width;
  return terms;
}

/* Copies the number of each term's first value. False if the mode does not cover them all. */
bool adf_gather(adf_mode mode, int64_t count, adf_terms terms, double *values);

/* True if the first value of any term is a kernel's node. */
bool adf_has_node(int64_t count, adf_terms terms);

/* Runs tasks on up to `threads` threads, with traps masked. False if any task returned that. */
bool adf_run_tasks(int threads, int64_t count, bool (*task)(int64_t number, void *data),
                   void *data);

#endif
