/* Decides who owns the elements that each effect writes, and which effects can share a launch. */
#include <adfold/operations.h>
#include <stdlib.h>
#include <string.h>

#include "executors/cuda/lists.h"
#include "tape/base/threads.h"

/* Each visit repeats the plan's arithmetic in the source, which the compiler must get through. */
enum { INSTRUCTIONS_OF_A_LAUNCH = 4000, FEWEST_VISITS = 2 };

/* So few rows, each with so long a loop, would leave most of the GPU idle. */
enum { FEW_ROWS = 4096, LONG_LOOP = 1024 };

void adf_gpu_take(const adf_gpu_pass *pass, int32_t effect, int visit, int sink, int tally) {
  pass->launch->members[pass->launch->member_count++] =
      (adf_gpu_member){effect, visit, sink, tally, false};
  pass->notes[effect].is_waiting = false;
}

int adf_gpu_visit_number(const adf_gpu_pass *pass, const adf_gpu_visit *visit) {
  adf_gpu_launch *launch = pass->launch;
  for (int k = 0; k < launch->visit_count; k++)
    if (memcmp(&launch->visits[k], visit, sizeof *visit) == 0) return k;
  if (launch->visit_count >= launch->most_visits) return ADF_NONE;
  launch->visits[launch->visit_count] = *visit;
  return launch->visit_count++;
}

void adf_gpu_widen(adf_box *hull, const adf_box *box) {
  if (hull->rank == 0) *hull = *box;
  for (int axis = 0; axis < box->rank; axis++) {
    hull->begin[axis] = adf_lesser(hull->begin[axis], box->begin[axis]);
    hull->end[axis] = adf_greater(hull->end[axis], box->end[axis]);
  }
}

static bool have_one_layout(const adf_access *a, const adf_access *b) {
  return memcmp(a->strides, b->strides, sizeof a->strides) == 0 &&
         memcmp(a->periods, b->periods, sizeof a->periods) == 0 &&
         memcmp(a->phases, b->phases, sizeof a->phases) == 0;
}

bool adf_gpu_are_out_of_step(const adf_access *a, const adf_access *b) {
  int64_t divisor = 0;
  for (int axis = 0; axis < ADF_MAX_AXES; axis++)
    for (int64_t stride = llabs(a->strides[axis]); stride != 0;) {
      int64_t rest = divisor % stride;
      divisor = stride, stride = rest;
    }
  return divisor != 0 && (a->offset - b->offset) % divisor != 0;
}

/* As x[3 * i] and x[3 * i + 1] do. */
static bool interleave(const adf_gpu_sink *a, const adf_gpu_sink *b) {
  adf_access both = a->access;
  adf_box box = a->box;
  if (!have_one_layout(&both, &b->access) || both.offset == b->access.offset ||
      box.rank == ADF_MAX_AXES)
    return false;
  if (adf_gpu_are_out_of_step(&both, &b->access)) return true;
  adf_gpu_widen(&box, &b->box);
  both.strides[box.rank] = both.offset - b->access.offset;
  box.begin[box.rank] = 0;
  box.end[box.rank++] = 2;
  return adf_is_one_to_one(&both, &box);
}

/* As two rows of a matrix are. */
static bool are_disjoint(const adf_gpu_sink *a, const adf_gpu_sink *b) {
  adf_gpu_range x = adf_gpu_range_of(a), y = adf_gpu_range_of(b);
  return x.highest < y.lowest || y.highest < x.lowest;
}

bool adf_gpu_sink_fits(const adf_gpu_launch *launch, const adf_gpu_sink *sink, int own) {
  for (int k = 0; k < launch->sink_count; k++)
    if (k != own && launch->sinks[k].access.buffer == sink->access.buffer &&
        !interleave(sink, &launch->sinks[k]) && !are_disjoint(sink, &launch->sinks[k]))
      return false;
  return own < ADF_GPU_MOST_SINKS && adf_is_one_to_one(&sink->access, &sink->box);
}

