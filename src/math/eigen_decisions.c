/* Comparisons in Eigen's own code. Eigen takes short cuts where a value is zero or negligible, and
 * the file that compares tells which kind. Where the general branch is valid at zero too, it is
 * made to run. Any other short cut is refused.
 *
 * The decompositions of include/adfold/detail/eigen run in double, and never come here. */
#include <adfold/operations.h>
#include <math.h>
#include <string.h>

#include "math/decisions.h"
#include "tape/mode.h"

typedef enum {
  CHOOSES,        /* picks a pivot or a scale, or answers the user's question */
  SKIPS_ZEROS,    /* leaves out work for an operand that is 0 or 1 */
  SKIPS_SIZES,    /* the same, but tests a size or a square, which has no slope at 0 */
  REFLECTS,       /* makes a Householder reflection */
  ROTATES,        /* makes a plane rotation */
  NORMALISES,     /* divides by a length unless that is 0 */
  HAS_TOLERANCES, /* takes a value under a constant bound for 0 */
  TESTS_A_LOCAL,  /* the same, and goes on to use the variable that it tested */
  ITERATES        /* stops when the values have converged, whether or not the derivatives have */
} habit;

/* The first row that starts a file's path, after "Eigen/src/", holds. */
static const struct {
  const char *start;
  habit habit;
} habits[] = {
    {"Core/util/Meta.h", SKIPS_ZEROS}, /* every test of Eigen 5's for an exact 0 or 1 */
    {"Core/products/", SKIPS_ZEROS},
    {"Core/Dot.h", NORMALISES},
    {"Core/", CHOOSES},
    {"LU/InverseImpl.h", CHOOSES},
    {"Householder/", REFLECTS},
    {"Jacobi/", ROTATES},
    {"Geometry/AngleAxis.h", TESTS_A_LOCAL},
    {"SparseCore/AmbiVector.h", SKIPS_SIZES},
    {"SparseCore/", SKIPS_ZEROS},
    {"SparseQR/", SKIPS_SIZES},
    {"IterativeLinearSolvers/", ITERATES},
    {"IterativeSolvers/", ITERATES},
    {"LevenbergMarquardt/", ITERATES},
    {"NonLinearOptimization/", ITERATES},
};

/* A user's own project may have a folder Eigen/src too, but its modules are not named as Eigen's.
 */
static habit habit_of(const char *path) {
  for (size_t k = 0; k < sizeof habits / sizeof *habits; k++)
    if (strncmp(path, habits[k].start, strlen(habits[k].start)) == 0) return habits[k].habit;
  return path[0] >= 'A' && path[0] <= 'Z' && strchr(path, '/') ? HAS_TOLERANCES : CHOOSES;
}

static const char *path_within_eigen(const char *file) {
  const char *path = file;
  for (const char *next; (next = strstr(path, AD_DETAIL_EIGEN_FOLDER));)
    path = next + strlen(AD_DETAIL_EIGEN_FOLDER);
  return path;
}

/* A comparison of a value that varies with a bound. */
typedef struct {
  int operation;
  ad_real value, bound;
  bool is_on_the_left;
  const char *path;
  int line;
} comparison;

static bool varies(ad_real x) {
  return x.id != 0 && !adf_is_error(x.id) && !ad_detail_is_node(x.id);
}

/* The outcome if the value were above the bound. */
static bool general_outcome(const comparison *c) {
  if (ad_detail_is_equality(c->operation)) return c->operation == AD_DETAIL_OP_not_equal;
  bool asks_greater =
      c->operation == AD_DETAIL_OP_greater || c->operation == AD_DETAIL_OP_greater_equal;
  return asks_greater == c->is_on_the_left;
}

/* Fails the value's tape. A user's own dual has none, so this fails its direction, and returns
 * false. */
static bool fail(const comparison *c, const char *cause) {
  ad_tape *tape = adf_deciding_tape(c->value.id);
  if (tape && !tape->options.accept_ties)
    adf_break(tape, adf_fail(tape, AD_ERROR_BRANCH, AD_DETAIL_EIGEN_FOLDER "%s:%d: %s", c->path,
                             c->line, cause));
  if (!tape && adf_kind(c->value.id) == AD_DETAIL_KIND_DUAL) adf_fail_direction(c->value.id);
  return tape != NULL;
}

