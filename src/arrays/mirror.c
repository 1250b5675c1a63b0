/* Finds an array's mirror, and opens and closes it. See mirror.h. */
#include <inttypes.h>
#include <string.h>

#include "arrays/arrays.h"
#include "arrays/lasting.h"
#include "arrays/mirror_pages.h"
#include "tape/base/mix.h"
#include "tape/base/threads.h"
#include "tape/lane.h"

/* An array up to this size is loaded whole, and a row up to this length is. */
enum { SMALL_ARRAY = 1 << 14, LONGEST_ROW = 1 << 12, SLOTS = 1 << 12, PROBES = 8 };

/* The mirrors of all tapes, by their arrays' ids, so that an access takes no lock. A slot is
 * claimed by its mirror, and is ready once it has the id. One that finds no slot is only slower. */
static struct {
  _Atomic(adf_mirror *) mirror;
  _Atomic uint64_t id;
} slots[SLOTS];

/* The cells that the thread has reached last. */
enum { RECENT_CELLS = 8 };
static __thread uintptr_t recent[RECENT_CELLS] __attribute__((tls_model("initial-exec")));
static __thread unsigned reached __attribute__((tls_model("initial-exec")));

static void *reach(const adf_mirror *mirror, int64_t position) {
  char *cell = adf_cell_at(mirror, position);
  recent[reached++ % RECENT_CELLS] = (uintptr_t)cell;
  return cell;
}

static size_t slot_of(uint64_t id, int probe) {
  return ((adf_digest_word(0, id) >> 40) + (size_t)probe) % SLOTS;
}

static adf_mirror *published(uint64_t id) {
  for (int probe = 0; probe < PROBES && id != 0; probe++)
    if (atomic_load_explicit(&slots[slot_of(id, probe)].id, memory_order_acquire) == id)
      return atomic_load_explicit(&slots[slot_of(id, probe)].mirror, memory_order_relaxed);
  return NULL;
}

static bool publish(adf_mirror *mirror) {
  for (int probe = 0; probe < PROBES; probe++) {
    size_t slot = slot_of(mirror->array.id, probe);
    if (!atomic_compare_exchange_strong(&slots[slot].mirror, &(adf_mirror *){NULL}, mirror))
      continue;
    slots[slot].id = mirror->array.id;
    return true;
  }
  return false;
}

static void withdraw(const adf_mirror *mirror) {
  for (int probe = 0; probe < PROBES; probe++) {
    size_t slot = slot_of(mirror->array.id, probe);
    if (slots[slot].mirror != mirror) continue;
    slots[slot].id = 0;
    slots[slot].mirror = NULL;
  }
}

static adf_mirror *mirror_of(const adf_workspace *workspace, ad_array array) {
  if (!workspace->has_unpublished_mirror) return published(array.id);
  adf_mirror *mirror = workspace->mirrors;
  while (mirror && mirror->array.id != array.id) mirror = mirror->next;
  return mirror;
}

static void unload(adf_workspace *workspace, adf_mirror *mirror, bool poisons) {
  mirror->is_whole = false;
  for (adf_mirror_run *run = mirror->runs, *next; run; run = next) {
    next = run->next;
    for (int64_t k = run->first; k < run->first + run->count; k += ADF_MIRROR_PAGE)
      mirror->pages[k / ADF_MIRROR_PAGE] = ADF_PAGE_ABSENT;
    if (poisons) adf_poison_cells(mirror, run->first, run->count);
    adf_workspace_give(workspace, run);
  }
  mirror->runs = NULL;
  mirror->loaded = 0;
}

static void destroy(adf_workspace *workspace, adf_mirror *mirror) {
  withdraw(mirror);
  if (workspace->mirrors == mirror) workspace->mirrors = mirror->next;
  for (adf_mirror *other = workspace->mirrors; other; other = other->next)
    if (other->next == mirror) other->next = mirror->next;
  unload(workspace, mirror, false);
  adf_workspace_give(workspace, mirror->cells);
  adf_workspace_give(workspace, mirror);
}

static adf_mirror *create(adf_workspace *workspace, ad_array array) {
  const adf_data *data = adf_any_data_of(workspace, array);
  if (!data) return NULL;
  size_t bytes = sizeof(adf_mirror) + (size_t)adf_pieces(data->size, ADF_MIRROR_PAGE);
  adf_mirror *mirror = adf_workspace_take(workspace, bytes, 1);
  if (!mirror) return NULL;
  memset(mirror, 0, bytes);
  mirror->array = array;
  mirror->shape = adf_dense(data->shape);
  mirror->size = data->size;
  mirror->is_map = data->type != ADF_FLOAT64;
  mirror->cells = adf_workspace_take(workspace, (size_t)data->size + 1, adf_cell_size(mirror));
  if (!mirror->cells) {
    adf_workspace_give(workspace, mirror);
    return NULL;
  }
  mirror->next = workspace->mirrors;
  workspace->mirrors = mirror;
  workspace->has_unpublished_mirror |= !publish(mirror);
  return mirror;
}

