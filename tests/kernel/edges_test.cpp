// Kernels against mathematics: the rules at edges, high-precision partials, and worked examples.
#include <cfenv>
#include <cmath>

#include "kernel/executors.hpp"
#include "support/edge_cases.hpp"
#include "support/reducer_cases.hpp"
#include "support/reference.hpp"

namespace {

using Numbers = std::vector<double>;

class Edges : public OnExecutor {};
class Examples : public OnExecutor {};
ON_INTERPRETERS(Edges);
ON_EVERY_EXECUTOR(Examples);

// What a function of several operands gives at each of many points, in one kernel.
struct Columns {
  Numbers values;
  std::vector<Numbers> partials;  // by operand
};

using Function = std::function<ad_real(const ad_real *)>;

Columns InReverse(const char *executor, const Function &f, const std::vector<Numbers> &operands) {
  Tape tape(0, executor);
  size_t count = operands[0].size();
  Columns columns = {Numbers(count), operands};
  ad_index i = ad_range(tape, 0, static_cast<int64_t>(count));
  std::vector<ad_real> x, y(count);
  for (size_t k = 0; k < operands.size(); k++)
    x.push_back(ad_at(
        ad_array_input(tape, ad_shape(count), operands[k].data(), columns.partials[k].data()), i));
  ad_array result = ad_map(f(x.data()), i);
  ad_array_values(result, columns.values.data());
  ad_array_unpack(result, y.data());
  EXPECT_EQ(
      ad_backward_seeded(tape, static_cast<int64_t>(count), y.data(), Numbers(count, 1).data()),
      AD_OK)
      << tape.Message();
  return columns;
}

Columns Forward(const char *executor, const Function &f, const std::vector<Numbers> &operands) {
  Tape tape(0, executor);
  size_t count = operands[0].size();
  Columns columns = {Numbers(count), operands};
  ad_index i = ad_range(tape, 0, static_cast<int64_t>(count));
  for (size_t by = 0; by < operands.size(); by++) {
    std::vector<ad_real> x;
    x.reserve(operands.size());
    for (size_t k = 0; k < operands.size(); k++)
      x.push_back(ad_at(
          ad_array_dual(tape, ad_shape(count), operands[k].data(), Numbers(count, k == by).data()),
          i));
    ad_array result = ad_map(f(x.data()), i);
    ad_array_values(result, columns.values.data());
    EXPECT_EQ(ad_array_tangents(result, columns.partials[by].data()), AD_OK) << tape.Message();
  }
  return columns;
}

void ExpectEveryEdgeCase(const char *executor) {
  for (const EdgeCase &edge : EdgeCases()) {
    std::vector<Numbers> operands;
    operands.reserve(edge.inputs.size());
    for (double input : edge.inputs) operands.emplace_back(9, input);
    for (auto *mode : {InReverse, Forward}) {
      Columns columns = mode(executor, edge.function, operands);
      for (size_t point : {0, 8}) {
        EXPECT_PRED2(Matches, columns.values[point], edge.value) << edge.name;
        for (size_t k = 0; k < operands.size(); k++)
          EXPECT_PRED2(Matches, columns.partials[k][point], edge.gradient[k])
              << edge.name << " by operand " << k << (mode == Forward ? ", forward" : "");
      }
    }
  }
}

TEST_P(Edges, EveryOperationKeepsItsRules) { ExpectEveryEdgeCase(executor()); }

// Scalars take another way through a plan than arrays do.
TEST_P(Edges, EveryOperationKeepsItsRulesOnParameters) {
  Tape tape(0, executor());
  for (const EdgeCase &edge : EdgeCases()) {
    ad_index i = ad_range(tape, 0, 1);
    ad_real always = ad_less(ad_index_value(i), 1);
    std::vector<ad_real> inputs, x;
    for (double input : edge.inputs) {
      inputs.push_back(ad_input(tape, input));
      x.push_back(ad_select(always, inputs.back(), 0));
    }
    ad_real y = ad_fold(AD_SUM, edge.function(x.data()), i);
    ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
    EXPECT_PRED2(Matches, ad_value(y), edge.value) << edge.name;
    for (size_t k = 0; k < x.size(); k++)
      EXPECT_PRED2(Matches, ad_adjoint(tape, inputs[k]), edge.gradient[k]) << edge.name;
    ad_tape_reset(tape);
  }
}

enum class Form { kPlain, kNested, kRagged, kScattered };

ad_real Reduce(ad_tape *tape, Form form, const ad_reducer *reducer, ad_array x, int64_t count) {
  ad_index i = ad_range(tape, 0, count), row = ad_range(tape, 0, 2);
  if (form == Form::kPlain) return ad_fold(reducer, ad_at(x, i), i);
  if (form == Form::kNested) {
    ad_real term = ad_select(ad_index_value(row), ad_at(x, i), 1);
    return ad_at(ad_map(ad_fold(reducer, term, i), row), 1);
  }
  if (form == Form::kRagged) {
    ad_index k = ad_between(tape, 0, ad_index_add(row, count));
    return ad_at(ad_map(ad_fold(reducer, ad_at(x, k), k), row), 0);
  }
  ad_array bins = ad_array_filled(tape, ad_shape(2), *reducer->identity);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, reducer, ad_at(x, i), bins, 1);
  ad_kernel_run(kernel);
  return ad_at(bins, 1);
}

