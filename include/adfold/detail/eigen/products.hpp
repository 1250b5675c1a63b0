// Products of matrices, and triangular solves with several right-hand sides. These replace the
// kernels that Eigen's BLAS back end replaces, so every expression that reaches one is covered.
#ifndef ADFOLD_DETAIL_EIGEN_PRODUCTS_HPP
#define ADFOLD_DETAIL_EIGEN_PRODUCTS_HPP

#include <adfold/detail/strong.h>

#include <adfold/detail/eigen/solve.hpp>

namespace adfold::detail::eigen {

// Up to this many multiplications, recording each costs less than an external function.
inline constexpr Index few_multiplications = 128;

// A kernel's operand. Its mode says which part is stored, and a symmetric one is its lower part.
struct operand {
  static constexpr int whole = lower | upper, symmetric = 16;

  const real *data;
  Index row_step, column_step;
  int mode;

  static operand stored(const real *data, int order, Index stride, int mode = whole) {
    return order == row_major ? operand{data, stride, 1, mode} : operand{data, 1, stride, mode};
  }

  operand transposed() const {
    return {data, column_step, row_step, (mode & whole) == whole ? mode : mode ^ whole};
  }

  ad_real at(Index i, Index j) const {
    if (mode == symmetric && i < j) std::swap(i, j);
    if (mode != whole && mode != symmetric) {
      if (i == j && (mode & (unit_diagonal | zero_diagonal)) != 0)
        return ad_constant((mode & unit_diagonal) != 0 ? 1.0 : 0.0);
      if (i != j && (mode & (i > j ? lower : upper)) == 0) return ad_constant(0.0);
    }
    return data[i * row_step + j * column_step];
  }

  // Copies the whole matrix by columns, and its numbers too. Returns the union of the ids' bits.
  std::uint64_t gather(Index rows, Index cols, ad_real *reals, double *values) const {
    std::uint64_t ids = 0;
    for (Index j = 0; j < cols; j++)
      for (Index i = 0; i < rows; i++) {
        const ad_real x = *reals++ = at(i, j);
        *values++ = x.value;
        ids |= x.id;
      }
    return ids;
  }
};

// A product in which zero times anything is zero, as in any derivative. Only a NaN can show the
// difference, so only those entries are done again.
template <class Left, class Right, class Result>
void strong_product(const Left &left_factor, const Right &right_factor, Result &&result) {
  result.setZero();
  add_product(left_factor, right_factor, result);
  if (!std::isnan(result.sum())) return;
  const auto left = factor(left_factor);
  const auto right = factor(right_factor);
  for (Index j = 0; j < result.cols(); j++)
    for (Index i = 0; i < result.rows(); i++) {
      if (!std::isnan(result(i, j))) continue;
      result(i, j) = 0;
      for (Index k = 0; k < left.cols() && !std::isnan(result(i, j)); k++)
        result(i, j) += ad_detail_strong(left(i, k), right(k, j));
    }
}

// The inputs are those of the two factors that are not constant.
template <class Numbers>
struct product_rule {
  Numbers left, right;
  bool by_left, by_right;

  Index right_start() const { return by_left ? left.size() : 0; }

  ad_status forward(const double *inputs, double *outputs) const {
    auto tangent = Numbers::Map(outputs, left.rows(), right.cols());
    tangent.setZero();
    if (by_left) strong_product(view_as(left, inputs), right, tangent);
    if (!by_right) return AD_OK;
    Numbers term(left.rows(), right.cols());
    strong_product(left, view_as(right, inputs + right_start()), term);
    tangent += term;
    return AD_OK;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    const auto adjoint = Numbers::Map(outputs, left.rows(), right.cols());
    if (by_left) strong_product(adjoint, transposed{right}, view_as(left, inputs));
    if (by_right) strong_product(transposed{left}, adjoint, view_as(right, inputs + right_start()));
    return AD_OK;
  }
};

// Where a kernel adds `alpha` times its product: to the whole matrix, or to one triangle.
struct destination {
  real *data;
  Index row_step, column_step;
  real alpha;
  int part = operand::whole;

