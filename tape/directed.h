/* Directed values. Such a value stands for two ordinary ones: its base, which is the same number,
 * and its slope, which is the base's derivative along a direction. Both are recorded as any others
 * are, so a sweep from a slope gives second derivatives.
 *
 * The id of a directed value is special, and of one of three kinds. The commonest operations make a
 * pair of neighbouring variables (pairs.h), or else of two constants, for which the id names only
 * the recording. In both, the scale is the slope's number. Any other parts are in a record, in a
 * table of the tape's. While a tape finds a pattern of non-zeros, the records say what a value
 * depends on. */
#ifndef ADFOLD_TAPE_DIRECTED_H
#define ADFOLD_TAPE_DIRECTED_H

#include <stdatomic.h>

#include "tape/ids.h"

enum { ADF_KIND_DIRECTED = AD_DETAIL_KIND_DIRECTED, ADF_KIND_PAIR, ADF_KIND_CONSTANT_PAIR };

typedef enum adf_directed_use {
  ADF_UNDIRECTED, /* the recording has no directed value */
  ADF_SLOPES,
  ADF_JACOBIAN_PATTERN,
  ADF_HESSIAN_PATTERN
} adf_directed_use;

/* Where the direction runs along a kink, a slope gets a partial that shows which second derivatives
 * depend on the side: see math/second/slopes.c. This says what that partial is. */
typedef enum adf_doubt {
  ADF_DOUBT_NAN,
  ADF_DOUBT_ZERO,
  ADF_DOUBT_RANDOM,
  ADF_DOUBT_CROSSINGS /* 0, and a slope that crosses a kink is NaN itself */
} adf_doubt;

/* Records are runs of 64-bit words. Pages double in size and never move, so readers need no lock.
 * All-zero bytes are an empty table. */
enum { ADF_FIRST_WORD_BITS = 10, ADF_WORD_PAGES = 32 - ADF_FIRST_WORD_BITS };
typedef struct adf_directed_table {
  _Atomic adf_directed_use purpose;
  bool is_drivers; /* the direction is the library's, so the user may not add to it */
  _Atomic bool lacks_forward, lacks_reverse; /* some external function in a pattern does */
  _Atomic uint64_t used;
  uint64_t *pages[ADF_WORD_PAGES];
} adf_directed_table;

static inline bool adf_is_directed(uint64_t id) { return ad_detail_is_directed(id); }

static inline bool adf_is_constant_pair(uint64_t id) {
  return adf_kind(id) == ADF_KIND_CONSTANT_PAIR;
}

static inline bool adf_is_pair(uint64_t id) { return adf_kind(id) == ADF_KIND_PAIR; }

/* Between a pair's id and its base's. From any other kind, the first gives no variable's. */
static inline uint64_t adf_base_of_pair(uint64_t id) {
  return id - adf_id(ADF_KIND_PAIR - AD_DETAIL_KIND_VARIABLE, 0);
}

static inline uint64_t adf_pair_of_base(uint64_t id) {
  return id + adf_id(ADF_KIND_PAIR - AD_DETAIL_KIND_VARIABLE, 0);
}

static inline int adf_page_of_word(uint64_t place) {
  return 63 - __builtin_clzll(place + (1 << ADF_FIRST_WORD_BITS)) - ADF_FIRST_WORD_BITS;
}

static inline uint64_t adf_first_word_of(int page) {
  return ((UINT64_C(1) << page) - 1) << ADF_FIRST_WORD_BITS;
}

static inline void *adf_record_at(const adf_directed_table *table, uint64_t place) {
  int page = adf_page_of_word(place);
  return table->pages[page] + (place - adf_first_word_of(page));
}

/* Room for a record until the tape's reset, on any thread. Its place is never 0. A failure is
 * noted, and gives 0. */
uint32_t adf_new_record(ad_tape *tape, uint64_t words);

/* Frees the table, and returns how many serial numbers it used. */
uint64_t adf_directed_clear(ad_tape *tape);

/* The tape of a directed value that has not gone stale, or null. */
ad_tape *adf_tape_of_directed(uint64_t id);

/* The tape of the first such value among some scalars, or null. Unless the first that is no
 * constant is of a tape that has any, it looks no further. */
ad_tape *adf_directed_tape_among(int64_t count, const ad_real *x);

/* True for a directed value, and for any node of a tape that has some. */
bool adf_may_be_directed(uint64_t id);

/* A value that may have a slope. One without has the constant 0 there. */
typedef struct adf_pair {
  ad_real base, slope;
  bool has_slope;
} adf_pair;

static inline adf_pair adf_unpaired(ad_real x) { return (adf_pair){.base = x}; }

/* The parts of any value. Those of a stale one, or of another tape's, carry an error. */
adf_pair adf_split(ad_tape *tape, ad_real x);

/* The directed value with these parts, or the first error that they carry. It has a record, and so
 * its id alone stands for them. */
ad_real adf_join(ad_tape *tape, const adf_pair *pair);

/* The same as a pair where it can be, which is faster for a value that is used several times. Its
 * parts are then copies of these. */
ad_real adf_join_as_pair(ad_tape *tape, const adf_pair *pair);

/* What a value depends on: see patterns/dependence.h. All-zero bytes are no dependence. */
typedef struct adf_dependence {
  uint32_t inputs;    /* the set by which it may have a derivative */
  uint32_t curvature; /* the pairs of them by which it may have a second one */
} adf_dependence;

/* Notes that something has no rule for the tape's directed values, and returns the status. */
ad_status adf_refuse_directed(ad_tape *tape, const char *what);

#endif
