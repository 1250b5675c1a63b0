! Checkpointed time loops, as checkpoint.h has them.
module adfold_checkpoints
  use, intrinsic :: iso_c_binding, only: c_bool, c_f_pointer, c_funloc, c_funptr, c_int, c_int64_t, c_loc, &
    c_null_funptr, c_null_ptr, c_ptr, c_size_t, c_sizeof
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use adfold_scalar, only: ad_real, AD_ERROR_CALLBACK, AD_OK
  use adfold_tapes, only: ad_tape, bytes_in, refusal
  use adfold_arrays, only: ad_array, array_from, c_array, handle_of, lower_bounds_of, MAX_RANK
  implicit none
  private
  public :: ad_step, ad_time_step, ad_checkpoint_loop

  ! What a step works on. It replaces `state`, `arrays` and `plain` with the next ones.
  type :: ad_step
    type(ad_tape) :: tape ! the loop's own
    integer(int64) :: number = 0 ! from 1
    logical :: is_replay = .false.
    type(ad_real), pointer, contiguous :: state(:) => null(), parameters(:) => null()
    type(ad_array), pointer, contiguous :: arrays(:) => null(), parameter_arrays(:) => null()
    real(real64), pointer, contiguous :: plain(:) => null()
    type(ad_real) :: cost
    logical :: done = .false.
    integer :: status = AD_OK ! any other ends the loop, or the sweep
  end type ad_step

  abstract interface
    subroutine ad_time_step(step)
      import
      type(ad_step), intent(inout) :: step
    end subroutine ad_time_step
  end interface

  ! The library destroys it, since sweeps run the step again.
  type :: callee
    procedure(ad_time_step), pointer, nopass :: step => null()
  end type callee

  ! The state is four buffers in this order, and the parameters are the first three.
  integer, parameter :: SCALARS = 1, HANDLES = 2, BOUNDS = 3, NUMBERS = 4
  integer, parameter :: WORD_BYTES = 8

  type, bind(c) :: c_buffer
    integer(c_int64_t) :: count = 0
    type(c_ptr) :: scalars = c_null_ptr, arrays = c_null_ptr, bytes = c_null_ptr
  end type c_buffer

  type, bind(c) :: c_step
    type(c_ptr) :: tape
    integer(c_int64_t) :: number
    logical(c_bool) :: is_replay
    type(c_ptr) :: state, parameters
    type(ad_real) :: cost
    logical(c_bool) :: done
  end type c_step

  type, bind(c) :: c_time_loop
    integer(c_size_t) :: size
    type(c_funptr) :: step
    integer(c_size_t) :: budget
    integer(c_int64_t) :: state_count
    type(c_ptr) :: state
    integer(c_int64_t) :: parameter_count
    type(c_ptr) :: parameters
    type(c_funptr) :: progress, destroy
  end type c_time_loop

  ! The memory behind a list of buffers.
  type :: contents
    type(ad_real), allocatable :: scalars(:)
    type(c_array), allocatable :: handles(:)
    integer(int64), allocatable :: bounds(:, :)
    real(real64), allocatable :: numbers(:)
  end type contents

  interface
    integer(c_int) function c_loop(tape, loop, cost, steps, data) bind(c, name="ad_checkpoint_loop")
      import
      type(c_ptr), value :: tape, data
      type(c_time_loop), intent(in) :: loop
      type(ad_real), intent(inout), optional :: cost
      integer(c_int64_t), intent(out) :: steps
    end function c_loop
  end interface

