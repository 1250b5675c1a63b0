/* See cells.h. */
#include "trace/cells.h"

#include <string.h>

#include "arrays/arrays.h"
#include "tape/base/mix.h"
#include "trace/indices.h"
#include "trace/paths.h"

/* A strip serves the accesses within its core, and a pointer to one of those cells reaches so far
 * before and after it. A row that is not too long is one core. A sentinel at each end catches a
 * pointer that runs on, and the slack after the last strip takes its writes. */
enum {
  CORE_BEFORE = 8,
  CORE_AFTER = 16,
  REACH_BEFORE = 8,
  REACH_AFTER = 64,
  LONGEST_ROW = 1024,
  BLOCK_CELLS = 2048,
  SLACK_CELLS = 3000
};

/* The ids of a strip's cells, for one version of its array. */
typedef struct adf_sheet {
  struct adf_sheet *next;
  struct adf_strip *strip;
  int version;
  uint64_t first;
} sheet;

typedef struct adf_strip {
  struct adf_strip *next; /* of the same row */
  adf_symbol *row;
  int64_t first, core_begin, core_end; /* offsets from the row's last index */
  int count;
  bool is_map, is_open;
  void *cells;
  sheet *sheets, *current;
} strip;

static void describe_array(adf_tracer *t, adf_traced_array *array, int count) {
  adf_tracing = NULL;
  adf_visit visit = adf_enter(t->tape, t->name);
  const adf_data *data = visit.workspace ? adf_any_data_of(visit.workspace, array->handle) : NULL;
  if (data && array->is_map != (data->type != ADF_FLOAT64))
    adf_refuse(visit.workspace, AD_ERROR_ARGUMENT,
               array->is_map ? "a view of integers is of an array of numbers; make an index map"
                             : "a view of reals is of an index map; give it an integer type");
  if (data && count != data->shape.rank) adf_refuse_rank(visit.workspace, count, data->shape.rank);
  ad_status status = adf_leave(&visit);
  adf_tracing = &adf_tracer_hooks;

  /* The tracing goes on, to find the arrays that must carry the error. */
  if (t->failure == AD_OK) t->failure = status;
  array->shape = (ad_shape){.rank = count < 0 || count > AD_MAX_RANK ? 0 : count};
  if (status != AD_OK || !data) return;
  array->shape = data->shape;
  array->is_active = data->mode.id != 0;
  array->identity = data->map;
  array->bounds = data->bounds;
  array->steps = data->steps;
  array->value_count = data->few_value_count;
  array->values = data->few_values;
}

/* -1 gives the tracing up. */
static int slot_of(adf_tracer *t, ad_array handle, bool is_map, int count) {
  for (size_t k = t->arrays.count; k-- > 0;) {
    const adf_traced_array *array = &t->arrays.at[k];
    if (array->handle.id == handle.id && array->is_map == is_map && array->shape.rank == count)
      return (int)k;
  }
  if (handle.id == 0) adf_abandon(t, "a path uses a view that has no array; give it one");
  if (t->arrays.count == ADF_MOST_TRACED_ARRAYS)
    adf_abandon(t, "the body uses over %d arrays; split it", ADF_MOST_TRACED_ARRAYS);
  if (t->is_abandoned) return -1;
  ADF_APPEND(t, t->arrays, (adf_traced_array){.handle = handle, .is_map = is_map});
  describe_array(t, &t->arrays.at[t->arrays.count - 1], count);
  return (int)t->arrays.count - 1;
}

static size_t cell_size(bool is_map) { return is_map ? sizeof(ad_index) : sizeof(ad_real); }

static void *take_cells(adf_tracer *t, bool is_map, int count) {
  size_t bytes = (size_t)count * cell_size(is_map);
  if (!t->cells || bytes > (size_t)(t->cells_end - t->cells)) {
    t->cells = adf_tracer_take(t, (BLOCK_CELLS + SLACK_CELLS) * sizeof(ad_real));
    t->cells_end = t->cells + BLOCK_CELLS * sizeof(ad_real);
  }
  return (t->cells += bytes) - bytes;
}

