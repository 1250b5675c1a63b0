/* See all_ranks.h. */
#include "drivers/check/all_ranks.h"

#include <math.h>
#include <stdlib.h>

#include "tape/team.h"

/* Gives every rank the others' parts of an array, which is null if there was no memory for it. That
 * is a sum, since adding -0 changes no number, not even the sign of a zero. */
static ad_status share(ad_tape *tape, ad_status status, int64_t count, double *numbers,
                       int64_t own_first, int64_t own_count) {
  for (int64_t k = 0; numbers && k < count; k++)
    if (k < own_first || k >= own_first + own_count) numbers[k] = -0.0;
  return tape->team->sum(tape->team, tape, numbers ? status : AD_ERROR_MEMORY, count, numbers);
}

/* A failed sum stays failed, so adf_all_ranks_end reports it. */
static double sum_of_ranks(int64_t n, const double *x, double *gradient, void *data) {
  const adf_all_ranks *all = data;
  const adf_subject *own = &all->own;
  double value =
      own->f(own->n, x + all->own_first, gradient ? gradient + all->own_first : NULL, own->data);
  if (gradient) share(all->tape, AD_OK, n, gradient, all->own_first, own->n);
  adf_team *team = all->tape->team;
  return team->sum(team, all->tape, AD_OK, 1, &value) == AD_OK ? value : (double)NAN;
}

static ad_status count_inputs(adf_all_ranks *all, ad_status status, int64_t *total) {
  int rank = all->tape->team->rank, size = all->tape->team->size;
  double *counts = calloc((size_t)size, sizeof *counts);
  if (counts) counts[rank] = (double)all->own.n;
  status = share(all->tape, status, size, counts, rank, 1);
  for (int other = 0; counts && status == AD_OK && other < size; other++) {
    if (other == rank) all->own_first = *total;
    *total += (int64_t)counts[other];
  }
  free(counts);
  return status;
}

ad_status adf_all_ranks_begin(adf_all_ranks *all, ad_tape *tape, adf_subject *subject) {
  *all = (adf_all_ranks){.tape = tape, .own = *subject};
  if (adf_team_size(tape) == 1) return AD_OK;
  ad_status status = AD_OK;
  if (!subject->f || subject->n < 0 || (subject->n > 0 && !subject->x))
    status = adf_fail(tape, AD_ERROR_ARGUMENT,
                      "ad_check_gradient: a null function, null inputs or a negative count");
  int64_t total = 0;
  status = count_inputs(all, status, &total);
  if (status != AD_OK) return status;

  all->x = calloc((size_t)total + 1, sizeof *all->x);
  for (int64_t k = 0; all->x && subject->x && k < subject->n; k++)
    all->x[all->own_first + k] = subject->x[k];
  status = share(tape, AD_OK, total, all->x, all->own_first, subject->n);
  if (status == AD_OK)
    *subject = (adf_subject){
        .f = sum_of_ranks, .data = all, .n = total, .x = all->x, .threads = subject->threads};
  return status;
}

ad_status adf_all_ranks_end(adf_all_ranks *all, ad_status status) {
  free(all->x);
  if (adf_team_size(all->tape) == 1) return AD_OK;
  return adf_agree(all->tape, ADF_AFTER_CHECK, status, NULL);
}
