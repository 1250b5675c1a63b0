// The version, and structs that come from a program built for another release.
#include <adfold/adfold.h>
#include <gtest/gtest.h>

#include "support/tape.hpp"

namespace {

TEST(Version, IsThatOfThePackage) { EXPECT_STREQ(ad_version(), PACKAGE_VERSION); }

// A later release's struct is taken while its new fields are unused. The first release's always is.
template <class Struct, class Call>
void ExpectOtherReleasesAreServed(Struct given, size_t first_size, Call call) {
  struct {
    Struct known;
    int64_t added;
  } later = {given, 0};
  later.known.size = sizeof later;
  EXPECT_EQ(call(&later.known), AD_OK);
  later.added = 1;
  EXPECT_EQ(call(&later.known), AD_ERROR_ARGUMENT);
  given.size = first_size;
  EXPECT_EQ(call(&given), AD_OK);
  given.size = first_size - 8;
  EXPECT_EQ(call(&given), AD_ERROR_ARGUMENT);
}

TEST(OtherReleases, GiveATapeItsOptions) {
  ExpectOtherReleasesAreServed(ad_tape_options{}, 48, [](const ad_tape_options *options) {
    ad_tape *tape = ad_tape_create(options);
    ad_status status = ad_backward(tape, ad_input(tape, 1));
    ad_tape_destroy(tape);
    return status;
  });
}

TEST(OtherReleases, GiveACheckItsOptions) {
  ExpectOtherReleasesAreServed(ad_check_options{}, 40, [](const ad_check_options *options) {
    auto same = [](ad_tape *, int64_t, const ad_real *x, void *) { return *x; };
    const double x = 2;
    return ad_check_gradient(Tape(), same, 1, &x, options, nullptr, nullptr);
  });
}

TEST(OtherReleases, GiveAReducer) {
  ExpectOtherReleasesAreServed(*AD_SUM, 64, [](const ad_reducer *reducer) {
    const ad_real x = ad_constant(1);
    return ad_real_status(ad_reduce(reducer, 1, &x));
  });
}

TEST(OtherReleases, GiveAPrimitive) {
  ad_primitive same = {};
  same.operand_count = 1;
  same.value = [](const double *x, void *) { return *x; };
  same.partials = [](const double *, double, double *partials, void *) { *partials = 1; };
  ExpectOtherReleasesAreServed(same, 48, [](const ad_primitive *primitive) {
    const ad_real x = ad_constant(1);
    return ad_real_status(ad_primitive_call(primitive, &x));
  });
}

TEST(OtherReleases, GiveAnExternalFunction) {
  ExpectOtherReleasesAreServed(ad_external{}, 48, [](const ad_external *function) {
    ad_real x = ad_constant(1);
    const double value = 1;
    return ad_external_call(function, 1, &x, 1, &value, &x, nullptr);
  });
}

TEST(OtherReleases, GiveATimeLoop) {
  ad_time_loop once = {};
  once.budget = 1 << 20;
  once.step = [](ad_step *step, void *) {
    step->done = true;
    return AD_OK;
  };
  ExpectOtherReleasesAreServed(once, 72, [](const ad_time_loop *loop) {
    return ad_checkpoint_loop(Tape(), loop, nullptr, nullptr, nullptr);
  });
}

}  // namespace
