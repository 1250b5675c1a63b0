// Loops with a lambda as the body. Include <adfold/adfold.hpp>.
//
// Over an adfold::box, a body that takes an adfold::index for each dimension is traced, as by
// ad_trace. One that takes int64_t or auto runs as in loop.h, where threads call it at once, and so
// does one that takes the `const ad_point &` of an ad_box. If a body throws at a point, those that
// have not begun are skipped, any results are meaningless, and the loop throws the first exception
// to its caller.
#ifndef ADFOLD_CXX_LOOP_HPP
#define ADFOLD_CXX_LOOP_HPP

#include <adfold/loop.h>

#include <adfold/cxx/traced.hpp>
#include <atomic>
#include <exception>
#include <initializer_list>
#include <utility>

namespace adfold {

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

template <class Result, class Box, class Body>
Result accumulate(tape_at tape, const ad_reducer *reducer, const Box &points, const Body &body) {
  Result result;
  adfold::parallel_reduce(tape, points, body, into(reducer, result));
  return result;
}

}  // namespace detail

// Calls the body once for each point.
template <class Box, class Body,
          std::enable_if_t<std::is_convertible_v<const Box &, ad_box>, int> = 0>
ad_status parallel_for(ad_tape *tape, const Box &points, const Body &body,
                       [[maybe_unused]] detail::site where = {}) {
  if constexpr (detail::is_traced<Box, Body>) {
    return detail::trace(tape, detail::loop_over(points), where,
                         [&](const ad_index *point, ad_real * /*values*/) {
                           detail::call_traced(points, body, point);
                         });
  } else {
    using loop = detail::loop<Box, Body>;
    loop state(points, body);
    return state.finish(ad_parallel_for(tape, points, loop::template run<void>, &state));
  }
}

// Reduces the terms that the body returns. A traced body may instead take an accumulator after its
// indices: a `real &`, an `index &` or a `located &`, which is then the result's type.
template <class Box, class Body>
auto parallel_reduce(ad_tape *tape, const ad_reducer *reducer, const Box &points, const Body &body,
                     [[maybe_unused]] detail::site where = {}) {
  if constexpr (detail::is_traced<Box, Body>) {
    real result;
    const ad_reduction reduction = detail::reduction_into(reducer, 1, &result);
    detail::trace(tape, detail::loop_over(points, AD_LOOP_TERMS, 1, &reduction), where,
                  [&](const ad_index *point, ad_real *term) {
                    *term = real(detail::call_traced(points, body, point));
                  });
    return result;
  } else if constexpr (detail::is_traced<Box, Body, real &>) {
    return detail::accumulate<real>({tape, where.file, where.line}, reducer, points, body);
  } else if constexpr (detail::is_traced<Box, Body, index &>) {
    return detail::accumulate<index>({tape, where.file, where.line}, reducer, points, body);
  } else if constexpr (detail::is_traced<Box, Body, located &>) {
    return detail::accumulate<located>({tape, where.file, where.line}, reducer, points, body);
  } else {
    using loop = detail::loop<Box, Body>;
    loop state(points, body);
    auto term = [](const ad_point *point, void *data) -> ad_real {
      return loop::template run<real>(point, data);
    };
    return real(state.finish(ad_parallel_reduce(tape, reducer, points, term, &state)));
  }
}

// As ad_parallel_reduce_many: the body takes `real *terms` after the point, and fills them.
template <class Box, class Body>
ad_status parallel_reduce_many(ad_tape *tape, std::initializer_list<ad_reduction> reductions,
                               const Box &points, const Body &body,
                               [[maybe_unused]] detail::site where = {}) {
  const int count = static_cast<int>(reductions.size());
  if constexpr (detail::is_traced<Box, Body, real *>) {
    return detail::trace(tape, detail::loop_over(points, AD_LOOP_TERMS, count, reductions.begin()),
                         where, [&](const ad_index *point, ad_real *terms) {
                           detail::call_traced(points, body, point, static_cast<real *>(terms));
                         });
  } else {
    using loop = detail::loop<Box, Body>;
    loop state(points, body);
    auto fill = [](const ad_point *point, ad_real *terms, void *data) {
      loop::template run<void>(point, data, static_cast<real *>(terms));
    };
    return state.finish(
        ad_parallel_reduce_many(tape, count, reductions.begin(), points, fill, &state));
  }
}

}  // namespace adfold

#endif
