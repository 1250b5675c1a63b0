/* Plans the checks for what a tracing took for granted: that the cells of one point are different
 * elements, and that no point reads what another one writes. The indices settle most of that here.
 * The rest is run as small kernels, whose verdict is remembered if it cannot change. */
#include "plan/plan.h"
#include "tape/base/mix.h"
#include "trace/indices.h"
#include "trace/plan.h"

/* Adds `stride` times an index to an access. False unless it is a sum of these axes. */
static bool add_strides(adf_symbol *index, double stride, const adf_symbol *axis,
                        adf_access *access) {
  adf_linear_form form = {0};
  if (!adf_add_to_form(&form, index, stride)) return false;
  for (int k = 0; k < form.count; k++)
    if (form.atoms[k]->kind != ADF_SYMBOL_AXIS || form.atoms[k]->detail > axis->detail ||
        fabs(form.factors[k]) * (form.atoms[k]->bounds.high - form.atoms[k]->bounds.low) > 0x1p56)
      return false;
  for (int k = 0; k < form.count; k++)
    access->strides[form.atoms[k]->detail] += (int64_t)form.factors[k];
  return true;
}

/* True if the indices that two sites have in common tell the points of an axis apart. */
static bool meet_at_one_point(const adf_tracer *t, const adf_symbol *a, const adf_symbol *b,
                              const adf_symbol *axis) {
  const ad_shape *shape = &t->arrays.at[a->detail].shape;
  adf_access access = {0};
  double stride = 1;
  for (int d = a->count - 1; d >= 0; stride *= (double)shape->extents[d--])
    if (a->operands[d] == b->operands[d]) add_strides(a->operands[d], stride, axis, &access);
  adf_box box = {.rank = axis->detail + 1};
  for (; axis; axis = adf_outer_axis(axis)) {
    box.end[axis->detail] = (int64_t)(axis->bounds.high - axis->bounds.low) + 1;
    if (access.strides[axis->detail] == 0 && box.end[axis->detail] > 1) return false;
  }
  return adf_is_one_to_one(&access, &box);
}

bool adf_is_one_element_for_each_point(const adf_tracer *t, const adf_symbol *site,
                                       const adf_symbol *axis) {
  return meet_at_one_point(t, site, site, axis);
}

static bool are_apart(const adf_symbol *a, const adf_symbol *b) {
  for (int d = 0; d < a->count; d++) {
    adf_interval x = a->operands[d]->bounds, y = b->operands[d]->bounds;
    if (x.high < y.low || y.high < x.low) return true;
  }
  return false;
}

static bool is_varying_choice(const adf_symbol *s) {
  return s->traits & ADF_VARIES && adf_applies(s, AD_DETAIL_OP_choose);
}

static adf_symbol *relaxed_arm(adf_tracer *t, adf_symbol *s) {
  return is_varying_choice(s) ? s->image : s->traits & ADF_VARIES ? t->one : s;
}

/* A mask that holds wherever this one could, and depends on indices alone. */
static adf_symbol *relaxed(adf_tracer *t, adf_symbol *mask) {
  t->visit++;
  t->list.count = 0;
  adf_list_under(t, mask, is_varying_choice);
  for (size_t k = 0; k < t->list.count; k++) {
    adf_symbol *s = t->list.at[k], *condition = s->operands[0];
    adf_symbol *yes = relaxed_arm(t, s->operands[1]), *no = relaxed_arm(t, s->operands[2]);
    s->image = condition->traits & ADF_VARIES ? adf_either_holds(t, yes, no)
                                              : ADF_SYMBOL(t, choose, condition, yes, no);
  }
  return relaxed_arm(t, mask);
}

/* Where a relaxed mask lets more points through, their reads must be sure to be in range. */
static adf_symbol *relaxed_if_safe(adf_tracer *t, adf_symbol *mask, const adf_symbol *axis) {
  if (axis->traits & ADF_VARIES) return NULL;
  adf_symbol *weaker = relaxed(t, mask);
  return weaker == mask || !(weaker->traits & ADF_MAY_FAULT) ? weaker : NULL;
}

