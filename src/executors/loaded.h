/* The generated code that this process has loaded, by key. Tapes share it, and it is never
 * unloaded. A key holds a plan's structure and no numbers, so a program has few. */
#ifndef ADFOLD_EXECUTORS_LOADED_H
#define ADFOLD_EXECUTORS_LOADED_H

#include <adfold/status.h>
#include <stddef.h>
#include <stdint.h>

uint64_t adf_hash(const void *bytes, size_t size);

/* Finds the code for a key, or has `load` make it, on one thread at a time. A failure is not kept.
 */
ad_status adf_find_or_load(const void *key, size_t size, ad_status (*load)(void *data, void **code),
                           void *data, void **code);

#endif
