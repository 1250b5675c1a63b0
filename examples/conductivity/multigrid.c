/* Each coarser grid joins 2 x 2 cells, and red-black Gauss-Seidel smooths. See multigrid.h. */
#include "multigrid.h"

#include <stdlib.h>
#include <string.h>

/* Each array has a border of zeros. A cell's matrix entries are its own, and those for the next
 * cell in its row and in its column. */
struct grid {
  int64_t side, stride;
  grid *coarser;
  double *own, *east, *south, *b, *x;
  double numbers[];
};

static int64_t at(const grid *g, int64_t i, int64_t j) { return (i + 1) * g->stride + j + 1; }

static grid *make_grid(int64_t side) {
  size_t size = (size_t)((side + 2) * (side + 2));
  grid *g = calloc(1, sizeof *g + 5 * size * sizeof(double));
  if (!g) return NULL;
  g->side = side;
  g->stride = side + 2;
  g->own = g->numbers;
  g->east = g->own + size;
  g->south = g->east + size;
  g->b = g->south + size;
  g->x = g->b + size;
  return g;
}

/* The sums of the fine entries would conduct twice too well, as the centres are twice as far apart.
 */
static void coarsen(const grid *fine, const grid *coarse) {
  for (int64_t i = 0; i < fine->side; i++)
    for (int64_t j = 0; j < fine->side; j++) {
      int64_t f = at(fine, i, j), c = at(coarse, i / 2, j / 2);
      coarse->own[c] +=
          fine->own[f] / 2 + (j % 2 ? 0 : fine->east[f]) + (i % 2 ? 0 : fine->south[f]);
      coarse->east[c] += j % 2 ? fine->east[f] / 2 : 0;
      coarse->south[c] += i % 2 ? fine->south[f] / 2 : 0;
    }
}

grid *multigrid_create(const ad_system *system, int64_t side) {
  grid *finest = make_grid(side), *g = finest;
  for (int64_t cell = 0; g && cell < system->n; cell++) {
    int64_t c = at(g, cell / side, cell % side);
    for (int64_t k = system->offsets[cell]; k < system->offsets[cell + 1]; k++) {
      if (system->columns[k] == cell) g->own[c] += system->numbers[k];
      if (system->columns[k] == cell + 1) g->east[c] += system->numbers[k];
      if (system->columns[k] == cell + side) g->south[c] += system->numbers[k];
    }
  }
  for (; g && g->side > 1; g = g->coarser) {
    g->coarser = make_grid((g->side + 1) / 2);
    if (g->coarser) coarsen(g, g->coarser);
  }
  if (!g) multigrid_destroy(finest);
  return g ? finest : NULL;
}

void multigrid_destroy(grid *finest) {
  for (grid *g = finest, *next; g; g = next) {
    next = g->coarser;
    free(g);
  }
}

/* A cell's right-hand side, less what its neighbours contribute. */
static inline double rest_of(const grid *g, int64_t c) {
  int64_t up = c - g->stride;
  return g->b[c] - g->east[c] * g->x[c + 1] - g->east[c - 1] * g->x[c - 1] -
         g->south[c] * g->x[c + g->stride] - g->south[up] * g->x[up];
}

static void relax(const grid *g, int colour) {
  for (int64_t i = 0; i < g->side; i++)
    for (int64_t c = at(g, i, (i + colour) % 2); c < at(g, i, g->side); c += 2)
      g->x[c] = rest_of(g, c) / g->own[c];
}

/* The smoothing after the correction mirrors that before it, which keeps the cycle symmetric.
 * NOLINTNEXTLINE(misc-no-recursion): each grid is half as wide as the last. */
static void cycle(const grid *g) {
  const grid *coarse = g->coarser;
  memset(g->x, 0, (size_t)(g->stride * g->stride) * sizeof *g->x);
  relax(g, 0);
  if (!coarse) return;
  relax(g, 1);
  memset(coarse->b, 0, (size_t)(coarse->stride * coarse->stride) * sizeof *coarse->b);
  for (int64_t i = 0; i < g->side; i++)
    for (int64_t j = i % 2; j < g->side; j += 2) { /* the other colour has no residual */
      int64_t c = at(g, i, j);
      coarse->b[at(coarse, i / 2, j / 2)] += rest_of(g, c) - g->own[c] * g->x[c];
    }
  cycle(coarse);
  for (int64_t i = 0; i < g->side; i++)
    for (int64_t j = 0; j < g->side; j++) g->x[at(g, i, j)] += coarse->x[at(coarse, i / 2, j / 2)];
  relax(g, 1);
  relax(g, 0);
}

void multigrid_cycle(const grid *finest, const double *r, double *z) {
  int64_t side = finest->side;
  size_t row = (size_t)side * sizeof *r;
  for (int64_t i = 0; i < side; i++) memcpy(finest->b + at(finest, i, 0), r + i * side, row);
  cycle(finest);
  for (int64_t i = 0; i < side; i++) memcpy(z + i * side, finest->x + at(finest, i, 0), row);
}
