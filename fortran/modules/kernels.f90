! Reads, folds, stores and recurrences, as kernel.h has them. Of the ranges that a call names, the
! first runs fastest.
module adfold_kernels
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_f_pointer, c_funloc, c_funptr, c_int, c_int64_t, c_loc, &
    c_null_char, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use adfold_scalar, only: ad_real, ad_reducer, address_of, lift, text_at
  use adfold_tapes, only: ad_tape
  use adfold_arrays, only: ad_array, array_with, c_array, handle_of, MAX_RANK
  use adfold_indices, only: ad_index, c_index, handle_of_index, index_list, ranges_of, subscripts
  implicit none
  private
  public :: ad_at, ad_over, ad_fold, ad_fold_array, ad_fold_loc, ad_map, ad_recur, ad_recurrence_step
  public :: ad_kernel, ad_kernel_begin, ad_store, ad_store_with, ad_store_if, ad_kernel_require, ad_kernel_fold
  public :: ad_kernel_run, ad_tape_executor, ad_tape_explain, ad_tape_explanation

  type, bind(c) :: ad_kernel
    integer(c_int64_t), private :: id = 0
  end type ad_kernel

  integer, parameter, public :: AD_DIRECTION_UP = 1, AD_DIRECTION_DOWN = -1

  ! `terms` are those given to ad_recur: what the step reads, such as a system's coefficients.
  abstract interface
    subroutine ad_recurrence_step(previous, terms, next)
      import
      type(ad_real), intent(in) :: previous(:), terms(:)
      type(ad_real), intent(out) :: next(:)
    end subroutine ad_recurrence_step
  end interface

  type :: recurrence
    procedure(ad_recurrence_step), pointer, nopass :: step => null()
    type(ad_real), allocatable :: terms(:)
    integer :: width = 0
  end type recurrence

  !@ each STORE in stores
  interface ad_STORE
    !@ each KIND1 in usual_or_active
    procedure STORE_KIND1
    !@ end
  end interface ad_STORE
  !@ end

  interface
    type(ad_real) function c_at(array, count, indices) bind(c, name="ad_at_n")
      import
      type(c_array), value :: array
      integer(c_int), value :: count
      type(c_index), intent(in) :: indices(count)
    end function c_at

    type(ad_real) function c_over(x, count, ranges) bind(c, name="ad_over_n")
      import
      type(ad_real), value :: x
      integer(c_int), value :: count
      type(c_index), intent(in) :: ranges(count)
    end function c_over

    type(ad_real) function c_fold(reducer, term, count, ranges) bind(c, name="ad_fold_n")
      import
      type(c_ptr), value :: reducer
      type(ad_real), value :: term
      integer(c_int), value :: count
      type(c_index), intent(in) :: ranges(count)
    end function c_fold

    type(c_array) function c_fold_array(reducer, term, count, ranges) bind(c, name="ad_fold_array_n")
      import
      type(c_ptr), value :: reducer
      type(ad_real), value :: term
      integer(c_int), value :: count
      type(c_index), intent(in) :: ranges(count)
    end function c_fold_array

    integer(c_int) function c_fold_loc(reducer, width, terms, winner, place, count, ranges) bind(c, name="ad_fold_loc_n")
      import
      type(c_ptr), value :: reducer
      integer(c_int), value :: width, count
      type(ad_real), intent(in) :: terms(width)
      type(ad_real), intent(inout) :: winner(width)
      integer(c_int64_t), intent(inout), optional :: place(count)
      type(c_index), intent(in) :: ranges(count)
    end function c_fold_loc

    type(c_array) function c_map(x, count, ranges) bind(c, name="ad_map_n")
      import
      type(ad_real), value :: x
      integer(c_int), value :: count
      type(c_index), intent(in) :: ranges(count)
    end function c_map

    type(ad_kernel) function c_begin(tape) bind(c, name="ad_kernel_begin")
      import
      type(c_ptr), value :: tape
    end function c_begin

    integer(c_int) function c_store(kernel, reducer, x, array, count, indices) bind(c, name="ad_store_n")
      import
      type(ad_kernel), value :: kernel
      type(c_ptr), value :: reducer
      type(ad_real), value :: x
      type(c_array), value :: array
      integer(c_int), value :: count
      type(c_index), intent(in) :: indices(count)
    end function c_store

    integer(c_int) function c_store_if(kernel, condition, reducer, x, array, count, indices) bind(c, name="ad_store_if_n")
      import
      type(ad_kernel), value :: kernel
      type(c_ptr), value :: reducer
      type(ad_real), value :: condition, x
      type(c_array), value :: array
      integer(c_int), value :: count
      type(c_index), intent(in) :: indices(count)
    end function c_store_if

    integer(c_int) function c_require(kernel, condition, text) bind(c, name="ad_kernel_require")
      import
      type(ad_kernel), value :: kernel
      type(ad_real), value :: condition
      character(kind=c_char), intent(in) :: text(*)
    end function c_require

    integer(c_int) function c_kernel_fold(kernel, reducer, term, result) bind(c, name="ad_kernel_fold")
      import
      type(ad_kernel), value :: kernel
      type(c_ptr), value :: reducer, result
      type(ad_real), value :: term
    end function c_kernel_fold

    integer(c_int) function c_run(kernel) bind(c, name="ad_kernel_run")
      import
      type(ad_kernel), value :: kernel
    end function c_run

    integer(c_int) function c_recur(range, direction, width, initial, step, before, after, last, data) &
      bind(c, name="ad_recur_all")
      import
      type(c_index), value :: range
      integer(c_int), value :: direction, width
      type(ad_real), intent(in) :: initial(width)
      type(c_funptr), value :: step
      type(ad_real), intent(inout), optional :: before(width), after(width), last(width)
      type(c_ptr), value :: data
    end function c_recur

    !@ each TEXT in tape_texts
    type(c_ptr) function c_TEXT(tape) bind(c, name="ad_tape_TEXT")
      import
      type(c_ptr), value :: tape
    end function c_TEXT

    !@ end
    integer(c_int) function c_explain(tape, on) bind(c, name="ad_tape_explain")
      import
      type(c_ptr), value :: tape
      logical(c_bool), value :: on
    end function c_explain
  end interface

