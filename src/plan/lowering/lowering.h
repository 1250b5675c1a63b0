/* Lowers a function to a plan, and binds that to the arguments of a run. Lowering knows values
 * only: derivatives have become functions of their own before it.
 *
 * A plan holds numbers, strides and addresses, and a function does not. So lowering also makes a
 * prologue: the uniform terms, with the arithmetic that turns indices into strides and offsets.
 * Binding evaluates the prologue on the host, and writes its results into the plan. */
#ifndef ADFOLD_PLAN_LOWERING_LOWERING_H
#define ADFOLD_PLAN_LOWERING_LOWERING_H

#include "ir/function.h"

typedef struct adf_bound_array {
  void *buffer;
  const int64_t *extents, *strides; /* a dense array needs no strides */
  int64_t size;
  const adf_interval *summary; /* this and the next are as in an access */
  uint64_t map;
  bool fresh; /* the buffer is uninitialised, and stands for zeros */
} adf_bound_array;

/* What fills a function's slots. Those that it does not use may be left unset. */
typedef struct adf_binding {
  adf_box box; /* not empty */
  const int64_t *weights;
  adf_kept kept;
  int32_t stated_cost; /* as in a plan */
  double *numbers;
  adf_bound_array *arrays;
  const ad_primitive *primitives;
} adf_binding;

/* Where an access gets its fields from: terms of the prologue, or ADF_NONE for 0. */
typedef struct adf_access_source {
  int32_t array, offset, strides[ADF_MAX_AXES], periods[ADF_MAX_AXES], phases[ADF_MAX_AXES];
  uint8_t axes;        /* a bit for each stride that was not 0 when the plan was made */
  bool is_first_store; /* into its array */
  bool is_only_store;  /* and it adds */
} adf_access_source;

/* One piece of a pool. Call adf_plan_forget before giving it back. */
typedef struct adf_lowered {
  struct adf_lowered *next; /* for whoever keeps it */
  adf_plan plan;
  int32_t prologue_count;
  adf_term *prologue;
  double *uniforms; /* the prologue's values */
  adf_access_source *accesses;
  int32_t *total_slots;     /* the function's slot for each of the plan's totals */
  int32_t *primitive_slots; /* the same for each of its calls, in order */
} adf_lowered;

/* Lowers a simplified function, and binds it. The result comes from `home`, and all else, with the
 * executors' working space, from `pool`. Null if memory ran out. */
adf_lowered *adf_lower(adf_pool *home, adf_pool *pool, const adf_function *function,
                       const adf_binding *binding);

/* Returns false if the binding needs a plan of another structure. That depends on two things: which
 * strides are 0, and whether a sole addition covers a fresh buffer, and so can assign instead. */
bool adf_bind(adf_lowered *lowered, const adf_binding *binding);

/* The same for a plan that has not been ended, which takes the structure that the binding needs. */
void adf_specialise(adf_lowered *lowered, const adf_binding *binding);

#endif