  template <class Term>
  void add(Index rows, Index cols, Term term) const {
    const bool is_scaled = id_of(alpha) != 0 || alpha.value() != 1;
    for (Index j = 0; j < cols; j++)
      for (Index i = part == lower ? j : 0; i < (part == upper ? j + 1 : rows); i++) {
        const real scaled = is_scaled ? alpha * term(i, j) : term(i, j);
        real &sum = data[i * row_step + j * column_step];
        sum = id_of(sum) == 0 && sum.value() == 0 ? scaled : sum + scaled;
      }
  }
};

// Special operands take the scalar route: a kernel's nodes have no numbers, and an error must reach
// only the entries that use it.
template <class Numbers>
void multiply(Index rows, Index cols, Index depth, operand left, operand right, destination to) {
  if (rows == 0 || cols == 0 || depth == 0) return;
  if (rows * cols * depth > few_multiplications) {
    product_rule<Numbers> rule{Numbers(rows, depth), Numbers(depth, cols), false, false};
    scratch<ad_real> reals(std::max((rows + cols) * depth, rows * cols));
    const std::uint64_t left_ids = left.gather(rows, depth, reals.data(), rule.left.data());
    rule.by_left = left_ids != 0;
    const std::uint64_t right_ids =
        right.gather(depth, cols, reals.data() + rule.right_start(), rule.right.data());
    rule.by_right = right_ids != 0;
    if (!ad_detail_is_special(left_ids | right_ids)) {
      const Numbers values = product(rule.left, rule.right);
      const Index count = rule.right_start() + (rule.by_right ? depth * cols : 0);
      ad_real *outputs = reals.data();
      apply("a product of Eigen", std::move(rule), reals.data(), count, values.data(), outputs,
            values.size());
      return to.add(rows, cols, [&](Index i, Index j) -> real { return outputs[i + j * rows]; });
    }
  }
  to.add(rows, cols, [&](Index i, Index j) {
    real sum = real(left.at(i, 0)) * right.at(0, j);
    for (Index k = 1; k < depth; k++) sum += real(left.at(i, k)) * right.at(k, j);
    return sum;
  });
}

template <class Numbers>
struct triangular_system {
  static constexpr bool fits = false, is_shortest = false;

  Numbers a;
  bool is_lower;

  template <bool Transposed>
  ad_status solve(const Numbers &b, Numbers &x) const {
    x = b;
    if constexpr (Transposed) {
      if (is_lower) a.transpose().template triangularView<upper>().solveInPlace(x);
      if (!is_lower) a.transpose().template triangularView<lower>().solveInPlace(x);
    } else {
      if (is_lower) a.template triangularView<lower>().solveInPlace(x);
      if (!is_lower) a.template triangularView<upper>().solveInPlace(x);
    }
    return AD_OK;
  }
};

inline void substitute(Index size, operand triangle, real *x, Index step) {
  const bool is_lower = (triangle.mode & lower) != 0;
  for (Index done = 0; done < size; done++) {
    const Index i = is_lower ? done : size - 1 - done, first = is_lower ? 0 : i + 1;
    for (Index j = first; j < first + done; j++) x[i * step] -= triangle.at(i, j) * x[j * step];
    if ((triangle.mode & unit_diagonal) == 0) x[i * step] /= triangle.at(i, i);
  }
}

// Overwrites the columns of x with the solutions for them.
template <class Numbers>
void solve_triangular(Index size, Index cols, operand triangle, real *x, Index row_step,
                      Index column_step) {
  if (size * size * cols > 4 * few_multiplications) {
    const auto system = std::make_shared<triangular_system<Numbers>>();
    system->a.resize(size, size);
    system->is_lower = (triangle.mode & lower) != 0;
    scratch<ad_real> a(size * size);
    std::uint64_t ids = triangle.gather(size, size, a.data(), system->a.data());
    same_size<Numbers, real> b(size, cols);
    for (Index j = 0; j < cols; j++)
      for (Index i = 0; i < size; i++) ids |= id_of(b(i, j) = x[i * row_step + j * column_step]);
    if (!ad_detail_is_special(ids)) {
      solve<false, triangular_system<Numbers>>("a triangular solve of Eigen", system, a.data(), b,
                                               b);
      for (Index j = 0; j < cols; j++)
        for (Index i = 0; i < size; i++) x[i * row_step + j * column_step] = b(i, j);
      return;
    }
  }
  for (Index j = 0; j < cols; j++) substitute(size, triangle, x + j * column_step, row_step);
}

// The kernels' entries. Eigen passes its blocking last, which is of no use here.

template <int LeftOrder, int RightOrder, int LeftMode = operand::whole,
          int RightMode = operand::whole, int Part = operand::whole>
struct product_kernel {
  // Eigen's threads take slices of the result in multiples of these.
  struct Traits {
    enum { mr = 4, nr = 4 };
  };

