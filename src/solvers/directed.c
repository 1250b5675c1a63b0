/* See directed.h. Slopes are handled as scalars, since a solve works on the host in any case. */
#include "solvers/directed.h"

#include <adfold/operations.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/directed.h"
#include "drivers/parts.h"
#include "drivers/private_tape.h"
#include "solvers/inverse.h"
#include "tape/base/mix.h"

/* The user's solver, which both solves hold, and which is destroyed once. */
typedef struct {
  ad_solver users;
  _Atomic int holders;
  int64_t point_offset; /* of an implicit function's solution among the parameters; else -1 */
} shared_solver;

static ad_status solve_for_user(const ad_system *system, void *data) {
  const shared_solver *shared = data;
  ad_system seen = *system;
  if (!seen.point && shared->point_offset >= 0) seen.point = seen.numbers + shared->point_offset;
  return shared->users.solve(&seen, shared->users.data);
}

static void hold_solver(void *shared) { ((shared_solver *)shared)->holders++; }

static void drop_solver(void *data) {
  shared_solver *shared = data;
  if (--shared->holders > 0) return;
  if (shared->users.destroy) shared->users.destroy(shared->users.data);
  free(shared);
}

/* What a call has made, and its first failure. */
typedef struct {
  ad_tape *tape;
  ad_status status;
  adf_arena scratch;
  ad_solver solver;
  int64_t n;
  const ad_shape *shape; /* of the unknowns, if they are an array */

  ad_equations equations;
  void *data;
  bool is_map;
  int64_t parameter_count;
  const ad_buffer *parameters;
  ad_buffer *bases; /* of the parameters, with room for one more */
} work;

static bool check(work *w, ad_status status) {
  if (w->status == AD_OK) w->status = adf_note(w->tape, status);
  return w->status == AD_OK;
}

static void *take(work *w, int64_t count, size_t size) {
  void *memory = w->status == AD_OK ? adf_arena_take(&w->scratch, w->tape, count, size) : NULL;
  check(w, memory ? AD_OK : AD_ERROR_MEMORY);
  return memory;
}

static bool read_solver(const ad_solver *given, ad_solver *solver) {
  return !given ||
         adf_copy_sized(solver, sizeof *solver, given, ADF_SIZE_THROUGH(ad_solver, flags));
}

static void begin(work *w) {
  const ad_solver users = w->solver;
  if (users.retain) users.retain(users.data);
  shared_solver *shared = w->solver.data = malloc(sizeof *shared);
  if (shared) *shared = (shared_solver){users, 1, -1};
  if (!check(w, shared ? AD_OK : AD_ERROR_MEMORY) && users.destroy) users.destroy(users.data);
  w->solver.size = sizeof w->solver;
  w->solver.solve = users.solve ? solve_for_user : NULL;
  w->solver.retain = hold_solver;
  w->solver.destroy = drop_solver;
  w->bases = take(w, w->parameter_count + 1, sizeof *w->bases);
  for (int64_t k = 0; w->bases && k < w->parameter_count; k++)
    w->bases[k] = adf_part_of_buffer(w->tape, w->parameters[k], ADF_BASES, &w->status);
}

static int64_t size_of(ad_shape shape) {
  int64_t count = 1;
  for (int d = 0; d < shape.rank; d++) count *= shape.extents[d];
  return count;
}

/* A copy as scalars, or null. */
static ad_real *scalars_of(work *w, adf_vector *given) {
  if (given->array && check(w, ad_array_status(*given->array)))
    given->count = size_of(ad_array_shape(*given->array));
  ad_real *x = take(w, given->count, sizeof *x);
  if (x && given->array) check(w, ad_array_unpack(*given->array, x));
  if (x && given->scalars) memcpy(x, given->scalars, (size_t)given->count * sizeof *x);
  return w->status == AD_OK ? x : NULL;
}

/* Replaces scalars with one of their parts. */
static void keep_part(ad_tape *tape, int64_t count, ad_real *x, adf_part_kind kind) {
  for (int64_t k = 0; k < count; k++) {
    const adf_pair pair =
        adf_is_error(x[k].id) ? (adf_pair){x[k], x[k], true} : adf_split(tape, x[k]);
    x[k] = kind == ADF_BASES ? pair.base : pair.slope;
  }
}

