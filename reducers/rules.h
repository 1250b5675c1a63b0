/* What a built-in reducer knows beyond its join. */
#ifndef ADFOLD_REDUCERS_RULES_H
#define ADFOLD_REDUCERS_RULES_H

#include <adfold/reducers.h>

/* The two folds that executors run natively, over the indices that the user named. A term is a
 * kernel's node or a plain value. The range is never empty. */
typedef struct adf_folder {
  ad_real (*sum)(struct adf_folder *self, ad_real term);
  ad_real (*max)(struct adf_folder *self, ad_real term); /* ties share, and the first NaN wins */
} adf_folder;

typedef struct ad_detail_rules {
  /* The reduction in a kernel, made of the native folds and ad_real operations. If it is null, the
   * kernel joins the terms in a tree, as it does for a user's reducer. */
  ad_real (*fold)(adf_folder *folder, ad_real term);
} adf_rules;

/* Copies a user's or a built-in reducer, or notes on the tape, which may be null, what is wrong. */
ad_status adf_check_reducer(struct ad_tape *tape, const char *caller, const ad_reducer *given,
                            ad_reducer *checked);

#endif
