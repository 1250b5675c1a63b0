// The rewrites that large kernels get, forced on small ones and held to the scalar form.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"

namespace {

using namespace twin;

class Rewrites : public testing::Test {
 protected:
  Rewrites() { UseTheBuildsCache(), setenv("ADFOLD_REWRITES", "always", 1); }
  ~Rewrites() override { unsetenv("ADFOLD_REWRITES"); }

  // The explanation of the model's kernels must have the words, or must not.
  static Numbers Check(const std::string &words, bool has_them, const Model &model, int threads = 1,
                       const char *executor = "simd") {
    auto explained = [&](Twin &t) {
      ad_tape_explain(t.tape(), true);
      model(t);
      std::string explanation = ad_tape_explanation(t.tape());
      EXPECT_EQ(explanation.find(words) != std::string::npos, has_them) << explanation;
    };
    return Compare(executor, explained, threads);
  }
};

// Those that a GPU has too.
class SharedRewrites : public Rewrites, public testing::WithParamInterface<std::string> {
 protected:
  static const char *executor() { return GetParam().c_str(); }

  static bool CompilesSlowly() { return GetParam() == "cuda" && !getenv("ADFOLD_TEST_EVERYWHERE"); }

  void SetUp() override {
    if (!ad_tape_executor(Tape(0, executor()))) GTEST_SKIP() << "there is no GPU";
  }

