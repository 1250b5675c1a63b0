/* See frames.h. */
#include "trace/frames.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A body that runs on a stack of its own has its frames somewhere else. */
enum { MOST_BYTES = 1 << 20 };

__attribute__((noinline)) uintptr_t adf_stack_here(void) {
  return (uintptr_t)__builtin_dwarf_cfa();
}

/* The kernel copies them, since they hold padding and unset variables, which Valgrind and the
 * sanitizers would report if the program itself looked at them. */
bool adf_copy_stack(uintptr_t begin, size_t bytes, void *copy) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is a place on the stack, and in no one object
  const struct iovec to = {copy, bytes}, from = {(void *)begin, bytes};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)bytes;
}

/* Each level of nesting has one buffer, since the loop is traced anew in each of the outer runs. */
void adf_watch_frames(adf_tracer *t, adf_frames *frames, uintptr_t begin) {
  *frames = (adf_frames){.begin = begin, .bytes = t->scope->body_frame - begin};
  if (!t->scope->axis || frames->bytes > MOST_BYTES) return;
  ADF_RESERVE(t, t->frames[t->scope->axis->detail], 2 * frames->bytes);
  char *buffer = t->frames[t->scope->axis->detail].at;
  if (adf_copy_stack(frames->begin, frames->bytes, buffer)) frames->before = buffer;
  frames->outer = t->scope->frames;
}

void adf_check_frames(adf_tracer *t, const adf_frames *frames) {
  for (; frames && frames->before; frames = frames->outer) {
    char *after = frames->before + frames->bytes;
    adf_charge(t, 40 + (int64_t)frames->bytes / 256);
    if (adf_copy_stack(frames->begin, frames->bytes, after) &&
        memcmp(frames->before, after, frames->bytes) != 0)
      adf_abandon(t,
                  "a nested loop sets a variable of the body around it; declare that inside the "
                  "loop, or make it the result of a reduction or the state of a scan");
  }
}