/* The axes along which a store stays at one element. */
static unsigned repeated_axes(const adf_gpu_pass *pass, int32_t store) {
  unsigned axes = 0, used = 0;
  int32_t address = adf_address_of(adf_gpu_at(pass, store));
  if (address != ADF_NONE) used = adf_gpu_at(pass, address)->axes;
  for (int axis = 0; axis < pass->plan->box.rank; axis++)
    if (adf_gpu_access(pass, store)->strides[axis] == 0 && adf_extent(&pass->plan->box, axis) > 1)
      axes |= 1U << axis;
  return axes & ~used;
}

static adf_box without(adf_box box, unsigned axes) {
  for (int axis = 0; axis < box.rank; axis++)
    if (axes >> axis & 1) box.begin[axis] = 0, box.end[axis] = 1;
  return box;
}

bool adf_gpu_is_tallied(const adf_gpu_pass *pass, int32_t effect) {
  const adf_instruction *i = adf_gpu_at(pass, effect);
  const adf_box *box = &pass->plan->box;
  return adf_is_total(i) ||
         (i->code != ADF_ASSIGN && adf_address_of(i) == ADF_NONE && adf_points(box) > 1 &&
          adf_gpu_points_along(box, repeated_axes(pass, effect)) == adf_points(box));
}

static bool is_direct(const adf_gpu_pass *pass, int32_t store) {
  return adf_gpu_at(pass, store)->code == ADF_ASSIGN || pass->notes[store].is_direct ||
         adf_points(&pass->plan->box) == 1;
}

adf_gpu_form adf_gpu_form_of(const adf_gpu_pass *pass, int32_t effect) {
  if (adf_gpu_is_tallied(pass, effect) || is_direct(pass, effect)) return ADF_GPU_SHIFTED;
  const adf_access *access = adf_gpu_access(pass, effect);
  if (pass->notes[effect].has_no_owner || !adf_is_one_to_one(access, &pass->plan->box))
    return ADF_GPU_MEASURING;
  int32_t address = adf_address_of(adf_gpu_at(pass, effect));
  if (address == ADF_NONE) return repeated_axes(pass, effect) ? ADF_GPU_LOOPED : ADF_GPU_SHIFTED;
  unsigned listed = adf_gpu_at(pass, address)->axes;
  for (int axis = 0; axis < pass->plan->box.rank; axis++)
    if (listed >> axis & 1 && access->strides[axis] != 0) return ADF_GPU_MEASURING;
  return listed && pass->notes[address].is_fixed ? ADF_GPU_LISTED : ADF_GPU_MEASURING;
}

/* Stores into the same element share a tally. */
void adf_gpu_take_tallied(const adf_gpu_pass *pass, int32_t effect, int visit) {
  adf_gpu_launch *launch = pass->launch;
  const adf_instruction *i = adf_gpu_at(pass, effect);
  int32_t tally = adf_is_total(i) ? launch->tally_count : 0;
  while (tally < launch->tally_count &&
         (adf_is_total(adf_gpu_at(pass, launch->tallies[tally].effect)) ||
          adf_gpu_sole_element(pass, launch->tallies[tally].effect) !=
              adf_gpu_sole_element(pass, effect)))
    tally++;
  if (tally == launch->tally_count)
    launch->tallies[launch->tally_count++] =
        (adf_gpu_tally){i->code == ADF_TOTAL_MAX || i->code == ADF_RAISE, effect};
  adf_gpu_take(pass, effect, visit, ADF_NONE, tally);
}

/* Takes a store into the sink that has its elements, or a new one, if the launch has room. */
static void take_into(const adf_gpu_pass *pass, int32_t store, adf_gpu_sink sink,
                      const adf_gpu_visit *visit) {
  adf_gpu_launch *launch = pass->launch;
  int own = 0;
  for (; own < launch->sink_count; own++) {
    const adf_gpu_sink *other = &launch->sinks[own];
    if (other->access.buffer != sink.access.buffer || other->access.offset != sink.access.offset ||
        !have_one_layout(&other->access, &sink.access))
      continue;
    adf_gpu_widen(&sink.box, &other->box);
    break;
  }
  int number = adf_gpu_sink_fits(launch, &sink, own) ? adf_gpu_visit_number(pass, visit) : ADF_NONE;
  if (number == ADF_NONE) return;
  launch->sinks[own] = sink;
  launch->sink_count += own == launch->sink_count;
  adf_gpu_widen(&launch->owners, &sink.box);
  adf_gpu_take(pass, store, number, own, ADF_NONE);
}

