// Runs the sweep, and prints its counts when the program ends.
#include "cxx/eigen/sweep.hpp"

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

const char *const kNames[] = {"random",   "diagonal", "upper",          "lower",         "banded",
                              "identity", "singular", "early singular", "twice singular"};

// A positive semidefinite matrix of small whole numbers, so that its rank is exact.
double SingularEntry(unsigned kind, int i, int j, int size) {
  const auto factor = [&](int row, int k) {
    if (kind == kEarlySingular && row == 1) row = 0;
    return (row == k ? 2 + row : 0) + (row + 2 * k) % 3 - 1;
  };
  double sum = 0;
  for (int k = 0; k < size - (kind == kTwiceSingular ? 2 : 1); k++)
    sum += factor(i, k) * factor(j, k);
  return sum;
}

Matrix<double> MatrixOf(unsigned kind, int rows, int cols) {
  std::mt19937 generator(kind);
  Matrix<double> a(rows, cols);
  for (int j = 0; j < cols; j++)
    for (int i = 0; i < rows; i++) {
      const double random = static_cast<double>(generator() % 2001) / 1000 - 1;
      const bool is_kept = kind == kRandom || (kind == kUpper && i < j) ||
                           (kind == kLower && i > j) || (kind == kBanded && std::abs(i - j) == 1);
      a(i, j) = i == j ? rows + (i * 3 % 7) + random / 4 : is_kept ? random : 0;
      if (kind == kIdentity) a(i, j) = i == j;
      if ((kind & kAllSingular) != 0) a(i, j) = SingularEntry(kind, i, j, std::min(rows, cols));
    }
  return a;
}

// Entry k of the matrix and then the right-hand side.
template <class Scalar>
struct Point {
  Matrix<Scalar> a, b;

  Eigen::Index size() const { return a.size() + b.size(); }
  Scalar &operator[](Eigen::Index k) { return k < a.size() ? a(k) : b(k - a.size()); }
};

Matrix<double> Differences(Use<double> use, Point<double> x) {
  const double step = 1e-5;
  Matrix<double> jacobian(use(x.a, x.b).size(), x.size());
  for (Eigen::Index k = 0; k < x.size(); k++) {
    const double middle = x[k];
    x[k] = middle + step;
    const Matrix<double> ahead = use(x.a, x.b);
    x[k] = middle - step;
    const Matrix<double> behind = use(x.a, x.b);
    x[k] = middle;
    for (Eigen::Index i = 0; i < ahead.size(); i++)
      jacobian(i, k) = (ahead(i) - behind(i)) / (2 * step);
  }
  return jacobian;
}

struct Counts {
  int right = 0, refused = 0, wrong = 0;
} counts, second_counts;

// The verdict on one use, at one matrix, in one mode.
class Verdict {
 public:
  Verdict(const Matrix<double> &values, const Matrix<double> &jacobian)
      : values_(values), jacobian_(jacobian) {}

  void Refuse(ad_status status) { status_ = status; }

  void Check(Eigen::Index output, Eigen::Index input, double value, double derivative) {
    const double expected = jacobian_(output, input);
    const double size = 1 + std::abs(values_(output)) + std::abs(expected);
    if (is_wrong_ || (std::abs(value - values_(output)) < 1e-9 * size &&
                      std::abs(derivative - expected) < 2e-6 * size))
      return;
    is_wrong_ = true;
    ADD_FAILURE() << "output " << output << " is " << value << " for " << values_(output)
                  << ", and its derivative by input " << input << " is " << derivative << " for "
                  << expected;
  }

  void Count(bool may_refuse) const {
    (is_wrong_ ? counts.wrong : status_ != AD_OK ? counts.refused : counts.right)++;
    EXPECT_TRUE(may_refuse || status_ == AD_OK) << ad_status_name(status_);
  }

 private:
  const Matrix<double> &values_, &jacobian_;
  ad_status status_ = AD_OK;
  bool is_wrong_ = false;
};

void Forward(Use<Real> use, Point<double> x, Verdict &verdict) {
  Point<Real> duals{x.a.cast<Real>(), x.b.cast<Real>()};
  for (Eigen::Index k = 0; k < x.size(); k++) {
    for (Eigen::Index j = 0; j < x.size(); j++) duals[j] = adfold::dual(x[j], j == k);
    const Matrix<Real> y = use(duals.a, duals.b);
    for (Eigen::Index i = 0; i < y.size(); i++) {
      if (y(i).status() == AD_OK)
        verdict.Check(i, k, y(i).value(), y(i).tangent());
      else
        verdict.Refuse(y(i).status());
    }
  }
}

