/* Users' reducers. Their joins are recorded like any other code, by a loop whose lanes belong to
 * tiles, so the order of addition in the sweep does not depend on the threads. */
#ifndef ADFOLD_REDUCERS_ARRAYS_JOINS_H
#define ADFOLD_REDUCERS_ARRAYS_JOINS_H

#include "reducers/arrays/call.h"

/* The elements that one task joins. A power of two, so tasks are branches of the pairwise tree. */
enum { ADF_JOIN_RUN = 256 };

/* Fewer tasks than this are not worth a loop. */
enum { ADF_FEW_JOIN_TASKS = 8 };

/* The mode of the call's values, and of any that the join takes from its data. False if it is not
 * one that threads may work in. The call has at least two elements. */
bool adf_join_mode(const adf_call *call, adf_mode *mode);

/* Runs tasks that call the join, each for about ADF_JOIN_RUN elements. */
ad_status adf_run_joins(adf_mode mode, int64_t count, void (*task)(int64_t number, void *data),
                        void *data);

/* Records the whole array as one entry, with the reducer's own adjoint. False if that does not
 * apply, or memory ran out: the joins must then be recorded. */
bool adf_reduce_with_adjoint(adf_call *call, ad_real *result);

#endif
