/* A lane's recording is a list of segments. */
#ifndef ADFOLD_TAPE_SEGMENT_H
#define ADFOLD_TAPE_SEGMENT_H

#include "tape/statement.h"
#include "tape/tape.h"

/* Statements with consecutive indices and one level, or one external function. A change of level
 * costs a segment, and wastes neither ids nor statements. */
typedef struct adf_segment {
  union {
    const char *end; /* of the last statement */
    struct adf_entry *entry;
  };
  uint32_t first, count;
  uint32_t level;
  bool is_external;
} adf_segment;

/* Finds the ends of a segment's statements from the index `first` to the end of its block, and
 * counts their variables. The entry of a pair's slope is null. */
uint32_t adf_segment_read(const ad_tape *tape, const adf_segment *segment, uint32_t first,
                          const char *ends[ADF_BLOCK_IDS]);

/* Passes the adjoints of a segment's statements on to their operands, the last one first. */
struct adf_adder;
void adf_segment_sweep(const adf_segment *segment, const struct adf_adder *adder);

/* In pair_sweep.c, for a recording that may have pairs. Sweeps the statements that end at `end`,
 * whose own adjoints are `count` from `results` on, and returns their start. */
const char *adf_sweep_with_pairs(const struct adf_adder *adder, const char *end, double *results,
                                 uint32_t first, size_t count);

#endif
