/* What compiled code is given. It contains this file's text, so the file includes nothing else. */
#ifndef ADFOLD_EXECUTORS_JIT_CALL_H
#define ADFOLD_EXECUTORS_JIT_CALL_H

#include <stdint.h>

struct adf_instruction;

typedef struct adf_jit_call {
  const int64_t *begin, *end, *weights; /* by axis */
  void *const *buffers;                 /* by access */
  double *(*unset)[2];                  /* the worker's */
  const char *accesses, *instructions;  /* the plan's own, which are read at known offsets */
  void (*const *vector_functions)(void);
  double (*call_primitive)(const struct adf_instruction *call, const double *operands);
  /* Joins a part to the total that an instruction adds to. */
  void (*report)(void *worker, int instruction, double value, int64_t position, int64_t count);
  void *worker;
} adf_jit_call;

/* Runs a box of points. */
typedef void adf_compiled(const adf_jit_call *call);

#endif
