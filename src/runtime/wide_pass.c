/* Binds and runs a widened function. */
#include <string.h>

#include "plan/totals.h"
#include "runtime/batch.h"
#include "runtime/launch.h"
#include "tape/base/threads.h"

/* A longer function takes its directions in several passes: it would be slow to compile, and would
 * no longer keep its values in the nearest cache. */
enum { MOST_TERMS = 1024 };

typedef struct {
  const adf_wide_kernel *wide;
  const adf_invocation *narrow; /* bound for one direction, whose derivatives are unset */
  adf_recipe recipe;
  const adf_signature *source, *derived;
  adf_binding binding;
  adf_total *totals;
  bool *is_fresh; /* by array */
} pass;

/* What a function reads must have planes. So must what it writes, which may start as fresh ones. */
static bool begin_planes(const pass *p) {
  const adf_function *f = p->narrow->cached->function;
  adf_data *const *arrays = p->wide->kernel->arrays;
  const int32_t first = adf_slot_of_derivative(p->source, 0);
  memset(p->is_fresh, 0, (size_t)first * sizeof *p->is_fresh);
  for (const adf_term *t = f->terms; t < f->terms + f->signature.term_count; t++)
    if (t->kind == ADF_TERM_READ && t->detail >= first &&
        !adf_planes_of(arrays[t->detail - first], p->wide->width))
      return false;
  for (const adf_output *o = f->outputs; o < f->outputs + f->signature.output_count; o++) {
    const int32_t slot = o->place.detail - first;
    if (!adf_writes_total(o) && !arrays[slot]->planes &&
        !adf_planes_begin(arrays[slot], p->wide->width, &p->is_fresh[slot]))
      return false;
  }
  return true;
}

/* Binds a direction of the batch as the pass's own direction `place`. */
static void bind(const pass *p, int direction, int place) {
  const adf_wide_kernel *wide = p->wide;
  const adf_kernel *kernel = wide->kernel;
  const int32_t array_count = p->source->array_count;
  for (int32_t k = 0; k < array_count; k++) {
    const adf_data *data = kernel->arrays[k];
    p->binding.arrays[k] = p->narrow->binding.arrays[k];
    p->binding.arrays[adf_slot_of_derivative(p->source, k) + place * array_count] =
        (adf_bound_array){.buffer = data->planes ? data->planes[direction] : NULL,
                          .size = data->size,
                          .fresh = p->is_fresh[k]};
  }
  const size_t number_count = (size_t)p->derived->number_count;
  double *numbers = memcpy(p->binding.numbers + (size_t)place * number_count,
                           p->narrow->binding.numbers, number_count * sizeof *numbers);
  for (int k = 0; k < kernel->parameter_count && p->recipe.derivative == ADF_TANGENT; k++) {
    const int32_t slot = adf_term_at(kernel, kernel->parameters[k].term)->detail;
    numbers[adf_slot_of_tangent(p->source, slot)] = wide->parameters[k].at[direction];
  }
  for (int32_t k = 0; k < p->source->total_count && p->recipe.derivative == ADF_ADJOINT; k++) {
    const double seed = wide->results[k].at[direction];
    numbers[adf_slot_of_seed(p->source, k)] =
        k == p->recipe.max ? adf_winners_share(kernel->results[k].total, seed) : seed;
  }
}

static void collect(const pass *p, const adf_lowered *lowered, int first) {
  for (int k = 0; k < lowered->plan.total_count; k++) {
    const int32_t slot = lowered->total_slots[k] % p->derived->total_count;
    adf_bundle *to = p->recipe.derivative == ADF_TANGENT
                         ? &p->wide->results[slot - adf_slot_of_total_tangent(p->source, 0)]
                         : &p->wide->parameters[slot - adf_slot_of_parameter(p->source, 0)];
    to->at[first + lowered->total_slots[k] / p->derived->total_count] += p->totals[k].value;
  }
}

static adf_cached *widened(const pass *p, int32_t directions) {
  adf_cached *narrow = p->narrow->cached;
  if (directions == 1) return narrow;
  adf_cached *cached = adf_cached_find_derived(narrow, &directions, sizeof directions);
  if (cached) return cached;
  adf_workspace *workspace = p->wide->kernel->workspace;
  adf_function *made = adf_widen(&workspace->tape->pool, p->source, narrow->function, directions);
  if (made) cached = adf_cached_add_derived(narrow, &directions, sizeof directions, made);
  adf_workspace_give(workspace, made);
  if (!cached) adf_check(workspace, AD_ERROR_MEMORY);
  return cached;
}

static void run(const pass *p) {
  adf_workspace *workspace = p->wide->kernel->workspace;
  const int width = p->wide->width;
  const int64_t passes =
      adf_pieces(width, adf_greater(1, MOST_TERMS / (p->derived->term_count + 1)));
  const int most = (int)adf_pieces(width, passes);
  for (int first = 0; first < width && workspace->status == AD_OK; first += most) {
    const int count = (int)adf_lesser(most, width - first);
    char title[96] = "";
    if (workspace->explanation)
      snprintf(title, sizeof title, "%s, %s in %d directions", p->wide->kernel->name,
               p->recipe.derivative == ADF_TANGENT ? "tangents" : "adjoints", count);
    for (int d = 0; d < count; d++) bind(p, first + d, d);
    adf_cached *cached = widened(p, count);
    const adf_lowered *lowered =
        cached ? adf_run_function(workspace, cached, &p->binding, title, p->totals) : NULL;
    if (lowered) collect(p, lowered, first);
  }
}

void adf_run_wide(const adf_wide_kernel *wide, adf_derivative derivative, int32_t max,
                  bool (*uses)(const adf_kernel *, const adf_output *)) {
  adf_kernel *kernel = wide->kernel;
  adf_invocation narrow;
  pass p = {.wide = wide,
            .narrow = &narrow,
            .recipe = adf_recipe_for(kernel, derivative, max),
            .source = &kernel->function->signature};
  if (adf_invocation_begin(&narrow, kernel, p.recipe, uses)) {
    p.derived = &narrow.cached->function->signature;
    p.binding = narrow.binding;
    const size_t totals = (size_t)p.derived->total_count * ADF_BATCH;
    const size_t numbers = (size_t)p.derived->number_count * ADF_BATCH;
    const size_t arrays = (size_t)p.source->array_count * (1 + ADF_BATCH);
    p.totals = adf_workspace_take(kernel->workspace,
                                  totals * sizeof *p.totals + numbers * sizeof(double) +
                                      arrays * (sizeof(adf_bound_array) + sizeof(bool)),
                                  1);
    if (p.totals) {
      p.binding.numbers = (double *)(p.totals + totals);
      p.binding.arrays = (adf_bound_array *)(p.binding.numbers + numbers);
      p.is_fresh = (bool *)(p.binding.arrays + arrays);
      if (begin_planes(&p)) run(&p);
    }
    adf_workspace_give(kernel->workspace, p.totals);
  }
  adf_invocation_end(&narrow);
}
