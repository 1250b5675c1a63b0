/* The code of a long plan. A compiler's time grows faster than a function's length, so such a plan
 * is not one function. Each of the interpreter's chains becomes a function of at most 128
 * operations, and the interpreter calls those between its own loads and stores. */
#ifndef ADFOLD_EXECUTORS_JIT_CHAINS_H
#define ADFOLD_EXECUTORS_JIT_CHAINS_H

#include "executors/cpu/interpreter/steps.h"

/* All that the source depends on, which the caller gives back to the pool. Or null. */
void *adf_key_of_chains(const adf_cpu_pass *pass, uint64_t compiler, size_t *bytes);

/* The source defines adfold_kernel as a list of the functions. */
void adf_write_chains(FILE *source, const adf_cpu_pass *pass);

void adf_attach_chains(adf_steps *steps, adf_compiled_chain *const *functions);

#endif