static void add_guard(adf_tracer *t, adf_loop_plan *plan, int array, adf_symbol *axis,
                      adf_symbol *condition) {
  if (condition == t->zero) return;
  if (condition->stage > 0 || axis->stage > 0)
    adf_abandon(t, array < 0
                       ? "whether the body throws depends on what its nested loops store; use "
                         "`require` there"
                       : "whether two elements are one depends on what the body's nested "
                         "loops store; split the loop");
  ADF_APPEND(t, plan->guards,
             (adf_guard){axis, condition, relaxed_if_safe(t, condition, axis), array});
}

/* An access to an array that the loop writes, with its store, if it has one. */
typedef struct {
  const adf_effect *access, *store;
} touch;

typedef ADF_LIST(touch) touches;

static bool is_read(const touch *x) {
  return x->access->site->is_needed || x->access->site->has_stand_in;
}

static bool are_together(const adf_effect *a, const adf_effect *b) {
  return a->stage == b->stage && a->axis == b->axis;
}

/* Whole updates with one reducer commute, so it does not matter whether they meet. An access that
 * seems to do nothing may have put an old value back. */
static bool may_alias(const adf_tracer *t, const touch *written, const touch *other) {
  if (written == other || !are_together(written->access, other->access)) return false;
  if (is_read(other) || !other->store) return true;
  bool commute = other->store->reducer && written->store->reducer &&
                 !t->arrays.at[other->access->site->detail].has_open_updates;
  return !commute && (other < written || written->store->mask != written->access->mask);
}

static void plan_aliases(adf_tracer *t, adf_loop_plan *plan, const touches *all) {
  for (const touch *written = all->at; written < all->at + all->count; written++) {
    adf_symbol *any = t->zero;
    for (const touch *other = all->at; written->store && other < all->at + all->count; other++) {
      if (!may_alias(t, written, other) || t->is_abandoned) continue;
      adf_symbol *same = adf_same_element(t, written->access->site, other->access->site);
      if (same != t->zero)
        any = adf_either_holds(t, adf_both_hold(t, other->access->mask, same), any);
      adf_charge(t, 1);
    }
    if (any != t->zero)
      add_guard(t, plan, written->access->site->detail, written->access->axis,
                adf_both_hold(t, written->store->mask, any));
  }
}

/* The accesses that one check covers: all of an array's, or those of one nested loop's stage. */
typedef struct {
  const touches *all;
  const adf_effect *member; /* null for all */
  adf_symbol *axis;         /* whose points must not meet */
  bool is_of_scan;
} group;

static bool is_in(const group *g, const touch *x) {
  return !g->member || are_together(g->member, x->access);
}

/* A nested loop may add to an element whose old value the body around it has read. */
static bool is_read_in(const group *g, const touch *x) {
  for (size_t k = 0; k < g->all->count && g->member && x->store && x->store->reducer; k++)
    if (g->all->at[k].access->site == x->access->site && !is_in(g, &g->all->at[k])) return false;
  return is_read(x);
}

/* The kernel itself refuses two assignments to one element. */
static bool may_conflict(adf_tracer *t, const group *g, const touch *written, const touch *other) {
  if (!written->store || !is_in(g, written) || !is_in(g, other)) return false;
  bool is_assigned = other->store && !other->store->reducer;
  bool is_left_to_kernel =
      !written->store->reducer && !g->is_of_scan && written->access->stage == other->access->stage;
  const adf_symbol *a = written->access->site, *b = other->access->site;
  t->work++;
  return (is_read_in(g, other) || (is_assigned && !is_left_to_kernel)) && !are_apart(a, b) &&
         !meet_at_one_point(t, a, b, g->axis);
}

static adf_symbol *in_range(adf_tracer *t, const adf_symbol *site) {
  adf_symbol *inside = t->one;
  for (int d = 0; d < site->count; d++) {
    double extent = (double)t->arrays.at[site->detail].shape.extents[d];
    adf_symbol *index = site->operands[d];
    inside = adf_both_hold(t, inside,
                           adf_comparison_symbol(t, AD_DETAIL_OP_greater_equal, index, t->zero));
    inside = adf_both_hold(
        t, inside,
        adf_comparison_symbol(t, AD_DETAIL_OP_less, index, adf_number_symbol(t, extent)));
  }
  return inside;
}

