/* Computes once what neighbouring points would each compute, such as the flux through the face
 * between them. The largest subexpressions that occur at several offsets (shifts.h) are stored by a
 * kernel of their own, and their nodes become reads. Every value keeps its bits. */
#include <stdlib.h>
#include <string.h>

#include "kernel/graph/indices.h"
#include "kernel/graph/substitution.h"
#include "kernel/rewrites/rewrites.h"
#include "kernel/rewrites/shifts.h"
#include "math/operations.h"
#include "tape/base/threads.h"

enum { FEWEST_POINTS = 1 << 14, WIDEST_SPAN = 8, MOST_KERNELS = 8, MOST_ARRAYS = 32 };

/* Work is counted in simple operations. An array and its adjoint cost as much as this. */
enum { WORK_OF_AN_ARRAY = 16, WORK_OF_A_DIVISION = 4, WORK_OF_A_FUNCTION = 12 };

/* Forms with the same layout are stored by one kernel. Both are measured from a form's first use.
 */
typedef struct {
  adf_offset low, high;
} layout;

typedef struct {
  int32_t any;   /* a node of this form */
  bool recurs;   /* at another offset */
  int32_t first; /* of its uses, that with the least offset; or ADF_NONE */
  layout reach;  /* of its uses */
} form;

typedef struct {
  adf_workspace *workspace;
  adf_shifts shifts;
  form *forms;
  adf_node **substitutes; /* by node */
  bool *is_use;           /* by node: its form recurs, but not that of some node that takes it */
  uint8_t *cones;         /* by node: scratch */
} sharer;

