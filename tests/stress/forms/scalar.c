/* The forms that work on scalars. */
#include <pthread.h>

#include "stress/forms/forms.h"

static ad_real in_order(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  ad_real total = identity_of(j);
  for (int64_t k = 0; k < j->n; k++) total = join_of(j, total, ad_watch(term_of(j, x[k])));
  return total;
}

typedef struct {
  job *j;
  const ad_real *x;
  ad_real total;
  int64_t next;
} shared;

static void *add_squares(void *data) {
  shared *s = data;
  int64_t first = __atomic_fetch_add(&s->next, 1, __ATOMIC_RELAXED);
  for (int64_t k = first; k < s->j->n; k += 2) ad_atomic_add(&s->total, ad_square(s->x[k]));
  return NULL;
}

static ad_real on_new_threads(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  shared s = {.j = j, .x = x};
  pthread_t threads[2];
  for (int k = 0; k < 2; k++) pthread_create(&threads[k], NULL, add_squares, &s);
  for (int k = 0; k < 2; k++) pthread_join(threads[k], NULL);
  return s.total;
}

static ad_real whole_array(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  return ad_reduce(reducer_of(j), j->n, terms_of(j, x));
}

static ad_real scans(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  int64_t half = j->n / 2;
  ad_real *terms = terms_of(j, x), last = terms[half - 1];
  ad_scan_exclusive(reducer_of(j), half, terms, terms);
  ad_scan_inclusive(reducer_of(j), half, terms + half, terms + half);
  return join_of(j, join_of(j, terms[half - 1], last), terms[j->n - 1]);
}

static ad_real partial(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  const ad_reducer *reducer = reducer_of(j);
  ad_real bins[GROUPS], pair[2], total;
  ad_reduce_by_index(reducer, j->n, terms_of(j, x), j->bins, GROUPS, bins);
  ad_reduce_axes(reducer, GROUPS, bins, 2, (int64_t[]){2, 2}, 1, (int[]){0}, pair);
  ad_reduce_segments(reducer, 2, pair, 1, (int64_t[]){0, 2}, &total);
  return total;
}

static void store_term(const ad_point *point, void *data) {
  const shared *s = data;
  ad_real *scratch = point->scratch;
  *scratch = ad_watch(term_of(s->j, s->x[point->index[0]]));
  s->j->work[point->index[0]] = *scratch;
}

static ad_real loop(job *j, ad_tape *tape, const ad_real *x) {
  ad_box box = ad_box_1d(0, j->n);
  box.scratch_bytes = sizeof(ad_real);
  succeeds(j, ad_parallel_for(tape, box, store_term, &(shared){.j = j, .x = x}));
  return ad_reduce(reducer_of(j), j->n, j->work);
}

static ad_real give_term(const ad_point *point, void *data) {
  const shared *s = data;
  return ad_watch(term_of(s->j, s->x[point->index[0]]));
}

static ad_real reducing_loop(job *j, ad_tape *tape, const ad_real *x) {
  return ad_parallel_reduce(tape, reducer_of(j), ad_box_1d(0, j->n), give_term,
                            &(shared){.j = j, .x = x});
}

static ad_status add_adjoints(ad_sweep *sweep, void *data) {
  (void)data;
  for (int k = 0; k < 2; k++)
    ad_sweep_add_input_adjoint(sweep, k, ad_sweep_output_adjoint(sweep, 0));
  return AD_OK;
}

static ad_status add_tangents(const double *inputs, double *outputs, void *data) {
  (void)data;
  *outputs = inputs[0] + inputs[1];
  return AD_OK;
}

static ad_real add_externally(job *j, ad_real a, ad_real b, unsigned flags) {
  ad_external sum = {sizeof sum, "sum", add_adjoints, add_tangents, take_back, flags, NULL};
  ad_real result;
  ad_external_call(&sum, 2, (ad_real[]){a, b}, 1, &(double){ad_value(a) + ad_value(b)}, &result,
                   lend(j));
  return result;
}

static ad_real externals(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  ad_real total = ad_constant(0);
  for (int64_t k = 0; k < j->n; k++) total = add_externally(j, total, ad_square(x[k]), k % 2 == 0);
  return total;
}

/* The last square is left out of the sum, and comes as the payload of the largest element. */
static void give_terms(const ad_point *point, ad_real *terms, void *data) {
  const shared *s = data;
  ad_real x = s->x[point->index[0]], half = ad_mul(0.5, ad_square(x));
  terms[1] = x;
  terms[2] = add_externally(s->j, half, half, AD_EXTERNAL_THREAD_SAFE);
  if (point->index[0] < s->j->n - 1) terms[0] = ad_reduce(AD_SUM, 2, (ad_real[]){half, half});
}

static ad_real many_reductions(job *j, ad_tape *tape, const ad_real *x) {
  ad_real rest, winner[2];
  ad_reduction both[] = {ad_into(AD_SUM, &rest), ad_into_loc(AD_MAX, 2, winner, NULL)};
  ad_parallel_reduce_many(tape, 2, both, ad_box_1d(0, j->n), give_terms, &(shared){.j = j, .x = x});
  return ad_add(rest, winner[1]);
}

static ad_real location(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  const ad_real *terms = terms_of(j, x);
  return ad_add(ad_reduce(AD_SUM, j->n - 1, terms), ad_maxloc(j->n, terms).value);
}

static ad_status add_a_group(ad_step *step, void *data) {
  const job *j = data;
  int64_t count = j->n / GROUPS;
  ad_real *total = step->state[0].scalars, *x = step->parameters[0].scalars + step->number * count;
  for (int64_t k = 1; k < count; k++) *total = ad_fma(x[k], x[k], *total);
  step->cost = ad_square(x[0]);
  step->done = step->number == GROUPS - 1;
  return AD_OK;
}

static ad_real checkpointed(job *j, ad_tape *tape, const ad_real *x) {
  ad_real total = ad_constant(0), cost;
  ad_buffer state = ad_buffer_scalars(1, &total), parameters = ad_buffer_scalars(j->n, x);
  ad_time_loop steps = {.size = sizeof steps,
                        .step = add_a_group,
                        .budget = 1 << 26,
                        .state_count = 1,
                        .state = &state,
                        .parameter_count = 1,
                        .parameters = &parameters,
                        .destroy = take_back};
  ad_checkpoint_loop(tape, &steps, &cost, NULL, lend(j));
  return ad_add(total, cost);
}

const form scalar_forms[] = {{"Scalar", in_order, false, true},
                             {"NewThreads", on_new_threads, false, true},
                             {"WholeArray", whole_array, true, false},
                             {"Scans", scans, true, false},
                             {"Partial", partial, true, false},
                             {"Location", location, false, false},
                             {"Loop", loop, false, false},
                             {"ReducingLoop", reducing_loop, true, false},
                             {"ManyReductions", many_reductions, false, false},
                             {"Externals", externals, false, true},
                             {"Checkpointed", checkpointed, false, false},
                             {0}};
