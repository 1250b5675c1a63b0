/* Arrays in a batch of directions (tape/batch/batch.h). A version's tangents or adjoints in one
 * direction are a plane: a dense buffer of the executor's. A version has a plane for each direction
 * of the batch, or none while they are all zero. False or null fails the call in hand. */
#ifndef ADFOLD_ARRAYS_PLANES_H
#define ADFOLD_ARRAYS_PLANES_H

#include "arrays/data.h"
#include "tape/batch/batch.h"

/* Gives a version planes if it has none, and then sets `*fresh`: the caller must write them all. */
bool adf_planes_begin(adf_data *data, int width, bool *fresh);

/* The planes, zeroed if they are new. */
double **adf_planes_of(adf_data *data, int width);

void adf_planes_free(adf_data *data);

/* Adds one version's planes to another's, which may be null, and frees the first. */
bool adf_planes_pass_on(adf_data *from, adf_data *to, int width);

/* Adds the host's numbers to the planes, or copies the planes out. Each direction's numbers are
 * dense, and start `stride` after the last one's. */
bool adf_planes_add(adf_data *data, int width, const double *numbers, int64_t stride);
bool adf_planes_read(const adf_data *data, int width, double *numbers, int64_t stride);

/* Going forward, planes last until their `last_reader`, an entry of the tape, has called this. */
static inline void adf_planes_leave(adf_data *data, const adf_entry *reader) {
  if (data->last_reader == reader) adf_planes_free(data);
}

/* The attachment's hook, which frees all planes. */
ad_status adf_planes_end(adf_attachment *attachment, ad_status status);

/* For the entries between an array, which is their data, and its scalars. */
extern const adf_batch_rules adf_rules_of_packing, adf_rules_of_unpacking;

#endif
