/* Records and sweeps batches of terms. */
#include "tape/scratch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tape/strong.h"
#include "tape/sweep.h"
#include "tape/threads.h"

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
  ad_detail_lane *front = &scratch->lane.front;
  uint64_t id = first_id_of_batch(next_id);
  front->next_id = scratch->batch_id = scratch->reach_id = id;
  front->end_id = id + scratch->capacity * AD_DETAIL_ID_STEP;
  front->next_statement = scratch->statements;
  adf_lane_remember(&scratch->lane, id, id, 0);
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
    adf_adder *adder = &scratch->channels[channel];
    adf_shadow **by_block = adf_grow(pool, adder->by_block, capacity, sizeof(adf_shadow *));
    if (!by_block) return false;
    memset(by_block + used, 0, (capacity - used) * sizeof(adf_shadow *));
    adder->by_block = by_block;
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
  size_t bytes = sizeof(adf_scratch) + (size_t)channels * sizeof(adf_adder);
  adf_scratch *scratch = adf_take(&tape->pool, 1, bytes);
  if (!scratch) return NULL;
  memset(scratch, 0, bytes);
  adf_lane_forget(&scratch->lane);
  scratch->lane.front.tape = tape;
  scratch->lane.role = ADF_SCRATCH_LANE;
  scratch->channel_count = channels;
  for (int channel = 0; channel < channels; channel++) scratch->channels[channel].tape = tape;
  begin_batch(scratch, next_local_id);
  if (grow_slots(scratch)) return scratch;
  adf_scratch_destroy(scratch);
  return NULL;
}

void adf_scratch_destroy(adf_scratch *scratch) {
  if (!scratch) return;
  next_local_id = scratch->lane.front.next_id;
  for (int channel = 0; channel < scratch->channel_count; channel++)
    adf_shadows_free(&scratch->channels[channel]);
  adf_pool *pool = pool_of(scratch);
  void *owned[] = {scratch->lane.segments, scratch->statements, scratch->adjoints,
                   scratch->blocks,        scratch->slots,      scratch};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(pool, owned[k]);
}

void adf_scratch_forget(adf_scratch *scratch) {
  ad_detail_lane *front = &scratch->lane.front;
  for (uint64_t id = adf_first_of_block(scratch->reach_id); id <= front->next_id;
       id += ADF_BLOCK_SPAN)
    front->known.shift[ad_detail_entry(id)] = ADF_NO_SHIFT;
}

