/* What a reverse callback may do with adjoints. */
#include <inttypes.h>
#include <math.h>

#include "tape/base/threads.h"
#include "tape/sweep.h"

struct ad_sweep {
  const adf_entry *entry;
  const adf_adder *adder;
  ad_status misuse;
};

ad_status adf_sweep_entry(const adf_entry *entry, const adf_adder *adder) {
  ad_sweep sweep = {entry, adder, AD_OK};
  ad_status status = entry->function.reverse(&sweep, entry->data);
  if (sweep.misuse != AD_OK || status == AD_OK) return sweep.misuse;
  return adf_fail(adder->tape, status, "the reverse callback of %s failed: %s",
                  entry->function.name, ad_status_message(status));
}

static bool in_range(ad_sweep *sweep, const char *what, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return true;
  sweep->misuse = adf_fail(sweep->adder->tape, AD_ERROR_RANGE,
                           "the reverse callback of %s used %s %" PRId64 ", but it has %" PRId64,
                           sweep->entry->function.name, what, index, count);
  return false;
}

const adf_entry *adf_entry_of(const ad_sweep *sweep) { return sweep->entry; }

const adf_adder *adf_adder_of(const ad_sweep *sweep) { return sweep->adder; }

const double *adf_output_adjoints(const ad_sweep *sweep) {
  const adf_adder *adder = sweep->adder;
  const adf_entry *entry = sweep->entry;
  if (!adder->pages) return adder->adjoints + entry->first_output;
  return entry->output_count > 0 ? adf_kept_adjoint(adder->tape, entry->first_output)
                                 : adder->tape->adjoints;
}

double ad_sweep_output_adjoint(ad_sweep *sweep, int64_t output) {
  if (!sweep || !in_range(sweep, "output", output, sweep->entry->output_count)) return NAN;
  return adf_output_adjoints(sweep)[output];
}

const double *ad_sweep_output_adjoints(ad_sweep *sweep) {
  return sweep ? adf_output_adjoints(sweep) : NULL;
}

static inline void add_scaled(const adf_adder *adder, const adf_entry *entry, int64_t input,
                              double adjoint) {
  double scale = entry->scales[input];
  if (scale != 0 && adjoint != 0) adf_add(adder, entry->indices[input], scale * adjoint);
}

void ad_sweep_add_input_adjoint(ad_sweep *sweep, int64_t input, double adjoint) {
  if (sweep && in_range(sweep, "input", input, sweep->entry->input_count))
    add_scaled(sweep->adder, sweep->entry, input, adjoint);
}

/* Adds to consecutive variables, a block at a time. */
static void add_to_run(const adf_adder *sole, int64_t begin, int64_t end, const double *adjoints,
                       int64_t step) {
  for (int64_t count; begin < end; begin += count, adjoints += count * step) {
    count = adf_lesser(end - begin, ADF_BLOCK_IDS - begin % ADF_BLOCK_IDS);
    double *target = adf_page_for(sole->tape, sole->spares, (uint32_t)(begin / ADF_BLOCK_IDS));
    if (!target) return;
    target += begin % ADF_BLOCK_IDS;
    if (step == 0)
      for (int64_t k = 0; k < count; k++) target[k] += *adjoints;
    else
      for (int64_t k = 0; k < count; k++) target[k] += adjoints[k];
  }
}

/* Adds, in the inputs' order, whatever lands on the indices in [begin, end). */
static void add_within(const adf_entry *entry, const adf_adder *sole, const double *adjoints,
                       int64_t step, int64_t begin, int64_t end) {
  const adf_adder adder = *sole;
  for (int64_t first = 0; first < entry->input_count; first += ADF_ENTRY_TILE) {
    adf_span span = entry->spans[first / ADF_ENTRY_TILE];
    if (span.highest < begin || span.lowest >= end) continue;
    if (span.is_run) {
      const int64_t lowest = adf_greater(span.lowest, begin);
      add_to_run(sole, lowest, adf_lesser((int64_t)span.highest + 1, end),
                 adjoints + (first + lowest - span.lowest) * step, step);
      continue;
    }
    int64_t last = adf_lesser(first + ADF_ENTRY_TILE, entry->input_count);
    for (int64_t k = first; k < last; k++) {
      int64_t index = entry->indices[k];
      if (index >= begin && index < end) add_scaled(&adder, entry, k, adjoints[k * step]);
    }
  }
}

/* Each thread owns a range of blocks, so repeated inputs need no atomics, and the order of
 * addition does not depend on the number of threads. */
static void add_to_inputs(const ad_sweep *sweep, const double *adjoints, int64_t step) {
  const adf_entry *entry = sweep->entry;
  if (!entry->spans || sweep->adder->beside || sweep->adder->outer) {
    const adf_adder adder = *sweep->adder;
    for (int64_t k = 0; k < entry->input_count; k++)
      add_scaled(&adder, entry, k, adjoints[k * step]);
    return;
  }
  int threads = adf_threads(sweep->adder->tape, entry->input_count / ADF_GRAIN);
  if (threads == 1) {
    add_within(entry, sweep->adder, adjoints, step, 0, INT64_MAX);
    return;
  }
  int64_t begin = UINT32_MAX, end = 0;
  for (int64_t tile = 0; tile < adf_pieces(entry->input_count, ADF_ENTRY_TILE); tile++) {
    begin = adf_lesser(begin, entry->spans[tile].lowest);
    end = adf_greater(end, (int64_t)entry->spans[tile].highest + 1);
  }
  if (begin >= end) return;
  const int64_t first = begin / ADF_BLOCK_IDS, blocks = adf_pieces(end, ADF_BLOCK_IDS) - first;
  adf_spares_return(sweep->adder->tape, sweep->adder->spares);
#pragma omp parallel num_threads(threads)
  {
    fenv_t traps = adf_mask_traps();
    int64_t thread = omp_get_thread_num(), team = omp_get_num_threads();
    adf_spares spares;
    const adf_adder sole = adf_sole_adder(sweep->adder->tape, &spares);
    add_within(entry, &sole, adjoints, step, (first + blocks * thread / team) * ADF_BLOCK_IDS,
               (first + blocks * (thread + 1) / team) * ADF_BLOCK_IDS);
    adf_spares_return(sole.tape, &spares);
    adf_restore_traps(&traps);
  }
}

void ad_sweep_add_input_adjoints(ad_sweep *sweep, const double *adjoints) {
  if (!sweep) return;
  if (adjoints || sweep->entry->input_count == 0)
    add_to_inputs(sweep, adjoints, 1);
  else
    sweep->misuse =
        adf_fail(sweep->adder->tape, AD_ERROR_ARGUMENT,
                 "ad_sweep_add_input_adjoints: the reverse callback of %s gave a null array",
                 sweep->entry->function.name);
}

void adf_add_to_all_inputs(ad_sweep *sweep, double adjoint) {
  if (adjoint != 0) add_to_inputs(sweep, &adjoint, 0);
}
