/* See traffic.h. These are all of MPI's functions with which the library sends. */
#include "traffic.h"

#include <mpi.h>

static traffic counted;

traffic take_traffic(void) {
  traffic taken = counted;
  counted = (traffic){0};
  return taken;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  int size;
  PMPI_Type_size(datatype, &size);
  counted.messages++;
  counted.bytes += (int64_t)count * size;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  counted.collectives++;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  counted.collectives++;
  return PMPI_Bcast(buffer, count, datatype, root, comm);
}
