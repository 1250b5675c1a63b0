// Several directions in one pass: the drivers, and a tape of the user's own.
#ifndef ADFOLD_TESTS_SECOND_MANY_HPP
#define ADFOLD_TESTS_SECOND_MANY_HPP

#include <memory>

#include "second/kernels.hpp"

// A function with several results, which counts its runs.
struct Counted {
  std::function<Reals(ad_tape *tape, const Reals &x)> f;
  int runs = 0;

  static void Call(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y, void *data) {
    Counted &counted = *static_cast<Counted *>(data);
    counted.runs++;
    std::copy_n(counted.f(tape, Reals(x, x + n)).begin(), m, y);
  }
};

// Result k is x[k] times the sine of the next input, around a ring.
inline Reals Ring(ad_tape *, const Reals &x) {
  Reals y(x.size());
  for (size_t k = 0; k < x.size(); k++) y[k] = x[k] * sin(x[(k + 1) % x.size()]);
  return y;
}

inline Reals RingOfKernels(ad_tape *tape, const Reals &x) {
  const ad_array u = Pack(tape, x);
  const ad_index i = ad_range(tape, 0, Count(x));
  const ad_array ring =
      ad_map(ad_at(u, i) * sin(real(ad_at(u, ad_wrap(ad_shift(i, 1), Count(x))))), i);
  return ad_array_status(ring) == AD_OK ? Unpack(ring, x.size()) : Reals(x.size(), ad_at(ring, 0));
}

// The ring's Jacobian, or its transpose, times each of some vectors.
inline Numbers RingProducts(const Numbers &x, const Numbers &vectors, bool is_forward) {
  const size_t n = x.size();
  Numbers products(vectors.size());
  for (size_t first = 0; first < vectors.size(); first += n)
    for (size_t k = 0; k < n; k++) {
      const size_t next = (k + 1) % n;
      products[first + k] += std::sin(x[next]) * vectors[first + k];
      products[first + (is_forward ? k : next)] +=
          x[k] * std::cos(x[next]) * vectors[first + (is_forward ? next : k)];
    }
  return products;
}

inline Numbers Identity(size_t n) {
  Numbers identity(n * n);
  for (size_t k = 0; k < n; k++) identity[k * n + k] = 1;
  return identity;
}

inline Numbers Products(ad_tape *tape, Counted &f, const Numbers &x, int64_t m,
                        const Numbers &vectors, bool is_forward) {
  const int64_t count = Count(vectors) / (is_forward ? Count(x) : m);
  Numbers products(count * (is_forward ? m : Count(x)));
  EXPECT_EQ((is_forward ? ad_jacobian_matrix : ad_matrix_jacobian)(
                tape, Counted::Call, Count(x), x.data(), m, count, vectors.data(), nullptr,
                products.data(), &f),
            AD_OK)
      << ad_tape_message(tape);
  return products;
}

class ManyOnTheHost : public OnExecutor {
 protected:
  Tape tape_{0, executor()};
};
ON_INTERPRETERS(ManyOnTheHost);
class ManyLarge : public ManyOnTheHost {};
ON_EVERY_EXECUTOR(ManyLarge);

TEST_P(ManyLarge, DirectionsComeFromOneRunOfTheFunction) {
  const Numbers x = Noise(700), vectors = Noise(11 * x.size(), 3);
  for (auto ring : {Ring, RingOfKernels})
    for (bool is_forward : {true, false}) {
      Counted f = {ring};
      EXPECT_TRUE(AreNear(Products(tape_, f, x, Count(x), vectors, is_forward),
                          RingProducts(x, vectors, is_forward)));
      EXPECT_EQ(f.runs, 1);
    }
}

