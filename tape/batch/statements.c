/* Takes bundles through statements. Every instruction set gives the same bits, since products are
 * never fused. */
#include "tape/batch/route.h"

/* The compiler cannot tell that a store leaves the table of pages alone. */
typedef struct {
  adf_batch *batch;
  adf_bundle *const *pages;
} table;

AD_DETAIL_INLINE adf_bundle *operand(table t, const char *end, size_t side) {
  const uint32_t index = adf_operand_before(end, side);
  adf_bundle *page = t.pages[index / ADF_BLOCK_IDS];
  if (AD_DETAIL_UNLIKELY(!page)) page = adf_batch_page(t.batch, index / ADF_BLOCK_IDS);
  return page + index % ADF_BLOCK_IDS;
}

AD_DETAIL_INLINE void combine(adf_bundle *z, double by_x, const adf_bundle *x, double by_y,
                              const adf_bundle *y) {
  if (AD_DETAIL_LIKELY(adf_is_finite_and_not_zero(by_x) && adf_is_finite_and_not_zero(by_y))) {
#pragma omp simd
    for (int d = 0; d < ADF_BATCH; d++) z->at[d] = by_x * x->at[d] + by_y * y->at[d];
    return;
  }
  *z = (adf_bundle){{0}};
  adf_add_multiple(z, by_x, x);
  adf_add_multiple(z, by_y, y);
}

static __attribute__((noinline)) void push_pair(adf_batch *batch, const char *end, adf_bundle *z) {
  const adf_pair_terms terms = adf_read_pair_backward(&end);
  z[0] = z[1] = (adf_bundle){{0}};
  for (const adf_pair_term *term = terms.at; term < terms.at + terms.count; term++)
    adf_add_multiple(&z[term->result], term->partial, adf_bundle_at(batch, term->operand));
}

static __attribute__((noinline)) void pull_pair(adf_batch *batch, const char *end,
                                                const adf_bundle *z) {
  const adf_pair_terms terms = adf_read_pair_backward(&end);
  for (const adf_pair_term *term = terms.at; term < terms.at + terms.count; term++)
    adf_add_multiple(adf_bundle_at(batch, term->operand), term->partial, &z[term->result]);
}

AD_DETAIL_INLINE void push(adf_batch *batch, const adf_route_step *step) {
  const table t = {batch, batch->pages};
  const uint8_t *kind = batch->route->kinds + step->first, *last = kind + step->count;
  const char *end = step->statements;
  for (adf_bundle *z = adf_bundle_at(batch, step->first); kind != last; z++, kind++) {
    __builtin_prefetch(end + ADF_PREFETCH_BYTES);
    if (*kind == ADF_TWO_PARTIALS) {
      end += adf_statement_bytes(ADF_TWO_PARTIALS);
      combine(z, adf_partial_before(end, 0), operand(t, end, 0), adf_partial_before(end, 1),
              operand(t, end, 1));
    } else if (*kind == ADF_ONE_PARTIAL) {
      end += adf_statement_bytes(ADF_ONE_PARTIAL);
      combine(z, 1, operand(t, end, 0), adf_partial_before(end, 1), operand(t, end, 1));
    } else if (*kind == ADF_SUM) {
      end += adf_statement_bytes(ADF_SUM);
      combine(z, 1, operand(t, end, 0), 1, operand(t, end, 1));
    } else if (*kind == ADF_DIFFERENCE) {
      end += adf_statement_bytes(ADF_DIFFERENCE);
      combine(z, 1, operand(t, end, 0), -1, operand(t, end, 1));
    } else {
      end += adf_pair_statement_bytes((adf_statement_kind)*kind++);
      push_pair(batch, end, z++);
    }
  }
}

AD_DETAIL_INLINE void pass_on(table t, const char *end, double by_x, double by_y,
                              const adf_bundle *z) {
  adf_add_multiple(operand(t, end, 1), by_y, z);
  adf_add_multiple(operand(t, end, 0), by_x, z);
}

AD_DETAIL_INLINE void pull(adf_batch *batch, const adf_route_step *step) {
  const table t = {batch, batch->pages};
  const char *end = step->statements;
  const adf_bundle *first = adf_bundle_at(batch, step->first);
  for (const adf_bundle *z = first + step->count; z-- != first;) {
    const adf_statement_kind kind = adf_kind_before(end);
    __builtin_prefetch(end - ADF_PREFETCH_BYTES);
    if (kind == ADF_TWO_PARTIALS) {
      pass_on(t, end, adf_partial_before(end, 0), adf_partial_before(end, 1), z);
      end -= adf_statement_bytes(ADF_TWO_PARTIALS);
    } else if (kind == ADF_ONE_PARTIAL) {
      pass_on(t, end, 1, adf_partial_before(end, 1), z);
      end -= adf_statement_bytes(ADF_ONE_PARTIAL);
    } else if (kind == ADF_SUM) {
      pass_on(t, end, 1, 1, z);
      end -= adf_statement_bytes(ADF_SUM);
    } else if (kind == ADF_DIFFERENCE) {
      pass_on(t, end, 1, -1, z);
      end -= adf_statement_bytes(ADF_DIFFERENCE);
    } else {
      pull_pair(batch, end, --z);
      end -= adf_pair_statement_bytes(kind);
    }
  }
}

#ifdef __x86_64__
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE_VECTORS false
#endif

static WIDE void push_widely(adf_batch *batch, const adf_route_step *step) { push(batch, step); }
static WIDE void pull_widely(adf_batch *batch, const adf_route_step *step) { pull(batch, step); }

void adf_push_statements(adf_batch *batch, const adf_route_step *step) {
  if (HAS_WIDE_VECTORS)
    push_widely(batch, step);
  else
    push(batch, step);
}

void adf_pull_statements(adf_batch *batch, const adf_route_step *step) {
  if (HAS_WIDE_VECTORS)
    pull_widely(batch, step);
  else
    pull(batch, step);
}
