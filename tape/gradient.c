/* Packs sparse gradients, and adds them to the adjoints in a sweep. */
#include "tape/gradient.h"

#include <adfold/detail/strong.h>
#include <string.h>

#include "tape/base/threads.h"
#include "tape/batch/batch.h"
#include "tape/sweep.h"

enum {
  MOST_IN_SPARSE_PAGE = 127,
  STRIP = 16, /* partials that are tested for zero at once */
  PAGES_WORTH_A_THREAD = 256,
  STRAYS_PER_PAGE = 32 /* that take as long to add */
};

static bool is_zero_strip(const double *partials) {
  uint64_t bits[STRIP], any = 0;
  memcpy(bits, partials, sizeof bits);
  for (int k = 0; k < STRIP; k++) any |= bits[k];
  return any << 1 == 0;
}

/* How many partials the page for a shadow holds. */
static uint32_t count_page(const adf_shadow *shadow) {
  uint32_t count = 0;
  for (int first = 0; first < ADF_BLOCK_IDS; first += STRIP) {
    if (is_zero_strip(shadow->adjoints + first)) continue;
    count += STRIP;
    if (count > MOST_IN_SPARSE_PAGE) return ADF_BLOCK_IDS;
  }
  count = 0;
  for (int first = 0; first < ADF_BLOCK_IDS; first += STRIP)
    if (!is_zero_strip(shadow->adjoints + first))
      for (int k = first; k < first + STRIP; k++) count += shadow->adjoints[k] != 0;
  return count;
}

static size_t doubles_of_page(uint32_t count) {
  return count == ADF_BLOCK_IDS ? count : count + (count + sizeof(double) - 1) / sizeof(double);
}

static void fill_page(const adf_shadow *shadow, uint32_t count, double *partials) {
  if (count == ADF_BLOCK_IDS) {
    memcpy(partials, shadow->adjoints, sizeof shadow->adjoints);
    return;
  }
  uint8_t *places = (uint8_t *)(partials + count);
  for (uint32_t k = 0, filled = 0; filled < count; k++) {
    partials[filled] = shadow->adjoints[k];
    places[filled] = (uint8_t)k;
    filled += shadow->adjoints[k] != 0;
  }
}

adf_gradient *adf_gradient_create(adf_pool *pool, adf_shadow *shadows, size_t stray_count,
                                  const adf_stray *strays, const uint32_t *blocks) {
  size_t pages = 0, doubles = 0;
  for (adf_shadow *shadow = shadows; shadow; shadow = shadow->next) {
    shadow->count = count_page(shadow);
    pages += shadow->count > 0;
    doubles += doubles_of_page(shadow->count);
  }
  size_t bytes = sizeof(adf_gradient) + pages * sizeof(adf_page) + doubles * sizeof(double);
  adf_gradient *gradient = adf_take(pool, 1, bytes + stray_count * sizeof *strays);
  if (!gradient) return NULL;
  *gradient = (adf_gradient){.weight = 1,
                             .page_count = (int64_t)pages,
                             .stray_count = (int64_t)stray_count,
                             .strays = (adf_stray *)((char *)gradient + bytes)};
  for (size_t k = 0; k < stray_count; k++) {
    uint32_t block = blocks[strays[k].index / ADF_BLOCK_IDS];
    gradient->strays[k] =
        (adf_stray){strays[k].partial, block * ADF_BLOCK_IDS + strays[k].index % ADF_BLOCK_IDS};
  }

  /* The newest shadow comes first, and pages keep the order of use, which suits the prefetcher. */
  double *partials = (double *)(gradient->pages + pages) + doubles;
  for (const adf_shadow *shadow = shadows; shadow; shadow = shadow->next) {
    if (shadow->count == 0) continue;
    partials -= doubles_of_page(shadow->count);
    fill_page(shadow, shadow->count, partials);
    gradient->pages[--pages] = (adf_page){blocks[shadow->block], shadow->count, partials};
  }
  return gradient;
}

