// Lends Views to kernels. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_VIEWS_HPP
#define ADFOLD_CXX_KOKKOS_VIEWS_HPP

#include <adfold/array.h>
#include <adfold/detail/refusal.h>

#include <Kokkos_Core.hpp>
#include <algorithm>

namespace adfold {

// A View's extents, strides and memory, for any function of array.h.
template <class View>
ad_shape shape_of(const View &view) {
  constexpr int rank = View::rank;
  static_assert(rank <= AD_MAX_RANK, "a kernel's array has at most 6 dimensions");
  using access = Kokkos::SpaceAccessibility<Kokkos::HostSpace, typename View::memory_space>;
  ad_shape shape = {};
  shape.rank = rank;
  shape.memory = access::accessible ? AD_MEMORY_HOST : AD_MEMORY_DEVICE;
  bool moves = view.size() <= 1;
  for (int d = 0; d < rank; d++) {
    shape.extents[d] = static_cast<int64_t>(view.extent(d));
    // Layouts differ in strides that are never taken, so those are made alike.
    if (view.extent(d) > 1 && view.size() > 0)
      shape.strides[d] = static_cast<int64_t>(view.stride(d));
    moves |= shape.strides[d] != 0;
  }
  if (!moves) shape.strides[0] = AD_DETAIL_REPEATED;
  return shape;
}

// ad_array_borrow for a View of double: a constant. It first waits for Kokkos's work in progress.
// The View must stay alive and unchanged until the array's last use and the last sweep.
template <class View>
ad_array borrow(ad_tape *tape, const View &values) {
  Kokkos::fence();
  return ad_array_borrow(tape, shape_of(values), values.data(), nullptr);
}

// The same for an input. Each sweep overwrites `gradient`, which must have the extents, strides and
// memory of `values`, or the array carries AD_ERROR_SHAPE.
template <class View, class Gradient>
ad_array borrow(ad_tape *tape, const View &values, const Gradient &gradient) {
  const ad_shape shape = shape_of(values), other = shape_of(gradient);
  if (shape.rank != other.rank || shape.memory != other.memory ||
      !std::equal(shape.extents, shape.extents + AD_MAX_RANK, other.extents) ||
      !std::equal(shape.strides, shape.strides + AD_MAX_RANK, other.strides))
    return ad_detail_refuse_array_v2(tape, AD_ERROR_SHAPE,
                                     "adfold::borrow: the gradient's View differs from that of the "
                                     "values in its extents, strides or memory; make them alike");
  if (!gradient.data() && (shape.rank == 0 || gradient.size() > 0))
    return ad_detail_refuse_array_v2(tape, AD_ERROR_ARGUMENT,
                                     "adfold::borrow: the gradient's View is not allocated");
  Kokkos::fence();
  return ad_array_borrow(tape, shape, values.data(), gradient.data());
}

}  // namespace adfold

#endif
