// Plain inner loops over the rows of a CSR matrix, which become sparse products.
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
