/* A recurrence over rows of very different lengths. Its steps run in order, with the rows side by
 * side, so each row costs as much as the longest. Here the rows are sorted into classes whose
 * lengths differ by a factor of 4 at most. Each class is a recurrence of its own, and its results
 * are copied into arrays that hold only the live points. */
#include "arrays/arrays.h"
#include "kernel/graph/indices.h"
#include "kernel/graph/substitution.h"
#include "kernel/requests/listing.h"
#include "kernel/requests/recurrence.h"

enum { CLASS_RATIO = 4 };

typedef struct {
  const adf_recurrence *whole;
  adf_axes outer; /* those on which the rows' bounds depend */
  adf_axes inner; /* the other parallel ones */
  adf_slots slots;
  int64_t row_count, *starts;
  int64_t *members, *numbers; /* room for a number for each row */
  adf_node *packed[AD_MAX_WIDTH];

  /* The class in hand. Its axes are its steps, its rows, and then the inner ones. */
  adf_recurrence part;
  adf_node *coordinates[ADF_MAX_AXES]; /* of its rows, along the outer axes */
} classes;

static adf_node *in_class(void *data, const adf_node *node, adf_node *const *operands) {
  const classes *c = data;
  adf_workspace *workspace = c->whole->workspace;
  if (node == c->whole->axes.at[0]) {
    adf_node *first = adf_clamped_node(workspace, operands[0], node->extent);
    return adf_clamped_node(
        workspace, ADF_UNCHECKED_NODE(workspace, add, first, c->part.axes.at[0]), node->extent - 1);
  }
  int outer = node->kind == ADF_NODE_AXIS ? adf_find_axis(&c->outer, node) : ADF_NONE;
  if (outer != ADF_NONE) return c->coordinates[outer];
  for (int k = 0; k < c->whole->width && node->kind == ADF_NODE_READ; k++)
    if (node == c->whole->previous[k]) return c->part.previous[k];
  return NULL;
}

static int64_t length_of(const classes *c, int64_t row) {
  return c->starts[row + 1] - c->starts[row];
}

static void begin_class(classes *c, int64_t count, int64_t longest) {
  adf_workspace *workspace = c->whole->workspace;
  adf_node *rows = adf_axis_node(workspace, count);
  for (int64_t d = c->outer.rank - 1, weight = 1; d >= 0; weight *= c->outer.at[d--]->extent) {
    int64_t extent = c->outer.at[d]->extent;
    for (int64_t k = 0; k < count; k++) c->numbers[k] = c->members[k] / weight % extent;
    c->coordinates[d] = adf_lookup_node(workspace, count, c->numbers, rows, extent);
  }
  for (int64_t k = 0; k < count; k++) c->numbers[k] = length_of(c, c->members[k]);
  adf_node *bounds[] = {adf_literal_node(workspace, 0),
                        adf_lookup_node(workspace, count, c->numbers, rows, longest + 1)};
  c->part = (adf_recurrence){.workspace = workspace,
                             .width = c->whole->width,
                             .direction = c->whole->direction,
                             .axes = {2, {adf_ragged_axis_node(workspace, longest, bounds), rows}}};
  if (workspace->status == AD_OK) adf_recurrence_begin(&c->part);
}

static void run_class(classes *c) {
  adf_workspace *workspace = c->whole->workspace;
  int width = c->whole->width;
  adf_node *roots[1 + 2 * AD_MAX_WIDTH + ADF_MAX_AXES] = {c->slots.place};
  adf_node **initial = roots + 1, **next = initial + width, **inner = next + width;
  for (int k = 0; k < width; k++) initial[k] = c->whole->initial[k], next[k] = c->whole->next[k];
  for (int d = 0; d < c->inner.rank; d++) inner[d] = c->inner.at[d];
  if (!adf_substitute(workspace, 1 + 2 * width + c->inner.rank, roots, in_class, c)) return;
  for (int k = 0; k < width; k++) c->part.initial[k] = initial[k], c->part.next[k] = next[k];
  for (int d = 0; d < c->inner.rank; d++) adf_add_axis(workspace, &c->part.axes, inner[d]);

  adf_write writes[AD_MAX_WIDTH];
  adf_run_padded_recurrence(&c->part);
  for (int k = 0; k < width; k++)
    writes[k] = (adf_write){.code = ADF_ASSIGN,
                            .value = c->part.after[k],
                            .place = adf_read_node(workspace, c->packed[k], roots, NULL)};
  adf_run(workspace, &(adf_request){.axes = c->part.axes, .write_count = width, .writes = writes});
}

