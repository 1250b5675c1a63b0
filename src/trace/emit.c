/* See emit.h. */
#include "trace/emit.h"

#include "math/operations.h"
#include "trace/indices.h"

void adf_prepare_to_emit(adf_tracer *t) {
  for (size_t k = 0; k < t->symbols.count; k++) {
    adf_symbol *s = t->symbols.at[k];
    if (s->parts || (s->kind != ADF_SYMBOL_FOLD && s->kind != ADF_SYMBOL_SCAN)) continue;
    int parts = s->kind == ADF_SYMBOL_FOLD ? t->reducers.at[s->detail].width : 2 * s->detail;
    s->parts = adf_tracer_take(t, (size_t)parts * sizeof(ad_real));
  }
  /* The step of a scan lists its symbols above those of the emission around it. */
  ADF_RESERVE(t, t->list, 2 * t->symbols.count);
  ADF_RESERVE(t, t->walk, t->symbols.count);
  t->list.count = 0;
}

static ad_index index_of(const adf_symbol *s) {
  return adf_is_number_symbol(s) ? (ad_index){(int64_t)s->number.value, 0} : s->emitted.index;
}

static ad_real real_of(const adf_symbol *s) {
  if (adf_is_number_symbol(s) || s->kind == ADF_SYMBOL_SCALAR) return s->number;
  return adf_is_index_symbol(s) ? ad_index_value(s->emitted.index) : s->emitted.real;
}

static int items_of(const adf_symbol *list, ad_real *items) {
  int count = 0;
  for (; list; list = adf_rest_of(list)) items[count++] = real_of(list->operands[0]);
  return count;
}

/* The last `count` ranges up to an axis. */
static void ranges_of(const adf_symbol *axis, int count, ad_index *ranges) {
  for (; count > 0; axis = adf_outer_axis(axis)) ranges[--count] = axis->emitted.index;
}

static void emit_read(const adf_tracer *t, adf_symbol *s) {
  const adf_traced_array *array = &t->arrays.at[s->detail];
  ad_array handle = s->is_from_snapshot ? array->snapshots[(int)s->number.value] : array->handle;
  ad_index indices[AD_MAX_RANK];
  for (int d = 0; d < s->count; d++) indices[d] = index_of(s->operands[d]);
  if (array->is_map)
    s->emitted.index = ad_lookup_n(handle, s->count, indices);
  else
    s->emitted.real = ad_at_n(handle, s->count, indices);
}

static ad_index linear_index(const adf_symbol *s) {
  ad_index atom = index_of(s->operands[0]);
  int64_t factor = (int64_t)s->number.value;
  if (s->count > 1 && factor == -1) return ad_index_sub(index_of(s->operands[1]), atom);
  if (factor != 1) atom = ad_index_mul(atom, factor);
  return s->count > 1 ? ad_index_add(index_of(s->operands[1]), atom) : atom;
}

static ad_index index_from_operands(const adf_tracer *t, const adf_symbol *s) {
  adf_symbol *const *x = s->operands;
  switch (s->kind) {
    case ADF_SYMBOL_AXIS:
      return ad_between(t->tape, index_of(x[0]), index_of(x[1]));
    case ADF_SYMBOL_SHIFT:
      return ad_shift(index_of(x[0]), (int64_t)s->number.value);
    case ADF_SYMBOL_LINEAR:
      return linear_index(s);
    case ADF_SYMBOL_INTEGER:
      return adf_function_of(s)(index_of(x[0]), index_of(x[1]));
    case ADF_SYMBOL_WHOLE:
      return ad_index_trunc(real_of(x[0]));
    default:
      return ad_index_select(real_of(x[0]), index_of(x[1]), index_of(x[2]));
  }
}

static ad_real real_from_operands(const adf_tracer *t, const adf_symbol *s) {
  if (s->kind == ADF_SYMBOL_RESULT) return s->operands[0]->parts[s->detail];
  if (s->kind == ADF_SYMBOL_PREVIOUS)
    return s->operands[0]->parts[s->operands[0]->detail + s->detail];
  ad_real x[AD_MAX_OPERANDS];
  for (int k = 0; k < s->count; k++) x[k] = real_of(s->operands[k]);
  if (s->kind == ADF_SYMBOL_PRIMITIVE) return ad_primitive_call(&t->primitives.at[s->detail], x);
  return adf_operation_at(s->detail)->apply(x);
}

static void emit_fold(const adf_tracer *t, const adf_symbol *s) {
  const adf_traced_reducer *reducer = &t->reducers.at[s->detail];
  ad_real terms[AD_MAX_WIDTH];
  ad_index ranges[AD_MAX_RANK];
  int rank = (int)s->number.value, width = items_of(s->operands[1], terms);
  ranges_of(s->operands[0], rank, ranges);
  if (reducer->is_located)
    ad_fold_loc_n(&reducer->reducer, width, terms, s->parts, NULL, rank, ranges);
  else
    ad_fold_wide_n(&reducer->reducer, terms, s->parts, rank, ranges);
}

