/* Checks the three kinds of partial reduction, and lays each out as groups. */
#include <adfold/groups.h>
#include <string.h>

#include "reducers/arrays/groups.h"

static ad_status finish(adf_call *call, ad_status status, const adf_groups *groups,
                        ad_real *results) {
  if (status == AD_OK)
    status = adf_reduce_groups(call, groups, results);
  else
    adf_call_refuse(call, status, groups->count, results);
  adf_call_end(call);
  return status;
}

/* The box with its kept axes first. */
typedef struct {
  int rank;
  int64_t extents[AD_MAX_RANK], strides[AD_MAX_RANK];
  bool moved;
} layout;

static ad_status lay_out(const adf_call *call, int rank, const int64_t *extents, int axis_count,
                         const int *axes, layout *box, adf_groups *groups) {
  if (axis_count < 0 || (axis_count > 0 && !axes))
    return adf_fail(call->tape, AD_ERROR_ARGUMENT,
                    "ad_reduce_axes: the list of %d axes is null, or its count is negative",
                    axis_count);
  bool reduced[AD_MAX_RANK] = {false};
  for (int k = 0; k < axis_count; k++) {
    if (axes[k] < 0 || axes[k] >= rank)
      return adf_fail(call->tape, AD_ERROR_RANGE,
                      "ad_reduce_axes: there is no axis %d in a box of rank %d; they count from 0",
                      axes[k], rank);
    if (reduced[axes[k]])
      return adf_fail(call->tape, AD_ERROR_ARGUMENT, "ad_reduce_axes: axis %d is listed twice",
                      axes[k]);
    reduced[axes[k]] = true;
  }
  *box = (layout){.rank = rank};
  groups->count = groups->length = 1;
  int next[2] = {rank - axis_count, rank};
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    int place = --next[reduced[axis]];
    box->extents[place] = extents[axis];
    box->strides[place] = stride;
    box->moved = box->moved || place != axis;
    stride *= extents[axis];
    *(reduced[axis] ? &groups->length : &groups->count) *= extents[axis];
  }
  return AD_OK;
}

static void list_places(const layout *box, int64_t begin, int64_t end, int64_t *order) {
  int64_t index[AD_MAX_RANK] = {0}, place = 0, rest = begin;
  for (int axis = box->rank - 1; axis >= 0; axis--) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the box has elements
    index[axis] = rest % box->extents[axis];
    rest /= box->extents[axis];
    place += index[axis] * box->strides[axis];
  }
  for (int64_t k = begin; k < end; k++) {
    order[k] = place;
    for (int axis = box->rank - 1; axis >= 0; axis--) {
      place += box->strides[axis];
      if (++index[axis] < box->extents[axis]) break;
      place -= box->extents[axis] * box->strides[axis];
      index[axis] = 0;
    }
  }
}

static ad_status order_by_axes(adf_call *call, const layout *box, adf_groups *groups) {
  int64_t count = call->count;
  groups->terms = (adf_terms){call->x, NULL, call->reducer.width};
  if (!box->moved || count == 0) return AD_OK;
  int64_t *order = adf_call_take(call, count, sizeof *order);
  if (!order) return adf_note(call->tape, AD_ERROR_MEMORY);
  int threads = adf_threads(call->tape, count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int part = 0; part < threads; part++)
    list_places(box, count * part / threads, count * (part + 1) / threads, order);
  groups->terms.order = order;
  return AD_OK;
}

ad_status ad_reduce_axes(const ad_reducer *reducer, int64_t count, const ad_real *x, int rank,
                         const int64_t *extents, int axis_count, const int *axes,
                         ad_real *results) {
  adf_call call;
  adf_groups groups = {0};
  layout box = {0};
  ad_status status = adf_call_begin(&call, "ad_reduce_axes", reducer, count, x);
  ad_status shape = adf_call_box(&call, rank, extents);
  if (shape == AD_OK) shape = lay_out(&call, rank, extents, axis_count, axes, &box, &groups);
  if (status == AD_OK) status = shape;
  if (status == AD_OK) status = adf_call_results(&call, groups.count, results);
  if (status == AD_OK) status = order_by_axes(&call, &box, &groups);
  return finish(&call, status, &groups, results);
}

