! The drivers, the check and checkpointed loops, on functions whose derivatives are known.
module drivers_test
  use adfold
  use harness
  implicit none
  private
  public :: register_drivers

  integer :: replays = 0

contains

  subroutine register_drivers()
    call test("FortranDrivers", "GradientsAndHessiansAreThoseOfTheFormula", &
      gradients_and_hessians_are_those_of_the_formula)
    call test("FortranDrivers", "AJacobianHasARowForEachResult", a_jacobian_has_a_row_for_each_result)
    call test("FortranDrivers", "TheCheckPassesTheRightAndFindsTheWrong", &
      the_check_passes_the_right_and_finds_the_wrong)
    call test("FortranDrivers", "ACheckpointedLoopReplaysScalarsAndPlainNumbers", &
      a_checkpointed_loop_replays_scalars_and_plain_numbers)
    call test("FortranDrivers", "ACheckpointedLoopKeepsTheBoundsOfItsArrays", &
      a_checkpointed_loop_keeps_the_bounds_of_its_arrays)
    call test("FortranDrivers", "AStepMayNotPointItsStateElsewhere", &
      a_step_may_not_point_its_state_elsewhere)
  end subroutine register_drivers

  type(ad_real) function cubic(tape, x)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: x(:)
    cubic = x(1)**2*x(2) + max(x(2), 0, -x(1))**3
    if (x(1) > 100) cubic = 0
  end function cubic

  subroutine three_results(tape, x, y)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: x(:)
    type(ad_real), intent(out) :: y(:)
    y = [product(x), dot_product([1, 5], x), x(2)**2]
  end subroutine three_results

  real(dp) function wrong_in_the_second(x, gradient) result(y)
    real(dp), intent(in) :: x(:)
    real(dp), intent(out), optional :: gradient(:)
    y = sum(x**2)
    if (present(gradient)) gradient = [2*x(1), x(2)]
  end function wrong_in_the_second

  subroutine grow(step)
    type(ad_step), intent(inout) :: step
    step%state(1) = step%state(1)*step%parameters(1)
    step%cost = step%number*step%state(2)
    step%plain(1) = step%plain(1) + 0.5_dp
    step%done = step%plain(1) >= 20
    if (step%is_replay) replays = replays + 1
  end subroutine grow

  subroutine give_up(step)
    type(ad_step), intent(inout) :: step
    if (step%number == 3) step%status = AD_ERROR_CONVERGENCE
    call expect([size(step%parameters), size(step%plain), size(step%arrays)], [0, 0, 0])
  end subroutine give_up

  subroutine scale_array(step)
    type(ad_step), intent(inout) :: step
    type(ad_index) :: i
    i = ad_range(step%tape, -1, 1)
    step%arrays(1) = ad_map(ad_at(step%arrays(1), i)*ad_at(step%parameter_arrays(1), i + 10), i, lower=[-1])
    step%done = step%number == 3
  end subroutine scale_array

  subroutine gradients_and_hessians_are_those_of_the_formula() bind(c, name="")
    type(ad_tape) :: tape
    real(dp) :: y, table(3, 2), hessian(2, 2), along(2)
    tape = ad_tape_create()
    table(1, :) = [2, 3]
    call expect(ad_gradient(tape, cubic, table(1, :), y, table(2, :)), AD_OK)
    call expect([y, table(2, :)], [39.0_dp, 12.0_dp, 31.0_dp])
    call expect(ad_gradient(tape, cubic, [1.0_dp, 1.0_dp], y), AD_OK)
    call expect(y, 2.0_dp)
    call expect(ad_hessian(tape, cubic, table(1, :), hessian=hessian), AD_OK)
    call expect([hessian], [6.0_dp, 4.0_dp, 4.0_dp, 18.0_dp])
    call expect(ad_hessian_vector(tape, cubic, table(1, :), [1.0_dp, 10.0_dp], y, table(3, :), along), AD_OK)
    call expect([y, table(3, :), along], [39.0_dp, 12.0_dp, 31.0_dp, 46.0_dp, 184.0_dp])
    call ad_tape_destroy(tape)
  end subroutine gradients_and_hessians_are_those_of_the_formula

  subroutine a_jacobian_has_a_row_for_each_result() bind(c, name="")
    real(dp), parameter :: x(2) = [2, 3], expected(3, 2) = reshape([3, 1, 0, 2, 5, 6], [3, 2])
    type(ad_tape) :: tape
    real(dp) :: values(3), jacobian(3, 2), column(3), row(2)
    tape = ad_tape_create()
    call expect(ad_jacobian(tape, three_results, x, values, jacobian), AD_OK)
    call expect(values, [6.0_dp, 17.0_dp, 9.0_dp])
    call expect(jacobian, expected)
    call expect(ad_jacobian_vector(tape, three_results, x, [1.0_dp, 10.0_dp], product=column), AD_OK)
    call expect(ad_vector_jacobian(tape, three_results, x, values, product=row), AD_OK)
    call expect([column, row], [matmul(expected, [1.0_dp, 10.0_dp]), matmul(values, expected)])

    call expect(ad_jacobian(tape, three_results, x, row, jacobian), AD_ERROR_SHAPE)
    call expect_text(ad_tape_message(tape), "a row for each value")
    call expect(all(ieee_is_nan(ad_constant([jacobian, row]))))
    call expect(ad_gradient(tape, cubic, x, gradient=column), AD_ERROR_SHAPE)
    call expect_text(ad_tape_message(tape), "ad_gradient:")
    call ad_tape_destroy(tape)
  end subroutine a_jacobian_has_a_row_for_each_result

  subroutine the_check_passes_the_right_and_finds_the_wrong() bind(c, name="")
    real(dp), parameter :: x(2) = [2, 3]
    type(ad_tape) :: tape
    type(ad_gradient_report) :: report
    tape = ad_tape_create()
    call expect(ad_check_gradient(tape, cubic, x, report, tolerance=1e-8_dp, seed=3), AD_OK)
    call expect(report%verdict, AD_CHECK_PASSED)
    call expect(ad_check_jacobian(tape, three_results, x, 3), AD_OK)
    call expect(ad_check_hessian_vector(tape, cubic, x, x), AD_OK)
    call expect(ad_check_objective(wrong_in_the_second, x, report), AD_ERROR_CHECK)
    call expect([report%verdict, int(report%index), nint(report%derivative), nint(report%difference)], &
      [AD_CHECK_FAILED, 2, 3, 6])
    call expect_text(report%message, "FAILED: at entry 2 the gradient")
    call ad_tape_destroy(tape)
  end subroutine the_check_passes_the_right_and_finds_the_wrong

  subroutine a_checkpointed_loop_replays_scalars_and_plain_numbers() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(3), state(2, 2), cost
    real(dp) :: clock(1)
    integer :: steps
    tape = ad_tape_create()
    x = ad_input(tape, [2.0_dp, 3.0_dp, 1.01_dp])
    state(1, :) = x(1:2)
    clock = 0
    replays = 0
    call expect(ad_checkpoint_loop(tape, grow, 1e6, state(1, :), x(3:), plain=clock, cost=cost, steps=steps), AD_OK)
    call expect([real(steps, dp), clock, ad_value(cost)], [40.0_dp, 20.0_dp, 820*3.0_dp])
    call expect_gradient(tape, state(1, 1) + cost, x, [1.01_dp**40, 820.0_dp, 80*1.01_dp**39])
    call expect(replays >= 39)

    call expect(ad_checkpoint_loop(tape, give_up, 1000000, state(1, :)), AD_ERROR_CONVERGENCE)
    call expect(ad_real_status(state(1, 1)), AD_ERROR_CONVERGENCE)
    call ad_tape_destroy(tape)
  end subroutine a_checkpointed_loop_replays_scalars_and_plain_numbers

  subroutine a_checkpointed_loop_keeps_the_bounds_of_its_arrays() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_array) :: state(1), weights(1)
    real(dp), target :: start(3), by_start(3), by_weights(3)
    tape = ad_tape_create(executor="simd")
    start = [1, 2, 3]
    state = ad_array_borrow(tape, start, by_start, lower=[-1])
    weights = ad_array_input(tape, [2.0_dp, 3.0_dp, 4.0_dp], by_weights, lower=[9])
    call expect(ad_checkpoint_loop(tape, scale_array, 2**24, arrays=state, parameter_arrays=weights), AD_OK)
    call expect(ad_backward(tape, ad_at(state(1), 0)), AD_OK)
    call expect([by_start, by_weights], [0.0_dp, 27.0_dp, 0.0_dp, 0.0_dp, 54.0_dp, 0.0_dp])
    call ad_tape_destroy(tape)
  end subroutine a_checkpointed_loop_keeps_the_bounds_of_its_arrays

  subroutine swap_levels(step)
    type(ad_step), intent(inout) :: step
    type(ad_real), save, target :: next(1)
    next = 2*step%state
    step%state => next
    step%done = .true.
  end subroutine swap_levels

  subroutine a_step_may_not_point_its_state_elsewhere() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(1)
    tape = ad_tape_create()
    x = ad_input(tape, 2)
    call expect(ad_checkpoint_loop(tape, swap_levels, 1e6, x), AD_ERROR_CALLBACK)
    call expect_failure(tape, x(1), AD_ERROR_CALLBACK, "write = for =>")
    call ad_tape_destroy(tape)
  end subroutine a_step_may_not_point_its_state_elsewhere

end module drivers_test
