/* See spelling.h. */
#include "branches/spelling.h"

static ad_real differ(spelling how, ad_real w, ad_real v, ad_real y) {
  ad_real stored[100];
  switch (how) {
    case NOT_EQUAL:
      return ad_not_equal(w, v);
    case BARE:
      return ad_sub(w, v);
    case NEGATED:
      return ad_logical_not(ad_equal(w, v));
    case WITH_AND:
      return ad_logical_and(ad_greater(y, 0), ad_not_equal(w, v));
    case WITH_OR:
      return ad_logical_or(ad_sub(w, v), ad_less(y, 0));
    case TWO_TIES:
      return ad_logical_or(ad_not_equal(w, v), ad_not_equal(v, w));
    default:
      for (int k = 0; k < 100; k++) stored[k] = ad_not_equal(w, v);
      return stored[0];
  }
}

ad_real with_short_cut(spelling how, ad_real w, ad_real v, ad_real y, int *line) {
  *line = __LINE__ + 1;
  if (ad_branch(differ(how, w, v, y))) return ad_add(1, ad_mul(ad_sub(w, v), y));
  return ad_constant(1);
}

ad_real with_idle_tie(ad_real w, ad_real y) {
  return ad_branch(ad_logical_or(ad_greater(y, 0), ad_not_equal(w, 0))) ? ad_mul(w, y) : y;
}

ad_real with_cut_off(ad_real u, int *line) {
  *line = __LINE__ + 1;
  return ad_branch(ad_less(ad_abs(u), 1e-7)) ? ad_constant(0) : u;
}
