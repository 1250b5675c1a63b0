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
  AD_DETAIL_KIND_TRACED = 9,    /* a variable of a tape that traces origins */
  AD_DETAIL_KIND_HANDLE = 11,   /* an array or an index */
  AD_DETAIL_KIND_DIRECTED = 12, /* and the next two; a scale may then hold a slope */
  AD_DETAIL_KIND_ERROR = 15,
  AD_DETAIL_KIND_SHIFT = 60,
  AD_DETAIL_DERIVED = 1,
  AD_DETAIL_ID_STEP = 2,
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

AD_DETAIL_INLINE bool ad_detail_is_directed(uint64_t id) {
  return (id >> AD_DETAIL_KIND_SHIFT) - AD_DETAIL_KIND_DIRECTED < 3;
}

/* The top bits of an error that stands where a node would have. */
#define AD_DETAIL_FAILED_NODE (UINT64_C(0x1F) << (AD_DETAIL_KIND_SHIFT - 1))

AD_DETAIL_INLINE bool ad_detail_may_have_ranges(uint64_t id) {
  return ad_detail_is_node(id) || id >= AD_DETAIL_FAILED_NODE;
}

/* The ids outside its window that a lane may use as operands. A block's hash picks its entry, which
 * covers a block's length of ids. Neighbours never share an entry, so an entry that is shifted down
 * covers just the start of its block. The fields are apart so that they need no address
 * arithmetic. */
typedef struct ad_detail_known {
  uint64_t shift[1 << AD_DETAIL_KNOWN_BITS]; /* takes the first id to 0 */
  uint32_t index[1 << AD_DETAIL_KNOWN_BITS]; /* of the first id */
} ad_detail_known;

/* The front of a lane, which is what one thread records on one tape. A shift takes the first id of
 * a range to 0. What a reset clears is loaded atomically, since that may be on another thread. */
typedef struct ad_detail_lane {
  uint64_t window_shift, window_span; /* ids that the lane may use as operands with no more ado */
  uint64_t next_id, end_id;           /* it has room for the statements of these ids */
  char *next_statement;
  uint64_t omitted_partial; /* the bits of 1, unless all its statements must be whole */
  uint32_t window_index;    /* what stands for the window's first id in a statement */
  uint64_t tape_shift;      /* of the ids of the tape's recording */
  uint64_t next_input, end_input;
  struct ad_tape *tape;
  ad_detail_known known;
} ad_detail_lane;

/* The lane that this thread last recorded on. It is never null. */
AD_API __thread ad_detail_lane *ad_detail_lane_v2 __attribute__((tls_model("initial-exec")));

/* A comparison goes to the library if an operand's id has one of these bits. They are the special
 * kinds' top bit, or all bits while any tape or check of the process counts decisions. */
AD_API uint64_t ad_detail_deciding_bits_v2;

/* True if an id is a variable of the lane's tape that has not gone stale. */
AD_DETAIL_INLINE bool ad_detail_is_current(const ad_detail_lane *lane, uint64_t id) {
  return (id + __atomic_load_n(&lane->tape_shift, __ATOMIC_RELAXED)) >> 33 == 0 ||
         id + lane->window_shift < __atomic_load_n(&lane->window_span, __ATOMIC_RELAXED);
}

/* Records a new variable with the given partials by two others. Like the next three, which are the
 * slow halves of a pick with one winner and with two, and of ad_input, it returns an id or an
 * error. */
AD_API uint64_t ad_detail_record_v2(uint64_t x, double by_x, uint64_t y, double by_y);
AD_API uint64_t ad_detail_keep_v2(uint64_t kept, uint64_t dropped);
AD_API uint64_t ad_detail_share_v2(uint64_t x, double x_scale, uint64_t y, double y_scale);
AD_API uint64_t ad_detail_input_v2(struct ad_tape *tape);

/* A result without its number, which comes back in two registers. */
typedef struct ad_detail_derivative {
  double scale;
  uint64_t id;
} ad_detail_derivative;

/* The derivatives of +, -, * and /, for operands of any kind that are not both constants. */
AD_API AD_DETAIL_HOT_CALL ad_detail_derivative ad_detail_add_v2(double x, double x_scale,
                                                                uint64_t x_id, double y,
                                                                double y_scale, uint64_t y_id);
AD_API AD_DETAIL_HOT_CALL ad_detail_derivative ad_detail_sub_v2(double x, double x_scale,
                                                                uint64_t x_id, double y,
                                                                double y_scale, uint64_t y_id);
AD_API AD_DETAIL_HOT_CALL ad_detail_derivative ad_detail_mul_v2(double x, double x_scale,
                                                                uint64_t x_id, double y,
                                                                double y_scale, uint64_t y_id);
AD_API AD_DETAIL_HOT_CALL ad_detail_derivative ad_detail_div_v2(double x, double x_scale,
                                                                uint64_t x_id, double y,
                                                                double y_scale, uint64_t y_id);

/* An operation, whose number is z, with an operand of a special kind. Fields go one by one, to stay
 * in registers. */
AD_API AD_DETAIL_HOT_CALL ad_detail_derivative ad_detail_special_v2(
    int operation, double z, double x_value, double x_scale, uint64_t x_id, double y_value,
    double y_scale, uint64_t y_id, double w_value, double w_scale, uint64_t w_id);

/* Fails the tape of a node that was asked for its value, and returns NaN. */
AD_API double ad_detail_node_value_v2(uint64_t id);

AD_DETAIL_INLINE uint64_t ad_detail_record(uint64_t x, double by_x, uint64_t y, double by_y) {
  return ad_detail_record_v2(x, by_x, y, by_y);
}

#endif
