// std::complex<adfold::real>, against the values of complex<double> and slopes in long double.
#include <functional>
#include <random>
#include <sstream>

#include "kernel/executors.hpp"
#include "support/gradient.hpp"

namespace {

using namespace std::complex_literals;
using Real = adfold::real;
using Complex = std::complex<Real>;
using Plain = std::complex<double>;
using Wide = std::complex<long double>;

static_assert(std::is_trivially_copyable_v<Complex> && sizeof(Complex) == 2 * sizeof(Real));
static_assert(!std::is_constructible_v<Plain, Complex>);
static_assert(std::is_same_v<decltype(Real() * 1i), Complex>);

struct Function {
  const char *name;
  Complex (*ours)(Complex);
  Plain (*plain)(Plain);
  Wide (*slope)(Wide);
};

// 1 - z and 1 + z, with the sign of a zero kept.
Wide Below(Wide z) { return {1 - z.real(), -z.imag()}; }
Wide Above(Wide z) { return {1 + z.real(), z.imag()}; }
Wide Turned(Wide z) { return {-z.imag(), z.real()}; }
Wide ArcSlope(Wide z) { return 1.0L / sqrt(Below(z)) / sqrt(Above(z)); }
Wide Secant(Wide z) { return std::abs(z.real()) > 1e4 ? 0 : 1.0L / cosh(z); }

const std::vector<Function> &Functions() {
  // clang-format off
#define ROW(call, slope) \
  {#call, [](Complex z) -> Complex { return call; }, [](Plain z) -> Plain { return call; }, \
   []([[maybe_unused]] Wide z) -> Wide { return slope; }}
  static const std::vector<Function> functions = {
      ROW(std::sqrt(z), 0.5L / sqrt(z)), ROW(exp(z), exp(z)), ROW(log(z), 1.0L / z),
      ROW(log10(z), 1.0L / z / logl(10)), ROW(sin(z), cos(z)), ROW(cos(z), -sin(z)),
      ROW(tan(z), Secant(Turned(z)) * Secant(Turned(z))), ROW(sinh(z), cosh(z)),
      ROW(cosh(z), sinh(z)), ROW(tanh(z), Secant(z) * Secant(z)), ROW(asin(z), ArcSlope(z)),
      ROW(acos(z), -ArcSlope(z)), ROW(asinh(z), ArcSlope(Turned(z))),
      ROW(acosh(z), 1.0L / sqrt(z - 1.0L) / sqrt(z + 1.0L)),
      ROW(atan(z), 1.0L / Below(Turned(z)) / Above(Turned(z))),
      ROW(atanh(z), 1.0L / Below(z) / Above(z)), ROW(1.0 / z, -1.0L / z / z),
      ROW(Plain(3e200, -4e200) / z, -Wide(3e200, -4e200) / z / z),
      ROW(z / Plain(3e-200, 4e-200), 1.0L / Wide(3e-200, 4e-200)), ROW(z * z, 2.0L * z),
      ROW(pow(z, 3), 3.0L * z * z), ROW(pow(z, -2), -2.0L / z / z / z),
      ROW(pow(z, 2.5), 2.5L * z * sqrt(z)), ROW(pow(z, -0.5), -0.5L / z / sqrt(z)),
      ROW(pow(z, 0.5 + 2i), (0.5L + 2il) * exp((-0.5L + 2il) * log(z)))};
#undef ROW
  // clang-format on
  return functions;
}

// The axes with both zeros, the branch points and their neighbours, the ends of the range, and
// seeded points of every magnitude.
std::vector<Plain> Plane() {
  std::vector<double> marks;
  for (double size : {0.0, 1e-300, 1e-170, 1e-100, 1e-9, 0.3, 1 - 0x1p-53, 1.0, 1 + 0x1p-52, M_PI_2,
                      3.0, 30.0, 350.0, 710.0, 1e9, 1e100, 1e170, 1e300, 1e308})
    marks.insert(marks.end(), {size, -size});
  std::vector<Plain> points;
  for (double x : marks)
    for (double y : marks) points.emplace_back(x, y);
  std::mt19937_64 bits(1);
  auto random = [&] { return static_cast<double>(bits() >> 11) * 0x1p-52 - 1; };
  for (double decades : {1, 3, 20, 300})
    for (int k = 0; k < 100; k++) {
      const double x = std::pow(10, decades * random()), y = std::pow(10, decades * random());
      points.push_back({std::copysign(x, random()), std::copysign(y, random())});
    }
  return points;
}

bool IsSame(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

bool IsFinite(Plain z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

// 12 digits of the modulus.
bool IsNear(Plain found, Wide truth) {
  return abs(Wide(found) - truth) <= 1e-12L * abs(truth) + 4 * DBL_MIN;
}

TEST(Complex, HasTheValuesOfComplexDoubleBitForBit) {
  std::vector<Plain> points = Plane();
  for (double special : {HUGE_VAL, -HUGE_VAL, static_cast<double>(NAN)})
    points.insert(points.end(), {{special, 0}, {1, special}, {special, special}});
  for (const Function &f : Functions())
    for (Plain z : points) {
      const Plain found =
          adfold::value(f.ours({adfold::dual(z.real(), 1), adfold::dual(z.imag(), 2)}));
      const Plain wanted = f.plain(z);
      ASSERT_TRUE(IsSame(found.real(), wanted.real()) && IsSame(found.imag(), wanted.imag()))
          << f.name << " at " << z << " is " << found << ", not " << wanted;
    }
}

// So that the slopes above are no mere copy of the library's.
TEST(Complex, HasTheSlopesThatDifferencesGiveOnEitherSideOfACut) {
  for (const Function &f : Functions())
    for (Plain z : {Plain(0.3, 0.4), {-2, 0.0}, {-2, -0.0}, {2, -0.0}, {0.0, 3}, {-0.0, -3}}) {
      const double h = 1e-6;
      const Plain ahead =
          z.imag() == 0 ? Plain(z.real() + h, z.imag()) : Plain(z.real(), z.imag() + h);
      const Plain behind =
          z.imag() == 0 ? Plain(z.real() - h, z.imag()) : Plain(z.real(), z.imag() - h);
      const Plain slope = (f.plain(ahead) - f.plain(behind)) / (ahead - behind);
      Recording r({z.real(), z.imag()});
      ASSERT_EQ(r.tape.backward(f.ours({r.x[0], r.x[1]}).imag()), AD_OK) << r.tape.message();
      const Plain found(r.tape.adjoint(r.x[1]), r.tape.adjoint(r.x[0]));
      EXPECT_LE(abs(found - slope), 1e-7 * abs(slope)) << f.name << " at " << z;
    }
}

// A function's values at the points, and its derivatives in the given direction.
struct Sample {
  std::vector<Plain> values, slopes;
};
using Sampler = std::function<Sample(const Function &, const std::vector<Plain> &, Plain)>;

// Valgrind has no long double, so the tests that call this have Large in their names.
void ExpectTwelveDigits(const Sampler &sample) {
  const std::vector<Plain> points = Plane();
  for (const Function &f : Functions())
    for (Plain direction : {Plain(1), Plain(0, 1)}) {
      const Sample found = sample(f, points, direction);
      int compared = 0, faults = 0;
      for (size_t k = 0; k < points.size() && faults < 3; k++) {
        const Plain value = f.plain(points[k]);
        const Wide slope = f.slope(points[k]) * Wide(direction);
        if (!IsFinite(value) || !IsFinite(Plain(slope))) continue;
        compared++;
        if (IsNear(found.values[k], value) && IsNear(found.slopes[k], slope)) continue;
        faults++;
        ADD_FAILURE() << f.name << " at " << points[k] << " is " << found.values[k]
                      << " with slope " << found.slopes[k] << ", not " << value << " and " << slope;
      }
      EXPECT_GT(compared, 500) << f.name;
    }
}

TEST(Complex, SlopesKeepTwelveDigitsOverALargePlane) {
  ExpectTwelveDigits([](const Function &f, const std::vector<Plain> &points, Plain direction) {
    Sample sample;
    for (Plain z : points) {
      const Complex w = f.ours(
          {adfold::dual(z.real(), direction.real()), adfold::dual(z.imag(), direction.imag())});
      sample.values.push_back(adfold::value(w));
      sample.slopes.emplace_back(w.real().tangent(), w.imag().tangent());
    }
    return sample;
  });
}

TEST(Complex, KernelsKeepTwelveDigitsOverALargePlane) {
  UseTheBuildsCache();
  ExpectTwelveDigits([](const Function &f, const std::vector<Plain> &points, Plain direction) {
    Tape tape(0, "simd");
    const std::vector<Plain> tangents(points.size(), direction);
    const ad_array in = ad_array_dual(tape, ad_shape(points.size(), 2),
                                      reinterpret_cast<const double *>(&points[0]),
                                      reinterpret_cast<const double *>(&tangents[0]));
    const ad_index i = ad_range(tape, 0, static_cast<int64_t>(points.size()));
    const ad_index part = ad_range(tape, 0, 2);
    const Complex w = f.ours({adfold::at(in, i, 0), adfold::at(in, i, 1)});
    const ad_array out = ad_map(select(adfold::index_value(part), w.imag(), w.real()), i, part);
    Sample sample = {points, points};
    EXPECT_EQ(ad_array_values(out, reinterpret_cast<double *>(&sample.values[0])), AD_OK);
    EXPECT_EQ(ad_array_tangents(out, reinterpret_cast<double *>(&sample.slopes[0])), AD_OK)
        << tape.Message();
    return sample;
  });
}

TEST(Complex, KernelsSweepThroughArraysAndParameters) {
  Recording r({2, 0.5});
  const double values[] = {2e6, 3};
  double gradient[2];
  const ad_index i = ad_range(r.tape, 0, 2);
  const Real t = adfold::at(ad_array_input(r.tape, ad_shape(2), values, gradient), i);
  auto impedance = [&](Real frequency) {
    const Complex z = sqrt(frequency * 1i);
    return abs(pow(tanh(z), r.x[1]) / Complex(r.x[0], 1) / z);
  };
  const Real folded = adfold::fold(AD_SUM, impedance(t), i);
  r.x.insert(r.x.end(), {r.tape.input(values[0]), r.tape.input(values[1])});
  const Real scalars = impedance(r.x[2]) + impedance(r.x[3]);
  ASSERT_EQ(r.tape.backward(scalars), AD_OK);
  const std::vector<double> wanted = r.tape.adjoints(r.x);
  EXPECT_TRUE(r.Gives(folded, scalars.value(), {wanted[0], wanted[1]}));
  for (int k = 0; k < 2; k++) EXPECT_NEAR(gradient[k] / wanted[2 + k], 1, 1e-12);
}

TEST(Complex, PowersHaveTheirSlopesByTheExponentAndAtTheOrigin) {
  Recording r({2, 0, 3});
  const Real two = r.x[0], zero = r.x[1], three = r.x[2];
  EXPECT_TRUE(r.Gives(std::pow(Complex(two, zero), three).imag(), 0, {0, 12, 0}));
  EXPECT_TRUE(r.Gives(std::pow(two, Complex(three, zero)).imag(), 0, {0, 8 * M_LN2, 0}));
  EXPECT_TRUE(r.Gives(pow(Complex(two), Complex(three)).real(), 8, {12, 0, 8 * M_LN2}));
  EXPECT_TRUE(r.Gives(pow(Complex(0, zero), 1.0).imag(), 0, {0, 1}));
  EXPECT_TRUE(r.Gives(pow(Complex(zero), three).real(), 0, {}));
  EXPECT_TRUE(r.Gives(pow(Complex(zero), 0.0).real(), 1, {}));
  EXPECT_TRUE(r.Gives(sqrt(Complex(zero)).real(), 0, {0, HUGE_VAL}));
}

TEST(Complex, HasAModulusAndAnAngleAtAnyScale) {
  Recording r({3e-200, 4e-200, 0});
  const Complex z(r.x[0], r.x[1]);
  EXPECT_TRUE(r.Gives(abs(z), 5e-200, {0.6, 0.8}));
  EXPECT_TRUE(r.Gives(arg(z) * 1e-200, 0, {-0.16, 0.12}));
  EXPECT_TRUE(r.Gives(abs(Complex(r.x[2], r.x[2])), 0, {}));
  EXPECT_TRUE(r.Gives(abs(Complex(HUGE_VAL, r.x[0])), HUGE_VAL, {}));
  EXPECT_TRUE(r.Gives(proj(conj(z)).imag(), 0, {0, -1}));
  EXPECT_EQ(adfold::value(proj(Complex(r.x[0], -HUGE_VAL))), Plain(HUGE_VAL, 0));
}

TEST(Complex, MixesWithPlainNumbers) {
  Recording r({0.5, 2});
  const Real t = r.x[0], u = r.x[1];
  const Plain impedance(3, 4);
  EXPECT_TRUE(r.Gives((Complex(t, 1) * impedance).imag(), 5, {4}));
  EXPECT_TRUE(r.Gives((impedance - Complex(t, u) + 1if).imag(), 3, {0, -1}));
  EXPECT_TRUE(r.Gives((t + u * 1i).imag() + (impedance / u).real(), 3.5, {0, 0.25}));
  EXPECT_TRUE(r.Gives(exp(1i * t).real(), cos(0.5), {-sin(0.5)}));
  EXPECT_TRUE(r.Gives(std::polar(3, t).imag(), 3 * sin(0.5), {3 * cos(0.5)}));
  EXPECT_TRUE(r.Gives(std::pow(1i, u).imag(), 0, {0, -M_PI_2}));
  EXPECT_TRUE(
      r.Gives(pow(2, Complex(u)).real() + pow(Complex(u), 2L).real(), 8, {0, 4 * M_LN2 + 4}));
  Complex z = 1.0;
  z = 2, z += t, z *= 1i, z -= 1, z /= impedance, z *= 25U;
  EXPECT_TRUE(r.Gives(z.real(), 7, {4}));
  z = impedance;
  EXPECT_TRUE(z == impedance && impedance == z && z != 3 && 1i != z);
  std::stringstream stream;
  stream << Complex(t, u);
  EXPECT_TRUE(stream >> z && z == 0.5 + 2i);
}

TEST(Complex, AShortCutIsAnErrorOnlyWhereBothPartsTie) {
  Recording r({0, 1});
  const Complex z(r.x[0], r.x[1]), same = z;
  EXPECT_TRUE(z != 0 && !(Real(0) == z) && z == same);
  EXPECT_TRUE(r.Gives(z.imag(), 1, {0, 1}));
  EXPECT_EQ(r.tape.backward(z == 1i ? 0 : z.imag()), AD_ERROR_BRANCH);
}

TEST(Complex, CarriesTheErrorOfAnOperand) {
  Recording r({1});
  r.tape.reset();
  EXPECT_EQ(r.tape.backward((1.0 / Complex(r.tape.input(1), r.x[0])).real()), AD_ERROR_STALE);
}

}  // namespace
