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

// A row-major array of one or two dimensions. A copy shares the elements.
template <class T>
class plain_view {
 public:
  plain_view(const T *elements, int64_t rows, int64_t columns = 1)
      : elements_(std::make_shared<std::vector<T>>(elements, elements + rows * columns)),
        columns_(columns) {}
  plain_view(const plain_machine & /*on*/, int64_t rows, int64_t columns = 1)
      : elements_(std::make_shared<std::vector<T>>(rows * columns)), columns_(columns) {}

  T &operator()(int64_t i, int64_t j = 0) const { return (*elements_)[i * columns_ + j]; }

  plain_view copy() const {
    return {elements_->data(), static_cast<int64_t>(elements_->size()) / columns_, columns_};
  }

 private:
  std::shared_ptr<std::vector<T>> elements_;
  int64_t columns_;
};

struct plain_machine {
  using Real = double;
  using Index = int64_t;
  using Field = plain_view<double>;
  using Map = plain_view<int32_t>;

  explicit plain_machine(const problem &p)
      : from(p.a, p.edges), to(p.b, p.edges), depth(p.depth, p.depth ? p.n * p.n : 0), next(p.x) {}

  Real input() { return *next++; }
  Field inputs(int64_t rows, int64_t columns = 1) {
    return {std::exchange(next, next + rows * columns), rows, columns};
  }
  static Field data(const double *numbers, int64_t count) { return {numbers, count}; }
  static Field copy(const Field &field) { return field.copy(); }

  Map from, to, depth;
  const double *next;  // the first input that has not been taken
};

template <int Rank, class Body>
void parallel_for(plain_machine & /*on*/, const adfold::box<Rank> &points, const Body &body) {
  const ad_box bounds = points;
  for (int64_t i = bounds.begin[0]; i < bounds.end[0]; i++)
    if constexpr (Rank == 1)
      body(i);
    else
      for (int64_t j = bounds.begin[1]; j < bounds.end[1]; j++) body(i, j);
}

// The workloads reduce with AD_SUM and AD_MAX alone.
template <int Rank, class Body, class... Results>
void parallel_reduce(plain_machine &on, const adfold::box<Rank> &points, const Body &body,
                     adfold::into<Results>... results) {
  ((results.result = results.reducer == AD_MAX ? -HUGE_VAL : 0), ...);
  parallel_for(on, points, [&](auto... point) { body(point..., results.result...); });
}

template <int Rank, class Body>
double parallel_reduce(plain_machine &on, const ad_reducer *reducer,
                       const adfold::box<Rank> &points, const Body &body) {
  double total = reducer == AD_MAX ? -HUGE_VAL : 0;
  parallel_for(on, points, [&](auto... point) {
    if constexpr (std::is_invocable_v<Body, decltype(point)...>)
      total = reducer == AD_MAX ? std::max(total, body(point...)) : total + body(point...);
    else
      body(point..., total);
  });
  return total;
}

}  // namespace loop_bodies

#endif