static void set_cell(void *cells, bool is_map, int k, uint64_t id) {
  if (is_map)
    ((ad_index *)cells)[k] = (ad_index){0, id};
  else
    ((ad_real *)cells)[k] = (ad_real){NAN, 1, id};
}

/* Makes a strip's cells stand for the current version of its array. */
static void fill(adf_tracer *t, strip *s) {
  int version = t->versions[s->row->detail];
  if (s->current && s->current->version == version) return;
  sheet *found = s->sheets;
  while (found && found->version != version) found = found->next;
  if (!found) {
    found = adf_tracer_take(t, sizeof *found);
    *found = (sheet){s->sheets, s, version, t->sheets.count * ADF_SHEET_PAGE};
    s->sheets = found;
    for (int k = 0; k < s->count; k += ADF_SHEET_PAGE) ADF_APPEND(t, t->sheets, found);
  }
  s->current = found;
  const uint64_t first = adf_tracer_id(t, found->first, true),
                 step = (uint64_t)2 * AD_DETAIL_ID_STEP;
  for (int k = 0, count = s->count; k < count; k++)
    set_cell(s->cells, s->is_map, k, first + step * (uint64_t)k);
  adf_charge(t, s->count / 8);
}

static strip *strip_with(adf_tracer *t, adf_symbol *row, int64_t offset) {
  strip **link = &row->strip;
  while (*link && (offset < (*link)->core_begin || offset >= (*link)->core_end))
    link = &(*link)->next, t->work++;
  if (*link) return *link;
  const adf_traced_array *array = &t->arrays.at[row->detail];
  int last = row->count - 1;
  int64_t length = last < 0 ? 1 : array->shape.extents[last];
  bool is_whole_row = last < 0 || (adf_is_number_symbol(row->operands[last]) &&
                                   length <= LONGEST_ROW && offset >= 0 && offset < length);
  strip made = {.row = row,
                .core_begin = is_whole_row ? 0 : offset - CORE_BEFORE,
                .core_end = is_whole_row ? length : offset + CORE_AFTER,
                .is_map = array->is_map};
  made.first = made.core_begin - (is_whole_row ? 0 : REACH_BEFORE) - 1;
  made.count = (int)(made.core_end + (is_whole_row ? 0 : REACH_AFTER) + 1 - made.first);
  made.cells = take_cells(t, made.is_map, made.count);
  strip *s = adf_tracer_take(t, sizeof *s);
  *s = made;
  return *link = s;
}

/* A pointer into one strip can reach an element that has its own cell in another. */
static void settle(adf_symbol *read, strip *s) {
  read->has_twin |= read->strip && read->strip != s;
  read->strip = s;
}

static void note_access(adf_tracer *t, adf_symbol *read) {
  if (read->noted_in == t->epoch || adf_is_index_symbol(read)) return;
  read->noted_in = t->epoch;
  adf_add_effect(t, ADF_EFFECT_ACCESS, read, NULL);
}

static adf_symbol *read_at(adf_tracer *t, const sheet *ids, int k) {
  strip *s = ids->strip;
  if (k == 0 || k >= s->count - 1) {
    adf_abandon(t,
                "a pointer to an element runs on for more than %d, or past its row; hand the "
                "function a subview",
                REACH_AFTER);
    adf_leave_body(t);
  }
  adf_symbol *indices[AD_MAX_RANK];
  int rank = s->row->count;
  for (int d = 0; d < rank; d++)
    indices[d] =
        adf_shifted_symbol(t, s->row->operands[d], d == rank - 1 ? (double)(s->first + k) : 0);
  adf_symbol *read = adf_intern(t, ADF_SYMBOL_READ, s->row->detail, ids->version, rank, indices);
  settle(read, s);
  if (read->accessed_in == t->run) return read;
  /* It was reached through a neighbour's pointer. */
  if (ids->version != t->versions[read->detail])
    adf_abandon(t,
                "an element that was read through a pointer is used after a nested loop has "
                "written its array; read it through the view");
  note_access(t, read);
  return read;
}

