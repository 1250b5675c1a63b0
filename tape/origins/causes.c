/* Keeps causes, and has the rules by which they pass through operations. */
#include <adfold/detail/strong.h>
#include <stdlib.h>
#include <string.h>

#include "tape/origins/state.h"

enum { CHUNK_BYTES = (64 << 10) - 2 * ADF_CACHE_LINE };

typedef struct adf_trace_chunk {
  struct adf_trace_chunk *next;
  uint64_t memory[];
} chunk;

adf_body *adf_trace_body(void) {
  static __thread adf_body body __attribute__((tls_model("initial-exec")));
  return &body;
}

bool adf_trace_create(ad_tape *tape) {
  /* Like the tape itself, it is made even where the limit leaves no room for it. */
  adf_pool_charge(&tape->pool, sizeof *tape->trace);
  tape->trace = malloc(sizeof *tape->trace);
  if (tape->trace)
    *tape->trace = (adf_trace){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .step = -1};
  return tape->trace != NULL;
}

void adf_trace_reset(ad_tape *tape) {
  adf_trace *trace = tape->trace;
  for (chunk *held = trace->chunks, *next; held; held = next) {
    next = held->next;
    adf_give(&tape->pool, held);
  }
  adf_give(&tape->pool, trace->variables);
  trace->chunks = NULL;
  trace->variables = NULL;
  trace->spare_bytes = trace->variable_count = 0;
  trace->loose_value = trace->loose_tangent = (adf_traced){0};
}

void adf_trace_destroy(ad_tape *tape) {
  pthread_mutex_destroy(&tape->trace->lock);
  free(tape->trace);
}

static void *out_of_memory(ad_tape *tape) {
  adf_break(tape, AD_ERROR_MEMORY);
  return NULL;
}

static void *take(ad_tape *tape, size_t bytes) {
  adf_trace *trace = tape->trace;
  if (bytes > trace->spare_bytes) {
    size_t room = bytes > CHUNK_BYTES / 4 ? bytes : CHUNK_BYTES;
    chunk *added = adf_take(&tape->pool, 1, sizeof *added + room);
    if (!added) return out_of_memory(tape);
    adf_pool_disown(&tape->pool, added);
    added->next = trace->chunks;
    trace->chunks = added;
    if (room == bytes) return added->memory;
    trace->spare = (char *)added->memory;
    trace->spare_bytes = room;
  }
  trace->spare_bytes -= bytes;
  return trace->spare + trace->spare_bytes;
}

void *adf_trace_take(ad_tape *tape, size_t count, size_t size) {
  size_t bytes = count * size > 0 ? (count * size + 7) / 8 * 8 : 8;
  pthread_mutex_lock(&tape->trace->lock);
  void *memory = take(tape, bytes);
  pthread_mutex_unlock(&tape->trace->lock);
  return memory ? memset(memory, 0, bytes) : NULL;
}

adf_variable *adf_trace_variable(ad_tape *tape, uint64_t index) {
  adf_trace *trace = tape->trace;
  if (index >= trace->variable_count) {
    size_t count = (index / ADF_BLOCK_IDS + 1) * ADF_BLOCK_IDS;
    adf_variable *grown = adf_grow(&tape->pool, trace->variables, count, sizeof *grown);
    if (!grown) return out_of_memory(tape);
    adf_pool_disown(&tape->pool, grown);
    memset(grown + trace->variable_count, 0, (count - trace->variable_count) * sizeof *grown);
    trace->variables = grown;
    trace->variable_count = count;
  }
  return &trace->variables[index];
}

static uint64_t tick(ad_tape *tape) {
  return __atomic_add_fetch(&tape->trace->clock, 1, __ATOMIC_RELAXED);
}

adf_site adf_trace_here(ad_tape *tape, const char *name) {
  const adf_body *body = adf_trace_body();
  return (adf_site){.name = name,
                    .label = tape->labels.text,
                    .rank = body->rank,
                    .index = body->index,
                    .order = tick(tape)};
}

static void *copy_of(ad_tape *tape, const void *original, size_t count, size_t size) {
  void *copy = original && count > 0 ? adf_trace_take(tape, count, size) : NULL;
  return copy ? memcpy(copy, original, count * size) : NULL;
}

adf_site *adf_trace_keep(ad_tape *tape, const adf_site *site) {
  adf_site *kept = copy_of(tape, site, 1, sizeof *site);
  if (!kept) return NULL;
  size_t shown = site->count <= AD_MAX_OPERANDS ? (size_t)site->count : 0;
  kept->name = copy_of(tape, site->name, strlen(site->name) + 1, 1);
  kept->operands = copy_of(tape, site->operands, shown, sizeof *site->operands);
  kept->index = copy_of(tape, site->index, (size_t)site->rank, sizeof *site->index);
  kept->is_kept = true;
  return kept->name && (kept->index || kept->rank == 0) ? kept : NULL;
}

const adf_cause *adf_trace_birth(ad_tape *tape, const adf_site *site, int64_t through,
                                 double number) {
  static const adf_site unknown = {.name = "an operation that there was no memory to trace"};
  static const adf_cause lost = {&unknown, ADF_OF_VALUE, NAN, 0};
  if (!site->is_kept) site = adf_trace_keep(tape, site);
  const adf_cause cause = {site, through, number, tick(tape)};
  const adf_cause *kept = site ? copy_of(tape, &cause, 1, sizeof cause) : NULL;
  return kept ? kept : &lost;
}

const adf_cause *adf_earlier(const adf_cause *a, const adf_cause *b) {
  if (!a || !b) return a ? a : b;
  if (a->site->order != b->site->order) return a->site->order < b->site->order ? a : b;
  return a->serial < b->serial ? a : b;
}

/* An operand that is the result explains it best: the NaN, and not the infinity that it met. */
const adf_cause *adf_trace_result(ad_tape *tape, const adf_site *site, double result, int64_t count,
                                  const adf_traced *operands) {
  if (isfinite(result)) return NULL;
  const adf_cause *same = NULL, *any = NULL;
  for (int64_t k = 0; k < count; k++) {
    any = adf_earlier(any, operands[k].cause);
    if (adf_is_same(operands[k].number, result)) same = adf_earlier(same, operands[k].cause);
  }
  return same ? same : any ? any : adf_trace_birth(tape, site, ADF_OF_VALUE, result);
}

adf_traced adf_trace_product(ad_tape *tape, const adf_site *site, int64_t operand,
                             adf_traced partial, adf_traced derivative) {
  adf_traced product = {ad_detail_strong(partial.number, derivative.number), NULL};
  if (isfinite(product.number)) return product;
  if (!isfinite(partial.number))
    product.cause =
        partial.cause ? partial.cause : adf_trace_birth(tape, site, operand, partial.number);
  product.cause = adf_earlier(product.cause, derivative.cause);
  if (!product.cause) product.cause = adf_trace_birth(tape, site, operand, product.number);
  return product;
}

adf_traced adf_trace_sum(ad_tape *tape, const adf_site *site, int64_t operand, adf_traced a,
                         adf_traced b) {
  adf_traced sum = {a.number + b.number, adf_earlier(a.cause, b.cause)};
  if (!sum.cause && !isfinite(sum.number))
    sum.cause = adf_trace_birth(tape, site, operand, sum.number);
  return sum;
}
