/* What the files that translate a plan into steps share. */
#ifndef ADFOLD_EXECUTORS_CPU_INTERPRETER_TRANSLATOR_H
#define ADFOLD_EXECUTORS_CPU_INTERPRETER_TRANSLATOR_H

#include "executors/cpu/interpreter/steps.h"

typedef struct {
  int32_t uses, chained_uses, first_user;
  int32_t sine, cosine; /* the instructions that take those of it, if any */
  int32_t stage;        /* within its window; odd for those of a chain */
  int32_t later_stores; /* of the first store into a buffer: how many have yet to be reached */
  int32_t starts;       /* of an addition's runs */
  bool is_done, is_spread;
  bool is_unguarded; /* it depends on a product that its own chain speculates on */
} note;

typedef struct {
  const adf_cpu_pass *pass;
  adf_steps *steps;
  const adf_plan *plan;
  int32_t count;
  note *notes;
  int32_t *lookups, lookup_count; /* the accesses that have a step for their starts */
} translator;

static inline const adf_instruction *at(const translator *m, int32_t number) {
  return adf_instruction_at(m->plan, number);
}

static inline bool is_per_point(const translator *m, int32_t number) {
  return adf_is_per_point(m->pass, number);
}

/* An output that is an instruction's own value counts as done. */
adf_step *adf_add_step(const translator *m, adf_step_kind kind, const adf_instruction *i,
                       const int32_t *inputs, int input_count, int32_t output);

/* Spreads the rows' values that an instruction takes, and then names its operands' values. */
void adf_add_spreads(const translator *m, int32_t user);
void adf_find_inputs(const translator *m, int32_t number, int32_t *inputs);

/* The members are in the plan's order, and are those of one stage. */
void adf_add_chain(const translator *m, const int32_t *members, int count);

#endif
