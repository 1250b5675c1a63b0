/* A plan that is ready for the host's threads, and the order in which its points run.
 *
 * The interpreter and compiled code give the same bits, because both keep to this order in each box
 * that they are given:
 *
 *  - A row is the points that differ only on the column axis. Rows run in row-major order.
 *  - A row is cut into runs at the seams of its periodic accesses, and each run into vectors from
 *    its start. A ragged row starts at its first real point, and ends with a whole vector.
 *  - For each vector, the stores into a buffer happen in the order of `orders`, each lane by lane.
 *  - A store into one element for a whole row has an accumulator for each lane. Those are joined to
 *    the element when the row ends. A sum has the same, and joins them when the box ends.
 *
 * Within a point the plan fixes every rounding, and vectors.h has the arithmetic for both. */
#ifndef ADFOLD_EXECUTORS_CPU_PASS_H
#define ADFOLD_EXECUTORS_CPU_PASS_H

#include <adfold/operations.h>

#include "plan/stencils.h"

/* The interpreter works on blocks of points, and some passes in strips of columns. A tile holds
 * whole ones. */
enum { ADF_BLOCK = 512, ADF_STRIP = 128 };

/* Arrays from these sizes on do not stay in the cache: they are prefetched, and written past it. */
enum { ADF_PREFETCHED_ELEMENTS = 1 << 15, ADF_STREAMED_ELEMENTS = 1 << 21 };

enum { ADF_MOST_SWEPT = 8 };

typedef struct adf_step adf_step;
typedef struct adf_interpreter adf_interpreter;
typedef struct adf_transposition adf_transposition;
typedef struct adf_worker adf_worker;
typedef void (*adf_step_function)(const adf_step *step, adf_interpreter *state);
typedef void (*adf_any_function)(void);

/* One source, built for each instruction set. */
typedef struct adf_isa {
  const char *name, *math;
  const char *const *flags; /* that a compiler needs for it, up to a null */
  int lanes;                /* the doubles in a vector */
  /* By intrinsic: SLEEF's function on one vector, or null. That of sin and cos gives both. */
  const adf_any_function *vector_functions;
  /* Writes past the cache. Other threads see what anything has streamed only after end_streams. */
  void (*stream_zeros)(double *run, int64_t count);
  void (*end_streams)(void);
  adf_step_function (*resolve)(const adf_step *step);
  void (*interpret)(adf_worker *worker, const adf_box *box);
} adf_isa;

extern const adf_isa adf_isa_baseline, adf_isa_avx2, adf_isa_avx512;

typedef struct adf_cpu_pass {
  const adf_plan *original, *plan;        /* the second accesses any transposed copies */
  const adf_transposition *transposition; /* null if there is no such copy */
  const adf_isa *isa;
  int column_axis;         /* along which vectors lie */
  adf_store_order *orders; /* by instruction */
  /* Null, or where a pass that is kept has its turns: one piece of the plan's pool, or null. */
  struct adf_kept_turns **turns;

  /* How one thread runs a box, which an executor fills in. */
  void (*run)(adf_worker *worker, const adf_box *box);
  size_t scratch_bytes;
  void (*prepare)(adf_worker *worker); /* fills in the scratch; may be null */
  struct adf_steps *steps;             /* the interpreter's, or null */
  struct adf_routine *routine;         /* the registry's, or null */
  void *code;                          /* the routine's, once the pass uses it */
  bool sweeps;                         /* `run` heeds a worker's `unset` */
} adf_cpu_pass;

/* One thread's part in a pass. */
struct adf_worker {
  const adf_cpu_pass *pass;
  void **buffers;    /* by access */
  adf_total *totals; /* to which a run joins its own */
  void *scratch;
  /* By swept buffer: the start and the end of some elements that stand for zeros, but hold
   * anything. A run moves the start past all that it reaches. */
  double *unset[ADF_MOST_SWEPT][2];
};

/* A buffer is swept if all its additions are one narrow stencil. A vector of its elements then gets
 * all its terms at once, so compiled code needs no zeros under them. This lists the first store
 * into each such buffer, and returns their count. */
int adf_find_swept(const adf_cpu_pass *pass, int32_t firsts[ADF_MOST_SWEPT]);

/* Has the accesses to a buffer go to another. */
void adf_redirect(adf_worker *worker, const void *buffer, void *other);

/* The axis along which vectors cost least. */
int adf_column_axis(const adf_plan *plan);

/* True if an instruction varies along a row or is an effect, and false if a row computes it once.
 */
static inline bool adf_is_per_point(const adf_cpu_pass *pass, int32_t number) {
  const adf_instruction *i = adf_instruction_at(pass->plan, number);
  return adf_is_effect(i) || (i->axes >> pass->column_axis & 1);
}

/* Where the elements of a row are, for a load or a store. */
typedef enum adf_layout { ADF_ONE_ELEMENT, ADF_CONTIGUOUS, ADF_SCATTERED } adf_layout;

adf_layout adf_layout_of(const adf_cpu_pass *pass, const adf_instruction *access);

/* True if some rows are padding from end to end, since another axis is ragged. */
static inline bool adf_has_empty_rows(const adf_cpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  return plan->ragged_axis != ADF_NONE && plan->ragged_axis != pass->column_axis &&
         !adf_is_per_point(pass, plan->ragged_first) && !adf_is_per_point(pass, plan->ragged_last);
}

/* True for the first load or store to run along a buffer. A computed address gives no sign of the
 * next, and a recurrence's strips do their own prefetching. */
bool adf_may_prefetch(const adf_plan *plan, int32_t number);

static inline bool adf_is_circular(const adf_instruction *i) {
  return i->code == ADF_OPERATION &&
         (i->detail == AD_DETAIL_OP_sin || i->detail == AD_DETAIL_OP_cos);
}

/* What an ADF_CALL gives for these operands. */
double adf_call_primitive(const adf_instruction *call, const double *operands);

#endif
