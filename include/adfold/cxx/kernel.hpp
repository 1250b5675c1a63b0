// The calls of kernel.h that give a scalar, with adfold::real for a result, so that
// they can stand in a formula. The others take reals as they are. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_KERNEL_HPP
#define ADFOLD_CXX_KERNEL_HPP

#include <adfold/kernel.h>

#include <adfold/cxx/real.hpp>

namespace adfold {

// ad_at: an element. An index may be an integer.
template <class... Indices>
real at(ad_array array, Indices... indices) noexcept {
  const ad_index list[] = {AD_DETAIL_INDEX(indices)..., ad_index{}};
  return ad_at_n(array, sizeof...(indices), list);
}

// ad_fold: a term, reduced over the ranges.
template <class... Ranges>
real fold(const ad_reducer *reducer, real term, Ranges... ranges) noexcept {
  const ad_index list[] = {AD_DETAIL_INDEX(ranges)..., ad_index{}};
  return ad_fold_n(reducer, term, sizeof...(ranges), list);
}

// ad_index_value: an index as a number.
inline real index_value(ad_index index) noexcept { return ad_index_value(index); }

}  // namespace adfold

#endif
