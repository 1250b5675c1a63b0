/* The elements of arrays, as a traced body sees them. A body gets a pointer to a cell, which holds
 * an id that stands for a read of the element. Whatever else is in a cell when the path ends is a
 * store. Cells lie in strips, with their neighbours, so that the pointer can serve as a row. */
#ifndef ADFOLD_TRACE_CELLS_H
#define ADFOLD_TRACE_CELLS_H

#include "trace/tracer.h"

/* Cells' ids are handed out in pages of so many. */
enum { ADF_SHEET_PAGE = 64 };

/* The hook of that name. */
void *adf_cell(ad_array array, bool is_map, int count, const ad_index *indices);

/* The read for which a cell's id stands, by the number in that id. Null if there is no such id. */
adf_symbol *adf_read_of_cell(adf_tracer *t, uint64_t number);

/* What a path must leave as it found it. */
typedef struct adf_cells_mark {
  size_t strip_count;
  int stage;
  uint64_t contents; /* a hash of the cells, around a merged function */
  uint8_t versions[ADF_MOST_TRACED_ARRAYS];
} adf_cells_mark;

/* Around each path. The second adds the path's stores to its effects. */
void adf_begin_cells(adf_tracer *t, adf_cells_mark *mark);
void adf_end_cells(adf_tracer *t, const adf_cells_mark *mark);

/* Makes stores of what the path has written so far, so that a nested loop, whose first axis this
 * is, can read them. */
void adf_flush_cells(adf_tracer *t, const adf_symbol *axis);

/* Goes to the stage after the stores among the last effects, whose arrays get new versions. */
void adf_advance_stage(adf_tracer *t, size_t first_effect);

#endif
