// Declares the templates of Eigen that adfold specialises.
//
// Eigen may be included later or never. So no header here includes it, every hook is a
// specialisation of a class, and every use of Eigen depends on a template parameter.
#ifndef ADFOLD_DETAIL_EIGEN_DECLARATIONS_HPP
#define ADFOLD_DETAIL_EIGEN_DECLARATIONS_HPP

#include <adfold/cxx/real.hpp>
#include <cstddef>

// Some templates have one more parameter in Eigen 5, which alone has the header Version.
#ifdef EIGEN_WORLD_VERSION
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
#define AD_DETAIL_EIGEN_5
#endif
#elif __has_include(<Eigen/Version>) || \
    (!__has_include(<Eigen/Core>) && __has_include(<eigen3/Eigen/Version>))
#define AD_DETAIL_EIGEN_5
#endif

#ifdef AD_DETAIL_EIGEN_5
#define AD_DETAIL_IN_EIGEN_5(...) __VA_ARGS__
#else
#define AD_DETAIL_IN_EIGEN_5(...)
#endif

// The template parameters of a dense matrix, and the matrix that they make.
#define AD_DETAIL_SIZES int Rows_, int Cols_, int Order_, int MaxRows_, int MaxCols_
#define AD_DETAIL_MATRIX(Scalar) Eigen::Matrix<Scalar, Rows_, Cols_, Order_, MaxRows_, MaxCols_>
#define AD_DETAIL_REALS AD_DETAIL_MATRIX(adfold::real)
#define AD_DETAIL_COMPLEXES AD_DETAIL_MATRIX(std::complex<adfold::real>)
#define AD_DETAIL_SPARSE_REALS Eigen::SparseMatrix<adfold::real, Order_, Index_>

// clang-format off
namespace Eigen {

template <class, int, int, int, int, int> class Matrix;
template <class, int, class> class SparseMatrix;
template <class> struct EigenBase;
template <class> class MatrixBase;
template <class> class SparseMatrixBase;
template <class, int, class> class Ref;
template <class, int, int, bool> class Block;
template <class, int> class Diagonal;
template <class> class Inverse;
template <class, class> class Solve;
template <class, class, class> class SolveWithGuess;

template <class AD_DETAIL_IN_EIGEN_5(, class)> class PartialPivLU;
template <class AD_DETAIL_IN_EIGEN_5(, class)> class FullPivLU;
template <class, int> class LLT;
template <class, int> class LDLT;
template <class> class HouseholderQR;
template <class AD_DETAIL_IN_EIGEN_5(, class)> class ColPivHouseholderQR;
template <class AD_DETAIL_IN_EIGEN_5(, class)> class FullPivHouseholderQR;
template <class AD_DETAIL_IN_EIGEN_5(, class)> class CompleteOrthogonalDecomposition;
template <class> class SVDBase;
template <class, int> class JacobiSVD;
template <class AD_DETAIL_IN_EIGEN_5(, int)> class BDCSVD;
template <class> class SelfAdjointEigenSolver;
template <class> class EigenSolver;
template <class> class RealSchur;
template <class> class ComplexSchur;
template <class> class RealQZ;

template <class> class SparseSolverBase;
template <class, int, class> class SimplicialLLT;
template <class, int, class> class SimplicialLDLT;
template <class, class> class SparseLU;
template <class, class> class SparseQR;

template <class, int, class> class ConjugateGradient;
template <class, int, class> class MINRES;
template <class, class> class LeastSquaresConjugateGradient;
template <class, class> class BiCGSTAB;
template <class, class> class BiCGSTABL;
template <class, class> class GMRES;
template <class, class> class DGMRES;
template <class, class> class IDRS;
template <class, class> class IDRSTABL;
class IdentityPreconditioner;
template <class> class DiagonalPreconditioner;
template <class> class LeastSquareDiagonalPreconditioner;
template <class, class> class IncompleteLUT;
template <class, int, class> class IncompleteCholesky;

namespace internal {

template <class> struct traits;
template <class> struct evaluator;
template <class> struct solve_assertion;
template <class, class, class, class, class> struct Assignment;
template <class, class> struct assign_op;
struct Dense2Dense;
template <int> struct ldlt_inplace;
template <class> struct is_exp_known_type;
template <class, class> struct matrix_exp_computeUV;

template <class, class, int, bool, class, int, bool, int, int>
struct general_matrix_matrix_product;
template <class, class, int, bool, class, int, bool, int, int, int, int>
struct general_matrix_matrix_triangular_product;
template <class, class, int, bool, bool, int, bool, bool, int, int>
struct product_selfadjoint_matrix;
template <class, class, int, bool, int, bool, int, bool, int, int, int>
struct product_triangular_matrix_matrix;
template <class, class, int, int, bool, int, int, int>
struct triangular_solve_matrix;

}  // namespace internal
}  // namespace Eigen
// clang-format on

