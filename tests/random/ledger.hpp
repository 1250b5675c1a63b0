// The oracle's numbers. Each has a bound on how far a right implementation may be from it, in any
// order of addition and with any good libm, and the same for its partials. It shares no code with
// the library.
#ifndef ADFOLD_TESTS_RANDOM_LEDGER_HPP
#define ADFOLD_TESTS_RANDOM_LEDGER_HPP

#include <cfloat>
#include <cmath>

#include "random/program.hpp"

namespace random_programs {

// The step of the central difference, along the tangents.
inline constexpr double kStep = 0x1p-24;

struct Edge {
  int from;
  double partial, error;
};

// A derivative: a sum, over the paths with no zero partial, of products of partials.
struct PathSum {
  double value = 0;
  double size = 0;  // the sum of the products' magnitudes
  double error = 0;
  int paths = 0;  // up to a limit; one that may be zero counts twice

  void Add(const PathSum &from, const Edge &edge);
};

struct Entry {
  double value = 0;
  double error = 0;       // 0 if every form has these very bits, and infinite if it is undecided
  uint64_t identity = 0;  // two entries that share it are equal in any one run, whatever the error
  PathSum tangent = {};
  double noise = 0;        // the rounding that a difference of two runs sees
  bool moves = false;      // with the inputs
  bool is_kinked = false;  // within the step of the difference
  int edge_count = 0;
  Edge edges[3] = {};
};

// Numbers are places in its list of entries.
class Ledger {
 public:
  using Number = int;

  const Entry &operator[](int number) const { return entries_[number]; }
  int size() const { return Count(entries_); }
  int Constant(double value);
  int Input(double value, double tangent);
  int Apply(const Operation &operation, const std::array<int, 3> &x, int serial = -1);
  double Decide(int x);

  // If `prefixes` is not null, it gets the reduction of the elements before each one.
  void Reduce(const Reducer &reducer, const std::vector<int> &terms, int *result,
              int *prefixes = nullptr);
  void Locate(const Reducer &reducer, int width, const std::vector<int> &terms, int *winner);

  // The same expression may round otherwise in another statement, which has another form.
  void NextStatement() { statement_++; }

  // The adjoint of every entry.
  std::vector<PathSum> Sweep(const std::vector<int> &outputs, const Numbers &seeds) const;

  bool joins_in_turns = false;  // as stores do, so that a NaN adjoint may meet a weight of 0
  bool is_undecided = false;    // an index depends on rounding
  bool index_is_kinked = false;

 private:
  class Accumulator;

  int Add(Entry entry);
  int Undecided(const std::vector<int> &operands);
  int Select(const std::array<int, 3> &x);
  int Kinked(int x, bool is_kinked);

  std::vector<Entry> entries_;
  uint64_t statement_ = 0;
  bool reassociates_ = false;  // the operations stand for others, in another order
};

// How far a value may go within a few steps of the difference.
inline double Reach(const Entry &x) { return x.moves ? 8 * kStep * (1 + x.tangent.size) : 0; }

}  // namespace random_programs

#endif
