// Jobs whose cost must grow no faster than they do. Each is checked against plain scalars.
#include <cmath>
#include <functional>
#include <sstream>
#include <utility>

#include "kernel/executors.hpp"

namespace {

using Numbers = std::vector<double>;
using Reals = std::vector<ad_real>;

class Growth : public OnExecutor {};
ON_INTERPRETERS(Growth);

// Instructions times points, over all the passes so far.
double Work(ad_tape *tape) {
  std::istringstream text(ad_tape_explanation(tape));
  double work = 0;
  for (std::string line; std::getline(text, line);) {
    size_t at = line.find(" instructions at ");
    if (at == std::string::npos) continue;
    double product = std::stod(line.substr(line.rfind(' ', at - 1)));
    std::istringstream extents(line.substr(at + 17));
    for (std::string extent, word = "x"; word == "x" && extents >> extent >> word;)
      product *= std::stod(extent);
    work += product;
  }
  return work;
}

// A job of some size, as kernels and as scalars.
struct Job {
  std::function<int64_t(int64_t)> inputs;
  std::function<ad_real(ad_tape *, ad_array, int64_t)> kernels;
  std::function<ad_real(const Reals &, int64_t)> scalars;
};

struct Cost {
  double work, bytes;
};

Cost Check(const char *executor, const Job &job, int64_t size) {
  Numbers x(job.inputs(size)), gradient(x.size()), expected(x.size());
  for (size_t k = 0; k < x.size(); k++) x[k] = 1.5 + std::sin(static_cast<double>(k));
  Tape tape(0, executor), plain;
  Reals inputs(x.size());
  ad_inputs_with_gradient(plain, job.inputs(size), x.data(), inputs.data(), expected.data());
  ad_real truth = job.scalars(inputs, size);
  EXPECT_EQ(ad_backward(plain, truth), AD_OK);

  ad_tape_explain(tape, true);
  ad_real y =
      job.kernels(tape, ad_array_input(tape, ad_shape(x.size()), x.data(), gradient.data()), size);
  EXPECT_NEAR(ad_value(y), ad_value(truth), 1e-11 * std::fabs(ad_value(truth))) << tape.Message();
  for (int sweep = 0; sweep < 2; sweep++) {
    EXPECT_EQ(ad_backward(tape, y), AD_OK) << tape.Message();
    size_t wrong = 0;
    for (size_t k = 0; k < x.size(); k++)
      wrong += !(std::fabs(gradient[k] - expected[k]) <= 1e-10 * (1 + std::fabs(expected[k])));
    EXPECT_EQ(wrong, 0U) << "size " << size << ", sweep " << sweep;
  }
  return {Work(tape), static_cast<double>(ad_tape_peak_bytes(tape))};
}

// Raises the tape's limit until the job fits.
void ExpectRightOrShortOfMemory(const char *executor, const Job &job, int64_t size) {
  Numbers x(job.inputs(size), 1.5), gradient(x.size());
  const double truth = ad_value(job.scalars(Reals(x.size(), ad_constant(1.5)), size));
  ad_status status = AD_ERROR_MEMORY;
  for (size_t limit = 20000; status == AD_ERROR_MEMORY; limit += limit / 32) {
    Tape tape(0, executor, limit);
    ad_real y = job.kernels(
        tape, ad_array_input(tape, ad_shape(x.size()), x.data(), gradient.data()), size);
    status = ad_backward(tape, y);
    EXPECT_TRUE(status == AD_OK ? std::fabs(ad_value(y) - truth) <= 1e-11 * std::fabs(truth)
                                : status == AD_ERROR_MEMORY)
        << limit << ": " << tape.Message();
  }
}

// The reference executor explains few of its passes, and is slow.
void ExpectLinear(const std::string &executor, const Job &job, int64_t size) {
  Cost small = Check(executor.c_str(), job, size);
  if (executor == "reference") return;
  ExpectRightOrShortOfMemory(executor.c_str(), job, size);
  Cost large = Check(executor.c_str(), job, 10 * size);
  EXPECT_LE(large.work, 12 * small.work);
  EXPECT_LE(large.bytes, 12 * small.bytes);
}

ad_real SumOfSquares(const Reals &x) {
  ad_real sum = ad_constant(0);
  for (ad_real element : x) sum = ad_add(sum, ad_square(element));
  return sum;
}

constexpr int64_t kCells = 64;

// Each step changes the element that the first one points to, and moves that pointer.
TEST_P(Growth, SmallStoresMayFindTheirPlacesInTheStoredArray) {
  auto kernels = [](ad_tape *tape, ad_array x, int64_t steps) {
    ad_index i = ad_range(tape, 0, 1), all = ad_range(tape, 0, kCells * steps);
    for (int64_t s = 0; s < steps; s++) {
      ad_index place = ad_shift(ad_index_floor(ad_at(x, i)), 7);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store(kernel, ad_sin(ad_at(x, place)), x, place);
      ad_store(kernel, ad_add(ad_at(x, i), 1), x, i);
      ad_kernel_run(kernel);
    }
    return ad_fold(AD_SUM, ad_square(ad_at(x, all)), all);
  };
  auto scalars = [](Reals x, int64_t steps) {
    for (int64_t s = 0; s < steps; s++) {
      ad_real &element = x[static_cast<size_t>(ad_value(x[0])) + 7];
      element = ad_sin(element);
      x[0] = ad_add(x[0], 1);
    }
    return SumOfSquares(x);
  };
  ExpectLinear(GetParam(), {[](int64_t steps) { return kCells * steps; }, kernels, scalars}, 20);
}

TEST_P(Growth, AHistoryArrayKeepsOnlyWhatIsOverwritten) {
  auto kernels = [](ad_tape *tape, ad_array x, int64_t steps) {
    ad_array u = ad_array_filled(tape, ad_shape(steps + 1, kCells), 0.5);
    ad_index j = ad_range(tape, 0, kCells);
    for (int64_t s = 0; s < steps; s++) {
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_real product = ad_mul(ad_at(u, s, ad_wrap(ad_shift(j, 1), kCells)), ad_at(u, s + 1, j));
      ad_store(kernel, ad_sin(ad_add(product, ad_at(x, j))), u, s + 1, j);
      ad_kernel_run(kernel);
    }
    ad_real last = ad_fold(AD_SUM, ad_at(u, steps, j), j);
    ad_backward(tape, last);  // and afterwards the array is the newest again
    ad_index s = ad_range(tape, 0, steps + 1);
    return ad_fold(AD_SUM, ad_square(ad_at(u, s, j)), s, j);
  };
  auto scalars = [](const Reals &x, int64_t steps) {
    Reals u((steps + 1) * kCells, ad_constant(0.5));
    for (int64_t k = 0; k < steps * kCells; k++)
      u[k + kCells] =
          ad_sin(ad_add(ad_mul(u[k - k % kCells + (k + 1) % kCells], 0.5), x[k % kCells]));
    return SumOfSquares(u);
  };
  ExpectLinear(GetParam(), {[](int64_t) { return kCells; }, kernels, scalars}, 20);
}

// The first row and the last column are set in one kernel, which has a fold over a third range.
TEST_P(Growth, BoundariesThatAreSetInEachStepCopyNothing) {
  auto kernels = [](ad_tape *tape, ad_array x, int64_t steps) {
    ad_array u = ad_array_filled(tape, ad_shape(steps, kCells), 0.5);
    ad_index j = ad_range(tape, 0, kCells - 1), i = ad_range(tape, 0, 3), k = ad_range(tape, 0, 4);
    ad_real cost = ad_constant(0), term;
    for (int64_t s = 0; s < steps; s++) {
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store(kernel, ad_cos(ad_mul(ad_at(u, 0, ad_shift(j, 1)), ad_at(x, j))), u, 0, j);
      ad_store(kernel, ad_square(ad_at(u, 0, i)), u, i, kCells - 1);
      ad_kernel_fold(kernel, AD_SUM, ad_square(ad_at(u, 0, k)), &term);
      ad_kernel_run(kernel);
      cost = ad_add(cost, term);
    }
    return cost;
  };
  auto scalars = [](const Reals &x, int64_t steps) {
    Reals row(kCells, ad_constant(0.5));
    ad_real cost = ad_constant(0);
    for (int64_t s = 0; s < steps; s++) {
      const Reals old = row;
      for (int64_t j = 0; j + 1 < kCells; j++) row[j] = ad_cos(ad_mul(old[j + 1], x[j]));
      row.back() = ad_square(old[0]);
      cost = ad_add(cost, SumOfSquares(Reals(old.begin(), old.begin() + 4)));
    }
    return cost;
  };
  ExpectLinear(GetParam(), {[](int64_t) { return kCells; }, kernels, scalars}, 20);
}

TEST_P(Growth, SmallScattersCostNothingForTheRestOfTheArrayLarge) {
  constexpr int64_t kPoints = 4, kElementsForAScatter = 128;
  for (const ad_reducer *reducer : {static_cast<const ad_reducer *>(nullptr), AD_SUM, AD_MAX,
                                    AD_MIN, AD_LOGSUMEXP, AD_NORM2, AD_PROD}) {
    SCOPED_TRACE(reducer ? reducer->name : "assignment");
    // Neighbouring scatters overlap, and those with a reducer hit one element twice.
    auto place = [=](int64_t s, int64_t q) {
      return s + 100 * (reducer && q == 3 ? 0 : q) + q % 2;
    };
    auto kernels = [=](ad_tape *tape, ad_array x, int64_t count) {
      ad_array z = ad_array_filled(tape, ad_shape(kElementsForAScatter * count), 1.25);
      ad_index j = ad_range(tape, 0, kPoints), i = ad_range(tape, 0, kElementsForAScatter * count);
      for (int64_t s = 0; s < count; s++) {
        const int64_t places[] = {place(s, 0), place(s, 1), place(s, 2), place(s, 3) - !!reducer};
        ad_kernel kernel = ad_kernel_begin(tape);
        ad_store_with(kernel, reducer, ad_at(x, ad_shift(j, kPoints * s)), z,
                      ad_lookup(ad_array_int64(tape, ad_shape(kPoints), places), j));
        ad_kernel_run(kernel);
      }
      return ad_fold(AD_SUM, ad_square(ad_at(z, i)), i);
    };
    auto scalars = [=](const Reals &x, int64_t count) {
      Reals z(kElementsForAScatter * count, ad_constant(1.25));
      for (int64_t k = 0; k < kPoints * count; k++) {
        ad_real &element = z[place(k / kPoints, k % kPoints) - (reducer && k % kPoints == 3)];
        const ad_real both[] = {element, x[k]};
        element = reducer ? ad_reduce(reducer, 2, both) : x[k];
      }
      return SumOfSquares(z);
    };
    ExpectLinear(GetParam(), {[=](int64_t count) { return kPoints * count; }, kernels, scalars},
                 10);
  }
}

TEST_P(Growth, AFewPointsOfALargeArrayAreCheckedLikeAny) {
  const std::vector<int32_t> twice = {7, 4000, 7}, outside = {7, 5000, 9};
  for (const ad_reducer *reducer : {static_cast<const ad_reducer *>(nullptr), AD_MAX}) {
    for (const auto &places : {twice, outside}) {
      Tape tape(0, executor());
      ad_index i = ad_range(tape, 0, 3);
      ad_kernel kernel = ad_kernel_begin(tape);
      ad_store_with(kernel, reducer, 1, ad_array_filled(tape, ad_shape(5000), 0),
                    ad_lookup(ad_array_int32(tape, ad_shape(3), places.data()), i));
      const bool is_sound = reducer && places == twice;
      EXPECT_EQ(ad_kernel_run(kernel), is_sound ? AD_OK : AD_ERROR_RANGE);
      EXPECT_TRUE(is_sound || tape.Says(places == twice ? "element 7 " : "5000")) << tape.Message();
    }
  }
}

TEST_P(Growth, FoldsThatFeedFoldsDoNotRepeatAllBeforeThem) {
  constexpr int64_t kSide = 6;
  auto kernels = [](ad_tape *tape, ad_array x, int64_t rounds) {
    ad_index i = ad_range(tape, 0, kSide), j = ad_range(tape, 0, kSide);
    ad_real e = ad_at(x, ad_index_add(ad_index_mul(i, kSide), j));
    for (int64_t k = 0; k < rounds; k++) e = ad_div(e, ad_fold(AD_SUM, e, k % 2 ? i : j));
    ad_real result = ad_fold(AD_SUM, ad_square(e), i, j);
    ad_array_release(x);
    EXPECT_NE(ad_real_status(ad_fold(AD_SUM, e, i, j)), AD_OK);
    return result;
  };
  auto scalars = [](Reals e, int64_t rounds) {
    for (int64_t k = 0; k < rounds; k++) {
      Reals sums(kSide, ad_constant(0));
      auto line = [=](int64_t n) { return k % 2 ? n % kSide : n / kSide; };
      for (int64_t n = 0; n < kSide * kSide; n++) sums[line(n)] = ad_add(sums[line(n)], e[n]);
      for (int64_t n = 0; n < kSide * kSide; n++) e[n] = ad_div(e[n], sums[line(n)]);
    }
    return SumOfSquares(e);
  };
  ExpectLinear(GetParam(), {[=](int64_t) { return kSide * kSide; }, kernels, scalars}, 30);
}

// Row 3 has `rows` entries, and the others 0 to 5. Each entry has two lanes.
TEST_P(Growth, OneLongRowDoesNotPadARecurrenceLarge) {
  auto offsets = [](int64_t rows) {
    std::vector<int64_t> starts = {0};
    for (int64_t row = 0; row < rows; row++)
      starts.push_back(starts.back() + (row == 3 ? rows : row % 6));
    return starts;
  };
  for (ad_direction direction : {AD_DIRECTION_UP, AD_DIRECTION_DOWN}) {
    auto kernels = [=](ad_tape *tape, ad_array x, int64_t rows) {
      ad_array starts = ad_array_int64(tape, ad_shape(rows + 1), offsets(rows).data());
      ad_index row = ad_range(tape, 0, rows), lane = ad_range(tape, 0, 2);
      ad_index k = ad_between(tape, ad_lookup(starts, row), ad_lookup(starts, ad_shift(row, 1)));
      ad_real first = ad_at(x, row), term = ad_add(ad_at(x, k), ad_index_value(lane)), each;
      auto step = [](const ad_real *previous, ad_real *next, void *data) {
        *next = ad_sin(ad_add(*previous, *static_cast<ad_real *>(data)));
      };
      ad_recur(k, direction, 1, &first, step, &each, &term);
      ad_tape_explain(tape, false);  // an explanation counts the padding that a fold skips
      return ad_fold(AD_SUM, ad_square(each), row, k, lane);
    };
    auto scalars = [=](const Reals &x, int64_t rows) {
      const std::vector<int64_t> starts = offsets(rows);
      Reals all;
      for (int64_t row = 0; row < rows; row++) {
        for (double lane : {0, 1}) {
          ad_real carried = x[row];
          for (int64_t n = 0; n < starts[row + 1] - starts[row]; n++) {
            int64_t k = direction == AD_DIRECTION_UP ? starts[row] + n : starts[row + 1] - 1 - n;
            all.push_back(carried = ad_sin(ad_add(carried, ad_add(x[k], lane))));
          }
        }
      }
      return SumOfSquares(all);
    };
    ExpectLinear(GetParam(), {[=](int64_t rows) { return offsets(rows).back(); }, kernels, scalars},
                 200);
  }
}

// The adjoint of a linear step needs no state, so the tape keeps none.
TEST(LinearSteps, KeepNoneOfTheirStates) {
  constexpr int64_t kSize = 1 << 13, kSteps = 40;
  Tape tape(0, "simd");
  Numbers ones(kSize, 1), gradient(kSize);
  ad_array u = ad_array_input(tape, ad_shape(kSize), ones.data(), gradient.data());
  ad_index i = ad_range(tape, 0, kSize);
  for (int64_t step = 0; step < kSteps; step++) {
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store(kernel, ad_add(ad_at(u, i), ad_at(u, ad_wrap(ad_shift(i, 1), kSize))), u, i);
    ad_kernel_run(kernel);
  }
  ASSERT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_at(u, i), i)), AD_OK) << tape.Message();
  EXPECT_EQ(gradient, Numbers(kSize, std::ldexp(1, kSteps)));
  EXPECT_LT(ad_tape_peak_bytes(tape), kSteps / 4 * kSize * sizeof(double));
}

