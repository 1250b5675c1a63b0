/* The statements of directed values. A pair is two neighbouring variables, the first at an even
 * index: a base and its slope (see directed.h). One statement makes both.
 *
 * If the base has the partial p by an operand, so has the slope by the operand's slope. By the
 * operand's base it has p's own slope, which is called the bend. So a sweep takes a pair's two
 * adjoints through a statement together, as one vector.
 *
 *   kind                      stored before the two operands and the kind
 *   ADF_PAIR_SUM, DIFFERENCE  nothing
 *   ADF_PAIR_LINE             the partial by the one operand, which is named twice
 *   ADF_PAIR_CURVE            that, and its bend
 *   ADF_PAIR_SURFACE          a partial and a bend for each operand
 *   ADF_PAIR_COPY             two scales. The operands are any two variables, which become a pair.
 */
#ifndef ADFOLD_TAPE_PAIR_STATEMENT_H
#define ADFOLD_TAPE_PAIR_STATEMENT_H

#include "tape/statement.h"

static inline size_t adf_pair_numbers(adf_statement_kind kind) {
  return kind == ADF_PAIR_SURFACE ? 4 : kind >= ADF_PAIR_CURVE ? 2 : kind == ADF_PAIR_LINE;
}

/* A pair has the room of two whole statements. */
static inline size_t adf_pair_statement_bytes(adf_statement_kind kind) {
  return adf_statement_bytes(ADF_SUM) + adf_pair_numbers(kind) * sizeof(double);
}

/* A stored number of the statement that ends at `end`. */
static inline double adf_pair_number_before(const char *end, adf_statement_kind kind, size_t k) {
  double number;
  memcpy(&number, end - adf_pair_statement_bytes(kind) + k * sizeof number, sizeof number);
  return number;
}

/* Writes a statement at `at`, and returns its end. */
static inline __attribute__((always_inline)) char *adf_write_pair_statement(char *at,
                                                                            adf_statement_kind kind,
                                                                            uint32_t x, uint32_t y,
                                                                            const double *numbers) {
  for (size_t k = 0; k < adf_pair_numbers(kind); k++, at += sizeof *numbers)
    memcpy(at, &numbers[k], sizeof *numbers);
  memcpy(at, &x, sizeof x);
  memcpy(at + sizeof x, &y, sizeof y);
  at[2 * sizeof x] = (char)kind;
  return at + 2 * sizeof x + 1;
}

/* A statement as a list of partials, for the readers that need no speed. */
typedef struct adf_pair_term {
  double partial;
  uint32_t operand;
  uint32_t result; /* 0 for the base, and 1 for the slope */
} adf_pair_term;

typedef struct adf_pair_terms {
  int count;
  adf_pair_term at[6];
} adf_pair_terms;

/* Reads the statement that ends at `*end`, and moves that to its start. The terms of each operand
 * are that of the base, that of the slope, and then the bend's, unless it is 0. */
adf_pair_terms adf_read_pair_backward(const char **end);

#endif
