/* The shapes, lifetimes and buffers of arrays' versions. */
#ifndef ADFOLD_ARRAYS_DATA_H
#define ADFOLD_ARRAYS_DATA_H

#include "arrays/version.h"
#include "runtime/workspace.h"
#include "tape/mode.h"

#define ADF_MAX_ELEMENTS (INT64_C(1) << 40)

/* The same extents, row-major and on the host. */
ad_shape adf_dense(ad_shape shape);
bool adf_is_dense(const ad_shape *shape);

/* Fills a user's buffer with NaN, if its shape is sound and on the host. It needs no memory. */
void adf_spoil_on_host(ad_shape shape, double *buffer);

/* Copies between a dense buffer and one with the shape's strides, in ordinary memory. */
void adf_pack_strided(const ad_shape *shape, size_t element, void *dense, const void *strided);
void adf_unpack_strided(const ad_shape *shape, size_t element, void *strided, const void *dense);

/* Where the element at a row-major position lies in the user's buffers. */
int64_t adf_offset_in(const ad_shape *shape, int64_t position);

static inline int64_t adf_user_offset(const adf_data *data, int64_t position) {
  return adf_offset_in(&data->user_shape, position);
}

/* A dense constant with one reader, and no buffers yet. Null fails the call, as do all below. */
adf_data *adf_data_create(adf_workspace *workspace, ad_shape shape, adf_type type);

void adf_data_hold(adf_data *data);
void adf_data_drop(adf_data *data);
void adf_data_add_reader(adf_data *data);
void adf_data_drop_reader(adf_data *data);

static inline bool adf_is_directed_data(const adf_data *data) {
  return data->slopes || data->dependences;
}

/* True if the executor reads a borrowed array where it lies, and not from a copy. */
static inline bool adf_is_in_users_memory(const adf_data *data) {
  return data->lent && data->values == data->lent;
}

/* A new version may take over an old one's buffers if only the array's handle reads them. */
static inline bool adf_can_hand_on_buffers(const adf_data *old) {
  return old->readers == 1 && !old->lent && !old->history;
}

static inline adf_mode adf_taped_mode(const adf_workspace *workspace) {
  return (adf_mode){adf_variable_id(workspace->tape, 0), workspace->tape};
}

/* An uninitialised buffer of the executor's, for all of an array's elements. */
void *adf_buffer_create(const adf_data *data);
void adf_buffer_release(const adf_data *data, void *buffer);

/* True if the executor works in the memory where the user's buffers lie. */
static inline bool adf_reaches_user(const adf_data *data) {
  return data->workspace->engine.executor->on_host == (data->user_shape.memory == AD_MEMORY_HOST);
}

/* Fails the call unless a user's buffer, which may be null, lies where the data's
 * user_shape says. */
bool adf_check_memory(const adf_data *data, const void *buffer, const char *name);

/* The same for a user's values, which may be null only if there are none. */
bool adf_check_values(const adf_data *data, const void *values);

/* The dense shape of a user's destination for the data, in whichever memory that lies. */
ad_shape adf_destination_shape(const adf_data *data, const double *destination);

/* A new buffer, filled from the user's, which has the strides and the memory of `shape`. */
void *adf_buffer_upload(const adf_data *data, const ad_shape *shape, const void *host);

/* Copies a dense buffer to the user's, which has the strides and the memory of `shape`. */
bool adf_buffer_download(const adf_data *data, const ad_shape *shape, void *host,
                         const void *buffer);

/* Passes over dense buffers of doubles. The source of a copy has the strides of `shape`. */
bool adf_buffer_fill(const adf_data *data, double *buffer, double value);
bool adf_buffer_copy(const adf_data *data, double *buffer, const ad_shape *shape,
                     const double *source);
bool adf_buffer_add(const adf_data *data, double *buffer, const double *source);

/* Does the fill that an array may have put off. */
static inline bool adf_finish_fill(adf_data *data) {
  if (data->is_unfilled) data->is_unfilled = !adf_buffer_fill(data, data->values, data->filler);
  return !data->is_unfilled;
}

/* True if sparing some of an array's fill or copy is worth the trouble. */
static inline bool adf_spares_moves(const adf_data *data) {
  enum { FEWEST_ELEMENTS = 1 << 10 };
  return !data->workspace->tape->trace &&
         adf_rewrites(data->workspace->engine.rewriting, data->size >= FEWEST_ELEMENTS);
}

/* A new dense buffer, copied from one of the executor's that has the strides of `shape`. */
double *adf_buffer_clone(const adf_data *data, const ad_shape *shape, const double *source);

/* Fills a user's buffer, in either memory, with a number. */
bool adf_fill_user(const adf_data *data, const ad_shape *shape, double *buffer, double value);

/* A digest of a device's buffer that has the strides of `shape`. */
uint64_t adf_buffer_digest(const adf_data *data, const ad_shape *shape, const double *buffer);

#endif