// All the steps that are recorded together are swept before the next is replayed.
TEST(ManyControls, AreRecordedOnceForManySteps) {
  constexpr int64_t kSteps = 4000;
  for (size_t budget : {size_t{1} << 20, size_t{1} << 26}) {
    struct Counts {
      ad_real control;
      int64_t recordings;
    } counts = {};
    Tape tape;
    Numbers ones(kSteps, 1), gradient(kSteps);
    Reals controls(kSteps);
    ad_inputs_with_gradient(tape, kSteps, ones.data(), controls.data(), gradient.data());
    ad_real x = ad_constant(0), cost;
    ad_array fields[] = {ad_array_filled(tape, ad_shape(1), 0),
                         ad_array_filled(tape, ad_shape(1), 0)};
    const ad_buffer state[] = {ad_buffer_scalars(1, &x), ad_buffer_arrays(2, fields)};
    const ad_buffer parameters = ad_buffer_scalars(kSteps, controls.data());
    auto step = [](ad_step *s, void *data) {
      Counts *seen = static_cast<Counts *>(data);
      const ad_real *all = s->parameters->scalars;
      seen->recordings += all->id != 0 && all->id != seen->control.id;
      if (all->id != 0) seen->control = *all;
      ad_real *total = s->state[0].scalars;
      *total = ad_add(*total, ad_square(all[s->number]));
      s->cost = *total;
      ad_array *both = s->state[1].arrays;
      if (s->number % 500 < 2) {  // the second of these stores must leave both[1] alone
        ad_kernel kernel = ad_kernel_begin(s->tape);
        ad_store(kernel, all[s->number], both[0], 0);
        ad_kernel_run(kernel);
        if (s->number % 500 == 0) both[1] = both[0];
      }
      s->done = s->number + 1 == kSteps;
      return AD_OK;
    };
    const ad_time_loop loop = {sizeof loop, step, budget, 2, state, 1, &parameters, {}, {}};
    ASSERT_EQ(ad_checkpoint_loop(tape, &loop, &cost, nullptr, &counts), AD_OK) << tape.Message();
    ASSERT_EQ(ad_backward(tape, ad_add(cost, ad_at(fields[1], 0))), AD_OK) << tape.Message();
    for (int64_t k = 0; k < kSteps; k++)
      ASSERT_EQ(gradient[k], static_cast<double>(2 * (kSteps - k) + (k == 3500))) << k;
    EXPECT_LT(counts.recordings, kSteps / 20) << budget;
  }
}

