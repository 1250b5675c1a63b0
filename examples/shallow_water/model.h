/* A long wave runs up a channel to a sea wall, by the nonlinear shallow-water equations.
 *
 * Columns run from the open sea to the wall, and rows along the shore. Units are metres and
 * seconds. */
#ifndef SHALLOW_WATER_MODEL_H
#define SHALLOW_WATER_MODEL_H

#include <math.h>
#include <stdint.h>

typedef struct model {
  int64_t rows, columns; /* of the whole grid */
  int64_t first, owned;  /* this process's band of rows */
  double spacing;        /* the side of a cell */
  double deepest;        /* a bound on the depth, which sets the time step */
  double duration;
  double wave_height, wave_duration; /* of the hump that comes in from the sea */
} model;

static const double gravity = 9.81;

static inline int64_t model_steps(const model *m) {
  const double courant = 0.65; /* the scheme is stable below 1 / sqrt(2) */
  return (int64_t)ceil(m->duration * sqrt(gravity * m->deepest) / (courant * m->spacing));
}

#endif
