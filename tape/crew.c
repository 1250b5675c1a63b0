/* Lends crews of lanes to loops. */
#include "tape/crew.h"

static adf_crew *idle_crew(ad_tape *tape) {
  adf_crew **link = &tape->crews;
  while (*link && (*link)->busy) link = &(*link)->next;
  if (*link) return *link;
  *link = adf_take(&tape->pool, 1, sizeof **link);
  if (*link) **link = (adf_crew){0};
  return *link;
}

static ad_status hire(ad_tape *tape, int tiles, adf_crew **hired) {
  adf_crew *crew = idle_crew(tape);
  if (!crew) return adf_note(tape, AD_ERROR_MEMORY);
  for (; crew->lane_count < tiles; crew->lane_count++) {
    ad_status status = adf_lane_add(tape, &crew->lanes[crew->lane_count]);
    if (status != AD_OK) return status;
    crew->lanes[crew->lane_count]->role = ADF_TILE_LANE;
  }
  /* The second level is for threads that catch up, so that the tiles have the first alone. */
  ad_status status = adf_take_levels(tape, 2, &crew->level);
  crew->busy = status == AD_OK;
  if (crew->busy) *hired = crew;
  return status;
}

ad_status adf_crew_hire(ad_tape *tape, int tiles, adf_crew **crew) {
  /* Lanes' numbers order their additions, so the caller's own always comes first. */
  adf_lane *own = NULL;
  ad_status status = adf_lane_of_thread(tape, &own);
  if (status != AD_OK) return status;
  pthread_mutex_lock(&tape->lock);
  status = hire(tape, tiles, crew);
  pthread_mutex_unlock(&tape->lock);
  return status;
}

void adf_crew_begin_tile(const adf_crew *crew, int tile) {
  if (crew) adf_lane_move(crew->lanes[tile], crew->level);
  adf_enter_loop(crew ? crew->lanes[tile] : NULL);
}

void adf_crew_dismiss(ad_tape *tape, int tiles, adf_crew *crew) {
  for (int tile = 0; tile < tiles; tile++) adf_lane_seal(crew->lanes[tile]);
  pthread_mutex_lock(&tape->lock);
  crew->busy = false;
  pthread_mutex_unlock(&tape->lock);
}

void adf_crews_free(ad_tape *tape) {
  for (adf_crew *crew = tape->crews, *next; crew; crew = next) {
    next = crew->next;
    adf_give(&tape->pool, crew);
  }
}
