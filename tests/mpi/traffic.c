/* See traffic.h. */
#include "traffic.h"

#include <mpi.h>
#include <sched.h>

static traffic counted;
static int64_t copies, most_copies = INT64_MAX;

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

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request) {
  counted.collectives++;
  return PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
}

int MPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request) {
  counted.collectives++;
  return PMPI_Ibcast(buffer, count, datatype, root, comm, request);
}

/* The tests attach a thousand tapes. MPICH's own MPI_Comm_dup never yields, which takes minutes
 * when the ranks outnumber the cores. */
static int copy_and_yield(MPI_Comm comm, MPI_Comm *newcomm) {
  MPI_Request request;
  int is_done = 0, code = PMPI_Comm_idup(comm, newcomm, &request);
  while (!code && !(code = PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE)) && !is_done)
    sched_yield();
  return code;
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm) {
  if (copies >= most_copies) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
  }
  copies++;
  return copy_and_yield(comm, newcomm);
}

int MPI_Comm_free(MPI_Comm *comm) {
  copies--;
  return PMPI_Comm_free(comm);
}

int64_t copied_communicators(void) { return copies; }

void limit_communicators(int64_t most) { most_copies = most; }
