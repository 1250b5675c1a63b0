// The author's expressions. Most are steered into their operations' domains, so that most
// derivatives are finite and can be compared.
#include <cmath>
#include <utility>

#include "random/author.hpp"

namespace random_programs {

Author::Node Author::Make(Expression expression) {
  for (Node operand : expression.operands) expression.ranges |= operand->ranges;
  for (int range : expression.bound) expression.ranges |= statement_.ranges[range].index->ranges;
  for (int range : expression.bound)
    if (expression.kind != Expression::kRecurrence) expression.ranges &= ~(1U << range);
  if (expression.kind == Expression::kRead) statement_.reads.push_back(expression.which);
  expression.serial = Count(program_.expressions);
  return &program_.expressions.emplace_back(std::move(expression));
}

Author::Node Author::Apply(std::string_view name, Expressions operands) {
  program_.has_primitive |= name == "primitive";
  return Make({Expression::kApply, std::move(operands), 0, 0, 0, &Named(name)});
}

// Has a walker keep an expression until one of the ranges changes.
Author::Node Author::Keep(Node expression, RangeSet ranges) {
  int reserved = expression->kind == Expression::kRecurrence ? 0 : kMostRecurrences;
  if (expression->slot >= 0 || slots_ + reserved >= kMostSlots) return expression;
  expression->slot = slots_++;
  for (int range : RangesIn(ranges)) statement_.slots_by_range[range] |= 1U << expression->slot;
  return expression;
}

// NOLINTBEGIN(misc-no-recursion): expressions are trees of a given depth
Author::Node Author::Read() {
  return c_.Part('x', [&] {
    if (!chained_.empty() && !c_.OneIn(8))
      return Make(
          {Expression::kRead, OwnPlace(), c_.OneIn(2) ? c_.Among(chained_) : chained_.back()});
    bool is_new = c_.OneIn(1 + Count(program_.arrays) * Count(program_.arrays) / 2);
    int array = is_new ? -1 : ReadableArray();
    Expressions place;
    if (array < 0)
      array = FittedInput(place);
    else
      place = PlaceIn(array);
    return Make({Expression::kRead, place, array});
  });
}

// Neighbouring elements of one row of a new input, which vectors move together.
Author::Node Author::Record() {
  return c_.Part('f', [&] {
    int64_t rows = Extent(std::max<int64_t>(program_.room, 3)) + 1, width = 2 + c_.Below(4);
    int array = NewInput({rows, width});
    Node row = Within(rows, false), sum = nullptr;
    Keep(row, row->ranges);
    for (int64_t k = 0; k < width; k++) {
      Node field = Make({Expression::kRead, {row, Integer(k)}, array});
      sum = sum ? Apply(k % 2 ? "mul" : "sub", {sum, field}) : field;
    }
    return sum;
  });
}

Author::Node Author::Leaf() {
  const double numbers[] = {1, 0, 2, -1, 0.5, 3, -0.3, 1.7, HUGE_VAL, -HUGE_VAL, NAN};
  int64_t way = c_.Below(16);
  if (way == 15) return Apply("mul", {ValueOf(By(Expression::kWrap, Anywhere(), 5)), Number(0.25)});
  if (way > 12) return Number(numbers[c_.Below(is_wild_ ? 11 : 8)]);
  if (way > 9 && !scope_.shared.empty()) {
    Node again = c_.Among(scope_.shared);
    return Keep(again, again->ranges);
  }
  if (way == 0 && !scope_.ranges.empty() && c_.OneIn(3)) return Record();
  return way > 3 && !scope_.carried.empty() ? c_.Among(scope_.carried) : Read();
}

Author::Node Author::Condition(int depth) {
  const char *test = c_.Among(kTests);
  if (c_.OneIn(3)) return Apply(test, {ValueOf(By(Expression::kWrap, Anywhere(), 3)), Number(1)});
  return Apply(test, {Real(depth), Real(0)});
}

Author::Node Author::IntoDomain(Operation::Domain domain, Node x) {
  if (domain == Operation::kAny) return x;
  if (domain == Operation::kUnit) return Apply("mul", {Apply("sin", {x}), Number(0.875)});
  if (domain == Operation::kSmall) return Apply("clamp", {x, Number(-3), Number(2.5)});
  Node size = c_.OneIn(2) ? Apply("min", {Apply("square", {x}), Number(9)}) : Apply("abs", {x});
  return Apply("add", {size, Number(domain == Operation::kAboveOne ? 1.25 : 0.375)});
}

// An operand is moved into the domain, or a select discards the result outside it, or neither.
Author::Node Author::Intrinsic(int depth) {
  const Operation &operation = c_.Among(Operations());
  int64_t way = c_.Below(is_wild_ ? 8 : 4);
  Expressions x = {Real(depth)};
  while (Count(x) < operation.operands) x.push_back(Real(depth / 2));
  if (&operation == &Named("pow")) x[1] = IntoDomain(Operation::kSmall, x[1]);
  if (way > 3) return Apply(operation.name, x);
  Node &limited = x[operation.domain == Operation::kDivisor];
  if (way < 3 || operation.domain == Operation::kAny) {
    limited = IntoDomain(operation.domain, limited);
    return Apply(operation.name, x);
  }
  bool is_bounded = operation.domain == Operation::kUnit || operation.domain == Operation::kSmall;
  Keep(limited, limited->ranges);
  Node inside = is_bounded ? Apply("less", {Apply("abs", {limited}), Number(0.95)})
                           : Apply("greater", {limited, Number(1.05)});
  return Apply("select", {inside, Apply(operation.name, x), Real(0)});
}

// An arm that reads out of range where it is not taken.
Author::Node Author::Guarded(int depth) {
  int array = ReadableArray();
  if (array < 0 || program_.arrays[array].extents.empty()) return Read();
  Scope outer = scope_;
  scope_.guarded_limit = c_.Among(program_.arrays[array].extents);
  scope_.guarded = Anywhere();
  if (scope_.guarded->ranges == 0) scope_.guarded = nullptr;  // such a read fails at once
  Node at = ValueOf(scope_.guarded ? scope_.guarded : Integer(0));
  Node limit = Number(static_cast<double>(scope_.guarded_limit));
  Node arm = Make({Expression::kRead, PlaceIn(array), array});
  if (c_.OneIn(2)) arm = Apply("mul", {arm, Real(depth)});
  scope_ = outer;
  if (c_.OneIn(3)) {
    Node outside =
        Apply("logical_or", {Apply("less", {at, Number(0)}), Apply("less_equal", {limit, at})});
    return Apply("select", {outside, Real(0), arm});
  }
  Node inside =
      Apply("logical_and", {Apply("greater", {at, Number(-1)}), Apply("less", {at, limit})});
  return Apply("select", {inside, arm, Real(0)});
}

const Reducer &Author::AnyReducer(bool may_be_wide) {
  int64_t common = style_ == Style::kCompiled ? 24 : 6;  // the others take many passes
  int64_t way = c_.Below(common + (may_be_wide ? Count(Reducers()) : kNarrowReducers));
  return Reducers()[way < common ? way % 3 / 2 : way - common];
}

// Long products get factors near the identity, and maxima sometimes get terms that tie.
Expressions Author::Terms(const Reducer &reducer, int64_t count, int depth) {
  bool multiplies = reducer.kind == Reducer::kProduct || reducer.kind == Reducer::kBilinear;
  Expressions terms;
  for (int k = 0; k < reducer.width(); k++) {
    Node term = Real(reducer.width() > 1 ? depth / 2 : depth);
    if (multiplies && count > 8) {
      term = Apply("mul", {Apply("atan", {term}), Number(std::ldexp(1, -std::ilogb(count)))});
      term = Apply("add", {term, Number(reducer.library->identity[k])});
    } else if (reducer.kind == Reducer::kLastNonzero) {
      term = Apply("select", {Condition(0), IntoDomain(Operation::kPositive, term), Number(0)});
    } else if (reducer.selects() && c_.OneIn(4)) {
      Keep(term, term->ranges);
      term = Apply("replace_value", {term, Apply("floor", {Apply("add", {term, Number(0.13)})})});
    }
    terms.push_back(term);
  }
  return terms;
}

// A fold, a location, or a reduction of a few expressions, with its values made into one.
Author::Node Author::Nested(int depth) {
  const Kind kinds[] = {Expression::kFold, Expression::kFold, Expression::kFold, Expression::kList,
                        Expression::kLocate};
  Expression fold = {c_.Among(kinds)};
  if (scope_.ranges.size() > 3 || statement_.ranges.size() + 4 > kMostRanges)
    fold.kind = Expression::kList;
  bool locates = fold.kind == Expression::kLocate;
  fold.reducer = locates ? &Reducers()[Reducer::kMax + c_.Below(2)] : &AnyReducer(true);
  Scope outer = scope_;
  if (fold.kind != Expression::kList) {
    if (!scope_.carried.empty() && scope_.carried.back()->kind == Expression::kPrevious)
      scope_.carried = scope_.shared = {};
    fold.bound.push_back(OpenRange());
    if (c_.OneIn(6)) fold.bound.push_back(OpenRange());
  }
  for (int64_t k = fold.bound.empty() ? 2 + c_.Below(3) : 1; k > 0; k--)
    for (Node term : Terms(*fold.reducer, Points(fold.bound), fold.bound.empty() ? 0 : depth))
      fold.operands.push_back(term);
  if (locates) fold.operands.push_back(Real(depth / 2));
  if (locates) fold.operands.push_back(ValueOf(statement_.ranges[fold.bound[0]].index));
  scope_ = outer;

  Node made = Make(fold);
  Node value = Make({Expression::kPart, {Keep(made, made->ranges)}, 0});
  for (int k = 1; k < (locates ? 3 : fold.reducer->width()); k++)
    value = Apply(k == 1 ? "mul" : "sub", {value, Make({Expression::kPart, {made}, k})});
  return is_wild_ || fold.bound.empty() ? value : Apply("atan", {value});
}

Author::Node Author::Real(int depth) {
  return c_.Part('e', [&] {
    int64_t way = c_.Below(depth == 0 ? 1 : style_ == Style::kCompiled ? 81 : 88);
    if (way < (style_ == Style::kCompiled ? 1 : 10)) return Leaf();
    Node made = nullptr;
    if (way < 38) {
      made = Apply(Operations()[way % 3].name, {Real(depth - 1), Real(depth * 2 / 3)});
    } else if (way < 70) {
      made = Intrinsic(depth - 1);
    } else if (way < 75) {
      made = Apply("select", {Condition(depth / 3), Real(depth - 1), Real(depth / 2)});
    } else {
      made = way < 80 ? Guarded(depth - 1) : Nested(depth - 1);
    }
    return scope_.shared.emplace_back(made);
  });
}
// NOLINTEND(misc-no-recursion)

// A long recurrence must not amplify errors.
void Author::AddRecurrence(int number, int range) {
  int width = 1 + static_cast<int>(c_.Below(3));
  Expression recurrence = {
      Expression::kRecurrence, {}, number, c_.OneIn(2) ? AD_DIRECTION_DOWN : AD_DIRECTION_UP};
  recurrence.bound = {range};
  Scope outer = scope_;
  scope_.ranges.pop_back();
  scope_.shared = scope_.carried = {};
  for (int k = 0; k < width; k++) recurrence.operands.push_back(Real(1));

  scope_ = outer;
  Expressions previous;
  for (int k = 0; k < width; k++) {
    Expression carried = {Expression::kPrevious, {}, k, number};
    carried.ranges = statement_.ranges[range].index->ranges;
    for (Node initial : recurrence.operands) carried.ranges |= initial->ranges;
    previous.push_back(Make(carried));
  }
  bool is_short = statement_.ranges[range].longest <= 5;
  for (int k = 0; k < width; k++) {
    const char *const joins[] = {"add", "sub", "max"};
    Node from = c_.Among(previous);
    if (c_.OneIn(2)) from = Apply("mul", {Apply("tanh", {from}), Apply("sin", {Real(1)})});
    if (is_short) scope_.carried = previous;
    const char *join = c_.Among(joins);
    recurrence.operands.push_back(Apply(join, {from, Real(2)}));
  }
  scope_ = outer;
  Node made = Make(recurrence);
  Keep(made, made->ranges & ~(1U << range));
  for (int k = 0; k < width; k++) scope_.carried.push_back(Make({Expression::kPart, {made}, k}));
}

}  // namespace random_programs
