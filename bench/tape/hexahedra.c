/* The long body of hexahedra.hpp in C, with the same operations in the same order. */
#include <adfold/adfold.h>

#include "mesh.h"

typedef ad_real point[3];

static inline ad_real dot(const point a, const point b) {
  return ad_add(ad_add(ad_mul(a[0], b[0]), ad_mul(a[1], b[1])), ad_mul(a[2], b[2]));
}

static inline ad_real add_squares(ad_real sum, const point a) {
  return ad_add(ad_add(ad_add(sum, ad_mul(a[0], a[0])), ad_mul(a[1], a[1])), ad_mul(a[2], a[2]));
}

static inline void cross(const point a, const point b, point product) {
  product[0] = ad_sub(ad_mul(a[1], b[2]), ad_mul(a[2], b[1]));
  product[1] = ad_sub(ad_mul(a[2], b[0]), ad_mul(a[0], b[2]));
  product[2] = ad_sub(ad_mul(a[0], b[1]), ad_mul(a[1], b[0]));
}

static inline ad_real sum_of_4(ad_real a, ad_real b, ad_real c, ad_real d) {
  return ad_add(ad_add(ad_add(a, b), c), d);
}

static ad_real corner_energy(point p[8], int corner) {
  point a, b, c, normal;
  for (int k = 0; k < 3; k++) {
    a[k] = ad_sub(p[corner | 1][k], p[corner & 6][k]);
    b[k] = ad_sub(p[corner | 2][k], p[corner & 5][k]);
    c[k] = ad_sub(p[corner | 4][k], p[corner & 3][k]);
  }
  cross(b, c, normal);
  ad_real volume = dot(a, normal), stretch = add_squares(add_squares(dot(a, a), b), c);
  ad_real shear = ad_add(ad_mul(dot(a, b), dot(b, c)), dot(a, c));
  return ad_add(ad_add(ad_mul(0.5, ad_sub(stretch, 3)), ad_mul(ad_mul(0.25, shear), shear)),
                ad_mul(ad_mul(2, ad_sub(volume, 1)), ad_sub(volume, 1)));
}

static ad_real face_energy(point p[8], const point centre, const int face[4]) {
  const ad_real *q = p[face[0]], *r = p[face[1]], *s = p[face[2]], *t = p[face[3]];
  point u, v, normal, twist, height;
  for (int k = 0; k < 3; k++) {
    u[k] = ad_mul(0.5, ad_sub(ad_sub(ad_add(r[k], s[k]), q[k]), t[k]));
    v[k] = ad_mul(0.5, ad_sub(ad_sub(ad_add(s[k], t[k]), q[k]), r[k]));
    twist[k] = ad_sub(ad_add(ad_sub(q[k], r[k]), s[k]), t[k]);
    height[k] = ad_sub(sum_of_4(q[k], r[k], s[k], t[k]), centre[k]);
  }
  cross(u, v, normal);
  ad_real area = ad_sqrt(dot(normal, normal));
  ad_real warp = dot(normal, twist), pyramid = dot(normal, height);
  return ad_add(ad_add(ad_mul(0.1, area), ad_div(ad_mul(warp, warp), area)),
                ad_mul(ad_mul(0.01, pyramid), pyramid));
}

static ad_real element_energy(const int32_t nodes[8], const ad_real *positions) {
  point p[8], centre;
  ad_real energy = ad_constant(0.0);
  for (int corner = 0; corner < 8; corner++)
    for (int k = 0; k < 3; k++) p[corner][k] = positions[3 * (int64_t)nodes[corner] + k];
  for (int k = 0; k < 3; k++) {
    ad_real sum = ad_add(sum_of_4(p[0][k], p[1][k], p[2][k], p[3][k]), p[4][k]);
    centre[k] = ad_mul(0.5, sum_of_4(sum, p[5][k], p[6][k], p[7][k]));
  }
  for (int corner = 0; corner < 8; corner++) energy = ad_add(energy, corner_energy(p, corner));
  for (int face = 0; face < 6; face++)
    energy = ad_add(energy, face_energy(p, centre, hex_faces[face]));
  for (int mode = 0; mode < 4; mode++)
    for (int k = 0; k < 3; k++) {
      const int *m = hex_modes[mode];
      ad_real amplitude = sum_of_4(p[m[0]][k], p[m[1]][k], p[m[2]][k], p[m[3]][k]);
      for (int corner = 4; corner < 8; corner++) amplitude = ad_sub(amplitude, p[m[corner]][k]);
      energy = ad_add(energy, ad_mul(ad_mul(0.05, amplitude), amplitude));
    }
  return energy;
}

ad_real hex_energy_in_c(const hex_mesh *mesh, const ad_real *positions) {
  ad_real sum = ad_constant(0.0);
  for (int64_t e = 0; e < mesh->elements; e++)
    sum = ad_add(sum, element_energy(mesh->corners[e], positions));
  return sum;
}
