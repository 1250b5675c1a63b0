/* The plan of a reduction over ranks, which keeps their order.
 *
 * In each round a rank meets one whose run of ranks borders on its own. They hold the same slice of
 * the elements. If that is long, each joins one half; else the lower rank joins it all, and the
 * upper one drops out. The results then spread through the same rounds backwards. So a rank moves
 * about four times a long buffer, however many ranks there are. */
#ifndef ADFOLD_MPI_ROUNDS_H
#define ADFOLD_MPI_ROUNDS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct adf_mpi_slice {
  int64_t begin, count; /* in values */
} adf_mpi_slice;

typedef struct adf_mpi_round {
  int peer;
  bool is_lower;
  bool keeps, gives; /* it receives and joins a slice, or sends one, which may be empty */
  adf_mpi_slice kept, given;
} adf_mpi_round;

typedef struct adf_mpi_rounds {
  int count;
  adf_mpi_round at[32];
  adf_mpi_slice result; /* the slice whose reduction ends on this rank */
} adf_mpi_rounds;

void adf_mpi_plan_rounds(adf_mpi_rounds *rounds, int rank, int size, int64_t elements, int width);

#endif
