// A child of fork can use every form, whatever threads its parent had.
#ifndef ADFOLD_TESTS_STRESS_FORKS_HPP
#define ADFOLD_TESTS_STRESS_FORKS_HPP

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "stress/support.hpp"

// Whether `work` returns true in a child. An alarm ends one that hangs.
template <class Work>
bool SucceedsInAChild(const Work &work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

class Forks : public EachCase {};

TEST_P(Forks, AfterAThreadedCallLarge) {
  if (GetParam().IsOn("cuda")) GTEST_SKIP() << "CUDA's driver does not survive a fork";
  const Case threaded = OnThreads(GetParam());
  ASSERT_TRUE(IsRight(threaded));
  const auto is_right = [&] { return bool(IsRight(threaded)); };
  const auto in_child = [&] {
    int own_regions = 0;
#pragma omp parallel num_threads(2) reduction(max : own_regions)
    own_regions = 1;
    return own_regions == 1 && is_right() && SucceedsInAChild(is_right);
  };
  EXPECT_TRUE(SucceedsInAChild(in_child));
}

FOR_EVERY_FORM(Forks);

TEST(Fork, WhileAnotherThreadHoldsTheLibrarysLocksLarge) {
  static ad_real total;
  const auto take_locks = [] {
    const int32_t place = 0;
    ad_tape *tape = ad_tape_create(nullptr);
    const bool made = ad_array_status(ad_array_int32(tape, ad_shape(1), &place)) == AD_OK;
    ad_tape_destroy(tape);
    for (int k = 0; k < 100; k++) ad_atomic_add(&total, 1);
    return made;
  };
  std::atomic<bool> is_done{false};
  std::thread busy([&] {
    while (!is_done) take_locks();
  });
  for (int child = 0; child < 100; child++) EXPECT_TRUE(SucceedsInAChild(take_locks));
  is_done = true;
  busy.join();
}

#endif
