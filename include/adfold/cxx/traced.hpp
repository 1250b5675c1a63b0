// Traced loops with several accumulators, scans, and what a body may call. The plain parallel_for
// and parallel_reduce are in loop.hpp. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_TRACED_HPP
#define ADFOLD_CXX_TRACED_HPP

#include <adfold/cxx/box.hpp>
#include <array>
#include <exception>
#include <stdexcept>
#include <tuple>

namespace adfold {

// The accumulator of a max or a min with its place: `if (x(i) > best.value) best = {x(i), i};`.
// The place is any index that the body chooses, and -1 if nothing won.
struct located {
  real value;
  index at = -1;
};

namespace detail {

// How a type travels through the C library, as `width` reals.
template <class T, class = void>
struct as_reals;

template <>
struct as_reals<real> {
  static constexpr int width = 1;
  static real read(const ad_real *x) noexcept { return *x; }
  static void write(real value, ad_real *x) noexcept { *x = value; }
};

template <class T>
struct as_reals<T, std::enable_if_t<is_index<T>>> {
  static constexpr int width = 1;
  static index read(const ad_real *x) noexcept { return ad_detail_index_of_value_v2(*x); }
  static void write(index i, ad_real *x) noexcept { *x = i.as_real(); }
};

// A payload starts as 0, which stands for the place -1.
template <>
struct as_reals<located> {
  static constexpr int width = 2;
  static located read(const ad_real *x) noexcept {
    return {x[0], as_reals<index>::read(x + 1) - 1};
  }
  static void write(const located &best, ad_real *x) noexcept {
    x[0] = best.value;
    as_reals<index>::write(best.at + 1, x + 1);
  }
};

// A std::array, a std::pair or a std::tuple.
template <class T, class Parts = std::make_index_sequence<std::tuple_size<T>::value>>
struct parts_as_reals;

template <class T, size_t... K>
struct parts_as_reals<T, std::index_sequence<K...>> {
  template <size_t Part>
  using part = as_reals<std::tuple_element_t<Part, T>>;
  template <size_t Part>
  static constexpr int offset = (0 + ... + (K < Part ? part<K>::width : 0));

