// The loops of loop.h, with a lambda as the body. Include <adfold/adfold.hpp>.
//
// Over an adfold::box the body takes one int64_t for each dimension. Over an ad_box it takes the
// `const ad_point &`. Threads call it at once. If it throws, the points that have not begun are
// skipped, any results are meaningless, and the loop throws the first exception to its caller.
#ifndef ADFOLD_CXX_LOOP_HPP
#define ADFOLD_CXX_LOOP_HPP

#include <adfold/loop.h>

#include <adfold/cxx/real.hpp>
#include <atomic>
#include <exception>
#include <initializer_list>
#include <utility>

namespace adfold {

// The points from `begin` up to `end`: box(0, n), or box({0, 0}, {rows, columns}).
template <int Rank>
class box {
  static_assert(Rank >= 1 && Rank <= AD_MAX_RANK, "a box has 1 to 6 dimensions");

 public:
  box(int64_t begin, int64_t end) noexcept : box_(ad_box_1d(begin, end)) {
    static_assert(Rank == 1, "give a begin and an end for each dimension");
  }
  box(const int64_t (&begin)[Rank], const int64_t (&end)[Rank]) noexcept
      : box_(ad_box_nd(Rank, begin, end)) {}

  operator ad_box() const noexcept { return box_; }

 private:
  ad_box box_;
};

// Two numbers give a box of one dimension.
box(int64_t, int64_t)->box<1>;

namespace detail {

template <class Body, size_t... Dimensions, class... Rest>
auto call_with(const Body &body, const int64_t *index, std::index_sequence<Dimensions...> /*all*/,
               Rest... rest) {
  return body(index[Dimensions]..., rest...);
}

template <int Rank, class Body, class... Rest>
auto call_at(const box<Rank> & /*box*/, const Body &body, const ad_point &point, Rest... rest) {
  return call_with(body, point.index, std::make_index_sequence<Rank>(), rest...);
}

template <class Body, class... Rest>
auto call_at(const ad_box & /*box*/, const Body &body, const ad_point &point, Rest... rest) {
  return body(point, rest...);
}

// A body on its way through the C library, which no exception may cross.
template <class Box, class Body>
class loop {
 public:
  loop(const Box &points, const Body &body) : box_(points), body_(body) {}

  template <class Result, class... Rest>
  static Result run(const ad_point *point, void *data, Rest... rest) noexcept {
    loop &self = *static_cast<loop *>(data);
#ifdef __cpp_exceptions
    if (self.has_thrown_.load(std::memory_order_relaxed)) return Result();
    try {
      return Result(call_at(self.box_, self.body_, *point, rest...));
    } catch (...) {
      if (!self.has_thrown_.exchange(true)) self.exception_ = std::current_exception();
      return Result();
    }
#else
    return Result(call_at(self.box_, self.body_, *point, rest...));
#endif
  }

  template <class Result>
  Result finish(Result result) const {
    if (exception_) std::rethrow_exception(exception_);
    return result;
  }

 private:
  const Box &box_;
  const Body &body_;
  std::atomic<bool> has_thrown_{false};
  std::exception_ptr exception_;
};

}  // namespace detail

// ad_parallel_for: calls the body once for each point.
template <class Box, class Body>
ad_status parallel_for(ad_tape *tape, const Box &points, const Body &body) {
  using loop = detail::loop<Box, Body>;
  loop state(points, body);
  return state.finish(ad_parallel_for(tape, points, loop::template run<void>, &state));
}

// ad_parallel_reduce: reduces the terms that the body returns.
template <class Box, class Body>
real parallel_reduce(ad_tape *tape, const ad_reducer *reducer, const Box &points,
                     const Body &body) {
  using loop = detail::loop<Box, Body>;
  loop state(points, body);
  auto term = [](const ad_point *point, void *data) -> ad_real {
    return loop::template run<real>(point, data);
  };
  return state.finish(ad_parallel_reduce(tape, reducer, points, term, &state));
}

// ad_parallel_reduce_many: the body takes `real *terms` after the point, and fills them.
template <class Box, class Body>
ad_status parallel_reduce_many(ad_tape *tape, std::initializer_list<ad_reduction> reductions,
                               const Box &points, const Body &body) {
  using loop = detail::loop<Box, Body>;
  loop state(points, body);
  auto fill = [](const ad_point *point, ad_real *terms, void *data) {
    loop::template run<void>(point, data, static_cast<real *>(terms));
  };
  return state.finish(ad_parallel_reduce_many(tape, static_cast<int>(reductions.size()),
                                              reductions.begin(), points, fill, &state));
}

}  // namespace adfold

#endif