static bool is_among_threads(void) { return adf_in_loop() || omp_in_parallel(); }

static void close_mirror(adf_workspace *workspace, adf_mirror *mirror, bool keeps_recent);

/* Each miss loads as much again as is loaded already, so a walk over the array takes few kernels.
 * `position` is -1 for the whole. */
static void load_around(adf_workspace *workspace, adf_mirror *mirror, int64_t position) {
  if (mirror->runs && mirror->loaded == 0) close_mirror(workspace, mirror, false);
  int64_t pages = adf_pieces(mirror->size, ADF_MIRROR_PAGE), page = position / ADF_MIRROR_PAGE;
  int64_t row = mirror->shape.rank > 1 ? mirror->shape.extents[mirror->shape.rank - 1] : 1;
  int64_t margin = row <= LONGEST_ROW ? adf_pieces(row, ADF_MIRROR_PAGE) : 1;
  int64_t ahead = 1 + mirror->loaded / ADF_MIRROR_PAGE;
  bool is_whole = position < 0 || mirror->size <= SMALL_ARRAY || 4 * mirror->loaded >= mirror->size;
  if (!is_whole && !mirror->is_poisoned && !mirror->runs) adf_poison_cells(mirror, 0, mirror->size);
  mirror->is_poisoned |= !is_whole;
  int64_t first = is_whole ? 0 : page, end = is_whole ? pages : adf_lesser(page + ahead, pages);

  /* The scalars must outlive the body that asks for them, so they go on the thread's own lane. */
  adf_lane *lent = adf_lent_lane();
  if (lent) adf_leave_loop(), adf_enter_loop(NULL);
  adf_load_pages(workspace, mirror, adf_greater(first - margin, 0),
                 adf_lesser(end + margin, pages));
  if (lent) adf_enter_loop(lent);
  if (workspace->status != AD_OK) return;
  for (int64_t k = first; k < end; k++) mirror->pages[k] = ADF_PAGE_READY;
  mirror->is_whole = is_whole;
}

/* The row-major position of an element, or -1. */
static int64_t position_of(const adf_mirror *mirror, int count, const ad_index *indices) {
  if (count != mirror->shape.rank || (count > 0 && !indices)) return -1;
  int64_t position = 0;
  for (int d = 0; d < count; d++) {
    if (indices[d].id != 0 || (uint64_t)indices[d].offset >= (uint64_t)mirror->shape.extents[d])
      return -1;
    position = position * mirror->shape.extents[d] + indices[d].offset;
  }
  return position;
}

static void explain_place(adf_workspace *workspace, const adf_mirror *mirror, int count,
                          const ad_index *indices) {
  if (count != mirror->shape.rank || (count > 0 && !indices)) {
    adf_refuse_rank(workspace, count, mirror->shape.rank);
    return;
  }
  for (int d = 0; d < count; d++) {
    if (indices[d].id != 0 && adf_check(workspace, adf_error_status(indices[d].id)))
      adf_refuse(workspace, AD_ERROR_NODE,
                 "an index is a kernel's range, or is from a traced body; use ad_at for a range");
    if ((uint64_t)indices[d].offset >= (uint64_t)mirror->shape.extents[d])
      adf_refuse(workspace, AD_ERROR_RANGE,
                 "index %" PRId64 " is outside dimension %d of an array, which has %" PRId64
                 " elements",
                 indices[d].offset, d, mirror->shape.extents[d]);
  }
}

static adf_mirror *enter_mirror(const adf_visit *visit, ad_array array, bool is_map) {
  adf_workspace *workspace = visit->workspace;
  if (!workspace) return NULL;
  workspace->mirror_calls++;
  adf_mirror *mirror = mirror_of(workspace, array);
  if (!adf_any_data_of(workspace, array)) return NULL;
  if (!mirror) mirror = create(workspace, array);
  if (!mirror || mirror->is_map == is_map) return mirror;
  return adf_refuse(workspace, AD_ERROR_ARGUMENT,
                    is_map ? "a view of integers is of an array of numbers; make an index map"
                           : "a view of reals is of an index map; give it an integer type");
}

static ad_status leave_mirror(const adf_visit *visit, ad_array array) {
  if (visit->workspace) visit->workspace->mirror_calls--;
  ad_status status = adf_leave(visit);
  if (status == AD_OK || !visit->workspace) return status;
  adf_spoil_array(array, status);
  adf_break(visit->workspace->tape, status);
  return status;
}

