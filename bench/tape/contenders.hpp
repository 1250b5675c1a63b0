// What the program times. Each contender computes a value, and perhaps its gradient, from plain
// arrays to plain arrays, and keeps its tape and its work arrays from one call to the next.
#ifndef ADFOLD_BENCH_TAPE_CONTENDERS_HPP
#define ADFOLD_BENCH_TAPE_CONTENDERS_HPP

#include <cstddef>
#include <functional>
#include <vector>

#include "mesh.h"

struct contender {
  const char *name;
  std::function<double(const double *x, double *gradient)> evaluate;
  std::function<size_t()> bytes;  // of the tape; may be empty
};

// The first of a list is its baseline.
using contenders = std::vector<contender>;

void add_hexahedra_values(contenders &list, const hex_mesh &mesh, size_t inputs);
void add_hexahedra(contenders &list, const hex_mesh &mesh, size_t inputs);
void add_product(contenders &list);
void add_density(contenders &list);

// A thread can have only one of these at a time, as it has one stack of Adept's.
void add_adept_hexahedra(contenders &list, const hex_mesh &mesh, size_t inputs);
void add_adept_product(contenders &list);
void add_adept_density(contenders &list);

#endif
