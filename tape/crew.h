/* The lanes of a loop's tiles. They record side by side at one fresh level, and none belongs to a
 * thread, so the order of addition in the sweep depends on the tiles alone. */
#ifndef ADFOLD_TAPE_CREW_H
#define ADFOLD_TAPE_CREW_H

#include "tape/lane.h"

enum { ADF_CREW_LANES = 64 };

/* A tape keeps its crews, and has as many as it ever had loops running at once. */
typedef struct adf_crew {
  struct adf_crew *next;
  bool busy;
  int lane_count;
  uint32_t level;
  adf_lane *lanes[ADF_CREW_LANES];
} adf_crew;

/* Finds an idle crew with at least `tiles` lanes, for one loop. */
ad_status adf_crew_hire(ad_tape *tape, int tiles, adf_crew **crew);

/* adf_enter_loop with a tile's lane, or with none if the crew is null. */
void adf_crew_begin_tile(const adf_crew *crew, int tile);

/* Ends the loop, once all of its tiles have ended. */
void adf_crew_dismiss(ad_tape *tape, int tiles, adf_crew *crew);

void adf_crews_free(ad_tape *tape);

#endif