  static Numbers Check(const std::string &words, bool has_them, const Model &model) {
    const std::string name = ad_tape_executor(Tape(0, executor()));
    const size_t at = name.find("sm_");
    const bool lacks_tensor_cores = at != std::string::npos && std::stoi(name.substr(at + 3)) < 80;
    return Rewrites::Check(words, has_them && !lacks_tensor_cores, model, 1, executor());
  }
};

INSTANTIATE_TEST_SUITE_P(, SharedRewrites, testing::Values("simd", "cuda"), ExecutorName);

constexpr const char *kDense = "a matrix product of", *kSparse = "a sparse matrix product";

Model Product(int64_t rows, int64_t depth, int64_t columns) {
  return [=](Twin &t) {
    Index i = t.Range(rows), j = t.Range(columns), k = t.Range(depth);
    Real product = t.Input({rows, depth}).At({i, k}) * t.Input({depth, columns}).At({k, j});
    t.Keep(t.Sum(Sin(t.Sum(product, {k})), {i, j}));
  };
}

TEST_F(Rewrites, AProductOfMatricesHasEveryEdgeOfAPanel) {
  for (int64_t rows : {1, 6, 7})
    for (int64_t columns : {2, 4, 9, 17}) Check(kDense, true, Product(rows, 3, columns));
}

TEST_F(Rewrites, ALargeProductHasTheSameBitsInAnyBlocks) {
  for (const Model &model : {Product(199, 5, 131), Product(13, 1100, 19)})
    EXPECT_TRUE(SameBits(Check(kDense, true, model, 1), Check(kDense, true, model, 3, "auto")));
}

// Each shape of a GPU's tile, with a partial one beside it, and sums that are cut into parts.
TEST_P(SharedRewrites, ALargeProductHasEveryEdgeOfATile) {
  for (const Model &model : {Product(131, 35, 67), Product(7, 300, 133), Product(260, 19, 5),
                             Product(66, 38, 130), Product(6, 300, 34)})
    Check(kDense, true, model);
}

// Each axis goes to a random two or three of the factors and the result, in a random order.
TEST_P(SharedRewrites, RandomContractionsAgreeWithTheScalarForm) {
  for (unsigned seed = 0; seed < (CompilesSlowly() ? 4 : 24); seed++)
    Check(kDense, true, [seed](Twin &t) {
      std::mt19937 random(seed);
      std::vector<std::pair<Index, int64_t>> axes[3];
      Indices folded;
      for (unsigned axis = 0, rank = 3 + random() % 3; axis < rank; axis++) {
        auto extent = static_cast<int64_t>(2 + random() % 3),
             margin = static_cast<int64_t>(random() % 2);
        unsigned lacking = axis < 3 ? axis : random() % 4;
        Index range = t.Between(margin, margin + extent);
        if (lacking == 2) folded.push_back(range);
        for (unsigned k = 0; k < 3; k++)
          if (k != lacking)
            axes[k].emplace_back(k < 2 && random() % 4 == 0 ? extent + margin - range : range,
                                 extent + 2);
      }
      Indices places[3];
      Integers extents[3];
      for (int k = 0; k < 3; k++) {
        std::shuffle(axes[k].begin(), axes[k].end(), random);
        for (const auto &[index, extent] : axes[k])
          places[k].push_back(index), extents[k].push_back(extent);
      }
      Real left = t.Input(extents[0]).At(places[0]), right = t.Input(extents[1]).At(places[1]);
      Array sums = t.Input(extents[2]);
      if (seed % 2 == 0) t.Keep(t.Tabulate(t.Sum(Sin(left) * right, folded), places[2]));
      if (seed % 2 == 1) t.Run({{AD_SUM, left * right, &sums, places[2]}}), t.Keep(sums);
    });
}

TEST_P(SharedRewrites, AProductSharesItsPassWithOtherWork) {
  Check(kDense, true, [](Twin &t) {
    Index i = t.Range(5), j = t.Range(5), k = t.Range(7);
    Array a = t.Borrowed({5, 7}, {1, 6}), gram = t.Filled({5, 5}, 0);
    Real product = a.At({i, k}) * a.At({j, k});
    t.Keep(t.Run({{AD_SUM, product, &gram, {i, j}},
                  {AD_SUM, Sin(product), &gram, {j, i}},
                  {AD_SUM, a.At({j, k}) * product}}));
    t.Keep(gram);
  });
}

TEST_P(SharedRewrites, AZeroAdjointHidesAnInfiniteFactor) {
  Check(kDense, true, [](Twin &t) {
    Index i = t.Range(2), j = t.Range(2), k = t.Range(2);
    Real left = t.Input({2, 2}, {1, 2, INFINITY, 4}).At({i, k});
    Real sum = t.Sum(left * t.Input({2, 2}).At({k, j}), {k});
    t.Keep(t.Sum(Select(Value(i) < 1, sum, 0), {i, j}));
  });
}

TEST_P(SharedRewrites, ATriangularProductIgnoresWhatLiesOutsideIt) {
  for (double last : {0.5, double{INFINITY}})
    Check(kDense, std::isfinite(last), [last](Twin &t) {
      Index i = t.Range(2), row = t.Range(3), c = t.Between(0, row + 1);
      Real factor = t.Input({3, 3}, {1, NAN, NAN, 2, 3, NAN, 4, 5, 6}).At({row, c});
      Real offset = t.Input({2, 3}, {1, 2, 3, 4, 5, last}).At({i, c}) - t.Input({3})[c];
      t.Keep(t.Sum(Select(Value(row) < 2, Sin(t.Sum(offset * factor, {c})), 0), {i, row}));
    });
}

// Constant points less their centres, or plus them, times a full or a triangular matrix for each.
TEST_F(Rewrites, ACentresDerivativeTakesNoProductAsLargeAsTheSum) {
  for (int way = 0; way < 6; way++) {
    Model model = [way](Twin &t) {
      Index i = t.Range(7), k = t.Range(2), row = t.Range(3);
      Index c = way % 2 ? t.Between(0, row + 1) : t.Range(3);
      Real point = t.Constant({7, 3}).At({i, c}), centre = Sin(t.Input({2, 3}).At({k, c}));
      Real offset = way < 2 ? point - centre : way < 4 ? centre - point : centre + point;
      Real whitened = t.Sum(t.Input({2, 3, 3}).At({k, row, c}) * offset, {c});
      t.Keep(t.Sum(Sin(whitened), {i, k, row})), t.Keep(t.Tabulate(whitened, {i, k, row}));
    };
    Check(kDense, true, model);
    Twin t(Mode::kReverse, "simd");
    ad_tape_explain(t.tape(), true);
    model(t), t.Finish();
    // Only the value, and the matrices' adjoint in each of two sweeps, run over the 7 points.
    std::istringstream lines(ad_tape_explanation(t.tape()));
    int products = 0;
    for (std::string line; std::getline(lines, line);)
      products += line.find(kDense) != std::string::npos && line.find('7') != std::string::npos;
    EXPECT_EQ(products, 3);
  }
}

TEST_F(Rewrites, AnArrayThatIsAssignedAWholeFoldTakesItWithoutACopy) {
  Check("ad_kernel_run", false, [](Twin &t) {
    Index i = t.Range(4), j = t.Range(40);
    Array a = t.Input({4, 40}), x = t.Input({4}), first = Twin::Copy(x);
    for (int round = 0; round < 2; round++)
      t.Run({{nullptr, t.Sum(Sin(a.At({i, j}) * x[(j + i) % 4]), {j}), &x, {i}}});
    t.Keep(x), t.Keep(first);
  });
}

TEST_F(Rewrites, AStaleFoldIsNotTakenAsAnArray) {
  for (bool maps : {false, true}) {
    Tape tape(1, "simd");
    ad_index i = ad_range(tape, 0, 30), j = ad_range(tape, 0, 30);
    ad_array a = ad_array_filled(tape, ad_shape(30, 30), 1),
             y = ad_array_filled(tape, ad_shape(30), 0);
    ad_real sums = ad_fold(AD_SUM, ad_at(a, i, j), j);
    for (int k = 0; k < 2000; k++) ad_index_value(i);  // so that the next collection is far off
    ad_array_release(ad_array_copy(y));
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store(kernel, sums, y, i);
    ad_array_release(a);
    EXPECT_EQ(maps ? ad_array_status(ad_map(sums, i)) : ad_kernel_run(kernel), AD_ERROR_STALE);
  }
}

// A CSR matrix with empty rows, times a vector and transposed.
Model SparseProducts(int64_t rows, bool is_wide) {
  return [=](Twin &t) {
    Integers offsets = {0}, columns;
    for (int64_t row = 0; row < rows; row++) {
      for (int64_t k = t.Below(7); k > 0; k--) columns.push_back((row + t.Below(9)) % rows);
      offsets.push_back(static_cast<int64_t>(columns.size()));
    }
    Map starts = t.IndexMap(offsets, {}, is_wide);
    Index row = t.Range(rows), k = t.Between(starts[row], starts[row + 1]);
    Index column = t.IndexMap(columns, {}, is_wide)[k];
    Array entries = t.Input({offsets.back()}), x = t.Input({rows}), y = t.Input({rows});
    t.Keep(t.Tabulate(t.Sum(entries[k] * x[column], {k}), {row}));
    t.Run({{AD_SUM, x[row] * entries[k], &y, {column}}});
    t.Keep(y);
  };
}

TEST_F(Rewrites, SparseProductsAgreeWithTheScalarForm) {
  for (bool is_wide : {false, true}) Check(kSparse, true, SparseProducts(70, is_wide));
}

// Rows with gaps between them, rows that overlap, and a few rows so long that tiles cut them.
TEST_F(Rewrites, SparseRowsNeedNotFollowEachOther) {
  for (int64_t reach : {1, 2, 3})
    Check(kSparse, true, [reach](Twin &t) {
      Integers offsets = {0};
      for (int k = 0; k < 14; k++)
        offsets.push_back(offsets.back() + (reach == 1 ? 600 : t.Below(6)));
      Map starts = t.IndexMap(offsets);
      Index row = t.Range(6), first = reach == 3 ? row * 2 : row;
      Index k = t.Between(starts[first], starts[first + (reach == 2 ? 2 : 1)]);
      Real x = t.Input({5})[t.RandomMap(offsets.back(), 5)[k]];
      t.Keep(t.Tabulate(t.Sum(t.Input({offsets.back()})[k] * x, {k}), {row}));
    });
}

TEST_F(Rewrites, AnIndexMapKnowsItsLongestRow) {
  Check("ad_between", false, SparseProducts(70, false));
}

TEST_F(Rewrites, LargeSparseProductsHaveTheSameBitsOnAnyThreads) {
  Model model = SparseProducts(12000, false);
  EXPECT_TRUE(SameBits(Check(kSparse, true, model, 1), Check(kSparse, true, model, 3)));
}

TEST_F(Rewrites, AnEntryThatTheUserCutsOffIsNoSparseProduct) {
  Check(kSparse, false, [](Twin &t) {
    Map starts = t.IndexMap({0, 9, 18, 27});
    Index row = t.Range(3),
          k = Lesser(starts[row] + t.Between(0, starts[row + 1] - starts[row]), 20);
    Real term = t.Input({27})[k] * t.Input({3})[t.RandomMap(27, 3)[k]];
    Array y = t.Filled({3}, 0);
    t.Run({{AD_SUM, term, &y, {row}}});
    t.Keep(y);
  });
}

// The distance from each of three points in the plane to the nearest of some centres.
Model Nearest(const Numbers &centres) {
  return [=](Twin &t) {
    auto count = static_cast<int64_t>(centres.size() / 2);
    Index i = t.Range(3), c = t.Range(count), d = t.Range(2);
    Real offset =
        t.Input({3, 2}, {0, 0, 4, 1, 2, 7}).At({i, d}) - t.Input({count, 2}, centres).At({c, d});
    t.Keep(t.Tabulate(t.Fold(AD_MIN, t.Sum(offset * offset, {d}), {c}), {i}));
  };
}

TEST_P(SharedRewrites, TheLeastDistanceVisitsNoArrayOfPairs) {
  Check("at 3 x", false, Nearest({1, 0, 3, 3, 2, 5, 9, 9}));
}

TEST_P(SharedRewrites, TiedCentresShareTheDerivative) {
  Compare(executor(), Nearest({1, 0, 0, 1, 4, 2, 1, 0}));
  Compare(executor(), Nearest({1, 0, NAN, 1, 4, 2, NAN, 0}));
}

// A forced heat has three centres. The winners are in the first, the last and between, and then the
// first point's nearest centre has a twin in a later heat.
TEST_F(Rewrites, WinnersAndTiesAreCarriedFromHeatToHeat) {
  Check("at 3 x", false, Nearest({1, 0, 9, 9, 8, 8, 7, 9, 4, 2, 9, 7, 2, 6}));
  Compare("simd", Nearest({1, 0, 9, 9, 8, 8, 7, 9, 4, 2, 9, 7, 0, 1}));
  Check("at 3 x", false, Nearest({5, 0, 0, 5, 8, 8, 1, 1, 4, 2, 9, 7, 2, 6}));
}

TEST_F(Rewrites, TheAdjointOfALongMaxVisitsOnlyItsWinners) {
  Tape tape(1, "simd");
  Numbers x(300), gradient(300), expected(300);
  for (size_t k = 0; k < x.size(); k++) x[k] = static_cast<double>(k * 37 % 101);
  for (auto row = x.begin(); row < x.end(); row += 100)
    expected[std::max_element(row, row + 100) - x.begin()] = 1;
  ad_index i = ad_range(tape, 0, 3), j = ad_range(tape, 0, 4), k = ad_range(tape, 0, 25);
  ad_real term =
      ad_at(ad_array_input(tape, ad_shape(3, 4, 25), x.data(), gradient.data()), i, j, k);
  ad_real sum = ad_fold(AD_SUM, ad_fold(AD_MAX, term, j, k), i);
  ad_tape_explain(tape, true);
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(std::string(ad_tape_explanation(tape)).find("3 x 4 x 25"), std::string::npos);
  EXPECT_EQ(gradient, expected);
}

TEST_F(Rewrites, ANestedLocationVisitsOnlyItsWinnersUnlessTheyTie) {
  for (const bool has_tie : {false, true}) {
    Tape tape(1, "simd");
    Numbers x(60, 9), gradient(60), expected(60);
    x[1] = 2, x[35] = 1, x[50] = has_tie ? 1 : 5;
    expected[1] = 4, expected[35] = 2;
    ad_index i = ad_range(tape, 0, 2), j = ad_range(tape, 0, 30);
    ad_real term = ad_at(ad_array_input(tape, ad_shape(2, 30), x.data(), gradient.data()), i, j);
    ad_real least;
    ad_fold_loc(AD_MIN, 1, &term, &least, nullptr, j);
    ad_real sum = ad_fold(AD_SUM, ad_square(least), i);
    ad_tape_explain(tape, true);
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    EXPECT_EQ(std::string(ad_tape_explanation(tape)).find("2 x 30") != std::string::npos, has_tie);
    EXPECT_EQ(ad_value(sum), 5);
    EXPECT_EQ(gradient, expected);
  }
}

// The distances have too many terms to be unrolled, and that to the last centre is infinite.
TEST_F(Rewrites, TheAdjointOfStoredDistancesSkipsTheLosersRows) {
  constexpr int64_t centres = 17, dimensions = 25;
  const Model model = [&](Twin &t) {
    Index i = t.Range(3), c = t.Range(centres), d = t.Range(dimensions);
    Real offset = t.Input({3, dimensions}).At({i, d}) - t.Input({centres, dimensions}).At({c, d}) +
                  Select(Value(c) < centres - 1, 0, INFINITY);
    t.Keep(t.Tabulate(t.Fold(AD_MIN, t.Sum(offset * offset, {d}), {c}), {i}));
  };
  Twin t(Mode::kReverse, "simd");
  ad_tape_explain(t.tape(), true);
  model(t);
  t.Finish();
  EXPECT_NE(std::string(ad_tape_explanation(t.tape())).find("may be skipped"), std::string::npos);
  EXPECT_TRUE(SameBits(Compare("simd", model, 1), Compare("simd", model, 3)));
}

TEST_P(SharedRewrites, AnEmptyRowHasNoWinner) {
  Compare(executor(), [](Twin &t) {
    Index i = t.Range(4), k = t.Between(0, t.IndexMap({2, 0, 5, 1})[i]);
    Real top = t.Fold(AD_MAX, t.Input({4, 5}).At({i, k}), {k});
    t.Keep(t.Tabulate(top, {i}));
  });
}

// One function of a few neighbours, used at several random offsets. Each axis is periodic or has a
// halo.
Model ShiftedUses(unsigned seed) {
  return [seed](Twin &t) {
    std::mt19937 random(seed);
    const Integers extents = {9, 10};
    const bool wraps[] = {seed % 2 == 0, seed % 4 < 2};
    Indices ranges;
    for (int d = 0; d < 2; d++)
      ranges.push_back(wraps[d] ? t.Range(extents[d]) : t.Between(3, extents[d] - 2));
    auto draw = [&](int most) {
      return Integers{static_cast<int>(random() % most) - 1, static_cast<int>(random() % most) - 1};
    };
    auto place = [&](int d, int64_t shift) {
      return wraps[d] ? (ranges[d] + shift) % extents[d] : ranges[d] + shift;
    };
    Array u = t.Input(extents), depth = t.Input({extents[1]});
    Real speed = t.Parameter(0.7), sum = u.At(ranges);
    Integers a = draw(3), b = draw(3);
    for (int use = 0; use < 3; use++) {
      Integers at = use < 2 ? Integers{use - 1, 0} : draw(3);
      Real left = u.At({place(0, at[0] + a[0]), place(1, at[1] + a[1])});
      Real right = u.At({place(0, at[0] + b[0]), place(1, at[1] + b[1])});
      Real flux = Sin(left * speed + Value(place(0, at[0]))) * right / depth[place(1, at[1])];
      sum = sum + flux * (use + 0.5);
    }
    t.Run({{nullptr, sum, &u, ranges}});
    t.Keep(u);
  };
}

TEST_F(Rewrites, NeighboursShareAFluxAndItKeepsItsBits) {
  for (unsigned seed = 0; seed < 24; seed++) {
    SCOPED_TRACE(seed);
    Compare("simd", ShiftedUses(seed));
    Numbers values[2];
    for (int rewrites : {0, 1}) {
      setenv("ADFOLD_REWRITES", rewrites ? "always" : "never", 1);
      Twin t(Mode::kPlain, "simd");
      ad_tape_explain(t.tape(), true);
      ShiftedUses(seed)(t);
      std::string text = ad_tape_explanation(t.tape());
      EXPECT_EQ(text.find("= sin(") == text.rfind("= sin("), rewrites) << text;
      values[rewrites] = t.Finish();
    }
    EXPECT_TRUE(SameBits(values[0], values[1]));
  }
}

// Two steps of a random stencil in one to three dimensions, each periodic or with margins. A step
// stores into a filled array, a copy, or the array that it reads.
Model RandomStencil(unsigned seed) {
  return [=](Twin &t) {
    std::mt19937 random(seed);
    const unsigned rank = 1 + seed % 3, wraps = seed % 2 == 0 ? seed / 6 : 0;
    auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    Integers extents;
    Indices ranges;
    for (unsigned d = 0; d < rank; d++) {
      extents.push_back(7 + below(d == seed / 3 % rank ? 90 / rank / rank : 2));
      ranges.push_back((wraps >> d & 1) != 0 ? t.Range(extents[d])
                                             : t.Between(2 + below(2), extents[d] - 2));
    }
    Array u = t.Input(extents);
    for (int step = 0; step < 2; step++) {
      Real sum = u.At(ranges);
      for (int read = 0; read < 3; read++) {
        Indices place;
        for (unsigned d = 0; d < rank; d++) {
          Index shifted = ranges[d] + (below(5) - 2);
          place.push_back((wraps >> d & 1) != 0 ? shifted % extents[d] : shifted);
        }
        sum = sum * 0.5 + u.At(place) * (read == 0 ? sum : Real(0.25));
      }
      const int64_t kind = below(3);
      Array next = kind == 0 ? t.Filled(extents, 0.75) : kind == 1 ? Twin::Copy(u) : u;
      t.Run({{nullptr, sum, &next, ranges}});
      u = next;
    }
    t.Keep(u);
  };
}

TEST_P(SharedRewrites, RandomStencilsAgreeWithTheScalarForm) {
  for (unsigned seed = 0; seed < 36; seed += CompilesSlowly() ? 11 : 1) {
    SCOPED_TRACE(seed);
    Compare(executor(), RandomStencil(seed));
  }
}

// A neighbour along a range of n points, with a clamp, a reflection, a ring or a wall at its ends.
Index Neighbour(int kind, const Index &i, int64_t shift, int64_t n) {
  const Index raw = i + shift;
  const Real outside = shift < 0 ? Value(raw) < 0 : static_cast<double>(n - 1) < Value(raw);
  if (kind == 0) return Greater(Lesser(raw, n - 1), 0);
  if (kind == 1) return Choose(outside, (shift < 0 ? Index(0) : Index(2 * n - 2)) - raw, raw);
  return Choose(outside, kind == 2 ? raw + (shift < 0 ? n : -n) : i, raw);
}

TEST_F(Rewrites, AnIndexWithEdgesIsReadAsShifts) {
  for (int kind = 0; kind < 4; kind++)
    for (int64_t shift : {-3, -1, 1, 2}) {
      SCOPED_TRACE(std::to_string(kind) + ", " + std::to_string(shift));
      const Model model = [=](Twin &t) {
        Index i = t.Range(9), j = t.Range(21);
        Array u = t.Input({9, 21});
        Real corner = u.At({Neighbour(kind, i, -shift, 9), Neighbour(kind, j, shift, 21)});
        t.Keep(t.Tabulate(corner * u.At({i, j}), {i, j}));
      };
      setenv("ADFOLD_REWRITES", "always", 1);
      Check("one by one", false, model);
      setenv("ADFOLD_REWRITES", "never", 1);
      Check("one by one", true, model);
    }
}

// A read needs no check where its select's condition keeps it in range, and only there.
TEST_F(Rewrites, AConditionThatJustMissesLeavesTheBoundsCheck) {
  using Comparison = ad_real (*)(ad_real, ad_real);
  const Comparison tests[] = {ad_less,      ad_less_equal,    ad_equal,
                              ad_not_equal, ad_greater_equal, ad_greater};
  Tape tape(1, "simd");
  for (Comparison test : tests)
    for (double limit : {-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 3.5, 4.0, 5.0})
      for (int way = 0; way < 16; way++) {
        const int64_t shift = way % 4 - 2 + way % 4 / 2;
        const bool is_mirrored = (way & 4) != 0, truth = (way & 8) != 0;
        auto holds = [&](ad_real x) {
          return is_mirrored ? test(ad_constant(limit), x) : test(x, ad_constant(limit));
        };
        bool strays = false;
        for (int64_t k = 0; k < 5; k++)
          strays |= (ad_value(holds(ad_constant(static_cast<double>(k)))) != 0) == truth &&
                    (k + shift < 0 || k + shift >= 5);
        ad_tape_reset(tape);
        ad_tape_explain(tape, true);
        ad_index i = ad_range(tape, 0, 5);
        ad_real read = ad_at(ad_array_filled(tape, ad_shape(5), 1), ad_shift(i, shift));
        ad_real condition = holds(ad_index_value(i));
        ad_real term = truth ? ad_select(condition, read, 0) : ad_select(condition, 0, read);
        ASSERT_EQ(ad_real_status(ad_fold(AD_SUM, term, i)), strays ? AD_ERROR_RANGE : AD_OK)
            << limit << ", " << way;
      }
}

// The adjoint of a stencil on `planes` planes, which is exact. Returns its explanation.
std::string StencilAdjoint(int64_t planes, int64_t rows, int threads, const char *executor) {
  constexpr int64_t columns = 61;
  const int64_t plane = rows * columns;
  Numbers x(planes * plane), gradient(x.size(), NAN), expected(x.size());
  for (size_t k = 0; k < x.size(); k++) x[k] = static_cast<double>(k % 103) - 50;
  for (int64_t i = 0; i < planes - 4; i++)
    for (int64_t j = 0; j < rows - 3; j++)
      for (int64_t k = 1; k < columns; k++) {
        const int64_t here = i * plane + j * columns + k, far = here + 4 * plane + 3 * columns - 1;
        expected[here] += x[far], expected[far] += x[here];
      }
  Tape tape(threads, executor);
  ad_array a = ad_array_input(tape, ad_shape(planes, rows, columns), x.data(), gradient.data());
  ad_index i = ad_range(tape, 0, planes - 4), j = ad_range(tape, 0, rows - 3);
  ad_index k = ad_range(tape, 1, columns);
  ad_real far = ad_at(a, ad_shift(i, 4), ad_shift(j, 3), ad_shift(k, -1));
  ad_real sum = ad_fold(AD_SUM, ad_mul(ad_at(a, i, j, k), far), i, j, k);
  ad_tape_explain(tape, true);
  EXPECT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_TRUE(gradient == expected);
  return ad_tape_explanation(tape);
}

TEST_F(Rewrites, AStencilsTilesTakeTurnsAlongAnyAxis) {
  unsetenv("ADFOLD_REWRITES");
  for (int threads : {1, 3}) {
    for (auto [planes, rows] : {std::pair{64, 63}, std::pair{12, 400}}) {
      std::string text = StencilAdjoint(planes, rows, threads, "simd");
      EXPECT_NE(text.find(planes > rows ? "tiles along axis 0" : "tiles along axis 1"),
                std::string::npos)
          << text;
      EXPECT_EQ(text.find("private copy"), std::string::npos) << text;
    }
  }
}

TEST_F(Rewrites, OnlyTheVectorOfAScatteredMatrixHasPrivateCopies) {
  unsetenv("ADFOLD_REWRITES");
  constexpr int64_t rows = 16384, length = 4;
  std::vector<int32_t> offsets(rows + 1), columns(rows * length);
  Numbers entries(columns.size()), x(rows), by_entry(entries.size()), by_x(rows);
  for (int64_t row = 0; row < rows; row++) {
    offsets[row + 1] = static_cast<int32_t>((row + 1) * length);
    x[row] = static_cast<double>(row % 7);
  }
  for (int64_t k = 0; k < rows * length; k++) {
    columns[k] = static_cast<int32_t>(k * 7919 % rows), entries[k] = static_cast<double>(k % 5);
    by_entry[k] = x[columns[k]], by_x[columns[k]] += entries[k];
  }
  for (int threads : {1, 3}) {
    Tape tape(threads, "simd");
    Numbers gradients[] = {Numbers(entries.size(), NAN), Numbers(rows, NAN)};
    ad_array starts = ad_array_int32(tape, ad_shape(rows + 1), offsets.data());
    ad_index row = ad_range(tape, 0, rows);
    ad_index k = ad_between(tape, ad_lookup(starts, row), ad_lookup(starts, ad_shift(row, 1)));
    ad_index column = ad_lookup(ad_array_int32(tape, ad_shape(rows * length), columns.data()), k);
    ad_real term = ad_mul(
        ad_at(ad_array_input(tape, ad_shape(rows * length), entries.data(), gradients[0].data()),
              k),
        ad_at(ad_array_input(tape, ad_shape(rows), x.data(), gradients[1].data()), column));
    ad_real sum = ad_fold(AD_SUM, ad_fold(AD_SUM, term, k), row);
    ad_tape_explain(tape, true);
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    EXPECT_TRUE(gradients[0] == by_entry && gradients[1] == by_x);
    std::string text = ad_tape_explanation(tape);
    EXPECT_NE(text.find("16384 elements: one by one, at computed places; through a private"),
              std::string::npos)
        << text;
    EXPECT_NE(text.find("65536 elements: one by one, at computed places; directly"),
              std::string::npos)
        << text;
  }
}

TEST_P(SharedRewrites, AStoreSparesTheFillOrCopyOfWhatItAssigns) {
  for (const char *pass : {"fill:", "copy:"})
    for (int64_t margin : {0, 1})
      Check(pass, false, [margin](Twin &t) {
        Index i = t.Between(margin, 5 - margin), j = t.Between(margin, 9);
        Array x = t.Constant({5, 9}), filled = t.Filled({2, 5, 9}, 3), copy = Twin::Copy(x);
        t.Run({{nullptr, x.At({i, j}), &filled, {0, i, j}},
               {nullptr, Sin(x.At({i, j})), &filled, {1, i, j}},
               {nullptr, 2 * x.At({i, j}), &copy, {i, j}}});
        t.Keep(filled), t.Keep(copy);
      });
}

TEST_P(SharedRewrites, StoresThatLeaveHolesKeepWhatIsInThem) {
  Compare(executor(), [](Twin &t) {
    Index i = t.Range(4);
    Array x = t.Input({9}), strided = t.Filled({9}, 3), apart = Twin::Copy(x),
          sum = t.Filled({9}, 2);
    t.Run({{nullptr, Sin(x[i]), &strided, {2 * i}},
           {nullptr, Sin(x[i]), &apart, {i}},
           {nullptr, x[i] * x[i], &apart, {i + 5}},
           {AD_SUM, x[i], &sum, {i}}});
    t.Keep(strided), t.Keep(apart), t.Keep(sum);
  });
}

TEST_F(Rewrites, AFillThatWasPutOffIsThereForEveryReader) {
  Tape tape(1, "simd");
  auto filled = [&] { return ad_array_filled(tape, ad_shape(3), 7); };
  auto expect = [](ad_array array, const Numbers &expected) {
    Numbers values(3);
    EXPECT_EQ(ad_array_values(array, values.data()), AD_OK);
    EXPECT_EQ(values, expected);
  };
  expect(filled(), {7, 7, 7});
  expect(ad_array_copy(filled()), {7, 7, 7});
  expect(ad_array_detach(filled()), {7, 7, 7});
  EXPECT_EQ(ad_value(ad_at(filled(), 1)), 7);
  EXPECT_EQ(ad_value(*ad_element(filled(), 2)), 7);

  // With two passes, the stores go into a second handle of the same version.
  ad_array twice = filled();
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, 1, twice, ad_range(tape, 0, 1));
  ad_store(kernel, ad_at(twice, 0), twice, ad_range(tape, 1, 2));
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK);
  expect(twice, {1, 7, 7});
}

