/* Reads and sweeps statements. */
#include "tape/segment.h"

#include <adfold/detail/strong.h>

#include "tape/adder.h"
#include "tape/pair_statement.h"

uint32_t adf_segment_read(const ad_tape *tape, const adf_segment *segment, uint32_t first,
                          const char *ends[ADF_BLOCK_IDS]) {
  uint32_t count = segment->first + segment->count - first;
  const char *end = segment->end;
  if (count > ADF_BLOCK_IDS - first % ADF_BLOCK_IDS) {
    count = ADF_BLOCK_IDS - first % ADF_BLOCK_IDS;
    end = adf_block_at(&tape->blocks, first / ADF_BLOCK_IDS + 1)->statements;
  }
  for (uint32_t k = count; k-- > 0;) {
    const adf_statement_kind kind = adf_kind_before(end);
    if (kind >= ADF_PAIR_SUM) ends[k--] = NULL;
    ends[k] = end;
    end -= kind >= ADF_PAIR_SUM ? adf_pair_statement_bytes(kind) : adf_statement_bytes(kind);
  }
  return count;
}

AD_DETAIL_INLINE void add(adf_held_adder to, uint32_t index, double adjoint) {
  if (to.by_page)
    adf_add_by_page(to.adder, to.pages, index, adjoint);
  else
    to.adjoints[index] += adjoint;
}

/* Most statements use the one just before them. Its share stays in a register, as the result: a
 * trip through memory would take as long as two statements do. */
AD_DETAIL_INLINE double add_both(adf_held_adder to, const char *end, uint32_t previous, double to_x,
                                 double to_y) {
  const uint32_t x = adf_operand_before(end, 0), y = adf_operand_before(end, 1);
  if (y == previous) {
    add(to, x, to_x);
    return to_y;
  }
  add(to, y, to_y);
  if (x == previous) return to_x;
  add(to, x, to_x);
  return 0;
}

/* An infinite or NaN adjoint must not pass a partial of 0. */
static __attribute__((noinline)) void sweep_strongly(const adf_adder *adder, const char *end,
                                                     double adjoint) {
  const adf_statement statement = adf_read_backward(&end);
  for (int side = 0; side < 2; side++)
    adf_add(adder, statement.operand[side], ad_detail_strong(statement.partial[side], adjoint));
}

/* Sweeps the statements that end at `end`, whose own adjoints are `count` from `results` on.
 * Returns their start. Each kind moves `end` by a constant, so that the next need not wait for this
 * one's kind to be loaded. */
AD_DETAIL_INLINE const char *sweep(adf_held_adder to, const char *end, double *results,
                                   uint32_t first, size_t count) {
  double carried = 0;
  uint32_t previous = first + (uint32_t)count - 1;
  for (double *result = results + count; result-- != results;) {
    const double adjoint = *result += carried;
    const adf_statement_kind kind = adf_kind_before(end);
    previous--;
    if (kind == ADF_SUM) {
      carried = add_both(to, end, previous, adjoint, adjoint);
      end -= adf_statement_bytes(ADF_SUM);
    } else if (kind == ADF_DIFFERENCE) {
      carried = add_both(to, end, previous, adjoint, -adjoint);
      end -= adf_statement_bytes(ADF_DIFFERENCE);
    } else if (AD_DETAIL_UNLIKELY(!adf_is_finite_and_not_zero(adjoint))) {
      if (adjoint != 0) sweep_strongly(to.adder, end, adjoint);
      carried = 0;
      end -= adf_statement_bytes(kind);
    } else if (kind == ADF_TWO_PARTIALS) {
      __builtin_prefetch(end - ADF_PREFETCH_BYTES);
      carried = add_both(to, end, previous, adf_partial_before(end, 0) * adjoint,
                         adf_partial_before(end, 1) * adjoint);
      end -= adf_statement_bytes(ADF_TWO_PARTIALS);
    } else {
      __builtin_prefetch(end - ADF_PREFETCH_BYTES);
      carried = add_both(to, end, previous, adjoint, adf_partial_before(end, 1) * adjoint);
      end -= adf_statement_bytes(ADF_ONE_PARTIAL);
    }
  }
  if (carried != 0) add(to, previous, carried);
  return end;
}

static __attribute__((noinline)) const char *sweep_in_block(const adf_adder *adder, const char *end,
                                                            double *results, uint32_t first,
                                                            size_t count) {
  return sweep((adf_held_adder){.adder = adder, .pages = adder->pages, .by_page = true}, end,
               results, first, count);
}

static void sweep_by_blocks(const adf_segment *segment, const adf_adder *adder) {
  ad_tape *tape = adder->tape;
  const char *end = segment->end;
  const bool has_pairs = adf_has_directed(tape);
  for (uint32_t top = segment->first + segment->count, bottom; top > segment->first; top = bottom) {
    const uint32_t block = (top - 1) / ADF_BLOCK_IDS, start = block * ADF_BLOCK_IDS;
    bottom = start > segment->first ? start : segment->first;
    double *page = adf_page_at(tape, block);
    if (page)
      end = (has_pairs ? adf_sweep_with_pairs : sweep_in_block)(adder, end, page + (bottom - start),
                                                                bottom, top - bottom);
    else
      end = adf_block_at(&tape->blocks, block)->statements;
    if (bottom == start && adf_page_release(tape, adder->spares, block)) adder->pages[block] = NULL;
  }
}

void adf_segment_sweep(const adf_segment *segment, const adf_adder *adder) {
  if (adder->pages)
    sweep_by_blocks(segment, adder);
  else if (AD_DETAIL_UNLIKELY(adf_has_directed(adder->tape)))
    adf_sweep_with_pairs(adder, segment->end, adder->adjoints + segment->first, segment->first,
                         segment->count);
  else
    sweep((adf_held_adder){.adder = adder, .adjoints = adder->adjoints}, segment->end,
          adder->adjoints + segment->first, segment->first, segment->count);
}
