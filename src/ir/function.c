/* Copies, hashes and compares functions. */
#include "ir/function.h"

#include <string.h>

#include "math/operations.h"
#include "tape/base/mix.h"

static size_t term_bytes(const adf_function *f) {
  return (size_t)f->signature.term_count * sizeof *f->terms;
}

static size_t output_bytes(const adf_function *f) {
  return (size_t)f->signature.output_count * sizeof *f->outputs;
}

static size_t array_bytes(const adf_function *f) {
  return (size_t)f->signature.array_count * sizeof *f->arrays;
}

static void *append(char **end, const void *part, size_t bytes) {
  void *start = *end;
  if (bytes > 0) memcpy(start, part, bytes);
  *end += bytes;
  return start;
}

adf_function *adf_function_copy(adf_pool *pool, const adf_function *f) {
  adf_function *copy =
      adf_take(pool, sizeof *copy + term_bytes(f) + output_bytes(f) + array_bytes(f), 1);
  if (!copy) return NULL;
  char *end = (char *)(copy + 1);
  copy->signature = f->signature;
  copy->terms = append(&end, f->terms, term_bytes(f));
  copy->outputs = append(&end, f->outputs, output_bytes(f));
  copy->arrays = append(&end, f->arrays, array_bytes(f));
  return copy;
}

/* The start of each term tells functions apart well enough, since equal hashes are compared. */
uint64_t adf_function_hash(const adf_function *f) {
  uint64_t hash = (uint64_t)f->signature.output_count, words[2];
  for (int32_t k = 0; k < f->signature.term_count; k++) {
    memcpy(words, &f->terms[k], sizeof words);
    hash = adf_digest_word(hash, words[0] + (words[1] << 13 | words[1] >> 51));
  }
  return hash;
}

static bool same_bytes(const void *a, const void *b, size_t bytes) {
  return bytes == 0 || memcmp(a, b, bytes) == 0;
}

bool adf_functions_equal(const adf_function *a, const adf_function *b) {
  return same_bytes(&a->signature, &b->signature, sizeof a->signature) &&
         same_bytes(a->terms, b->terms, term_bytes(a)) &&
         same_bytes(a->outputs, b->outputs, output_bytes(a)) &&
         same_bytes(a->arrays, b->arrays, array_bytes(a));
}

static bool is_gather(const adf_function *f, const adf_term *read) {
  for (int k = 0; k < read->count; k++)
    if (f->terms[read->operands[k]].traits & ADF_USES_ARRAY) return true;
  return false;
}

bool adf_function_is_costly(const adf_function *f) {
  for (const adf_term *term = f->terms; term < f->terms + f->signature.term_count; term++) {
    if (!(term->traits & ADF_USES_AXIS)) continue;
    if (term->kind == ADF_TERM_CALL || (term->kind == ADF_TERM_READ && is_gather(f, term)) ||
        (term->kind == ADF_TERM_OPERATION && adf_is_transcendental(term->detail)))
      return true;
  }
  return false;
}
