/* Writes the C source of a plan: one function, which runs a box of its points on vectors.
 *
 * For instruction N, the source names a row's value vN, a vector of values xN and a test's mask mN.
 * A load or store has a row that starts at rowN,
 * of which the elements up to the next seam are at runN. The counter of axis D is cD, but that of
 * the column axis is `column`. */
#ifndef ADFOLD_EXECUTORS_JIT_SOURCE_H
#define ADFOLD_EXECUTORS_JIT_SOURCE_H

#include "executors/jit/outline.h"

/* The function is an adf_compiled, named adfold_kernel. */
void adf_write_source(FILE *source, const adf_plan *plan, const adf_outline *outline);

/* What every source starts with, for the intrinsics that are marked as used. */
void adf_write_preamble(FILE *source, const adf_isa *isa, const bool *used);

/* What follows is shared by the files that write a plan's function. */

typedef struct adf_c_writer {
  FILE *source;
  const adf_plan *plan;
  const adf_outline *outline;
  bool is_guarded; /* in the loop that takes `count` lanes, and does not speculate */
} adf_c_writer;

/* As fprintf, with these conversions, each of which takes an int but for the first:
 *   %s  text                      %d  a number
 *   %v  an instruction's vector   %m  its value as a mask
 *   %e  the run, the stride and the places of its load or store, at the vector in hand
 *   %r  the run alone */
void adf_print(const adf_c_writer *w, const char *format, ...);

/* The function on vectors for an intrinsic, which is named all_NAME. */
void adf_write_intrinsic(FILE *source, const adf_isa *isa, int number);

/* The statement that computes an instruction that is not an effect. */
void adf_write_row_value(const adf_c_writer *w, int32_t number);
void adf_write_point_value(const adf_c_writer *w, int32_t number);

/* Declares a stage's buffer for a value, fills it, or reads it back. */
void adf_write_buffer(const adf_c_writer *w, int32_t number);
void adf_write_keeping(const adf_c_writer *w, int32_t number);
void adf_write_recall(const adf_c_writer *w, int32_t number);

void adf_write_effect(const adf_c_writer *w, int32_t number);
void adf_write_stores(const adf_c_writer *w);

/* An effect's value, or if that is a negative whose operand is at hand, the operand. */
int32_t adf_without_sign(const adf_c_writer *w, int32_t effect);

static inline const adf_outline_line *adf_line_at(const adf_c_writer *w, int32_t number) {
  return &w->outline->lines[number];
}

static inline const char *adf_effect_name(const adf_instruction *i) {
  return i->code == ADF_ASSIGN ? "ASSIGN" : i->code == ADF_RAISE ? "RAISE" : "ADD";
}

static inline const char *adf_type_name(const adf_outline_line *line) {
  return line->type == ADF_INT32 ? "int32_t" : line->type == ADF_INT64 ? "int64_t" : "double";
}

#endif
