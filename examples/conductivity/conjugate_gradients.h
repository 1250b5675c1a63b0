/* The program's own solver, on plain numbers. */
#ifndef CONDUCTIVITY_CONJUGATE_GRADIENTS_H
#define CONDUCTIVITY_CONJUGATE_GRADIENTS_H

#include <adfold/adfold.h>

typedef struct {
  int64_t side;   /* of the square of cells */
  int iterations; /* so far */
} square_solver;

/* Solves a five-point system in compressed rows whose matrix is symmetric, so that its transpose
 * needs no care, and diagonally dominant. `data` is a square_solver. */
ad_status conjugate_gradients(const ad_system *system, void *data);

#endif
