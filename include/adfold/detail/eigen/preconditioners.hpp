// The preconditioners of the iterative solvers, which work on numbers. The solver of a derivative
// has one of its own, which `take_settings` makes like the user's before it is computed.
#ifndef ADFOLD_DETAIL_EIGEN_PRECONDITIONERS_HPP
#define ADFOLD_DETAIL_EIGEN_PRECONDITIONERS_HPP

#include <adfold/detail/eigen/rule.hpp>

namespace adfold::detail::eigen {

// A user's preconditioner for reals serves a solver of numbers by working on constants.
template <class Preconditioner, class Reals>
class on_constants : public Preconditioner {
 public:
  template <class Numbers>
  on_constants &analyzePattern(const Numbers &a) {
    if (!is_identity_) Preconditioner::analyzePattern(constants_ = a.template cast<real>());
    return *this;
  }
  template <class Numbers>
  on_constants &factorize(const Numbers &a) {
    if (!is_identity_) Preconditioner::factorize(constants_ = a.template cast<real>());
    return *this;
  }
  template <class Numbers>
  on_constants &compute(const Numbers &a) {
    if (!is_identity_) Preconditioner::compute(constants_ = a.template cast<real>());
    return *this;
  }
  template <class Rhs>
  same_size<Rhs> solve(const Rhs &rhs) const {
    if (is_identity_) return rhs;
    const same_size<Rhs, real> b = rhs.template cast<real>(), x = Preconditioner::solve(b);
    return numbers(x);
  }
  auto info() const {
    Preconditioner &users = const_cast<on_constants &>(*this);  // whose info() need not be const
    return is_identity_ ? static_cast<decltype(users.info())>(success) : users.info();
  }

  // One that the user has not set up may not work at all, so the identity stands in for it.
  void take_settings(const Preconditioner &users) {
    if constexpr (std::is_copy_assignable_v<Preconditioner>)
      static_cast<Preconditioner &>(*this) = users;
    else
      is_identity_ = true;
  }

 private:
  Reals constants_;
  bool is_identity_ = false;
};

template <class Plain>
struct incomplete_lu : Plain {
  void setDroptol(const real &tolerance) { Plain::setDroptol(tolerance.value()); }
  void take_settings(const incomplete_lu &users) {
    this->m_droptol = users.m_droptol;
    this->m_fillfactor = users.m_fillfactor;
  }
};

template <class Plain>
struct incomplete_cholesky : Plain {
  void setInitialShift(const real &shift) { Plain::setInitialShift(shift.value()); }
  void take_settings(const incomplete_cholesky &users) {
    this->m_initialShift = users.m_initialShift;
  }
};

template <class Preconditioner, class = void>
inline constexpr bool has_settings = false;
template <class Preconditioner>
inline constexpr bool
    has_settings<Preconditioner, std::void_t<decltype(&Preconditioner::take_settings)>> = true;

template <class Preconditioner, class Reals>
struct for_numbers : depending<on_constants<Preconditioner, Reals>, Reals> {};
template <class Reals>
struct for_numbers<Eigen::IdentityPreconditioner, Reals>
    : depending<Eigen::IdentityPreconditioner, Reals> {};
template <class Reals>
struct for_numbers<Eigen::DiagonalPreconditioner<real>, Reals>
    : depending<Eigen::DiagonalPreconditioner<double>, Reals> {};
template <class Reals>
struct for_numbers<Eigen::LeastSquareDiagonalPreconditioner<real>, Reals>
    : depending<Eigen::LeastSquareDiagonalPreconditioner<double>, Reals> {};
template <class StorageIndex, class Reals>
struct for_numbers<Eigen::IncompleteLUT<real, StorageIndex>, Reals>
    : depending<incomplete_lu<Eigen::IncompleteLUT<double, StorageIndex>>, Reals> {};
template <int UpLo, class Ordering, class Reals>
struct for_numbers<Eigen::IncompleteCholesky<real, UpLo, Ordering>, Reals>
    : depending<incomplete_cholesky<Eigen::IncompleteCholesky<double, UpLo, Ordering>>, Reals> {};

}  // namespace adfold::detail::eigen

#endif
