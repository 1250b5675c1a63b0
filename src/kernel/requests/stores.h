/* The stores of an ad_kernel, as it runs them. */
#ifndef ADFOLD_KERNEL_REQUESTS_STORES_H
#define ADFOLD_KERNEL_REQUESTS_STORES_H

#include "kernel/requests/folds.h"

enum { ADF_REQUIREMENT_BYTES = 200 };

/* A store; or with no array, a fold or a requirement. */
typedef struct adf_store_item {
  /* What the user gave. It is looked up again when the kernel runs, in case it has gone since. */
  ad_reducer reducer; /* its join is null for an assignment */
  double identity;    /* the reducer's, which need not outlast the call */
  ad_real value;      /* of a requirement, its condition */
  ad_real condition;  /* of a store */
  bool is_masked, is_requirement;
  ad_array array;
  int rank;
  ad_index indices[AD_MAX_RANK];
  ad_real *result;
  /* The width of a fold with a location, whose ranges are the indices. An item that is done already
   * follows for each value of its payload. */
  int located;
  int64_t *where;
  char text[ADF_REQUIREMENT_BYTES + 1];

  adf_node *term, *place;
  adf_node
      *mask; /* or null. It is true wherever the condition has a fault, which the term has too. */
  adf_node *handle;  /* the user's; the place may be in a private copy */
  adf_data *adopted; /* null, or the version that it would only copy */
  adf_axes axes;
  bool is_done;
  bool is_deferred; /* see staging.h */
} adf_store_item;

static inline bool adf_same_axes(const adf_axes *a, const adf_axes *b) {
  for (int d = 0; d < a->rank; d++)
    if (adf_find_axis(b, a->at[d]) == ADF_NONE) return false;
  return a->rank == b->rank;
}

/* Finds the nodes of what the user gave. */
void adf_resolve_item(adf_workspace *workspace, adf_store_item *item);

/* Gives the written arrays their new versions, and writes the folds' results. */
void adf_run_items(adf_workspace *workspace, int count, adf_store_item *items);

/* The item's place, in the current version of another handle. */
adf_node *adf_place_in(adf_workspace *workspace, const adf_store_item *item, adf_node *array);

/* True if each axis has an index that is a one-to-one function of it, so no two points share an
 * element. */
bool adf_has_an_index_for_each_axis(const adf_node *place, const adf_axes *axes);

/* Fails the call if the items, which all assign to one array, hit any element twice. */
void adf_check_assignments(adf_workspace *workspace, int count, adf_store_item *const *items);

/* Runs items that share their array, their axes and a reducer other than a sum, on `array`.
 * `ties` is null, or an array that counts the tied terms so far in each element, and is kept up:
 * the winners of a max, or the infinite terms of a logsumexp or a norm. */
void adf_scatter(adf_workspace *workspace, int count, adf_store_item *const *items, adf_node *array,
                 adf_node *ties);

#endif
