! Each value of STATEMENT would lose a derivative or a gradient, and so must not compile.
subroutine refused(tape, x)
  use, intrinsic :: iso_fortran_env, only: real64
  use adfold
  implicit none
  type(ad_tape), intent(in) :: tape
  type(ad_real), intent(in) :: x
  real(real64) :: plain, no_target(2)
  type(ad_array) :: array
#if STATEMENT == 1
  plain = x
#elif STATEMENT == 2
  plain = real(x, real64)
#else
  array = ad_array_borrow(tape, no_target)
#endif
end subroutine refused
