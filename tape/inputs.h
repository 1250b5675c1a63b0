/* Arrays of inputs. */
#ifndef ADFOLD_TAPE_INPUTS_H
#define ADFOLD_TAPE_INPUTS_H

#include <adfold/tape.h>

#include "tape/overlaps.h"

/* Inputs with consecutive indices, and where their adjoints go. */
typedef struct adf_outlet {
  struct adf_outlet *next;
  uint64_t first;
  int64_t count;
  double *gradient; /* null once it is found to overlap another buffer */
} adf_outlet;

typedef struct adf_outlets {
  _Atomic(adf_outlet *) list;
  _Atomic bool first_is_taken;
  adf_outlet first; /* so that one array needs no memory */
} adf_outlets;

/* Ends a sweep: fills the arrays that were given to ad_inputs_with_gradient. */
void adf_write_gradients(const ad_tape *tape);

/* Counts those arrays, and writes them unless `buffers` is null. */
size_t adf_list_outlets(ad_tape *tape, adf_user_buffer *buffers);

#endif
