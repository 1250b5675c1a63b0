// What is computed from a matrix of deficient rank jumps if the rank rises, and is smooth if it
// stays. It stays, to first order, if y' dA z is 0 for the null vectors y and z on either side.
#ifndef ADFOLD_DETAIL_EIGEN_RANK_HPP
#define ADFOLD_DETAIL_EIGEN_RANK_HPP

#include <adfold/detail/eigen/rule.hpp>
#include <map>

namespace adfold::detail::eigen {

// An uneven vector that is orthogonal to the columns of a matrix of this rank.
template <class Numbers>
Numbers null_vector(Numbers a, Index rank) {
  Numbers y(a.rows(), 1);
  for (Index i = 0; i < y.size(); i++)
    y(i) = 2 + std::sin(std::sqrt(static_cast<double>(i + 2)) * 99);
  for (Index k = 0; k < rank; k++) {
    Index longest = 0;
    for (Index j = 1; j < a.cols(); j++)
      if (a.col(j).norm() > a.col(longest).norm()) longest = j;
    const Numbers unit = a.col(longest) / a.col(longest).norm();
    y.col(0) -= unit.col(0).dot(y.col(0)) * unit.col(0);
    for (Index j = 0; j < a.cols(); j++) a.col(j) -= unit.col(0).dot(a.col(j)) * unit.col(0);
  }
  for (Index i = 0; i < y.size(); i++)
    if (std::fabs(y(i)) < 100 * negligible) y(i) = 0;
  return y;
}

// The id of an entry that may raise the rank, or 0. Entries with different ids count as
// independent, so this is exact for duals, and errs towards refusing on a tape.
template <class Reals>
std::uint64_t rank_raising_id(const Reals &a, Index rank) {
  using Numbers = any_size<Reals>;
  if (varying_id(a) == 0) return 0;
  const Numbers values = numbers(a);
  const Numbers y = null_vector(values, rank), z = null_vector<Numbers>(values.transpose(), rank);

  struct slope {
    double sum, size;
  };
  std::map<std::uint64_t, slope> slopes;
  for (Index j = 0; j < a.cols(); j++)
    for (Index i = 0; i < a.rows(); i++) {
      const ad_real &x = a(i, j);
      if (varying_id(x) == 0) continue;
      slope &by_id = slopes[x.id | AD_DETAIL_DERIVED];
      // A directed value's scale is no factor of its derivative, so such terms never cancel.
      const double term =
          ad_detail_is_directed(x.id) ? std::fabs(y(i) * z(j)) : y(i) * x.scale * z(j);
      by_id.sum += term;
      by_id.size += std::fabs(term);
    }
  for (const auto &[id, by_id] : slopes)
    if (!(std::fabs(by_id.sum) <= 1000 * negligible * by_id.size)) return id;
  return 0;
}

}  // namespace adfold::detail::eigen

#endif
