/* All that a plan's source depends on: its structure, and how each instruction is to be compiled.
 * It holds no size, address or argument, so its bytes are the key of the compiled code. */
#ifndef ADFOLD_EXECUTORS_JIT_OUTLINE_H
#define ADFOLD_EXECUTORS_JIT_OUTLINE_H

#include "executors/cpu/pass.h"

/* Where the elements of a row are, for a load or a store. */
typedef enum adf_layout { ADF_ONE_ELEMENT, ADF_CONTIGUOUS, ADF_SCATTERED } adf_layout;

ADF_BEGIN_UNPADDED
typedef struct adf_line {
  adf_instruction instruction;
  bool is_cell;
  bool is_hopeful;           /* it comes from a strong product that is first tried as a plain one */
  bool is_repeated, is_kept; /* a later stage computes it again, or reads it from a buffer */
  uint8_t stage, type, layout;
  uint8_t strided, periodic; /* a bit for each axis */
  bool prefetches, streams, unused;
  /* Additions to neighbouring elements are summed in registers, and made by the one that lies
   * lowest, which is its own leader. The others lie `lead` elements beyond it. */
  int16_t leader, lead;
} adf_line;

typedef struct adf_outline {
  const adf_isa *isa;
  uint64_t compiler; /* a hash of its name */
  int16_t rank, column_axis;
  int32_t ragged_axis; /* ADF_NONE unless its padding can be skipped */
  int32_t ragged_first, ragged_last;
  int16_t last_stage;
  bool has_main_loop, has_long_rows;
  int32_t count;
  adf_line lines[];
} adf_outline;
ADF_END_UNPADDED

static inline size_t adf_outline_bytes(int32_t count) {
  return sizeof(adf_outline) + (size_t)count * sizeof(adf_line);
}

/* The first instruction that takes the sine or cosine of the same angle, which computes both. Any
 * other instruction gives itself. */
int32_t adf_first_of_angle(const adf_outline *outline, int32_t number);

/* Makes as much of an outline as depends on the pass, which serves as its key. */
void adf_outline_begin(adf_outline *outline, const adf_pass *pass);

/* Adds the stages and hopes, which follow from the rest. */
void adf_outline_finish(adf_outline *outline);

#endif
