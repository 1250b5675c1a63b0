// Sparse Jacobians and Hessians: their patterns, colours and entries.
#ifndef ADFOLD_TESTS_SECOND_SPARSE_HPP
#define ADFOLD_TESTS_SECOND_SPARSE_HPP

#include <cfenv>
#include <string>

#include "second/company.hpp"
#include "second/kernels.hpp"

using VectorFunction = std::function<Reals(ad_tape *tape, const Reals &x)>;

inline void CallVector(ad_tape *tape, int64_t n, const ad_real *x, int64_t, ad_real *y, void *f) {
  const Reals results = (*static_cast<VectorFunction *>(f))(tape, Reals(x, x + n));
  std::copy(results.begin(), results.end(), y);
}

class Sparse {
 public:
  Sparse(ad_sparse_kind kind, VectorFunction f, const Numbers &x, int64_t m,
         const char *executor = "simd")
      : tape(0, executor), f_(std::move(f)), kind_(kind), m_(m) {
    EXPECT_EQ(ad_sparse_create(tape, kind, CallVector, Count(x), x.data(), m, &sparse, &f_), AD_OK)
        << tape.Message();
    pattern = ad_sparse_pattern(sparse);
  }
  Sparse(const Sparse &) = delete;
  Sparse &operator=(const Sparse &) = delete;
  ~Sparse() { ad_sparse_destroy(sparse); }

  // The columns of each row, as in "01 1 2".
  std::string Rows() const {
    std::string text;
    for (int64_t row = 0; row < pattern.row_count; row++) {
      if (row > 0) text += ' ';
      if (pattern.offsets[row] == pattern.offsets[row + 1]) text += '-';
      for (int64_t k = pattern.offsets[row]; k < pattern.offsets[row + 1]; k++)
        text += std::to_string(pattern.columns[k]);
    }
    return text;
  }

  ad_status Evaluate(const Numbers &x) {
    entries.resize(pattern.entry_count);
    return kind_ == AD_SPARSE_JACOBIAN
               ? ad_sparse_jacobian(tape, sparse, CallVector, x.data(), nullptr, entries.data(),
                                    &f_)
               : ad_sparse_hessian(tape, sparse, CallVector, x.data(), Noise(m_).data(), nullptr,
                                   entries.data(), &f_);
  }

  testing::AssertionResult MatchesDense(const Numbers &x) {
    if (Evaluate(x) != AD_OK) return testing::AssertionFailure() << tape.Message();
    const int64_t n = Count(x);
    Numbers found(pattern.row_count * n), dense = found;
    for (int64_t row = 0; row < pattern.row_count; row++)
      for (int64_t k = pattern.offsets[row]; k < pattern.offsets[row + 1]; k++)
        found[row * n + pattern.columns[k]] = entries[k];
    const Function sum = [&](ad_tape *on, const Reals &at) {
      const Numbers weights = Noise(m_);
      const Reals y = f_(on, at);
      real total = 0;
      for (int64_t k = 0; k < m_; k++) total += weights[k] * y[k];
      return total;
    };
    if (kind_ == AD_SPARSE_JACOBIAN)
      ad_jacobian(tape, CallVector, n, x.data(), m_, nullptr, dense.data(), &f_);
    else
      dense = Hessian(tape, sum, x);
    for (int64_t k = 0; k < Count(dense) && kind_ == AD_SPARSE_LOWER_HESSIAN; k++)
      if (k % n > k / n) dense[k] = 0;
    return AreNear(found, dense);
  }

  Tape tape;
  ad_sparse *sparse = nullptr;
  ad_pattern pattern = {};
  Numbers entries;

 private:
  VectorFunction f_;
  ad_sparse_kind kind_;
  int64_t m_;
};

