// The ocean model's gradient by every initial thickness and by the drag, with checkpoints.
#define WITH_ADFOLD

#include <cstdio>

#include "model.hpp"

int main(int argc, char **argv) {  // NOLINT(bugprone-exception-escape)
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Setup setup;
  const Input<double **> gradient("gradient", NCells, NLevels);
  const adfold::tape tape;
  currentTape = tape;
  ad_tape_profile(tape, true);

  Ocean ocean(setup);
  ocean.thickness = adfold::view_of(tape, setup.thickness, gradient);
  const Real drag = ocean.drag = tape.input(ocean.drag.value());

  adfold::time_loop loop;
  loop.state(ocean.thickness, ocean.velocity, ocean.step).parameters(ocean.drag);
  loop.work(ocean.flux, ocean.surface).tape_pointer(currentTape);
  loop.run(tape, 4 << 20, [&](ad_step &step) {
    ocean.advance();
    step.done = ocean.step == NSteps;
  });
  const Real highest = ocean.highestWater();
  if (tape.backward(highest) != AD_OK) {
    std::fprintf(stderr, "%s\n", tape.message());
    return 1;
  }

  const auto slopes = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), gradient);
  std::printf("the highest water is %.6f m, with slope %.6f by the water at the gauge\n",
              highest.value(), slopes(Gauge, 0));
  std::printf("and %.6f by the drag\n\n%s", tape.adjoint(drag), ad_tape_profile_text(tape));
}
