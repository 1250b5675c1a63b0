/* Arrays of inputs. */
#ifndef ADFOLD_TAPE_INPUTS_H
#define ADFOLD_TAPE_INPUTS_H

#include "tape/tape.h"

/* Ends a sweep: fills the arrays that were given to ad_inputs_with_gradient. */
void adf_write_gradients(const ad_tape *tape);

/* Counts those arrays, and writes them unless `buffers` is null. */
size_t adf_list_outlets(ad_tape *tape, adf_user_buffer *buffers);

#endif
