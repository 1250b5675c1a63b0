// Second derivatives and patterns through traced loops, and through a view's elements outside them.
#ifndef ADFOLD_TESTS_SECOND_TRACED_HPP
#define ADFOLD_TESTS_SECOND_TRACED_HPP

#include "second/sparse.hpp"

// An upwind step with a wall at each end.
inline Reals Upwind(ad_tape *tape, const Reals &x) {
  const int64_t n = Count(x);
  adfold::view<real> u(tape, n), next(tape, n);
  for (int64_t k = 0; k < n; k++) u(k) = x[k] - 1;
  adfold::parallel_for(tape, adfold::box(1, n - 1), [=](adfold::index i) {
    next(i) = u(i);
    if (u(i) > 0)
      next(i) -= u(i) * u(i - 1);
    else
      next(i) -= u(i) * u(i + 1);
  });
  next(0) = exp(u(0));
  adfold::parallel_for(tape, adfold::box(0, n), [=](adfold::index i) { next(i) *= 2; });
  EXPECT_EQ(ad_tape_loop(tape, 0)->reason, std::string());
  return Reals(next.data(), next.data() + n);
}

TEST(SecondOrder, PassesThroughTracedLoops) {
  const Function f = [](ad_tape *tape, const Reals &x) {
    const adfold::view<real> u(Pack(tape, Upwind(tape, x)));
    const real peak = adfold::parallel_reduce(tape, AD_MAX, adfold::box(0, Count(x)),
                                              [=](adfold::index i, real &most) {
                                                if (x[1] * u(i) > most) most = x[1] * u(i);
                                              });
    return peak * Blend(Unpack(u.array(), x.size()));
  };
  EXPECT_TRUE(MatchesDifferences(Tape(), f, Noise(40)));
}

TEST(SparsePatterns, HoldEveryPathOfATracedLoop) {
  Sparse jacobian(AD_SPARSE_JACOBIAN, Upwind, Noise(5), 5);
  EXPECT_EQ(jacobian.Rows(), "0 012 123 234 -");
  EXPECT_TRUE(jacobian.MatchesDense(Noise(5, 3)));
  EXPECT_TRUE(Sparse(AD_SPARSE_HESSIAN, Upwind, Noise(40), 40).MatchesDense(Noise(40, 3)));
}

#endif
