/* What a value depends on, whatever the numbers are. While a tape finds a pattern of non-zeros, its
 * directed values carry this in place of a slope. A lack of memory breaks the tape. */
#ifndef ADFOLD_TAPE_PATTERNS_DEPENDENCE_H
#define ADFOLD_TAPE_PATTERNS_DEPENDENCE_H

#include "tape/patterns/sets.h"

/* Between scalars and dependences. A directed value must be of the tape's current recording. */
adf_dependence adf_dependence_of(const ad_tape *tape, uint64_t id);
ad_real adf_dependent(ad_tape *tape, double value, adf_dependence dependence);

/* That of a sum. */
adf_dependence adf_either(ad_tape *tape, adf_dependence a, adf_dependence b);

/* z, with a second derivative by each member of one set and each of another. */
adf_dependence adf_with_product(ad_tape *tape, adf_dependence z, adf_set_id a, adf_set_id b);

/* That of any function of a value. */
adf_dependence adf_curved(ad_tape *tape, adf_dependence x);

/* Joins those of some scalars to `*all`. Fails for a directed value that is not the tape's. */
ad_status adf_gather_dependences(ad_tape *tape, int64_t count, const ad_real *x,
                                 adf_dependence *all);

/* Adds to `rows`, which has a set for each input, the pattern of the Hessian of a value. It passes
 * over what an earlier call has added. */
void adf_hessian_rows(ad_tape *tape, adf_dependence of, adf_set_id *rows);

#endif