void ExpectReducerEdge(const char *executor, Form form, const reducer_cases::Edge &edge) {
  SCOPED_TRACE(std::string(edge.reducer->name) + testing::PrintToString(edge.x) + " in form " +
               std::to_string(static_cast<int>(form)));
  Tape tape(0, executor);
  auto count = static_cast<int64_t>(edge.x.size());
  Numbers values = edge.x, gradient(count + 1);
  values.push_back(1);
  ad_array x = ad_array_input(tape, ad_shape(count + 1), values.data(), gradient.data());
  ad_real y = Reduce(tape, form, edge.reducer, x, count);
  ASSERT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
  EXPECT_PRED2(Matches, ad_value(y), edge.value);
  EXPECT_EQ(gradient[count], 0);
  for (int64_t k = 0; k < count; k++) {
    Numbers direction(count + 1);
    direction[k] = 1;
    x = ad_array_dual(tape, ad_shape(count + 1), values.data(), direction.data());
    EXPECT_PRED2(Matches, gradient[k], edge.gradient[k]);
    EXPECT_PRED2(Matches, ad_tangent(Reduce(tape, form, edge.reducer, x, count)), edge.gradient[k]);
  }
}

TEST_P(Edges, EveryReducerKeepsItsRulesInEveryForm) {
  for (const reducer_cases::Edge &edge : reducer_cases::Edges()) {
    for (Form form : {Form::kPlain, Form::kNested, Form::kRagged})
      ExpectReducerEdge(executor(), form, edge);
    bool ties_with_the_old_value = edge.reducer == AD_MAX && edge.value == -HUGE_VAL;
    if (!ties_with_the_old_value) ExpectReducerEdge(executor(), Form::kScattered, edge);
  }
}

TEST_P(Edges, ALocationIsTheFirstWinner) {
  const std::pair<Numbers, int64_t> rows[] = {
      {{1, 3, 3}, 1}, {{-HUGE_VAL, -HUGE_VAL}, 0}, {{1, NAN, 5, NAN}, 1}, {{}, -1}};
  for (const auto &[values, winner] : rows) {
    Tape tape(0, executor());
    Numbers gradient(values.size()), expected(values.size());
    auto count = static_cast<int64_t>(values.size());
    ad_index i = ad_range(tape, 0, count);
    ad_real top,
        x = ad_at(ad_array_input(tape, ad_shape(count), values.data(), gradient.data()), i);
    int64_t where = 99;
    ASSERT_EQ(ad_fold_loc(AD_MAX, 1, &x, &top, &where, i), AD_OK);
    ASSERT_EQ(ad_backward(tape, top), AD_OK);
    if (winner >= 0) expected[winner] = 1;
    EXPECT_EQ(where, winner);
    EXPECT_EQ(gradient, expected);
    EXPECT_PRED2(Matches, ad_value(top), winner >= 0 ? values[winner] : -HUGE_VAL);
  }
}

TEST_P(Edges, TiesAndNanAreFoundAcrossTiles) {
  const int64_t n = 20011;
  Tape tape(3, executor());
  Numbers values(n, -1), gradient(n), expected(n);
  for (int64_t k : {130, 9000, 9001, 20010}) values[k] = 2, expected[k] = 0.25;
  for (bool with_nan : {false, true}) {
    if (with_nan) values[15000] = values[4999] = NAN, expected = Numbers(n), expected[4999] = 1;
    ad_tape_reset(tape);
    ad_index i = ad_range(tape, 0, n);
    ad_real top, x = ad_at(ad_array_input(tape, ad_shape(n), values.data(), gradient.data()), i);
    int64_t where = 0;
    ASSERT_EQ(ad_backward(tape, ad_fold(AD_MAX, x, i)), AD_OK);
    EXPECT_TRUE(gradient == expected);
    ad_fold_loc(AD_MAX, 1, &x, &top, &where, i);
    EXPECT_EQ(where, with_nan ? 4999 : 130);
  }
}

