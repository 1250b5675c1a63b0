// Kokkos code as it is written for double, on adfold::real. With a threaded Kokkos it runs on four
// threads, unless KOKKOS_NUM_THREADS says otherwise.
#include <Kokkos_ScatterView.hpp>
#include <numeric>

// Macros of an older header, which ours must bear.
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#include <adfold/kokkos.hpp>
#undef max
#undef min

// Every body here runs on the host, with a Kokkos for CUDA too.
#ifdef __CUDACC__
#undef KOKKOS_LAMBDA
#define KOKKOS_LAMBDA [=]
#endif

#include "kokkos/traced.hpp"
#include "support/gradient.hpp"

namespace {

using Real = adfold::real;
using Complex = Kokkos::complex<Real>;
using Numbers = std::vector<double>;
using Host = Kokkos::DefaultHostExecutionSpace;
using Range = Kokkos::RangePolicy<Host>;
using Team = Kokkos::TeamPolicy<Host>::member_type;
template <class Data>
using View = Kokkos::View<Data, Host>;

static_assert(std::is_trivially_copyable_v<Complex>);
#if KOKKOS_VERSION < 50000
static_assert(Kokkos::Experimental::epsilon<Real>::value == AD_EPSILON &&
              Kokkos::Experimental::finite_min<Real>::value == AD_LOWEST);
#if KOKKOS_VERSION >= 40000
static_assert(Kokkos::numbers::pi_v<Real> == M_PI);
#endif
#endif

class Session : public testing::Environment {
  void SetUp() override {
    setenv("KOKKOS_NUM_THREADS", "4", 0);
    Kokkos::initialize();
  }
  void TearDown() override { Kokkos::finalize(); }
};
const testing::Environment *const session = testing::AddGlobalTestEnvironment(new Session);

// The inputs as a View.
struct Inputs : Recording {
  explicit Inputs(const Numbers &numbers) : Recording(numbers), view("x", numbers.size()) {
    Kokkos::deep_copy(view, View<const Real *>(x.data(), x.size()));
  }
  View<Real *> view;
};

// A thousand different numbers below 1, of which those at `peaks` are raised to 2.
Numbers Field(std::initializer_list<int> peaks = {}) {
  Numbers numbers(1000);
  for (int k = 0; k < 1000; k++) numbers[k] = (k * 377 + 123) % 1000 / 1000.0;
  for (int k : peaks) numbers[k] = 2;
  return numbers;
}

Numbers Only(int index, double derivative) {
  Numbers gradient(index + 1);
  gradient[index] = derivative;
  return gradient;
}

Real Largest(const View<Real *> &array) {
  Real largest;
  Kokkos::parallel_reduce(
      Range(0, array.size()),
      KOKKOS_LAMBDA(int i, Real &accumulator) { accumulator = max(array(i), accumulator); },
      Kokkos::Max<Real>(largest));
  return largest;
}

TEST(KokkosMax, AUniqueMaximumGetsTheWholeAdjoint) {
  for (int peak : {0, 321, 600, 999}) {
    Inputs in(Field({peak}));
    EXPECT_TRUE(in.Gives(Largest(in.view), 2, Only(peak, 1)));
  }
  EXPECT_EQ(Largest(View<Real *>("none", 0)), -INFINITY);
}

TEST(KokkosMax, TiedMaximaGetSharesThatSumToOne) {
  Inputs in(Field({3, 4, 400, 700, 998}));
  ASSERT_EQ(in.tape.backward(Largest(in.view)), AD_OK);
  const Numbers shares = in.tape.adjoints(in.x);
  EXPECT_EQ(std::accumulate(shares.begin(), shares.end(), 0.0), 1);
  for (int k = 0; k < 1000; k++) EXPECT_TRUE(in.x[k] == 2 ? shares[k] >= 0 : shares[k] == 0) << k;
}

// What a threaded back end does with a reducer, so that a serial Kokkos tests that too.
template <class Reducer, class Term>
auto JoinOnThreads(const Term &term) {
  typename Reducer::value_type result, parts[4];
  const Reducer reducer(result);
#pragma omp parallel for num_threads(4)
  for (int k = 0; k < 4; k++) {
    reducer.init(parts[k]);
    reducer.join(parts[k], term(k));
  }
  using Joined =
      std::conditional_t < KOKKOS_VERSION<30700, volatile decltype(result), decltype(result)>;
  reducer.init(result);
  for (Joined &part : parts) reducer.join(static_cast<Joined &>(result), part);
  return result;
}

TEST(KokkosReducers, JoinWhatOtherThreadsRecorded) {
  Recording r({1, 3, 2, 4, 2});
  auto term = [&](int k) { return r.x[k] * r.x[4]; };
  EXPECT_TRUE(r.Gives(JoinOnThreads<Kokkos::Max<Real>>(term), 8, {0, 0, 0, 2, 4}));
  EXPECT_TRUE(r.Gives(JoinOnThreads<Kokkos::Min<Real>>(term), 2, {2, 0, 0, 0, 1}));
  EXPECT_TRUE(r.Gives(JoinOnThreads<Kokkos::Sum<Real>>(term), 20, {2, 2, 2, 2, 10}));
  EXPECT_TRUE(r.Gives(JoinOnThreads<Kokkos::Prod<Real>>(term), 384, {384, 128, 192, 96, 768}));
  const Complex product =
      JoinOnThreads<Kokkos::Prod<Complex>>([&](int k) { return Complex(0, r.x[k]); });
  EXPECT_TRUE(r.Gives(product.real(), 24, {24, 8, 12, 6}));
}

TEST(KokkosReducers, JoinsKeepANanFromAnyThread) {
  for (int blown = 0; blown < 4; blown++) {
    Numbers numbers = {1, 3, 2, 4};
    numbers[blown] = NAN;
    Recording r(numbers);
    using Located = Kokkos::ValLocScalar<Real, int>;
    auto plain = [&](int k) { return r.x[k]; };
    auto located = [&](int k) { return Located{r.x[k], k}; };
    const auto high = JoinOnThreads<Kokkos::MaxLoc<Real, int>>(located);
    const auto low = JoinOnThreads<Kokkos::MinLoc<Real, int>>(located);
    const auto span = JoinOnThreads<Kokkos::MinMax<Real>>([&](int k) {
      return Kokkos::MinMaxScalar<Real>{r.x[k], r.x[k]};
    });
    const auto both = JoinOnThreads<Kokkos::MinMaxLoc<Real, int>>([&](int k) {
      return Kokkos::MinMaxLocScalar<Real, int>{r.x[k], r.x[k], k, k};
    });
    for (int place : {high.loc, low.loc, both.min_loc, both.max_loc}) EXPECT_EQ(place, blown);
    for (Real result :
         {JoinOnThreads<Kokkos::Max<Real>>(plain), JoinOnThreads<Kokkos::Min<Real>>(plain),
          high.val, low.val, span.min_val, span.max_val, both.min_val, both.max_val}) {
      EXPECT_TRUE(isnan(result)) << blown;
      ASSERT_EQ(r.tape.backward(result), AD_OK);
      EXPECT_EQ(r.tape.adjoint(r.x[blown]), 1);
    }
  }
}

TEST(KokkosReducers, PlacesSettleATieInAnyOrderOfJoins) {
  Recording r({5, 5, 5, 5});
  auto term = [&](int k) { return Kokkos::ValLocScalar<Real, int>{r.x[k], (k + 2) % 4}; };
  const auto high = JoinOnThreads<Kokkos::MaxLoc<Real, int>>(term);
  EXPECT_EQ(high.loc, 0);
  EXPECT_TRUE(r.Gives(high.val, 5, {0, 0, 1}));
#if KOKKOS_VERSION >= 30600
  const auto both = JoinOnThreads<Kokkos::MinMaxFirstLastLoc<Real, int>>([&](int k) {
    return Kokkos::MinMaxLocScalar<Real, int>{r.x[k], r.x[k], k, k};
  });
  EXPECT_TRUE(both.min_loc == 0 && both.max_loc == 3);
#endif
}

TEST(KokkosReducers, SumProdAndMinRunInOnePass) {
  Inputs in({2, 4, 0.5, 1, 5, 3, 1, 1});
  const auto x = in.view;
  Real sum, product, least;
  Kokkos::parallel_reduce(
      "three", Range(0, 8),
      KOKKOS_LAMBDA(int i, Real &s, Real &p, Real &l) {
        s += x(i) * x(i);
        p *= x(i);
        l = Kokkos::min(l, 2 * x(i));
      },
      Kokkos::Sum<Real>(sum), Kokkos::Prod<Real>(product), Kokkos::Min<Real>(least));
  EXPECT_TRUE(in.Gives(sum, 57.25, {4, 8, 1, 2, 10, 6, 2, 2}));
  EXPECT_TRUE(in.Gives(product, 60, {30, 15, 120, 60, 12, 20, 60, 60}));
  EXPECT_TRUE(in.Gives(least, 1, {0, 0, 2}));
}

TEST(KokkosReducers, MinMaxAndLocationsGiveTheWinnersDerivatives) {
  Numbers numbers = Field({700});
  numbers[300] = -3;
  Inputs in(numbers);
  const auto x = in.view;
  Kokkos::MinMax<Real>::value_type span;
  Kokkos::MinLoc<Real, int>::value_type low, high;
  Kokkos::parallel_reduce(
      Range(0, 1000),
      KOKKOS_LAMBDA(int i, decltype(span) &s) {
        s.min_val = min(s.min_val, x(i));
        s.max_val = max(s.max_val, x(i));
      },
      Kokkos::MinMax<Real>(span));
  Kokkos::parallel_reduce(
      Range(0, 1000),
      KOKKOS_LAMBDA(int i, decltype(low) &best) {
        if (x(i) < best.val) best.val = x(i), best.loc = i;
      },
      Kokkos::MinLoc<Real, int>(low));
  Kokkos::parallel_reduce(
      Range(0, 1000),
      KOKKOS_LAMBDA(int i, decltype(high) &best) {
        if (3 * x(i) > best.val) best.val = 3 * x(i), best.loc = i;
      },
      Kokkos::MaxLoc<Real, int>(high));
  EXPECT_TRUE(in.Gives(span.min_val, -3, Only(300, 1)));
  EXPECT_TRUE(in.Gives(span.max_val, 2, Only(700, 1)));
  EXPECT_TRUE(in.Gives(low.val, -3, Only(300, 1)));
  EXPECT_TRUE(in.Gives(high.val, 6, Only(700, 3)));
  EXPECT_TRUE(low.loc == 300 && high.loc == 700);
}

TEST(KokkosReducers, TenByTenCellsSumIntoAScalarAndIntoAView) {
  Recording r({});
  const View<Real **> cells("cells", 10, 10);
  const Kokkos::MDRangePolicy<Host, Kokkos::Rank<2>> box({0, 0}, {10, 10}, {3, 4});
  Kokkos::parallel_for(box, [&](int i, int j) { cells(i, j) = r.tape.input(0.5 * i * j); });
  r.x.assign(cells.data(), cells.data() + 100);
  auto add = KOKKOS_LAMBDA(int i, int j, Real &sum) { sum += cells(i, j); };
  Real sums[2];
  const View<Real> result("result");
  Kokkos::parallel_reduce(box, add, sums[0]);
  Kokkos::parallel_reduce(box, add, result);
  Kokkos::deep_copy(sums[1], result);
  for (Real sum : sums) {
    EXPECT_EQ(sum.value(), 1012.5);
    EXPECT_TRUE(r.Gives(sum, 1012.5, Numbers(100, 1)));
  }
}

struct Pair {
  Real re, im;
  void operator+=(const Pair &other) { re += other.re, im += other.im; }
#if KOKKOS_VERSION < 30700
  void operator+=(const volatile Pair &other) volatile { re += other.re, im += other.im; }
#endif
};

TEST(KokkosReducers, TenComplexNumbersSumAsAUsersStructAndAsKokkossOwn) {
  Recording r({0.5, -0.5});
  const Real a = r.x[0], b = r.x[1];
  Pair pair;
  Complex z;
  Kokkos::parallel_reduce(
      Range(0, 10),
      KOKKOS_LAMBDA(int k, Pair &sum) {
        sum += Pair{a * k, b * k};
      },
      pair);
  Kokkos::parallel_reduce(
      Range(0, 10), KOKKOS_LAMBDA(int k, Complex &sum) { sum += k * Complex(a, b); },
      Kokkos::Sum<Complex>(z));
  for (Pair sum : {pair, Pair{z.real(), z.imag()}}) {
    EXPECT_TRUE(r.Gives(sum.re, 22.5, {45, 0}));
    EXPECT_TRUE(r.Gives(sum.im, -22.5, {0, 45}));
  }
}

TEST(KokkosScan, EveryPrefixHasItsDerivative) {
  Inputs in(Numbers(1000, 3));
  const View<Real *> x = in.view, before("before", 1000);
  Real total;
  Kokkos::parallel_scan(
      Range(0, 1000),
      KOKKOS_LAMBDA(int i, Real &sum, bool is_final) {
        if (is_final) before(i) = sum;
        sum += x(i) * x(i);
      },
      total);
  for (int k : {0, 1, 499, 999}) EXPECT_TRUE(in.Gives(before(k), 9 * k, Numbers(k, 6)));
  EXPECT_TRUE(in.Gives(total, 9000, Numbers(1000, 6)));
}

TEST(KokkosTeams, ReduceAtEveryLevelThroughScratch) {
  Inputs in({1, 2, 3, 4, 8, 7, 6, 5});
  const auto x = in.view;
  using Scratch = Kokkos::View<Real *, Host::scratch_memory_space, Kokkos::MemoryUnmanaged>;
  auto policy = Kokkos::TeamPolicy<Host>(2, std::min(2, Host().concurrency()));
  Real result;  // the sum over two rows of the largest element times the sum of squares
  Kokkos::parallel_reduce(
      policy.set_scratch_size(0, Kokkos::PerTeam(static_cast<int>(Scratch::shmem_size(4)))),
      KOKKOS_LAMBDA(const Team &team, Real &total) {
        const Scratch squares(team.team_scratch(0), 4);
        Real top, sum;
        Kokkos::parallel_reduce(
            Kokkos::TeamThreadRange(team, 4),
            [&](int k, Real &best) {
              const Real element = x(4 * team.league_rank() + k);
              squares(k) = element * element;
              best = max(best, element);
            },
            Kokkos::Max<Real>(top));
        team.team_barrier();
        Kokkos::parallel_reduce(
            Kokkos::TeamThreadRange(team, 2),
            [&](int half, Real &outer) {
              Real inner;
              Kokkos::parallel_reduce(
                  Kokkos::ThreadVectorRange(team, 2),
                  [&](int k, Real &s) { s += squares(2 * half + k); }, inner);
              outer += inner;
            },
            sum);
        Kokkos::single(Kokkos::PerTeam(team), [&] { total += top * sum; });
      },
      result);
  EXPECT_TRUE(in.Gives(result, 4 * 30 + 8 * 174, {8, 16, 24, 32 + 30, 128 + 174, 112, 96, 80}));
}

TEST(KokkosAtomics, LoseNoUpdate) {
  Inputs in(Field({777}));
  View<Real *> x = in.view, cells("cells", 5);
  const Kokkos::View<Real *, Host, Kokkos::MemoryTraits<Kokkos::Atomic>> atomic = cells;
  Kokkos::Experimental::ScatterView<Real *, Kokkos::LayoutRight, Host> scatter(cells);
  Kokkos::parallel_for(
      Range(0, 1000), KOKKOS_LAMBDA(int i) {
        Kokkos::atomic_add(&cells(0), 2 * x(i));
        Kokkos::atomic_sub(&cells(0), 0.5);
        Kokkos::atomic_fetch_add(&cells(0), 1);
        Kokkos::atomic_fetch_max(&cells(1), x(i));
        Kokkos::atomic_fetch_max(&cells(1), 1.5);
        atomic(2) -= x(i);
        scatter.access()(3) += x(i);
      });
  Kokkos::Experimental::contribute(cells, scatter);
  const double sum = std::accumulate(in.x.begin(), in.x.end(), Real()).value();
  EXPECT_TRUE(in.Gives(cells(0), 2 * sum + 500, Numbers(1000, 2)));
  EXPECT_TRUE(in.Gives(cells(1), 2, Only(777, 1)));
  EXPECT_TRUE(in.Gives(cells(2), -sum, Numbers(1000, -1)));
  EXPECT_TRUE(in.Gives(cells(3), sum, Numbers(1000, 1)));
}

TEST(KokkosViews, StartAtZeroAndCopyWithTheirDerivatives) {
  Inputs in({0, 5, 7});
  const View<Real **> grid("grid", 3, 2);
  EXPECT_TRUE(in.Gives(grid(2, 1), 0, {0}));
  Kokkos::deep_copy(grid, in.x[0]);  // a zero, but not one that memset could write
  Kokkos::deep_copy(Kokkos::subview(grid, Kokkos::ALL, 1), in.view);
  EXPECT_TRUE(in.Gives(grid(1, 0) + 2 * grid(2, 1), 14, {1, 0, 2}));
  const View<double *> numbers("numbers", 3);
  Kokkos::deep_copy(numbers, in.view);
  EXPECT_EQ(numbers(2), 7);
  const Kokkos::View<float *[2], Kokkos::LayoutLeft, Kokkos::HostSpace> floats("floats", 3);
  Kokkos::deep_copy(Kokkos::DefaultHostExecutionSpace(), floats, View<const Real *[2]>(grid));
  Kokkos::fence();
  EXPECT_TRUE(floats(2, 0) == 0 && floats(2, 1) == 7);
  Kokkos::deep_copy(in.view, numbers);
  Kokkos::deep_copy(grid, 1.5);
  EXPECT_TRUE(in.Gives(in.view(1) + grid(2, 1), 6.5, {0}));
}

TEST(KokkosMath, TakesRealsAndMixedOperands) {
  Recording r({0, 4, 2});
  const Real zero = r.x[0], a = r.x[1], b = r.x[2];
  EXPECT_TRUE(r.Gives(Kokkos::cos(zero) + Kokkos::sin(zero) + Kokkos::exp(zero), 2, {2}));
  EXPECT_TRUE(r.Gives(Kokkos::max(a, b * b), 4, {0, 0.5, 2}));
  EXPECT_TRUE(r.Gives(Kokkos::min(0, -a) + Kokkos::fmax(b, 1.0) + Kokkos::abs(-b), 0, {0, -1, 2}));
  EXPECT_TRUE(
      r.Gives(Kokkos::pow(b, 3) + Kokkos::sqrt(a) + Kokkos::rsqrt(a), 10.5, {0, 0.1875, 12}));
  EXPECT_TRUE(r.Gives(Kokkos::clamp(a, 0.0, b), 2, {0, 0, 1}));
  EXPECT_TRUE(Kokkos::isnan(zero / r.x[0]) && Kokkos::isfinite(a));
#if KOKKOS_VERSION < 40000
  EXPECT_TRUE(r.Gives(Kokkos::Experimental::tanh(zero), 0, {1}));
#endif

  // On the imaginary axis: sqrt(2i) is 1 + i, with the derivative (1 - i) / 4.
  Complex z(zero, b);
  EXPECT_TRUE(r.Gives(Kokkos::sqrt(z).real(), 1, {0.25, 0, 0.25}));
  EXPECT_TRUE(r.Gives(Kokkos::pow(z, 2).imag() + Kokkos::abs(z), 2, {4, 0, 1}));
  z /= Complex(a);
  EXPECT_TRUE(r.Gives((2.0 * z - 1).imag(), 1, {0, -0.25, 0.5}));
}

TEST(KokkosComplex, KeepsItsRangeAndMixesWithPlainNumbers) {
  Recording r({-1e9, 1000, 2});
  const Real far = r.x[0], large = r.x[1], two = r.x[2];
  const Kokkos::complex<double> plain(3, 4);
  EXPECT_TRUE(r.Gives(1e9 * asinh(Complex(far, 1)).real(), -21.416413017506358e9, {1}));
  EXPECT_TRUE(r.Gives(tanh(Complex(large, 1)).real(), 1, {}));
  EXPECT_TRUE(
      r.Gives((Complex(1e308, 1e308) / Complex(two * 5e307, 1e308)).real(), 1, {0, 0, -0.25}));
  EXPECT_TRUE(r.Gives((Complex(two, 1) * plain + plain / two - plain).imag(), 9, {0, 0, 3}));
  EXPECT_TRUE(r.Gives((std::complex(0.0, 1.0) - Complex(0, two)).imag(), -1, {0, 0, -1}));
  EXPECT_TRUE(r.Gives(pow(plain, two).real(), -7, {0, 0, -7 * log(5.0) - 24 * atan2(4.0, 3.0)}));
  EXPECT_TRUE(r.Gives(pow(2.0, Complex(two)).real(), 4, {0, 0, 4 * M_LN2}));
  EXPECT_TRUE(r.Gives(pow(Complex(two), Kokkos::complex<double>(3)).real(), 8, {0, 0, 12}));
  EXPECT_TRUE(Complex(two, 1) != plain && Complex(3, 4) == plain && Complex(two) != 0);
  EXPECT_TRUE(r.Gives(Kokkos::polar(3.0, two).imag(), 3 * sin(2.0), {0, 0, 3 * cos(2.0)}));
}

// The sum of (i + 1) x(i, j)^2, where x(i, j) is i + 10 j.
template <class Grid>
void ExpectLent(const Grid &values, const Grid &gradient) {
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 3; j++) values(i, j) = i + 10 * j;
  adfold::tape tape;
  const ad_index i = ad_range(tape, 0, 2), j = ad_range(tape, 0, 3);
  const Real x =
      adfold::at(adfold::borrow(tape, typename Grid::const_type(values), gradient), i, j);
  const Real same = adfold::at(adfold::borrow(tape, values), i, j);
  const Real sum = adfold::fold(AD_SUM, (adfold::index_value(i) + 1) * x * same, i, j);
  ASSERT_EQ(tape.backward(sum), AD_OK) << tape.message();
  EXPECT_EQ(sum, 500 + 2 * 563);
  EXPECT_TRUE(gradient(0, 2) == 20 && gradient(1, 0) == 2 && gradient(1, 1) == 22);
}

