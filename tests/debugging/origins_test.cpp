// Where a NaN or an infinity was born.
#define AD_NO_INLINE  // quick to compile; one test has the inline operations
#include <adfold/adfold.hpp>
#include <random>

#include "kernel/executors.hpp"

namespace {

using adfold::at;
using adfold::fold;
using adfold::label;
using adfold::real;
using Numbers = std::vector<double>;

adfold::tape Traced(const char *executor = nullptr, size_t memory_limit = 0) {
  ad_tape_options options = {};
  options.trace_origins = true;
  options.executor = executor;
  options.memory_limit = memory_limit;
  return adfold::tape(options);
}

std::string Words(const ad_origin *origin) { return origin ? origin->message : "none"; }

std::string Sweep(const adfold::tape &tape, real output) {
  EXPECT_EQ(tape.backward(output), AD_OK) << tape.message();
  return Words(tape.origin());
}

template <class Body>
real Reduce(ad_tape *tape, const ad_reducer *reducer, ad_box box, Body body) {
  auto call = [](const ad_point *point, void *data) -> ad_real {
    return (*static_cast<Body *>(data))(point->index);
  };
  return ad_parallel_reduce(tape, reducer, box, call, &body);
}

// Each of these makes a NaN or an infinity at x = 0, which reaches nothing.
real Harmless(real x) {
  return select(greater(x, 0), log(x - 1), 0) + 0 * sqrt(x) + sqrt(x * x + x * x) +
         1 / (1 + exp(800 + x)) + fmax(sqrt(x - 1), x) + max(log(x), x);
}

TEST(Origins, NameTheOperationItsOperandsAndTheLabel) {
  adfold::tape tape = Traced();
  real x = tape.input(2), y = tape.input(-3), bad;
  {
    label outer(tape, "100%s \"sure\""), inner(tape, "%n");
    bad = ad_detail_pow(ad_detail_mul(x, y), ad_constant(0.5));
  }
  EXPECT_EQ(Sweep(tape, cos(bad) + log(-x)), "pow(-6, 0.5) is nan in \"100%s \"sure\"/%n\"");
  tape.reset();
  const ad_origin *origin = tape.origin();
  ASSERT_NE(origin, nullptr);
  EXPECT_STREQ(origin->operation, "pow");
  EXPECT_STREQ(origin->label, "100%s \"sure\"/%n");
  EXPECT_TRUE(std::isnan(origin->number));
  EXPECT_EQ(Numbers(origin->operands, origin->operands + origin->operand_count), (Numbers{-6, .5}));
  EXPECT_EQ(origin->through, -1);
  EXPECT_EQ(origin->rank, 0);
  EXPECT_EQ(origin->step, -1);
  EXPECT_EQ(Sweep(tape, tape.input(1)), "none");
}

TEST(Origins, NeedTheOption) {
  adfold::tape tape;
  real bad = sqrt(tape.input(-1));
  EXPECT_EQ(Sweep(tape, bad), "none");
  EXPECT_EQ(ad_real_origin(tape, bad), nullptr);
  EXPECT_EQ(ad_real_origin(nullptr, bad), nullptr);
  EXPECT_EQ(ad_tape_origin(nullptr), nullptr);
}

TEST(Origins, OfScalarsAreTheOnesThatReachTheResult) {
  adfold::tape tape = Traced();
  real x = tape.input(0), y = tape.input(1), fine = Harmless(x) + sqrt(x - x);
  EXPECT_EQ(Sweep(tape, fine), "none");
  EXPECT_EQ(Sweep(tape, fine + 3 * acos(y)), "the derivative through operand 0 of acos(1) is -inf");
  EXPECT_EQ(Sweep(tape, fine + pow(-2, y + 2)),
            "the derivative through operand 1 of pow(-2, 3) is nan");
  real huge = exp(1000 * y);
  EXPECT_EQ(Sweep(tape, fine + (huge - huge)), "exp(1000) is inf");
  EXPECT_EQ(Sweep(tape, huge + y / x * x), "div(1, 0) is inf");
  EXPECT_EQ(Sweep(tape, y + stop_derivative(asin(2 * y))), "asin(2) is nan");
  EXPECT_EQ(Sweep(tape, replace_value(sqrt(-y), 1)), "sqrt(-1) is nan");
  EXPECT_EQ(Sweep(tape, select(y, atanh(y), huge)), "atanh(1) is inf");
  EXPECT_EQ(Sweep(tape, 1e200 * watch(1e200 * x)),
            "the derivative through operand 1 of mul(1e+200, 0) is inf");
  EXPECT_EQ(Words(ad_real_origin(tape, -huge)), "exp(1000) is inf");
  EXPECT_EQ(Words(ad_real_origin(tape, fine)), "none");
}

TEST(Origins, MayBeAnInputOrASeed) {
  adfold::tape tape = Traced();
  EXPECT_EQ(Sweep(tape, 2 * tape.input(NAN)), "input is nan");
  EXPECT_EQ(Sweep(tape, tape.input(1) * NAN), "mul(1, nan) is nan");
  label reading(tape, "read");
  std::vector<real> x = tape.inputs({1, 2, INFINITY});
  EXPECT_EQ(Sweep(tape, ad_reduce(AD_SUM, 3, x.data())), "input is inf at index [2] in \"read\"");
  ASSERT_EQ(tape.backward({x[0], 2 * x[1], x[2]}, {1, NAN, 0}), AD_OK);
  EXPECT_EQ(Words(tape.origin()), "seed is nan at index [1]");
}

TEST(Origins, PassThroughReducersTermByTerm) {
  adfold::tape tape = Traced();
  std::vector<real> x = tape.inputs(Numbers(3000, 1)), terms = x;
  terms[5] = log(x[5] - 1);
  EXPECT_EQ(Sweep(tape, ad_reduce(AD_MAX, 3000, terms.data())), "none");
  EXPECT_EQ(Sweep(tape, ad_reduce(AD_MIN, 3000, terms.data())), "log(0) is -inf");
  terms[2500] = acosh(x[2500] - 1);
  for (const ad_reducer *reducer : {AD_MAX, AD_LOGSUMEXP})
    EXPECT_EQ(Sweep(tape, ad_reduce(reducer, 3000, terms.data())), "acosh(0) is nan");
  EXPECT_EQ(Sweep(tape, ad_maxloc(3000, terms.data()).value), "acosh(0) is nan");
  terms = {1e308 * x[0], 1e308 * x[1]};
  EXPECT_EQ(Sweep(tape, ad_reduce(AD_SUM, 2, terms.data())), std::string(AD_SUM->name) + " is inf");
}

TEST(Origins, InLoopsHaveTheIndex) {
  adfold::tape tape = Traced();
  std::vector<real> x = tape.inputs(Numbers(600, 1)), roots(600);
  real zero = tape.input(0);
  x[7 * 30 + 4] = x[15 * 30] = zero;
  auto root = [&](const int64_t *i) {
    return Harmless(zero) + sqrt(x[static_cast<size_t>(i[0] * 30 + i[1])]);
  };
  EXPECT_EQ(Sweep(tape, Reduce(tape, AD_MAX, ad_box_2d(0, 20, 0, 30), root)), "none");
  EXPECT_EQ(Sweep(tape, Reduce(tape, AD_SUM, ad_box_2d(0, 20, 0, 30), root)),
            "the derivative through operand 0 of sqrt(0) is inf at index [7, 4]");
  auto invert = [](const ad_point *point, void *data) {
    real &element = static_cast<real *>(data)[point->index[0]];
    element = 1 / element;
  };
  ad_parallel_for(tape, ad_box_1d(0, 600), invert, x.data());
  EXPECT_EQ(Sweep(tape, x[450] + x[3]), "div(1, 0) is inf at index [450]");
  EXPECT_EQ(Sweep(tape, 2 / zero), "div(2, 0) is inf");
}

TEST(Origins, AreFoundOnTheUsersThreads) {
  adfold::tape tape = Traced();
  real x = tape.input(1), total;
#pragma omp parallel for num_threads(4) reduction(+ : total)
  for (int k = 0; k < 4000; k++) total += cbrt(x * k - 2718);
  EXPECT_EQ(Sweep(tape, total), "the derivative through operand 0 of cbrt(0) is inf");
}

// 2 x, with the partial that `data` points to.
real Doubled(real x, double *partial) {
  ad_external function = {};
  function.size = sizeof function;
  function.name = "solver";
  function.flags = AD_EXTERNAL_THREAD_SAFE;
  function.reverse = [](ad_sweep *sweep, void *data) {
    ad_sweep_add_input_adjoint(sweep, 0,
                               *static_cast<double *>(data) * ad_sweep_output_adjoint(sweep, 0));
    return AD_OK;
  };
  double value = 2 * x.value();
  ad_external_call(&function, 1, &x, 1, &value, &x, partial);
  return x;
}

TEST(Origins, PassThroughExternalFunctionsOrNameThem) {
  adfold::tape tape = Traced();
  double good = 2, bad = NAN;
  EXPECT_EQ(Sweep(tape, Doubled(log(tape.input(-1)), &good)), "log(-1) is nan");
  tape.reset();
  EXPECT_EQ(Sweep(tape, sqrt(Doubled(tape.input(0), &good))),
            "the derivative through operand 0 of sqrt(0) is inf");
  EXPECT_EQ(Sweep(tape, Doubled(tape.input(1e308), &good)), "solver(1e+308) is inf");
  EXPECT_EQ(Sweep(tape, Doubled(tape.input(3), &bad)),
            "the derivative through operand 0 of solver(3) is nan");

  tape.reset();
  real x = tape.input(3);
  real sum = Reduce(tape, AD_SUM, ad_box_1d(0, 4), [&](auto) { return Doubled(x, &good); });
  good = 0;  // the callbacks of a reduction's body are done with by now
  EXPECT_EQ(Sweep(tape, sum), "none");
  EXPECT_EQ(tape.adjoint(x), 8);
}

TEST(Origins, InACheckpointedLoopHaveTheStep) {
  for (auto [in_array, last] : {std::pair{false, 9}, {true, 9}, {false, 5}, {true, 5}}) {
    adfold::tape tape = Traced();
    real x = tape.input(last == 9 ? 5.5 : 5), cost;
    ad_array a = ad_array_pack(tape, ad_shape(1), &x);
    const ad_buffer state = in_array ? ad_buffer_arrays(1, &a) : ad_buffer_scalars(1, &x);
    ad_time_loop loop = {};
    loop.size = sizeof loop;
    loop.budget = 1 << 22;
    loop.state_count = 1;
    loop.state = &state;
    loop.step = [](ad_step *step, void *data) {
      label inside(step->tape, "decay");
      auto next = [](real old) { return old - 1 + replace_value(sqrt(old), 0 * sqrt(old)); };
      ad_index i = ad_range(step->tape, 0, 1);
      if (ad_array *array = step->state->arrays) *array = ad_map(next(at(*array, i)), i);
      if (ad_real *scalar = step->state->scalars) *scalar = next(*scalar);
      step->done = step->number == *static_cast<int *>(data);
      return AD_OK;
    };
    ASSERT_EQ(ad_checkpoint_loop(tape, &loop, &cost, nullptr, &last), AD_OK) << tape.message();
    std::string expected =
        last == 9 ? "sqrt(-0.5) is nan" : "the derivative through operand 0 of sqrt(0) is inf";
    expected += in_array ? " at index [0]" : "";
    expected += last == 9 ? " in step 6" : " in step 5";
    EXPECT_EQ(Sweep(tape, in_array ? at(a, 0) : x), expected + " in \"decay\"");
  }
}

TEST(Origins, OutliveADriver) {
  auto f = [](ad_tape *, int64_t, const ad_real *x, void *) { return ad_sqrt(x[0]); };
  for (bool in_use : {false, true}) {
    adfold::tape tape = Traced();
    if (in_use) tape.input(1);
    double x = 0, value, gradient;
    ASSERT_EQ(ad_gradient(tape, f, 1, &x, &value, &gradient, nullptr), AD_OK);
    EXPECT_EQ(Words(tape.origin()), "the derivative through operand 0 of sqrt(0) is inf");
  }
}

// Some of its results pass through `stage`.
template <class Stage>
real RandomProgram(unsigned seed, std::vector<real> made, Stage stage) {
  const ad_math &math = *ad_math_standard();
  const ad_unary unary[] = {math.sqrt, math.log, math.neg, math.floor, math.acos, math.exp};
  const ad_binary binary[] = {math.add, math.sub, math.mul, math.div, math.max, math.pow};
  std::mt19937 random(seed);
  made.insert(made.begin(), {2, 0});
  for (int k = 0; k < 8; k++) {
    real a = made[made.size() - 1 - random() % 3], b = made[random() % made.size()];
    size_t choice = random() % 13;
    made.push_back(choice < 6    ? real(unary[choice](a))
                   : choice < 12 ? real(binary[choice - 6](a, b))
                                 : select(a, b, made[random() % made.size()]));
    if (random() % 3 == 0) made.back() = stage(made.back());
  }
  return made.back();
}

// The option must not hide a NaN or make one, and must explain every one that is left.
TEST(Origins, TracingKeepsTheGradientOfRandomPrograms) {
  int bad = 0;
  for (unsigned seed = 0; seed < 2000; seed++) {
    Numbers results[2];
    for (int traced = 0; traced < 2; traced++) {
      adfold::tape tape = traced ? Traced() : adfold::tape();
      const std::vector<real> x = tape.inputs({0, 1, 0.5});
      real y = RandomProgram(seed, {x[0], x[1], x[2]}, [](real made) { return made; });
      bool explained = Sweep(tape, y) != "none", finite = true;
      results[traced] = tape.adjoints(x);
      results[traced].push_back(y.value());
      for (double number : results[traced]) finite = finite && std::isfinite(number);
      ASSERT_EQ(explained, traced && !finite) << "seed " << seed;
      bad += explained;
    }
    for (size_t k = 0; k < 4; k++)
      if (std::isfinite(results[0][k]))
        ASSERT_NEAR(results[0][k], results[1][k], 1e-13 * (1 + std::abs(results[0][k]))) << seed;
      else
        ASSERT_FALSE(std::isfinite(results[1][k])) << "seed " << seed;
  }
  EXPECT_GT(bad, 200);
}

// A cause is never lost on the way, and is an operation that is not finite by itself.
TEST(Origins, OfRandomKernelsAreRealOnes) {
  const Numbers values = {0.5, 0, 1};
  adfold::tape tape = Traced("simd");
  int bad = 0;
  for (unsigned seed = 0; seed < 1000; seed++) {
    tape.reset();
    Numbers gradient(3);
    ad_index i = ad_range(tape, 0, 3);
    ad_array x = ad_array_input(tape, ad_shape(3), values.data(), gradient.data());
    real p = tape.input(1),
         term = RandomProgram(seed, {p, at(x, ad_wrap(ad_shift(i, 1), 3)), at(x, i)},
                              [&](real made) { return at(ad_map(made, i), i); });
    real y = fold(seed % 2 ? AD_SUM : AD_MAX, term, i);
    std::string words = Sweep(tape, y);
    bool finite = std::isfinite(y.value()) && std::isfinite(tape.adjoint(p));
    for (double number : gradient) finite = finite && std::isfinite(number);
    ASSERT_EQ(words == "none", finite) << seed << ": " << words;
    if (finite) continue;
    bad++;
    // Constants have no tape, so a bad one is first seen where it is used.
    const ad_origin &origin = *tape.origin();
    ASSERT_TRUE(origin.operand_count > 0 || words.rfind("ad_", 0) == 0) << seed << ": " << words;
    ASSERT_FALSE(std::isfinite(origin.number)) << seed;
  }
  EXPECT_GT(bad, 100);
}

TEST(Origins, AKernelIsExplainedOrRunsOutOfMemoryByName) {
  int explained = 0, refused = 0;
  for (size_t limit = 1000; limit < 400000; limit += limit / 64) {
    adfold::tape tape = Traced("simd", limit);
    Numbers values(2000, 1), gradient(2000);
    values[1999] = 0;
    ad_index i = ad_range(tape, 0, 2000);
    real x = at(ad_array_input(tape, ad_shape(2000), values.data(), gradient.data()), i);
    ad_status status = tape.backward(fold(AD_SUM, at(ad_map(log(x), i), i) * tape.input(2), i));
    refused += status == AD_ERROR_MEMORY;
    explained += status == AD_OK;
    ASSERT_TRUE(status == AD_OK || status == AD_ERROR_MEMORY) << limit;
    ASSERT_EQ(Words(tape.origin()), status == AD_OK ? "log(0) is -inf at index [1999]" : "none");
  }
  EXPECT_GT(explained, 0);
  EXPECT_GT(refused, 0);
}

TEST(Origins, ErrorsAreStillNamed) {
  adfold::tape tape = Traced(), other = Traced(), plain;
  real old = tape.input(1);
  EXPECT_EQ((old * other.input(1)).status(), AD_ERROR_TAPE);
  EXPECT_EQ((plain.input(1) * old).status(), AD_ERROR_TAPE);
  EXPECT_EQ((old * adfold::dual(1, 1)).status(), AD_ERROR_MODE);
  tape.reset();
  EXPECT_EQ(tape.backward(sqrt(-old)), AD_ERROR_STALE);
  EXPECT_EQ(tape.origin(), nullptr);

  adfold::tape small = Traced(nullptr, 400000);
  real x = small.input(1), y = x;
  for (int k = 0; k < 20000; k++) y += x;
  EXPECT_EQ(y.value(), 20001);
  EXPECT_EQ(small.backward(y), AD_ERROR_MEMORY);
  small.reset();
  EXPECT_EQ(Sweep(small, log(small.input(0))), "log(0) is -inf");
}

class OriginsInKernels : public OnExecutor {
 protected:
  ad_array Input(const Numbers &values) {
    gradients.emplace_back(values.size());
    return ad_array_input(tape, ad_shape(static_cast<int64_t>(values.size())), values.data(),
                          gradients.back().data());
  }

