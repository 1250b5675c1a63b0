// Kernels in each layout agree with the scalar form, and their bits ignore the thread count.
#include "kernel/executors.hpp"
#include "kernel/twin.hpp"

namespace {

using namespace twin;

class Threads : public OnExecutor {};
class Meshes : public OnExecutor {};
class Layouts : public OnExecutor {};
ON_INTERPRETERS(Threads);
ON_EVERY_EXECUTOR(Meshes);
ON_EVERY_EXECUTOR(Layouts);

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
