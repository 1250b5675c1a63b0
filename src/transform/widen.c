/* Several directions in one function. The builder shares whatever depends on none of them. */
#include "ir/builder.h"
#include "transform/transform.h"

typedef struct {
  const adf_signature *source, *derived;
  int32_t direction;
} move;

static adf_term moved(move m, const int32_t *copies, const adf_term *term) {
  adf_term copy = adf_copied_term(copies, term);
  if (copy.kind == ADF_TERM_READ && copy.detail >= m.source->array_count)
    copy.detail += m.direction * m.source->array_count;
  if (copy.kind == ADF_TERM_NUMBER && copy.detail >= adf_slot_of_tangent(m.source, 0) &&
      copy.detail < adf_slot_of_top(m.source, 0))
    copy.detail += m.direction * m.derived->number_count;
  return copy;
}

static void append(adf_builder *b, const adf_function *f, move m, int32_t *copies) {
  for (int32_t k = 0; k < f->signature.term_count; k++)
    copies[k] = adf_build(b, moved(m, copies, &f->terms[k]));
  for (const adf_output *o = f->outputs; o < f->outputs + f->signature.output_count; o++) {
    const int32_t value = copies[o->value], mask = adf_copied(copies, o->mask);
    if (adf_writes_total(o))
      adf_build_total(b, (adf_code)o->code, o->place.detail + m.direction * m.derived->total_count,
                      value, mask);
    else
      adf_build_store(b, (adf_code)o->code, moved(m, copies, &o->place), value, mask);
  }
}

adf_function *adf_widen(adf_pool *pool, const adf_signature *source, const adf_function *derived,
                        int32_t directions) {
  const int32_t arrays = source->array_count;
  adf_signature wide = derived->signature;
  wide.array_count = (1 + directions) * arrays;
  wide.number_count *= directions;
  wide.total_count *= directions;
  adf_builder b;
  if (!adf_builder_begin(&b, pool, &wide)) return NULL;
  for (int32_t k = 0; k < wide.array_count; k++)
    b.arrays[k] = derived->arrays[k < arrays ? k : arrays + k % arrays];
  int32_t *copies = adf_build_terms_of(&b, derived);
  for (int32_t d = 0; d < directions && copies; d++)
    append(&b, derived, (move){source, &derived->signature, d}, copies);
  adf_give(pool, copies);
  return adf_builder_end(&b);
}
