// A model that is written once and computed twice: as kernels, and by plain loops in the scalar
// form on another tape. Their values, tangents and gradients must agree.
#ifndef ADFOLD_TESTS_KERNEL_TWIN_HPP
#define ADFOLD_TESTS_KERNEL_TWIN_HPP

#include <adfold/adfold.h>

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "support/tape.hpp"

namespace twin {

enum class Mode { kPlain, kForward, kReverse };
inline constexpr Mode kModes[] = {Mode::kPlain, Mode::kForward, Mode::kReverse};

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Where = std::array<int64_t, 64>;  // the value of each range, by its number

// `ranges` has a bit for each range that something depends on, and `at` is its scalar form.
struct Index {
  Index(int64_t constant = 0);
  Index(int constant) : Index(int64_t{constant}) {}
  ad_index index;
  uint64_t ranges = 0;
  std::shared_ptr<std::function<int64_t(Where &)>> at;
  int number = -1;  // of a range
};

struct Real {
  Real(double number = 0);
  ad_real node;
  uint64_t ranges = 0;
  std::shared_ptr<std::function<ad_real(Where &)>> at;
};

using Indices = std::vector<Index>;
using Reals = std::vector<Real>;

struct Array {
  Real operator[](const Index &i) const { return At({i}); }
  Real At(const Indices &indices) const;
  ad_array handle;
  Integers extents;
  std::shared_ptr<std::vector<ad_real>> elements;
};

struct Map {
  Index operator[](const Index &i) const { return At({i}); }
  Index At(const Indices &indices) const;
  ad_array handle;
  Integers extents;
  std::shared_ptr<Integers> elements;
};

Index operator+(const Index &i, const Index &j);
Index operator-(const Index &i, const Index &j);
Index operator*(const Index &i, const Index &j);
Index operator/(const Index &i, int64_t divisor);
Index operator%(const Index &i, int64_t period);
Index Lesser(const Index &i, const Index &j);
Index Greater(const Index &i, const Index &j);
Index Choose(const Real &condition, const Index &i, const Index &j);
Index Floor(const Real &x);
Real Value(const Index &i);

Real Apply(ad_unary f, const Real &x);
Real Apply(ad_binary f, const Real &x, const Real &y);
Real operator+(const Real &x, const Real &y);
Real operator-(const Real &x, const Real &y);
Real operator*(const Real &x, const Real &y);
Real operator/(const Real &x, const Real &y);
Real operator<(const Real &x, const Real &y);
Real Sin(const Real &x);
Real Select(const Real &condition, const Real &x, const Real &y);
Real Inside(const Index &i, int64_t extent);

// A store, or a fold if it has no array.
struct Item {
  const ad_reducer *reducer;
  Real value;
  Array *array = nullptr;
  Indices place = {};
};

class Twin {
 public:
  Twin(Mode mode, const char *executor, int threads = 0);

  // Inputs are in the twin's mode. Unless they are given, their values lie in [0.5, 1.5).
  Real Parameter(double value);
  Array Input(const Integers &extents, Numbers values = {});
  Array Borrowed(const Integers &extents, const Integers &strides = {});
  Array Strided(const Integers &extents, const Integers &strides);
  Array Constant(const Integers &extents);
  Array Filled(const Integers &extents, double value);
  Array Pack(const Integers &extents, const Reals &scalars);
  static Reals Unpack(const Array &array);
  static Array Copy(const Array &array);
  Map IndexMap(const Integers &values, Integers extents = {}, bool wide = false);
  Map RandomMap(int64_t count, int64_t limit);

  Index Range(int64_t end) { return Between(0, end); }
  Index Between(const Index &begin, const Index &end);

  Real Fold(const ad_reducer *reducer, const Real &term, const Indices &ranges);
  Real Sum(const Real &term, const Indices &ranges) { return Fold(AD_SUM, term, ranges); }
  Reals FoldWide(const ad_reducer *reducer, const Reals &terms, const Indices &ranges);
  Reals Locate(const ad_reducer *reducer, const Reals &terms, const Indices &ranges);
  Array Tabulate(const Real &value, const Indices &ranges);
  Reals Run(const std::vector<Item> &items);  // gives the folds
  Reals Recur(const Index &range, ad_direction direction, const Reals &initial,
              const std::function<Reals(const Reals &)> &step);

  // Makes these results of the model.
  void Keep(const Real &result);
  void Keep(const Reals &results);
  void Keep(const Array &array) { Keep(Unpack(array)); }

  // Compares the two forms, and returns every number that the kernels gave.
  Numbers Finish();

  ad_tape *tape() const { return kernels_; }
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

 private:
  // An input's buffers, which have the user's strides, and its scalars.
  struct Source {
    Numbers values, tangents, gradient;
    Integers offsets;
    std::vector<ad_real> scalars;
  };
  using Reduction = std::function<std::vector<ad_real>(const std::vector<ad_real> &terms)>;

  double Uniform() { return 0.5 + static_cast<double>(random_() >> 11) * 0x1p-53; }
  ad_real Scalar(ad_tape *tape, double value, double tangent) const;
  Array MakeInput(const Integers &extents, const Integers &strides, Numbers values, bool borrows);
  Indices RangesIn(uint64_t ranges) const;
  void Walk(Indices ranges, Where &where, const std::function<void()> &visit) const;
  Reals Reduce(const std::vector<ad_real> &nodes, const Reals &terms, const Indices &ranges,
               const Reduction &reduction) const;
  void StoreScalars(const std::vector<Item> &items) const;
  void CompareGradients(Numbers &all);

  Mode mode_;
  Tape kernels_, scalars_;
  std::mt19937_64 random_{1};
  std::vector<std::array<Index, 3>> ranges_;  // each with its bounds
  std::deque<Source> sources_;
  std::vector<ad_real> parameters_[2], results_[2];  // of the kernels, and of the scalar form
};

using Model = std::function<void(Twin &)>;

// Runs a model in all three modes, and returns every number that the kernels gave.
Numbers Compare(const char *executor, const Model &model, int threads = 0);

bool SameBits(const Numbers &a, const Numbers &b);

}  // namespace twin

#endif
