/* Shares a contraction's blocks among threads. A matrix is known by tables of offsets, so several
 * axes serve as one whatever their strides. */
#include <string.h>

#include "executors/cpu/matrices/block.h"
#include "executors/cpu/matrices/matrices.h"
#include "tape/base/threads.h"

/* The largest block. Its depth is part of the order of addition. */
enum { MOST_ROWS = 192, MOST_COLUMNS = 128, MOST_DEPTH = 256 };
enum { FEWEST_ROWS = 24, TASKS_FOR_A_THREAD = 4, POINTS_WORTH_A_THREAD = 1 << 16 };

/* A small target gives threads little to share, so its sums are cut into parts, each with a copy.
 */
enum { MOST_PARTS = 32, ELEMENTS_OF_ALL_PARTS = 1 << 18 };

typedef struct {
  adf_contraction of;
  bool is_fresh;
  int64_t parts, block_rows, block_columns;
  double *copies; /* by part, batch, row and column; null if there is one part */
} blocking;

/* An operand's offsets at `count` points of a role, from `first` on. */
static const int64_t *list_offsets(const adf_role *r, int operand, int64_t first, int64_t count,
                                   int64_t *offsets) {
  int64_t stride = r->rank ? r->strides[r->rank - 1][operand] : 0;
  int64_t extent = r->rank ? r->extents[r->rank - 1] : 1;
  for (int64_t k = 0; k < count;) {
    int64_t offset = 0, end = adf_lesser(count, k + extent - (first + k) % extent);
    for (int64_t axis = r->rank - 1, rest = first + k; axis >= 0; rest /= r->extents[axis--])
      offset += rest % r->extents[axis] * r->strides[axis][operand];
    for (; k < end; k++, offset += stride) offsets[k] = offset;
  }
  return offsets;
}

static int64_t offset_at(const adf_role *r, int operand, int64_t point) {
  int64_t offset = 0;
  return *list_offsets(r, operand, point, 1, &offset);
}

static int64_t tasks_of(const blocking *c) {
  return c->parts * adf_pieces(c->of.roles[ADF_ROWS].count, c->block_rows) *
         c->of.roles[ADF_BATCH].count *
         adf_pieces(c->of.roles[ADF_COLUMNS].count, c->block_columns);
}

/* Only the parts decide any bits, so only they must not depend on the threads. */
static void cut(blocking *c, int threads) {
  int64_t columns = c->of.roles[ADF_COLUMNS].count;
  c->parts = adf_greater(
      1, adf_lesser(adf_lesser(MOST_PARTS, ELEMENTS_OF_ALL_PARTS / adf_elements_of(&c->of)),
                    c->of.roles[ADF_DEPTH].count / MOST_DEPTH));
  c->block_columns =
      ADF_WIDEST_PANEL *
      adf_pieces(adf_pieces(columns, adf_pieces(columns, MOST_COLUMNS)), ADF_WIDEST_PANEL);
  c->block_rows = MOST_ROWS;
  while (threads > 1 && c->block_rows > FEWEST_ROWS &&
         tasks_of(c) < TASKS_FOR_A_THREAD * (int64_t)threads)
    c->block_rows /= 2;
  int64_t rows = c->of.roles[ADF_ROWS].count;
  c->block_rows = ADF_PANEL_ROWS *
                  adf_pieces(adf_pieces(rows, adf_pieces(rows, c->block_rows)), ADF_PANEL_ROWS);
}

static adf_block_product *block_product_for(const adf_isa *isa) {
#ifdef __x86_64__
  if (isa == &adf_isa_avx512) return adf_multiply_block_avx512;
  if (isa == &adf_isa_avx2) return adf_multiply_block_avx2;
#endif
  (void)isa;
  return adf_multiply_block_baseline;
}

/* Takes the last digit off a task's number. */
static int64_t next_digit(int64_t *task, int64_t base) {
  int64_t digit = *task % base;
  *task /= base;
  return digit;
}

