/* Many ways to one result, the sum of x[k]^2, whose gradient is 2 x: each of the library's forms,
 * with each reducer, in each mode. The stress tests run them under hard conditions. */
#ifndef ADFOLD_TESTS_STRESS_FORMS_FORMS_H
#define ADFOLD_TESTS_STRESS_FORMS_FORMS_H

#include <adfold/adfold.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each reducer takes terms of its own, from which the sum of squares follows. */
typedef enum { SUM, NORM, LOGSUMEXP, PRODUCT, MAXIMUM, OWN, OWN_WITH_ADJOINT, ROUTES } route;

typedef enum { REVERSE, FORWARD, LABELLED, FROM_AN_ARRAY, GRADIENT, JACOBIAN, CHECK, MODES } mode;

enum { GROUPS = 4 };

struct job;

typedef struct {
  const char *name;
  ad_real (*reduce)(struct job *j, ad_tape *tape, const ad_real *x);
  bool takes_any_reducer; /* else only the sum */
  bool keeps_its_value;   /* when it fails */
} form;

/* Each list ends with a null name. */
extern const form scalar_forms[], kernel_forms[], large_forms[];

typedef struct job {
  const form *how;
  route by;
  mode in;
  int64_t n;    /* a multiple of GROUPS */
  int64_t size; /* of a large form */
  double *numbers, *gradient;
  int64_t *bins;
  int32_t *reversal;
  ad_real *inputs, *work;
  ad_status returned;  /* the first error of a call whose results carry none */
  int64_t undestroyed; /* data that the library owns, and has yet to destroy */
} job;

/* All the memory that a job needs is taken here. */
job *job_create(const form *how, route by, mode in, int64_t n);
void job_destroy(job *j);

/* Either the result is right and the status is AD_OK, or the library has named an error and gives
 * no wrong number. `fault` is null then, and else says what is amiss. */
typedef struct {
  ad_status status;
  const char *fault;
} outcome;

outcome job_run(job *j, ad_tape *tape);

/* For the forms. */
const ad_reducer *reducer_of(const job *j);
ad_real term_of(const job *j, ad_real x);
ad_real identity_of(const job *j);
ad_real join_of(const job *j, ad_real left, ad_real right);
ad_real *terms_of(job *j, const ad_real *x);
bool succeeds(job *j, ad_status status);
void *lend(job *j);
void take_back(void *lent);

#ifdef __cplusplus
}
#endif

#endif
