/* See private_tape.h. */
#include "drivers/private_tape.h"

#include "runtime/workspace.h"
#include "tape/base/mix.h"
#include "tape/origins/origins.h"

static adf_workspace *workspace_of(const ad_tape *tape) {
  adf_attachment *attachment = tape->attachment;
  return (adf_workspace *)attachment;
}

bool adf_is_in_use(const ad_tape *tape) {
  const adf_workspace *workspace = workspace_of(tape);
  return tape->id_count > 0 || tape->sweeping || tape->running_loops > 0 || tape->direction != 0 ||
         adf_has_directed(tape) || (workspace && (workspace->node_count > 0 || workspace->listed));
}

ad_tape *adf_private_tape(ad_tape *parent, size_t memory_limit) {
  ad_tape_options options = parent->options;
  options.memory_limit = memory_limit;
  ad_tape *tape = ad_tape_create(&options);
  if (!tape) return NULL;
  tape->team = parent->team;
  tape->depth = parent->depth + 1;
  tape->works_for = parent->works_for ? parent->works_for : parent;
  tape->direction = parent->direction;
  tape->doubt = parent->doubt;
  if (tape->doubt == ADF_DOUBT_RANDOM) tape->doubt_seed = adf_random(parent->doubt_seed++, 0);
  tape->profiling.profile = parent->profiling.profile;
  tape->branches.reporter = parent->branches.reporter;
  if (tape->trace) adf_trace_work_for(tape, parent, -1);
  if (!workspace_of(parent)) return tape;
  adf_visit visit = adf_enter(tape, "a private tape");
  if (visit.workspace) visit.workspace->parent = workspace_of(parent);
  if (adf_leave(&visit) != AD_ERROR_MEMORY) return tape;
  ad_tape_destroy(tape);
  return NULL;
}