void Reverse(Use<Real> use, Point<double> x, Verdict &verdict) {
  adfold::tape tape;
  Point<Real> inputs{x.a.cast<Real>(), x.b.cast<Real>()};
  for (Eigen::Index k = 0; k < x.size(); k++) inputs[k] = tape.input(x[k]);
  const Matrix<Real> y = use(inputs.a, inputs.b);
  for (Eigen::Index i = 0; i < y.size(); i++) {
    const ad_status status = tape.backward(y(i));
    if (status != AD_OK) verdict.Refuse(status);
    for (Eigen::Index k = 0; k < x.size() && status == AD_OK; k++)
      verdict.Check(i, k, y(i).value(), tape.adjoint(inputs[k]));
  }
}

// The gradient of a curved sum of the results over their `sizes`, `distance` along a fixed
// direction. With `is_directed`, it is the gradient's derivative along that.
ad_status Gradient(Use<Real> use, Point<double> x, const Matrix<double> &sizes, double distance,
                   bool is_directed, std::vector<double> &gradient) {
  adfold::tape tape;
  Point<Real> at{x.a.cast<Real>(), x.b.cast<Real>()};
  std::vector<Real> inputs;
  for (Eigen::Index k = 0; k < x.size(); k++) {
    const double direction = k % 3 == 1 ? 0 : std::cos(static_cast<double>(k * k));
    at[k] = inputs.emplace_back(tape.input(x[k] + distance * direction));
    // The product is a pair, whose scale is its slope, and so may be 0 though it has a derivative.
    if (is_directed) at[k] = Real(ad_directed(tape, at[k], direction)) * 1;
  }
  const Matrix<Real> y = use(at.a, at.b);
  Real sum = 0;
  for (Eigen::Index i = 0; i < y.size(); i++)
    sum += sin(y(i) / (1 + std::abs(sizes(i))) + static_cast<double>(i));
  const ad_status status = tape.backward(is_directed ? Real(ad_slope(sum)) : sum);
  if (status == AD_OK) gradient = tape.adjoints(inputs);
  return status;
}

void Second(Use<Real> use, const Point<double> &x, const Matrix<double> &values, bool may_refuse) {
  const double step = 1e-6;
  std::vector<double> product, ahead, behind;
  if (const ad_status status = Gradient(use, x, values, 0, true, product); status != AD_OK) {
    EXPECT_TRUE(may_refuse) << "second derivatives: " << ad_status_name(status);
    second_counts.refused++;
    return;
  }
  if (Gradient(use, x, values, step, false, ahead) != AD_OK ||
      Gradient(use, x, values, -step, false, behind) != AD_OK)
    return;
  double size = 1, error = 0;
  for (size_t k = 0; k < product.size(); k++) {
    size += std::abs(ahead[k]) + std::abs(product[k]);
    error += std::abs((ahead[k] - behind[k]) / (2 * step) - product[k]);
  }
  EXPECT_LT(error, 1e-6 * size) << "second derivatives";
  (error < 1e-6 * size ? second_counts.right : second_counts.wrong)++;
}

class Report : public testing::Environment {
  void TearDown() override {
    if (counts.right + counts.refused + counts.wrong > 0)
      std::printf("Eigen against differences: %d right, %d refused, %d wrong\n", counts.right,
                  counts.refused, counts.wrong);
    if (second_counts.right + second_counts.refused + second_counts.wrong > 0)
      std::printf("Its second derivatives: %d right, %d refused, %d wrong\n", second_counts.right,
                  second_counts.refused, second_counts.wrong);
  }
};
const testing::Environment *const report = testing::AddGlobalTestEnvironment(new Report);

}  // namespace

void Sweep(Use<double> plain, Use<Real> active, const Plan &plan) {
  // A memory checker is slow, and one regular and one singular matrix take it down most paths.
  const unsigned sample = std::getenv("ADFOLD_TEST_SAMPLE") ? kRandom | kSingular : kAll;
  for (unsigned bit = 0; 1U << bit < kAll; bit++) {
    const unsigned kind = 1U << bit;
    if ((plan.kinds & sample & kind) == 0) continue;
    Point<double> x{MatrixOf(kind, plan.rows, plan.cols), Matrix<double>(plan.rows, 1)};
    for (int i = 0; i < plan.rows; i++) x.b(i) = i % 3 == 0 ? 0 : i - 2.5;
    const Matrix<double> values = plain(x.a, x.b), jacobian = Differences(plain, x);
    for (const bool is_forward : {true, false}) {
      SCOPED_TRACE(testing::Message() << kNames[bit] << ", " << plan.rows << " by " << plan.cols
                                      << (is_forward ? ", forward" : ", reverse"));
      Verdict verdict(values, jacobian);
      (is_forward ? Forward : Reverse)(active, x, verdict);
      verdict.Count((plan.may_refuse & kind) != 0);
    }
    SCOPED_TRACE(kNames[bit]);
    if ((kind & kRegular) != 0) Second(active, x, values, !plan.has_second_order);
  }
}
