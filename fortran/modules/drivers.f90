! The drivers of drivers.h and the check of check.h, for Fortran functions and Fortran's arrays.
module adfold_drivers
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_funloc, c_funptr, c_int, c_int64_t, c_loc, &
    c_ptr, c_size_t, c_sizeof
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use adfold_scalar, only: ad_real, AD_ERROR_SHAPE, failed_real, text_at
  use adfold_tapes, only: ad_tape, refusal
  implicit none
  private
  public :: ad_function, ad_vector_function, ad_objective, ad_gradient_report
  public :: ad_gradient, ad_jacobian, ad_jacobian_vector, ad_vector_jacobian, ad_hessian, ad_hessian_vector
  public :: ad_check_gradient, ad_check_jacobian, ad_check_hessian_vector, ad_check_objective

  abstract interface
    function ad_function(tape, x) result(y)
      import
      type(ad_tape), intent(in) :: tape
      type(ad_real), intent(in) :: x(:)
      type(ad_real) :: y
    end function ad_function

    subroutine ad_vector_function(tape, x, y)
      import
      type(ad_tape), intent(in) :: tape
      type(ad_real), intent(in) :: x(:)
      type(ad_real), intent(out) :: y(:)
    end subroutine ad_vector_function

    function ad_objective(x, gradient) result(y)
      import
      real(real64), intent(in) :: x(:)
      real(real64), intent(out), optional :: gradient(:)
      real(real64) :: y
    end function ad_objective
  end interface

  !@ each VERDICT NUMBER in verdicts
  integer, parameter, public :: VERDICT = NUMBER
  !@ end

  ! `index` counts from 1, and is 0 for a random direction.
  type :: ad_gradient_report
    integer :: verdict = AD_CHECK_UNDECIDED
    integer(int64) :: index = 0, evaluations = 0
    real(real64) :: derivative = 0, difference = 0, error = 0
    character(:), allocatable :: message
  end type ad_gradient_report

  ! What C passes back to the callbacks below.
  type :: callee
    procedure(ad_function), pointer, nopass :: scalar => null()
    procedure(ad_vector_function), pointer, nopass :: vector => null()
    procedure(ad_objective), pointer, nopass :: objective => null()
    character(:), allocatable :: cause
  end type callee

  type, bind(c) :: c_options
    integer(c_size_t) :: size = 0
    real(c_double) :: tolerance = 0
    integer(c_int64_t) :: entries = 0
    integer(c_int) :: directions = 0
    integer(c_int64_t) :: seed = 0
  end type c_options

  type, bind(c) :: c_report
    integer(c_int) :: verdict
    integer(c_int64_t) :: index
    real(c_double) :: derivative, difference, error
    integer(c_int64_t) :: evaluations
    character(kind=c_char) :: message(768)
  end type c_report

  real(real64), parameter :: nan = transfer(int(z"7FF8000000000000", int64), 1.0_real64)

  interface
    integer(c_int) function c_gradient(tape, f, n, x, y, gradient, data) bind(c, name="ad_gradient")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n)
      real(c_double), intent(out), optional :: y, gradient(n)
    end function c_gradient

    !@ each PRODUCT in jacobian_products
    integer(c_int) function c_PRODUCT(tape, f, n, x, m, factor, y, product, data) bind(c, name="ad_PRODUCT")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n, m
      real(c_double), intent(in) :: x(n), factor(*)
      real(c_double), intent(out), optional :: y(m)
      real(c_double), intent(out) :: product(*)
    end function c_PRODUCT

    !@ end
    integer(c_int) function c_jacobian(tape, f, n, x, m, y, rows, data) bind(c, name="ad_jacobian")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n, m
      real(c_double), intent(in) :: x(n)
      real(c_double), intent(out), optional :: y(m)
      real(c_double), intent(out) :: rows(n, m)
    end function c_jacobian

    integer(c_int) function c_hessian_vector(tape, f, n, x, direction, y, gradient, product, data) &
      bind(c, name="ad_hessian_vector")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n), direction(n)
      real(c_double), intent(out), optional :: y, gradient(n)
      real(c_double), intent(out) :: product(n)
    end function c_hessian_vector

    integer(c_int) function c_hessian(tape, f, n, x, y, gradient, hessian, data) bind(c, name="ad_hessian")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n)
      real(c_double), intent(out), optional :: y, gradient(n)
      real(c_double), intent(out) :: hessian(n, n)
    end function c_hessian

    integer(c_int) function c_check_gradient(tape, f, n, x, options, report, data) bind(c, name="ad_check_gradient")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n)
      type(c_options), intent(in) :: options
      type(c_report), intent(out) :: report
    end function c_check_gradient

    integer(c_int) function c_check_jacobian(tape, f, n, x, m, options, report, data) bind(c, name="ad_check_jacobian")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n, m
      real(c_double), intent(in) :: x(n)
      type(c_options), intent(in) :: options
      type(c_report), intent(out) :: report
    end function c_check_jacobian

    integer(c_int) function c_check_hessian_vector(tape, f, n, x, direction, options, report, data) &
      bind(c, name="ad_check_hessian_vector")
      import
      type(c_ptr), value :: tape, data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n), direction(n)
      type(c_options), intent(in) :: options
      type(c_report), intent(out) :: report
    end function c_check_hessian_vector

    integer(c_int) function c_check_objective(f, n, x, options, report, data) bind(c, name="ad_check_objective")
      import
      type(c_ptr), value :: data
      type(c_funptr), value :: f
      integer(c_int64_t), value :: n
      real(c_double), intent(in) :: x(n)
      type(c_options), intent(in) :: options
      type(c_report), intent(out) :: report
    end function c_check_objective
  end interface

