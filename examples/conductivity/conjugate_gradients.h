/* The program's own solver, on plain numbers. */
#ifndef CONDUCTIVITY_CONJUGATE_GRADIENTS_H
#define CONDUCTIVITY_CONJUGATE_GRADIENTS_H

#include <adfold/adfold.h>

/* Solves a system in compressed rows whose matrix is symmetric, so that its transpose needs no
 * care, and diagonally dominant. Adds the iterations that it took to the int at `iterations`. */
ad_status conjugate_gradients(const ad_system *system, void *iterations);

#endif
