// Every reducer in every form and mode, on 1, 2 and 7 threads. A new form is one row of Forms().
#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "support/reducer_cases.hpp"
#include "support/tape.hpp"

namespace {

using reducer_cases::Exact;
using reducer_cases::Reference;
using reducer_cases::Spread;
using Numbers = std::vector<double>;
using Reals = std::vector<ad_real>;
using Reducer = const ad_reducer *;

// A form puts element k of `count`, a multiple of 6, in group(k, count). A scan has no groups.
struct Form {
  const char *name;
  int64_t (*results)(int64_t count);
  int64_t (*group)(int64_t k, int64_t count);
  ad_status (*run)(const Form &form, ad_tape *tape, Reducer reducer, int64_t count,
                   const ad_real *x, ad_real *y);
  bool exclusive = false;
};

template <int64_t kResults>
int64_t Fixed(int64_t /*count*/) {
  return kResults;
}
int64_t AsMany(int64_t count) { return count; }
int64_t Whole(int64_t /*k*/, int64_t /*count*/) { return 0; }

// Tiny segments with empty ones between, and two long ones.
int64_t Segment(int64_t k, int64_t count) {
  return k < count / 3 ? k / 3 * 2 : count - 2 + k / (count - count / 4);
}

std::vector<int64_t> Bins(const Form &form, int64_t count) {
  std::vector<int64_t> bins(count);
  for (int64_t k = 0; k < count; k++) bins[k] = form.group(k, count);
  return bins;
}

ad_status RunSegments(const Form &form, ad_tape * /*tape*/, Reducer r, int64_t count,
                      const ad_real *x, ad_real *y) {
  std::vector<int64_t> offsets(form.results(count) + 1);
  for (int64_t bin : Bins(form, count)) offsets[bin]++;
  ad_prefix_sums_int64(form.results(count), offsets.data(), offsets.data());
  return ad_reduce_segments(r, count, x, form.results(count), offsets.data(), y);
}

ad_status RunIndex(const Form &form, ad_tape * /*tape*/, Reducer r, int64_t count, const ad_real *x,
                   ad_real *y) {
  return ad_reduce_by_index(r, count, x, Bins(form, count).data(), form.results(count), y);
}

ad_status RunAxes(const Form & /*form*/, ad_tape * /*tape*/, Reducer r, int64_t count,
                  const ad_real *x, ad_real *y) {
  const int64_t extents[] = {count / 6, 3, 2};
  const int axes[] = {2, 0};
  return ad_reduce_axes(r, count, x, 3, extents, 2, axes, y);
}

ad_status RunArray(const Form & /*form*/, ad_tape * /*tape*/, Reducer r, int64_t count,
                   const ad_real *x, ad_real *y) {
  return ad_reduce_wide(r, count, x, y);
}

template <bool kInPlace>
ad_status RunScan(const Form &form, ad_tape * /*tape*/, Reducer r, int64_t count, const ad_real *x,
                  ad_real *y) {
  if (kInPlace) std::copy_n(x, count * r->width, y);
  return (form.exclusive ? ad_scan_exclusive : ad_scan_inclusive)(r, count, kInPlace ? y : x, y);
}

ad_status RunLoop(const Form & /*form*/, ad_tape *tape, Reducer r, int64_t count, const ad_real *x,
                  ad_real *y) {
  std::pair<const ad_real *, int> array(x, r->width);
  auto body = [](const ad_point *point, ad_real *terms, void *data) {
    auto [elements, width] = *static_cast<std::pair<const ad_real *, int> *>(data);
    std::copy_n(elements + point->index[0] * width, width, terms);
  };
  ad_reduction reduction = ad_into(r, y);
  return ad_parallel_reduce_many(tape, 1, &reduction, ad_box_1d(0, count), body, &array);
}

std::vector<Form> Forms() {
  return {
      {"Array", Fixed<1>, Whole, RunArray},
      {"Loop", Fixed<1>, Whole, RunLoop},
      {"InclusiveScan", AsMany, nullptr, RunScan<false>},
      {"InclusiveScanInPlace", AsMany, nullptr, RunScan<true>},
      {"ExclusiveScan", AsMany, nullptr, RunScan<false>, true},
      {"ExclusiveScanInPlace", AsMany, nullptr, RunScan<true>, true},
      {"Axes", Fixed<3>, [](int64_t k, int64_t) { return k / 2 % 3; }, RunAxes},
      {"Segments", AsMany, Segment, RunSegments},
      {"Index", Fixed<11>, [](int64_t k, int64_t) { return k * k % 11; }, RunIndex},
  };
}

double Direction(size_t k) { return Spread(7 * k + 3) - 0.3; }
double Seed(size_t k) { return Spread(5 * k + 1) + 0.1; }

std::vector<Exact> Expected(const Form &form, Reducer reducer, const Numbers &x) {
  int width = reducer->width;
  int64_t count = static_cast<int64_t>(x.size()) / width;
  std::vector<Reference> groups(form.group ? form.results(count) : 1, Reference(reducer));
  std::vector<Exact> y;
  auto emit = [&](const Reference &group) {
    for (int part = 0; part < width; part++) y.push_back(group.Result(part));
  };
  for (int64_t k = 0; k < count; k++) {
    Exact element[4];
    for (int part = 0; part < width; part++)
      element[part] = {x[k * width + part], Direction(k * width + part)};
    if (form.exclusive) emit(groups[0]);
    groups[form.group ? form.group(k, count) : 0].Add(element);
    if (!form.group && !form.exclusive) emit(groups[0]);
  }
  if (form.group)
    for (const Reference &group : groups) emit(group);
  return y;
}

enum class Mode { kPlain, kForward, kReverse };

// The values, and then the tangents or the gradient of the seeded sum.
Numbers Evaluate(const Form &form, Reducer reducer, Mode mode, int threads, const Numbers &numbers,
                 const Numbers &seeds, const Numbers &direction) {
  int usual = omp_get_max_threads();
  omp_set_num_threads(threads);
  Tape tape(threads);
  Reals x(numbers.size()), y(seeds.size());
  for (size_t k = 0; k < x.size(); k++)
    x[k] = mode == Mode::kReverse   ? ad_input(tape, numbers[k])
           : mode == Mode::kForward ? ad_dual(numbers[k], direction[k])
                                    : ad_constant(numbers[k]);
  EXPECT_EQ(form.run(form, tape, reducer, static_cast<int64_t>(x.size()) / reducer->width, x.data(),
                     y.data()),
            AD_OK);
  Numbers found;
  for (ad_real result : y) found.push_back(ad_value(result));
  if (mode == Mode::kReverse) {
    EXPECT_EQ(ad_backward_seeded(tape, static_cast<int64_t>(y.size()), y.data(), seeds.data()),
              AD_OK);
    for (ad_real input : x) found.push_back(ad_adjoint(tape, input));
  } else {
    for (ad_real result : y) found.push_back(ad_tangent(result));
  }
  omp_set_num_threads(usual);
  return found;
}

bool Near(double found, long double expected, long double slack) {
  return found == expected || (std::isnan(found) && std::isnan(expected)) ||
         (std::isfinite(expected) && std::abs(found - expected) <= slack);
}

void CheckAgainstReference(const Form &form, Reducer reducer, int64_t count,
                           const std::vector<int> &more_threads) {
  SCOPED_TRACE(std::string(reducer->name) + " of " + std::to_string(count));
  Numbers x = reducer_cases::Samples(reducer, count);
  std::vector<Exact> y = Expected(form, reducer, x);
  Numbers seeds(y.size()), direction(x.size());
  for (size_t k = 0; k < y.size(); k++) seeds[k] = Seed(k);
  for (size_t k = 0; k < x.size(); k++) direction[k] = Direction(k);
  for (Mode mode : {Mode::kPlain, Mode::kForward, Mode::kReverse}) {
    SCOPED_TRACE(static_cast<int>(mode));
    Numbers found = Evaluate(form, reducer, mode, 1, x, seeds, direction);
    long double forward = 0, backward = 0, size = 0;
    for (size_t k = 0; k < y.size(); k++) {
      ASSERT_TRUE(Near(found[k], y[k].value, 1e-10 * (1 + std::abs(y[k].value)))) << k;
      long double slope = mode == Mode::kForward ? y[k].slope : 0;
      ASSERT_TRUE(mode == Mode::kReverse ||
                  Near(found[y.size() + k], slope, 1e-9 * (1 + std::abs(slope))))
          << k;
      forward += seeds[k] * y[k].slope;
      size += std::abs(y[k].slope);
    }
    if (mode == Mode::kReverse) {
      for (size_t k = 0; k < x.size(); k++) backward += found[y.size() + k] * direction[k];
      EXPECT_TRUE(Near(static_cast<double>(backward), forward, 1e-11 * (1 + size)))
          << backward << " " << forward;
    }
    for (int threads : more_threads) {
      Numbers again = Evaluate(form, reducer, mode, threads, x, seeds, direction);
      EXPECT_EQ(std::memcmp(again.data(), found.data(), found.size() * sizeof(double)), 0)
          << threads << " threads";
    }
  }
}

class EveryReducer : public testing::TestWithParam<Form> {};

TEST_P(EveryReducer, AgreesWithItsFormula) {
  for (Reducer reducer : reducer_cases::All())
    for (int64_t count : {6, 12, 18, 102}) CheckAgainstReference(GetParam(), reducer, count, {});
}

TEST_P(EveryReducer, GivesTheSameBitsOnAnyThreadsWhenLarge) {
  for (Reducer reducer : reducer_cases::All())
    CheckAgainstReference(GetParam(), reducer, reducer->detail ? 49170 : 4614, {2, 7});
}

// Puts an edge's terms in one result, `gap` elements apart, among constants that change nothing.
void CheckEdge(const Form &form, const reducer_cases::Edge &edge, int64_t gap) {
  int64_t count = 6 * gap, result = form.group ? form.group(count - 2, count) : count - 1;
  bool selects = edge.reducer == AD_MAX || edge.reducer == AD_MIN;
  std::vector<int64_t> members;
  for (int64_t k = 0; k < count - form.exclusive; k++)
    if (!form.group || form.group(k, count) == result) members.push_back(k);
  bool ties_padding = selects && edge.value == *edge.reducer->identity && !edge.x.empty();
  if (members.size() < edge.x.size() || ties_padding) return;

  Numbers x(count, *edge.reducer->identity), seeds(form.results(count));
  auto place = [&](size_t k) { return members[k * members.size() / edge.x.size()]; };
  for (size_t k = 0; k < edge.x.size(); k++) x[place(k)] = edge.x[k];
  seeds[result] = 1;
  Numbers backward = Evaluate(form, edge.reducer, Mode::kReverse, 1, x, seeds, {});
  EXPECT_TRUE(Near(backward[result], edge.value, 1e-15 * std::abs(edge.value))) << backward[result];
  for (size_t k = 0; k < edge.x.size(); k++) {
    Numbers direction(count);
    direction[place(k)] = 1;
    Numbers forward = Evaluate(form, edge.reducer, Mode::kForward, 1, x, seeds, direction);
    for (double partial : {backward[seeds.size() + place(k)], forward[seeds.size() + result]})
      EXPECT_TRUE(Near(partial, edge.gradient[k], 1e-13 * std::abs(edge.gradient[k])))
          << k << ": " << partial;
  }
}

void CheckEdges(const Form &form, int64_t gap) {
  int row = 0;
  for (const reducer_cases::Edge &edge : reducer_cases::Edges()) {
    SCOPED_TRACE("row " + std::to_string(row++) + ", gap " + std::to_string(gap));
    CheckEdge(form, edge, gap);
  }
}

TEST_P(EveryReducer, KeepsTheEdgeRulesWithTrapsOn) {
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  for (int64_t gap : {2, 10}) CheckEdges(GetParam(), gap);
  fedisableexcept(FE_ALL_EXCEPT);
}

TEST_P(EveryReducer, KeepsTheEdgeRulesAcrossLargeGaps) { CheckEdges(GetParam(), 2100); }

TEST_P(EveryReducer, CarriesAStaleValueOnlyWhereItReaches) {
  const Form &form = GetParam();
  for (Reducer reducer : reducer_cases::All())
    for (int64_t count : {12, 120}) {
      Tape tape;
      Numbers numbers = reducer_cases::Samples(reducer, count);
      std::vector<Exact> expected = Expected(form, reducer, numbers);
      size_t width = reducer->width, stale = 7;
      Reals x(numbers.size()), y(expected.size());
      x[stale * width] = ad_input(tape, numbers[stale * width]);
      ad_tape_reset(tape);
      for (size_t k = 0; k < x.size(); k++)
        if (k != stale * width) x[k] = ad_input(tape, numbers[k]);
      EXPECT_EQ(form.run(form, tape, reducer, count, x.data(), y.data()), AD_ERROR_STALE)
          << reducer->name;
      for (size_t k = 0; k < y.size() / width; k++) {
        bool reached = form.group ? form.group(7, count) == static_cast<int64_t>(k)
                                  : k >= stale + form.exclusive;
        ASSERT_EQ(ad_real_status(y[k * width]), reached ? AD_ERROR_STALE : AD_OK)
            << reducer->name << k;
        ASSERT_TRUE(Near(ad_value(y[k * width]), expected[k * width].value, 1e-10));
      }
    }
}

INSTANTIATE_TEST_SUITE_P(Forms, EveryReducer, testing::ValuesIn(Forms()),
                         [](const auto &row) { return row.param.name; });

}  // namespace
