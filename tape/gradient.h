/* A sparse gradient by the tape's variables, and the entry that stands for a list of them. */
#ifndef ADFOLD_TAPE_GRADIENT_H
#define ADFOLD_TAPE_GRADIENT_H

#include "tape/adder.h"
#include "tape/entry.h"

/* The partials within one block: all 256, or else `count` of them and then a byte for each, which
 * is its place in the block. */
typedef struct adf_page {
  uint32_t block, count;
  const double *partials;
} adf_page;

/* A share of one partial, in a block that had too few to be worth a page. */
typedef struct adf_stray {
  double partial;
  uint32_t index;
} adf_stray;

/* One piece of the pool. It is a share of one output's gradient, once multiplied by its weight. */
typedef struct adf_gradient {
  struct adf_gradient *next;
  double weight;
  int64_t output;
  int64_t page_count, stray_count;
  adf_stray *strays;
  adf_page pages[];
} adf_gradient;

/* Packs shadows and strays, whose block numbers are places in `blocks`. The weight is 1. Null if
 * memory ran out. */
adf_gradient *adf_gradient_create(adf_pool *pool, adf_shadow *shadows, size_t stray_count,
                                  const adf_stray *strays, const uint32_t *blocks);

/* Adds a multiple of a page, which is not 0, to a block's 256 numbers. */
void adf_add_page(const adf_page *page, double factor, double *target);

void adf_gradients_free(adf_pool *pool, adf_gradient *list);

/* Records `output_count` variables with these gradients, which are added in the list's order. Takes
 * ownership of the list, whether or not it succeeds. */
ad_status adf_gradients_record(ad_tape *tape, const char *name, adf_gradient *list,
                               int64_t output_count, adf_entry **entry);

#endif
