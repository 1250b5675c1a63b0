/* See rounds.h. */
#include "mpi/rounds.h"

/* Values below which a second message costs more than it saves. */
enum { SHORTEST_HALVED = 2048 };

/* Returns false if this rank drops out. */
static bool add_round(adf_mpi_rounds *rounds, int rank, int peer, int width, bool may_halve) {
  adf_mpi_slice all = rounds->result;
  bool halves = may_halve && all.count >= SHORTEST_HALVED, is_lower = rank < peer;
  adf_mpi_slice low = {all.begin, halves ? all.count / width / 2 * width : all.count};
  adf_mpi_slice high = {all.begin + low.count, all.count - low.count};
  rounds->result = is_lower ? low : high;
  rounds->at[rounds->count++] = (adf_mpi_round){.peer = peer,
                                                .is_lower = is_lower,
                                                .keeps = is_lower || halves,
                                                .gives = !is_lower || halves,
                                                .kept = rounds->result,
                                                .given = is_lower ? high : low};
  return is_lower || halves;
}

void adf_mpi_plan_rounds(adf_mpi_rounds *rounds, int rank, int size, int64_t elements, int width) {
  rounds->count = 0;
  rounds->result = (adf_mpi_slice){0, elements * width};

  /* The first ranks pair off, which leaves a power of two. */
  int places = 1 << (31 - __builtin_clz((unsigned)size)), pairs = size - places;
  if (rank < 2 * pairs && !add_round(rounds, rank, rank ^ 1, width, false)) return;
  int place = rank < 2 * pairs ? rank / 2 : rank - pairs;
  for (int distance = 1; distance < places; distance *= 2) {
    int other = place ^ distance;
    if (!add_round(rounds, rank, other < pairs ? 2 * other : other + pairs, width, true)) return;
  }
}
