/* Keeps a lane supplied with ids and memory, and keeps its levels right. */
#include "tape/lane.h"

#include <string.h>

#include "tape/base/checkers.h"
#include "tape/base/threads.h"
#include "tape/entry.h"
#include "tape/scratch.h"

/* Reservations double, so that small tapes stay small and busy lanes seldom meet at the tape.
 */
enum {
  LONGEST_RUN = 64 * ADF_BLOCK_IDS,
  SMALLEST_CHUNK = 4 << 10,
  LEAST_ROOM = 16 * sizeof(adf_statement),
  LARGEST_CHUNK = 2 << 20,
  SPARE_CHUNK = 16 << 10
};

typedef struct adf_chunk {
  struct adf_chunk *next;
  max_align_t memory[];
} chunk;

static void *add_chunk(adf_lane *lane, size_t bytes) {
  chunk *added = adf_take(&lane->front.tape->pool, sizeof *added + bytes, 1);
  if (!added) return NULL;
  added->next = lane->chunks;
  lane->chunks = added;
  return added->memory;
}

void *adf_lane_allocate(adf_lane *lane, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  if (bytes >= SPARE_CHUNK / 4) return add_chunk(lane, bytes);
  bytes = (bytes / _Alignof(max_align_t) + 1) * _Alignof(max_align_t);
  if (!lane->spare || bytes > (size_t)(lane->spare_end - lane->spare)) {
    char *spare = add_chunk(lane, SPARE_CHUNK);
    if (!spare) return NULL;
    adf_forbid(spare, SPARE_CHUNK);
    lane->spare = spare;
    lane->spare_end = spare + SPARE_CHUNK;
  }
  adf_allow(lane->spare, count * size);
  lane->spare += bytes;
  return lane->spare - bytes;
}

static void use_first_statements(adf_lane *lane) {
  ad_tape *tape = lane->front.tape;
  atomic_store_explicit(&tape->has_statements, true, memory_order_relaxed);
  lane->front.next_statement = lane->statements_begin = tape->first_statements;
  lane->statement_chunk_bytes = sizeof tape->first_statements;
  lane->statements_end = tape->first_statements + sizeof tape->first_statements;
}

static bool add_statement_chunk(adf_lane *lane) {
  if (lane->number == 1 && !lane->statements_end) {
    use_first_statements(lane);
    return true;
  }
  size_t bytes = lane->statement_chunk_bytes ? 2 * lane->statement_chunk_bytes : SMALLEST_CHUNK;
  if (bytes > LARGEST_CHUNK) bytes = LARGEST_CHUNK;
  const size_t room = bytes - ADF_CACHE_LINE - sizeof(chunk);
  char *statements = add_chunk(lane, room);
  if (!statements) return false;
  adf_pool_disown(&lane->front.tape->pool, lane->chunks);
  lane->statement_bytes = adf_lane_statement_bytes(lane);
  lane->statement_chunk_bytes = bytes;
  lane->front.next_statement = lane->statements_begin = statements;
  lane->statements_end = statements + room;
  lane->extending = false;
  return true;
}

static size_t bytes_between(const char *begin, const char *end) {
  return (uintptr_t)end - (uintptr_t)begin;
}

int64_t adf_lane_statement_bytes(const adf_lane *lane) {
  return lane->statement_bytes +
         (int64_t)bytes_between(lane->statements_begin, lane->front.next_statement);
}

/* The statements that the last segment has yet to count. */
static uint32_t uncounted(const adf_lane *lane) {
  if (!lane->extending) return 0;
  const adf_segment *last = &lane->segments[lane->segment_count - 1];
  return (uint32_t)adf_index_of(lane->front.tape, lane->front.next_id) - last->first - last->count;
}

int64_t adf_lane_statements(const adf_lane *lane) { return lane->statements + uncounted(lane); }

static adf_block *block_of(const adf_lane *lane, uint64_t id) {
  const ad_tape *tape = lane->front.tape;
  return adf_block_at(&tape->blocks, adf_index_of(tape, id) / ADF_BLOCK_IDS);
}

