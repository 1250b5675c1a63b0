// A user's program in C++. At (1, 3), max(sin x, 2 x y) is 6 and its gradient is (6, 2).
#include <adfold/adfold.hpp>
#include <cstdio>

int main() {
  adfold::tape tape;
  adfold::real x = tape.input(1), y = tape.input(3), f = max(sin(x), 2 * x * y);
  ad_status status = tape.backward(f);
  std::printf("%g %g %g\n", f.value(), tape.adjoint(x), tape.adjoint(y));
  return status != AD_OK;
}
