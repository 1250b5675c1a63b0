/* All that a plan's source depends on: its structure, and how each instruction is to be compiled.
 * It holds no size, address or argument, so its bytes are the key of the compiled code. */
#ifndef ADFOLD_EXECUTORS_JIT_OUTLINE_H
#define ADFOLD_EXECUTORS_JIT_OUTLINE_H

#include "executors/cpu/pass.h"

/* Up to this length a plan is one function. See chains.h for the longer ones. */
enum { ADF_LONGEST_FUNCTION = 2000 };

ADF_BEGIN_UNPADDED
typedef struct adf_outline_line {
  adf_instruction instruction;
  adf_store_order order;
  /* A stencil's additions are summed in registers, a vector's length of them at a time, and are
   * stored by the last, which is its own leader. The others lie `lead` elements beyond it. */
  int16_t leader, lead;
  /* The main loop moves a record (plan/records.h) at its first instruction, which each field names.
   * The width is 0 for any other instruction. */
  int32_t record;
  uint8_t width, field;
  int16_t cell; /* where in `numbers` the loops find a row's value, or ADF_NONE for a register */
  bool is_per_point;
  bool is_repeated, is_kept; /* a later stage computes it again, or reads it from a buffer */
  uint8_t stage, type, layout;
  uint8_t strided, periodic; /* a bit for each axis */
  bool prefetches, may_stream;
  uint8_t sweep, unused; /* 1 + its buffer's place among the swept ones (cpu/pass.h), or 0 */
} adf_outline_line;

typedef struct adf_outline {
  const adf_isa *isa;
  uint64_t compiler; /* a hash of its name */
  int16_t rank, column_axis;
  int32_t ragged_axis; /* ADF_NONE unless its padding can be skipped */
  int32_t ragged_first, ragged_last;
  int16_t last_stage;
  bool has_long_rows, flushes_subnormals;
  int32_t count, cell_count, unused;
  adf_outline_line lines[];
} adf_outline;
ADF_END_UNPADDED

static inline size_t adf_outline_bytes(int32_t count) {
  return sizeof(adf_outline) + (size_t)count * sizeof(adf_outline_line);
}

/* The first instruction that takes the sine or cosine of the same angle, which computes both. Any
 * other instruction gives itself. */
int32_t adf_first_of_angle(const adf_outline *outline, int32_t number);

/* The number by which a record's addresses at two points differ at least, if they differ at all.
 * ADF_NONE if its address shows none. */
int32_t adf_grain_of(const adf_outline *outline, int32_t access);

/* True for a max or a min with a number that is the same at every point. The main loop takes that
 * number not to be NaN. */
bool adf_is_bound(const adf_outline *outline, int32_t number);

/* Makes as much of an outline as depends on the pass, which serves as its key. */
void adf_outline_begin(adf_outline *outline, const adf_cpu_pass *pass, uint64_t compiler);

/* Adds the stages, the leaders and the cells, which follow from the rest. */
void adf_outline_finish(adf_outline *outline);

#endif
