/* A kernel that only stores need not run until something needs its elements. So the last such
 * kernel *waits*, and the next request may be fused with it (kernel/rewrites/fusion.h). Its new
 * versions are in their handles already, without buffers, and its entry is on the tape. So running
 * it later records nothing, and any thread may do that. */
#ifndef ADFOLD_RUNTIME_WAITING_H
#define ADFOLD_RUNTIME_WAITING_H

#include "runtime/kernel.h"
#include "runtime/workspace.h"

/* Makes a captured kernel the one that waits. `entry` is null if it is not taped. */
void adf_begin_waiting(adf_kernel *kernel, struct adf_entry *entry);

/* Frees the waiting kernel, whose work a fused one has taken over. Its entry then does nothing. */
void adf_withdraw_waiting(adf_workspace *workspace);

/* For a reset, after the tape has destroyed its entries. */
void adf_forget_waiting(adf_workspace *workspace);

/* Has all the handles of a kernel's new versions carry the error of the call in hand. */
void adf_spoil_targets(const adf_kernel *kernel);

#endif