/* Sets y to the slopes of the user's equations. */
static ad_status slopes_of_equations(const work *w, ad_tape *tape, const ad_buffer *parameters,
                                     const ad_real *x, ad_real *y) {
  ad_evaluation at = {.tape = tape, .n = w->n, .parameters = parameters};
  for (int64_t k = 0; k < w->n; k++) y[k] = adf_error_value(NAN, AD_ERROR_CALLBACK);
  if (w->shape)
    at.x_array = ad_array_pack(tape, *w->shape, x);
  else
    at.x = x, at.y = y;
  const ad_array unknowns = at.x_array;
  ad_status status = w->equations(&at, w->data);
  if (w->shape && status == AD_OK) status = ad_array_status(at.y_array);
  if (w->shape && status == AD_OK)
    status = size_of(ad_array_shape(at.y_array)) == w->n ? ad_array_unpack(at.y_array, y)
                                                         : AD_ERROR_SHAPE;
  if (w->shape) ad_array_release(unknowns);
  keep_part(tape, w->n, y, ADF_THE_SLOPES);
  return status;
}

/* Joins the solution, frees the rest, and returns the status. */
static ad_status end(work *w, ad_real *bases, const ad_real *slopes, adf_vector x) {
  for (int64_t k = 0; k < w->n && w->status == AD_OK; k++) {
    bases[k] = adf_join(w->tape, &(adf_pair){bases[k], slopes[k], true});
    check(w, adf_error_status(bases[k].id));
  }
  if (x.array && w->status == AD_OK) *x.array = ad_array_pack(w->tape, *w->shape, bases);
  if (x.array && !check(w, adf_error_status(x.array->id))) x.array->id = adf_error_id(w->status);
  for (int64_t k = 0; x.scalars && k < w->n; k++)
    x.scalars[k] = w->status == AD_OK ? bases[k] : adf_error_value(NAN, w->status);
  for (int64_t k = 0; w->bases && k < w->parameter_count; k++)
    adf_release_buffer(w->tape, w->bases[k]);
  if (w->solver.data) drop_solver(w->solver.data);
  adf_arena_free(&w->scratch);
  return w->status;
}

/* Implicit functions */

/* The Jacobian of the residual times a vector. The last parameter is the solution. */
static ad_status jacobian_product(ad_evaluation *at, void *data) {
  const work *w = data;
  const ad_real *point = at->parameters[w->parameter_count].scalars;
  ad_real *x = adf_take(&at->tape->pool, (size_t)w->n, sizeof *x);
  if (!x) return AD_ERROR_MEMORY;
  adf_direct_tape(at->tape);
  at->tape->directed.is_drivers |= w->tape->directed.is_drivers;
  for (int64_t k = 0; k < w->n; k++)
    x[k] = adf_join(at->tape, &(adf_pair){point[k], at->x[k], true});
  const ad_status status = slopes_of_equations(w, at->tape, at->parameters, x, at->y);
  for (int64_t k = 0; k < w->n && w->is_map; k++) at->y[k] = ad_sub(at->x[k], at->y[k]);
  adf_give(&at->tape->pool, x);
  return status;
}

/* Makes scalars constants of a probe's tape, with random slopes if they are to move. */
static void shake(ad_tape *probe, int64_t count, ad_real *x, bool moves) {
  for (int64_t k = 0; k < count; k++) {
    const double slope = 1 + (double)(adf_random(probe->doubt_seed++, 0) >> 12) * 0x1p-52;
    const adf_pair parts = {ad_constant(x[k].value), ad_constant(slope), true};
    x[k] = moves ? adf_join_as_pair(probe, &parts) : parts.base;
  }
}

static ad_buffer shaken_copy(work *w, ad_tape *probe, ad_buffer given) {
  const bool moves = adf_directed_tape_of_buffers(w->tape, 1, &given);
  ad_buffer copy = given;
  if (given.scalars) {
    copy.scalars = scalars_of(w, &(adf_vector){.count = given.count, .scalars = given.scalars});
    if (copy.scalars) shake(probe, given.count, copy.scalars, moves);
  }
  if (given.arrays) copy.arrays = take(w, given.count, sizeof *copy.arrays);
  for (int64_t k = 0; copy.arrays && k < given.count && w->status == AD_OK; k++) {
    const bool is_directed = moves && adf_is_directed_array(given.arrays[k]);
    const ad_shape shape = ad_array_shape(given.arrays[k]);
    const int64_t count = size_of(shape);
    double *numbers = take(w, count, sizeof *numbers);
    ad_real *x = take(w, count, sizeof *x);
    if (!x || !check(w, ad_array_values(given.arrays[k], numbers))) break;
    for (int64_t j = 0; j < count; j++) x[j] = ad_constant(numbers[j]);
    shake(probe, count, x, is_directed);
    copy.arrays[k] = ad_array_pack(probe, shape, x);
  }
  return copy;
}

/* The solution's first derivatives take the mean of a kink's sides, and its slopes one side, so
 * together they would be neither's. This runs the equations along a random direction, on a tape on
 * which a slope that crosses a kink is NaN. */
