/* A plan that is ready for the host's threads. The simd and jit executors differ only in how they
 * run a box of its points on one thread. */
#ifndef ADFOLD_EXECUTORS_CPU_PASS_H
#define ADFOLD_EXECUTORS_CPU_PASS_H

#include <adfold/operations.h>

#include "plan/plan.h"

/* The interpreter works on blocks of points, and some passes in strips of columns. A tile holds
 * whole ones. */
enum { ADF_BLOCK = 512, ADF_STRIP = 128 };

/* Arrays from these sizes on are prefetched, and written past the cache. */
enum { ADF_PREFETCHED_ELEMENTS = 1 << 15, ADF_STREAMED_ELEMENTS = 1 << 21 };

typedef struct adf_step adf_step;
typedef struct adf_frame adf_frame;
typedef struct adf_turning adf_turning;
typedef struct adf_worker adf_worker;
typedef void (*adf_step_function)(const adf_step *step, adf_frame *frame);
typedef void (*adf_any_function)(void);

/* One source, built for each instruction set. */
typedef struct adf_isa {
  const char *name, *math;
  const char *const *flags; /* that a compiler needs for it, up to a null */
  int lanes;                /* the doubles in a vector */
  /* By intrinsic: SLEEF's function on one vector, or null. That of sin and cos gives both. */
  const adf_any_function *vector_functions;
  /* Copies past the cache, or writes zeros for a null source. Other threads see what anything has
   * streamed only after end_streams. */
  void (*stream)(double *run, const double *source, int64_t count);
  void (*end_streams)(void);
  adf_step_function (*resolve)(const adf_step *step);
  void (*interpret)(adf_worker *worker, const adf_box *box);
} adf_isa;

extern const adf_isa adf_isa_baseline, adf_isa_avx2, adf_isa_avx512;

/* Vectors lie along the column axis. A row is the points that differ on that axis alone. */
typedef struct adf_pass {
  const adf_plan *plan;
  const adf_turning *turning;
  const adf_isa *isa;
  int column_axis;
  size_t scratch_bytes;                /* for each thread */
  void (*prepare)(adf_worker *worker); /* fills in the scratch; may be null */
  void (*run)(adf_worker *worker, const adf_box *box);
} adf_pass;

/* One thread's part in a pass. */
struct adf_worker {
  const adf_pass *pass;
  void **buffers;    /* by access */
  adf_total *totals; /* to which a run joins its own */
  void *scratch;
};

/* Has the accesses to a buffer go to another. */
void adf_redirect(adf_worker *worker, const void *buffer, void *other);

/* The best axis for vectors other than the one given, which may be ADF_NONE. So may the result. */
int adf_best_axis(const adf_plan *plan, int other_than);
int adf_column_axis(const adf_plan *plan);

/* True if an instruction is run at each point, and false if once for a whole row. */
static inline bool adf_is_cell(const adf_pass *pass, int32_t number) {
  const adf_instruction *i = adf_instruction_at(pass->plan, number);
  return adf_is_effect(i) || (i->axes >> pass->column_axis & 1);
}

/* True if some rows are padding from end to end, since another axis is ragged. */
static inline bool adf_has_empty_rows(const adf_pass *pass) {
  const adf_plan *plan = pass->plan;
  return plan->ragged_axis != ADF_NONE && plan->ragged_axis != pass->column_axis &&
         !adf_is_cell(pass, plan->ragged_first) && !adf_is_cell(pass, plan->ragged_last);
}

/* True for the first load or store to run along a buffer that is too large for the cache. A
 * computed address gives no sign of the next, and a recurrence's strips see to their own. */
bool adf_prefetches(const adf_plan *plan, int32_t number);

static inline bool adf_is_circular(const adf_instruction *i) {
  return i->code == ADF_OPERATION &&
         (i->detail == AD_DETAIL_OP_sin || i->detail == AD_DETAIL_OP_cos);
}

/* True if a NaN in an operand either shows in the result, or makes no difference to it. A plain
 * product serves for a strong one unless it is NaN, so executors first hope for none. */
bool adf_passes_nan(const adf_instruction *i, int operand);

/* What an ADF_CALL gives for these operands. */
double adf_call_primitive(const adf_instruction *call, const double *operands);

#endif
