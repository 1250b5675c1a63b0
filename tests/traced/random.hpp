// Random bodies, traced, against the same bodies run point by point on plain integers and scalars.
// A body is a tree of statements, which one template interprets for either.
#include <cstdlib>
#include <random>

#include "traced/support.hpp"

namespace random_bodies {

constexpr int POINTS = 7, WIDTH = 4, LOCALS = 3;

enum Kind { SET, STORE, ADD_TO_BIN, COUNT, ACCUMULATE, IF, LOOP, BREAK, RETURN, NESTED, KINDS };

struct Statement {
  Kind kind;
  unsigned choices;  // seeds the statement's expressions
  std::vector<Statement> yes, no;
};

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
inline std::vector<Statement> Draw(std::mt19937 &random, int depth) {
  std::vector<Statement> block(1 + random() % (depth + 2U));
  for (Statement &statement : block) {
    statement.kind = static_cast<Kind>(random() % (KINDS + 4) % KINDS);
    statement.choices = static_cast<unsigned>(random());
    if (depth == 0 || (statement.kind != IF && statement.kind != LOOP)) continue;
    statement.yes = Draw(random, depth - 1);
    if (random() % 2) statement.no = Draw(random, depth - 1);
  }
  return block;
}

// `x` is only read, each point owns a row of `u`, and any may add to `bins`.
template <class Integer, class Fields>
class Interpreter {
 public:
  Interpreter(const Fields &fields, Integer point, Real &sum) : f_(fields), i_(point), sum_(sum) {
    for (int k = 0; k < LOCALS; k++) locals_[k] = f_.x(WIDTH * i_ + k);
  }

  enum Exit { GOES_ON, BREAKS, RETURNS };

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  Exit Run(const std::vector<Statement> &block) {
    for (const Statement &statement : block) {
      random_.seed(statement.choices);
      Exit exit = GOES_ON;
      if (statement.kind == IF) exit = Run(Condition() ? statement.yes : statement.no);
      if (statement.kind == LOOP) exit = Loop(statement.yes);
      if (statement.kind == BREAK && Condition()) exit = BREAKS;
      if (statement.kind == RETURN && Condition() && Condition()) exit = RETURNS;
      if (statement.kind == NESTED) Nest();
      if (statement.kind < IF) Assign(statement.kind);
      if (exit != GOES_ON) return exit;
    }
    return GOES_ON;
  }

 private:
  int Pick(unsigned count) { return static_cast<int>(random_() / 7 % count); }

  Integer Column() {
    const int kind = Pick(4), column = Pick(WIDTH);
    if (kind == 0) return f_.map(i_, column);
    return kind == 1 ? Integer((i_ + state_) % WIDTH) : Integer((column + state_) % WIDTH);
  }

  // NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
  Real Value(int depth = 2) {
    const int kind = Pick(depth > 0 ? 11 : 4);
    if (kind == 0) return f_.u(i_, Column());
    if (kind == 1) return f_.x((WIDTH * i_ + 5 * Column()) % (WIDTH * POINTS));
    if (kind == 2) return locals_[Pick(LOCALS)];
    if (kind == 3) return f_.a * (Pick(2) ? f_.a + f_.b : Real(0.3 * state_ - 0.7));
    const Real a = Value(depth - 1), b = Value(depth - 1);
    if (kind == 4) return a + b;
    if (kind == 5) return a * b;
    if (kind == 6) return a - 0.1 * b * Index(i_);
    if (kind == 7) return sin(a) / (2 + b * b);
    return kind == 8 ? max(a, b + 0.01) : a + cos(b);
  }

  bool Condition() {
    const int kind = Pick(6), number = Pick(WIDTH);
    if (kind == 0) return Column() <= number;
    if (kind == 1) return 2 * i_ != number + state_ && i_ < number + 3;
    if (kind == 2) return state_ % 2 == 0;
    const Real a = Value(1);
    return kind == 3 ? a > 0.1 * number : a < Value(1) + 0.01;
  }

  void Assign(Kind kind) {
    if (kind == COUNT) {
      state_ += Pick(4) ? 1 : static_cast<int>(f_.map(i_, 0) & 1);
      return;
    }
    Real &target = kind == SET          ? locals_[Pick(LOCALS)]
                   : kind == STORE      ? f_.u(i_, Column())
                   : kind == ADD_TO_BIN ? f_.bins(Column())
                                        : sum_;
    const Real value = Value();
    if (kind > STORE || Pick(2))
      target = Pick(2) ? target + value : target - value;
    else
      target = value;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  Exit Loop(const std::vector<Statement> &block) {
    const Integer trips = Pick(2) ? Integer(2) : Integer(f_.map(i_, 1) / 2 + 1);
    for (int trip = 0; trip < trips; trip++, state_++)
      if (const Exit exit = Run(block); exit != GOES_ON) return exit == BREAKS ? GOES_ON : exit;
    return GOES_ON;
  }

  void Nest() {
    const int kind = Pick(3);
    const Real scale = Value(0);
    const int column = Pick(WIDTH);
    const Integer end = f_.map(i_, column) + Pick(2);
    locals_[0] = f_.Scan(end, kind, locals_[1], [&](Integer k, Real &carried) {
      Real &element = f_.u(i_, k);
      if (kind == 0) element = element > 0 ? element * scale : sin(element) + scale;
      if (kind == 1) carried += element * scale;
      if (kind == 2) element = carried = carried < 0.2 ? carried + element : carried * scale;
    });
  }

  const Fields &f_;
  Integer i_;
  Real &sum_;
  Real locals_[LOCALS];
  int state_ = 0;
  std::minstd_rand random_;
};

struct Plain {
  Real a, b, *all;
  const int *columns;
  Real &x(int64_t k) const { return all[k]; }
  Real &u(int64_t i, int64_t k) const { return all[WIDTH * (POINTS + i) + k]; }
  Real &bins(int64_t k) const { return all[int64_t{2} * WIDTH * POINTS + k]; }
  int64_t map(int64_t i, int64_t k) const { return columns[WIDTH * i + k]; }

