/* Sweeps a scratch lane's batch into its channels, and fills and empties those. */
#include <adfold/detail/strong.h>
#include <math.h>
#include <string.h>

#include "tape/scratch.h"
#include "tape/sweep.h"

enum { MOST_STRAYS_IN_BLOCK = 12 };

static void keep_first_failure(adf_scratch *scratch, ad_status status) {
  if (scratch->failure == AD_OK) scratch->failure = status;
}

/* Adds to a block that has no shadow. The index counts from the first slot. */
static __attribute__((noinline)) void add_stray(adf_channel *to, uint32_t index, double adjoint) {
  uint8_t *additions = &to->additions[index / ADF_BLOCK_IDS];
  if (adjoint == 0) return;
  if (*additions == MOST_STRAYS_IN_BLOCK) {
    adf_add_to_shadow(&to->shadows, index, adjoint);
    return;
  }
  if (to->stray_count == to->stray_capacity) {
    size_t capacity = 2 * to->stray_capacity + MOST_STRAYS_IN_BLOCK;
    adf_stray *strays = adf_grow(to->shadows.pool, to->strays, capacity, sizeof *strays);
    to->shadows.out_of_memory |= !strays;
    if (!strays) return;
    to->strays = strays;
    to->stray_capacity = capacity;
  }
  to->strays[to->stray_count++] = (adf_stray){adjoint, index};
  ++*additions;
}

/* The channel's `by_block` is an argument, so that it stays in a register. */
static inline void add_outer(adf_channel *to, adf_shadow *const *by_block, uint32_t index,
                             double adjoint) {
  adf_shadow *shadow = by_block[(size_t)(index / ADF_BLOCK_IDS) - ADF_OUTER / ADF_BLOCK_IDS];
  if (AD_DETAIL_LIKELY(shadow))
    shadow->adjoints[index % ADF_BLOCK_IDS] += adjoint;
  else
    add_stray(to, index - ADF_OUTER, adjoint);
}

static void seed(adf_scratch *scratch, adf_channel *to, int64_t count, const uint64_t *ids,
                 const double *seeds) {
  const uint64_t batch_id = scratch->batch_id, span = scratch->lane.front.next_id - batch_id;
  double *adjoints = scratch->adjoints;
  for (int64_t k = 0; k < count; k++) {
    if (ids[k] - batch_id < span) {
      adjoints[(ids[k] - batch_id) / AD_DETAIL_ID_STEP] += seeds[k];
    } else if (ids[k] != 0 && seeds[k] != 0) {
      uint32_t index;
      ad_status status = AD_OK;
      if (!adf_lane_find(&scratch->lane, ids[k], &index))
        status = adf_scratch_admit(scratch, ids[k], &index);
      if (status == AD_OK)
        add_outer(to, to->shadows.by_block, index, seeds[k]);
      else
        keep_first_failure(scratch, status);
    }
  }
}

static inline void add(adf_channel *to, double *adjoints, adf_shadow *const *by_block,
                       uint32_t index, double adjoint) {
  if (index < ADF_OUTER)
    adjoints[index] += adjoint;
  else
    add_outer(to, by_block, index, adjoint);
}

static void sweep_statements(const adf_scratch *scratch, adf_channel *to, int64_t begin,
                             int64_t end) {
  if (begin == end) return;
  const adf_statement *first = scratch->statements + begin;
  const adf_statement *statement = scratch->statements + end;
  double *adjoints = scratch->adjoints, *result = adjoints + end;
  adf_shadow *const *by_block = to->shadows.by_block;
  do {
    statement--;
    result--;
    double to_x = statement->partial[0] * *result, to_y = statement->partial[1] * *result;
    if (AD_DETAIL_UNLIKELY(isunordered(to_x, to_y))) {
      __asm__("" ::: "memory"); /* so that the usual path need not keep the factors */
      to_x = ad_detail_strong(statement->partial[0], *result);
      to_y = ad_detail_strong(statement->partial[1], *result);
    }
    add(to, adjoints, by_block, statement->operand[0], to_x);
    add(to, adjoints, by_block, statement->operand[1], to_y);
  } while (statement != first);
}

