/* Arrays of inputs. */
#ifndef ADFOLD_TAPE_INPUTS_H
#define ADFOLD_TAPE_INPUTS_H

#include <adfold/tape.h>

#include "tape/overlaps.h"

/* Inputs whose indices are `step` apart, and where their adjoints go. */
typedef struct adf_outlet {
  struct adf_outlet *next;
  uint64_t first;
  int64_t count, step;
  double *gradient; /* null once it is found to overlap another buffer */
} adf_outlet;

typedef struct adf_outlets {
  _Atomic(adf_outlet *) list;
  _Atomic bool first_is_taken;
  adf_outlet first; /* so that one array needs no memory */
} adf_outlets;

/* Makes directed inputs. Each slope is the input after its base. `product` may be null. */
ad_status adf_directed_inputs(ad_tape *tape, int64_t count, const double *values,
                              const double *slopes, ad_real *x, double *product);

/* Ends a sweep: fills the arrays that were given to ad_inputs_with_gradient. */
void adf_write_gradients(const ad_tape *tape);

/* Counts those arrays, and writes them unless `buffers` is null. */
size_t adf_list_outlets(ad_tape *tape, adf_user_buffer *buffers);

#endif
