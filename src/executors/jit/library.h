/* From C source to a loaded library, through a compiler and a cache on disk. */
#ifndef ADFOLD_EXECUTORS_JIT_LIBRARY_H
#define ADFOLD_EXECUTORS_JIT_LIBRARY_H

#include "executors/executor.h"

/* The program that compiles: $ADFOLD_CC, or cc. */
const char *adf_compiler(void);

/* Sets `*library` to a handle for dlsym. `flags` end with a null. */
ad_status adf_load_library(adf_engine *engine, const char *source, const char *const *flags,
                           void **library);

#endif
