// The special functions in kernels, against the rows that mpmath gave.
#include "kernel/executors.hpp"
#include "support/special_cases.hpp"

namespace {

using Numbers = std::vector<double>;

class SpecialFunctionsInKernels : public OnExecutor {};
ON_EVERY_EXECUTOR(SpecialFunctionsInKernels);

struct Row {
  const SpecialFunction *function;
  SpecialCase truth;
};

struct Results {
  Numbers values, partials;  // the latter has three for each row
};

// An integer order is part of a kernel, so only these are tried.
std::vector<int> OrdersOf(const SpecialFunction &f) {
  return f.has_whole_order ? std::vector<int>{0, 5} : std::vector<int>{0};
}

// One kernel holds them all, to save compiling. Each call takes its own rows, and 1/2 elsewhere.
Results Sweep(const char *executor, std::vector<Row> *rows) {
  Numbers operands;
  std::vector<std::pair<const SpecialFunction *, int>> calls;
  Numbers starts = {0};
  for (const SpecialFunction &f : SpecialFunctions())
    for (int order : OrdersOf(f)) {
      for (const SpecialCase &c : SpecialCases(f)) {
        if (f.has_whole_order && c.x[0] != order) continue;
        rows->push_back({&f, c});
        operands.insert(operands.end(), c.x, c.x + 3);
      }
      calls.emplace_back(&f, order);
      starts.push_back(static_cast<double>(rows->size()));
    }
  const auto count = static_cast<int64_t>(rows->size());
  Results results = {Numbers(count), operands};
  Tape tape(0, executor);
  const ad_array in =
      ad_array_input(tape, ad_shape(count, 3), operands.data(), results.partials.data());
  const ad_index i = ad_range(tape, 0, count);
  ad_real z = ad_constant(0);
  for (size_t k = 0; k < calls.size(); k++) {
    const ad_real is_its = ad_logical_and(ad_greater_equal(ad_index_value(i), starts[k]),
                                          ad_less(ad_index_value(i), starts[k + 1]));
    ad_real x[3];
    for (int n = 0; n < 3; n++) x[n] = ad_select(is_its, ad_at(in, i, n), 0.5);
    z = ad_select(is_its, calls[k].first->call(calls[k].second, x), z);
  }
  const ad_array out = ad_map(z, i);
  EXPECT_EQ(ad_array_values(out, results.values.data()), AD_OK) << tape.Message();
  EXPECT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(out, i), i)), AD_OK) << tape.Message();
  return results;
}

TEST_P(SpecialFunctionsInKernels, HaveTwelveDigitsInOneLargeKernel) {
  std::vector<Row> rows, same_rows;
  const Results results = Sweep(executor(), &rows);
  ASSERT_GT(rows.size(), 300U);
  for (size_t k = 0; k < rows.size(); k++) {
    const SpecialCase &c = rows[k].truth;
    SCOPED_TRACE(testing::Message()
                 << rows[k].function->name << " at " << c.x[0] << ", " << c.x[1]);
    EXPECT_TRUE(c.Accepts(results.values[k], c.value))
        << results.values[k] << " is not " << c.value;
    for (int by = 0; by < 3; by++)
      EXPECT_TRUE(c.Accepts(results.partials[3 * k + by], c.partials[by]))
          << results.partials[3 * k + by] << " is not " << c.partials[by] << " by operand " << by;
  }
  if (GetParam() != "jit") return;
  const Results interpreted = Sweep("simd", &same_rows);
  EXPECT_EQ(results.values, interpreted.values);
  EXPECT_EQ(results.partials, interpreted.partials);
}

}  // namespace
