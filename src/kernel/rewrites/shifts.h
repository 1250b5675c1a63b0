/* Finds the subexpressions of a kernel that are shifts of each other, as the fluxes through a
 * cell's two faces are. This is common subexpression elimination up to a translation. Each node
 * gets a form and an offset, and two nodes of one form are the same function of the point plus
 * their offsets.
 *
 * Along an axis that some index wraps around, with the axis's own extent, offsets count modulo
 * that. */
#ifndef ADFOLD_KERNEL_REWRITES_SHIFTS_H
#define ADFOLD_KERNEL_REWRITES_SHIFTS_H

#include "kernel/requests/request.h"

enum { ADF_MOST_SHIFTED_AXES = 4 };

typedef struct adf_offset {
  int64_t along[ADF_MOST_SHIFTED_AXES];
} adf_offset;

typedef struct adf_shifted {
  int32_t form;  /* ADF_NONE if it may not be moved, as a gather or an unproven read may not */
  uint8_t axes;  /* a bit for each that it uses */
  bool is_place; /* it is an axis plus its offset */
  adf_offset offset;
} adf_shifted;

typedef struct adf_shifts {
  const adf_axes *axes;
  unsigned periodic; /* a bit for each axis */
  int32_t count, form_count;
  adf_node **nodes; /* under the roots, the oldest first. Each one's `term` is its place here. */
  adf_shifted *shifted; /* by node */
} adf_shifts;

/* False fails the call. Either way, the result must be freed. */
bool adf_find_shifts(adf_workspace *workspace, const adf_axes *axes, int root_count,
                     adf_node *const *roots, adf_shifts *shifts);
void adf_shifts_free(adf_workspace *workspace, const adf_shifts *shifts);

#endif
