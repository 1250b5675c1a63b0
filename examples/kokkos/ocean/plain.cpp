// The ocean model on double, with no adfold. A central difference gives one derivative.
#include <cstdio>

#include "model.hpp"

namespace {

double highestWater(double raised) {
  Ocean ocean{Setup(raised)};
  while (ocean.step < NSteps) ocean.advance();
  return ocean.highestWater();
}

}  // namespace

int main(int argc, char **argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::printf("the highest water is %.6f m, with slope %.6f by the water at the gauge\n",
              highestWater(0), (highestWater(1e-5) - highestWater(-1e-5)) / 2e-5);
}
