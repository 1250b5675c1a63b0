/* See arena.h. */
#include "solvers/call/arena.h"

#include <stdlib.h>
#include <string.h>

#include "tape/tape.h"

typedef struct adf_arena_block {
  struct adf_arena_block *next;
  ad_tape *tape;
  max_align_t bytes[];
} block;

/* Small pieces share a block, so that a system of a few unknowns takes the pool's lock once. */
enum { SHARED_BYTES = 1024 - ADF_CACHE_LINE - sizeof(block), ALIGNMENT = _Alignof(max_align_t) };

static char *add_block(adf_arena *arena, ad_tape *tape, size_t bytes) {
  bytes += sizeof(block);
  block *added = tape ? adf_take(&tape->pool, bytes, 1) : malloc(bytes);
  if (!added) return NULL;
  added->next = arena->blocks;
  added->tape = tape;
  arena->blocks = added;
  return (char *)added->bytes;
}

void *adf_arena_take(adf_arena *arena, ad_tape *tape, int64_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) return NULL;
  bytes = bytes == 0 ? ALIGNMENT : (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (bytes > SHARED_BYTES) {
    char *memory = add_block(arena, tape, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
  }
  if (bytes > arena->room) {
    char *memory = add_block(arena, tape, SHARED_BYTES);
    if (!memory) return NULL;
    arena->spare = memory;
    arena->room = SHARED_BYTES;
  }
  arena->spare += bytes;
  arena->room -= bytes;
  return memset(arena->spare - bytes, 0, bytes);
}

void adf_arena_free(adf_arena *arena) {
  block *list = arena->blocks;
  *arena = (adf_arena){0};
  for (block *next; list; list = next) {
    next = list->next;
    if (list->tape)
      adf_give(&list->tape->pool, list);
    else
      free(list);
  }
}