static void emit_one(adf_tracer *t, adf_symbol *s);

typedef struct {
  adf_tracer *t;
  const adf_symbol *scan;
} scan_step;

// NOLINTNEXTLINE(misc-no-recursion): no scan's step holds another scan
static void emit_step(const ad_real *previous, ad_real *next, void *data) {
  const scan_step *step = data;
  adf_tracer *t = step->t;
  size_t first = t->list.count;
  t->visit++;
  adf_list_under(t, step->scan->operands[2], adf_uses_given);
  for (size_t k = first; k < t->list.count; k++) {
    adf_symbol *s = t->list.at[k];
    if (s->kind == ADF_SYMBOL_GIVEN)
      s->emitted.real = previous[s->detail];
    else
      emit_one(t, s);
  }
  t->list.count = first;
  items_of(step->scan->operands[2], next);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static void emit_one(adf_tracer *t, adf_symbol *s) {
  if (s->kind == ADF_SYMBOL_READ) {
    emit_read(t, s);
  } else if (s->kind == ADF_SYMBOL_FOLD) {
    emit_fold(t, s);
  } else if (s->kind == ADF_SYMBOL_SCAN) {
    ad_real first[AD_MAX_WIDTH];
    int width = items_of(s->operands[1], first);
    ad_recur_all(s->operands[0]->emitted.index, AD_DIRECTION_UP, width, first, emit_step,
                 s->parts + width, NULL, s->parts, &(scan_step){t, s});
  } else if (adf_is_index_symbol(s)) {
    s->emitted.index = index_from_operands(t, s);
  } else if (s->kind != ADF_SYMBOL_LIST) {
    s->emitted.real = real_from_operands(t, s);
  }
}

static bool is_due(const adf_symbol *s) {
  return !s->is_emitted && s->kind != ADF_SYMBOL_NUMBER && s->kind != ADF_SYMBOL_SCALAR;
}

/* What depends on a scan's previous values waits for its step. */
static void emit(adf_tracer *t, adf_symbol *root) {
  if (!is_due(root)) return;
  t->visit++;
  adf_list_under(t, root, is_due);
  for (size_t k = 0, count = t->list.count; k < count; k++) {
    adf_symbol *s = t->list.at[k];
    if (adf_uses_given(s)) continue;
    emit_one(t, s);
    s->is_emitted = true;
  }
  t->list.count = 0;
}

ad_real adf_emit_real(adf_tracer *t, adf_symbol *s) {
  emit(t, s);
  return real_of(s);
}

int adf_emit_place(adf_tracer *t, const adf_symbol *site, ad_index *indices) {
  for (int d = 0; d < site->count; d++) {
    emit(t, site->operands[d]);
    indices[d] = index_of(site->operands[d]);
  }
  return site->count;
}

int adf_emit_ranges(adf_tracer *t, adf_symbol *axis, ad_index *ranges) {
  emit(t, axis);
  ranges_of(axis, axis->detail + 1, ranges);
  return axis->detail + 1;
}

int adf_emit_list(adf_tracer *t, adf_symbol *list, ad_real *items) {
  emit(t, list);
  return items_of(list, items);
}

ad_real adf_emit_over(adf_tracer *t, adf_symbol *s, adf_symbol *axis, uint32_t known) {
  ad_index ranges[AD_MAX_RANK];
  int rank = adf_emit_ranges(t, axis, ranges), missing = 0;
  for (int d = 0; d < rank; d++)
    if (!((known | s->free) & adf_axis_bit(d))) ranges[missing++] = ranges[d];
  return ad_over_n(adf_emit_real(t, s), missing, ranges);
}

bool adf_node_holds_anywhere(adf_tracer *t, ad_real condition, adf_symbol *axis, int64_t *point) {
  ad_index ranges[AD_MAX_RANK];
  int rank = adf_emit_ranges(t, axis, ranges);
  ad_real most = ad_fold_n(AD_MAX, condition, rank, ranges);
  if (!adf_check_emitted(t, ad_real_status(most)) || !(most.value > 0)) return false;
  if (point) ad_fold_loc_n(AD_MAX, 1, &condition, &most, point, rank, ranges);
  return true;
}

bool adf_holds_anywhere(adf_tracer *t, adf_symbol *condition, adf_symbol *axis, int64_t *point) {
  return condition != t->zero &&
         adf_node_holds_anywhere(t, adf_emit_real(t, condition), axis, point);
}

bool adf_check_emitted(adf_tracer *t, ad_status status) {
  if (t->failure == AD_OK) t->failure = status;
  return t->failure == AD_OK;
}

/* Inner ranges first, since they go with the outer ones. */
void adf_release_emitted(adf_tracer *t) {
  for (size_t k = t->symbols.count; k-- > 0;) {
    const adf_symbol *s = t->symbols.at[k];
    if (s->kind == ADF_SYMBOL_AXIS && s->is_emitted && ad_detail_is_node(s->emitted.index.id))
      ad_index_release(s->emitted.index);
  }
}