adf_symbol *adf_read_of_cell(adf_tracer *t, uint64_t number) {
  if (number / ADF_SHEET_PAGE >= t->sheets.count) return NULL;
  const sheet *ids = t->sheets.at[number / ADF_SHEET_PAGE];
  return read_at(t, ids, (int)(number - ids->first));
}

/* An earlier access of this path's that is to the same element, or else `read` itself. */
static adf_symbol *resolve_alias(adf_tracer *t, adf_symbol *read) {
  size_t end = t->effects.count;
  for (size_t k = t->scope->first_effect; k < end && read->noted_in != t->epoch; k++) {
    const adf_effect earlier = t->effects.at[k];
    if (earlier.kind != ADF_EFFECT_ACCESS || earlier.site->detail != read->detail ||
        earlier.stage != t->stage || earlier.axis != t->scope->axis)
      continue;
    if (earlier.site == read) break;
    if (adf_decide(t, adf_same_element(t, earlier.site, read), t->where)) return earlier.site;
  }
  return read;
}

/* What a body gets once nothing is recorded. */
static void *idle_cell(adf_tracer *t, bool is_map) {
  void **cells = &t->idle_cells[is_map];
  if (!*cells) {
    *cells = take_cells(t, is_map, CORE_BEFORE + LONGEST_ROW);
    for (int k = 0; k < CORE_BEFORE + LONGEST_ROW; k++)
      set_cell(*cells, is_map, k, adf_real_of_symbol(t, t->unknown).id);
  }
  set_cell(*cells, is_map, CORE_BEFORE, adf_real_of_symbol(t, t->unknown).id);
  return (char *)*cells + CORE_BEFORE * cell_size(is_map);
}

/* Null if the tracing is given up, or the indices are too many. */
static adf_symbol *read_of_access(adf_tracer *t, ad_array array, bool is_map, int count,
                                  const ad_index *indices) {
  bool are_listed = count >= 0 && count <= AD_MAX_RANK && (count == 0 || indices);
  uint64_t hash = adf_digest_word(array.id, 2 * (uint64_t)count + is_map);
  for (int d = 0; d < count && are_listed; d++) hash = adf_hash_index(hash, indices[d]);
  const adf_call call = adf_begin_call(t, hash);
  adf_symbol *read = adf_recall(t, call), *place[AD_MAX_RANK];
  if (read) return read;
  int slot = slot_of(t, array, is_map, are_listed ? count : -1);
  if (slot < 0 || !are_listed) return NULL;
  for (int d = 0; d < count; d++) place[d] = adf_symbol_of_index(t, indices[d]);
  return adf_log_call(t, call,
                      adf_intern(t, ADF_SYMBOL_READ, slot, t->versions[slot], count, place));
}

/* The strip in which a read has its own cell, and the offset of its last index. */
static strip *home_of(adf_tracer *t, adf_symbol *read, int64_t *offset) {
  int last = read->count - 1;
  *offset = last < 0 ? 0 : (int64_t)adf_offset_of(read->operands[last]);
  if (read->accessed_in && !read->has_twin) return read->strip;
  adf_symbol *place[AD_MAX_RANK];
  for (int d = 0; d <= last; d++)
    place[d] = d < last ? read->operands[d] : adf_base_of(t, read->operands[d], &(double){0});
  strip *s =
      strip_with(t, adf_intern(t, ADF_SYMBOL_ROW, read->detail, 0, read->count, place), *offset);
  settle(read, s);
  return s;
}

