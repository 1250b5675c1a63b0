/* Writes a plan's values and accesses into a script. Instruction N is the double vN. A plan's
 * indices are doubles too, and conversions are slow on a GPU, so where an index is needed and is
 * known to be whole, it is computed as the integer nN. The counters are i0, i1 and so on. */
#ifndef ADFOLD_EXECUTORS_CUDA_VALUES_H
#define ADFOLD_EXECUTORS_CUDA_VALUES_H

#include "executors/cuda/launch.h"

typedef struct adf_gpu_writer {
  adf_script script;
  const adf_gpu_pass *pass;
  bool is_narrow; /* the type `index` has 32 bits */
  bool hopes;     /* strong products are being written as plain ones */
} adf_gpu_writer;

/* The `reach` of an instruction whose operands have their notes. */
double adf_gpu_reach(const adf_gpu_pass *pass, const adf_instruction *i);

/* Begins the script for the pass's launch. */
adf_gpu_writer adf_gpu_writer_begin(const adf_gpu_pass *pass);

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
 * divisions and loads in their loops. What lasts is not forgotten. */
void adf_gpu_write_unmoved(adf_gpu_writer *w, unsigned moving, bool lasts);

/* As adf_gpu_write_wanted, for a visit's effects, with plain products for strong ones. Those differ
 * only by giving NaN, so the products are taken again, with care, where an effect's value
 * is NaN. */
void adf_gpu_write_hopefully(adf_gpu_writer *w, int visit);

/* The element that a load or a store reaches, and its offset from the access's own. */
void adf_gpu_write_element(adf_gpu_writer *w, int32_t number);
void adf_gpu_write_offset(adf_gpu_writer *w, int32_t number);

/* The element that a sink reaches, from the owner's coordinates u0, u1 and so on. */
void adf_gpu_write_sink_element(adf_gpu_writer *w, const adf_gpu_sink *sink);

#endif
