/* A lane is what one thread records on one tape: a list of segments, whose levels never fall. */
#ifndef ADFOLD_TAPE_LANE_H
#define ADFOLD_TAPE_LANE_H

#include "tape/tape.h"

enum { ADF_MAX_LANES = UINT16_MAX };

/* Statements with consecutive indices and one level, or one external function. A change of level
 * costs a segment, and wastes neither ids nor statements. */
typedef struct adf_segment {
  union {
    ad_detail_statement *statements;
    struct adf_entry *entry;
  };
  uint32_t first, count;
  uint32_t level;
  bool is_external;
} adf_segment;

typedef struct adf_lane {
  _Alignas(ADF_CACHE_LINE) ad_detail_lane front;
  uint16_t number; /* from 1 */

  /* From here to `holders` is what a reset clears. */
  uint32_t level;
  adf_block *open_block;
  uint64_t run_end, input_run_end; /* the ids after the reserved blocks */
  uint64_t run_ids, input_run_ids; /* the sizes of the last reservations, which double */
  adf_segment *segments;
  size_t segment_count;
  bool extending; /* the last segment ends at front.next_id, and its count may be behind */

  struct adf_chunk *chunks;
  ad_detail_statement *statements_end;
  size_t statement_chunk_bytes;
  char *spare, *spare_end; /* for adf_lane_allocate */

  /* The tape holds a lane, and so does the thread that records on it. The last one frees it. */
  _Atomic int holders;
  struct adf_lane *next_of_thread;
} adf_lane;

/* The calling thread's lane on a tape, which becomes its current one. */
ad_status adf_lane_of_thread(ad_tape *tape, adf_lane **lane);

/* Lets go of all of a tape's lanes, which must be clear. */
void adf_lanes_retire(ad_tape *tape);

/* Lets a lane use a variable of its tape: goes to a higher level if it must, and remembers that. */
ad_status adf_lane_admit(adf_lane *lane, uint64_t id);

/* Makes room for at least one statement at the front. */
ad_status adf_lane_open(adf_lane *lane);

/* Makes room for at least one input at the front. */
ad_status adf_lane_open_inputs(adf_lane *lane);

/* Brings the segments up to date, and sends the next statement or input to the slow path. */
void adf_lane_pause(adf_lane *lane);

/* Goes to a level that no lane has used yet. */
ad_status adf_lane_rise_above_all(adf_lane *lane);

/* Appends an external function, and sets `*first` to the index of its first output. */
ad_status adf_lane_append(adf_lane *lane, struct adf_entry *entry, uint64_t outputs,
                          uint32_t *first);

/* Memory that lasts until the next reset, aligned for any type, or null. */
void *adf_lane_allocate(adf_lane *lane, size_t count, size_t size);

/* Runs the destructors of a paused lane's external functions, and forgets all that it holds. */
void adf_lane_clear(adf_lane *lane);

#endif