TEST_P(SharedRewrites, AMapOfAFoldIsAnArrayOfItsOwn) {
  Compare(executor(), [](Twin &t) {
    Index i = t.Range(3), k = t.Range(40);
    Real sum = t.Sum(Sin(t.Input({3, 40}).At({i, k})), {k});
    Array first = t.Tabulate(sum, {i});
    t.Run({{AD_SUM, first[i] * sum, &first, {i}}});
    t.Keep(first), t.Keep(t.Tabulate(sum, {i}));
  });
}

// The table is copied at its third use, so a later change reaches no gradient, and an earlier is
// refused.
TEST_F(Rewrites, ALargeBorrowedTableIsHashedOnlyAFewTimes) {
  const int64_t n = 1 << 15;
  for (int changed_after : {0, 3}) {
    Tape tape(1, "simd");
    Numbers x(n, 3), gradient(n);
    ad_array table = ad_array_borrow(tape, ad_shape(n), x.data(), gradient.data());
    ad_index i = ad_range(tape, 0, n), k = ad_range(tape, 0, 6);
    ad_real sum = ad_constant(0);
    for (int use = 0; use < 4; use++) {
      ad_array squares = ad_map(ad_square(ad_at(table, i)), k, i);
      sum = ad_add(sum, ad_fold(AD_SUM, ad_at(squares, k, i), k, i));
      if (use == changed_after) x[7] = 5;
    }
    ASSERT_EQ(ad_backward(tape, sum), changed_after == 0 ? AD_ERROR_CHANGED : AD_OK);
    EXPECT_TRUE(changed_after == 0 || gradient == Numbers(n, 4 * 6 * 2 * 3));
  }
}

