/* See batch.h. */
#include <string.h>

#include "tape/base/threads.h"
#include "tape/batch/route.h"
#include "tape/sweep.h"

/* Batches are shared among threads only if each has so many statements. */
enum { STATEMENTS_WORTH_A_THREAD = 4096 };

typedef struct adf_spare_page {
  struct adf_spare_page *next;
} spare_page;

static adf_bundle *take_page(adf_batch *batch) {
  spare_page *spare = batch->spares;
  if (!spare) return adf_take(&batch->tape->pool, ADF_BLOCK_IDS, sizeof(adf_bundle));
  batch->spares = spare->next;
  return (adf_bundle *)spare;
}

/* A small recording uses only the start of its two blocks, and the rest needs no clearing. */
static size_t ids_in_use(const ad_tape *tape, uint32_t block) {
  const ad_detail_lane *lane = &tape->lanes[0]->front;
  const uint64_t ends[] = {adf_index_of(tape, lane->next_input), adf_index_of(tape, lane->next_id)};
  for (int k = 0; k < 2; k++)
    if (ends[k] / ADF_BLOCK_IDS == block && ends[k] % ADF_BLOCK_IDS != 0)
      return ends[k] % ADF_BLOCK_IDS;
  return ADF_BLOCK_IDS;
}

static size_t place_in_block(ad_real x) { return x.id % ADF_BLOCK_SPAN / AD_DETAIL_ID_STEP; }

static void add_sources(adf_batch *batch, size_t first_run, adf_bundle *page) {
  for (size_t number = first_run; number != 0; number = batch->route->runs[number - 1].next) {
    const adf_port_run *run = &batch->route->runs[number - 1];
    memset(batch->buffer, 0, (size_t)run->count * sizeof *batch->buffer);
    batch->job->give(batch, run->place, run->count, batch->buffer, batch->job->data);
    for (int64_t k = 0; k < run->count; k++) {
      const ad_real x = run->scalars[k];
      if (x.id != 0) adf_add_multiple(&page[place_in_block(x)], x.scale, &batch->buffer[k]);
    }
  }
}

adf_bundle *adf_batch_page(adf_batch *batch, uint32_t block) {
  adf_bundle *page = batch->out_of_memory ? NULL : take_page(batch);
  batch->out_of_memory = !page;
  if (!page) return memset(batch->overflow, 0, ADF_BLOCK_IDS * sizeof *page);
  /* Going forward, each variable but an input is written before it is read. */
  if (!batch->job->is_forward || adf_is_input(batch->tape, (uint64_t)block * ADF_BLOCK_IDS))
    memset(page, 0, ids_in_use(batch->tape, block) * sizeof *page);
  add_sources(batch, batch->route->blocks[block].sources, page);
  return batch->pages[block] = page;
}

/* The page is null if all its derivatives are 0. */
static void deliver_sinks(adf_batch *batch, size_t first_run, const adf_bundle *page) {
  for (size_t number = first_run; number != 0; number = batch->route->runs[number - 1].next) {
    const adf_port_run *run = &batch->route->runs[number - 1];
    memset(batch->buffer, 0, (size_t)run->count * sizeof *batch->buffer);
    for (int64_t k = 0; k < run->count && page; k++) {
      const ad_real x = run->scalars[k];
      if (x.id != 0) adf_add_multiple(&batch->buffer[k], x.scale, &page[place_in_block(x)]);
    }
    batch->job->take(batch, run->place, run->count, batch->buffer, batch->job->data);
  }
}

static void drop_page(adf_batch *batch, uint32_t block) {
  spare_page *spare = (spare_page *)batch->pages[block];
  if (!spare) return;
  batch->pages[block] = NULL;
  spare->next = batch->spares;
  batch->spares = spare;
}

static void release(adf_batch *batch, uint32_t block) {
  const adf_block_use *use = &batch->route->blocks[block];
  if (use->sinks && use->sources && !batch->pages[block]) adf_batch_page(batch, block);
  deliver_sinks(batch, use->sinks, batch->pages[block]);
  drop_page(batch, block);
}

static ad_status take_step(adf_batch *batch, const adf_route_step *step) {
  const bool is_forward = batch->job->is_forward;
  const uint32_t block = step->first / ADF_BLOCK_IDS;
  if (step->entry) {
    const adf_batch_rules *rules = step->entry->batch_rules;
    return (is_forward ? rules->push : rules->pull)(step->entry, batch);
  }
  if (is_forward)
    adf_push_statements(batch, step);
  else if (batch->pages[block] || batch->route->blocks[block].sources)
    adf_pull_statements(batch, step);
  return AD_OK;
}

static ad_status take_steps(adf_batch *batch) {
  const adf_route *route = batch->route;
  ad_status status = AD_OK;
  for (size_t k = 0; k < route->step_count && status == AD_OK && !batch->out_of_memory; k++) {
    const adf_route_step *step =
        &route->steps[batch->job->is_forward ? k : route->step_count - 1 - k];
    status = take_step(batch, step);
    for (uint32_t next = step->first_release; next && status == AD_OK;
         next = route->blocks[next - 1].next_release)
      release(batch, next - 1);
  }
  for (uint32_t block = 0; block < route->block_count && status == AD_OK; block++)
    if (route->blocks[block].last_step == 0) release(batch, block);
  deliver_sinks(batch, route->blocks[route->block_count].sinks, NULL);
  return batch->out_of_memory ? adf_note(batch->tape, AD_ERROR_MEMORY) : status;
}

