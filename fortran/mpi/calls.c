/* The calls of mpi.h for mpi/adfold_mpi.f90: a communicator is its Fortran handle, and a buffer is
 * a descriptor, either of scalars with any rank and strides or of one ad_mpi_buffer. */
#include <adfold/detail/refusal.h>
#include <adfold/mpi.h>
#include <stdlib.h>
#include <string.h>

#include "fortran/c/descriptors.h"

/* A receive into a section lands in a copy, which the wait puts back. */
typedef struct {
  CFI_CDESC_T(CFI_MAX_RANK) array;
  adf_dense copy;
} landing;

typedef struct {
  ad_mpi_request request;
  landing *section;
} request;

typedef const CFI_cdesc_t *buffer;

/* A null `root` makes an allreduce, and a null `first` takes the whole array. */
AD_API ad_status ad_fortran_mpi_attach(ad_tape *tape, MPI_Fint comm);
AD_API void ad_fortran_mpi_region(ad_array array, int rank, const int64_t *first,
                                  const int64_t *last, ad_mpi_buffer *region);
AD_API ad_status ad_fortran_mpi_reduce(ad_tape *tape, MPI_Fint comm, int reducer, buffer terms,
                                       buffer results, const int *root);
AD_API ad_real ad_fortran_mpi_fold_buffer(ad_tape *tape, MPI_Fint comm, int reducer, buffer terms);
AD_API ad_real ad_fortran_mpi_fold(ad_tape *tape, MPI_Fint comm, int reducer, ad_real term,
                                   int count, const ad_index *ranges);
AD_API ad_status ad_fortran_mpi_locate(ad_tape *tape, MPI_Fint comm, int reducer, int width,
                                       const ad_real *candidate, int64_t index, ad_real *winner,
                                       ad_mpi_loc *where);
AD_API ad_status ad_fortran_mpi_broadcast(ad_tape *tape, MPI_Fint comm, buffer values, int root);
AD_API ad_status ad_fortran_mpi_move(ad_tape *tape, MPI_Fint comm, bool gathers, buffer from,
                                     buffer to, const int64_t *counts, int64_t ranks, int root);
AD_API ad_status ad_fortran_mpi_send(ad_tape *tape, MPI_Fint comm, buffer sent, int to, int tag,
                                     request *pending);
AD_API ad_status ad_fortran_mpi_recv(ad_tape *tape, MPI_Fint comm, buffer received, int from,
                                     int tag, request *pending);
AD_API ad_status ad_fortran_mpi_irecv(ad_tape *const *tape, const MPI_Fint *comm, buffer received,
                                      int from, int tag, request *pending);
AD_API ad_status ad_fortran_mpi_sendrecv(ad_tape *tape, MPI_Fint comm, buffer sent, int to,
                                         buffer received, int from, int tag);
AD_API ad_status ad_fortran_mpi_wait(ad_tape *tape, int64_t count, request *requests);

/* mpi/adfold_mpi.f90 keeps room for an ad_mpi_buffer, whose size tells it from a scalar. */
enum { BUFFER_ROOM = 256 };
_Static_assert(sizeof(ad_mpi_buffer) <= BUFFER_ROOM, "Fortran's ad_mpi_buffer is too small");

typedef struct {
  ad_mpi_buffer buffer;
  adf_dense scalars;
} opened;

/* The library stops every rank for an array that carries an error, and names its cause. */
static opened refused(ad_tape *tape, ad_status status, const char *cause) {
  return (opened){.buffer = ad_mpi_array(ad_detail_refuse_array_v2(tape, status, cause))};
}

