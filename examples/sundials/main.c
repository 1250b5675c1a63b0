/* A stiff reaction and diffusion, stepped by SUNDIALS's CVODE with an exact banded Jacobian.
 *
 * Fisher's equation u_t = u_xx + u (1 - u) has a front that travels at the speed 5 / sqrt(6), whose
 * shape is known. The right-hand side is one kernel, which also gives the Jacobian's pattern. */
#include <adfold/adfold.h>
#include <cvode/cvode.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunmatrix/sunmatrix_band.h>

enum { CELLS = 2000 };
static const double left = -40, spacing = 0.05, duration = 5;

static double front(double place, double time) {
  return pow(1 + exp((place - 5 / sqrt(6) * time) / sqrt(6)), -2);
}

static double place_of(int64_t cell) { return left + spacing * (double)cell; }

/* `data` is the time. Beyond each end lies the exact solution. */
static void rates(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data) {
  (void)m;
  const double time = *(const double *)data;
  const ad_array u = ad_array_pack(tape, ad_shape(n), x);
  const ad_index i = ad_range(tape, 0, n);
  const ad_real here = ad_at(u, i), cell = ad_index_value(i);
  const ad_real before =
      ad_select(ad_greater(cell, 0), ad_at(u, ad_shift(i, -1)), front(place_of(-1), time));
  const ad_real after =
      ad_select(ad_less(cell, (double)n - 1), ad_at(u, ad_shift(i, 1)), front(place_of(n), time));
  const ad_real bend = ad_sub(ad_add(before, after), ad_mul(2, here));
  const ad_real growth = ad_mul(here, ad_sub(1, here));
  ad_array_unpack(ad_map(ad_add(ad_div(bend, spacing * spacing), growth), i), y);
}

typedef struct {
  ad_tape *tape;
  ad_sparse *jacobian;
} problem;

static int give_rates(sunrealtype time, N_Vector state, N_Vector result, void *data) {
  static ad_real x[CELLS], y[CELLS];
  const problem *p = data;
  for (int k = 0; k < CELLS; k++) x[k] = ad_constant(NV_Ith_S(state, k));
  rates(p->tape, CELLS, x, CELLS, y, &time);
  for (int k = 0; k < CELLS; k++) NV_Ith_S(result, k) = ad_value(y[k]);
  if (ad_real_status(y[0]) != AD_OK) return -1;
  ad_tape_reset(p->tape);
  return 0;
}

static int give_jacobian(sunrealtype time, N_Vector state, N_Vector known_rates, SUNMatrix matrix,
                         void *data, N_Vector work_1, N_Vector work_2, N_Vector work_3) {
  (void)known_rates, (void)work_1, (void)work_2, (void)work_3;
  static double entries[3 * CELLS];
  const problem *p = data;
  if (ad_sparse_jacobian(p->tape, p->jacobian, rates, NV_DATA_S(state), NULL, entries, &time) !=
      AD_OK)
    return -1;
  const ad_pattern pattern = ad_sparse_pattern(p->jacobian);
  for (int64_t row = 0; row < CELLS; row++)
    for (int64_t k = pattern.offsets[row]; k < pattern.offsets[row + 1]; k++)
      SM_ELEMENT_B(matrix, row, pattern.columns[k]) = entries[k];
  return 0;
}

/* Steps the state to the end, and reports. */
static bool integrate(problem *p, SUNContext context, N_Vector state) {
  void *cvode = CVodeCreate(CV_BDF, context);
  SUNMatrix matrix = SUNBandMatrix(CELLS, 1, 1, context);
  SUNLinearSolver solver = SUNLinSol_Band(state, matrix, context);
  sunrealtype time = 0;
  long failures = 0;
  const bool is_done = CVodeInit(cvode, give_rates, 0, state) == 0 &&
                       CVodeSetUserData(cvode, p) == 0 &&
                       CVodeSStolerances(cvode, 1e-7, 1e-9) == 0 &&
                       CVodeSetLinearSolver(cvode, solver, matrix) == 0 &&
                       CVodeSetJacFn(cvode, give_jacobian) == 0 &&
                       CVode(cvode, duration, state, &time, CV_NORMAL) == 0 &&
                       CVodeGetNumNonlinSolvConvFails(cvode, &failures) == 0;
  double error = 0;
  for (int k = 0; k < CELLS; k++)
    error = fmax(error, fabs(NV_Ith_S(state, k) - front(place_of(k), time)));
  if (is_done)
    printf("Newton's method failed %ld times, and the front is off by at most %.0e\n", failures,
           error);
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  return is_done;
}

int main(void) {
  SUNContext context = NULL;
  if (SUNContext_Create(0, &context) != 0) return 1;
  N_Vector state = N_VNew_Serial(CELLS, context);
  if (!state) return 1;
  for (int k = 0; k < CELLS; k++) NV_Ith_S(state, k) = front(place_of(k), 0);
  problem p = {.tape = ad_tape_create(NULL)};
  double start = 0;
  bool is_done = ad_sparse_create(p.tape, AD_SPARSE_JACOBIAN, rates, CELLS, NV_DATA_S(state), CELLS,
                                  &p.jacobian, &start) == AD_OK;
  const ad_pattern pattern = ad_sparse_pattern(p.jacobian);
  printf("the Jacobian has %d entries in %d colours\n", (int)pattern.entry_count,
         (int)pattern.colours);
  is_done = is_done && integrate(&p, context, state);
  if (!is_done) fprintf(stderr, "fisher_front: no solution. %s\n", ad_tape_message(p.tape));
  ad_sparse_destroy(p.jacobian);
  ad_tape_destroy(p.tape);
  N_VDestroy(state);
  SUNContext_Free(&context);
  return !is_done;
}
