/* See verification.h. */
#include "runtime/verification.h"

#include <adfold/operations.h>

#include "arrays/data.h"
#include "arrays/digest.h"
#include "runtime/invocation.h"

/* In units of one element that is hashed as a pass loads it: an element that has to be loaded for
 * the purpose, and starting a run of those. */
enum { COST_OF_AN_ELEMENT = 5, COST_OF_A_RUN = 200 };

enum { MOST_SKIPPED_INPUTS = 64 };

/* A large array that kernel after kernel gathers from, as an iterative solver's matrix, is copied
 * once it has been hashed so often. */
enum { MOST_HASHES = 3, FEWEST_COPIED_ELEMENTS = 1 << 15 };

/* A comparison of digests would make the host wait for a device in the middle of a time loop. A
 * copy does not, and gives the right gradient whatever the user does to the original. */
static void copy_borrowed(adf_data *data) {
  double *copy = adf_buffer_clone(data, &data->shape, data->values);
  if (data->workspace->status != AD_OK) {
    adf_buffer_release(data, copy);
    return;
  }
  data->values = copy;
  data->shape = adf_dense(data->shape);
}

static bool reads(const adf_term *term, int source) {
  return term->kind == ADF_TERM_READ && term->detail == source;
}

static bool has_calls(const adf_function *digest) {
  for (int32_t k = 0; k < digest->signature.term_count; k++)
    if (digest->terms[k].kind == ADF_TERM_CALL) return true;
  return false;
}

static void copy_all_borrowed(const adf_kernel *kernel, const adf_function *digest) {
  for (const adf_term *t = digest->terms; t < digest->terms + digest->signature.term_count; t++)
    if (t->kind == ADF_TERM_READ && adf_is_in_users_memory(kernel->arrays[t->detail]))
      copy_borrowed(kernel->arrays[t->detail]);
}

/* The axis of an index that is a counter plus numbers, whose sum goes into `shift`, or ADF_NONE. */
static int shifted_axis(const adf_kernel *kernel, const adf_function *f, int32_t index,
                        int64_t *shift) {
  const adf_term *term = &f->terms[index];
  for (*shift = 0; term->kind == ADF_TERM_OPERATION && term->detail == AD_DETAIL_OP_add &&
                   adf_is_scalar(&f->terms[term->operands[1]]);
       term = &f->terms[term->operands[0]])
    *shift += (int64_t)adf_scalar_of(kernel, &f->terms[term->operands[1]]).value;
  return term->kind == ADF_TERM_AXIS ? term->detail : ADF_NONE;
}

static bool is_number(const adf_kernel *kernel, const adf_term *term, int64_t number) {
  return adf_is_scalar(term) && adf_scalar_of(kernel, term).value == (double)number;
}

/* True if a read visits each element of a box once, which is then `walked`. An index may go once
 * round a ring, from any start. */
static bool walks_a_box(const adf_kernel *kernel, const adf_function *f, const adf_term *read,
                        adf_box *walked) {
  if (read->unproven || f->signature.live != ADF_NONE || read->count != kernel->box.rank)
    return false;
  unsigned axes = 0;
  *walked = (adf_box){.rank = read->count};
  for (int d = 0; d < read->count; d++) {
    int64_t shift;
    const adf_term *index = &f->terms[read->operands[d]];
    bool wraps = index->kind == ADF_TERM_WRAP;
    int axis = shifted_axis(kernel, f, wraps ? index->operands[0] : read->operands[d], &shift);
    if (axis == ADF_NONE || axes >> axis & 1) return false;
    int64_t extent = adf_extent(&kernel->box, axis);
    if (wraps && !is_number(kernel, &f->terms[index->operands[1]], extent)) return false;
    axes |= 1U << axis;
    walked->begin[d] = wraps ? 0 : kernel->box.begin[axis] + shift;
    walked->end[d] = walked->begin[d] + extent;
  }
  return true;
}

/* The first read of a source that walks a box, or null. */
static const adf_term *find_walk(const adf_kernel *kernel, const adf_function *digest, int source,
                                 adf_box *walked) {
  for (const adf_term *t = digest->terms; t < digest->terms + digest->signature.term_count; t++)
    if (reads(t, source) && walks_a_box(kernel, digest, t, walked)) return t;
  return NULL;
}

/* The cost of hashing the elements that lie outside a box. */
static double cost_outside(const adf_data *array, const adf_box *box) {
  int64_t rows = 1, runs = 0;
  for (int d = 0; d < box->rank; rows *= adf_extent(box, d++))
    runs += rows * ((box->begin[d] > 0) + (box->end[d] < array->shape.extents[d]));
  return COST_OF_AN_ELEMENT * (double)(array->size - rows) + COST_OF_A_RUN * (double)(runs - 2);
}

