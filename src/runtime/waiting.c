/* See waiting.h. */
#include "runtime/waiting.h"

#include "kernel/capture.h"
#include "runtime/evaluation.h"
#include "runtime/retention.h"
#include "tape/base/threads.h"
#include "tape/entry.h"

void adf_begin_waiting(adf_kernel *kernel, adf_entry *entry) {
  for (adf_target *t = kernel->targets; t < kernel->targets + kernel->target_count; t++) {
    if (!t->reads_old) adf_data_add_reader(t->old);
    t->reads_old = true;
  }
  kernel->workspace->waiting = kernel;
  kernel->workspace->waiting_entry = entry;
}

static void withdraw(adf_kernel *kernel, adf_entry *entry) {
  if (entry) entry->data = NULL;
  adf_kernel_free(kernel);
}

void adf_withdraw_waiting(adf_workspace *workspace) {
  withdraw(workspace->waiting, workspace->waiting_entry);
  workspace->waiting = NULL;
}

void adf_forget_waiting(adf_workspace *workspace) {
  if (!workspace->waiting_entry) adf_kernel_free(workspace->waiting);
  workspace->waiting = NULL;
}

void adf_spoil_targets(const adf_kernel *kernel) {
  const adf_workspace *workspace = kernel->workspace;
  for (size_t k = 0; k < workspace->node_count; k++) {
    adf_node *handle = workspace->nodes[k];
    if (handle->kind != ADF_NODE_ARRAY || handle->status != AD_OK) continue;
    for (int n = 0; n < kernel->target_count; n++)
      if (handle->data == kernel->targets[n].next) handle->status = workspace->status;
  }
}

bool adf_run_waiting(adf_workspace *workspace) {
  adf_kernel *kernel = workspace->waiting;
  adf_entry *entry = workspace->waiting_entry;
  if (!kernel || workspace->status != AD_OK) return workspace->status == AD_OK;
  workspace->waiting = NULL;

  /* A failure names the call that made the kernel. */
  const char *caller = workspace->caller;
  workspace->caller = kernel->name;
  fenv_t traps = adf_mask_traps();
  adf_evaluate(kernel, NULL);
  bool is_kept = workspace->status == AD_OK && entry && adf_plan_retention(kernel);
  adf_restore_traps(&traps);
  workspace->caller = caller;

  if (workspace->status != AD_OK) adf_spoil_targets(kernel);
  if (is_kept)
    adf_retain_sources(kernel);
  else
    withdraw(kernel, entry);
  return workspace->status == AD_OK;
}
