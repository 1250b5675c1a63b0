/* A tracer's memory, and the ways in which a tracing ends early. */
#include "trace/tracer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tape/base/format.h"
#include "trace/cells.h"
#include "trace/paths.h"

enum { SLAB_BYTES = (1 << 14) - 2 * ADF_CACHE_LINE, ALIGNMENT = 8, FEWEST_ITEMS = 56 };

typedef struct adf_tracer_slab {
  struct adf_tracer_slab *next;
} slab;

__thread adf_tracer *adf_current_tracer __attribute__((tls_model("initial-exec")));

static _Noreturn void run_out_of_memory(adf_tracer *t) {
  t->is_abandoned = true;
  t->failure = adf_note(t->tape, AD_ERROR_MEMORY);
  adf_leave_body(t);
}

void *adf_tracer_take(adf_tracer *t, size_t bytes) {
  bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (t->spare && bytes <= (size_t)(t->spare_end - t->spare)) return (t->spare += bytes) - bytes;
  /* Slabs grow with the tracing, so that a large one takes few. */
  size_t room = SLAB_BYTES + t->symbols.count / 1024 * (1 << 16);
  bool is_own = bytes > room / 2;
  slab *added = adf_take(&t->tape->pool, 1, sizeof *added + (is_own ? bytes : room));
  if (!added) run_out_of_memory(t);
  added->next = t->slabs;
  t->slabs = added;
  if (!is_own) {
    t->spare = (char *)(added + 1) + bytes;
    t->spare_end = (char *)(added + 1) + room;
  }
  return added + 1;
}

/* The old items stay where they are, which wastes at most as much as the list holds. */
void *adf_grow_list(adf_tracer *t, void *items, size_t *room, size_t count, size_t size) {
  size_t least = FEWEST_ITEMS * sizeof(void *) / size + 2 * *room;
  size_t larger = count > least ? count : least;
  void *grown = adf_tracer_take(t, larger * size);
  if (items) memcpy(grown, items, *room * size);
  *room = larger;
  return grown;
}

void adf_tracer_open(adf_tracer *t) {
  t->zero = adf_number_symbol(t, 0);
  t->one = adf_number_symbol(t, 1);
  t->unknown = adf_scalar_symbol(t, adf_error_value(NAN, AD_ERROR_NODE));
}

void adf_tracer_close(adf_tracer *t) {
  for (slab *held = t->slabs, *next; held; held = next) {
    next = held->next;
    adf_give(&t->tape->pool, held);
  }
  free(t->caller_copies);
  size_t cells = t->sheets.count * ADF_SHEET_PAGE;
  adf_ids_close(t->base, 2 * (cells > t->symbols.count ? cells : t->symbols.count));
}

void adf_abandon(adf_tracer *t, const char *format, ...) {
  if (t->is_abandoned) return;
  t->is_abandoned = true;
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(t->reason, sizeof t->reason, format, arguments);
  va_end(arguments);
}

void adf_fail_tracing(adf_tracer *t, ad_status status, const char *format, ...) {
  if (t->is_abandoned) return;
  t->is_abandoned = true;
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(t->reason, sizeof t->reason, format, arguments);
  va_end(arguments);
  if (t->failure == AD_OK) t->failure = adf_fail(t->tape, status, "%s: %s", t->name, t->reason);
}

_Noreturn void adf_leave_body(adf_tracer *t) { longjmp(t->exit, 1); }

void adf_charge(adf_tracer *t, int64_t work) {
  t->work += work;
  if (t->work > ADF_MOST_WORK || t->symbols.count > ADF_MOST_SYMBOLS) adf_abandon_as_too_large(t);
}

/* Stacks grow down. */
bool adf_is_in_body_frame(const adf_tracer *t, const void *pointer) {
  return (uintptr_t)pointer > (uintptr_t)__builtin_frame_address(0) &&
         (uintptr_t)pointer < t->outermost_frame;
}