static uint64_t last_of_block(uint64_t id) { return id | (ADF_BLOCK_SPAN - 1); }

/* Remembers the first `count` ids of the block that holds `id`. */
static void remember(adf_lane *lane, uint64_t id, uint32_t count) {
  if (adf_is_traced(id)) return;
  uint64_t first = adf_first_of_block(id) - (ADF_BLOCK_IDS - count) * AD_DETAIL_ID_STEP;
  adf_lane_remember(lane, id, first, (uint32_t)adf_index_of(lane->front.tape, first));
}

/* Ends the room at the front, and counts the statements that went into it. */
static void settle(adf_lane *lane) {
  lane->front.end_id = lane->front.next_id;
  if (!lane->extending) return;
  adf_segment *last = &lane->segments[lane->segment_count - 1];
  const uint32_t added = uncounted(lane);
  last->count += added;
  last->end = lane->front.next_statement;
  lane->statements += added;
}

adf_segment *adf_lane_add_segment(adf_lane *lane) {
  const size_t count = lane->segment_count;
  if (!lane->segments) lane->segments = lane->first_segments;
  const bool has_first = lane->segments == lane->first_segments;
  if (!has_first || count == ADF_FIRST_SEGMENTS) {
    adf_segment *segments = adf_grow(&lane->front.tape->pool, has_first ? NULL : lane->segments,
                                     count + 1, sizeof *segments);
    if (!segments) return NULL;
    if (has_first) memcpy(segments, lane->first_segments, sizeof lane->first_segments);
    lane->segments = segments;
  }
  return &lane->segments[lane->segment_count++];
}

void adf_lane_free_segments(adf_lane *lane) {
  if (lane->segments != lane->first_segments) adf_give(&lane->front.tape->pool, lane->segments);
}

void adf_lane_move(adf_lane *lane, uint32_t level) {
  settle(lane);
  lane->level = level;
  lane->extending = false;
}

static ad_status refuse_level(ad_tape *tape) {
  return adf_fail(tape, AD_ERROR_LIMIT,
                  "a recording holds at most 2^31 external functions and hand-overs between "
                  "threads; reset the tape sooner");
}

static ad_status rise_above(adf_lane *lane, uint32_t level) {
  ad_tape *tape = lane->front.tape;
  if (level >= INT32_MAX) return refuse_level(tape);
  uint32_t top = atomic_load(&tape->top_level);
  while (top <= level && !atomic_compare_exchange_weak(&tape->top_level, &top, level + 1)) continue;
  adf_lane_move(lane, level + 1);
  return AD_OK;
}

ad_status adf_take_levels(ad_tape *tape, uint32_t count, uint32_t *first) {
  if (atomic_load(&tape->top_level) >= INT32_MAX) return refuse_level(tape);
  *first = atomic_fetch_add(&tape->top_level, count) + 1;
  return AD_OK;
}

ad_status adf_lane_rise_above_all(adf_lane *lane) {
  uint32_t level = 0;
  ad_status status = adf_take_levels(lane->front.tape, 1, &level);
  if (status == AD_OK) adf_lane_move(lane, level);
  return status;
}

/* The lowest number wins, so that the choice does not depend on who came first. */
static void claim_inputs(adf_block *block, uint16_t lane) {
  uint16_t writer = atomic_load_explicit(&block->writer, memory_order_relaxed);
  while ((writer == 0 || writer > lane) &&
         !atomic_compare_exchange_weak(&block->writer, &writer, lane))
    continue;
}

/* A level that another lane's variable is not above. Sets `*count` to how many of the block's ids
 * that holds for: one that is still being filled may yet rise. */
static uint32_t level_of(const adf_block *block, uint32_t place, uint32_t *count) {
  *count = atomic_load_explicit(&block->sealed, memory_order_acquire);
  if (place < *count) return atomic_load_explicit(&block->sealed_level, memory_order_relaxed);
  *count = atomic_load_explicit(&block->full, memory_order_acquire) ? ADF_BLOCK_IDS : place + 1;
  return atomic_load_explicit(&block->level, memory_order_relaxed);
}

