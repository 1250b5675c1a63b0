/* See route.h. */
#include "tape/batch/route.h"

#include <string.h>

#include "tape/base/threads.h"

static void *take_zeroed(ad_tape *tape, size_t count, size_t size) {
  void *memory = adf_take(&tape->pool, count, size);
  return memory ? memset(memory, 0, count * size) : NULL;
}

static size_t steps_of(const adf_segment *segment) {
  if (segment->is_external) return 1;
  if (segment->count == 0) return 0;
  return (segment->first + segment->count - 1) / ADF_BLOCK_IDS - segment->first / ADF_BLOCK_IDS + 1;
}

static void write_steps(const ad_tape *tape, const adf_segment *segment, adf_route_step *step) {
  if (segment->is_external) {
    const adf_entry *entry = segment->entry;
    *step = (adf_route_step){entry, NULL, entry->first_output, (uint32_t)entry->output_count, 0};
    return;
  }
  const uint32_t end = segment->first + segment->count;
  for (uint32_t first = segment->first, count; first < end; first += count) {
    count = (uint32_t)adf_lesser(end - first, ADF_BLOCK_IDS - first % ADF_BLOCK_IDS);
    const char *last = first + count == end
                           ? segment->end
                           : adf_block_at(&tape->blocks, first / ADF_BLOCK_IDS + 1)->statements;
    *step++ = (adf_route_step){NULL, last, first, count, 0};
  }
}

/* A segment's operands are at lower levels, or earlier in its lane. So a counting sort by level,
 * which keeps the order within each lane, puts every step after those that it depends on. */
static bool list_steps(adf_route *route) {
  ad_tape *tape = route->tape;
  const size_t levels = (size_t)tape->top_level + 1;
  size_t *starts = take_zeroed(tape, levels + 1, sizeof *starts);
  if (!starts) return false;
  for (uint32_t k = 0; k < tape->lane_count; k++)
    for (size_t s = 0; s < tape->lanes[k]->segment_count; s++)
      starts[tape->lanes[k]->segments[s].level + 1] += steps_of(&tape->lanes[k]->segments[s]);
  for (size_t level = 0; level < levels; level++) starts[level + 1] += starts[level];
  route->step_count = starts[levels];
  route->steps = adf_take(&tape->pool, route->step_count, sizeof *route->steps);
  for (uint32_t k = 0; k < tape->lane_count && route->steps; k++) {
    route->statement_count += tape->lanes[k]->statements;
    for (size_t s = 0; s < tape->lanes[k]->segment_count; s++) {
      const adf_segment *segment = &tape->lanes[k]->segments[s];
      write_steps(tape, segment, route->steps + starts[segment->level]);
      starts[segment->level] += steps_of(segment);
      if (segment->is_external) route->is_reentrant &= segment->entry->batch_rules->is_reentrant;
    }
  }
  adf_give(&tape->pool, starts);
  return route->steps != NULL;
}

static uint32_t block_of(const adf_route *route, uint64_t id) {
  return id ? (uint32_t)(adf_index_of(route->tape, id) / ADF_BLOCK_IDS) : route->block_count;
}

static bool list_runs(adf_route *route, const adf_port *port, bool is_source) {
  for (int64_t first = 0, end; first < port->count; first = end) {
    const ad_real *x = port->scalars;
    const uint64_t block_id = adf_first_of_block(x[first].id);
    const int64_t limit = adf_lesser(port->count, first + ADF_BLOCK_IDS);
    for (end = first + 1; end < limit; end++)
      if (adf_first_of_block(x[end].id) != block_id && x[end].id != 0) break;
    adf_port_run *runs =
        adf_grow(&route->tape->pool, route->runs, route->run_count + 1, sizeof *runs);
    if (!runs) return false;
    route->runs = runs;
    adf_block_use *use = &route->blocks[block_of(route, x[first].id)];
    size_t *list = is_source ? &use->sources : &use->sinks;
    runs[route->run_count] = (adf_port_run){x + first, port->place + first, end - first, *list};
    *list = ++route->run_count;
  }
  return true;
}

void adf_announce_block(adf_route *route, uint32_t block) {
  adf_block_use *use = &route->blocks[block];
  if (use->last_step < route->step_in_hand) use->last_step = route->step_in_hand;
}

