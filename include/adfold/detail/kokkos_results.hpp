// Kokkos's reducers and result variables, as the reductions of a traced loop.
//
// A channel takes one accumulator of a body through the C library as `width` reals. It lists its
// `count` reductions, loads the accumulator at a point, stores it again, and gives the result.
#ifndef ADFOLD_DETAIL_KOKKOS_RESULTS_HPP
#define ADFOLD_DETAIL_KOKKOS_RESULTS_HPP

#include <adfold/detail/refusal.h>

#include <Kokkos_Core.hpp>
#include <adfold/cxx/kokkos_reducers.hpp>
#include <adfold/cxx/traced.hpp>

namespace adfold::detail {

enum class joined_by { sum, prod, max, min };

inline const ad_reducer *reducer_for(joined_by join) noexcept {
  return join == joined_by::sum    ? AD_SUM
         : join == joined_by::prod ? AD_PROD
         : join == joined_by::max  ? AD_MAX
                                   : AD_MIN;
}

// An integer starts at each point as the identity, and is then joined as a real. So a plain `int`
// can be traced too, since each path leaves a number in it.
template <class T, joined_by Join>
struct channel {
  static_assert(is_index<T> || std::is_integral_v<T>,
                "a traced loop reduces adfold::real, adfold::index or an integer; give a struct's "
                "members as several results");
  using value_type = T;
  static constexpr int width = 1, count = 1;

  static void list(ad_reduction *reductions, ad_real *totals) noexcept {
    *reductions = reduction_into(reducer_for(Join), 1, totals);
  }

  static T load(const ad_real * /*values*/) noexcept {
    constexpr int64_t widest_index = int64_t{1} << 50;
    if constexpr (Join == joined_by::sum || Join == joined_by::prod)
      return T(Join == joined_by::prod);
    else if constexpr (is_index<T>)
      return Join == joined_by::max ? -widest_index : widest_index;
    else
      return Join == joined_by::max ? std::numeric_limits<T>::lowest()
                                    : std::numeric_limits<T>::max();
  }

  static void store(const T &term, ad_real *values) noexcept {
    const real x = *values, y = real_of(term);
    *values = Join == joined_by::sum    ? x + y
              : Join == joined_by::prod ? x * y
              : Join == joined_by::max  ? real(ad_max(x, y))
                                        : real(ad_min(x, y));
  }

  // False if the total is no exact integer of this type. A failed loop gives the identity.
  static bool finish(const ad_real *totals, T &result) {
    using number = std::conditional_t<is_index<T>, int64_t, T>;
    if (ad_detail_is_tracing_v2() && totals->id != 0 && ad_real_status(*totals) == AD_OK) {
      const index inner{real(*totals)};  // of a loop inside a traced body
      result = static_cast<T>(inner);
      return true;
    }
    const double total = totals->value, exact = 0x1p53;
    result = load(totals);
    const bool is_extreme = Join == joined_by::max || Join == joined_by::min;
    if (ad_real_status(*totals) != AD_OK ||
        (is_extreme && (std::isinf(total) || total == real_of(result).ad_real::value)))
      return true;
    if (!(std::abs(total) < exact) ||
        total < static_cast<double>(std::numeric_limits<number>::lowest()) ||
        total > static_cast<double>(std::numeric_limits<number>::max()))
      return false;
    result = static_cast<number>(total);
    return true;
  }
};

template <joined_by Join>
struct channel<real, Join> {
  using value_type = real;
  static constexpr int width = 1, count = 1;

  static void list(ad_reduction *reductions, ad_real *totals) noexcept {
    *reductions = reduction_into(reducer_for(Join), 1, totals);
  }
  static real load(const ad_real *values) noexcept { return *values; }
  static void store(real x, ad_real *values) noexcept { *values = x; }
  static bool finish(const ad_real *totals, real &result) noexcept {
    result = *totals;
    return true;
  }
};

// A place that is a plain integer must be a number, so its loop is not traced.
template <class Place, joined_by Join>
struct located_channel {
  using value_type = Kokkos::ValLocScalar<real, Place>;
  static constexpr int width = 2, count = 1;

  static void list(ad_reduction *reductions, ad_real *totals) noexcept {
    *reductions = ad_into_loc(reducer_for(Join), width, totals, nullptr);
  }
  static value_type load(const ad_real *values) {
    const located best = as_reals<located>::read(values);
    value_type loaded;
    loaded.val = best.value;
    loaded.loc = static_cast<Place>(best.at);
    return loaded;
  }
  static void store(const value_type &best, ad_real *values) noexcept {
    located winner;  // nvcc mistranslates a list in braces here
    winner.value = best.val;
    winner.at = best.loc;
    as_reals<located>::write(winner, values);
  }
  static bool finish(const ad_real *totals, value_type &result) {
    result = load(totals);
    return true;
  }
};

struct span_channel {
  using value_type = Kokkos::MinMaxScalar<real>;
  static constexpr int width = 2, count = 2;

  static void list(ad_reduction *reductions, ad_real *totals) noexcept {
    reductions[0] = reduction_into(AD_MIN, 1, totals);
    reductions[1] = reduction_into(AD_MAX, 1, totals + 1);
  }
  static value_type load(const ad_real *values) noexcept {
    value_type span;
    span.min_val = values[0];
    span.max_val = values[1];
    return span;
  }
  static void store(const value_type &span, ad_real *values) noexcept {
    values[0] = span.min_val;
    values[1] = span.max_val;
  }
  static bool finish(const ad_real *totals, value_type &result) noexcept {
    result = load(totals);
    return true;
  }
};

template <class Place>
struct located_span_channel {
  using value_type = Kokkos::MinMaxLocScalar<real, Place>;
  using least = located_channel<Place, joined_by::min>;
  using most = located_channel<Place, joined_by::max>;
  static constexpr int width = 4, count = 2;

