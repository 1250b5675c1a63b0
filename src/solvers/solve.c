/* Linear solves. If A x = b, then dx = A^-1 (db - dA x): the implicit function of the residual
 * A x - b, whose Jacobian is A itself. For an operator, dA x is the derivative of the user's own
 * product, which runs once on the solution. */
#include <adfold/detail/strong.h>
#include <inttypes.h>
#include <string.h>

#include "solvers/directed.h"
#include "solvers/inverse.h"
#include "solvers/linear/vectors.h"
#include "tape/base/threads.h"

/* The kinds of an ad_matrix are those of an inverse, and this one. */
enum { CSR_INT32 = -1 };

ad_matrix ad_matrix_dense(int64_t n, ad_buffer entries) {
  return (ad_matrix){.kind = ADF_DENSE, .n = n, .entries = entries};
}

ad_matrix ad_matrix_csr(int64_t n, const int64_t *offsets, const int64_t *columns,
                        ad_buffer entries) {
  return (ad_matrix){
      .kind = ADF_CSR, .n = n, .entries = entries, .offsets = offsets, .columns = columns};
}

ad_matrix ad_matrix_csr_int32(int64_t n, const int32_t *offsets, const int32_t *columns,
                              ad_buffer entries) {
  return (ad_matrix){
      .kind = CSR_INT32, .n = n, .entries = entries, .offsets = offsets, .columns = columns};
}

ad_matrix ad_matrix_operator(int64_t n, ad_equations product, int64_t parameter_count,
                             const ad_buffer *parameters, void *data) {
  return (ad_matrix){.kind = ADF_OPERATOR,
                     .n = n,
                     .parameter_count = parameter_count,
                     .product = product,
                     .parameters = parameters,
                     .data = data};
}

/* Derivatives. The call's inputs are the entries, or an operator's product, and then b. */

static int64_t row_begin(const adf_inverse *m, int64_t row) {
  return m->kind == ADF_CSR ? m->offsets[row] : m->kind == ADF_DENSE ? row * m->n : row;
}

/* The partial of A x, in its row, by element k of the first input. */
static double partial(const adf_inverse *m, int64_t row, int64_t k) {
  if (m->kind == ADF_OPERATOR) return 1;
  return m->point[m->kind == ADF_CSR ? m->columns[k] : k - row * m->n];
}

static void tangent(adf_host_call *call) {
  adf_inverse *m = call->state;
  const double *a = call->inputs[0].derivatives, *b = call->inputs[1].derivatives;
  double *side = adf_host_scratch(call, m->n, sizeof *side);
  for (int64_t i = 0; side && i < m->n; i++) {
    side[i] = b ? b[i] : 0;
    for (int64_t k = row_begin(m, i), end = row_begin(m, i + 1); a && k < end; k++)
      side[i] -= ad_detail_strong(a[k], partial(m, i, k));
  }
  adf_inverse_apply(call, m, ADF_FOR_TANGENT, side, call->outputs[0].derivatives);
}

static void adjoint(adf_host_call *call) {
  adf_inverse *m = call->state;
  double *a = call->inputs[0].derivatives, *b = call->inputs[1].derivatives;
  if (!b) b = adf_host_scratch(call, m->n, sizeof *b);
  if (!b || !adf_inverse_apply(call, m, ADF_FOR_ADJOINT, call->outputs[0].derivatives, b)) return;
  for (int64_t i = 0; a && i < m->n; i++)
    for (int64_t k = row_begin(m, i), end = row_begin(m, i + 1); k < end; k++)
      a[k] = ad_detail_strong(-b[i], partial(m, i, k));
}

static const adf_host_rule rule = {tangent, adjoint, adf_inverse_destroy};

/* The matrix */

