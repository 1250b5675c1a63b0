/* A mesh of hexahedra, and the tables of one element. A corner's number has a bit for each axis. */
#ifndef ADFOLD_BENCH_TAPE_MESH_H
#define ADFOLD_BENCH_TAPE_MESH_H

#include <adfold/real.h>

typedef struct {
  int64_t elements;
  const int32_t (*corners)[8]; /* nodes, each of which has three coordinates in a row */
} hex_mesh;

/* Each face's corners, in order around it. */
static const int hex_faces[6][4] = {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4},
                                    {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}};

/* The four hourglass modes: the corners that move one way, and then the others. */
static const int hex_modes[4][8] = {{0, 3, 4, 7, 1, 2, 5, 6},
                                    {0, 2, 5, 7, 1, 3, 4, 6},
                                    {0, 1, 6, 7, 2, 3, 4, 5},
                                    {0, 3, 5, 6, 1, 2, 4, 7}};

/* The energy of hexahedra.hpp, written in C. */
#ifdef __cplusplus
extern "C"
#endif
    ad_real
    hex_energy_in_c(const hex_mesh *mesh, const ad_real *positions);

#endif
