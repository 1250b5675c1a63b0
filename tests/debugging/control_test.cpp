// Stopping, replacing, detaching and seeding, in each mode and form.
#include <adfold/adfold.hpp>

#include "kernel/executors.hpp"

namespace {

using adfold::real;
using Numbers = std::vector<double>;

// x^2 round(x), where one x is frozen and the rounding passes its derivative straight through.
real Model(real x) { return x * stop_derivative(x) * replace_value(x, round(x)); }
double Value(double x) { return x * x * std::round(x); }
double Slope(double x) { return x * std::round(x) + x * x; }

const Numbers points = {1.25, -2.75, 0.25};

TEST(Control, ScalarsStopAndReplaceInEveryMode) {
  adfold::tape tape;
  for (double at : points) {
    EXPECT_EQ(Model(at).value(), Value(at));
    EXPECT_EQ(Model(adfold::dual(at, 2)).tangent(), 2 * Slope(at));
    real x = tape.input(at), y = Model(x);
    ASSERT_EQ(tape.backward(y), AD_OK);
    EXPECT_EQ(y.value(), Value(at));
    EXPECT_EQ(tape.adjoint(x), Slope(at));
  }
}

TEST(Control, ALoopsBodyStopsAndReplaces) {
  adfold::tape tape;
  std::vector<real> x = tape.inputs(points);
  auto body = [](const ad_point *point, void *data) -> ad_real {
    return Model(static_cast<real *>(data)[point->index[0]]);
  };
  ASSERT_EQ(tape.backward(ad_parallel_reduce(tape, AD_SUM, ad_box_1d(0, 3), body, x.data())),
            AD_OK);
  for (size_t k = 0; k < 3; k++) EXPECT_EQ(tape.adjoint(x[k]), Slope(points[k]));
}

TEST(Control, NothingOfAStoppedDerivativeOrAReplacedValueIsLeft) {
  adfold::tape tape;
  real x = tape.input(0), y = tape.input(3);
  real z = stop_derivative(sqrt(x)) + replace_value(2 * y, sqrt(x)) + replace_value(y + NAN, 4);
  ASSERT_EQ(tape.backward(z), AD_OK);
  EXPECT_EQ(z.value(), 4);
  EXPECT_EQ(tape.adjoints({x, y}), (Numbers{0, 3}));
  EXPECT_TRUE(std::isnan(tape.adjoint(replace_value(y, 1))));  // it has no adjoint of its own
}

TEST(Control, ErrorsAreNotStopped) {
  real failed = ad_input(nullptr, 2);
  EXPECT_EQ(stop_derivative(failed).status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(replace_value(failed, 1).status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(replace_value(1, failed).status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_detach(-1, &failed), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_detach(1, nullptr), AD_ERROR_ARGUMENT);

  adfold::tape tape;
  std::vector<real> state = {tape.input(1), adfold::index_value(ad_range(tape, 0, 2)), failed};
  EXPECT_EQ(detach(state), AD_ERROR_NODE);
  EXPECT_EQ(state[0].tangent(), 0);
  EXPECT_EQ(state[1].status(), AD_ERROR_NODE);
  EXPECT_EQ(state[2].status(), AD_ERROR_ARGUMENT);
  EXPECT_EQ(ad_array_status(ad_array_detach(ad_array{})), AD_ERROR_ARGUMENT);
}

TEST(Control, DetachedScalarsGoOnIntoTheNextRecording) {
  adfold::tape tape;
  std::vector<real> before = tape.inputs({2, 3}), after = tape.inputs({5});
  EXPECT_EQ(detach(before), AD_OK);
  tape.reset();
  EXPECT_EQ(detach(after), AD_OK);
  real x = tape.input(1);
  ASSERT_EQ(tape.backward(x * before[0] * before[1] * after[0]), AD_OK);
  EXPECT_EQ(tape.adjoint(x), 30);
}

TEST(Control, SeedsWeighSeveralOutputs) {
  adfold::tape tape;
  real x = tape.input(3), y = tape.input(0);
  ASSERT_EQ(tape.backward({x * x, x + y, sqrt(y), 7}, {2, -1, 0, 5}), AD_OK);
  EXPECT_EQ(tape.adjoints({x, y}), (Numbers{11, -1}));
  EXPECT_EQ(tape.backward({x, y}, {1}), AD_ERROR_ARGUMENT);
}

class ControlInKernels : public OnExecutor {};
ON_EVERY_EXECUTOR(ControlInKernels);

TEST_P(ControlInKernels, NodesStopAndReplaceInBothModes) {
  Tape tape(0, executor());
  Numbers gradient(3), tangents(3), values(3), ones(3, 1);
  ad_index i = ad_range(tape, 0, 3);
  ad_array x = ad_array_input(tape, ad_shape(3), points.data(), gradient.data());
  ASSERT_EQ(ad_backward(tape, adfold::fold(AD_SUM, Model(adfold::at(x, i)), i)), AD_OK);
  ad_array duals = ad_array_dual(tape, ad_shape(3), points.data(), ones.data());
  ad_array y = ad_map(Model(adfold::at(duals, i)), i);
  ASSERT_EQ(ad_array_tangents(y, tangents.data()), AD_OK);
  ASSERT_EQ(ad_array_values(y, values.data()), AD_OK);
  for (size_t k = 0; k < 3; k++) {
    EXPECT_EQ(values[k], Value(points[k]));
    EXPECT_EQ(gradient[k], Slope(points[k]));
    EXPECT_EQ(tangents[k], Slope(points[k]));
  }
}

TEST_P(ControlInKernels, ScalarsAndNodesTradeValuesAndDerivatives) {
  Tape tape(0, executor());
  Numbers gradient(3);
  ad_index i = ad_range(tape, 0, 3);
  real x = adfold::at(ad_array_input(tape, ad_shape(3), points.data(), gradient.data()), i);
  real p = ad_input(tape, 10);
  real top = adfold::fold(AD_MAX, replace_value(x, -stop_derivative(x)), i);
  real sum = adfold::fold(AD_SUM, replace_value(p, x) + 2 * replace_value(x, p), i);
  EXPECT_EQ(top.value(), 2.75);
  EXPECT_EQ(sum.value(), 58.75);
  const ad_real outputs[] = {top, sum};
  const double seeds[] = {100, 1};
  ASSERT_EQ(ad_backward_seeded(tape, 2, outputs, seeds), AD_OK);
  EXPECT_EQ(gradient, (Numbers{2, 102, 2}));
  EXPECT_EQ(ad_adjoint(tape, p), 3);
}

TEST_P(ControlInKernels, ADetachedArrayCarriesStateOverResetsInConstantMemory) {
  Tape tape(0, executor());
  const Numbers strided = {1, 0, 2, 0, 3};
  ad_array first = ad_array_borrow(tape, ad_shape_strided(ad_shape(3), 2), strided.data(), nullptr);
  ad_array state = ad_array_detach(first);
  size_t bytes = 0;
  for (int window = 0; window < 5; window++) {
    ad_tape_reset(tape);
    real rate = ad_input(tape, 2);
    ad_index i = ad_range(tape, 0, 3);
    ad_array next = ad_map(rate * adfold::at(state, i), i);
    ASSERT_EQ(ad_backward(tape, adfold::fold(AD_SUM, adfold::at(next, i), i)), AD_OK);
    EXPECT_EQ(ad_adjoint(tape, rate), 6 << window);
    ASSERT_EQ(ad_array_release(state), AD_OK);
    state = ad_array_detach(next);
    if (window == 2) bytes = ad_tape_bytes(tape);
  }
  EXPECT_EQ(ad_tape_bytes(tape), bytes);

  ad_tape_reset(tape);
  ad_array copy = ad_array_copy(state);
  for (ad_array target : {state, copy}) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store(kernel, -1.0, target, 1);
    EXPECT_EQ(ad_kernel_run(kernel), target.id == copy.id ? AD_OK : AD_ERROR_ARGUMENT);
  }
  Numbers values(3);
  ad_array_values(state, values.data());
  EXPECT_EQ(values, (Numbers{32, 64, 96}));
  ad_array_release(state);
  EXPECT_EQ(ad_array_status(state), AD_ERROR_STALE);
  ad_array_values(copy, values.data());
  EXPECT_EQ(values, (Numbers{32, -1, 96}));
}

}  // namespace
