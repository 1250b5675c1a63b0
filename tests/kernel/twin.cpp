// The two forms of each thing that a model can do.
#define AD_NO_INLINE
#include "kernel/twin.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

namespace twin {
namespace {

constexpr double kUntouched = -777;
using Scalars = std::vector<ad_real>;

Index MakeIndex(ad_index index, uint64_t ranges, std::function<int64_t(Where &)> at) {
  Index made;
  made.index = index;
  made.ranges = ranges;
  *made.at = std::move(at);
  return made;
}

// What depends on no range is computed once.
Real MakeReal(ad_real node, uint64_t ranges, std::function<ad_real(Where &)> at) {
  Real made;
  made.node = node;
  made.ranges = ranges;
  if (ranges == 0) {
    Where nowhere = {};
    at = [scalar = at(nowhere)](Where &) { return scalar; };
  }
  *made.at = std::move(at);
  return made;
}

Real Closed(ad_real node, ad_real scalar) {
  return MakeReal(node, 0, [scalar](Where &) { return scalar; });
}

template <class T>
uint64_t RangesOf(const std::vector<T> &list) {
  uint64_t ranges = 0;
  for (const T &item : list) ranges |= item.ranges;
  return ranges;
}

std::vector<ad_index> Handles(const Indices &indices) {
  std::vector<ad_index> handles;
  for (const Index &i : indices) handles.push_back(i.index);
  return handles;
}

Scalars Nodes(const Reals &reals) {
  Scalars nodes;
  for (const Real &x : reals) nodes.push_back(x.node);
  return nodes;
}

template <class T>
int Count(const std::vector<T> &list) {
  return static_cast<int>(list.size());
}

ad_shape ShapeOf(const Integers &extents, const Integers &strides = {}) {
  ad_shape shape = {Count(extents), AD_MEMORY_HOST, {}, {}};
  std::copy(extents.begin(), extents.end(), shape.extents);
  std::copy(strides.begin(), strides.end(), shape.strides);
  return shape;
}

int64_t SizeOf(const Integers &extents) {
  int64_t size = 1;
  for (int64_t extent : extents) size *= extent;
  return size;
}

int64_t Position(const Integers &extents, const Indices &indices, Where &where) {
  int64_t position = 0;
  for (size_t d = 0; d < extents.size(); d++) {
    int64_t index = (*indices[d].at)(where);
    if (index < 0 || index >= extents[d]) throw std::out_of_range("the model is out of range");
    position = position * extents[d] + index;
  }
  return position;
}

Integers Key(uint64_t ranges, const Where &where) {
  Integers key;
  for (; ranges; ranges &= ranges - 1) key.push_back(where[__builtin_ctzll(ranges)]);
  return key;
}

Index Combine(ad_index index, const Index &i, const Index &j, int64_t (*f)(int64_t, int64_t)) {
  return MakeIndex(index, i.ranges | j.ranges,
                   [f, i = i.at, j = j.at](Where &w) { return f((*i)(w), (*j)(w)); });
}

int64_t Remainder(int64_t a, int64_t b) { return (a % b + b) % b; }

void ExpectClose(const char *what, const Numbers &actual, const Numbers &expected) {
  for (size_t k = 0; k < actual.size(); k++) {
    if (actual[k] == expected[k] || (std::isnan(actual[k]) && std::isnan(expected[k]))) continue;
    ASSERT_NEAR(actual[k], expected[k], 1e-9 * (1 + std::fmin(std::fabs(expected[k]), 1e300)))
        << what << " " << k << " of " << actual.size();
  }
}

}  // namespace

Index::Index(int64_t constant)
    : index{constant, 0}, at(std::make_shared<std::function<int64_t(Where &)>>([constant](Where &) {
        return constant;
      })) {}

Real::Real(double number)
    : node(ad_constant(number)),
      at(std::make_shared<std::function<ad_real(Where &)>>(
          [number](Where &) { return ad_constant(number); })) {}

Real Array::At(const Indices &indices) const {
  return MakeReal(ad_at_n(handle, Count(indices), Handles(indices).data()), RangesOf(indices),
                  [array = *this, indices](Where &w) {
                    return (*array.elements)[Position(array.extents, indices, w)];
                  });
}

Index Map::At(const Indices &indices) const {
  return MakeIndex(ad_lookup_n(handle, Count(indices), Handles(indices).data()), RangesOf(indices),
                   [map = *this, indices](Where &w) {
                     return (*map.elements)[Position(map.extents, indices, w)];
                   });
}

Index operator+(const Index &i, const Index &j) {
  ad_index sum = j.index.id ? ad_index_add(i.index, j.index) : ad_shift(i.index, j.index.offset);
  return Combine(sum, i, j, [](int64_t a, int64_t b) { return a + b; });
}
Index operator-(const Index &i, const Index &j) {
  return Combine(ad_index_sub(i.index, j.index), i, j, [](int64_t a, int64_t b) { return a - b; });
}
Index operator*(const Index &i, const Index &j) {
  return Combine(ad_index_mul(i.index, j.index), i, j, [](int64_t a, int64_t b) { return a * b; });
}
Index operator/(const Index &i, int64_t divisor) {
  return Combine(ad_index_div(i.index, divisor), i, divisor,
                 [](int64_t a, int64_t b) { return (a - Remainder(a, b)) / b; });
}
Index operator%(const Index &i, int64_t period) {
  return Combine(ad_wrap(i.index, period), i, period, Remainder);
}
Index Lesser(const Index &i, const Index &j) {
  return Combine(ad_index_min(i.index, j.index), i, j,
                 [](int64_t a, int64_t b) { return std::min(a, b); });
}
Index Greater(const Index &i, const Index &j) {
  return Combine(ad_index_max(i.index, j.index), i, j,
                 [](int64_t a, int64_t b) { return std::max(a, b); });
}

Index Choose(const Real &condition, const Index &i, const Index &j) {
  return MakeIndex(ad_index_select(condition.node, i.index, j.index),
                   condition.ranges | i.ranges | j.ranges,
                   [=](Where &w) { return (*(ad_value((*condition.at)(w)) != 0 ? i : j).at)(w); });
}

Index Floor(const Real &x) {
  return MakeIndex(ad_index_floor(x.node), x.ranges, [x](Where &w) {
    return static_cast<int64_t>(std::floor(ad_value((*x.at)(w))));
  });
}

Real Value(const Index &i) {
  return MakeReal(ad_index_value(i.index), i.ranges,
                  [i](Where &w) { return ad_constant(static_cast<double>((*i.at)(w))); });
}

Real Apply(ad_unary f, const Real &x) {
  return MakeReal(f(x.node), x.ranges, [f, x](Where &w) { return f((*x.at)(w)); });
}

Real Apply(ad_binary f, const Real &x, const Real &y) {
  return MakeReal(f(x.node, y.node), x.ranges | y.ranges,
                  [f, x, y](Where &w) { return f((*x.at)(w), (*y.at)(w)); });
}

Real operator+(const Real &x, const Real &y) { return Apply(ad_add, x, y); }
Real operator-(const Real &x, const Real &y) { return Apply(ad_sub, x, y); }
Real operator*(const Real &x, const Real &y) { return Apply(ad_mul, x, y); }
Real operator/(const Real &x, const Real &y) { return Apply(ad_div, x, y); }
Real operator<(const Real &x, const Real &y) { return Apply(ad_less, x, y); }
Real Sin(const Real &x) { return Apply(ad_sin, x); }

Real Select(const Real &condition, const Real &x, const Real &y) {
  return MakeReal(ad_select(condition.node, x.node, y.node), condition.ranges | x.ranges | y.ranges,
                  [=](Where &w) { return (*(ad_value((*condition.at)(w)) != 0 ? x : y).at)(w); });
}

Real Inside(const Index &i, int64_t extent) {
  return Apply(ad_logical_and, Real(-1) < Value(i), Value(i) < static_cast<double>(extent));
}

Twin::Twin(Mode mode, const char *executor, int threads)
    : mode_(mode), kernels_(threads, executor), scalars_(1) {}

ad_real Twin::Scalar(ad_tape *tape, double value, double tangent) const {
  if (mode_ == Mode::kReverse) return (ad_input)(tape, value);
  return mode_ == Mode::kForward ? ad_dual(value, tangent) : ad_constant(value);
}

Real Twin::Parameter(double value) {
  double tangent = Uniform();
  parameters_[0].push_back(Scalar(kernels_, value, tangent));
  parameters_[1].push_back(Scalar(scalars_, value, tangent));
  return Closed(parameters_[0].back(), parameters_[1].back());
}

Array Twin::MakeInput(const Integers &extents, const Integers &strides, Numbers values,
                      bool borrows) {
  Source &source = sources_.emplace_back();
  int64_t size = SizeOf(extents), origin = 1, room = strides.empty() ? size + 2 : 3;
  for (size_t d = 0; d < strides.size(); d++) {
    room += std::abs(strides[d]) * extents[d];
    origin += std::max<int64_t>(-strides[d], 0) * extents[d];
  }
  source.values = source.tangents = source.gradient = Numbers(room, kUntouched);
  for (int64_t k = 0; k < size; k++) {
    int64_t offset = origin + (strides.empty() ? k : 0), rest = k;
    for (size_t d = strides.size(); d-- > 0; rest /= extents[d])
      offset += rest % extents[d] * strides[d];
    source.offsets.push_back(offset);
    source.values[offset] = values.empty() ? Uniform() : values.at(k);
    source.tangents[offset] = Uniform() - 0.75;
    source.scalars.push_back(Scalar(scalars_, source.values[offset], source.tangents[offset]));
  }
  ad_shape shape = ShapeOf(extents, strides);
  double *gradient = mode_ == Mode::kReverse ? &source.gradient[origin] : nullptr;
  ad_array handle =
      mode_ == Mode::kForward
          ? ad_array_dual(kernels_, shape, &source.values[origin], &source.tangents[origin])
          : (borrows ? ad_array_borrow : ad_array_input)(kernels_, shape, &source.values[origin],
                                                         gradient);
  if (!borrows) source.values.assign(room, NAN);
  return {handle, extents, std::make_shared<Scalars>(source.scalars)};
}

Array Twin::Input(const Integers &extents, Numbers values) {
  return MakeInput(extents, {}, std::move(values), false);
}
Array Twin::Borrowed(const Integers &extents, const Integers &strides) {
  return MakeInput(extents, strides, {}, true);
}
Array Twin::Strided(const Integers &extents, const Integers &strides) {
  return MakeInput(extents, strides, {}, false);
}

Array Twin::Constant(const Integers &extents) {
  Numbers values(SizeOf(extents));
  auto elements = std::make_shared<Scalars>();
  for (double &value : values) elements->push_back(ad_constant(value = Uniform()));
  return {ad_array_constant(kernels_, ShapeOf(extents), values.data()), extents, elements};
}

Array Twin::Filled(const Integers &extents, double value) {
  return {ad_array_filled(kernels_, ShapeOf(extents), value), extents,
          std::make_shared<Scalars>(SizeOf(extents), ad_constant(value))};
}

Array Twin::Pack(const Integers &extents, const Reals &scalars) {
  auto elements = std::make_shared<Scalars>();
  Where nowhere = {};
  for (const Real &x : scalars) elements->push_back((*x.at)(nowhere));
  return {ad_array_pack(kernels_, ShapeOf(extents), Nodes(scalars).data()), extents, elements};
}

Reals Twin::Unpack(const Array &array) {
  Scalars nodes(array.elements->size());
  ad_status status = ad_array_unpack(array.handle, nodes.data());
  Reals scalars;
  for (size_t k = 0; k < nodes.size(); k++)
    scalars.push_back(Closed(nodes[k], (*array.elements)[k]));
  EXPECT_STREQ(ad_status_name(status), "AD_OK");
  return scalars;
}

Array Twin::Copy(const Array &array) {
  return {ad_array_copy(array.handle), array.extents, array.elements};
}

Map Twin::IndexMap(const Integers &values, Integers extents, bool wide) {
  if (extents.empty()) extents = {Count(values)};
  std::vector<int32_t> narrow(values.begin(), values.end());
  return {wide ? ad_array_int64(kernels_, ShapeOf(extents), values.data())
               : ad_array_int32(kernels_, ShapeOf(extents), narrow.data()),
          extents, std::make_shared<Integers>(values)};
}

Map Twin::RandomMap(int64_t count, int64_t limit) {
  Integers values(count);
  for (int64_t &value : values) value = Below(limit);
  return IndexMap(values);
}

Index Twin::Between(const Index &begin, const Index &end) {
  int number = Count(ranges_);
  if (number == 64) throw std::length_error("the model has too many ranges");
  Index range = MakeIndex(ad_between(kernels_, begin.index, end.index),
                          begin.ranges | end.ranges | uint64_t{1} << number,
                          [number](Where &w) { return w[number]; });
  range.number = number;
  ranges_.push_back({range, begin, end});
  return range;
}

Indices Twin::RangesIn(uint64_t ranges) const {
  Indices list;
  for (; ranges; ranges &= ranges - 1) list.push_back(ranges_[__builtin_ctzll(ranges)][0]);
  return list;
}

// Nested loops, in the order given, except that a ragged range waits for its bounds.
// NOLINTNEXTLINE(misc-no-recursion): one level for each range
void Twin::Walk(Indices ranges, Where &where, const std::function<void()> &visit) const {
  if (ranges.empty()) return visit();
  uint64_t waiting = 0;
  for (const Index &range : ranges) waiting |= uint64_t{1} << range.number;
  auto outer = ranges.begin();
  while ((outer->ranges & waiting) != uint64_t{1} << outer->number) ++outer;
  int number = outer->number;
  ranges.erase(outer);
  int64_t before = where[number], end = (*ranges_[number][2].at)(where);
  for (int64_t k = (*ranges_[number][1].at)(where); k < end; k++) {
    where[number] = k;
    Walk(ranges, where, visit);
  }
  where[number] = before;
}

Reals Twin::Reduce(const Scalars &nodes, const Reals &terms, const Indices &ranges,
                   const Reduction &reduction) const {
  uint64_t free = RangesOf(terms) | RangesOf(ranges);
  for (const Index &range : ranges) free &= ~(uint64_t{1} << range.number);
  auto known = std::make_shared<std::map<Integers, Scalars>>();
  auto compute = [=](Where &where) {
    auto [place, is_new] = known->try_emplace(Key(free, where));
    if (!is_new) return place->second;
    Scalars listed;
    Walk(ranges, where, [&] {
      for (const Real &term : terms) listed.push_back((*term.at)(where));
    });
    return place->second = reduction(listed);
  };
  Reals results;
  for (size_t k = 0; k < nodes.size(); k++)
    results.push_back(MakeReal(nodes[k], free, [compute, k](Where &w) { return compute(w)[k]; }));
  return results;
}

Real Twin::Fold(const ad_reducer *reducer, const Real &term, const Indices &ranges) {
  return Reduce(
      {ad_fold_n(reducer, term.node, Count(ranges), Handles(ranges).data())}, {term}, ranges,
      [reducer](const Scalars &x) { return Scalars{ad_reduce(reducer, Count(x), x.data())}; })[0];
}

Reals Twin::FoldWide(const ad_reducer *reducer, const Reals &terms, const Indices &ranges) {
  Scalars nodes(terms.size());
  ad_fold_wide_n(reducer, Nodes(terms).data(), nodes.data(), Count(ranges), Handles(ranges).data());
  return Reduce(nodes, terms, ranges, [reducer](const Scalars &x) {
    Scalars result(reducer->width);
    ad_reduce_wide(reducer, Count(x) / reducer->width, x.data(), result.data());
    return result;
  });
}

Reals Twin::Locate(const ad_reducer *reducer, const Reals &terms, const Indices &ranges) {
  Scalars nodes(terms.size());
  int width = Count(terms);
  ad_fold_loc_n(reducer, width, Nodes(terms).data(), nodes.data(), nullptr, Count(ranges),
                Handles(ranges).data());
  return Reduce(nodes, terms, ranges, [reducer, width](const Scalars &x) {
    Scalars winner(width);
    int64_t count = Count(x) / width;
    ad_reduce_loc(reducer, width, count, x.data(), 1, &count, winner.data(), nullptr);
    return winner;
  });
}

Array Twin::Tabulate(const Real &value, const Indices &ranges) {
  Array array = {
      ad_map_n(value.node, Count(ranges), Handles(ranges).data()), {}, std::make_shared<Scalars>()};
  Where where = {};
  for (const Index &range : ranges) {
    const auto &[unused, begin, end] = ranges_[range.number];
    array.extents.push_back(std::max<int64_t>((*end.at)(where) - (*begin.at)(where), 0));
  }
  Walk(ranges, where, [&] { array.elements->push_back((*value.at)(where)); });
  return array;
}

// Stores that share their array and their ranges are the body of one loop.
void Twin::StoreScalars(const std::vector<Item> &items) const {
  auto ranges_of = [](const Item &item) { return item.value.ranges | RangesOf(item.place); };
  std::map<std::pair<Array *, int64_t>, std::pair<const ad_reducer *, Scalars>> hits;
  std::map<std::pair<Array *, uint64_t>, bool> done;
  for (const Item &first : items) {
    if (!first.array || std::exchange(done[{first.array, ranges_of(first)}], true)) continue;
    Where where = {};
    Walk(RangesIn(ranges_of(first)), where, [&] {
      for (const Item &item : items) {
        if (item.array != first.array || ranges_of(item) != ranges_of(first)) continue;
        int64_t position = Position(item.array->extents, item.place, where);
        auto &[reducer, terms] = hits[{item.array, position}];
        if (terms.empty()) terms.push_back((*item.array->elements)[position]);
        terms.push_back((*item.value.at)(where));
        reducer = item.reducer;
      }
    });
  }
  for (const Item &item : items)
    if (item.array) item.array->elements = std::make_shared<Scalars>(*item.array->elements);
  for (const auto &[element, hit] : hits) {
    const auto &[reducer, terms] = hit;
    (*element.first->elements)[element.second] =
        reducer ? ad_reduce(reducer, Count(terms), terms.data()) : terms.back();
  }
}

Reals Twin::Run(const std::vector<Item> &items) {
  ad_kernel kernel = ad_kernel_begin(kernels_);
  Scalars nodes(items.size());
  for (size_t k = 0; k < items.size(); k++) {
    const Item &item = items[k];
    if (item.array)
      ad_store_n(kernel, item.reducer, item.value.node, item.array->handle, Count(item.place),
                 Handles(item.place).data());
    else
      ad_kernel_fold(kernel, item.reducer, item.value.node, &nodes[k]);
  }
  EXPECT_EQ(ad_kernel_run(kernel), AD_OK) << kernels_.Message();
  Reals folds;
  for (size_t k = 0; k < items.size(); k++)
    if (!items[k].array)
      folds.push_back(Reduce({nodes[k]}, {items[k].value}, RangesIn(items[k].value.ranges),
                             [reducer = items[k].reducer](const Scalars &x) {
                               return Scalars{ad_reduce(reducer, Count(x), x.data())};
                             })[0]);
  StoreScalars(items);
  return folds;
}

Reals Twin::Recur(const Index &range, ad_direction direction, const Reals &initial,
                  const std::function<Reals(const Reals &)> &step) {
  auto carried = std::make_shared<Scalars>();
  Reals next;
  std::function<void(const ad_real *, ad_real *)> build = [&](const ad_real *from, ad_real *to) {
    Reals previous;
    for (size_t k = 0; k < initial.size(); k++)
      previous.push_back(
          MakeReal(from[k], range.ranges, [carried, k](Where &) { return (*carried)[k]; }));
    next = step(previous);
    for (size_t k = 0; k < next.size(); k++) to[k] = next[k].node;
  };
  Scalars nodes(initial.size());
  ad_recur(
      range.index, direction, Count(initial), Nodes(initial).data(),
      [](const ad_real *from, ad_real *to, void *f) {
        (*static_cast<decltype(build) *>(f))(from, to);
      },
      nodes.data(), &build);

  uint64_t ranges = range.ranges | RangesOf(initial) | RangesOf(next);
  auto known = std::make_shared<std::map<Integers, Scalars>>();
  auto compute = [=](const Where &here) {
    if (known->count(Key(ranges, here))) return known->at(Key(ranges, here));
    Where where = here;
    Integers column;
    Walk({range}, where, [&] { column.push_back(where[range.number]); });
    if (direction == AD_DIRECTION_DOWN) std::reverse(column.begin(), column.end());
    carried->clear();
    for (const Real &x : initial) carried->push_back((*x.at)(where));
    for (int64_t k : column) {
      where[range.number] = k;
      Scalars after;
      for (const Real &x : next) after.push_back((*x.at)(where));
      (*known)[Key(ranges, where)] = *carried = after;
    }
    return known->at(Key(ranges, here));
  };
  Reals results;
  for (size_t k = 0; k < nodes.size(); k++)
    results.push_back(MakeReal(nodes[k], ranges, [compute, k](Where &w) { return compute(w)[k]; }));
  return results;
}

void Twin::Keep(const Real &result) {
  ASSERT_EQ(result.ranges, 0U) << "a result of the model depends on a range";
  Where nowhere = {};
  results_[0].push_back(result.node);
  results_[1].push_back((*result.at)(nowhere));
}

void Twin::Keep(const Reals &results) {
  for (const Real &result : results) Keep(result);
}

// The kernels are swept twice, the first time with other seeds, which must leave no trace.
void Twin::CompareGradients(Numbers &all) {
  Numbers seeds(results_[0].size(), 1), actual, expected;
  ASSERT_EQ(ad_backward_seeded(kernels_, Count(seeds), results_[0].data(), seeds.data()), AD_OK)
      << kernels_.Message();
  for (double &seed : seeds) seed = Uniform();
  ASSERT_EQ(ad_backward_seeded(kernels_, Count(seeds), results_[0].data(), seeds.data()), AD_OK);
  ASSERT_EQ(ad_backward_seeded(scalars_, Count(seeds), results_[1].data(), seeds.data()), AD_OK);
  for (const Source &source : sources_) {
    Numbers gradient(source.gradient.size(), kUntouched);
    for (size_t k = 0; k < source.offsets.size(); k++)
      gradient[source.offsets[k]] = ad_adjoint(scalars_, source.scalars[k]);
    ExpectClose("in a gradient's buffer, element", source.gradient, gradient);
    all.insert(all.end(), source.gradient.begin(), source.gradient.end());
  }
  for (ad_real x : parameters_[0]) actual.push_back(ad_adjoint(kernels_, x));
  for (ad_real x : parameters_[1]) expected.push_back(ad_adjoint(scalars_, x));
  ExpectClose("adjoint of parameter", actual, expected);
  all.insert(all.end(), actual.begin(), actual.end());
}

Numbers Twin::Finish() {
  EXPECT_EQ(kernels_.Message(), "");
  Numbers values[2], tangents[2];
  for (int form : {0, 1}) {
    for (ad_real x : results_[form]) {
      values[form].push_back(ad_value(x));
      if (mode_ != Mode::kReverse) tangents[form].push_back(ad_tangent(x));
    }
  }
  ExpectClose("result", values[0], values[1]);
  ExpectClose("tangent", tangents[0], tangents[1]);
  Numbers all = values[0];
  all.insert(all.end(), tangents[0].begin(), tangents[0].end());
  if (mode_ == Mode::kReverse) CompareGradients(all);
  return all;
}

Numbers Compare(const char *executor, const Model &model, int threads) {
  const char *const names[] = {"plain", "forward mode", "reverse mode"};
  Numbers all;
  for (Mode mode : kModes) {
    SCOPED_TRACE(names[static_cast<int>(mode)]);
    Twin twin(mode, executor, threads);
    model(twin);
    for (double number : twin.Finish()) all.push_back(number);
    if (testing::Test::HasFailure()) break;
  }
  return all;
}

bool SameBits(const Numbers &a, const Numbers &b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0;
}

}  // namespace twin
