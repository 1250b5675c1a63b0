/* Branches as C spells them. Each function sets `*line` to that of its branch. */
#ifndef ADFOLD_TESTS_BRANCHES_SPELLING_H
#define ADFOLD_TESTS_BRANCHES_SPELLING_H

#include <adfold/adfold.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum spelling {
  NOT_EQUAL,
  BARE,
  NEGATED,
  WITH_AND,
  WITH_OR,
  TWO_TIES,
  STORED,
  SPELLINGS
} spelling;

/* 1 + (w - v) y, with a short cut where w equals v. */
ad_real with_short_cut(spelling how, ad_real w, ad_real v, ad_real y, int *line);

/* w y, with a test of w that cannot matter while y is positive. */
ad_real with_idle_tie(ad_real w, ad_real y);

/* u, or 0 where |u| is below 1e-7. */
ad_real with_cut_off(ad_real u, int *line);

#ifdef __cplusplus
}
#endif

#endif