  static void list(ad_reduction *reductions, ad_real *totals) noexcept {
    least::list(reductions, totals);
    most::list(reductions + 1, totals + 2);
  }
  static value_type load(const ad_real *values) {
    const auto low = least::load(values), high = most::load(values + 2);
    value_type span;
    span.min_val = low.val, span.min_loc = low.loc;
    span.max_val = high.val, span.max_loc = high.loc;
    return span;
  }
  static void store(const value_type &span, ad_real *values) noexcept {
    typename least::value_type low, high;
    low.val = span.min_val, low.loc = span.min_loc;
    high.val = span.max_val, high.loc = span.max_loc;
    least::store(low, values);
    most::store(high, values + 2);
  }
  static bool finish(const ad_real *totals, value_type &result) {
    result = load(totals);
    return true;
  }
};

// LAnd and LOr count the points whose truth is not the identity.
template <class T, bool Identity>
struct logical_channel : channel<T, joined_by::sum> {
  static T load(const ad_real * /*values*/) noexcept { return T(Identity); }
  static void store(const T &term, ad_real *values) noexcept {
    if (static_cast<bool>(term) != Identity) *values = real(*values) + 1;
  }
  static bool finish(const ad_real *totals, T &result) noexcept {
    result = T((real(*totals) > 0.5) != Identity);
    return true;
  }
};

// A result that is no reducer is the variable for a sum.
template <class Result>
struct result_of_loop : channel<Result, joined_by::sum> {
  static Result &variable(Result &result) noexcept { return result; }
};

template <class Data, class... Traits>
struct result_of_loop<Kokkos::View<Data, Traits...>> : channel<Data, joined_by::sum> {
  static Data &variable(const Kokkos::View<Data, Traits...> &result) { return result(); }
};

template <class Channel>
struct result_of_reducer : Channel {
  template <class Reducer>
  static auto &variable(const Reducer &reducer) {
    return reducer.reference();
  }
};

#define AD_DETAIL_RESULT(name, join)                                                               \
  template <class T, class Space>                                                                  \
  struct result_of_loop<Kokkos::name<T, Space>> : result_of_reducer<channel<T, joined_by::join>> { \
  };
#define AD_DETAIL_LOCATED_RESULT(name, join)              \
  template <class Place, class Space>                     \
  struct result_of_loop<Kokkos::name<real, Place, Space>> \
      : result_of_reducer<located_channel<Place, joined_by::join>> {};
AD_DETAIL_RESULT(Sum, sum)
AD_DETAIL_RESULT(Prod, prod)
AD_DETAIL_RESULT(Max, max)
AD_DETAIL_RESULT(Min, min)
AD_DETAIL_LOCATED_RESULT(MaxLoc, max)
AD_DETAIL_LOCATED_RESULT(MinLoc, min)
#undef AD_DETAIL_LOCATED_RESULT
#undef AD_DETAIL_RESULT

template <class Space>
struct result_of_loop<Kokkos::MinMax<real, Space>> : result_of_reducer<span_channel> {};

template <class Place, class Space>
struct result_of_loop<Kokkos::MinMaxLoc<real, Place, Space>>
    : result_of_reducer<located_span_channel<Place>> {};
template <class T, class Space>
struct result_of_loop<Kokkos::LAnd<T, Space>> : result_of_reducer<logical_channel<T, true>> {};
template <class T, class Space>
struct result_of_loop<Kokkos::LOr<T, Space>> : result_of_reducer<logical_channel<T, false>> {};

template <class... Channels>
struct channels {
  static constexpr int width = (0 + ... + Channels::width), count = (0 + ... + Channels::count);

  // Runs a loop whose body takes the point, and then an accumulator for each result.
  template <class Body, class... Results>
  static ad_status reduce(const tape_at &tape, const ad_points &points, const Body &body,
                          Results &...results) {
    ad_real totals[width], *total = totals;
    ad_reduction reductions[count], *reduction = reductions;
    ((Channels::list(reduction, total), reduction += Channels::count, total += Channels::width),
     ...);
    const ad_status status =
        trace(tape.tape, loop_over(points, AD_LOOP_ACCUMULATORS, count, reductions), tape.where,
              [&](const ad_index *point, ad_real *values) { accumulate(body, point, values); });
    total = totals;
    bool fits = true;
    ((fits &=
      Channels::finish(std::exchange(total, total + Channels::width), Channels::variable(results))),
     ...);
    if (fits || status != AD_OK) return status;
    return ad_detail_break_v2(tape.tape, AD_ERROR_OVERFLOW,
                              "adfold::parallel_reduce: an integer result does not fit its type, "
                              "or 53 bits; reduce it as an adfold::real");
  }

  template <class Body>
  static void accumulate(const Body &body, const ad_index *point, ad_real *values) {
    const ad_real *from = values;
    std::tuple<typename Channels::value_type...> accumulators{
        Channels::load(std::exchange(from, from + Channels::width))...};
    std::apply(
        [&](auto &...each) {
          body(point, each...);
          (Channels::store(each, std::exchange(values, values + Channels::width)), ...);
        },
        accumulators);
  }
};

template <class... Results>
using channels_for =
    channels<result_of_loop<std::remove_cv_t<std::remove_reference_t<Results>>>...>;

}  // namespace adfold::detail

#endif
