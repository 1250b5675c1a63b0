/* The data layout that inline code sees. The symbols here end in the layout's version, so that a
 * program compiled for another layout fails to link. */
#ifndef ADFOLD_DETAIL_LAYOUT_H
#define ADFOLD_DETAIL_LAYOUT_H

#include <adfold/detail/config.h>
#include <stdbool.h>
#include <stdint.h>

/* An id is 4 bits of kind, a 59-bit serial number, and the derived bit. The constant's id is 0.
 * Inline code handles the kinds below 8, and hands the rest to ad_detail_special_v1. Kinds that
 * are not listed are reserved. */
enum {
  AD_DETAIL_KIND_VARIABLE = 1,
  AD_DETAIL_KIND_DUAL = 2,
  AD_DETAIL_KIND_LOCAL = 3, /* a variable that lives for one call of a loop body */
  AD_DETAIL_KIND_NODE = 8,
  AD_DETAIL_KIND_HANDLE = 9, /* an array or an index */
  AD_DETAIL_KIND_ERROR = 15,
  AD_DETAIL_KIND_SHIFT = 60,
  AD_DETAIL_DERIVED = 1,
  AD_DETAIL_ID_STEP = 2,
  AD_DETAIL_BLOCK_SHIFT = 9, /* a block is 256 ids */
  AD_DETAIL_KNOWN_BITS = 8
};

/* The direction that all of a user's duals share. */
#define AD_DETAIL_USER_DUAL (UINT64_C(1) * AD_DETAIL_KIND_DUAL << AD_DETAIL_KIND_SHIFT)

AD_DETAIL_INLINE bool ad_detail_is_special(uint64_t id) { return id >> 63 != 0; }

AD_DETAIL_INLINE bool ad_detail_is_node(uint64_t id) {
  return id >> AD_DETAIL_KIND_SHIFT == AD_DETAIL_KIND_NODE;
}

/* One recorded operation. Operands are indices into the sweep's array of adjoints. */
typedef struct ad_detail_statement {
  double partial[2];
  uint32_t operand[2];
} ad_detail_statement;

/* A block whose ids, up to `last`, a lane may use as operands. */
typedef struct ad_detail_known {
  uint64_t last;
  uint32_t offset; /* from an id's serial number to its index */
} ad_detail_known;

/* The front of a lane: all that recording touches, until a block ends or a lookup misses. */
typedef struct ad_detail_lane {
  uint64_t next_id, end_id;
  ad_detail_statement *next_statement;
  uint64_t next_input, end_input;
  struct ad_tape *tape;
  ad_detail_known known[1 << AD_DETAIL_KNOWN_BITS];
} ad_detail_lane;

/* The lane that this thread last recorded on. It is never null. */
AD_API __thread ad_detail_lane *ad_detail_lane_v1 __attribute__((tls_model("initial-exec")));

/* Hashed, so that arrays a power of two apart do not evict each other. Neighbouring blocks never
 * share an entry, which ad_detail_knows relies on. */
AD_DETAIL_INLINE ad_detail_known *ad_detail_entry(ad_detail_lane *lane, uint64_t id) {
  return &lane->known[(id >> AD_DETAIL_BLOCK_SHIFT) * UINT64_C(0x9E3779B97F4A7C15) >>
                      (64 - AD_DETAIL_KNOWN_BITS)];
}

/* Atomic, because a reset on another thread may be clearing the entry. */
AD_DETAIL_INLINE bool ad_detail_knows(const ad_detail_known *entry, uint64_t id) {
  return (__atomic_load_n(&entry->last, __ATOMIC_RELAXED) - id) >> AD_DETAIL_BLOCK_SHIFT == 0;
}

AD_DETAIL_INLINE uint32_t ad_detail_index(const ad_detail_known *entry, uint64_t id) {
  return entry->offset + ((id >> 1) & UINT32_MAX);
}

/* The slow halves of the functions below, and of ad_input. Each returns an id or an error. */
AD_API uint64_t ad_detail_record_v1(uint64_t x, double by_x, uint64_t y, double by_y);
AD_API uint64_t ad_detail_keep_v1(uint64_t kept, uint64_t dropped);
AD_API uint64_t ad_detail_input_v1(struct ad_tape *tape);

/* An operation with an operand of a special kind. Fields go one by one, to stay in registers. */
AD_API uint64_t ad_detail_special_v1(int operation, double x_value, double x_scale, uint64_t x_id,
                                     double y_value, double y_scale, uint64_t y_id, double w_value,
                                     double w_scale, uint64_t w_id);

/* Fails the tape of a node that was asked for its value, and returns NaN. */
AD_API double ad_detail_node_value_v1(uint64_t id);

/* Records a new variable with the given partials by two different ones, and returns its id. */
AD_DETAIL_INLINE uint64_t ad_detail_record(uint64_t x, double by_x, uint64_t y, double by_y) {
  ad_detail_lane *lane = ad_detail_lane_v1;
  const ad_detail_known *x_entry = ad_detail_entry(lane, x), *y_entry = ad_detail_entry(lane, y);
  if (AD_DETAIL_UNLIKELY(!ad_detail_knows(x_entry, x) || !ad_detail_knows(y_entry, y) ||
                         lane->next_id == lane->end_id))
    return ad_detail_record_v1(x, by_x, y, by_y);
  uint32_t x_index = ad_detail_index(x_entry, x), y_index = ad_detail_index(y_entry, y);
  ad_detail_statement *statement = lane->next_statement++;
  statement->partial[0] = by_x;
  statement->partial[1] = by_y;
  statement->operand[0] = x_index;
  statement->operand[1] = y_index;
  uint64_t id = lane->next_id;
  lane->next_id = id + AD_DETAIL_ID_STEP;
  return id;
}

/* The id of a result that follows one of two different variables. It records nothing, but the
 * dropped one is still checked, because no zero clears an error. */
AD_DETAIL_INLINE uint64_t ad_detail_keep(uint64_t kept, uint64_t dropped) {
  ad_detail_lane *lane = ad_detail_lane_v1;
  if (AD_DETAIL_UNLIKELY(!ad_detail_knows(ad_detail_entry(lane, kept), kept) ||
                         !ad_detail_knows(ad_detail_entry(lane, dropped), dropped)))
    return ad_detail_keep_v1(kept, dropped);
  return kept | AD_DETAIL_DERIVED;
}

#endif
