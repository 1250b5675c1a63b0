/* Makes a tape's workspace, begins calls into it, and notes their failures. */
#include "runtime/workspace.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/gradients.h"
#include "arrays/lasting.h"
#include "arrays/mirror.h"
#include "arrays/planes.h"
#include "kernel/graph/graph.h"
#include "plan/lowering/cache.h"
#include "runtime/waiting.h"
#include "tape/base/format.h"
#include "tape/base/threads.h"
#include "tape/tracing.h"

static uint64_t reset(adf_attachment *attachment) {
  adf_workspace *workspace = (adf_workspace *)attachment;
  uint64_t used = workspace->serials_used;
  adf_forget_waiting(workspace);
  adf_drop_mirrors(workspace, true);
  adf_graph_clear(workspace);
  adf_gradients_clear(workspace);
  return used;
}

static void stop_explaining(adf_workspace *workspace) {
  if (workspace->explanation) fclose(workspace->explanation);
  free(workspace->explanation_text);
  workspace->explanation = NULL;
  workspace->explanation_text = NULL;
}

static void destroy(adf_attachment *attachment) {
  adf_workspace *workspace = (adf_workspace *)attachment;
  adf_drop_mirrors(workspace, false);
  adf_lasting_clear(workspace);
  adf_function_cache_destroy(workspace->functions);
  if (workspace->engine.executor) workspace->engine.executor->close(&workspace->engine);
  stop_explaining(workspace);
  pthread_mutex_destroy(&workspace->lock.mutex);
  adf_workspace_give(workspace, workspace);
}

static adf_workspace *workspace_of(ad_tape *tape) {
  adf_attachment *attachment = tape->attachment;
  if (attachment) return (adf_workspace *)attachment;
  adf_workspace *made = adf_take(&tape->pool, 1, sizeof *made);
  if (!made) return NULL;
  *made = (adf_workspace){.attachment = {.apply = adf_graph_apply,
                                         .list_buffers = adf_gradients_list_buffers,
                                         .begin_sweep = adf_gradients_begin,
                                         .end_sweep = adf_gradients_end,
                                         .end_batch = adf_planes_end,
                                         .reset = reset,
                                         .destroy = destroy},
                          .tape = tape,
                          .engine = {.pool = &tape->pool, .options = &tape->options}};
  adf_biased_lock_init(&made->lock);
  if (atomic_compare_exchange_strong(&tape->attachment, &attachment, &made->attachment))
    return made;
  adf_give(&tape->pool, made);
  return (adf_workspace *)attachment;
}

adf_visit adf_enter(ad_tape *tape, const char *caller) {
  if (adf_tracing) {
    adf_tracing->refuse(caller);
    return (adf_visit){.status = AD_ERROR_UNSUPPORTED};
  }
  ad_status status = adf_check_open(tape, caller);
  if (status != AD_OK) return (adf_visit){.status = status};
  adf_workspace *workspace = workspace_of(tape);
  if (!workspace) return (adf_visit){.status = adf_note(tape, AD_ERROR_MEMORY)};
  return adf_enter_unchecked(workspace, caller);
}

adf_visit adf_enter_by_id(uint64_t id, const char *caller) {
  if (adf_is_error(id)) return (adf_visit){.status = adf_error_status(id)};
  if (id == 0) return (adf_visit){.status = AD_ERROR_ARGUMENT};
  ad_tape *tape = adf_is_lasting(id) ? adf_lasting_tape(id) : adf_tape_of(id);
  if (tape) return adf_enter(tape, caller);
  return (adf_visit){.status = adf_is_lasting(id) ? AD_ERROR_STALE : adf_why_no_tape(id)};
}

adf_visit adf_enter_to_read(ad_array array, const char *caller) {
  ad_tape *tape = adf_is_lasting(array.id) ? adf_lasting_tape(array.id) : NULL;
  return tape && tape->sweeping ? adf_enter_unchecked(workspace_of(tape), caller)
                                : adf_enter_by_id(array.id, caller);
}

void *adf_refuse(adf_workspace *workspace, ad_status status, const char *format, ...) {
  if (workspace->status != AD_OK) return NULL;
  char cause[ADF_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(cause, sizeof cause, format, arguments);
  va_end(arguments);
  workspace->status = adf_fail(workspace->tape, status, "%s: %s", workspace->caller, cause);
  return NULL;
}

bool adf_check(adf_workspace *workspace, ad_status status) {
  if (workspace->status == AD_OK && status != AD_OK)
    workspace->status = adf_note(workspace->tape, status);
  return workspace->status == AD_OK;
}

bool adf_check_engine(adf_workspace *workspace, ad_status status) {
  if (status != AD_OK && workspace->engine.failure[0])
    adf_refuse(workspace, status, "%s", workspace->engine.failure);
  workspace->engine.failure[0] = '\0';
  return adf_check(workspace, status);
}

adf_engine *adf_engine_of(adf_workspace *workspace) {
  adf_engine *engine = &workspace->engine;
  if (workspace->status != AD_OK) return NULL;
  if (!engine->executor &&
      !adf_check_engine(workspace, adf_engine_open(engine, workspace->tape->executor)))
    return NULL;
  engine->threads = adf_threads(workspace->tape, ADF_MAX_THREADS);
  return engine;
}

void *adf_workspace_take(adf_workspace *workspace, size_t count, size_t size) {
  if (workspace->status != AD_OK) return NULL;
  void *memory = adf_take(&workspace->tape->pool, count, size);
  if (!memory) adf_check(workspace, AD_ERROR_MEMORY);
  return memory;
}

void *adf_workspace_grow(adf_workspace *workspace, void *items, size_t count, size_t size) {
  if (workspace->status != AD_OK) return NULL;
  void *grown = adf_grow(&workspace->tape->pool, items, count, size);
  if (!grown) adf_check(workspace, AD_ERROR_MEMORY);
  return grown;
}

const char *ad_tape_executor(ad_tape *tape) {
  adf_visit visit = adf_enter(tape, "ad_tape_executor");
  const adf_engine *engine = visit.workspace ? adf_engine_of(visit.workspace) : NULL;
  adf_show(tape, adf_leave(&visit));
  return engine ? engine->description : NULL;
}

ad_status ad_tape_explain(ad_tape *tape, bool on) {
  adf_visit visit = adf_enter(tape, "ad_tape_explain");
  adf_workspace *workspace = visit.workspace;
  if (workspace) adf_run_waiting(workspace), stop_explaining(workspace);
  if (workspace && on) {
    workspace->explanation_number++;
    workspace->explanation =
        open_memstream(&workspace->explanation_text, &workspace->explanation_size);
    if (!workspace->explanation) adf_check(workspace, AD_ERROR_MEMORY);
  }
  return adf_leave(&visit);
}

const char *ad_tape_explanation(ad_tape *tape) {
  adf_workspace *workspace = tape ? (adf_workspace *)tape->attachment : NULL;
  if (!workspace || !workspace->explanation) return "";
  adf_visit visit = adf_enter_unchecked(workspace, "ad_tape_explanation");
  adf_run_waiting(workspace);
  adf_leave(&visit);
  return fflush(workspace->explanation) == 0 ? workspace->explanation_text : "";
}
