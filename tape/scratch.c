/* Records batches of terms. */
#include "tape/scratch.h"

#include <inttypes.h>
#include <string.h>

#include "tape/base/threads.h"

enum { FIRST_CAPACITY = 160, FIRST_SLOTS = 16, MOST_SLOTS = ADF_OUTER / ADF_BLOCK_IDS };

/* A thread takes a region of local numbers at a time. A batch needs at most a quarter of one. */
enum { REGION_BITS = 33, REGIONS = 1 << (59 - REGION_BITS) };
static __thread uint64_t next_local_id;

static uint64_t first_id_of_batch(uint64_t next_id) {
  static _Atomic uint64_t regions;
  if (next_id != 0 && (adf_serial(next_id) >> (REGION_BITS - 1) & 1) == 0) return next_id;
  return adf_id(AD_DETAIL_KIND_LOCAL, atomic_fetch_add(&regions, 1) % REGIONS << REGION_BITS);
}

static adf_pool *pool_of(const adf_scratch *scratch) { return &scratch->lane.front.tape->pool; }

static void *take_zeros(const adf_scratch *scratch, size_t count, size_t size) {
  void *memory = adf_take(pool_of(scratch), count, size);
  return memory ? memset(memory, 0, count * size) : NULL;
}

static void begin_batch(adf_scratch *scratch, uint64_t next_id) {
  adf_lane *lane = &scratch->lane;
  uint64_t id = first_id_of_batch(next_id);
  lane->front.next_id = scratch->batch_id = id;
  lane->front.end_id = id + scratch->capacity * AD_DETAIL_ID_STEP;
  lane->front.next_statement = (char *)scratch->statements;
  adf_scratch_reach_from(scratch, id);
}

/* Where a block's slot stands in the hash table, or would. */
static uint32_t *place_of(const adf_scratch *scratch, uint32_t block) {
  uint32_t size = 2 * scratch->slot_capacity;
  uint32_t place = (uint32_t)((uint64_t)(block * UINT32_C(0x9E3779B1)) * size >> 32);
  while (scratch->slots[place] != 0 && scratch->blocks[scratch->slots[place] - 1] != block)
    place = (place + 1) & (size - 1);
  return &scratch->slots[place];
}

static bool grow_slots(adf_scratch *scratch) {
  adf_pool *pool = pool_of(scratch);
  uint32_t used = scratch->slot_count, capacity = used ? 2 * used : FIRST_SLOTS;
  for (int channel = 0; channel < scratch->channel_count; channel++) {
    uint8_t *additions = adf_grow(pool, scratch->channels[channel].additions, capacity, 1);
    if (!additions) return false;
    memset(additions + used, 0, capacity - used);
    scratch->channels[channel].additions = additions;
    adf_shadows *shadows = &scratch->channels[channel].shadows;
    adf_shadow **by_block = adf_grow(pool, shadows->by_block, capacity, sizeof(adf_shadow *));
    if (!by_block) return false;
    memset(by_block + used, 0, (capacity - used) * sizeof(adf_shadow *));
    shadows->by_block = by_block;
  }
  uint32_t *blocks = adf_grow(pool, scratch->blocks, capacity, sizeof *blocks);
  if (!blocks) return false;
  scratch->blocks = blocks;
  uint32_t *slots = take_zeros(scratch, 2 * (size_t)capacity, sizeof *slots);
  if (!slots) return false;
  adf_give(pool, scratch->slots);
  scratch->slots = slots;
  scratch->slot_capacity = capacity;
  for (uint32_t slot = 0; slot < used; slot++) *place_of(scratch, blocks[slot]) = slot + 1;
  return true;
}

adf_scratch *adf_scratch_create(ad_tape *tape, int channels) {
  size_t bytes = sizeof(adf_scratch) + (size_t)channels * sizeof(adf_channel);
  adf_scratch *scratch = adf_take(&tape->pool, 1, bytes);
  if (!scratch) return NULL;
  memset(scratch, 0, bytes);
  adf_lane_init(&scratch->lane, tape, ADF_SCRATCH_LANE);
  scratch->lane.front.window_span = (uint64_t)ADF_OUTER * AD_DETAIL_ID_STEP;
  scratch->channel_count = channels;
  for (int channel = 0; channel < channels; channel++)
    scratch->channels[channel].shadows.pool = &tape->pool;
  begin_batch(scratch, next_local_id);
  if (grow_slots(scratch)) return scratch;
  adf_scratch_destroy(scratch);
  return NULL;
}

