/* See schedule.h. */
#include "drivers/checkpoint/schedule.h"

#include <math.h>
#include <stddef.h>

void adf_checkpoints_push(adf_checkpoints *schedule, adf_checkpoint *checkpoint) {
  checkpoint->previous = schedule->latest;
  checkpoint->level = schedule->latest ? 0 : INT64_MAX;
  schedule->latest = checkpoint;
  schedule->count++;
}

static adf_checkpoint *unlink_at(adf_checkpoints *schedule, adf_checkpoint **link) {
  adf_checkpoint *taken = *link;
  *link = taken->previous;
  taken->previous = NULL;
  if (schedule->promoted == taken) schedule->promoted = NULL;
  schedule->count--;
  return taken;
}

adf_checkpoint *adf_checkpoints_pop(adf_checkpoints *schedule) {
  return unlink_at(schedule, &schedule->latest);
}

/* A checkpoint is dispensable if a later one has a higher level. Nothing is promoted while any is,
 * so they all lie just below the one that was promoted last. */
adf_checkpoint *adf_checkpoints_place(adf_checkpoints *schedule, adf_checkpoint *checkpoint) {
  adf_checkpoints_push(schedule, checkpoint);
  if (schedule->count - 1 <= schedule->slots) return NULL;
  adf_checkpoint *promoted = schedule->promoted;
  if (!promoted || promoted->previous->level >= promoted->level) {
    promoted = schedule->promoted = checkpoint;
    promoted->level = promoted->previous->level + 1;
  }
  return unlink_at(schedule, &promoted->previous);
}

adf_checkpoint *adf_checkpoints_thin(adf_checkpoints *schedule) {
  adf_checkpoint *list = NULL;
  for (adf_checkpoint *kept = schedule->latest; kept->previous && kept->previous->previous;
       kept = kept->previous) {
    adf_checkpoint *taken = unlink_at(schedule, &kept->previous);
    taken->previous = list;
    list = taken;
  }
  return list;
}

/* With s checkpoints and r repetitions, B(s, r) = C(s + r, s) steps can be reversed. For the least
 * r that reaches the length, advancing min(B(s, r - 1), length - B(s - 1, r - 1)) is optimal. */
int64_t adf_checkpoints_next(const adf_checkpoints *schedule, int64_t last) {
  int64_t first = schedule->latest->step;
  double s = (double)(schedule->slots - schedule->count + 1), length = (double)(last + 1 - first);
  if (s <= 1) return last;
  double r = 1, reach = 1; /* B(s, r - 1) */
  while (reach * (s + r) / r < length) {
    reach = reach * (s + r) / r;
    r++;
  }
  return first + (int64_t)fmax(1, fmin(reach, length - reach * s / (s + r - 1)));
}
