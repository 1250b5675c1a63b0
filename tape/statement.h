/* How a recorded operation is stored. Most are sums, whose partials need no room, so a statement
 * has one of three sizes. It is the end of an adf_statement, and its last byte tells how much.
 * <adfold/detail/statement.h> writes the same bytes. */
#ifndef ADFOLD_TAPE_STATEMENT_H
#define ADFOLD_TAPE_STATEMENT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum adf_statement_kind {
  ADF_SUM,         /* the partials are 1 and 1 */
  ADF_DIFFERENCE,  /* 1 and -1 */
  ADF_ONE_PARTIAL, /* the first is 1 */
  ADF_TWO_PARTIALS,
  /* Only a recording with directed values has the rest: see pair_statement.h. */
  ADF_PAIR_SUM,
  ADF_PAIR_DIFFERENCE,
  ADF_PAIR_LINE,
  ADF_PAIR_CURVE,
  ADF_PAIR_COPY,
  ADF_PAIR_SURFACE
} adf_statement_kind;

/* How far ahead of itself a sweep asks for statements. */
enum { ADF_PREFETCH_BYTES = 1536 };

/* Operands are the indices of variables. */
typedef struct __attribute__((packed, may_alias)) adf_statement {
  double partial[2];
  uint32_t operand[2];
  uint8_t kind;
} adf_statement;

static inline size_t adf_statement_bytes(adf_statement_kind kind) {
  size_t omitted = kind == ADF_TWO_PARTIALS ? 0 : kind == ADF_ONE_PARTIAL ? 1 : 2;
  return sizeof(adf_statement) - omitted * sizeof(double);
}

/* The parts of the statement that ends at `end`. Only a stored partial may be asked for. */

static inline adf_statement_kind adf_kind_before(const char *end) {
  return (adf_statement_kind)(uint8_t)end[-1];
}

static inline uint32_t adf_operand_before(const char *end, size_t side) {
  uint32_t operand;
  memcpy(&operand, end - 1 - (2 - side) * sizeof operand, sizeof operand);
  return operand;
}

static inline double adf_partial_before(const char *end, size_t side) {
  double partial;
  memcpy(&partial, end - (sizeof(adf_statement) - side * sizeof partial), sizeof partial);
  return partial;
}

/* Reads the whole statement that ends at `*end`, and moves that to its start. */
static inline adf_statement adf_read_backward(const char **end) {
  const adf_statement_kind kind = adf_kind_before(*end);
  adf_statement statement = {{1, kind == ADF_DIFFERENCE ? -1 : 1},
                             {adf_operand_before(*end, 0), adf_operand_before(*end, 1)},
                             (uint8_t)kind};
  if (kind == ADF_TWO_PARTIALS) statement.partial[0] = adf_partial_before(*end, 0);
  if (kind >= ADF_ONE_PARTIAL) statement.partial[1] = adf_partial_before(*end, 1);
  *end -= adf_statement_bytes(kind);
  return statement;
}

/* Writes a statement at `at`, and returns its end. */
static inline __attribute__((always_inline)) char *adf_write_statement(char *at,
                                                                       adf_statement_kind kind,
                                                                       uint32_t x, double by_x,
                                                                       uint32_t y, double by_y) {
  char *end = at + adf_statement_bytes(kind);
  if (kind == ADF_TWO_PARTIALS) memcpy(at, &by_x, sizeof by_x);
  if (kind >= ADF_ONE_PARTIAL) memcpy(end - 1 - 2 * sizeof x - sizeof by_y, &by_y, sizeof by_y);
  memcpy(end - 1 - 2 * sizeof x, &x, sizeof x);
  memcpy(end - 1 - sizeof y, &y, sizeof y);
  end[-1] = (char)kind;
  return end;
}

#endif