TEST(SparsePatterns, HoldLosersDeadArmsAndZeroPartials) {
  const VectorFunction f = [](ad_tape *, const Reals &x) -> Reals {
    return {max(x[0], x[1]),
            select(greater(x[0], 0), x[2], x[3]),
            x[0] * x[3],
            floor(x[1]) + 2,
            ad_reduce(AD_MIN, 3, x.data()),
            ad_maxloc(2, &x[2]).value,
            stop_derivative(x[0]) * x[1]};
  };
  Sparse jacobian(AD_SPARSE_JACOBIAN, f, {0, 1, 2, 3}, 7);
  EXPECT_EQ(jacobian.Rows(), "01 23 03 - 012 23 1");
  EXPECT_TRUE(jacobian.MatchesDense({5, 1.5, 4, -3}));
}

TEST(SparsePatterns, OfHessiansHoldOnlyCurvedPairs) {
  const auto rows = [](const std::function<real(const Reals &)> &g) {
    return Sparse(
               AD_SPARSE_HESSIAN, [&](ad_tape *, const Reals &x) { return Reals{g(x)}; }, {1, 2, 3},
               1)
        .Rows();
  };
  EXPECT_EQ(rows([](const Reals &x) { return x[0] * x[1]; }), "1 0 -");
  EXPECT_EQ(rows([](const Reals &x) { return x[0] / x[1] + 2 * x[2]; }), "1 01 -");
  EXPECT_EQ(rows([](const Reals &x) { return abs(x[0]) + max(x[1], sin(x[2])); }), "- - 2");
  EXPECT_EQ(rows([](const Reals &x) { return exp(x[0]) > 0 ? x[1] : x[2]; }), "- - -");
  EXPECT_EQ(rows([](const Reals &x) { return ad_reduce(AD_LOGSUMEXP, 2, &x[1]); }), "- 12 12");
}

// A chain, whose every link also meets the last input; and one sum over all.
inline Reals Arrow(ad_tape *, const Reals &x) {
  Reals y(x.size());
  for (size_t k = 1; k + 1 < x.size(); k++) y[k] = sin(x[k] * x[k - 1]) * x.back();
  for (const real &element : x) y[0] += element * element * element;
  return y;
}

TEST(SparseMatrices, TakeFewPassesDespiteADenseRowAndColumn) {
  for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN, AD_SPARSE_LOWER_HESSIAN}) {
    Sparse matrix(kind, Arrow, Noise(60), 60);
    EXPECT_EQ(matrix.pattern.colours, 4);
    EXPECT_TRUE(matrix.MatchesDense(Noise(60, 3))) << kind;
  }
}

TEST(SparseMatrices, GiveTheirIndicesIn32Bits) {
  Sparse matrix(
      AD_SPARSE_LOWER_HESSIAN, [](ad_tape *, const Reals &x) { return Reals{x[0] * exp(x[2])}; },
      {1, 2, 3}, 1);
  std::vector<int32_t> offsets(4), rows(2), columns(2);
  EXPECT_EQ(ad_sparse_indices_int32(matrix.sparse, offsets.data(), rows.data(), columns.data()),
            AD_OK);
  EXPECT_EQ(offsets, (std::vector<int32_t>{0, 0, 0, 2}));
  EXPECT_EQ(rows, (std::vector<int32_t>{2, 2}));
  EXPECT_EQ(columns, (std::vector<int32_t>{0, 2}));
}

// The new entry has the colour of one that is in its row, so only the last product shows it.
TEST(SparseMatrices, RefuseAPointWithAnEntryOutsideThePattern) {
  const VectorFunction f = [](ad_tape *, const Reals &x) -> Reals {
    return {x[0] * x[0] + (x[0] < 0 ? 1e-6 * x[1] * x[0] : real(0)), x[1] * x[1]};
  };
  for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN}) {
    Sparse matrix(kind, f, {1, 1}, 2);
    EXPECT_EQ(matrix.pattern.colours, 1);
    EXPECT_EQ(matrix.Evaluate({-1, 1}), AD_ERROR_CHANGED);
    EXPECT_TRUE(matrix.tape.Says("row 0 now has an entry in column 1")) << matrix.tape.Message();
    EXPECT_TRUE(std::isnan(matrix.entries[0]));
    EXPECT_TRUE(Sparse(kind, f, {-1, 1}, 2).MatchesDense({1, 1}));
  }
}

