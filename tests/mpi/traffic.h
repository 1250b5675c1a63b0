/* Counts what this rank asks MPI to send, through MPI's profiling interface. */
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

#ifdef __cplusplus
}
#endif

#endif
