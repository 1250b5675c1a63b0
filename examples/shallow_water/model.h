/* A long wave runs up a channel to a sea wall, by the nonlinear shallow-water equations.
 *
 * Columns run from the open sea to the wall, and rows along the shore. Units are metres and
 * seconds. */
#ifndef SHALLOW_WATER_MODEL_H
#define SHALLOW_WATER_MODEL_H

#include <adfold/adfold.h>

typedef struct {
  int64_t rows, columns; /* of the whole grid */
  int64_t first, owned;  /* this process's band of rows */
  double spacing;        /* the side of a cell */
  double deepest;        /* a bound on the depth, which sets the time step */
  double duration;
  double wave_height, wave_duration; /* of the hump that comes in from the sea */
} model;

int64_t model_steps(const model *m);

/* Runs the wave over a bed, whose depths cover the band and a halo cell all round. Gives the
 * greatest height that the water reaches in each own cell of the last `watched` columns. `m` must
 * last until the last sweep. */
ad_array model_highest_water(const model *m, ad_tape *tape, ad_array depth, int64_t watched);

#endif