static opened open_buffer(ad_tape *tape, buffer given) {
  if (given->elem_len == BUFFER_ROOM)
    return given->rank == 0 ? (opened){.buffer = *(ad_mpi_buffer *)given->base_addr}
                            : refused(tape, AD_ERROR_SHAPE,
                                      "a call takes one ad_mpi_buffer, not an array of them");
  if (adf_may_be_assumed_size(given)) return refused(tape, AD_ERROR_SHAPE, ADF_ASSUMED_SIZE);
  const adf_dense scalars = ad_fortran_gather(given);
  if (!scalars.elements) return refused(tape, AD_ERROR_MEMORY, ADF_NO_COPY);
  return (opened){(ad_mpi_scalars)(scalars.count, scalars.elements), scalars};
}

static void close_source(const opened *source) { ad_fortran_release(source->scalars); }

static void close_destination(const opened *destination) {
  ad_fortran_scatter(destination->scalars);
  ad_fortran_release(destination->scalars);
}

ad_status ad_fortran_mpi_attach(ad_tape *tape, MPI_Fint comm) {
  return ad_mpi_attach(tape, MPI_Comm_f2c(comm));
}

void ad_fortran_mpi_region(ad_array array, int rank, const int64_t *first, const int64_t *last,
                           ad_mpi_buffer *region) {
  ad_box box = {.rank = rank};
  for (int d = 0; first && d < rank && d < AD_MAX_RANK; d++) {
    box.begin[d] = first[rank - 1 - d];
    box.end[d] = last[rank - 1 - d] + 1;
  }
  *region = first ? ad_mpi_region(array, box) : ad_mpi_array(array);
}

ad_status ad_fortran_mpi_reduce(ad_tape *tape, MPI_Fint comm, int reducer, buffer terms,
                                buffer results, const int *root) {
  const opened from = open_buffer(tape, terms), to = open_buffer(tape, results);
  const ad_reducer *join = ad_fortran_reducer(reducer);
  const ad_status status =
      root ? ad_mpi_reduce(tape, MPI_Comm_f2c(comm), join, from.buffer, to.buffer, *root)
           : ad_mpi_allreduce(tape, MPI_Comm_f2c(comm), join, from.buffer, to.buffer);
  close_source(&from);
  close_destination(&to);
  return status;
}

ad_real ad_fortran_mpi_fold_buffer(ad_tape *tape, MPI_Fint comm, int reducer, buffer terms) {
  const opened from = open_buffer(tape, terms);
  ad_real result = ad_constant(0.0);
  ad_mpi_fold_buffer(tape, MPI_Comm_f2c(comm), ad_fortran_reducer(reducer), from.buffer, &result);
  close_source(&from);
  return result;
}

ad_real ad_fortran_mpi_fold(ad_tape *tape, MPI_Fint comm, int reducer, ad_real term, int count,
                            const ad_index *ranges) {
  return ad_mpi_fold_n(tape, MPI_Comm_f2c(comm), ad_fortran_reducer(reducer), term, count, ranges);
}

ad_status ad_fortran_mpi_locate(ad_tape *tape, MPI_Fint comm, int reducer, int width,
                                const ad_real *candidate, int64_t index, ad_real *winner,
                                ad_mpi_loc *where) {
  return ad_mpi_allreduce_loc(tape, MPI_Comm_f2c(comm), ad_fortran_reducer(reducer), width,
                              candidate, index, winner, where);
}

ad_status ad_fortran_mpi_broadcast(ad_tape *tape, MPI_Fint comm, buffer values, int root) {
  const opened both = open_buffer(tape, values);
  const ad_status status = ad_mpi_broadcast(tape, MPI_Comm_f2c(comm), both.buffer, root);
  close_destination(&both);
  return status;
}

/* Only the root reads the counts, of which the caller has `ranks`. */
static bool lacks_counts(MPI_Comm comm, const int64_t *counts, int64_t ranks, int root) {
  int rank = 0, size = 0;
  if (!counts || comm == MPI_COMM_NULL) return false;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  return rank == root && ranks != size;
}

