/* A tape's life: creation, reset and destruction. */
#include "tape/tape.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/base/fork.h"
#include "tape/base/threads.h"
#include "tape/crew.h"
#include "tape/loop_reports.h"
#include "tape/origins/origins.h"
#include "tape/team.h"

enum { LARGEST_SIZED_STRUCT = 4096 };

bool adf_copy_sized(void *own, size_t own_size, const void *given, size_t least) {
  size_t size;
  memcpy(&size, given, sizeof size);
  memset(own, 0, own_size);
  if (size < least || size > LARGEST_SIZED_STRUCT) return false;
  for (size_t k = own_size; k < size; k++)
    if (((const char *)given)[k] != 0) return false;
  memcpy(own, given, size < own_size ? size : own_size);
  return true;
}

static void read_options(ad_tape *tape, const ad_tape_options *options) {
  if (!options)
    tape->options.size = sizeof tape->options;
  else
    adf_copy_sized(&tape->options, sizeof tape->options, options,
                   ADF_SIZE_THROUGH(ad_tape_options, stream));
  const char *executor = tape->options.executor;
  if (!executor || !*executor) executor = getenv("ADFOLD_EXECUTOR");
  snprintf(tape->executor, sizeof tape->executor, "%s", executor ? executor : "");
  tape->options.executor = tape->executor;
}

/* Bad options break every recording of the tape, since there is no other way to explain them. */
static void check_options(ad_tape *tape) {
  if (tape->options.size == 0)
    adf_break(tape, adf_fail(tape, AD_ERROR_ARGUMENT,
                             "ad_tape_create: the options' size is wrong; set it to "
                             "sizeof(ad_tape_options), which is %zu",
                             sizeof(ad_tape_options)));
  else if (tape->options.threads < 0 || tape->options.threads > ADF_MAX_THREADS)
    adf_break(tape, adf_fail(tape, tape->options.threads < 0 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                             "ad_tape_create: %d threads; give 1 to %d, or 0 for OpenMP's count",
                             tape->options.threads, ADF_MAX_THREADS));
  else if (!isgreaterequal(tape->options.branch_margin, 0))
    adf_break(tape, adf_fail(tape, AD_ERROR_ARGUMENT,
                             "ad_tape_create: a branch_margin of %g; give a positive one, or 0",
                             tape->options.branch_margin));
}

static void set_first_id(ad_tape *tape) {
  tape->first_id =
      adf_id(tape->trace ? AD_DETAIL_KIND_TRACED : AD_DETAIL_KIND_VARIABLE, tape->base);
}

ad_tape *ad_tape_create(const ad_tape_options *options) {
  ad_tape *tape = aligned_alloc(ADF_CACHE_LINE, sizeof *tape);
  if (!tape) return NULL;
  memset(tape, 0, sizeof *tape);
  if (!adf_ids_open(tape, &tape->base)) {
    free(tape);
    return NULL;
  }
  read_options(tape, options);
  pthread_mutex_init(&tape->lock, NULL);
  pthread_mutex_init(&tape->pages.lock, NULL);
  adf_blocks_init(&tape->blocks);
  adf_failures_init(&tape->failures);
  adf_branches_open(tape);
  adf_pool_init(&tape->pool, tape->options.memory_limit);
  adf_pool_charge(&tape->pool, sizeof *tape);
  tape->top_level = ADF_FIRST_LEVEL;
  if (tape->options.trace_origins && !adf_trace_create(tape)) {
    ad_tape_destroy(tape);
    return NULL;
  }
  set_first_id(tape);
  check_options(tape);
  return tape;
}

