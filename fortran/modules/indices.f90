! Kernels' indices, as index.h has them, with Fortran's integer operators and inclusive ranges.
module adfold_indices
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use adfold_scalar, only: ad_real, AD_ERROR_ARGUMENT
  use adfold_several, only: max, min
  use adfold_tapes, only: ad_tape, refusal
  use adfold_arrays, only: ad_array, c_array, handle_of, lower_bounds_of, MAX_RANK, tape_of
  implicit none
  private
  public :: ad_index, ad_range, ad_lookup, ad_index_value, ad_index_floor, ad_index_trunc, ad_index_select
  public :: ad_index_status, ad_index_release, assignment(=), modulo
  public :: c_index, index_list, subscripts, ranges_of, handle_of_index ! for the other modules

  type, bind(c) :: c_index
    integer(c_int64_t) :: offset = 0, id = 0
  end type c_index

  ! An interoperable type could not be told from an integer by `select type`.
  type :: ad_index
    type(c_index), private :: handle
  end type ad_index

  ! Indices in the library's order, which is the reverse of Fortran's.
  type :: index_list
    integer(c_int) :: count = 0
    type(c_index) :: at(MAX_RANK)
  end type index_list

  !@ each GENERIC OPERATION in index_operations
  public :: GENERIC
  interface GENERIC
    !@ each KIND1 TYPE1 KIND2 in index_pairs
    procedure OPERATION_KIND1_KIND2
    !@ end
  end interface GENERIC
  !@ end

  interface operator(-)
    procedure negative
  end interface operator(-)

  interface modulo
    procedure wrap_int32, wrap_int64
  end interface modulo

  interface assignment(=)
    procedure assign_int32, assign_int64
  end interface assignment(=)

  interface ad_index_select
    !@ each KIND1 TYPE1 KIND2 in index_pairs
    procedure select_KIND1_KIND2
    !@ end
  end interface ad_index_select

  interface handle_of_index
    procedure handle_of_own, handle_of_int32, handle_of_int64
  end interface handle_of_index

  interface
    !@ each GENERIC OPERATION in index_operations
    pure type(c_index) function c_OPERATION(i, j) bind(c, name="ad_index_OPERATION")
      import
      type(c_index), value :: i, j
    end function c_OPERATION

    !@ end
    !@ each ROUNDING in index_roundings
    pure type(c_index) function c_ROUNDING(x) bind(c, name="ad_index_ROUNDING")
      import
      type(ad_real), value :: x
    end function c_ROUNDING

    !@ end
    pure type(c_index) function c_shift(i, distance) bind(c, name="ad_shift")
      import
      type(c_index), value :: i
      integer(c_int64_t), value :: distance
    end function c_shift

    pure type(c_index) function c_wrap(i, period) bind(c, name="ad_wrap")
      import
      type(c_index), value :: i
      integer(c_int64_t), value :: period
    end function c_wrap

    pure type(c_index) function c_select(condition, i, j) bind(c, name="ad_index_select")
      import
      type(ad_real), value :: condition
      type(c_index), value :: i, j
    end function c_select

    pure type(ad_real) function c_value(i) bind(c, name="ad_index_value")
      import
      type(c_index), value :: i
    end function c_value

    type(c_index) function c_range(tape, begin, end) bind(c, name="ad_range")
      import
      type(c_ptr), value :: tape
      integer(c_int64_t), value :: begin, end
    end function c_range

    type(c_index) function c_between(tape, begin, end) bind(c, name="ad_between")
      import
      type(c_ptr), value :: tape
      type(c_index), value :: begin, end
    end function c_between

    type(c_index) function c_lookup(map, count, indices) bind(c, name="ad_lookup_n")
      import
      type(c_array), value :: map
      integer(c_int), value :: count
      type(c_index), intent(in) :: indices(count)
    end function c_lookup

    integer(c_int) function c_status(i) bind(c, name="ad_index_status")
      import
      type(c_index), value :: i
    end function c_status

    integer(c_int) function c_release(i) bind(c, name="ad_index_release")
      import
      type(c_index), value :: i
    end function c_release
  end interface

