/* The finite-difference check of a gradient. It picks its own steps and estimates its own error,
 * and it fails only beyond that error. The function is called within a tenth of max(|x[k]|, 1) of
 * each input, and may return NaN or an infinity outside its domain. */
#ifndef ADFOLD_CHECK_H
#define ADFOLD_CHECK_H

#include <adfold/drivers.h>

/* What optimisers call: it returns f(x), and writes all n derivatives unless `gradient` is null. */
typedef double (*ad_objective)(int64_t n, const double *x, double *gradient, void *data);

/* Set `size` to sizeof(ad_check_options). Zero in any other field means its default. */
typedef struct ad_check_options {
  size_t size;
  double tolerance; /* the relative error allowed to the gradient itself; the default is 1e-7 */
  int64_t entries;  /* how many to probe one by one; the default is all up to 100, and else 12 */
  int directions;   /* random ones, which cover the other entries; the default is 2 */
  uint64_t seed;    /* picks the directions and entries; the same seed gives the same ones */
} ad_check_options;

/* What a check concluded, from best to worst. */
typedef enum ad_check_verdict {
  AD_CHECK_PASSED,    /* the gradient and the differences agree */
  AD_CHECK_KINK,      /* no fault was found, but a kink or a jump lies within the smallest step */
  AD_CHECK_UNDECIDED, /* no fault was found, but the function is too noisy, or is not finite */
  AD_CHECK_FAILED     /* the gradient is wrong */
} ad_check_verdict;

/* The worst that the check found. */
typedef struct ad_gradient_report {
  ad_check_verdict verdict;
  int64_t index;     /* the entry, or -1 if the numbers are those along a random direction */
  double derivative; /* what the gradient says */
  double difference; /* what finite differences say */
  double error;      /* how far off `difference` may be */
  int64_t
      evaluations; /* calls of the function: 1 asks for the gradient, or 4 after a fault or kink */
  /* All this as one line of text, or the cause of an error. After a fault or a kink it also has the
   * file and line of the comparisons that the step flipped, the nearest to its boundary first. */
  char message[768];
} ad_gradient_report;

/* Checks the gradient that ad_gradient gives. Returns AD_ERROR_CHECK if it is wrong. Any other
 * error means that the check could not run, and comes with AD_CHECK_UNDECIDED. `options` and
 * `report` may be null. */
AD_API ad_status ad_check_gradient(ad_tape *tape, ad_function f, int64_t n, const double *x,
                                   const ad_check_options *options, ad_gradient_report *report,
                                   void *data);

/* The same for the product that ad_hessian_vector gives, against differences of the gradient along
 * `direction`. The report speaks of the product as it does of a gradient. */
AD_API ad_status ad_check_hessian_vector(ad_tape *tape, ad_function f, int64_t n, const double *x,
                                         const double *direction, const ad_check_options *options,
                                         ad_gradient_report *report, void *data);

/* The same for the Jacobian of m results. It checks the gradient of a sum of them with random
 * weights, in which each result counts about as much as any other, and then that forward mode
 * agrees with that gradient, if the function has a forward mode. */
AD_API ad_status ad_check_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                                   int64_t m, const ad_check_options *options,
                                   ad_gradient_report *report, void *data);

/* The same for a gradient from anywhere: a kernel on borrowed arrays, or one written by hand. */
AD_API ad_status ad_check_objective(ad_objective f, int64_t n, const double *x,
                                    const ad_check_options *options, ad_gradient_report *report,
                                    void *data);

#endif
