// Evaluates a statement's expressions point by point, on the library's numbers or the oracle's.
// Like C, it evaluates both arms of a select.
#ifndef ADFOLD_TESTS_RANDOM_WALKER_HPP
#define ADFOLD_TESTS_RANDOM_WALKER_HPP

#include <cmath>
#include <utility>

#include "random/program.hpp"

namespace random_programs {

using Items = std::vector<const Item *>;

// Each item alone, except that stores that share an array and ranges are the body of one loop.
inline std::vector<Items> LoopsOf(const Statement &statement) {
  std::vector<Items> loops;
  for (const Item &item : statement.items) {
    auto shared = std::find_if(loops.begin(), loops.end(), [&](const Items &loop) {
      return loop[0]->array == item.array && loop[0]->ranges == item.ranges;
    });
    (shared == loops.end() ? loops.emplace_back() : *shared).push_back(&item);
  }
  return loops;
}

// The terms at each point of a loop, and the row-major position of their place.
template <class Number>
struct Listing {
  std::vector<Number> terms;
  Integers positions;

  void Append(const Listing &more) {
    terms.insert(terms.end(), more.terms.begin(), more.terms.end());
    positions.insert(positions.end(), more.positions.begin(), more.positions.end());
  }
};

// For each array that a statement writes: its first item, and what `list` gives for its loops.
template <class Number, class List>
std::vector<std::pair<const Item *, Listing<Number>>> ListByArray(const Statement &statement,
                                                                  const List &list) {
  std::vector<std::pair<const Item *, Listing<Number>>> listings;
  for (const Items &loop : LoopsOf(statement)) {
    if (listings.empty() || listings.back().first->array != loop[0]->array)
      listings.push_back({loop[0], {}});
    list(loop, listings.back().second);
  }
  return listings;
}

// NOLINTBEGIN(misc-no-recursion): expressions are shallow trees
template <class Algebra>
class Walker {
 public:
  using Number = typename Algebra::Number;
  using Arrays = std::vector<std::vector<Number>>;

  // The first `fixed` of the ranges stay at the point.
  Walker(Algebra &algebra, const Program &program, const Statement &statement, const Arrays &arrays,
         const RangeList &ranges = {}, int fixed = 0, const int64_t *point = nullptr)
      : algebra_(algebra), program_(program), statement_(statement), arrays_(arrays) {
    for (int d = 0; d < fixed; d++) Set(ranges[d], point[d]);
  }

  // Runs over the loop's ranges, but for the first `fixed`.
  void List(const Items &loop, size_t fixed, Listing<Number> &listing) {
    Walk(loop[0]->ranges, fixed, [&] {
      for (const Item *item : loop) {
        listing.positions.push_back(Position(item->array, item->place));
        for (const Expression *term : item->terms) listing.terms.push_back(Real(*term));
      }
    });
  }

  Number Real(const Expression &e) {
    if (e.slot < 0) return Compute(e);
    if (!IsKnown(e)) slots_[e.slot][0] = Compute(e);
    known_ |= 1U << e.slot;
    return slots_[e.slot][0];
  }

 private:
  using Several = std::array<Number, kWidest>;

  void Set(int range, int64_t value) {
    where_[range] = value;
    known_ &= ~statement_.slots_by_range[range];
  }

  bool IsKnown(const Expression &e) const { return e.slot >= 0 && (known_ >> e.slot & 1); }

  template <class Visit>
  void Walk(const RangeList &ranges, size_t depth, const Visit &visit) {
    if (depth == ranges.size()) return visit();
    const Range &range = statement_.ranges[ranges[depth]];
    for (int64_t k = Index(*range.begin), end = Index(*range.end); k < end; k++) {
      Set(ranges[depth], k);
      Walk(ranges, depth + 1, visit);
    }
  }

  int64_t Position(int array, const Expressions &place) {
    int64_t position = 0;
    for (size_t d = 0; d < place.size(); d++) {
      int64_t index = Index(*place[d]), extent = program_.arrays[array].extents[d];
      if (index < 0 || index >= extent) return -1;
      position = position * extent + index;
    }
    return position;
  }

