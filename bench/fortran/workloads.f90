! Some of the workloads as a Fortran user would write them: bench/scalar.c, line for line.
module bench_workloads
  use, intrinsic :: iso_c_binding, only: c_double, c_int32_t, c_int64_t
  use adfold
  implicit none
  private
  public :: cfl, rosenbrock, fit, springs, burgers

contains

  type(ad_real) function cfl(cells, h, hu, hv) result(top) bind(c, name="fortran_cfl")
    integer(c_int64_t), value :: cells
    type(ad_real), intent(in) :: h(cells), hu(cells), hv(cells)
    integer(c_int64_t) :: k
    top = -huge(top)
    !$omp parallel do reduction(.max. : top)
    do k = 1, cells
      top = max(top, sqrt(hu(k)**2 + hv(k)**2)/h(k) + sqrt(9.81_c_double*h(k)))
    end do
  end function cfl

  type(ad_real) function rosenbrock(n, x) result(total) bind(c, name="fortran_rosenbrock")
    integer(c_int64_t), value :: n
    type(ad_real), intent(in) :: x(n)
    integer(c_int64_t) :: i
    total = 0
    !$omp parallel do reduction(+ : total)
    do i = 1, n - 1
      total = total + (100*(x(i + 1) - x(i)**2)**2 + (1 - x(i))**2)
    end do
  end function rosenbrock

  type(ad_real) function fit(n, p, t, y) result(total) bind(c, name="fortran_fit")
    integer(c_int64_t), value :: n
    type(ad_real), intent(in) :: p(4)
    real(c_double), intent(in) :: t(n), y(n)
    integer(c_int64_t) :: i
    total = 0
    !$omp parallel do reduction(+ : total)
    do i = 1, n
      total = total + (p(1)*exp(-p(2)*t(i))*sin(p(3)*t(i) + p(4)) - y(i))**2
    end do
  end function fit

  type(ad_real) function springs(nodes, edges, x, y, z, a, b) result(total) bind(c, name="fortran_springs")
    integer(c_int64_t), value :: nodes, edges
    type(ad_real), intent(in) :: x(0:nodes - 1), y(0:nodes - 1), z(0:nodes - 1)
    integer(c_int32_t), intent(in) :: a(edges), b(edges)
    integer(c_int64_t) :: e
    total = 0
    !$omp parallel do reduction(+ : total)
    do e = 1, edges
      total = total + (sqrt((x(a(e)) - x(b(e)))**2 + (y(a(e)) - y(b(e)))**2 + (z(a(e)) - z(b(e)))**2) - 1)**2
    end do
  end function springs

  type(ad_real) function burgers(n, steps, x, v, flux) result(total) bind(c, name="fortran_burgers")
    integer(c_int64_t), value :: n, steps
    type(ad_real), intent(in) :: x(n)
    type(ad_real), intent(inout) :: v(n), flux(n)
    type(ad_real) :: top, ratio
    real(c_double) :: dx
    integer(c_int64_t) :: i, step
    dx = 1/real(n, c_double)
    !$omp parallel do
    do i = 1, n
      v(i) = x(i)
    end do

    do step = 1, steps
      top = 0
      !$omp parallel do reduction(.max. : top)
      do i = 1, n
        top = max(top, abs(v(i)))
      end do
      ratio = 0.4_c_double*dx/top/dx
      !$omp parallel do
      do i = 1, n
        flux(i) = burgers_flux(v(i), v(merge(i + 1, 1_c_int64_t, i < n)))
      end do
      !$omp parallel do
      do i = 1, n
        v(i) = v(i) - ratio*(flux(i) - flux(merge(i - 1, n, i > 1)))
      end do
    end do

    total = 0
    !$omp parallel do reduction(+ : total)
    do i = 1, n
      total = total + (v(i) - 1)**2
    end do
    total = dx*total
  end function burgers

  elemental type(ad_real) function burgers_flux(l, r)
    type(ad_real), intent(in) :: l, r
    burgers_flux = (l**2 + r**2)/4 - max(abs(l), abs(r))*(r - l)/2
  end function burgers_flux

end module bench_workloads
