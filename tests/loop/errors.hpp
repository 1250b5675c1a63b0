// Bad loops get a named error.
#ifndef ADFOLD_TESTS_LOOP_ERRORS_HPP
#define ADFOLD_TESTS_LOOP_ERRORS_HPP

#include <cmath>
#include <utility>

#include "loop/terms.hpp"

namespace loops {

TEST(Errors, AValueThatOutlivesItsCallHasEscaped) {
  Tape tape(1);
  ad_real x = ad_input(tape, 2.0), y = ad_input(tape, 3.0), kept = ad_constant(0.0);
  // The next call finds it in the same batch, and for some lengths of body in the same block.
  for (int statements : {1, 100, 300})
    for (bool returned : {false, true}) {
      ad_real sum = Reduce(tape, AD_SUM, 640, [&](int64_t k) {
        ad_real own = x, earlier = kept;
        for (int j = 0; j < (k < 4 ? statements : 1); j++) own = ad_add(own, y);
        kept = own;
        return k != 1 ? ad_constant(1.0) : returned ? earlier : ad_mul(earlier, own);
      });
      EXPECT_GT(ad_value(sum), 639);
      EXPECT_EQ(ad_backward(tape, sum), AD_ERROR_ESCAPED);
      EXPECT_TRUE(tape.Says("outlived"));
    }
  for (ad_real late : {kept, ad_mul(kept, x), ad_max(x, kept), ad_reduce(AD_SUM, 1, &kept),
                       Reduce(tape, AD_MAX, 9, [&](int64_t) { return ad_mul(x, kept); })})
    EXPECT_EQ(ad_backward(tape, late), AD_ERROR_ESCAPED);
  EXPECT_EQ(ad_backward(tape, ad_mul(x, y)), AD_OK);
}

TEST(Errors, OfATermReachOnlyItsOwnResultEvenFromALoser) {
  Tape tape(2), other;
  ad_real stale = ad_input(tape, -1.0);
  ad_tape_reset(tape);
  Reals x = Inputs(tape, Scattered(600));
  const std::pair<ad_real, ad_status> faults[] = {{stale, AD_ERROR_STALE},
                                                  {ad_input(other, -1.0), AD_ERROR_TAPE},
                                                  {ad_dual(-1.0, 1.0), AD_ERROR_MODE}};
  for (const auto &fault : faults) {
    Reals results(8);
    auto body = [&](const ad_point &p, ad_real *terms) {
      terms[0] = x[p.index[0]];
      terms[1] = terms[2] = terms[4] = p.index[0] == 333 ? fault.first : terms[0];
    };
    EXPECT_EQ(
        ReduceMany(tape,
                   {ad_into(AD_SUM, &results[0]), ad_into(AD_MAX, &results[1]),
                    ad_into_loc(AD_MAX, 2, &results[2], nullptr), ad_into(&kMatrices, &results[4])},
                   ad_box_1d(0, 600), body),
        fault.second);
    EXPECT_GT(ad_value(results[1]), 0.99);
    for (int k : {1, 2, 3, 4}) EXPECT_EQ(ad_backward(tape, results[k]), fault.second) << k;
    ASSERT_EQ(ad_backward(tape, results[0]), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, x[333]), 1);
  }
  ad_real no_tape = Reduce(nullptr, AD_SUM, 600, [&](int64_t k) { return ad_mul(x[k], x[0]); });
  EXPECT_EQ(ad_real_status(no_tape), AD_ERROR_TAPE);
}

TEST(Errors, BadBoxesAreNamedAndNeverRun) {
  const int64_t zeros[8] = {};
  ad_box greedy = ad_box_1d(0, 4);
  greedy.scratch_bytes = SIZE_MAX;
  const struct {
    ad_box box;
    ad_status status;
    const char *words;
  } cases[] = {{ad_box{}, AD_ERROR_ARGUMENT, "rank 0"},
               {ad_box_nd(2, nullptr, zeros), AD_ERROR_ARGUMENT, "null"},
               {ad_box_nd(7, zeros, zeros), AD_ERROR_LIMIT, "rank 7"},
               {ad_box_1d(-1, INT64_MAX), AD_ERROR_OVERFLOW, "axis 0"},
               {ad_box_2d(0, 1LL << 32, 0, 1LL << 32), AD_ERROR_OVERFLOW, "axis 1"},
               {greedy, AD_ERROR_MEMORY, "scratch"}};
  for (const auto &bad : cases) {
    Tape tape;
    ad_real result = {};
    EXPECT_EQ(ReduceMany(tape, {ad_into(AD_SUM, &result)}, bad.box, nullptr), bad.status);
    EXPECT_TRUE(std::isnan(ad_value(result)));
    EXPECT_EQ(ad_real_status(result), bad.status);
    EXPECT_TRUE(tape.Says(bad.words)) << tape.Message();
    EXPECT_EQ(For(tape, bad.box, nullptr), bad.status);
    EXPECT_EQ(ad_backward(tape, ad_constant(1.0)), bad.status);
  }
}

TEST(Errors, BadReductionsAreNamed) {
  Tape tape;
  const ad_box box = ad_box_1d(0, 4);
  ad_real results[AD_MAX_WIDTH];
  EXPECT_EQ(ad_real_status(Reduce(tape, nullptr, 4, nullptr)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(Reduce(tape, &kMatrices, 4, nullptr)), AD_ERROR_SHAPE);
  EXPECT_EQ(ad_real_status(ad_parallel_reduce(tape, AD_SUM, box, nullptr, nullptr)),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_parallel_for(nullptr, box, nullptr, nullptr), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ReduceMany(tape, {}, box, nullptr), AD_ERROR_ARGUMENT);
  for (const ad_reduction &bad :
       {ad_into(AD_SUM, nullptr), ad_into(nullptr, results),
        ad_into_loc(AD_SUM, 1, results, nullptr), ad_into_loc(AD_MAX, 0, results, nullptr)})
    EXPECT_EQ(ReduceMany(tape, {bad}, box, nullptr), AD_ERROR_ARGUMENT);
  const ad_reduction wide = ad_into_loc(AD_MAX, AD_MAX_WIDTH, results, nullptr);
  EXPECT_EQ(ReduceMany(tape, {wide, wide}, box, [](const ad_point &, ad_real *) {}), AD_OK);
  EXPECT_EQ(ReduceMany(tape, {wide, wide, wide}, box, nullptr), AD_ERROR_LIMIT);
  EXPECT_EQ(ReduceMany(tape, {AD_MAX_REDUCTIONS + 1, ad_into(AD_SUM, results)}, box, nullptr),
            AD_ERROR_LIMIT);
}

}  // namespace loops

#endif
