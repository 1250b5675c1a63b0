/* See dependence.h. */
#include "tape/patterns/dependence.h"

/* A curvature is the union of two others, or every pair of a member of one set and one of another.
 */
typedef struct {
  uint32_t parts[2];
  bool is_product, is_added;
} curvature;

static uint32_t new_record(ad_tape *tape, size_t bytes) {
  const uint32_t place = adf_new_record(tape, (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t));
  if (place == 0) adf_break(tape, AD_ERROR_MEMORY);
  return place;
}

static uint32_t new_curvature(ad_tape *tape, uint32_t a, uint32_t b, bool is_product) {
  const uint32_t place = new_record(tape, sizeof(curvature));
  if (place)
    *(curvature *)adf_record_at(&tape->directed, place) = (curvature){{a, b}, is_product, 0};
  return place;
}

static uint32_t both(ad_tape *tape, uint32_t a, uint32_t b) {
  return a == 0 || b == 0 || a == b ? (a ? a : b) : new_curvature(tape, a, b, false);
}

adf_dependence adf_with_product(ad_tape *tape, adf_dependence z, adf_set_id a, adf_set_id b) {
  if (a && b && tape->directed.purpose == ADF_HESSIAN_PATTERN)
    z.curvature = both(tape, z.curvature, new_curvature(tape, a, b, true));
  return z;
}

adf_dependence adf_dependence_of(const ad_tape *tape, uint64_t id) {
  const uint64_t place = adf_is_directed(id) ? adf_serial(id) - tape->base : 0;
  return place ? *(const adf_dependence *)adf_record_at(&tape->directed, place)
               : (adf_dependence){0};
}

ad_real adf_dependent(ad_tape *tape, double value, adf_dependence dependence) {
  const uint32_t place = dependence.inputs ? new_record(tape, sizeof dependence) : 0;
  if (place) *(adf_dependence *)adf_record_at(&tape->directed, place) = dependence;
  return (ad_real){value, 1, adf_id(ADF_KIND_DIRECTED, tape->base + place)};
}

adf_dependence adf_either(ad_tape *tape, adf_dependence a, adf_dependence b) {
  return (adf_dependence){adf_unite(tape, a.inputs, b.inputs),
                          both(tape, a.curvature, b.curvature)};
}

adf_dependence adf_curved(ad_tape *tape, adf_dependence x) {
  return adf_with_product(tape, x, x.inputs, x.inputs);
}

ad_status adf_gather_dependences(ad_tape *tape, int64_t count, const ad_real *x,
                                 adf_dependence *all) {
  for (int64_t k = 0; k < count; k++) {
    if (adf_is_error(x[k].id) ||
        (adf_is_directed(x[k].id) && adf_tape_of_directed(x[k].id) != tape))
      return adf_error_status(adf_split(tape, x[k]).base.id);
    *all = adf_either(tape, *all, adf_dependence_of(tape, x[k].id));
  }
  return AD_OK;
}

static void add_to_rows(ad_tape *tape, adf_set_id of, adf_set_id columns, adf_set_id *rows) {
  adf_members members;
  adf_list_members(tape, of, &members);
  /* Neighbouring rows often hold the same set, and then go on sharing one. */
  adf_set_id before = columns, after = columns;
  for (uint32_t k = 0; k < members.count; k++) {
    adf_set_id *row = &rows[members.at[k]];
    if (*row != before) after = adf_unite(tape, before = *row, columns);
    *row = after;
  }
  adf_members_free(tape, &members);
}

void adf_hessian_rows(ad_tape *tape, adf_dependence of, adf_set_id *rows) {
  uint32_t *waiting = NULL;
  size_t count = 0;
  for (uint32_t next = of.curvature; next != 0;) {
    curvature *c = adf_record_at(&tape->directed, next);
    const bool is_new = !c->is_added;
    c->is_added = true;
    if (is_new && !c->is_product) {
      uint32_t *grown = adf_grow(&tape->pool, waiting, count + 1, sizeof *waiting);
      if (!grown) {
        adf_break(tape, adf_note(tape, AD_ERROR_MEMORY));
        break;
      }
      waiting = grown;
      waiting[count++] = c->parts[0];
      next = c->parts[1];
      continue;
    }
    if (is_new) add_to_rows(tape, c->parts[0], c->parts[1], rows);
    if (is_new && c->parts[0] != c->parts[1]) add_to_rows(tape, c->parts[1], c->parts[0], rows);
    next = count > 0 ? waiting[--count] : 0;
  }
  adf_give(&tape->pool, waiting);
}