  template <class Body>
  Real Scan(int64_t end, int kind, Real first, const Body &body) const {
    Real carried = kind == 1 ? 0 : first;
    for (int64_t k = 0; k < end; k++) body(k, carried);
    return carried;
  }
};

struct Viewed {
  Real a, b;
  ad_tape *tape;
  Reals x, u, bins;
  Integers map;

  template <class Body>
  Real Scan(Index end, int kind, Real first, const Body &body) const {
    if (kind == 1) return parallel_reduce(tape, AD_SUM, box(0, end), body);
    if (kind == 2) return parallel_scan(tape, box(0, end), first, body);
    parallel_for(tape, box(0, end), [&](Index k) { body(k, first); });
    return first;
  }
};

constexpr int ELEMENTS = WIDTH * POINTS, INPUTS = 2 * ELEMENTS + WIDTH + 2;

// The value of a weighted sum of all that the body leaves, and then its gradient. With a
// direction, they are the sum's slope and a product with its Hessian.
inline Numbers Outcome(unsigned seed, bool is_directed, bool uses_views, bool *was_traced) {
  std::mt19937 random(seed);
  const std::vector<Statement> body = Draw(random, 2);
  Numbers numbers(INPUTS);
  int columns[ELEMENTS];
  for (double &number : numbers) number = static_cast<double>(random()) / 0x1p31 - 1;
  for (int &column : columns) column = static_cast<int>(random() % WIDTH);

  ad_tape_options options{};
  options.executor = Executor();
  const adfold::tape tape(options);
  const std::vector<Real> inputs = tape.inputs(numbers);
  std::vector<Real> all = inputs;
  for (int k = 0; k < INPUTS && is_directed; k++) all[k] = ad_directed(tape, all[k], std::sin(k));
  Real sum, *u = &all[ELEMENTS], *bins = u + ELEMENTS;
  if (uses_views) {
    const Viewed fields{all[INPUTS - 2],
                        all[INPUTS - 1],
                        tape,
                        Reals(ad_array_pack(tape, ad_shape(ELEMENTS), all.data())),
                        Reals(ad_array_pack(tape, ad_shape(POINTS, WIDTH), u)),
                        Reals(ad_array_pack(tape, ad_shape(WIDTH), bins)),
                        Integers(ad_array_int32(tape, ad_shape(POINTS, WIDTH), columns))};
    sum = parallel_reduce(tape, AD_SUM, box(0, POINTS), [&](Index i, Real &s) {
      Interpreter<Index, Viewed>(fields, i, s).Run(body);
    });
    ad_array_unpack(fields.u.array(), u);
    ad_array_unpack(fields.bins.array(), bins);
    *was_traced = ad_tape_loop(tape, 0)->traced == 1;
  } else {
    const Plain fields{all[INPUTS - 2], all[INPUTS - 1], all.data(), columns};
    for (int64_t i = 0; i < POINTS; i++) Interpreter<int64_t, Plain>(fields, i, sum).Run(body);
  }
  for (int k = 0; k < ELEMENTS + WIDTH; k++) sum += std::cos(k) * u[k];
  if (is_directed) sum = ad_slope(sum);
  EXPECT_EQ(tape.backward(sum), AD_OK) << "seed " << seed << ": " << tape.message();
  Numbers outcome = tape.adjoints(inputs);
  outcome.insert(outcome.begin(), sum.value());
  return outcome;
}

inline unsigned FromEnvironment(const char *name, unsigned otherwise) {
  const char *text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread sets it
  return text ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

// Returns the share of the bodies that were traced.
inline double Compare(unsigned first, unsigned count, bool is_directed = false) {
  unsigned traced = 0;
  for (unsigned seed = first; seed < first + count && !testing::Test::HasFailure(); seed++) {
    bool was_traced = false;
    const Numbers expected = Outcome(seed, is_directed, false, nullptr);
    const Numbers got = Outcome(seed, is_directed, true, &was_traced);
    double size = 1;
    for (double number : expected) size = std::max(size, std::fabs(number));
    for (size_t k = 0; k < expected.size() && !testing::Test::HasFailure(); k++)
      EXPECT_NEAR(got[k], expected[k], 1e-11 * size) << "seed " << seed << ", number " << k;
    traced += was_traced;
  }
  return static_cast<double>(traced) / count;
}

TEST(RandomBodies, AgreeWithTheirPoints) { EXPECT_GE(Compare(0, 12), 0.75); }

TEST(RandomBodies, AgreeWithTheirPointsLarge) {
  const double share =
      Compare(FromEnvironment("ADFOLD_TEST_FIRST", 12), FromEnvironment("ADFOLD_TEST_COUNT", 500));
  RecordProperty("traced", std::to_string(share));
  EXPECT_GE(share, 0.85);
}

TEST(RandomBodies, AgreeInSecondDerivativesLarge) {
  EXPECT_GE(Compare(FromEnvironment("ADFOLD_TEST_FIRST", 0),
                    FromEnvironment("ADFOLD_TEST_COUNT", 100), true),
            0.85);
}

}  // namespace random_bodies