ad_status adf_lane_admit(adf_lane *lane, uint64_t id, uint32_t *index) {
  if (adf_lane_find(lane, id, index)) return AD_OK;
  if (lane->role == ADF_SCRATCH_LANE) return adf_scratch_admit((adf_scratch *)lane, id, index);
  *index = (uint32_t)adf_index_of(lane->front.tape, id);
  adf_block *block = block_of(lane, id);
  uint32_t count = ADF_BLOCK_IDS;
  if (block->owner == 0) {
    if (lane->number != 1) claim_inputs(block, lane->number);
  } else if (block->owner != lane->number) {
    uint32_t level = level_of(block, *index % ADF_BLOCK_IDS, &count);
    ad_status status = level >= lane->level ? rise_above(lane, level) : AD_OK;
    if (status != AD_OK) return status;
  }
  remember(lane, id, count);
  return AD_OK;
}

void adf_lane_seal(adf_lane *lane) {
  uint64_t end = lane->front.next_id;
  if (end % ADF_BLOCK_SPAN == 0) {
    if (lane->open_block)
      atomic_store_explicit(&lane->open_block->full, true, memory_order_release);
    return;
  }
  adf_block *block = block_of(lane, end);
  atomic_store_explicit(&block->sealed_level, lane->level, memory_order_relaxed);
  atomic_store_explicit(&block->sealed, (uint8_t)(end % ADF_BLOCK_SPAN / AD_DETAIL_ID_STEP),
                        memory_order_release);
}

static uint64_t next_run(uint64_t last_run) {
  return last_run == 0 ? ADF_BLOCK_IDS : last_run < LONGEST_RUN ? 2 * last_run : LONGEST_RUN;
}

/* Brings blocks that the lane has just taken into its window. If they do not follow it, a new one
 * begins with them, provided that they are for statements. */
static void widen_window(adf_lane *lane, uint64_t first, uint64_t count, bool are_inputs) {
  ad_detail_lane *front = &lane->front;
  const ad_tape *tape = front->tape;
  uint64_t span = front->window_span;
  if (tape->trace) return;
  if (span == 0 || first != lane->front.window_index + span / AD_DETAIL_ID_STEP) {
    if (are_inputs && span != 0) return;
    span = 0;
    lane->front.window_index = (uint32_t)first;
    front->window_shift = 0 - adf_variable_id(tape, first);
  }
  front->window_span = span + count * AD_DETAIL_ID_STEP;
  front->tape_shift = 0 - tape->first_id;
}

/* Any lane but the first has to claim the inputs that it uses, so they stay out of its window. */
ad_status adf_lane_reserve_inputs(adf_lane *lane, uint64_t *count, uint64_t *first_id) {
  uint64_t first;
  ad_status status = adf_blocks_reserve(lane->front.tape, 0, count, &first);
  if (status != AD_OK) return status;
  if (lane->number == 1) widen_window(lane, first, *count, true);
  *first_id = adf_variable_id(lane->front.tape, first);
  return AD_OK;
}

/* Makes sure of `count` consecutive ids from the lane's next one. */
static ad_status reserve_ids(adf_lane *lane, uint64_t count) {
  ad_detail_lane *front = &lane->front;
  if (count <= (lane->run_end - lane->front.next_id) / AD_DETAIL_ID_STEP) return AD_OK;
  uint64_t first, run = next_run(lane->run_ids), size = count > run ? count : run;
  ad_status status = adf_blocks_reserve(front->tape, lane->number, &size, &first);
  if (status != AD_OK) return status;
  uint64_t id = adf_variable_id(front->tape, first);
  if (id != lane->front.next_id) lane->extending = false;
  lane->front.next_id = lane->front.end_id = id;
  lane->run_end = id + size * AD_DETAIL_ID_STEP;
  lane->run_ids = run;
  widen_window(lane, first, size, false);
  return AD_OK;
}

/* Closes the block that statements last went into. A thread's next one starts at the tape's highest
 * level, so that lanes that record side by side are swept side by side. */
