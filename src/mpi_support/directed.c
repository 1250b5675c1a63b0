/* See directed.h. A transfer sees only the bases of an array. */
#include "mpi_support/directed.h"

#include <math.h>
#include <string.h>

#include "arrays/directed.h"
#include "mpi_support/transfer.h"

bool adf_part_is_directed(ad_tape *tape, const ad_detail_part *part) {
  if (!adf_has_directed(tape)) return false;
  if (part->kind != AD_DETAIL_PART_SCALARS) return adf_is_directed_array(part->array);
  return adf_directed_tape_among(part->count, part->scalars) != NULL;
}

static ad_status reverse_copy(ad_tape *tape, const void *count, double *from, const double *to) {
  (void)tape;
  memcpy(from, to, (size_t) * (const int64_t *)count * sizeof *from);
  return AD_OK;
}

/* The destination carries any error. */
static ad_status copy(ad_tape *tape, const char *caller, int64_t count, ad_detail_part from,
                      ad_detail_part to) {
  double *numbers = adf_take(&tape->pool, (size_t)count, 2 * sizeof *numbers);
  adf_transfer transfer = {.from = &from,
                           .to = &to,
                           .values = numbers,
                           .tangents = numbers ? numbers + count : NULL,
                           .reverse = reverse_copy,
                           .note = &count,
                           .note_bytes = sizeof count};
  transfer.status = numbers ? adf_part_read(tape, caller, &from, count, numbers, numbers + count,
                                            &transfer.flavour)
                            : adf_note(tape, AD_ERROR_MEMORY);
  const ad_status status = adf_transfer_write(tape, caller, &transfer);
  adf_give(&tape->pool, numbers);
  return status;
}

static ad_detail_part scalars(int64_t count, const ad_real *x) {
  return (ad_detail_part){.kind = AD_DETAIL_PART_SCALARS, .count = count, .scalars = (ad_real *)x};
}

static ad_detail_part slopes_of(ad_detail_part part) {
  part.array = ad_array_slope(part.array);
  return part;
}

void adf_part_split(ad_tape *tape, const char *caller, const ad_detail_part *part, int64_t count,
                    ad_real *both) {
  for (int64_t k = 0; k < count && part->kind == AD_DETAIL_PART_SCALARS; k++) {
    const adf_pair pair = adf_split(tape, part->scalars[k]);
    both[k] = pair.base;
    both[count + k] = pair.slope;
  }
  if (part->kind == AD_DETAIL_PART_SCALARS) return;
  const ad_detail_part slopes = slopes_of(*part);
  copy(tape, caller, count, *part, scalars(count, both));
  copy(tape, caller, count, slopes, scalars(count, both + count));
  ad_array_release(slopes.array);
}

ad_status adf_part_join(ad_tape *tape, const char *caller, const ad_real *both, int64_t count,
                        const ad_detail_part *part) {
  ad_status status = AD_OK;
  adf_direct_tape(tape);
  for (int64_t k = 0; k < count && part->kind == AD_DETAIL_PART_SCALARS; k++) {
    part->scalars[k] = adf_join(tape, &(adf_pair){both[k], both[count + k], true});
    if (status == AD_OK) status = adf_error_status(part->scalars[k].id);
  }
  if (part->kind == AD_DETAIL_PART_SCALARS) return status;

  /* The new version of the bases has no slopes, and the old one lets go of its own. So those can
   * then be written in place. */
  const ad_detail_part slopes = slopes_of(*part);
  status = copy(tape, caller, count, scalars(count, both), *part);
  if (status == AD_OK) status = copy(tape, caller, count, scalars(count, both + count), slopes);
  if (status == AD_OK) status = adf_direct_array(part->array, slopes.array);
  if (status != AD_OK)
    adf_transfer_write(tape, caller, &(adf_transfer){.to = part, .status = status});
  ad_array_release(slopes.array);
  return status;
}
