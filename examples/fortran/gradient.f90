! The ocean's gradient by the wind, the drag and the depth of every cell, and its check.
module ocean_cost
  use adfold, only: ad_real, ad_tape
  use ocean, only: simulate
  implicit none
  private
  public :: cost

contains

  ! The drivers pass a tape, which only kernels and checkpointed loops need.
  type(ad_real) function cost(tape, controls)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: controls(:)
    cost = simulate(controls)
  end function cost

end module ocean_cost

program gradient
  use, intrinsic :: iso_fortran_env, only: real64
  use adfold
  use ocean, only: first_guess, nx, ny
  use ocean_cost, only: cost
  implicit none
  type(ad_tape) :: tape
  type(ad_gradient_report) :: report
  real(real64) :: controls(2 + nx*ny), slopes(2 + nx*ny), total, by_depth(nx, ny)
  integer :: status

  tape = ad_tape_create()
  controls = first_guess()
  if (ad_gradient(tape, cost, controls, total, slopes) /= AD_OK) error stop ad_tape_message(tape)
  by_depth = reshape(slopes(3:), [nx, ny])
  print "(a, f12.8)", "cost:          ", total
  print "(a, f9.5)", "slope by wind: ", slopes(1)
  print "(a, f9.5)", "slope by drag: ", slopes(2)
  print "(a, i0, ', ', i0, a, f9.5)", "the depth that matters most is at (", maxloc(abs(by_depth)), "), by", &
    maxval(abs(by_depth))

  status = ad_check_gradient(tape, cost, controls, report)
  print "(a)", report%message
  call ad_tape_destroy(tape)
  if (status /= AD_OK .or. report%verdict /= AD_CHECK_PASSED) error stop "the gradient is not confirmed"
end program gradient
