/* The data layout that inline code sees. The symbols here end in the layout's version, so that a
 * program compiled for another layout fails to link. */
#ifndef ADFOLD_DETAIL_LAYOUT_H
#define ADFOLD_DETAIL_LAYOUT_H

#include <adfold/detail/config.h>
#include <stdbool.h>
#include <stdint.h>

/* An id is 4 bits of kind, a 59-bit serial number, and the derived bit. The constant's id is 0.
 * Inline code handles the kinds below 8, and hands the rest to ad_detail_special_v2. Kinds that
 * are not listed are reserved. */
enum {
  AD_DETAIL_KIND_VARIABLE = 1,
  AD_DETAIL_KIND_DUAL = 2,
  AD_DETAIL_KIND_LOCAL = 3, /* a variable that lives for one call of a loop body */
  AD_DETAIL_KIND_NODE = 8,
  AD_DETAIL_KIND_TRACED = 9,  /* a variable of a tape that traces origins */
  AD_DETAIL_KIND_HANDLE = 11, /* an array or an index */
  AD_DETAIL_KIND_ERROR = 15,
  AD_DETAIL_KIND_SHIFT = 60,
  AD_DETAIL_DERIVED = 1,
  AD_DETAIL_ID_STEP = 2,
  AD_DETAIL_BLOCK_SHIFT = 9, /* a block is 256 ids */
  AD_DETAIL_KNOWN_BITS = 8
};

/* The id of the direction that a user's duals share. A harmful tie fails them all by replacing it.
 * A dual lacks the derived bit only where it is a max or a min whose winner a user may look for. */
AD_API uint64_t ad_detail_direction_v2;

AD_DETAIL_INLINE uint64_t ad_detail_user_direction(void) {
  return __atomic_load_n(&ad_detail_direction_v2, __ATOMIC_RELAXED);
}

AD_DETAIL_INLINE bool ad_detail_is_special(uint64_t id) { return id >> 63 != 0; }

AD_DETAIL_INLINE bool ad_detail_is_node(uint64_t id) {
  return id >> AD_DETAIL_KIND_SHIFT == AD_DETAIL_KIND_NODE;
}

/* The top bits of an error that stands where a node would have. */
#define AD_DETAIL_FAILED_NODE (UINT64_C(0x1F) << (AD_DETAIL_KIND_SHIFT - 1))

AD_DETAIL_INLINE bool ad_detail_may_have_ranges(uint64_t id) {
  return ad_detail_is_node(id) || id >= AD_DETAIL_FAILED_NODE;
}

/* One recorded operation. Operands are indices into the sweep's array of adjoints. */
typedef struct ad_detail_statement {
  double partial[2];
  uint32_t operand[2];
} ad_detail_statement;

/* The ids that a lane may use as operands. A block's hash picks its entry, which covers a block's
 * length of ids. Neighbours never share an entry, so an entry that is shifted down or up covers
 * just the start or the end of its block. The fields are apart so that they need no address
 * arithmetic. */
typedef struct ad_detail_known {
  uint64_t shift[1 << AD_DETAIL_KNOWN_BITS]; /* takes the first id to 0 */
  uint32_t index[1 << AD_DETAIL_KNOWN_BITS]; /* of the first id */
} ad_detail_known;

/* The front of a lane: all that recording touches, until a block ends or a lookup misses. */
typedef struct ad_detail_lane {
  ad_detail_known known;
  uint64_t next_id, end_id;
  ad_detail_statement *next_statement;
  uint64_t next_input, end_input;
  struct ad_tape *tape;
  uint64_t tape_shift; /* takes the first id of the tape's recording to 0 */
} ad_detail_lane;

/* The lane that this thread last recorded on. It is never null. */
AD_API __thread ad_detail_lane *ad_detail_lane_v2 __attribute__((tls_model("initial-exec")));

/* A comparison goes to the library if an operand's id has one of these bits. They are the special
 * kinds' top bit, or all bits while any tape or check of the process counts decisions. */
AD_API uint64_t ad_detail_deciding_bits_v2;

