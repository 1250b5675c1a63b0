! A wind-driven gyre in a basin with an island: the shallow-water equations on a C grid, with a dye.
!
! It is ordinary Fortran. The line that names NUMBER's type, and `use adfold`, are all that it takes to
! differentiate it.
module ocean
  use, intrinsic :: iso_fortran_env, only: wp => real64
#ifdef DIFFERENTIATED
  use adfold
#define NUMBER ad_real
#else
#define NUMBER real(wp)
#endif
  implicit none
  private
  public :: nx, ny, first_guess, simulate

  integer, parameter :: nx = 16, ny = 12, steps = 60
  real(wp), parameter :: pi = 4*atan(1.0_wp), gravity = 0.03_wp ! reduced, for the upper layer
  real(wp), parameter :: dx = 40e3_wp, dt = 3000, coriolis = 7e-5_wp, beta = 2e-11_wp

contains

  ! The controls, each in units of its usual size: the wind, the drag, and the depth of every cell.
  function first_guess() result(controls)
    real(wp) :: controls(2 + nx*ny)
    integer :: i, j
    controls = [1.0_wp, 1.0_wp, ((1 + 0.2_wp*sin(0.7_wp*i)*cos(0.5_wp*j), i=1, nx), j=1, ny)]
  end function first_guess

  ! The mean kinetic energy, plus the highest surface, plus the dye that has reached the east.
  function simulate(controls) result(cost)
    type(NUMBER), intent(in) :: controls(:)
    type(NUMBER) :: cost
    type(NUMBER) :: depth(nx, ny), surface(nx, ny), dye(nx, ny), u(0:nx, ny), v(nx, 0:ny)
    logical :: wet(0:nx + 1, 0:ny + 1)
    integer :: step

    wet = .false.
    wet(1:nx, 1:ny) = .true.
    wet(7:9, 5:7) = .false.
    depth = 500*reshape(controls(3:), [nx, ny])
    surface = 0
    u = 0
    v = 0
    dye = 0
    dye(:nx/2, :) = 1

    do step = 1, steps
      call accelerate(wet, 2e-4_wp*controls(1), 2.5e-2_wp*controls(2), depth, surface, u, v)
      call transport(wet, depth, u, v, surface, dye)
    end do

    associate (sea => wet(1:nx, 1:ny))
      cost = 1e3_wp*(sum(u**2) + sum(v**2))/(2*count(sea)) + maxval(surface, mask=sea) &
        + sum(dye(nx/2 + 1:, :), mask=sea(nx/2 + 1:, :))
    end associate
  end function simulate

  ! The wind, the pressure, the Earth's rotation and a quadratic drag act on each open face.
  subroutine accelerate(wet, wind, drag, depth, surface, u, v)
    logical, intent(in) :: wet(0:, 0:)
    type(NUMBER), intent(in) :: wind, drag, depth(:, :), surface(:, :)
    type(NUMBER), intent(inout) :: u(0:, :), v(:, 0:)
    real(wp), parameter :: tide = 0.02_wp ! a speed that the drag always feels
    type(NUMBER) :: across, thickness
    integer :: i, j

    !$omp parallel do private(i, across, thickness)
    do j = 1, ny
      do i = 1, nx - 1
        if (.not. all(wet(i:i + 1, j))) cycle
        across = sum(v(i:i + 1, j - 1:j))/4
        thickness = sum(depth(i:i + 1, j) + surface(i:i + 1, j))/2
        u(i, j) = u(i, j) + dt*((coriolis + beta*dx*(j - 0.5_wp))*across - gravity*(surface(i + 1, j) - surface(i, j))/dx &
          - (wind*cos(pi*(j - 0.5_wp)/ny) + drag*sqrt(u(i, j)**2 + across**2 + tide**2)*u(i, j))/thickness)
      end do
    end do

    !$omp parallel do private(i, across, thickness)
    do j = 1, ny - 1
      do i = 1, nx
        if (.not. all(wet(i, j:j + 1))) cycle
        across = sum(u(i - 1:i, j:j + 1))/4
        thickness = sum(depth(i, j:j + 1) + surface(i, j:j + 1))/2
        v(i, j) = v(i, j) - dt*((coriolis + beta*dx*j)*across + gravity*(surface(i, j + 1) - surface(i, j))/dx &
          + drag*sqrt(v(i, j)**2 + across**2 + tide**2)*v(i, j)/thickness)
      end do
    end do
  end subroutine accelerate

  ! Water crosses each face with the dye of the cell upstream.
  subroutine transport(wet, depth, u, v, surface, dye)
    logical, intent(in) :: wet(0:, 0:)
    type(NUMBER), intent(in) :: depth(:, :), u(0:, :), v(:, 0:)
    type(NUMBER), intent(inout) :: surface(:, :), dye(:, :)
    type(NUMBER) :: thickness(nx, ny), east(0:nx, ny), north(nx, 0:ny), content(nx, ny)

    thickness = depth + surface
    east = 0
    north = 0
    east(1:nx - 1, :) = u(1:nx - 1, :)*(thickness(:nx - 1, :) + thickness(2:, :))/2
    north(:, 1:ny - 1) = v(:, 1:ny - 1)*(thickness(:, :ny - 1) + thickness(:, 2:))/2
    surface = surface - dt*divergence(east, north)

    east(1:nx - 1, :) = east(1:nx - 1, :)*merge(dye(:nx - 1, :), dye(2:, :), east(1:nx - 1, :) > 0)
    north(:, 1:ny - 1) = north(:, 1:ny - 1)*merge(dye(:, :ny - 1), dye(:, 2:), north(:, 1:ny - 1) > 0)
    content = dye*thickness - dt*divergence(east, north)
    where (wet(1:nx, 1:ny)) dye = content/(depth + surface)
  end subroutine transport

  pure function divergence(east, north)
    type(NUMBER), intent(in) :: east(0:, :), north(:, 0:)
    type(NUMBER) :: divergence(nx, ny)
    divergence = (east(1:, :) - east(:nx - 1, :) + north(:, 1:) - north(:, :ny - 1))/dx
  end function divergence

end module ocean