ad_status ad_fortran_mpi_move(ad_tape *tape, MPI_Fint comm, bool gathers, buffer from, buffer to,
                              const int64_t *counts, int64_t ranks, int root) {
  const bool is_short = lacks_counts(MPI_Comm_f2c(comm), counts, ranks, root);
  const opened source = is_short
                            ? refused(tape, AD_ERROR_SHAPE, "`counts` must have one for each rank")
                            : open_buffer(tape, from);
  const opened destination = open_buffer(tape, to);
  const ad_status status = (gathers ? ad_mpi_gather : ad_mpi_scatter)(
      tape, MPI_Comm_f2c(comm), source.buffer, destination.buffer, is_short ? NULL : counts, root);
  close_source(&source);
  close_destination(&destination);
  return status;
}

ad_status ad_fortran_mpi_send(ad_tape *tape, MPI_Fint comm, buffer sent, int to, int tag,
                              request *pending) {
  const opened source = open_buffer(tape, sent);
  if (pending) pending->section = NULL;
  const ad_status status =
      pending ? ad_mpi_isend(tape, MPI_Comm_f2c(comm), source.buffer, to, tag, &pending->request)
              : ad_mpi_send(tape, MPI_Comm_f2c(comm), source.buffer, to, tag);
  close_source(&source);
  return status;
}

static ad_status begin_receive(ad_tape *tape, MPI_Comm comm, opened destination, int from, int tag,
                               request *pending) {
  landing *section = destination.scalars.is_copy ? malloc(sizeof *section) : NULL;
  if (section) {
    buffer array = destination.scalars.array;
    memcpy(&section->array, array, sizeof *array + (size_t)array->rank * sizeof *array->dim);
    section->copy = destination.scalars;
    section->copy.array = (buffer)&section->array;
  } else if (destination.scalars.is_copy) {
    close_source(&destination);
    destination = refused(tape, AD_ERROR_MEMORY, ADF_NO_COPY);
  }
  pending->section = section;
  const ad_status status =
      ad_mpi_irecv(tape, comm, destination.buffer, from, tag, &pending->request);
  ad_fortran_scatter(destination.scalars); /* until the wait, they carry an error */
  return status;
}

ad_status ad_fortran_mpi_recv(ad_tape *tape, MPI_Fint comm, buffer received, int from, int tag,
                              request *pending) {
  const opened destination = open_buffer(tape, received);
  if (pending) return begin_receive(tape, MPI_Comm_f2c(comm), destination, from, tag, pending);
  const ad_status status = ad_mpi_recv(tape, MPI_Comm_f2c(comm), destination.buffer, from, tag);
  close_destination(&destination);
  return status;
}

ad_status ad_fortran_mpi_irecv(ad_tape *const *tape, const MPI_Fint *comm, buffer received,
                               int from, int tag, request *pending) {
  return ad_fortran_mpi_recv(*tape, *comm, received, from, tag, pending);
}

ad_status ad_fortran_mpi_sendrecv(ad_tape *tape, MPI_Fint comm, buffer sent, int to,
                                  buffer received, int from, int tag) {
  const opened source = open_buffer(tape, sent), destination = open_buffer(tape, received);
  const ad_status status =
      ad_mpi_sendrecv(tape, MPI_Comm_f2c(comm), source.buffer, to, destination.buffer, from, tag);
  close_source(&source);
  close_destination(&destination);
  return status;
}

ad_status ad_fortran_mpi_wait(ad_tape *tape, int64_t count, request *requests) {
  ad_status first = AD_OK;
  for (request *next = requests; next < requests + count; next++) {
    /* A receive from MPI_PROC_NULL has no request, and must not undo what was stored meanwhile. */
    const bool writes = next->request.id != 0;
    const ad_status status = ad_mpi_wait(tape, 1, &next->request);
    if (first == AD_OK) first = status;
    if (!next->section) continue;
    if (writes) ad_fortran_scatter(next->section->copy);
    ad_fortran_release(next->section->copy);
    free(next->section);
    next->section = NULL;
  }
  return first;
}
