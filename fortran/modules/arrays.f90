! Kernels' arrays, as array.h has them. c/arrays.c reads their shapes from Fortran's.
module adfold_arrays
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_int, c_int64_t, c_null_char, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use adfold_scalar, only: ad_real, AD_ERROR_SHAPE, AD_OK
  use adfold_tapes, only: ad_tape, refusal
  implicit none
  private
  public :: ad_array, ad_array_input, ad_array_borrow, ad_array_constant, ad_array_dual, ad_array_filled
  public :: ad_array_int32, ad_array_int64, ad_array_pack, ad_array_copy, ad_array_detach
  public :: ad_array_values, ad_array_tangents, ad_array_unpack, ad_array_shape, ad_array_status, ad_array_release
  public :: MAX_RANK, c_array, handle_of, lower_bounds_of, tape_of, array_with, array_from ! for the other modules

  integer, parameter :: MAX_RANK = 6

  type, bind(c) :: c_array
    integer(c_int64_t) :: id = 0
  end type c_array

  ! The library counts from 0, so the lower bounds stay here, and shift each index.
  type, bind(c) :: ad_array
    private
    type(c_array) :: handle
    integer(c_int64_t) :: lower(MAX_RANK) = 1
  end type ad_array

  type, bind(c) :: c_shape
    integer(c_int) :: rank = 0, memory = 0
    integer(c_int64_t) :: extents(MAX_RANK) = 0, strides(MAX_RANK) = 0
  end type c_shape

  interface ad_array_filled
    !@ each KIND1 in usual_types
    procedure filled_KIND1
    !@ end
  end interface ad_array_filled

  interface
    type(c_array) function c_input(tape, values, gradient, borrows) bind(c, name="ad_fortran_array_input")
      import
      type(c_ptr), value :: tape
      real(c_double), intent(in), target :: values(..)
      real(c_double), intent(inout), optional, target :: gradient(..)
      logical(c_bool), value :: borrows
    end function c_input

    type(c_array) function c_copy_in(tape, caller, values, tangents) bind(c, name="ad_fortran_array_copy")
      import
      type(c_ptr), value :: tape
      character(kind=c_char), intent(in) :: caller(*)
      type(*), intent(in) :: values(..)
      real(c_double), intent(in), optional :: tangents(..)
    end function c_copy_in

    integer(c_int) function c_copy_out(array, caller, wants_tangents, destination) bind(c, name="ad_fortran_array_out")
      import
      type(c_array), value :: array
      character(kind=c_char), intent(in) :: caller(*)
      logical(c_bool), value :: wants_tangents
      type(*), intent(inout) :: destination(..)
    end function c_copy_out

    type(c_array) function c_filled(tape, shape, number) bind(c, name="ad_array_filled")
      import
      type(c_ptr), value :: tape
      type(c_shape), value :: shape
      real(c_double), value :: number
    end function c_filled

    !@ each COPY in array_copies
    type(c_array) function c_COPY(array) bind(c, name="ad_array_COPY")
      import
      type(c_array), value :: array
    end function c_COPY

    !@ end
    type(c_shape) function c_shape_of(array) bind(c, name="ad_array_shape")
      import
      type(c_array), value :: array
    end function c_shape_of

    integer(c_int) function c_status(array) bind(c, name="ad_array_status")
      import
      type(c_array), value :: array
    end function c_status

    integer(c_int) function c_release(array) bind(c, name="ad_array_release")
      import
      type(c_array), value :: array
    end function c_release

    type(c_ptr) function c_tape_of(array) bind(c, name="ad_detail_tape_of_v2")
      import
      type(c_array), value :: array
    end function c_tape_of
  end interface

