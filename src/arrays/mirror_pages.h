/* The insides of a mirror, and the moves between its pages and its array. The caller is in the
 * array's workspace, whose status takes any failure. */
#ifndef ADFOLD_ARRAYS_MIRROR_PAGES_H
#define ADFOLD_ARRAYS_MIRROR_PAGES_H

#include "arrays/mirror.h"

enum { ADF_MIRROR_PAGE = 256 };

/* A page is ready once those around it are loaded too, so that a pointer to an element can serve as
 * a row. The cells of other pages carry AD_ERROR_STALE. */
typedef enum { ADF_PAGE_ABSENT, ADF_PAGE_LOADED, ADF_PAGE_READY } adf_page_state;

/* Elements that were loaded together; or, while no page is loaded, one that is kept. What they were
 * then follows this struct. */
typedef struct adf_mirror_run {
  struct adf_mirror_run *next;
  int64_t first, count;
} adf_mirror_run;

typedef struct adf_mirror {
  struct adf_mirror *next;
  ad_array array;
  ad_shape shape;
  int64_t size, loaded;
  bool is_map, is_poisoned;
  _Atomic bool is_whole; /* every page is ready */
  char *cells;
  adf_mirror_run *runs;
  _Atomic uint8_t pages[];
} adf_mirror;

static inline size_t adf_cell_size(const adf_mirror *mirror) {
  return mirror->is_map ? sizeof(ad_index) : sizeof(ad_real);
}

static inline char *adf_cell_at(const adf_mirror *mirror, int64_t position) {
  return mirror->cells + (size_t)position * adf_cell_size(mirror);
}

/* Puts a run of cells, as they are now, on a list. False fails the call. */
bool adf_add_run(adf_workspace *workspace, const adf_mirror *mirror, adf_mirror_run **list,
                 int64_t first, int64_t count);

/* Marks cells as not loaded, and tells such a cell. */
bool adf_is_poisoned(const adf_mirror *mirror, int64_t position);
void adf_poison_cells(const adf_mirror *mirror, int64_t first, int64_t count);

/* Loads those of the pages from `first` up to `end` that are absent. */
void adf_load_pages(adf_workspace *workspace, adf_mirror *mirror, int64_t first, int64_t end);

/* How many cells have been written, and the way to store those into the array. */
int64_t adf_count_written(const adf_mirror *mirror);
void adf_store_written(adf_workspace *workspace, const adf_mirror *mirror, int64_t count);

#endif
