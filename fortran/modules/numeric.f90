! The intrinsics that convert, choose, or ask about a number, and those with an integer operand.
!
! A generic name cannot also be a variable's. So scale, fraction, exponent and nearest, which programs
! use as variables far more than as intrinsics, are left out.
module adfold_numeric
  use, intrinsic :: iso_c_binding, only: c_bool, c_int
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use adfold_scalar, only: ad_constant, ad_real, ad_value
  use adfold_operations, only: aint, anint
  implicit none
  private
  public :: operator(+), real, dble, merge, ad_scalbn, bessel_jn, bessel_yn, ieee_is_nan, ieee_is_finite

  ! A conversion to a real keeps the type, and with it the derivative and the precision.
  interface real
    procedure real_ad
  end interface real
  interface dble
    procedure same_ad
  end interface dble
  interface operator(+)
    procedure same_ad
  end interface operator(+)

  interface merge
    !@ each KIND1 in plain_types
    procedure merge_ad_KIND1_default, merge_KIND1_ad_default, merge_ad_KIND1_byte, merge_KIND1_ad_byte
    !@ end
  end interface merge

  ! A result's kind cannot follow an argument's value, so with any `kind` it is the widest.
  !@ each INTRINSIC in steps
  public :: INTRINSIC
  interface INTRINSIC
    procedure INTRINSIC_ad, INTRINSIC_of_kind
  end interface INTRINSIC
  !@ end

  !@ each INTRINSIC in roundings
  public :: INTRINSIC
  interface INTRINSIC
    procedure INTRINSIC_of_kind
  end interface INTRINSIC
  !@ end

  !@ each INTRINSIC in inquiries
  public :: INTRINSIC
  interface INTRINSIC
    procedure INTRINSIC_ad
  end interface INTRINSIC
  !@ end

  interface bessel_jn
    procedure bessel_jn_ad
  end interface bessel_jn
  interface bessel_yn
    procedure bessel_yn_ad
  end interface bessel_yn
  interface ieee_is_nan
    procedure is_nan_ad
  end interface ieee_is_nan
  interface ieee_is_finite
    procedure is_finite_ad
  end interface ieee_is_finite

  ! The bits of an infinity, below which lie those of every finite magnitude.
  integer(int64), parameter :: infinity_bits = int(z"7FF0000000000000", int64)

  interface
    pure type(ad_real) function c_scale(x, power) bind(c, name="ad_scalbn")
      import
      type(ad_real), value :: x
      integer(c_int), value :: power
    end function c_scale

    pure type(ad_real) function c_jn(order, x) bind(c, name="ad_jn")
      import
      integer(c_int), value :: order
      type(ad_real), value :: x
    end function c_jn

    pure type(ad_real) function c_yn(order, x) bind(c, name="ad_yn")
      import
      integer(c_int), value :: order
      type(ad_real), value :: x
    end function c_yn
  end interface

contains

  elemental type(ad_real) function same_ad(a) result(z)
    type(ad_real), intent(in) :: a
    z = a
  end function same_ad

  elemental type(ad_real) function real_ad(a, kind) result(z)
    type(ad_real), intent(in) :: a
    integer, intent(in), optional :: kind
    z = a
  end function real_ad

  !@ each KIND1 TYPE1 in plain_types
  !@ each KIND2 TYPE2 in mask_types
  elemental type(ad_real) function merge_ad_KIND1_KIND2(tsource, fsource, mask) result(z)
    type(ad_real), intent(in) :: tsource
    type(TYPE1), intent(in) :: fsource
    type(TYPE2), intent(in) :: mask
    z = tsource
    if (.not. mask) z = ad_constant(fsource)
  end function merge_ad_KIND1_KIND2

  elemental type(ad_real) function merge_KIND1_ad_KIND2(tsource, fsource, mask) result(z)
    type(TYPE1), intent(in) :: tsource
    type(ad_real), intent(in) :: fsource
    type(TYPE2), intent(in) :: mask
    z = fsource
    if (mask) z = ad_constant(tsource)
  end function merge_KIND1_ad_KIND2

  !@ end
  !@ end
  !@ each INTRINSIC in steps
  elemental integer function INTRINSIC_ad(a) result(whole)
    type(ad_real), intent(in) :: a
    whole = INTRINSIC(ad_value(a))
  end function INTRINSIC_ad

  elemental integer(int64) function INTRINSIC_of_kind(a, kind) result(whole)
    type(ad_real), intent(in) :: a
    integer, intent(in) :: kind
    whole = INTRINSIC(ad_value(a), int64)
  end function INTRINSIC_of_kind

  !@ end
  !@ each INTRINSIC in roundings
  elemental type(ad_real) function INTRINSIC_of_kind(a, kind) result(z)
    type(ad_real), intent(in) :: a
    integer, intent(in) :: kind
    z = INTRINSIC(a)
  end function INTRINSIC_of_kind

  !@ end
  !@ each INTRINSIC in inquiries
  pure real(real64) function INTRINSIC_ad(x) result(number)
    type(ad_real), intent(in) :: x(..)
    number = INTRINSIC(1.0_real64)
  end function INTRINSIC_ad

  !@ end
  elemental type(ad_real) function ad_scalbn(x, i) result(z)
    type(ad_real), intent(in) :: x
    integer, intent(in) :: i
    z = c_scale(x, i)
  end function ad_scalbn

  elemental type(ad_real) function bessel_jn_ad(n, x) result(z)
    integer, intent(in) :: n
    type(ad_real), intent(in) :: x
    z = c_jn(n, x)
  end function bessel_jn_ad

  elemental type(ad_real) function bessel_yn_ad(n, x) result(z)
    integer, intent(in) :: n
    type(ad_real), intent(in) :: x
    z = c_yn(n, x)
  end function bessel_yn_ad

  ! These two read the bits, since gfortran saves and restores the floating-point state around every
  ! procedure that uses ieee_arithmetic.
  elemental logical function is_nan_ad(x) result(holds)
    type(ad_real), intent(in) :: x
    holds = transfer(abs(ad_value(x)), infinity_bits) > infinity_bits
  end function is_nan_ad

  elemental logical function is_finite_ad(x) result(holds)
    type(ad_real), intent(in) :: x
    holds = transfer(abs(ad_value(x)), infinity_bits) < infinity_bits
  end function is_finite_ad

end module adfold_numeric
