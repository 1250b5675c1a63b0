/* Names the user's comparisons that came out otherwise within a probe's steps. */
#ifndef ADFOLD_DRIVERS_CHECK_FLIPS_H
#define ADFOLD_DRIVERS_CHECK_FLIPS_H

#include "drivers/check/probe.h"

enum { ADF_RUNS_FOR_FLIPS = 3 };

/* Asks for that many more gradients, whatever it finds, so that MPI ranks stay in step. Appends any
 * names to the message. `gradient` is room for one. */
void adf_name_flips(adf_subject *subject, const adf_probe *probe, double *gradient, char *message,
                    size_t size);

#endif
