/* Watches the variables of a body while a loop inside it is traced. That loop may set one, as in
 * `if (wet(c, k)) any = true`, which would then hold what the last path left and not what the
 * points would. Such a body runs point by point instead. */
#ifndef ADFOLD_TRACE_FRAMES_H
#define ADFOLD_TRACE_FRAMES_H

#include "trace/tracer.h"

/* The stack between the call of the outer body and that of the nested loop. */
typedef struct adf_frames {
  uintptr_t begin;
  size_t bytes;
  char *before;
  const struct adf_frames *outer; /* those of the bodies further out */
} adf_frames;

/* The end of the caller's frame, which those of its callees lie below. */
uintptr_t adf_stack_here(void);

/* False if the system refuses. */
bool adf_copy_stack(uintptr_t begin, size_t bytes, void *copy);

/* Before the nested loop's scope is entered, and after each call of its body. */
void adf_watch_frames(adf_tracer *t, adf_frames *frames, uintptr_t begin);
void adf_check_frames(adf_tracer *t, const adf_frames *frames);

#endif
