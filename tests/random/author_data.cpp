// The author's sizes, arrays, ranges and indices.
#include <cmath>
#include <utility>

#include "random/author.hpp"

namespace random_programs {
namespace {

enum Data { kHalves, kPositive, kSigned, kFewValues, kSpread, kSpoiled };

double Datum(Stream &stream, int64_t data, int64_t size) {
  const double specials[] = {NAN, HUGE_VAL, -HUGE_VAL, -0.0};
  if (data == kPositive) return stream.Between(0.5, 1.5);
  if (data == kSigned) return stream.Between(-2, 2);
  if (data == kFewValues) return 0.7 * static_cast<double>(stream.Below(3)) - 0.4;
  if (data == kSpread) return std::sinh(stream.Between(-8, 8));
  if (data == kSpoiled && stream.Below(size / 2 + 2) == 0) return specials[stream.Below(4)];
  return static_cast<double>(stream.Below(9) - 4) / 2;
}

}  // namespace

// Vectors, blocks and tiles are powers of two, so most extents lie beside one.
int64_t Author::Extent(int64_t room) {
  int64_t way = c_.Below(32), number = c_.Below(room);
  if (way == 31) return 0;
  if (way < 6) return 1 + number;
  if (way < 12) return 1 + number % 5;
  if (way < 20 && side_ <= room) return side_;
  int64_t power = 1;
  while (power <= number && 2 * power <= room) power *= 2;
  return std::max<int64_t>((power >> way % 4 / 3 * 3) + way % 3 - 1, 1);
}

int Author::NewResult(Integers extents) {
  int64_t size = 1;
  for (int64_t extent : extents) size *= extent;
  program_.arrays.push_back({std::move(extents)});
  program_.arrays.back().values.resize(size);
  return Count(program_.arrays) - 1;
}

int Author::NewInput(Integers extents) {
  return c_.Part('a', [&] {
    Array &array = program_.arrays[NewResult(std::move(extents))];
    const Array::Origin origins[] = {Array::kInput, Array::kScalars,  Array::kBorrowed,
                                     Array::kInput, Array::kBorrowed, Array::kConstant};
    array.origin = c_.Among(origins);
    array.layout = static_cast<Array::Layout>(std::max<int64_t>(c_.Below(10) - 6, 0));
    int64_t data = c_.Below(is_wild_ ? kSpoiled + 1 : kSpread);
    Stream stream(c_.Below(1000) * 100 + program_.arrays.size());
    for (double &value : array.values) {
      value = Datum(stream, data, Count(array.values));
      array.tangents.push_back(static_cast<double>(stream.Below(33) - 16) / 16);
    }
    return Count(program_.arrays) - 1;
  });
}

// An output's seeds are all 1, or mixed, or mostly 0, or all 0.
void Author::MarkWritten(int number) {
  Array &array = program_.arrays[number];
  int64_t way = c_.Below(8);
  Stream stream(number);
  array.is_written = true;
  array.seeds.assign(array.values.size(), way == 0);
  for (double &seed : array.seeds)
    if (way > 0 && way < 7 && (way < 6 || stream.Below(4) == 0))
      seed = static_cast<double>(stream.Below(17) - 6) / 8;
}

Author::Node Author::Lookup(const Range &range, int64_t limit) {
  int64_t way = c_.Below(4), size = std::max<int64_t>(range.high - range.low, 1);
  Stream stream(c_.Below(100));
  Integers &map = program_.maps.emplace_back();
  for (int64_t k = 0; k < size; k++) {
    int64_t band = (k * limit / size + stream.Below(5)) % limit;
    map.push_back(way == 0 ? band : way == 1 && k % 4 ? limit / 2 : stream.Below(limit));
  }
  Node index = range.low ? By(Expression::kShift, range.index, -range.low) : range.index;
  return Make({Expression::kLookup, {index}, Count(program_.maps) - 1});
}

// Rows with bounds of any kind, or of one length, or that follow each other as in a sparse matrix.
Range Author::RaggedRange(int64_t longest) {
  int64_t way = c_.Below(4);
  const Range row = statement_.ranges[c_.Among(scope_.ranges)];
  if (way < 2) {
    Node begin = way == 0 ? Integer(0) : Within(longest / 2 + 1, false);
    return {nullptr, begin, Within(longest + 1, false), 0, longest, longest, true};
  }
  if (way == 2) {
    Node begin = Within(3 * longest + 1, false), length = Within(longest + 1, false);
    return {nullptr, begin, Make({Expression::kPlus, {begin, length}}), 0, 4 * longest,
            longest, true};
  }
  Stream stream(c_.Below(100));
  Integers &offsets = program_.maps.emplace_back(1, 0);
  for (int64_t k = row.low; k < row.high; k++)
    offsets.push_back(offsets.back() + stream.Below(longest + 1));
  auto offset = [&](int64_t next) {
    Node index = By(Expression::kShift, row.index, next - row.low);
    return Make({Expression::kLookup, {index}, Count(program_.maps) - 1});
  };
  return {nullptr, offset(0), offset(1), 0, offsets.back(), longest, true};
}

int Author::OpenRange(bool fills_the_room) {
  return c_.Part('r', [&] {
    int64_t extent = Extent(std::max<int64_t>(scope_.room, 3));
    if (fills_the_room) extent = scope_.room - extent / 16;
    int64_t low = std::max<int64_t>(c_.Below(12) - 9, 0);
    low = low == 2 ? -3 : low;
    scope_.room /= std::max<int64_t>(extent, 1);
    Range range = {nullptr, Integer(low), Integer(low + extent), low, low + extent, extent, false};
    if (c_.OneIn(3) && !scope_.ranges.empty()) range = RaggedRange(extent);
    int number = Count(statement_.ranges);
    Expression index = {Expression::kRange, {}, number};
    index.ranges = 1U << number | range.begin->ranges | range.end->ranges;
    range.index = Make(index);
    statement_.ranges.push_back(range);
    scope_.ranges.push_back(number);
    return number;
  });
}

int64_t Author::Points(const RangeList &ranges) const {
  int64_t points = 1;
  for (int range : ranges) points *= statement_.ranges[range].longest;
  return points;
}

Author::Node Author::Anywhere() {
  return c_.Part('n', [&] {
    int64_t way = c_.Below(10), small = c_.Below(5);
    if (scope_.ranges.empty()) return Integer(small - 1);
    Node i = statement_.ranges[c_.Among(scope_.ranges)].index;
    Node j = statement_.ranges[c_.Among(scope_.ranges)].index;
    if (way < 5) return By(Expression::kShift, i, small % 2 ? (small + 1) / 2 : -small / 2);
    if (way == 5) return Make({small % 2 ? Expression::kPlus : Expression::kMinus, {i, j}});
    if (way == 6) return Make({Expression::kMinus, {Integer(side_ - small), i}});
    if (way == 7) return By(Expression::kDivide, By(Expression::kShift, i, -1), 2 + small);
    if (way == 8 && small == 0) return Make({Expression::kTimes, {i, j}});
    return Make({Expression::kPlus, {Make({Expression::kTimes, {i, Integer(small + 1)}}), j}});
  });
}

// NOLINTBEGIN(misc-no-recursion): an index may hold a read, whose indices may again
Author::Node Author::Within(int64_t extent, bool may_use_values) {
  return c_.Part('i', [&] {
    int64_t way = c_.Below(may_use_values ? 32 : 30), number = c_.Below(extent);
    if (scope_.ranges.empty() || way == 29) return Integer(number);
    const Range range = statement_.ranges[c_.Among(scope_.ranges)];
    int64_t slack = extent - (range.high - range.low);
    if (way < 14 && slack >= 0) {
      int64_t shift = (way < 7 ? 0 : number % (slack + 1)) - range.low;
      return shift ? By(Expression::kShift, range.index, shift) : range.index;
    }
    if (way < 16 && range.longest <= extent) /* in range only where the ragged range is live */
      return Make({Expression::kMinus, {range.index, range.begin}});
    if (way < 21) return By(Expression::kWrap, Anywhere(), extent);
    if (way < 26) return Lookup(range, extent);
    Node index = nullptr;
    if (way < 30) {
      index = Anywhere();
    } else if (way == 30) {
      index = Make({Expression::kFloor, {Apply("mul", {Read(), Number(2.75)})}});
    } else {
      Node test = Apply("less", {Read(), Number(0.75)});
      index = Make({Expression::kChoose, {test, Anywhere(), Anywhere()}});
    }
    index = Make({Expression::kLesser, {index, Integer(extent - 1)}});
    return Make({Expression::kGreater, {index, Integer(0)}});
  });
}

Expressions Author::PlaceIn(int array) {
  Expressions place;
  for (int64_t extent : Integers(program_.arrays[array].extents)) {
    bool is_guarded = scope_.guarded && scope_.guarded_limit <= extent && !c_.OneIn(3);
    place.push_back(is_guarded ? scope_.guarded : Within(extent));
  }
  return place;
}
// NOLINTEND(misc-no-recursion)

// A new input with a dimension for some of the ranges, and its element at their point.
int Author::FittedInput(Expressions &place) {
  RangeList ranges = scope_.ranges;
  Shuffle(ranges);
  Integers extents;
  int64_t size = 1, halo = c_.OneIn(4) ? 2 : 0;
  for (int number : ranges) {
    const Range &range = statement_.ranges[number];
    int64_t extent = std::max<int64_t>(range.high - range.low + halo, 1);
    if (c_.OneIn(4) || size * extent > 4 * program_.room + 16) continue;
    size *= extents.emplace_back(extent);
    int64_t shift = halo / 2 - range.low;
    place.push_back(shift ? By(Expression::kShift, range.index, shift) : range.index);
  }
  return NewInput(extents);
}

// An array with elements that this statement does not make, or -1.
int Author::ReadableArray() {
  std::vector<int> readable;
  for (int k = 0; k < Count(program_.arrays); k++) {
    bool is_unmade = program_.arrays[k].origin == Array::kResult && !IsFree(k);
    if (!program_.arrays[k].values.empty() && !is_unmade) readable.push_back(k);
  }
  return readable.empty() ? -1 : c_.Among(readable);
}

}  // namespace random_programs