contains

  type(ad_real) function call_scalar(tape, n, x, data) result(y) bind(c, name="")
    type(c_ptr), value :: tape, data
    integer(c_int64_t), value :: n
    type(ad_real), intent(in) :: x(n)
    type(callee), pointer :: user
    call c_f_pointer(data, user)
    y = user%scalar(ad_tape(tape), x)
  end function call_scalar

  subroutine call_vector(tape, n, x, m, y, data) bind(c, name="")
    type(c_ptr), value :: tape, data
    integer(c_int64_t), value :: n, m
    type(ad_real), intent(in) :: x(n)
    type(ad_real), intent(inout) :: y(m)
    type(callee), pointer :: user
    call c_f_pointer(data, user)
    call user%vector(ad_tape(tape), x, y)
  end subroutine call_vector

  real(c_double) function call_objective(n, x, gradient, data) result(y) bind(c, name="")
    integer(c_int64_t), value :: n
    real(c_double), intent(in) :: x(n)
    real(c_double), intent(out), optional :: gradient(n)
    type(c_ptr), value :: data
    type(callee), pointer :: user
    call c_f_pointer(data, user)
    if (present(gradient)) then
      y = user%objective(x, gradient)
    else
      y = user%objective(x)
    end if
  end function call_objective

  type(ad_real) function call_refusal(tape, n, x, data) result(y) bind(c, name="")
    type(c_ptr), value :: tape, data
    integer(c_int64_t), value :: n
    type(ad_real), intent(in) :: x(n)
    type(callee), pointer :: user
    call c_f_pointer(data, user)
    y = failed_real(refusal(ad_tape(tape), AD_ERROR_SHAPE, user%cause))
  end function call_refusal

  pure integer(c_int64_t) function length(x)
    real(real64), intent(in) :: x(:)
    length = size(x, kind=c_int64_t)
  end function length

  pure logical function fits(x, n)
    real(real64), intent(in), optional :: x(:)
    integer(c_int64_t), intent(in) :: n
    fits = .true.
    if (present(x)) fits = length(x) == n
  end function fits

  ! A driver fails on its behalf, so that the tape's message and its ranks fare as in any other failure.
  integer function refuse_sizes(tape, cause, scalar, first, second, matrix) result(status)
    type(ad_tape), intent(in) :: tape
    character(*), intent(in) :: cause
    real(real64), intent(out), optional :: scalar, first(:), second(:), matrix(:, :)
    type(callee), target :: user
    if (present(scalar)) scalar = nan
    if (present(first)) first = nan
    if (present(second)) second = nan
    if (present(matrix)) matrix = nan
    user%cause = cause
    status = c_gradient(tape%handle, c_funloc(call_refusal), 0_c_int64_t, [0.0_c_double], data=c_loc(user))
  end function refuse_sizes

  integer function ad_gradient(tape, f, x, value, gradient) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_function) :: f
    real(real64), intent(in) :: x(:)
    real(real64), intent(out), optional :: value, gradient(:)
    type(callee), target :: user
    user%scalar => f
    if (fits(gradient, length(x))) then
      status = c_gradient(tape%handle, c_funloc(call_scalar), length(x), x, value, gradient, c_loc(user))
    else
      status = refuse_sizes(tape, "ad_gradient: the gradient must have the size of x", value, gradient)
    end if
  end function ad_gradient

  ! jacobian(i, j) is the derivative of y(i) by x(j).
  integer function ad_jacobian(tape, f, x, values, jacobian) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_vector_function) :: f
    real(real64), intent(in) :: x(:)
    real(real64), intent(out), optional :: values(:)
    real(real64), intent(out) :: jacobian(:, :)
    type(callee), target :: user
    real(real64), allocatable :: rows(:, :)
    integer(c_int64_t) :: m
    user%vector => f
    m = size(jacobian, 1, c_int64_t)
    if (fits(values, m) .and. fits(x, size(jacobian, 2, c_int64_t))) then
      allocate (rows(length(x), m))
      status = c_jacobian(tape%handle, c_funloc(call_vector), length(x), x, m, values, rows, c_loc(user))
      jacobian = transpose(rows)
    else
      status = refuse_sizes(tape, "ad_jacobian: the Jacobian must have a row for each value, and a column for each x", &
        first=values, matrix=jacobian)
    end if
  end function ad_jacobian

  integer function ad_jacobian_vector(tape, f, x, direction, values, product) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_vector_function) :: f
    real(real64), intent(in) :: x(:), direction(:)
    real(real64), intent(out), optional :: values(:)
    real(real64), intent(out) :: product(:)
    type(callee), target :: user
    user%vector => f
    if (fits(direction, length(x)) .and. fits(values, length(product))) then
      status = c_jacobian_vector(tape%handle, c_funloc(call_vector), length(x), x, length(product), direction, &
        values, product, c_loc(user))
    else
      status = refuse_sizes(tape, "ad_jacobian_vector: the direction must have the size of x, and the product that " &
        //"of the values", first=values, second=product)
    end if
  end function ad_jacobian_vector

  integer function ad_vector_jacobian(tape, f, x, seeds, values, product) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_vector_function) :: f
    real(real64), intent(in) :: x(:), seeds(:)
    real(real64), intent(out), optional :: values(:)
    real(real64), intent(out) :: product(:)
    type(callee), target :: user
    user%vector => f
    if (fits(product, length(x)) .and. fits(values, length(seeds))) then
      status = c_vector_jacobian(tape%handle, c_funloc(call_vector), length(x), x, length(seeds), seeds, values, &
        product, c_loc(user))
    else
      status = refuse_sizes(tape, "ad_vector_jacobian: the product must have the size of x, and the seeds that of " &
        //"the values", first=values, second=product)
    end if
  end function ad_vector_jacobian

  integer function ad_hessian_vector(tape, f, x, direction, value, gradient, product) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_function) :: f
    real(real64), intent(in) :: x(:), direction(:)
    real(real64), intent(out), optional :: value, gradient(:)
    real(real64), intent(out) :: product(:)
    type(callee), target :: user
    user%scalar => f
    if (fits(direction, length(x)) .and. fits(gradient, length(x)) .and. fits(product, length(x))) then
      status = c_hessian_vector(tape%handle, c_funloc(call_scalar), length(x), x, direction, value, gradient, product, &
        c_loc(user))
    else
      status = refuse_sizes(tape, "ad_hessian_vector: every vector must have the size of x", value, gradient, product)
    end if
  end function ad_hessian_vector

  ! Column j is the product with the j-th unit vector.
  integer function ad_hessian(tape, f, x, value, gradient, hessian) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_function) :: f
    real(real64), intent(in) :: x(:)
    real(real64), intent(out), optional :: value, gradient(:)
    real(real64), intent(out) :: hessian(:, :)
    type(callee), target :: user
    user%scalar => f
    if (fits(gradient, length(x)) .and. all(shape(hessian, c_int64_t) == length(x))) then
      status = c_hessian(tape%handle, c_funloc(call_scalar), length(x), x, value, gradient, hessian, c_loc(user))
    else
      status = refuse_sizes(tape, "ad_hessian: the gradient and both sides of the Hessian must have the size of x", &
        value, gradient, matrix=hessian)
    end if
  end function ad_hessian

  type(c_options) function options_of(tolerance, entries, directions, seed) result(options)
    real(real64), intent(in), optional :: tolerance
    integer, intent(in), optional :: entries, directions, seed
    options%size = c_sizeof(options)
    if (present(tolerance)) options%tolerance = tolerance
    if (present(entries)) options%entries = entries
    if (present(directions)) options%directions = directions
    if (present(seed)) options%seed = seed
  end function options_of

  subroutine copy_report(found, report)
    type(c_report), intent(in), target :: found
    type(ad_gradient_report), intent(out), optional :: report
    type(c_ptr) :: message ! as an argument, gfortran 12 would pass a length beside it
    character(32) :: from_0, from_1
    integer :: start
    if (.not. present(report)) return
    report = ad_gradient_report(found%verdict, found%index + 1, found%evaluations, found%derivative, &
      found%difference, found%error)
    message = c_loc(found%message)
    call text_at(message, report%message)

    ! The message has counted its entry from 0.
    write (from_0, "('at entry ', i0)") found%index
    write (from_1, "('at entry ', i0)") report%index
    start = index(report%message, trim(from_0)//" ")
    if (start > 0) report%message = report%message(:start - 1)//trim(from_1)//report%message(start + len_trim(from_0):)
  end subroutine copy_report

  integer function ad_check_gradient(tape, f, x, report, tolerance, entries, directions, seed) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_function) :: f
    real(real64), intent(in) :: x(:)
    type(ad_gradient_report), intent(out), optional :: report
    real(real64), intent(in), optional :: tolerance
    integer, intent(in), optional :: entries, directions, seed
    type(callee), target :: user
    type(c_report) :: found
    user%scalar => f
    status = c_check_gradient(tape%handle, c_funloc(call_scalar), length(x), x, &
      options_of(tolerance, entries, directions, seed), found, c_loc(user))
    call copy_report(found, report)
  end function ad_check_gradient

  ! `m` is the number of results.
  integer function ad_check_jacobian(tape, f, x, m, report, tolerance, entries, directions, seed) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_vector_function) :: f
    real(real64), intent(in) :: x(:)
    integer, intent(in) :: m
    type(ad_gradient_report), intent(out), optional :: report
    real(real64), intent(in), optional :: tolerance
    integer, intent(in), optional :: entries, directions, seed
    type(callee), target :: user
    type(c_report) :: found
    user%vector => f
    status = c_check_jacobian(tape%handle, c_funloc(call_vector), length(x), x, int(m, c_int64_t), &
      options_of(tolerance, entries, directions, seed), found, c_loc(user))
    call copy_report(found, report)
  end function ad_check_jacobian

  integer function ad_check_hessian_vector(tape, f, x, direction, report, tolerance, entries, directions, seed) &
    result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_function) :: f
    real(real64), intent(in) :: x(:), direction(:)
    type(ad_gradient_report), intent(out), optional :: report
    real(real64), intent(in), optional :: tolerance
    integer, intent(in), optional :: entries, directions, seed
    character(*), parameter :: cause = "ad_check_hessian_vector: the direction must have the size of x"
    type(callee), target :: user
    type(c_report) :: found
    user%scalar => f
    if (fits(direction, length(x))) then
      status = c_check_hessian_vector(tape%handle, c_funloc(call_scalar), length(x), x, direction, &
        options_of(tolerance, entries, directions, seed), found, c_loc(user))
      call copy_report(found, report)
    else
      status = refuse_sizes(tape, cause)
      if (present(report)) report%message = cause
    end if
  end function ad_check_hessian_vector

  integer function ad_check_objective(f, x, report, tolerance, entries, directions, seed) result(status)
    procedure(ad_objective) :: f
    real(real64), intent(in) :: x(:)
    type(ad_gradient_report), intent(out), optional :: report
    real(real64), intent(in), optional :: tolerance
    integer, intent(in), optional :: entries, directions, seed
    type(callee), target :: user
    type(c_report) :: found
    user%objective => f
    status = c_check_objective(c_funloc(call_objective), length(x), x, options_of(tolerance, entries, directions, seed), &
      found, c_loc(user))
    call copy_report(found, report)
  end function ad_check_objective

end module adfold_drivers
