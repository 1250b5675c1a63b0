// The special functions, and the rows that special_values.py took from mpmath for each.
#ifndef ADFOLD_TESTS_SUPPORT_SPECIAL_CASES_HPP
#define ADFOLD_TESTS_SUPPORT_SPECIAL_CASES_HPP

#include <adfold/adfold.h>

#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

// `order` is the first operand's number, for the functions that take it as an integer.
struct SpecialFunction {
  const char *name;
  int operands;
  ad_real (*call)(int order, const ad_real *x);
  bool has_whole_order;
};

inline const std::vector<SpecialFunction> &SpecialFunctions() {
  // clang-format off
#define SPECIAL_OPERANDS_1 x[0]
#define SPECIAL_OPERANDS_2 x[0], x[1]
#define SPECIAL_OPERANDS_3 x[0], x[1], x[2]
#define AD_DETAIL_VISIT(name, operands)                                                           \
  {#name, operands,                                                                               \
   [](int, const ad_real *x) { return ad_math_standard()->name(SPECIAL_OPERANDS_##operands); }, false},
#define OF_ORDER(name) \
  {#name, 2, [](int order, const ad_real *x) { return ad_##name(order, x[1]); }, true}
  static const std::vector<SpecialFunction> functions = {
      AD_DETAIL_PUBLIC_SPECIALS
      OF_ORDER(jn), OF_ORDER(yn), OF_ORDER(sph_bessel), OF_ORDER(sph_neumann)};
#undef OF_ORDER
#undef AD_DETAIL_VISIT
  // clang-format on
  return functions;
}

struct SpecialCase {
  double x[3], value, partials[3];
  double swing;  // near a zero, an error is measured against this

  // 12 digits where the truth is a normal number, and its rough size where it is not.
  bool Accepts(double actual, double truth) const {
    const double size = std::fmax(std::fabs(truth), swing);
    if (std::isinf(truth)) return actual == truth;
    return std::fabs(actual - truth) <= (size < DBL_MIN ? DBL_MIN : 1e-12 * size);
  }
};

// The variable ADFOLD_TEST_SPECIAL_VALUES may name a longer table.
inline std::vector<SpecialCase> SpecialCases(const SpecialFunction &f) {
  const char *other = std::getenv("ADFOLD_TEST_SPECIAL_VALUES");
  std::ifstream table(other ? other : TESTS_FOLDER "/support/special_values.txt");
  auto next = [&] {
    std::string word;
    table >> word;
    return std::strtod(word.c_str(), nullptr);
  };
  std::vector<SpecialCase> cases;
  std::string name, rest;
  for (int operands = 0; table >> name >> operands; std::getline(table, rest)) {
    if (name != f.name) continue;
    SpecialCase &row = cases.emplace_back();
    for (int k = 0; k < operands; k++) row.x[k] = next();
    row.value = next();
    for (int k = 0; k < operands; k++) row.partials[k] = next();
    row.swing = next();
  }
  return cases;
}

#endif
