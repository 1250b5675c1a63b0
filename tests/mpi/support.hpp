// Every rank runs every test. None may leave one early, so there is no ASSERT.
#ifndef ADFOLD_TESTS_MPI_SUPPORT_HPP
#define ADFOLD_TESTS_MPI_SUPPORT_HPP

#include <adfold/adfold.h>
#include <adfold/mpi.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#define WORLD MPI_COMM_WORLD

inline int rank, size, last;

using Numbers = std::vector<double>;
using Values = std::vector<ad_real>;

struct Tape {
  explicit Tape(size_t memory_limit = 0) {
    ad_tape_options options{};
    options.size = sizeof options;
    options.memory_limit = memory_limit;
    tape = ad_tape_create(&options);
    EXPECT_EQ(ad_mpi_attach(tape, WORLD), AD_OK);
  }
  Tape(const Tape &) = delete;
  Tape &operator=(const Tape &) = delete;
  ~Tape() { ad_tape_destroy(tape); }
  operator ad_tape *() const { return tape; }
  bool Says(const std::string &text) const {
    return std::string(ad_tape_message(tape)).find(text) != std::string::npos;
  }
  ad_tape *tape;
};

inline int64_t Count(const Values &x) { return static_cast<int64_t>(x.size()); }
inline ad_mpi_buffer All(const Values &x) { return ad_mpi_scalars(Count(x), x.data()); }
inline ad_mpi_buffer One(const ad_real &x) { return ad_mpi_scalars(1, &x); }
inline int Next() { return (rank + 1) % size; }
inline int Previous() { return (rank + last) % size; }

// The most polls for a deadlock that any rank can have begun since `start`, which is an MPI_Wtime
// from before a barrier.
inline int64_t PollsSince(double start) {
  return static_cast<int64_t>((MPI_Wtime() - start) / 0.025);
}

inline ad_array Pack(ad_tape *tape, const Values &x) {
  return ad_array_pack(tape, ad_shape(Count(x)), x.data());
}

inline Values Unpack(ad_array array, size_t count) {
  Values x(count);
  EXPECT_EQ(ad_array_unpack(array, x.data()), AD_OK);
  return x;
}

// Between 0.5 and 1.5, with no pattern.
inline double Noise(int owner, size_t k, int salt) {
  return 1 + std::sin(12.9898 * owner + 78.233 * static_cast<double>(k) + salt) / 2;
}

inline bool Agree(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         (std::isfinite(b) && std::abs(a - b) <= 1e-12 * (1 + std::abs(b)));
}

inline void ExpectAgreement(const Numbers &got, const Numbers &wanted, const char *what) {
  EXPECT_EQ(got.size(), wanted.size()) << what;
  for (size_t k = 0; k < got.size() && k < wanted.size(); k++)
    if (!Agree(got[k], wanted[k])) {
      ADD_FAILURE() << what << " " << k << " on rank " << rank << " is " << got[k] << ", not "
                    << wanted[k];
      return;
    }
}

// A computation in two forms: over the ranks, and in one process with no MPI, which is the
// reference. Both give a rank's outputs.
struct Program {
  std::function<Numbers(int owner)> inputs;
  std::function<Values(ad_tape *tape, Values own)> spread;
  std::function<Values(const std::vector<Values> &all, int owner)> whole;
};

inline std::function<Numbers(int)> Noisy(const std::function<int(int)> &count) {
  return [count](int owner) {
    Numbers x(static_cast<size_t>(count(owner)));
    for (size_t k = 0; k < x.size(); k++) x[k] = Noise(owner, k, 0);
    return x;
  };
}

inline std::function<Numbers(int)> Noisy(int count) {
  return Noisy([count](int) { return count; });
}

enum Mode { kConstant, kForward, kReverse };

inline Values Inputs(ad_tape *tape, Mode mode, const Numbers &numbers, int owner) {
  Values x;
  for (double number : numbers)
    x.push_back(mode == kReverse   ? ad_input(tape, number)
                : mode == kForward ? ad_dual(number, Noise(owner, x.size(), 1))
                                   : ad_constant(number));
  return x;
}

inline Numbers Each(const Values &x, const std::function<double(ad_real)> &read) {
  Numbers numbers;
  for (ad_real element : x) numbers.push_back(read(element));
  return numbers;
}

// Every rank seeds every one of its outputs. The rank `passive` has only constants.
inline void CompareIn(Mode mode, int passive, const Program &program) {
  SCOPED_TRACE("mode " + std::to_string(mode) + ", passive rank " + std::to_string(passive));
  Tape tape;
  ad_tape *serial = ad_tape_create(nullptr);
  std::vector<Values> all(size);
  for (int owner = 0; owner < size; owner++)
    all[owner] = Inputs(serial, owner == passive ? kConstant : mode, program.inputs(owner), owner);
  Values own = Inputs(tape, rank == passive ? kConstant : mode, program.inputs(rank), rank);
  Values got = program.spread(tape, own), wanted = program.whole(all, rank);
  EXPECT_STREQ(ad_tape_message(tape), "");
  ExpectAgreement(Each(got, ad_value), Each(wanted, ad_value), "value");
  if (mode != kReverse) ExpectAgreement(Each(got, ad_tangent), Each(wanted, ad_tangent), "tangent");

  for (int sweep = 0; mode == kReverse && sweep < 2; sweep++) {
    Values outputs;
    Numbers seeds, own_seeds;
    for (int owner = 0; owner < size; owner++) {
      Values y = program.whole(all, owner);
      outputs.insert(outputs.end(), y.begin(), y.end());
      for (size_t k = 0; k < y.size(); k++) seeds.push_back(Noise(owner, k, 2 + sweep));
    }
    for (size_t k = 0; k < got.size(); k++) own_seeds.push_back(Noise(rank, k, 2 + sweep));
    EXPECT_EQ(ad_backward_seeded(serial, Count(outputs), outputs.data(), seeds.data()), AD_OK);
    EXPECT_EQ(ad_backward_seeded(tape, Count(got), got.data(), own_seeds.data()), AD_OK)
        << ad_tape_message(tape);
    ExpectAgreement(Each(own, [&](ad_real x) { return ad_adjoint(tape, x); }),
                    Each(all[rank], [&](ad_real x) { return ad_adjoint(serial, x); }), "adjoint");
  }
  ad_tape_destroy(serial);
}

inline void Compare(const Program &program) {
  CompareIn(kConstant, -1, program);
  for (Mode mode : {kForward, kReverse})
    for (int passive : {-1, 0, last}) CompareIn(mode, passive, program);
}

inline Values Joined(const std::vector<Values> &all) {
  Values x;
  for (const Values &part : all) x.insert(x.end(), part.begin(), part.end());
  return x;
}

inline const Values &Of(const std::vector<Values> &all, int owner) {
  return all[(owner + size) % size];
}

#endif