contains

  pure type(c_index) function handle_of_own(i) result(handle)
    type(ad_index), intent(in) :: i
    handle = i%handle
  end function handle_of_own

  !@ each KIND1 TYPE1 in index_integers
  pure type(c_index) function handle_of_KIND1(i) result(handle)
    type(TYPE1), intent(in) :: i
    handle = c_index(i, 0)
  end function handle_of_KIND1

  elemental subroutine assign_KIND1(k, i)
    type(ad_index), intent(inout) :: k
    type(TYPE1), intent(in) :: i
    k%handle = c_index(i, 0)
  end subroutine assign_KIND1

  elemental type(ad_index) function wrap_KIND1(a, p) result(k)
    type(ad_index), intent(in) :: a
    type(TYPE1), intent(in) :: p
    k%handle = c_wrap(a%handle, int(p, c_int64_t))
  end function wrap_KIND1

  !@ end
  !@ each KIND1 TYPE1 KIND2 TYPE2 in index_pairs
  !@ each GENERIC OPERATION in index_operations
  elemental type(ad_index) function OPERATION_KIND1_KIND2(a1, a2) result(k)
    type(TYPE1), intent(in) :: a1
    type(TYPE2), intent(in) :: a2
    k%handle = c_OPERATION(handle_of_index(a1), handle_of_index(a2))
  end function OPERATION_KIND1_KIND2

  !@ end
  elemental type(ad_index) function select_KIND1_KIND2(condition, i, j) result(k)
    type(ad_real), intent(in) :: condition
    type(TYPE1), intent(in) :: i
    type(TYPE2), intent(in) :: j
    k%handle = c_select(condition, handle_of_index(i), handle_of_index(j))
  end function select_KIND1_KIND2

  !@ end
  elemental type(ad_index) function negative(i) result(k)
    type(ad_index), intent(in) :: i
    k = 0 - i
  end function negative

  !@ each ROUNDING in index_roundings
  elemental type(ad_index) function ad_index_ROUNDING(x) result(k)
    type(ad_real), intent(in) :: x
    k%handle = c_ROUNDING(x)
  end function ad_index_ROUNDING

  !@ end
  elemental type(ad_real) function ad_index_value(i)
    type(ad_index), intent(in) :: i
    ad_index_value = c_value(i%handle)
  end function ad_index_value

  ! Arguments that may each be an index or an integer have too many mixes for a generic interface.
  type(c_index) function index_in(tape, i) result(handle)
    type(ad_tape), intent(in) :: tape
    class(*), intent(in) :: i
    select type (i)
    type is (ad_index)
      handle = i%handle
    type is (integer(int32))
      handle = c_index(i, 0)
    type is (integer(int64))
      handle = c_index(i, 0)
    class default
      handle = c_index(0, refusal(tape, AD_ERROR_ARGUMENT, "a subscript or a bound must be an ad_index or an integer"))
    end select
  end function index_in

  ! It runs from `first` to `last`, as a do loop does. Bounds that are indices make it ragged.
  type(ad_index) function ad_range(tape, first, last) result(range)
    type(ad_tape), intent(in) :: tape
    class(*), intent(in) :: first, last
    type(c_index) :: begin, end
    begin = index_in(tape, first)
    end = c_shift(index_in(tape, last), 1_c_int64_t)
    if (begin%id == 0 .and. end%id == 0) then
      range%handle = c_range(tape%handle, begin%offset, end%offset)
    else
      range%handle = c_between(tape%handle, begin, end)
    end if
  end function ad_range

  pure subroutine prepend(list, i)
    type(index_list), intent(inout) :: list
    type(c_index), intent(in) :: i
    list%at(2:) = list%at(:MAX_RANK - 1)
    list%at(1) = i
    list%count = list%count + 1
  end subroutine prepend

  ! An array's subscripts, counted from 0.
  type(index_list) function subscripts(array, i1, i2, i3, i4, i5, i6) result(list)
    type(ad_array), intent(in) :: array
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    integer(int64) :: lower(MAX_RANK)
    type(ad_tape) :: tape
    list%count = 0
    lower = lower_bounds_of(array)
    tape = tape_of(array)
    !@ each PLACE in places
    if (present(iPLACE)) call prepend(list, c_shift(index_in(tape, iPLACE), -lower(PLACE)))
    !@ end
  end function subscripts

  pure type(index_list) function ranges_of(i1, i2, i3, i4, i5, i6) result(list)
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    list%count = 0
    !@ each PLACE in places
    if (present(iPLACE)) call prepend(list, iPLACE%handle)
    !@ end
  end function ranges_of

  type(ad_index) function ad_lookup(map, i1, i2, i3, i4, i5, i6) result(k)
    type(ad_array), intent(in) :: map
    class(*), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = subscripts(map, i1, i2, i3, i4, i5, i6)
    k%handle = c_lookup(handle_of(map), list%count, list%at)
  end function ad_lookup

  impure elemental integer function ad_index_status(i) result(status)
    type(ad_index), intent(in) :: i
    status = c_status(i%handle)
  end function ad_index_status

  impure elemental subroutine ad_index_release(range, status)
    type(ad_index), intent(in) :: range
    integer, intent(out), optional :: status
    integer :: outcome
    outcome = c_release(range%handle)
    if (present(status)) status = outcome
  end subroutine ad_index_release

end module adfold_indices