contains

  type(ad_real) function ad_at(array, i1, i2, i3, i4, i5, i6) result(z)
    type(ad_array), intent(in) :: array
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = subscripts(array, i1, i2, i3, i4, i5, i6)
    z = c_at(handle_of(array), list%count, list%at)
  end function ad_at

  type(ad_real) function ad_over(x, i1, i2, i3, i4, i5, i6) result(z)
    type(ad_real), intent(in) :: x
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    z = c_over(x, list%count, list%at)
  end function ad_over

  type(ad_real) function ad_fold(reducer, term, i1, i2, i3, i4, i5, i6) result(z)
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: term
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    z = c_fold(address_of(reducer), term, list%count, list%at)
  end function ad_fold

  type(ad_array) function ad_fold_array(reducer, term, i1, i2, i3, i4, i5, i6) result(array)
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: term
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    array = array_with(c_fold_array(address_of(reducer), term, list%count, list%at))
  end function ad_fold_array

  ! The terms at the first point where terms(1) is largest or smallest. `place` gets each range's
  ! value there.
  function ad_fold_loc(reducer, terms, i1, i2, i3, i4, i5, i6, place) result(winner)
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: terms(:)
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    integer(int64), allocatable, intent(out), optional :: place(:)
    type(ad_real), allocatable :: winner(:)
    type(index_list) :: list
    integer(c_int64_t) :: found(MAX_RANK)
    integer :: status ! the winner carries it
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    allocate (winner(size(terms)))
    if (present(place)) then
      found = -1
      status = c_fold_loc(address_of(reducer), size(terms), terms, winner, found, list%count, list%at)
      place = found(list%count:1:-1)
    else
      status = c_fold_loc(address_of(reducer), size(terms), terms, winner, count=list%count, ranges=list%at)
    end if
  end function ad_fold_loc

  type(ad_array) function ad_map(x, i1, i2, i3, i4, i5, i6, lower) result(array)
    type(ad_real), intent(in) :: x
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    integer, intent(in), optional :: lower(:)
    type(index_list) :: list
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    array = array_with(c_map(x, list%count, list%at), lower)
  end function ad_map

  type(ad_kernel) function ad_kernel_begin(tape) result(kernel)
    type(ad_tape), intent(in) :: tape
    kernel = c_begin(tape%handle)
  end function ad_kernel_begin

  ! What adds to a kernel is a subroutine, since its failure is also that of ad_kernel_run.
  subroutine add_store(kernel, x, array, list, reducer, condition)
    type(ad_kernel), intent(in) :: kernel
    type(ad_real), intent(in) :: x
    type(ad_array), intent(in) :: array
    type(index_list), intent(in) :: list
    type(ad_reducer), intent(in), optional :: reducer
    type(ad_real), intent(in), optional :: condition
    type(c_ptr) :: join
    integer :: status
    join = c_null_ptr
    if (present(reducer)) join = address_of(reducer)
    if (present(condition)) then
      status = c_store_if(kernel, condition, join, x, handle_of(array), list%count, list%at)
    else
      status = c_store(kernel, join, x, handle_of(array), list%count, list%at)
    end if
  end subroutine add_store

  !@ each KIND1 TYPE1 in usual_or_active
  subroutine store_KIND1(kernel, x, array, i1, i2, i3, i4, i5, i6)
    type(ad_kernel), intent(in) :: kernel
    type(TYPE1), intent(in) :: x
    type(ad_array), intent(in) :: array
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    call add_store(kernel, lift(x), array, subscripts(array, i1, i2, i3, i4, i5, i6))
  end subroutine store_KIND1

  subroutine store_with_KIND1(kernel, reducer, x, array, i1, i2, i3, i4, i5, i6)
    type(ad_kernel), intent(in) :: kernel
    type(ad_reducer), intent(in) :: reducer
    type(TYPE1), intent(in) :: x
    type(ad_array), intent(in) :: array
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    call add_store(kernel, lift(x), array, subscripts(array, i1, i2, i3, i4, i5, i6), reducer)
  end subroutine store_with_KIND1

  subroutine store_if_KIND1(kernel, condition, x, array, i1, i2, i3, i4, i5, i6, reducer)
    type(ad_kernel), intent(in) :: kernel
    type(ad_real), intent(in) :: condition
    type(TYPE1), intent(in) :: x
    type(ad_array), intent(in) :: array
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(ad_reducer), intent(in), optional :: reducer
    call add_store(kernel, lift(x), array, subscripts(array, i1, i2, i3, i4, i5, i6), reducer, condition)
  end subroutine store_if_KIND1

  !@ end
  subroutine ad_kernel_require(kernel, condition, text)
    type(ad_kernel), intent(in) :: kernel
    type(ad_real), intent(in) :: condition
    character(*), intent(in) :: text
    integer :: status
    status = c_require(kernel, condition, trim(text)//c_null_char)
  end subroutine ad_kernel_require

  ! The result is written when the kernel runs, so it must be a target.
  subroutine ad_kernel_fold(kernel, reducer, term, result)
    type(ad_kernel), intent(in) :: kernel
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: term
    type(ad_real), intent(in), pointer :: result
    integer :: status
    status = c_kernel_fold(kernel, address_of(reducer), term, c_loc(result))
  end subroutine ad_kernel_fold

  integer function ad_kernel_run(kernel) result(status)
    type(ad_kernel), intent(in) :: kernel
    status = c_run(kernel)
  end function ad_kernel_run

  subroutine call_step(previous, next, data) bind(c, name="")
    type(ad_real), intent(in) :: previous(*)
    type(ad_real), intent(inout) :: next(*)
    type(c_ptr), value :: data
    type(recurrence), pointer :: user
    call c_f_pointer(data, user)
    call user%step(previous(:user%width), user%terms, next(:user%width))
  end subroutine call_step

  ! The values after the step at the range's current point, which carry any error.
  function ad_recur(range, direction, initial, step, terms, before, last) result(after)
    type(ad_index), intent(in) :: range
    integer, intent(in) :: direction
    type(ad_real), intent(in) :: initial(:), terms(:)
    procedure(ad_recurrence_step) :: step
    type(ad_real), allocatable, intent(out), optional :: before(:), last(:)
    type(ad_real), allocatable :: after(:), earlier(:), ending(:)
    type(recurrence), target :: user
    integer :: status
    user%step => step
    user%width = size(initial)
    allocate (user%terms, source=terms)
    allocate (after(user%width))
    ! One that is not allocated is absent, and so is not computed.
    if (present(before)) allocate (earlier(user%width))
    if (present(last)) allocate (ending(user%width))
    status = c_recur(handle_of_index(range), direction, user%width, initial, c_funloc(call_step), earlier, after, &
      ending, c_loc(user))
    if (present(before)) call move_alloc(earlier, before)
    if (present(last)) call move_alloc(ending, last)
  end function ad_recur

  !@ each TEXT in tape_texts
  function ad_tape_TEXT(tape) result(text)
    type(ad_tape), intent(in) :: tape
    character(:), allocatable :: text
    call text_at(c_TEXT(tape%handle), text)
  end function ad_tape_TEXT

  !@ end
  integer function ad_tape_explain(tape, on) result(status)
    type(ad_tape), intent(in) :: tape
    logical, intent(in) :: on
    status = c_explain(tape%handle, logical(on, c_bool))
  end function ad_tape_explain

end module adfold_kernels
