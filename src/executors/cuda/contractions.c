/* Runs contractions on the tensor cores, by the kernel in contraction.inc. It is our own because
 * cuBLAS takes only matrices with a stride of 1, and makes zero times infinity NaN. */
#include <stdlib.h>

#include "executors/cuda/launch.h"
#include "executors/cuda/orders.h"
#include "plan/builder.h"
#include "plan/contraction.h"
#include "tape/base/threads.h"

/* The first architecture whose tensor cores take doubles. */
enum { AMPERE = 80 };

/* The kernel counts points and blocks in 32 bits. */
enum { LARGEST_COUNT = 1 << 30 };

/* A small target has too few tiles for the GPU, so its sums are cut into parts, each with a copy.
 */
enum { LEAST_DEPTH_OF_A_PART = 128, NARROW = 32 };

static const char kernel_text[] = {
#include "contraction_text.inc"
    0};

_Static_assert(WORDS_OF_A_ROLE >= AXES_OF_ROLE + ADF_MAX_AXES * WORDS_OF_AN_AXIS, "a role fits");

typedef struct {
  int rows, columns, warps_across, stage_depth, stages;
  int blocks_for_a_multiprocessor;
} tile;

/* By whether the rows are few, and whether the columns are. Each fits 48 kB of shared memory. */
static const tile tiles[2][2] = {{{128, 64, 2, 8, 4, 2}, {128, NARROW, 2, 8, 4, 3}},
                                 {{NARROW, 128, 4, 8, 4, 3}, {NARROW, NARROW, 4, 16, 4, 4}}};

bool adf_gpu_is_contraction(const adf_gpu_pass *pass, int32_t effect) {
  const adf_plan *plan = pass->plan;
  adf_bilinear found;
  if (adf_gpu_of(pass->engine)->device->target < AMPERE || plan->live != ADF_NONE ||
      !adf_is_contraction(plan, effect) || !adf_find_bilinear(plan, effect, ADF_NONE, &found))
    return false;
  adf_contraction c = adf_contraction_of(plan, effect, found.products[0]);
  return adf_elements_of(&c) < LARGEST_COUNT && c.roles[ADF_DEPTH].count < LARGEST_COUNT;
}

/* The kernel wants the target's innermost axis among the rows. */
static adf_contraction transposed(adf_contraction c) {
  const adf_contraction old = c;
  c.roles[ADF_ROWS] = old.roles[ADF_COLUMNS], c.roles[ADF_COLUMNS] = old.roles[ADF_ROWS];
  c.starts[ADF_LEFT] = old.starts[ADF_RIGHT], c.starts[ADF_RIGHT] = old.starts[ADF_LEFT];
  for (adf_role *r = c.roles; r < c.roles + ADF_ROLES; r++)
    for (int axis = 0; axis < r->rank; axis++) {
      int64_t *strides = r->strides[axis], left = strides[ADF_LEFT];
      strides[ADF_LEFT] = strides[ADF_RIGHT], strides[ADF_RIGHT] = left;
    }
  return c;
}

static int64_t innermost_stride(const adf_role *r, int matrix) {
  return r->rank ? llabs(r->strides[r->rank - 1][matrix]) : INT64_MAX;
}

static bool is_along_depth(const adf_contraction *c, int matrix) {
  return innermost_stride(&c->roles[ADF_DEPTH], matrix) <
         innermost_stride(&c->roles[matrix == ADF_LEFT ? ADF_ROWS : ADF_COLUMNS], matrix);
}

/* A factor is copied two numbers at a time if every pair is contiguous and aligned. */
static int width_of(const adf_contraction *c, int matrix) {
  const adf_role *along = &c->roles[is_along_depth(c, matrix) ? ADF_DEPTH
                                    : matrix == ADF_LEFT      ? ADF_ROWS
                                                              : ADF_COLUMNS];
  bool has_pairs = along->rank > 0 && (uintptr_t)c->starts[matrix] % (2 * sizeof(double)) == 0;
  for (const adf_role *r = c->roles; r < c->roles + ADF_ROLES; r++)
    for (int axis = 0; axis < r->rank; axis++)
      has_pairs &= r == along && axis == r->rank - 1
                       ? r->strides[axis][matrix] == 1 && r->extents[axis] % 2 == 0
                       : r->strides[axis][matrix] % 2 == 0;
  return has_pairs ? 2 : 1;
}

typedef struct {
  adf_contraction of;
  const tile *tile;
  int64_t blocks, depth_of_a_part, parts;
  bool is_fresh;
} tiling;

static tiling tiling_of(const adf_engine *engine, adf_contraction c) {
  int64_t rows = c.roles[ADF_ROWS].count, columns = c.roles[ADF_COLUMNS].count,
          depth = c.roles[ADF_DEPTH].count;
  tiling t = {.of = c, .tile = &tiles[rows <= NARROW][columns <= NARROW]};
  t.blocks = c.roles[ADF_BATCH].count * adf_pieces(rows, t.tile->rows) *
             adf_pieces(columns, t.tile->columns);
  int64_t wave =
      (int64_t)t.tile->blocks_for_a_multiprocessor * adf_gpu_of(engine)->device->multiprocessors;
  int64_t parts = adf_greater(1, adf_lesser(wave / t.blocks, depth / LEAST_DEPTH_OF_A_PART));
  t.depth_of_a_part = t.tile->stage_depth * adf_pieces(depth, parts * t.tile->stage_depth);
  t.parts = adf_pieces(depth, t.depth_of_a_part);
  t.blocks *= t.parts;
  return t;
}

