/* The product of an adjoint and a partial. */
#ifndef ADFOLD_TAPE_BASE_STRONG_H
#define ADFOLD_TAPE_BASE_STRONG_H

/* Zero times anything is zero. */
static inline double adf_strong(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

#endif