void adf_gradients_free(adf_pool *pool, adf_gradient *list) {
  for (adf_gradient *next; list; list = next) {
    next = list->next;
    adf_give(pool, list);
  }
}

typedef struct {
  ad_tape *tape;
  adf_gradient *list;
  int64_t page_count;
} recorded;

void adf_add_page(const adf_page *page, double factor, double *target) {
  const double *partials = page->partials;
  if (page->count < ADF_BLOCK_IDS) {
    const uint8_t *places = (const uint8_t *)(partials + page->count);
    for (uint32_t k = 0; k < page->count; k++) target[places[k]] += factor * partials[k];
  } else if (adf_is_finite_and_not_zero(factor)) {
#pragma omp simd
    for (int k = 0; k < ADF_BLOCK_IDS; k++) target[k] += factor * partials[k];
  } else {
    for (int k = 0; k < ADF_BLOCK_IDS; k++) target[k] += ad_detail_strong(factor, partials[k]);
  }
}

/* Each block belongs to one thread, so the order of addition is the list's on any number. */
static void add_share(const recorded *r, const double *output_adjoints, adf_adder adder,
                      unsigned thread, unsigned threads) {
  for (const adf_gradient *gradient = r->list; gradient; gradient = gradient->next) {
    double factor = ad_detail_strong(output_adjoints[gradient->output], gradient->weight);
    for (int64_t k = 0; k < gradient->page_count && factor != 0; k++) {
      const adf_page *page = &gradient->pages[k];
      if (adf_thread_of_block(page->block, threads) != thread) continue;
      double *target = adf_page_for(r->tape, adder.spares, page->block);
      if (target) adf_add_page(page, factor, target);
    }
    for (int64_t k = 0; k < gradient->stray_count && factor != 0; k++) {
      adf_stray stray = gradient->strays[k];
      if (adf_thread_of_block(stray.index / ADF_BLOCK_IDS, threads) == thread)
        adf_add(&adder, stray.index, factor * stray.partial);
    }
  }
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  const recorded *r = data;
  const double *output_adjoints = adf_output_adjoints(sweep);
  int threads = adf_threads(r->tape, r->page_count / PAGES_WORTH_A_THREAD);
  if (threads == 1) {
    add_share(r, output_adjoints, *adf_adder_of(sweep), 0, 1);
    return AD_OK;
  }
  adf_spares_return(r->tape, adf_adder_of(sweep)->spares);
#pragma omp parallel num_threads(threads)
  {
    const fenv_t traps = adf_mask_traps();
    adf_spares spares;
    add_share(r, output_adjoints, adf_sole_adder(r->tape, &spares), (unsigned)omp_get_thread_num(),
              (unsigned)omp_get_num_threads());
    adf_spares_return(r->tape, &spares);
    adf_restore_traps(&traps);
  }
  return AD_OK;
}

static void push_tangents(const adf_entry *entry, double *tangents) {
  double *outputs =
      memset(tangents + entry->first_output, 0, (size_t)entry->output_count * sizeof *outputs);
  for (const adf_gradient *g = ((const recorded *)entry->data)->list; g; g = g->next) {
    double slope = 0;
    for (const adf_page *page = g->pages; page < g->pages + g->page_count; page++) {
      const uint8_t *places = (const uint8_t *)(page->partials + page->count);
      const double *block = tangents + (size_t)page->block * ADF_BLOCK_IDS;
      for (uint32_t k = 0; k < page->count; k++)
        slope = adf_net_slope(
            slope, adf_slope_through(page->partials[k],
                                     block[page->count < ADF_BLOCK_IDS ? places[k] : k]));
    }
    for (const adf_stray *stray = g->strays; stray < g->strays + g->stray_count; stray++)
      slope = adf_net_slope(slope, adf_slope_through(stray->partial, tangents[stray->index]));
    outputs[g->output] = adf_net_slope(outputs[g->output], adf_slope_through(g->weight, slope));
  }
}

