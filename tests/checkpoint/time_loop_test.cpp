// adfold::time_loop. The reference is the same model on double, with no tape.
#include <gtest/gtest.h>

#include <adfold/adfold.hpp>
#include <numeric>
#include <optional>

namespace {

using adfold::real;
using Index = adfold::index;
using View = adfold::view<real>;
using Numbers = std::vector<double>;

constexpr int kCells = 6, kSteps = 9;
constexpr size_t kBudget = 1 << 22;
const Numbers kStart = {1, 0.5, -0.25, 2, 0.125, 0.75}, kWeights = {1, 2, 3, 4, 5, 6};
constexpr double kRate = 0.05;

bool Says(const adfold::tape &tape, const std::string &words) {
  return std::string(tape.message()).find(words) != std::string::npos;
}

// A nonlinear diffusion on a ring, whose step grows with the field. x is the field and the rate.
template <class Number>
Number Reference(std::vector<Number> x) {
  const Number rate = x.back();
  Number time = 0, cost = 0;
  for (int step = 0; step < kSteps; step++) {
    std::vector<Number> flux(kCells);
    for (int i = 0; i < kCells; i++) flux[i] = kWeights[i] * sin(x[(i + 1) % kCells] - x[i]);
    const Number dt = rate * (1.0 + x[0] * x[0]);
    for (int i = 0; i < kCells; i++) x[i] += dt * (flux[i] - flux[(i + kCells - 1) % kCells]);
    time += dt;
    cost += x[1] * dt;
  }
  return cost + time + x[2] * x[3];
}

// By a complex step, which is exact to rounding.
double Derivative(size_t k) {
  std::vector<std::complex<double>> x(kStart.begin(), kStart.end());
  x.emplace_back(kRate);
  x[k] += std::complex<double>(0, 1e-100);
  return Reference(x).imag() * 1e100;
}

// In the style of a real code: views as members, and a tape that the loops' wrapper finds.
struct Domain {
  ad_tape *tape;
  View u, next, flux;
  adfold::view<const real> weight;
  real rate, time;
  int cycle = 0;
  adfold::time_loop loop;

  Domain(ad_tape *given, ad_array start, real given_rate)
      : tape(given),
        u(start),
        next(tape, kCells),
        flux(tape, kCells),
        weight(View(ad_array_constant(tape, ad_shape(kCells), kWeights.data()))),
        rate(given_rate) {
    loop.state(u, time, cycle).work(next, flux).parameters(weight, rate).tape_pointer(tape);
  }

  real Advance() {
    const adfold::box cells(0, kCells);
    adfold::parallel_for(
        tape, cells, [&](Index i) { flux(i) = weight(i) * sin(u(wrap(i + 1, kCells)) - u(i)); });
    const real dt = rate * (1 + u(0) * u(0));
    adfold::parallel_for(
        tape, cells, [&](Index i) { next(i) = u(i) + dt * (flux(i) - flux(wrap(i - 1, kCells))); });
    std::swap(u, next);
    time += dt;
    cycle++;
    return u(1) * dt;
  }

  real Run() {
    const ad_status status = loop.run(tape, kBudget, [this](ad_step &step) {
      step.cost = Advance();
      step.done = cycle == kSteps;
    });
    EXPECT_EQ(status, AD_OK) << ad_tape_message(tape);
    return loop.cost() + time + u(2) * u(3);
  }
};

TEST(CxxTimeLoop, RunsAModelOnItsOwnVariablesInEachMode) {
  Numbers x = kStart, gradient(kCells), direction(kCells);
  x.push_back(kRate);
  const double value = Reference(x);
  const ad_shape shape = ad_shape(kCells);
  adfold::tape tape;

  Domain plain(tape, ad_array_constant(tape, shape, x.data()), kRate);
  EXPECT_NEAR(plain.Run().value(), value, 1e-13);
  EXPECT_EQ(plain.loop.steps(), kSteps);

  direction[4] = 1;
  Domain forward(tape, ad_array_dual(tape, shape, x.data(), direction.data()),
                 adfold::dual(kRate, 2));
  EXPECT_NEAR(ad_tangent(forward.Run()), Derivative(4) + 2 * Derivative(kCells), 1e-11);

  const real rate = tape.input(kRate);
  Domain reverse(tape, ad_array_borrow(tape, shape, x.data(), gradient.data()), rate);
  const real cost = reverse.Run();
  EXPECT_NEAR(cost.value(), value, 1e-13);
  const ad_array last = reverse.u.array();
  reverse.cycle = 77;
  reverse.rate = 5;
  for (int sweep = 0; sweep < 2; sweep++) {
    ASSERT_EQ(tape.backward(cost), AD_OK) << tape.message();
    for (size_t k = 0; k < kCells; k++) EXPECT_NEAR(gradient[k], Derivative(k), 1e-12);
    EXPECT_NEAR(tape.adjoint(rate), Derivative(kCells), 1e-11);
  }
  EXPECT_EQ(reverse.cycle, 77);
  EXPECT_EQ(reverse.rate.value(), 5);
  EXPECT_EQ(reverse.u.array().id, last.id);
  EXPECT_EQ(reverse.tape, static_cast<ad_tape *>(tape));
}

// Two elements, 2 and 3, and their gradient.
struct Pair {
  adfold::tape tape;
  Numbers values = {2, 3}, gradient = {0, 0};
  View u{ad_array_input(tape, ad_shape(2), values.data(), gradient.data())};
  adfold::time_loop loop;