static void add_use(adf_tracer *t, adf_loop_plan *plan, adf_conflict_check *check, adf_use use) {
  adf_symbol *site = use.site;
  use.mask = adf_both_hold(t, use.mask, in_range(t, site));
  use.relaxed = relaxed_if_safe(t, use.mask, use.axis);
  int stage = use.mask->stage > use.axis->stage ? use.mask->stage : use.axis->stage;
  uint64_t key = adf_digest_word(check->key, use.axis->hash + use.writes + 2 * (uint64_t)use.joins);
  for (int d = 0; d < site->count; d++) {
    const adf_symbol *index = site->operands[d];
    if (index->stage > stage) stage = index->stage;
    if (index->traits & ADF_VARIES || (index->traits & ADF_MAY_FAULT && use.relaxed != use.mask))
      use.relaxed = NULL;
    key = adf_digest_word(key, index->hash);
  }
  check->key = check->key && use.relaxed ? adf_digest_word(key, use.relaxed->hash) | 1 : 0;
  if (2 * stage > check->step) check->step = 2 * stage;
  check->use_count++;
  ADF_APPEND(t, plan->uses, use);
}

static void plan_conflicts(adf_tracer *t, adf_loop_plan *plan, const group *g) {
  const touch *first = g->all->at, *end = first + g->all->count;
  adf_conflict_check check = {.array = first->access->site->detail,
                              .is_of_scan = g->is_of_scan,
                              .key = g->axis->hash | 1,
                              .first_use = plan->uses.count};
  for (const touch *x = first; x < end && !t->is_abandoned; x++) {
    bool writes = false, reads = false;
    for (const touch *y = first; y < end; y++) {
      writes = writes || may_conflict(t, g, x, y);
      reads = reads || may_conflict(t, g, y, x);
    }
    const adf_effect *access = x->access;
    if (writes)
      add_use(t, plan, &check,
              (adf_use){access->site, access->axis, x->store->mask, NULL, true,
                        x->store->reducer != NULL});
    if (reads)
      add_use(t, plan, &check,
              (adf_use){access->site, access->axis,
                        is_read_in(g, x) || !x->store ? access->mask : x->store->mask, NULL, false,
                        false});
    adf_charge(t, 0);
  }
  if (check.use_count == 0) return;
  if (check.is_of_scan && check.step > 0)
    adf_abandon(t, "a scan may read what its earlier points store; carry that value instead");
  check.point = adf_point_number(t, g->axis);
  ADF_APPEND(t, plan->conflicts, check);
}

static void plan_array(adf_tracer *t, adf_loop_plan *plan, const touches *all) {
  plan_aliases(t, plan, all);
  adf_symbol *outermost = t->outermost_axis;
  plan_conflicts(t, plan, &(group){all, NULL, outermost, outermost->number.value != 0});
  for (size_t k = 0; k < all->count; k++) {
    const adf_effect *access = all->at[k].access;
    bool is_new = access->axis != outermost;
    for (size_t n = 0; n < k; n++) is_new &= !are_together(access, all->at[n].access);
    bool is_of_scan = access->axis->number.value != 0;
    for (const adf_symbol *axis = adf_outer_axis(access->axis); axis; axis = adf_outer_axis(axis))
      is_of_scan |= axis->number.value != 0;
    if (is_new) plan_conflicts(t, plan, &(group){all, access, access->axis, is_of_scan});
  }
}

void adf_plan_hazards(adf_tracer *t, adf_loop_plan *plan) {
  const adf_effect *effects = t->effects.at;
  touches all = {0};
  for (size_t array = 0; array < t->arrays.count; array++) {
    all.count = 0;
    for (size_t k = 0; k < t->effects.count && t->arrays.at[array].is_stored; k++) {
      if (effects[k].kind != ADF_EFFECT_ACCESS || effects[k].site->detail != (int)array) continue;
      touch found = {&effects[k], NULL};
      for (size_t n = 0; n < t->effects.count && effects[k].site->is_stored && !found.store; n++)
        if (effects[n].kind == ADF_EFFECT_STORE && effects[n].site == effects[k].site &&
            are_together(&effects[n], &effects[k]))
          found.store = &effects[n];
      ADF_APPEND(t, all, found);
    }
    if (all.count > 0) plan_array(t, plan, &all);
  }
  for (size_t k = 0; k < t->effects.count; k++)
    if (effects[k].kind == ADF_EFFECT_THROW)
      add_guard(t, plan, -1, effects[k].axis, effects[k].mask);
}
