// adfold::real as Eigen's scalar.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "support/gradient.hpp"

namespace {

using Real = adfold::real;
using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
using Vector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;

// The inputs are a 3 by 3 matrix, by columns, and then a right-hand side. Both have zeros.
class EigenScalar : public testing::Test {
 protected:
  Recording r{{2, 1, 0, 1, 2, 1, 0, 1, 2, 0, 0, 4}};
  const Matrix a = Eigen::Map<Matrix>(r.x.data(), 3, 3);
  const Vector b = Eigen::Map<Vector>(&r.x[9], 3);
};

// x is (1, -2, 3), and the inverse's first row is w = (3, -2, 1) / 4. So the derivative of x[0] is
// w by b, and -w x^T by the matrix.
TEST_F(EigenScalar, DifferentiatesASolveThroughZerosOfTheRightHandSide) {
  const Vector x = a.partialPivLu().solve(b);
  EXPECT_TRUE(
      r.Gives(x[0], 1, {-0.75, 0.5, -0.25, 1.5, -1, 0.5, -2.25, 1.5, -0.75, 0.75, -0.5, 0.25}));
  EXPECT_TRUE(r.Gives((a * x - b).sum(), 0, {0}));
}

// Cholesky reads the lower triangle, whose entries stand for their mirror images too.
TEST_F(EigenScalar, DifferentiatesCholesky) {
  const Vector x = a.llt().solve(b);
  EXPECT_TRUE(r.Gives(x[0], 1, {-0.75, 2, -2.5, 0, -1, 2, 0, 0, -0.75, 0.75, -0.5, 0.25}));
}

TEST_F(EigenScalar, TakesPlainNumbersAndFindsTheMath) {
  const Vector shift = Eigen::Vector3d(3, 0, -4).cast<Real>();
  EXPECT_TRUE(r.Gives((2.0 * b + shift).norm(), 5, {0, 0, 0, 0, 0, 0, 0, 0, 0, 1.2, 0, 1.6}));
  EXPECT_TRUE(r.Gives(b.array().sqrt().maxCoeff(), 2, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.25}));
  EXPECT_EQ(b.cast<double>()[2], 4);
}

}  // namespace
