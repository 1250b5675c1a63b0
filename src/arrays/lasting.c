/* See lasting.h. */
#include "arrays/lasting.h"

#include <search.h>

#include "arrays/mirror.h"
#include "tape/base/fork.h"

/* Each entry is in a search tree for the whole process, and in its workspace's list. */
typedef struct adf_lasting_entry {
  uint64_t id;
  adf_data *data;
  struct adf_lasting_entry *next, **link;
} listing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
ADF_HOLD_ACROSS_FORK(lock)
static void *listings;
static _Atomic uint64_t arrays_made;

static int by_id(const void *a, const void *b) {
  uint64_t x = ((const listing *)a)->id, y = ((const listing *)b)->id;
  return (x > y) - (x < y);
}

static listing *find(uint64_t id, ad_tape **tape) {
  pthread_mutex_lock(&lock);
  listing **found = tfind(&(listing){.id = id}, &listings, by_id), *entry = found ? *found : NULL;
  *tape = entry ? entry->data->workspace->tape : NULL;
  pthread_mutex_unlock(&lock);
  return entry;
}

ad_tape *adf_lasting_tape(uint64_t id) {
  ad_tape *tape;
  find(id, &tape);
  return tape;
}

/* The mirror is the owner's, which may be a tape that this one works for. */
static adf_data *with_writes(adf_workspace *workspace, const listing *entry) {
  adf_workspace *owner = entry->data->workspace;
  if (!owner->mirrors) return entry->data;
  adf_visit visit = adf_enter_unchecked(owner, workspace->caller);
  adf_close_mirror(owner, (ad_array){entry->id});
  return adf_check(workspace, adf_leave(&visit)) ? entry->data : NULL;
}

adf_data *adf_lasting_find(adf_workspace *workspace, uint64_t id) {
  ad_tape *tape;
  const listing *entry = find(id, &tape);
  if (!entry)
    return adf_refuse(workspace, AD_ERROR_STALE,
                      "the index map or detached array has been released");
  for (const adf_workspace *reader = workspace; reader; reader = reader->parent)
    if (reader->tape == tape) return with_writes(workspace, entry);
  return adf_refuse(workspace, AD_ERROR_TAPE,
                    "the index map or detached array belongs to another tape");
}

static void release(adf_workspace *workspace, listing *entry) {
  pthread_mutex_lock(&lock);
  tdelete(entry, &listings, by_id);
  pthread_mutex_unlock(&lock);
  *entry->link = entry->next;
  if (entry->next) entry->next->link = entry->link;
  entry->data->released = true;
  workspace->invalidations++;
  adf_data_drop_reader(entry->data);
  adf_workspace_give(workspace, entry);
}

void adf_lasting_release(adf_workspace *workspace, uint64_t id) {
  ad_tape *tape;
  listing *entry = find(id, &tape);
  if (tape == workspace->tape) release(workspace, entry);
}

void adf_lasting_replace(adf_workspace *workspace, uint64_t id, uint64_t other) {
  ad_tape *tape;
  listing *kept = find(id, &tape), *given = find(other, &tape);
  if (!kept || !given) return;
  pthread_mutex_lock(&lock);
  adf_data *old = kept->data;
  kept->data = given->data;
  given->data = old;
  pthread_mutex_unlock(&lock);
  release(workspace, given);
}

void adf_lasting_clear(adf_workspace *workspace) {
  while (workspace->lasting) release(workspace, workspace->lasting);
}

static bool list(adf_workspace *workspace, listing *entry) {
  pthread_mutex_lock(&lock);
  bool listed = tsearch(entry, &listings, by_id) != NULL;
  pthread_mutex_unlock(&lock);
  if (!listed) return adf_check(workspace, AD_ERROR_MEMORY);
  if (entry->next) entry->next->link = &entry->next;
  workspace->lasting = entry;
  return true;
}

ad_array adf_leave_with_lasting(const adf_visit *visit, adf_data *data) {
  adf_workspace *workspace = visit->workspace;
  listing *entry = data ? adf_workspace_take(workspace, 1, sizeof *entry) : NULL;
  uint64_t id = adf_id(ADF_KIND_LASTING, ++arrays_made);
  if (entry) {
    if (data->type != ADF_FLOAT64) data->map = id;
    *entry = (listing){id, data, workspace->lasting, &workspace->lasting};
  }
  if (data && (!entry || !list(workspace, entry))) {
    adf_workspace_give(workspace, entry);
    adf_data_drop_reader(data);
  }
  ad_status status = adf_leave(visit);
  return (ad_array){status == AD_OK ? id : adf_error_id(status)};
}
