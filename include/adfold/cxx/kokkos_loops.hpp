// Traced loops over Kokkos's policies, with its reducers. Include <adfold/kokkos.hpp>.
//
// Each takes the tape, and then what Kokkos's own takes: a label if wanted, and a count, a
// RangePolicy, an MDRangePolicy or a TeamPolicy. The body takes an adfold::index for each
// dimension, or an adfold::team. The tape's executor runs the loop, whatever the policy's space and
// tiles are.
#ifndef ADFOLD_CXX_KOKKOS_LOOPS_HPP
#define ADFOLD_CXX_KOKKOS_LOOPS_HPP

#include <adfold/detail/kokkos_results.hpp>
#include <cstring>
#include <string>

namespace adfold {

// In place of a TeamPolicy's member_type. A team has one thread, whose nested loops become parts of
// the kernel.
class team {
 public:
  team(ad_tape *tape, index rank, int size) noexcept : tape_(tape), rank_(rank), size_(size) {}

  index league_rank() const noexcept { return rank_; }
  int league_size() const noexcept { return size_; }
  static constexpr int team_rank() noexcept { return 0; }
  static constexpr int team_size() noexcept { return 1; }
  static void team_barrier() noexcept {}
  ad_tape *tape() const noexcept { return tape_; }

 private:
  ad_tape *tape_;
  index rank_;
  int size_;
};

namespace detail {

template <class Count, std::enable_if_t<is_integer<Count> || is_index<Count>, int> = 0>
box<1> box_of(const Count &count) {
  return {0, count};
}

template <class... Traits>
box<1> box_of(const Kokkos::RangePolicy<Traits...> &policy) {
  return {policy.begin(), policy.end()};
}

// Kokkos has no functions for these bounds, only public members.
template <class... Traits, int Rank = Kokkos::MDRangePolicy<Traits...>::rank>
box<Rank> box_of(const Kokkos::MDRangePolicy<Traits...> &policy) {
  int64_t begin[Rank], end[Rank];
  for (int d = 0; d < Rank; d++) {
    begin[d] = static_cast<int64_t>(policy.m_lower[d]);
    end[d] = static_cast<int64_t>(policy.m_upper[d]);
  }
  return {begin, end};
}

template <class... Traits>
box<1> box_of(const Kokkos::TeamPolicy<Traits...> &policy) {
  return {0, policy.league_size()};
}

template <class Policy>
using if_policy = std::enable_if_t<sizeof(box_of(std::declval<const Policy &>())) != 0, ad_status>;

template <class Policy, class = void>
constexpr bool has_tag = false;
template <class Policy>
constexpr bool has_tag<Policy, std::enable_if_t<!std::is_void_v<typename Policy::work_tag>>> = true;

template <class Policy, class = void>
constexpr bool has_teams = false;
template <class Policy>
constexpr bool has_teams<Policy, std::void_t<decltype(std::declval<Policy>().league_size())>> =
    true;

template <class Body, class... Arguments>
void call_body(const Body &body, Arguments &&...arguments) {
  static_assert(std::is_invocable_v<const Body &, Arguments...>,
                "the body must take an adfold::index for each dimension, or an adfold::team, and "
                "then a reference to each result's type");
  body(static_cast<Arguments &&>(arguments)...);
}

// The body as one that takes a pointer to the point, and then the rest.
template <class Policy, class Body>
auto at_points(ad_tape *tape, const Policy &policy, const Body &body) {
  return [tape, &policy, &body](const ad_index *point, auto &&...rest) {
    const auto tagged = [&body](auto &&...arguments) {
      if constexpr (has_tag<Policy>)
        call_body(body, typename Policy::work_tag(), decltype(arguments)(arguments)...);
      else
        call_body(body, decltype(arguments)(arguments)...);
    };
    if constexpr (has_teams<Policy>)
      tagged(team(tape, *point, policy.league_size()), rest...);
    else
      call_traced(box_of(policy), tagged, point, rest...);
    static_cast<void>(tape);
  };
}

template <class Body>
ad_status for_each(const tape_at &tape, const ad_points &points, const Body &body) {
  return trace(tape.tape, loop_over(points), tape.where,
               [&](const ad_index *point, ad_real * /*values*/) { body(point); });
}

// The points run in order, so each is called once, as Kokkos's final pass.
template <class Carried, class Body>
ad_status scan(const tape_at &tape, const box<1> &points, const Body &body, Carried &total) {
  static_assert(std::is_same_v<Carried, real> || std::is_same_v<Carried, index>,
                "a traced scan carries an adfold::real or an adfold::index");
  ad_real carried = ad_constant(0);
  ad_traced_loop loop = loop_over(points, AD_LOOP_CARRIED, 1);
  loop.carried = &carried;
  const ad_status status =
      trace(tape.tape, loop, tape.where, [&](const ad_index *point, ad_real *values) {
        Carried so_far = as_reals<Carried>::read(values);
        body(point, so_far, true);
        as_reals<Carried>::write(so_far, values);
      });
  total = as_reals<Carried>::read(&carried);
  return status;
}

template <class Policy, class Body, class = void>
constexpr bool scans_reals = std::is_invocable_v<const Body &, index, real &, bool>;
template <class Policy, class Body>
constexpr bool scans_reals<Policy, Body, std::enable_if_t<has_tag<Policy>>> =
    std::is_invocable_v<const Body &, typename Policy::work_tag, index, real &, bool>;

template <class Policy, class Body>
using carried_by = std::conditional_t<scans_reals<Policy, Body>, real, index>;

// A code that wraps its loops has them all on one line, so only their labels tell them apart.
inline std::string labelled_file(const std::string &label, const char *file) {
  const char *folders_end = std::strrchr(file, '/');
  return label.empty() ? file : label + ", " + (folders_end ? folders_end + 1 : file);
}

}  // namespace detail

// Kokkos::parallel_for.
template <class Policy, class Body>
detail::if_policy<Policy> parallel_for(detail::tape_at tape, const Policy &policy,
                                       const Body &body) {
  return detail::for_each(tape, detail::box_of(policy), detail::at_points(tape.tape, policy, body));
}

// Kokkos::parallel_reduce. Each result is a Sum, Prod, Max, Min, MinMax, MaxLoc, MinLoc,
// MinMaxLoc, LAnd or LOr of Kokkos's, or a variable or a View of rank 0 for a sum.
template <class Policy, class Body, class Result, class... More>
detail::if_policy<Policy> parallel_reduce(detail::tape_at tape, const Policy &policy,
                                          const Body &body, Result &&result, More &&...more) {
  return detail::channels_for<Result, More...>::reduce(
      tape, detail::box_of(policy), detail::at_points(tape.tape, policy, body), result, more...);
}

// Kokkos::parallel_scan, over one dimension, with a variable for the total or without.
template <class Policy, class Body, class Total>
detail::if_policy<Policy> parallel_scan(detail::tape_at tape, const Policy &policy,
                                        const Body &body, Total &total) {
  return detail::scan(tape, detail::box_of(policy), detail::at_points(tape.tape, policy, body),
                      total);
}
template <class Policy, class Body>
detail::if_policy<Policy> parallel_scan(detail::tape_at tape, const Policy &policy,
                                        const Body &body) {
  detail::carried_by<Policy, Body> total;
  return adfold::parallel_scan(tape, policy, body, total);
}

// The same three with a label, which stands before the loop's file in messages, in ad_tape_loop and
// in the profile.
#define AD_DETAIL_LABELLED(name)                                                 \
  template <class Policy, class... Rest>                                         \
  detail::if_policy<Policy> name(detail::tape_at tape, const std::string &label, \
                                 const Policy &policy, Rest &&...rest) {         \
    const std::string file = detail::labelled_file(label, tape.where.file);      \
    tape.where.file = file.c_str();                                              \
    return adfold::name(tape, policy, static_cast<Rest &&>(rest)...);            \
  }
AD_DETAIL_LABELLED(parallel_for)
AD_DETAIL_LABELLED(parallel_reduce)
AD_DETAIL_LABELLED(parallel_scan)
#undef AD_DETAIL_LABELLED

}  // namespace adfold

#endif
