! Operators and intrinsics. Values are held to Fortran's own on plain reals, and slopes to formulas.
module scalar_test
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64
  use adfold
  use harness
  implicit none
  private
  public :: register_scalar

contains

  subroutine register_scalar()
    call test("FortranScalar", "ANewVariableIsTheConstantZero", a_new_variable_is_the_constant_zero)
    call test("FortranScalar", "EveryKindMixesOnEitherSide", every_kind_mixes_on_either_side)
    call test("FortranScalar", "PowersHoldForNegativeBasesAndAtZero", powers_hold_for_negative_bases_and_at_zero)
    call test("FortranScalar", "IntrinsicsHaveTheirFortranNames", intrinsics_have_their_fortran_names)
    call test("FortranScalar", "RemaindersSignsAndRoundingsFollowFortran", &
      remainders_signs_and_roundings_follow_fortran)
    call test("FortranScalar", "MaxOfSeveralSharesATieEvenly", max_of_several_shares_a_tie_evenly)
    call test("FortranScalar", "ArrayStatementsKeepTheirDerivatives", array_statements_keep_their_derivatives)
    call test("FortranScalar", "AShortCutAtATieIsAnError", a_short_cut_at_a_tie_is_an_error)
    call test("FortranScalar", "EachComparisonIsReportedOnItsOwn", each_comparison_is_reported_on_its_own)
    call test("FortranScalar", "ParallelLoopsReduceWithEveryOperator", parallel_loops_reduce_with_every_operator)
    call test("FortranScalar", "InputsAndAdjointsTakeSections", inputs_and_adjoints_take_sections)
    call test("FortranScalar", "OptionsAndTextsReachTheLibrary", options_and_texts_reach_the_library)
    call test("FortranScalar", "ReductionsReachEveryKindOfDummyArgument", &
      reductions_reach_every_kind_of_dummy_argument)
    call test("FortranScalar", "OlderNamesKindsAndAbsentOperandsWork", &
      older_names_kinds_and_absent_operands_work)
  end subroutine register_scalar

  subroutine a_new_variable_is_the_constant_zero() bind(c, name="")
    type(ad_real) :: fresh(2)
    type(ad_real), allocatable :: allocated_later(:)
    type(ad_real), parameter :: half = ad_real(0.5)
    allocate (allocated_later(1))
    call expect(ad_value([fresh, allocated_later, half]), [0.0_dp, 0.0_dp, 0.0_dp, 0.5_dp])
    call expect(ad_tangent([fresh, allocated_later, half]), [0.0_dp, 0.0_dp, 0.0_dp, 0.0_dp])
  end subroutine a_new_variable_is_the_constant_zero

  subroutine every_kind_mixes_on_either_side() bind(c, name="")
    type(ad_real) :: x, z(6)
    x = ad_dual(4, 1)
    z = [x - 1_int8, 2_int16*x, x/8_int64, 8/x, x*0.1, 0.1_dp + x]
    call expect(ad_value(z), [3.0_dp, 8.0_dp, 0.5_dp, 2.0_dp, 4*real(0.1, dp), 4.1_dp])
    call expect(ad_tangent(z), [1.0_dp, 2.0_dp, 0.125_dp, -0.5_dp, real(0.1, dp), 1.0_dp])
    z(1) = 3_int64
    z(2:3) = 1.5
    z(4:) = [1, 2, 3]
    call expect([ad_value(z), sum(abs(ad_tangent(z)))], [3.0_dp, 1.5_dp, 1.5_dp, 1.0_dp, 2.0_dp, 3.0_dp, 0.0_dp])
    call expect(ad_tangent([real(x), real(x, dp), dble(x), +x, -x]), [1.0_dp, 1.0_dp, 1.0_dp, 1.0_dp, -1.0_dp])
  end subroutine every_kind_mixes_on_either_side

  subroutine powers_hold_for_negative_bases_and_at_zero() bind(c, name="")
    integer :: n, k
    integer, parameter :: powers(*) = [(n, n=-3, 20)]
    call expect(ad_value(ad_dual(-1.5_dp, 1)**powers), (-1.5_dp)**powers)
    call expect(ad_tangent(ad_dual(-1.5_dp, 1)**powers), powers*(-1.5_dp)**(powers - 1))
    call expect(ad_tangent(ad_dual(0, 1)**[(k, k=0, 3)]), [0.0_dp, 1.0_dp, 0.0_dp, 0.0_dp])
    call expect(ad_tangent([2**ad_dual(3, 1), ad_dual(4, 1)**0.5, ad_dual(2, 1)**ad_dual(2, 1)]), &
      [8*log(2.0_dp), 0.25_dp, 4*(1 + log(2.0_dp))])
  end subroutine powers_hold_for_negative_bases_and_at_zero

  subroutine intrinsics_have_their_fortran_names() bind(c, name="")
    real(dp), parameter :: a = 0.6_dp, pi = 4*atan(1.0_dp)
    type(ad_real) :: x
    x = ad_dual(a, 1)
    call expect(ad_value([abs(-x), sqrt(x), exp(x), log(x), log10(x), sin(x), cos(x), tan(x), asin(x), acos(x), atan(x)]), &
      [a, sqrt(a), exp(a), log(a), log10(a), sin(a), cos(a), tan(a), asin(a), acos(a), atan(a)])
    call expect(ad_value([sinh(x), cosh(x), tanh(x), asinh(x), acosh(1 + x), atanh(x), erf(x), erfc(x), erfc_scaled(x)]), &
      [sinh(a), cosh(a), tanh(a), asinh(a), acosh(1 + a), atanh(a), erf(a), erfc(a), erfc_scaled(a)])
    call expect(ad_value([gamma(x), log_gamma(x), bessel_j0(x), bessel_j1(x), bessel_y0(x), bessel_y1(x)]), &
      [gamma(a), log_gamma(a), bessel_j0(a), bessel_j1(a), bessel_y0(a), bessel_y1(a)])
    call expect(ad_value([bessel_jn(2, x), bessel_yn(2, x), atan2(x, -2), atan(2, x), hypot(x, 3), ad_scalbn(x, 3)]), &
      [bessel_jn(2, a), bessel_yn(2, a), atan2(a, -2.0_dp), atan2(2.0_dp, a), hypot(a, 3.0_dp), 8*a])
    call expect(ad_tangent([sin(x), erf(x), bessel_j0(x), atan2(x, 2), ad_scalbn(x, 3), ad_logistic(x - a)]), &
      [cos(a), 2*exp(-a**2)/sqrt(pi), -bessel_j1(a), 2/(4 + a**2), 8.0_dp, 0.25_dp])
    call expect([huge(x)/huge(a), tiny([x, x])/tiny(a), epsilon(x)/epsilon(a)], [1.0_dp, 1.0_dp, 1.0_dp])
    call expect(all(ieee_is_nan([log(-x), x]) .eqv. [.true., .false.]))
    call expect(all(ieee_is_finite([log(0*x), log(-x), x]) .eqv. [.false., .false., .true.]))
  end subroutine intrinsics_have_their_fortran_names

  subroutine remainders_signs_and_roundings_follow_fortran() bind(c, name="")
    real(dp), parameter :: a(*) = [7.5_dp, -7.5_dp, 7.5_dp, -7.5_dp, 6.0_dp, -6.0_dp, 0.5_dp, -2.5_dp]
    real(dp), parameter :: p(*) = [2.0_dp, 2.0_dp, -2.0_dp, -2.0_dp, -3.0_dp, 3.0_dp, 4.0_dp, 4.0_dp]
    type(ad_real) :: x(size(a)), y(size(a))
    x = ad_dual(a, 1)
    y = ad_dual(p, 100)
    call expect(ad_value([mod(x, y), modulo(x, y), sign(x, y), dim(x, y)]), [mod(a, p), modulo(a, p), sign(a, p), dim(a, p)])
    call expect(sign(1.0_dp, ad_value(modulo(x, y))), sign(1.0_dp, p))
    call expect(ad_tangent(mod(x, y)), 1 - 100*aint(a/p))
    call expect(ad_tangent(modulo(x, y)), real(1 - 100*floor(a/p), dp))
    call expect(ad_tangent(sign(x, y)), sign(1.0_dp, a*p))
    call expect(ad_tangent(dim(x, y)), merge(-99.0_dp, 0.0_dp, a > p))
    call expect([int(x), nint(x), floor(x), ceiling(x)], [int(a), nint(a), floor(a), ceiling(a)])
    call expect([ad_value([aint(x), anint(x)]), sum(abs(ad_tangent(aint(x) + anint(x))))], [aint(a), anint(a), 0.0_dp])
  end subroutine remainders_signs_and_roundings_follow_fortran

  subroutine max_of_several_shares_a_tie_evenly() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(4)
    tape = ad_tape_create()
    x = ad_input(tape, [3, 1, 3, 3])
    call expect_gradient(tape, max(x(1), x(2), x(3), x(4)), x, [1, 0, 1, 1]/3.0_dp)
    call expect_gradient(tape, max(3, x(2), x(1)), x, [0.5_dp, 0.0_dp, 0.0_dp, 0.0_dp])
    call expect_gradient(tape, min(2.0, 5.0_dp, x(2)), x, [0.0_dp, 1.0_dp, 0.0_dp, 0.0_dp])
    call expect_gradient(tape, min(x(1), 9.0_dp, x(3), 8.0_dp, x(4), 2*x(2)), x, [0.0_dp, 2.0_dp, 0.0_dp, 0.0_dp])
    call expect(ad_value(max(x, 2, x(4:1:-1) - 0.5)), [3.0_dp, 2.5_dp, 3.0_dp, 3.0_dp])
    call expect_gradient(tape, sum(ad_clamp(x, 0, 2.0_dp) + ad_fma(2, x, 1.0)), x, [2.0_dp, 3.0_dp, 2.0_dp, 2.0_dp])
    call ad_tape_destroy(tape)
  end subroutine max_of_several_shares_a_tie_evenly

  subroutine array_statements_keep_their_derivatives() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(-1:2), y(4)
    integer :: i
    tape = ad_tape_create()
    x = ad_input(tape, [-2, -1, 1, 2])
    where (x > 0)
      y = sqrt(x)**4
    else where
      y = 5
    end where
    y(2:) = y(2:) + y(:3)
    do concurrent(i=1:4)
      y(i) = y(i) + merge(10*x(i - 2), 0, i == 1) + merge(0.0_dp, x(i - 2), i /= 2)
    end do
    call expect_gradient(tape, sum(cshift(y, 1)), x, [10.0_dp, 1.0_dp, 4.0_dp, 4.0_dp])
    call ad_tape_destroy(tape)
  end subroutine array_statements_keep_their_derivatives

  subroutine a_short_cut_at_a_tie_is_an_error() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: w, total
    logical :: accepted
    integer :: round
    do round = 1, 2
      accepted = round == 2
      tape = ad_tape_create(accept_ties=accepted)
      w = ad_input(tape, 0)
      total = 1 + w
      if (w > 0) total = 2*total
      call expect_gradient(tape, total, [w], [1.0_dp])
      if (w /= 0) total = total + 5*w
      if (accepted) call expect_gradient(tape, total, [w], [1.0_dp])
      if (.not. accepted) call expect_failure(tape, total, AD_ERROR_BRANCH, "fortran_tests+0x")
      call ad_tape_destroy(tape)
    end do
  end subroutine a_short_cut_at_a_tie_is_an_error

  subroutine each_comparison_is_reported_on_its_own() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(3)
    type(ad_branch_site), allocatable :: sites(:)
    tape = ad_tape_create(report_branches=.true., branch_margin=0.25_dp)
    x = ad_input(tape, [0.0_dp, 0.125_dp, 1.0_dp])
    call expect([count(x < 0), count(x <= 0), count(x > 0.125), count(0.125_dp >= x), count(x == 7), count(x /= 7)], &
      [0, 1, 1, 2, 0, 3])
    allocate (sites, source=ad_tape_branches(tape))
    call expect(size(sites) >= 4) ! a compiler may unroll one into several
    call expect(int([sum(sites%ties), sum(sites%near_ties)]), [4, 4])
    call expect_text(sites(1)%place, "fortran_tests+0x")
    call ad_tape_destroy(tape)
  end subroutine each_comparison_is_reported_on_its_own

  subroutine parallel_loops_reduce_with_every_operator() bind(c, name="")
    integer, parameter :: n = 1000
    type(ad_tape) :: tape
    type(ad_real) :: x(n), total, factor, top, bottom, bins(2), shared
    real(dp) :: plain_top, expected(n)
    integer :: i
    tape = ad_tape_create()
    x = ad_input(tape, [(-real(modulo(7*i, n) + 1, dp), i=1, n)])
    factor = 1
    top = -huge(top)
    bottom = huge(bottom)
    plain_top = -huge(plain_top)
    !$omp parallel do num_threads(3) reduction(+ : total, bins) reduction(* : factor) reduction(.max. : top) &
    !$omp reduction(.min. : bottom) reduction(max : plain_top)
    do i = 1, n
      total = total + x(i)**2
      if (i == 1 .or. i == n) factor = factor*x(i)
      top = max(top, x(i))
      bottom = min(bottom, x(i))
      bins(1 + mod(i, 2)) = bins(1 + mod(i, 2)) + x(i)
      plain_top = max(plain_top, ad_value(x(i)))
      call ad_atomic_add(shared, 3*x(i))
    end do
    call expect([ad_value([top, bottom, factor]), plain_top], [-1.0_dp, -1000.0_dp, 8.0_dp, -1.0_dp])
    expected = 2*ad_value(x) + 3 + [(mod(i, 2), i=1, n)]
    expected([1, n, 857]) = expected([1, n, 857]) + [-1, -8 + 10, 100]
    call expect_gradient(tape, total + shared + bins(2) + factor + 10*top + 100*bottom, x, expected)
    call ad_tape_destroy(tape)
  end subroutine parallel_loops_reduce_with_every_operator

  subroutine inputs_and_adjoints_take_sections() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2, 3)
    real(dp), target :: gradient(2, 3), first_row(3)
    tape = ad_tape_create(threads=2, memory_limit=1e8)
    call expect(ad_inputs_with_gradient(tape, [1.0_dp, 2.0_dp, 3.0_dp], x(1, :), first_row), AD_OK)
    call expect(ad_inputs(tape, [4.0_dp, 5.0_dp, 6.0_dp], x(2, 3:1:-1)), AD_OK)
    call expect(ad_backward_seeded(tape, x(1, :)*x(2, :), [1.0_dp, 10.0_dp, 100.0_dp]), AD_OK)
    gradient = 0
    call expect(ad_adjoints(tape, x(2, :), gradient(1, :)), AD_OK)
    call expect([first_row, gradient(1, :), sum(gradient(2, :))], real([6, 50, 400, 1, 20, 300, 0], dp))
    call expect(ad_tape_bytes(tape) > 0)

    call expect(ad_inputs_with_gradient(tape, [1.0_dp, 2.0_dp, 3.0_dp], x(1, :), gradient(1, :)), AD_ERROR_ARGUMENT)
    call expect_failure(tape, x(2, 1), AD_ERROR_ARGUMENT, "must be contiguous")
    call ad_tape_reset(tape)
    call expect_failure(tape, x(2, 1), AD_ERROR_STALE, "reset")
    call ad_detach(x)
    call expect(all(ad_real_status(x + 1) == AD_OK))
    call ad_tape_reset(tape)
    call expect(ad_inputs(tape, [1.0_dp], x), AD_ERROR_SHAPE)
    call expect_failure(tape, x(1, 1), AD_ERROR_SHAPE, "has 1 elements, and another 6")
    call ad_tape_destroy(tape)
    call expect(ad_backward(tape, x(1, 1)), AD_ERROR_ARGUMENT)
  end subroutine inputs_and_adjoints_take_sections

  subroutine options_and_texts_reach_the_library() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x, y
    tape = ad_tape_create(executor="reference  ", trace_origins=.true.)
    call expect_text(ad_tape_executor(tape), "reference")
    x = ad_input(tape, -1)
    call expect(ad_label_begin(tape, "mixing"), AD_OK)
    y = sqrt(x)
    call expect(ad_label_end(tape), AD_OK)
    call expect(ad_backward(tape, y), AD_OK)
    call expect_text(ad_tape_origin(tape), "mixing")
    call expect_gradient(tape, ad_stop_derivative(x)*ad_replace_value(x, 5), [x], [-1.0_dp])
    call expect_text(ad_status_name(AD_ERROR_REQUIREMENT), "AD_ERROR_REQUIREMENT")
    call ad_tape_destroy(tape)
  end subroutine options_and_texts_reach_the_library

  subroutine reduce_into(x, total, factor, top, bottom, held, table)
    type(ad_real), intent(in) :: x(:)
    type(ad_real), intent(inout) :: total, factor, top, table(:, :)
    type(ad_real), intent(inout), optional :: bottom
    type(ad_real), intent(inout), allocatable :: held
    integer :: i
    !$omp parallel do num_threads(2) reduction(+ : total, held, table) reduction(* : factor) reduction(.max. : top) &
    !$omp reduction(.min. : bottom)
    do i = 1, size(x)
      total = total + x(i)
      factor = factor*x(i)
      top = max(top, x(i))
      bottom = min(bottom, x(i))
      held = held + x(i)
      table = table + x(i)
    end do
  end subroutine reduce_into

  subroutine add_squares(x, total)
    type(ad_real), intent(in) :: x(:)
    type(ad_real), intent(inout) :: total
    integer :: i
    !$omp do simd reduction(+ : total)
    do i = 1, size(x)
      total = total + x(i)**2
    end do
  end subroutine add_squares

  subroutine reductions_reach_every_kind_of_dummy_argument() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(3), total, factor, top, bottom, table(3, 2)
    type(ad_real), allocatable :: held
    tape = ad_tape_create()
    x = ad_input(tape, [1, 2, 3])
    total = 0
    factor = 2
    top = 0
    bottom = 9
    held = ad_constant(10)
    call reduce_into(x, total, factor, top, bottom, held, table(1:3:2, :))
    !$omp parallel num_threads(2)
    call add_squares(x, total)
    !$omp end parallel
    call expect(nint(ad_value([total, factor, top, bottom, held, table])), [20, 12, 3, 1, 16, 6, 0, 6, 6, 0, 6])
    call expect_gradient(tape, total + factor + 100*top + 1000*bottom + held + table(3, 2), x, [1017.0_dp, 13.0_dp, 113.0_dp])
    call ad_tape_destroy(tape)
  end subroutine reductions_reach_every_kind_of_dummy_argument

  type(ad_real) function largest(x, third, fourth)
    type(ad_real), intent(in) :: x
    type(ad_real), intent(in), optional :: third
    real(dp), intent(in), optional :: fourth
    largest = max(x, -x, third) + max(x, 0.0_dp, third, fourth)
  end function largest

  subroutine older_names_kinds_and_absent_operands_work() bind(c, name="")
    type(ad_real) :: x
    x = ad_dual(2.25_dp, 1)
    call expect(ad_value([dsqrt(x), dabs(-x), dmax1(x, 1.0_dp, 2*x), amin1(x, 1.0), dsign(x, -1.0_dp), anint(x, dp)]), &
      [1.5_dp, 2.25_dp, 4.5_dp, 1.0_dp, -2.25_dp, 2.0_dp])
    call expect([dsqrt(4.0_dp), dmax1(1.0_dp, 2.0_dp)], [2.0_dp, 2.0_dp])
    call expect(real([int(x*2.0_dp**40, int64), ceiling(x, kind=int8)], dp), [2.25_dp*2.0_dp**40, 3.0_dp])
    call expect(ad_value(merge(x, 0, [.true._int8, .false._int8])), [2.25_dp, 0.0_dp])
    call expect(ad_value([largest(x), largest(x, 3*x), largest(x, fourth=7.0_dp)]), [4.5_dp, 13.5_dp, 9.25_dp])
  end subroutine older_names_kinds_and_absent_operands_work

end module scalar_test
