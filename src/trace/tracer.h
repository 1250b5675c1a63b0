/* One tracing: a loop's body is run once for each of its paths, and what the paths do is merged
 * into one list of effects, each under a mask. docs/dev/architecture.md has the outline.
 *
 * The body may not return before the tracer is done with it, and may not be unwound from here. So
 * giving up only sets a flag, under which the hooks return at once and the body runs out. Memory
 * that runs out, and a body that will not end, leave by longjmp. */
#ifndef ADFOLD_TRACE_TRACER_H
#define ADFOLD_TRACE_TRACER_H

#include <adfold/primitive.h>
#include <setjmp.h>

#include "tape/loop_reports.h"
#include "tape/tape.h"
#include "trace/symbols.h"

/* docs/limits.md has these. Work counts lookups of symbols, so that no limit depends on timing. */
enum {
  ADF_MOST_PATHS = 4096,
  ADF_MOST_FORKS = 512, /* on one path */
  ADF_MOST_SYMBOLS = 200000,
  ADF_MOST_WORK = 1200000,
  ADF_MOST_TRACED_ARRAYS = 256,
  ADF_MOST_STAGES = 250
};

#define ADF_LIST(type)  \
  struct {              \
    type *at;           \
    size_t count, room; \
  }

/* Makes room in a list for so many items in all, and appends one. */
#define ADF_RESERVE(t, list, items)                                                  \
  ((items) <= (list).room                                                            \
       ? (void)0                                                                     \
       : (void)((list).at = adf_grow_list(t, (void *)(list).at, &(list).room, items, \
                                          sizeof(__typeof__(*(list).at)))))
#define ADF_APPEND(t, list, ...) \
  (ADF_RESERVE(t, list, (list).count + 1), (void)((list).at[(list).count++] = (__VA_ARGS__)))

typedef struct adf_traced_array {
  ad_array handle;
  ad_shape shape;
  bool is_map, is_active, is_stored;
  bool forks_on_aliases; /* two of a point's accesses do meet, so each access asks if it is such */
  /* Some access is not a whole update, as `f(i) += x` is, with no other element's in between. So
   * what looks like a join may also undo another's. */
  bool has_open_updates;
  adf_symbol *latest; /* access, in the epoch below, and its cell */
  const ad_real *latest_cell;
  uint64_t latest_found; /* the id that was in the cell */
  uint32_t latest_epoch;
  uint64_t identity; /* of an index map's contents */
  adf_interval bounds, steps;
  int value_count; /* of an index map's distinct elements, or 0 if they are many */
  const double *values;
  ad_array *snapshots; /* by version: copies for the reads that outlast a store; see plan.c */
} adf_traced_array;

typedef enum adf_effect_kind {
  ADF_EFFECT_RESULT, /* the site is the number of one of the body's values */
  ADF_EFFECT_STORE,  /* the site is a read of the element */
  ADF_EFFECT_ACCESS, /* so is this one's, for an element that is read, written or both */
  ADF_EFFECT_TIE,    /* the site is an equality between values with derivatives, which holds */
  /* The last two end their path. */
  ADF_EFFECT_UNMET, /* the site is the number of a requirement's text */
  ADF_EFFECT_THROW
} adf_effect_kind;

/* Something that happens at the points of `axis`, and the axes around it, where `mask` is not 0.
 * The stores of one stage are one kernel. A nested loop that stores has stages of its own. */
typedef struct adf_effect {
  adf_effect_kind kind;
  int stage;
  adf_symbol *site, *axis, *mask, *value;
  adf_source_line where;     /* of a tie */
  const ad_reducer *reducer; /* of a store that joins its value into the element; see plan.c */
  int step;
} adf_effect;

/* Something that the body has made. */
typedef struct adf_event {
  adf_symbol *symbol;
  uint64_t call; /* a hash of the arguments from which it came with no other effect, or 0 */
} adf_event;

typedef struct adf_fork {
  adf_symbol *condition;
  size_t position; /* in the log, just after the condition */
  adf_source_line where;
  bool outcome; /* true comes first */
  bool negates; /* the body asked for the opposite */
  /* Once the true arm is done: where its effects start, and whether all its paths are dead ends. */
  size_t first_effect;
  bool is_dead_end;
} adf_fork;

/* A body, or a merged function, whose paths are being explored. Its log and its forks lie above
 * those of the scope around it. */
typedef struct adf_scope {
  struct adf_scope *outer;
  adf_symbol *axis; /* the innermost */
  bool is_function;
  size_t first_event, first_fork;
  const struct adf_frames *frames; /* of the bodies around it */
  uintptr_t body_frame;            /* the stack above the body's frames */

  /* The path in hand. It repeats the log and the forks as far as they go. */
  size_t position, next_fork, first_effect;
  uint64_t hash;
  double choices; /* how many ways its indices could have become numbers */
  bool is_dead_end;
  const struct adf_inner_scope *inner; /* the latest on this path */
} adf_scope;

