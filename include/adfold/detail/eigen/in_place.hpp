// Decompositions of an Eigen::Ref, which leave their factors in the user's matrix.
#ifndef ADFOLD_DETAIL_EIGEN_IN_PLACE_HPP
#define ADFOLD_DETAIL_EIGEN_IN_PLACE_HPP

#include <adfold/detail/eigen/cholesky.hpp>
#include <adfold/detail/eigen/qr.hpp>

namespace Eigen {

#define AD_DETAIL_IN_PLACE(Name, factors, ...)                                         \
  class Name<Ref<AD_DETAIL_REALS, Alignment_, Stride_> __VA_ARGS__>                    \
      : public Name<AD_DETAIL_REALS __VA_ARGS__> {                                     \
    using Owning = Name<AD_DETAIL_REALS __VA_ARGS__>;                                  \
                                                                                       \
   public:                                                                             \
    template <class Input>                                                             \
    explicit Name(EigenBase<Input> &input) : Owning(input), target_(input.derived()) { \
      target_ = this->factors();                                                       \
    }                                                                                  \
    template <class Input>                                                             \
    Name &compute(const EigenBase<Input> &input) {                                     \
      target_ = Owning::compute(input).factors();                                      \
      return *this;                                                                    \
    }                                                                                  \
    template <class... Arguments>                                                      \
    Name &rankUpdate(const Arguments &...arguments) {                                  \
      target_ = Owning::rankUpdate(arguments...).factors();                            \
      return *this;                                                                    \
    }                                                                                  \
                                                                                       \
   private:                                                                            \
    Ref<AD_DETAIL_REALS, Alignment_, Stride_> target_;                                 \
  }
#define AD_DETAIL_VIEW AD_DETAIL_SIZES, int Alignment_, class Stride_
#define AD_DETAIL_TRIANGLE , UpLo_
#define AD_DETAIL_PIVOTED_IN_PLACE(Name, factors)                \
  template <AD_DETAIL_VIEW AD_DETAIL_IN_EIGEN_5(, class Pivot_)> \
  AD_DETAIL_IN_PLACE(Name, factors, AD_DETAIL_IN_EIGEN_5(, Pivot_))

template <AD_DETAIL_VIEW, int UpLo_>
AD_DETAIL_IN_PLACE(LLT, matrixLLT, AD_DETAIL_TRIANGLE);
template <AD_DETAIL_VIEW, int UpLo_>
AD_DETAIL_IN_PLACE(LDLT, matrixLDLT, AD_DETAIL_TRIANGLE);
template <AD_DETAIL_VIEW>
AD_DETAIL_IN_PLACE(HouseholderQR, matrixQR, );
AD_DETAIL_PIVOTED_IN_PLACE(PartialPivLU, matrixLU);
AD_DETAIL_PIVOTED_IN_PLACE(FullPivLU, matrixLU);
AD_DETAIL_PIVOTED_IN_PLACE(ColPivHouseholderQR, matrixQR);
AD_DETAIL_PIVOTED_IN_PLACE(FullPivHouseholderQR, matrixQR);
AD_DETAIL_PIVOTED_IN_PLACE(CompleteOrthogonalDecomposition, matrixQTZ);

#undef AD_DETAIL_PIVOTED_IN_PLACE
#undef AD_DETAIL_TRIANGLE
#undef AD_DETAIL_VIEW
#undef AD_DETAIL_IN_PLACE

}  // namespace Eigen

#endif
