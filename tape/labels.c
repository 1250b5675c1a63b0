/* See labels.h. */
#include "tape/labels.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/lane.h"

typedef struct adf_label {
  ad_usage usage;
  size_t pool_bytes, statement_bytes;
  struct adf_label *outer; /* while it is open */
  bool is_open;
  char text[];
} label;

static int by_text(const void *a, const void *b) {
  return strcmp(((const ad_usage *)a)->label, ((const ad_usage *)b)->label);
}

/* Gives the open label what has been recorded since the last call. */
static void share_out(ad_tape *tape) {
  adf_labels *labels = &tape->labels;
  int64_t statements = 0, statement_bytes = 0, externals = 0;
  pthread_mutex_lock(&tape->lock);
  for (uint32_t k = 0; k < tape->lane_count; k++) {
    statements += adf_lane_statements(tape->lanes[k]);
    statement_bytes += adf_lane_statement_bytes(tape->lanes[k]);
    externals += tape->lanes[k]->externals;
  }
  pthread_mutex_unlock(&tape->lock);
  ad_usage *usage = labels->open ? &labels->open->usage : &labels->rest;
  usage->statements += statements - labels->statements;
  usage->externals += externals - labels->externals;
  if (labels->open)
    labels->open->statement_bytes += (size_t)(statement_bytes - labels->statement_bytes);
  labels->statements = statements;
  labels->statement_bytes = statement_bytes;
  labels->externals = externals;
}

static void switch_to(ad_tape *tape, label *next) {
  share_out(tape);
  tape->labels.open = next;
  tape->labels.text = next ? next->text : NULL;
  tape->pool.account = next ? &next->pool_bytes : NULL;
}

static label *find_or_add(adf_labels *labels, const char *text) {
  label **found = tfind(&(ad_usage){.label = text}, &labels->by_text, by_text);
  if (found) return *found;
  if (labels->count == labels->capacity) {
    label **all = reallocarray(labels->all, 2 * (size_t)labels->count + 1, sizeof(label *));
    if (!all) return NULL;
    labels->all = all;
    labels->capacity = 2 * labels->count + 1;
  }
  size_t bytes = strlen(text) + 1;
  label *added = calloc(1, sizeof *added + bytes);
  if (added) added->usage.label = memcpy(added->text, text, bytes);
  if (added && tsearch(added, &labels->by_text, by_text))
    return labels->all[labels->count++] = added;
  free(added);
  return NULL;
}

static ad_status begin(ad_tape *tape, const char *text) {
  adf_labels *labels = &tape->labels;
  if (!text || !*text)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "ad_label_begin: the label is null or empty");
  if (labels->refused > 0)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "ad_label_begin: the label around this one failed");
  char path[AD_MAX_LABEL_BYTES + 1];
  if (strnlen(text, sizeof path) == sizeof path ||
      snprintf(path, sizeof path, "%s%s%s", labels->open ? labels->text : "",
               labels->open ? "/" : "", text) > AD_MAX_LABEL_BYTES)
    return adf_fail(tape, AD_ERROR_LIMIT,
                    "ad_label_begin: a label has at most %d bytes, with those around it; shorten "
                    "it, or give each begin its ad_label_end",
                    AD_MAX_LABEL_BYTES);
  label *opened = find_or_add(labels, path);
  if (!opened) return adf_note(tape, AD_ERROR_MEMORY);
  opened->outer = labels->open;
  opened->is_open = true;
  switch_to(tape, opened);
  adf_profile_open_label(tape, text);
  return AD_OK;
}

ad_status ad_label_begin(ad_tape *tape, const char *text) {
  ad_status status = adf_check_idle(tape, "ad_label_begin");
  if (status != AD_OK || !tape) return status;
  status = begin(tape, text);
  tape->labels.refused += status != AD_OK;
  return status;
}

ad_status ad_label_end(ad_tape *tape) {
  ad_status status = adf_check_idle(tape, "ad_label_end");
  if (status != AD_OK || !tape) return status;
  label *closed = tape->labels.open;
  if (tape->labels.refused > 0) {
    tape->labels.refused--;
    return AD_OK;
  }
  if (!closed) return adf_fail(tape, AD_ERROR_ARGUMENT, "ad_label_end: no label is open");
  closed->is_open = false;
  adf_profile_close_label(tape);
  switch_to(tape, closed->outer);
  return AD_OK;
}

/* Chunks of statements serve one label after another, so they are shared out by the statement. */
static size_t bytes_of(const label *holder) { return holder->pool_bytes + holder->statement_bytes; }

const ad_usage *ad_tape_usage(ad_tape *tape, int64_t row) {
  if (!tape || row < 0 || row > tape->labels.count) return NULL;
  adf_labels *labels = &tape->labels;
  share_out(tape);
  if (row > 0) {
    label *holder = labels->all[row - 1];
    holder->usage.bytes = bytes_of(holder);
    return &holder->usage;
  }
  labels->rest.label = "";
  labels->rest.bytes = ad_tape_bytes(tape);
  for (int64_t k = 0; k < labels->count; k++) labels->rest.bytes -= bytes_of(labels->all[k]);
  return &labels->rest;
}

void adf_labels_reset(adf_labels *labels) {
  int64_t kept = 0;
  for (int64_t k = 0; k < labels->count; k++) {
    label *old = labels->all[k];
    old->usage.statements = old->usage.externals = 0;
    old->statement_bytes = 0;
    if (old->is_open || old->pool_bytes > 0) {
      labels->all[kept++] = old;
    } else {
      tdelete(old, &labels->by_text, by_text);
      free(old);
    }
  }
  labels->count = kept;
  labels->statement_bytes = 0;
  labels->statements = labels->externals = labels->rest.statements = labels->rest.externals = 0;
}

void adf_labels_destroy(adf_labels *labels) {
  tdestroy(labels->by_text, free);
  free(labels->all);
}
