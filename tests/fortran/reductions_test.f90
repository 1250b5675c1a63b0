! The array intrinsics, against Fortran's own on plain reals.
module reductions_test
  use, intrinsic :: iso_fortran_env, only: int8
  use adfold
  use harness
  implicit none
  private
  public :: register_reductions

contains

  subroutine register_reductions()
    call test("FortranReductions", "EveryDimensionAndMaskGivesWhatFortranDoes", &
      every_dimension_and_mask_gives_what_fortran_does)
    call test("FortranReductions", "SevenDimensionsAndComponentsWork", seven_dimensions_and_components_work)
    call test("FortranReductions", "NothingGivesWhatFortranDoes", nothing_gives_what_fortran_does)
    call test("FortranReductions", "ATapeSharesTiesAndIgnoresMaskedElements", &
      a_tape_shares_ties_and_ignores_masked_elements)
    call test("FortranReductions", "ProductsOfMatricesTakeAnyMix", products_of_matrices_take_any_mix)
    call test("FortranReductions", "ALargeProductKeepsOnlyItsFactors", a_large_product_keeps_only_its_factors)
    call test("FortranReductions", "BadShapesAndDimensionsAreNamed", bad_shapes_and_dimensions_are_named)
    call test("FortranReductions", "MasksOfOneByteAndKindsAreTaken", &
      masks_of_one_byte_and_kinds_are_taken)
  end subroutine register_reductions

  ! The last of the least elements, found without `back`.
  function last_place(a, mask) result(place)
    real(dp), intent(in) :: a(:, :, :, :)
    logical, intent(in) :: mask(:, :, :, :)
    integer :: place(4), n(4)
    n = shape(a)
    place = minloc(a(n(1):1:-1, n(2):1:-1, n(3):1:-1, n(4):1:-1), mask(n(1):1:-1, n(2):1:-1, n(3):1:-1, n(4):1:-1))
    where (place > 0) place = n + 1 - place
  end function last_place

  subroutine every_dimension_and_mask_gives_what_fortran_does() bind(c, name="")
    real(dp) :: whole(0:5, 3, -1:2, 5)
    type(ad_real) :: active(0:5, 3, -1:2, 5)
    logical :: mask(3, 3, 2, 5)
    integer :: d, round, k
    whole = reshape([(0.5_dp + 0.125_dp*modulo(37*k, 11), k=1, size(whole))], shape(whole))
    active = ad_dual(whole, whole)
    associate (a => whole(5:0:-2, :, 0:1, :), x => active(5:0:-2, :, 0:1, :))
      do round = 0, 3
        mask = reshape([(modulo(k**2, 7) < 2*round, k=1, size(mask))], shape(mask))
        call expect(ad_value([sum(x, mask), product(x, mask), maxval(x, mask), minval(x, mask), norm2(x, mask)]), &
          [sum(a, mask), product(a, mask), maxval(a, mask), minval(a, mask), sqrt(sum(a**2, mask))])
        call expect([maxloc(x, mask), minloc(x, mask, back=.true.)], [maxloc(a, mask), last_place(a, mask)])
        do d = 1, 4
          call expect([ad_value(sum(x, d, mask)), ad_value(product(x, d, mask)), ad_value(maxval(x, d, mask))], &
            [sum(a, d, mask), product(a, d, mask), maxval(a, d, mask)])
          call expect([ad_tangent(sum(x, d, mask)), ad_tangent(product(x, d, mask))], &
            [sum(a, d, mask), count(mask, d)*product(a, d, mask)])
          call expect([shape(minloc(x, d)), minloc(x, d, mask), maxloc(x, d, mask, back=.true.)], &
            [shape(minloc(a, d)), minloc(a, d, mask), maxloc(a, d, mask, back=.true.)])
        end do
      end do
      do d = 1, 4
        call expect([ad_value(sum(x, d)), ad_value(minval(x, dim=d)), ad_value(norm2(x, d)), real(maxloc(x, d), dp)], &
          [sum(a, d), minval(a, dim=d), norm2(a, d), real(maxloc(a, d), dp)])
      end do
    end associate
    call expect(maxloc(active), maxloc(whole))
    call expect([maxloc(active(:, 1, 0, 1), 1), minloc(active(1, :, 0, 1), dim=1)], &
      [maxloc(whole(:, 1, 0, 1), 1), minloc(whole(1, :, 0, 1), dim=1)])
  end subroutine every_dimension_and_mask_gives_what_fortran_does

  subroutine seven_dimensions_and_components_work() bind(c, name="")
    type :: cell
      integer :: level
      type(ad_real) :: height
    end type cell
    type(cell) :: cells(3)
    type(ad_real) :: x(2, 1, 2, 1, 2, 1, 3)
    x = ad_dual(2, 1)
    call expect(shape(sum(x, 3)), [2, 1, 1, 2, 1, 3])
    call expect([ad_tangent(product(x, 7))], spread(12.0_dp, 1, 8))
    cells%height = ad_dual([1, 5, 2], [1, 10, 100])
    call expect(ad_tangent([sum(cells%height), maxval(cells%height), sum(cells([1, 1])%height)]), [111.0_dp, 10.0_dp, 2.0_dp])
    call expect(ad_value(ad_log_sum_exp(cells%height)), log(exp(1.0_dp) + exp(5.0_dp) + exp(2.0_dp)))
    call expect(ad_tangent([ad_scan_inclusive(AD_SUM, cells%height), ad_scan_exclusive(AD_MAX, cells%height)]), &
      [1.0_dp, 11.0_dp, 111.0_dp, 0.0_dp, 1.0_dp, 10.0_dp])
  end subroutine seven_dimensions_and_components_work

  subroutine nothing_gives_what_fortran_does() bind(c, name="")
    type(ad_real) :: x(3, 2)
    real(dp), parameter :: most = huge(1.0_dp)
    integer :: last
    x = 1
    do last = -1, 2
      associate (none => x(3:last, :))
        call expect(ad_value([sum(none), product(none), maxval(none), minval(none), norm2(none), maxval(none, 1)]), &
          [0.0_dp, 1.0_dp, -most, most, 0.0_dp, -most, -most])
        call expect([maxloc(none), minloc(none, 1), size(sum(none, 2))], [0, 0, 0, 0, 0])
        call expect(ad_value([matmul(transpose(none), none), dot_product(none(:, 1), none(:, 2))]), spread(0.0_dp, 1, 5))
      end associate
    end do
    call expect(ad_value([maxval(x, .false.), sum(x, mask=.true.), sum(x, 1, .false.)]), [-most, 6.0_dp, 0.0_dp, 0.0_dp])
  end subroutine nothing_gives_what_fortran_does

  subroutine a_tape_shares_ties_and_ignores_masked_elements() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2, 3)
    tape = ad_tape_create()
    x = ad_input(tape, reshape([4, -1, 4, 9, 0, 9], [2, 3]))
    call expect_gradient(tape, sum(maxval(x, 2)), [x], [0.5_dp, 0.0_dp, 0.5_dp, 0.5_dp, 0.0_dp, 0.5_dp])
    call expect_gradient(tape, sum(sqrt(x), x > 0), [x], [0.25_dp, 0.0_dp, 0.25_dp, 1/6.0_dp, 0.0_dp, 1/6.0_dp])
    call expect_gradient(tape, product(x(1, :)), [x], [0.0_dp, 0.0_dp, 0.0_dp, 0.0_dp, 16.0_dp, 0.0_dp])
    call ad_tape_destroy(tape)
  end subroutine a_tape_shares_ties_and_ignores_masked_elements

  subroutine products_of_matrices_take_any_mix() bind(c, name="")
    type(ad_tape) :: tape
    real(dp) :: a(2, 20), b(20, 3)
    type(ad_real) :: x(2, 20), y(20, 3)
    integer :: k
    a = reshape([(sin(real(k, dp)), k=1, 40)], [2, 20])
    b = reshape([(cos(real(k, dp)), k=1, 60)], [20, 3])
    tape = ad_tape_create()
    x = ad_input(tape, a)
    y = ad_input(tape, b)
    call expect(ad_value(matmul(x, y)), matmul(a, b))
    call expect(ad_value(matmul(transpose(b(1:5:2, :)), transpose(x(:, 3:1:-1)))), &
      transpose(matmul(a(:, 3:1:-1), b(1:5:2, :))))
    call expect(ad_value([matmul(x, b(:, 2)), matmul([1, 2], x), dot_product(x(:, 1), [0.5, 2.0])]), &
      [matmul(a, b(:, 2)), a(1, :) + 2*a(2, :), 0.5_dp*a(1, 1) + 2*a(2, 1)])
    call expect_gradient(tape, sum(matmul(x, y)), [x, y], [spread(sum(b, 2), 1, 2), spread(sum(a, 1), 2, 3)])
    call ad_tape_destroy(tape)
  end subroutine products_of_matrices_take_any_mix

  subroutine a_large_product_keeps_only_its_factors() bind(c, name="")
    integer, parameter :: m = 30, n = 40, p = 50
    type(ad_tape) :: tape
    real(dp) :: a(m, n), b(n, p), seeds(m, p)
    type(ad_real) :: x(m, n), y(n, p), z(m, p)
    integer :: k
    a = reshape([(sin(real(k, dp)), k=1, m*n)], [m, n])
    b = reshape([(cos(real(k, dp)), k=1, n*p)], [n, p])
    seeds = reshape([(mod(k, 3), k=1, m*p)], [m, p])
    tape = ad_tape_create()
    x = ad_input(tape, a)
    y = ad_input(tape, b)
    z = matmul(2*x, y)
    call expect(ad_tape_bytes(tape) < 9*m*n*p)
    call expect(ad_value(z), 2*matmul(a, b))
    call expect(all(ad_value(z) == ad_value(matmul(ad_dual(2*a, 1), b)))) ! as a checkpoint's replay needs
    call expect_gradient(tape, sum(seeds*z), [x, y], [2*matmul(seeds, transpose(b)), 2*matmul(transpose(a), seeds)])

    ! An infinity in a column that is not used does no harm.
    y(1, 1) = 1/ad_constant(0)
    z = matmul(x, y)
    call expect_gradient(tape, z(3, 2), x(3, :), b(:, 2))
    call ad_tape_destroy(tape)
  end subroutine a_large_product_keeps_only_its_factors

  subroutine bad_shapes_and_dimensions_are_named() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2, 3)
    integer :: round
    tape = ad_tape_create()
    do round = 1, 4
      call ad_tape_reset(tape)
      x = ad_input(tape, 1)
      select case (round)
      case (1)
        call expect_failure(tape, sum(maxval(x, 3)), AD_ERROR_ARGUMENT, "maxval: dim must be")
      case (2)
        call expect_failure(tape, sum(x, mask=transpose(x) > 0), AD_ERROR_SHAPE, "sum: the mask")
      case (3)
        call expect_failure(tape, sum(matmul(ad_value(x), x)), AD_ERROR_SHAPE, "matmul: the operands differ")
      case default
        call expect(minloc(x, 0), [0, 0])
        call expect_failure(tape, x(1, 1), AD_ERROR_ARGUMENT, "minloc: dim must be")
      end select
    end do
    call ad_tape_destroy(tape)
  end subroutine bad_shapes_and_dimensions_are_named

  subroutine masks_of_one_byte_and_kinds_are_taken() bind(c, name="")
    logical(int8), parameter :: sea(2, 2) = reshape([.true., .false., .true., .true.], [2, 2])
    type(ad_real) :: x(2, 2)
    x = reshape([1, 9, 3, 4], [2, 2])
    call expect(nint(ad_value([sum(x, sea), maxval(x, 1, sea), sum(x(:, 1), dim=1, mask=sea(:, 1))])), [8, 1, 4, 1])
    call expect([maxloc(x, mask=sea), maxloc(x, 2, sea, kind(0)), minloc(x(2, :), 1, kind=8)], [2, 2, 2, 2, 2])
  end subroutine masks_of_one_byte_and_kinds_are_taken

end module reductions_test
