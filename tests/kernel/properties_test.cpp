// What holds for any kernel: it agrees with the scalar form, and its bits ignore the thread count.
#include <numeric>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"

namespace {

using namespace twin;

class RandomKernels : public OnExecutor {};
class Threads : public OnExecutor {};
class Meshes : public OnExecutor {};
class Layouts : public OnExecutor {};
ON_INTERPRETERS(RandomKernels);
ON_INTERPRETERS(Threads);
ON_EVERY_EXECUTOR(Meshes);
ON_EVERY_EXECUTOR(Layouts);

// Makes a random program of maps, stores, folds and recurrences. Its numbers stay moderate, and it
// compares only indices, so that rounding cannot send the two forms different ways.
// NOLINTBEGIN(misc-no-recursion): expressions are trees of a given depth
class Author {
 public:
  Author(Twin &twin, int64_t most_points) : t_(twin), most_points_(most_points) {}

  void Write() {
    side_ = 1 + t_.Below(t_.Below(2) ? 12 : 200);
    for (int k = 0; k < 4; k++) AddArray();
    parameters_ = {t_.Parameter(0.7), t_.Parameter(1.1), 0.0, 1.0, 0.5};
    for (int64_t k = 1 + t_.Below(3); k > 0; k--) AddStatement();
    for (const Array &array : arrays_) t_.Keep(array);
  }

 private:
  template <class List>
  auto &Pick(List &list) {
    return list[t_.Below(static_cast<int64_t>(list.size()))];
  }

  int64_t Extent(int64_t room) {
    return std::max<int64_t>(
        1, std::min(room, t_.Below(2) ? side_ : 1 + t_.Below(t_.Below(4) ? 9 : room)));
  }

  void AddArray() {
    Integers extents;
    for (int64_t d = t_.Below(3), room = most_points_; d >= 0; d--, room /= extents.back())
      extents.push_back(Extent(room));
    int64_t kind = t_.Below(4);
    arrays_.push_back(kind == 0   ? t_.Constant(extents)
                      : kind == 1 ? t_.Borrowed(extents)
                                  : t_.Input(extents));
  }

  // A range of at most `room_` points, each below `limits_`.
  void OpenRange(bool may_be_ragged) {
    int64_t extent = Extent(room_);
    room_ /= extent;
    if (!may_be_ragged || ranges_.empty() || t_.Below(3)) {
      ranges_.push_back(t_.Range(extent));
    } else if (t_.Below(2)) {
      Index begin = Within(extent);
      ranges_.push_back(t_.Between(begin, Within(extent + 1)));
    } else {
      Index begin = Within(3 * extent);
      ranges_.push_back(t_.Between(begin, begin + Within(extent + 1)));
      extent *= 4;
    }
    limits_.push_back(extent);
  }

  Index Anywhere() {
    Index i = Pick(ranges_);
    switch (t_.Below(6)) {
      case 0:
        return i + Pick(ranges_);
      case 1:
        return Index(t_.Below(side_)) - i;
      case 2:
        return i * t_.Below(4) + Pick(ranges_) / 2;
      default:
        return i + (t_.Below(5) - 2);
    }
  }

  Index Within(int64_t extent) {
    int64_t k = t_.Below(static_cast<int64_t>(ranges_.size())), slack = extent - limits_[k];
    switch (t_.Below(8)) {
      case 0:
        return t_.Below(extent);
      case 1:
        return t_.RandomMap(limits_[k], extent)[ranges_[k]];
      case 2:
        return Greater(Lesser(Anywhere(), extent - 1), 0);
      case 3:
        return Anywhere() % extent;
      default:
        return slack >= 0 ? ranges_[k] + t_.Below(slack + 1) : (ranges_[k] + 1) % extent;
    }
  }

  Indices PlaceIn(const Array &array) {
    Indices place;
    for (int64_t extent : array.extents) place.push_back(Within(extent));
    return place;
  }

