/* Builds a function again, alone or with another over the same points. */
#include "ir/builder.h"
#include "transform/transform.h"

static void append(adf_builder *b, const adf_function *f, const bool *used) {
  int32_t *copies = adf_build_terms_of(b, f);
  for (int32_t k = 0; k < f->signature.output_count && copies; k++)
    if (!used || used[k] || adf_writes_total(&f->outputs[k]))
      adf_build_copy_of_output(b, copies, &f->outputs[k]);
  adf_give(b->terms.pool, copies);
}

/* `second` may be null. */
static adf_function *rebuild(adf_pool *pool, const adf_function *first, const bool *used,
                             const adf_function *second) {
  const adf_function *wider = second ? second : first;
  adf_builder b;
  if (!adf_builder_begin(&b, pool, &wider->signature)) return NULL;
  b.signature.order = first->signature.order;
  if (first->signature.total_count > b.signature.total_count)
    b.signature.total_count = first->signature.total_count;
  for (int32_t k = 0; k < b.signature.array_count; k++) b.arrays[k] = wider->arrays[k];
  append(&b, first, used);
  if (second) append(&b, second, NULL);
  return adf_builder_end(&b);
}

adf_function *adf_simplify(adf_pool *pool, const adf_function *f, const bool *used) {
  return rebuild(pool, f, used, NULL);
}

adf_function *adf_fuse(adf_pool *pool, const adf_function *first, const adf_function *second) {
  return rebuild(pool, first, NULL, second);
}
