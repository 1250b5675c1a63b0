// Reductions over ranks, against the same reductions in one process.
#ifndef ADFOLD_TESTS_MPI_REDUCTIONS_HPP
#define ADFOLD_TESTS_MPI_REDUCTIONS_HPP

#include "support.hpp"
#include "support/reducer_cases.hpp"
#include "traffic.h"

// Maps x -> a x + b, applied in order, which do not commute.
inline const ad_reducer *Affine() {
  static const double identity[] = {1, 0};
  static const ad_reducer reducer = {
      sizeof reducer,
      "affine",
      2,
      identity,
      [](const ad_real *left, const ad_real *right, ad_real *result, void *) {
        result[0] = ad_mul(left[0], right[0]);
        result[1] = ad_add(ad_mul(right[0], left[1]), right[1]);
      },
      nullptr,
      nullptr,
      nullptr};
  return &reducer;
}

inline std::vector<const ad_reducer *> Reducers() { return reducer_cases::BuiltInAnd({Affine()}); }

inline Values Reduced(const ad_reducer *reducer, const Values &x) {
  Values result(static_cast<size_t>(reducer->width));
  ad_reduce_wide(reducer, Count(x) / reducer->width, x.data(), result.data());
  return result;
}

inline Values ByElement(const ad_reducer *reducer, const std::vector<Values> &all) {
  std::vector<Values> results;
  for (int64_t first = 0; first < Count(all[0]); first += reducer->width) {
    Values column;
    for (const Values &x : all) column.insert(column.end(), &x[first], &x[first] + reducer->width);
    results.push_back(Reduced(reducer, column));
  }
  return Joined(results);
}

inline Program Allreduce(const ad_reducer *reducer, const std::function<Numbers(int)> &inputs) {
  return {inputs,
          [=](ad_tape *tape, Values x) {
            EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, reducer, All(x), All(x)), AD_OK);
            return x;
          },
          [=](const std::vector<Values> &all, int) { return ByElement(reducer, all); }};
}

TEST(Allreduce, ServesEveryReducerInRankOrder) {
  for (const ad_reducer *reducer : Reducers()) {
    SCOPED_TRACE(reducer->name);
    for (int count : {0, 6}) Compare(Allreduce(reducer, Noisy(count)));
  }
}

TEST(Allreduce, CutsLongBuffersIntoSlices) {
  for (const ad_reducer *reducer : {AD_SUM, AD_LOGSUMEXP, Affine()})
    for (Mode mode : {kForward, kReverse}) CompareIn(mode, 1, Allreduce(reducer, Noisy(4102)));
}

// Every way to give four ranks these numbers, each as one element. Further ranks repeat the first.
TEST(Allreduce, KeepsTheRulesForTiesZerosInfinitiesAndNaN) {
  auto inputs = [](int owner) {
    const double edges[] = {0, 3, -HUGE_VAL, HUGE_VAL, NAN};
    Numbers x(static_cast<size_t>(std::pow(5, std::min(size, 4))));
    for (size_t k = 0; k < x.size(); k++)
      x[k] = edges[k / static_cast<size_t>(std::pow(5, owner % 4)) % 5];
    return x;
  };
  for (const ad_reducer *reducer : {AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2}) {
    SCOPED_TRACE(reducer->name);
    for (Mode mode : {kForward, kReverse}) CompareIn(mode, 1, Allreduce(reducer, inputs));
  }
  Compare(Allreduce(AD_PROD, [](int owner) { return Numbers{owner == last ? 0.0 : 2.0, 0}; }));
}

TEST(Reduce, GivesArraysToTheRootAlone) {
  for (const ad_reducer *reducer : {AD_MAX, Affine()})
    Compare({Noisy(6),
             [=](ad_tape *tape, const Values &x) {
               ad_array results = ad_array_filled(tape, ad_shape(3, 2), 7);
               EXPECT_EQ(ad_mpi_reduce(tape, WORLD, reducer, ad_mpi_array(Pack(tape, x)),
                                       ad_mpi_array(results), last),
                         AD_OK);
               return Unpack(results, 6);
             },
             [=](const std::vector<Values> &all, int owner) {
               return owner == last ? ByElement(reducer, all) : Values(6, ad_constant(7));
             }});
}

inline void CompareFolds(const ad_reducer *reducer, const std::function<Numbers(int)> &inputs) {
  SCOPED_TRACE(reducer->name);
  auto whole = [=](const std::vector<Values> &all, int) { return Reduced(reducer, Joined(all)); };
  Compare({inputs,
           [=](ad_tape *tape, const Values &x) {
             Values result(static_cast<size_t>(reducer->width));
             EXPECT_EQ(ad_mpi_fold_buffer(tape, WORLD, reducer, All(x), result.data()), AD_OK);
             return result;
           },
           whole});
  if (reducer->width > 1) return;
  SCOPED_TRACE("as a kernel");
  Compare({inputs,
           [=](ad_tape *tape, const Values &x) {
             ad_index i = ad_range(tape, 0, Count(x));
             return Values{ad_mpi_fold(tape, WORLD, reducer, ad_at(Pack(tape, x), i), i)};
           },
           whole});
}

TEST(Fold, TakesAnyNumberOfTermsFromEachRank) {
  ad_reducer own_product = *AD_PROD;
  own_product.detail = nullptr;
  std::vector<const ad_reducer *> reducers = Reducers();
  reducers.push_back(&own_product);
  for (const ad_reducer *reducer : reducers) {
    CompareFolds(reducer, Noisy([](int owner) { return owner == 1 ? 0 : 2 * owner + 4; }));
    CompareFolds(reducer, Noisy(0));
  }
}

