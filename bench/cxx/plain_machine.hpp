// Runs the templates of loop_bodies.hpp on double, in serial loops. It gives only their values.
#ifndef ADFOLD_BENCH_CXX_PLAIN_MACHINE_HPP
#define ADFOLD_BENCH_CXX_PLAIN_MACHINE_HPP

#include <adfold/adfold.hpp>
#include <memory>
#include <utility>
#include <vector>

#include "form.h"

namespace loop_bodies {

struct plain_machine;

// A row-major array of up to three dimensions. A copy shares the elements.
template <class T>
class plain_view {
 public:
  plain_view(const T *elements, int64_t rows, int64_t columns = 1, int64_t layers = 1)
      : elements_(std::make_shared<std::vector<T>>(elements, elements + rows * columns * layers)),
        columns_(columns),
        layers_(layers) {}
  plain_view(const plain_machine & /*on*/, int64_t rows, int64_t columns = 1, int64_t layers = 1)
      : elements_(std::make_shared<std::vector<T>>(rows * columns * layers)),
        columns_(columns),
        layers_(layers) {}

  T &operator()(int64_t i, int64_t j = 0, int64_t k = 0) const {
    return (*elements_)[(i * columns_ + j) * layers_ + k];
  }

  plain_view copy() const {
    plain_view copied = *this;
    copied.elements_ = std::make_shared<std::vector<T>>(*elements_);
    return copied;
  }

 private:
  std::shared_ptr<std::vector<T>> elements_;
  int64_t columns_, layers_;
};

struct plain_machine {
  using Real = double;
  using Index = int64_t;
  using Field = plain_view<double>;
  using Map = plain_view<int32_t>;

  explicit plain_machine(const problem &p) : next(p.x) {}

  Real input() { return *next++; }
  template <class... Extents>
  Field inputs(Extents... extents) {
    return {std::exchange(next, next + (... * extents)), extents...};
  }
  template <class... Extents>
  static Field data(const double *numbers, Extents... extents) {
    return {numbers, extents...};
  }
  static Map map(const int32_t *indices, int64_t count) { return {indices, count}; }
  static Field copy(const Field &field) { return field.copy(); }

  const double *next;  // the first input that has not been taken
};

template <int Rank, class Body, class... Outer>
void parallel_for(plain_machine &on, const adfold::box<Rank> &points, const Body &body,
                  Outer... outer) {
  const ad_box bounds = points;
  constexpr int axis = sizeof...(outer);
  for (int64_t i = bounds.begin[axis]; i < bounds.end[axis]; i++)
    if constexpr (axis == Rank - 1)
      body(outer..., i);
    else
      parallel_for(on, points, body, outer..., i);
}

// The workloads reduce with AD_SUM, AD_MAX and AD_MIN alone.
inline double joined(const ad_reducer *reducer, double a, double b) {
  return reducer == AD_MAX ? std::max(a, b) : reducer == AD_MIN ? std::min(a, b) : a + b;
}

template <int Rank, class Body, class... Results>
void parallel_reduce(plain_machine &on, const adfold::box<Rank> &points, const Body &body,
                     adfold::into<Results>... results) {
  ((results.result = *results.reducer->identity), ...);
  parallel_for(on, points, [&](auto... point) { body(point..., results.result...); });
}

template <int Rank, class Body>
double parallel_reduce(plain_machine &on, const ad_reducer *reducer,
                       const adfold::box<Rank> &points, const Body &body) {
  double total = *reducer->identity;
  parallel_for(on, points, [&](auto... point) {
    if constexpr (std::is_invocable_v<Body, decltype(point)...>)
      total = joined(reducer, total, body(point...));
    else
      body(point..., total);
  });
  return total;
}

}  // namespace loop_bodies

#endif
