// Times gradients through Eigen::Matrix<adfold::real> against hand-written ones on double. Each
// includes making the inputs and reading all their adjoints, and is the best of several runs.
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <adfold/adfold.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

using Eigen::MatrixXd;
using Reals = Eigen::Matrix<adfold::real, Eigen::Dynamic, Eigen::Dynamic>;

struct Gradient {
  MatrixXd a, b;
};

template <class Body>
double Milliseconds(Body body) {
  double best = HUGE_VAL;
  for (int run = 0; run < 40; run++) {
    const auto start = std::chrono::steady_clock::now();
    body();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

// `cost` is a function of two matrices of reals, and `by_hand` fills its gradient.
template <class Cost, class ByHand>
bool Compare(const char *name, const MatrixXd &a, const MatrixXd &b, Cost cost, ByHand by_hand) {
  Gradient expected{a, b}, found{a, b};
  const double hand_time = Milliseconds([&] { by_hand(expected); });

  adfold::tape tape;
  Reals x(a.rows(), a.cols()), y(b.rows(), b.cols());
  ad_status status = AD_OK;
  const double time = Milliseconds([&] {
    tape.reset();
    ad_inputs(tape, a.size(), a.data(), x.data());
    ad_inputs(tape, b.size(), b.data(), y.data());
    status = tape.backward(cost(x, y));
    ad_adjoints(tape, x.size(), x.data(), found.a.data());
    ad_adjoints(tape, y.size(), y.data(), found.b.data());
  });

  const bool is_right =
      status == AD_OK && found.a.isApprox(expected.a, 1e-9) && found.b.isApprox(expected.b, 1e-9);
  std::printf("%-9s %8.3f ms, by hand %8.3f ms: %5.2f times%s\n", name, time, hand_time,
              time / hand_time, is_right ? "" : ", and WRONG");
  return is_right;
}

}  // namespace

int main(int count, char **arguments) {
  const int n = count > 1 ? std::atoi(arguments[1]) : 256;
  if (n < 1) return std::puts("usage: bench_eigen [SIZE]"), 2;
  const MatrixXd b = MatrixXd::Random(n, n), column = b.col(0);
  const MatrixXd a = b + b.transpose() + 2 * n * MatrixXd::Identity(n, n);

  // Each cost is the squared norm of a result.
  bool is_right = Compare(
      "product", a, b, [](const Reals &x, const Reals &y) { return Reals(x * y).squaredNorm(); },
      [&](Gradient &gradient) {
        const MatrixXd adjoint = 2 * (a * b);
        gradient.a.noalias() = adjoint * b.transpose();
        gradient.b.noalias() = a.transpose() * adjoint;
      });
  is_right &= Compare(
      "LU solve", a, column,
      [](const Reals &x, const Reals &y) { return Reals(x.partialPivLu().solve(y)).squaredNorm(); },
      [&](Gradient &gradient) {
        const Eigen::PartialPivLU<MatrixXd> lu(a);
        const Eigen::VectorXd x = lu.solve(column.col(0));
        const Eigen::VectorXd adjoint = lu.transpose().solve(2 * x);
        gradient.a.noalias() = -adjoint * x.transpose();
        gradient.b = adjoint;
      });
  is_right &= Compare(
      "LLT solve", a, column,
      [](const Reals &x, const Reals &y) { return Reals(x.llt().solve(y)).squaredNorm(); },
      [&](Gradient &gradient) {
        const Eigen::LLT<MatrixXd> llt(a);
        const Eigen::VectorXd x = llt.solve(column.col(0)), adjoint = llt.solve(2 * x);
        for (int j = 0; j < n; j++)
          for (int i = 0; i < n; i++)
            gradient.a(i, j) = i < j ? 0 : -adjoint[i] * x[j] - (i > j ? adjoint[j] * x[i] : 0);
        gradient.b = adjoint;
      });
  return is_right ? 0 : 1;
}