contains

  elemental type(c_array) function handle_of(array)
    type(ad_array), intent(in) :: array
    handle_of = array%handle
  end function handle_of

  pure function lower_bounds_of(array) result(lower)
    type(ad_array), intent(in) :: array
    integer(int64) :: lower(MAX_RANK)
    lower = array%lower
  end function lower_bounds_of

  type(ad_tape) function tape_of(array)
    type(ad_array), intent(in) :: array
    tape_of%handle = c_tape_of(array%handle)
  end function tape_of

  pure type(ad_array) function array_from(handle, lower)
    type(c_array), intent(in) :: handle
    integer(int64), intent(in) :: lower(MAX_RANK)
    array_from = ad_array(handle, lower)
  end function array_from

  ! A new array, with the lower bounds that the user asked for.
  type(ad_array) function array_with(handle, lower) result(array)
    type(c_array), intent(in) :: handle
    integer, intent(in), optional :: lower(:)
    type(c_shape) :: shape
    array%handle = handle
    if (.not. present(lower)) return
    if (c_status(handle) /= AD_OK) return
    shape = c_shape_of(handle)
    if (size(lower) == shape%rank) then
      array%lower(:size(lower)) = lower
    else
      array%handle%id = refusal(tape_of(array), AD_ERROR_SHAPE, "`lower` must have one bound for each dimension")
    end if
  end function array_with

  ! What the library keeps the address of is a pointer here. So it is never a temporary copy, and the
  ! compiler insists on a target, which it knows may change. Unless the function is bound to C,
  ! gfortran points a section such as cells%u at the cells' first component instead.
  type(ad_array) function ad_array_input(tape, values, gradient, lower) result(array) bind(c, name="ad_fortran_input")
    type(ad_tape), intent(in) :: tape
    real(c_double), intent(in) :: values(..)
    real(c_double), intent(in), pointer :: gradient(..)
    integer(c_int), intent(in), optional :: lower(:)
    array = array_with(c_input(tape%handle, values, gradient, .false._c_bool), lower)
  end function ad_array_input

  type(ad_array) function ad_array_borrow(tape, values, gradient, lower) result(array) bind(c, name="ad_fortran_borrow")
    type(ad_tape), intent(in) :: tape
    real(c_double), intent(in), pointer :: values(..)
    real(c_double), intent(in), pointer, optional :: gradient(..)
    integer(c_int), intent(in), optional :: lower(:)
    if (present(gradient)) then
      array = array_with(c_input(tape%handle, values, gradient, .true._c_bool), lower)
    else
      array = array_with(c_input(tape%handle, values, borrows=.true._c_bool), lower)
    end if
  end function ad_array_borrow

  type(ad_array) function ad_array_constant(tape, values, lower) result(array)
    type(ad_tape), intent(in) :: tape
    real(real64), intent(in) :: values(..)
    integer, intent(in), optional :: lower(:)
    array = array_with(c_input(tape%handle, values, borrows=.false._c_bool), lower)
  end function ad_array_constant

  type(ad_array) function ad_array_dual(tape, values, tangents, lower) result(array)
    type(ad_tape), intent(in) :: tape
    real(real64), intent(in) :: values(..), tangents(..)
    integer, intent(in), optional :: lower(:)
    array = array_with(c_copy_in(tape%handle, "ad_array_dual"//c_null_char, values, tangents), lower)
  end function ad_array_dual

  !@ each SOURCE TYPE1 in array_sources
  type(ad_array) function ad_array_SOURCE(tape, values, lower) result(array)
    type(ad_tape), intent(in) :: tape
    type(TYPE1), intent(in) :: values(..)
    integer, intent(in), optional :: lower(:)
    array = array_with(c_copy_in(tape%handle, "ad_array_SOURCE"//c_null_char, values), lower)
  end function ad_array_SOURCE

  !@ end
  !@ each KIND1 TYPE1 in usual_types
  type(ad_array) function filled_KIND1(tape, extents, number, lower) result(array)
    type(ad_tape), intent(in) :: tape
    integer, intent(in) :: extents(:)
    type(TYPE1), intent(in) :: number
    integer, intent(in), optional :: lower(:)
    array = array_with(c_filled(tape%handle, shape_with(extents), real(number, c_double)), lower)
  end function filled_KIND1

  !@ end
  ! The library refuses a rank above its own.
  pure type(c_shape) function shape_with(extents) result(shape)
    integer, intent(in) :: extents(:)
    shape%rank = size(extents)
    if (shape%rank <= MAX_RANK) shape%extents(:shape%rank) = extents(shape%rank:1:-1)
  end function shape_with

  !@ each COPY in array_copies
  type(ad_array) function ad_array_COPY(array) result(new)
    type(ad_array), intent(in) :: array
    new = ad_array(c_COPY(array%handle), array%lower)
  end function ad_array_COPY

  !@ end
  !@ each PART TYPE1 IS_TANGENT in array_parts
  integer function ad_array_PART(array, destination) result(status)
    type(ad_array), intent(in) :: array
    type(TYPE1), intent(inout) :: destination(..)
    status = c_copy_out(array%handle, "ad_array_PART"//c_null_char, logical(IS_TANGENT, c_bool), destination)
  end function ad_array_PART

  !@ end
  ! There are none if the array carries an error.
  function ad_array_shape(array) result(extents)
    type(ad_array), intent(in) :: array
    integer(int64), allocatable :: extents(:)
    type(c_shape) :: shape
    shape = c_shape_of(array%handle)
    extents = shape%extents(shape%rank:1:-1)
  end function ad_array_shape

  impure elemental integer function ad_array_status(array) result(status)
    type(ad_array), intent(in) :: array
    status = c_status(array%handle)
  end function ad_array_status

  impure elemental subroutine ad_array_release(array, status)
    type(ad_array), intent(in) :: array
    integer, intent(out), optional :: status
    integer :: outcome
    outcome = c_release(array%handle)
    if (present(status)) status = outcome
  end subroutine ad_array_release

end module adfold_arrays
