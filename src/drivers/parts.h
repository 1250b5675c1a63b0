/* The bases and the slopes of buffers of directed values, as buffers of their own. */
#ifndef ADFOLD_DRIVERS_PARTS_H
#define ADFOLD_DRIVERS_PARTS_H

#include <adfold/checkpoint.h>

#include "tape/tape.h"

/* False for a buffer that is not sound, which is for its own call to refuse. */
bool adf_is_sound_buffer(ad_buffer buffer);

/* The tape, if any of the buffers is directed and all are sound, and else null. Scalars know their
 * own, so `tape` may be null. */
ad_tape *adf_directed_tape_of_buffers(ad_tape *tape, int64_t count, const ad_buffer *buffers);

/* A new buffer for one part of another. Bytes are their own bases, and have no slopes. Unless
 * `*status` is an error, a failure goes there; the result is then empty. */
typedef enum adf_part_kind { ADF_BASES, ADF_THE_SLOPES } adf_part_kind;
ad_buffer adf_part_of_buffer(ad_tape *tape, ad_buffer buffer, adf_part_kind kind,
                             ad_status *status);

/* A new buffer of directed values. */
ad_buffer adf_buffer_of_parts(ad_tape *tape, ad_buffer bases, ad_buffer slopes, ad_status *status);

/* Frees a buffer that those two made. The first releases its arrays too. */
void adf_release_buffer(ad_tape *tape, ad_buffer buffer);
void adf_free_buffer(ad_tape *tape, ad_buffer buffer);

/* Room for as many scalars or arrays as a buffer has. It is empty for bytes, and on failure. */
ad_buffer adf_buffer_like(ad_tape *tape, ad_buffer like, ad_status *status);

#endif
