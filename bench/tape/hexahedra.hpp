// A long body: the elastic energy of hexahedra, for any scalar type. An element takes about a
// thousand operations, mostly in expressions of 6 to 18 operands.
#ifndef ADFOLD_BENCH_TAPE_HEXAHEDRA_HPP
#define ADFOLD_BENCH_TAPE_HEXAHEDRA_HPP

#include <cmath>

#include "mesh.h"

namespace hexahedra {

// Stretch, shear and change of volume, from the three edges that meet at a corner.
template <class Real>
Real corner_energy(const Real (&p)[8][3], int corner) {
  Real a[3], b[3], c[3];
  for (int k = 0; k < 3; k++) {
    a[k] = p[corner | 1][k] - p[corner & 6][k];
    b[k] = p[corner | 2][k] - p[corner & 5][k];
    c[k] = p[corner | 4][k] - p[corner & 3][k];
  }
  const Real volume = a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
                      a[2] * (b[0] * c[1] - b[1] * c[0]);
  const Real stretch = a[0] * a[0] + a[1] * a[1] + a[2] * a[2] + b[0] * b[0] + b[1] * b[1] +
                       b[2] * b[2] + c[0] * c[0] + c[1] * c[1] + c[2] * c[2];
  const Real shear =
      (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) * (b[0] * c[0] + b[1] * c[1] + b[2] * c[2]) +
      (a[0] * c[0] + a[1] * c[1] + a[2] * c[2]);
  return 0.5 * (stretch - 3.0) + 0.25 * shear * shear + 2.0 * (volume - 1.0) * (volume - 1.0);
}

// A face's area and warp, and the volume of the pyramid from it to the centre.
template <class Real>
Real face_energy(const Real (&p)[8][3], const Real (&centre)[3], const int (&face)[4]) {
  using std::sqrt;
  const Real *q = p[face[0]], *r = p[face[1]], *s = p[face[2]], *t = p[face[3]];
  Real u[3], v[3], normal[3];
  for (int k = 0; k < 3; k++) {
    u[k] = 0.5 * (r[k] + s[k] - q[k] - t[k]);
    v[k] = 0.5 * (s[k] + t[k] - q[k] - r[k]);
  }
  normal[0] = u[1] * v[2] - u[2] * v[1];
  normal[1] = u[2] * v[0] - u[0] * v[2];
  normal[2] = u[0] * v[1] - u[1] * v[0];
  const Real area = sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
  const Real warp = normal[0] * (q[0] - r[0] + s[0] - t[0]) +
                    normal[1] * (q[1] - r[1] + s[1] - t[1]) +
                    normal[2] * (q[2] - r[2] + s[2] - t[2]);
  const Real pyramid = normal[0] * (q[0] + r[0] + s[0] + t[0] - centre[0]) +
                       normal[1] * (q[1] + r[1] + s[1] + t[1] - centre[1]) +
                       normal[2] * (q[2] + r[2] + s[2] + t[2] - centre[2]);
  return 0.1 * area + warp * warp / area + 0.01 * pyramid * pyramid;
}

template <class Real>
Real element_energy(const int32_t (&nodes)[8], const Real *positions) {
  Real p[8][3], centre[3], energy = 0.0;
  for (int corner = 0; corner < 8; corner++)
    for (int k = 0; k < 3; k++) p[corner][k] = positions[3 * int64_t{nodes[corner]} + k];
  for (int k = 0; k < 3; k++)
    centre[k] =
        0.5 * (p[0][k] + p[1][k] + p[2][k] + p[3][k] + p[4][k] + p[5][k] + p[6][k] + p[7][k]);
  for (int corner = 0; corner < 8; corner++) energy += corner_energy(p, corner);
  for (const auto &face : hex_faces) energy += face_energy(p, centre, face);
  for (const auto &m : hex_modes)
    for (int k = 0; k < 3; k++) {
      const Real amplitude = p[m[0]][k] + p[m[1]][k] + p[m[2]][k] + p[m[3]][k] - p[m[4]][k] -
                             p[m[5]][k] - p[m[6]][k] - p[m[7]][k];
      energy += 0.05 * amplitude * amplitude;
    }
  return energy;
}

template <class Real>
Real serial_energy(const hex_mesh &mesh, const Real *positions) {
  Real sum = 0.0;
  for (int64_t e = 0; e < mesh.elements; e++) sum += element_energy(mesh.corners[e], positions);
  return sum;
}

template <class Real>
Real threaded_energy(const hex_mesh &mesh, const Real *positions) {
  Real sum = 0.0;
#pragma omp parallel for reduction(+ : sum)
  for (int64_t e = 0; e < mesh.elements; e++) sum += element_energy(mesh.corners[e], positions);
  return sum;
}

}  // namespace hexahedra

#endif
