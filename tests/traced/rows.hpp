// Plain inner loops that become matrix products, sparse or dense.
#include "traced/support.hpp"

namespace sparse_rows {

constexpr int kRows = 1500;

enum Way { kPlain, kResidual, kUnequal, kEveryOther, kOfOneLength, kSkipsOne, kStopsEarly, kWays };

// Whole numbers, so that no order of addition changes a sum.
struct Matrix {
  explicit Matrix(Way way) {
    for (int row = 0; row < kRows; row++) {
      for (int k = way == kOfOneLength ? 3 : row % 5 + (way == kResidual); k > 0; k--) {
        columns.push_back((row + 7 * k) % kRows);
        entries.push_back((row + k) % 4 - 1);
      }
      starts.push_back(static_cast<int>(columns.size()));
      x.push_back(row % 3 + 1);
    }
  }
  std::vector<int> starts = {0}, columns;
  Numbers entries, x;
};

template <class Number, class Integer, class Start, class Term>
Number SumOfRow(Way way, Integer row, const Start &start, const Term &term) {
  Number sum = way == kResidual ? 5 : 0;
  if (way == kEveryOther && row % 2 == 0) return sum;
  const Integer first = start(row) + (way == kSkipsOne ? 1 : 0), end = start(row + 1);
  int count = 0;
  for (Integer k = first; way == kUnequal ? k != end : k < end; ++k) {
    sum = way == kResidual ? sum - term(k) : sum + term(k);
    if (way == kStopsEarly && ++count == 3) break;
  }
  return sum;
}

}  // namespace sparse_rows

TEST_F(Traced, APlainLoopOverAllOfASparseRowIsASparseProduct) {
  using namespace sparse_rows;
  for (int number = 0; number < kWays; number++) {
    SCOPED_TRACE(number);
    const auto way = static_cast<Way>(number);
    const Matrix m(way);
    Numbers sums, by_entries(m.entries.size()), by_x(kRows);
    double squares = 0;
    for (int row = 0; row < kRows; row++) {
      const auto start = [&](int r) { return m.starts[r]; };
      const double sum = SumOfRow<double>(way, row, start,
                                          [&](int k) { return m.entries[k] * m.x[m.columns[k]]; });
      const double seed = way == kResidual ? -2 * sum : 2 * sum;
      SumOfRow<double>(way, row, start, [&](int k) {
        by_entries[k] += seed * m.x[m.columns[k]];
        return by_x[m.columns[k]] += seed * m.entries[k];
      });
      sums.push_back(sum);
      squares += sum * sum;
    }

    ad_tape_explain(tape, true);
    const Reals entries = Input(m.entries), x = Input(m.x), y(tape, kRows);
    const Integers starts = Map(m.starts), columns = Map(m.columns);
    const Real total = parallel_reduce(tape, AD_SUM, box(0, kRows), [&](Index row) {
      y(row) =
          SumOfRow<Real>(way, row, starts, [&](Index k) { return x(columns(k)) * entries(k); });
      return y(row) * y(row);
    });
    EXPECT_EQ(Values(y), sums) << tape.message();
    EXPECT_EQ(value(total), squares);
    EXPECT_EQ(Gradient(total, gradients.size() - 2), by_entries);
    EXPECT_EQ(gradients.back(), by_x);
    EXPECT_EQ(
        std::string(ad_tape_explanation(tape)).find("a sparse matrix product") != std::string::npos,
        way < kSkipsOne);
  }
}

TEST_F(Traced, ASparseProductInPlaceIsStillAConflict) {
  using namespace sparse_rows;
  const Matrix m(kPlain);
  const Reals entries = Input(m.entries), x = Input(m.x);
  const Integers starts = Map(m.starts), columns = Map(m.columns);
  EXPECT_EQ(parallel_for(tape, box(0, kRows),
                         [&](Index row) {
                           x(row) = SumOfRow<Real>(kPlain, row, starts, [&](Index k) {
                             return entries(k) * x(columns(k));
                           });
                         }),
            AD_ERROR_RANGE);
}

// The terms' places are listed, in a row of the left factor and in a column of the right.
TEST_F(Traced, APlainLoopOverEvenStepsIsADenseProduct) {
  constexpr int kRows = 37, kColumns = 29, kDepth = 40;
  struct Way {
    int (*left)(int k), (*right)(int k);
    int terms;
    double sign;
    bool is_product;
  };
  const auto same = [](int k) { return k; };
  const Way ways[] = {{same, same, kDepth, 1, true},
                      {[](int k) { return 2 * k + 1; }, [](int k) { return 30 - k; }, 20, -1, true},
                      {same, [](int k) { return k < 34 ? k : 3; }, kDepth, 1, true},
                      {same, [](int k) { return k * k % kDepth; }, kDepth, 1, false}};
  Numbers a(kRows * kDepth), b(kDepth * kColumns);
  for (size_t k = 0; k < a.size(); k++) a[k] = static_cast<double>(k * 5 % 7) - 3;
  for (size_t k = 0; k < b.size(); k++) b[k] = static_cast<double>(k * 3 % 11) - 5;
  for (const Way &way : ways) {
    SCOPED_TRACE(&way - ways);
    Numbers by_a(a.size()), by_b(b.size());
    double expected = 0;
    for (int at = 0; at < kRows * kColumns; at++) {
      const auto left = [&](int k) { return at / kColumns * kDepth + way.left(k); };
      const auto right = [&](int k) { return way.right(k) * kColumns + at % kColumns; };
      double sum = 2;
      for (int k = 0; k < way.terms; k++) sum += way.sign * a[left(k)] * b[right(k)];
      expected += sum * sum * way.terms;
      for (int k = 0; k < way.terms; k++) {
        by_a[left(k)] += 2 * sum * way.terms * way.sign * b[right(k)];
        by_b[right(k)] += 2 * sum * way.terms * way.sign * a[left(k)];
      }
    }

    setenv("ADFOLD_REWRITES", "always", 1);
    const adfold::tape own(Options(true));
    const Reals x(ad_array_input(own, ad_shape(kRows, kDepth), a.data(),
                                 gradients.emplace_back(a.size()).data()));
    const Reals y(ad_array_input(own, ad_shape(kDepth, kColumns), b.data(),
                                 gradients.emplace_back(b.size()).data()));
    unsetenv("ADFOLD_REWRITES");
    ad_tape_explain(own, true);
    const Real total =
        parallel_reduce(own, AD_SUM, box<2>({0, 0}, {kRows, kColumns}), [&](Index i, Index j) {
          Real sum = 2;
          for (int k = 0; k < way.terms; k++) {
            const Real term = x(i, way.left(k)) * y(way.right(k), j);
            sum = way.sign > 0 ? sum + term : sum - term;
          }
          // This loop has the very range of the one that is made again.
          return parallel_reduce(own, AD_SUM, box(0, way.terms), [&](Index) { return sum * sum; });
        });
    ASSERT_EQ(own.backward(total), AD_OK) << own.message();
    EXPECT_EQ(value(total), expected);
    EXPECT_TRUE(gradients[gradients.size() - 2] == by_a && gradients.back() == by_b);
    EXPECT_EQ(std::string(ad_tape_explanation(own)).find("a matrix product") != std::string::npos,
              way.is_product);
    ad_tape_reset(own);
  }
}
