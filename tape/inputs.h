/* Arrays of inputs. */
#ifndef ADFOLD_TAPE_INPUTS_H
#define ADFOLD_TAPE_INPUTS_H

#include "tape/tape.h"

/* Ends a sweep: fills the arrays that were given to ad_inputs_with_gradient. */
void adf_write_gradients(const ad_tape *tape);

#endif
