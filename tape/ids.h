/* Ids, and the way from an id to its tape.
 *
 * Serial numbers are never reused. A process-wide counter, started at random, hands out regions of
 * 2^33 of them. A recording owns the 2^32 numbers from its base, and a reset moves the base past
 * those that it used. A variable's index, in statements and adjoints, is its number less the base.
 */
#ifndef ADFOLD_TAPE_IDS_H
#define ADFOLD_TAPE_IDS_H

#include <adfold/tape.h>

enum { ADF_BLOCK_IDS = 256, ADF_MAX_TAPES = 1 << 15 };

enum { ADF_STATUSES = AD_ERROR_REQUIREMENT + 1 };

/* The ids of one recording. It leaves room to round a count up to whole blocks in 32 bits. */
#define ADF_MAX_IDS ((UINT64_C(1) << 32) - ADF_BLOCK_IDS)

static inline unsigned adf_kind(uint64_t id) { return (unsigned)(id >> AD_DETAIL_KIND_SHIFT); }

static inline bool adf_is_traced(uint64_t id) { return adf_kind(id) == AD_DETAIL_KIND_TRACED; }

/* Traced or not. The two kinds differ only in the bit that makes an id special. */
static inline bool adf_is_variable(uint64_t id) {
  return adf_kind(id & INT64_MAX) == AD_DETAIL_KIND_VARIABLE;
}

static inline uint64_t adf_serial(uint64_t id) {
  return (id & ((UINT64_C(1) << AD_DETAIL_KIND_SHIFT) - 1)) >> 1;
}

static inline uint64_t adf_id(unsigned kind, uint64_t serial) {
  return (uint64_t)kind << AD_DETAIL_KIND_SHIFT | serial << 1;
}

static inline uint64_t adf_error_id(ad_status status) {
  return adf_id(AD_DETAIL_KIND_ERROR, (uint64_t)status);
}

static inline bool adf_is_error(uint64_t id) { return adf_kind(id) == AD_DETAIL_KIND_ERROR; }

/* The status of an error id, and AD_OK for any other. Garbage of that kind counts as stale. */
static inline ad_status adf_error_status(uint64_t id) {
  if (!adf_is_error(id)) return AD_OK;
  uint64_t status = adf_serial(id & ~AD_DETAIL_FAILED_NODE);
  return status - 1 < ADF_STATUSES - 1 ? (ad_status)status : AD_ERROR_STALE;
}

/* True for a scalar that was read out of range, which harms an expression only where it is used. */
static inline bool adf_is_stray(uint64_t id) {
  return adf_error_status(id) == AD_ERROR_RANGE && !ad_detail_may_have_ranges(id);
}

static inline ad_real adf_error_value(double value, ad_status status) {
  return (ad_real){value, 1, adf_error_id(status)};
}

/* What kind of derivative some operands have. All-zero bytes are the mode of constants. */
typedef struct adf_mode {
  uint64_t id;   /* 0, the duals' id, some variable's id, or an error */
  ad_tape *tape; /* of the variables; with an error, a tape that was involved, if any */
} adf_mode;

static inline bool adf_is_forward(adf_mode mode) {
  return adf_kind(mode.id) == AD_DETAIL_KIND_DUAL;
}

static inline bool adf_is_reverse(adf_mode mode) { return adf_is_variable(mode.id); }

static inline ad_status adf_mode_status(adf_mode mode) { return adf_error_status(mode.id); }

/* Gives a tape its first base, which is a multiple of a block. False if too many are alive. */
bool adf_ids_open(ad_tape *tape, uint64_t *base);

/* Makes the first `used` numbers of a recording stale, and returns the next recording's base. */
uint64_t adf_ids_advance(uint64_t base, uint64_t used);

/* Makes all of a tape's numbers stale. */
void adf_ids_close(uint64_t base, uint64_t used);

/* The tape whose current recording owns this id's number, or null. */
ad_tape *adf_tape_of(uint64_t id);

/* Why an id has no tape: AD_ERROR_STALE if it had one here, and else AD_ERROR_FOREIGN. */
ad_status adf_why_no_tape(uint64_t id);

/* A short name for a live tape, from its base, and the way back. That may give null, or a later
 * tape. */
uint16_t adf_slot_number(uint64_t serial);
ad_tape *adf_tape_in_slot(uint16_t number);

/* Fails a dual's direction if that is the user's, whose later duals then get a new one. */
void adf_fail_direction(uint64_t id);
bool adf_has_direction_failed(uint64_t id);

/* The id for duals of a direction that has never been used. */
uint64_t adf_new_direction(void);

/* The same for a driver on the tape with this base. Until the direction's end, adf_driver_of finds
 * that tape from its id; for any other it gives null. */
uint64_t adf_begin_direction(uint64_t base);
void adf_end_direction(uint64_t id);
ad_tape *adf_driver_of(uint64_t id);

#endif
