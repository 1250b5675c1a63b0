// The fixture and the data of the models.
#ifndef ADFOLD_TESTS_KERNEL_MODELS_MODELS_HPP
#define ADFOLD_TESTS_KERNEL_MODELS_MODELS_HPP

#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "kernel/executors.hpp"
#include "kernel/twin.hpp"
#include "support/reducer_cases.hpp"

namespace models {

using namespace twin;

class Models : public OnExecutor {
 protected:
  static void Check(const Model &model) { Compare(executor(), model); }

  static void AtSizes(const Integers &sizes, const std::function<void(Twin &, int64_t)> &model) {
    for (int64_t n : sizes) {
      SCOPED_TRACE("size " + std::to_string(n));
      if (!HasFailure()) Check([&](Twin &t) { model(t, n); });
    }
  }
};

// Either side of a group of 8, and of a block of 128.
inline const Integers kAwkward = {1, 2, 7, 9, 127, 128, 129, 261};
inline const Integers kFew = {1, 5, 67, 131};

// "The last that is not 0" depends on the order.
inline void JoinLatest(const ad_real *left, const ad_real *right, ad_real *result,
                       void * /*data*/) {
  *result = (ad_select)(*right, *right, *left);
}
inline constexpr double kZero = 0;
inline constexpr ad_reducer kLatest = {sizeof(ad_reducer), "Latest", 1,       &kZero,
                                       JoinLatest,         nullptr,  nullptr, nullptr};

inline std::vector<const ad_reducer *> NarrowReducers() {
  return reducer_cases::BuiltInAnd({&kLatest});
}

// An array of a reducer's samples, with the component for its last dimension.
inline Array Samples(Twin &t, const ad_reducer *reducer, Integers extents) {
  size_t count = std::accumulate(extents.begin(), extents.end(), size_t{1}, std::multiplies<>());
  extents.push_back(reducer->width);
  return t.Input(extents, reducer_cases::Samples(reducer, count));
}

inline Reals Components(const Array &samples, const Indices &place) {
  Reals terms;
  for (int64_t k = 0; k < samples.extents.back(); k++) {
    Indices indices = place;
    indices.emplace_back(k);
    terms.push_back(samples.At(indices));
  }
  return terms;
}

// Row offsets, with empty rows, and with one row of the given length.
inline Integers Offsets(Twin &t, int64_t rows, int64_t longest) {
  Integers offsets = {0};
  for (int64_t row = 0; row < rows; row++)
    offsets.push_back(offsets.back() + (row == rows / 3 ? longest : t.Below(5)));
  return offsets;
}

}  // namespace models

#endif
