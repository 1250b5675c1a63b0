/* One call of a driver: its workspace, and the running of the user's function on it. */
#ifndef ADFOLD_DRIVERS_CALL_H
#define ADFOLD_DRIVERS_CALL_H

#include <adfold/drivers.h>

enum { ADF_DRIVER_ROOM = 128 };

/* The driver fills in the first group. */
typedef struct adf_driver_call {
  const char *caller;
  ad_tape *given;
  ad_vector_function f;
  int64_t n, m;
  double *values; /* may be null */
  void *data;
  ad_real *room; /* ADF_DRIVER_ROOM reals, which spare a small function the pool; may be null */

  ad_tape *tape; /* `given`, or a temporary one */
  ad_real *x, *y;
  bool ran;
} adf_driver_call;

/* Checks the arguments, and takes a workspace with room for x and y. `complete` says that the
 * driver's other arrays are there. adf_driver_call_end must follow, even after a failure. */
ad_status adf_driver_call_begin(adf_driver_call *call, const double *x, bool complete);

/* Calls the function on x, and writes the values. Every result must be a constant or belong with
 * `like`: a direction's id, some variable's id, or 0 where only the values count. */
ad_status adf_driver_call_run(adf_driver_call *call, uint64_t like);

/* A shortage or a refusal in the last run, if any. A function that never meets one in a plainer
 * mode may have passed over it, and an array that carries an error leaves ad_array_unpack's scalars
 * as they were. */
ad_status adf_failure_to_record(ad_tape *tape);

/* Clears the workspace for another run. */
void adf_driver_call_clear(adf_driver_call *call);

/* Gives the workspace back and returns `status`. If that is a failure, it leaves the cause on the
 * user's tape and NaN in the derivatives, which may be null. */
ad_status adf_driver_call_end(adf_driver_call *call, ad_status status, int64_t count,
                              double *derivatives);

/* A function with one result, as the `data` of a vector function. */
typedef struct adf_scalar_function {
  ad_function f;
  void *data;
} adf_scalar_function;

void adf_call_scalar(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data);

#endif