static void follow_updates(adf_tracer *t, adf_symbol *read, const ad_real *cell) {
  adf_traced_array *array = &t->arrays.at[read->detail];
  bool goes_on = array->latest_epoch == t->epoch;
  if (goes_on && array->latest == read) return;
  if (goes_on) {
    array->latest->left_as = array->latest_cell->id;
    array->has_open_updates |= array->latest_cell->id == array->latest_found;
  }
  array->has_open_updates |= read->noted_in == t->epoch;
  read->left_as = 0;
  array->latest = read;
  array->latest_cell = cell;
  array->latest_found = cell->id;
  array->latest_epoch = t->epoch;
}

void *adf_cell(ad_array array, bool is_map, int count, const ad_index *indices) {
  adf_tracer *t = adf_current_tracer;
  adf_symbol *read = adf_is_idle(t) ? NULL : read_of_access(t, array, is_map, count, indices);
  if (read && t->arrays.at[read->detail].forks_on_aliases) read = resolve_alias(t, read);
  if (!read || adf_is_idle(t)) return idle_cell(t, is_map);
  int64_t offset;
  strip *s = home_of(t, read, &offset);
  fill(t, s);
  if (!s->is_open) ADF_APPEND(t, t->strips, s);
  s->is_open = true;
  void *cell = (char *)s->cells + (size_t)(offset - s->first) * cell_size(is_map);
  if (!is_map) follow_updates(t, read, cell);
  read->accessed_in = t->run;
  note_access(t, read);
  return cell;
}

/* The first cell from k on that has been written, or the count. Few are, so it looks at several at
 * a time. */
static int next_written(const adf_tracer *t, const strip *s, int k) {
  enum { GROUP = 8 };
  const uint64_t step = (uint64_t)2 * AD_DETAIL_ID_STEP;
  uint64_t id = adf_tracer_id(t, s->current->first + (uint64_t)k, true);
  const ad_index *indices = s->cells;
  const ad_real *reals = s->cells;
  const int count = s->count;
  if (s->is_map) {
    for (; k < count && ((indices[k].id ^ id) | (uint64_t)indices[k].offset) == 0; id += step) k++;
    return k;
  }
  for (uint64_t changes = 0; k + GROUP <= count; k += GROUP, id += GROUP * step) {
    for (int n = 0; n < GROUP; n++) changes |= reals[k + n].id ^ (id + step * (uint64_t)n);
    if (changes) break;
  }
  for (; k < count && reals[k].id == id; id += step) k++;
  return k;
}

static void collect_store(adf_tracer *t, strip *s, int k) {
  if (s->is_map) {
    adf_abandon(t,
                "the body writes to a view of integers, which no kernel can; keep such numbers "
                "in a view of reals, and read them with index(x)");
    return;
  }
  adf_symbol *value = adf_symbol_of_real(t, ((ad_real *)s->cells)[k]);
  adf_symbol *site = read_at(t, s->current, k);
  if (value == site) return;
  if (t->scope->is_function) adf_abandon(t, "a merged function writes to a view; return the value");
  adf_traced_array *array = &t->arrays.at[site->detail];
  array->is_stored = site->is_stored = true;
  array->has_open_updates |= site->accessed_in != t->run ||
                             (site->left_as && site->left_as != ((ad_real *)s->cells)[k].id);
  note_access(t, site);
  adf_add_effect(t, ADF_EFFECT_STORE, site, value);
}

static void collect_stores(adf_tracer *t, size_t first_strip) {
  for (size_t n = first_strip; n < t->strips.count && !t->is_abandoned; n++) {
    strip *s = t->strips.at[n];
    for (int k = next_written(t, s, 0); k < s->count; k = next_written(t, s, k + 1)) {
      if (!adf_is_idle(t)) collect_store(t, s, k);
      set_cell(s->cells, s->is_map, k, adf_tracer_id(t, s->current->first + (uint64_t)k, true));
    }
    adf_charge(t, s->count / 32);
  }
}

