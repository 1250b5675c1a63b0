/* adfold inside a CUDA program: the arrays come from the program's own cudaMalloc, and the work
 * goes on its own stream. Heat spreads round a ring, faster where it is hot, in time steps that the
 * hottest cell limits. The gradient is that of the last hottest temperature by the first field. */
#include <adfold/adfold.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1 << 20, STEPS = 50 };

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  bool is_absent = error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver;
  fprintf(stderr, "%s: %s\n", is_absent ? "no GPU" : "CUDA failed", cudaGetErrorString(error));
  exit(EXIT_FAILURE);
}

static ad_real flux(ad_real from, ad_real to) { return ad_sub(ad_square(from), ad_square(to)); }

/* The max is an array of rank 0, so the host queues all the steps without waiting for any. */
static ad_array spread(ad_array heat, ad_index i) {
  ad_index left = ad_wrap(ad_shift(i, -1), CELLS), right = ad_wrap(ad_shift(i, 1), CELLS);
  for (int step = 0; step < STEPS; step++) {
    ad_real here = ad_at(heat, i);
    ad_real dt = ad_div(0.1, ad_at(ad_fold_array(AD_MAX, here, i)));
    ad_real inflow = ad_add(flux(ad_at(heat, left), here), flux(ad_at(heat, right), here));
    heat = ad_map(ad_add(here, ad_mul(dt, inflow)), i);
  }
  return heat;
}

int main(void) {
  static double heat[CELLS], gradient[CELLS];
  for (int k = 0; k < CELLS; k++) heat[k] = 1 + 1 / (1 + 0.1 * fabs(k - 1000.25));

  cudaStream_t stream;
  void *device_heat, *device_gradient;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&device_heat, sizeof heat));
  check(cudaMalloc(&device_gradient, sizeof gradient));
  check(cudaMemcpyAsync(device_heat, heat, sizeof heat, cudaMemcpyHostToDevice, stream));

  ad_tape *tape = ad_tape_create(&(ad_tape_options){
      .size = sizeof(ad_tape_options), .executor = "cuda", .device = 0, .stream = stream});
  ad_array first =
      ad_array_borrow(tape, ad_shape_on_device(ad_shape(CELLS)), device_heat, device_gradient);
  ad_index i = ad_range(tape, 0, CELLS);
  ad_real hottest = ad_fold(AD_MAX, ad_at(spread(first, i), i), i);
  if (ad_backward(tape, hottest) != AD_OK) {
    fprintf(stderr, "%s\n", ad_tape_message(tape));
    return EXIT_FAILURE;
  }
  check(
      cudaMemcpyAsync(gradient, device_gradient, sizeof gradient, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));

  /* Twice the heat gives twice the result, so by Euler's theorem heat . gradient is the result. */
  double product = 0;
  for (int k = 0; k < CELLS; k++) product += heat[k] * gradient[k];
  bool agree = fabs(product - ad_value(hottest)) < 1e-12;
  printf("on %s the hottest cell ends at %.12f\n", ad_tape_executor(tape), ad_value(hottest));
  printf("heat . gradient is %.12f, so they %s\n", product, agree ? "agree" : "disagree");

  ad_tape_destroy(tape);
  check(cudaFree(device_heat));
  check(cudaFree(device_gradient));
  check(cudaStreamDestroy(stream));
  return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
