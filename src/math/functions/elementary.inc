/* Exponentials and logarithms, in the forms that statistics needs. See texts.h. */

#ifndef __CUDACC__
double exp10(double x); /* which standard C does not declare */
#endif

ADF_SPECIAL double ad_detail_elementary_exp10_v2(double x) { return exp10(x); }

ADF_SPECIAL double ad_detail_elementary_logistic_v2(double x) {
  const double decay = exp(-fabs(x));
  return (isless(x, 0.0) ? decay : 1) / (1 + decay);
}

ADF_SPECIAL double ad_detail_elementary_softplus_v2(double x) {
  return (isgreater(x, 0.0) ? x : 0) + log1p(exp(-fabs(x)));
}

/* x - y, for logarithms: equal infinities tie, but -inf is an absent term, and loses to all. */
ADF_SPECIAL double ad_detail_elementary_lead_v2(double x, double y) {
  if (x == y) return x == -HUGE_VAL ? x : 0;
  const double half = x / 2 - y / 2;
  if (isgreater(fabs(half), 1e307)) return copysign(HUGE_VAL, half);
  return x - y;
}

ADF_SPECIAL double ad_detail_elementary_logaddexp_v2(double x, double y) {
  return (isless(x, y) ? y : x) + log1p(exp(-fabs(ad_detail_elementary_lead_v2(x, y))));
}

ADF_SPECIAL double ad_detail_elementary_xlogy_v2(double x, double y) {
  if (x == 0 && y == y) return 0;
  return x * log(y);
}