void adf_scratch_destroy(adf_scratch *scratch) {
  if (!scratch) return;
  next_local_id = scratch->lane.front.next_id;
  adf_pool *pool = pool_of(scratch);
  for (int channel = 0; channel < scratch->channel_count; channel++) {
    adf_shadows_free(&scratch->channels[channel].shadows);
    adf_give(pool, scratch->channels[channel].additions);
    adf_give(pool, scratch->channels[channel].strays);
  }
  adf_lane_free_segments(&scratch->lane);
  void *owned[] = {scratch->statements, scratch->adjoints, scratch->blocks, scratch->slots,
                   scratch};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(pool, owned[k]);
}

void adf_scratch_end_batch(adf_scratch *scratch) {
  uint64_t next_id = scratch->lane.front.next_id;
  if (scratch->lane.chunks) {
    scratch->lane.front.end_id = next_id;
    scratch->sweeping = true; /* destructors are callbacks too */
    adf_lane_release(&scratch->lane);
    scratch->sweeping = false;
  }
  begin_batch(scratch, next_id);
}

static ad_status refuse_size(const adf_scratch *scratch) {
  return adf_fail(scratch->lane.front.tape, AD_ERROR_LIMIT,
                  "ad_parallel_reduce: one call of the body may make, and the loop may read, at "
                  "most %" PRIu32 " variables; split the loop",
                  ADF_OUTER);
}

ad_status adf_scratch_slot(adf_scratch *scratch, uint32_t block, uint32_t *slot) {
  uint32_t *place = place_of(scratch, block);
  if (*place == 0) {
    if (scratch->slot_count == scratch->slot_capacity) {
      if (scratch->slot_count == MOST_SLOTS) return refuse_size(scratch);
      if (!grow_slots(scratch)) return adf_note(scratch->lane.front.tape, AD_ERROR_MEMORY);
      place = place_of(scratch, block);
    }
    scratch->blocks[scratch->slot_count] = block;
    *place = ++scratch->slot_count;
  }
  *slot = *place - 1;
  return AD_OK;
}

ad_status adf_scratch_admit(adf_scratch *scratch, uint64_t id, uint32_t *index) {
  const uint64_t first = adf_first_of_block(id);
  const uint64_t block = adf_index_of(scratch->lane.front.tape, id) / ADF_BLOCK_IDS;
  uint32_t slot = 0;
  ad_status status = adf_scratch_slot(scratch, (uint32_t)block, &slot);
  if (status != AD_OK) return status;
  const uint32_t first_index = ADF_OUTER + slot * ADF_BLOCK_IDS;
  adf_lane_remember(&scratch->lane, id, first, first_index);
  *index = first_index + (uint32_t)((id - first) / AD_DETAIL_ID_STEP);
  return AD_OK;
}

ad_status adf_scratch_open(adf_scratch *scratch, uint64_t count) {
  adf_lane *lane = &scratch->lane;
  if (scratch->sweeping) return adf_note(lane->front.tape, AD_ERROR_BUSY);
  uint64_t used = adf_local_index(scratch, lane->front.next_id), needed = used + count;
  if (needed <= scratch->capacity) return AD_OK;
  if (needed >= ADF_OUTER) return refuse_size(scratch);

  size_t capacity =
      (size_t)adf_lesser(adf_greater(2 * (int64_t)needed, FIRST_CAPACITY), ADF_OUTER - 1);
  adf_statement *statements = adf_take(pool_of(scratch), capacity, sizeof *statements);
  double *adjoints = statements ? take_zeros(scratch, capacity, sizeof *adjoints) : NULL;
  if (!adjoints) {
    adf_give(pool_of(scratch), statements);
    return adf_note(lane->front.tape, AD_ERROR_MEMORY);
  }
  if (used > 0) memcpy(statements, scratch->statements, used * sizeof *statements);
  adf_give(pool_of(scratch), scratch->statements);
  adf_give(pool_of(scratch), scratch->adjoints);
  scratch->statements = statements;
  scratch->adjoints = adjoints;
  scratch->capacity = capacity;
  lane->front.next_statement = (char *)(statements + used);
  lane->front.end_id = scratch->batch_id + capacity * AD_DETAIL_ID_STEP;
  return AD_OK;
}

/* The outputs take the places of statements, so that an index is still a statement's position. */
ad_status adf_scratch_append(adf_scratch *scratch, adf_entry *entry) {
  adf_lane *lane = &scratch->lane;
  ad_status status = adf_scratch_open(scratch, (uint64_t)entry->output_count + 1);
  if (status != AD_OK) return status;
  adf_segment *segment = adf_lane_add_segment(&scratch->lane);
  if (!segment) return adf_note(lane->front.tape, AD_ERROR_MEMORY);
  *segment = (adf_segment){.entry = entry, .is_external = true};
  entry->first_id = lane->front.next_id;
  entry->first_output = adf_local_index(scratch, lane->front.next_id);
  lane->front.next_id += (uint64_t)entry->output_count * AD_DETAIL_ID_STEP;
  lane->front.next_statement += (size_t)entry->output_count * sizeof(adf_statement);
  return AD_OK;
}