  template <class Step>
  ad_status Run(int steps, const Step &work) {
    return loop.run(tape, kBudget, [=](ad_step &step) {
      work(step);
      step.done = step.number + 1 == steps;
    });
  }
};

void Square(ad_tape *tape, const View &to, const View &from) {
  adfold::parallel_for(tape, adfold::box(0, from.extent(0)),
                       [=](Index i) { to(i) = from(i) * from(i); });
}

TEST(CxxTimeLoop, TakesCopiesSubviewsAndTheHandleAlong) {
  Pair p;
  const View copy = p.u, tail = p.u.subview(std::pair(1, 2));
  const ad_array handle = p.u.array();
  p.loop.state(copy);
  ASSERT_EQ(p.Run(2, [=](ad_step &step) { Square(step.tape, tail, tail); }), AD_OK);
  EXPECT_EQ(ad_value(ad_at(handle, 1)), 81);
  ASSERT_EQ(p.tape.backward(p.u(0) + tail(0)), AD_OK) << p.tape.message();
  EXPECT_EQ(p.gradient, (Numbers{1, 4 * 27}));
}

TEST(CxxTimeLoop, KeepsACopyWithItsArrayWhenViewsAreSwapped) {
  Pair p;
  std::vector<View> levels = {p.u, View(p.tape, 2)};
  p.loop.state(levels);
  p.Run(3, [&](ad_step &step) {
    Square(step.tape, levels[1], levels[0]);
    std::swap(levels[0], levels[1]);
    step.cost = p.u(0);  // 2, and then 16 twice
  });
  EXPECT_EQ(levels[0](0).value(), 256);
  EXPECT_EQ(p.loop.cost().value(), 34);
  ASSERT_EQ(p.tape.backward(p.loop.cost()), AD_OK) << p.tape.message();
  EXPECT_EQ(p.gradient, (Numbers{1 + 2 * 32, 0}));
}

TEST(CxxTimeLoop, TakesNewViewsAndViewsThatShareOneArray) {
  Pair p;
  View before = p.u;
  const View first = p.u;
  std::vector<real> sums(2), others(2);
  p.loop.state(p.u, before, sums, others);
  p.Run(3, [&](ad_step &step) {
    before = p.u;
    p.u = View(step.tape, 2);
    Square(step.tape, p.u, before);
    others[0] = sums[0] + before(0);
    sums.swap(others);
  });
  EXPECT_EQ(first.status(), AD_ERROR_STALE) << "no checkpoint keeps the array that u left";
  ASSERT_EQ(p.tape.backward(p.u(0) + before(1) + sums[0]), AD_OK) << p.tape.message();
  EXPECT_EQ(p.gradient, (Numbers{8 * 128 + 1 + 4 + 32, 4 * 27}));
}

TEST(CxxTimeLoop, RunsTwiceInARowAndInsideAnother) {
  Pair p;
  adfold::time_loop inner;
  p.loop.state(p.u);
  inner.state(p.u);
  p.Run(1, [&](ad_step &step) { Square(step.tape, p.u, p.u); });
  p.Run(2, [&](ad_step &outer) {
    inner.run(outer.tape, kBudget / 8, [&](ad_step &step) {
      p.u(0) *= p.u(1);
      step.done = step.number == 1;
    });
  });
  EXPECT_EQ(p.u(0).value(), 4 * 6561);  // x^2 y^8
  ASSERT_EQ(p.tape.backward(p.u(0)), AD_OK) << p.tape.message();
  EXPECT_EQ(p.gradient, (Numbers{4 * 6561, 4 * 8 * 2187}));
}

TEST(CxxTimeLoop, CarriesSecondDerivatives) {
  Pair p;
  View next(p.tape, 2);
  real factor = ad_directed(p.tape, 1, 0);
  ASSERT_EQ(ad_array_direct(p.u.array(), ad_array_filled(p.tape, ad_shape(2), 1)), AD_OK);
  p.loop.state(p.u).work(next).parameters(factor);
  p.Run(2, [&](ad_step &step) {
    Square(step.tape, next, p.u);
    std::swap(p.u, next);
  });
  ASSERT_EQ(p.tape.backward(ad_slope(factor * (p.u(0) + p.u(1)))), AD_OK) << p.tape.message();
  EXPECT_EQ(p.gradient, (Numbers{12 * 4, 12 * 9}));
}

TEST(CxxTimeLoop, RefusesWhatIsNotListed) {
  Pair p;
  const View constant(p.tape, 2);
  p.loop.state(p.u);
  EXPECT_EQ(p.Run(2, [&](ad_step &step) { Square(step.tape, p.u, constant); }), AD_ERROR_TAPE);
  EXPECT_TRUE(Says(p.tape, "among the parameters")) << p.tape.message();
  EXPECT_NE(p.u.status(), AD_OK);

  Pair q;
  const View stranger(q.u.array());
  q.loop.state(q.u);
  EXPECT_NE(q.Run(2, [&](ad_step &step) { step.cost = stranger(0); }), AD_OK);

  Pair r;
  int calls = 0;
  r.loop.state(r.u);
  ASSERT_EQ(r.Run(3, [&](ad_step &) { r.u(0) *= ++calls; }), AD_OK);
  EXPECT_EQ(r.tape.backward(r.u(0)), AD_ERROR_CHANGED);
}

TEST(CxxTimeLoop, RefusesAWorkArrayThatIsReadFirstAndAParameterThatIsWritten) {
  Pair p;
  View scratch(p.tape, 2);
  p.loop.state(p.u).work(scratch);
  p.Run(2, [&](ad_step &) { p.u(0) *= scratch(0); });
  EXPECT_EQ(p.tape.backward(p.u(0)), AD_ERROR_CHANGED) << p.tape.message();

  Pair q;
  q.loop.parameters(q.u);
  EXPECT_EQ(q.Run(2, [&](ad_step &step) { Square(step.tape, q.u, q.u); }), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(Says(q.tape, "parameter")) << q.tape.message();

  Pair r;
  View part = r.u.subview(std::pair(0, 1));
  r.loop.state(part);
  EXPECT_EQ(r.Run(1, [](ad_step &) {}), AD_ERROR_ARGUMENT);
  EXPECT_TRUE(Says(r.tape, "subview")) << r.tape.message();
}

TEST(CxxTimeLoop, FailsASweepAfterTheLoopOrAViewHasGone) {
  for (const bool keeps_loop : {false, true}) {
    Pair p;
    std::optional<adfold::time_loop> loop(std::in_place);
    std::optional<View> listed = p.u;
    loop->state(*listed).run(p.tape, kBudget, [&](ad_step &step) {
      Square(step.tape, p.u, p.u);
      step.done = true;
    });
    if (keeps_loop)
      listed.reset();
    else
      loop.reset();
    EXPECT_EQ(p.tape.backward(p.u(0)), AD_ERROR_CHANGED);
    EXPECT_TRUE(Says(p.tape, "has been destroyed")) << p.tape.message();
  }
}

TEST(CxxTimeLoop, PassesAnExceptionOnOrFailsTheSweepWithItsText) {
  Pair p;
  ad_tape *current = p.tape;
  p.loop.state(p.u).tape_pointer(current);
  const auto fail_at_two = [](ad_step &step) {
    if (step.number == 2) throw std::domain_error("negative volume");
  };
  EXPECT_THROW(p.Run(5, fail_at_two), std::domain_error);
  EXPECT_EQ(current, static_cast<ad_tape *>(p.tape));
  EXPECT_EQ(p.u.status(), AD_ERROR_CALLBACK);

  Pair q;
  q.loop.state(q.u);
  q.Run(2, [](ad_step &step) {
    if (step.is_replay) throw std::runtime_error("the file has gone");
  });
  EXPECT_EQ(q.tape.backward(q.u(0)), AD_ERROR_CALLBACK);
  EXPECT_TRUE(Says(q.tape, "the file has gone")) << q.tape.message();
}

}  // namespace