/* Gives the recording's memory back, and returns how many serial numbers it used. */
static uint64_t forget_recording(ad_tape *tape) {
  tape->sweeping = true; /* destructors are callbacks too */
  for (uint32_t k = 0; k < tape->lane_count; k++) adf_lane_pause(tape->lanes[k]);
  for (uint32_t k = 0; k < tape->lane_count; k++) adf_lane_clear(tape->lanes[k]);
  adf_attachment *attachment = tape->attachment;
  uint64_t used = attachment ? attachment->reset(attachment) : 0;
  if (tape->id_count > used) used = tape->id_count;
  const uint64_t records = adf_has_directed(tape) ? adf_directed_clear(tape) : 0;
  if (records > used) used = records;
  if (tape->trace) adf_trace_reset(tape);
  atomic_store_explicit(&tape->outlets.list, NULL, memory_order_relaxed);
  atomic_store_explicit(&tape->outlets.first_is_taken, false, memory_order_relaxed);
  atomic_store_explicit(&tape->has_statements, false, memory_order_relaxed);
  if (tape->watched.indices) adf_watched_clear(tape);
  if (tape->branches.recorded.sites) adf_ties_clear(tape);
  if (tape->blocks.page_count > 1) adf_blocks_clear(tape);
  adf_adjoints_free(tape);
  tape->adjoint_count = 0;
  atomic_store_explicit(&tape->id_count, 0, memory_order_relaxed);
  atomic_store_explicit(&tape->top_level, ADF_FIRST_LEVEL, memory_order_relaxed);
  tape->swept = tape->sweeping = false;
  return used;
}

static bool refuse_in_callback(ad_tape *tape, const char *caller) {
  ad_status status = adf_check_idle(tape, caller);
  if (status != AD_OK) adf_break(tape, status);
  return status != AD_OK;
}

void ad_tape_reset(ad_tape *tape) {
  if (!tape || refuse_in_callback(tape, "ad_tape_reset")) return;
  tape->base = adf_ids_advance(tape->base, forget_recording(tape));
  set_first_id(tape);
  adf_labels_reset(&tape->labels);
  adf_pool_end_round(&tape->pool);
  adf_failures_clear(&tape->failures);
  atomic_store_explicit(&tape->broken, AD_OK, memory_order_relaxed);
  tape->message_checksum = 0;
  if (tape->team && tape->depth == 0) tape->team->reset(tape->team);
  check_options(tape);
}

void ad_tape_destroy(ad_tape *tape) {
  if (!tape || refuse_in_callback(tape, "ad_tape_destroy")) return;
  if (tape->team && tape->depth == 0) tape->team->destroy(tape->team);
  adf_ids_close(tape->base, forget_recording(tape));
  adf_attachment *attachment = tape->attachment;
  if (attachment) attachment->destroy(attachment);
  adf_crews_free(tape);
  adf_lanes_retire(tape);
  if (tape->trace) adf_trace_destroy(tape);
  adf_labels_destroy(&tape->labels);
  adf_branches_close(tape);
  adf_loop_reports_destroy(tape);
  adf_profile_close(tape);
  adf_pool_destroy(&tape->pool);
  adf_failures_destroy(&tape->failures);
  pthread_mutex_destroy(&tape->pages.lock);
  pthread_mutex_destroy(&tape->lock);
  free(tape);
}

/* The pool's lock is not part of the tape's visible state. */
static adf_pool *pool_of(const ad_tape *tape) { return (adf_pool *)&tape->pool; }

size_t ad_tape_bytes(const ad_tape *tape) {
  if (!tape) return 0;
  return adf_pool_used(pool_of(tape)) - (tape->has_statements ? 0 : sizeof tape->first_statements);
}

size_t ad_tape_peak_bytes(const ad_tape *tape) { return tape ? adf_pool_peak(pool_of(tape)) : 0; }

ad_status adf_refuse_busy(ad_tape *tape, const char *caller) {
  if (tape->sweeping)
    return adf_fail(tape, AD_ERROR_BUSY,
                    "%s: a callback used the tape that called it; give it a tape of its own",
                    caller);
  return adf_fail(tape, AD_ERROR_BUSY,
                  "%s: a loop is still running on the tape; call this after it", caller);
}

int adf_threads_for_several(const ad_tape *tape, int64_t tasks) {
  /* One thread gives the same bits, and the same first NaN in every run. */
  if (adf_in_loop() || (tape && tape->trace)) return 1;
  int threads = tape ? tape->options.threads : 0;
  if (threads <= 0 || threads > ADF_MAX_THREADS) threads = omp_get_max_threads();
  return adf_usable_threads((int)adf_greater(1, adf_lesser(threads, tasks)));
}