  Real Read() {
    const Array &array = Pick(arrays_);
    Indices place = PlaceIn(array);
    if (t_.Below(5)) return array.At(place);
    int64_t d = t_.Below(static_cast<int64_t>(place.size()));
    place[d] = Anywhere();
    return Select(Inside(place[d], array.extents[d]), array.At(place), Pick(parameters_));
  }

  const ad_reducer *Reducer() {
    const ad_reducer *const reducers[] = {AD_SUM, AD_SUM, AD_SUM, AD_LOGSUMEXP, AD_NORM2, AD_MAX};
    return reducers[t_.Below(6)];
  }

  // The terms of a max are rounded, so they tie exactly or not at all, but keep their derivatives.
  Real Term(const ad_reducer *reducer, int depth) {
    Real term = Sin(Expression(depth));
    if (reducer != AD_MAX) return term + 2.0;
    return Apply(ad_floor, term * 3.3 + 0.123) + 8.0 + Apply(ad_fmod, term, 0x1p-60);
  }

  Real NestedFold(int depth) {
    int64_t room = room_;
    OpenRange(true);
    const ad_reducer *reducer = Reducer();
    Real fold = t_.Fold(reducer, Term(reducer, depth), {ranges_.back()});
    ranges_.pop_back(), limits_.pop_back(), room_ = room;
    return Apply(ad_atan, fold);
  }

  Real Expression(int depth) {
    if (depth == 0) return t_.Below(5) ? Read() : t_.Below(3) ? Pick(parameters_) : Fraction();
    if (ranges_.size() < 4 && t_.Below(12) == 0) return NestedFold(depth - 1);
    Real x = Expression(depth - 1), y = Expression(static_cast<int>(t_.Below(depth)));
    switch (t_.Below(7)) {
      case 0:
        return x + y;
      case 1:
        return Apply(ad_neg, x) - y * 0.3;
      case 2:
        return x / (y * y + 1.0);
      case 3:
        return Select(Value(Anywhere() % 3) < 1.0, x, y);
      case 4:
        return Apply(ad_tanh, x) * Apply(ad_neg, y);
      default:
        return Sin(x * y);
    }
  }

  Real Fraction() { return Value(Anywhere() % 5) * 0.25; }

  void AddStores() {
    std::vector<Item> items;
    for (Array &array : arrays_) {
      const ad_reducer *reducer = t_.Below(4) ? AD_SUM : AD_LOGSUMEXP;
      for (int64_t k = t_.Below(4) - 1; k > 0; k--)
        items.push_back({reducer, Term(reducer, 2) * 0.001, &array, PlaceIn(array)});
    }
    items.push_back({AD_SUM, Term(AD_SUM, 2)});
    items.push_back({t_.Below(2) ? AD_MAX : AD_MIN, Term(AD_MAX, 1)});
    t_.Keep(t_.Run(items));
  }

  void AddAssignment() {
    Integers extents;
    Indices place;
    for (size_t d = 0; d < ranges_.size(); d++) {
      extents.push_back(limits_[d] + t_.Below(2));
      place.push_back(t_.Below(2) ? ranges_[d] : (ranges_[d] + 3) % extents[d]);
    }
    arrays_.push_back(t_.Input(extents));
    t_.Run({{nullptr, Expression(3), &arrays_.back(), place}});
  }

  void AddRecurrence() {
    Real initial = Expression(1);
    OpenRange(true);
    Real a = Expression(1), b = Expression(2);
    Reals carried = t_.Recur(ranges_.back(), t_.Below(2) ? AD_DIRECTION_UP : AD_DIRECTION_DOWN,
                             {initial, 1.0}, [&](const Reals &p) {
                               return Reals{Sin(a) * p[1] * 0.5 + b, Sin(p[0]) * 0.5};
                             });
    t_.Keep(t_.Sum(carried[0] * carried[1], ranges_));
  }

  void AddStatement() {
    int64_t kind = t_.Below(6);
    ranges_.clear(), limits_.clear(), room_ = most_points_;
    for (int64_t d = t_.Below(kind == 0 ? 2 : 3); d >= 0; d--) OpenRange(kind != 1);
    if (kind == 0) return AddRecurrence();
    if (kind == 1) return arrays_.push_back(t_.Tabulate(Expression(3), ranges_));
    if (kind == 2) return AddAssignment();
    if (kind == 3) return AddStores();
    const ad_reducer *reducer = Reducer();
    t_.Keep(t_.Fold(reducer, Term(reducer, 3), ranges_));
  }

