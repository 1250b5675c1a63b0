// Runs a program in many ways, and holds each to the oracle's bounds.
#ifndef ADFOLD_TESTS_RANDOM_JUDGE_HPP
#define ADFOLD_TESTS_RANDOM_JUDGE_HPP

#include "random/machine.hpp"
#include "random/oracle.hpp"

namespace random_programs {

// How many numbers met each verdict.
struct Verdicts {
  int64_t counts[Bound::kUnpromised + 1] = {};
  int64_t nonzero = 0;  // of those that were compared
  int64_t tight = 0;    // of those, with a tolerance below 1e-12 of their size
  // Each list of numbers weighs the same here, or a few huge programs would decide.
  double shares_skipped = 0;
  int64_t lists = 0;

  int64_t Compared() const { return counts[Bound::kWithin] + counts[Bound::kNonFinite]; }
  double MeanShareSkipped() const { return shares_skipped / static_cast<double>(lists); }
};

struct Tally {
  int64_t programs = 0, runs = 0, same_bits = 0;
  Verdicts values, tangents, adjoints, differences;

  std::string Table() const;
};

struct Trial {
  enum Kind {
    kAgainstOracle,
    kSameBits,   // and the same again on one thread, interpreted if it was compiled for the CPU
    kDifference  // of two plain runs, against the tangents
  };
  Way way;
  Kind kind = kAgainstOracle;
};

// The ways in which a seed's program is run. `compiler` is an executor, or null for all the rest.
std::vector<Trial> TrialsOf(const Program &program, uint64_t seed, const char *compiler);

// What is wrong, or "".
std::string Judge(const Program &program, const Expected &expected, const Trial &trial,
                  Tally &tally);

// Tries a seed. If it fails, tells how, with a reduced program.
std::string TrySeed(uint64_t seed, Style style, const char *compiler, Tally &tally,
                    double seconds_to_reduce);

}  // namespace random_programs

#endif
