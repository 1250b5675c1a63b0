/* The public reductions: element by element, and of all the ranks' terms together. */
#include "mpi/reduce.h"

#include <adfold/operations.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "reducers/rules.h"

/* Ranks tell reducers apart by their names and widths. */
static int64_t mark_of(const ad_reducer *reducer) {
  uint32_t mark = (uint32_t)reducer->width * 2 + (reducer->detail != NULL);
  for (const char *letter = reducer->name; *letter; letter++) mark = mark * 131 + (uint8_t)*letter;
  return mark;
}

static bool take_reducer(adf_mpi_call *call, const ad_reducer *given, ad_reducer *reducer) {
  ad_status status = adf_core->check_reducer(call->tape, call->caller, given, reducer);
  adf_mpi_call_check(call, status);
  /* The rules give only first derivatives, so the join takes their place. */
  if (status == AD_OK && adf_core->has_directed(call->tape)) reducer->detail = NULL;
  if (status == AD_OK) call->signature.detail = mark_of(reducer);
  return status == AD_OK;
}

static int64_t count_elements(adf_mpi_call *call, const ad_reducer *reducer,
                              adf_mpi_values values) {
  if (values.count % reducer->width != 0)
    adf_mpi_call_stop(call, AD_ERROR_SHAPE,
                      "the reducer %s has width %d, and %" PRId64
                      " values are no whole number of elements",
                      reducer->name, reducer->width, values.count);
  return values.count / reducer->width;
}

/* A copy, to be freed, or null. */
static ad_real *as_scalars(adf_mpi_call *call, adf_mpi_values values) {
  ad_real *x = adf_mpi_call_allocate(call, values.count, sizeof *x);
  if (x) adf_mpi_copy_values(call, values, adf_mpi_scalars(values.count, x));
  return x;
}

static void join_elements(adf_mpi_call *call, const ad_reducer *reducer, adf_mpi_values terms,
                          const adf_mpi_values *results) {
  ad_real *x = as_scalars(call, terms);
  adf_mpi_values joined = adf_mpi_scalars(terms.count, x);
  for (int64_t k = 0; x && k < terms.count && reducer->join == AD_NORM2->join; k++)
    x[k] = ad_abs(x[k]); /* a lone rank joins nothing */
  adf_mpi_reduce_by_join(call, reducer, terms.count / reducer->width, x);
  adf_mpi_copy_values(call, joined, results ? *results : joined);
  free(x);
}

/* A rank may then compare its own term with a max or a min, to learn if it is the winner. */
static ad_status end_reduction(adf_mpi_call *call, const ad_reducer *reducer,
                               ad_mpi_buffer results) {
  ad_status status = adf_mpi_call_end(call, results);
  if (status != AD_OK || results.kind != AD_DETAIL_PART_SCALARS || adf_locator_sign(reducer) == 0)
    return status;
  for (int64_t k = 0; k < results.count; k++)
    results.scalars[k] = adf_core->as_extreme(results.scalars[k]);
  return AD_OK;
}

static ad_status reduce_elements(adf_mpi_call *call, const ad_reducer *given, ad_mpi_buffer from,
                                 const ad_mpi_buffer *to) {
  ad_mpi_buffer written = to ? *to : (ad_mpi_buffer){0};
  adf_mpi_values terms = adf_mpi_measure(call, from), results = adf_mpi_measure(call, written);
  if (to && results.count != terms.count)
    adf_mpi_call_stop(call, AD_ERROR_SHAPE,
                      "there are %" PRId64 " terms, and room for %" PRId64 " results", terms.count,
                      results.count);
  call->signature.count = terms.count;
  ad_reducer reducer;
  if (take_reducer(call, given, &reducer)) {
    int64_t elements = count_elements(call, &reducer, terms);
    if (reducer.detail)
      adf_mpi_reduce_by_rules(call, (adf_mpi_rank_terms){&reducer, terms, elements, 1}, to);
    else
      join_elements(call, &reducer, terms, to ? &results : NULL);
  }
  return end_reduction(call, given, written);
}

ad_status ad_mpi_allreduce(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                           ad_mpi_buffer terms, ad_mpi_buffer results) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_REDUCTION);
  return reduce_elements(&call, reducer, terms, &results);
}

/* This runs a whole allreduce, since every rank must learn the mode to know whether to record. */
ad_status ad_mpi_reduce(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                        ad_mpi_buffer terms, ad_mpi_buffer results, int root) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_REDUCTION_TO_ROOT);
  call.signature.root = root;
  adf_mpi_check_rank(&call, "root", root);
  bool is_root = call.channel && call.channel->rank == root;
  return reduce_elements(&call, reducer, terms, is_root ? &results : NULL);
}

