! A user's first program: a value, a tangent and an adjoint.
program main
  use adfold
  implicit none
  type(ad_tape) :: tape
  type(ad_real) :: x, y

  tape = ad_tape_create()
  x = ad_input(tape, 3)
  y = max(sin(x), 2*x)
  if (ad_backward(tape, y) /= AD_OK) error stop ad_tape_message(tape)
  print "(*(i0, :, ' '))", nint([ad_value(y), ad_tangent(ad_dual(3, 1)**2), ad_adjoint(tape, x)])
  call ad_tape_destroy(tape)
end program main
