/* A profile as a table for people. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/profile/rows.h"

typedef struct {
  FILE *file;
  adf_profile_row **rows; /* those in one parent stand together, with the costliest first */
  int64_t count;
  int64_t *first_inside; /* by row: a place in that list, or 0 */
  double whole;
  int width; /* of the names' column */
} table;

static double time_of(const adf_profile_row *row) {
  return row->figures.forward_time + row->figures.replay_time + row->figures.back_time;
}

static int by_parent_and_time(const void *a, const void *b) {
  const adf_profile_row *x = *(adf_profile_row *const *)a, *y = *(adf_profile_row *const *)b;
  if (x->figures.parent != y->figures.parent) return x->figures.parent < y->figures.parent ? -1 : 1;
  if (time_of(x) != time_of(y)) return time_of(x) > time_of(y) ? -1 : 1;
  return x->number < y->number ? -1 : 1;
}

static int indent_of(const adf_profile_row *row) {
  int indent = 0;
  while ((row = row->outer)) indent += 2;
  return indent;
}

static void write_manner(FILE *file, const ad_profile_row *row) {
  const struct {
    int64_t count;
    const char *words;
  } ways[] = {{row->compiled, "compiled"},
              {row->interpreted, "interpreted"},
              {row->on_gpu, "GPU"},
              {row->pointwise, *row->reason ? "not traced" : "loop form"}};
  int64_t all = row->compiled + row->interpreted + row->on_gpu + row->pointwise;
  const char *gap = "  ";
  for (size_t k = 0; k < sizeof ways / sizeof *ways; k++) {
    if (ways[k].count == 0) continue;
    fprintf(file, "%s%s", gap, ways[k].words);
    if (ways[k].count < all) fprintf(file, " %" PRId64, ways[k].count);
    gap = ", ";
  }
  if (*row->reason) fprintf(file, ": %s", row->reason);
  fputc('\n', file);
}

/* In whole microseconds, since a locale may change the decimal point. */
static void write_milliseconds(FILE *file, double seconds) {
  int64_t microseconds = (int64_t)(seconds * 1e6 + 0.5);
  fprintf(file, " %7" PRId64 ".%03" PRId64, microseconds / 1000, microseconds % 1000);
}

/* NOLINTNEXTLINE(misc-no-recursion): rows nest no deeper than the program's labels and calls. */
static void write_row(const table *t, const adf_profile_row *row) {
  const ad_profile_row *figures = &row->figures;
  if (figures->calls + figures->replays == 0 && time_of(row) == 0) return;
  int indent = indent_of(row);
  fprintf(t->file, "%*s%-*s %4.0f%% %8" PRId64, indent, "", t->width - indent, row->name,
          t->whole > 0 ? 100 * time_of(row) / t->whole : 0, figures->calls);
  write_milliseconds(t->file, figures->forward_time);
  write_milliseconds(t->file, figures->replay_time);
  write_milliseconds(t->file, figures->back_time);
  fprintf(t->file, " %10zu", (figures->bytes + 1023) / 1024);
  write_manner(t->file, figures);
  for (int64_t k = t->first_inside[row->number]; k > 0 && k < t->count && t->rows[k]->outer == row;
       k++)
    write_row(t, t->rows[k]);
}

static void write_table(table *t, const adf_profile *profile) {
  memcpy(t->rows, profile->rows, (size_t)t->count * sizeof(adf_profile_row *));
  qsort(t->rows, (size_t)t->count, sizeof(adf_profile_row *), by_parent_and_time);
  for (int64_t k = t->count - 1; k > 0; k--) {
    const adf_profile_row *row = t->rows[k];
    int width = indent_of(row) + (int)strlen(row->name);
    if (width > t->width) t->width = width;
    t->first_inside[row->outer->number] = k;
  }
  fprintf(t->file, "%-*s %5s %8s %11s %11s %11s %10s  %s\n", t->width, "part", "share", "calls",
          "forward ms", "replay ms", "back ms", "kept KiB", "how it ran");
  write_row(t, t->rows[0]);
}

const char *ad_tape_profile_text(ad_tape *tape) {
  if (!ad_tape_profile_row(tape, 0)) return "";
  adf_profile *profile = tape->profiling.profile;
  free(profile->text);
  profile->text = NULL;
  size_t bytes = 0;
  table t = {.file = open_memstream(&profile->text, &bytes),
             .rows = calloc((size_t)profile->count, sizeof(adf_profile_row *)),
             .count = profile->count,
             .first_inside = calloc((size_t)profile->count, sizeof(int64_t)),
             .whole = time_of(profile->rows[0]),
             .width = (int)strlen("part")};
  bool is_written = t.file && t.rows && t.first_inside;
  if (is_written) write_table(&t, profile);
  if (t.file && ferror(t.file)) is_written = false;
  if (t.file && fclose(t.file) != 0) is_written = false;
  free(t.rows);
  free(t.first_inside);
  return is_written && profile->text ? profile->text : "";
}
