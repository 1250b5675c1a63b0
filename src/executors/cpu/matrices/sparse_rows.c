/* See sparse_rows.h. */
#include "executors/cpu/matrices/sparse_rows.h"

#include <adfold/detail/strong.h>
#include <string.h>

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

typedef struct {
  int64_t first, second;
} two_columns;

AD_DETAIL_INLINE int64_t column_at(const void *columns, int64_t k, bool is_wide) {
  return is_wide ? ((const int64_t *)columns)[k] : ((const int32_t *)columns)[k];
}

AD_DETAIL_INLINE two_columns columns_at(const void *columns, int64_t k, bool is_wide) {
  return (two_columns){column_at(columns, k, is_wide), column_at(columns, k + 1, is_wide)};
}

/* The entry may lie beyond the array, which a prefetch allows. */
AD_DETAIL_INLINE void prefetch_entry(const void *start, int64_t size, int64_t entry) {
  enum { ENTRIES_AHEAD = 256 };
  __builtin_prefetch((const char *)start + (entry + ENTRIES_AHEAD) * size);
}

static __attribute__((noinline, cold)) double guarded_sum(const adf_sparse_rows *r, int64_t row,
                                                          const double *by_entry,
                                                          const double *by_column) {
  double sum = -0.0;
  for (int64_t k = r->offsets[row]; k < r->offsets[row + 1]; k++)
    sum += ad_detail_strong(by_entry[k], by_column[column_at(r->columns, k, r->is_wide)]);
  return sum;
}

AD_DETAIL_INLINE void sum_rows(const adf_sparse_rows *r, const double *by_entry,
                               const double *by_column, bool is_wide) {
  const adf_sparse_rows rows = *r;
  double *own = rows.by_row;
  for (int64_t row = 0; row < rows.count; row++, own += rows.stride) {
    int64_t k = rows.offsets[row];
    const int64_t last = rows.offsets[row + 1] - 1;
    prefetch_entry(by_entry, sizeof(double), k);
    prefetch_entry(rows.columns, is_wide ? sizeof(int64_t) : sizeof(int32_t), k);
    pair sums = {-0.0, -0.0};
    for (; k < last; k += 2) {
      const two_columns c = columns_at(rows.columns, k, is_wide);
      sums += *(const pair *)(by_entry + k) * (pair){by_column[c.first], by_column[c.second]};
    }
    double sum = sums[0] + sums[1];
    if (k == last) sum += by_entry[k] * by_column[column_at(rows.columns, k, is_wide)];
    if (AD_DETAIL_UNLIKELY(sum != sum) && r->is_strong)
      sum = guarded_sum(r, row, by_entry, by_column);
    *own += rows.sign * sum;
  }
}

void adf_sum_sparse_rows(const adf_sparse_rows *rows, const double *by_entry,
                         const double *by_column) {
  if (rows->is_wide)
    sum_rows(rows, by_entry, by_column, true);
  else
    sum_rows(rows, by_entry, by_column, false);
}

/* A product by a finite number other than 0 is NaN only if the other factor is. */
AD_DETAIL_INLINE bool needs_guard(double factor) {
  uint64_t bits;
  memcpy(&bits, &factor, sizeof bits);
  return (bits << 1) - 1 >= (UINT64_C(0x7ff) << 53) - 1;
}

static __attribute__((noinline, cold)) void spread_guarded(const adf_sparse_rows *r, int64_t row,
                                                           const adf_sparse_update *updates) {
  const double factor = r->sign * r->by_row[row * r->stride];
  const adf_sparse_update entries = updates[0], columns = updates[1];
  for (int64_t k = r->offsets[row]; k < r->offsets[row + 1] && factor != 0; k++) {
    const int64_t column = column_at(r->columns, k, r->is_wide);
    if (entries.target) entries.target[k] += ad_detail_strong(factor, entries.factor[column]);
    if (columns.target) columns.target[column] += ad_detail_strong(factor, columns.factor[k]);
  }
}

enum { TO_ENTRIES = 1, TO_COLUMNS = 2 };

AD_DETAIL_INLINE void spread_rows(const adf_sparse_rows *r, const adf_sparse_update *updates,
                                  int targets, bool is_wide) {
  const adf_sparse_rows rows = *r;
  const adf_sparse_update entries = updates[0], columns = updates[1];
  const double *own = rows.by_row;
  for (int64_t row = 0; row < rows.count; row++, own += rows.stride) {
    const double factor = rows.sign * *own;
    if (AD_DETAIL_UNLIKELY(needs_guard(*own)) && r->is_strong) {
      spread_guarded(r, row, updates);
      continue;
    }
    int64_t k = rows.offsets[row];
    const int64_t last = rows.offsets[row + 1] - 1;
    prefetch_entry(rows.columns, is_wide ? sizeof(int64_t) : sizeof(int32_t), k);
    if (targets & TO_ENTRIES) prefetch_entry(entries.target, sizeof(double), k);
    if (targets & TO_COLUMNS) prefetch_entry(columns.factor, sizeof(double), k);
    for (; k < last; k += 2) {
      const two_columns c = columns_at(rows.columns, k, is_wide);
      if (targets & TO_ENTRIES)
        *(pair *)(entries.target + k) +=
            factor * (pair){entries.factor[c.first], entries.factor[c.second]};
      if (!(targets & TO_COLUMNS)) continue;
      const pair products = factor * *(const pair *)(columns.factor + k);
      columns.target[c.first] += products[0];
      columns.target[c.second] += products[1];
    }
    if (k != last) continue;
    const int64_t column = column_at(rows.columns, k, is_wide);
    if (targets & TO_ENTRIES) entries.target[k] += factor * entries.factor[column];
    if (targets & TO_COLUMNS) columns.target[column] += factor * columns.factor[k];
  }
}

AD_DETAIL_INLINE void spread_to(const adf_sparse_rows *rows, const adf_sparse_update *updates,
                                int targets) {
  if (rows->is_wide)
    spread_rows(rows, updates, targets, true);
  else
    spread_rows(rows, updates, targets, false);
}

void adf_spread_sparse_rows(const adf_sparse_rows *rows, adf_sparse_update entries,
                            adf_sparse_update columns) {
  const adf_sparse_update updates[] = {entries, columns};
  if (entries.target && columns.target)
    spread_to(rows, updates, TO_ENTRIES | TO_COLUMNS);
  else if (entries.target)
    spread_to(rows, updates, TO_ENTRIES);
  else
    spread_to(rows, updates, TO_COLUMNS);
}