static const char SHORT_CUT[] =
    "Eigen took a short cut at a value that is zero or negligible but has a derivative, which "
    "would be lost; move off that point, or write the formula's limit there yourself";
static const char ITERATION[] =
    "Eigen iterated on values with derivatives, and those need not converge when the values do; "
    "give a linear solver a matrix of reals, or solve in double and use adfold::implicit";

/* Whether this thread's last reflection was of a tail that is 0. The next comparison is of the
 * head, and if that is 0 too, there is no reflection to differentiate. */
static __thread bool tail_was_zero __attribute__((tls_model("initial-exec")));

static bool reflects_anyway(const comparison *c) {
  bool is_zero = islessequal(fabs(c->value.value), c->bound.value);
  if (c->operation == AD_DETAIL_OP_less_equal) return tail_was_zero = is_zero;
  if (c->operation == AD_DETAIL_OP_greater_equal && tail_was_zero && is_zero) fail(c, SHORT_CUT);
  tail_was_zero = false;
  return false;
}

/* Whether to take the general branch, whatever the numbers say. With no tape to fail, that is also
 * the answer to a short cut that is needed: its result could be a constant, which carries no error.
 */
static bool goes_general(const comparison *c, habit kind, ad_real *tested) {
  const bool is_tie = c->value.value == c->bound.value, is_fixed = c->bound.id == 0;
  const bool is_equality = ad_detail_is_equality(c->operation);
  const bool skips_a_slope = is_equality && is_tie && is_fixed && ad_detail_may_vary(c->value);
  const bool is_under_tolerance = !is_equality && is_fixed && isgreater(c->bound.value, 0) &&
                                  islessequal(c->bound.value, AD_DETAIL_EIGEN_TOLERANCE) &&
                                  islessequal(fabs(c->value.value), c->bound.value);
  switch (kind) {
    case CHOOSES:
      return false;
    case SKIPS_ZEROS:
      return skips_a_slope;
    case SKIPS_SIZES:
      return is_tie && is_fixed && (is_equality || c->operation == AD_DETAIL_OP_less_equal);
    case REFLECTS:
      return is_fixed && reflects_anyway(c);
    case NORMALISES:
      return is_tie && is_fixed && !fail(c, SHORT_CUT);
    case ITERATES:
      fail(c, ITERATION);
      return false;
    case HAS_TOLERANCES:
      return is_under_tolerance && !fail(c, SHORT_CUT);
    case ROTATES:
      if (is_tie && !is_fixed && c->value.value == 0) fail(c, SHORT_CUT);
      if (skips_a_slope) return true;
      break;
    case TESTS_A_LOCAL:
      break;
  }
  if (!is_under_tolerance || fail(c, SHORT_CUT)) return false;
  if (c->operation == AD_DETAIL_OP_less && c->is_on_the_left)
    *tested = adf_error_value(c->value.value, AD_ERROR_BRANCH);
  return true;
}

bool ad_detail_compare_in_eigen_v2(int operation, ad_real *x, const ad_real *y, const char *file,
                                   int line) {
  const char *path = path_within_eigen(file);
  const habit kind = habit_of(path);
  const bool is_left = varies(*x);
  const comparison c = {operation, is_left ? *x : *y, is_left ? *y : *x, is_left, path, line};
  if (varies(c.value) && goes_general(&c, kind, x)) return general_outcome(&c);

  /* An error whose number is 0 must not be skipped either. */
  bool skips = kind != CHOOSES && kind != HAS_TOLERANCES && kind != ITERATES;
  if (skips && ad_detail_is_equality(operation) && adf_is_error(x->id) && y->id == 0)
    return operation == AD_DETAIL_OP_not_equal;
  return ad_detail_compare_v2(operation, x->value, x->scale, x->id, y->value, y->scale, y->id, file,
                              line);
}