  std::vector<Numbers> gradients;
  adfold::tape tape = Traced(executor());
};
ON_EVERY_EXECUTOR(OriginsInKernels);

TEST_P(OriginsInKernels, HaveTheUsersIndicesAndTheLabelOfTheOperation) {
  const Numbers values = {1, 1, 1, 1, 2, -4, 1, 1, -5};
  ad_array a = ad_array_constant(tape, ad_shape_strided(ad_shape(3, 3), 1, 3), values.data());
  ad_index i = ad_range(tape, 1, 3), j = ad_range(tape, 0, 3);
  ad_label_begin(tape, "*/ \"flux\"");
  real term = log(at(a, i, j) * tape.input(2));
  ad_label_end(tape);
  label summing(tape, "sum");
  real rows = fold(AD_LOGSUMEXP, term, j);
  EXPECT_EQ(Sweep(tape, 2 * fold(AD_SUM, rows, i)),
            "log(-8) is nan at index [2, 1] in \"*/ \"flux\"\"");
}

// At this size, a tape without the option would unroll both folds.
TEST_P(OriginsInKernels, HaveAllTheIndicesOfALargeNestedFold) {
  constexpr int64_t rows = 256, columns = 128;
  Numbers first(rows * 2, 1), second(columns * 2, 1);
  first[200 * 2 + 1] = -3;
  ad_array a = ad_array_constant(tape, ad_shape(rows, 2), first.data());
  ad_array b = ad_array_constant(tape, ad_shape(columns, 2), second.data());
  ad_index i = ad_range(tape, 0, rows), j = ad_range(tape, 0, columns), k = ad_range(tape, 0, 2);
  real term = log(at(a, i, k) + at(b, j, k) * tape.input(1));
  for (const ad_reducer *reducer : {AD_SUM, AD_MAX})
    EXPECT_EQ(Sweep(tape, fold(AD_SUM, fold(reducer, term, k), i, j)),
              "log(-2) is nan at index [200, 0, 1]");
}

TEST_P(OriginsInKernels, AreTheOnesThatReachTheResult) {
  ad_index i = ad_range(tape, 0, 4);
  real zero = at(Input({0, 0, 0, 0}), i), x = at(Input({4, 0, 0, 9}), i);
  real fine = at(ad_map(Harmless(zero), i), i);
  // These pass from one kernel to the next before they die.
  fine += sqrt(at(ad_map(zero * zero, i), i)) + fmax(at(ad_map(log(zero - 1), i), i), 0);
  EXPECT_EQ(Sweep(tape, fold(AD_SUM, fine, i)), "none");
  ad_array roots = ad_map(fine + sqrt(x), i);
  EXPECT_EQ(Sweep(tape, fold(AD_MAX, at(roots, i), i)), "none");
  EXPECT_EQ(Sweep(tape, at(roots, 2) + at(roots, 3)),
            "the derivative through operand 0 of sqrt(0) is inf at index [2]");
  EXPECT_EQ(Sweep(tape, fold(AD_MIN, at(roots, i), i)),
            "the derivative through operand 0 of sqrt(0) is inf at index [1]");
  EXPECT_EQ(Sweep(tape, fold(AD_SUM, 1e308 + x, i)), "ad_fold is inf at index [1]");
}

TEST_P(OriginsInKernels, PassBetweenForms) {
  ad_index i = ad_range(tape, 0, 3);
  std::vector<real> x = tape.inputs({1, 0, 4}), y(3);
  real sum = fold(AD_SUM, sqrt(x[0] * 2 - adfold::index_value(i)), i);
  EXPECT_EQ(Sweep(tape, sum), "the derivative through operand 0 of sqrt(0) is inf at index [2]");

  x = {log(-x[0]), x[1], log(-x[2])};
  ad_array_unpack(ad_map(2 * at(ad_array_pack(tape, ad_shape(3), x.data()), i), i), y.data());
  EXPECT_EQ(Sweep(tape, y[2]), "log(-4) is nan");
  EXPECT_EQ(Sweep(tape, cbrt(y[1])), "the derivative through operand 0 of cbrt(0) is inf");
  label reading(tape, "read");
  EXPECT_EQ(Sweep(tape, fold(AD_MAX, at(Input({1, 2, NAN}), i), i)),
            "input is nan at index [2] in \"read\"");
}

TEST_P(OriginsInKernels, FollowScattersAndRecurrences) {
  const int32_t cells[] = {2, 0, 2};
  ad_index i = ad_range(tape, 0, 3);
  ad_index cell = ad_lookup(ad_array_int32(tape, ad_shape(3), cells), i);
  ad_array x = Input({1, 2, 0}), sums = ad_map(acosh(at(x, i) - 1), i);  // NaN, 0, NaN
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, 7.0, sums, 2);
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK);
  kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, AD_SUM, log(at(x, i)), sums, cell);
  ASSERT_EQ(ad_kernel_run(kernel), AD_OK);
  EXPECT_EQ(Sweep(tape, at(sums, 0)), "acosh(0) is nan at index [0]");
  EXPECT_EQ(Sweep(tape, at(sums, 1)),
            "the derivative through operand 0 of acosh(1) is inf at index [1]");
  EXPECT_EQ(Sweep(tape, at(sums, 2)), "log(0) is -inf at index [2]");

  auto step = [](const ad_real *previous, ad_real *next, void *) {
    *next = ad_mul(2, ad_sub(ad_sqrt(*previous), 1));
  };
  real first = tape.input(2.25), down;  // then 1, 0, -2 and NaN
  ad_index k = ad_range(tape, 0, 6);
  ASSERT_EQ(ad_recur(k, AD_DIRECTION_DOWN, 1, &first, step, &down, nullptr), AD_OK);
  ad_array column = ad_map(down, k);
  EXPECT_EQ(Sweep(tape, at(column, 0)), "sqrt(-2) is nan at index [2]");
  EXPECT_EQ(Sweep(tape, at(column, 3)),
            "the derivative through operand 0 of sqrt(0) is inf at index [3]");
  EXPECT_EQ(Sweep(tape, at(column, 4)), "none");
}

TEST_P(OriginsInKernels, AreFoundInForwardModeAndWithNoDerivative) {
  const Numbers values = {0, 1, 0}, tangents = {0, 1, 1};
  ad_index i = ad_range(tape, 0, 3);
  ad_array x = ad_array_dual(tape, ad_shape(3), values.data(), tangents.data());
  real sum = fold(AD_SUM, 2 * at(ad_map(sqrt(at(x, i)), i), i), i);
  EXPECT_EQ(Words(ad_real_origin(tape, sum)),
            "the derivative through operand 0 of sqrt(0) is inf at index [2]");
  sum = fold(AD_SUM, 1 / (adfold::index_value(i) - 1), i);
  EXPECT_EQ(Words(ad_real_origin(tape, sum)), "div(1, 0) is inf at index [1]");
}

}  // namespace