static ad_status sweep_batch(adf_batch *batch, int64_t first) {
  const adf_batch_job *job = batch->job;
  adf_attachment *attachment = batch->route->is_reentrant ? NULL : batch->tape->attachment;
  batch->first = first;
  batch->width = (int)adf_lesser(ADF_BATCH, job->directions - first);
  ad_status status = job->begin ? job->begin(batch, job->data) : AD_OK;
  if (status == AD_OK) status = take_steps(batch);
  if (status == AD_OK && job->end) status = job->end(batch, job->data);
  return attachment ? attachment->end_batch(attachment, status) : status;
}

static ad_status sweep_share(const adf_route *route, const adf_batch_job *job, int thread,
                             int threads) {
  adf_pool *pool = &route->tape->pool;
  adf_batch batch = {.tape = route->tape, .job = job, .route = route};
  batch.pages = adf_take(pool, route->block_count, sizeof(adf_bundle *));
  batch.buffer = adf_take(pool, (size_t)2 * ADF_BLOCK_IDS, sizeof(adf_bundle));
  ad_status status = batch.pages && batch.buffer ? AD_OK : adf_note(batch.tape, AD_ERROR_MEMORY);
  if (batch.pages && batch.buffer) {
    batch.overflow = batch.buffer + ADF_BLOCK_IDS;
    memset(batch.pages, 0, route->block_count * sizeof(adf_bundle *));
    const fenv_t traps = adf_mask_traps();
    for (int64_t k = thread; k < adf_pieces(job->directions, ADF_BATCH) && status == AD_OK;
         k += threads)
      status = sweep_batch(&batch, k * ADF_BATCH);
    adf_restore_traps(&traps);
    for (uint32_t block = 0; block < route->block_count; block++) drop_page(&batch, block);
  }
  while (batch.spares) adf_give(pool, take_page(&batch));
  adf_give(pool, batch.pages);
  adf_give(pool, batch.buffer);
  return status;
}

static ad_status sweep_route(const adf_route *route, const adf_batch_job *job) {
  const bool is_shared = route->is_reentrant && route->statement_count >= STATEMENTS_WORTH_A_THREAD;
  const int threads =
      is_shared ? adf_threads(route->tape, adf_pieces(job->directions, ADF_BATCH)) : 1;
  if (threads == 1) return sweep_share(route, job, 0, 1);
  _Atomic ad_status status = AD_OK;
#pragma omp parallel num_threads(threads)
  adf_keep_first(&status, sweep_share(route, job, omp_get_thread_num(), omp_get_num_threads()));
  return status;
}

const adf_entry *adf_entry_without_batches(const ad_tape *tape) {
  for (uint32_t k = 0; k < tape->lane_count; k++) {
    const adf_lane *lane = tape->lanes[k];
    for (size_t s = 0; s < lane->segment_count && lane->externals > 0; s++)
      if (lane->segments[s].is_external && !lane->segments[s].entry->batch_rules)
        return lane->segments[s].entry;
  }
  return NULL;
}

static ad_status check_ports(ad_tape *tape, int64_t count, const adf_port *ports) {
  for (const adf_port *port = ports; port < ports + count; port++)
    for (int64_t k = 0; k < port->count; k++) {
      const uint64_t id = port->scalars[k].id;
      if (id != 0 && !adf_owns(tape, id)) return adf_check_belongs(tape, id);
    }
  return AD_OK;
}

static ad_status check_recording(ad_tape *tape, const adf_batch_job *job) {
  const bool has_decisions = tape->branches.recorded.count > 0;
  if (has_decisions) adf_hand_over_branches(tape);
  ad_status status = tape->broken;
  if (status == AD_OK) status = check_ports(tape, job->source_count, job->sources);
  if (status == AD_OK) status = check_ports(tape, job->sink_count, job->sinks);
  const adf_entry *entry = status == AD_OK ? adf_entry_without_batches(tape) : NULL;
  if (entry)
    return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                    "%s: the recording has %s, which takes one direction at a time; use duals, or "
                    "ad_jacobian_matrix",
                    job->caller, entry->function.name);
  return status == AD_OK && has_decisions ? adf_judge_ties(tape) : status;
}

ad_status adf_sweep_batches(ad_tape *tape, const adf_batch_job *job) {
  ad_status status = adf_check_idle(tape, job->caller);
  if (status != AD_OK || !tape) return status;
  adf_profile_part timed = {0};
  if (tape->profiling.profile) timed = adf_profile_begin_sweep(tape);
  tape->sweeping = true;
  for (uint32_t k = 0; k < tape->lane_count; k++) adf_lane_pause(tape->lanes[k]);
  const fenv_t traps = adf_mask_traps();
  adf_attachment *attachment = tape->attachment;
  status = check_recording(tape, job);
  if (status == AD_OK && attachment) status = attachment->begin_sweep(attachment);
  if (status == AD_OK) {
    adf_route route;
    status = adf_route_create(&route, tape, job) ? sweep_route(&route, job)
                                                 : adf_note(tape, AD_ERROR_MEMORY);
    adf_route_free(&route);
  }
  adf_restore_traps(&traps);
  tape->sweeping = false;
  if (timed.tape) adf_profile_end_sweep(&timed);
  return status;
}