/* Takes a batch through one partial, in either mode. */
static void pass_partial(adf_batch *batch, bool is_forward, adf_bundle *whole, uint32_t index,
                         double partial) {
  if (partial == 0) return;
  adf_bundle *part = adf_bundle_at(batch, index);
  adf_add_multiple(is_forward ? whole : part, partial, is_forward ? part : whole);
}

static void pass_gradient(adf_batch *batch, bool is_forward, adf_bundle *whole,
                          const adf_gradient *g) {
  for (const adf_page *page = g->pages; page < g->pages + g->page_count; page++) {
    const uint8_t *places = (const uint8_t *)(page->partials + page->count);
    for (uint32_t k = 0; k < page->count; k++)
      pass_partial(batch, is_forward, whole,
                   page->block * ADF_BLOCK_IDS + (page->count < ADF_BLOCK_IDS ? places[k] : k),
                   page->partials[k]);
  }
  for (const adf_stray *stray = g->strays; stray < g->strays + g->stray_count; stray++)
    pass_partial(batch, is_forward, whole, stray->index, stray->partial);
}

static ad_status push_batch(const adf_entry *entry, adf_batch *batch) {
  for (int64_t k = 0; k < entry->output_count; k++)
    *adf_output_bundle(batch, entry, k) = (adf_bundle){{0}};
  for (const adf_gradient *g = ((const recorded *)entry->data)->list; g; g = g->next) {
    adf_bundle sum = {{0}};
    pass_gradient(batch, true, &sum, g);
    adf_add_multiple(adf_output_bundle(batch, entry, g->output), g->weight, &sum);
  }
  return AD_OK;
}

static ad_status pull_batch(const adf_entry *entry, adf_batch *batch) {
  for (const adf_gradient *g = ((const recorded *)entry->data)->list; g; g = g->next) {
    adf_bundle seeds = {{0}};
    adf_add_multiple(&seeds, g->weight, adf_output_bundle(batch, entry, g->output));
    pass_gradient(batch, false, &seeds, g);
  }
  return AD_OK;
}

static void announce(const adf_entry *entry, struct adf_route *route) {
  for (const adf_gradient *g = ((const recorded *)entry->data)->list; g; g = g->next) {
    for (int64_t k = 0; k < g->page_count; k++) adf_announce_block(route, g->pages[k].block);
    for (int64_t k = 0; k < g->stray_count; k++)
      adf_announce_block(route, g->strays[k].index / ADF_BLOCK_IDS);
  }
}

static const adf_batch_rules batch_rules = {push_batch, pull_batch, announce, true};

static void destroy(void *data) {
  recorded *r = data;
  adf_gradients_free(&r->tape->pool, r->list);
}

static ad_status record(const recorded *made, const char *name, int64_t output_count,
                        adf_entry **entry) {
  const ad_external function = {
      .size = sizeof function, .name = name, .reverse = reverse, .destroy = destroy};
  ad_status status = adf_entry_create(made->tape, &function, NULL, 0, entry);
  if (status != AD_OK) return status;
  recorded *kept = (*entry)->data = adf_lane_allocate((*entry)->lane, 1, sizeof *kept);
  if (!kept) return adf_note(made->tape, AD_ERROR_MEMORY);
  *kept = *made;
  (*entry)->push_tangents = push_tangents;
  (*entry)->batch_rules = &batch_rules;
  return adf_entry_commit(*entry, output_count);
}

ad_status adf_gradients_record(ad_tape *tape, const char *name, adf_gradient *list,
                               int64_t output_count, adf_entry **entry) {
  recorded made = {tape, list, 0};
  for (const adf_gradient *gradient = list; gradient; gradient = gradient->next)
    made.page_count += gradient->page_count + gradient->stray_count / STRAYS_PER_PAGE;
  ad_status status = record(&made, name, output_count, entry);
  if (status != AD_OK) destroy(&made);
  return status;
}
