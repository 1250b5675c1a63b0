! The scalar, the statuses and the reducers, as real.h, status.h, control.h and reducers.h have them.
module adfold_scalar
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_associated, c_int, c_int64_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  implicit none
  private
  public :: ad_real, ad_constant, ad_dual, ad_value, ad_tangent, ad_real_status, ad_watch, ad_atomic_add
  public :: ad_stop_derivative, ad_replace_value, ad_detach, ad_status_name, ad_status_message, ad_version
  public :: ad_reducer, AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2
  public :: text_at, number_of, address_of, failed_real ! for the other modules

  ! The first component is public only so that a declaration can say `= ad_real(0.5)`.
  type, bind(c) :: ad_real
    real(c_double) :: private_number = 0
    real(c_double), private :: scale = 0
    integer(c_int64_t), private :: id = 0
  end type ad_real

  !@ each STATUS NUMBER in statuses
  integer, parameter, public :: STATUS = NUMBER
  !@ end

  ! c/descriptors.c has the same order.
  type :: ad_reducer
    integer(c_int), private :: number = 0
  end type ad_reducer
  type(ad_reducer), parameter :: AD_SUM = ad_reducer(1), AD_PROD = ad_reducer(2), AD_MAX = ad_reducer(3), &
    AD_MIN = ad_reducer(4), AD_LOGSUMEXP = ad_reducer(5), AD_NORM2 = ad_reducer(6)

  interface ad_constant
    !@ each KIND1 in plain_types
    procedure constant_KIND1
    !@ end
  end interface ad_constant

  interface ad_dual
    !@ each KIND1 in usual_types
    !@ each KIND2 in usual_types
    procedure dual_KIND1_KIND2
    !@ end
    !@ end
  end interface ad_dual

  ! A plain real is its own value, so that one source can be compiled for either type.
  interface ad_value
    procedure value_ad, value_real64, value_real32
  end interface ad_value

  interface ad_atomic_add
    !@ each KIND1 in usual_or_active
    procedure atomic_add_KIND1
    !@ end
  end interface ad_atomic_add

  interface ad_replace_value
    !@ each KIND1 in usual_or_active
    procedure replace_value_KIND1
    !@ end
  end interface ad_replace_value

  ! Any of the usual types, as an ad_real.
  public :: lift
  interface lift
    procedure lift_ad, constant_real64, constant_real32, constant_int32
  end interface lift

  interface
    pure type(ad_real) function c_dual(number, tangent) bind(c, name="ad_dual")
      import
      real(c_double), value :: number, tangent
    end function c_dual

    pure real(c_double) function c_value(x) bind(c, name="ad_value")
      import
      type(ad_real), value :: x
    end function c_value

    pure real(c_double) function c_tangent(x) bind(c, name="ad_tangent")
      import
      type(ad_real), value :: x
    end function c_tangent

    pure integer(c_int) function c_real_status(x) bind(c, name="ad_real_status")
      import
      type(ad_real), value :: x
    end function c_real_status

    type(ad_real) function c_watch(x) bind(c, name="ad_watch")
      import
      type(ad_real), value :: x
    end function c_watch

    integer(c_int) function c_atomic_add(total, term) bind(c, name="ad_atomic_add")
      import
      type(ad_real), intent(inout) :: total
      type(ad_real), value :: term
    end function c_atomic_add

    pure type(ad_real) function c_stop_derivative(x) bind(c, name="ad_stop_derivative")
      import
      type(ad_real), value :: x
    end function c_stop_derivative

    pure type(ad_real) function c_replace_value(x, number) bind(c, name="ad_replace_value")
      import
      type(ad_real), value :: x, number
    end function c_replace_value

    integer(c_int) function c_detach(count, x) bind(c, name="ad_detach")
      import
      integer(c_int64_t), value :: count
      type(ad_real), intent(inout) :: x
    end function c_detach

    type(c_ptr) function c_status_name(status) bind(c, name="ad_status_name")
      import
      integer(c_int), value :: status
    end function c_status_name

    type(c_ptr) function c_status_message(status) bind(c, name="ad_status_message")
      import
      integer(c_int), value :: status
    end function c_status_message

    type(c_ptr) function c_version() bind(c, name="ad_version")
      import
    end function c_version

    pure type(c_ptr) function c_reducer(number) bind(c, name="ad_fortran_reducer")
      import
      integer(c_int), value :: number
    end function c_reducer

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function c_strlen
  end interface