void adf_scratch_end_batch(adf_scratch *scratch) {
  adf_scratch_forget(scratch);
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

static ad_status find_slot(adf_scratch *scratch, uint32_t block, uint32_t *slot) {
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
  uint64_t first = adf_first_of_block(id);
  uint32_t first_index = 0;
  if (adf_kind(id) == AD_DETAIL_KIND_LOCAL) {
    if (first < scratch->reach_id) first = scratch->reach_id;
    first_index = adf_local_index(scratch, first);
  } else {
    uint64_t block = adf_index_of(scratch->lane.front.tape, id) / ADF_BLOCK_IDS;
    ad_status status = find_slot(scratch, (uint32_t)block, &first_index);
    if (status != AD_OK) return status;
    first_index = ADF_OUTER + first_index * ADF_BLOCK_IDS;
  }
  adf_lane_remember(&scratch->lane, id, first, first_index);
  *index = first_index + (uint32_t)((id - first) / AD_DETAIL_ID_STEP);
  return AD_OK;
}

ad_status adf_scratch_open(adf_scratch *scratch, uint64_t count) {
  ad_detail_lane *front = &scratch->lane.front;
  if (scratch->sweeping) return adf_note(front->tape, AD_ERROR_BUSY);
  uint64_t used = adf_local_index(scratch, front->next_id), needed = used + count;
  if (needed <= scratch->capacity) return AD_OK;
  if (needed >= ADF_OUTER) return refuse_size(scratch);

  size_t capacity =
      (size_t)adf_lesser(adf_greater(2 * (int64_t)needed, FIRST_CAPACITY), ADF_OUTER - 1);
  ad_detail_statement *statements = adf_take(pool_of(scratch), capacity, sizeof *statements);
  double *adjoints = statements ? take_zeros(scratch, capacity, sizeof *adjoints) : NULL;
  if (!adjoints) {
    adf_give(pool_of(scratch), statements);
    return adf_note(front->tape, AD_ERROR_MEMORY);
  }
  if (used > 0) memcpy(statements, scratch->statements, used * sizeof *statements);
  adf_give(pool_of(scratch), scratch->statements);
  adf_give(pool_of(scratch), scratch->adjoints);
  scratch->statements = statements;
  scratch->adjoints = adjoints;
  scratch->capacity = capacity;
  front->next_statement = statements + used;
  front->end_id = scratch->batch_id + capacity * AD_DETAIL_ID_STEP;
  return AD_OK;
}

/* The outputs take the places of statements, so that an index is still a statement's position. */
ad_status adf_scratch_append(adf_scratch *scratch, adf_entry *entry) {
  ad_detail_lane *front = &scratch->lane.front;
  ad_status status = adf_scratch_open(scratch, (uint64_t)entry->output_count + 1);
  if (status != AD_OK) return status;
  adf_segment *segment = adf_lane_add_segment(&scratch->lane);
  if (!segment) return adf_note(front->tape, AD_ERROR_MEMORY);
  *segment = (adf_segment){.entry = entry, .is_external = true};
  entry->first_id = front->next_id;
  entry->first_output = adf_local_index(scratch, front->next_id);
  front->next_id += (uint64_t)entry->output_count * AD_DETAIL_ID_STEP;
  front->next_statement += entry->output_count;
  return AD_OK;
}

static void keep_first_failure(adf_scratch *scratch, ad_status status) {
  if (scratch->failure == AD_OK) scratch->failure = status;
}

static void seed(adf_scratch *scratch, adf_adder *adder, int64_t count, const uint64_t *ids,
                 const double *seeds) {
  const uint64_t batch_id = scratch->batch_id, span = scratch->lane.front.next_id - batch_id;
  double *adjoints = scratch->adjoints;
  for (int64_t k = 0; k < count; k++) {
    if (ids[k] - batch_id < span) {
      adjoints[(ids[k] - batch_id) / AD_DETAIL_ID_STEP] += seeds[k];
    } else if (ids[k] != 0 && seeds[k] != 0) {
      uint32_t index;
      ad_status status = AD_OK;
      if (!ad_detail_find(&scratch->lane.front, ids[k], &index))
        status = adf_scratch_admit(scratch, ids[k], &index);
      if (status == AD_OK)
        adf_add_to_shadow(adder, index - ADF_OUTER, seeds[k]);
      else
        keep_first_failure(scratch, status);
    }
  }
}

/* adf_add_in_scratch, with the adder's fields in registers. */
static inline void add(adf_adder *adder, double *adjoints, adf_shadow *const *by_block,
                       uint32_t index, double adjoint) {
  if (index < ADF_OUTER) {
    adjoints[index] += adjoint;
    return;
  }
  size_t slot = (size_t)(index / ADF_BLOCK_IDS) - ADF_OUTER / ADF_BLOCK_IDS;
  adf_shadow *shadow = by_block[slot];
  if (AD_DETAIL_UNLIKELY(!shadow)) shadow = adf_shadow_create(adder, (uint32_t)slot);
  shadow->adjoints[index % ADF_BLOCK_IDS] += adjoint;
}

static void sweep_statements(const adf_scratch *scratch, adf_adder *adder, int64_t begin,
                             int64_t end) {
  if (begin == end) return;
  const ad_detail_statement *first = scratch->statements + begin;
  const ad_detail_statement *statement = scratch->statements + end;
  double *adjoints = scratch->adjoints, *result = adjoints + end;
  adf_shadow *const *by_block = adder->by_block;
  do {
    statement--;
    result--;
    double to_x = statement->partial[0] * *result, to_y = statement->partial[1] * *result;
    if (AD_DETAIL_UNLIKELY(isunordered(to_x, to_y))) {
      __asm__("" ::: "memory"); /* so that the usual path need not keep the factors */
      to_x = adf_strong(statement->partial[0], *result);
      to_y = adf_strong(statement->partial[1], *result);
    }
    add(adder, adjoints, by_block, statement->operand[0], to_x);
    add(adder, adjoints, by_block, statement->operand[1], to_y);
  } while (statement != first);
}

void adf_scratch_sweep(adf_scratch *scratch, int channel, int64_t count, const uint64_t *ids,
                       const double *seeds) {
  ad_detail_lane *front = &scratch->lane.front;
  adf_adder *adder = &scratch->channels[channel];
  adder->adjoints = scratch->adjoints;
  seed(scratch, adder, count, ids, seeds);

  /* A callback that tries to record finds no room, and is refused. */
  uint64_t end_id = front->end_id;
  front->end_id = front->next_id;
  scratch->sweeping = true;
  const int64_t count_made = adf_local_index(scratch, front->next_id);
  int64_t end = count_made;
  for (size_t k = scratch->lane.segment_count; k-- > 0;) {
    const adf_entry *entry = scratch->lane.segments[k].entry;
    sweep_statements(scratch, adder, entry->first_output + entry->output_count, end);
    keep_first_failure(scratch, adf_sweep_entry(entry, adder));
    end = entry->first_output;
  }
  sweep_statements(scratch, adder, 0, end);
  if (count_made > 0) memset(scratch->adjoints, 0, (size_t)count_made * sizeof(double));
  scratch->sweeping = false;
  front->end_id = end_id;
}

/* Where a channel keeps the shadow for a page, or null on failure. */
static adf_shadow **link_of(adf_scratch *scratch, int channel, const adf_page *page) {
  uint32_t slot = 0;
  keep_first_failure(scratch, find_slot(scratch, page->block, &slot));
  return scratch->failure == AD_OK ? &scratch->channels[channel].by_block[slot] : NULL;
}

/* Points the channel's links for a gradient's pages at `mark`. Returns how many were set already.
 */
static int64_t mark_pages(adf_scratch *scratch, int channel, const adf_gradient *gradient,
                          adf_shadow *mark) {
  int64_t count = 0;
  for (int64_t k = 0; k < gradient->page_count; k++) {
    adf_shadow **link = link_of(scratch, channel, &gradient->pages[k]);
    if (!link) break;
    count += *link != NULL;
    *link = mark;
  }
  return count;
}

int64_t adf_scratch_common_pages(adf_scratch *scratch, int channel, const adf_gradient *first,
                                 const adf_gradient *second) {
  mark_pages(scratch, channel, first, &scratch->channels[channel].overflow);
  int64_t common = mark_pages(scratch, channel, second, NULL);
  mark_pages(scratch, channel, first, NULL);
  return common;
}

void adf_scratch_add(adf_scratch *scratch, int channel, const adf_gradient *gradient,
                     double factor) {
  adf_adder *adder = &scratch->channels[channel];
  for (int64_t k = 0; k < gradient->page_count; k++) {
    adf_shadow **link = link_of(scratch, channel, &gradient->pages[k]);
    if (!link) return;
    adf_shadow *shadow =
        *link ? *link : adf_shadow_create(adder, (uint32_t)(link - adder->by_block));
    adf_add_page(&gradient->pages[k], factor, shadow->adjoints);
  }
}

void adf_scratch_discard(adf_scratch *scratch, int channel) {
  adf_shadows_detach(&scratch->channels[channel]);
  adf_shadows_recycle(&scratch->channels[channel]);
}

adf_gradient *adf_scratch_take(adf_scratch *scratch, int channel) {
  adf_gradient *gradient =
      adf_gradient_create(pool_of(scratch), scratch->channels[channel].made, scratch->blocks);
  adf_scratch_discard(scratch, channel);
  if (!gradient || scratch->channels[channel].out_of_memory)
    keep_first_failure(scratch, adf_note(scratch->lane.front.tape, AD_ERROR_MEMORY));
  return gradient;
}
