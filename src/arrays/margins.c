/* A region is runs of consecutive elements, and its margins are the gaps before, between and after
 * those. */
#include "arrays/margins.h"

#include "runtime/launch.h"
#include "tape/base/threads.h"

/* A short gap costs a cache line, and so as much as this many elements of a long one. */
enum { COST_OF_A_GAP = 16, GAPS_AHEAD = 8 };

typedef enum { FILL, COPY, ADD } action;

typedef struct {
  action action;
  double *buffer;
  const double *source;
  double value;
} movement;

/* The runs lie along the dimensions from `rank` on. */
typedef struct {
  int rank;
  int64_t count, length, first, extents[AD_MAX_RANK], strides[AD_MAX_RANK];
} runs;

static runs runs_of(const adf_data *data, const adf_region *region) {
  const ad_shape shape = adf_dense(data->shape);
  runs r = {.rank = shape.rank - 1, .count = 1};
  while (r.rank > 0 && region->extents[r.rank] == shape.extents[r.rank]) r.rank--;
  r.length = region->extents[r.rank] * shape.strides[r.rank];
  for (int d = 0; d <= r.rank; d++) r.first += region->begin[d] * shape.strides[d];
  for (int d = 0; d < r.rank; d++) {
    r.count *= r.extents[d] = region->extents[d];
    r.strides[d] = shape.strides[d];
  }
  return r;
}

static int64_t start_of(const runs *r, int64_t run) {
  int64_t start = r->first;
  for (int d = r->rank - 1; d >= 0; run /= r->extents[d--])
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a region is not empty
    start += run % r->extents[d] * r->strides[d];
  return start;
}

static inline void move(const movement *m, int64_t begin, int64_t end) {
  double *restrict buffer = m->buffer;
  const double *restrict source = m->source, value = m->value;
  if (m->action == FILL)
    for (int64_t k = begin; k < end; k++) buffer[k] = value;
  else if (m->action == COPY)
    for (int64_t k = begin; k < end; k++) buffer[k] = source[k];
  else
    for (int64_t k = begin; k < end; k++) buffer[k] += source[k];
}

/* The gaps after the runs [first, end), of which the last run of all is none. */
static void move_gaps(const movement *m, const runs *r, int64_t first, int64_t end) {
  const int64_t rows = r->extents[r->rank - 1], stride = r->strides[r->rank - 1];
  for (int64_t run = first, start = start_of(r, run), row = run % rows; run < end; run++) {
    int64_t gap = start + r->length;
    start += stride;
    if (++row == rows) row = 0, start = start_of(r, run + 1);
    if (row + GAPS_AHEAD < rows) __builtin_prefetch(m->buffer + gap + GAPS_AHEAD * stride, 1);
    move(m, gap, start);
  }
}

static void move_share(const movement *m, const runs *r, int64_t size, int part, int parts) {
  int64_t gaps = r->count - 1, last = start_of(r, gaps) + r->length;
  move(m, r->first * part / parts, r->first * (part + 1) / parts);
  if (gaps > 0) move_gaps(m, r, gaps * part / parts, gaps * (part + 1) / parts);
  move(m, last + (size - last) * part / parts, last + (size - last) * (part + 1) / parts);
}

static int threads_for(const adf_data *data, const runs *r) {
  int64_t work = data->size + (COST_OF_A_GAP - r->length) * r->count;
  return adf_team_for(work / ADF_GRAIN / 2, data->workspace->engine.threads);
}

/* A device takes the margins as boxes: one below and one above the region in each dimension. */
static void move_boxes(const adf_data *data, const adf_region *region, movement m) {
  const ad_shape shape = adf_dense(data->shape);
  adf_box box = {.rank = shape.rank};
  adf_access to = {.buffer = m.buffer, .size = data->size}, from = {.buffer = (double *)m.source};
  for (int d = 0; d < shape.rank; d++) {
    box.end[d] = shape.extents[d];
    to.strides[d] = from.strides[d] = shape.strides[d];
  }
  for (int d = 0; d < shape.rank; d++) {
    const int64_t cuts[] = {0, region->begin[d], region->begin[d] + region->extents[d], box.end[d]};
    for (int side = 0; side < 4; side += 2) {
      box.begin[d] = cuts[side], box.end[d] = cuts[side + 1];
      if (adf_points(&box) > 0)
        adf_run_move(data->workspace, "margin", &box, m.action == ADD ? ADF_ADD : ADF_ASSIGN, &to,
                     &from, m.value);
    }
    box.begin[d] = cuts[1], box.end[d] = cuts[2];
  }
}

static void move_margins(const adf_data *data, const adf_region *region, movement m) {
  if (!data->workspace->engine.executor->on_host) {
    move_boxes(data, region, m);
    return;
  }
  const runs r = runs_of(data, region);
#pragma omp parallel num_threads(threads_for(data, &r))
  {
    fenv_t traps = adf_mask_traps();
    move_share(&m, &r, data->size, omp_get_thread_num(), omp_get_num_threads());
    adf_restore_traps(&traps);
  }
}

void adf_margins_fill(const adf_data *data, const adf_region *region, double *buffer,
                      double value) {
  move_margins(data, region, (movement){FILL, buffer, NULL, value});
}

void adf_margins_copy(const adf_data *data, const adf_region *region, double *buffer,
                      const double *source) {
  move_margins(data, region, (movement){COPY, buffer, source, 0});
}

void adf_margins_add(const adf_data *data, const adf_region *region, double *buffer,
                     const double *source) {
  move_margins(data, region, (movement){ADD, buffer, source, 0});
}
