! Lists the operands of a max or a min.
!
! From the third on, Fortran lets an operand be an absent optional argument, which a generic interface
! cannot declare. A scalar one still arrives here as absent, as long as these are not inlined. That is
! why they have a file of their own.
module adfold_operands
  use, intrinsic :: iso_fortran_env, only: int32, real32, real64
  use adfold_scalar, only: ad_real, lift
  implicit none
  private
  public :: append_ad, append_int32, append_real32, append_real64, append_rest

contains

  !@ each KIND1 TYPE1 in usual_or_active
  pure subroutine append_KIND1(operand, operands, count)
    type(TYPE1), intent(in), optional :: operand
    type(ad_real), intent(inout) :: operands(*)
    integer, intent(inout) :: count
    if (.not. present(operand)) return
    count = count + 1
    operands(count) = lift(operand)
  end subroutine append_KIND1

  !@ end
  pure subroutine append_rest(a5, a6, a7, a8, a9, operands, count)
    type(ad_real), intent(in), optional :: a5, a6, a7, a8, a9
    type(ad_real), intent(inout) :: operands(*)
    integer, intent(inout) :: count
    call append_ad(a5, operands, count)
    call append_ad(a6, operands, count)
    call append_ad(a7, operands, count)
    call append_ad(a8, operands, count)
    call append_ad(a9, operands, count)
  end subroutine append_rest

end module adfold_operands
