/* Sets of inputs, in the table of a tape's directed values. A set never changes. A lack of memory
 * breaks the tape, and gives the empty set. */
#ifndef ADFOLD_TAPE_PATTERNS_SETS_H
#define ADFOLD_TAPE_PATTERNS_SETS_H

#include "tape/tape.h"

/* 0 is the empty set. */
typedef uint32_t adf_set_id;

/* Inputs are numbered below this. */
#define ADF_MOST_PATTERN_INPUTS (INT64_C(1) << 29)

adf_set_id adf_set_of_one(ad_tape *tape, uint32_t input);
adf_set_id adf_unite(ad_tape *tape, adf_set_id a, adf_set_id b);

/* A set's members, in rising order. They may lie in this struct, so it must not be moved. */
enum { ADF_FEW_MEMBERS = 128 };
typedef struct adf_members {
  const uint32_t *at;
  uint32_t count;
  adf_set_id equal; /* a set that lists the same members, or 0 */
  uint32_t few[2 * ADF_FEW_MEMBERS], *many;
} adf_members;

void adf_list_members(ad_tape *tape, adf_set_id set, adf_members *members);
void adf_members_free(ad_tape *tape, const adf_members *members);

#endif
