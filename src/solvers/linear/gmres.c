/* See gmres.h. The basis is made orthogonal by modified Gram-Schmidt, and the small least-squares
 * problem is kept triangular by Givens rotations. */
#include "solvers/linear/gmres.h"

#include <float.h>
#include <string.h>

#include "solvers/linear/vectors.h"
#include "tape/base/threads.h"

/* A cycle starts short, and doubles while it gains little, as far as its basis stays within
 * MOST_NUMBERS. */
enum { SHORTEST_CYCLE = 30, LONGEST_CYCLE = 1000, MOST_NUMBERS = 1 << 25 };

typedef struct {
  double *vector;    /* of the orthonormal basis */
  double *direction; /* the same after the preconditioner */
  double *column;    /* of the triangular factor */
  double cosine, sine, target;
} step;

typedef struct {
  adf_host_call *call;
  adf_gmres *gmres;
  adf_arena memory;
  step *steps;
} search;

static void *take(search *s, int64_t count, size_t size) {
  void *memory = adf_arena_take(&s->memory, s->call->tape, count, size);
  return adf_host_check(s->call, memory ? AD_OK : AD_ERROR_MEMORY) ? memory : NULL;
}

/* Steps take their memory when they are first reached, since most solves need few. */
static bool provide(search *s, int64_t k) {
  step *at = &s->steps[k];
  if (at->column) return true;
  at->vector = take(s, s->gmres->n, sizeof(double));
  at->direction = s->gmres->precondition ? take(s, s->gmres->n, sizeof(double)) : at->vector;
  at->column = take(s, k + 1, sizeof(double));
  return at->vector && at->direction && at->column;
}

/* Adds a vector to the basis. False if there is nothing to gain from it. */
static bool extend(search *s, int64_t k) {
  adf_gmres *g = s->gmres;
  if (!provide(s, k + 1)) return false;
  step *at = &s->steps[k], *next = at + 1;
  if (g->precondition && !g->precondition(g->data, at->vector, at->direction)) return false;
  if (!g->multiply(g->data, at->direction, next->vector)) return false;
  g->iterations++;

  double *column = at->column;
  for (int64_t i = 0; i <= k; i++) {
    column[i] = adf_dot(g->n, s->steps[i].vector, next->vector);
    adf_add_multiple(g->n, -column[i], s->steps[i].vector, next->vector);
  }
  double below = adf_norm(g->n, next->vector), length = hypot(adf_norm(k + 1, column), below);
  for (int64_t i = 0; below > 0 && i < g->n; i++) next->vector[i] /= below;

  for (int64_t i = 0; i < k; i++) {
    double upper = column[i], lower = column[i + 1];
    column[i] = s->steps[i].cosine * upper + s->steps[i].sine * lower;
    column[i + 1] = s->steps[i].cosine * lower - s->steps[i].sine * upper;
  }
  /* If the new product lies among the earlier ones, some combination of the basis maps to zero. */
  double diagonal = hypot(column[k], below);
  g->is_singular = !g->precondition && diagonal <= 16 * DBL_EPSILON * length;
  if (!(diagonal > 16 * DBL_EPSILON * length)) return false;
  at->cosine = column[k] / diagonal;
  at->sine = below / diagonal;
  column[k] = diagonal;
  next->target = -at->sine * at->target;
  at->target *= at->cosine;
  return true;
}

/* Improves x, whose residual is the first vector of the basis. */
static void cycle(search *s, int64_t length, double norm, double goal, double *x) {
  adf_gmres *g = s->gmres;
  step *steps = s->steps;
  for (int64_t i = 0; i < g->n; i++) steps[0].vector[i] /= norm;
  steps[0].target = norm;
  int64_t count = 0;
  while (count < length && g->iterations < g->max_iterations && fabs(steps[count].target) > goal &&
         extend(s, count))
    count++;
  for (int64_t k = count - 1; k >= 0; k--) {
    double weight = steps[k].target / steps[k].column[k];
    for (int64_t i = 0; i < k; i++) steps[i].target -= weight * steps[k].column[i];
    adf_add_multiple(g->n, weight, steps[k].direction, x);
  }
}

static void restart_until_done(search *s, int64_t longest, const double *b, double *x) {
  adf_gmres *g = s->gmres;
  double *residual = memcpy(s->steps[0].vector, b, (size_t)g->n * sizeof *b);
  double first = adf_norm(g->n, b), norm = first;
  for (int64_t length = adf_lesser(SHORTEST_CYCLE, longest);;) {
    cycle(s, length, norm, g->aim * first, x);
    if (s->call->status != AD_OK || !g->multiply(g->data, x, residual)) return;
    for (int64_t i = 0; i < g->n; i++) residual[i] = b[i] - residual[i];
    double before = norm;
    norm = adf_norm(g->n, residual);
    g->residual = norm / first;
    if (!(g->residual > g->aim) || g->iterations >= g->max_iterations) return;

    /* Below the tolerance, a stall is the floor that rounding sets. */
    double stall = g->residual <= g->tolerance ? 0.9 : 0.999;
    if (norm > stall * before && (length == longest || g->residual <= 1e3 * g->aim)) return;
    if (norm > 0.1 * before) length = adf_lesser(2 * length, longest);
  }
}

void adf_gmres_solve(adf_host_call *call, adf_gmres *gmres, const double *b, double *x) {
  int64_t longest = adf_greater(SHORTEST_CYCLE, MOST_NUMBERS / gmres->n);
  longest = adf_lesser(longest, adf_lesser(LONGEST_CYCLE, gmres->n));
  search s = {.call = call, .gmres = gmres};
  s.steps = take(&s, longest + 1, sizeof *s.steps);
  if (s.steps && provide(&s, 0)) restart_until_done(&s, longest, b, x);
  adf_arena_free(&s.memory);
}