// The result is a times the squares of u, and the sum of those.
TEST_P(ManyLarge, TakeArraysAndScalarsOfAUsersTape) {
  const Numbers values = {1, 2, 3};
  Numbers gradient(3), found(16);
  const ad_array u = ad_array_borrow(tape_, ad_shape(3), values.data(), gradient.data());
  const real a = ad_input(tape_, 2);
  const ad_index i = ad_range(tape_, 0, 3);
  const ad_array squares = ad_map(a * square(real(ad_at(u, i))), i);
  const real sum = ad_fold(AD_SUM, ad_at(squares, i), i);
  const ad_buffer inputs[] = {ad_buffer_arrays(1, &u), ad_buffer_scalars(1, &a)};
  const ad_buffer outputs[] = {ad_buffer_scalars(1, &sum), ad_buffer_arrays(1, &squares)};
  const Numbers identity = Identity(4), rows = {4, 8, 12, 14, 4, 0, 0, 1, 0, 8, 0, 4, 0, 0, 12, 9};
  ad_tape_explain(tape_, true);
  EXPECT_EQ(ad_forward_many(tape_, 4, 2, inputs, identity.data(), 2, outputs, found.data()), AD_OK);
  EXPECT_EQ(found, (Numbers{4, 4, 0, 0, 8, 0, 8, 0, 12, 0, 0, 12, 14, 1, 4, 9}));
  EXPECT_EQ(ad_backward_many(tape_, 4, 2, outputs, identity.data(), 2, inputs, found.data()),
            AD_OK);
  EXPECT_EQ(found, rows);
  for (const char *pass : {"ad_map, tangents in 4 directions", "ad_map, adjoints in 4 directions"})
    EXPECT_NE(std::string(ad_tape_explanation(tape_)).find(pass), std::string::npos) << pass;
  EXPECT_EQ(ad_backward(tape_, sum), AD_OK);
  EXPECT_EQ(gradient, (Numbers{4, 8, 12}));

  // With this in the recording, a sweep takes one direction at a time, and tangents are refused.
  CheckpointedDiffusion(tape_, {a, a, a, a, a});
  found.assign(16, 0);
  EXPECT_EQ(ad_backward_many(tape_, 4, 2, outputs, identity.data(), 2, inputs, found.data()),
            AD_OK);
  EXPECT_EQ(found, rows);
  EXPECT_EQ(ad_forward_many(tape_, 4, 2, inputs, identity.data(), 2, outputs, found.data()),
            AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape_.Says("ad_checkpoint_loop")) << tape_.Message();
  EXPECT_TRUE(std::isnan(found.back()));
}

TEST_P(ManyOnTheHost, FindAChangedBorrowedArray) {
  if (GetParam() == "cuda") return;  // it works on its own copy
  Numbers values = {1, 2, 3}, gradient(3), found(9);
  const ad_array u = ad_array_borrow(tape_, ad_shape(3), values.data(), gradient.data());
  const ad_index i = ad_range(tape_, 0, 3);
  const ad_array squares = ad_map(square(real(ad_at(u, i))), i);
  const ad_buffer input = ad_buffer_arrays(1, &u), output = ad_buffer_arrays(1, &squares);
  const Numbers identity = Identity(3);
  values[1] = 5;
  EXPECT_EQ(ad_forward_many(tape_, 3, 1, &input, identity.data(), 1, &output, found.data()),
            AD_ERROR_CHANGED);
  EXPECT_EQ(ad_backward_many(tape_, 3, 1, &output, identity.data(), 1, &input, found.data()),
            AD_ERROR_CHANGED);
}

TEST(ManyDirections, OfAnyCountAreRight) {
  Tape tape;
  const Numbers x = Noise(5);
  for (size_t count : {0, 1, 3, 5, 8, 9, 17})
    for (bool is_forward : {true, false}) {
      Counted f = {Ring};
      const Numbers vectors = Noise(count * x.size(), 2);
      EXPECT_TRUE(AreNear(Products(tape, f, x, 5, vectors, is_forward),
                          RingProducts(x, vectors, is_forward)))
          << count;
    }
}

