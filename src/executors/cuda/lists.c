/* Makes transposed maps on the GPU, by counting, and finds them again by their index's own plan. */
#include "executors/cuda/lists.h"

#include <string.h>

#include "executors/cuda/orders.h"
#include "plan/builder.h"
#include "tape/base/threads.h"

enum { LONGEST_ROW = 256, CHUNK_ROWS = 512 };

/* The instructions under an index, as a plan of their own over the axes that it depends on. */
typedef struct {
  adf_plan plan;
  int32_t key, live; /* the second may be ADF_NONE */
  const void *map;
} index_plan;

static int32_t copy_instruction(const adf_gpu_pass *pass, int32_t number, const int *axes,
                                index_plan *index) {
  const adf_instruction *i = adf_gpu_at(pass, number);
  adf_plan *plan = &index->plan;
  int32_t x[AD_MAX_OPERANDS] = {0};
  for (int n = 0; n < i->count; n++)
    x[n] = i->operands[n] == ADF_NONE ? ADF_NONE : pass->notes[i->operands[n]].word;
  if (i->code == ADF_LITERAL) return adf_literal(plan, i->number);
  if (i->code == ADF_NUMBER) return adf_number(plan, i->number);
  if (i->code == ADF_COUNTER) return adf_counter(plan, axes[i->detail]);
  if (i->code == ADF_ADDRESS) return adf_address(plan, x[0]);
  if (i->code == ADF_OPERATION) return adf_operate(plan, i->detail, x);
  const adf_access *from = adf_gpu_access(pass, number);
  adf_access access = {
      .buffer = from->buffer, .map = from->map, .offset = from->offset, .type = from->type};
  for (int axis = 0; axis < pass->plan->box.rank; axis++) {
    if (from->strides[axis] == 0) continue;
    access.strides[axes[axis]] = from->strides[axis];
    access.periods[axes[axis]] = from->periods[axis];
    access.phases[axes[axis]] = from->phases[axis];
  }
  if (!index->map) index->map = from->buffer;
  return adf_load(plan, &access, x[0]);
}

/* The padding of ragged rows can be left out if the index's own axes and maps tell where it is. */
static int32_t live_for(const adf_gpu_pass *pass, int32_t key) {
  int32_t live = pass->plan->live;
  return live != ADF_NONE && pass->notes[live].is_fixed && pass->plan->ragged_axis != ADF_NONE &&
                 !(adf_gpu_at(pass, live)->axes & ~adf_gpu_at(pass, key)->axes)
             ? live
             : ADF_NONE;
}

/* No script is in hand, so the notes' words can hold the new numbers. */
static void make_plan(const adf_gpu_pass *pass, int32_t key, index_plan *index) {
  const adf_box *whole = &pass->plan->box;
  adf_box box = {0};
  int axes[ADF_MAX_AXES] = {0};
  for (int axis = 0; axis < whole->rank; axis++) {
    if (!(adf_gpu_at(pass, key)->axes >> axis & 1)) continue;
    box.begin[box.rank] = whole->begin[axis];
    box.end[box.rank] = whole->end[axis];
    axes[axis] = box.rank++;
  }
  index->map = NULL;
  index->key = index->live = ADF_NONE;
  if (!adf_plan_begin(&index->plan, pass->engine->pool, &box)) return;
  int32_t live = live_for(pass, key), last = live > key ? live : key;
  for (int32_t k = 0; k <= last; k++) pass->notes[k].wanted = k == key || k == live;
  for (int32_t k = last; k >= 0; k--)
    for (int n = 0; n < adf_gpu_at(pass, k)->count && pass->notes[k].wanted; n++)
      if (adf_gpu_at(pass, k)->operands[n] != ADF_NONE)
        pass->notes[adf_gpu_at(pass, k)->operands[n]].wanted = true;
  for (int32_t k = 0; k <= last; k++)
    if (pass->notes[k].wanted) pass->notes[k].word = copy_instruction(pass, k, axes, index);
  index->key = pass->notes[key].word;
  index->live = live == ADF_NONE ? ADF_NONE : pass->notes[live].word;
}

