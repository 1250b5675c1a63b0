/* The auto executor interprets a plan until compiled code for it is there. It looks in the cache at
 * the plan's first use, and compiles in the background once the plan has proved hot. Both ways give
 * the same bits (cpu/pass.h), so the switch shows only in the time. */
#include "executors/jit/background.h"
#include "tape/base/threads.h"

/* Work is counted in instructions at one point. A run's fixed cost counts as so many points. */
enum { POINTS_OF_A_RUN = 256 };

/* A compiler takes about as long to start as it does over 256 instructions. For each instruction, a
 * plan is hot after this much work, which takes about a tenth as long as compiling it will. */
enum { INSTRUCTIONS_OF_A_START = 256, WORK_FOR_AN_INSTRUCTION = 1 << 18, RETRIES_WHILE_HOT = 4 };

/* A program that never repeats a plan must not fill its memory with keys. */
enum { LARGEST_REGISTRY = 64 << 20 };

static int64_t work_until_hot(const adf_plan *plan) {
  return ((int64_t)plan->instructions.count + INSTRUCTIONS_OF_A_START) * WORK_FOR_AN_INSTRUCTION;
}

/* Looks in the cache, and if the plan is hot and not there, starts a compiler. Whatever fails, the
 * plan goes on being interpreted. */
static void seek_code(const adf_cpu_pass *pass, bool is_hot) {
  adf_build *build = adf_build_for(pass);
  void *code = build ? adf_build_find(build, is_hot) : NULL;
  if (build && !code && is_hot && adf_build_in_background(build, pass->routine)) return;
  if (code) pass->routine->code = code;
  adf_build_destroy(build);
}

/* Of the threads that pass a routine's next mark together, one moves the mark and seeks the code.
 */
static void count_run(const adf_cpu_pass *pass) {
  adf_routine *routine = pass->routine;
  int64_t hot = work_until_hot(pass->plan), due = routine->due;
  int64_t points = adf_lesser(adf_points(&pass->plan->box), hot) + POINTS_OF_A_RUN;
  int64_t more = adf_lesser(points * pass->plan->instructions.count, hot);
  int64_t work = atomic_fetch_add(&routine->work, more) + more;
  bool is_hot = work >= hot, is_first = due == 0;
  int64_t next = is_hot ? work + hot / RETRIES_WHILE_HOT : hot;
  if (work >= due && atomic_compare_exchange_strong(&routine->due, &due, next) &&
      (is_first || adf_background_has_room(routine)))
    seek_code(pass, is_hot);
}

static const char *why_not_yet(const adf_cpu_pass *pass) {
  const char *failure = pass->routine->failure;
  if (failure) return failure;
  if (!adf_compiler_exists())
    return "there is no C compiler; install cc, or name gcc or clang in ADFOLD_CC";
  return pass->routine->work < work_until_hot(pass->plan)
             ? "it has not yet run enough to be compiled"
             : "its compiler has not yet finished";
}

static ad_status choose(adf_engine *engine, adf_cpu_pass *pass) {
  const char *reason = adf_why_never_compiled(pass->plan);
  if (!reason && !pass->routine &&
      !adf_find_routine(engine, pass, adf_registry_bytes() < LARGEST_REGISTRY))
    reason = "there is no memory to keep track of another kernel";
  if (reason) return adf_interpret_because(engine, pass, reason);

  if (!pass->routine->code && !pass->routine->failure) count_run(pass);
  void *code = pass->routine->code;
  if (!code)
    return adf_interpret_because(engine, pass, pass->plan->explanation ? why_not_yet(pass) : "");
  adf_use_code(pass, code);
  return AD_OK;
}

static ad_status run(adf_engine *engine, adf_plan *plan, adf_total *totals) {
  return adf_cpu_run(engine, plan, totals, choose);
}

static ad_status open(adf_engine *engine) { return adf_cpu_open(engine, "auto"); }

const adf_executor adf_auto_executor = {.name = "auto",
                                        ADF_CPU_MEMORY,
                                        .open = open,
                                        .close = adf_cpu_close,
                                        .run = run,
                                        .reduce = adf_cpu_reduce};