ad_status ad_mpi_fold_buffer(ad_tape *tape, MPI_Comm comm, const ad_reducer *given,
                             ad_mpi_buffer buffer, ad_real *result) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, __func__, ADF_FOLD);
  ad_reducer reducer;
  if (!take_reducer(&call, given, &reducer))
    return adf_mpi_call_end(&call, ad_mpi_scalars(1, result));
  ad_mpi_buffer written = ad_mpi_scalars(reducer.width, result);
  adf_mpi_values terms = adf_mpi_measure(&call, buffer), results = adf_mpi_measure(&call, written);
  int64_t elements = count_elements(&call, &reducer, terms);
  if (reducer.detail) {
    adf_mpi_reduce_by_rules(&call, (adf_mpi_rank_terms){&reducer, terms, 1, 1}, &written);
  } else {
    ad_real *x = as_scalars(&call, terms), own[AD_MAX_WIDTH] = {0};
    if (x) ad_reduce_wide(given, elements, x, own);
    free(x);
    join_elements(&call, &reducer, adf_mpi_scalars(reducer.width, own), &results);
  }
  return end_reduction(&call, given, written);
}

/* A kernel's term, and the result of this rank's fold. */
typedef struct {
  ad_real term;
  int count;
  const ad_index *ranges;
  ad_real own;
} kernel_fold;

static double fold_ranks(adf_mpi_call *call, const ad_reducer *reducer, ad_real own, double repeats,
                         ad_real *result) {
  ad_mpi_buffer written = ad_mpi_scalars(1, result);
  call->signature.detail = mark_of(reducer);
  return adf_mpi_reduce_by_rules(
      call, (adf_mpi_rank_terms){reducer, adf_mpi_scalars(1, &own), 1, repeats}, &written);
}

static ad_real sum_of(const kernel_fold *fold, ad_real term) {
  return ad_fold_n(AD_SUM, term, fold->count, fold->ranges);
}

/* Reducing the ranks' own results is enough, unless ranks tie or the result is NaN. Then the
 * derivative depends on the single terms, and takes a second pass. All ranks get the same `ties`
 * and result, so all take that pass or none does. */
static ad_real fold_by_rules(adf_mpi_call *call, const ad_reducer *reducer,
                             const kernel_fold *fold) {
  const adf_rules *rules = reducer->detail;
  ad_real result = {0};
  double ties = fold_ranks(call, reducer, fold->own, 1, &result), top = result.value;
  if (rules->nan_spreads && isnan(top) && ties != 0) {
    fold_ranks(call, AD_SUM, sum_of(fold, ad_mul((double)NAN, fold->term)), 1, &result);
  } else if ((rules->selects || (rules->nan_spreads && isinf(top))) && isgreater(ties, 1)) {
    ad_real repeats = ad_constant(1);
    if (fold->own.value == top)
      repeats = sum_of(fold, ad_equal(ad_reduce(reducer, 1, &fold->term), top));
    if (adf_mpi_call_check(call, ad_real_status(repeats)))
      fold_ranks(call, reducer, fold->own, repeats.value, &result);
  }
  return result;
}

ad_real ad_mpi_fold_n(ad_tape *tape, MPI_Comm comm, const ad_reducer *given, ad_real term,
                      int count, const ad_index *ranges) {
  adf_mpi_call call = adf_mpi_call_on(tape, comm, "ad_mpi_fold", ADF_FOLD);
  ad_real result = {0};
  ad_reducer reducer;
  if (take_reducer(&call, given, &reducer) && reducer.width != 1)
    adf_mpi_call_stop(&call, AD_ERROR_SHAPE,
                      "the reducer %s has width %d; use ad_fold_wide, and then ad_mpi_allreduce",
                      reducer.name, reducer.width);
  if (call.failure == AD_OK) {
    kernel_fold fold = {term, count, ranges, ad_fold_n(given, term, count, ranges)};
    adf_mpi_values results = adf_mpi_scalars(1, &result);
    if (reducer.detail)
      result = fold_by_rules(&call, &reducer, &fold);
    else
      join_elements(&call, &reducer, adf_mpi_scalars(1, &fold.own), &results);
  }
  end_reduction(&call, given, ad_mpi_scalars(1, &result));
  return result;
}
