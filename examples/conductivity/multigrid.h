/* A multigrid cycle for a symmetric five-point matrix on a square of cells, as a preconditioner. */
#ifndef CONDUCTIVITY_MULTIGRID_H
#define CONDUCTIVITY_MULTIGRID_H

#include <adfold/adfold.h>

typedef struct grid grid;

/* The grids for a system in compressed rows, from its own down to one cell. Null if memory ran out.
 */
grid *multigrid_create(const ad_system *system, int64_t side);
void multigrid_destroy(grid *finest);

/* Sets z to an approximation of the solution for r, which is linear, symmetric and positive. */
void multigrid_cycle(const grid *finest, const double *r, double *z);

#endif
