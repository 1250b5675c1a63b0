// A Kokkos model's largest stable time step, and its derivative by the depth of each cell: first
// with the model's own loop, and then as a kernel on Views of double.
#include <adfold/kokkos.hpp>
#include <iostream>

using Real = adfold::real;  // was double
using Host = Kokkos::DefaultHostExecutionSpace;

constexpr int cells = 1000, deepest = 500;

Real wave_speed(Real depth) { return 0.5 + Kokkos::sqrt(9.81 * depth); }

// The model's code, as it was.
Real time_step(const Kokkos::View<Real *, Host> &depth) {
  Real fastest;
  Kokkos::parallel_reduce(
      Kokkos::RangePolicy<Host>(0, cells),
      KOKKOS_LAMBDA(int i, Real &speed) { speed = max(wave_speed(depth(i)), speed); },
      Kokkos::Max<Real>(fastest));
  return 50 / fastest;
}

bool report(const char *form, const adfold::tape &tape, Real dt, const double *gradient) {
  if (tape.backward(dt) != AD_OK) {
    std::cerr << tape.message() << '\n';
    return false;
  }
  std::cout << form << ": dt = " << dt << ", d dt / d depth(" << deepest
            << ") = " << gradient[deepest] << '\n';
  return true;
}

int main(int argc, char **argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::View<double *, Host> values("depth", cells), gradient("gradient", cells);
  for (int i = 0; i < cells; i++) values(i) = 10 - 0.01 * std::abs(i - deepest);

  adfold::tape tape;
  const Kokkos::View<Real *, Host> depth("inputs", cells);
  ad_inputs_with_gradient(tape, cells, values.data(), depth.data(), gradient.data());
  if (!report("scalar", tape, time_step(depth), gradient.data())) return 1;

  // These Views could be on a GPU.
  tape.reset();
  const ad_index i = ad_range(tape, 0, cells);
  const Real speed = wave_speed(adfold::at(adfold::borrow(tape, values, gradient), i));
  return report("kernel", tape, 50 / adfold::fold(AD_MAX, speed, i), gradient.data()) ? 0 : 1;
}
