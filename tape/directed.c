/* The table of directed values. See directed.h. */
#include <string.h>

#include "tape/directed_records.h"
#include "tape/pairs.h"

/* A thread reserves this many words at a time. */
enum { BATCH_WORDS = 960 };

/* The words that a thread has reserved. A recording's base is never used again, so it tells whether
 * they are still good. */
typedef struct word_batch {
  uint64_t base, next, end;
} word_batch;
static __thread word_batch batch __attribute__((tls_model("initial-exec")));

/* The place of a new record in the thread's batch, or 0 if that has no room. */
static uint32_t record_in_batch(const ad_tape *tape, uint64_t words) {
  if (batch.base != tape->base || batch.next + words > batch.end) return 0;
  batch.next += words;
  return (uint32_t)(batch.next - words);
}

/* The id of the directed value with these parts, or the first error that they carry. */
static uint64_t id_of_parts(ad_tape *tape, ad_real base, ad_real slope, bool has_slope) {
  if (AD_DETAIL_UNLIKELY(adf_is_error(base.id))) return base.id;
  if (AD_DETAIL_UNLIKELY(adf_is_error(slope.id))) return slope.id;
  const uint64_t words = sizeof(adf_parts_record) / sizeof(uint64_t);
  uint32_t place = record_in_batch(tape, words);
  if (AD_DETAIL_UNLIKELY(place == 0)) place = adf_new_record(tape, words);
  if (AD_DETAIL_UNLIKELY(place == 0)) return adf_error_id(AD_ERROR_MEMORY);
  adf_parts_record *record = adf_record_at(&tape->directed, place);
  record->base_scale = base.scale;
  record->base_id = base.id;
  record->slope.value = slope.value;
  record->slope.scale = slope.scale;
  record->slope.id = has_slope ? slope.id : ADF_NO_SLOPE;
  return adf_id(ADF_KIND_DIRECTED, tape->base + place);
}

/* Takes words that lie within one page, and returns the place of the first. */
static uint64_t reserve(ad_tape *tape, uint64_t words) {
  adf_directed_table *table = &tape->directed;
  pthread_mutex_lock(&tape->lock);
  uint64_t first = table->used > 0 ? table->used : 1;
  int page = adf_page_of_word(first);
  while (page < ADF_WORD_PAGES && first + words > adf_first_word_of(page + 1))
    first = adf_first_word_of(++page);
  if (page < ADF_WORD_PAGES && !table->pages[page])
    table->pages[page] =
        adf_take(&tape->pool, (size_t)1 << (page + ADF_FIRST_WORD_BITS), sizeof(uint64_t));
  const bool has_room = page < ADF_WORD_PAGES && table->pages[page];
  if (has_room) table->used = first + words;
  pthread_mutex_unlock(&tape->lock);
  if (has_room) return first;
  if (page < ADF_WORD_PAGES)
    adf_note(tape, AD_ERROR_MEMORY);
  else
    adf_fail(tape, AD_ERROR_MEMORY,
             "the directed values of one recording take at most 32 GiB; use kernels, or a "
             "checkpointed loop");
  return 0;
}

uint32_t adf_new_record(ad_tape *tape, uint64_t words) {
  const uint32_t place = record_in_batch(tape, words);
  if (place != 0) return place;
  if (words > BATCH_WORDS / 4) return (uint32_t)reserve(tape, words);
  const uint64_t first = reserve(tape, BATCH_WORDS);
  if (first == 0) return 0;
  batch = (word_batch){tape->base, first + words, first + BATCH_WORDS};
  return (uint32_t)first;
}

uint64_t adf_directed_clear(ad_tape *tape) {
  adf_directed_table *table = &tape->directed;
  const uint64_t used = table->used + 1; /* the constant pairs have one */
  for (int page = 0; page < ADF_WORD_PAGES; page++) adf_give(&tape->pool, table->pages[page]);
  memset(table, 0, sizeof *table);
  return used;
}

ad_tape *adf_tape_of_directed(uint64_t id) {
  ad_tape *tape = adf_is_directed(id) ? adf_tape_of(id) : NULL;
  if (tape && adf_is_constant_pair(id)) return adf_serial(id) == tape->base ? tape : NULL;
  if (tape && adf_is_pair(id)) return adf_owns(tape, adf_base_of_pair(id)) ? tape : NULL;
  return tape && adf_serial(id) - tape->base < tape->directed.used ? tape : NULL;
}

ad_tape *adf_directed_tape_among(int64_t count, const ad_real *x) {
  int64_t k = 0;
  while (k < count && x[k].id == 0) k++;
  if (k >= count || adf_kind(x[k].id) == AD_DETAIL_KIND_DUAL) return NULL;
  if (adf_kind(x[k].id) != AD_DETAIL_KIND_LOCAL && !adf_has_directed(adf_tape_of(x[k].id)))
    return NULL;
  while (k < count && !adf_is_directed(x[k].id)) k++;
  return k < count ? adf_tape_of_directed(x[k].id) : NULL;
}

bool adf_may_be_directed(uint64_t id) {
  return adf_is_directed(id) || (ad_detail_is_node(id) && adf_has_directed(adf_tape_of(id)));
}

static __attribute__((noinline)) adf_pair refuse(ad_tape *tape, ad_real x) {
  ad_tape *own = adf_tape_of_directed(x.id);
  const ad_status status = !own          ? adf_note(tape, adf_why_no_tape(x.id))
                           : own != tape ? adf_note(own, adf_note(tape, AD_ERROR_TAPE))
                                         : adf_refuse_directed(tape, "this call");
  const ad_real error = adf_error_value(x.value, status);
  return (adf_pair){error, error, true};
}

adf_pair adf_split(ad_tape *tape, ad_real x) {
  if (!adf_is_directed(x.id)) return adf_unpaired(x);
  if (tape && (x.id | AD_DETAIL_DERIVED) == adf_constant_pair_id(tape))
    return (adf_pair){ad_constant(x.value), ad_constant(x.scale), true};
  const uint64_t base_id = adf_base_of_pair(x.id);
  if (tape && adf_owns(tape, base_id))
    return (adf_pair){{x.value, 1, base_id}, {x.scale, 1, base_id + AD_DETAIL_ID_STEP}, true};
  const adf_parts_record *r =
      tape && tape->directed.purpose == ADF_SLOPES ? adf_parts_record_of(tape, x.id) : NULL;
  if (!r) return refuse(tape, x);
  const ad_real base = {x.value, r->base_scale, r->base_id};
  return r->slope.id == ADF_NO_SLOPE ? adf_unpaired(base) : (adf_pair){base, r->slope, true};
}

ad_real adf_join(ad_tape *tape, const adf_pair *pair) {
  return (ad_real){pair->base.value, 1,
                   id_of_parts(tape, pair->base, pair->slope, pair->has_slope)};
}

ad_status adf_refuse_directed(ad_tape *tape, const char *what) {
  if (adf_finds_pattern(tape))
    return adf_fail(
        tape, AD_ERROR_UNSUPPORTED,
        "%s cannot tell which of its results depend on which inputs; use a dense driver, "
        "or products",
        what);
  return adf_fail(tape, AD_ERROR_UNSUPPORTED,
                  "%s met a directed value, and has no rule for second derivatives; sweep from the "
                  "value's ad_slope or ad_undirected, and see docs/second_order.md for what works",
                  what);
}
