// Eigenvalues or singular values that are equal to within rounding form a cluster. The sum of a
// cluster has a derivative, but its members and their vectors have none.
#ifndef ADFOLD_DETAIL_EIGEN_CLUSTERS_HPP
#define ADFOLD_DETAIL_EIGEN_CLUSTERS_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

// Values, in either order of size.
template <class Vector>
class spectrum {
 public:
  explicit spectrum(const Vector &sorted) : values(sorted), errors_(sorted) {
    if (size() > 0)
      errors_.setConstant(negligible *
                          std::fmax(std::fabs(values[0]), std::fabs(values[size() - 1])));
  }

  // Values far below the largest may be exact all the same, as those of a diagonal matrix are. So
  // where one seems lost in rounding, this bounds its error by its own residual and its own terms.
  template <class Numbers, class Left, class Right>
  void refine(const Numbers &a, const Left &u, const Right &v) {
    const spectrum coarse = *this;
    for (Index k = 0; k < size(); k++) {
      if (!coarse.is_zero(k) && !coarse.is_repeated(k)) continue;
      double terms = 0, residual = 0;
      for (Index j = 0; j < a.cols(); j++) {
        terms += a.col(j).cwiseAbs().dot(u.col(k).cwiseAbs()) * std::fabs(v(j, k));
        residual += std::fabs(a.col(j).dot(u.col(k)) - values[k] * v(j, k));
      }
      for (Index i = 0; i < a.rows(); i++)
        residual += std::fabs(a.row(i).dot(v.col(k)) - values[k] * u(i, k));
      errors_[k] = std::fmin(errors_[k], negligible * terms + 2 * residual);
    }
  }

  Index size() const { return values.size(); }
  bool is_zero(Index i) const { return std::fabs(values[i]) <= errors_[i]; }
  bool are_tied(Index i, Index j) const {
    return std::fabs(values[i] - values[j]) <= std::fmax(errors_[i], errors_[j]);
  }
  bool is_repeated(Index i) const {
    return (i > 0 && are_tied(i - 1, i)) || (i + 1 < size() && are_tied(i, i + 1));
  }

  // How fast vector j turns towards vector i. That within a cluster is left out.
  double inverse_gap(Index i, Index j) const {
    return are_tied(i, j) ? 0 : 1 / (values[j] - values[i]);
  }

  // Whether a result treats the members of each cluster alike, and so depends on their sum alone.
  bool are_alike(const Vector &adjoints) const {
    const double largest = size() == 0 ? 0 : adjoints.cwiseAbs().maxCoeff();
    for (Index k = 1; k < size(); k++) {
      const double own = std::fmax(std::fabs(adjoints[k - 1]), std::fabs(adjoints[k]));
      const double allowed = std::fmax(agreement * own, rounding * largest);
      if (are_tied(k - 1, k) && std::fabs(adjoints[k] - adjoints[k - 1]) > allowed) return false;
    }
    return true;
  }

  // The values' tangents, given the matrix's tangent p in the basis of the vectors. A cluster
  // splits by the eigenvalues of its block of p, in one order ahead and in the other behind.
  // Forward mode cannot know what a result will do with them, so each member gets the mean of its
  // two slopes, as at any kink. `ascending` gives the eigenvalues of a positive definite matrix.
  template <class Square, class Ascending>
  Vector tangents(const Square &p, Ascending ascending) const {
    Vector result = p.diagonal();
    bool splits = false;
    for (Index k = 1; k < size(); k++) splits = splits || are_tied(k - 1, k);
    const double spacing = splits ? 3 * p.norm() : 0;
    if (spacing == 0 || !std::isfinite(spacing)) return result;

    // Shifts keep the blocks apart, so one decomposition serves them all.
    Square blocks = Square::Zero(size(), size());
    for_each_cluster([&](Index first, Index end) {
      for (Index j = first; j < end; j++)
        for (Index i = first; i < end; i++)
          blocks(i, j) = (p(i, j) + p(j, i)) / 2 / spacing + (i == j ? shift(first) : 0);
    });
    const Vector slopes = ascending(blocks);
    for_each_cluster([&](Index first, Index end) {
      for (Index k = first; k < end && end - first > 1; k++)
        result[k] = ((slopes[k] + slopes[first + end - 1 - k]) / 2 - shift(first)) * spacing;
    });
    return result;
  }

  Vector values;

 private:
  // A smooth symmetric function has partials that differ by as little as the values do. Those
  // that should be 0 are rounding error of the largest.
  static constexpr double agreement = 1e-9, rounding = 1e-14;

  static double shift(Index first) { return static_cast<double>(first + 1); }

  template <class Visit>
  void for_each_cluster(Visit visit) const {
    for (Index first = 0, end = 1; first < size(); first = end++) {
      while (end < size() && are_tied(end - 1, end)) end++;
      visit(first, end);
    }
  }

  Vector errors_;
};

}  // namespace adfold::detail::eigen

#endif