/* A list with no rows, whose name is all that decides its contents. */
static adf_gpu_list *named_list(adf_pool *pool, const index_plan *index, int64_t most_rows) {
  const adf_plan *plan = &index->plan;
  int64_t sizes[] = {most_rows, index->key, index->live, plan->instructions.count};
  const void *pieces[] = {sizes, plan->box.begin, plan->box.end, plan->instructions.records,
                          plan->accesses.records};
  size_t bytes[] = {sizeof sizes, sizeof plan->box.begin, sizeof plan->box.end,
                    (size_t)plan->instructions.count * sizeof(adf_instruction),
                    (size_t)plan->accesses.count * sizeof(adf_access)};
  adf_gpu_list *list =
      plan->out_of_memory
          ? NULL
          : adf_take(pool, sizeof *list + bytes[0] + bytes[1] + bytes[2] + bytes[3] + bytes[4], 1);
  if (!list) return NULL;
  *list = (adf_gpu_list){.map = index->map, .omits_padding = index->live != ADF_NONE};
  for (size_t k = 0; k < sizeof bytes / sizeof *bytes; list->name_bytes += bytes[k++])
    if (bytes[k] > 0) memcpy(list->name + list->name_bytes, pieces[k], bytes[k]);
  return list;
}

typedef struct {
  adf_engine *engine;
  adf_gpu_list *list;
  int64_t points, rows, chunk_count;
  void *keys, *counts, *chunks;
} job;

/* Writes the index at every point, or -1 in the padding, and finds its range. This frees the plan.
 */
static ad_status find_keys(job *j, index_plan *index, int64_t most_rows) {
  adf_plan *plan = &index->plan;
  adf_access keys = {.buffer = j->keys, .size = 1};
  for (int axis = plan->box.rank - 1; axis >= 0; axis--) {
    keys.strides[axis] = keys.size;
    keys.offset -= keys.size * plan->box.begin[axis];
    keys.size *= adf_extent(&plan->box, axis);
  }
  int32_t key = index->live == ADF_NONE
                    ? index->key
                    : ADF_OPERATE(plan, choose, index->live, index->key, adf_literal(plan, -1));
  adf_store(plan, ADF_ASSIGN, &keys, ADF_NONE, key, ADF_NONE);
  adf_add_total(plan, ADF_TOTAL_MAX, key, ADF_NONE);
  adf_add_total(plan, ADF_TOTAL_MAX, ADF_OPERATE(plan, neg, index->key), index->live);
  adf_total range[2] = {0};
  ad_status status = adf_gpu_run_own(j->engine, plan, range);
  if (status == AD_OK && range[1].value <= 0 && range[0].value < (double)most_rows)
    j->rows = (int64_t)range[0].value + 1;
  return status;
}

static ad_status run_stage(const job *j, adf_gpu_stage which, int64_t tasks) {
  return adf_gpu_call_utility(j->engine, &(adf_gpu_call){.utility = "MAKE_LIST",
                                                         .blocks = adf_gpu_blocks(tasks),
                                                         .words = {{.n = which},
                                                                   {.n = tasks},
                                                                   {.n = j->rows},
                                                                   {.n = LONGEST_ROW},
                                                                   {.n = CHUNK_ROWS},
                                                                   {.p = j->keys},
                                                                   {.p = j->counts},
                                                                   {.p = j->chunks},
                                                                   {.p = j->list->starts},
                                                                   {.p = j->list->order}}});
}

/* Turns each chunk's count of entries into its first entry. A row that is too long leaves
 * no rows. */
static ad_status place_chunks(job *j) {
  size_t bytes = (size_t)j->chunk_count * sizeof(int32_t);
  int32_t *chunks = adf_take(j->engine->pool, bytes, 1);
  ad_status status =
      chunks ? adf_gpu_download(j->engine, chunks, j->chunks, bytes) : AD_ERROR_MEMORY;
  for (int64_t k = 0, sum = 0; k < j->chunk_count && status == AD_OK; k++) {
    if (chunks[k] < 0) j->rows = 0;
    sum += chunks[k];
    chunks[k] = (int32_t)(sum - chunks[k]);
    j->list->entries = sum;
  }
  if (status == AD_OK) status = adf_gpu_upload(j->engine, j->chunks, chunks, bytes);
  adf_give(j->engine->pool, chunks);
  return status;
}

