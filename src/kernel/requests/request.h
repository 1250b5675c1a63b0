/* A request is the one way to run anything: a list of writes, each a store or a total, to be done
 * at every point of some axes. Folds, maps, stores and recurrences are all made of requests. */
#ifndef ADFOLD_KERNEL_REQUESTS_REQUEST_H
#define ADFOLD_KERNEL_REQUESTS_REQUEST_H

#include "kernel/graph/graph.h"

typedef struct adf_axes {
  int rank;
  adf_node *at[ADF_MAX_AXES];
} adf_axes;

/* The position of an axis, or ADF_NONE. */
int adf_find_axis(const adf_axes *axes, const adf_node *axis);

/* Fails the call if an expression depends on more ranges than a user may have. */
bool adf_check_ranges(adf_workspace *workspace, int count);

/* Appends an axis, unless it is there already. */
bool adf_add_axis(adf_workspace *workspace, adf_axes *axes, adf_node *axis);

/* Appends the axes that a node depends on, the oldest first. */
bool adf_add_free_axes(adf_workspace *workspace, adf_axes *axes, adf_node *node);

/* Puts the oldest first. */
void adf_sort_axes(adf_axes *axes);

/* Where all the axes are live. Null if none is ragged. */
adf_node *adf_axes_mask(adf_workspace *workspace, const adf_axes *axes);

/* The row-major position of a point among the axes. */
adf_node *adf_position_node(adf_workspace *workspace, const adf_axes *axes);

/* How many points the axes span, padding included. Too many fail the call, and give 0. */
int64_t adf_axes_points(adf_workspace *workspace, const adf_axes *axes);

/* The counters of the point at a position. */
void adf_point_at(const adf_axes *axes, int64_t position, int64_t *point);

/* The nodes that the roots are made of, operands first. Null roots are skipped. The caller gives
 * the list back. If `bounds_count`, a ragged axis is made of its bounds. */
adf_node **adf_nodes_under(adf_workspace *workspace, int root_count, adf_node *const *roots,
                           bool bounds_count, int32_t *count);

/* An anchor that goes stale when any array that the roots read is released or stored into, or when
 * `earlier`, which may be null, goes stale. It is null if nothing could make it so. */
adf_node *adf_anchor_node(adf_workspace *workspace, int root_count, adf_node *const *roots,
                          adf_node *earlier);

typedef struct adf_write {
  adf_code code; /* an effect. ADF_RAISE takes no derivative. */
  adf_node *value;
  adf_node *place;         /* for a store: a read of the element */
  adf_node *mask;          /* or null. It also masks the faults of the value and the place. */
  const char *requirement; /* null, or its text: see adf_requirement_write */
  adf_data *next;          /* null, or the new version, if a waiting kernel has published one */

  /* What a total came to. */
  ad_real result;
  int64_t position, winners;
} adf_write;

typedef struct adf_request {
  adf_axes axes;
  int write_count;
  adf_write *writes;
  adf_node *mask;       /* or null; ragged axes add their own */
  const int64_t *point; /* if not null, the one point to run at */
  /* If not 0, axis 0 runs in this direction, and reads of the written arrays see earlier steps. */
  int order;
  bool fills_padding;  /* ragged axes do not mask the writes */
  bool ignores_faults; /* the caller reports the faults itself */
  bool starts_at_zero; /* the unset arrays that it adds to stand for zeros; for plans on the host */
  bool is_undirected;  /* it runs on the bases of directed values, and leaves their slopes out */
  bool may_wait; /* the caller does not touch the new versions' buffers: see runtime/waiting.h */

  /* For a max whose result stays on a device: see extremes.h. */
  adf_kept kept;         /* gets the first write's total, which must have no derivative */
  adf_node *window[2];   /* or null: the mask is false unless axis 0 is in [first, last) */
  bool only_derivatives; /* the writes leave the values alone */
} adf_request;

/* Gives each written array a new version, and records the kernel if its mode is reverse. */
bool adf_run(adf_workspace *workspace, const adf_request *request);

/* A write that fails its request where a condition is 0. The axes are the condition's. */
adf_write adf_requirement_write(adf_workspace *workspace, const adf_axes *axes, adf_node *condition,
                                const char *text);

/* These fail the call, given the max that a request found: of its faults, or of such a write. */
void adf_report_fault(adf_workspace *workspace, const adf_request *request, adf_total fault);
void adf_report_requirement(adf_workspace *workspace, const adf_request *request,
                            const adf_write *write, adf_total failure);

/* A handle, as from adf_array_node, that goes stale with the anchor and the axes, if there are
 * any. */
adf_node *adf_anchored_array(adf_workspace *workspace, adf_data *data, adf_node *anchor,
                             const adf_axes *axes);

/* The same for a new array, whose elements are unset. */
adf_node *adf_temporary(adf_workspace *workspace, int rank, const int64_t *extents,
                        adf_node *anchor, const adf_axes *axes);

/* A new array of a value at every point of some axes, padding included. The anchor may be null. */
adf_node *adf_stored_array(adf_workspace *workspace, const adf_axes *axes, adf_node *value,
                           adf_node *anchor);

#endif
