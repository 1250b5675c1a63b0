// The author's statements.
#include "random/author.hpp"

#include <numeric>
#include <utility>

namespace random_programs {

RangeList Author::RangesIn(RangeSet ranges) const {
  RangeList list;
  for (int k = 0; k < Count(statement_.ranges); k++)
    if (ranges >> k & 1) list.push_back(k);
  return list;
}

bool Author::IsBox(const RangeList &ranges) const {
  return std::none_of(ranges.begin(), ranges.end(),
                      [&](int range) { return statement_.ranges[range].is_ragged; });
}

void Author::Shuffle(RangeList &ranges) {
  if (c_.OneIn(4) && ranges.size() > 1) std::swap(ranges.back(), c_.Among(ranges));
}

// Gives an item a place that has an element for each point of its first ranges, and the extents.
Integers Author::Tabulate(Item &item, size_t rank) {
  Integers extents;
  for (size_t d = 0; d < rank; d++) {
    const Range &range = statement_.ranges[item.ranges[d]];
    item.place.push_back(range.low ? By(Expression::kShift, range.index, -range.low) : range.index);
    extents.push_back(range.longest);
  }
  return extents;
}

void Author::AddMap() {
  Item item = {Item::kMap, 0, nullptr, scope_.ranges, {Real(depth_)}};
  item.array = NewResult(Tabulate(item, item.ranges.size()));
  statement_.items.push_back(item);
}

void Author::AddFold() {
  Item item = {Item::kFold, 0, &AnyReducer(true), scope_.ranges};
  item.terms = Terms(*item.reducer, Points(item.ranges), depth_);
  item.is_variant = c_.OneIn(2) && item.reducer->width() == 1;
  if (item.is_variant) item.ranges = RangesIn(item.terms[0]->ranges);
  size_t kept = 0;
  while (!item.is_variant && kept + 1 < item.ranges.size() && IsBox({item.ranges[kept]}) &&
         c_.OneIn(2))
    kept++;
  Integers extents = Tabulate(item, kept);
  if (item.reducer->width() > 1) extents.push_back(item.reducer->width());
  item.array = NewResult(extents);
  statement_.items.push_back(item);
}

void Author::AddLocation() {
  Item item = {Item::kLocate, 0, &Reducers()[Reducer::kMax + c_.Below(2)], scope_.ranges};
  item.terms = Terms(*item.reducer, Points(item.ranges), depth_ / 2);
  for (int64_t k = c_.Below(3); k > 0; k--) item.terms.push_back(Real(depth_ / 2));
  for (int range : item.ranges)
    item.terms.push_back(ValueOf(By(Expression::kShift, statement_.ranges[range].index, 1)));
  item.is_variant = c_.OneIn(2);
  item.array = NewResult({Count(item.terms)});
  statement_.items.push_back(item);
}

void Author::AddScan() {
  Item item = {Item::kScan, 0, &AnyReducer(true), scope_.ranges};
  item.terms = Terms(*item.reducer, Points(item.ranges), depth_ / 2);
  item.is_variant = c_.OneIn(2);
  item.array = NewResult({Points(item.ranges) * item.reducer->width()});
  statement_.items.push_back(item);
}

// True unless an item of this statement writes the array.
bool Author::IsFree(int array) const {
  return std::none_of(statement_.items.begin(), statement_.items.end(),
                      [&](const Item &item) { return item.array == array; });
}

void Author::AddStore(int array, const Reducer *reducer, Expressions place) {
  Item item = {Item::kStore, array, reducer, {}, {}, std::move(place)};
  item.terms = reducer ? Terms(*reducer, Points(scope_.ranges), depth_) : Expressions{Real(depth_)};
  RangeSet ranges = item.terms[0]->ranges;
  for (Node index : item.place) ranges |= index->ranges;
  item.ranges = RangesIn(ranges);
  statement_.items.push_back(item);
}

// One or two stores, whose indices are one-to-one, into an old array if one is large enough.
void Author::AddAssignments() {
  int64_t stores = 1 + (c_.OneIn(4) && !scope_.ranges.empty());
  Integers extents;
  Expressions place;
  for (int number : scope_.ranges) {
    const Range &range = statement_.ranges[number];
    int64_t way = c_.Below(5), extent = std::max<int64_t>(range.longest, 1);
    Node index = Make({Expression::kMinus, {range.index, range.begin}});
    if (way == 1) index = By(Expression::kWrap, By(Expression::kShift, index, 3), extent);
    if (way == 2) index = Make({Expression::kMinus, {Integer(extent - 1), index}});
    if (way == 3) index = By(Expression::kShift, index, 1), extent += 2;
    if (way == 4 && !place.empty()) {
      Node row = Make({Expression::kTimes, {place.back(), Integer(extent)}});
      place.back() = Make({Expression::kPlus, {row, index}});
      extents.back() *= extent;
    } else {
      place.push_back(index), extents.push_back(extent);
    }
  }
  if (stores == 2) {
    place.back() = Make({Expression::kTimes, {place.back(), Integer(2)}});
    extents.back() *= 2;
  }
  int array = ReadableArray();
  bool fits = array >= 0 && IsFree(array) && program_.arrays[array].extents.size() == place.size();
  for (size_t d = 0; d < place.size() && fits; d++)
    fits = program_.arrays[array].extents[d] >= extents[d];
  if (!fits) array = NewInput(extents);
  AddStore(array, nullptr, place);
  if (stores == 1) return;
  place.back() = By(Expression::kShift, place.back(), 1);
  AddStore(array, nullptr, place);
}

// Several stores with one reducer. Those after the first may lose a range.
void Author::AddScatters() {
  const Reducer &reducer = AnyReducer(false);
  int array = c_.OneIn(2) ? -1 : ReadableArray();
  if (array < 0 || !IsFree(array)) {
    Integers extents(std::min<int64_t>(c_.Below(6), 1) + c_.OneIn(5));
    for (int64_t &extent : extents)
      extent = std::max<int64_t>(Extent(extents.size() == 1 ? program_.room : 4), 1);
    array = NewInput(extents);
  }
  c_.Several('s', 3, [&] {
    AddStore(array, &reducer, PlaceIn(array));
    if (c_.OneIn(3) && !scope_.ranges.empty()) {
      scope_.ranges.pop_back();
      scope_.shared = scope_.carried = {};
    }
  });
}

void Author::AddItem() {
  Scope whole = scope_;
  bool is_whole = !c_.OneIn(4) || scope_.ranges.size() < 2;
  if (!is_whole) {
    scope_.ranges = RangesIn(statement_.ranges[c_.Among(whole.ranges)].index->ranges);
    scope_.shared = scope_.carried = {};
  }
  if (IsBox(scope_.ranges) && statement_.recurring_range < 0) Shuffle(scope_.ranges);
  int64_t way = c_.Below(16);
  bool is_box = IsBox(scope_.ranges), has_ranges = !scope_.ranges.empty();
  if (way < 3 && is_box && has_ranges)
    AddMap();
  else if (way == 3 && is_box && has_ranges)
    AddScan();
  else if (way < 8 && has_ranges)
    AddFold();
  else if (way < 9 && has_ranges)
    AddLocation();
  else if (way < 12)
    AddAssignments();
  else
    AddScatters();
  MarkWritten(statement_.items.back().array);
  if (is_whole && scope_.ranges.size() == whole.ranges.size()) whole.shared = scope_.shared;
  scope_ = whole;
}

void Author::AddStatement() {
  statement_ = {}, scope_ = {}, slots_ = 0;
  scope_.room = program_.room;
  const Form forms[] = {Form::kKernel, Form::kScalar, Form::kLoop, Form::kKernel};
  statement_.form = c_.Among(forms);
  statement_.releases = c_.OneIn(3);
  bool has_ranges = !c_.OneIn(24);
  if (c_.OneIn(4) && style_ != Style::kTiled)
    scope_.room = std::max<int64_t>(scope_.room / 8, 2);  // leaves some for folds
  if (has_ranges) c_.Several('R', program_.room > 8192 ? 2 : 3, [&] { OpenRange(); });
  if (program_.room > 8192 && scope_.room > 1) OpenRange(true);
  scope_.room = program_.room;  // an empty range makes no room, since an item may leave it out
  for (const Range &range : statement_.ranges) scope_.room /= std::max<int64_t>(range.longest, 1);
  bool recurs = c_.OneIn(7) && has_ranges;
  if (recurs) statement_.recurring_range = scope_.ranges.back();
  for (int k = 0, count = recurs ? 1 + c_.OneIn(3) : 0; k < count; k++)
    c_.Part('c', [&] { return AddRecurrence(k, scope_.ranges.back()), 0; });
  c_.Several('I', 2, [&] { AddItem(); });
  program_.statements.push_back(std::move(statement_));
}

// One long expression over whole vectors: the most emitted code for the fewest compilations.
void Author::AddDenseStatement() {
  scope_.room = program_.room;
  OpenRange(true);
  Node sum = Real(0);
  c_.Several('t', 6, [&] { sum = Apply("sub", {Apply("mul", {Real(3), Guarded(0)}), sum}); });
  Node place = ValueOf(statement_.ranges[0].index);
  for (const char *test : kTests) sum = Apply("sub", {Apply(test, {place, Number(1)}), sum});
  Item item = {Item::kMap, 0, nullptr, scope_.ranges, {sum}};
  item.array = NewResult(Tabulate(item, 1));
  MarkWritten(item.array);
  statement_.items.push_back(item);
  program_.statements.push_back(std::move(statement_));
}

// The element of a chained array at the statement's point.
Expressions Author::OwnPlace() {
  Item item = {Item::kMap, 0, nullptr, RangeList(program_.arrays[chained_[0]].extents.size())};
  std::iota(item.ranges.begin(), item.ranges.end(), 0);
  Tabulate(item, item.ranges.size());
  return item.place;
}

void Author::AddLink(const Integers &extents, int64_t low) {
  statement_ = {}, scope_ = {}, slots_ = 0;
  statement_.form = Form::kKernel;
  statement_.releases = c_.OneIn(2);
  for (int64_t extent : extents) {
    Expression index = {Expression::kRange, {}, Count(statement_.ranges)};
    index.ranges = 1U << index.which;
    scope_.ranges.push_back(index.which);
    statement_.ranges.push_back(
        {Make(index), Integer(low), Integer(low + extent), low, low + extent, extent, false});
  }
  int64_t way = c_.Below(7);
  if (way < 2)
    AddMap();
  else if (way < 5)
    AddStore(c_.Among(chained_), way == 2 ? nullptr : &Reducers()[Reducer::kSum], OwnPlace());
  else
    way == 5 ? AddFold() : AddLocation();
  int written = statement_.items.back().array;
  MarkWritten(written);
  if (way < 5) chained_.push_back(written);
  program_.statements.push_back(std::move(statement_));
}

// Statements over one box, which mostly read what the last wrote at the same point, and so fuse.
void Author::AddChain() {
  Integers extents = {side_};
  if (c_.OneIn(3)) extents.push_back(Extent(std::max<int64_t>(program_.room / side_, 2)) + 1);
  int64_t low = c_.Below(2);
  chained_ = {NewInput(extents)};
  chained_.push_back(NewInput(extents));
  depth_ = std::min(depth_, 2);
  c_.Several('L', 5, [&] { AddLink(extents, low); });
}

Program Author::Write() {
  bool is_compiled = style_ == Style::kCompiled;
  if (is_compiled && c_.OneIn(2)) {
    program_.room = side_ = 150;
    AddDenseStatement();
    return std::move(program_);
  }
  // Large programs are as rare as they are slow.
  const int64_t rooms[] = {5, 18, 70, 600, 4200}, ranks[] = {4000, 8800, 9800, 9975};
  const int64_t compiled_rooms[] = {9, 40, 140, 600, 1100, 2100, 9000, 17000};
  const int64_t tiled_rooms[] = {9000, 17000, 17000, 34000};
  program_.room = is_compiled ? c_.Among(compiled_rooms)
                  : style_ == Style::kTiled
                      ? c_.Among(tiled_rooms)
                      : rooms[std::upper_bound(ranks, std::end(ranks), c_.Below(10000)) - ranks];
  side_ = std::max<int64_t>(Extent(program_.room), 1);
  is_wild_ = c_.OneIn(6);
  depth_ = (is_compiled ? 3 : 0) + static_cast<int>(c_.Below(program_.room > 1000 ? 3 : 4));
  if (c_.OneIn(is_compiled ? 8 : 24)) program_.steps = 2 + static_cast<int>(c_.Below(5));
  program_.cost_seed = program_.steps > 1 ? 0.75 : 0;
  if (c_.OneIn(6))
    AddChain();
  else
    c_.Several('S', c_.OneIn(3) ? (style_ == Style::kAny ? 3 : 2) : 1, [&] { AddStatement(); });
  return std::move(program_);
}

Program Write(Choices &choices, Style style) { return Author(choices, style).Write(); }

}  // namespace random_programs
