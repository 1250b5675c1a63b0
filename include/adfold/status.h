/* How adfold fails. It never aborts and never prints: a function returns a status, or a value that
 * carries one (see ad_real_status), and ad_tape_message gives the details. */
#ifndef ADFOLD_STATUS_H
#define ADFOLD_STATUS_H

#include <adfold/detail/config.h>

/* Success, or the kind of failure. New statuses are added at the end. */
typedef enum ad_status {
  AD_OK = 0,
  AD_ERROR_ARGUMENT,    /* a null pointer, a negative count or another bad argument */
  AD_ERROR_STALE,       /* a value from before a reset, or something already released */
  AD_ERROR_TAPE,        /* values of two tapes met, or a value met another tape's sweep */
  AD_ERROR_MODE,        /* duals met taped values, or duals of another direction */
  AD_ERROR_MEMORY,      /* memory ran out, or the tape's memory limit was reached */
  AD_ERROR_LIMIT,       /* one of the limits in docs/limits.md was passed */
  AD_ERROR_BUSY,        /* a tape was used by a callback of its own sweep, or swept in a loop */
  AD_ERROR_CALLBACK,    /* a user's callback failed */
  AD_ERROR_UNSUPPORTED, /* the operation does not exist in this mode, form or executor */
  AD_ERROR_RANGE,       /* an index is out of range */
  AD_ERROR_SHAPE,       /* ranks or extents disagree */
  AD_ERROR_NODE,        /* a kernel's node was used where a number is needed */
  AD_ERROR_EXECUTOR,    /* the executor is unknown, cannot run here, or failed */
  AD_ERROR_CHANGED,     /* a borrowed buffer changed before the sweep */
  AD_ERROR_OVERFLOW,    /* an integer result, or the size of a box, does not fit 64 bits */
  AD_ERROR_ESCAPED,     /* a value outlived the loop body that made it */
  AD_ERROR_MPI,         /* the ranks' calls do not match, or MPI failed */
  AD_ERROR_CHECK,       /* a check found a wrong gradient, or a reducer that breaks a law */
  AD_ERROR_SINGULAR,    /* a matrix is singular, or a decomposition has no derivative here */
  AD_ERROR_RESIDUAL,    /* what was given as a solution does not solve its equations */
  AD_ERROR_CONVERGENCE, /* a linear solve or a decomposition did not converge */
  AD_ERROR_BRANCH,      /* a branch was taken at an exact tie, and would lose a derivative */
  AD_ERROR_FOREIGN,     /* a value of another process, or of another copy of the library */
  AD_ERROR_REQUIREMENT  /* a condition that a kernel requires is false at some point */
} ad_status;

/* The status as it is spelled above, such as "AD_ERROR_STALE". The text is static. */
AD_API const char *ad_status_name(ad_status status);

/* The usual cause of a status, and its cure. The text is static. */
AD_API const char *ad_status_message(ad_status status);

#endif