  int64_t Index(const Expression &e) {
    auto operand = [&](int k) { return Index(*e.operands[k]); };
    auto rest = [&](int64_t i) { return (i % e.integer + e.integer) % e.integer; };
    switch (e.kind) {
      case Expression::kRange:
        return where_[e.which];
      case Expression::kLookup: {
        const Integers &map = program_.maps[e.which];
        return map[std::clamp<int64_t>(operand(0), 0, Count(map) - 1)];
      }
      case Expression::kFloor: {
        double whole = algebra_.Decide(algebra_.Apply(Named("floor"), {Real(*e.operands[0])}));
        return static_cast<int64_t>(std::fmin(std::fmax(whole, -0x1p40), 0x1p40));
      }
      case Expression::kChoose:
        return operand(algebra_.Decide(Real(*e.operands[0])) != 0 ? 1 : 2);
      case Expression::kShift:
        return operand(0) + e.integer;
      case Expression::kWrap:
        return rest(operand(0));
      case Expression::kDivide: {
        int64_t i = operand(0);
        return (i - rest(i)) / e.integer;
      }
      case Expression::kPlus:
        return operand(0) + operand(1);
      case Expression::kMinus:
        return operand(0) - operand(1);
      case Expression::kTimes:
        return operand(0) * operand(1);
      case Expression::kLesser:
        return std::min(operand(0), operand(1));
      case Expression::kGreater:
        return std::max(operand(0), operand(1));
      default:
        return e.integer;
    }
  }

  Number Compute(const Expression &e) {
    switch (e.kind) {
      case Expression::kRead: {
        int64_t position = Position(e.which, e.operands);
        return position < 0 ? algebra_.Constant(NAN) : arrays_[e.which][position];
      }
      case Expression::kApply: {
        std::array<Number, 3> x = {};
        for (size_t k = 0; k < e.operands.size(); k++) x[k] = Real(*e.operands[k]);
        return algebra_.Apply(*e.operation, x, e.serial);
      }
      case Expression::kValueOf:
        return algebra_.Constant(static_cast<double>(Index(*e.operands[0])));
      case Expression::kPart:
        return (e.operands[0]->kind == Expression::kRecurrence ? Carried(*e.operands[0])
                                                               : Reduced(*e.operands[0]))[e.which];
      case Expression::kPrevious:
        return previous_[e.integer][e.which];
      default:
        return algebra_.Constant(e.number);
    }
  }

  Several Reduced(const Expression &e) {
    if (IsKnown(e)) return slots_[e.slot];
    std::vector<Number> terms;
    Walk(e.bound, 0, [&] {
      for (const Expression *term : e.operands) terms.push_back(Real(*term));
    });
    Several result = {};
    if (e.kind == Expression::kLocate)
      algebra_.Locate(*e.reducer, Count(e.operands), terms, result.data());
    else
      algebra_.Reduce(*e.reducer, terms, result.data());
    if (e.slot >= 0) slots_[e.slot] = result, known_ |= 1U << e.slot;
    return result;
  }

  // A recurrence's slot stands for its whole column.
  Several Carried(const Expression &e) {
    int own = e.bound[0], width = Count(e.operands) / 2;
    int64_t here = where_[own], begin = Index(*statement_.ranges[own].begin);
    std::vector<Several> &column = columns_[e.which];
    if (IsKnown(e)) return column[here - begin];
    int64_t length = Index(*statement_.ranges[own].end) - begin;
    column.assign(length, {});
    for (int k = 0; k < width; k++) previous_[e.which][k] = Real(*e.operands[k]);
    for (int64_t step = 0; step < length; step++) {
      int64_t row = e.integer == AD_DIRECTION_UP ? step : length - 1 - step;
      Set(own, begin + row);
      for (int k = 0; k < width; k++) column[row][k] = Real(*e.operands[width + k]);
      previous_[e.which] = column[row];
    }
    Set(own, here);
    known_ |= 1U << e.slot;
    return column[here - begin];
  }

  Algebra &algebra_;
  const Program &program_;
  const Statement &statement_;
  const Arrays &arrays_;
  uint32_t known_ = 0;
  int64_t where_[kMostRanges];
  Several slots_[kMostSlots], previous_[kMostRecurrences];
  std::vector<Several> columns_[kMostRecurrences];
};
// NOLINTEND(misc-no-recursion)

}  // namespace random_programs

#endif
