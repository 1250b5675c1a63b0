// ad_parallel_for.
#ifndef ADFOLD_TESTS_LOOP_FOR_HPP
#define ADFOLD_TESTS_LOOP_FOR_HPP

#include <atomic>
#include <thread>
#include <vector>

#include "loop/terms.hpp"

namespace loops {

TEST(For, VisitsEachPointOfAnyBoxOnce) {
  const int64_t begin[] = {-3, 5, INT64_MAX - 2, 0, INT64_MIN, -1};
  const int64_t end[] = {4, 8, INT64_MAX, 1, INT64_MIN + 3, 4};
  Tape tape(3);
  int64_t size = 1;
  for (int rank = 1; rank <= AD_MAX_RANK; rank++) {
    size *= end[rank - 1] - begin[rank - 1];
    std::vector<std::atomic<int>> visits(size);
    auto visit = [&](const ad_point &point) {
      int64_t place = 0;
      for (int d = 0; d < rank; d++)
        place = place * (end[d] - begin[d]) + (point.index[d] - begin[d]);
      visits.at(place)++;
    };
    EXPECT_EQ(
        For(rank % 2 ? nullptr : static_cast<ad_tape *>(tape), ad_box_nd(rank, begin, end), visit),
        AD_OK);
    for (const auto &count : visits) ASSERT_EQ(count, 1);
  }
}

TEST(For, ATenByTenSumIsExactBothWays) {
  Tape tape;
  Reals cells(100), results(3);
  const ad_box box = ad_box_2d(0, 10, 0, 10);
  auto cell = [&](const ad_point &p) -> ad_real & { return cells[10 * p.index[0] + p.index[1]]; };
  For(tape, box, [&](const ad_point &p) {
    cell(p) = ad_input(tape, 0.5 * static_cast<double>(p.index[0] * p.index[1]));
  });
  ASSERT_EQ(ReduceMany(tape, {ad_into(AD_SUM, &results[1])}, box,
                       [&](const ad_point &p, ad_real *term) { *term = cell(p); }),
            AD_OK);
  for (ad_real sum : {results[1], Reduce(tape, AD_SUM, 100, [&](int64_t k) { return cells[k]; })}) {
    EXPECT_EQ(ad_value(sum), 1012.5);
    ASSERT_EQ(ad_backward(tape, sum), AD_OK);
    for (ad_real x : cells) EXPECT_EQ(ad_adjoint(tape, x), 1);
  }
}

// Steps whose sizes differ, so that tiles read what other tiles made, and are still making.
inline ad_real Steps(ad_tape *tape, const Reals &x, bool as_loops) {
  Reals state = x, next = x;
  for (int64_t step = 0; step < 4; step++) {
    const int64_t n = Size(x) - step * Size(x) / 9;
    ad_real rate = ad_mul(state[step], state[n - 1]);
    auto update = [&](int64_t k) { next[k] = ad_mul(Term(state, k), ad_add(rate, state[k])); };
    if (as_loops) For(tape, ad_box_1d(0, n), [&](const ad_point &p) { update(p.index[0]); });
    for (int64_t k = 0; k < n && !as_loops; k++) update(k);
    state = next;
  }
  return Weighted(state);
}

TEST(For, TimeStepsGiveTheSameBitsOnAnyThreads) {
  for (int n : {9, 300, 2000})
    ExpectSame([](ad_tape *tape, const Reals &x) { return Steps(tape, x, true); },
               [](ad_tape *tape, const Reals &x) { return Steps(tape, x, false); }, Scattered(n));
}

TEST(For, ABodyHasScratchSpaceOfItsOwn) {
  Tape tape(4);
  ad_box box = ad_box_1d(0, 500);
  box.scratch_bytes = 30 * sizeof(ad_real);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 2.0), sum;
  auto fill = [&](const ad_point &p) {
    auto *row = static_cast<ad_real *>(p.scratch);
    for (int k = 0; k < 30; k++) row[k] = ad_mul(ad_mul(x, p.index[0]), y);
    std::this_thread::yield();
    return ad_reduce(AD_SUM, 30, row);
  };
  Reals rows(500);
  For(tape, box, [&](const ad_point &p) { rows[p.index[0]] = fill(p); });
  ReduceMany(tape, {ad_into(AD_SUM, &sum)}, box,
             [&](const ad_point &p, ad_real *term) { *term = ad_add(fill(p), rows[p.index[0]]); });
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_adjoint(tape, x), 2 * 2 * 30 * (499 * 250));
}

}  // namespace loops

#endif
