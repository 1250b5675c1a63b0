/* Which of its sources' values a recorded kernel keeps for the sweep. An adjoint needs none of what
 * the kernel is linear in, as in x[i] + dt * v[i] with a constant dt. Letting those go saves their
 * memory, and lets later stores into them work in place. */
#ifndef ADFOLD_RUNTIME_RETENTION_H
#define ADFOLD_RUNTIME_RETENTION_H

#include "runtime/kernel.h"

/* Finds out which those are, before the kernel is recorded. False fails the call. */
bool adf_plan_retention(adf_kernel *kernel);

/* Once it is recorded: lets the other sources' values go. Their adjoints stay within its reach. */
void adf_retain_sources(adf_kernel *kernel);

bool adf_retains_source(const adf_kernel *kernel, int source);

/* Lets go of all the sources of any kernel. */
void adf_release_sources(adf_kernel *kernel);

/* Brings back the elements that the retained sources had when the kernel ran. False fails the call.
 */
bool adf_recall_sources(const adf_kernel *kernel);

#endif