static adf_gpu_sink sink_of(const adf_gpu_pass *pass, int32_t store) {
  const adf_gpu_launch *launch = pass->launch;
  return (adf_gpu_sink){.access = *adf_gpu_access(pass, store),
                        .box = without(pass->plan->box, launch->looped | launch->listed),
                        .code = (adf_code)adf_gpu_at(pass, store)->code};
}

/* The first member sets the axes that the owners loop over. False if a store needs others. */
static bool agrees_on_axes(const adf_gpu_pass *pass, unsigned looped, unsigned listed) {
  adf_gpu_launch *launch = pass->launch;
  if (launch->member_count > 0) return looped == launch->looped && listed == launch->listed;
  launch->looped = looped;
  launch->listed = listed;
  launch->owners = without(pass->plan->box, looped | listed);
  return true;
}

int32_t adf_gpu_key_of(const adf_gpu_pass *pass, int32_t address, int64_t *stride) {
  int32_t key = adf_gpu_at(pass, address)->operands[0];
  const adf_instruction *i = adf_gpu_at(pass, key);
  *stride = 1;
  if (i->code != ADF_OPERATION || i->detail != AD_DETAIL_OP_mul) return key;
  const adf_instruction *factor = adf_gpu_at(pass, i->operands[0]);
  if (!adf_is_uniform(factor) || factor->number == 0 ||
      (pass->notes[key].is_fixed && isinf(pass->notes[key].reach)))
    return key;
  *stride = (int64_t)factor->number;
  return i->operands[1];
}

static bool is_sole_store(const adf_gpu_pass *pass, int32_t store) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (k != store && adf_is_store(adf_gpu_at(pass, k)) &&
        adf_gpu_access(pass, k)->buffer == adf_gpu_access(pass, store)->buffer)
      return false;
  return true;
}

