// Runs a program on the library, in one way.
#ifndef ADFOLD_TESTS_RANDOM_MACHINE_HPP
#define ADFOLD_TESTS_RANDOM_MACHINE_HPP

#include <memory>

#include "random/program.hpp"

namespace random_programs {

enum class Mode { kPlain, kForward, kReverse };

struct Way {
  Form form;
  Mode mode;
  const char *executor = "simd";
  int threads = 1;
  bool checkpoints = false;
  bool is_frugal = false;  // with about the least budget that serves, so that steps are replayed
  bool traces = false;
  bool rewrites = false;  // kernels are rewritten as if they were large
  double nudge = 0;       // moves the inputs by this many tangents
};

// In the order of the oracle's bounds.
struct Outcome {
  Numbers values, derivatives;
  ad_status status = AD_OK;
  std::string error;
};

Outcome Run(const Program &program, const Way &way);

// A program as a driver's function of its active arrays' elements. The way's mode must be plain.
class Subject {
 public:
  Subject(const Program &program, const Way &way) : program_(program), way_(way) {}
  ad_tape *tape() const;

  // `subject` is the driver's data. The sum has the program's seeds for its weights.
  static void Results(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                      void *subject);
  static ad_real WeightedSum(ad_tape *tape, int64_t n, const ad_real *x, void *subject);

 private:
  const Program &program_;
  Way way_;
  std::shared_ptr<void> machine_;  // of the last call, which sweeps replay
};

// The rest is what the forms share.

using Reals = std::vector<ad_real>;

// A program's arrays, each as scalars, as an ad_array, or both. They convert on demand.
class Memory {
 public:
  Memory(const Program &of, ad_tape *on, const std::vector<ad_array> &with_maps)
      : program(of),
        tape(on),
        maps(with_maps),
        scalars(program.arrays.size()),
        handles_(scalars.size()),
        has_scalars_(scalars.size()) {}

  bool HasScalars(int array) const { return has_scalars_[array]; }
  ad_shape Shape(int array) const;
  Reals &Unpacked(int array);
  ad_array Packed(int array);
  void Replace(int array, Reals elements);
  void Replace(int array, ad_array handle, bool releases_old = false);

  // Keeps the first failure.
  void Check(ad_status result) { status = status == AD_OK ? result : status; }

  const Program &program;
  ad_tape *const tape;
  const std::vector<ad_array> &maps;
  std::vector<Reals> scalars;  // of those that have been unpacked
  ad_status status = AD_OK;

 private:
  std::vector<ad_array> handles_;
  std::vector<bool> has_scalars_;
};

// In the scalar form, on the user's threads, or as the library's loops.
void RunOnScalars(Memory &memory, const Statement &statement, Form form, int threads);
void RunAsKernels(Memory &memory, const Statement &statement);

// Replaces the elements of a scan's terms with its results.
ad_status Scan(const Item &item, Reals &terms);

// Replaces a location's last terms with what the library gave as its place.
void AddPlace(const Item &item, const int64_t *where, Reals &winner);

}  // namespace random_programs

#endif