void *adf_mirror_element(ad_array array, bool is_map, int count, const ad_index *indices,
                         bool takes_all, ad_status *status) {
  adf_mirror *mirror = published(array.id);
  int64_t position = mirror && mirror->is_map == is_map ? position_of(mirror, count, indices) : -1;
  if (position >= 0 &&
      (atomic_load_explicit(&mirror->is_whole, memory_order_acquire) ||
       (!takes_all && mirror->pages[position / ADF_MIRROR_PAGE] == ADF_PAGE_READY)))
    return reach(mirror, position);

  adf_visit visit = adf_enter_to_read(array, "an element of a view");
  mirror = enter_mirror(&visit, array, is_map);
  position = mirror ? position_of(mirror, count, indices) : -1;
  if (mirror && position < 0) explain_place(visit.workspace, mirror, count, indices);
  if (mirror && position >= 0 && !mirror->is_whole)
    load_around(visit.workspace, mirror, takes_all || is_among_threads() ? -1 : position);
  *status = leave_mirror(&visit, array);
  return *status == AD_OK && mirror ? reach(mirror, position) : NULL;
}

ad_real *adf_mirror_elements(ad_array array) {
  adf_visit visit = adf_enter_to_read(array, "ad_elements");
  adf_mirror *mirror = enter_mirror(&visit, array, false);
  if (mirror && !mirror->is_whole) load_around(visit.workspace, mirror, -1);
  return leave_mirror(&visit, array) == AD_OK && mirror ? (ad_real *)mirror->cells : NULL;
}

/* In `u(0) * norm(u)` a compiler may take the reference, call the function, and only then read the
 * element. So the cells that were reached last stay good, and their writes are still stored. */
static int list_recent(const adf_mirror *mirror, int64_t *positions) {
  int count = 0;
  for (int k = 0; k < RECENT_CELLS; k++) {
    size_t position = (recent[k] - (uintptr_t)mirror->cells) / adf_cell_size(mirror);
    bool is_new = position < (size_t)mirror->size;
    for (int n = 0; n < count && is_new; n++) is_new = positions[n] != (int64_t)position;
    if (is_new && !adf_is_poisoned(mirror, (int64_t)position))
      positions[count++] = (int64_t)position;
  }
  return count;
}

/* The cells stay, so that a reference which is kept too long gives an error and no crash. Other
 * threads may still be reading them, so among threads they keep their contents too. */
static void close_mirror(adf_workspace *workspace, adf_mirror *mirror, bool keeps_recent) {
  int64_t written = adf_count_written(mirror), positions[RECENT_CELLS];
  if (mirror->loaded == 0 && written == 0 && keeps_recent) return;
  workspace->mirror_calls++;
  adf_store_written(workspace, mirror, written);
  workspace->mirror_calls--;
  adf_spoil_array(mirror->array, workspace->status);
  adf_break(workspace->tape, workspace->status);

  bool is_alone = !is_among_threads();
  int count = keeps_recent && is_alone ? list_recent(mirror, positions) : 0;
  adf_mirror_run *kept = NULL;
  for (int k = 0; k < count; k++) adf_add_run(workspace, mirror, &kept, positions[k], 1);
  mirror->is_poisoned = is_alone && (mirror->is_poisoned || mirror->is_whole);
  unload(workspace, mirror, is_alone);
  for (adf_mirror_run *run = mirror->runs = kept; run; run = run->next)
    memcpy(adf_cell_at(mirror, run->first), run + 1, adf_cell_size(mirror));
}

bool adf_close_mirror(adf_workspace *workspace, ad_array array) {
  adf_mirror *mirror = workspace->mirror_calls ? NULL : mirror_of(workspace, array);
  if (mirror && mirror->runs && workspace->status == AD_OK) close_mirror(workspace, mirror, true);
  return workspace->status == AD_OK;
}

void adf_outdate_mirror(adf_workspace *workspace, ad_array array) {
  const adf_mirror *mirror = workspace->mirror_calls ? NULL : mirror_of(workspace, array);
  for (adf_mirror_run *run = mirror && mirror->loaded == 0 ? mirror->runs : NULL; run;
       run = run->next) {
    adf_poison_cells(mirror, run->first, 1);
    memcpy(run + 1, adf_cell_at(mirror, run->first), adf_cell_size(mirror));
  }
}

void adf_drop_mirror(adf_workspace *workspace, ad_array array) {
  adf_mirror *mirror = mirror_of(workspace, array);
  if (mirror) destroy(workspace, mirror);
}

void adf_drop_mirrors(adf_workspace *workspace, bool keeps_lasting) {
  for (adf_mirror *mirror = workspace->mirrors, *next; mirror; mirror = next) {
    next = mirror->next;
    if (!keeps_lasting || !adf_is_lasting(mirror->array.id)) destroy(workspace, mirror);
  }
}

void adf_spoil_written_mirrors(ad_tape *tape, ad_status status) {
  adf_visit visit = adf_enter(tape, "a loop");
  for (adf_mirror *mirror = visit.workspace ? visit.workspace->mirrors : NULL, *next; mirror;
       mirror = next) {
    next = mirror->next;
    if (mirror->is_map || adf_count_written(mirror) == 0) continue;
    adf_spoil_array(mirror->array, status);
    if (!is_among_threads()) unload(visit.workspace, mirror, true);
  }
  adf_leave(&visit);
}