static void cross_block(adf_lane *lane) {
  if (lane->open_block) atomic_store_explicit(&lane->open_block->full, true, memory_order_release);
  lane->open_block = NULL;
  uint32_t top = atomic_load_explicit(&lane->front.tape->top_level, memory_order_relaxed);
  if (top > lane->level && lane->role == ADF_THREAD_LANE) adf_lane_move(lane, top);
}

ad_status adf_lane_open(adf_lane *lane) {
  if (lane->role == ADF_SCRATCH_LANE) return adf_scratch_open((adf_scratch *)lane, 1);
  ad_detail_lane *front = &lane->front;
  settle(lane);
  if (lane->front.next_id % ADF_BLOCK_SPAN == 0) cross_block(lane);
  ad_status status = reserve_ids(lane, 1);
  if (status != AD_OK) return status;
  if (bytes_between(lane->front.next_statement, lane->statements_end) < LEAST_ROOM &&
      !add_statement_chunk(lane))
    return adf_note(front->tape, AD_ERROR_MEMORY);
  if (!lane->extending) {
    adf_segment *segment = adf_lane_add_segment(lane);
    if (!segment) return adf_note(front->tape, AD_ERROR_MEMORY);
    *segment = (adf_segment){.end = lane->front.next_statement,
                             .first = (uint32_t)adf_index_of(front->tape, lane->front.next_id),
                             .level = lane->level};
    lane->extending = true;
  }

  uint64_t last = last_of_block(lane->front.next_id);
  uint64_t room = bytes_between(lane->front.next_statement, lane->statements_end) /
                  sizeof(adf_statement) * AD_DETAIL_ID_STEP;
  lane->front.end_id = last - lane->front.next_id < room ? last + 1 : lane->front.next_id + room;
  lane->open_block = block_of(lane, last);
  atomic_store_explicit(&lane->open_block->level, lane->level, memory_order_relaxed);
  if (lane->front.next_id % ADF_BLOCK_SPAN == 0)
    lane->open_block->statements = lane->front.next_statement;
  return AD_OK;
}

/* Nearly every recording begins with a few inputs on the first lane, and goes on to statements
 * there. This readies the lane for both at once, since a small gradient is mostly such work. */
static bool begin_recording(adf_lane *lane) {
  ad_detail_lane *front = &lane->front;
  ad_tape *tape = front->tape;
  _Static_assert(sizeof tape->first_statements >= ADF_BLOCK_IDS * sizeof(adf_statement), "");
  uint64_t none = 0;
  if (lane->number != 1 || lane->segments || lane->input_run_ids != 0 || tape->trace ||
      !atomic_compare_exchange_strong(&tape->id_count, &none, 2 * ADF_BLOCK_IDS))
    return false;
  adf_block *blocks = tape->blocks.first_page;
  blocks[0] = (adf_block){.full = true, .is_kept = true};
  /* This is not made the open block: a change of level while it is empty would mark it full. */
  blocks[1] = (adf_block){
      .statements = tape->first_statements, .level = lane->level, .owner = 1, .writer = 1};
  widen_window(lane, 0, UINT64_C(2) * ADF_BLOCK_IDS, false);
  use_first_statements(lane);
  front->next_input = tape->first_id;
  front->next_id = front->end_input = lane->input_run_end = tape->first_id + ADF_BLOCK_SPAN;
  front->end_id = lane->run_end = front->next_id + ADF_BLOCK_SPAN;
  lane->run_ids = lane->input_run_ids = ADF_BLOCK_IDS;
  lane->segments = lane->first_segments;
  lane->segments[0] =
      (adf_segment){.end = tape->first_statements, .first = ADF_BLOCK_IDS, .level = lane->level};
  lane->segment_count = 1;
  lane->extending = true;
  return true;
}

ad_status adf_lane_open_inputs(adf_lane *lane, uint64_t count) {
  ad_detail_lane *front = &lane->front;
  if (begin_recording(lane)) return AD_OK;
  if (count > (lane->input_run_end - front->next_input) / AD_DETAIL_ID_STEP) {
    uint64_t size = next_run(lane->input_run_ids);
    ad_status status = adf_lane_reserve_inputs(lane, &size, &front->next_input);
    if (status != AD_OK) return status;
    lane->input_run_end = front->next_input + size * AD_DETAIL_ID_STEP;
    lane->input_run_ids = size;
  }
  front->end_input = lane->input_run_end;
  return AD_OK;
}

