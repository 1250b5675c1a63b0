// The one header in which the model names its types and wraps its loops. With WITH_ADFOLD defined,
// the same model is traced and differentiated.
#ifndef OCEAN_TYPES_HPP
#define OCEAN_TYPES_HPP

#include <Kokkos_Core.hpp>
#include <string>

template <int Rank>
using Bounds = Kokkos::MDRangePolicy<Kokkos::Rank<Rank>>;

// What the mesh and the initial state are read into.
template <class T>
using Input = Kokkos::View<T>;

#ifndef WITH_ADFOLD

using Real = double;
using Index = int;
using Array1DReal = Kokkos::View<Real *>;
using Array2DReal = Kokkos::View<Real **>;
using Array1DInt = Kokkos::View<int *>;
using Array2DInt = Kokkos::View<int **>;

template <class View>
View fromInput(const View &input) {
  return input;
}

template <class... Arguments>
void parallelFor(const std::string &label, const Arguments &...arguments) {
  Kokkos::parallel_for(label, arguments...);
}

template <class... Arguments>
void parallelReduce(const std::string &label, const Arguments &...arguments) {
  Kokkos::parallel_reduce(label, arguments...);
}

#else

#include <adfold/kokkos.hpp>

// The host traces a body, wherever its kernel then runs.
#undef KOKKOS_LAMBDA
#define KOKKOS_LAMBDA [=]

inline ad_tape *currentTape;

using Real = adfold::real;
using Index = adfold::index;

struct Array : adfold::view<Real> {
  Array(const adfold::view<Real> &other) : view(other) {}
  template <class... Extents>
  Array(const std::string & /*label*/, Extents... extents) : view(currentTape, extents...) {}
};
using Array1DReal = Array;
using Array2DReal = Array;
using Array1DInt = adfold::view<int>;
using Array2DInt = adfold::view<int>;

template <class View>
auto fromInput(const View &input) {
  return adfold::view_of(currentTape, input);
}

template <class... Arguments>
void parallelFor(const std::string &label, const Arguments &...arguments) {
  adfold::parallel_for(currentTape, label, arguments...);
}

template <class... Arguments>
void parallelReduce(const std::string &label, const Arguments &...arguments) {
  adfold::parallel_reduce(currentTape, label, arguments...);
}

#endif

#endif