typedef struct adf_traced_reducer {
  ad_reducer reducer;
  int width;
  bool is_located;
} adf_traced_reducer;

typedef struct adf_walk {
  adf_symbol *symbol;
  int next_operand;
} adf_walk;

struct adf_tracer {
  ad_tape *tape;
  const char *name; /* of the loop, as "file:line" */
  adf_source_line where;
  uint64_t base; /* of its ids */
  bool unwinds;
  jmp_buf exit;
  uintptr_t outermost_frame; /* that of its ad_trace */

  /* The stack above that, which counters.c watches on the paths that earlier calls did not have. */
  uintptr_t caller_frame;
  size_t caller_bytes;
  uint64_t *caller_copies; /* from malloc, so that a first call needs no larger budget */
  int64_t known_paths;

  bool is_abandoned;
  char reason[ADF_REASON_BYTES];
  ad_status failure; /* if not AD_OK, the loop fails, and is not run point by point */
  int64_t work, paths, idle_branches;

  struct adf_tracer_slab *slabs;
  char *spare, *spare_end;
  ADF_LIST(adf_symbol *) symbols;
  adf_symbol **table;
  size_t table_size;
  adf_symbol *zero, *one, *unknown;
  uint32_t visit;
  ADF_LIST(adf_symbol *) list;
  ADF_LIST(adf_walk) walk;

  ADF_LIST(adf_traced_array) arrays;
  ADF_LIST(adf_traced_reducer) reducers;
  ADF_LIST(ad_primitive) primitives;
  ADF_LIST(const char *) texts;

  adf_scope *scope;
  ADF_LIST(adf_event) log;
  ADF_LIST(char) frames[AD_MAX_RANK];
  ADF_LIST(adf_fork) forks;
  ADF_LIST(adf_effect) effects;
  adf_symbol *outermost_axis;    /* the last of the outermost loop */
  ADF_LIST(adf_symbol *) totals; /* the folds of the outermost loop */

  int stage;
  uint8_t versions[ADF_MOST_TRACED_ARRAYS]; /* by array: the stage after its last store */
  uint32_t epoch;                           /* changes with the path, the scope and the stage */
  uint32_t run;                             /* counts the runs of the outermost body */
  ADF_LIST(struct adf_strip *) strips;      /* those that the path may hold pointers into */
  ADF_LIST(struct adf_sheet *) sheets;
  char *cells, *cells_end;
  void *idle_cells[2];
};

/* The thread's tracer. It stays set while `adf_tracing` is null for a call of the tracer's own. */
extern __thread adf_tracer *adf_current_tracer __attribute__((tls_model("initial-exec")));
extern const adf_tracing_hooks adf_tracer_hooks;

/* Sets up a zeroed tracer that has its tape, and frees one. */
void adf_tracer_open(adf_tracer *t);
void adf_tracer_close(adf_tracer *t);

/* Uninitialised memory that lasts as long as the tracer. */
void *adf_tracer_take(adf_tracer *t, size_t bytes);
void *adf_grow_list(adf_tracer *t, void *items, size_t *room, size_t count, size_t size);

/* Gives the tracing up, for a reason that includes the cure. The first reason stands. */
void adf_abandon(adf_tracer *t, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, and the loop fails with this status and message. */
void adf_fail_tracing(adf_tracer *t, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Leaves the body of an abandoned tracing at once. */
_Noreturn void adf_leave_body(adf_tracer *t);

/* Counts work, and gives the tracing up past the limit. */
void adf_charge(adf_tracer *t, int64_t work);

/* True if the hooks have nothing to record. */
static inline bool adf_is_idle(const adf_tracer *t) {
  return t->is_abandoned || t->scope->is_dead_end;
}

/* Between symbols and what the body holds. See hooks.c. */
adf_symbol *adf_symbol_of_real(adf_tracer *t, ad_real x);
adf_symbol *adf_symbol_of_index(adf_tracer *t, ad_index index);
ad_real adf_real_of_symbol(const adf_tracer *t, const adf_symbol *s);
ad_index adf_index_of_symbol(const adf_tracer *t, const adf_symbol *s);

/* ad_index_number, in a traced body. */
int64_t adf_number_of_index(adf_tracer *t, ad_index index, adf_source_line where);

/* Symbols take the even serial numbers, and the cells' first contents the odd ones. */
static inline uint64_t adf_tracer_id(const adf_tracer *t, uint64_t number, bool is_cell) {
  return adf_id(AD_DETAIL_KIND_NODE, t->base + 2 * number + is_cell);
}

/* True for memory in the frames of the body, which is gone when the kernel runs. */
bool adf_is_in_body_frame(const adf_tracer *t, const void *pointer);

#endif
