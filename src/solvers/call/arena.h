/* Memory that is taken piece by piece and freed all at once. It counts as a tape's, if there is
 * one.
 */
#ifndef ADFOLD_SOLVERS_CALL_ARENA_H
#define ADFOLD_SOLVERS_CALL_ARENA_H

#include <adfold/tape.h>

/* All-zero bytes are an empty arena. */
typedef struct adf_arena {
  struct adf_arena_block *blocks;
  char *spare;
  size_t room;
} adf_arena;

/* Zeroed memory, aligned for any type, or null. `tape` may be null. */
void *adf_arena_take(adf_arena *arena, ad_tape *tape, int64_t count, size_t size);

/* Leaves the arena empty. The struct may lie in its own memory. */
void adf_arena_free(adf_arena *arena);

#endif
