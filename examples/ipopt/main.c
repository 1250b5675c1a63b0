/* Optimal control with Ipopt, from exact sparse derivatives.
 *
 * Steer x' = u from x(0) = 1, for the least integral of x^2 + u^2 up to t = 1. The answer is
 * tanh(1). The state is written as y = exp(x), so that both the cost and the dynamics, y' = y u,
 * are nonlinear. The trapezoidal rule turns the dynamics into one constraint for each interval. */
#include <IpStdCInterface.h>
#include <adfold/adfold.h>
#include <math.h>
#include <stdio.h>

/* The unknowns are y and u at each node in turn. The results are the constraints, then the cost. */
enum { INTERVALS = 500, UNKNOWNS = 2 * (INTERVALS + 1), RESULTS = INTERVALS + 1 };
static const double half_step = 0.5 / INTERVALS;

static ad_real running_cost(const ad_real *node) {
  return ad_add(ad_square(ad_log(node[0])), ad_square(node[1]));
}

static ad_real cost(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  (void)tape, (void)data;
  ad_real sum = ad_constant(0);
  for (const ad_real *node = x; node + 2 < x + n; node += 2)
    sum = ad_add(sum, ad_add(running_cost(node), running_cost(node + 2)));
  return ad_mul(half_step, sum);
}

static void constraints(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                        void *data) {
  (void)tape, (void)n, (void)data;
  for (int64_t k = 0; k < m; k++) {
    const ad_real *here = x + 2 * k, *next = here + 2;
    const ad_real rates = ad_add(ad_mul(here[0], here[1]), ad_mul(next[0], next[1]));
    y[k] = ad_sub(ad_sub(next[0], here[0]), ad_mul(half_step, rates));
  }
}

static void all_results(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                        void *data) {
  constraints(tape, n, x, m - 1, y, data);
  y[m - 1] = cost(tape, n, x, data);
}

typedef struct {
  ad_tape *tape;
  ad_sparse *jacobian, *hessian;
} problem;

/* Ipopt's callbacks. It asks for a matrix's indices with null entries. Their types are Ipopt's. */
// NOLINTBEGIN(readability-non-const-parameter)

static Bool give_cost(Index n, Number *x, Bool is_new, Number *value, UserDataPtr data) {
  (void)is_new;
  return ad_gradient(((problem *)data)->tape, cost, n, x, value, NULL, NULL) == AD_OK;
}

static Bool give_gradient(Index n, Number *x, Bool is_new, Number *gradient, UserDataPtr data) {
  (void)is_new;
  return ad_gradient(((problem *)data)->tape, cost, n, x, NULL, gradient, NULL) == AD_OK;
}

static Bool give_constraints(Index n, Number *x, Bool is_new, Index m, Number *values,
                             UserDataPtr data) {
  (void)is_new;
  ad_real inputs[UNKNOWNS], results[INTERVALS];
  for (int k = 0; k < UNKNOWNS; k++) inputs[k] = ad_constant(x[k]);
  constraints(((problem *)data)->tape, n, inputs, INTERVALS, results, NULL);
  for (int k = 0; k < m && k < INTERVALS; k++) values[k] = ad_value(results[k]);
  return TRUE;
}

static Bool give_jacobian(Index n, Number *x, Bool is_new, Index m, Index count, Index *rows,
                          Index *columns, Number *entries, UserDataPtr data) {
  (void)n, (void)is_new, (void)m, (void)count;
  const problem *p = data;
  if (!entries) return ad_sparse_indices_int32(p->jacobian, NULL, rows, columns) == AD_OK;
  return ad_sparse_jacobian(p->tape, p->jacobian, constraints, x, NULL, entries, NULL) == AD_OK;
}

static Bool give_hessian(Index n, Number *x, Bool is_new, Number cost_weight, Index m,
                         Number *multipliers, Bool are_new, Index count, Index *rows,
                         Index *columns, Number *entries, UserDataPtr data) {
  (void)n, (void)is_new, (void)m, (void)are_new, (void)count;
  const problem *p = data;
  if (!entries) return ad_sparse_indices_int32(p->hessian, NULL, rows, columns) == AD_OK;
  double weights[RESULTS];
  for (int k = 0; k < RESULTS; k++) weights[k] = k < INTERVALS ? multipliers[k] : cost_weight;
  return ad_sparse_hessian(p->tape, p->hessian, all_results, x, weights, NULL, entries, NULL) ==
         AD_OK;
}

// NOLINTEND(readability-non-const-parameter)

static bool solve(problem *p, double *x) {
  static double least[UNKNOWNS], most[UNKNOWNS], zeros[INTERVALS];
  for (int k = 0; k < UNKNOWNS; k++) least[k] = k % 2 ? -HUGE_VAL : 0.01, most[k] = HUGE_VAL;
  least[0] = most[0] = exp(1);
  const ad_pattern jacobian = ad_sparse_pattern(p->jacobian),
                   hessian = ad_sparse_pattern(p->hessian);
  printf("the Jacobian has %d entries in %d colours, and the Hessian %d in %d\n",
         (int)jacobian.entry_count, (int)jacobian.colours, (int)hessian.entry_count,
         (int)hessian.colours);
  IpoptProblem ipopt =
      CreateIpoptProblem(UNKNOWNS, least, most, INTERVALS, zeros, zeros,
                         (Index)jacobian.entry_count, (Index)hessian.entry_count, 0, give_cost,
                         give_constraints, give_gradient, give_jacobian, give_hessian);
  AddIpoptIntOption(ipopt, "print_level", 0);
  AddIpoptIntOption(ipopt, "max_iter", 15); /* enough only with the right Hessian */
  AddIpoptStrOption(ipopt, "sb", "yes");
  double value = NAN;
  const bool is_solved = IpoptSolve(ipopt, x, NULL, &value, NULL, NULL, NULL, p) == Solve_Succeeded;
  FreeIpoptProblem(ipopt);
  if (is_solved) printf("the least cost is %.5f, and tanh(1) is %.5f\n", value, tanh(1));
  return is_solved;
}

int main(void) {
  static double x[UNKNOWNS];
  for (int k = 0; k < UNKNOWNS; k += 2) x[k] = exp(1);
  problem p = {.tape = ad_tape_create(NULL)};
  const bool is_solved = ad_sparse_create(p.tape, AD_SPARSE_JACOBIAN, constraints, UNKNOWNS, x,
                                          INTERVALS, &p.jacobian, NULL) == AD_OK &&
                         ad_sparse_create(p.tape, AD_SPARSE_LOWER_HESSIAN, all_results, UNKNOWNS, x,
                                          RESULTS, &p.hessian, NULL) == AD_OK &&
                         solve(&p, x);
  if (!is_solved) fprintf(stderr, "optimal_control: no solution. %s\n", ad_tape_message(p.tape));
  ad_sparse_destroy(p.jacobian);
  ad_sparse_destroy(p.hessian);
  ad_tape_destroy(p.tape);
  return !is_solved;
}