static void refuse_kinks(work *w, const ad_real *solution) {
  ad_real *x = take(w, 2 * w->n, sizeof *x);
  ad_buffer *parameters = take(w, w->parameter_count, sizeof *parameters);
  if (!x || !parameters) return;
  ad_tape *probe = adf_private_tape(w->tape, w->tape->options.memory_limit);
  if (!check(w, probe ? AD_OK : AD_ERROR_MEMORY) || !probe) return;
  adf_direct_tape(probe);
  probe->directed.is_drivers = true;
  probe->doubt = ADF_DOUBT_CROSSINGS;
  probe->options.accept_ties = true; /* the equations' other runs judge those */
  shake(probe, w->n, memcpy(x, solution, (size_t)w->n * sizeof *x), true);
  for (int64_t k = 0; k < w->parameter_count; k++)
    parameters[k] = shaken_copy(w, probe, w->parameters[k]);
  ad_real *y = x + w->n;
  ad_status status =
      w->status == AD_OK ? slopes_of_equations(w, probe, parameters, x, y) : w->status;
  bool has_kink = false;
  for (int64_t k = 0; k < w->n && status == AD_OK; k++) {
    status = adf_error_status(y[k].id);
    has_kink |= isnan(y[k].value);
  }
  if (status != AD_OK && *ad_tape_message(probe))
    adf_fail(w->tape, status, "%s", ad_tape_message(probe));
  if (status == AD_OK && has_kink)
    status = adf_fail(w->tape, AD_ERROR_UNSUPPORTED,
                      "ad_implicit: the equations have a kink at the solution, or a NaN slope, so "
                      "there are no second derivatives; move the point, or smooth the kink");
  check(w, status);
  ad_tape_destroy(probe);
}

static int64_t count_parameters(const work *w) {
  int64_t count = 0;
  for (const ad_buffer *b = w->bases; b < w->bases + w->parameter_count; b++) {
    if (b->scalars) count += b->count;
    for (int64_t k = 0; b->arrays && k < b->count; k++)
      count += size_of(ad_array_shape(b->arrays[k]));
  }
  return count;
}

static ad_real *implicit_bases(work *w, ad_implicit_function f, const ad_shape *shape,
                               const double *solution, ad_shape *dense) {
  f.size = sizeof f;
  f.parameters = w->bases;
  f.solver = &w->solver;
  if (!shape) {
    ad_real *x = take(w, w->n, sizeof *x);
    if (x) check(w, ad_implicit(w->tape, &f, w->n, solution, x, w->data));
    return x;
  }
  ad_array array = ad_implicit_array(w->tape, &f, *shape, solution, w->data);
  adf_vector found = {.array = &array};
  ad_real *x = scalars_of(w, &found);
  *dense = ad_array_shape(array);
  w->shape = dense;
  w->n = found.count;
  ad_array_release(array);
  return x;
}

bool adf_implicit_with_slopes(ad_tape *tape, const ad_implicit_function *function,
                              const ad_shape *shape, const double *solution, adf_vector x,
                              void *data, ad_status *status) {
  ad_implicit_function f = {0};
  if ((tape && !adf_has_directed(tape)) || !function ||
      !adf_copy_sized(&f, sizeof f, function,
                      ADF_SIZE_THROUGH(ad_implicit_function, absolute_tolerance)))
    return false;
  work w = {.tape = adf_directed_tape_of_buffers(tape, f.parameter_count, f.parameters),
            .n = x.count,
            .equations = f.map ? f.map : f.residual,
            .data = data,
            .is_map = f.map != NULL,
            .parameter_count = f.parameter_count,
            .parameters = f.parameters};
  if (!w.tape || adf_finds_pattern(w.tape) || !read_solver(f.solver, &w.solver) ||
      (!shape && (x.count <= 0 || x.count > ADF_MAX_NUMBERS || !x.scalars)))
    return false;
  begin(&w);
  ad_shape dense;
  ad_real *bases = w.status == AD_OK ? implicit_bases(&w, f, shape, solution, &dense) : NULL;
  if (bases) refuse_kinks(&w, bases);
  ad_real *slopes = take(&w, w.n, sizeof *slopes);
  if (slopes && check(&w, slopes_of_equations(&w, w.tape, f.parameters, bases, slopes))) {
    for (int64_t k = 0; k < w.n && !w.is_map; k++) slopes[k] = ad_neg(slopes[k]);
    ((shared_solver *)w.solver.data)->point_offset = count_parameters(&w);
    w.bases[w.parameter_count] = ad_buffer_scalars(w.n, bases);
    const ad_matrix jacobian =
        ad_matrix_operator(w.n, jacobian_product, w.parameter_count + 1, w.bases, &w);
    check(&w, ad_solve(w.tape, &w.solver, jacobian, slopes, slopes));
  }
  *status = end(&w, bases, slopes, x);
  return true;
}