/* Chooses the cheapest way for one array. The digest has an output for each input. */
static void choose_for(adf_kernel *kernel, const adf_function *digest, int source) {
  adf_data *array = kernel->arrays[source];
  double points = (double)adf_points(&kernel->box), by_points = 0;
  for (int32_t k = 0; k < digest->signature.output_count; k++)
    if (reads(&digest->terms[digest->outputs[k].value], source)) by_points += points;
  if (by_points == 0 || !digest->arrays[source].is_dense) return;
  adf_box walked;
  const adf_term *walk = find_walk(kernel, digest, source, &walked);
  /* A sparse matrix's entries would have to be gathered for the purpose. */
  if (digest->signature.live != ADF_NONE && array->shape.rank < kernel->box.rank)
    by_points *= COST_OF_AN_ELEMENT + 1;
  double whole = COST_OF_AN_ELEMENT * (double)array->size;
  if (walk ? by_points == points || by_points <= points + cost_outside(array, &walked)
           : by_points <= whole)
    return;
  kernel->is_hashed_apart[source] = kernel->verification.by_arrays = true;
  if (!walk && array->size >= FEWEST_COPIED_ELEMENTS && !kernel->workspace->is_replayed &&
      ++array->hashes == MOST_HASHES)
    copy_borrowed(array);
  for (int32_t k = 0; k < digest->signature.output_count && k < MOST_SKIPPED_INPUTS; k++) {
    const adf_term *input = &digest->terms[digest->outputs[k].value];
    if (reads(input, source) && input != walk)
      kernel->verification.skipped_inputs |= UINT64_C(1) << k;
  }
}

/* Adds what lies outside a box, within the part of a dense array that starts at `values` and spans
 * the dimensions from d on. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the array's rank
static uint64_t digest_outside(uint64_t digest, const adf_data *array, const adf_box *box, int d,
                               const double *values) {
  const ad_tape *tape = array->workspace->tape;
  int64_t stride = 1, after = array->shape.extents[d] - box->end[d];
  bool has_more = false;
  for (int inner = d + 1; inner < box->rank; inner++) {
    stride *= array->shape.extents[inner];
    has_more |= adf_extent(box, inner) < array->shape.extents[inner];
  }
  digest = adf_digest(tape, digest, (size_t)(box->begin[d] * stride) * sizeof *values, values);
  for (int64_t k = box->begin[d]; has_more && k < box->end[d]; k++)
    digest = digest_outside(digest, array, box, d + 1, values + k * stride);
  return adf_digest(tape, digest, (size_t)(after * stride) * sizeof *values,
                    values + box->end[d] * stride);
}

static uint64_t digest_of_arrays(adf_kernel *kernel) {
  const adf_function *inputs = adf_digest_function(kernel);
  uint64_t digest = 0;
  for (int k = 0; k < kernel->source_count && inputs; k++) {
    const adf_data *array = kernel->arrays[k];
    adf_box walked;
    if (!kernel->is_hashed_apart[k]) continue;
    digest = find_walk(kernel, inputs, k, &walked)
                 ? digest_outside(digest, array, &walked, 0, array->values)
                 : adf_digest(kernel->workspace->tape, digest, (size_t)array->size * sizeof(double),
                              array->values);
  }
  return digest;
}

void adf_choose_verification(adf_kernel *kernel) {
  const adf_function *digest = adf_digest_function(kernel);
  if (!digest) return;
  bool on_host = kernel->workspace->engine.executor->on_host;
  if (!on_host && kernel->target_count > 0 && !has_calls(digest)) {
    copy_all_borrowed(kernel, digest);
    return;
  }
  adf_verification *chosen = &kernel->verification;
  for (int k = 0; k < kernel->source_count && on_host; k++)
    if (digest->arrays[k].is_borrowed) choose_for(kernel, digest, k);
  chosen->by_points = !on_host;
  for (int32_t k = 0; k < digest->signature.output_count && on_host; k++) {
    const adf_term *input = &digest->terms[digest->outputs[k].value];
    adf_box walked;
    chosen->by_points |= input->kind != ADF_TERM_READ || !kernel->is_hashed_apart[input->detail] ||
                         walks_a_box(kernel, digest, input, &walked);
  }
  if (chosen->by_arrays) chosen->of_arrays = digest_of_arrays(kernel);
}

void adf_verify_arrays(adf_kernel *kernel) {
  if (kernel->verification.by_arrays && digest_of_arrays(kernel) != kernel->verification.of_arrays)
    adf_refuse_change(kernel);
}

void adf_refuse_change(const adf_kernel *kernel) {
  adf_refuse(kernel->workspace, AD_ERROR_CHANGED,
             "a borrowed array that %s read has changed since, or the data of a primitive that it "
             "called; leave those alone until the last sweep, or copy the array with "
             "ad_array_input",
             kernel->name);
}