TEST(SparseMatrices, AcceptANanOrAKinkInsideThePattern) {
  const VectorFunction f = [](ad_tape *, const Reals &x) -> Reals {
    return {log(x[0]), abs(x[1]) * x[1]};
  };
  EXPECT_EQ(Sparse(AD_SPARSE_JACOBIAN, f, {1, 1}, 2).Evaluate({-1, 0}), AD_OK);
  EXPECT_EQ(Sparse(AD_SPARSE_HESSIAN, f, {1, 1}, 2).Evaluate({1, 0}), AD_OK);
}

TEST(SparseMatrices, PassThroughLoopsSolvesAndExternalFunctionsLarge) {
  const VectorFunction f = [](ad_tape *tape, const Reals &x) -> Reals {
    return {CheckpointedDiffusion(tape, Reals(x.begin(), x.begin() + 4)),
            SolveSmallSystem(tape, Reals(x.begin() + 2, x.end()), 2), ExternalExp(x[1]),
            ImplicitRoot(tape, x[7], false, true, nullptr)};
  };
  const Numbers x = {1, 0.8, 1.4, 0.7, 0.6, 1.2, 1, 0.9};
  Sparse jacobian(AD_SPARSE_JACOBIAN, f, x, 4);
  EXPECT_EQ(jacobian.Rows(), "0123 234567 1 7");
  EXPECT_TRUE(jacobian.MatchesDense(x));
  EXPECT_TRUE(Sparse(AD_SPARSE_HESSIAN, f, x, 4).MatchesDense(x));
}

TEST(SparseMatrices, NameBadArguments) {
  Sparse matrix(AD_SPARSE_JACOBIAN, Arrow, Noise(3), 3);
  const auto unused = [](ad_tape *, int64_t, const ad_real *, int64_t, ad_real *, void *) {};
  Numbers x(3), entries(9);
  ad_sparse *made = matrix.sparse;
  EXPECT_EQ(ad_sparse_hessian(matrix.tape, made, unused, x.data(), nullptr, nullptr, entries.data(),
                              nullptr),
            AD_ERROR_ARGUMENT);
  EXPECT_EQ(
      ad_sparse_jacobian(matrix.tape, nullptr, unused, x.data(), nullptr, entries.data(), nullptr),
      AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_sparse_create(matrix.tape, AD_SPARSE_JACOBIAN, unused, 1 << 30, x.data(), 1, &made,
                             nullptr),
            AD_ERROR_LIMIT);
  EXPECT_EQ(
      ad_sparse_create(matrix.tape, AD_SPARSE_JACOBIAN, unused, 3, x.data(), 1, &made, nullptr),
      AD_ERROR_CALLBACK);
  EXPECT_EQ(made, nullptr);
}

TEST_P(SecondKernels, GiveTheirPatternFromTheirIndices) {
  const VectorFunction f = [](ad_tape *tape, const Reals &x) {
    const ad_array u = Pack(tape, x);
    Diffuse(tape, u, 5, 0.1);
    const ad_index i = ad_range(tape, 0, 5), j = ad_range(tape, 0, 2);
    const real inner = select(less(adfold::index_value(i), 4), ad_at(u, ad_shift(i, 1)), 0);
    Reals y = Unpack(ad_map(inner, i), 5);
    y[4] += ad_fold(AD_MAX, ad_at(Pack(tape, x), j), j);
    return y;
  };
  Sparse jacobian(AD_SPARSE_JACOBIAN, f, Noise(5), 5, executor());
  EXPECT_EQ(jacobian.Rows(), "12 23 34 04 01");
  EXPECT_TRUE(jacobian.MatchesDense(Noise(5, 2)));
  Sparse hessian(AD_SPARSE_HESSIAN, f, Noise(5), 5, executor());
  EXPECT_EQ(hessian.Rows(), "0 1 2 3 4");
  EXPECT_TRUE(hessian.MatchesDense(Noise(5, 2)));
}

