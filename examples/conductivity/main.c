/* Inverts for the conductivity of a heated plate, given its largest temperature.
 *
 * The temperature u solves -div(k grad u) = f on the unit square, and is 0 around it. Kernels
 * assemble the finite volumes from the logarithm of k, the program's own conjugate gradients solve
 * them, and another kernel finds the peak.
 *
 * usage: conductivity [CELLS along a side, by default 1000] */
#include <adfold/adfold.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "conjugate_gradients.h"

static const double measured_peak = 0.06;

/* A row has an entry for each face of its cell, and then its diagonal. */
enum { FACES = 4, ROW = FACES + 1 };
static const int down[ROW] = {-1, 0, 0, 1, 0}, across[ROW] = {0, -1, 1, 0, 0};

typedef struct {
  ad_tape *tape;
  int64_t side, *offsets, *columns;
  square_solver solver;
} plate;

/* A face on the boundary has an entry of 0 in the cell's own column. */
static void make_pattern(plate *p) {
  for (int64_t cell = 0; cell < p->side * p->side; cell++) {
    p->offsets[cell + 1] = ROW * (cell + 1);
    for (int k = 0; k < ROW; k++) {
      int64_t i = cell / p->side + down[k], j = cell % p->side + across[k];
      bool inside = i >= 0 && i < p->side && j >= 0 && j < p->side;
      p->columns[ROW * cell + k] = inside ? i * p->side + j : cell;
    }
  }
}

/* A face conducts as the two half cells beside it do in series. */
static ad_array assemble(const plate *p, ad_array log_conductivity, ad_index i, ad_index j) {
  ad_array entries = ad_array_filled(p->tape, ad_shape(p->side, p->side, ROW), 0);
  ad_kernel kernel = ad_kernel_begin(p->tape);
  ad_real resistance = ad_exp(ad_neg(ad_at(log_conductivity, i, j))), diagonal = ad_constant(0);
  for (int k = 0; k < FACES; k++) {
    ad_index row = ad_shift(i, down[k]), column = ad_shift(j, across[k]);
    ad_real place = ad_index_value(down[k] ? row : column);
    ad_real inside =
        down[k] + across[k] < 0 ? ad_greater(place, -1) : ad_less(place, (double)p->side);
    ad_real beyond = ad_select(inside, ad_exp(ad_neg(ad_at(log_conductivity, row, column))), 0);
    ad_real conductance = ad_div(2, ad_add(resistance, beyond));
    ad_store(kernel, ad_select(inside, ad_neg(conductance), 0), entries, i, j, k);
    diagonal = ad_add(diagonal, conductance);
  }
  ad_store(kernel, diagonal, entries, i, j, FACES);
  ad_kernel_run(kernel);
  return entries;
}

/* The heat that a cell gets, which grows towards one corner. */
static ad_array heat(const plate *p, ad_index i, ad_index j) {
  double width = 1 / (double)p->side;
  ad_real x = ad_mul(width, ad_add(ad_index_value(j), 0.5));
  ad_real y = ad_mul(width, ad_add(ad_index_value(i), 0.5));
  return ad_map(ad_mul(width * width, ad_add(0.25, ad_add(x, ad_mul(0.5, y)))), i, j);
}

/* The cost, in the form that optimisers and the check take. With no gradient, nothing is taped. */
static double peak(int64_t cells, const double *log_conductivity, double *gradient, void *data) {
  plate *p = data;
  ad_tape_reset(p->tape);
  ad_index i = ad_range(p->tape, 0, p->side), j = ad_range(p->tape, 0, p->side);
  ad_array input = ad_array_borrow(p->tape, ad_shape(p->side, p->side), log_conductivity, gradient);

  ad_array entries = assemble(p, input, i, j);
  ad_matrix matrix = ad_matrix_csr(cells, p->offsets, p->columns, ad_buffer_arrays(1, &entries));
  ad_solver solver = {.size = sizeof solver, .solve = conjugate_gradients, .data = &p->solver};
  ad_array temperature = ad_solve_array(p->tape, &solver, matrix, heat(p, i, j));
  ad_real largest = ad_fold(AD_MAX, ad_at(temperature, i, j), i, j);

  if ((gradient ? ad_backward(p->tape, largest) : ad_real_status(largest)) == AD_OK)
    return ad_value(largest);
  fprintf(stderr, "conductivity: %s\n", ad_tape_message(p->tape));
  return NAN;
}

static double timed(plate *p, const char *what, const double *log_conductivity, double *gradient) {
  p->solver = (square_solver){.side = p->side};
  clock_t start = clock();
  peak(p->side * p->side, log_conductivity, gradient, p);
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  printf("%s: %.3g s of processor time, %d iterations\n", what, seconds, p->solver.iterations);
  return seconds;
}

/* Newton's method on the logarithm of the peak. One measurement leaves the conductivity far from
 * determined, so each step is the shortest one that fits it. */
static bool invert(plate *p, double *log_conductivity, double *gradient) {
  int64_t cells = p->side * p->side;
  for (int step = 0; step < 20; step++) {
    double value = peak(cells, log_conductivity, gradient, p), squares = 0;
    printf("after %d steps the peak is now %.5f\n", step, value);
    double misfit = log(value / measured_peak);
    if (!(fabs(misfit) > 1e-5)) return !isnan(misfit);
    for (int64_t k = 0; k < cells; k++) squares += gradient[k] * gradient[k];
    for (int64_t k = 0; k < cells; k++)
      log_conductivity[k] -= misfit * value * gradient[k] / squares;
  }
  return false;
}

static bool run(plate *p, double *log_conductivity, double *gradient) {
  int64_t cells = p->side * p->side;
  make_pattern(p);
  double value_seconds = timed(p, "value", log_conductivity, NULL);
  double gradient_seconds = timed(p, "value and gradient", log_conductivity, gradient);
  printf("the gradient takes %.2f times the value\n", gradient_seconds / value_seconds);
  fflush(stdout);

  ad_check_options few = {.size = sizeof few, .entries = 1, .directions = 1};
  ad_gradient_report report;
  ad_status status = ad_check_objective(peak, cells, log_conductivity, &few, &report, p);
  puts(report.message);
  if (status != AD_OK || !invert(p, log_conductivity, gradient)) return false;

  double least = INFINITY, most = -INFINITY;
  for (int64_t k = 0; k < cells; k++) {
    least = fmin(least, log_conductivity[k]);
    most = fmax(most, log_conductivity[k]);
  }
  printf("the conductivity runs from %.3f to %.3f\n", exp(least), exp(most));
  return true;
}

int main(int count, char **arguments) {
  char *end = "";
  plate p = {.side = count > 1 ? strtol(arguments[1], &end, 10) : 1000};
  if (count > 2 || *end || p.side < 1 || p.side > 10000) {
    fputs("conductivity: give the cells along a side, from 1 to 10000\n", stderr);
    return 2;
  }
  size_t cells = (size_t)(p.side * p.side);
  p.tape = ad_tape_create(NULL);
  p.offsets = calloc(cells + 1, sizeof *p.offsets);
  p.columns = calloc(cells, ROW * sizeof *p.columns);
  double *log_conductivity = calloc(2 * cells, sizeof(double));
  bool succeeded = p.tape && p.offsets && p.columns && log_conductivity &&
                   run(&p, log_conductivity, log_conductivity + cells);
  if (!succeeded) fputs("conductivity: the inversion failed, or memory ran out\n", stderr);
  ad_tape_destroy(p.tape);
  free(p.offsets);
  free(p.columns);
  free(log_conductivity);
  return !succeeded;
}
