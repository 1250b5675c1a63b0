/* A tape's messages. An error's id holds only its status, so the tape keeps the first cause of each
 * status, and a failed sweep shows the one that reached its output. */
#ifndef ADFOLD_TAPE_FAILURE_H
#define ADFOLD_TAPE_FAILURE_H

#include <adfold/tape.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tape/ids.h"

enum { ADF_MESSAGE_BYTES = 512 };

typedef struct adf_failures {
  pthread_mutex_t lock;
  _Atomic ad_status shown;
  char first_cause[ADF_STATUSES][ADF_MESSAGE_BYTES];
} adf_failures;

void adf_failures_init(adf_failures *failures);
void adf_failures_clear(adf_failures *failures);
void adf_failures_destroy(adf_failures *failures);

/* Notes a cause on a tape, which may be null, and returns the status. A number that is no status
 * becomes AD_ERROR_CALLBACK. */
ad_status adf_fail(ad_tape *tape, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* adf_fail with the status's usual text. AD_OK notes nothing. */
ad_status adf_note(ad_tape *tape, ad_status status);

/* adf_note, which also makes this status's cause the tape's message. */
ad_status adf_show(ad_tape *tape, ad_status status);

/* Whether a status has a cause yet, and the way to make room for a better one. */
bool adf_has_cause(ad_tape *tape, ad_status status);
void adf_forget_cause(ad_tape *tape, ad_status status);

/* Keeps the first of several threads' failures. */
static inline void adf_keep_first(_Atomic ad_status *first, ad_status status) {
  ad_status sound = AD_OK;
  if (status != AD_OK) atomic_compare_exchange_strong(first, &sound, status);
}

/* Fails every sweep until the next reset, for a fault that no value carries. AD_OK does nothing. */
void adf_break(ad_tape *tape, ad_status status);

#endif