  Twin &t_;
  int64_t most_points_, side_ = 0, room_ = 0;
  std::deque<Array> arrays_;
  Reals parameters_;
  Indices ranges_;
  Integers limits_;
};
// NOLINTEND(misc-no-recursion)

// ADFOLD_TEST_SEEDS multiplies the number of programs, for a longer hunt.
void TryPrograms(const char *executor, int count, int64_t most_points) {
  const char *more = std::getenv("ADFOLD_TEST_SEEDS");
  if (more) count *= static_cast<int>(std::strtol(more, nullptr, 10));
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); seed++) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Compare(executor, [&](Twin &t) {
      t.Seed(seed * most_points);
      Author(t, most_points).Write();
    });
  }
}

TEST_P(RandomKernels, AgreeWithTheScalarForm) { TryPrograms(executor(), 30, 150); }
TEST_P(RandomKernels, AgreeWithTheScalarFormLarge) { TryPrograms(executor(), 100, 900); }
TEST_P(RandomKernels, AgreeWithTheScalarFormOverManyTilesLarge) {
  TryPrograms(executor(), 6, 30000);
}

void ExpectSameBits(const std::string &executor, const Model &model) {
  Numbers alone = Compare(executor.c_str(), model, 1);
  if (executor == "reference") return;  // it has one thread
  for (int threads : {2, 7})
    EXPECT_TRUE(SameBits(alone, Compare(executor.c_str(), model, threads))) << threads;
}

enum class Mesh { kBanded, kShuffled, kStar };

Model Springs(Mesh mesh) {
  return [mesh](Twin &t) {
    const int64_t nodes = 9001, edges = 27011;
    Integers from(edges), to(edges);
    for (int64_t e = 0; e < edges; e++) {
      from[e] = mesh == Mesh::kBanded ? e / 4 : mesh == Mesh::kStar ? 17 : t.Below(nodes);
      to[e] = mesh == Mesh::kShuffled ? t.Below(nodes) : e / 4 + 1 + e % 4 * 30;
    }
    Array x = t.Input({nodes}), force = t.Filled({nodes}, 0);
    Index e = t.Range(edges), a = t.IndexMap(from)[e], b = t.IndexMap(to)[e];
    Real pull = (x[a] - x[b]) * x[b] * t.Parameter(0.3);
    t.Keep(t.Run({{AD_SUM, pull, &force, {a}}, {AD_SUM, 0.0 - pull, &force, {b}}, {AD_SUM, pull}}));
    t.Keep(force);
  };
}

TEST_P(Meshes, ABandedOneGivesTheSameBitsOnAnyThreadCountLarge) {
  ExpectSameBits(GetParam(), Springs(Mesh::kBanded));
}

TEST_P(Meshes, AShuffledOneGivesTheSameBitsOnAnyThreadCountLarge) {
  ExpectSameBits(GetParam(), Springs(Mesh::kShuffled));
}

TEST_P(Meshes, OneNodeOnEveryEdgeGivesTheSameBitsOnAnyThreadCountLarge) {
  ExpectSameBits(GetParam(), Springs(Mesh::kStar));
}

// This row has whole blocks and groups, and ends in part of a vector.
TEST_P(Layouts, ZeroStaysStrongAnywhereInALongRing) {
  Compare(executor(), [](Twin &t) {
    const int64_t n = 703;
    Numbers values(n);
    for (int64_t k = 0; k < n; k++) values[k] = 1 + 0.001 * static_cast<double>(k);
    for (int64_t k : {0, 1, 130, 131, 255, 256, 400, 401, 402, 699, 700, 702}) values[k] = 0;
    Array x = t.Input({n}, values);
    Index i = t.Range(n);
    Real next = x[(i + 1) % n], length = Apply(ad_sqrt, x[i] * x[i] + next * next);
    t.Keep(t.Tabulate(length * x[(i + -2) % n], {i}));
  });
}

