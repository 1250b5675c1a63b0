// A symmetric matrix as its lower triangle, column by column. An external function pays for each
// input and output, so the Cholesky rules take only these.
#ifndef ADFOLD_DETAIL_EIGEN_TRIANGLE_HPP
#define ADFOLD_DETAIL_EIGEN_TRIANGLE_HPP

#include <adfold/detail/eigen/solve.hpp>

namespace adfold::detail::eigen {

inline Index triangle_count(Index size) { return size * (size + 1) / 2; }

// Visits each entry's place in the triangle, its row and its column.
template <class Visit>
void for_triangle(Index size, Visit visit) {
  for (Index j = 0, first = 0; j < size; first += size - ++j)
    for (Index i = j; i < size; i++) visit(first + i, i, j);
}

template <class Square, class Element>
Square square_of(Index size, const Element *triangle, bool is_symmetric) {
  Square square = Square::Zero(size, size);
  for_triangle(size, [&](Index k, Index i, Index j) {
    square.coeffRef(i, j) = triangle[k];
    if (is_symmetric) square.coeffRef(j, i) = triangle[k];
  });
  return square;
}

// Adds the adjoints of a symmetric matrix's entries to those of its triangle.
template <class Square>
void fold_into(double *triangle, const Square &square) {
  for_triangle(square.rows(), [&](Index k, Index i, Index j) {
    triangle[k] += square.coeff(i, j) + (i == j ? 0 : square.coeff(j, i));
  });
}

// A rule from a symmetric square to a lower triangular one, as a rule between triangles.
template <class Rule, class Work>
struct triangle_rule {
  Rule rule;
  Index size;

  ad_status forward(const double *inputs, double *outputs) const {
    Work result(size, size);
    const ad_status status =
        rule.forward(square_of<Work>(size, inputs, true).data(), result.data());
    for_triangle(size, [&](Index k, Index i, Index j) { outputs[k] = result.coeff(i, j); });
    return status;
  }

  ad_status reverse(const double *outputs, double *inputs) const {
    Work result(size, size);
    const ad_status status =
        rule.reverse(square_of<Work>(size, outputs, false).data(), result.data());
    std::fill_n(inputs, triangle_count(size), 0.0);
    fold_into(inputs, result);
    return status;
  }
};

// The matrix of a system that is solved exactly, whose derivative needs only its size.
template <class Numbers>
struct symmetric_shape {
  static constexpr int RowsAtCompileTime = Numbers::RowsAtCompileTime,
                       ColsAtCompileTime = Numbers::ColsAtCompileTime,
                       MaxRowsAtCompileTime = Numbers::MaxRowsAtCompileTime,
                       MaxColsAtCompileTime = Numbers::MaxColsAtCompileTime;
  Index size;

  Index rows() const { return size; }
  Index cols() const { return size; }
};

template <class Numbers>
struct entries<symmetric_shape<Numbers>> {
  using Matrix = symmetric_shape<Numbers>;
  using Work = any_size<Numbers>;

  // With more columns than this, one product of matrices is faster than a pass for each.
  static constexpr Index few_columns = 4;

  static const double *data(const Matrix & /*a*/) { return nullptr; }
  static Index count(const Matrix &a) { return triangle_count(a.size); }

  template <class Visit>
  static void for_each(const Matrix &a, Visit visit) {
    for_triangle(a.size, [&](Index k, Index i, Index j) {
      visit(k, i, j);
      if (i != j) visit(k, j, i);
    });
  }

  template <bool Transposed, class X, class Y>
  static void add_product(const Matrix &a, const double *values, const X &x, Y &y) {
    eigen::add_product(square_of<Numbers>(a.size, values, true), x, y);
  }

  template <class Left, class Right>
  static void add_outer(const Matrix &a, double *values, const Left &left, const Right &right) {
    if (left.cols() > few_columns) return fold_into(values, product(left, transposed{right}));
    for (Index column = 0; column < left.cols(); column++) {
      const double *u = left.data() + column * a.size, *v = right.data() + column * a.size;
      double *entry = values;
      for (Index j = 0; j < a.size; j++) {
        const double u_j = u[j], v_j = v[j];
        *entry++ += u_j * v_j;
        for (Index i = j + 1; i < a.size; i++) *entry++ += u[i] * v_j + v[i] * u_j;
      }
    }
  }
};

}  // namespace adfold::detail::eigen

#endif
