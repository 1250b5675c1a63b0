/* See lending.h. */
#include "lending.h"

#include <string.h>

#include "device.h"

ad_array borrow(ad_tape *tape, const problem *p, ad_shape shape, const double *values,
                double *gradient) {
  return ad_array_borrow(tape, p->on_device ? ad_shape_on_device(shape) : shape, values, gradient);
}

void read_scalars(ad_tape *tape, const problem *p, int count, const double *values, ad_real *x) {
  double numbers[MOST_SCALARS];
  size_t bytes = (size_t)count * sizeof *numbers;
  p->on_device ? device_read(numbers, values, bytes) : (void)memcpy(numbers, values, bytes);
  ad_inputs(tape, count, numbers, x);
}

void write_adjoints(ad_tape *tape, const problem *p, int count, const ad_real *x,
                    double *gradient) {
  double numbers[MOST_SCALARS];
  size_t bytes = (size_t)count * sizeof *numbers;
  ad_adjoints(tape, count, x, numbers);
  p->on_device ? device_write(gradient, numbers, bytes) : (void)memcpy(gradient, numbers, bytes);
}