static bool are_equal(const adf_offset *a, const adf_offset *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

static bool precedes(const adf_offset *a, const adf_offset *b) {
  for (int d = 0; d < ADF_MOST_SHIFTED_AXES; d++)
    if (a->along[d] != b->along[d]) return a->along[d] < b->along[d];
  return false;
}

static bool recurs(const sharer *s, int32_t node) {
  int32_t own = s->shifts.shifted[node].form;
  return own != ADF_NONE && s->forms[own].recurs;
}

static void note_use(const sharer *s, const adf_node *node) {
  const adf_shifted *own = &s->shifts.shifted[node->term];
  if (!recurs(s, node->term) || node->kind != ADF_NODE_OPERATION || own->is_place ||
      own->axes != (1 << s->shifts.axes->rank) - 1)
    return;
  form *f = &s->forms[own->form];
  s->is_use[node->term] = true;
  if (f->first == ADF_NONE) f->reach = (layout){own->offset, own->offset};
  if (f->first == ADF_NONE || precedes(&own->offset, &s->shifts.shifted[f->first].offset))
    f->first = node->term;
  for (int d = 0; d < ADF_MOST_SHIFTED_AXES; d++) {
    f->reach.low.along[d] = adf_lesser(f->reach.low.along[d], own->offset.along[d]);
    f->reach.high.along[d] = adf_greater(f->reach.high.along[d], own->offset.along[d]);
  }
}

/* Leaves `first` only in the forms whose uses lie at several offsets, near each other. */
static void measure_from_first(const sharer *s, form *f) {
  bool is_near = !are_equal(&f->reach.low, &f->reach.high);
  for (int d = 0; d < ADF_MOST_SHIFTED_AXES; d++) {
    is_near &= f->reach.high.along[d] - f->reach.low.along[d] <= WIDEST_SPAN;
    f->reach.low.along[d] -= s->shifts.shifted[f->first].offset.along[d];
    f->reach.high.along[d] -= s->shifts.shifted[f->first].offset.along[d];
  }
  if (!is_near) f->first = ADF_NONE;
}

static void find_uses(const sharer *s, int root_count, adf_node *const *roots) {
  const adf_shifts *shifts = &s->shifts;
  for (int32_t k = 0; k < shifts->form_count; k++)
    s->forms[k] = (form){ADF_NONE, .first = ADF_NONE};
  for (int32_t k = 0; k < shifts->count; k++) {
    s->is_use[k] = false;
    s->substitutes[k] = NULL;
    if (shifts->shifted[k].form == ADF_NONE) continue;
    form *f = &s->forms[shifts->shifted[k].form];
    if (f->any == ADF_NONE) f->any = k;
    f->recurs |= !are_equal(&shifts->shifted[k].offset, &shifts->shifted[f->any].offset);
  }
  for (int k = 0; k < root_count; k++) note_use(s, roots[k]);
  for (int32_t k = 0; k < shifts->count; k++)
    for (int n = 0; n < shifts->nodes[k]->count && !recurs(s, k); n++)
      note_use(s, shifts->nodes[k]->operands[n]);
  for (form *f = s->forms; f < s->forms + shifts->form_count; f++)
    if (f->first != ADF_NONE) measure_from_first(s, f);
}

static bool has_layout(const form *f, const layout *wanted) {
  return f->first != ADF_NONE && are_equal(&f->reach.low, &wanted->low) &&
         are_equal(&f->reach.high, &wanted->high);
}

static int work_of(const sharer *s, const adf_node *node) {
  const adf_shifted *own = &s->shifts.shifted[node->term];
  if (node->kind != ADF_NODE_OPERATION || own->is_place || own->axes == 0) return 0;
  if (adf_is_transcendental(node->operation)) return WORK_OF_A_FUNCTION;
  bool divides = node->operation == AD_DETAIL_OP_div && node->operands[1]->kind != ADF_NODE_SCALAR;
  return divides || node->operation == AD_DETAIL_OP_sqrt ? WORK_OF_A_DIVISION : 1;
}

/* The work under the uses of a layout's forms that is not also under their first uses. */
static int64_t work_saved(const sharer *s, const layout *wanted) {
  enum { UNDER_A_USE = 1, UNDER_A_FIRST = 2 };
  int64_t saved = 0;
  memset(s->cones, 0, (size_t)s->shifts.count);
  for (int32_t k = s->shifts.count - 1; k >= 0; k--) {
    const adf_node *node = s->shifts.nodes[k];
    const form *f = s->is_use[k] ? &s->forms[s->shifts.shifted[k].form] : NULL;
    if (f && has_layout(f, wanted)) s->cones[k] |= f->first == k ? UNDER_A_FIRST : UNDER_A_USE;
    if (s->cones[k] == UNDER_A_USE) saved += work_of(s, node);
    for (int n = 0; n < node->count; n++) s->cones[node->operands[n]->term] |= s->cones[k];
  }
  return saved;
}

/* One kernel, which stores some forms. */
typedef struct {
  layout reach;
  int count;
  int32_t forms[MOST_ARRAYS];
  const adf_axes *old_axes;
  adf_node *places[ADF_MOST_SHIFTED_AXES]; /* for the old axes */
} stage;

static adf_node *on_new_axes(void *data, const adf_node *node, adf_node *const *operands) {
  (void)operands;
  const stage *g = data;
  int axis = node->kind == ADF_NODE_AXIS ? adf_find_axis(g->old_axes, node) : ADF_NONE;
  return axis == ADF_NONE ? NULL : g->places[axis];
}

/* An axis that is not periodic grows by the reach of the uses. Each index of each read then still
 * takes only values that it took in some use, so it stays in range. */
static bool store_forms(const sharer *s, stage *g, adf_node **arrays) {
  adf_workspace *workspace = s->workspace;
  adf_write writes[MOST_ARRAYS];
  adf_request request = {.axes = *g->old_axes, .write_count = g->count, .writes = writes};
  int64_t extents[ADF_MAX_AXES];
  for (int d = 0; d < request.axes.rank; d++) {
    int64_t low = g->reach.low.along[d], span = g->reach.high.along[d] - low;
    bool grows = span > 0 && !(s->shifts.periodic >> d & 1);
    extents[d] = request.axes.at[d]->extent + (grows ? span : 0);
    if (grows) request.axes.at[d] = adf_axis_node(workspace, extents[d]);
    g->places[d] = grows ? adf_shifted_node(workspace, request.axes.at[d], low) : NULL;
  }
  adf_node *values[MOST_ARRAYS];
  for (int k = 0; k < g->count; k++) values[k] = s->shifts.nodes[s->forms[g->forms[k]].first];
  if (!adf_substitute(workspace, g->count, values, on_new_axes, g)) return false;
  for (int k = 0; k < g->count; k++) {
    arrays[k] = adf_temporary(workspace, request.axes.rank, extents, NULL, NULL);
    writes[k] = (adf_write){.code = ADF_ASSIGN,
                            .value = values[k],
                            .place = adf_read_node(workspace, arrays[k], request.axes.at, NULL)};
  }
  return workspace->status == AD_OK && adf_run(workspace, &request);
}

static adf_node *read_for_use(const sharer *s, const stage *g, adf_node *array, int32_t use) {
  const adf_shifted *own = &s->shifts.shifted[use];
  const adf_offset *first = &s->shifts.shifted[s->forms[own->form].first].offset;
  adf_node *indices[ADF_MOST_SHIFTED_AXES];
  for (int d = 0; d < g->old_axes->rank; d++) {
    adf_node *axis = g->old_axes->at[d];
    bool wraps = s->shifts.periodic >> d & 1;
    int64_t distance = own->offset.along[d] - first->along[d] - (wraps ? 0 : g->reach.low.along[d]);
    indices[d] = adf_shifted_node(s->workspace, axis, distance);
    if (wraps) indices[d] = adf_wrap_node(s->workspace, indices[d], axis->extent);
  }
  return adf_read_node(s->workspace, array, indices, NULL);
}

static void run_stage(const sharer *s, stage *g) {
  adf_node *arrays[MOST_ARRAYS];
  if (!store_forms(s, g, arrays)) return;
  for (int32_t use = 0; use < s->shifts.count; use++)
    for (int k = 0; k < g->count && s->is_use[use]; k++)
      if (g->forms[k] == s->shifts.shifted[use].form)
        s->substitutes[use] = read_for_use(s, g, arrays[k], use);
}

/* Every choice is made before any kernel runs, since that overwrites the nodes' `term`. */
static int choose_stages(const sharer *s, stage *stages) {
  int count = 0, chosen = 0;
  for (int32_t k = 0; k < s->shifts.form_count; k++) {
    if (s->forms[k].first == ADF_NONE) continue;
    stage *g = stages;
    while (g < stages + count && !has_layout(&s->forms[k], &g->reach)) g++;
    if (g == stages + MOST_KERNELS) continue;
    if (g == stages + count)
      stages[count++] = (stage){.reach = s->forms[k].reach, .old_axes = s->shifts.axes};
    if (g->count < MOST_ARRAYS) g->forms[g->count] = k;
    g->count++;
  }
  for (const stage *g = stages; g < stages + count; g++)
    if (g->count <= MOST_ARRAYS &&
        adf_takes_rewrite(s->workspace,
                          work_saved(s, &g->reach) >= (int64_t)WORK_OF_AN_ARRAY * g->count))
      stages[chosen++] = *g;
  return chosen;
}

static int by_serial(const void *node, const void *listed) {
  uint64_t x = ((const adf_node *)node)->serial, y = (*(adf_node *const *)listed)->serial;
  return (x > y) - (x < y);
}

static adf_node *stored_form(void *data, const adf_node *node, adf_node *const *operands) {
  (void)operands;
  const sharer *s = data;
  adf_node **found =
      bsearch(node, s->shifts.nodes, (size_t)s->shifts.count, sizeof(adf_node *), by_serial);
  return found ? s->substitutes[found - s->shifts.nodes] : NULL;
}

static void share(sharer *s, int count, adf_node **values) {
  size_t nodes = (size_t)s->shifts.count, forms = (size_t)s->shifts.form_count;
  s->forms =
      adf_workspace_take(s->workspace, forms * sizeof(form) + nodes * (sizeof(adf_node *) + 2), 1);
  if (!s->forms) return;
  s->substitutes = (adf_node **)(s->forms + forms);
  s->is_use = (bool *)(s->substitutes + nodes);
  s->cones = (uint8_t *)(s->is_use + nodes);
  find_uses(s, count, values);
  stage stages[MOST_KERNELS];
  int stage_count = choose_stages(s, stages);
  for (int k = 0; k < stage_count; k++) run_stage(s, &stages[k]);
  if (stage_count > 0) adf_substitute(s->workspace, count, values, stored_form, s);
  adf_workspace_give(s->workspace, s->forms);
}

/* Which forms are equal may depend on the mode, and other reads may mean another order for a sum.
 * So a step that will be replayed is rewritten only if it has none. A trace would see the unused
 * corners. */
static bool may_share(adf_workspace *workspace, const adf_request *request) {
  if (workspace->status != AD_OK || request->axes.rank == 0 ||
      request->axes.rank > ADF_MOST_SHIFTED_AXES ||
      !adf_takes_rewrite(workspace, adf_axes_points(workspace, &request->axes) >= FEWEST_POINTS))
    return false;
  bool stores = false;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++) {
    if (w->value->fault ||
        (workspace->is_replayed && (w->code == ADF_ADD || w->code == ADF_TOTAL_SUM)))
      return false;
    stores |= w->place != NULL;
  }
  for (int d = 0; d < request->axes.rank; d++)
    if (request->axes.at[d]->count > 0 || request->axes.at[d]->extent == 0) return false;
  return stores;
}

void adf_share_shifts(adf_workspace *workspace, const adf_request *request) {
  if (!may_share(workspace, request)) return;
  adf_node **values =
      adf_workspace_take(workspace, (size_t)request->write_count, sizeof(adf_node *));
  if (!values) return;
  for (int k = 0; k < request->write_count; k++) values[k] = request->writes[k].value;
  sharer s = {.workspace = workspace};
  if (adf_find_shifts(workspace, &request->axes, request->write_count, values, &s.shifts))
    share(&s, request->write_count, values);
  for (int k = 0; k < request->write_count && workspace->status == AD_OK; k++)
    request->writes[k].value = values[k];
  adf_shifts_free(workspace, &s.shifts);
  adf_workspace_give(workspace, values);
}
