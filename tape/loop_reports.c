/* See loop_reports.h. */
#include "tape/loop_reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/tape.h"

enum { BUCKETS = 128, KEYS = 1024, WAYS = 4 };

typedef struct adf_loop_reports {
  pthread_mutex_t lock;
  adf_loop_row *buckets[BUCKETS], **rows;
  size_t count;
  _Atomic uint64_t passed[KEYS];
} reports;

static reports *reports_of(ad_tape *tape) {
  if (tape->works_for) tape = tape->works_for;
  reports *found = tape->loop_reports, *made = found ? NULL : calloc(1, sizeof *made);
  if (!made) return found;
  pthread_mutex_init(&made->lock, NULL);
  if (atomic_compare_exchange_strong(&tape->loop_reports, &found, made)) return made;
  free(made);
  return found;
}

static adf_loop_row *add_row(reports *all, const char *file, int line) {
  adf_loop_row **rows =
      (adf_loop_row **)realloc((void *)all->rows, (all->count + 1) * sizeof(adf_loop_row *));
  if (!rows) return NULL;
  all->rows = rows;
  size_t length = strlen(file) + 1, room = length + sizeof ":-2147483648";
  adf_loop_row *row = calloc(1, sizeof *row + room + length);
  if (!row) return NULL;
  const char *folders_end = strrchr(file, '/');
  snprintf(row->name, room, "%s:%d", folders_end ? folders_end + 1 : file, line);
  row->report = (ad_loop_report){
      .file = memcpy(row->name + room, file, length), .line = line, .reason = row->reason};
  return rows[all->count++] = row;
}

adf_loop_row *adf_loop_row_at(ad_tape *tape, const char *file, int line) {
  reports *all = reports_of(tape);
  if (!all) return NULL;
  if (!file) file = "ad_trace";
  pthread_mutex_lock(&all->lock);
  adf_loop_row **link = &all->buckets[(unsigned)line % BUCKETS];
  while (*link && ((*link)->report.line != line || strcmp((*link)->report.file, file) != 0))
    link = &(*link)->next;
  if (!*link) *link = add_row(all, file, line);
  adf_loop_row *row = *link;
  pthread_mutex_unlock(&all->lock);
  return row;
}

void adf_count_loop(ad_tape *tape, adf_loop_row *row, bool is_traced, int64_t paths,
                    const char *reason) {
  reports *all = reports_of(tape);
  pthread_mutex_lock(&all->lock);
  row->report.calls++;
  row->report.traced += is_traced;
  if (paths > row->report.paths) row->report.paths = paths;
  if (is_traced && paths > row->traced_paths) row->traced_paths = paths;
  if (reason[0]) snprintf(row->reason, sizeof row->reason, "%s", reason);
  pthread_mutex_unlock(&all->lock);
}

const ad_loop_report *ad_tape_loop(ad_tape *tape, int64_t row) {
  const reports *all = !tape ? NULL : (tape->works_for ? tape->works_for : tape)->loop_reports;
  return all && row >= 0 && (size_t)row < all->count ? &all->rows[row]->report : NULL;
}

static _Atomic uint64_t *set_of(ad_tape *tape, uint64_t key) {
  return reports_of(tape)->passed + (key >> 32) % (KEYS / WAYS) * WAYS;
}

bool adf_has_passed(ad_tape *tape, uint64_t key) {
  const _Atomic uint64_t *set = set_of(tape, key);
  for (int way = 0; way < WAYS; way++)
    if (set[way] == key) return true;
  return false;
}

void adf_note_pass(ad_tape *tape, uint64_t key) {
  _Atomic uint64_t *set = set_of(tape, key);
  for (int way = WAYS - 1; way > 0; way--) set[way] = set[way - 1];
  set[0] = key;
}

void adf_loop_reports_destroy(ad_tape *tape) {
  reports *all = tape->loop_reports;
  if (!all) return;
  for (size_t k = 0; k < all->count; k++) free(all->rows[k]);
  free((void *)all->rows);
  pthread_mutex_destroy(&all->lock);
  free(all);
}
