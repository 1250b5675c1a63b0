/* Runs the checks that hazards.c has planned. */
#include <inttypes.h>
#include <stdio.h>

#include "tape/base/mix.h"
#include "tape/loop_reports.h"
#include "trace/emit.h"
#include "trace/plan.h"

static bool is_violated(adf_tracer *t, const adf_guard *guard) {
  if (guard->relaxed) {
    uint64_t key = adf_digest_word(guard->relaxed->hash, guard->axis->hash) | 1;
    if (adf_has_passed(t->tape, key)) return false;
    if (!adf_holds_anywhere(t, guard->relaxed, guard->axis, NULL)) {
      if (t->failure == AD_OK) adf_note_pass(t->tape, key);
      return false;
    }
  }
  return guard->relaxed == guard->condition ||
         adf_holds_anywhere(t, guard->condition, guard->axis, NULL);
}

bool adf_check_guards(adf_tracer *t, const adf_loop_plan *plan, bool *is_outdated) {
  for (size_t k = 0; k < plan->guards.count && t->failure == AD_OK; k++) {
    const adf_guard *guard = &plan->guards.at[k];
    if (!is_violated(t, guard)) continue;
    if (guard->array < 0) {
      adf_abandon(t, "the body throws at one of the points");
    } else if (t->arrays.at[guard->array].forks_on_aliases) {
      adf_abandon(t,
                  "an element is written, and is also reached through a pointer to another or in "
                  "a merged function; read it through the view, in the body itself");
    } else {
      t->arrays.at[guard->array].forks_on_aliases = *is_outdated = true;
    }
    return false;
  }
  return t->failure == AD_OK;
}

/* The greatest and the least number of a point that writes each element. One point at most assigns
 * an element, so the least is needed only for joins. */
typedef struct {
  ad_array greatest, least;
} writers;

static writers find_writers(adf_tracer *t, const adf_conflict_check *check, const adf_use *uses,
                            bool relaxes) {
  ad_shape shape = t->arrays.at[check->array].shape;
  for (int d = 0; d < AD_MAX_RANK; d++) shape.strides[d] = 0;
  shape.memory = AD_MEMORY_HOST;
  writers found = {ad_array_filled(t->tape, shape, -1), {0}};
  ad_kernel kernel = ad_kernel_begin(t->tape);
  for (const adf_use *use = uses; use < uses + check->use_count; use++) {
    if (!use->writes) continue;
    ad_index place[AD_MAX_RANK];
    int rank = adf_emit_place(t, use->site, place);
    ad_real mask = adf_emit_real(t, relaxes ? use->relaxed : use->mask);
    ad_real point = adf_emit_over(t, check->point, use->axis, 0);
    ad_store_if_n(kernel, mask, AD_MAX, point, found.greatest, rank, place);
    if (use->joins && !found.least.id) found.least = ad_array_filled(t->tape, shape, HUGE_VAL);
    if (use->joins) ad_store_if_n(kernel, mask, AD_MIN, point, found.least, rank, place);
  }
  adf_check_emitted(t, ad_kernel_run(kernel));
  return found;
}

/* The use that meets another point's write, and its point; or null. */
static const adf_use *find_conflict(adf_tracer *t, const adf_conflict_check *check,
                                    const adf_use *uses, bool relaxes, int64_t *point) {
  const writers found = find_writers(t, check, uses, relaxes);
  const adf_use *guilty = NULL;
  for (const adf_use *use = uses; use < uses + check->use_count && !guilty; use++) {
    if (use->writes || t->failure != AD_OK) continue;
    ad_index place[AD_MAX_RANK];
    int rank = adf_emit_place(t, use->site, place);
    ad_real own = adf_emit_real(t, check->point), writer = ad_at_n(found.greatest, rank, place);
    ad_real meets = ad_logical_and(ad_greater_equal(writer, 0), ad_not_equal(writer, own));
    if (found.least.id)
      meets = ad_logical_or(meets, ad_less(ad_at_n(found.least, rank, place), own));
    meets = ad_select(adf_emit_real(t, relaxes ? use->relaxed : use->mask), meets, 0);
    if (adf_node_holds_anywhere(t, meets, use->axis, point)) guilty = use;
  }
  if (ad_array_status(found.greatest) == AD_OK) ad_array_release(found.greatest);
  if (found.least.id && ad_array_status(found.least) == AD_OK) ad_array_release(found.least);
  return guilty;
}

void adf_check_conflict(adf_tracer *t, const adf_loop_plan *plan, const adf_conflict_check *check) {
  const adf_use *uses = plan->uses.at + check->first_use;
  if (check->key && adf_has_passed(t->tape, check->key)) return;
  if (check->key && !find_conflict(t, check, uses, true, NULL)) {
    if (t->failure == AD_OK) adf_note_pass(t->tape, check->key);
    return;
  }
  int64_t point[AD_MAX_RANK];
  const adf_use *use = find_conflict(t, check, uses, false, point);
  if (!use) return;
  if (check->is_of_scan) {
    adf_abandon(t, "a scan reads or writes what its other points store; carry that value instead");
    return;
  }
  char text[AD_MAX_RANK * sizeof ", -1125899906842624"];
  for (int d = 0, length = 0; d <= use->axis->detail; d++)
    length += snprintf(text + length, sizeof text - (size_t)length, "%s%" PRId64, d ? ", " : "",
                       point[d]);
  adf_fail_tracing(t, AD_ERROR_RANGE,
                   "the point (%s) uses an element that another point writes, and points have no "
                   "order; write to a second array, or use a scan",
                   text);
}
