/* Records external functions. */
#include "tape/entry.h"

#include <adfold/detail/strong.h>

#include "tape/base/threads.h"
#include "tape/origins/origins.h"

ad_status adf_entry_create(ad_tape *tape, const ad_external *function, void *data,
                           int64_t input_count, adf_entry **entry) {
  adf_lane *lane = NULL;
  ad_status status = adf_check_open(tape, function->name);
  if (status == AD_OK) status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK) return status;
  if (lane->role == ADF_SCRATCH_LANE && !(function->flags & AD_EXTERNAL_THREAD_SAFE))
    return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                    "%s is not thread-safe, but the body of ad_parallel_reduce is swept on the "
                    "loop's threads; call it before the loop, or in ad_parallel_for",
                    function->name);

  size_t inputs = (size_t)input_count, tiles = (size_t)adf_pieces(input_count, ADF_ENTRY_TILE);
  adf_entry made = {.function = *function, .data = data, .lane = lane, .input_count = input_count};
  made.scales = adf_lane_allocate(lane, inputs, sizeof *made.scales);
  made.indices = adf_lane_allocate(lane, inputs, sizeof *made.indices);
  made.spans = adf_lane_allocate(lane, tiles, sizeof *made.spans);
  *entry = adf_lane_allocate(lane, 1, sizeof made);
  if (!*entry || !made.scales || !made.indices || !made.spans)
    return adf_note(tape, AD_ERROR_MEMORY);
  **entry = made;
  return AD_OK;
}

static adf_span span_of(int64_t count, const uint32_t *indices, const double *scales) {
  adf_span span = {UINT32_MAX, 0, false, false};
  for (int64_t k = 0; k < count; k++) {
    if (scales[k] == 0) continue;
    if (indices[k] < span.lowest) span.lowest = indices[k];
    if (indices[k] > span.highest) span.highest = indices[k];
  }
  return span;
}

/* An array of inputs, or of another entry's outputs, is a run. */
static bool is_run(int64_t count, const ad_real *x) {
  for (int64_t k = 0; k < count; k++)
    if ((x[k].id ^ (x[0].id + (uint64_t)k * AD_DETAIL_ID_STEP)) > AD_DETAIL_DERIVED ||
        ad_detail_bits(x[k].scale) != ad_detail_bits(1))
      return false;
  return count > 0 && x[0].id != 0;
}

static adf_span bind_run(int64_t count, uint32_t first, uint32_t *indices, double *scales) {
  for (int64_t k = 0; k < count; k++) {
    indices[k] = first + (uint32_t)k;
    scales[k] = 1;
  }
  return (adf_span){first, first + (uint32_t)count - 1, true, true};
}

void adf_entry_bind(adf_entry *entry, int64_t tile, const ad_real *x, const double *partials) {
  const ad_tape *tape = entry->lane->front.tape;
  int64_t first = tile * ADF_ENTRY_TILE;
  int64_t count = adf_lesser(ADF_ENTRY_TILE, entry->input_count - first);
  uint32_t *indices = entry->indices + first, last = 0;
  double *scales = entry->scales + first;
  bool local = entry->lane->role == ADF_SCRATCH_LANE, is_in_order = count > 0 && !local;
  if (!local && !partials && !tape->trace && is_run(count, x)) {
    entry->spans[tile] = bind_run(count, (uint32_t)adf_index_of(tape, x[0].id), indices, scales);
    return;
  }
  for (int64_t k = 0; k < count; k++) {
    uint32_t index = (uint32_t)adf_index_of(tape, x[k].id);
    double scale = x[k].id == 0 ? 0
                   : partials   ? ad_detail_strong(x[k].scale, partials[k])
                                : x[k].scale;
    if (AD_DETAIL_UNLIKELY(scale == 0 || index < last)) is_in_order = false;
    indices[k] = last = index;
    scales[k] = scale;
  }
  for (int64_t k = 0; k < count && local && entry->failure == AD_OK; k++)
    if (scales[k] != 0) entry->failure = adf_lane_admit(entry->lane, x[k].id, &indices[k]);
  entry->spans[tile] =
      is_in_order ? (adf_span){indices[0], last, true, false} : span_of(count, indices, scales);
  if (tape->trace) adf_trace_bind(entry, first, count, x);
}

void adf_entry_bind_all(adf_entry *entry, const ad_real *x) {
  int64_t tiles = adf_pieces(entry->input_count, ADF_ENTRY_TILE);
  int threads = adf_threads(entry->lane->front.tape, entry->input_count / ADF_GRAIN);
  for (int64_t tile = 0; tile < tiles && threads == 1; tile++)
    adf_entry_bind(entry, tile, x + tile * ADF_ENTRY_TILE, NULL);
  if (threads == 1) return;
#pragma omp parallel for num_threads(threads)
  for (int64_t tile = 0; tile < tiles; tile++)
    adf_entry_bind(entry, tile, x + tile * ADF_ENTRY_TILE, NULL);
}

/* Levels only rise within a block, so to admit an id admits those before it there. */
static bool is_admitted_with_next(const adf_entry *entry, int64_t k) {
  if (k + 1 == entry->input_count || entry->scales[k + 1] == 0) return false;
  uint32_t index = entry->indices[k], next = entry->indices[k + 1];
  return next >= index && next / ADF_BLOCK_IDS == index / ADF_BLOCK_IDS;
}

/* In a tile that is in order: the last input that lies in the block of input k. Else k. */
static int64_t last_in_block(const adf_entry *entry, int64_t k) {
  int64_t tile = k / ADF_ENTRY_TILE;
  if (!entry->spans[tile].is_in_order) return k;
  uint32_t block = entry->indices[k] / ADF_BLOCK_IDS;
  for (int64_t beyond = adf_lesser((tile + 1) * ADF_ENTRY_TILE, entry->input_count), step = 1;
       beyond - k > 1; step *= 2) {
    int64_t tried = k + adf_lesser(step, (beyond - k) / 2);
    if (entry->indices[tried] / ADF_BLOCK_IDS == block)
      k = tried;
    else
      beyond = tried;
  }
  return k;
}

/* A thread-safe entry is swept with its lane, like a statement. Any other has a level to itself,
 * above all that came before it, so it may touch any adjoint. In a tile's lane that level would
 * depend on timing, so there it stays in place, and the sweep takes the tiles one at a time. */
static ad_status find_level(adf_entry *entry) {
  adf_lane *lane = entry->lane;
  if (lane->role == ADF_SCRATCH_LANE) return entry->failure;
  entry->exclusive = !adf_is_thread_safe(entry) && lane->role == ADF_THREAD_LANE;
  if (entry->exclusive) return adf_lane_rise_above_all(lane);
  ad_status status = AD_OK;
  uint32_t index;
  for (int64_t k = 0; k < entry->input_count && status == AD_OK; k++) {
    k = last_in_block(entry, k);
    if (entry->scales[k] != 0 && !is_admitted_with_next(entry, k))
      status = adf_lane_admit(lane, adf_variable_id(lane->front.tape, entry->indices[k]), &index);
  }
  return status;
}

ad_status adf_entry_commit(adf_entry *entry, int64_t output_count) {
  entry->output_count = output_count;
  ad_status status = find_level(entry);
  if (status == AD_OK) status = adf_lane_append(entry->lane, entry);
  if (status == AD_OK && entry->lane->front.tape->trace) adf_trace_commit(entry);
  return status;
}
