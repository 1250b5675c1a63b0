! The ocean on plain reals, without adfold. Its slopes come from central differences.
program plain
  use, intrinsic :: iso_fortran_env, only: real64
  use ocean, only: first_guess, nx, ny, simulate
  implicit none
  real(real64) :: controls(2 + nx*ny)

  controls = first_guess()
  print "(a, f12.8)", "cost:          ", simulate(controls)
  print "(a, f9.5)", "slope by wind: ", slope(1)
  print "(a, f9.5)", "slope by drag: ", slope(2)

contains

  real(real64) function slope(k)
    integer, intent(in) :: k
    real(real64) :: step(size(controls))
    step = 0
    step(k) = 1e-6_real64
    slope = (simulate(controls + step) - simulate(controls - step))/(2*step(k))
  end function slope

end program plain