TEST_P(Edges, StoresOverDifferentRangesShareATieEvenly) {
  for (const ad_reducer *reducer : {AD_MAX, AD_MIN}) {
    Tape tape(0, executor());
    double loser = reducer == AD_MAX ? 1 : 5;
    Numbers old = {3, loser}, x = {3, 3, loser}, y = {3, 3}, by_old(2), by_x(3), by_y(2);
    ad_array tops = ad_array_input(tape, ad_shape(2), old.data(), by_old.data());
    ad_index i = ad_range(tape, 0, 3), j = ad_range(tape, 0, 2);
    ad_real from_x = ad_at(ad_array_input(tape, ad_shape(3), x.data(), by_x.data()), i);
    ad_real from_y = ad_at(ad_array_input(tape, ad_shape(2), y.data(), by_y.data()), j);
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, reducer, from_x, tops, 0);
    ad_store_with(kernel, reducer, 3, tops, 1);
    ad_store_with(kernel, reducer, from_y, tops, j);
    ad_kernel_run(kernel);
    ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(tops, j), j)), AD_OK) << tape.Message();
    EXPECT_EQ(by_old, (Numbers{0.25, 0}));
    EXPECT_EQ(by_x, (Numbers{0.25, 0.25, 0}));
    EXPECT_EQ(by_y, (Numbers{0.25, 0.5}));
  }
}

// A fold in an ad_kernel, like a store, runs over the ranges on which its term depends.
double SumOverItsRanges(ad_tape *tape, ad_real term) {
  ad_real sum;
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_kernel_fold(kernel, AD_SUM, term, &sum);
  EXPECT_EQ(ad_kernel_run(kernel), AD_OK) << ad_tape_message(tape);
  return ad_value(sum);
}

TEST_P(Edges, ASelectByAPlainNumberKeepsTheRangesOfBothArms) {
  Tape tape(0, executor());
  ad_index i = ad_range(tape, 0, 5);
  ad_real outside = ad_at(ad_array_filled(tape, ad_shape(2), NAN), i);
  EXPECT_EQ(SumOverItsRanges(tape, ad_select(1, 2, outside)), 10);
  EXPECT_EQ(SumOverItsRanges(tape, ad_select(ad_input(tape, 0), outside, 3)), 15);
  EXPECT_EQ(SumOverItsRanges(tape, ad_index_value(ad_index_select(0, i, 4))), 20);
}

TEST_P(Edges, AScalarReadOutOfRangeHarmsOnlyThePointsThatUseIt) {
  Tape tape(0, executor());
  ad_array x = ad_array_filled(tape, ad_shape(5), 3);
  ad_index i = ad_range(tape, 0, 5);
  ad_real stray = ad_at(x, -1), product = ad_mul(ad_at(x, i), stray);
  EXPECT_EQ(SumOverItsRanges(tape, ad_select(0, product, 2)), 10);
  EXPECT_EQ(SumOverItsRanges(tape, ad_select(ad_less(ad_index_value(i), 0), stray, 2)), 10);
  EXPECT_EQ(ad_value(ad_select(0, stray, 2)), 2);
  const int32_t zero = 0;
  ad_index lost = ad_lookup(ad_array_int32(tape, ad_shape(1), &zero), 1);
  ad_real misplaced = ad_at(ad_array_filled(tape, ad_shape(5, 5), 3), i, lost);
  EXPECT_EQ(SumOverItsRanges(tape, ad_select(0, misplaced, 2)), 10);
  for (ad_real used : {product, misplaced, ad_index_value(ad_index_add(lost, i)),
                       ad_select(ad_index_value(i), 2, stray), ad_select(1, stray, product)})
    EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, used, i)), AD_ERROR_RANGE);
}