contains

  !@ each KIND1 TYPE1 in plain_types
  elemental type(ad_real) function constant_KIND1(number) result(z)
    type(TYPE1), intent(in) :: number
    z = ad_real(real(number, c_double))
  end function constant_KIND1

  !@ end
  elemental type(ad_real) function lift_ad(x) result(z)
    type(ad_real), intent(in) :: x
    z = x
  end function lift_ad

  !@ each KIND1 TYPE1 in usual_types
  !@ each KIND2 TYPE2 in usual_types
  elemental type(ad_real) function dual_KIND1_KIND2(number, tangent) result(z)
    type(TYPE1), intent(in) :: number
    type(TYPE2), intent(in) :: tangent
    z = c_dual(real(number, c_double), real(tangent, c_double))
  end function dual_KIND1_KIND2

  !@ end
  !@ end
  ! Only an id with its top bit set can be a kernel's node, which has no number.
  elemental real(real64) function value_ad(x) result(number)
    type(ad_real), intent(in) :: x
    number = x%private_number
    if (x%id < 0) number = c_value(x)
  end function value_ad

  elemental real(real64) function value_real64(x) result(number)
    real(real64), intent(in) :: x
    number = x
  end function value_real64

  elemental real(real32) function value_real32(x) result(number)
    real(real32), intent(in) :: x
    number = x
  end function value_real32

  elemental real(real64) function ad_tangent(x)
    type(ad_real), intent(in) :: x
    ad_tangent = c_tangent(x)
  end function ad_tangent

  elemental integer function ad_real_status(x)
    type(ad_real), intent(in) :: x
    ad_real_status = c_real_status(x)
  end function ad_real_status

  impure elemental type(ad_real) function ad_watch(x)
    type(ad_real), intent(in) :: x
    ad_watch = c_watch(x)
  end function ad_watch

  !@ each KIND1 TYPE1 in usual_or_active
  impure elemental subroutine atomic_add_KIND1(total, term)
    type(ad_real), intent(inout) :: total
    type(TYPE1), intent(in) :: term
    integer :: status ! only a null pointer fails
    status = c_atomic_add(total, lift(term))
  end subroutine atomic_add_KIND1

  elemental type(ad_real) function replace_value_KIND1(x, number) result(z)
    type(ad_real), intent(in) :: x
    type(TYPE1), intent(in) :: number
    z = c_replace_value(x, lift(number))
  end function replace_value_KIND1

  !@ end
  elemental type(ad_real) function ad_stop_derivative(x)
    type(ad_real), intent(in) :: x
    ad_stop_derivative = c_stop_derivative(x)
  end function ad_stop_derivative

  impure elemental subroutine ad_detach(x)
    type(ad_real), intent(inout) :: x
    integer :: status ! x carries it
    status = c_detach(1_c_int64_t, x)
  end subroutine ad_detach

  function ad_status_name(status) result(text)
    integer, intent(in) :: status
    character(:), allocatable :: text
    call text_at(c_status_name(status), text)
  end function ad_status_name

  function ad_status_message(status) result(text)
    integer, intent(in) :: status
    character(:), allocatable :: text
    call text_at(c_status_message(status), text)
  end function ad_status_message

  function ad_version() result(text)
    character(:), allocatable :: text
    call text_at(c_version(), text)
  end function ad_version

  ! A copy of a C string, which is empty for null. As a function, gfortran would keep the length in
  ! a variable that all threads share.
  subroutine text_at(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [c_strlen(address)])
    text = repeat(" ", size(letters))
    text = transfer(letters, text)
  end subroutine text_at

  pure integer(c_int) function number_of(reducer)
    type(ad_reducer), intent(in) :: reducer
    number_of = reducer%number
  end function number_of

  pure type(c_ptr) function address_of(reducer)
    type(ad_reducer), intent(in) :: reducer
    address_of = c_reducer(reducer%number)
  end function address_of

  ! A NaN that carries the error with this id.
  pure type(ad_real) function failed_real(id)
    integer(c_int64_t), intent(in) :: id
    failed_real = ad_real(transfer(int(z"7FF8000000000000", c_int64_t), 1.0_c_double), 1, id)
  end function failed_real

end module adfold_scalar