/* Hashed, so that arrays a power of two apart do not evict each other. */
AD_DETAIL_INLINE uint32_t ad_detail_entry(uint64_t id) {
  uint32_t block = id >> AD_DETAIL_BLOCK_SHIFT & UINT32_MAX;
  return block * UINT32_C(0x9E3779B1) >> (32 - AD_DETAIL_KNOWN_BITS);
}

/* True if the lane knows an id, whose index it then sets. Shifts are loaded atomically, because a
 * reset on another thread may be clearing them. */
AD_DETAIL_INLINE bool ad_detail_find(const ad_detail_lane *lane, uint64_t id, uint32_t *index) {
  uint64_t entry = ad_detail_entry(id);
  uint64_t distance = id + __atomic_load_n(&lane->known.shift[entry], __ATOMIC_RELAXED);
  if (AD_DETAIL_UNLIKELY(distance >= 1 << AD_DETAIL_BLOCK_SHIFT)) return false;
  *index = lane->known.index[entry] + (distance >> 1 & UINT32_MAX);
  return true;
}

/* True if an id is a variable of the lane's tape that has not gone stale. */
AD_DETAIL_INLINE bool ad_detail_is_current(const ad_detail_lane *lane, uint64_t id) {
  uint32_t index;
  return (id + __atomic_load_n(&lane->tape_shift, __ATOMIC_RELAXED)) >> 33 == 0 ||
         ad_detail_find(lane, id, &index);
}

/* The slow halves of ad_detail_record, of a pick with one winner and with two, and of ad_input.
 * Each returns an id or an error. */
AD_API uint64_t ad_detail_record_v2(uint64_t x, double by_x, uint64_t y, double by_y);
AD_API uint64_t ad_detail_keep_v2(uint64_t kept, uint64_t dropped);
AD_API uint64_t ad_detail_share_v2(uint64_t x, double x_scale, uint64_t y, double y_scale);
AD_API uint64_t ad_detail_input_v2(struct ad_tape *tape);

/* An operation with an operand of a special kind. Fields go one by one, to stay in registers. */
AD_API uint64_t ad_detail_special_v2(int operation, double x_value, double x_scale, uint64_t x_id,
                                     double y_value, double y_scale, uint64_t y_id, double w_value,
                                     double w_scale, uint64_t w_id);

/* Fails the tape of a node that was asked for its value, and returns NaN. */
AD_API double ad_detail_node_value_v2(uint64_t id);

/* Room for a statement, and its operands' indices. */
typedef struct ad_detail_room {
  ad_detail_lane *lane;
  uint32_t x, y;
} ad_detail_room;

/* True if both ids are variables that the thread's lane can record on at once. */
AD_DETAIL_INLINE bool ad_detail_find_room(uint64_t x, uint64_t y, ad_detail_room *room) {
  ad_detail_lane *lane = room->lane = ad_detail_lane_v2;
  return ad_detail_find(lane, x, &room->x) && ad_detail_find(lane, y, &room->y) &&
         AD_DETAIL_LIKELY(lane->next_id != lane->end_id);
}

/* Fills the room, and returns the new variable's id. */
AD_DETAIL_INLINE uint64_t ad_detail_fill(ad_detail_room room, double by_x, double by_y) {
  ad_detail_statement *statement = room.lane->next_statement++;
  uint64_t id = room.lane->next_id;
  room.lane->next_id = id + AD_DETAIL_ID_STEP;
  statement->partial[0] = by_x;
  statement->partial[1] = by_y;
  statement->operand[0] = room.x;
  /* Atomic only so that it is not packed into a vector with the other, which takes longer. */
  __atomic_store_n(&statement->operand[1], room.y, __ATOMIC_RELAXED);
  __builtin_prefetch(statement + 32, 1);
  if (id == 0 || ad_detail_is_special(id)) __builtin_unreachable();
  return id;
}

/* Records a new variable with the given partials by two different ones, and returns its id. */
AD_DETAIL_INLINE uint64_t ad_detail_record(uint64_t x, double by_x, uint64_t y, double by_y) {
  ad_detail_room room;
  if (AD_DETAIL_LIKELY(ad_detail_find_room(x, y, &room))) return ad_detail_fill(room, by_x, by_y);
  return ad_detail_record_v2(x, by_x, y, by_y);
}

#endif