void adf_scratch_sweep(adf_scratch *scratch, int channel, int64_t count, const uint64_t *ids,
                       const double *seeds) {
  adf_lane *lane = &scratch->lane;
  adf_channel *to = &scratch->channels[channel];
  const adf_adder adder = {
      .tape = lane->front.tape, .adjoints = scratch->adjoints, .outer = &to->shadows};
  seed(scratch, to, count, ids, seeds);

  /* A callback that tries to record finds no room, and is refused. */
  uint64_t end_id = lane->front.end_id;
  lane->front.end_id = lane->front.next_id;
  scratch->sweeping = true;
  const int64_t count_made = adf_local_index(scratch, lane->front.next_id);
  int64_t end = count_made;
  for (size_t k = scratch->lane.segment_count; k-- > 0;) {
    const adf_entry *entry = scratch->lane.segments[k].entry;
    sweep_statements(scratch, to, entry->first_output + entry->output_count, end);
    keep_first_failure(scratch, adf_sweep_entry(entry, &adder));
    end = entry->first_output;
  }
  sweep_statements(scratch, to, 0, end);
  if (count_made > 0) memset(scratch->adjoints, 0, (size_t)count_made * sizeof(double));
  scratch->sweeping = false;
  lane->front.end_id = end_id;
}

/* Where a channel keeps the shadow for a page, or null on failure. */
static adf_shadow **link_of(adf_scratch *scratch, int channel, const adf_page *page) {
  uint32_t slot = 0;
  keep_first_failure(scratch, adf_scratch_slot(scratch, page->block, &slot));
  return scratch->failure == AD_OK ? &scratch->channels[channel].shadows.by_block[slot] : NULL;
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
  mark_pages(scratch, channel, first, &scratch->channels[channel].shadows.overflow);
  int64_t common = mark_pages(scratch, channel, second, NULL);
  mark_pages(scratch, channel, first, NULL);
  return common;
}

void adf_scratch_add(adf_scratch *scratch, int channel, const adf_gradient *gradient,
                     double factor) {
  adf_shadows *shadows = &scratch->channels[channel].shadows;
  for (int64_t k = 0; k < gradient->page_count; k++) {
    adf_shadow **link = link_of(scratch, channel, &gradient->pages[k]);
    if (!link) return;
    adf_shadow *shadow =
        *link ? *link : adf_shadow_create(shadows, (uint32_t)(link - shadows->by_block));
    adf_add_page(&gradient->pages[k], factor, shadow->adjoints);
  }
  for (int64_t k = 0; k < gradient->stray_count && scratch->failure == AD_OK; k++) {
    adf_stray stray = gradient->strays[k];
    uint32_t slot = 0;
    keep_first_failure(scratch, adf_scratch_slot(scratch, stray.index / ADF_BLOCK_IDS, &slot));
    add_outer(&scratch->channels[channel], shadows->by_block,
              ADF_OUTER + slot * ADF_BLOCK_IDS + stray.index % ADF_BLOCK_IDS,
              factor * stray.partial);
  }
}

void adf_scratch_discard(adf_scratch *scratch, int channel) {
  adf_channel *from = &scratch->channels[channel];
  adf_shadows_detach(&from->shadows);
  adf_shadows_recycle(&from->shadows);
  for (size_t k = 0; k < from->stray_count; k++)
    from->additions[from->strays[k].index / ADF_BLOCK_IDS] = 0;
  from->stray_count = 0;
}

/* Moves the strays of blocks that went on to get a shadow into that. */
static void absorb_strays(adf_channel *channel) {
  size_t kept = 0;
  for (size_t k = 0; k < channel->stray_count; k++) {
    adf_stray stray = channel->strays[k];
    adf_shadow *shadow = channel->shadows.by_block[stray.index / ADF_BLOCK_IDS];
    if (shadow) {
      shadow->adjoints[stray.index % ADF_BLOCK_IDS] += stray.partial;
      channel->additions[stray.index / ADF_BLOCK_IDS] = 0;
    } else {
      channel->strays[kept++] = stray;
    }
  }
  channel->stray_count = kept;
}

adf_gradient *adf_scratch_take(adf_scratch *scratch, int channel) {
  ad_tape *tape = scratch->lane.front.tape;
  adf_channel *from = &scratch->channels[channel];
  absorb_strays(from);
  adf_gradient *gradient = adf_gradient_create(&tape->pool, from->shadows.made, from->stray_count,
                                               from->strays, scratch->blocks);
  adf_scratch_discard(scratch, channel);
  if (!gradient || from->shadows.out_of_memory)
    keep_first_failure(scratch, adf_note(tape, AD_ERROR_MEMORY));
  return gradient;
}
