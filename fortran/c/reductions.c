/* Fortran's reductions and locations, as calls of the library's reducers. */
#include <adfold/external.h>
#include <adfold/groups.h>
#include <adfold/operations.h>
#include <stdio.h>
#include <stdlib.h>

#include "fortran/c/descriptors.h"

/* `dim` and `mask` may be null. `name` is the intrinsic's, for messages. */
AD_API void ad_fortran_reduce(const char *name, int reducer, const CFI_cdesc_t *array,
                              const int *dim, const CFI_cdesc_t *mask, ad_real *results);
AD_API void ad_fortran_locate(const char *name, int reducer, const CFI_cdesc_t *array,
                              const int *dim, const CFI_cdesc_t *mask, bool back, int *places);
AD_API ad_real ad_fortran_extreme(int reducer, int count, const ad_real *x);

/* An array as `after` planes of `along` rows of `before` elements. Each column is one group. */
typedef struct {
  int64_t before, along, after;
  adf_dense x, mask;
  ad_status status;
  char cause[160];
} grouping;

static bool is_dimension(const CFI_cdesc_t *array, int dim) {
  return dim >= 1 && dim <= array->rank;
}

static void refuse(grouping *g, ad_status status, const char *name, const char *cause) {
  g->status = status;
  snprintf(g->cause, sizeof g->cause, "%s: %s", name, cause);
}

/* A bad `dim` groups as the last does, which is how the caller has shaped the results. */
static void open_groups(grouping *g, const char *name, const CFI_cdesc_t *array, const int *dim,
                        const CFI_cdesc_t *mask) {
  g->before = g->along = g->after = 1;
  g->status = AD_OK;
  g->x = ad_fortran_gather(array);
  g->mask = mask ? ad_fortran_gather(mask) : (adf_dense){0};
  const int axis = dim && is_dimension(array, *dim) ? *dim - 1 : array->rank - 1;
  for (int d = 0; d < array->rank; d++)
    *(!dim || d == axis ? &g->along : d < axis ? &g->before : &g->after) *= adf_extent(array, d);

  if (!g->x.elements || (mask && !g->mask.elements))
    refuse(g, AD_ERROR_MEMORY, name, ADF_NO_COPY);
  else if (dim && !is_dimension(array, *dim))
    refuse(g, AD_ERROR_ARGUMENT, name, "dim must be from 1 to the array's rank");
  else if (mask && mask->rank > 0 && !adf_have_one_shape(array, mask))
    refuse(g, AD_ERROR_SHAPE, name, "the mask must be a scalar, or have the array's shape");
}

static void close_groups(const grouping *g) {
  ad_fortran_release(g->x);
  ad_fortran_release(g->mask);
}

/* The id of a value whose tape can take a message, or else 0. */
static uint64_t first_id(adf_dense x) {
  const ad_real *values = x.elements ? x.elements : x.array->base_addr;
  for (int64_t k = 0; k < (x.elements ? x.count : 1); k++)
    if (values[k].id != 0) return values[k].id;
  return 0;
}

static void fill_with_error(int64_t count, ad_real *results, uint64_t source, ad_status status,
                            const char *cause) {
  const ad_real error = ad_detail_make(NAN, 1.0, ad_detail_refuse_v2(source, status, cause));
  for (int64_t k = 0; k < count; k++) results[k] = error;
}

static bool is_chosen(const grouping *g, int64_t element) {
  if (!g->mask.elements) return true;
  if (g->mask.array->rank == 0) element = 0;
  if (g->mask.array->elem_len == 1) return ((const int8_t *)g->mask.elements)[element] != 0;
  return ((const int32_t *)g->mask.elements)[element] != 0;
}

/* Where a group's k-th element lies in the array. */
static int64_t element_of(const grouping *g, int64_t group, int64_t k) {
  return group % g->before + g->before * (k + g->along * (group / g->before));
}

/* Copies the elements that the mask chooses from a group, and returns their count. */
static int64_t pack_group(const grouping *g, int64_t group, bool backwards, ad_real *packed) {
  const ad_real *x = g->x.elements;
  const int64_t first = element_of(g, group, 0);
  int64_t count = 0;
  for (int64_t k = 0; k < g->along; k++) {
    const int64_t element = first + g->before * (backwards ? g->along - 1 - k : k);
    if (is_chosen(g, element)) packed[count++] = x[element];
  }
  return count;
}

/* Fortran's largest of nothing is the lowest finite number, where the library's is infinite. */
static ad_real result_for_nothing(const ad_reducer *reducer) {
  const double identity = *reducer->identity;
  return ad_constant(reducer == AD_MAX || reducer == AD_MIN ? copysign(DBL_MAX, identity)
                                                            : identity);
}