  template <class Blocking, class... Unused>
  static void run(Index rows, Index cols, Index depth, const real *left, Index left_stride,
                  const real *right, Index right_stride, real *result, Index step, Index stride,
                  real alpha, Blocking &, Unused...) {
    multiply<any_size<Blocking>>(rows, cols, depth,
                                 operand::stored(left, LeftOrder, left_stride, LeftMode),
                                 operand::stored(right, RightOrder, right_stride, RightMode),
                                 {result, step, stride, alpha, Part});
  }
};

template <int LeftOrder, int RightOrder, bool IsLeft>
struct symmetric_kernel {
  template <class... Rest>
  static void run(Index rows, Index cols, Rest &&...rest) {
    product_kernel<LeftOrder, RightOrder, IsLeft ? operand::symmetric : operand::whole,
                   IsLeft ? operand::whole : operand::symmetric>::run(rows, cols,
                                                                      IsLeft ? rows : cols,
                                                                      rest...);
  }
};

template <int LeftOrder, int RightOrder, int Part>
struct one_triangle_kernel {
  template <class... Rest>
  static void run(Index size, Index depth, Rest &&...rest) {
    product_kernel<LeftOrder, RightOrder, operand::whole, operand::whole, Part>::run(
        size, size, depth, rest...);
  }
};

// A solve on the right is the transposed solve on the left.
template <int Side, int Mode, int Order>
struct solve_kernel {
  template <class Blocking>
  static void run(Index size, Index count, const real *data, Index triangle_stride, real *x,
                  Index step, Index stride, Blocking &) {
    const operand triangle = operand::stored(data, Order, triangle_stride, Mode);
    if (Side == on_the_left)
      solve_triangular<any_size<Blocking>>(size, count, triangle, x, step, stride);
    else
      solve_triangular<any_size<Blocking>>(size, count, triangle.transposed(), x, stride, step);
  }
};

}  // namespace adfold::detail::eigen

// Each is for a result that is stored by columns. Eigen itself transposes the other case.
namespace Eigen::internal {

template <class Index, int Left, bool ConjugateLeft, int Right, bool ConjugateRight, int Step>
struct general_matrix_matrix_product<Index, adfold::real, Left, ConjugateLeft, adfold::real, Right,
                                     ConjugateRight, adfold::detail::eigen::column_major, Step>
    : adfold::detail::eigen::product_kernel<Left, Right> {};

template <class Index, int Left, bool ConjugateLeft, int Right, bool ConjugateRight, int Step,
          int Part, int Version>
struct general_matrix_matrix_triangular_product<
    Index, adfold::real, Left, ConjugateLeft, adfold::real, Right, ConjugateRight,
    adfold::detail::eigen::column_major, Step, Part, Version>
    : adfold::detail::eigen::one_triangle_kernel<Left, Right, Part> {};

#define AD_DETAIL_ONE_SIDE(is_left, side)                                                          \
  template <class Index, int Left, bool ConjugateLeft, int Right, bool ConjugateRight, int Step>   \
  struct product_selfadjoint_matrix<adfold::real, Index, Left, is_left, ConjugateLeft, Right,      \
                                    !(is_left), ConjugateRight,                                    \
                                    adfold::detail::eigen::column_major, Step>                     \
      : adfold::detail::eigen::symmetric_kernel<Left, Right, is_left> {};                          \
                                                                                                   \
  template <class Index, int Mode, int Left, bool ConjugateLeft, int Right, bool ConjugateRight,   \
            int Step, int Version>                                                                 \
  struct product_triangular_matrix_matrix<adfold::real, Index, Mode, is_left, Left, ConjugateLeft, \
                                          Right, ConjugateRight,                                   \
                                          adfold::detail::eigen::column_major, Step, Version>      \
      : adfold::detail::eigen::product_kernel<                                                     \
            Left, Right, (is_left) ? Mode : adfold::detail::eigen::operand::whole,                 \
            (is_left) ? adfold::detail::eigen::operand::whole : Mode> {};                          \
                                                                                                   \
  template <class Index, int Mode, bool Conjugate, int Order, int Step>                            \
  struct triangular_solve_matrix<adfold::real, Index, side, Mode, Conjugate, Order,                \
                                 adfold::detail::eigen::column_major, Step>                        \
      : adfold::detail::eigen::solve_kernel<side, Mode, Order> {};
AD_DETAIL_ONE_SIDE(true, adfold::detail::eigen::on_the_left)
AD_DETAIL_ONE_SIDE(false, adfold::detail::eigen::on_the_right)
#undef AD_DETAIL_ONE_SIDE

}  // namespace Eigen::internal

#endif
