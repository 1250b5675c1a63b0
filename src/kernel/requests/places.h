/* The elements that stores hit, as lists. With these, a few stores into a large array cost time and
 * memory for their own points, and not for the array's elements. */
#ifndef ADFOLD_KERNEL_REQUESTS_PLACES_H
#define ADFOLD_KERNEL_REQUESTS_PLACES_H

#include "kernel/requests/stores.h"

/* True if sorting so many points on the host is cheaper than passes over all the elements. */
static inline bool adf_are_worth_sorting(int64_t points, int64_t elements) {
  enum { FEWEST_ELEMENTS = 1024, ELEMENTS_FOR_A_POINT = 64 };
  return elements >= FEWEST_ELEMENTS && points <= elements / ELEMENTS_FOR_A_POINT;
}

/* How many points some items have together, padding included. */
int64_t adf_points_of_items(adf_workspace *workspace, int count, adf_store_item *const *items);

/* A new array with the row-major position of a place's element at each point of a request's axes.
 * It is -1 where the point is masked, or the place is out of range. */
adf_node *adf_positions_of(adf_workspace *workspace, const adf_request *request,
                           const adf_node *place);

typedef struct adf_hits {
  int64_t point_count, count;
  int64_t *points; /* the position that each point of each item hits, or -1 */
  int64_t *sorted; /* those that are not -1, in rising order. This shares the first's piece. */
} adf_hits;

/* The items store into one array. The caller gives `points` back. */
adf_hits adf_list_hits(adf_workspace *workspace, int count, adf_store_item *const *items);

/* The elements that some items hit, gathered into a small array. */
typedef struct adf_extract {
  adf_node *array;
  adf_axes along;                 /* the small array */
  adf_node *indices[AD_MAX_RANK]; /* of each of its elements, in the large one */
} adf_extract;

/* Turns the items' places into those of an extract of `array`. */
adf_extract adf_extract_elements(adf_workspace *workspace, int count, adf_store_item *const *items,
                                 adf_node *array);

/* Assigns an extract's elements to those that they came from. */
void adf_return_elements(adf_workspace *workspace, const adf_extract *extract, adf_node *array);

#endif
