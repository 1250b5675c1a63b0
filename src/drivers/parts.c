/* See parts.h. */
#include "drivers/parts.h"

#include "arrays/directed.h"

bool adf_is_sound_buffer(ad_buffer buffer) {
  const int pointers = (buffer.scalars != NULL) + (buffer.arrays != NULL) + (buffer.bytes != NULL);
  return buffer.count == 0 ||
         (buffer.count > 0 && buffer.count <= ADF_MAX_ELEMENTS && pointers == 1);
}

ad_tape *adf_directed_tape_of_buffers(ad_tape *tape, int64_t count, const ad_buffer *buffers) {
  ad_tape *found = NULL;
  for (int64_t k = 0; k < count && buffers; k++) {
    const ad_buffer b = buffers[k];
    if (!adf_is_sound_buffer(b)) return NULL;
    if (b.scalars && !found) found = adf_directed_tape_among(b.count, b.scalars);
    for (int64_t j = 0; b.arrays && j < b.count && !found && adf_has_directed(tape); j++)
      if (adf_is_directed_array(b.arrays[j])) found = tape;
  }
  return found;
}

static void keep_failure(ad_status *status, ad_status other) {
  if (*status == AD_OK) *status = other;
}

ad_buffer adf_buffer_like(ad_tape *tape, ad_buffer like, ad_status *status) {
  ad_buffer room = {.count = like.count};
  if (like.scalars) room.scalars = adf_take(&tape->pool, (size_t)like.count, sizeof(ad_real));
  if (like.arrays) room.arrays = adf_take(&tape->pool, (size_t)like.count, sizeof(ad_array));
  if (room.scalars || room.arrays) return room;
  if (like.scalars || like.arrays) keep_failure(status, adf_note(tape, AD_ERROR_MEMORY));
  return (ad_buffer){0};
}

ad_buffer adf_part_of_buffer(ad_tape *tape, ad_buffer buffer, adf_part_kind kind,
                             ad_status *status) {
  if (buffer.bytes && kind == ADF_BASES) return buffer;
  const ad_buffer part = adf_buffer_like(tape, buffer, status);
  for (int64_t k = 0; part.scalars && k < part.count; k++) {
    const adf_pair pair = adf_split(tape, buffer.scalars[k]);
    part.scalars[k] = kind == ADF_BASES ? pair.base : pair.slope;
    keep_failure(status, adf_error_status(pair.base.id));
  }
  for (int64_t k = 0; part.arrays && k < part.count; k++) {
    part.arrays[k] = (kind == ADF_BASES ? ad_array_undirected : ad_array_slope)(buffer.arrays[k]);
    keep_failure(status, adf_error_status(part.arrays[k].id));
  }
  return part;
}

ad_buffer adf_buffer_of_parts(ad_tape *tape, ad_buffer bases, ad_buffer slopes, ad_status *status) {
  if (bases.bytes) return bases;
  const ad_buffer whole = adf_buffer_like(tape, bases, status);
  adf_direct_tape(tape);
  for (int64_t k = 0; whole.scalars && k < whole.count; k++) {
    whole.scalars[k] =
        adf_join_as_pair(tape, &(adf_pair){bases.scalars[k], slopes.scalars[k], true});
    keep_failure(status, adf_error_status(whole.scalars[k].id));
  }
  for (int64_t k = 0; whole.arrays && k < whole.count; k++) {
    whole.arrays[k] = ad_array_copy(bases.arrays[k]);
    keep_failure(status, adf_direct_array(whole.arrays[k], slopes.arrays[k]));
  }
  return whole;
}

void adf_release_buffer(ad_tape *tape, ad_buffer buffer) {
  for (int64_t k = 0; buffer.arrays && k < buffer.count; k++) ad_array_release(buffer.arrays[k]);
  adf_free_buffer(tape, buffer);
}

void adf_free_buffer(ad_tape *tape, ad_buffer buffer) {
  adf_give(&tape->pool, buffer.scalars);
  adf_give(&tape->pool, buffer.arrays);
}
