/* Judges a claimed slope of a function of one number, by differences on a ladder of steps. */
#ifndef ADFOLD_DRIVERS_CHECK_LADDER_H
#define ADFOLD_DRIVERS_CHECK_LADDER_H

#include <adfold/check.h>

/* A function along a line, about step 0. */
typedef struct adf_line_function {
  double (*at)(double step, void *data);
  void *data;
  double value;         /* at step 0 */
  double claim;         /* the slope to judge; it need not be finite */
  double magnitude;     /* what errors in the claim are relative to */
  double typical;       /* the slope of the gradient's weightiest entry, in this line's units */
  double unit;          /* the steps start at a tenth of this */
  double finest;        /* a smaller step would not move the inputs */
  double rounding;      /* the change in the function from the last bit of the inputs that move */
  double full_rounding; /* and from that of all inputs */
  double tolerance;
} adf_line_function;

typedef struct adf_finding {
  ad_check_verdict verdict;
  double slope, error;
  double step;       /* the smallest that went into the slope */
  double reach;      /* and the largest */
  bool wants_longer; /* longer steps than the ladder's would do better */
} adf_finding;

/* Calls the function at most 80 times. */
adf_finding adf_judge(const adf_line_function *line);

/* The slope alone, by the formula that a finding with this step used. It takes 4 calls. */
double adf_slope_at(const adf_line_function *line, double step);

#endif
