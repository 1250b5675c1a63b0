/* The operands of a call that are arrays: moves their numbers between the executor and the host. A
 * failure fails the call. */
#ifndef ADFOLD_SOLVERS_CALL_ARRAYS_H
#define ADFOLD_SOLVERS_CALL_ARRAYS_H

#include "solvers/call/call.h"

/* Sets the count and the numbers, and the tangents of duals or the version of a taped array. */
adf_mode adf_host_read_array(adf_host_call *call, adf_host_operand *input);

/* Makes the array, in the call's mode, and sets its version if it is taped. */
void adf_host_make_array(adf_host_call *call, adf_host_operand *output);

/* In a sweep, between a version's adjoints and the operand's derivatives. */
void adf_host_take_adjoints(adf_host_call *call, const adf_host_operand *output);
void adf_host_add_adjoints(adf_host_call *call, const adf_host_operand *input);

/* Lets go of the version, if there is one. */
void adf_host_drop(adf_host_operand *operand);

#endif