TEST(KokkosLending, TakesAnyLayout) {
  using Left = Kokkos::View<double **, Kokkos::LayoutLeft, Host>;
  ExpectLent(View<double **>("x", 2, 3), View<double **>("gradient", 2, 3));
  ExpectLent(Left("x", 2, 3), Left("gradient", 2, 3));
  const View<double ***> both("both", 2, 3, 2);
  ExpectLent(Kokkos::subview(both, Kokkos::ALL, Kokkos::ALL, 0),
             Kokkos::subview(View<double ***>("gradient", 2, 3, 2), Kokkos::ALL, Kokkos::ALL, 1));

  adfold::tape tape;
  const ad_array unlike = adfold::borrow(tape, View<double **>("x", 2, 3), Left("gradient", 2, 3));
  EXPECT_EQ(ad_array_status(unlike), AD_ERROR_SHAPE);
  EXPECT_NE(std::string(tape.message()).find("strides"), std::string::npos) << tape.message();
  const View<double> one("one");
  EXPECT_EQ(ad_array_status(adfold::borrow(tape, one, View<double>())), AD_ERROR_ARGUMENT);
  const Kokkos::View<double *, Kokkos::LayoutStride, Host> repeated(one.data(),
                                                                    Kokkos::LayoutStride(9, 0));
  one() = 7;
  EXPECT_EQ(ad_value(ad_at(adfold::borrow(tape, repeated), 8)), 7);
}

// A memory space that the host cannot reach, which a Kokkos without a GPU does not have.
struct FarSpace {
  using memory_space = FarSpace;
  using execution_space = Host;
};
struct FarView : View<double *> {
  using memory_space = FarSpace;
};

TEST(KokkosLending, SaysWhereTheMemoryIs) {
  EXPECT_EQ(adfold::shape_of(View<double *>()).memory, AD_MEMORY_HOST);
  EXPECT_EQ(adfold::shape_of(FarView()).memory, AD_MEMORY_DEVICE);
}

}  // namespace