static bool reduce_masked(const grouping *g, const ad_reducer *reducer, ad_real *results) {
  const int64_t groups = g->before * g->after;
  ad_real *packed = malloc((size_t)g->x.count * sizeof *packed);
  int64_t *offsets = calloc((size_t)groups + 1, sizeof *offsets);
  const bool has_memory = packed && offsets;
  if (has_memory) {
    for (int64_t group = 0; group < groups; group++)
      offsets[group + 1] = offsets[group] + pack_group(g, group, false, packed + offsets[group]);
    ad_reduce_segments(reducer, offsets[groups], packed, groups, offsets, results);
    for (int64_t group = 0; group < groups; group++)
      if (offsets[group + 1] == offsets[group]) results[group] = result_for_nothing(reducer);
  }
  free(packed);
  free(offsets);
  return has_memory;
}

void ad_fortran_reduce(const char *name, int reducer_number, const CFI_cdesc_t *array,
                       const int *dim, const CFI_cdesc_t *mask, ad_real *results) {
  const ad_reducer *reducer = ad_fortran_reducer(reducer_number);
  grouping g;
  open_groups(&g, name, array, dim, mask);
  const int64_t groups = g.before * g.after;
  if (g.status == AD_OK) {
    if (g.x.count == 0)
      for (int64_t group = 0; group < groups; group++) results[group] = result_for_nothing(reducer);
    else if (!mask && groups == 1)
      *results = ad_reduce(reducer, g.x.count, g.x.elements);
    else if (!mask)
      ad_reduce_axes(reducer, g.x.count, g.x.elements, 3, (int64_t[]){g.after, g.along, g.before},
                     1, (int[]){1}, results);
    else if (!reduce_masked(&g, reducer, results))
      refuse(&g, AD_ERROR_MEMORY, name, ADF_NO_COPY);
  }
  if (g.status != AD_OK) fill_with_error(groups, results, first_id(g.x), g.status, g.cause);
  close_groups(&g);
}

/* The place of a group's winner, from 0, or -1. `packed` is null if the group is consecutive. */
static int64_t winner_of(const grouping *g, const ad_reducer *reducer, int64_t group, bool back,
                         ad_real *packed) {
  const ad_real *x = packed ? packed : (const ad_real *)g->x.elements + group * g->along;
  const int64_t count = packed ? pack_group(g, group, back, packed) : g->along;
  const ad_loc found = reducer == AD_MAX ? ad_maxloc(count, x) : ad_minloc(count, x);
  if (found.index < 0) (void)ad_value(found.value); /* which fails the tape of a kernel's nodes */
  if (found.index < 0 || !packed) return found.index;
  for (int64_t k = 0, seen = 0;; k++) {
    const int64_t place = back ? g->along - 1 - k : k;
    if (is_chosen(g, element_of(g, group, place)) && seen++ == found.index) return place;
  }
}

void ad_fortran_locate(const char *name, int reducer, const CFI_cdesc_t *array, const int *dim,
                       const CFI_cdesc_t *mask, bool back, int *places) {
  grouping g;
  open_groups(&g, name, array, dim, mask);
  const int64_t groups = g.before * g.after;
  for (int64_t k = 0; k < (dim ? groups : array->rank); k++) places[k] = 0;
  ad_real *packed = NULL;
  if (g.status == AD_OK && g.along > 0 && (mask || back || g.before > 1)) {
    packed = malloc((size_t)g.along * sizeof *packed);
    if (!packed) refuse(&g, AD_ERROR_MEMORY, name, ADF_NO_COPY);
  }
  for (int64_t group = 0; g.status == AD_OK && g.x.count > 0 && group < groups; group++) {
    int64_t place = winner_of(&g, ad_fortran_reducer(reducer), group, back, packed);
    if (dim) places[group] = (int)(place + 1);
    for (int d = 0; !dim && place >= 0 && d < array->rank; d++) {
      places[d] = (int)(place % array->dim[d].extent + 1);
      place /= array->dim[d].extent;
    }
  }
  if (g.status != AD_OK) ad_detail_refuse_decision_v2(first_id(g.x), g.status, g.cause);
  free(packed);
  close_groups(&g);
}

/* Only the reducer shares a tie evenly, and without one a chain of picks is quicker. */
ad_real ad_fortran_extreme(int reducer_number, int count, const ad_real *x) {
  const ad_reducer *reducer = ad_fortran_reducer(reducer_number);
  ad_real z = x[0];
  for (int k = 1; k < count; k++) {
    if (!islessgreater(z.value, x[k].value)) return ad_reduce(reducer, count, x);
    z = reducer == AD_MAX ? (ad_max)(z, x[k]) : (ad_min)(z, x[k]);
  }
  return z;
}
