/* The special functions on doubles. Each family is one .inc file, which the library compiles, and
 * whose text goes into the generated code that needs it. So those files include nothing and are
 * both C and CUDA C++, and every executor on the host gets the same bits. They end quickly for any
 * operands, since a kernel may run them on the padding of a vector.
 *
 * ADF_SPECIAL marks what the intrinsics call, and ADF_APART a long part with several callers.
 * Generated code inlines neither. */
#ifndef ADFOLD_MATH_FUNCTIONS_TEXTS_H
#define ADFOLD_MATH_FUNCTIONS_TEXTS_H

#include <stdbool.h>
#include <stdio.h>

/* Writes the families that some intrinsics call, given a flag for each intrinsic. */
void adf_write_special_functions(FILE *source, const bool *used);

#endif
