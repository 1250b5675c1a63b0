// What a program must give, by the rules of docs/edges.md.
#ifndef ADFOLD_TESTS_RANDOM_ORACLE_HPP
#define ADFOLD_TESTS_RANDOM_ORACLE_HPP

#include "random/program.hpp"

namespace random_programs {

struct Bound {
  enum Verdict {
    kWithin,     // the tolerance, which is 0 for infinities and NaN
    kNonFinite,  // one path leads here, through an infinite or NaN partial
    kLoose,      // it is compared, but so ill-conditioned that it counts as skipped
    kKink,       // rounding, or the step of the difference, decides at a kink, a jump or a pole
    kUnpromised  // paths through infinite or NaN partials meet, and may cancel
  };
  Verdict verdict;
  double value, tolerance;
  double size;  // the sum of the magnitudes of its paths
};

// Outputs are the elements of the written arrays, and then the cost. Inputs are the elements of the
// active arrays.
struct Expected {
  std::vector<Bound> values, tangents, differences;  // by output
  std::vector<Bound> adjoints;                       // by input
};

Expected Predict(const Program &program);

// The seed of each output.
Numbers SeedsOf(const Program &program);

}  // namespace random_programs

#endif
