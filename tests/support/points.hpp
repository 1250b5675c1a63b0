// Points across the whole range of doubles, at which to try an operation.
#ifndef ADFOLD_TESTS_SUPPORT_POINTS_HPP
#define ADFOLD_TESTS_SUPPORT_POINTS_HPP

#include <array>
#include <cfloat>
#include <cmath>
#include <random>
#include <vector>

using Point = std::array<double, 3>;  // operands past an operation's last are 0

// Where formulas change, or break: subnormals, tails, and the neighbours of edges and poles.
inline std::vector<double> Landmarks(int operands) {
  std::vector<double> sizes = {0, 1e-300, 0.75, 1, 3, 1e300, INFINITY};
  if (operands <= 2)
    sizes.insert(sizes.end(),
                 {DBL_TRUE_MIN, 7e-320, DBL_MIN, 1e-160, 1e-101, 1e-12, 0.5, 1 - 0x1p-53,
                  1 + 0x1p-52, 2, 1030, 1075, 0x1p53, 1e101, 1e160, DBL_MAX});
  if (operands == 1)
    sizes.insert(sizes.end(), {1e-308,
                               1e-154,
                               1e-17,
                               1e-8,
                               1 - 1e-9,
                               1 + 1e-9,
                               1.5707963267948966,
                               3 + 1e-11,
                               3.1415926535897931,
                               6,
                               11.9,
                               20,
                               26.5,
                               37,
                               160.5,
                               170.1,
                               171.2,
                               172 + 1e-9,
                               175 + 1e-12,
                               354,
                               708,
                               709.7,
                               710.4,
                               1021.2,
                               1023.9,
                               1e15 + 0.25,
                               1e22,
                               1e153,
                               2e305,
                               4e307});
  std::vector<double> numbers = {NAN};
  for (double size : sizes) numbers.insert(numbers.end(), {size, -size});
  return numbers;
}

// Every combination of landmarks, and then seeded random points of every magnitude.
inline std::vector<Point> Points(int operands, int random_points = 300) {
  const std::vector<double> marks = Landmarks(operands), none = {0};
  std::vector<Point> points;
  for (double x : marks)
    for (double y : operands > 1 ? marks : none)
      for (double w : operands > 2 ? marks : none) points.push_back({x, y, w});

  std::mt19937_64 bits(operands);
  auto random = [&] { return static_cast<double>(bits() >> 11) * 0x1p-52 - 1; };
  for (int k = 0; k < random_points; k++) {
    Point point = {};
    for (int operand = 0; operand < operands; operand++) {
      const double decades[] = {1, 3, 20, 308};
      double size = std::pow(10, decades[bits() % 4] * random());
      point[operand] = std::copysign(size, random());
    }
    points.push_back(point);
  }
  return points;
}

#endif
