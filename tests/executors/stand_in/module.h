/* What the two stand-in libraries agree on. A "cubin" is the path of a shared library, which
 * exports one `module` named stand_in_module. */
#ifndef ADFOLD_TESTS_EXECUTORS_STAND_IN_MODULE_H
#define ADFOLD_TESTS_EXECUTORS_STAND_IN_MODULE_H

#include <stddef.h>

typedef struct {
  void (*run)(const void *arguments, unsigned blocks, unsigned threads);
  size_t argument_bytes;
} module;

#endif