// Listing each partial sum's inputs would take 10^10 steps, and as many bytes.
TEST(SparseMatrices, FindALongSumInLinearMemoryLarge) {
  const VectorFunction f = [](ad_tape *, const Reals &x) {
    real sum = 0;
    for (const real &element : x) sum += element * element;
    return Reals{sum};
  };
  for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN}) {
    Sparse matrix(kind, f, Noise(100000), 1);
    EXPECT_EQ(matrix.pattern.entry_count, 100000);
    EXPECT_EQ(matrix.pattern.colours, 1);
    EXPECT_LT(ad_tape_peak_bytes(matrix.tape), 40000000U);
  }
}

// The mask depends on the inputs. Its last point is out of range, and always masked.
TEST(SparseMasks, APatternHoldsWhereverAScatterIsMasked) {
  for (const ad_reducer *reducer : {AD_PROD, AD_MAX, AD_LOGSUMEXP, AD_NORM2})
    for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN}) {
      const VectorFunction f = [&](ad_tape *tape, const Reals &x) {
        const ad_array u = Pack(tape, x), sums = Pack(tape, {-x[5], -x[6]});
        const ad_index i = ad_range(tape, 0, 5);
        const ad_kernel kernel = ad_kernel_begin(tape);
        ad_store_if(kernel, greater(real(ad_at(u, i)), 1), reducer, square(real(ad_at(u, i))), sums,
                    ad_index_div(i, 2));
        ad_kernel_run(kernel);
        Reals y = Unpack(sums, 2);
        EXPECT_TRUE(ad_value(x[2]) > 1 || ad_value(x[3]) > 1 || ad_value(y[1]) == -ad_value(x[6]));
        return y;
      };
      Sparse sparse(kind, f, {2, 0.5, 0.6, 0.7, 0.1, 0.3, 0.4}, 2);
      EXPECT_TRUE(kind != AD_SPARSE_JACOBIAN || sparse.Rows() == "015 236") << sparse.Rows();
      EXPECT_TRUE(sparse.MatchesDense({0.5, 1.5, 1.2, 1.7, 0.1, 0.3, 0.4})) << reducer->name;
    }
}

// The colours and the direction that verifies them are more than one batch.
TEST(SparseColours, ComeFromOneRunOfTheFunction) {
  int runs = 0;
  Sparse sparse(
      AD_SPARSE_JACOBIAN,
      [&](ad_tape *, const Reals &x) {
        runs++;
        Reals y;
        for (size_t k = 0; k + 8 <= x.size(); k++) y.push_back(Blend(Reals(&x[k], &x[k] + 8)));
        return y;
      },
      Noise(107), 100);
  EXPECT_EQ(sparse.pattern.colours, 8);
  EXPECT_EQ(sparse.Evaluate(Noise(107, 1)), AD_OK);
  EXPECT_EQ(runs, 2);
  EXPECT_TRUE(sparse.MatchesDense(Noise(107, 2)));
}

#ifdef __x86_64__
TEST(SparseEntries, AnInfiniteOneRaisesNoTrap) {
  for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN}) {
    Sparse sparse(
        kind, [](ad_tape *, const Reals &x) { return Reals{sqrt(x[0])}; }, {1}, 1);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const ad_status status = sparse.Evaluate({0});
    fedisableexcept(FE_ALL_EXCEPT);
    EXPECT_EQ(status, AD_OK);
    EXPECT_TRUE(std::isinf(sparse.entries[0]));
  }
}
#endif

#endif