/* Batches follow each other closely, since they may be interleaved in memory. */
static void run_task(const blocking *c, const adf_isa *isa, int64_t task, double *scratch) {
  const adf_role *batches = &c->of.roles[ADF_BATCH], *rows = &c->of.roles[ADF_ROWS],
                 *columns = &c->of.roles[ADF_COLUMNS], *depth = &c->of.roles[ADF_DEPTH];
  int64_t column =
      c->block_columns * next_digit(&task, adf_pieces(columns->count, c->block_columns));
  int64_t batch = next_digit(&task, batches->count);
  int64_t row = c->block_rows * next_digit(&task, adf_pieces(rows->count, c->block_rows)),
          part = task;
  int64_t by_row[2][MOST_ROWS], by_column[2][MOST_COLUMNS], by_depth[2][MOST_DEPTH];
  adf_matrix_block b = {.rows = (int)adf_lesser(c->block_rows, rows->count - row),
                        .columns = (int)adf_lesser(c->block_columns, columns->count - column),
                        .sign = c->of.product.is_negative ? -1 : 1,
                        .is_strong = c->of.product.is_strong,
                        .is_fresh = c->is_fresh || c->copies,
                        .scratch = scratch};
  b.target = (adf_matrix){c->of.starts[ADF_TARGET] + offset_at(batches, ADF_TARGET, batch),
                          list_offsets(rows, ADF_TARGET, row, b.rows, by_row[0]),
                          list_offsets(columns, ADF_TARGET, column, b.columns, by_column[0])};
  b.left = (adf_matrix){c->of.starts[ADF_LEFT] + offset_at(batches, ADF_LEFT, batch),
                        list_offsets(rows, ADF_LEFT, row, b.rows, by_row[1]), by_depth[0]};
  b.right =
      (adf_matrix){c->of.starts[ADF_RIGHT] + offset_at(batches, ADF_RIGHT, batch), by_depth[1],
                   list_offsets(columns, ADF_RIGHT, column, b.columns, by_column[1])};
  if (c->copies) {
    b.target.start = c->copies + (part * batches->count + batch) * rows->count * columns->count;
    for (int i = 0; i < b.rows; i++) by_row[0][i] = (row + i) * columns->count;
    for (int j = 0; j < b.columns; j++) by_column[0][j] = column + j;
  }
  int64_t first = depth->count * part / c->parts, end = depth->count * (part + 1) / c->parts;
  for (; first < end; first += b.depth, b.is_fresh = false) {
    b.depth = (int)adf_pieces(end - first, adf_pieces(end - first, MOST_DEPTH));
    list_offsets(depth, ADF_LEFT, first, b.depth, by_depth[0]);
    list_offsets(depth, ADF_RIGHT, first, b.depth, by_depth[1]);
    block_product_for(isa)(&b);
  }
}

/* Adds the parts of one row of one batch to the target, in their order. */
static void merge_row(const blocking *c, int64_t line) {
  const adf_role *rows = &c->of.roles[ADF_ROWS], *columns = &c->of.roles[ADF_COLUMNS];
  double *target = c->of.starts[ADF_TARGET] +
                   offset_at(&c->of.roles[ADF_BATCH], ADF_TARGET, line / rows->count) +
                   offset_at(rows, ADF_TARGET, line % rows->count);
  for (int64_t first = 0, offsets[MOST_COLUMNS]; first < columns->count; first += MOST_COLUMNS) {
    int64_t count = adf_lesser(MOST_COLUMNS, columns->count - first);
    double *sums = c->copies + line * columns->count + first;
    for (int64_t part = 1, elements = adf_elements_of(&c->of); part < c->parts; part++)
      for (int64_t j = 0; j < count; j++) sums[j] += sums[part * elements + j];
    list_offsets(columns, ADF_TARGET, first, count, offsets);
    for (int64_t j = 0; j < count; j++)
      target[offsets[j]] = (c->is_fresh ? 0 : target[offsets[j]]) + sums[j];
  }
}

/* Every thread of the team calls this. */
static void run_share(const blocking *c, const adf_isa *isa, double *scratch, int thread,
                      int threads) {
  int64_t tasks = tasks_of(c), lines = c->of.roles[ADF_BATCH].count * c->of.roles[ADF_ROWS].count;
  for (int64_t task = tasks * thread / threads; task < tasks * (thread + 1) / threads; task++)
    run_task(c, isa, task, scratch);
  if (!c->copies) return;
  if (threads > 1) {
#pragma omp barrier
  }
  for (int64_t line = lines * thread / threads; line < lines * (thread + 1) / threads; line++)
    merge_row(c, line);
}

static ad_status run_contraction(adf_engine *engine, const adf_plan *plan, blocking *c) {
  int threads =
      adf_points(&plan->box) / POINTS_WORTH_A_THREAD > engine->threads ? engine->threads : 1;
  cut(c, threads);
  int64_t depth = adf_lesser(MOST_DEPTH, c->of.roles[ADF_DEPTH].count);
  int64_t room = depth * (c->block_columns + ADF_WIDEST_PANEL / 2);
  int64_t copied = c->parts > 1 ? c->parts * adf_elements_of(&c->of) : 0;
  double *memory = adf_take(engine->pool, (size_t)(threads * room + copied), sizeof *memory);
  if (!memory) return AD_ERROR_MEMORY;
  c->copies = copied ? memory + threads * room : NULL;
  adf_explain_contraction(plan, &c->of);
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    fenv_t traps = adf_mask_traps();
    int thread = omp_get_thread_num();
    run_share(c, adf_isa_of(engine), memory + thread * room, thread, omp_get_num_threads());
    adf_restore_traps(&traps);
  }
  adf_give(engine->pool, memory);
  return AD_OK;
}

ad_status adf_run_contractions(adf_engine *engine, const adf_plan *plan) {
  ad_status status = AD_OK;
  for (int32_t store = 0; store < plan->instructions.count; store++) {
    adf_bilinear found;
    if (!adf_find_bilinear(plan, store, ADF_NONE, &found)) continue;
    const adf_access *target = adf_access_of(plan, adf_instruction_at(plan, store));
    for (int k = 0; k < found.count && status == AD_OK; k++) {
      blocking c = {.of = adf_contraction_of(plan, store, found.products[k])};
      c.is_fresh = k == 0 && target->fresh && adf_elements_of(&c.of) == target->size;
      if (k == 0 && target->fresh && !c.is_fresh)
        memset(target->buffer, 0, (size_t)target->size * sizeof(double));
      status = run_contraction(engine, plan, &c);
    }
  }
  return status;
}
