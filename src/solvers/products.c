/* Products with the matrix of an inverse, and the forming of that matrix from them. */
#include <string.h>

#include "solvers/inverse.h"
#include "solvers/linear/vectors.h"

static void multiply_entries(const adf_inverse *m, bool transposed, const double *vector,
                             double *product) {
  int64_t n = m->n;
  memset(product, 0, (size_t)n * sizeof *product);
  for (int64_t i = 0; i < n; i++) {
    if (m->kind == ADF_DENSE && transposed)
      adf_add_multiple(n, vector[i], m->entries + i * n, product);
    else if (m->kind == ADF_DENSE)
      product[i] = adf_dot(n, m->entries + i * n, vector);
    else if (transposed)
      for (int64_t k = m->offsets[i]; k < m->offsets[i + 1]; k++)
        product[m->columns[k]] += m->entries[k] * vector[i];
    else
      for (int64_t k = m->offsets[i]; k < m->offsets[i + 1]; k++)
        product[i] += m->entries[k] * vector[m->columns[k]];
  }
}

/* An operator is its own Jacobian, so it needs no duals. */
static bool multiply_equations(adf_host_call *call, adf_inverse *m, bool transposed,
                               bool may_decline, const double *vector, double *product) {
  adf_equations *e = &m->equations;
  bool is_linear = m->kind == ADF_OPERATOR;
  if (transposed  ? !adf_equations_sweep(call, e, vector, product)
      : is_linear ? !adf_equations_evaluate(call, e, ADF_AS_CONSTANTS, vector, NULL, false)
                  : !adf_equations_evaluate(call, e, ADF_AS_DUALS, m->point, vector, may_decline))
    return false;
  for (int64_t k = 0; !transposed && k < m->n; k++)
    product[k] = is_linear ? e->y[k].value : ad_tangent(e->y[k]);
  for (int64_t k = 0; m->kind == ADF_MAP && k < m->n; k++) product[k] = vector[k] - product[k];
  return true;
}

bool adf_inverse_multiply(adf_host_call *call, adf_inverse *m, bool transposed,
                          const double *vector, double *product) {
  if (call->status != AD_OK) return false;
  if (!adf_has_entries(m)) return multiply_equations(call, m, transposed, false, vector, product);
  multiply_entries(m, transposed, vector, product);
  return true;
}

bool adf_inverse_size_rows(adf_host_call *call, adf_inverse *m, bool transposed,
                           const double *weights, double *sizes) {
  enum { PROBES = 3 };
  int64_t n = m->n;
  double *probe = adf_host_scratch(call, 2 * n, sizeof *probe);
  if (!probe) return false;
  double *product = probe + n;
  memset(sizes, 0, (size_t)n * sizeof *sizes);
  for (int round = 0; round < PROBES; round++) {
    for (int64_t k = 0; k < n; k++)
      probe[k] = adf_patternless(round * n + k) * (weights ? weights[k] : 1);
    if (!adf_inverse_multiply(call, m, transposed, probe, product)) return false;
    for (int64_t k = 0; k < n; k++) sizes[k] += fabs(product[k]) / PROBES;
  }
  return true;
}

bool adf_inverse_record(adf_host_call *call, adf_inverse *m, bool is_optional) {
  return adf_equations_evaluate(call, &m->equations, ADF_AS_INPUTS, m->point, NULL, is_optional);
}

/* Fills a matrix by rows from products with the transpose, or else by columns. */
static bool form_by_products(adf_host_call *call, adf_inverse *m, bool by_rows, bool may_decline,
                             double *matrix) {
  int64_t n = m->n;
  double *unit = adf_host_scratch(call, 2 * n, sizeof(double));
  if (!unit) return false;
  double *product = unit + n;
  for (int64_t k = 0; k < n; k++) {
    unit[k] = 1;
    if (!multiply_equations(call, m, by_rows, may_decline, unit, product)) return false;
    unit[k] = 0;
    for (int64_t j = 0; j < n; j++) matrix[by_rows ? k * n + j : j * n + k] = product[j];
  }
  return true;
}

/* One recording and n sweeps cost less than n evaluations, unless n is very small. An external
 * function may have only the mode that the user's own values are in. */
static bool form_jacobian(adf_host_call *call, adf_inverse *m, bool is_optional, double *matrix) {
  if (m->kind == ADF_OPERATOR || adf_is_forward(call->mode))
    return form_by_products(call, m, false, false, matrix);
  if (adf_equations_are_few(&m->equations) && form_by_products(call, m, false, true, matrix))
    return true;
  return adf_inverse_record(call, m, is_optional) && form_by_products(call, m, true, false, matrix);
}

bool adf_inverse_factor(adf_host_call *call, adf_inverse *m, bool is_optional) {
  int64_t n = m->n;
  double *matrix = m->lu.factors = adf_host_keep(call, n * n, sizeof(double));
  if (!matrix) return false;
  if (m->kind == ADF_DENSE) memcpy(matrix, m->entries, (size_t)(n * n) * sizeof *matrix);
  for (int64_t i = 0; m->kind == ADF_CSR && i < n; i++)
    for (int64_t k = m->offsets[i]; k < m->offsets[i + 1]; k++)
      matrix[i * n + m->columns[k]] += m->entries[k];
  bool is_formed = adf_has_entries(m) || form_jacobian(call, m, is_optional, matrix);
  m->lu.is_of_map = m->kind == ADF_MAP;
  if (is_formed) adf_lu_factor(call, &m->lu, n);
  return is_formed && call->status == AD_OK;
}