static ad_status check_offsets(const adf_call *call, int64_t count, const int64_t *offsets) {
  if (!offsets)
    return adf_fail(call->tape, AD_ERROR_ARGUMENT, "ad_reduce_segments: the offsets are null");
  for (int64_t k = 0; k <= count; k++) {
    if (offsets[k] < 0 || offsets[k] > call->count)
      return adf_fail(call->tape, AD_ERROR_RANGE,
                      "ad_reduce_segments: offset %" PRId64 " is %" PRId64
                      ", outside an array of %" PRId64 " elements",
                      k, offsets[k], call->count);
    if (k > 0 && offsets[k] < offsets[k - 1])
      return adf_fail(call->tape, AD_ERROR_ARGUMENT,
                      "ad_reduce_segments: offset %" PRId64 " falls from %" PRId64 " to %" PRId64
                      "; make offsets from lengths with ad_prefix_sums_int64",
                      k, offsets[k - 1], offsets[k]);
  }
  return AD_OK;
}

ad_status ad_reduce_segments(const ad_reducer *reducer, int64_t count, const ad_real *x,
                             int64_t segment_count, const int64_t *offsets, ad_real *results) {
  adf_call call;
  adf_groups groups = {.count = segment_count, .offsets = offsets};
  ad_status status = adf_call_begin(&call, "ad_reduce_segments", reducer, count, x);
  if (status == AD_OK) status = adf_call_results(&call, segment_count, results);
  if (status == AD_OK) status = check_offsets(&call, segment_count, offsets);
  if (status == AD_OK)
    groups.terms = adf_terms_from((adf_terms){call.x, NULL, call.reducer.width}, *offsets);
  return finish(&call, status, &groups, results);
}

/* A counting sort, which keeps the order within a bin however many parts there are. */
static ad_status order_by_bins(adf_call *call, const int64_t *bins, adf_groups *groups) {
  int64_t count = call->count, bin_count = groups->count, stray = count;
  if (count > 0 && !bins)
    return adf_fail(call->tape, AD_ERROR_ARGUMENT, "ad_reduce_by_index: the bins are null");
  int64_t row = bin_count + ADF_CACHE_LINE; /* keeps the parts' counters apart */
  int parts = adf_threads(call->tape, count / adf_greater(ADF_GRAIN, bin_count));
  int64_t *next = adf_call_take(call, parts * row, sizeof *next);
  int64_t *offsets = adf_call_take(call, bin_count + 1, sizeof *offsets);
  int64_t *order = adf_call_take(call, count, sizeof *order);
  if (!next || !offsets || !order) return adf_note(call->tape, AD_ERROR_MEMORY);

#pragma omp parallel for num_threads(parts) if (parts > 1) reduction(min : stray)
  for (int part = 0; part < parts; part++) {
    memset(next + part * row, 0, (size_t)bin_count * sizeof *next);
    for (int64_t k = count * part / parts, end = count * (part + 1) / parts; k < end; k++)
      if (bins[k] >= 0 && bins[k] < bin_count)
        next[part * row + bins[k]]++;
      else if (k < stray)
        stray = k;
  }
  if (stray < count)
    return adf_fail(call->tape, AD_ERROR_RANGE,
                    "ad_reduce_by_index: element %" PRId64 " goes to bin %" PRId64
                    ", but there are %" PRId64 " bins, which count from 0",
                    stray, bins[stray], bin_count);

  int64_t total = offsets[0] = 0;
  for (int64_t bin = 0; bin < bin_count; offsets[++bin] = total)
    for (int part = 0; part < parts; part++) {
      int64_t members = next[part * row + bin];
      next[part * row + bin] = total;
      total += members;
    }
#pragma omp parallel for num_threads(parts) if (parts > 1)
  for (int part = 0; part < parts; part++)
    for (int64_t k = count * part / parts, end = count * (part + 1) / parts; k < end; k++)
      order[next[part * row + bins[k]]++] = k;
  groups->offsets = offsets;
  groups->terms = (adf_terms){call->x, order, call->reducer.width};
  return AD_OK;
}

ad_status ad_reduce_by_index(const ad_reducer *reducer, int64_t count, const ad_real *x,
                             const int64_t *bins, int64_t bin_count, ad_real *results) {
  adf_call call;
  adf_groups groups = {.count = bin_count};
  ad_status status = adf_call_begin(&call, "ad_reduce_by_index", reducer, count, x);
  if (status == AD_OK) status = adf_call_results(&call, bin_count, results);
  if (status == AD_OK) status = order_by_bins(&call, bins, &groups);
  return finish(&call, status, &groups, results);
}
