// Kokkos's nested loops, for an adfold::team. Their bounds may be indices. Include
// <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_TEAMS_HPP
#define ADFOLD_CXX_KOKKOS_TEAMS_HPP

#include <adfold/cxx/kokkos_loops.hpp>

namespace adfold::detail {

struct nested_range {
  tape_at tape;
  box<1> points;

  template <class Body>
  static auto at_points(const Body &body) {
    return
        [&body](const ad_index *point, auto &&...rest) { call_body(body, index(*point), rest...); };
  }
};

struct one_thread {};

}  // namespace adfold::detail

namespace Kokkos {

// A team has one thread, so these three are the same: from 0 or from `begin`, up to `end`.
#define AD_DETAIL_RANGE(name)                                                                     \
  inline adfold::detail::nested_range name(const adfold::team &team, adfold::detail::bound begin, \
                                           adfold::detail::bound end,                             \
                                           adfold::detail::site where = {}) {                     \
    return {{team.tape(), where.file, where.line}, {begin, end}};                                 \
  }                                                                                               \
  inline adfold::detail::nested_range name(const adfold::team &team, adfold::detail::bound end,   \
                                           adfold::detail::site where = {}) {                     \
    return name(team, 0, end, where);                                                             \
  }
AD_DETAIL_RANGE(TeamThreadRange)
AD_DETAIL_RANGE(TeamVectorRange)
AD_DETAIL_RANGE(ThreadVectorRange)
#undef AD_DETAIL_RANGE

// The loops over them, whose bodies take an adfold::index.
template <class Body>
void parallel_for(const adfold::detail::nested_range &range, const Body &body) {
  adfold::detail::for_each(range.tape, range.points, range.at_points(body));
}
template <class Body, class Result, class... More>
void parallel_reduce(const adfold::detail::nested_range &range, const Body &body, Result &&result,
                     More &&...more) {
  adfold::detail::channels_for<Result, More...>::reduce(range.tape, range.points,
                                                        range.at_points(body), result, more...);
}
template <class Body, class Total>
void parallel_scan(const adfold::detail::nested_range &range, const Body &body, Total &total) {
  adfold::detail::scan(range.tape, range.points, range.at_points(body), total);
}
template <class Body>
void parallel_scan(const adfold::detail::nested_range &range, const Body &body) {
  adfold::detail::carried_by<void, Body> total;
  parallel_scan(range, body, total);
}

// Work for one thread of a team is simply done.
inline adfold::detail::one_thread PerTeam(const adfold::team & /*team*/) { return {}; }
inline adfold::detail::one_thread PerThread(const adfold::team & /*team*/) { return {}; }
template <class Work, class... Value>
void single(adfold::detail::one_thread /*who*/, const Work &work, Value &...value) {
  work(value...);
}

}  // namespace Kokkos

#endif