TEST(Fold, SharesTiesByElementAndLetsTheFirstNaNWin) {
  for (double top : {3.0, -HUGE_VAL, HUGE_VAL, static_cast<double>(NAN)})
    for (const ad_reducer *reducer : {AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2}) {
      SCOPED_TRACE(top);
      CompareFolds(reducer, [=](int owner) {
        if (owner == 1 && size > 2) return std::isinf(top) ? Numbers{} : Numbers{0, -HUGE_VAL};
        Numbers x(static_cast<size_t>(owner) + 1, top);
        x.push_back(top == -HUGE_VAL ? top : 0);
        return x;
      });
    }
}

TEST(Fold, GivesEachOfTheTiedElementsTheSameShare) {
  Tape tape;
  Numbers x(rank + 1, 3), gradient(x.size());
  ad_array array = ad_array_input(tape, ad_shape(rank + INT64_C(1)), x.data(), gradient.data());
  ad_index i = ad_range(tape, 0, rank + 1);
  EXPECT_EQ(ad_mpi_backward(tape, ad_mpi_fold(tape, WORLD, AD_MAX, ad_at(array, i), i)), AD_OK);
  ExpectAgreement(gradient, Numbers(x.size(), 2.0 / (size * (size + 1))), "share");
}

TEST(Maxloc, GivesTheWinnerAndItsPayloadTheWholeDerivative) {
  for (const ad_reducer *reducer : {AD_MAX, AD_MIN})
    Compare(
        {Noisy(3),
         [=](ad_tape *tape, Values x) {
           EXPECT_EQ(ad_mpi_allreduce_loc(tape, WORLD, reducer, 3, x.data(), 0, x.data(), nullptr),
                     AD_OK);
           return x;
         },
         [=](const std::vector<Values> &all, int) {
           Values winner(3);
           const int64_t count = size;
           ad_reduce_loc(reducer, 3, count, Joined(all).data(), 1, &count, winner.data(), nullptr);
           return winner;
         }});
}

TEST(Maxloc, PicksTheLowestRankThatHasACandidate) {
  Tape tape;
  const int64_t far = (INT64_C(1) << 62) + 5;
  ad_mpi_loc where;
  Values winner(2), x = {ad_constant(-HUGE_VAL), ad_constant(rank + 1)};
  ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 2, x.data(), rank == 0 && size > 1 ? -1 : far + rank,
                       winner.data(), &where);
  EXPECT_EQ(where.rank, size > 1);
  EXPECT_EQ(where.index, far + where.rank);
  EXPECT_EQ(ad_value(winner[1]), where.rank + 1);

  x[0] = ad_constant(rank >= size / 2 ? std::nan("") : HUGE_VAL);
  ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 2, x.data(), 0, winner.data(), &where);
  EXPECT_EQ(where.rank, size / 2);

  EXPECT_EQ(ad_mpi_allreduce_loc(tape, WORLD, AD_MIN, 2, nullptr, -1, winner.data(), &where),
            AD_OK);
  ExpectAgreement(Each(winner, ad_value), {HUGE_VAL, 0}, "the empty winner");
  EXPECT_TRUE(where.rank == -1 && where.index == -1);
}

TEST(Allreduce, LetsEachRankAskIfItIsTheWinner) {
  for (Mode mode : {kForward, kReverse}) {
    Tape tape;
    const bool wins = rank % 2 == 0;
    const Values own = Inputs(tape, mode, {wins ? 2.0 : 1.0}, rank);
    const ad_index i = ad_range(tape, 0, 1);
    Values tops(4, ad_mpi_fold(tape, WORLD, AD_MAX, ad_at(Pack(tape, own), i), i));
    ad_mpi_allreduce(tape, WORLD, AD_MAX, All(own), One(tops[1]));
    ad_mpi_fold_buffer(tape, WORLD, AD_MAX, All(own), &tops[2]);
    ad_mpi_allreduce_loc(tape, WORLD, AD_MAX, 1, own.data(), 0, &tops[3], nullptr);
    for (ad_real top : tops) EXPECT_EQ(ad_branch(ad_equal(own[0], top)), wins);
    EXPECT_EQ(mode == kReverse ? ad_mpi_backward(tape, tops[1]) : ad_real_status(own[0]), AD_OK);
  }
}

// The bounds are those of docs/mpi.md, and the tape also holds the result.
TEST(Allreduce, NeedsNoMoreMemoryOrTrafficOnMoreRanks) {
  const int count = 1 << 16;
  const bool ranks_pair_off = (size & last) != 0;
  const double bytes = count * 8.0, pairing = ranks_pair_off ? 2 : 0;
  Tape tape;
  Numbers x = Noisy(count)(rank), gradient(x.size());
  ad_array array = ad_array_borrow(tape, ad_shape(count), x.data(), gradient.data());
  size_t before = ad_tape_bytes(tape);
  double start = MPI_Wtime();
  MPI_Barrier(WORLD);
  take_traffic();
  EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, AD_MAX, ad_mpi_array(array), ad_mpi_array(array)), AD_OK);
  traffic forward = take_traffic();
  EXPECT_LE(static_cast<double>(ad_tape_bytes(tape) - before), (3 + 1 + pairing) * bytes);
  EXPECT_LE(static_cast<double>(forward.bytes), (ranks_pair_off ? 4 : 3) * bytes);
  EXPECT_LE(forward.collectives, PollsSince(start));
}

#endif
