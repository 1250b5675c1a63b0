/* The limits that size a program's own arrays. docs/limits.md has these and all the others. */
#ifndef ADFOLD_LIMITS_H
#define ADFOLD_LIMITS_H

/* A call that passes one gives AD_ERROR_LIMIT. */
enum {
  AD_MAX_RANK = 6,          /* dimensions of a box or an array, and ranges of a kernel */
  AD_MAX_WIDTH = 64,        /* values in one element of a reduction, or in a recurrence */
  AD_MAX_REDUCTIONS = 32,   /* in one loop */
  AD_MAX_TERMS = 128,       /* of one loop's reductions together */
  AD_MAX_OPERANDS = 8,      /* of a primitive */
  AD_MAX_LABEL_BYTES = 1000 /* of a label's text */
};

#endif
