/* dot_product and matmul. A vector is a row on the left, and a column on the right. */
#include <adfold/external.h>
#include <adfold/operations.h>
#include <stdio.h>
#include <stdlib.h>

#include "fortran/c/descriptors.h"

AD_API void ad_fortran_multiply(const char *name, const CFI_cdesc_t *left, const CFI_cdesc_t *right,
                                ad_real *products);

/* Up to this many multiplications, recording each costs less than an external function. */
enum { FEW_MULTIPLICATIONS = 1024 };

/* The factors lie in one list: the left one's rows, and then the right one's columns. */
typedef struct {
  int64_t rows, columns, length;
} sizes;

static int64_t count_of_factors(sizes n) { return (n.rows + n.columns) * n.length; }

/* An element of one of the types that modules/reductions.f90 takes. */
static ad_real entry_of(const CFI_cdesc_t *matrix, int64_t offset) {
  const void *entry = (const char *)matrix->base_addr + offset;
  if (matrix->type == CFI_type_double) return ad_constant(*(const double *)entry);
  if (matrix->type == CFI_type_float) return ad_constant(*(const float *)entry);
  if (matrix->type == CFI_type_int32_t) return ad_constant(*(const int32_t *)entry);
  return *(const ad_real *)entry;
}

/* Copies a matrix's lines, each of which runs along one dimension. */
static void copy_lines(const CFI_cdesc_t *matrix, int along, int64_t lines, int64_t length,
                       ad_real *copy) {
  const int64_t across = matrix->rank == 2 ? matrix->dim[1 - along].sm : 0;
  for (int64_t line = 0; line < lines; line++)
    for (int64_t k = 0; k < length; k++)
      *copy++ = entry_of(matrix, line * across + k * matrix->dim[along].sm);
}

static void multiply(sizes n, const ad_real *factors, ad_real *terms, ad_real *products) {
  for (int64_t j = 0; j < n.columns; j++)
    for (int64_t i = 0; i < n.rows; i++) {
      const ad_real *row = factors + i * n.length, *column = factors + (n.rows + j) * n.length;
      for (int64_t k = 0; k < n.length; k++) terms[k] = ad_mul(row[k], column[k]);
      *products++ = ad_reduce(AD_SUM, n.length, terms);
    }
}

/* A large product is one external function, which keeps its factors and not each multiplication. */
typedef struct {
  sizes n;
  double factors[];
} recorded;

static ad_status reverse(ad_sweep *sweep, void *data) {
  const recorded *product = data;
  const sizes n = product->n;
  double *adjoints = calloc((size_t)count_of_factors(n), sizeof *adjoints);
  if (!adjoints) return AD_ERROR_MEMORY;
  const double *seeds = ad_sweep_output_adjoints(sweep);
  for (int64_t j = 0; j < n.columns; j++)
    for (int64_t i = 0; i < n.rows; i++) {
      const double seed = *seeds++;
      const int64_t row = i * n.length, column = (n.rows + j) * n.length;
      for (int64_t k = 0; seed != 0 && k < n.length; k++) {
        adjoints[row + k] += ad_detail_strong(seed, product->factors[column + k]);
        adjoints[column + k] += ad_detail_strong(seed, product->factors[row + k]);
      }
    }
  ad_sweep_add_input_adjoints(sweep, adjoints);
  free(adjoints);
  return AD_OK;
}

/* Any other mode keeps nothing, or must see each operation. */
static bool are_simply_taped(int64_t count, const ad_real *x) {
  bool is_taped = false;
  for (int64_t k = 0; k < count; k++) {
    if (x[k].id != 0 && x[k].id >> AD_DETAIL_KIND_SHIFT != AD_DETAIL_KIND_VARIABLE) return false;
    is_taped |= x[k].id != 0;
  }
  return is_taped;
}

/* The numbers come from `multiply` here too, since a checkpoint's replay needs the same bits. */
static bool multiply_as_one(sizes n, const ad_real *factors, ad_real *terms, ad_real *products) {
  static const ad_external function = {.size = sizeof function,
                                       .name = "matmul",
                                       .reverse = reverse,
                                       .destroy = free,
                                       .flags = AD_EXTERNAL_THREAD_SAFE};
  const int64_t count = count_of_factors(n), results = n.rows * n.columns;
  recorded *product = malloc(sizeof *product + (size_t)count * sizeof(double));
  ad_real *constants = calloc((size_t)count, sizeof *constants);
  double *values = malloc((size_t)results * sizeof *values);
  const bool has_memory = product && constants && values;
  if (has_memory) {
    product->n = n;
    for (int64_t k = 0; k < count; k++) product->factors[k] = constants[k].value = factors[k].value;
    multiply(n, constants, terms, products);
    for (int64_t k = 0; k < results; k++) values[k] = products[k].value;
    ad_external_call(&function, count, factors, results, values, products, product);
  } else {
    free(product);
  }
  free(constants);
  free(values);
  return has_memory;
}

/* The id of a value whose tape can take a message, or else 0. */
static uint64_t first_id(const CFI_cdesc_t *matrix) {
  const int last = matrix->rank - 1;
  for (int64_t j = 0; j < (last ? adf_extent(matrix, 1) : 1); j++)
    for (int64_t i = 0; i < adf_extent(matrix, 0); i++) {
      const uint64_t id = entry_of(matrix, i * matrix->dim[0].sm + j * matrix->dim[last].sm).id;
      if (id != 0) return id;
    }
  return 0;
}

static bool multiply_arrays(sizes n, const CFI_cdesc_t *left, const CFI_cdesc_t *right,
                            ad_real *products) {
  const int64_t count = count_of_factors(n);
  ad_real few[64];
  const bool is_small = (size_t)(count + n.length) <= sizeof few / sizeof *few;
  ad_real *factors = is_small ? few : malloc((size_t)(count + n.length) * sizeof *factors);
  if (!factors) return false;
  copy_lines(left, left->rank - 1, n.rows, n.length, factors);
  copy_lines(right, 0, n.columns, n.length, factors + n.rows * n.length);
  bool has_memory = true;
  if (n.rows * n.columns > 1 && n.rows * n.columns * n.length > FEW_MULTIPLICATIONS &&
      are_simply_taped(count, factors))
    has_memory = multiply_as_one(n, factors, factors + count, products);
  else
    multiply(n, factors, factors + count, products);
  if (!is_small) free(factors);
  return has_memory;
}

void ad_fortran_multiply(const char *name, const CFI_cdesc_t *left, const CFI_cdesc_t *right,
                         ad_real *products) {
  const sizes n = {left->rank == 2 ? adf_extent(left, 0) : 1,
                   right->rank == 2 ? adf_extent(right, 1) : 1, adf_extent(right, 0)};
  const bool agree = n.length == adf_extent(left, left->rank - 1);
  if (agree && multiply_arrays(n, left, right, products)) return;
  char cause[160];
  snprintf(cause, sizeof cause, "%s: %s", name,
           agree ? "memory ran out" : "the operands differ in the extent that is summed over");
  const uint64_t error = ad_detail_refuse_v2(first_id(left) ? first_id(left) : first_id(right),
                                             agree ? AD_ERROR_MEMORY : AD_ERROR_SHAPE, cause);
  for (int64_t k = 0; k < n.rows * n.columns; k++) products[k] = ad_detail_make(NAN, 1.0, error);
}
