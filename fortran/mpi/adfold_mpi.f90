! Differentiable MPI, as mpi.h has it, for the communicators of mpi_f08. A buffer is an ad_real of any
! rank, or else an ad_mpi_buffer for a kernel's array.
module adfold_mpi
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_int64_t, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use mpi_f08, only: MPI_Comm
  use adfold_scalar, only: ad_real, ad_reducer, AD_ERROR_SHAPE, number_of
  use adfold_tapes, only: ad_tape, refusal
  use adfold_arrays, only: ad_array, c_array, handle_of, lower_bounds_of, MAX_RANK, tape_of
  use adfold_indices, only: ad_index, c_index, index_list, ranges_of
  implicit none
  private
  public :: ad_mpi_attach, ad_mpi_backward, ad_mpi_backward_sum, ad_mpi_agree, ad_mpi_buffer, ad_mpi_array
  public :: ad_mpi_region, ad_mpi_fold, ad_mpi_allreduce_loc, ad_mpi_request, ad_mpi_wait

  ! It has room for C's struct.
  type, bind(c) :: ad_mpi_buffer
    integer(c_int64_t), private :: room(32) = 0
  end type ad_mpi_buffer

  type, bind(c) :: ad_mpi_request
    integer(c_int64_t), private :: id = 0
    type(c_ptr), private :: section = c_null_ptr
  end type ad_mpi_request

  type, bind(c) :: c_location
    integer(c_int) :: rank = -1
    integer(c_int64_t) :: index = -1
  end type c_location

  !@ each CALL in mpi_calls_of_1
  public :: ad_mpi_CALL
  interface ad_mpi_CALL
    procedure CALL_scalars, CALL_buffer
  end interface ad_mpi_CALL
  !@ end

  !@ each CALL in mpi_calls_of_2
  public :: ad_mpi_CALL
  interface ad_mpi_CALL
    procedure CALL_scalars_scalars, CALL_scalars_buffer, CALL_buffer_scalars, CALL_buffer_buffer
  end interface ad_mpi_CALL
  !@ end

  interface ad_mpi_wait
    procedure wait_one, wait_all
  end interface ad_mpi_wait

  interface
    integer(c_int) function c_attach(tape, comm) bind(c, name="ad_fortran_mpi_attach")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm
    end function c_attach

    !@ each SWEEP in mpi_sweeps
    integer(c_int) function c_SWEEP(tape, output) bind(c, name="ad_mpi_SWEEP")
      import
      type(c_ptr), value :: tape
      type(ad_real), value :: output
    end function c_SWEEP

    !@ end
    integer(c_int) function c_agree(tape, status) bind(c, name="ad_mpi_agree")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: status
    end function c_agree

    subroutine c_region(array, rank, first, last, region) bind(c, name="ad_fortran_mpi_region")
      import
      type(c_array), value :: array
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: first(rank), last(rank)
      type(ad_mpi_buffer), intent(inout) :: region
    end subroutine c_region

    integer(c_int) function c_reduce(tape, comm, reducer, terms, results, root) bind(c, name="ad_fortran_mpi_reduce")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, reducer
      type(*), intent(in) :: terms(..)
      type(*) :: results(..)
      integer(c_int), intent(in), optional :: root
    end function c_reduce

    type(ad_real) function c_fold_buffer(tape, comm, reducer, terms) bind(c, name="ad_fortran_mpi_fold_buffer")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, reducer
      type(*), intent(in) :: terms(..)
    end function c_fold_buffer

    type(ad_real) function c_fold(tape, comm, reducer, term, count, ranges) bind(c, name="ad_fortran_mpi_fold")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, reducer, count
      type(ad_real), value :: term
      type(c_index), intent(in) :: ranges(count)
    end function c_fold

    integer(c_int) function c_locate(tape, comm, reducer, width, candidate, index, winner, location) &
      bind(c, name="ad_fortran_mpi_locate")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, reducer, width
      type(ad_real), intent(in) :: candidate(width)
      integer(c_int64_t), value :: index
      type(ad_real), intent(inout) :: winner(width)
      type(c_location), intent(inout) :: location
    end function c_locate

    integer(c_int) function c_broadcast(tape, comm, values, root) bind(c, name="ad_fortran_mpi_broadcast")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, root
      type(*) :: values(..)
    end function c_broadcast

    integer(c_int) function c_move(tape, comm, gathers, from, to, counts, ranks, root) bind(c, name="ad_fortran_mpi_move")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, root
      logical(c_bool), value :: gathers
      type(*), intent(in) :: from(..)
      type(*) :: to(..)
      integer(c_int64_t), value :: ranks
      integer(c_int64_t), intent(in), optional :: counts(ranks)
    end function c_move

    integer(c_int) function c_send(tape, comm, sent, to, tag, request) bind(c, name="ad_fortran_mpi_send")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, to, tag
      type(*), intent(in) :: sent(..)
      type(ad_mpi_request), intent(inout), optional :: request
    end function c_send

    integer(c_int) function c_recv(tape, comm, received, from, tag, request) bind(c, name="ad_fortran_mpi_recv")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, from, tag
      type(*), target :: received(..)
      type(ad_mpi_request), intent(inout), optional :: request
    end function c_recv

    ! The wait writes the scalars. A procedure in Fortran might be given a temporary copy of them.
    integer(c_int) function irecv_scalars(tape, comm, buffer, from, tag, request) bind(c, name="ad_fortran_mpi_irecv")
      import
      type(ad_tape), intent(in) :: tape
      type(MPI_Comm), intent(in) :: comm
      type(ad_real), intent(inout), target, asynchronous :: buffer(..)
      integer(c_int), value :: from, tag
      type(ad_mpi_request), intent(out) :: request
    end function irecv_scalars

    integer(c_int) function c_sendrecv(tape, comm, sent, to, received, from, tag) bind(c, name="ad_fortran_mpi_sendrecv")
      import
      type(c_ptr), value :: tape
      integer(c_int), value :: comm, to, from, tag
      type(*), intent(in) :: sent(..)
      type(*) :: received(..)
    end function c_sendrecv

    integer(c_int) function c_wait(tape, count, requests) bind(c, name="ad_fortran_mpi_wait")
      import
      type(c_ptr), value :: tape
      integer(c_int64_t), value :: count
      type(ad_mpi_request), intent(inout) :: requests(count)
    end function c_wait
  end interface

