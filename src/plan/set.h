/* A list of records in which each occurs once. Records are compared as bytes, so they must have no
 * unset padding. */
#ifndef ADFOLD_PLAN_SET_H
#define ADFOLD_PLAN_SET_H

#include "tape/base/pool.h"

enum { ADF_NONE = -1 };

/* These stand around a struct that is hashed or compared as bytes. */
#define ADF_BEGIN_UNPADDED \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic warning \"-Wpadded\"")
#define ADF_END_UNPADDED _Pragma("GCC diagnostic pop")

typedef struct adf_set {
  adf_pool *pool;
  size_t record_size; /* a multiple of 8 */
  void *records;
  int32_t count;
  int32_t *slots;
  uint32_t slot_count;
} adf_set;

/* The position of a record, which is added if it is new. ADF_NONE if memory ran out. */
int32_t adf_set_add(adf_set *set, const void *record);

/* The position of a record, or ADF_NONE. */
int32_t adf_set_find(const adf_set *set, const void *record);

/* Keeps the records, and gives up the means to add more. */
void adf_set_close(adf_set *set);

void adf_set_free(adf_set *set);

#endif