/* Linear solves */

/* Solves in place, with unknowns of the kind that an operator expects. */
static void solve(work *w, const ad_matrix *a, ad_real *x) {
  if (w->status != AD_OK) return;
  if (!w->shape || a->kind != ADF_OPERATOR) {
    check(w, ad_solve(w->tape, &w->solver, *a, x, x));
    return;
  }
  const ad_array b = ad_array_pack(w->tape, *w->shape, x);
  const ad_array solution = ad_solve_array(w->tape, &w->solver, *a, b);
  check(w, ad_array_unpack(solution, x));
  ad_array_release(b);
  ad_array_release(solution);
}

static int64_t index_at(const ad_matrix *a, const void *indices, int64_t k) {
  return a->kind == ADF_CSR ? ((const int64_t *)indices)[k] : ((const int32_t *)indices)[k];
}

/* Takes the matrix's slopes times x from b. A solve has checked the matrix. */
static void subtract_product(work *w, const ad_matrix *a, const ad_real *x, ad_real *b) {
  if (w->status != AD_OK ||
      !adf_directed_tape_of_buffers(w->tape, w->parameter_count, w->parameters))
    return;
  if (a->kind == ADF_OPERATOR) {
    ad_real *product = take(w, w->n, sizeof *product);
    if (product && check(w, slopes_of_equations(w, w->tape, w->parameters, x, product)))
      for (int64_t k = 0; k < w->n; k++) b[k] = ad_sub(b[k], product[k]);
    return;
  }
  adf_vector given = {a->entries.count, a->entries.scalars, a->entries.arrays};
  ad_real *slopes = scalars_of(w, &given);
  if (slopes) keep_part(w->tape, given.count, slopes, ADF_THE_SLOPES);
  const bool is_dense = a->kind == ADF_DENSE;
  for (int64_t i = 0, k = 0; slopes && i < w->n; i++)
    for (int64_t end = is_dense ? k + w->n : index_at(a, a->offsets, i + 1); k < end; k++)
      b[i] = ad_sub(b[i], ad_mul(slopes[k], x[is_dense ? k % w->n : index_at(a, a->columns, k)]));
}

bool adf_solve_with_slopes(ad_tape *tape, const ad_solver *solver, const ad_matrix *matrix,
                           adf_vector b, adf_vector x, ad_status *status) {
  if ((tape && !adf_has_directed(tape)) || matrix->n <= 0 || (!x.scalars && !x.array)) return false;
  const bool is_operator = matrix->kind == ADF_OPERATOR;
  const ad_buffer side = {b.array ? 1 : b.count, b.scalars, b.array, NULL};
  work w = {.n = matrix->n,
            .equations = matrix->product,
            .data = matrix->data,
            .parameter_count = is_operator ? matrix->parameter_count : 1,
            .parameters = is_operator ? matrix->parameters : &matrix->entries};
  bool is_sound = adf_is_sound_buffer(side) && w.parameter_count >= 0 &&
                  (w.parameter_count == 0 || w.parameters) && read_solver(solver, &w.solver);
  for (int64_t k = 0; k < w.parameter_count && is_sound; k++)
    is_sound = adf_is_sound_buffer(w.parameters[k]);
  if (is_sound) w.tape = adf_directed_tape_of_buffers(tape, w.parameter_count, w.parameters);
  if (is_sound && !w.tape) w.tape = adf_directed_tape_of_buffers(tape, 1, &side);
  if (!w.tape || adf_finds_pattern(w.tape)) return false;
  const ad_shape shape = b.array ? ad_array_shape(*b.array) : (ad_shape){0};
  if (b.array && size_of(shape) != w.n) return false;
  w.shape = b.array ? &shape : NULL;

  begin(&w);
  ad_real *bases = scalars_of(&w, &b), *slopes = take(&w, w.n, sizeof *slopes);
  if (slopes) {
    keep_part(w.tape, w.n, memcpy(slopes, bases, (size_t)w.n * sizeof *bases), ADF_THE_SLOPES);
    keep_part(w.tape, w.n, bases, ADF_BASES);
    ad_matrix a = *matrix;
    if (is_operator)
      a.parameters = w.bases;
    else
      a.entries = w.bases[0];
    solve(&w, &a, bases);
    subtract_product(&w, matrix, bases, slopes);
    solve(&w, &a, slopes);
  }
  *status = end(&w, bases, slopes, x);
  return true;
}
