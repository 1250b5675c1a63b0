! OpenMP's reductions of ad_real. gfortran exports one only if it is an operator's, hence .max. and .min.
!
! The combiner `omp_out = omp_out + omp_in` would lose every thread's result where the variable is a
! scalar dummy argument, because gfortran then makes omp_out the variable's address, and not the
! variable. `transfer` shows that: it finds one word, where an ad_real has three.
module adfold_combiners
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use adfold_scalar, only: ad_real
  use adfold_operations, only: ad_add, ad_mul, max, min, &
    operator(+), operator(-), operator(*), operator(.max.), operator(.min.)
  implicit none
  private
  public :: ad_real, operator(+), operator(-), operator(*), operator(.max.), operator(.min.)

  real(real64), parameter :: infinity = transfer(int(z"7FF0000000000000", int64), 1.0_real64)

  !@ each SYMBOL COMBINER IDENTITY in openmp_reductions
  !$omp declare reduction(SYMBOL : ad_real : COMBINER(omp_out, omp_in, size(transfer(omp_out, [0_int64])) == 1)) &
  !$omp initializer(omp_priv = ad_real(IDENTITY))
  !@ end

contains

  !@ each COMBINER JOIN in combiners
  impure elemental subroutine COMBINER(total, part, is_one_word)
    type(ad_real), intent(inout), target :: total
    type(ad_real), intent(in) :: part
    logical, intent(in) :: is_one_word
    type(ad_real), pointer :: variable
    variable => variable_at(c_loc(total), is_one_word)
    variable = JOIN(variable, part)
  end subroutine COMBINER

  !@ end
  ! An allocatable dummy argument seems one word long too, yet is itself. An address differs from
  ! every number but a subnormal one.
  function variable_at(place, is_one_word) result(variable)
    type(c_ptr), intent(in) :: place
    logical, intent(in) :: is_one_word
    type(ad_real), pointer :: variable
    type(c_ptr), pointer :: address
    integer(int64) :: bits
    call c_f_pointer(place, variable)
    call c_f_pointer(place, address)
    bits = transfer(address, bits)
    if (is_one_word .and. bits > 0 .and. bits < transfer(tiny(1.0_real64), bits)) call c_f_pointer(address, variable)
  end function variable_at

end module adfold_combiners