// Without the arm's ranges, a sum would silently have fewer terms.
TEST_P(Edges, AnExpressionThatFailedIsNotLeftOutByASelect) {
  Tape tape(0, executor());
  ad_array x = ad_array_filled(tape, ad_shape(5, 5), 3),
           bad = ad_array_filled(tape, ad_shape(-1), 3);
  ad_index i = ad_range(tape, 0, 5);
  ad_real mixed = ad_mul(ad_input(tape, 1), ad_dual(1, 1));
  for (ad_real arm : {ad_at(bad, i), ad_sin(ad_at(x, i)), ad_add(mixed, ad_at(x, i, i)),
                      ad_index_value(ad_wrap(i, 0)), ad_fold(nullptr, ad_at(x, i, i), i)}) {
    ASSERT_NE(ad_real_status(arm), AD_OK);
    EXPECT_EQ(ad_real_status(ad_select(0, arm, 2)), ad_real_status(arm));
  }
  EXPECT_EQ(ad_index_status(ad_index_select(0, ad_wrap(i, 0), 1)), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_real_status(ad_select(0, mixed, 2)), AD_OK);
}

TEST_P(Edges, AKernelKeepsTheIdentityThatItWasGiven) {
  Tape tape(0, executor());
  double identity = 1;
  ad_reducer product = *AD_PROD;
  product.detail = nullptr;
  product.identity = &identity;
  ad_index row = ad_range(tape, 0, 3), k = ad_between(tape, 0, ad_shift(row, 1));
  ad_real result;
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_kernel_fold(kernel, &product, ad_add(ad_index_value(k), 1), &result);
  identity = 0;
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK);
  EXPECT_EQ(ad_value(result), 1 * 2 * 6);
}

TEST_P(Edges, AnEmptyNestedFoldKeepsItsFreeRanges) {
  Tape tape(0, executor());
  ad_index i = ad_range(tape, 0, 5), none = ad_range(tape, 0, 0);
  ad_real factor = ad_index_value(ad_index_add(i, none));
  EXPECT_EQ(SumOverItsRanges(tape, ad_fold(AD_PROD, factor, none)), 5);
}

TEST_P(Edges, NothingTrapsInAKernel) {
  const int64_t n = 9001;
  Numbers values(n, -1), gradient(n), roots(n);
  values[5] = 4, values[6] = 0;
  Tape tape(2, executor());
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
#pragma omp parallel num_threads(2)
  {
    feclearexcept(FE_ALL_EXCEPT);  // a flag that an earlier test left would trap at once
    feenableexcept(traps);
  }
  ad_index i = ad_range(tape, 0, n);
  ad_real x = ad_at(ad_array_input(tape, ad_shape(n), values.data(), gradient.data()), i);
  ad_real root = ad_select(ad_greater(x, 0), ad_div(ad_max(ad_sqrt(x), ad_log(x)), x), 0);
  ad_real rest = ad_at(ad_map(ad_index_value(ad_index_floor(ad_abs(root))), i), 5);
  ad_real y = ad_add(ad_fold(AD_SUM, root, i), ad_fold(AD_NORM2, ad_mul(rest, x), i));
  ad_status status = ad_backward(tape, ad_add(y, ad_fold(AD_LOGSUMEXP, ad_mul(1000, root), i)));
  int still_enabled = fegetexcept();
#pragma omp parallel num_threads(2)
  fedisableexcept(traps);
  EXPECT_EQ(status, AD_OK);
  EXPECT_EQ(ad_value(y), 0.5);
  EXPECT_PRED2(Matches, gradient[5], -1001.0 / 16);
  EXPECT_EQ(gradient[6], 0);
  if (still_enabled != 0) {  // Valgrind has no traps
    EXPECT_EQ(still_enabled, traps);
  }
}

TEST_P(Edges, BuildingAnyOperationRaisesNoFlag) {
  Tape tape(1, executor());
  const ad_real node = ad_index_value(ad_range(tape, 0, 3));
  const ad_real nodes[] = {node, node, node};
  for (const EdgeCase &edge : EdgeCases()) {
    feclearexcept(FE_ALL_EXCEPT);
    edge.function(nodes);
    EXPECT_EQ(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0) << edge.name;
  }
}

