/* The product C = A B, with dC = dA B + A dB. */
#include "lapack/slopes.h"

static void value(adf_host_call *call, void *unused) {
  (void)unused;
  const adf_extents *e = call->state;
  adf_dense_multiply("NN", e->rows, e->inner, e->columns, 1, call->inputs[0].numbers,
                     call->inputs[1].numbers, call->outputs[0].numbers);
}

static void tangent(adf_host_call *call) {
  const adf_extents *e = call->state;
  const adf_host_operand *a = &call->inputs[0], *b = &call->inputs[1];
  double *c = call->outputs[0].derivatives;
  if (a->derivatives)
    adf_dense_multiply("NN", e->rows, e->inner, e->columns, 1, a->derivatives, b->numbers, c);
  if (b->derivatives)
    adf_dense_multiply("NN", e->rows, e->inner, e->columns, 1, a->numbers, b->derivatives, c);
}

static void adjoint(adf_host_call *call) {
  const adf_extents *e = call->state;
  const adf_host_operand *a = &call->inputs[0], *b = &call->inputs[1];
  const double *c = call->outputs[0].derivatives;
  if (a->derivatives)
    adf_dense_multiply("NT", e->rows, e->columns, e->inner, 1, c, b->numbers, a->derivatives);
  if (b->derivatives)
    adf_dense_multiply("TN", e->inner, e->rows, e->columns, 1, a->numbers, c, b->derivatives);
}

static const adf_dense_operation product = {.reading = ADF_ANY_MATRIX,
                                            .takes_b = true,
                                            .results = {ADF_MATRIX_RESULT},
                                            .state_bytes = sizeof(adf_extents),
                                            .value = value,
                                            .rule = {tangent, adjoint, NULL},
                                            .slopes = adf_product_slopes};

ad_status ad_dense_product(ad_tape *tape, int64_t rows, int64_t inner, int64_t columns,
                           const ad_real *a, const ad_real *b, ad_real *c) {
  return adf_dense_on_scalars(tape, __func__, &product, (adf_extents){rows, inner, columns},
                              (const ad_real *[]){a, b}, &c, NULL);
}

ad_array ad_dense_product_array(ad_tape *tape, ad_array a, ad_array b) {
  ad_array c;
  adf_dense_on_arrays(tape, __func__, &product, (ad_array[]){a, b}, (ad_array *[]){&c}, NULL, NULL);
  return c;
}