TEST_P(Layouts, ShortRaggedRowsKeepTheirTiesAndLeaveTheirPadding) {
  for (int64_t levels : {16, 11})
    Compare(executor(), [levels](Twin &t) {
      const int64_t cells = 300;
      Numbers values(cells * levels);
      for (double &value : values) value = static_cast<double>(1 + t.Below(40));
      Array x = t.Input({cells, levels}, values), sums = t.Filled({cells, levels}, 3);
      Index c = t.Range(cells), other = t.RandomMap(cells, cells)[c];
      Index k = t.Between(t.RandomMap(cells, 6)[c], t.RandomMap(cells, levels + 1)[c]);
      t.Keep(t.Run(
          {{AD_SUM, x.At({c, k}) * x.At({other, k}), &sums, {other, k}}, {AD_MAX, x.At({c, k})}}));
      t.Keep(sums);
    });
}

TEST_P(Layouts, AnInteriorOfAnyWidthKeepsItsTiesAndItsHalo) {
  for (int64_t width : {3, 9, 14, 23})
    Compare(executor(), [width](Twin &t) {
      const int64_t rows = 40;
      Numbers values((rows + 2) * (width + 2));
      for (double &value : values) value = static_cast<double>(1 + t.Below(9));
      Array x = t.Input({rows + 2, width + 2}, values), next = t.Filled({rows + 2, width + 2}, 3);
      Index i = t.Range(rows) + 1, j = t.Range(width) + 1;
      t.Keep(t.Run({{nullptr, x.At({i + -1, j}) * x.At({i, j + 1}), &next, {i, j}},
                    {AD_MAX, x.At({i, j})}}));
      t.Keep(next);
    });
}

TEST_P(Layouts, ManySmallTrianglesGiveTheSameBitsOnAnyThreadCountLarge) {
  ExpectSameBits(GetParam(), [](Twin &t) {
    const int64_t n = 2051, side = 9;
    Array x = t.Borrowed({n, side}, {side + 2, 1}), factor = t.Input({side, side});
    Array y = t.Input({n, side});
    Index i = t.Range(n), r = t.Range(side), c = t.Between(0, r + 1);
    t.Run({{AD_SUM, factor.At({r, c}) * x.At({i, c}), &y, {i, r}}});
    t.Keep(y);
  });
}

TEST_P(Threads, StencilsGiveTheSameBitsLarge) {
  ExpectSameBits(GetParam(), [](Twin &t) {
    const int64_t n = 33001;
    Array x = t.Borrowed({n});
    Index i = t.Range(n);
    Real far = Select(Inside(i + 5000, n), x[i + 5000], 0.0);
    Real stencil = x[(i + -1) % n] * x[(i + 2) % n] + far * x[Index(n - 1) - i];
    t.Keep(t.Fold(AD_LOGSUMEXP, stencil, {i}));
  });
}

TEST_P(Threads, PairsAndTrianglesGiveTheSameBitsLarge) {
  ExpectSameBits(GetParam(), [](Twin &t) {
    Array x = t.Input({211});
    Index i = t.Range(211), j = t.Range(105), below = t.Between(0, i);
    t.Keep(t.Tabulate(t.Sum(x[i] * x[j * 2], {j}), {i}));
    t.Keep(t.Sum(x[i] / x[below], {i, below}));
  });
}

TEST_P(Threads, HistogramsAndColumnsGiveTheSameBitsLarge) {
  ExpectSameBits(GetParam(), [](Twin &t) {
    Array x = t.Input({2101, 10}), bins = t.Filled({7}, 0), rate = t.Input({10});
    Index c = t.Range(2101), k = t.Range(10);
    auto step = [&](const Reals &p) { return Reals{p[0] * rate[k] + x.At({c, k})}; };
    t.Run({{AD_MAX,
            t.Recur(k, AD_DIRECTION_DOWN, {0.0}, step)[0],
            &bins,
            {t.RandomMap(2101, 7)[c]}}});
    t.Keep(bins);
  });
}

}  // namespace
