! Kernels on Fortran's arrays, against the same formulas in array syntax.
module kernels_test
  use, intrinsic :: iso_fortran_env, only: int64
  use adfold
  use harness
  implicit none
  private
  public :: register_kernels

contains

  subroutine register_kernels()
    call test("FortranKernels", "AStencilReadsColumnsHalosAndSections", a_stencil_reads_columns_halos_and_sections)
    call test("FortranKernels", "ABorrowedArrayIsNotCopied", a_borrowed_array_is_not_copied)
    call test("FortranKernels", "StoresScatterThroughMapsThatCountFromOne", &
      stores_scatter_through_maps_that_count_from_one)
    call test("FortranKernels", "IndicesAndIntrinsicsKeepTheirMeaning", indices_and_intrinsics_keep_their_meaning)
    call test("FortranKernels", "TheFirstWinnerIsThatOfMaxloc", the_first_winner_is_that_of_maxloc)
    call test("FortranKernels", "ARecurrenceRunsDownEachColumn", a_recurrence_runs_down_each_column)
    call test("FortranKernels", "MisuseIsNamed", misuse_is_named)
    call test("FortranKernels", "ComponentsOfStructuresAreArraysToo", &
      components_of_structures_are_arrays_too)
  end subroutine register_kernels

  subroutine double_and_add(previous, terms, next)
    type(ad_real), intent(in) :: previous(:), terms(:)
    type(ad_real), intent(out) :: next(:)
    next = 2*previous + terms
  end subroutine double_and_add

  subroutine a_stencil_reads_columns_halos_and_sections() bind(c, name="")
    type(ad_tape) :: tape
    real(dp), target :: u(0:5, 4), same_layout(0:5, 4), other_layout(6, 2)
    real(dp) :: jumps(5, 2), expected(0:5, 4)
    type(ad_array) :: field
    type(ad_index) :: i, j
    type(ad_real) :: jump
    integer :: k, round
    u = reshape([(real(k**2, dp), k=1, 24)], [6, 4])
    expected = 0
    expected(1:, 4:2:-2) = spread([1, 2], 1, 5)
    expected(:4, 4:2:-2) = expected(:4, 4:2:-2) - spread([1, 2], 1, 5)
    tape = ad_tape_create(executor="simd")
    do round = 1, 2
      same_layout = 0
      if (round == 1) field = ad_array_borrow(tape, u(:, 4:2:-2), same_layout(:, 4:2:-2), lower=[0, 1])
      if (round == 2) field = ad_array_borrow(tape, u(:, 4:2:-2), other_layout, lower=[0, 1])
      i = ad_range(tape, 1, 5)
      j = ad_range(tape, 1, 2)
      jump = ad_at(field, i, j) - ad_at(field, i - 1, j)
      call expect(ad_array_values(ad_map(jump, i, j), jumps), AD_OK)
      call expect(jumps, u(1:, 4:2:-2) - u(:4, 4:2:-2))
      call expect(ad_backward(tape, ad_fold(AD_SUM, ad_index_value(j)*jump, i, j)), AD_OK)
      if (round == 2) same_layout(:, 4:2:-2) = other_layout
      call expect(same_layout, expected)
      call expect(int(ad_array_shape(field)), [6, 2])
      call ad_tape_reset(tape)
    end do
    call ad_tape_destroy(tape)
  end subroutine a_stencil_reads_columns_halos_and_sections

  subroutine a_borrowed_array_is_not_copied() bind(c, name="")
    type(ad_tape) :: tape
    real(dp), target :: u(3, 2), gradient(3, 2)
    type(ad_array) :: field
    type(ad_index) :: j
    type(ad_real) :: total
    tape = ad_tape_create(executor="simd", check_borrowed=.true.)
    u = 1
    field = ad_array_borrow(tape, u(2, :), gradient(2, :))
    j = ad_range(tape, 1, 2)
    total = ad_fold(AD_SUM, ad_at(field, j)**2, j)
    u(1, 2) = 5
    call expect(ad_backward(tape, total), AD_OK)
    u(2, 2) = 5
    call expect(ad_backward(tape, total), AD_ERROR_CHANGED)
    call ad_tape_destroy(tape)
  end subroutine a_borrowed_array_is_not_copied

  subroutine stores_scatter_through_maps_that_count_from_one() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_array) :: ends, height
    type(ad_kernel) :: kernel
    type(ad_index) :: e, from, to
    type(ad_real) :: x(3), after(2, 3), flux
    type(ad_real), target :: strongest
    tape = ad_tape_create(executor="simd")
    x = ad_input(tape, [8, 4, 0])
    height = ad_array_pack(tape, x)
    ends = ad_array_int32(tape, reshape([1, 2, 1, 3], [2, 2]))
    e = ad_range(tape, 1, 2)
    from = ad_lookup(ends, 1, e)
    to = ad_lookup(ends, 2_int64, e)
    flux = (ad_at(height, from) - ad_at(height, to))/4
    kernel = ad_kernel_begin(tape)
    call ad_store_with(kernel, AD_SUM, -flux, height, from)
    call ad_store_if(kernel, ad_greater(flux, 1.5), flux, height, to, reducer=AD_SUM)
    call ad_kernel_fold(kernel, AD_MAX, flux, strongest)
    call ad_kernel_require(kernel, ad_greater(flux, 0), "water runs down")
    call expect(ad_kernel_run(kernel), AD_OK)
    kernel = ad_kernel_begin(tape)
    call ad_store(kernel, 7, height, 2)
    call expect(ad_kernel_run(kernel), AD_OK)
    call expect(ad_array_unpack(height, after(2, :)), AD_OK)
    call expect(ad_value([after(2, :), strongest]), [5.0_dp, 7.0_dp, 2.0_dp, 2.0_dp])
    call expect_gradient(tape, after(2, 1) + 10*strongest, x, [3.0_dp, 0.25_dp, -2.25_dp])
    call ad_tape_destroy(tape)
  end subroutine stores_scatter_through_maps_that_count_from_one

  subroutine indices_and_intrinsics_keep_their_meaning() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_index) :: i, j
    type(ad_real) :: x
    real(dp) :: found(7)
    integer :: k
    integer, parameter :: n(*) = [(k, k=-3, 3)]
    tape = ad_tape_create(executor="simd")
    i = ad_range(tape, -3, 3)
    x = ad_index_value(i)
    call expect(ad_array_values(ad_map(ad_index_value(modulo(i, 3) + 10*mod(i, 3) - i/2*100 + max(-i, 1)), i), found), AD_OK)
    call expect(nint(found), modulo(n, 3) + 10*mod(n, 3) - (n - mod(n, 2))/2*100 + max(-n, 1))
    call expect(ad_array_values(ad_map(modulo(x, -2.5) + max(x, 1, -2*x) + x**3 + sign(2, x + 0.5), i), found), AD_OK)
    call expect(found, modulo(real(n, dp), -2.5_dp) + max(n, 1, -2*n) + n**3 + sign(2, n))
    j = ad_range(tape, 1, i)
    call expect(ad_array_values(ad_map(ad_fold(AD_SUM, ad_index_value(j), j), i), found), AD_OK)
    call expect(nint(found), [0, 0, 0, 0, 1, 3, 6])
    call ad_tape_destroy(tape)
  end subroutine indices_and_intrinsics_keep_their_meaning

  subroutine the_first_winner_is_that_of_maxloc() bind(c, name="")
    real(dp), parameter :: a(2, 3) = reshape([1, 7, 7, 0, 2, 7], [2, 3])
    type(ad_tape) :: tape
    type(ad_index) :: i, j
    type(ad_real) :: term, winner(2)
    integer(int64), allocatable :: place(:)
    tape = ad_tape_create(executor="simd")
    i = ad_range(tape, 1, 2)
    j = ad_range(tape, 1, 3)
    term = ad_at(ad_array_dual(tape, a, 3*a), i, j)
    winner = ad_fold_loc(AD_MAX, [term, 2*term], i, j, place=place)
    call expect(int(place), maxloc(a))
    call expect([ad_value(winner), ad_tangent(winner)], [7.0_dp, 14.0_dp, 21.0_dp, 42.0_dp])
    call ad_tape_destroy(tape)
  end subroutine the_first_winner_is_that_of_maxloc

  subroutine a_recurrence_runs_down_each_column() bind(c, name="")
    type(ad_tape) :: tape
    real(dp), target :: by_layer(3, 2)
    real(dp) :: pressure(3, 2)
    type(ad_array) :: layers
    type(ad_index) :: k, column
    type(ad_real) :: below(1)
    type(ad_real), allocatable :: bottom(:)
    tape = ad_tape_create(executor="simd")
    layers = ad_array_input(tape, reshape(real([1, 2, 3, 4, 5, 6], dp), [3, 2]), by_layer)
    k = ad_range(tape, 1, 3)
    column = ad_range(tape, 1, 2)
    below = ad_recur(k, AD_DIRECTION_UP, [ad_real(0)], double_and_add, [ad_at(layers, k, column)], last=bottom)
    call expect(ad_array_values(ad_map(below(1), k, column), pressure), AD_OK)
    call expect(nint([pressure]), [1, 4, 11, 4, 13, 32])
    call expect(ad_backward(tape, ad_fold(AD_SUM, bottom(1), column)), AD_OK)
    call expect(nint([by_layer]), [4, 2, 1, 4, 2, 1])
    call ad_tape_destroy(tape)
  end subroutine a_recurrence_runs_down_each_column

  subroutine misuse_is_named() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_array) :: field
    type(ad_index) :: i
    type(ad_real) :: y
    real(dp), target :: other(3, 2)
    integer :: round
    tape = ad_tape_create(executor="simd")
    do round = 1, 7
      call ad_tape_reset(tape)
      field = ad_array_filled(tape, [2, 3], 1)
      i = ad_range(tape, 1, 3)
      y = ad_at(field, 1, i)
      select case (round)
      case (1)
        call expect_failure(tape, ad_fold(AD_SUM, ad_at(field, i, 1), i), AD_ERROR_RANGE, "outside")
      case (2)
        call expect_failure(tape, ad_at(field, 1.0, 1), AD_ERROR_ARGUMENT, "an ad_index or an integer")
      case (3)
        if (y > 0) y = 2*y
        call expect_failure(tape, ad_fold(AD_SUM, y, i), AD_ERROR_NODE, "ad_select")
      case (4)
        call expect(maxloc([y, 2*y]), [0])
        call expect_failure(tape, ad_fold(AD_SUM, y, i), AD_ERROR_NODE, "ad_select")
      case (5)
        call expect(ad_array_values(field, other), AD_ERROR_SHAPE)
      case (6)
        call expect_failure(tape, ad_at(ad_array_input(tape, [1.0_dp], other), 1), AD_ERROR_SHAPE, "differ in shape")
      case default
        call expect_failure(tape, ad_at(ad_array_filled(tape, [2], 0, lower=[0, 0]), 1), AD_ERROR_SHAPE, "one bound")
      end select
    end do
    call ad_tape_destroy(tape)
  end subroutine misuse_is_named

  subroutine components_of_structures_are_arrays_too() bind(c, name="")
    type :: cell
      real(dp) :: depth, u, slope, copy
      type(ad_real) :: active
    end type cell
    type(cell), target :: cells(3, 2)
    real(dp), target :: gradient(3)
    type(ad_tape) :: tape
    type(ad_array) :: field
    type(ad_index) :: i, j
    cells%depth = -1
    cells%slope = -1
    cells%u = reshape([1, 2, 3, 4, 5, 6], [3, 2])
    tape = ad_tape_create(executor="simd")
    field = ad_array_borrow(tape, cells(1:3:2, :)%u, cells(1:3:2, :)%slope)
    i = ad_range(tape, 1, 2)
    j = ad_range(tape, 1, 2)
    call expect(ad_inputs_with_gradient(tape, cells(:, 2)%u, cells(:, 1)%active, gradient), AD_OK)
    call expect(ad_array_values(field, cells(2:, :)%copy), AD_OK)
    call expect(ad_backward(tape, ad_fold(AD_SUM, ad_at(field, i, j)**2, i, j) + product(cells(:, 1)%active)), AD_OK)
    call expect(nint([cells%slope, cells(2:, :)%copy, gradient]), [2, -1, 6, 8, -1, 12, 1, 3, 4, 6, 30, 24, 20])
    call expect(all(cells%depth < 0))
    call ad_tape_destroy(tape)
  end subroutine components_of_structures_are_arrays_too

end module kernels_test
