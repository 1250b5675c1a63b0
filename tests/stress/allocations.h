/* Makes the library's allocations fail, one at a time, and counts what it holds. The library has no
 * hook for this: the linker redirects its calls, and those that the C library makes on its behalf
 * are redirected as the program runs. Each goes on to whatever allocator is in force, so Valgrind
 * and the sanitizers see them all. */
#ifndef ADFOLD_TESTS_STRESS_ALLOCATIONS_H
#define ADFOLD_TESTS_STRESS_ALLOCATIONS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* From now on, the C library's own allocations count and fail too. */
void watch_libc(void);

/* Fails allocation number `first`, counted from 0, and if `lasts` all those after it. A request to
 * a tape's pool counts too, since only chance lets it reuse a piece. */
void shortage_begin(int64_t first, bool lasts);

/* True if any allocation failed. */
bool shortage_end(void);

/* The blocks that the library has taken from the heap, less those that it has freed. */
int64_t live_blocks(void);

#ifdef __cplusplus
}
#endif

#endif
