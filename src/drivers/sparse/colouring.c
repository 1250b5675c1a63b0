/* Splits a pattern's rows into short and long ones, and colours each part greedily. See sparse.h.
 */
#include <stdlib.h>
#include <string.h>

#include "drivers/sparse/sparse.h"
#include "tape/base/threads.h"

/* The rows with from `shortest` to `longest` entries, by columns. */
static bool transpose(const adf_rows *rows, int64_t shortest, int64_t longest, adf_rows *columns) {
  *columns = (adf_rows){.count = rows->width, .width = rows->count};
  int64_t *offsets = columns->offsets = calloc((size_t)rows->width + 2, sizeof *offsets);
  columns->columns = malloc(((size_t)rows->offsets[rows->count] + 1) * sizeof(int64_t));
  if (!offsets || !columns->columns) return false;
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t row = 0; row < rows->count; row++) {
      if (adf_row_length(rows, row) < shortest || adf_row_length(rows, row) > longest) continue;
      for (int64_t k = rows->offsets[row]; k < rows->offsets[row + 1]; k++)
        if (pass == 0)
          offsets[rows->columns[k] + 2]++;
        else
          columns->columns[offsets[rows->columns[k] + 1]++] = row;
    }
    for (int64_t column = 0; pass == 0 && column < rows->width; column++)
      offsets[column + 2] += offsets[column + 1];
  }
  return true;
}

/* Marks an item that is still to be coloured. */
enum { WANTS_COLOUR = -2 };

/* Gives each such item the lowest colour that no other member of its groups has. Returns how many
 * colours that took, or -1 if memory ran out. */
static int32_t colour_items(const adf_rows *groups_of_item, const adf_rows *members_of_group,
                            int32_t *colours) {
  int64_t *taken_for = malloc(((size_t)groups_of_item->count + 1) * sizeof *taken_for);
  if (!taken_for) return -1;
  int32_t count = 0;
  for (int64_t item = 0; item < groups_of_item->count; item++) {
    if (colours[item] != WANTS_COLOUR) continue;
    int32_t taken = 0;
    for (int64_t k = groups_of_item->offsets[item];
         k < groups_of_item->offsets[item + 1] && taken < count; k++) {
      const int64_t *group = members_of_group->offsets + groups_of_item->columns[k];
      for (int64_t j = group[0]; j < group[1] && members_of_group->columns[j] < item; j++) {
        const int32_t colour = colours[members_of_group->columns[j]];
        if (colour < 0 || taken_for[colour] == item) continue;
        taken_for[colour] = item;
        taken++;
      }
    }
    int32_t colour = 0;
    while (colour < count && taken_for[colour] == item) colour++;
    if (colour == count) taken_for[count++] = -1;
    colours[item] = colour;
  }
  free(taken_for);
  return count;
}

/* The fewest passes that could do, if rows with more than `longest` entries are long. A Jacobian's
 * long rows need a recording too. `counts` has room for a number for each column. */
static int64_t least_passes(const ad_sparse *sparse, int64_t longest, int64_t *counts) {
  const adf_rows *rows = &sparse->rows;
  int64_t for_short = 0, for_long = 0;
  memset(counts, 0, (size_t)rows->width * sizeof *counts);
  for (int64_t row = 0; row < rows->count; row++) {
    if (adf_row_length(rows, row) <= longest)
      for_short = adf_greater(for_short, adf_row_length(rows, row));
    else if (sparse->kind != AD_SPARSE_JACOBIAN)
      for_long++;
    else
      for (int64_t k = rows->offsets[row]; k < rows->offsets[row + 1]; k++)
        for_long = adf_greater(for_long, 1 + ++counts[rows->columns[k]]);
  }
  return for_short + for_long;
}

/* The most entries in a short row, or -1 if memory ran out. */
static int64_t choose_longest(const ad_sparse *sparse) {
  int64_t longest = 0;
  for (int64_t row = 0; row < sparse->rows.count; row++)
    longest = adf_greater(longest, adf_row_length(&sparse->rows, row));
  if (sparse->kind == AD_SPARSE_JACOBIAN && (sparse->lacks_forward || sparse->lacks_reverse))
    return sparse->lacks_forward ? 0 : longest;
  int64_t *counts = malloc(((size_t)sparse->n + 1) * sizeof *counts), fewest = longest;
  if (!counts) return -1;
  for (int64_t tried = longest; tried > 0;) {
    const int64_t passes = least_passes(sparse, tried /= 2, counts);
    if (passes < fewest) fewest = passes, longest = tried;
  }
  free(counts);
  return longest;
}

static bool colour_long_rows(ad_sparse *sparse, int64_t longest) {
  const adf_rows *rows = &sparse->rows;
  int32_t count = 0;
  for (int64_t row = 0; row < rows->count; row++) {
    const bool is_long = adf_row_length(rows, row) > longest;
    sparse->row_colours[row] = !is_long                             ? ADF_NO_COLOUR
                               : sparse->kind == AD_SPARSE_JACOBIAN ? WANTS_COLOUR
                                                                    : count;
    count += is_long;
  }
  if (count > 0 && sparse->kind == AD_SPARSE_JACOBIAN) {
    adf_rows columns;
    count = transpose(rows, longest + 1, INT64_MAX, &columns)
                ? colour_items(rows, &columns, sparse->row_colours)
                : -1;
    adf_rows_free(&columns);
  }
  return (sparse->row_colour_count = count) >= 0;
}

static bool colour_columns(ad_sparse *sparse, int64_t longest) {
  adf_rows columns;
  const bool has_room = transpose(&sparse->rows, 0, longest, &columns);
  for (int64_t k = 0; k < columns.count && has_room; k++) {
    const bool is_known = sparse->kind != AD_SPARSE_JACOBIAN && sparse->row_colours[k] >= 0;
    sparse->column_colours[k] =
        adf_row_length(&columns, k) > 0 && !is_known ? WANTS_COLOUR : ADF_NO_COLOUR;
  }
  sparse->column_colour_count =
      has_room ? colour_items(&columns, &sparse->rows, sparse->column_colours) : -1;
  adf_rows_free(&columns);
  return sparse->column_colour_count >= 0;
}

bool adf_colour(ad_sparse *sparse) {
  sparse->row_colours = calloc((size_t)sparse->rows.count + 1, sizeof(int32_t));
  sparse->column_colours = calloc((size_t)sparse->n + 1, sizeof(int32_t));
  const int64_t longest = choose_longest(sparse);
  return sparse->row_colours && sparse->column_colours && longest >= 0 &&
         colour_long_rows(sparse, longest) && colour_columns(sparse, longest);
}