#ifdef ADFOLD_HAVE_MPFR
// Evaluates with one instruction set, or with the best for "".
Evaluator Through(const char *executor, const char *isa, decltype(Forward) *mode) {
  return [=](const Intrinsic &f, const std::vector<Point> &points) {
    std::vector<Numbers> operands(f.operands);
    for (const Point &point : points)
      for (int k = 0; k < f.operands; k++) operands[k].push_back(point[k]);
    setenv("ADFOLD_ISA", isa, 1);
    Columns columns = mode(executor, f.function, operands);
    unsetenv("ADFOLD_ISA");
    std::vector<Derivatives> results(points.size());
    for (size_t n = 0; n < points.size(); n++) {
      const Point &x = points[n];
      const ad_real constants[] = {ad_constant(x[0]), ad_constant(x[1]), ad_constant(x[2])};
      double scalar = ad_value(f.function(constants));
      results[n].value = columns.values[n];
      EXPECT_TRUE(Matches(results[n].value, scalar) ||
                  std::fabs(results[n].value - scalar) < DBL_MIN)
          << reference::Mismatch(f, x, -1, results[n].value, scalar) << isa;
      for (int k = 0; k < f.operands; k++) results[n].partials[k] = columns.partials[k][n];
    }
    return results;
  };
}

TEST_P(Edges, PartialsKeepTwelveDigitsOverTheWholeRangeLarge) {
  if (GetParam() == "reference") GTEST_SKIP() << "it runs the scalar operations";
  for (const Intrinsic &f : Intrinsics())
    EXPECT_EQ(Mismatches(f, {Through(executor(), "", InReverse), Through(executor(), "", Forward),
                             Through(executor(), "baseline", InReverse)}),
              "");
}
#endif

TEST(Baseline, EveryOperationKeepsItsRules) {
  setenv("ADFOLD_ISA", "baseline", 1);
  ExpectEveryEdgeCase("simd");
  unsetenv("ADFOLD_ISA");
}

TEST_P(Examples, ATenByTenSumIsExact) {
  Tape tape(0, executor());
  Numbers cells, gradient(100);
  for (int row = 0; row < 10; row++)
    for (int column = 0; column < 10; column++) cells.push_back(0.5 * row * column);
  ad_array x = ad_array_input(tape, ad_shape(10, 10), cells.data(), gradient.data());
  ad_index i = ad_range(tape, 0, 10), j = ad_range(tape, 0, 10);
  ad_real sum = ad_fold(AD_SUM, ad_at(x, i, j), i, j);
  ASSERT_EQ(ad_backward(tape, sum), AD_OK);
  EXPECT_EQ(ad_value(sum), 1012.5);
  EXPECT_EQ(gradient, Numbers(100, 1));
  ad_real formula = ad_mul(0.5, ad_index_value(ad_index_mul(i, j)));
  EXPECT_EQ(ad_value(ad_fold(AD_SUM, ad_fold(AD_SUM, formula, j), i)), 1012.5);
}

TEST_P(Examples, TenComplexNumbersSum) {
  Tape tape(0, executor());
  ad_index k = ad_range(tape, 0, 10);
  ad_real half = ad_input(tape, 0.5), sum[2];
  const ad_real terms[] = {ad_mul(half, ad_index_value(k)), ad_mul(-0.5, ad_index_value(k))};
  ASSERT_EQ(ad_fold_wide(&reducer_cases::kComplexSum, terms, sum, k), AD_OK);
  ASSERT_EQ(ad_backward(tape, ad_add(sum[0], sum[1])), AD_OK);
  EXPECT_EQ(ad_value(sum[0]), 22.5);
  EXPECT_EQ(ad_value(sum[1]), -22.5);
  EXPECT_EQ(ad_adjoint(tape, half), 45);
}

TEST_P(Examples, TheLargestDifferenceComesWithItsOperandsAndItsPlace) {
  Tape tape(0, executor());
  const Numbers first = {9, 9, 9, 9, 2, 1, 9, 3, 4}, second = {0, 0, 0, 0, 1, 8, 0, 3, 5};
  Numbers by_first(9), by_second(9);
  ad_index i = ad_range(tape, 1, 3), j = ad_range(tape, 1, 3);
  ad_real a = ad_at(ad_array_input(tape, ad_shape(3, 3), first.data(), by_first.data()), i, j);
  ad_real b = ad_at(ad_array_input(tape, ad_shape(3, 3), second.data(), by_second.data()), i, j);
  ad_real terms[] = {ad_abs(ad_sub(a, b)), a, b}, winner[3];
  int64_t where[2];
  ASSERT_EQ(ad_fold_loc(AD_MAX, 3, terms, winner, where, i, j), AD_OK);
  ASSERT_EQ(ad_backward(tape, ad_add(winner[0], ad_mul(winner[1], winner[2]))), AD_OK);
  EXPECT_EQ(Numbers({ad_value(winner[0]), ad_value(winner[1]), ad_value(winner[2])}),
            Numbers({7, 1, 8}));
  EXPECT_EQ(std::make_pair(where[0], where[1]), std::make_pair(int64_t{1}, int64_t{2}));
  EXPECT_EQ(by_first, Numbers({0, 0, 0, 0, 0, 7, 0, 0, 0}));
  EXPECT_EQ(by_second, Numbers({0, 0, 0, 0, 0, 2, 0, 0, 0}));
}

