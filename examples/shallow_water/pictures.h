/* Pictures of a design, drawn by gnuplot. */
#ifndef SHALLOW_WATER_PICTURES_H
#define SHALLOW_WATER_PICTURES_H

#include "coast.h"

/* Writes two surveys to shallow_water.txt, and draws them in shallow_water.png, in the current
 * folder. Returns null, or what went wrong. */
const char *draw_pictures(const model *m, const double *before, const double *after);

#endif