static uint64_t hash_of_cells(const adf_tracer *t, size_t strip_count) {
  uint64_t hash = 0;
  for (size_t n = 0; n < strip_count; n++) {
    const strip *s = t->strips.at[n];
    for (int k = next_written(t, s, 0); k < s->count; k = next_written(t, s, k + 1)) {
      uint64_t words[3] = {0};
      memcpy(words, (char *)s->cells + (size_t)k * cell_size(s->is_map), cell_size(s->is_map));
      for (int w = 0; w < 3; w++) hash = adf_digest_word(hash + (uint64_t)k, words[w]);
    }
  }
  return hash;
}

static void refill(adf_tracer *t) {
  t->epoch++;
  for (size_t n = 0; n < t->strips.count; n++) fill(t, t->strips.at[n]);
}

void adf_begin_cells(adf_tracer *t, adf_cells_mark *mark) {
  t->epoch++;
  mark->strip_count = t->strips.count;
  mark->stage = t->stage;
  mark->contents = t->scope->is_function ? hash_of_cells(t, t->strips.count) : 0;
  memcpy(mark->versions, t->versions, sizeof t->versions);
}

/* The cells around a function hold the writes of its caller, which must stay. Around a loop they
 * have been flushed, so a write through a reference to one of them is the loop's own. */
void adf_end_cells(adf_tracer *t, const adf_cells_mark *mark) {
  bool is_function = t->scope->is_function;
  if (is_function && hash_of_cells(t, mark->strip_count) != mark->contents)
    adf_abandon(t, "a merged function writes to a view; return the value");
  collect_stores(t, is_function ? mark->strip_count : 0);
  while (t->strips.count > mark->strip_count) t->strips.at[--t->strips.count]->is_open = false;
  t->stage = mark->stage;
  memcpy(t->versions, mark->versions, sizeof t->versions);
  refill(t);
}

/* The body may still hold references to the elements that it has reached. */
static void carry_accesses(adf_tracer *t, int stage) {
  for (size_t k = t->scope->first_effect, end = t->effects.count; k < end && t->scope->axis; k++) {
    const adf_effect access = t->effects.at[k];
    if (access.kind != ADF_EFFECT_ACCESS || access.stage != stage || access.axis != t->scope->axis)
      continue;
    const adf_symbol *site = access.site;
    note_access(t, adf_intern(t, ADF_SYMBOL_READ, site->detail, t->versions[site->detail],
                              site->count, site->operands));
  }
}

static void leave_stage(adf_tracer *t, int stage) {
  if (t->stage >= ADF_MOST_STAGES)
    adf_abandon(t, "the body runs over %d nested loops; split it", ADF_MOST_STAGES / 2);
  refill(t);
  if (t->stage != stage) carry_accesses(t, stage);
}

void adf_advance_stage(adf_tracer *t, size_t first_effect) {
  const int stage = t->stage;
  for (size_t k = first_effect; k < t->effects.count; k++) {
    const adf_effect *store = &t->effects.at[k];
    if (store->kind != ADF_EFFECT_STORE) continue;
    uint8_t *version = &t->versions[store->site->detail];
    if (store->stage >= *version) *version = (uint8_t)(store->stage + 1);
    if (store->stage >= t->stage) t->stage = store->stage + 1;
  }
  leave_stage(t, stage);
}

/* An earlier loop over the same axis, whose points come before all of this one's. */
static bool has_sibling(const adf_tracer *t, const adf_symbol *axis) {
  for (size_t k = t->scope->first_effect; k < t->effects.count; k++) {
    const adf_effect *access = &t->effects.at[k];
    if (access->kind != ADF_EFFECT_ACCESS || access->stage != t->stage) continue;
    for (const adf_symbol *own = access->axis; own; own = adf_outer_axis(own))
      if (own == axis) return true;
  }
  return false;
}

void adf_flush_cells(adf_tracer *t, const adf_symbol *axis) {
  size_t first_effect = t->effects.count;
  collect_stores(t, 0);
  adf_advance_stage(t, first_effect);
  if (has_sibling(t, axis)) leave_stage(t, t->stage++);
}