static ad_status take_listed(const adf_gpu_pass *pass, int32_t store) {
  int32_t address = adf_address_of(adf_gpu_at(pass, store));
  unsigned listed = adf_gpu_at(pass, address)->axes, looped = repeated_axes(pass, store);
  if (!agrees_on_axes(pass, looped, listed)) return AD_OK;
  adf_gpu_sink sink = sink_of(pass, store);
  int row = __builtin_ctz(listed);
  adf_gpu_visit visit = {.key = adf_gpu_key_of(pass, address, &sink.access.strides[row])};
  int64_t most_rows = sink.access.size / llabs(sink.access.strides[row]) + 1;
  ad_status status = adf_gpu_list_for(pass, (int32_t)visit.key, most_rows, &visit.list);
  if (status != AD_OK) return status;
  if (visit.list) sink.box.end[row] = visit.list->rows;
  if (!visit.list || !adf_is_one_to_one(&sink.access, &sink.box) ||
      (adf_points(&sink.box) < FEW_ROWS &&
       adf_gpu_points_along(&pass->plan->box, looped) > LONG_LOOP))
    pass->notes[store].has_no_owner = true;
  else if (!visit.list->has_shared_rows && !looped && is_sole_store(pass, store))
    pass->notes[store].is_direct = true;
  else
    take_into(pass, store, sink, &visit);
  return AD_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static adf_interval bounds_of(const adf_gpu_pass *pass, int32_t number, int depth) {
  const adf_instruction *i = adf_gpu_at(pass, number);
  if (adf_is_uniform(i)) return adf_interval_of_number(i->number);
  if (i->code != ADF_OPERATION || depth == 0) return ADF_ANY_NUMBER;
  adf_interval operands[3] = {ADF_ANY_NUMBER, ADF_ANY_NUMBER, ADF_ANY_NUMBER};
  for (int k = 0; k < i->count; k++) operands[k] = bounds_of(pass, i->operands[k], depth - 1);
  return adf_interval_of(i->detail, operands);
}

/* True for a store such as x[i, winner[i]], in which each point stays within a row of its own. */
static bool stays_in_own_row(const adf_gpu_pass *pass, int32_t store) {
  enum { DEEPEST_INDEX = 6 };
  int32_t address = adf_address_of(adf_gpu_at(pass, store));
  adf_access access = *adf_gpu_access(pass, store);
  adf_box box = pass->plan->box;
  if (address == ADF_NONE || box.rank == ADF_MAX_AXES) return false;
  for (int axis = 0; axis < box.rank; axis++)
    if (access.strides[axis] == 0 && adf_extent(&box, axis) > 1) return false;
  adf_interval places =
      bounds_of(pass, adf_gpu_key_of(pass, address, &access.strides[box.rank]), DEEPEST_INDEX);
  if (!(places.high - places.low < (double)access.size)) return false;
  box.begin[box.rank] = 0;
  box.end[box.rank++] = (int64_t)(places.high - places.low) + 1;
  return adf_is_one_to_one(&access, &box) && is_sole_store(pass, store);
}

static void take_unowned(const adf_gpu_pass *pass, int32_t store) {
  adf_gpu_launch *launch = pass->launch;
  int own = 0;
  while (own < launch->sink_count &&
         launch->sinks[own].access.buffer != adf_gpu_access(pass, store)->buffer)
    own++;
  if (own == ADF_GPU_MOST_SINKS) return;
  if (own == launch->sink_count) launch->sinks[launch->sink_count++] = sink_of(pass, store);
  adf_gpu_take(pass, store, 0, own, ADF_NONE);
}

/* A recurrence's carried arrays are those that its plan also reads. Once they are complete, its
 * other effects can run in any order. */
static bool is_carried(const adf_gpu_pass *pass, int32_t effect) {
  for (int32_t k = 0; k < pass->plan->instructions.count && adf_is_store(adf_gpu_at(pass, effect));
       k++)
    if (adf_gpu_at(pass, k)->code == ADF_LOAD &&
        adf_gpu_access(pass, k)->buffer == adf_gpu_access(pass, effect)->buffer)
      return true;
  return false;
}

static ad_status offer(const adf_gpu_pass *pass, int32_t effect) {
  static const adf_gpu_visit own_point;
  adf_gpu_form form = pass->launch->form;
  if (form == ADF_GPU_ORDERED) {
    if (is_carried(pass, effect) && agrees_on_axes(pass, 1, 0))
      adf_gpu_take(pass, effect, 0, ADF_NONE, ADF_NONE);
    return AD_OK;
  }
  if (form != adf_gpu_form_of(pass, effect)) return AD_OK;
  if (form == ADF_GPU_LISTED) return take_listed(pass, effect);
  if (form == ADF_GPU_MEASURING) {
    take_unowned(pass, effect);
  } else if (form == ADF_GPU_LOOPED) {
    if (agrees_on_axes(pass, repeated_axes(pass, effect), 0))
      take_into(pass, effect, sink_of(pass, effect), &own_point);
  } else if (adf_gpu_is_tallied(pass, effect)) {
    adf_gpu_take_tallied(pass, effect, 0);
  } else if (is_direct(pass, effect)) {
    adf_gpu_take(pass, effect, 0, ADF_NONE, ADF_NONE);
  } else if (!adf_gpu_take_stencil(pass, effect)) {
    take_into(pass, effect, sink_of(pass, effect), &own_point);
  }
  return AD_OK;
}

int adf_gpu_inner_axis(const adf_gpu_pass *pass, unsigned looped) {
  const adf_box *box = &pass->plan->box;
  int64_t scores[ADF_MAX_AXES] = {0};
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    if (i->code != ADF_LOAD && !adf_is_store(i)) continue;
    const adf_access *access = adf_gpu_access(pass, k);
    int32_t address = adf_address_of(i);
    unsigned rising = address == ADF_NONE ? 0 : pass->notes[address].rising_axes;
    unsigned used = i->code == ADF_LOAD ? i->axes : i->axes & ~repeated_axes(pass, k);
    for (int axis = 0; axis < box->rank; axis++)
      if (llabs(access->strides[axis]) == 1 || rising >> axis & 1)
        scores[axis] += (access->type == ADF_FLOAT64 ? 8 : 2) << 2 * __builtin_popcount(used);
  }
  int inner = 0;
  for (int axis = 0; axis < box->rank; axis++) {
    scores[axis] = adf_extent(box, axis) == 1 ? -2 : scores[axis] - (looped >> axis & 1);
    if (scores[axis] >= scores[inner]) inner = axis;
  }
  return inner;
}

