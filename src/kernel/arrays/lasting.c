/* See lasting.h. */
#include "kernel/arrays/lasting.h"

typedef struct listing {
  uint64_t id;
  adf_data *data;
  struct listing *next;
} listing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static listing *listings;
static uint64_t arrays_made;

static adf_data *find(uint64_t id, ad_tape **tape) {
  pthread_mutex_lock(&lock);
  const listing *entry = listings;
  while (entry && entry->id != id) entry = entry->next;
  adf_data *data = entry ? entry->data : NULL;
  *tape = data ? data->workspace->tape : NULL;
  pthread_mutex_unlock(&lock);
  return data;
}

ad_tape *adf_lasting_tape(uint64_t id) {
  ad_tape *tape;
  find(id, &tape);
  return tape;
}

adf_data *adf_lasting_find(adf_workspace *workspace, uint64_t id) {
  ad_tape *tape;
  adf_data *data = find(id, &tape);
  if (!data)
    return adf_refuse(workspace, AD_ERROR_STALE,
                      "the index map or detached array has been released");
  for (const adf_workspace *reader = workspace; reader; reader = reader->parent)
    if (reader->tape == tape) return data;
  return adf_refuse(workspace, AD_ERROR_TAPE,
                    "the index map or detached array belongs to another tape");
}

/* Removes one of a workspace's arrays, or all of them for an id of 0. */
void adf_lasting_release(adf_workspace *workspace, uint64_t id) {
  pthread_mutex_lock(&lock);
  for (listing **link = &listings; *link;) {
    listing *entry = *link;
    if (entry->data->workspace != workspace || (id != 0 && entry->id != id)) {
      link = &entry->next;
      continue;
    }
    *link = entry->next;
    entry->data->released = true;
    adf_data_drop_reader(entry->data);
    adf_workspace_give(workspace, entry);
  }
  pthread_mutex_unlock(&lock);
}

void adf_lasting_clear(adf_workspace *workspace) { adf_lasting_release(workspace, 0); }

ad_array adf_leave_with_lasting(const adf_visit *visit, adf_data *data) {
  listing *entry = data ? adf_workspace_take(visit->workspace, 1, sizeof *entry) : NULL;
  uint64_t id = 0;
  if (entry) {
    pthread_mutex_lock(&lock);
    id = adf_id(ADF_KIND_LASTING, ++arrays_made);
    if (data->type != ADF_FLOAT64) data->map = id;
    *entry = (listing){id, data, listings};
    listings = entry;
    pthread_mutex_unlock(&lock);
  } else {
    adf_data_drop_reader(data);
  }
  ad_status status = adf_leave(visit);
  return (ad_array){status == AD_OK ? id : adf_error_id(status)};
}
