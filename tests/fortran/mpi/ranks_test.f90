! The module adfold_mpi, on three ranks.
module ranks_test
  use mpi_f08, only: MPI_Comm_rank, world => MPI_COMM_WORLD, MPI_PROC_NULL
  use adfold_mpi
  use adfold
  use harness
  implicit none
  private
  public :: register_ranks

contains

  subroutine register_ranks()
    call test("FortranRanks", "HalosThatAreRowsCrossRanks", halos_that_are_rows_cross_ranks)
    call test("FortranRanks", "CollectivesTakeScalarsAndSections", collectives_take_scalars_and_sections)
    call test("FortranRanks", "RegionsOfArraysHaveTheirOwnBounds", regions_of_arrays_have_their_own_bounds)
    call test("FortranRanks", "AnArrayOfUnknownSizeStopsEveryRank", an_array_of_unknown_size_stops_every_rank)
    call test("FortranRanks", "AComponentOfStructuresIsReceivedLater", &
      a_component_of_structures_is_received_later)
  end subroutine register_ranks

  subroutine begin(tape, me)
    type(ad_tape), intent(out) :: tape
    integer, intent(out) :: me
    call MPI_Comm_rank(world, me)
    tape = ad_tape_create(executor="simd")
    call expect(ad_mpi_attach(tape, world), AD_OK)
  end subroutine begin

  subroutine broadcast_unsized(tape, x)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(inout) :: x(*)
    call expect(ad_mpi_broadcast(tape, world, x, 0), AD_ERROR_SHAPE)
  end subroutine broadcast_unsized

  subroutine halos_that_are_rows_cross_ranks() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2, 3)
    type(ad_real), target :: u(0:3, 3)
    type(ad_mpi_request) :: requests(2)
    integer :: me, k
    call begin(tape, me)
    x = ad_input(tape, reshape([(10*me + k, k=1, 6)], [2, 3]))
    u(1:2, :) = x
    call expect(ad_mpi_sendrecv(tape, world, u(2, :), modulo(me + 1, 3), u(0, :), modulo(me - 1, 3), 0), AD_OK)
    call expect(ad_mpi_irecv(tape, world, u(3, :), merge(me + 1, MPI_PROC_NULL, me < 2), 1, requests(1)), AD_OK)
    call expect(ad_mpi_isend(tape, world, u(1, :), merge(me - 1, MPI_PROC_NULL, me > 0), 1, requests(2)), AD_OK)
    if (me == 2) u(3, :) = -1
    call expect(ad_mpi_wait(tape, requests), AD_OK)
    call expect(nint(ad_value([u(0, :), u(3, :)])), [10*modulo(me - 1, 3) + [2, 4, 6], merge(10*me + [11, 13, 15], -1, me < 2)])
    call expect(ad_mpi_backward_sum(tape, (me + 1)*sum(u(0, :)) + 100*sum(u(3, :))), AD_OK)
    call expect(nint([ad_adjoint(tape, x)]), [([merge(100, 0, me > 0), modulo(me + 1, 3) + 1], k=1, 3)])
    call ad_tape_destroy(tape)
  end subroutine halos_that_are_rows_cross_ranks

  subroutine collectives_take_scalars_and_sections() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2), total, tops(2, 2), whole(3), shared, winner(2), mine(1)
    integer :: me, rank, place
    call begin(tape, me)
    x = ad_input(tape, [me + 1, -me])
    total = x(1)
    call expect(ad_mpi_allreduce(tape, world, AD_PROD, total, total), AD_OK)
    call expect(ad_mpi_reduce(tape, world, AD_MAX, x, tops(1, :), root=1), AD_OK)
    if (me == 1) call expect(ad_value(tops(1, :)), [3.0_dp, 0.0_dp])
    call expect(ad_mpi_gather(tape, world, x(:me), whole(3:1:-1), root=0, counts=[0, 1, 2]), AD_OK)
    if (me == 0) call expect(ad_value(whole), [-2.0_dp, 3.0_dp, 2.0_dp])
    call expect(ad_mpi_scatter(tape, world, whole, mine, root=0), AD_OK)
    shared = mine(1)
    call expect(ad_mpi_broadcast(tape, world, shared, root=2), AD_OK)
    winner = ad_mpi_allreduce_loc(tape, world, AD_MAX, x, merge(0, 5 + me, me == 2), rank, place)
    call expect([nint(ad_value([total, shared, winner])), rank, place], [6, 2, 2, -1, 1, 6])
    call expect(ad_mpi_backward(tape, total + 10*shared + 100*ad_mpi_fold_buffer(tape, world, AD_MIN, x)), AD_OK)
    call expect(nint(ad_adjoint(tape, x)), [6/(me + 1) + merge(10, 0, me == 1), merge(100, 0, me == 2)])
    call ad_tape_destroy(tape)
  end subroutine collectives_take_scalars_and_sections

  subroutine regions_of_arrays_have_their_own_bounds() bind(c, name="")
    type(ad_tape) :: tape
    real(dp), target :: u(0:2, 2), gradient(0:2, 2)
    type(ad_array) :: field
    type(ad_index) :: j
    type(ad_real) :: total
    integer :: me
    call begin(tape, me)
    u = me
    field = ad_array_input(tape, u, gradient, lower=lbound(u))
    if (me == 0) call expect(ad_mpi_send(tape, world, ad_mpi_region(field, [2, 1], [2, 2]), 2, 0), AD_OK)
    if (me == 2) call expect(ad_mpi_recv(tape, world, ad_mpi_region(field, [0, 1], [0, 2]), 0, 0), AD_OK)
    j = ad_range(tape, 1, 2)
    total = ad_mpi_fold(tape, world, AD_SUM, ad_index_value(j)*ad_at(field, 0, j), j)
    call expect(ad_value([total, ad_mpi_fold_buffer(tape, world, AD_SUM, ad_mpi_array(field))]), [3.0_dp, 14.0_dp])
    call expect(ad_mpi_backward(tape, total), AD_OK)
    call expect(nint([gradient(0, :), gradient(1, :), gradient(2, :)]), [merge([1, 2], 0, me < 2), 0, 0, merge([1, 2], 0, me == 0)])
    call ad_tape_destroy(tape)
  end subroutine regions_of_arrays_have_their_own_bounds

  subroutine an_array_of_unknown_size_stops_every_rank() bind(c, name="")
    type(ad_tape) :: tape
    type(ad_real) :: x(2)
    integer :: me
    call begin(tape, me)
    call broadcast_unsized(tape, x)
    call expect(ad_mpi_agree(tape, AD_OK), AD_ERROR_SHAPE)
    call expect_text(ad_tape_message(tape), "no known size")
    call ad_tape_destroy(tape)
  end subroutine an_array_of_unknown_size_stops_every_rank

  subroutine a_component_of_structures_is_received_later() bind(c, name="")
    type :: cell
      real(dp) :: depth
      type(ad_real) :: u
    end type cell
    type(cell), asynchronous :: cells(3, 2)
    type(ad_tape) :: tape
    type(ad_mpi_request) :: request
    integer :: me
    call begin(tape, me)
    cells%depth = 7
    call expect(ad_mpi_irecv(tape, world, cells(1:3:2, :)%u, modulo(me - 1, 3), 0, request), AD_OK)
    call expect(ad_mpi_send(tape, world, ad_constant([1, 2, 3, 4]), modulo(me + 1, 3), 0), AD_OK)
    call expect(ad_mpi_wait(tape, request), AD_OK)
    call expect(nint([ad_value(cells%u), sum(cells%depth)]), [1, 0, 2, 3, 0, 4, 42])
    call ad_tape_destroy(tape)
  end subroutine a_component_of_structures_is_received_later

end module ranks_test
