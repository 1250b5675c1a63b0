/* Makes arrays of inputs, and writes their gradients. */
#include "tape/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tape/base/threads.h"
#include "tape/lane.h"
#include "tape/origins/origins.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* An array beyond this size would not stay in cache, so it is written without being read first. */
enum { CACHE_BYTES = 16 << 20 };

/* Inputs with consecutive indices, and where their adjoints go. */
typedef struct adf_outlet {
  struct adf_outlet *next;
  uint64_t first;
  int64_t count;
  double *gradient; /* null once it is found to overlap another buffer */
} outlet;

/* Stores 8 bytes past the cache. */
static inline void stream(void *to, const void *from) {
#ifdef __x86_64__
  long long bits;
  memcpy(&bits, from, sizeof bits);
  _mm_stream_si64(to, bits);
#else
  memcpy(to, from, sizeof(double));
#endif
}

static inline void end_streaming(void) {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

static void fill_inputs(const ad_tape *tape, int64_t count, const double *values, uint64_t first_id,
                        ad_real *x) {
  const uint64_t step = adf_is_error(first_id) ? 0 : AD_DETAIL_ID_STEP;
  const bool streaming = (size_t)count > CACHE_BYTES / sizeof *x;
  int threads = adf_threads(tape, count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int part = 0; part < threads; part++) {
    for (int64_t k = count * part / threads, end = count * (part + 1) / threads; k < end; k++) {
      const ad_real input = {values[k], 1, first_id + (uint64_t)k * step};
      if (streaming) {
        stream(&x[k].value, &input.value);
        stream(&x[k].scale, &input.scale);
        stream(&x[k].id, &input.id);
      } else {
        x[k] = input;
      }
    }
    if (streaming) end_streaming();
  }
}

/* Finds consecutive ids. A few come from the lane's block, and many get blocks of their own. */
static ad_status reserve(ad_tape *tape, uint64_t count, uint64_t *first_id) {
  adf_lane *lane = NULL;
  ad_status status = adf_lane_of_thread(tape, &lane);
  if (status == AD_OK && count < ADF_BLOCK_IDS) status = adf_lane_open_inputs(lane, count);
  if (status != AD_OK) return status;
  if (count < ADF_BLOCK_IDS) {
    *first_id = lane->front.next_input;
    lane->front.next_input += count * AD_DETAIL_ID_STEP;
    return AD_OK;
  }
  uint64_t first = 0;
  status = adf_blocks_reserve(tape, 0, &count, &first);
  *first_id = adf_variable_id(tape, first);
  return status;
}

static ad_status add_outlet(ad_tape *tape, outlet made) {
  adf_lane *lane = NULL;
  ad_status status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK) return status;
  if (lane->role == ADF_SCRATCH_LANE)
    return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                    "ad_inputs_with_gradient: call it before ad_parallel_reduce, not in the body");
  outlet *added = adf_lane_allocate(lane, 1, sizeof *added);
  if (!added) return adf_note(tape, AD_ERROR_MEMORY);
  pthread_mutex_lock(&tape->lock);
  made.next = tape->outlets;
  *added = made;
  tape->outlets = added;
  tape->overlaps_checked = false;
  pthread_mutex_unlock(&tape->lock);
  return AD_OK;
}

static ad_status make_inputs(const char *caller, ad_tape *tape, int64_t count, const double *values,
                             ad_real *x, double *gradient, bool with_gradient) {
  if (count < 0 || (count > 0 && (!values || !x || (with_gradient && !gradient))))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: a null pointer, or a negative count (%" PRId64 ")", caller, count);
  ad_status status = adf_check_open(tape, caller);
  if (count == 0) return status;
  uint64_t id = 0;
  if (status == AD_OK) status = reserve(tape, (uint64_t)count, &id);
  if (status == AD_OK && with_gradient)
    status = add_outlet(tape, (outlet){NULL, adf_index_of(tape, id), count, gradient});
  fill_inputs(tape, count, values, status == AD_OK ? id : adf_error_id(status), x);
  if (status == AD_OK && tape->trace) adf_trace_inputs(tape, count, x);
  for (int64_t k = 0; status != AD_OK && with_gradient && k < count; k++) gradient[k] = NAN;
  return status;
}

ad_status ad_inputs(ad_tape *tape, int64_t count, const double *values, ad_real *x) {
  return make_inputs("ad_inputs", tape, count, values, x, NULL, false);
}

ad_status ad_inputs_with_gradient(ad_tape *tape, int64_t count, const double *values, ad_real *x,
                                  double *gradient) {
  return make_inputs("ad_inputs_with_gradient", tape, count, values, x, gradient, true);
}

static void write_gradient(const ad_tape *tape, const outlet *o) {
  const double *adjoints = tape->adjoints + o->first;
  const bool streaming = (size_t)o->count > CACHE_BYTES / sizeof *adjoints;
  int threads = adf_threads(tape, o->count / (4 * ADF_GRAIN));
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int part = 0; part < threads; part++) {
    int64_t begin = o->count * part / threads, end = o->count * (part + 1) / threads;
    double *gradient = o->gradient;
    if (streaming) {
      for (int64_t k = begin; k < end; k++) stream(&gradient[k], &adjoints[k]);
      end_streaming();
    } else {
      memcpy(gradient + begin, adjoints + begin, (size_t)(end - begin) * sizeof *adjoints);
    }
  }
}

void adf_write_gradients(const ad_tape *tape) {
  for (const outlet *o = tape->outlets; o; o = o->next) {
    if (!o->gradient) continue;
    if (tape->swept) write_gradient(tape, o);
    for (int64_t k = 0; !tape->swept && k < o->count; k++) o->gradient[k] = NAN;
  }
}

size_t adf_list_outlets(ad_tape *tape, adf_user_buffer *buffers) {
  static const int64_t unit_stride = 1;
  size_t count = 0;
  for (outlet *o = tape->outlets; o; o = o->next) {
    if (o->gradient && buffers)
      buffers[count] = (adf_user_buffer){o->gradient, 1, &o->count, &unit_stride, &o->gradient};
    count += o->gradient != NULL;
  }
  return count;
}