void adf_lane_pause(adf_lane *lane) {
  settle(lane);
  lane->front.end_input = lane->front.next_input;
}

ad_status adf_lane_append(adf_lane *lane, adf_entry *entry) {
  if (lane->role == ADF_SCRATCH_LANE) return adf_scratch_append((adf_scratch *)lane, entry);
  ad_detail_lane *front = &lane->front;
  uint64_t outputs = (uint64_t)entry->output_count;
  settle(lane);
  lane->extending = false;
  ad_status status = reserve_ids(lane, outputs);
  if (status != AD_OK) return status;
  adf_segment *segment = adf_lane_add_segment(lane);
  if (!segment) return adf_note(front->tape, AD_ERROR_MEMORY);
  *segment = (adf_segment){.entry = entry, .level = lane->level, .is_external = true};

  lane->externals++;
  entry->first_id = lane->front.next_id;
  entry->first_output = outputs ? (uint32_t)adf_index_of(front->tape, lane->front.next_id) : 0;
  uint64_t end = lane->front.next_id + outputs * AD_DETAIL_ID_STEP;
  for (uint64_t id = lane->front.next_id; id < end; id = last_of_block(id) + 1) {
    adf_block *block = block_of(lane, id);
    block->is_kept = true;
    atomic_store_explicit(&block->level, lane->level, memory_order_relaxed);
    if (last_of_block(id) < end) atomic_store_explicit(&block->full, true, memory_order_release);
  }
  lane->front.next_id = lane->front.end_id = end;
  return AD_OK;
}

void adf_lane_release(adf_lane *lane) {
  for (size_t k = lane->segment_count; k-- > 0;)
    if (lane->segments[k].is_external) adf_entry_destroy(lane->segments[k].entry);
  for (chunk *held = lane->chunks, *next; held; held = next) {
    next = held->next;
    adf_give(&lane->front.tape->pool, held);
  }
  lane->segment_count = 0;
  lane->chunks = NULL;
  lane->spare = NULL;
}

static void forget_blocks(adf_lane *lane) {
  for (int entry = 0; entry < 1 << AD_DETAIL_KNOWN_BITS; entry++)
    __atomic_store_n(&lane->front.known.shift[entry], ADF_NO_SHIFT, __ATOMIC_RELAXED);
}

void adf_lane_init(adf_lane *lane, ad_tape *tape, adf_lane_role role) {
  const uint64_t no_partial = UINT64_C(0x7ff4a5a5a5a5a5a5); /* arithmetic makes no signalling NaN */
  forget_blocks(lane);
  lane->front.tape = tape;
  lane->front.tape_shift = ADF_NO_SHIFT;
  lane->front.omitted_partial = role == ADF_SCRATCH_LANE ? no_partial : ad_detail_bits(1);
  lane->role = role;
  lane->level = ADF_FIRST_LEVEL;
}

void adf_lane_clear(adf_lane *lane) {
  ad_detail_lane *front = &lane->front;
  adf_lane_release(lane);
  adf_lane_free_segments(lane);
  if (lane->knows_blocks) forget_blocks(lane);
  __atomic_store_n(&front->window_span, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&front->tape_shift, ADF_NO_SHIFT, __ATOMIC_RELAXED);
  front->next_input = front->end_input = 0;
  front->next_id = front->end_id = 0;
  front->next_statement = NULL;
  lane->open_block = NULL;
  lane->run_end = lane->input_run_end = lane->run_ids = lane->input_run_ids = 0;
  lane->segments = NULL;
  lane->knows_blocks = lane->extending = false;
  lane->statements_begin = lane->statements_end = NULL;
  lane->statement_chunk_bytes = 0;
  lane->statements = lane->statement_bytes = lane->externals = 0;
  lane->level = ADF_FIRST_LEVEL;
}
