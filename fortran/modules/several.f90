! The operations of three operands, and max and min of three or more.
module adfold_several
  use, intrinsic :: iso_c_binding, only: c_int
  use, intrinsic :: iso_fortran_env, only: int32, real32, real64
  use adfold_scalar, only: ad_real, AD_MAX, AD_MIN, lift, number_of
  use adfold_operands, only: append_ad, append_int32, append_real32, append_real64, append_rest
  use adfold_operations, only: max, min, dmax1, dmin1, amax1, amin1
  implicit none
  private
  public :: max, min, dmax1, dmin1, amax1, amin1

  !@ each GENERIC OPERATION in generics_of_3
  public :: GENERIC
  interface GENERIC
    !@ each KIND1 TYPE1 KIND2 TYPE2 KIND3 in triples
    procedure OPERATION_KIND1_KIND2_KIND3
    !@ end
  end interface GENERIC
  !@ end

  !@ each GENERIC EXTREME in extreme_names
  interface GENERIC
    !@ each KIND1 TYPE1 KIND2 TYPE2 KIND3 in triples
    procedure EXTREME_KIND1_KIND2_KIND3
    !@ end
    !@ each KIND1 TYPE1 KIND2 TYPE2 KIND3 TYPE3 KIND4 in quadruples
    procedure EXTREME_KIND1_KIND2_KIND3_KIND4
    !@ end
  end interface GENERIC
  !@ end

  interface
    !@ each OPERATION in operations_of_3
    pure type(ad_real) function c_OPERATION(x, y, w) bind(c, name="ad_OPERATION")
      import
      type(ad_real), value :: x, y, w
    end function c_OPERATION

    !@ end
    pure type(ad_real) function c_extreme(reducer, count, x) bind(c, name="ad_fortran_extreme")
      import
      integer(c_int), value :: reducer, count
      type(ad_real), intent(in) :: x(count)
    end function c_extreme
  end interface

contains

  !@ each KIND1 TYPE1 KIND2 TYPE2 KIND3 TYPE3 in triples
  !@ each OPERATION in operations_of_3
  elemental type(ad_real) function OPERATION_KIND1_KIND2_KIND3(a1, a2, a3) result(z)
    type(TYPE1), intent(in) :: a1
    type(TYPE2), intent(in) :: a2
    type(TYPE3), intent(in) :: a3
    z = c_OPERATION(lift(a1), lift(a2), lift(a3))
  end function OPERATION_KIND1_KIND2_KIND3

  !@ end
  !@ each EXTREME REDUCER in extremes
  elemental type(ad_real) function EXTREME_KIND1_KIND2_KIND3(a1, a2, a3) result(z)
    type(TYPE1), intent(in) :: a1
    type(TYPE2), intent(in) :: a2
    type(TYPE3), intent(in) :: a3
    type(ad_real) :: operands(3)
    integer :: count
    operands(:2) = [lift(a1), lift(a2)]
    count = 2
    call append_KIND3(a3, operands, count)
    z = c_extreme(number_of(REDUCER), count, operands)
  end function EXTREME_KIND1_KIND2_KIND3

  !@ end
  !@ end
  !@ each KIND1 TYPE1 KIND2 TYPE2 KIND3 TYPE3 KIND4 TYPE4 in quadruples
  !@ each EXTREME REDUCER in extremes
  elemental type(ad_real) function EXTREME_KIND1_KIND2_KIND3_KIND4(a1, a2, a3, a4, a5, a6, a7, a8, a9) result(z)
    type(TYPE1), intent(in) :: a1
    type(TYPE2), intent(in) :: a2
    type(TYPE3), intent(in) :: a3
    type(TYPE4), intent(in) :: a4
    type(ad_real), intent(in), optional :: a5, a6, a7, a8, a9
    type(ad_real) :: operands(9)
    integer :: count
    operands(:2) = [lift(a1), lift(a2)]
    count = 2
    call append_KIND3(a3, operands, count)
    call append_KIND4(a4, operands, count)
    call append_rest(a5, a6, a7, a8, a9, operands, count)
    z = c_extreme(number_of(REDUCER), count, operands)
  end function EXTREME_KIND1_KIND2_KIND3_KIND4

  !@ end
  !@ end
end module adfold_several