static ad_status queue(adf_engine *engine, const tiling *t) {
  const adf_contraction *c = &t->of;
  adf_gpu_word words[CONTRACTION_WORDS] = {
      [DEPTH_OF_A_PART].n = t->depth_of_a_part, [STRIDE_OF_A_PART].n = adf_elements_of(c)};
  for (int matrix = 0; matrix < ADF_MATRICES; matrix++) words[matrix].p = c->starts[matrix];
  for (int k = 0; k < ADF_ROLES; k++) {
    adf_gpu_word *role = &words[FIRST_ROLE + k * WORDS_OF_A_ROLE], *next = role + AXES_OF_ROLE;
    role->n = c->roles[k].count;
    for (int axis = 0; axis < c->roles[k].rank; axis++) {
      next++->n = c->roles[k].extents[axis];
      for (int matrix = 0; matrix < ADF_MATRICES; matrix++)
        next++->n = c->roles[k].strides[axis][matrix];
    }
  }
  adf_script script = adf_script_begin(engine, NULL);
  script.kernel = kernel_text;
  for (int k = 0; k < CONTRACTION_WORDS; k++) adf_argument(&script, words[k]);
  ADF_SAY(
      &script,
      "enum { TILE_ROWS = $, TILE_COLUMNS = $, WARPS_ACROSS = $, STAGE_DEPTH = $, STAGES = $ };\n",
      t->tile->rows, t->tile->columns, t->tile->warps_across, t->tile->stage_depth,
      t->tile->stages);
  ADF_SAY(&script, "enum { RESIDENT_BLOCKS = $ };\n", t->tile->blocks_for_a_multiprocessor);
  ADF_SAY(&script, "enum { BATCH_RANK = $, ROWS_RANK = $, COLUMNS_RANK = $, DEPTH_RANK = $ };\n",
          c->roles[ADF_BATCH].rank, c->roles[ADF_ROWS].rank, c->roles[ADF_COLUMNS].rank,
          c->roles[ADF_DEPTH].rank);
  ADF_SAY(&script, "enum { LEFT_IS_ALONG_DEPTH = $, RIGHT_IS_ALONG_DEPTH = $ };\n",
          is_along_depth(c, ADF_LEFT), is_along_depth(c, ADF_RIGHT));
  ADF_SAY(&script, "enum { LEFT_WIDTH = $, RIGHT_WIDTH = $ };\n", width_of(c, ADF_LEFT),
          width_of(c, ADF_RIGHT));
  ADF_SAY(&script, "enum { IS_FRESH = $, IS_STRONG = $, SIGN = $ };\n", t->is_fresh,
          c->product.is_strong, c->product.is_negative ? -1 : 1);
  return adf_script_run(&script, &(int64_t){t->blocks}, 0);
}

/* The parts go into dense copies of the target, and one more plan sums those. */
// NOLINTNEXTLINE(misc-no-recursion): that plan is no contraction
static ad_status queue_in_parts(adf_engine *engine, tiling t, const adf_access *whole) {
  adf_access target = {.buffer = whole->buffer,
                       .size = whole->size,
                       .offset = t.of.starts[ADF_TARGET] - (double *)whole->buffer,
                       .fresh = t.is_fresh};
  adf_access copies = {.size = 1};
  adf_box box = {.rank = 1, .end = {t.parts}};
  static const int inner_first[] = {ADF_ROWS, ADF_COLUMNS, ADF_BATCH};
  for (size_t k = 0; k < sizeof inner_first / sizeof *inner_first; k++) {
    adf_role *r = &t.of.roles[inner_first[k]];
    for (int axis = r->rank - 1; axis >= 0; axis--, box.rank++) {
      box.end[box.rank] = r->extents[axis];
      target.strides[box.rank] = r->strides[axis][ADF_TARGET];
      copies.strides[box.rank] = r->strides[axis][ADF_TARGET] = copies.size;
      copies.size *= r->extents[axis];
    }
  }
  copies.strides[0] = copies.size;
  ad_status status =
      adf_gpu_allocate(engine, (size_t)(t.parts * copies.size) * sizeof(double), &copies.buffer);
  if (status != AD_OK) return status;
  t.of.starts[ADF_TARGET] = copies.buffer;
  t.is_fresh = true;
  status = queue(engine, &t);
  if (status == AD_OK) {
    adf_plan sum;
    if (adf_plan_begin(&sum, engine->pool, &box))
      adf_store(&sum, ADF_ADD, &target, ADF_NONE, adf_load(&sum, &copies, ADF_NONE), ADF_NONE);
    status = adf_gpu_run_own(engine, &sum, NULL);
  }
  adf_gpu_release(engine, copies.buffer);
  return status;
}

// NOLINTNEXTLINE(misc-no-recursion): see queue_in_parts
ad_status adf_gpu_queue_contraction(const adf_gpu_pass *pass, int32_t store) {
  const adf_access *target = adf_gpu_access(pass, store);
  adf_bilinear found;
  adf_find_bilinear(pass->plan, store, ADF_NONE, &found);
  pass->notes[store].is_waiting = false;
  ad_status status = AD_OK;
  for (int k = 0; k < found.count && status == AD_OK; k++) {
    adf_contraction c = adf_contraction_of(pass->plan, store, found.products[k]);
    adf_explain_contraction(pass->plan, &c);
    tiling t = tiling_of(pass->engine, transposed(c));
    bool covers = adf_elements_of(&c) == target->size;
    t.is_fresh = adf_gpu_set(pass, target, covers ? NULL : &status) && covers;
    if (status == AD_OK)
      status = t.parts > 1 ? queue_in_parts(pass->engine, t, target) : queue(pass->engine, &t);
  }
  return status;
}
