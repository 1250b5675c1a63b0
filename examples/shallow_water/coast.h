/* The design problem. A bank out at sea focuses the wave on one stretch of the wall. Nearer the
 * shore the bed may be raised or dredged, by a lattice of smooth mounds whose heights are the
 * design.
 */
#ifndef SHALLOW_WATER_COAST_H
#define SHALLOW_WATER_COAST_H

#include "model.h"
#include "team.h"

enum { MOUND_ROWS = 16, MOUND_COLUMNS = 7, MOUNDS = MOUND_ROWS * MOUND_COLUMNS };
static const double mound_limit = 7; /* metres, up or down */

typedef struct {
  struct model model;
  ad_tape *tape;
  double softness;  /* the cost takes a logsumexp on this scale, or the exact max if it is 0 */
  double largest;   /* the largest height along the shore, in the last run */
  ad_status status; /* of the last run; the tape has the message */
} coast;

/* The grid has this many rows along the shore, and at least one for each member of the team. */
coast coast_on_grid(int64_t rows, team members, ad_tape *tape);

/* An ad_objective of a coast: the largest height of the water along the shore, and a small price
 * for the sand that is moved. NaN on failure. */
double coast_cost(int64_t n, const double *mounds, double *gradient, void *data);

typedef enum { MAP_DEPTH, MAP_HIGHEST, MAP_SENSITIVITY, MAPS } coast_map;

/* Fills maps of the whole grid, one after the other. The sensitivity is the derivative of the
 * largest height by the level of each cell's bed. The maps must start as zeros. */
ad_status coast_survey(coast *c, const double *mounds, double *maps);

#endif
