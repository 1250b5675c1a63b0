! The operators, assignment, and the intrinsics of one and two operands, on every mix of ad_real with
! reals and integers. c/operations.c has the bodies. No assignment leads back to a plain number,
! since that would drop a derivative unseen.
module adfold_operations
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use adfold_scalar, only: ad_real
  implicit none
  private
  public :: assignment(=)
  !@ each GENERIC in generic_names
  public :: GENERIC
  !@ end

  ! Without this, OpenMP's reduction(max : r) would no longer compile for plain numbers.
  intrinsic :: max, min

  interface
    !@ each KIND1 TYPE1 in plain_types
    elemental module subroutine assign_KIND1(z, x)
      type(ad_real), intent(inout) :: z
      type(TYPE1), intent(in) :: x
    end subroutine assign_KIND1
    !@ end

    !@ each OPERATION in operations_of_1
    elemental module function OPERATION_ad(x) result(z)
      type(ad_real), intent(in) :: x
      type(ad_real) :: z
    end function OPERATION_ad
    !@ end

    !@ each KIND1 TYPE1 KIND2 TYPE2 in pairs
    !@ each OPERATION in operations_of_2
    elemental module function OPERATION_KIND1_KIND2(a1, a2) result(z)
      type(TYPE1), intent(in) :: a1
      type(TYPE2), intent(in) :: a2
      type(ad_real) :: z
    end function OPERATION_KIND1_KIND2
    !@ end

    !@ each SYMBOL OPERATION in comparisons
    elemental module function is_OPERATION_KIND1_KIND2(a1, a2) result(holds)
      type(TYPE1), intent(in) :: a1
      type(TYPE2), intent(in) :: a2
      logical(int32) :: holds
    end function is_OPERATION_KIND1_KIND2
    !@ end
    !@ end
  end interface

  interface assignment(=)
    !@ each KIND1 in plain_types
    procedure assign_KIND1
    !@ end
  end interface assignment(=)

  !@ each GENERIC OPERATION in generics_of_1
  interface GENERIC
    procedure OPERATION_ad
  end interface GENERIC
  !@ end

  !@ each GENERIC OPERATION in generics_of_2
  interface GENERIC
    !@ each KIND1 TYPE1 KIND2 in pairs
    procedure OPERATION_KIND1_KIND2
    !@ end
  end interface GENERIC
  !@ end

  !@ each SYMBOL OPERATION in comparisons
  public :: operator(SYMBOL)
  interface operator(SYMBOL)
    !@ each KIND1 TYPE1 KIND2 in pairs
    procedure is_OPERATION_KIND1_KIND2
    !@ end
  end interface operator(SYMBOL)
  !@ end

end module adfold_operations