namespace adfold::detail::eigen {

using Index = std::ptrdiff_t;

// Eigen's constants, which cannot be declared ahead. The tests compare them with Eigen's own.
inline constexpr int dynamic = -1, column_major = 0, row_major = 1;
inline constexpr int lower = 1, upper = 2, unit_diagonal = 4, zero_diagonal = 8;
inline constexpr int on_the_left = 1, on_the_right = 2;
inline constexpr unsigned full_u = 4, thin_u = 8, full_v = 16, thin_v = 32;
inline constexpr int compute_eigenvectors = 128, success = 0, numerical_issue = 1;

// Type, but as a type that depends on a template's parameter.
template <class Type, class Parameter>
struct depending {
  using type = Type;
};

// A matrix that is stored by columns, unless it is a single row.
template <class Scalar, int Rows, int Cols, int MaxRows = Rows, int MaxCols = Cols>
using matrix = Eigen::Matrix<Scalar, Rows, Cols, MaxRows == 1 && MaxCols != 1, MaxRows, MaxCols>;

// Matrices of any size, and of the size of another.
template <class Parameter, class Scalar = double>
using any_size = matrix<typename depending<Scalar, Parameter>::type, dynamic, dynamic>;
template <class Other, class Scalar = double>
using same_size = matrix<Scalar, Other::RowsAtCompileTime, Other::ColsAtCompileTime,
                         Other::MaxRowsAtCompileTime, Other::MaxColsAtCompileTime>;

// A matrix under a type that no specialisation here matches. A decomposition of it is Eigen's own
// class, from which adfold's inherits its storage and all that it does not replace.
template <class Matrix>
struct unhooked : Matrix {
  using Matrix::Matrix;
  using Matrix::operator=;
  using Nested = const unhooked &;
  unhooked() = default;
  unhooked(const Matrix &other) : Matrix(other) {}

  // Eigen's decompositions expect these to keep the type. Else they would not compile, or would
  // keep a reference to a converted copy.
  template <bool Conjugates>
  decltype(auto) conjugateIf() const {
    if constexpr (Conjugates)
      return Matrix::template conjugateIf<true>();
    else
      return (*this);
  }
  using Matrix::block;
  Eigen::Block<unhooked, dynamic, dynamic, false> block(Index i, Index j, Index rows, Index cols) {
    return {*this, i, j, rows, cols};
  }
  unhooked &const_cast_derived() const { return const_cast<unhooked &>(*this); }
  template <class Self = unhooked>
  Eigen::Diagonal<const Self, 0> diagonal() const {
    return Eigen::Diagonal<const Self, 0>(*this);
  }
  auto diagonal() { return Matrix::diagonal(); }
};

}  // namespace adfold::detail::eigen

namespace Eigen::internal {

template <class Matrix>
struct traits<adfold::detail::eigen::unhooked<Matrix>> : traits<Matrix> {};

template <class Matrix>
struct evaluator<adfold::detail::eigen::unhooked<Matrix>> : evaluator<Matrix> {
  evaluator() = default;
  explicit evaluator(const Matrix &matrix) : evaluator<Matrix>(matrix) {}
};

// Eigen's own would take a reference to an unhooked matrix, and so to a copy of any other.
template <class Matrix>
struct evaluator<const adfold::detail::eigen::unhooked<Matrix>> : evaluator<Matrix> {
  explicit evaluator(const Matrix &matrix) : evaluator<Matrix>(matrix) {}
};

}  // namespace Eigen::internal

#endif
