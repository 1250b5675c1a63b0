/* Statuses, and the messages that a tape keeps. */
#include "tape/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "tape/base/format.h"
#include "tape/tape.h"

#define STATUS(name, message) [name] = {#name, message}
static const struct {
  const char *name, *message;
} statuses[ADF_STATUSES] = {
    STATUS(AD_OK, "no error"),
    STATUS(AD_ERROR_ARGUMENT,
           "a function was given a null pointer, a negative count or another bad argument"),
    STATUS(AD_ERROR_STALE,
           "a stale value was used: it is from before its tape's reset or destruction; make it an "
           "input again, or, if a step of a checkpointed loop made it, put it in the loop's state"),
    STATUS(AD_ERROR_TAPE,
           "a value of another tape was used; keep to one tape, and pass values into and out of a "
           "checkpointed loop through its state and parameters"),
    STATUS(AD_ERROR_MODE,
           "two modes were mixed: a dual met a taped value, a sweep, or a dual of another "
           "direction; use one mode at a time, or pass only the number with ad_value"),
    STATUS(AD_ERROR_MEMORY,
           "memory ran out, or the tape reached its memory_limit; reset the tape, and record less "
           "or use a kernel"),
    STATUS(AD_ERROR_LIMIT, "a limit of the library was passed; docs/limits.md lists them"),
    STATUS(AD_ERROR_BUSY, "a callback used the tape that called it; give it a tape of its own"),
    STATUS(AD_ERROR_CALLBACK, "a callback failed"),
    STATUS(AD_ERROR_UNSUPPORTED, "an operation does not exist in this mode, form or executor"),
    STATUS(AD_ERROR_RANGE, "an index is out of range"),
    STATUS(AD_ERROR_SHAPE, "ranks or extents disagree"),
    STATUS(AD_ERROR_NODE,
           "a value that depends on a kernel's index was used as one number; branch with "
           "ad_select, and bind the index with ad_fold or ad_map"),
    STATUS(AD_ERROR_EXECUTOR, "the executor is unknown, cannot run on this machine, or failed"),
    STATUS(AD_ERROR_CHANGED,
           "a borrowed array changed before the sweep; leave it alone, or use ad_array_input"),
    STATUS(AD_ERROR_OVERFLOW, "an integer result, or the size of a box, does not fit in 64 bits"),
    STATUS(AD_ERROR_ESCAPED,
           "a value outlived the call of the loop body that made it; return it as a term, or make "
           "it in ad_parallel_for"),
    STATUS(AD_ERROR_MPI,
           "the ranks' calls do not match, a buffer was read before ad_mpi_wait, or MPI failed"),
    STATUS(AD_ERROR_CHECK, "a check found a fault, which its report names"),
    STATUS(AD_ERROR_SINGULAR,
           "a matrix is singular, or a result depends on a derivative that does not exist, such as "
           "that of a repeated eigenvalue's eigenvectors"),
    STATUS(AD_ERROR_RESIDUAL,
           "a solution does not solve its equations; iterate further, or loosen the tolerance"),
    STATUS(AD_ERROR_CONVERGENCE,
           "a linear solve or a decomposition did not converge; give a better solver or a "
           "preconditioner, or loosen the tolerance"),
    STATUS(AD_ERROR_BRANCH,
           "a branch was taken because two numbers were equal, though their derivatives differ; "
           "remove the short cut, or compare value(x) if it is meant"),
    STATUS(AD_ERROR_FOREIGN,
           "a value was made by a second copy of adfold in this process, or by another process, or "
           "was never initialised; link every part of the program to one shared libadfold, and "
           "send values between processes with <adfold/mpi.h>"),
    STATUS(AD_ERROR_REQUIREMENT,
           "a condition that a kernel requires is false at some point; ad_tape_message has the "
           "condition's text, and the point"),
};

static bool is_status(ad_status status) { return (unsigned)status < ADF_STATUSES; }

const char *ad_status_name(ad_status status) {
  return is_status(status) ? statuses[status].name : "unknown status";
}

const char *ad_status_message(ad_status status) {
  return is_status(status) ? statuses[status].message : "unknown status";
}

void adf_failures_init(adf_failures *failures) { pthread_mutex_init(&failures->lock, NULL); }

void adf_failures_destroy(adf_failures *failures) { pthread_mutex_destroy(&failures->lock); }

void adf_failures_clear(adf_failures *failures) {
  if (failures->shown == AD_OK) return;
  failures->shown = AD_OK;
  for (int status = 0; status < ADF_STATUSES; status++) failures->first_cause[status][0] = '\0';
}

ad_status adf_fail(ad_tape *tape, ad_status status, const char *format, ...) {
  if (!is_status(status)) status = AD_ERROR_CALLBACK;
  if (!tape || status == AD_OK) return status;
  adf_failures *failures = &tape->failures;
  pthread_mutex_lock(&failures->lock);
  if (failures->first_cause[status][0] == '\0') {
    va_list arguments;
    va_start(arguments, format);
    adf_vformat(failures->first_cause[status], ADF_MESSAGE_BYTES, format, arguments);
    va_end(arguments);
  }
  if (failures->shown == AD_OK) failures->shown = status;
  pthread_mutex_unlock(&failures->lock);
  return status;
}

ad_status adf_note(ad_tape *tape, ad_status status) {
  return status == AD_OK ? AD_OK : adf_fail(tape, status, "%s", ad_status_message(status));
}

ad_status adf_show(ad_tape *tape, ad_status status) {
  status = adf_note(tape, status);
  if (tape && status != AD_OK) tape->failures.shown = status;
  return status;
}

bool adf_has_cause(ad_tape *tape, ad_status status) {
  pthread_mutex_lock(&tape->failures.lock);
  bool noted = tape->failures.first_cause[status][0] != '\0';
  pthread_mutex_unlock(&tape->failures.lock);
  return noted;
}

void adf_forget_cause(ad_tape *tape, ad_status status) {
  pthread_mutex_lock(&tape->failures.lock);
  tape->failures.first_cause[status][0] = '\0';
  pthread_mutex_unlock(&tape->failures.lock);
}

void adf_break(ad_tape *tape, ad_status status) {
  if (tape) adf_keep_first(&tape->broken, adf_note(tape, status));
}

const char *ad_tape_message(const ad_tape *tape) {
  if (!tape) return "the tape is a null pointer; check the result of ad_tape_create";
  return tape->failures.first_cause[tape->failures.shown];
}
