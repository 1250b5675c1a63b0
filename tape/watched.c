/* ad_watch, and the list of its results. */
#include "tape/watched.h"

#include <string.h>

#include "tape/mode.h"

enum { FIRST_CAPACITY = 32 };

static bool add_to_list(ad_tape *tape, uint64_t index) {
  adf_watched *watched = &tape->watched;
  pthread_mutex_lock(&tape->lock);
  if (watched->count == watched->capacity) {
    size_t capacity = 2 * watched->capacity + FIRST_CAPACITY;
    uint32_t *indices = adf_grow(&tape->pool, watched->indices, capacity, sizeof *indices);
    if (indices) watched->indices = indices, watched->capacity = capacity;
  }
  bool has_room = watched->count < watched->capacity;
  if (has_room) watched->indices[watched->count++] = (uint32_t)index;
  pthread_mutex_unlock(&tape->lock);
  return has_room;
}

ad_real ad_watch(ad_real x) {
  if (!adf_is_variable(x.id) && adf_kind(x.id) != AD_DETAIL_KIND_LOCAL) return x;
  if (x.id & AD_DETAIL_DERIVED) x = (ad_real){x.value, 1, ad_detail_record(x.id, x.scale, x.id, 0)};
  ad_tape *tape = adf_is_variable(x.id) ? adf_mode_of(x.id).tape : NULL;
  if (!tape || adf_is_input(tape, adf_index_of(tape, x.id))) return x;
  if (add_to_list(tape, adf_index_of(tape, x.id))) return x;
  return adf_error_value(x.value, adf_note(tape, AD_ERROR_MEMORY));
}

ad_status adf_watched_fix(ad_tape *tape) {
  adf_watched *watched = &tape->watched;
  adf_give(&tape->pool, watched->bits);
  watched->bits = adf_take(&tape->pool, tape->id_count / 8, 1);
  if (!watched->bits) return adf_note(tape, AD_ERROR_MEMORY);
  memset(watched->bits, 0, tape->id_count / 8);
  for (size_t k = 0; k < watched->count; k++)
    watched->bits[watched->indices[k] / 8] |= (uint8_t)(1 << watched->indices[k] % 8);
  return AD_OK;
}

void adf_watched_clear(ad_tape *tape) {
  adf_give(&tape->pool, tape->watched.indices);
  adf_give(&tape->pool, tape->watched.bits);
  tape->watched = (adf_watched){0};
}