// Of the reads of a ring, only one is hashed at each point.
TEST_F(Rewrites, AChangeAnywhereInABorrowedRingIsFound) {
  constexpr int64_t n = 9;
  for (int64_t changed = 0; changed < n; changed++) {
    Tape tape(1, "simd");
    Numbers x(n, 3), gradient(n);
    ad_array ring = ad_array_borrow(tape, ad_shape(n), x.data(), gradient.data());
    ad_index i = ad_range(tape, 0, n);
    auto at = [&](int64_t shift) { return ad_at(ring, ad_wrap(ad_shift(i, shift), n)); };
    ad_tape_explain(tape, true);
    ad_array products = ad_map(ad_mul(ad_mul(at(-1), at(2)), at(4)), i);
    std::string text = ad_tape_explanation(tape);
    EXPECT_EQ(text.find("the hash of"), text.rfind("the hash of")) << text;
    x[changed] = 5;
    EXPECT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(products, i), i)), AD_ERROR_CHANGED);
  }
}

TEST_F(Rewrites, AnUnknownSettingIsRefused) {
  setenv("ADFOLD_REWRITES", "sometimes", 1);
  Tape tape(1, "simd");
  EXPECT_EQ(ad_tape_executor(tape), nullptr);
  EXPECT_TRUE(tape.Says("ADFOLD_REWRITES is \"sometimes\"")) << tape.Message();
}

}  // namespace