/* Where each point of ragged rows adds to an element of its own, as in a sparse matrix's adjoint,
 * the arrays' sizes may show that most points are padding. Lanes then loop to each row's end. */
static bool runs_by_rows(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  const adf_plan *plan = pass->plan;
  bool runs = launch->form == ADF_GPU_SHIFTED && plan->ragged_axis > 0;
  for (int32_t k = 0; k < launch->member_count && runs; k++) {
    int32_t effect = launch->members[k].effect;
    runs = pass->notes[effect].is_direct &&
           adf_rewrites(plan->rewriting,
                        adf_points(&plan->box) > 2 * adf_gpu_access(pass, effect)->size);
  }
  return runs;
}

static ad_status fill(const adf_gpu_pass *pass, adf_gpu_form form, int most_visits) {
  adf_gpu_launch *launch = pass->launch;
  launch->form = form;
  launch->owners = pass->plan->box;
  launch->looped = launch->listed = 0;
  launch->sink_count = launch->member_count = launch->tally_count = 0;
  launch->shared_limbs = 0;
  launch->stages = false;
  launch->most_visits = most_visits;
  launch->visit_count = form != ADF_GPU_LISTED;
  launch->visits[0] = (adf_gpu_visit){0};
  ad_status status = AD_OK;
  for (int32_t k = 0; k < pass->plan->instructions.count && status == AD_OK; k++)
    if (pass->notes[k].is_waiting) status = offer(pass, k);
  if (launch->member_count == 0) return status;
  if (runs_by_rows(pass)) {
    launch->form = ADF_GPU_LOOPED;
    launch->looped = 1U << pass->plan->ragged_axis;
    launch->owners = without(launch->owners, launch->looped);
  }
  launch->inner = adf_gpu_inner_axis(pass, launch->looped);
  adf_gpu_choose_brick(pass);
  return status;
}

/* An exchange computes each point once, and staged terms are only read, so either may have any
 * number of visits. */
static ad_status fill_within_room(adf_gpu_pass *pass, adf_gpu_form form) {
  const adf_gpu_launch *launch = pass->launch;
  int room = (int)adf_lesser(
      ADF_GPU_MOST_VISITS,
      adf_greater(FEWEST_VISITS, INSTRUCTIONS_OF_A_LAUNCH / pass->plan->instructions.count));
  if (pass->stash.kind == ADF_GPU_TERMS) room = ADF_GPU_MOST_VISITS;
  ad_status status = fill(pass, form, form == ADF_GPU_SHIFTED ? ADF_GPU_MOST_VISITS : room);
  if (status != AD_OK || launch->visit_count <= room || adf_gpu_exchanges(launch)) return status;
  adf_gpu_work work = adf_gpu_work_of(pass);
  for (int32_t k = 0; k < launch->member_count; k++)
    pass->notes[launch->members[k].effect].is_waiting = true;
  adf_gpu_choose_terms(pass, work);
  return fill(pass, form, pass->stash.kind == ADF_GPU_TERMS ? ADF_GPU_MOST_VISITS : room);
}

/* The shifted effects have a second turn, for those that did not ride, and for stores whose lists
 * have shown them to be direct. */
ad_status adf_gpu_choose(adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (adf_is_store(adf_gpu_at(pass, k)) && adf_gpu_waits_for(pass, k, ADF_GPU_MEASURING))
      pass->notes[k].is_direct = stays_in_own_row(pass, k);
  static const adf_gpu_form forms[] = {ADF_GPU_ORDERED, ADF_GPU_SHIFTED, ADF_GPU_LOOPED,
                                       ADF_GPU_LISTED,  ADF_GPU_SHIFTED, ADF_GPU_MEASURING};
  for (size_t k = pass->plan->order ? 0 : 1; k < sizeof forms / sizeof *forms; k++) {
    if (k == 1 && adf_gpu_all_can_ride(pass)) continue;
    ad_status status = fill_within_room(pass, forms[k]);
    if (status != AD_OK) return status;
    if (pass->launch->member_count == 0) continue;
    if (forms[k] == ADF_GPU_LOOPED || forms[k] == ADF_GPU_LISTED) adf_gpu_take_riders(pass);
    adf_gpu_choose_lanes(pass);
    break;
  }
  return AD_OK;
}
