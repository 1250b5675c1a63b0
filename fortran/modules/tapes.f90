! Reverse mode, as tape.h has it, and the reports of debug.h.
module adfold_tapes
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_char, c_double, c_f_pointer, c_int, c_int64_t, &
    c_loc, c_null_char, c_null_ptr, c_ptr, c_size_t, c_sizeof
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use adfold_scalar, only: ad_real, text_at
  implicit none
  private
  public :: ad_tape, ad_tape_create, ad_tape_destroy, ad_tape_reset, ad_tape_bytes, ad_tape_peak_bytes, ad_tape_message
  public :: ad_input, ad_inputs, ad_inputs_with_gradient, ad_backward, ad_backward_seeded, ad_adjoint, ad_adjoints
  public :: ad_label_begin, ad_label_end, ad_tape_origin, ad_branch_site, ad_tape_branches
  public :: refusal, bytes_in ! for the other modules

  ! A copy is the same tape. `handle` is C's pointer, for a program in both languages.
  type, bind(c) :: ad_tape
    type(c_ptr) :: handle = c_null_ptr
  end type ad_tape

  ! One comparison that had a tie or came near one. `place` is what addr2line takes.
  type :: ad_branch_site
    character(:), allocatable :: place
    integer(int64) :: decisions = 0, taken = 0, ties = 0, near_ties = 0
    real(real64) :: nearest = 0
  end type ad_branch_site

  type, bind(c) :: c_options
    integer(c_size_t) :: size = 0
    integer(c_int) :: threads = 0
    logical(c_bool) :: check_borrowed = .false., trace_origins = .false.
    type(c_ptr) :: executor = c_null_ptr
    integer(c_size_t) :: memory_limit = 0
    integer(c_int) :: device = 0
    type(c_ptr) :: stream = c_null_ptr
    logical(c_bool) :: accept_ties = .false., report_branches = .false.
    real(c_double) :: branch_margin = 0
  end type c_options

  type, bind(c) :: c_branch_site
    type(c_ptr) :: file
    integer(c_int) :: line
    integer(c_int64_t) :: decisions, taken, ties, near_ties
    real(c_double) :: nearest
  end type c_branch_site

  interface ad_input
    !@ each KIND1 in plain_types
    procedure input_KIND1
    !@ end
  end interface ad_input

  interface
    type(c_ptr) function c_create(options) bind(c, name="ad_tape_create")
      import
      type(c_options), intent(in) :: options
    end function c_create

    !@ each ACTION in tape_actions
    subroutine c_ACTION(tape) bind(c, name="ad_tape_ACTION")
      import
      type(c_ptr), value :: tape
    end subroutine c_ACTION

    !@ end
    !@ each SIZE in tape_sizes
    integer(c_size_t) function c_SIZE(tape) bind(c, name="ad_tape_SIZE")
      import
      type(c_ptr), value :: tape
    end function c_SIZE

    !@ end
    type(c_ptr) function c_message(tape) bind(c, name="ad_tape_message")
      import
      type(c_ptr), value :: tape
    end function c_message

    type(c_ptr) function c_origin(tape) bind(c, name="ad_tape_origin")
      import
      type(c_ptr), value :: tape
    end function c_origin

    type(c_ptr) function c_branch(tape, row) bind(c, name="ad_tape_branch")
      import
      type(c_ptr), value :: tape
      integer(c_int64_t), value :: row
    end function c_branch

    type(ad_real) function c_input(tape, number) bind(c, name="ad_input")
      import
      type(c_ptr), value :: tape
      real(c_double), value :: number
    end function c_input

    integer(c_int) function c_inputs(tape, values, x) bind(c, name="ad_fortran_inputs")
      import
      type(c_ptr), value :: tape
      real(c_double), intent(in) :: values(..)
      type(ad_real), intent(inout) :: x(..)
    end function c_inputs

    ! Sweeps write the gradient long after this call. As a pointer it is never a temporary copy, and
    ! the compiler insists on a target, which it knows may change. arrays.f90 says why it is bound to C.
    integer(c_int) function ad_inputs_with_gradient(tape, values, x, gradient) bind(c, name="ad_fortran_inputs_with_gradient")
      import
      type(ad_tape), intent(in) :: tape
      real(c_double), intent(in) :: values(..)
      type(ad_real), intent(inout) :: x(..)
      real(c_double), intent(in), pointer :: gradient(..)
    end function ad_inputs_with_gradient

    integer(c_int) function c_backward(tape, output) bind(c, name="ad_backward")
      import
      type(c_ptr), value :: tape
      type(ad_real), value :: output
    end function c_backward

    integer(c_int) function c_backward_seeded(tape, outputs, seeds) bind(c, name="ad_fortran_backward")
      import
      type(c_ptr), value :: tape
      type(ad_real), intent(in) :: outputs(..)
      real(c_double), intent(in) :: seeds(..)
    end function c_backward_seeded

    pure real(c_double) function c_adjoint(tape, x) bind(c, name="ad_adjoint")
      import
      type(c_ptr), value :: tape
      type(ad_real), value :: x
    end function c_adjoint

    integer(c_int) function c_adjoints(tape, x, adjoints) bind(c, name="ad_fortran_adjoints")
      import
      type(c_ptr), value :: tape
      type(ad_real), intent(in) :: x(..)
      real(c_double), intent(inout) :: adjoints(..)
    end function c_adjoints

    integer(c_int) function c_label_begin(tape, label) bind(c, name="ad_label_begin")
      import
      type(c_ptr), value :: tape
      character(kind=c_char), intent(in) :: label(*)
    end function c_label_begin

    integer(c_int) function c_label_end(tape) bind(c, name="ad_label_end")
      import
      type(c_ptr), value :: tape
    end function c_label_end

    ! It returns a struct that holds only the id of an error.
    integer(c_int64_t) function c_refuse(tape, status, cause) bind(c, name="ad_detail_refuse_array_v2")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: status
      character(kind=c_char), intent(in) :: cause(*)
    end function c_refuse
  end interface

