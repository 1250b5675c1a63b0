/* The table from regions of serial numbers to tapes. */
#include "tape/ids.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "tape/base/fork.h"

enum { REGION_BITS = 33, REGIONS = 1 << (59 - REGION_BITS), SLOTS = 2 * ADF_MAX_TAPES };

/* A region's slot is its number modulo SLOTS. A slot with no tape keeps its place in its region,
 * and waits for the next tape, so that short-lived tapes do not use up the regions. */
typedef struct slot {
  _Atomic(ad_tape *) tape;
  _Atomic uint64_t base;
  _Atomic uint64_t direction; /* of the driver that is running on the tape, if any */
  struct slot *next_vacant;
  bool taken;
} slot;

static slot slots[SLOTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static slot *vacant;
static int live_tapes;
static uint32_t first_region;
static _Atomic uint64_t regions_taken;

ADF_HOLD_ACROSS_FORK(lock)

_Static_assert(SLOTS == UINT16_MAX + 1, "a slot's number has 16 bits");

uint16_t adf_slot_number(uint64_t serial) { return (uint16_t)(serial >> REGION_BITS); }

/* Every reset writes to its slot, so tapes that are made together get slots far apart. */
static slot *slot_at(uint16_t number) { return &slots[(uint16_t)(number * 17U)]; }

ad_tape *adf_tape_in_slot(uint16_t number) { return slot_at(number)->tape; }

static slot *slot_of(uint64_t serial) { return slot_at(adf_slot_number(serial)); }

/* The random start tells this copy's values from those of another copy or process. */
static slot *take_region(void) {
  if (regions_taken == 0) (void)!getrandom(&first_region, sizeof first_region, GRND_NONBLOCK);
  for (;;) {
    uint64_t base = (first_region + regions_taken++) % REGIONS << REGION_BITS;
    slot *candidate = slot_of(base);
    if (candidate->taken) continue;
    candidate->taken = true;
    atomic_store(&candidate->base, base);
    return candidate;
  }
}

bool adf_ids_open(ad_tape *tape, uint64_t *base) {
  pthread_mutex_lock(&lock);
  bool room = live_tapes < ADF_MAX_TAPES;
  if (room) {
    live_tapes++;
    slot *chosen = vacant;
    if (chosen)
      vacant = chosen->next_vacant;
    else
      chosen = take_region();
    atomic_store(&chosen->tape, tape);
    *base = atomic_load(&chosen->base);
  }
  pthread_mutex_unlock(&lock);
  return room;
}

uint64_t adf_ids_advance(uint64_t base, uint64_t used) {
  slot *old = slot_of(base);
  base += (used + ADF_BLOCK_IDS - 1) / ADF_BLOCK_IDS * ADF_BLOCK_IDS;
  if ((base >> (REGION_BITS - 1) & 1) == 0) {
    atomic_store_explicit(&old->base, base, memory_order_release);
    return base;
  }
  /* The rest of the region could not hold a whole recording. */
  pthread_mutex_lock(&lock);
  slot *fresh = take_region();
  atomic_store(&fresh->tape, atomic_exchange(&old->tape, NULL));
  old->taken = false;
  pthread_mutex_unlock(&lock);
  return atomic_load(&fresh->base);
}

void adf_ids_close(uint64_t base, uint64_t used) {
  slot *last = slot_of(adf_ids_advance(base, used));
  pthread_mutex_lock(&lock);
  atomic_store(&last->tape, NULL);
  last->next_vacant = vacant;
  vacant = last;
  live_tapes--;
  pthread_mutex_unlock(&lock);
}

ad_tape *adf_tape_of(uint64_t id) {
  uint64_t serial = adf_serial(id);
  slot *owner = slot_of(serial);
  if (serial - atomic_load_explicit(&owner->base, memory_order_acquire) >= ADF_MAX_IDS) return NULL;
  return atomic_load_explicit(&owner->tape, memory_order_acquire);
}

ad_status adf_why_no_tape(uint64_t id) {
  uint64_t taken = regions_taken; /* first_region is fixed once this is not 0 */
  bool is_own = taken > 0 && ((adf_serial(id) >> REGION_BITS) - first_region) % REGIONS < taken;
  return is_own ? AD_ERROR_STALE : AD_ERROR_FOREIGN;
}

/* The user's directions have the top bit of the serial number, and count the failures below it. */
#define USERS_BIT (UINT64_C(1) << (AD_DETAIL_KIND_SHIFT - 1))
uint64_t ad_detail_direction_v2 =
    (uint64_t)AD_DETAIL_KIND_DUAL << AD_DETAIL_KIND_SHIFT | USERS_BIT | AD_DETAIL_DERIVED;

void adf_fail_direction(uint64_t id) {
  id |= AD_DETAIL_DERIVED;
  __atomic_compare_exchange_n(&ad_detail_direction_v2, &id, id + AD_DETAIL_ID_STEP, false,
                              __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

bool adf_has_direction_failed(uint64_t id) {
  return (id & USERS_BIT) != 0 && (id | AD_DETAIL_DERIVED) != ad_detail_user_direction();
}

/* The serial number is a count, which leaves room for a slot's number where a variable has it. */
uint64_t adf_new_direction(void) {
  static _Atomic uint64_t directions;
  uint64_t count = atomic_fetch_add(&directions, 1) + 1, low = (UINT64_C(1) << REGION_BITS) - 1;
  return adf_id(AD_DETAIL_KIND_DUAL, (count & ~low) * SLOTS | (count & low)) | AD_DETAIL_DERIVED;
}

uint64_t adf_begin_direction(uint64_t base) {
  uint64_t slot_bits = adf_id(0, (uint64_t)adf_slot_number(base) << REGION_BITS);
  uint64_t id = adf_new_direction() | slot_bits;
  slot_of(base)->direction = id;
  return id;
}

void adf_end_direction(uint64_t id) { slot_of(adf_serial(id))->direction = 0; }

ad_tape *adf_driver_of(uint64_t id) {
  const slot *owner = slot_of(adf_serial(id));
  return owner->direction == (id | AD_DETAIL_DERIVED) ? owner->tape : NULL;
}