// The root's partial is infinite, and only the directions that reach it show that.
TEST(ManyDirections, KeepAnInfinityOutOfTheOthers) {
  Tape tape;
  Counted f = {[](ad_tape *, const Reals &x) {
    return Reals{sqrt(x[0]) + x[1], max(x[1], x[2]) * x[0], 7, x[3]};
  }};
  const Numbers x = {0, 2, 2, 5};
  Numbers identity = Identity(4);
  identity.resize(24);  // so that there are enough for a batch
  EXPECT_EQ(
      Products(tape, f, x, 4, identity, false),
      (Numbers{INFINITY, 1, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(
      Products(tape, f, x, 4, identity, true),
      (Numbers{INFINITY, 2, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
}

// The base of x y^2 has its gradient, and the slope has the product with its Hessian.
TEST(ManyDirections, PassThroughDirectedValues) {
  Tape tape;
  const Numbers x = {2, 3}, v = {1, -1}, identity = Identity(2);
  Reals directed(2);
  Numbers found(4);
  ASSERT_EQ(ad_directed_inputs(tape, 2, x.data(), v.data(), directed.data(), nullptr), AD_OK);
  const real f = directed[0] * directed[1] * directed[1];
  const Reals bases = {ad_undirected(directed[0]), ad_undirected(directed[1])};
  const Reals parts = {ad_undirected(f), ad_slope(f)};
  const ad_buffer in = ad_buffer_scalars(2, bases.data()), out = ad_buffer_scalars(2, parts.data());
  EXPECT_EQ(ad_backward_many(tape, 2, 1, &out, identity.data(), 1, &in, found.data()), AD_OK);
  EXPECT_EQ(found, (Numbers{9, 12, -6, 2}));
  EXPECT_EQ(ad_forward_many(tape, 2, 1, &in, identity.data(), 1, &out, found.data()), AD_OK);
  EXPECT_EQ(found, (Numbers{9, -6, 12, 2}));
}

TEST(ManyDirections, NameBadArguments) {
  Tape tape;
  const real x = ad_input(tape, 2), y = x * x;
  const ad_buffer in = ad_buffer_scalars(1, &x), out = ad_buffer_scalars(1, &y);
  Numbers numbers = {1, 2, 3};
  const auto says = [&](ad_status status, const char *cause) {
    const bool is_named = status == AD_ERROR_ARGUMENT && tape.Says(cause);
    return is_named ? testing::AssertionSuccess() : testing::AssertionFailure() << tape.Message();
  };
  EXPECT_TRUE(says(ad_forward_many(tape, 1, 1, &out, numbers.data(), 1, &out, &numbers[1]),
                   "belongs to no input"));
  ad_tape_reset(tape);
  EXPECT_EQ(ad_backward_many(tape, 1, 1, &out, numbers.data(), 1, &in, &numbers[1]),
            AD_ERROR_STALE);
  ad_tape_reset(tape);
  EXPECT_TRUE(
      says(ad_backward_many(tape, -1, 0, nullptr, nullptr, 0, nullptr, nullptr), "negative"));
  ad_tape_reset(tape);
  Counted f = {Ring};
  EXPECT_TRUE(says(ad_jacobian_matrix(tape, Counted::Call, 1, numbers.data(), 1, 2, numbers.data(),
                                      nullptr, &numbers[1], &f),
                   "overlap"));
  EXPECT_EQ(ad_matrix_jacobian(tape, Counted::Call, 1, numbers.data(), 1, INT64_MAX, numbers.data(),
                               nullptr, &numbers[1], &f),
            AD_ERROR_OVERFLOW);
  EXPECT_TRUE(says(ad_matrix_jacobian(tape, Counted::Call, 1, numbers.data(), 1, 1, &numbers[1],
                                      &numbers[1], &numbers[2], &f),
                   "values overlap"));
  EXPECT_EQ(f.runs, 0);
}

inline Numbers Jacobian(ad_tape *tape, Counted &f, const Numbers &x) {
  Numbers jacobian(x.size() * x.size());
  EXPECT_EQ(
      ad_jacobian(tape, Counted::Call, Count(x), x.data(), Count(x), nullptr, jacobian.data(), &f),
      AD_OK)
      << ad_tape_message(tape);
  return jacobian;
}

// The kernel reads a buffer that is gone before the sweep, as forward mode allows.
TEST(ManyColumns, ComeFromOneRecordingThatOutlivesWhatItBorrowed) {
  Tape tape(0, "simd");
  const Numbers x = Noise(30);
  Counted f = {[](ad_tape *on, const Reals &inputs) {
    Numbers ones(inputs.size(), 1.0);
    const ad_array weights = ad_array_borrow(on, ad_shape(Count(ones)), ones.data(), nullptr);
    const ad_array u = Pack(on, Ring(on, inputs));
    const ad_index i = ad_range(on, 0, Count(ones));
    Reals y = Unpack(ad_map(real(ad_at(u, i)) * ad_at(weights, i), i), ones.size());
    ones.assign(ones.size(), 7);
    return y;
  }};
  EXPECT_TRUE(AreNear(Jacobian(tape, f, x), RingProducts(x, Identity(x.size()), false)));
  EXPECT_EQ(f.runs, 2);
}

TEST(ManyColumns, NeverRecordAnExternalFunction) {
  Tape tape;
  const Numbers x = Noise(20);
  Counted f = {[](ad_tape *on, const Reals &inputs) {
    ad_external copy = {};
    copy.size = sizeof copy;
    copy.forward = [](const double *from, double *to, void *) { return *to = *from, AD_OK; };
    Reals y = Ring(on, inputs);
    const double number = ad_value(y[3]);
    EXPECT_EQ(ad_external_call(&copy, 1, &y[3], 1, &number, &y[3], nullptr), AD_OK);
    return y;
  }};
  EXPECT_TRUE(AreNear(Jacobian(tape, f, x), RingProducts(x, Identity(x.size()), false)));
}

TEST(ManyColumns, FallBackOnDualsWhenMemoryIsShort) {
  ad_tape_options options = {};
  options.size = sizeof options, options.memory_limit = 150000;
  const std::unique_ptr<ad_tape, void (*)(ad_tape *)> tape(ad_tape_create(&options),
                                                           ad_tape_destroy);
  const Numbers x = Noise(12);
  Counted f = {[](ad_tape *on, const Reals &inputs) {
    real waste = inputs[0];
    for (int k = 0; k < 10000; k++) waste *= inputs[1] / inputs[1] + 0 * inputs[2];
    return Ring(on, inputs);
  }};
  EXPECT_TRUE(AreNear(Jacobian(tape.get(), f, x), RingProducts(x, Identity(x.size()), false)));
  EXPECT_GT(f.runs, 12);
  EXPECT_STREQ(ad_tape_message(tape.get()), "");
}

// The function ignores the status of its kernels, which succeed on duals.
TEST(ManyColumnsLarge, NeverComeFromARecordingThatRanOutOfMemory) {
  Tape tape(1, "simd", 400000);
  const Numbers x = Noise(12);
  Counted f = {[](ad_tape *on, const Reals &inputs) {
    const ad_array u = Pack(on, Ring(on, inputs));
    const ad_index i = ad_range(on, 0, 12);
    for (int step = 0; step < 400; step++) {
      const ad_kernel kernel = ad_kernel_begin(on);
      ad_store(kernel, abs(real(ad_at(u, i))), u, i);
      ad_kernel_run(kernel);
    }
    return Unpack(u, 12);
  }};
  EXPECT_TRUE(AreNear(Jacobian(tape, f, x), RingProducts(x, Identity(x.size()), false)));
  EXPECT_GT(f.runs, 12);
}

TEST(ManyDirectionsLarge, GiveTheSameBitsOnAnyNumberOfThreads) {
  Counted f = {[](ad_tape *tape, const Reals &x) {
    Reals y(x.size());
    const real total = adfold::parallel_reduce(tape, AD_NORM2, adfold::box(0, Count(x)),
                                               [&](int64_t k) { return x[k]; });
    adfold::parallel_for(tape, adfold::box(0, Count(x)),
                         [&](int64_t k) { y[k] = x[k] * x[k / 2] / total; });
    return y;
  }};
  const Numbers x = Noise(9000), vectors = Noise(20 * x.size(), 1);
  for (bool is_forward : {true, false})
    EXPECT_EQ(Products(Tape(1), f, x, Count(x), vectors, is_forward),
              Products(Tape(3), f, x, Count(x), vectors, is_forward));
}

// A driver falls back on single directions, and a sweep of the user's own fails.
TEST(ManyDirectionsLarge, AnyShortageOfMemoryIsNamedOrHarmless) {
  const Numbers x = Noise(300), vectors = Noise(9 * x.size(), 1);
  for (bool is_forward : {true, false}) {
    const Numbers wanted = RingProducts(x, vectors, is_forward);
    ad_status own = AD_ERROR_MEMORY;
    for (size_t limit = 1; own == AD_ERROR_MEMORY; limit += 1000) {
      Tape tape(1, "simd", limit);
      Counted f = {RingOfKernels};
      Numbers found(vectors.size());
      const ad_status status = (is_forward ? ad_jacobian_matrix : ad_matrix_jacobian)(
          tape, Counted::Call, 300, x.data(), 300, 9, vectors.data(), nullptr, found.data(), &f);
      ASSERT_TRUE(status == AD_ERROR_MEMORY || (status == AD_OK && AreNear(found, wanted)))
          << limit;
      Reals inputs(x.size());
      if (ad_inputs(tape, 300, x.data(), inputs.data()) != AD_OK || status != AD_OK) continue;
      const Reals y = RingOfKernels(tape, inputs);
      const ad_buffer in = ad_buffer_scalars(300, inputs.data()),
                      out = ad_buffer_scalars(300, y.data());
      own = is_forward ? ad_forward_many(tape, 9, 1, &in, vectors.data(), 1, &out, found.data())
                       : ad_backward_many(tape, 9, 1, &out, vectors.data(), 1, &in, found.data());
      ASSERT_TRUE(own == AD_ERROR_MEMORY || (own == AD_OK && AreNear(found, wanted))) << limit;
    }
  }
}

#endif
