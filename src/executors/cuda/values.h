/* Writes a plan's values and accesses into a script. Instruction N is the double vN. A plan's
 * indices are doubles too, and conversions are slow on a GPU, so where an index is needed and is
 * known to be whole, it is computed as the integer nN. The counters are i0, i1 and so on. */
#ifndef ADFOLD_EXECUTORS_CUDA_VALUES_H
#define ADFOLD_EXECUTORS_CUDA_VALUES_H

#include "executors/cuda/launch.h"

/* What an integer argument is to an axis. */
typedef enum adf_gpu_role {
  ADF_GPU_STRIDE,
  ADF_GPU_PERIOD,
  ADF_GPU_PHASE,
  ADF_GPU_SHIFT,
  ADF_GPU_FIRST,
  ADF_GPU_LAST,
  ADF_GPU_ROLES
} adf_gpu_role;

enum { ADF_GPU_SHARED_ARGUMENTS = 8 };

typedef struct adf_gpu_writer {
  adf_script script;
  const adf_gpu_pass *pass;
  bool is_narrow;     /* the type `index` has 32 bits */
  bool speculates;    /* strong products are being written without their guards */
  int32_t part_count; /* the functions that a long plan has so far */
  struct adf_gpu_shared {
    int16_t count, words[ADF_GPU_SHARED_ARGUMENTS];
  } shared[ADF_MAX_AXES][ADF_GPU_ROLES];
} adf_gpu_writer;

/* The bits of a note's `wanted` and `written`. */
enum { ADF_AS_DOUBLE = 1, ADF_AS_INTEGER = 2, ADF_AS_SINE_AND_COSINE = 4 };

/* The `reach` of an instruction whose operands have their notes. */
double adf_gpu_reach(const adf_gpu_pass *pass, const adf_instruction *i);

/* Begins the script for the pass's launch. */
adf_gpu_writer adf_gpu_writer_begin(const adf_gpu_pass *pass);

/* An integer argument. Equal ones in one role are shared, so the compiler sees which accesses have
 * the same offset, and computes it once. */
int adf_gpu_shared_argument(adf_gpu_writer *w, int axis, adf_gpu_role role, int64_t n);

/* Starts on a new point, at which only what lasts has been computed. */
void adf_gpu_forget(adf_gpu_writer *w);

/* Says that an instruction, if it is whole, equals the owner's coordinate on an axis. */
void adf_gpu_know(adf_gpu_writer *w, int32_t number, int axis);

/* Asks for an instruction, which may be ADF_NONE. An index is made an integer if it can be, and the
 * result is the letter of its variable. */
void adf_gpu_want(adf_gpu_writer *w, int32_t number);
int64_t adf_gpu_want_index(adf_gpu_writer *w, int32_t number);

/* Defines all that has been asked for, and what it needs. */
void adf_gpu_write_wanted(adf_gpu_writer *w);

/* Defines only the part of that which depends on no moving axis, since the compiler leaves
 * divisions and loads in their loops. What lasts is not forgotten. If that is optional, it defines
 * no more than the registers can hold. */
void adf_gpu_write_unmoved(adf_gpu_writer *w, unsigned moving, bool lasts, bool is_optional);

/* As adf_gpu_write_wanted, for a visit's effects, with speculation (plan/products.h). */
void adf_gpu_write_speculatively(adf_gpu_writer *w, int visit);

/* The steps of adf_gpu_write_wanted: to ask for the operands of all that is wanted, and to define
 * one instruction's variables. */
void adf_gpu_want_operands(adf_gpu_writer *w);
void adf_gpu_write_value(adf_gpu_writer *w, int32_t number, unsigned forms);

/* long_plans.c: what adf_gpu_write_wanted does for a long plan. */
void adf_gpu_write_in_parts(adf_gpu_writer *w);

/* The type of an instruction's integer, as text for a phrase. */
int64_t adf_gpu_integer_type(const adf_gpu_pass *pass, int32_t number);

/* The element that a load or a store reaches, and its offset from the access's own. */
void adf_gpu_write_element(adf_gpu_writer *w, int32_t number);
void adf_gpu_write_offset(adf_gpu_writer *w, int32_t number);

/* The element that holds a staged value. */
void adf_gpu_write_staged_element(adf_gpu_writer *w, int32_t number);

/* The element that a sink reaches, from the owner's coordinates u0, u1 and so on. */
void adf_gpu_write_sink_element(adf_gpu_writer *w, const adf_gpu_sink *sink);

#endif
