/* Counts what this rank asks MPI to send and to make, through MPI's profiling interface. */
#ifndef ADFOLD_TESTS_MPI_TRAFFIC_H
#define ADFOLD_TESTS_MPI_TRAFFIC_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t messages, bytes, collectives;
} traffic;

/* Gives the counts since the last call. */
traffic take_traffic(void);

/* The calls of MPI_Comm_dup less those of MPI_Comm_free. Tests use PMPI_Comm_free for their own. */
int64_t copied_communicators(void);

/* Makes MPI_Comm_dup fail at that count, as it does when an MPI has no communicators left. */
void limit_communicators(int64_t most);

#ifdef __cplusplus
}
#endif

#endif