contains

  type(ad_tape) function ad_tape_create(threads, executor, memory_limit, device, check_borrowed, trace_origins, &
    accept_ties, report_branches, branch_margin) result(tape)
    integer, intent(in), optional :: threads, device
    character(*), intent(in), optional :: executor
    class(*), intent(in), optional :: memory_limit
    logical, intent(in), optional :: check_borrowed, trace_origins, accept_ties, report_branches
    real(real64), intent(in), optional :: branch_margin
    type(c_options) :: options
    character(:, kind=c_char), allocatable, target :: name
    options%size = c_sizeof(options)
    if (present(threads)) options%threads = threads
    if (present(device)) options%device = device
    if (present(memory_limit)) options%memory_limit = bytes_in(memory_limit)
    if (present(check_borrowed)) options%check_borrowed = logical(check_borrowed, c_bool)
    if (present(trace_origins)) options%trace_origins = logical(trace_origins, c_bool)
    if (present(accept_ties)) options%accept_ties = logical(accept_ties, c_bool)
    if (present(report_branches)) options%report_branches = logical(report_branches, c_bool)
    if (present(branch_margin)) options%branch_margin = branch_margin
    if (present(executor)) then
      name = trim(executor)//c_null_char
      options%executor = c_loc(name)
    end if
    tape%handle = c_create(options)
  end function ad_tape_create

  ! A number of bytes, which may be an integer or a real such as 2e9. Anything else, or a negative
  ! number, is one byte, in which nothing fits.
  integer(c_size_t) function bytes_in(number) result(bytes)
    class(*), intent(in) :: number
    real(real64), parameter :: most = 2.0_real64**62
    select type (number)
    type is (integer(int32))
      bytes = number
    type is (integer(int64))
      bytes = number
    type is (real(real32))
      bytes = ceiling(min(real(number, real64), most), c_size_t)
    type is (real(real64))
      bytes = ceiling(min(number, most), c_size_t)
    class default
      bytes = -1
    end select
    if (bytes < 0) bytes = 1
  end function bytes_in

  subroutine ad_tape_destroy(tape)
    type(ad_tape), intent(inout) :: tape
    call c_destroy(tape%handle)
    tape%handle = c_null_ptr
  end subroutine ad_tape_destroy

  subroutine ad_tape_reset(tape)
    type(ad_tape), intent(in) :: tape
    call c_reset(tape%handle)
  end subroutine ad_tape_reset

  !@ each SIZE in tape_sizes
  integer(int64) function ad_tape_SIZE(tape) result(bytes)
    type(ad_tape), intent(in) :: tape
    bytes = c_SIZE(tape%handle)
  end function ad_tape_SIZE

  !@ end
  function ad_tape_message(tape) result(text)
    type(ad_tape), intent(in) :: tape
    character(:), allocatable :: text
    call text_at(c_message(tape%handle), text)
  end function ad_tape_message

  !@ each KIND1 TYPE1 in plain_types
  impure elemental type(ad_real) function input_KIND1(tape, number) result(x)
    type(ad_tape), intent(in) :: tape
    type(TYPE1), intent(in) :: number
    x = c_input(tape%handle, real(number, c_double))
  end function input_KIND1

  !@ end
  integer function ad_inputs(tape, values, x) result(status)
    type(ad_tape), intent(in) :: tape
    real(real64), intent(in) :: values(..)
    type(ad_real), intent(inout) :: x(..)
    status = c_inputs(tape%handle, values, x)
  end function ad_inputs

  integer function ad_backward(tape, output) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: output
    status = c_backward(tape%handle, output)
  end function ad_backward

  integer function ad_backward_seeded(tape, outputs, seeds) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: outputs(..)
    real(real64), intent(in) :: seeds(..)
    status = c_backward_seeded(tape%handle, outputs, seeds)
  end function ad_backward_seeded

  elemental real(real64) function ad_adjoint(tape, x)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: x
    ad_adjoint = c_adjoint(tape%handle, x)
  end function ad_adjoint

  integer function ad_adjoints(tape, x, adjoints) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: x(..)
    real(real64), intent(inout) :: adjoints(..)
    status = c_adjoints(tape%handle, x, adjoints)
  end function ad_adjoints

  integer function ad_label_begin(tape, label) result(status)
    type(ad_tape), intent(in) :: tape
    character(*), intent(in) :: label
    status = c_label_begin(tape%handle, trim(label)//c_null_char)
  end function ad_label_begin

  integer function ad_label_end(tape) result(status)
    type(ad_tape), intent(in) :: tape
    status = c_label_end(tape%handle)
  end function ad_label_end

  ! Where the last sweep's NaN or infinity was born, in words, or else nothing.
  function ad_tape_origin(tape) result(text)
    type(ad_tape), intent(in) :: tape
    character(:), allocatable :: text
    type(c_ptr) :: origin
    type(c_ptr), pointer :: message ! the struct's first field
    text = ""
    origin = c_origin(tape%handle)
    if (.not. c_associated(origin)) return
    call c_f_pointer(origin, message)
    call text_at(message, text)
  end function ad_tape_origin

  function ad_tape_branches(tape) result(sites)
    type(ad_tape), intent(in) :: tape
    type(ad_branch_site), allocatable :: sites(:)
    type(c_branch_site), pointer :: site
    integer(c_int64_t) :: rows, row
    character(12) :: line
    rows = 0
    do while (c_associated(c_branch(tape%handle, rows)))
      rows = rows + 1
    end do
    allocate (sites(rows))
    do row = 1, rows
      call c_f_pointer(c_branch(tape%handle, row - 1), site)
      sites(row) = ad_branch_site(null(), site%decisions, site%taken, site%ties, site%near_ties, site%nearest)
      call text_at(site%file, sites(row)%place)
      write (line, "(':', i0)") site%line
      if (site%line > 0) sites(row)%place = sites(row)%place//trim(line)
    end do
  end function ad_tape_branches

  ! Notes a cause on the tape, and returns the id of an error.
  integer(c_int64_t) function refusal(tape, status, cause)
    type(ad_tape), intent(in) :: tape
    integer, intent(in) :: status
    character(*), intent(in) :: cause
    refusal = c_refuse(tape%handle, status, cause//c_null_char)
  end function refusal

end module adfold_tapes
