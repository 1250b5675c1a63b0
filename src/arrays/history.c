/* See history.h. */
#include "arrays/history.h"

#include <adfold/operations.h>

#include "plan/builder.h"
#include "runtime/launch.h"

typedef struct {
  adf_data *positions;
  double *before, *after;
} patch;

/* A version's `patches` is how many of these lead to it. */
typedef struct adf_history {
  adf_workspace *workspace;
  double *buffer;
  int64_t size, versions;
  adf_data *newest; /* null once it has left */
  patch *patches;
  int64_t count, applied;
  bool is_rewound;
  struct adf_history *next_rewound;
} history;

static bool move_on_device(const history *h, const adf_data *positions, double *numbers,
                           bool saves) {
  adf_access whole = {.buffer = h->buffer, .size = h->size};
  adf_access list = {.buffer = positions->values, .size = positions->size, .strides = {1}};
  adf_plan plan;
  if (adf_plan_begin(&plan, &h->workspace->tape->pool,
                     &(adf_box){.rank = 1, .end = {positions->size}})) {
    int32_t position = adf_load(&plan, &list, ADF_NONE), zero = adf_literal(&plan, 0);
    int32_t address = adf_address(&plan, ADF_OPERATE(&plan, fmax, position, zero));
    list.buffer = numbers;
    if (saves)
      adf_store(&plan, ADF_ASSIGN, &list, ADF_NONE, adf_load(&plan, &whole, address), ADF_NONE);
    else
      adf_store(&plan, ADF_ASSIGN, &whole, address, adf_load(&plan, &list, ADF_NONE),
                ADF_OPERATE(&plan, greater_equal, position, zero));
  }
  return adf_run_plan(h->workspace, &plan, saves ? "saving a patch" : "applying a patch", NULL);
}

/* Copies a patch's numbers out of the buffer, or into it. A position that occurs twice has the same
 * number both times. On the host this takes no memory, and so cannot fail. */
static bool move(const history *h, const adf_data *positions, double *numbers, bool saves) {
  if (!h->workspace->engine.executor->on_host) return move_on_device(h, positions, numbers, saves);
  const double *at = positions->values;
  for (int64_t k = 0; k < positions->size; k++) {
    if (at[k] < 0) continue;
    if (saves)
      numbers[k] = h->buffer[(int64_t)at[k]];
    else
      h->buffer[(int64_t)at[k]] = numbers[k];
  }
  return true;
}

static void join(history *h, adf_data *data) {
  data->history = h;
  data->values = h->buffer;
  data->patches = h->count;
  h->versions++;
  h->newest = data;
}

bool adf_history_extend(adf_data *old, adf_data *next) {
  if (!old->history) {
    history *h = adf_workspace_take(old->workspace, 1, sizeof *h);
    if (!h) return false;
    *h = (history){.workspace = old->workspace, .buffer = old->values, .size = old->size};
    join(h, old);
  }
  join(old->history, next);
  return true;
}

bool adf_history_save(adf_data *next, adf_data *positions) {
  history *h = next->history;
  patch *patches =
      adf_workspace_grow(h->workspace, h->patches, (size_t)h->count + 1, sizeof *patches);
  if (!patches) return false;
  h->patches = patches;
  adf_data_add_reader(positions);
  patch *added = &patches[h->count++];
  *added = (patch){positions, adf_buffer_create(positions), NULL};
  added->after = adf_buffer_create(positions);
  if (added->after && move(h, positions, added->before, true)) {
    h->applied = next->patches = h->count;
    return true;
  }
  adf_buffer_release(positions, added->before);
  adf_buffer_release(positions, added->after);
  adf_data_drop_reader(positions);
  h->count--;
  return false;
}

bool adf_history_commit(const adf_data *old, const adf_data *next) {
  const history *h = next->history;
  bool moved = true;
  for (int64_t k = old->patches; h && k < h->count; k++)
    moved &= move(h, h->patches[k].positions, h->patches[k].after, true);
  return moved;
}

static bool roll_to(history *h, int64_t applied) {
  while (h->applied != applied) {
    bool undoes = h->applied > applied;
    const patch *p = &h->patches[h->applied - undoes];
    if (!move(h, p->positions, undoes ? p->before : p->after, false)) return false;
    h->applied += undoes ? -1 : 1;
  }
  return true;
}

bool adf_history_recall(const adf_data *data) {
  history *h = data->history;
  if (!h || h->applied == data->patches) return true;
  if (!h->is_rewound) {
    h->is_rewound = true;
    h->next_rewound = h->workspace->rewound;
    h->workspace->rewound = h;
  }
  return roll_to(h, data->patches);
}

/* If a device fails here, the arrays hold old versions, which only a reset mends. */
void adf_histories_restore(adf_workspace *workspace) {
  ad_status outcome = workspace->status;
  for (history *h = workspace->rewound; h; h = h->next_rewound) {
    workspace->status = AD_OK;
    h->is_rewound = false;
    if (roll_to(h, h->count)) continue;
    adf_break(workspace->tape, workspace->status);
    if (outcome == AD_OK) outcome = workspace->status;
  }
  workspace->rewound = NULL;
  workspace->status = outcome;
}

void adf_history_leave(adf_data *data) {
  history *h = data->history;
  data->history = NULL;
  data->values = NULL;
  if (h->newest == data) h->newest = NULL;
  if (--h->versions > (h->newest ? 1 : 0)) return;
  if (h->newest)
    h->newest->history = NULL;
  else
    adf_buffer_release(data, h->buffer);
  for (int64_t k = 0; k < h->count; k++) {
    adf_buffer_release(data, h->patches[k].before);
    adf_buffer_release(data, h->patches[k].after);
    adf_data_drop_reader(h->patches[k].positions);
  }
  adf_workspace_give(h->workspace, h->patches);
  adf_workspace_give(h->workspace, h);
}
