/* Reads and sweeps the statements of a recording that has pairs. See pair_statement.h. */
#include <adfold/detail/strong.h>

#include "tape/adder.h"
#include "tape/pair_statement.h"
#include "tape/segment.h"

static void add_terms(adf_pair_terms *terms, uint32_t operand, double partial, double bend) {
  terms->at[terms->count++] = (adf_pair_term){partial, operand, 0};
  terms->at[terms->count++] = (adf_pair_term){partial, operand + 1, 1};
  if (bend != 0) terms->at[terms->count++] = (adf_pair_term){bend, operand, 1};
}

adf_pair_terms adf_read_pair_backward(const char **end) {
  const adf_statement_kind kind = adf_kind_before(*end);
  const uint32_t x = adf_operand_before(*end, 0), y = adf_operand_before(*end, 1);
  double numbers[4] = {1, 0, kind == ADF_PAIR_DIFFERENCE ? -1 : 1, 0};
  for (size_t k = 0; k < adf_pair_numbers(kind); k++)
    numbers[k] = adf_pair_number_before(*end, kind, k);
  *end -= adf_pair_statement_bytes(kind);
  if (kind == ADF_PAIR_COPY) return (adf_pair_terms){2, {{numbers[0], x, 0}, {numbers[1], y, 1}}};
  adf_pair_terms terms = {0};
  add_terms(&terms, x, numbers[0], numbers[1]);
  if (kind != ADF_PAIR_LINE && kind != ADF_PAIR_CURVE) add_terms(&terms, y, numbers[2], numbers[3]);
  return terms;
}

/* The adjoints of a base and of its slope. */
typedef double twins __attribute__((vector_size(2 * sizeof(double)), aligned(8), may_alias));

static __attribute__((noinline)) void add_apart(const adf_adder *adder, uint32_t index,
                                                twins adjoints) {
  adf_add(adder, index, adjoints[0]);
  adf_add(adder, index + 1, adjoints[1]);
}

AD_DETAIL_INLINE void add(adf_held_adder to, uint32_t index, twins adjoints) {
  double *page = to.by_page ? to.pages[index / ADF_BLOCK_IDS] : NULL;
  if (!to.by_page)
    *(twins *)(to.adjoints + index) += adjoints;
  else if (AD_DETAIL_LIKELY(page))
    *(twins *)(page + index % ADF_BLOCK_IDS) += adjoints;
  else if (adjoints[0] != 0 || adjoints[1] != 0)
    add_apart(to.adder, index, adjoints);
}

/* As for single statements, the share of the pair just before stays in a register. */
AD_DETAIL_INLINE twins add_one(adf_held_adder to, uint32_t x, uint32_t previous, twins to_x) {
  if (x == previous) return to_x;
  add(to, x, to_x);
  return (twins){0, 0};
}

AD_DETAIL_INLINE twins add_both(adf_held_adder to, const char *end, uint32_t previous, twins to_x,
                                twins to_y) {
  const uint32_t x = adf_operand_before(end, 0), y = adf_operand_before(end, 1);
  if (y == previous) {
    add(to, x, to_x);
    return to_y;
  }
  add(to, y, to_y);
  return add_one(to, x, previous, to_x);
}

static __attribute__((noinline)) twins strong_share(twins adjoints, double partial, double bend) {
  return (twins){ad_detail_strong(partial, adjoints[0]) + ad_detail_strong(bend, adjoints[1]),
                 ad_detail_strong(partial, adjoints[1])};
}

/* What an operand gets, given the place of its partial among the statement's numbers. Zero times
 * infinity shows as a NaN, and the products are then taken again with guards. */
AD_DETAIL_INLINE twins share(twins adjoints, const char *end, adf_statement_kind kind, size_t k) {
  const double partial = adf_pair_number_before(end, kind, k);
  const double bend = kind == ADF_PAIR_LINE ? 0 : adf_pair_number_before(end, kind, k + 1);
  twins result = adjoints * partial;
  if (kind != ADF_PAIR_LINE) result += (twins){bend, 0} * (twins){adjoints[1], adjoints[1]};
  if (AD_DETAIL_UNLIKELY(isunordered(result[0], result[1])))
    return strong_share(adjoints, partial, bend);
  return result;
}