static void run_classes(classes *c) {
  adf_workspace *workspace = c->whole->workspace;
  c->members = adf_workspace_take(workspace, (size_t)c->row_count, sizeof(int64_t[2]));
  if (!c->members) return;
  c->numbers = c->members + c->row_count;
  for (int64_t above = 0, most = CLASS_RATIO; above < c->whole->axes.at[0]->extent;
       above = most, most *= CLASS_RATIO) {
    int64_t count = 0, longest = 0;
    for (int64_t row = 0; row < c->row_count; row++) {
      int64_t length = length_of(c, row);
      if (length <= above || length > most) continue;
      c->members[count++] = row;
      if (length > longest) longest = length;
    }
    if (count > 0) begin_class(c, count, longest);
    if (count > 0 && workspace->status == AD_OK) run_class(c);
  }
  adf_workspace_give(workspace, c->members);
}

typedef struct {
  const adf_node *axis;
  adf_node *counter;
} move;

static adf_node *moved(void *data, const adf_node *node, adf_node *const *operands) {
  const move *m = data;
  (void)operands;
  return node == m->axis ? m->counter : NULL;
}

/* The values after the step at a counter where its row has that step, and else the initial ones. */
static void read_after(const classes *c, adf_node *counter, adf_node *first, adf_node *end,
                       adf_node **values) {
  adf_workspace *workspace = c->whole->workspace;
  adf_node *own = c->whole->axes.at[0], *place = c->slots.place;
  adf_node *has_step =
      adf_both_masks(workspace, ADF_UNCHECKED_NODE(workspace, less_equal, first, counter),
                     ADF_UNCHECKED_NODE(workspace, less, counter, end));
  move m = {own, adf_clamped_node(workspace, counter, own->extent - 1)};
  if (!adf_substitute(workspace, 1, &place, moved, &m)) return;
  for (int k = 0; k < c->whole->width; k++)
    values[k] =
        ADF_NODE(workspace, choose, has_step, adf_read_node(workspace, c->packed[k], &place, NULL),
                 c->whole->initial[k]);
}

static void read_results(const classes *c, adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  adf_node *own = r->axes.at[0];
  adf_node *first = adf_clamped_node(workspace, own->operands[0], own->extent);
  adf_node *end = adf_clamped_node(workspace, own->operands[1], own->extent);
  for (int k = 0; k < r->width; k++)
    r->after[k] = adf_read_node(workspace, c->packed[k], &c->slots.place, NULL);
  if (r->wants_before)
    read_after(c, adf_shifted_node(workspace, own, -r->direction), first, end, r->before);
  if (r->wants_last)
    read_after(c, r->direction == AD_DIRECTION_UP ? adf_shifted_node(workspace, end, -1) : first,
               first, end, r->last);
}

bool adf_run_ragged_recurrence(adf_recurrence *r) {
  adf_workspace *workspace = r->workspace;
  adf_node *own = r->axes.at[0];
  /* A trace reports a point by the user's own ranges. */
  if (own->count == 0 || workspace->tape->trace) return false;
  classes c = {.whole = r};
  adf_add_free_axes(workspace, &c.outer, own);
  c.outer.rank--; /* the newest is `own` itself */
  for (int d = 1; d < r->axes.rank; d++)
    if (adf_find_axis(&c.outer, r->axes.at[d]) == ADF_NONE)
      adf_add_axis(workspace, &c.inner, r->axes.at[d]);
  if (workspace->status != AD_OK || c.outer.rank == 0) return false;
  c.slots = adf_slots_along(workspace, &c.outer, own, &c.inner, &c.starts);
  if (c.slots.skips_padding) {
    c.row_count = adf_axes_points(workspace, &c.outer);
    adf_node *anchor = adf_recurrence_anchor(r);
    for (int k = 0; k < r->width; k++)
      c.packed[k] = adf_anchored_array(
          workspace, adf_filled_data(workspace, ad_shape(c.slots.count), 0), anchor, &r->axes);
    run_classes(&c);
    for (int k = 0; k < r->width; k++) adf_node_release(workspace, r->arrays[k]);
    read_results(&c, r);
  }
  adf_workspace_give(workspace, c.starts);
  return c.slots.skips_padding;
}
