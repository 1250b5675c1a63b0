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

typedef adf_outlet outlet;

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

static inline void stream_real(ad_real *to, ad_real x) {
  stream(&to->value, &x.value);
  stream(&to->scale, &x.scale);
  stream(&to->id, &x.id);
}

static inline void end_streaming(void) {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

static void fill_part(int64_t begin, int64_t end, const double *values, uint64_t first_id,
                      ad_real *x, bool streaming) {
  const uint64_t step = adf_is_error(first_id) ? 0 : AD_DETAIL_ID_STEP;
  for (int64_t k = begin; k < end && !streaming; k++)
    x[k] = (ad_real){values[k], 1, first_id + (uint64_t)k * step};
  if (!streaming) return;
  for (int64_t k = begin; k < end; k++)
    stream_real(&x[k], (ad_real){values[k], 1, first_id + (uint64_t)k * step});
  end_streaming();
}

static void fill_inputs(const ad_tape *tape, int64_t count, const double *values, uint64_t first_id,
                        ad_real *x) {
  const bool streaming = (size_t)count > CACHE_BYTES / sizeof *x;
  int threads = adf_threads(tape, count / ADF_GRAIN);
  if (threads == 1) {
    fill_part(0, count, values, first_id, x, streaming);
    return;
  }
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; part++)
    fill_part(count * part / threads, count * (part + 1) / threads, values, first_id, x, streaming);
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
  return adf_lane_reserve_inputs(lane, &count, first_id);
}

static ad_status add_outlet(ad_tape *tape, outlet made) {
  adf_lane *lane = NULL;
  ad_status status = adf_lane_of_thread(tape, &lane);
  if (status != AD_OK) return status;
  if (lane->role == ADF_SCRATCH_LANE)
    return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                    "ad_inputs_with_gradient: call it before ad_parallel_reduce, not in the body");
  adf_outlets *outlets = &tape->outlets;
  outlet *added = atomic_exchange(&outlets->first_is_taken, true)
                      ? adf_lane_allocate(lane, 1, sizeof *added)
                      : &outlets->first;
  if (!added) return adf_note(tape, AD_ERROR_MEMORY);
  *added = made;
  added->next = atomic_exchange(&outlets->list, added);
  atomic_store_explicit(&tape->overlaps_checked, false, memory_order_relaxed);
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
    status = add_outlet(tape, (outlet){NULL, adf_index_of(tape, id), count, 1, gradient});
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

static void fill_pairs(int64_t begin, int64_t end, const double *values, const double *slopes,
                       uint64_t first_id, ad_real *x, bool streaming) {
  for (int64_t k = begin; k < end; k++) {
    const ad_real pair = {values[k], slopes[k], first_id + (uint64_t)k * 2 * AD_DETAIL_ID_STEP};
    if (streaming)
      stream_real(&x[k], pair);
    else
      x[k] = pair;
  }
  if (streaming) end_streaming();
}

/* A traced tape has no pairs, since it must see each operation on each part. */
static ad_status fill_records(ad_tape *tape, int64_t count, const double *values,
                              const double *slopes, uint64_t id, ad_real *x) {
  ad_status status = AD_OK;
  for (int64_t k = 0; k < count; k++, id += 2 * AD_DETAIL_ID_STEP) {
    const ad_real parts[] = {{values[k], 1, id}, {slopes[k], 1, id + AD_DETAIL_ID_STEP}};
    adf_trace_inputs(tape, 2, parts);
    x[k] = adf_join(tape, &(adf_pair){parts[0], parts[1], true});
    if (status == AD_OK) status = adf_error_status(x[k].id);
  }
  return status;
}

ad_status adf_directed_inputs(ad_tape *tape, int64_t count, const double *values,
                              const double *slopes, ad_real *x, double *product) {
  uint64_t id = 0;
  adf_direct_tape(tape);
  if (count == 0) return AD_OK;
  /* One id is spare, so that the first base can have an even index. */
  ad_status status = reserve(tape, 2 * (uint64_t)count + 1, &id);
  id += id & AD_DETAIL_ID_STEP;
  if (status == AD_OK && product)
    status = add_outlet(tape, (outlet){NULL, adf_index_of(tape, id), count, 2, product});
  if (status != AD_OK) {
    fill_inputs(tape, count, values, adf_error_id(status), x);
    return status;
  }
  if (tape->trace) return fill_records(tape, count, values, slopes, id, x);
  const int threads = adf_threads(tape, count / ADF_GRAIN);
  const bool streaming = (size_t)count > CACHE_BYTES / sizeof *x;
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int part = 0; part < threads; part++)
    fill_pairs(count * part / threads, count * (part + 1) / threads, values, slopes,
               adf_pair_of_base(id), x, streaming);
  return AD_OK;
}

static void write_part(int64_t begin, int64_t end, const double *adjoints, const outlet *o) {
  double *gradient = o->gradient;
  if (o->step != 1) {
    for (int64_t k = begin; k < end; k++) gradient[k] = adjoints[k * o->step];
  } else if ((size_t)o->count > CACHE_BYTES / sizeof *adjoints) {
    for (int64_t k = begin; k < end; k++) stream(&gradient[k], &adjoints[k]);
    end_streaming();
  } else {
    memcpy(gradient + begin, adjoints + begin, (size_t)(end - begin) * sizeof *adjoints);
  }
}

static void write_gradient(const ad_tape *tape, const outlet *o) {
  const double *adjoints = adf_kept_adjoint(tape, o->first);
  int threads = adf_threads(tape, o->count / (4 * ADF_GRAIN));
  if (threads == 1) {
    write_part(0, o->count, adjoints, o);
    return;
  }
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; part++)
    write_part(o->count * part / threads, o->count * (part + 1) / threads, adjoints, o);
}

void adf_write_gradients(const ad_tape *tape) {
  for (const outlet *o = tape->outlets.list; o; o = o->next) {
    if (!o->gradient) continue;
    if (tape->swept) write_gradient(tape, o);
    for (int64_t k = 0; !tape->swept && k < o->count; k++) o->gradient[k] = NAN;
  }
}

size_t adf_list_outlets(ad_tape *tape, adf_user_buffer *buffers) {
  static const int64_t unit_stride = 1;
  size_t count = 0;
  for (outlet *o = tape->outlets.list; o; o = o->next) {
    if (o->gradient && buffers)
      buffers[count] = (adf_user_buffer){o->gradient, 1, &o->count, &unit_stride, &o->gradient};
    count += o->gradient != NULL;
  }
  return count;
}