AD_DETAIL_INLINE void add_strongly(const adf_adder *adder, uint32_t index, double partial,
                                   double adjoint) {
  if (partial != 0 && adjoint != 0) adf_add(adder, index, partial * adjoint);
}

/* Sweeps the statement of a pair, and returns the share of the pair before it. */
AD_DETAIL_INLINE twins sweep_pair(adf_held_adder to, const char **at, adf_statement_kind kind,
                                  uint32_t previous, twins adjoints) {
  const char *end = *at;
  const uint32_t y = adf_operand_before(end, 1);
  *at -= adf_pair_statement_bytes(kind);
  if (kind == ADF_PAIR_SUM || kind == ADF_PAIR_DIFFERENCE)
    return add_both(to, end, previous, adjoints, kind == ADF_PAIR_SUM ? adjoints : -adjoints);
  if (kind == ADF_PAIR_SURFACE)
    return add_both(to, end, previous, share(adjoints, end, kind, 0),
                    share(adjoints, end, kind, 2));
  if (kind != ADF_PAIR_COPY) return add_one(to, y, previous, share(adjoints, end, kind, 0));
  for (size_t k = 0; k < 2; k++)
    add_strongly(to.adder, adf_operand_before(end, k), adf_pair_number_before(end, kind, k),
                 adjoints[k]);
  return (twins){0, 0};
}

AD_DETAIL_INLINE const char *sweep(adf_held_adder to, const char *end, double *results,
                                   uint32_t first, size_t count) {
  twins carried = {0, 0};
  uint32_t previous = first + (uint32_t)count - 2;
  for (double *result = results + count; result != results;) {
    const adf_statement_kind kind = adf_kind_before(end);
    if (AD_DETAIL_UNLIKELY(kind < ADF_PAIR_SUM)) { /* so nothing was carried to it */
      const adf_statement statement = adf_read_backward(&end);
      const double adjoint = *--result;
      previous--;
      for (int k = 0; k < 2; k++)
        add_strongly(to.adder, statement.operand[k], statement.partial[k], adjoint);
      continue;
    }
    result -= 2;
    previous -= 2;
    const twins adjoints = *(twins *)result += carried;
    __builtin_prefetch(end - ADF_PREFETCH_BYTES);
    if (kind == ADF_PAIR_SUM)
      carried = sweep_pair(to, &end, ADF_PAIR_SUM, previous, adjoints);
    else if (kind == ADF_PAIR_CURVE)
      carried = sweep_pair(to, &end, ADF_PAIR_CURVE, previous, adjoints);
    else if (kind == ADF_PAIR_LINE)
      carried = sweep_pair(to, &end, ADF_PAIR_LINE, previous, adjoints);
    else if (kind == ADF_PAIR_DIFFERENCE)
      carried = sweep_pair(to, &end, ADF_PAIR_DIFFERENCE, previous, adjoints);
    else if (kind == ADF_PAIR_SURFACE)
      carried = sweep_pair(to, &end, ADF_PAIR_SURFACE, previous, adjoints);
    else
      carried = sweep_pair(to, &end, ADF_PAIR_COPY, previous, adjoints);
  }
  if (carried[0] != 0 || carried[1] != 0) add(to, previous, carried);
  return end;
}

const char *adf_sweep_with_pairs(const adf_adder *adder, const char *end, double *results,
                                 uint32_t first, size_t count) {
  if (adder->pages)
    return sweep((adf_held_adder){.adder = adder, .pages = adder->pages, .by_page = true}, end,
                 results, first, count);
  return sweep((adf_held_adder){.adder = adder, .adjoints = adder->adjoints}, end, results, first,
               count);
}