// Each new set of handles costs time for all the arrays, so their number must not grow.
TEST(ManyControls, ThatAreArraysKeepTheirHandlesForManySteps) {
  struct Run {
    int64_t steps, writing_step;
    uint64_t handle;
    int64_t sets_of_handles;
  };
  auto step = [](ad_step *s, void *data) {
    Run *run = static_cast<Run *>(data);
    ad_array *all = s->parameters->arrays, *u = s->state->arrays;
    run->sets_of_handles += std::exchange(run->handle, all->id) != all->id;
    ad_index i = ad_range(s->tape, 0, 2);
    *u = ad_map(ad_add(ad_at(*u, i), ad_square(ad_at(all[s->number], i))), i);
    s->cost = ad_fold(AD_SUM, ad_at(*u, i), i);
    ad_kernel kernel = ad_kernel_begin(s->tape);
    if (s->number == run->writing_step) ad_store(kernel, 0, all[1], i);
    s->done = s->number + 1 == run->steps;
    return ad_kernel_run(kernel);
  };
  for (Run run : {Run{800, -1, 0, 0}, Run{800, 70, 0, 0}, Run{800, 799, 0, 0}}) {
    Tape tape(0, "simd");
    Numbers ones(2, 1), gradient(2 * run.steps);
    std::vector<ad_array> controls(run.steps);
    for (int64_t k = 0; k < run.steps; k++)
      controls[k] = ad_array_input(tape, ad_shape(2), ones.data(), &gradient[2 * k]);
    ad_array u = ad_array_filled(tape, ad_shape(2), 0);
    const ad_buffer state = ad_buffer_arrays(1, &u);
    const ad_buffer parameters = ad_buffer_arrays(run.steps, controls.data());
    const ad_time_loop loop = {sizeof loop, step, 1 << 26, 1, &state, 1, &parameters, {}, {}};
    ad_real cost;
    ASSERT_EQ(ad_checkpoint_loop(tape, &loop, &cost, nullptr, &run),
              run.writing_step < 0 ? AD_OK : AD_ERROR_ARGUMENT)
        << tape.Message();
    if (run.writing_step >= 0) continue;
    ASSERT_EQ(ad_backward(tape, cost), AD_OK) << tape.Message();
    for (int64_t k = 0; k < 2 * run.steps; k++)
      ASSERT_EQ(gradient[k], 2 * (run.steps - k / 2)) << k;
    EXPECT_LT(run.sets_of_handles, 100);
  }
}

}  // namespace
