/* The scalar. One compiled function on ad_real serves plain evaluation, forward mode, reverse mode
 * and the building of kernels: the operands set the mode. */
#ifndef ADFOLD_REAL_H
#define ADFOLD_REAL_H

#include <adfold/detail/convert.h>
#include <adfold/detail/layout.h>
#include <adfold/status.h>

/* Plain data: memcpy moves it, all-zero bytes are the constant 0, and it owns nothing. The fields
 * are private. The value's derivative is `scale` times that of the variable `id`. */
typedef struct ad_real {
  double value;
  double scale;
  uint64_t id;
} ad_real;

/* A number with no derivative. */
AD_API ad_real ad_constant(double value);

/* A number with a tangent, for forward mode. All duals, on any thread, share one direction. A short
 * cut at an exact tie (see ad_branch) fails that direction: those made so far carry the error. */
AD_API ad_real ad_dual(double value, double tangent);

/* The number itself, which stays right when x carries an error. A kernel's node has none: asking
 * gives NaN and fails its tape until the next reset, since a C `if` would take one arm for all. */
AD_API double ad_value(ad_real x);

/* The tangent of a dual, 0 for a constant, and NaN for a taped value or an error. */
AD_API double ad_tangent(ad_real x);

/* The error that x carries, or AD_OK. Errors spread through operations like a NaN. */
AD_API ad_status ad_real_status(ad_real x);

/* x, as a variable whose adjoint can be read, as only an input's otherwise can. Use the result in
 * place of x from then on. Anything but a taped value stays as it is. */
AD_API ad_real ad_watch(ad_real x);

/* Adds `term` to `*target`, safely against other calls of this function: it replaces
 * `#pragma omp atomic`. Fails only if target is null. */
AD_API ad_status ad_atomic_add(ad_real *target, ad_real term);

/* The rest makes the above inline, and lets them take C numbers. */

AD_DETAIL_CONVERSION(ad_real, double, 0.0, 0)
#define AD_DETAIL_REAL(...) AD_DETAIL_CONVERT(ad_real, __VA_ARGS__)

AD_DETAIL_INLINE ad_real ad_detail_make(double value, double scale, uint64_t id) {
  ad_real x = {value, scale, id};
  return x;
}

/* False if x shows at a glance that its derivative is 0. A directed value's scale cannot tell. */
AD_DETAIL_INLINE bool ad_detail_may_vary(ad_real x) {
  return ad_detail_is_directed(x.id) || (x.id != 0 && x.scale != 0);
}

AD_DETAIL_INLINE double ad_detail_value(ad_real x) {
  return AD_DETAIL_UNLIKELY(ad_detail_is_node(x.id)) ? ad_detail_node_value_v2(x.id) : x.value;
}

#define ad_constant(...) ad_detail_make(__VA_ARGS__, 0.0, 0)
#define ad_dual(value, tangent) ad_detail_make(value, tangent, ad_detail_user_direction())
#define ad_value(...) ad_detail_value(AD_DETAIL_REAL(__VA_ARGS__))
#define ad_atomic_add(target, ...) (ad_atomic_add)(target, AD_DETAIL_REAL(__VA_ARGS__))

#endif
