// What the tests of branches share.
#ifndef ADFOLD_TESTS_BRANCHES_SUPPORT_HPP
#define ADFOLD_TESTS_BRANCHES_SUPPORT_HPP

// These tests have many short formulas, and time none of them.
#ifndef AD_NO_INLINE
#define AD_NO_INLINE
#endif

#include <functional>
#include <string>

#include "branches/spelling.h"
#include "support/gradient.hpp"

using Real = adfold::real;
using Reals = std::vector<Real>;

inline bool Has(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

inline std::string Place(const char *file, int line) { return file + (":" + std::to_string(line)); }

// An ad_function whose data is a Model.
using Model = std::function<Real(ad_tape *, const Reals &)>;
inline ad_real CallModel(ad_tape *tape, int64_t n, const ad_real *x, void *model) {
  return (*static_cast<Model *>(model))(tape, Reals(x, x + n));
}

#endif
