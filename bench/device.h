/* A user's own memory on the first GPU, through NVIDIA's driver, which is found at run time. Call
 * these only once a tape has opened the cuda executor. Each exits if the driver fails. */
#ifndef ADFOLD_BENCH_DEVICE_H
#define ADFOLD_BENCH_DEVICE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A copy of the host's bytes, or uninitialised memory if `host` is null. */
void *device_create(const void *host, size_t bytes);
void device_free(void *buffer); /* null is ignored */

/* These are on the default stream, and wait for it. */
void device_write(void *buffer, const void *host, size_t bytes);
void device_read(void *host, const void *buffer, size_t bytes);
void device_wait(void *stream);

void *device_stream_create(void);
void device_stream_destroy(void *stream);

/* Calls a function when the stream has got this far. The stream stands still meanwhile. */
void device_stream_call(void *stream, void (*function)(void *), void *data);

#ifdef __cplusplus
}
#endif

#endif
