/* Builds a function again, alone or with another over the same points. */
#include "ir/builder.h"
#include "transform/transform.h"

static void append(adf_builder *b, const adf_function *f) {
  int32_t *copies = adf_build_terms_of(b, f);
  for (int32_t k = 0; k < f->signature.output_count && copies; k++)
    adf_build_copy_of_output(b, copies, &f->outputs[k]);
  adf_give(b->terms.pool, copies);
}

/* `second` may be null. */
static adf_function *rebuild(adf_pool *pool, const adf_function *first,
                             const adf_function *second) {
  const adf_function *wider = second ? second : first;
  adf_builder b;
  if (!adf_builder_begin(&b, pool, &wider->signature)) return NULL;
  b.signature.order = first->signature.order;
  if (first->signature.total_count > b.signature.total_count)
    b.signature.total_count = first->signature.total_count;
  for (int32_t k = 0; k < b.signature.array_count; k++) b.arrays[k] = wider->arrays[k];
  append(&b, first);
  if (second) append(&b, second);
  return adf_builder_end(&b);
}

adf_function *adf_simplify(adf_pool *pool, const adf_function *f) { return rebuild(pool, f, NULL); }

adf_function *adf_fuse(adf_pool *pool, const adf_function *first, const adf_function *second) {
  return rebuild(pool, first, second);
}
