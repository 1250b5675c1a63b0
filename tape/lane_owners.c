/* Which thread records on which lane. A lane outlives its thread, and a new thread takes it over.
 * A thread that outlives a tape finds its lane empty, and frees it when it next looks. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tape/lane.h"
#include "tape/tracing.h"

/* Knows no ids and has no room, so that a thread's first operation takes the slow path. */
__extension__ static adf_lane no_lane = {
    .front.tape_shift = ADF_NO_SHIFT,
    .front.known.shift = {[0 ...(1 << AD_DETAIL_KNOWN_BITS) - 1] = ADF_NO_SHIFT}};

__thread ad_detail_lane *ad_detail_lane_v2 __attribute__((tls_model("initial-exec"))) =
    &no_lane.front;

/* The loop whose bodies the thread is running. */
static __thread struct {
  adf_lane *lane;
  bool running;
} loop __attribute__((tls_model("initial-exec")));

/* Its value is the thread's lanes, the most recently used first. */
static pthread_key_t lanes_key;
static int key_failure;

/* A thread may use thousands of tapes, so it looks at only the first few of its lanes. It drops all
 * those of destroyed tapes when it has added as many as it last kept. */
enum { RECENT_LANES = 16 };
static __thread int additions_before_tidying __attribute__((tls_model("initial-exec")));

static ad_tape *tape_of(const adf_lane *lane) {
  return __atomic_load_n(&lane->front.tape, __ATOMIC_RELAXED);
}

static void let_go(adf_lane *lane) {
  if (ad_detail_lane_v2 == &lane->front) ad_detail_lane_v2 = &no_lane.front;
  if (atomic_fetch_sub(&lane->holders, 1) == 1) free(lane);
}

static void leave_lanes(void *first) {
  for (adf_lane *lane = first, *next; lane; lane = next) {
    next = lane->next_of_thread;
    lane->thread = NULL;
    let_go(lane);
  }
}

static void create_key(void) { key_failure = pthread_key_create(&lanes_key, leave_lanes); }

static bool has_key(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  return pthread_once(&once, create_key) == 0 && key_failure == 0;
}

/* Takes a tape's lane out of a thread's list, and drops the lanes of destroyed tapes before it. It
 * counts `*budget` down for each other lane, and gives up at 0. */
static adf_lane *extract(adf_lane **list, const ad_tape *tape, int *budget) {
  while (*list && *budget > 0) {
    adf_lane *lane = *list;
    const ad_tape *owner = tape_of(lane);
    if (owner && owner != tape) {
      list = &lane->next_of_thread;
      --*budget;
      continue;
    }
    *list = lane->next_of_thread;
    if (owner) return lane;
    let_go(lane);
  }
  return NULL;
}

ad_status adf_lane_add(ad_tape *tape, adf_lane **added) {
  if (tape->lane_count == ADF_MAX_LANES)
    return adf_fail(
        tape, AD_ERROR_LIMIT,
        "a tape has at most %d lanes: one for each live thread, and up to 64 for each running loop",
        ADF_MAX_LANES);
  adf_lane **lanes = adf_grow(&tape->pool, tape->lanes, tape->lane_count + 1, sizeof(adf_lane *));
  if (lanes) tape->lanes = lanes;
  if (!lanes || !adf_pool_charge(&tape->pool, sizeof(adf_lane)))
    return adf_note(tape, AD_ERROR_MEMORY);
  adf_lane *lane = aligned_alloc(ADF_CACHE_LINE, sizeof *lane);
  if (!lane) return adf_note(tape, AD_ERROR_MEMORY);
  memset(lane, 0, sizeof *lane);
  adf_lane_init(lane, tape, ADF_THREAD_LANE);
  lane->holders = 2;
  tape->lanes[tape->lane_count++] = *added = lane;
  lane->number = (uint16_t)tape->lane_count;
  return AD_OK;
}

static ad_status take_over_or_add(ad_tape *tape, adf_lane **taken) {
  pthread_mutex_lock(&tape->lock);
  for (uint32_t k = 0; k < tape->lane_count && !*taken; k++) {
    int tape_alone = 1;
    if (atomic_compare_exchange_strong(&tape->lanes[k]->holders, &tape_alone, 2))
      *taken = tape->lanes[k];
  }
  ad_status status = *taken ? AD_OK : adf_lane_add(tape, taken);
  pthread_mutex_unlock(&tape->lock);
  return status;
}

/* The thread's lane, if it is too far down the list to be found there. */
static adf_lane *older_lane(ad_tape *tape) {
  adf_lane *found = NULL;
  pthread_mutex_lock(&tape->lock);
  for (uint32_t k = 0; k < tape->lane_count && !found; k++)
    if (tape->lanes[k]->thread == &loop) found = tape->lanes[k];
  pthread_mutex_unlock(&tape->lock);
  return found;
}

static void tidy(adf_lane **list) {
  if (--additions_before_tidying > 0) return;
  int budget = INT_MAX;
  extract(list, NULL, &budget);
  additions_before_tidying = INT_MAX - budget;
}

ad_status adf_lane_switch(ad_tape *tape, adf_lane **lane) {
  if (loop.lane && tape_of(loop.lane) == tape) {
    *lane = loop.lane;
    ad_detail_lane_v2 = &loop.lane->front;
    return AD_OK;
  }
  if (!has_key()) return adf_fail(tape, AD_ERROR_LIMIT, "the process has no pthread key to spare");

  int budget = RECENT_LANES;
  adf_lane *list = pthread_getspecific(lanes_key), *found = extract(&list, tape, &budget);
  adf_lane *older = budget == 0 ? older_lane(tape) : NULL;
  if (budget == 0 && !older) tidy(&list);
  ad_status status = found || older ? AD_OK : take_over_or_add(tape, &found);
  if (found) {
    atomic_store_explicit(&found->thread, &loop, memory_order_relaxed);
    found->next_of_thread = list;
    list = found;
  }
  if (status == AD_OK) {
    *lane = found ? found : older;
    ad_detail_lane_v2 = &(*lane)->front;
  }
  if (pthread_setspecific(lanes_key, list) == 0) return status;
  leave_lanes(list);
  return adf_note(tape, AD_ERROR_MEMORY);
}

void adf_enter_loop(adf_lane *lane) {
  loop.lane = lane;
  loop.running = true;
  if (lane) ad_detail_lane_v2 = &lane->front;
}

void adf_leave_loop(void) {
  if (loop.lane) ad_detail_lane_v2 = &no_lane.front;
  loop.lane = NULL;
  loop.running = false;
}

bool adf_in_loop(void) { return loop.running || adf_tracing; }

adf_lane *adf_lent_lane(void) { return loop.lane; }

void adf_lanes_retire(ad_tape *tape) {
  if (tape->lane_count > 0 && has_key()) {
    adf_lane *list = pthread_getspecific(lanes_key),
             *own = extract(&list, tape, &(int){RECENT_LANES});
    if (own) let_go(own);
    pthread_setspecific(lanes_key, list);
  }
  for (uint32_t k = 0; k < tape->lane_count; k++) {
    __atomic_store_n(&tape->lanes[k]->front.tape, NULL, __ATOMIC_RELAXED);
    if (tape->lanes[k]->role == ADF_TILE_LANE) tape->lanes[k]->holders--; /* its crew's hold */
    let_go(tape->lanes[k]);
  }
  adf_give(&tape->pool, tape->lanes);
}