contains

  integer function ad_mpi_attach(tape, comm) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    status = c_attach(tape%handle, comm%MPI_VAL)
  end function ad_mpi_attach

  !@ each SWEEP in mpi_sweeps
  integer function ad_mpi_SWEEP(tape, output) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: output
    status = c_SWEEP(tape%handle, output)
  end function ad_mpi_SWEEP

  !@ end
  integer function ad_mpi_agree(tape, status) result(agreed)
    type(ad_tape), intent(in) :: tape
    integer, intent(in) :: status
    agreed = c_agree(tape%handle, status)
  end function ad_mpi_agree

  type(ad_mpi_buffer) function ad_mpi_array(array) result(buffer)
    type(ad_array), intent(in) :: array
    call c_region(handle_of(array), 0, region=buffer)
  end function ad_mpi_array

  ! The section from the subscripts `first` to `last`.
  type(ad_mpi_buffer) function ad_mpi_region(array, first, last) result(buffer)
    type(ad_array), intent(in) :: array
    integer, intent(in) :: first(:), last(:)
    integer(int64) :: lower(MAX_RANK)
    lower = lower_bounds_of(array)
    if (size(first) == size(last) .and. size(first) <= MAX_RANK) then
      call c_region(handle_of(array), size(first), first - lower(:size(first)), last - lower(:size(first)), buffer)
    else
      call c_region(c_array(refusal(tape_of(array), AD_ERROR_SHAPE, &
        "ad_mpi_region: `first` and `last` must each have one subscript for each dimension")), 0, region=buffer)
    end if
  end function ad_mpi_region

  type(ad_real) function ad_mpi_fold(tape, comm, reducer, term, i1, i2, i3, i4, i5, i6) result(z)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: term
    type(ad_index), intent(in), optional :: i1, i2, i3, i4, i5, i6
    type(index_list) :: list
    list = ranges_of(i1, i2, i3, i4, i5, i6)
    z = c_fold(tape%handle, comm%MPI_VAL, number_of(reducer), term, list%count, list%at)
  end function ad_mpi_fold

  ! The candidate whose first element is the largest or smallest of all ranks'. As with maxloc, the
  ! index 0 stands for none, and `rank` is then -1.
  function ad_mpi_allreduce_loc(tape, comm, reducer, candidate, index, rank, place) result(winner)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: candidate(:)
    integer, intent(in) :: index
    integer, intent(out), optional :: rank, place
    type(ad_real), allocatable :: winner(:)
    type(c_location) :: location
    integer :: status ! the winner carries it
    allocate (winner(size(candidate)))
    status = c_locate(tape%handle, comm%MPI_VAL, number_of(reducer), size(candidate), candidate, index - 1_c_int64_t, &
      winner, location)
    if (present(rank)) rank = location%rank
    if (present(place)) place = int(location%index + 1)
  end function ad_mpi_allreduce_loc

  ! A destination has no intent, since an ad_mpi_buffer may be a function's result.
  !@ each KIND1 TYPE1 in mpi_buffers
  type(ad_real) function fold_buffer_KIND1(tape, comm, reducer, terms) result(z)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_reducer), intent(in) :: reducer
    type(TYPE1), intent(in) :: terms(..)
    z = c_fold_buffer(tape%handle, comm%MPI_VAL, number_of(reducer), terms)
  end function fold_buffer_KIND1

  integer function broadcast_KIND1(tape, comm, buffer, root) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1) :: buffer(..)
    integer, intent(in) :: root
    status = c_broadcast(tape%handle, comm%MPI_VAL, buffer, root)
  end function broadcast_KIND1

  integer function send_KIND1(tape, comm, buffer, to, tag) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1), intent(in) :: buffer(..)
    integer, intent(in) :: to, tag
    status = c_send(tape%handle, comm%MPI_VAL, buffer, to, tag)
  end function send_KIND1

  integer function isend_KIND1(tape, comm, buffer, to, tag, request) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1), intent(in) :: buffer(..)
    integer, intent(in) :: to, tag
    type(ad_mpi_request), intent(out) :: request
    status = c_send(tape%handle, comm%MPI_VAL, buffer, to, tag, request)
  end function isend_KIND1

  integer function recv_KIND1(tape, comm, buffer, from, tag) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1) :: buffer(..)
    integer, intent(in) :: from, tag
    status = c_recv(tape%handle, comm%MPI_VAL, buffer, from, tag)
  end function recv_KIND1

  !@ each KIND2 TYPE2 in mpi_buffers
  integer function allreduce_KIND1_KIND2(tape, comm, reducer, terms, results) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_reducer), intent(in) :: reducer
    type(TYPE1) :: terms(..) ! which may be the results too
    type(TYPE2) :: results(..)
    status = c_reduce(tape%handle, comm%MPI_VAL, number_of(reducer), terms, results)
  end function allreduce_KIND1_KIND2

  integer function reduce_KIND1_KIND2(tape, comm, reducer, terms, results, root) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_reducer), intent(in) :: reducer
    type(TYPE1) :: terms(..)
    type(TYPE2) :: results(..)
    integer, intent(in) :: root
    status = c_reduce(tape%handle, comm%MPI_VAL, number_of(reducer), terms, results, root)
  end function reduce_KIND1_KIND2

  integer function gather_KIND1_KIND2(tape, comm, part, whole, root, counts) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1) :: part(..)
    type(TYPE2) :: whole(..)
    integer, intent(in) :: root
    integer, intent(in), optional :: counts(:)
    status = move(tape, comm, .true._c_bool, part, whole, root, counts)
  end function gather_KIND1_KIND2

  integer function scatter_KIND1_KIND2(tape, comm, whole, part, root, counts) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1) :: whole(..)
    type(TYPE2) :: part(..)
    integer, intent(in) :: root
    integer, intent(in), optional :: counts(:)
    status = move(tape, comm, .false._c_bool, whole, part, root, counts)
  end function scatter_KIND1_KIND2

  integer function sendrecv_KIND1_KIND2(tape, comm, sent, to, received, from, tag) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(TYPE1) :: sent(..)
    type(TYPE2) :: received(..)
    integer, intent(in) :: to, from, tag
    status = c_sendrecv(tape%handle, comm%MPI_VAL, sent, to, received, from, tag)
  end function sendrecv_KIND1_KIND2

  !@ end
  !@ end
  integer function move(tape, comm, gathers, from, to, root, counts) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    logical(c_bool), intent(in) :: gathers
    type(*) :: from(..), to(..)
    integer, intent(in) :: root
    integer, intent(in), optional :: counts(:)
    if (present(counts)) then
      status = c_move(tape%handle, comm%MPI_VAL, gathers, from, to, int(counts, c_int64_t), &
        size(counts, kind=c_int64_t), root)
    else
      status = c_move(tape%handle, comm%MPI_VAL, gathers, from, to, ranks=0_c_int64_t, root=root)
    end if
  end function move

  integer function irecv_buffer(tape, comm, buffer, from, tag, request) result(status)
    type(ad_tape), intent(in) :: tape
    type(MPI_Comm), intent(in) :: comm
    type(ad_mpi_buffer) :: buffer
    integer, intent(in) :: from, tag
    type(ad_mpi_request), intent(out) :: request
    status = c_recv(tape%handle, comm%MPI_VAL, buffer, from, tag, request)
  end function irecv_buffer

  integer function wait_all(tape, requests) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_mpi_request), intent(inout) :: requests(:)
    status = c_wait(tape%handle, size(requests, kind=c_int64_t), requests)
  end function wait_all

  integer function wait_one(tape, request) result(status)
    type(ad_tape), intent(in) :: tape
    type(ad_mpi_request), intent(inout) :: request
    type(ad_mpi_request) :: requests(1)
    requests = request
    status = wait_all(tape, requests)
    request = requests(1)
  end function wait_one

end module adfold_mpi
