/* A block of a matrix product, in Goto's way: the right factor is packed into panels of two
 * vectors, which stay in the second-level cache, and six rows of the left pass over each with their
 * sums in registers. */
#include "executors/cpu/isa/isa.h"
#include "executors/cpu/matrices/block.h"
#include "tape/base/threads.h"

enum { ROWS = ADF_PANEL_ROWS, WIDTH = 2 * LANES };

static bool are_consecutive(const int64_t *offsets, int count) {
  for (int k = 1; k < count; k++)
    if (offsets[k] != offsets[0] + k) return false;
  return true;
}

/* A short panel repeats its last column, so that its padding makes no NaN of its own. */
static void pack_right(const adf_matrix_block *b, double *restrict packed) {
  for (int first = 0; first < b->columns; first += WIDTH) {
    int64_t columns[WIDTH];
    for (int j = 0; j < WIDTH; j++)
      columns[j] = b->right.columns[adf_lesser(first + j, b->columns - 1)];
    bool is_run = are_consecutive(columns, WIDTH);
    for (int k = 0; k < b->depth; k++, packed += WIDTH) {
      const double *row = b->right.start + b->right.rows[k];
      if (is_run) {
        put_vector(packed, vector_at(row + columns[0]));
        put_vector(packed + LANES, vector_at(row + columns[0] + LANES));
      } else {
#pragma GCC unroll 16
        for (int j = 0; j < WIDTH; j++) packed[j] = row[columns[j]];
      }
    }
  }
}

/* Finds a panel's rows, each as a run: where they lie if they are that already, and else in
 * `packed`. */
static void find_rows(const adf_matrix_block *b, int first, bool are_runs, double *restrict packed,
                      const double **rows) {
  const double *sources[ROWS];
  for (int i = 0; i < ROWS; i++) {
    sources[i] = b->left.start + b->left.rows[adf_lesser(first + i, b->rows - 1)];
    rows[i] = are_runs ? sources[i] + b->left.columns[0] : packed + (ptrdiff_t)i * b->depth;
  }
  for (ptrdiff_t k = 0, depth = b->depth; k < depth && !are_runs; k++)
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++) packed[i * depth + k] = sources[i][b->left.columns[k]];
}

/* Returns whether any sum is NaN. */
AD_DETAIL_INLINE bool multiply(const double *const *rows, const double *panel, int depth,
                               int vectors, bool is_guarded, vector results[ROWS][2]) {
  vector sums[ROWS][2], all = {0};
#pragma GCC unroll 6
  for (int i = 0; i < ROWS; i++) sums[i][0] = sums[i][1] = identity(ADD);
  for (int k = 0; k < depth; k++, panel += WIDTH) {
    const vector low = vector_at(panel), high = vector_at(panel + LANES);
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++) {
      const vector x = splat(rows[i][k]);
      sums[i][0] = is_guarded ? strong_fused(x, low, sums[i][0]) : fused(x, low, sums[i][0]);
      if (vectors == 1) continue;
      sums[i][1] = is_guarded ? strong_fused(x, high, sums[i][1]) : fused(x, high, sums[i][1]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < ROWS; i++) {
    results[i][0] = sums[i][0], results[i][1] = sums[i][1];
    all += sums[i][0] + sums[i][1];
  }
  return any(is_nan(all));
}

static void add_results(const adf_matrix_block *b, int first_row, int first_column, bool is_run,
                        vector results[ROWS][2]) {
  const int64_t *columns = b->target.columns + first_column;
  const int rows = (int)adf_lesser(ROWS, b->rows - first_row);
  const int count = (int)adf_lesser(WIDTH, b->columns - first_column);
  const double sign = b->sign;
  const bool is_fresh = b->is_fresh;
  for (int i = 0; i < rows; i++) {
    double *row = b->target.start + b->target.rows[first_row + i];
    int j = 0;
    for (double *run = row + columns[0]; is_run && j + LANES <= count; j += LANES)
      put_vector(run + j,
                 (is_fresh ? splat(0) : vector_at(run + j)) + sign * results[i][j / LANES]);
    if (is_run && j < count) {
      double *run = row + columns[0] + j;
      vector old = is_fresh ? splat(0) : load_first(run, count - j);
      store_first(ASSIGN, run, old + sign * results[i][j / LANES], count - j);
      continue;
    }
    for (; j < count; j++)
      row[columns[j]] = (is_fresh ? 0 : row[columns[j]]) + sign * results[i][j / LANES][j % LANES];
  }
}

/* The next panel's rows may lie too far apart for the hardware to foresee them. */
static void prefetch_rows(const adf_matrix *matrix, int first, int rows, int columns) {
  enum { LINE = ADF_CACHE_LINE / sizeof(double), MOST_COLUMNS = 4 * LINE };
  for (int i = first; i < first + ROWS && i < rows; i++)
    for (int j = 0; j < columns && j < MOST_COLUMNS; j += LINE)
      __builtin_prefetch(matrix->start + matrix->rows[i] + matrix->columns[j]);
}

void ADF_FOR_ISA(adf_multiply_block)(const adf_matrix_block *b) {
  double *panels = b->scratch + (ptrdiff_t)ROWS * b->depth;
  pack_right(b, panels);
  bool are_runs = are_consecutive(b->left.columns, b->depth);
  bool is_target_run = are_consecutive(b->target.columns, b->columns);
  for (int i = 0; i < b->rows; i += ROWS) {
    const double *rows[ROWS];
    find_rows(b, i, are_runs, b->scratch, rows);
    prefetch_rows(&b->left, i + 2 * ROWS, b->rows, b->depth);
    prefetch_rows(&b->target, i + 2 * ROWS, b->rows, b->columns);
    for (int j = 0; j < b->columns; j += WIDTH) {
      const double *panel = panels + (ptrdiff_t)j * b->depth;
      vector results[ROWS][2];
      bool has_nan = b->columns - j > LANES ? multiply(rows, panel, b->depth, 2, false, results)
                                            : multiply(rows, panel, b->depth, 1, false, results);
      if (has_nan && b->is_strong) multiply(rows, panel, b->depth, 2, true, results);
      add_results(b, i, j, is_target_run, results);
    }
  }
}