static int64_t *copy_indices(adf_host_call *call, const ad_matrix *a, int64_t count,
                             const void *given) {
  if (!given && count > 0)
    adf_host_fail(call, AD_ERROR_ARGUMENT, "the offsets or the columns are a null pointer");
  int64_t *copy = adf_host_keep(call, count, sizeof *copy);
  for (int64_t k = 0; copy && given && k < count; k++)
    copy[k] = a->kind == CSR_INT32 ? ((const int32_t *)given)[k] : ((const int64_t *)given)[k];
  return copy;
}

static bool read_pattern(adf_host_call *call, adf_inverse *m, const ad_matrix *a, int64_t count) {
  const int64_t *offsets = m->offsets = copy_indices(call, a, m->n + 1, a->offsets);
  if (!offsets) return false;
  for (int64_t i = 0; i <= m->n; i++)
    if (i == 0 ? offsets[0] != 0 : offsets[i] < offsets[i - 1])
      return adf_host_fail(call, AD_ERROR_ARGUMENT,
                           "offset %" PRId64 " is %" PRId64
                           ", but offsets start at 0 and never fall",
                           i, offsets[i]);
  if (offsets[m->n] != count)
    return adf_host_fail(call, AD_ERROR_SHAPE,
                         "the last offset is %" PRId64 ", but there are %" PRId64 " entries",
                         offsets[m->n], count);
  const int64_t *columns = m->columns = copy_indices(call, a, count, a->columns);
  for (int64_t k = 0; columns && k < count; k++)
    if (columns[k] < 0 || columns[k] >= m->n)
      return adf_host_fail(call, AD_ERROR_RANGE,
                           "entry %" PRId64 " lies in column %" PRId64 ", outside the %" PRId64
                           " of the matrix",
                           k, columns[k], m->n);
  return columns != NULL;
}

static bool read_entries(adf_host_call *call, adf_inverse *m, const ad_matrix *a) {
  ad_buffer given = a->entries;
  adf_host_operand *entries = &call->inputs[0];
  if ((given.arrays && given.count != 1) || (given.bytes && (given.count < 0 || given.count % 8)))
    return adf_host_fail(call, AD_ERROR_ARGUMENT,
                         "the entries are %" PRId64
                         " arrays or bytes; give scalars, one array, or whole doubles",
                         given.count);
  if (given.bytes) {
    entries->count = given.count / 8;
    entries->numbers = adf_host_keep(call, entries->count, sizeof(double));
    if (!entries->numbers) return false;
    memcpy(entries->numbers, given.bytes, (size_t)given.count);
  } else {
    *entries =
        (adf_host_operand){.count = given.count, .scalars = given.scalars, .array = given.arrays};
    if (!adf_host_read(call, entries, "the matrix")) return false;
  }
  m->entries = entries->numbers;
  if (m->kind == ADF_CSR) return read_pattern(call, m, a, entries->count);
  int64_t square;
  return (!__builtin_mul_overflow(m->n, m->n, &square) && square == entries->count) ||
         adf_host_fail(call, AD_ERROR_SHAPE,
                       "there are %" PRId64 " entries for a dense matrix of %" PRId64
                       " by %" PRId64,
                       entries->count, m->n, m->n);
}

static bool open_operator(adf_host_call *call, adf_inverse *m, const ad_matrix *a) {
  m->equations = (adf_equations){.function = a->product,
                                 .data = a->data,
                                 .shape = call->outputs[0].shape,
                                 .n = m->n,
                                 .parameter_count = a->parameter_count,
                                 .parameters = a->parameters};
  return a->product ? adf_equations_open(call, &m->equations)
                    : adf_host_fail(call, AD_ERROR_ARGUMENT, "the product is a null pointer");
}

/* Runs the operator on the solution, for the derivatives by its parameters. Factors rest on its
 * being linear, which this also puts to the test. */
