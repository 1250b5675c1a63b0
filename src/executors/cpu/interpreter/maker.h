/* What the files that make steps share. */
#ifndef ADFOLD_EXECUTORS_CPU_INTERPRETER_MAKER_H
#define ADFOLD_EXECUTORS_CPU_INTERPRETER_MAKER_H

#include "executors/cpu/interpreter/code.h"

typedef struct {
  int32_t uses, chained_uses, first_user;
  int32_t sine, cosine; /* the instructions that take those of it, if any */
  int32_t stage;        /* within its window; odd for those of a chain */
  bool is_done, is_spread, is_hopeful;
} note;

typedef struct {
  adf_steps *steps;
  const adf_plan *plan;
  int32_t count;
  note *notes;
  int32_t *lookups, lookup_count; /* the accesses that have a step for their starts */
} maker;

static inline const adf_instruction *at(const maker *m, int32_t number) {
  return adf_instruction_at(m->plan, number);
}

static inline bool is_cell(const maker *m, int32_t number) {
  return adf_is_cell(&m->steps->pass, number);
}

/* An output that is an instruction's own value counts as done. */
adf_step *adf_add_step(const maker *m, adf_step_kind kind, const adf_instruction *i,
                       const int32_t *inputs, int input_count, int32_t output);

/* Spreads the rows' values that an instruction takes, and then names its operands' values. */
void adf_add_spreads(const maker *m, int32_t user);
void adf_find_inputs(const maker *m, int32_t number, int32_t *inputs);

/* The members are in the plan's order, and are those of one stage. */
void adf_add_chain(const maker *m, const int32_t *members, int count);

#endif
