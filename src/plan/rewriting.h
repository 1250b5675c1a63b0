/* Some rewrites pay only for large kernels, so small programs would never try them. The variable
 * ADFOLD_REWRITES overrides the sizes, for tests and for measuring what a rewrite gains. */
#ifndef ADFOLD_PLAN_REWRITING_H
#define ADFOLD_PLAN_REWRITING_H

#include <stdbool.h>

typedef enum adf_rewriting {
  ADF_REWRITE_NEVER,
  ADF_REWRITE_BY_SIZE,
  ADF_REWRITE_ALWAYS
} adf_rewriting;

static inline bool adf_rewrites(adf_rewriting rewriting, bool pays) {
  return rewriting == ADF_REWRITE_ALWAYS || (rewriting == ADF_REWRITE_BY_SIZE && pays);
}

#endif
