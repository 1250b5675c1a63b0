/* The generated code of this process, by key. Tapes share it, and it is never unloaded. A key holds
 * a plan's structure and no numbers, so a program has few.
 *
 * The registry takes no lock, so a fork at any moment leaves the child a sound one. */
#ifndef ADFOLD_EXECUTORS_REGISTRY_H
#define ADFOLD_EXECUTORS_REGISTRY_H

#include <adfold/status.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The code for one key, and the record of the attempts to make it. */
typedef struct adf_routine {
  struct adf_routine *next;
  void *_Atomic code; /* null until it has been loaded */
  atomic_int maker;   /* the id of the process in which a thread is making it, or 0 */

  /* The auto executor interprets until this much work has been done, and then tries to compile. */
  _Atomic int64_t work, due;
  bool has_failed_in_cache;
  char *_Atomic failure; /* why it has given up, or null */

  size_t key_size;
  char key[];
} adf_routine;

uint64_t adf_hash(const void *bytes, size_t size);

/* The routine for a key. A new one is added if `adds`. Null if there is none, or memory ran out. */
adf_routine *adf_routine_for(const void *key, size_t size, bool adds);

/* The memory that all routines take. */
size_t adf_registry_bytes(void);

typedef ad_status adf_loader(void *data, void **code);

/* Gives a routine's code, which `load` makes if need be, on one thread at a time. A failure is not
 * kept. A null routine gives AD_ERROR_MEMORY. */
ad_status adf_code_of(adf_routine *routine, adf_loader *load, void *data, void **code);

#endif
