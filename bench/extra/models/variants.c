/* Harder cases of two workloads: `springs` on hostile meshes, and `burgers` for many steps. */
#include <stdlib.h>
#include <string.h>

#include "models.h"

expected expected_of(const problem *p, double value, const double *gradient) {
  expected row = {p->n, value, 0, 0};
  for (int64_t k = 0; k < p->inputs; k++) {
    row.norm += gradient[k] * gradient[k];
    row.probe += gradient[k] * (golden(k) - 0.5);
  }
  row.norm = sqrt(row.norm);
  return row;
}

/* Fisher and Yates's shuffle, from the high bits of a linear congruential generator. */
static int32_t *permutation(int64_t count, uint64_t random) {
  int32_t *order = allocate(count, sizeof *order);
  for (int64_t k = 0; k < count; k++) {
    random = random * UINT64_C(6364136223846793005) + 1;
    int64_t other = (int64_t)(random >> 32) % (k + 1);
    order[k] = (int32_t)k;
    order[k] = order[other];
    order[other] = (int32_t)k;
  }
  return order;
}

void springs_shuffle(problem *p) {
  int64_t nodes = p->inputs / 3;
  int32_t *node = permutation(nodes, 1), *edge = permutation(p->edges, 2);
  problem shuffled = {.n = p->n, .inputs = p->inputs, .edges = p->edges, .reach = nodes};
  shuffled.x = allocate(p->inputs, sizeof *p->x);
  shuffled.a = allocate(p->edges, sizeof *p->a);
  shuffled.b = allocate(p->edges, sizeof *p->b);
  for (int64_t k = 0; k < p->inputs; k++) shuffled.x[k - k % nodes + node[k % nodes]] = p->x[k];
  for (int64_t e = 0; e < p->edges; e++) {
    shuffled.a[edge[e]] = node[p->a[e]];
    shuffled.b[edge[e]] = node[p->b[e]];
  }
  free(node);
  free(edge);
  problem_destroy(p);
  *p = shuffled;
}

void springs_to_hub(problem *p) {
  memset(p->a, 0, (size_t)p->edges * sizeof *p->a);
  p->reach = p->inputs / 3;
}

double springs_on_any_mesh(const problem *p, double *gradient) {
  int64_t nodes = p->inputs / 3;
  double total = 0;
  memset(gradient, 0, (size_t)p->inputs * sizeof *gradient);
  for (int64_t e = 0; e < p->edges; e++) {
    double d[3];
    for (int axis = 0; axis < 3; axis++)
      d[axis] = p->x[axis * nodes + p->a[e]] - p->x[axis * nodes + p->b[e]];
    double length = sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]), pull = 2 * (length - 1) / length;
    total += (length - 1) * (length - 1);
    for (int axis = 0; axis < 3; axis++) {
      gradient[axis * nodes + p->a[e]] += pull * d[axis];
      gradient[axis * nodes + p->b[e]] -= pull * d[axis];
    }
  }
  return total;
}

static ad_real flux(ad_real l, ad_real r) {
  ad_real mean = ad_div(ad_add(ad_square(l), ad_square(r)), 4);
  return ad_sub(mean, ad_div(ad_mul(ad_max(ad_abs(l), ad_abs(r)), ad_sub(r, l)), 2));
}

static ad_status burgers_step(ad_step *step, void *data) {
  (void)data;
  ad_array *v = step->state[0].arrays;
  int64_t n = ad_array_shape(*v).extents[0];
  double dx = 1 / (double)n;
  ad_index i = ad_range(step->tape, 0, n);
  ad_real here = ad_at(*v, i);
  ad_real left = ad_at(*v, ad_wrap(ad_shift(i, -1), n)),
          right = ad_at(*v, ad_wrap(ad_shift(i, 1), n));
  ad_real dt = ad_div(0.4 * dx, ad_fold(AD_MAX, ad_abs(here), i));
  *v = ad_map(ad_sub(here, ad_mul(ad_div(dt, dx), ad_sub(flux(here, right), flux(left, here)))), i);
  step->done = step->number + 1 >= *(const int64_t *)step->parameters[0].bytes;
  return AD_OK;
}

ad_real burgers_checkpointed(ad_tape *tape, ad_array v, int64_t steps, size_t budget) {
  int64_t n = ad_array_shape(v).extents[0];
  ad_buffer state = ad_buffer_arrays(1, &v), length = ad_buffer_bytes(sizeof steps, &steps);
  ad_time_loop loop = {.size = sizeof loop,
                       .step = burgers_step,
                       .budget = budget,
                       .state_count = 1,
                       .state = &state,
                       .parameter_count = 1,
                       .parameters = &length};
  ad_checkpoint_loop(tape, &loop, NULL, NULL, NULL);
  ad_index i = ad_range(tape, 0, n);
  return ad_mul(1 / (double)n, ad_fold(AD_SUM, ad_square(ad_sub(ad_at(v, i), 1)), i));
}