  static constexpr int width = offset<sizeof...(K)>;
  static T read(const ad_real *x) { return T{part<K>::read(x + offset<K>)...}; }
  static void write(const T &parts, ad_real *x) {
    (part<K>::write(std::get<K>(parts), x + offset<K>), ...);
  }
};

template <class T>
struct as_reals<T, std::void_t<decltype(std::tuple_size<T>::value)>> : parts_as_reals<T> {};

// Where a call is written.
struct site {
  site(const char *caller_file = __builtin_FILE(), int caller_line = __builtin_LINE()) noexcept
      : file(caller_file), line(caller_line) {}
  const char *file;
  int line;
};

// A tape, for a call whose other arguments leave no room for a site.
struct tape_at {
  template <class Tape, std::enable_if_t<std::is_convertible_v<const Tape &, ad_tape *>, int> = 0>
  tape_at(const Tape &given, const char *file = __builtin_FILE(),
          int line = __builtin_LINE()) noexcept
      : tape(given), where(file, line) {}
  ad_tape *tape;
  site where;
};

// Ends a point whose requirement has failed. The library has the message.
struct unmet {};

// Runs a part of a body, since no exception may cross the C library. One that is thrown at a real
// point, and not on a path of a tracing, goes to `thrown`.
template <class Work>
void guard(const Work &work, [[maybe_unused]] std::exception_ptr &thrown) noexcept {
#ifdef __cpp_exceptions
  try {
    work();
  } catch (const abandoned &) {  // NOLINT(bugprone-empty-catch): the library knows of both
  } catch (const unmet &) {      // NOLINT(bugprone-empty-catch)
  } catch (...) {
    if (!ad_detail_has_thrown_v2()) thrown = std::current_exception();
  }
#else
  work();
#endif
}

// ad_trace, for a body that takes the point and the values as pointers.
template <class Body>
ad_status trace(ad_tape *tape, ad_traced_loop loop, site where, const Body &body) {
  struct state {
    const Body &body;
    std::exception_ptr thrown;
  } self{body, nullptr};
  loop.size = sizeof loop;
  loop.file = where.file;
  loop.line = where.line;
#ifdef __cpp_exceptions
  loop.unwinds = true;
#endif
  loop.body = [](const ad_index *point, ad_real *values, void *data) {
    state &s = *static_cast<state *>(data);
    guard([&] { s.body(point, values); }, s.thrown);
  };
  const ad_status status = ad_trace(tape, &loop, &self);
  if (self.thrown) std::rethrow_exception(self.thrown);
  leave_if_abandoned();
  return status;
}

inline ad_traced_loop loop_over(const ad_points &points, ad_loop_values values = AD_LOOP_TERMS,
                                int count = 0, const ad_reduction *reductions = nullptr) noexcept {
  ad_traced_loop loop{};
  loop.points = points;
  loop.values = values;
  loop.count = count;
  loop.reductions = reductions;
  return loop;
}

// The library refuses a reducer that has not this width.
inline ad_reduction reduction_into(const ad_reducer *reducer, int width, ad_real *result) noexcept {
  ad_reduction reduction = ad_into(reducer, result);
  reduction.width = width;
  return reduction;
}

// The type in which a scan carries its state. A plain number is a real, unless the body wants an
// index.
template <class State, class Body, bool = std::is_arithmetic_v<State>>
struct carried {
  using type = State;
};
template <class State, class Body>
struct carried<State, Body, true> {
  using type = std::conditional_t<std::is_invocable_v<const Body &, index, real &>, real, index>;
};
template <class State, class Body>
using carried_as = typename carried<State, Body>::type;

template <size_t>
using index_for = index;

template <class Body, size_t... D, class... Rest>
auto is_traced_with(std::index_sequence<0, D...> /*dimensions*/, Rest &&...rest)
    -> decltype(std::declval<const Body &>()({probe{}, probe{}}, index_for<D>()...,
                                             static_cast<Rest &&>(rest)...),
                std::true_type{});
template <class Body>
std::false_type is_traced_with(...);

// True for a body that takes an adfold::index for each dimension of a box, and then the rest.
template <class Box, class Body, class... Rest>
constexpr bool is_traced = false;
template <int Rank, class Body, class... Rest>
constexpr bool is_traced<box<Rank>, Body, Rest...> = decltype(is_traced_with<Body>(
    std::make_index_sequence<Rank>(), std::declval<Rest>()...))::value;

template <class Body, size_t... D, class... Rest>
auto call_with_indices(const Body &body, const ad_index *point,
                       std::index_sequence<D...> /*dimensions*/, Rest &&...rest) {
  return body(index(point[D])..., static_cast<Rest &&>(rest)...);
}

template <int Rank, class Body, class... Rest>
auto call_traced(const box<Rank> & /*box*/, const Body &body, const ad_index *point,
                 Rest &&...rest) {
  return call_with_indices(body, point, std::make_index_sequence<Rank>(),
                           static_cast<Rest &&>(rest)...);
}

}  // namespace detail

// A reducer, and the variable that gets its result: a real, an index, a std::array of reals for a
// wide reducer, or a `located` for AD_MAX or AD_MIN.
template <class Result>
struct into {
  into(const ad_reducer *with, Result &variable) noexcept : reducer(with), result(variable) {}
  const ad_reducer *reducer;
  Result &result;
};

// Several reductions in one traced loop. The body takes an accumulator for each, after its indices.
template <int Rank, class Body, class... Results>
ad_status parallel_reduce(detail::tape_at tape, const box<Rank> &points, const Body &body,
                          into<Results>... results) {
  using all_reals = detail::as_reals<std::tuple<Results...>>;
  ad_real totals[all_reals::width], *next = totals;
  const auto reduction = [&](const ad_reducer *reducer, int width, bool is_located) {
    ad_real *total = std::exchange(next, next + width);
    if (is_located) return ad_into_loc(reducer, width, total, nullptr);
    return detail::reduction_into(reducer, width, total);
  };
  const ad_reduction reductions[] = {reduction(results.reducer, detail::as_reals<Results>::width,
                                               std::is_same_v<Results, located>)...};
  const ad_status status = detail::trace(
      tape.tape, detail::loop_over(points, AD_LOOP_ACCUMULATORS, sizeof...(results), reductions),
      tape.where, [&](const ad_index *point, ad_real *values) {
        auto accumulators = all_reals::read(values);
        std::apply([&](auto &...each) { detail::call_traced(points, body, point, each...); },
                   accumulators);
        all_reals::write(accumulators, values);
      });
  std::tie(results.result...) = all_reals::read(totals);
  return status;
}

// A traced loop whose points run in order, and carry a state from each to the next: a real, an
// index, or a std::array or a std::tuple of those. The body takes its index and a reference to the
// state. Returns the last state.
template <class State, class Body>
auto parallel_scan(ad_tape *tape, const box<1> &points, const State &first, const Body &body,
                   detail::site where = {}) {
  using reals = detail::as_reals<detail::carried_as<State, Body>>;
  ad_real carried[reals::width];
  reals::write(first, carried);
  ad_traced_loop loop = detail::loop_over(points, AD_LOOP_CARRIED, reals::width);
  loop.carried = carried;
  detail::trace(tape, loop, where, [&](const ad_index *point, ad_real *values) {
    auto state = reals::read(values);
    body(index(*point), state);
    reals::write(state, values);
  });
  return reals::read(carried);
}

// ad_merged: function(arguments...), whose branches do not multiply the paths of a traced body. The
// function captures nothing, and returns a real, an index, or an array, pair or tuple of those.
template <class Function, class... Arguments>
auto merged(const Function &function, const Arguments &...arguments) {
  static_assert(std::is_empty_v<Function> || std::is_function_v<std::remove_pointer_t<Function>>,
                "the function may capture nothing; pass what it needs as arguments");
  static_assert(
      (... && (!std::is_pointer_v<Arguments> || std::is_const_v<std::remove_pointer_t<Arguments>>)),
      "the function may only read its arguments; pass pointers to const");
  using reals = detail::as_reals<std::decay_t<decltype(function(arguments...))>>;
  std::exception_ptr thrown;
  const auto work = [&](ad_real *results) {
    detail::guard([&] { reals::write(function(arguments...), results); }, thrown);
  };
  if (!ad_detail_is_tracing_v2()) return decltype(reals::read(nullptr))(function(arguments...));
  ad_real results[reals::width];
  ad_merged([](ad_real *x, const void *data) { (*static_cast<decltype(&work)>(data))(x); },
            reals::width, results, &work);
  detail::leave_if_abandoned();
  return reals::read(results);
}

// ad_require: in place of `if (!holds) exit(1)`. The rest of the body does not run at that point.
// Outside the body of a loop that takes indices, it throws a std::runtime_error with the text.
inline void require(bool holds, const char *text) {
  if (ad_require(holds, text)) return;
#ifdef __cpp_exceptions
  if (ad_detail_is_in_trace_v2()) throw detail::unmet{};
  throw std::runtime_error(text ? text : "a requirement is not met");
#endif
}

}  // namespace adfold

#endif
