/* Verifies recomputation. An adjoint reads borrowed memory again and calls primitives again, and
 * the user may have changed either. So the forward pass and the adjoint both take this digest as
 * they go, and must agree. Each input is hashed with a key made from its point, so that elements
 * which change places show too, and the hashes are added exactly, so that their order is free.
 *
 * The host adds them as integers, in a total for each input. A device has only floating-point
 * totals. There a point's inputs are chained into one hash, which keeps only as many bits as leave
 * room for the sum's carries: 52 less the logarithm of the points, or about 32 for a million. */
#include <string.h>

#include "ir/builder.h"
#include "transform/transform.h"

/* The exponent that ad_detail_digest gives its results, and all the bits of a fraction. */
static const uint64_t exponent = UINT64_C(0x2A5) << 52, fraction = (UINT64_C(1) << 52) - 1;

static double mask_without(int low_bits) {
  uint64_t bits = exponent | fraction >> low_bits << low_bits;
  double mask;
  memcpy(&mask, &bits, sizeof mask);
  return mask;
}

double adf_digest_mask(int64_t points) {
  return mask_without(64 - __builtin_clzll((uint64_t)points));
}

/* A sum of counters times unrelated irrational numbers has well-mixed bits. It is tiny, so that its
 * exponent differs from that of any usual element. */
static int32_t key_of_point(adf_builder *b) {
  static const double primes[ADF_MAX_AXES] = {2, 3, 5, 7, 11, 13, 17, 19};
  int32_t key = adf_build_literal(b, sqrt(23) * 1e-150);
  for (int axis = 0; axis < b->signature.rank; axis++) {
    int32_t counter = adf_build(b, (adf_term){.kind = ADF_TERM_AXIS, .detail = axis});
    int32_t step = ADF_BUILD(b, mul, adf_build_literal(b, sqrt(primes[axis]) * 1e-150), counter);
    key = ADF_BUILD(b, add, key, step);
  }
  return key;
}

static bool is_outside_input(const adf_function *f, const adf_term *term) {
  return term->kind == ADF_TERM_CALL ||
         (term->kind == ADF_TERM_READ && f->arrays[term->detail].is_borrowed);
}

/* Which NaN a primitive gives can differ between two plans, so all count as one number. */
static int32_t input_of(adf_builder *b, int32_t term) {
  if (adf_built(b, term)->kind != ADF_TERM_CALL) return term;
  return ADF_BUILD(b, choose, ADF_BUILD(b, equal, term, term), term,
                   adf_build_literal(b, DBL_MAX / 3));
}

static void add_integer_totals(adf_builder *b, const adf_signature *source, const adf_function *f,
                               const int32_t *copies, uint64_t skipped) {
  for (int32_t k = 0; k < f->signature.term_count; k++) {
    if (!is_outside_input(f, &f->terms[k])) continue;
    if (!(skipped & 1))
      adf_build_total(b, ADF_TOTAL_DIGEST, adf_slot_of_digest(source), input_of(b, copies[k]),
                      b->signature.live);
    skipped >>= 1;
  }
}

static void add_exact_sum(adf_builder *b, const adf_signature *source, const adf_function *f,
                          const int32_t *copies) {
  int32_t last = f->signature.term_count - 1;
  while (last >= 0 && !is_outside_input(f, &f->terms[last])) last--;
  if (last < 0) return;
  int32_t hash = key_of_point(b);
  for (int32_t k = 0; k <= last; k++) {
    if (!is_outside_input(f, &f->terms[k])) continue;
    int32_t mask = k < last ? adf_build_literal(b, mask_without(0))
                            : adf_build_number(b, adf_slot_of_digest_mask(source));
    hash = ADF_BUILD(b, digest, input_of(b, copies[k]), hash, mask);
  }
  adf_build_total(b, ADF_TOTAL_SUM, adf_slot_of_digest(source), hash, b->signature.live);
}

adf_function *adf_digest_of_inputs(adf_pool *pool, const adf_signature *source,
                                   const adf_function *derived, bool on_host, uint64_t skipped) {
  adf_builder b;
  if (!adf_builder_begin(&b, pool, &derived->signature)) return NULL;
  b.signature.order = 0;
  for (int32_t k = 0; k < b.signature.array_count; k++) b.arrays[k] = derived->arrays[k];
  int32_t *copies = adf_build_terms_of(&b, derived);
  if (copies && on_host) add_integer_totals(&b, source, derived, copies, skipped);
  if (copies && !on_host) add_exact_sum(&b, source, derived, copies);
  adf_give(pool, copies);
  return adf_builder_end(&b);
}