static ad_status count_rows(job *j) {
  j->chunk_count = adf_pieces(j->rows + 1, CHUNK_ROWS);
  ad_status status = adf_gpu_allocate_zeros(
      j->engine, (size_t)(j->rows + FINDINGS + j->chunk_count) * sizeof(int32_t), &j->counts);
  if (status != AD_OK) return status;
  j->chunks = (int32_t *)j->counts + j->rows + FINDINGS;
  status = run_stage(j, COUNT, j->points);
  if (status == AD_OK) status = run_stage(j, MEASURE, j->chunk_count);
  return status != AD_OK ? status : place_chunks(j);
}

/* Atomics fill each row in any order, and sorting it then gives the same list in every run. */
static ad_status fill_rows(const job *j) {
  adf_gpu_list *list = j->list;
  int32_t findings[FINDINGS] = {[HAS_MOVED] = true};
  ad_status status =
      adf_gpu_allocate(j->engine, (size_t)(j->rows + 1) * sizeof(int32_t), (void **)&list->starts);
  if (status == AD_OK)
    status =
        adf_gpu_allocate(j->engine, (size_t)list->entries * sizeof(int32_t), (void **)&list->order);
  if (status == AD_OK) status = run_stage(j, START, j->chunk_count);
  if (status == AD_OK) status = run_stage(j, FILL, j->points);
  if (status == AD_OK) status = run_stage(j, SORT, j->rows);
  if (status == AD_OK)
    status = adf_gpu_download(j->engine, findings, (int32_t *)j->counts + j->rows, sizeof findings);
  list->has_shared_rows = findings[HAS_SHARED_ROWS];
  if (!findings[HAS_MOVED]) adf_gpu_release(j->engine, list->order), list->order = NULL;
  list->rows = j->rows;
  return status;
}

static void free_list(adf_engine *engine, adf_gpu_list *list) {
  adf_gpu_release(engine, list->starts);
  adf_gpu_release(engine, list->order);
  adf_give(engine->pool, list);
}

/* This frees the plan, and after a failure the list too. */
static ad_status build(adf_engine *engine, index_plan *index, int64_t most_rows,
                       adf_gpu_list *list) {
  job j = {.engine = engine, .list = list, .points = adf_points(&index->plan.box)};
  ad_status status = adf_gpu_allocate(engine, (size_t)j.points * sizeof(double), &j.keys);
  if (status == AD_OK)
    status = find_keys(&j, index, most_rows);
  else
    adf_plan_free(&index->plan);
  if (status == AD_OK && j.rows > 0) status = count_rows(&j);
  if (status == AD_OK && j.rows > 0) status = fill_rows(&j);
  adf_gpu_release(engine, j.keys);
  adf_gpu_release(engine, j.counts);
  if (status != AD_OK) free_list(engine, list);
  return status;
}

ad_status adf_gpu_list_for(const adf_gpu_pass *pass, int32_t key, int64_t most_rows,
                           const adf_gpu_list **found) {
  adf_engine *engine = pass->engine;
  *found = NULL;
  if (adf_gpu_points_along(&pass->plan->box, adf_gpu_at(pass, key)->axes) > INT32_MAX) return AD_OK;
  most_rows = adf_lesser(most_rows, INT32_MAX);
  index_plan index;
  make_plan(pass, key, &index);
  adf_gpu_list *list = named_list(engine->pool, &index, most_rows),
               **link = &adf_gpu_of(engine)->lists;
  while (list && *link &&
         ((*link)->name_bytes != list->name_bytes ||
          memcmp((*link)->name, list->name, list->name_bytes) != 0))
    link = &(*link)->next;
  if (!list || *link) adf_plan_free(&index.plan);
  if (!list) return AD_ERROR_MEMORY;
  if (*link) {
    adf_give(engine->pool, list);
    list = *link;
    *link = list->next;
  } else {
    if (pass->plan->explanation)
      fputs("  the host waits while a map is transposed, once\n", pass->plan->explanation);
    ad_status status = build(engine, &index, most_rows, list);
    if (status != AD_OK) return status;
  }
  list->next = adf_gpu_of(engine)->lists;
  adf_gpu_of(engine)->lists = list;
  if (list->rows > 0) *found = list;
  return AD_OK;
}

void adf_gpu_drop_lists(adf_engine *engine, int kept, const void *buffer) {
  for (adf_gpu_list **link = &adf_gpu_of(engine)->lists; *link;) {
    adf_gpu_list *list = *link;
    if (kept-- > 0 && (!buffer || list->map != buffer)) {
      link = &list->next;
      continue;
    }
    *link = list->next;
    free_list(engine, list);
  }
}
