/* One version of an array's elements. Versions never change: a store makes a new one, which takes
 * over the old one's buffers if nothing else reads them, or shares them through a history. There
 * are two reference counts, since a sweep often needs a version's adjoint long after its values can
 * go. */
#ifndef ADFOLD_ARRAYS_VERSION_H
#define ADFOLD_ARRAYS_VERSION_H

#include <adfold/array.h>

#include "plan/plan.h"
#include "tape/ids.h"

enum { ADF_MOST_FEW_VALUES = 64 };

/* A box of elements. */
typedef struct adf_region {
  int64_t begin[AD_MAX_RANK], extents[AD_MAX_RANK];
  int64_t size;
} adf_region;

/* On a traced tape: why elements are not finite. See origins/replay.h. */
typedef struct adf_causes {
  const char *label; /* under which the array was made */
  uint64_t recording, sweep;
  const struct adf_cause **of[2]; /* values, and derivatives */
} adf_causes;

/* Of a borrowed array: see loans.h. */
typedef struct adf_loan {
  uintptr_t begin, end; /* the addresses around its elements */
  uint64_t sweeps;      /* that had ended when it was last read */
  struct adf_data *next, **link;
} adf_loan;

typedef struct adf_data {
  struct adf_workspace *workspace;
  /* Several tapes may read one index map at once. */
  _Atomic int64_t holders;          /* keep this struct */
  _Atomic int64_t readers;          /* keep the values and tangents, and are holders too */
  _Atomic int64_t recorded_readers; /* the kernels on a tape, among the readers */
  adf_type type;
  ad_shape shape; /* with the strides of `values`. Tangents and adjoints are dense. */
  int64_t size;
  adf_mode mode;
  void *values;
  /* Its values are yet to be filled with `filler`, since a store may overwrite them first. Whatever
   * reads them calls adf_finish_fill. */
  bool is_unfilled;
  double filler;
  double *tangents;
  double *adjoint; /* during a sweep; null while it is all zero */

  /* During a batch of directions: see planes.h. */
  double **planes;
  const void *last_reader;

  /* At most one of these, for directed values: see kernel/second/second.h. */
  struct adf_data *slopes;            /* of which this is a reader */
  struct adf_dependence *dependences; /* by element, on the host */

  /* Null unless it shares its values with other versions: see history.h. */
  struct adf_history *history;
  int64_t patches;

  adf_causes causes;

  /* The user's buffers. */
  const double *lent;
  adf_loan loan;
  double *gradient;
  ad_shape user_shape;
  uint64_t checksum;
  int hashes; /* how many kernels have hashed all of it */
  bool is_listed;
  struct adf_data *next_listed;

  /* An index map's bounds: of each run of elements, and of all. */
  adf_interval *summary, bounds;
  adf_interval steps; /* bounds on an element less the one before it, as for a row's length */
  double *few_values; /* its distinct elements, in no order, unless they are many */
  int few_value_count;
  uint64_t map;      /* its id */
  bool is_injective; /* no two elements are equal; false if that is not known */
  bool released;
} adf_data;

#endif
