/* From C source to loaded code, through a compiler and the cache on disk. */
#ifndef ADFOLD_EXECUTORS_JIT_COMPILER_H
#define ADFOLD_EXECUTORS_JIT_COMPILER_H

#include <limits.h>
#include <sys/types.h>

#include "executors/cache.h"
#include "executors/cpu/pass.h"

/* The making of one library. Its code is the address of its symbol adfold_kernel. */
typedef struct adf_build {
  char *source, *compiler, *key;
  const adf_isa *isa;
  char *cache, *path; /* the cache's folder, and the library's place there; null if unusable */
  int64_t cache_limit;
  adf_claim claim;
  bool is_for_cache;  /* else it is built in TMPDIR, and lasts only as long as the process */
  bool lacked_memory; /* which was the cause of the failure */
  pid_t child;
  char folder[PATH_MAX];
  char failure[256]; /* the cause and the cure, as a clause that can follow "as" */
} adf_build;

/* The program that compiles: $ADFOLD_CC, or cc. */
const char *adf_compiler(void);

/* True if there is a program of that name. */
bool adf_compiler_exists(void);

/* Takes over the source, which may be null. Null if memory ran out. */
adf_build *adf_build_create(char *source, const adf_isa *isa);
void adf_build_destroy(adf_build *build);

/* The code from the cache, or null. The cache's folder is made if `makes_cache`. */
void *adf_build_find(adf_build *build, bool makes_cache);

/* Starts the compiler, or returns false. One in the background leads a process group, so that it
 * can be killed with all that it starts. */
bool adf_build_start(adf_build *build, bool is_for_cache, bool is_in_background);

/* Waits for the compiler, and gives the code or null. It reads no environment variable, so a thread
 * may call it while the user's program changes those. */
void *adf_build_finish(adf_build *build);

/* Clears up after a compiler that has been killed. */
void adf_build_abandon(adf_build *build);

/* Finds the code, waits for a process that is making it, or makes it. Null if all of that fails. */
void *adf_build_now(adf_build *build);

#endif