contains

  ! Leaves the last state in `state`, `arrays` and `plain`.
  integer function ad_checkpoint_loop(tape, step, budget, state, parameters, arrays, parameter_arrays, plain, cost, &
    steps) result(status)
    type(ad_tape), intent(in) :: tape
    procedure(ad_time_step) :: step
    class(*), intent(in) :: budget
    type(ad_real), intent(inout), optional :: state(:), cost
    type(ad_real), intent(in), optional :: parameters(:)
    type(ad_array), intent(inout), optional :: arrays(:)
    type(ad_array), intent(in), optional :: parameter_arrays(:)
    real(real64), intent(inout), optional :: plain(:)
    integer, intent(out), optional :: steps
    type(contents), target :: changing, fixed
    type(c_buffer), target :: state_buffers(NUMBERS), parameter_buffers(NUMBERS)
    type(c_time_loop) :: loop
    type(callee), pointer :: user
    integer(c_int64_t) :: count

    call fill(changing, state_buffers, state, arrays, plain)
    call fill(fixed, parameter_buffers, parameters, parameter_arrays)
    allocate (user)
    user%step => step
    loop = c_time_loop(c_sizeof(loop), c_funloc(call_step), bytes_in(budget), NUMBERS, c_loc(state_buffers), BOUNDS, &
      c_loc(parameter_buffers), c_null_funptr, c_funloc(destroy))
    status = c_loop(tape%handle, loop, cost, count, c_loc(user))

    if (present(state)) state = changing%scalars
    if (present(arrays)) call read_arrays(state_buffers, arrays)
    if (present(plain)) plain = changing%numbers
    if (present(steps)) steps = int(min(count, int(huge(steps), int64)))
  end function ad_checkpoint_loop

  subroutine fill(memory, buffers, values, arrays, plain)
    type(contents), intent(out), target :: memory
    type(c_buffer), intent(out) :: buffers(NUMBERS)
    type(ad_real), intent(in), optional :: values(:)
    type(ad_array), intent(in), optional :: arrays(:)
    real(real64), intent(in), optional :: plain(:)
    if (present(values)) then
      memory%scalars = values
      if (size(values) > 0) buffers(SCALARS) = c_buffer(size(values, kind=int64), scalars=c_loc(memory%scalars))
    end if
    if (present(plain)) then
      memory%numbers = plain
      if (size(plain) > 0) buffers(NUMBERS) = c_buffer(WORD_BYTES*size(plain, kind=int64), bytes=c_loc(memory%numbers))
    end if
    if (.not. present(arrays)) return
    if (size(arrays) == 0) return
    allocate (memory%handles(size(arrays)), memory%bounds(MAX_RANK, size(arrays)))
    buffers(HANDLES) = c_buffer(size(arrays), arrays=c_loc(memory%handles))
    buffers(BOUNDS) = c_buffer(WORD_BYTES*size(memory%bounds), bytes=c_loc(memory%bounds))
    call write_arrays(arrays, buffers)
  end subroutine fill

  ! An array's lower bounds travel beside its handle, as bytes.
  subroutine read_arrays(buffers, arrays)
    type(c_buffer), intent(in) :: buffers(:)
    type(ad_array), intent(out) :: arrays(:)
    type(c_array), pointer :: ids(:)
    integer(int64), pointer :: lower(:, :)
    integer :: k
    call c_f_pointer(buffers(HANDLES)%arrays, ids, [size(arrays)])
    call c_f_pointer(buffers(BOUNDS)%bytes, lower, [MAX_RANK, size(arrays)])
    do k = 1, size(arrays)
      arrays(k) = array_from(ids(k), lower(:, k))
    end do
  end subroutine read_arrays

  subroutine write_arrays(arrays, buffers)
    type(ad_array), intent(in) :: arrays(:)
    type(c_buffer), intent(in) :: buffers(:)
    type(c_array), pointer :: ids(:)
    integer(int64), pointer :: lower(:, :)
    integer :: k
    call c_f_pointer(buffers(HANDLES)%arrays, ids, [size(arrays)])
    call c_f_pointer(buffers(BOUNDS)%bytes, lower, [MAX_RANK, size(arrays)])
    do k = 1, size(arrays)
      ids(k) = handle_of(arrays(k))
      lower(:, k) = lower_bounds_of(arrays(k))
    end do
  end subroutine write_arrays

  ! No empty vector counts as associated with another.
  logical function points_elsewhere(step, before)
    type(ad_step), intent(in) :: step, before
    points_elsewhere = (size(before%state) > 0 .and. .not. associated(step%state, before%state)) &
      .or. (size(before%arrays) > 0 .and. .not. associated(step%arrays, before%arrays)) &
      .or. (size(before%plain) > 0 .and. .not. associated(step%plain, before%plain))
  end function points_elsewhere

  integer(c_int) function call_step(given, data) result(status) bind(c, name="")
    type(c_step), intent(inout) :: given
    type(c_ptr), value :: data
    type(callee), pointer :: user
    type(c_buffer), pointer :: state(:), parameters(:)
    type(ad_array), allocatable, target :: arrays(:), parameter_arrays(:)
    type(ad_real), target :: no_scalars(0)
    real(real64), target :: no_numbers(0)
    type(ad_step) :: step, before
    integer(c_int64_t) :: error

    call c_f_pointer(data, user)
    call c_f_pointer(given%state, state, [NUMBERS])
    call c_f_pointer(given%parameters, parameters, [BOUNDS])
    step%tape = ad_tape(given%tape)
    step%number = given%number + 1
    step%is_replay = given%is_replay
    step%state => no_scalars
    step%parameters => no_scalars
    step%plain => no_numbers
    associate (changing => state(SCALARS), fixed => parameters(SCALARS), plain => state(NUMBERS))
      if (changing%count > 0) call c_f_pointer(changing%scalars, step%state, [changing%count])
      if (fixed%count > 0) call c_f_pointer(fixed%scalars, step%parameters, [fixed%count])
      if (plain%count > 0) call c_f_pointer(plain%bytes, step%plain, [plain%count/WORD_BYTES])
    end associate
    allocate (arrays(state(HANDLES)%count), parameter_arrays(parameters(HANDLES)%count))
    call read_arrays(state, arrays)
    call read_arrays(parameters, parameter_arrays)
    step%arrays => arrays
    step%parameter_arrays => parameter_arrays

    before = step
    call user%step(step)
    if (step%status == AD_OK .and. points_elsewhere(step, before)) then
      step%status = AD_ERROR_CALLBACK
      error = refusal(before%tape, step%status, "a step must assign to step%state, step%arrays and step%plain, " &
        //"and not point them elsewhere: write = for =>")
    end if

    call write_arrays(arrays, state)
    given%cost = step%cost
    given%done = logical(step%done, c_bool)
    status = step%status
  end function call_step

  subroutine destroy(data) bind(c, name="")
    type(c_ptr), value :: data
    type(callee), pointer :: user
    call c_f_pointer(data, user)
    deallocate (user)
  end subroutine destroy

end module adfold_checkpoints
