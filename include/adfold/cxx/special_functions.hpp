// The functions of special_functions.h, for adfold::real. An unqualified call finds them by its
// arguments, any of which may be a plain number. Many programs have a softplus or a digamma of
// their own, so each of these yields to any other function that fits. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_SPECIAL_FUNCTIONS_HPP
#define ADFOLD_CXX_SPECIAL_FUNCTIONS_HPP

#include <adfold/special_functions.h>

#include <adfold/cxx/math.hpp>

namespace adfold {

#define AD_DETAIL_YIELDING(name, ...) \
  template <class = void>             \
  AD_DETAIL_FORCED real(name)(__VA_ARGS__) noexcept
#define AD_DETAIL_YIELDING_1(name) \
  AD_DETAIL_YIELDING(name, detail::last_resort x) { return ad_##name(x.number); }
#define AD_DETAIL_YIELDING_2(name)                                         \
  AD_DETAIL_YIELDING(name, detail::last_resort x, detail::last_resort y) { \
    return ad_##name(x.number, y.number);                                  \
  }
#define AD_DETAIL_YIELDING_3(name)                                                                \
  AD_DETAIL_YIELDING(name, detail::last_resort x, detail::last_resort y, detail::last_resort w) { \
    return ad_##name(x.number, y.number, w.number);                                               \
  }
#define AD_DETAIL_OF_ORDER(name, type) \
  AD_DETAIL_YIELDING(name, type order, detail::last_resort x) { return ad_##name(order, x.number); }
#define AD_DETAIL_VISIT(name, operands) AD_DETAIL_YIELDING_##operands(name)

// Each without its ad_: softplus(x), gamma_p(a, 3), j0(x), cyl_bessel_k(0.5, x).
AD_DETAIL_PUBLIC_SPECIALS
AD_DETAIL_OF_ORDER(jn, int)
AD_DETAIL_OF_ORDER(yn, int)
AD_DETAIL_OF_ORDER(sph_bessel, unsigned)
AD_DETAIL_OF_ORDER(sph_neumann, unsigned)

#undef AD_DETAIL_VISIT
#undef AD_DETAIL_OF_ORDER
#undef AD_DETAIL_YIELDING_3
#undef AD_DETAIL_YIELDING_2
#undef AD_DETAIL_YIELDING_1
#undef AD_DETAIL_YIELDING

}  // namespace adfold

#endif