static void differentiate_operator(adf_host_call *call, adf_inverse *m) {
  if (!adf_equations_read(call, &m->equations, m->point)) return;
  bool is_direct = m->solver.method == AD_METHOD_DIRECT;
  const double *b = call->inputs[1].numbers;
  double *residual = call->inputs[0].numbers;
  adf_add_multiple(m->n, -1, b, residual);
  double norm = adf_norm(m->n, residual), side = adf_norm(m->n, b);
  if (norm > m->solver.tolerance * side)
    adf_host_fail(call, AD_ERROR_RESIDUAL,
                  "the solution leaves a residual of %.3g where b has a norm of %.3g; the product "
                  "must be linear in x, and the same in every evaluation",
                  norm, side);
  if (is_direct)
    adf_equations_close(call, &m->equations);
  else if (adf_is_reverse(call->mode))
    adf_inverse_record(call, m, false);
}

static void find_solution(adf_host_call *call, adf_inverse *m, const ad_matrix *a) {
  adf_host_operand *b = &call->inputs[1], *x = &call->outputs[0];
  if (!adf_host_read(call, b, "b")) return;
  if (b->count != m->n)
    adf_host_fail(call, AD_ERROR_SHAPE,
                  "b has %" PRId64 " elements, and the matrix %" PRId64 " rows", b->count, m->n);
  m->point = x->numbers = adf_host_keep(call, m->n, sizeof(double));
  if (!x->numbers || m->n == 0) return;
  if (!(adf_has_entries(m) ? read_entries(call, m, a) : open_operator(call, m, a))) return;
  if (m->solver.method == AD_METHOD_DIRECT) adf_inverse_factor(call, m, false);
  call->has_values = adf_inverse_apply(call, m, ADF_FOR_VALUE, b->numbers, x->numbers);
  if (call->has_values && !adf_has_entries(m)) differentiate_operator(call, m);
}

static ad_status solve(adf_host_call *call, const ad_solver *solver, const ad_matrix *a) {
  int kind = a->kind == CSR_INT32 ? ADF_CSR : a->kind;
  if (kind < ADF_DENSE || kind > ADF_OPERATOR) {
    adf_host_fail(call, AD_ERROR_ARGUMENT, "the matrix did not come from an ad_matrix_ function");
    kind = ADF_DENSE;
  }
  fenv_t traps = adf_mask_traps();
  adf_inverse *m = adf_inverse_create(call, (adf_matrix_kind)kind, a->n, solver);
  if (m) find_solution(call, m, a);
  adf_restore_traps(&traps);
  return adf_host_finish(call, &rule);
}

ad_status ad_solve(ad_tape *tape, const ad_solver *solver, ad_matrix matrix, const ad_real *b,
                   ad_real *x) {
  ad_status status;
  if (adf_solve_with_slopes(tape, solver, &matrix, (adf_vector){matrix.n, (ad_real *)b, NULL},
                            (adf_vector){matrix.n, x, NULL}, &status))
    return status;
  adf_host_call call = adf_host_begin(tape, __func__);
  call.inputs[1] = adf_host_scalars(matrix.n, b);
  call.outputs[0] = adf_host_scalars(matrix.n > ADF_MAX_NUMBERS ? 0 : matrix.n, x);
  if (!x && matrix.n > 0) adf_host_fail(&call, AD_ERROR_ARGUMENT, "x is a null pointer");
  return solve(&call, solver, &matrix);
}

ad_array ad_solve_array(ad_tape *tape, const ad_solver *solver, ad_matrix matrix, ad_array b) {
  ad_array x = {0};
  ad_status status;
  if (adf_solve_with_slopes(tape, solver, &matrix, (adf_vector){.array = &b},
                            (adf_vector){.array = &x}, &status))
    return x;
  adf_host_call call = adf_host_begin(tape, __func__);
  ad_shape shape = ad_array_shape(b);
  call.inputs[1].array = &b;
  call.outputs[0] = (adf_host_operand){.count = matrix.n, .array = &x, .shape = &shape};
  solve(&call, solver, &matrix);
  return x;
}