/* Forward, a page lasts until its last reader. In reverse it lasts until its first variable. */
static void announce_results(adf_route *route, const adf_route_step *step, bool is_forward) {
  for (uint32_t block = step->first / ADF_BLOCK_IDS;
       step->count > 0 && block <= (step->first + step->count - 1) / ADF_BLOCK_IDS; block++) {
    adf_block_use *use = &route->blocks[block];
    if (!is_forward || use->last_step == 0) use->last_step = route->step_in_hand;
  }
}

/* This also finds the start of the statements, and copies out their kinds. */
static void announce_operands(adf_route *route, adf_route_step *step) {
  adf_block_use *blocks = route->blocks;
  const size_t number = route->step_in_hand;
  const char *end = step->statements;
  uint8_t *first = route->kinds + step->first;
  for (uint8_t *kind = first + step->count; kind-- != first;) {
    const adf_statement_kind found = adf_kind_before(end);
    __builtin_prefetch(end - ADF_PREFETCH_BYTES);
    for (size_t side = 0; side < 2; side++) {
      size_t *last = &blocks[adf_operand_before(end, side) / ADF_BLOCK_IDS].last_step;
      if (AD_DETAIL_UNLIKELY(*last == 0)) *last = number;
    }
    if (found == ADF_TWO_PARTIALS) {
      end -= adf_statement_bytes(ADF_TWO_PARTIALS);
    } else if (found == ADF_ONE_PARTIAL) {
      AD_DETAIL_KEEP_BRANCH(); /* so that the next statement need not wait for this one's kind */
      end -= adf_statement_bytes(ADF_ONE_PARTIAL);
    } else if (found < ADF_ONE_PARTIAL) {
      AD_DETAIL_KEEP_BRANCH();
      end -= adf_statement_bytes(ADF_SUM);
    } else {
      end -= adf_pair_statement_bytes(found);
      kind--;
    }
    *kind = (uint8_t)found;
  }
  step->statements = end;
}

static void announce_inputs(adf_route *route, const adf_entry *entry) {
  for (int64_t k = 0; k < entry->input_count; k++)
    if (entry->scales[k] != 0) adf_announce_block(route, entry->indices[k] / ADF_BLOCK_IDS);
  if (entry->batch_rules->announce) entry->batch_rules->announce(entry, route);
}

/* Statements can only be read from their end, so the steps are taken from the last. */
static void find_last_uses(adf_route *route, bool is_forward) {
  for (route->step_in_hand = route->step_count; route->step_in_hand > 0; route->step_in_hand--) {
    adf_route_step *step = &route->steps[route->step_in_hand - 1];
    announce_results(route, step, is_forward);
    if (is_forward && !step->entry) announce_operands(route, step);
  }
  while (is_forward && route->step_in_hand++ < route->step_count) {
    const adf_entry *entry = route->steps[route->step_in_hand - 1].entry;
    if (entry) announce_inputs(route, entry);
  }
  for (uint32_t block = 0; block < route->block_count; block++) {
    adf_block_use *use = &route->blocks[block];
    if (use->last_step == 0) continue;
    use->next_release = route->steps[use->last_step - 1].first_release;
    route->steps[use->last_step - 1].first_release = block + 1;
  }
}

bool adf_route_create(adf_route *route, ad_tape *tape, const adf_batch_job *job) {
  *route = (adf_route){.tape = tape,
                       .block_count = (uint32_t)(tape->id_count / ADF_BLOCK_IDS),
                       .is_reentrant = !job->begin};
  route->blocks = take_zeroed(tape, (size_t)route->block_count + 1, sizeof *route->blocks);
  if (job->is_forward) route->kinds = adf_take(&tape->pool, tape->id_count, 1);
  bool made = route->blocks && (route->kinds || !job->is_forward) && list_steps(route);
  for (int64_t k = 0; k < job->source_count && made; k++)
    made = list_runs(route, &job->sources[k], true);
  for (int64_t k = 0; k < job->sink_count && made; k++)
    made = list_runs(route, &job->sinks[k], false);
  if (made) find_last_uses(route, job->is_forward);
  return made;
}

void adf_route_free(const adf_route *route) {
  void *owned[] = {route->steps, route->blocks, route->runs, route->kinds};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(&route->tape->pool, owned[k]);
}
