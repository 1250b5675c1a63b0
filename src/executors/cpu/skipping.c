/* See skipping.h. */
#include "executors/cpu/skipping.h"

#include "executors/cpu/tiling.h"
#include "plan/products.h"

enum { LONGEST_PLAN = 128, SHORTEST_ROW = 16 };

/* Starting a run costs as much as a few short rows, so only so few of them may be seeded. */
enum { ROWS_FOR_A_SEEDED_ONE = 8 };

static bool is_finite_literal(const adf_instruction *i) {
  return i->code == ADF_LITERAL && isfinite(i->number);
}

/* `is_zero` tells of the earlier instructions. */
static bool vanishes(const adf_plan *plan, const adf_instruction *i, const bool *is_zero) {
  const int32_t *x = i->operands;
  if (i->code == ADF_LITERAL) return i->number == 0;
  if (adf_is_effect(i)) return i->code == ADF_ADD && is_zero[x[ADF_VALUE]];
  if (i->code == ADF_MULTIPLY_ADD && !is_zero[x[2]]) return false;
  if (adf_is_strong(i)) return is_zero[x[0]] || is_zero[x[1]];
  if (i->code == ADF_MULTIPLY_ADD || adf_is_operation(i, AD_DETAIL_OP_mul))
    return is_finite_literal(adf_instruction_at(plan, x[0])) && is_zero[x[1]];
  if (adf_is_operation(i, AD_DETAIL_OP_add) || adf_is_operation(i, AD_DETAIL_OP_sub))
    return is_zero[x[0]] && is_zero[x[1]];
  if (adf_is_operation(i, AD_DETAIL_OP_choose)) return is_zero[x[1]] && is_zero[x[2]];
  return adf_is_operation(i, AD_DETAIL_OP_neg) && is_zero[x[0]];
}

static bool silences_all(const adf_plan *plan, int32_t seed) {
  bool is_zero[LONGEST_PLAN] = {false};
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    is_zero[k] = k == seed || vanishes(plan, i, is_zero);
    if (adf_is_effect(i) && !is_zero[k]) return false;
  }
  return true;
}

/* Leaving out a zero can change the sign of another. So this is not for a plan that states its
 * cost, whose values must have the same bits in every mode, nor for one that is too small for
 * tiles. */
int32_t adf_find_row_seed(const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  if (plan->box.rank < 2 || plan->instructions.count > LONGEST_PLAN || plan->stated_cost ||
      plan->live != ADF_NONE || adf_runs_in_strips(pass) ||
      adf_points(&plan->box) < 2 * adf_points_worth_a_tile(plan) ||
      !adf_rewrites(plan->rewriting, adf_extent(&plan->box, pass->column_axis) >= SHORTEST_ROW))
    return ADF_NONE;
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code == ADF_LOAD && adf_address_of(i) == ADF_NONE && !adf_is_per_point(pass, k) &&
        adf_access_of(plan, i)->type == ADF_FLOAT64 && silences_all(plan, k))
      return k;
  }
  return ADF_NONE;
}

/* The rows of a box, a line at a time. A line's rows differ only on the `inner` axis. */
typedef struct {
  const adf_box *box;
  const adf_access *access;
  const double *seeds;
  int column, inner;
  adf_box line;
} walk;

static void begin_walk(walk *w) {
  w->line = *w->box;
  for (int axis = 0; axis < w->inner; axis++)
    if (axis != w->column) w->line.end[axis] = w->line.begin[axis] + 1;
}

static bool next_line(walk *w) {
  for (int axis = w->inner - 1; axis >= 0; axis--) {
    if (axis == w->column) continue;
    bool is_last = w->line.end[axis] == w->box->end[axis];
    w->line.begin[axis] = is_last ? w->box->begin[axis] : w->line.end[axis];
    w->line.end[axis] = w->line.begin[axis] + 1;
    if (!is_last) return true;
  }
  return false;
}

static const double *seeds_of_line(const walk *w) {
  const double *seeds = w->seeds;
  for (int axis = 0; axis < w->inner; axis++)
    seeds += adf_step_along(w->access, axis, w->line.begin[axis]);
  return seeds;
}

static bool has_few_seeds(walk *w) {
  const int64_t stride = w->access->strides[w->inner];
  int64_t room = adf_points(w->box) / adf_extent(w->box, w->column) / ROWS_FOR_A_SEEDED_ONE;
  begin_walk(w);
  do {
    const double *seeds = seeds_of_line(w);
    for (int64_t row = w->box->begin[w->inner]; row < w->box->end[w->inner]; row++)
      room -= seeds[row * stride] != 0;
  } while (room >= 0 && next_line(w));
  return room >= 0;
}

void adf_run_seeded_rows(adf_worker *worker, const adf_box *box, int32_t seed) {
  const adf_cpu_pass *pass = worker->pass;
  const adf_instruction *load = adf_instruction_at(pass->plan, seed);
  walk w = {.box = box, .access = adf_access_of(pass->plan, load), .column = pass->column_axis};
  w.seeds = (const double *)worker->buffers[load->detail] + w.access->offset;
  w.inner = box->rank - 1 - (w.column == box->rank - 1);
  const int64_t stride = w.access->strides[w.inner];
  if (w.access->periods[w.inner] || !has_few_seeds(&w)) {
    pass->run(worker, box);
    return;
  }
  begin_walk(&w);
  do {
    const double *seeds = seeds_of_line(&w);
    for (int64_t row = box->begin[w.inner]; row < box->end[w.inner]; row++) {
      if (seeds[row * stride] == 0) continue;
      w.line.begin[w.inner] = row;
      w.line.end[w.inner] = row + 1;
      pass->run(worker, &w.line);
    }
  } while (next_line(&w));
}