TEST_P(Examples, AKernelStoresAndLocatesInOnePass) {
  Tape tape(0, executor());
  Numbers values = {4, 1, 9, 1, 7, 9}, gradient(6);
  ad_array x = ad_array_input(tape, ad_shape(2, 3), values.data(), gradient.data());
  ad_index i = ad_range(tape, 0, 2), j = ad_range(tape, 0, 3), none = ad_range(tape, 0, 0);
  ad_real terms[] = {ad_at(x, i, j), ad_square(ad_at(x, i, ad_wrap(ad_shift(j, 1), 3)))};
  ad_real by_rows[2], by_columns[2], top, nothing[2];
  int64_t row_first[2], column_first[2], nowhere[3];
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, ad_neg(terms[0]), x, i, j);
  ad_kernel_fold_loc(kernel, AD_MIN, 2, terms, by_rows, row_first, i, j);
  ad_kernel_fold_loc(kernel, AD_MIN, 2, terms, by_columns, column_first, j, i);
  ad_kernel_fold_loc(kernel, AD_MAX, 1, terms, &top, nullptr, i, j);
  ad_kernel_fold_loc(kernel, AD_MAX, 2, terms, nothing, nowhere, i, j, none);
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK) << tape.Message();
  ASSERT_EQ(ad_backward(tape, ad_add(ad_add(by_rows[1], by_columns[1]), top)), AD_OK);
  ad_array_values(x, values.data());
  EXPECT_EQ(values, Numbers({-4, -1, -9, -1, -7, -9}));
  EXPECT_EQ(gradient, Numbers({0, 0, 19, 0, 14, 0}));
  EXPECT_EQ(Numbers({ad_value(by_rows[0]), ad_value(by_rows[1]), ad_value(by_columns[1]),
                     ad_value(top), ad_value(nothing[0]), ad_value(nothing[1])}),
            Numbers({1, 81, 49, 9, -HUGE_VAL, 0}));
  EXPECT_EQ(std::vector<int64_t>(
                {row_first[0], row_first[1], column_first[0], column_first[1], nowhere[2]}),
            std::vector<int64_t>({0, 1, 0, 1, -1}));
}

TEST_P(Examples, ATablesEntryMayBeReplaced) {
  ad_math math = *ad_math_standard();
  math.max = [](ad_real x, ad_real y) { return ad_log(ad_add(ad_exp(x), ad_exp(y))); };
  Columns columns = InReverse(executor(), [&](const ad_real *x) { return math.max(x[0], x[1]); },
                              {{0}, {std::log(3.0)}});
  EXPECT_PRED2(Matches, columns.values[0], std::log(4.0));
  EXPECT_PRED2(Matches, columns.partials[0][0], 0.25);
}

TEST_P(Examples, APrimitiveRunsOnTheCpuAndIsRefusedByNameOnTheDevice) {
  double factor = 3;
  const ad_primitive scaled = {
      sizeof(ad_primitive),
      "scaled_product",
      2,
      [](const double *x, void *data) { return *static_cast<double *>(data) * x[0] * x[1]; },
      [](const double *x, double value, double *partials, void *) {
        partials[0] = value / x[0], partials[1] = value / x[1];
      },
      &factor,
      nullptr};
  Function f = [&](const ad_real *x) { return ad_square(ad_primitive_call(&scaled, x)); };
  if (GetParam() == "cuda") {
    Tape tape(0, executor());
    ad_index i = ad_range(tape, 1, 4);
    const ad_real x[] = {ad_index_value(i), ad_constant(2)};
    EXPECT_EQ(ad_real_status(ad_fold(AD_SUM, f(x), i)), AD_ERROR_UNSUPPORTED);
    EXPECT_TRUE(tape.Says("scaled_product")) << tape.Message();
    return;
  }
  for (auto *mode : {InReverse, Forward}) {
    Columns columns = mode(executor(), f, {Numbers(131, 2), Numbers(131, 5)});
    EXPECT_EQ(columns.values, Numbers(131, 900));
    EXPECT_EQ(columns.partials, std::vector<Numbers>({Numbers(131, 900), Numbers(131, 360)}));
  }
}

}  // namespace
