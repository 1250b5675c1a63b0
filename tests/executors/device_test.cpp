// Arrays in a user's own device memory, and work on a user's stream.
#include "device.h"

#include <chrono>
#include <cmath>
#include <future>

#include "executors/gpu.hpp"

namespace {

using Numbers = std::vector<double>;

template <typename T>
class OnDevice {
 public:
  explicit OnDevice(const std::vector<T> &values)
      : size_(values.size()),
        buffer_(static_cast<T *>(device_create(values.data(), size_ * sizeof(T)))) {}
  OnDevice(const OnDevice &) = delete;
  OnDevice &operator=(const OnDevice &) = delete;
  ~OnDevice() { device_free(buffer_); }

  operator T *() const { return buffer_; }
  std::vector<T> Read() const {
    std::vector<T> values(size_);
    device_read(values.data(), buffer_, size_ * sizeof(T));
    return values;
  }

 private:
  size_t size_;
  T *buffer_;
};

ad_tape_options OnCuda() {
  ad_tape_options options = {};
  options.size = sizeof options;
  options.executor = "cuda";
  return options;
}

ad_real SumOfSquares(const Tape &tape, ad_array x, int64_t count) {
  ad_index i = ad_range(tape, 0, count);
  return ad_fold(AD_SUM, ad_square(ad_at(x, i)), i);
}

TEST_F(Gpu, StridedDeviceBuffersAreReadAndWrittenInPlace) {
  for (auto make : {ad_array_input, ad_array_borrow}) {
    OnDevice<double> values({1, 9, 2, 9, 3}), gradient({7, 7, 7, 7, 7}), out({0, 0, 0});
    ad_array x =
        make(tape, ad_shape_on_device(ad_shape_strided(ad_shape(3), -2)), values + 4, gradient + 4);
    ASSERT_EQ(ad_backward(tape, SumOfSquares(tape, x, 3)), AD_OK) << tape.Message();
    EXPECT_EQ(gradient.Read(), (Numbers{2, 7, 4, 7, 6}));
    Numbers on_host(3);
    ASSERT_EQ(ad_array_values(x, on_host.data()), AD_OK);
    ASSERT_EQ(ad_array_values(x, out), AD_OK);
    EXPECT_EQ(on_host, (Numbers{3, 2, 1}));
    EXPECT_EQ(out.Read(), on_host);
    ad_tape_reset(tape);
  }
}

TEST_F(Gpu, DualsMapsAndPlainArraysMayBeOnTheDevice) {
  OnDevice<double> values({1, 2, 3}), tangents({10, 20, 30}), out({0, 0});
  OnDevice<int32_t> places({2, 9, 0});
  ad_array x = ad_array_dual(tape, ad_shape_on_device(ad_shape(3)), values, tangents);
  ad_array map = ad_array_int32(tape, ad_shape_on_device(ad_shape_strided(ad_shape(2), 2)), places);
  ad_index i = ad_range(tape, 0, 2);
  ASSERT_EQ(ad_array_tangents(ad_map(ad_square(ad_at(x, ad_lookup(map, i))), i), out), AD_OK)
      << tape.Message();
  EXPECT_EQ(out.Read(), (Numbers{180, 20}));
  int64_t where = 0;
  ASSERT_EQ(ad_plain_loc_int32(tape, AD_MAX, 3, places, nullptr, &where), AD_OK);
  EXPECT_EQ(where, 1);
}

TEST_F(Gpu, APointerToTheWrongMemoryIsRefusedAndTheTapeGoesOn) {
  Numbers host = {1, 2, 3};
  OnDevice<double> device(host);
  auto expect_refusal = [&](ad_array array, const char *words) {
    EXPECT_EQ(ad_array_status(array), AD_ERROR_ARGUMENT);
    EXPECT_TRUE(tape.Says(words)) << tape.Message();
    ExpectToWork(tape);
  };
  ad_shape lent = ad_shape_on_device(ad_shape(3));
  expect_refusal(ad_array_borrow(tape, lent, host.data(), nullptr), "values is a host pointer");
  expect_refusal(ad_array_input(tape, lent, device, host.data()), "gradient is a host pointer");
  expect_refusal(ad_array_dual(tape, lent, device, host.data()), "tangents is a host pointer");
  expect_refusal(ad_array_constant(tape, ad_shape(3), device), "values is a device pointer");
  const ad_real scalars[3] = {};
  expect_refusal(ad_array_pack(tape, lent, scalars), "scalars live on the host");
  EXPECT_EQ(ad_array_status(ad_array_borrow(tape, ad_shape_on_device(ad_shape(INT64_C(1) << 38)),
                                            device, nullptr)),
            AD_ERROR_RANGE);
  EXPECT_TRUE(tape.Says("past the end of its allocation")) << tape.Message();
}

TEST(HostExecutors, RefuseDeviceMemory) {
  const double value = 1;
  Tape tape(0, "simd");
  EXPECT_EQ(ad_array_status(ad_array_constant(tape, ad_shape_on_device(ad_shape(1)), &value)),
            AD_ERROR_UNSUPPORTED);
  EXPECT_TRUE(tape.Says("the simd executor runs on the host")) << tape.Message();
}

TEST_F(Gpu, AnIndexOutOfRangeSpoilsADevicesGradientAndTheTapeGoesOn) {
  OnDevice<double> values({1, 2}), gradient({0, 0});
  ad_array x = ad_array_borrow(tape, ad_shape_on_device(ad_shape(2)), values, gradient);
  EXPECT_EQ(ad_backward(tape, SumOfSquares(tape, x, 3)), AD_ERROR_RANGE);
  EXPECT_TRUE(tape.Says("index 2 is outside an array of 2 elements")) << tape.Message();
  for (double partial : gradient.Read()) EXPECT_TRUE(std::isnan(partial));
  ad_tape_reset(tape);
  ExpectToWork(tape);
}

TEST_F(Gpu, AChangeToBorrowedDeviceMemoryIsFound) {
  ad_tape_options options = OnCuda();
  options.check_borrowed = true;
  Tape checking(options);
  OnDevice<double> values({1, 2}), gradient({0, 0});
  ad_real total = SumOfSquares(
      checking, ad_array_borrow(checking, ad_shape_on_device(ad_shape(2)), values, gradient), 2);
  EXPECT_EQ(ad_backward(checking, total), AD_OK) << checking.Message();
  const double swapped[] = {2, 1};
  device_write(values, swapped, sizeof swapped);
  EXPECT_EQ(ad_backward(checking, total), AD_ERROR_CHANGED);
}

TEST_F(Gpu, ADeviceThatIsNotThereIsNamed) {
  ad_tape_options options = OnCuda();
  options.device = 99;
  Tape elsewhere(options);
  EXPECT_EQ(ad_tape_executor(elsewhere), nullptr);
  EXPECT_TRUE(elsewhere.Says("name GPU 99")) << elsewhere.Message();
}

// Each step divides by the largest element, so the last state is x / max x.
ad_array Normalise(const Tape &tape, ad_array x, int64_t count) {
  ad_index i = ad_range(tape, 0, count);
  for (int step = 0; step < 5; step++) {
    ad_array top = ad_array_filled(tape, ad_shape{}, -HUGE_VAL);
    ad_kernel kernel = ad_kernel_begin(tape);
    ad_store_with(kernel, AD_MAX, ad_at(x, i), top);
    ad_kernel_run(kernel);
    x = ad_map(ad_div(ad_at(x, i), ad_at(top)), i);
    x = ad_map(ad_div(ad_at(x, i), ad_at(ad_fold_array(AD_MAX, ad_at(x, i), i))), i);
  }
  return x;
}

// The stream is held until the host says that it has queued everything. A wait would outlast that.
class Gate {
 public:
  explicit Gate(void *stream) : stream_(stream) { device_stream_call(stream, Hold, this); }

  bool OpensInTime() {
    queued_.set_value();
    device_wait(stream_);
    return in_time_;
  }

 private:
  static void Hold(void *data) {
    auto *gate = static_cast<Gate *>(data);
    gate->in_time_ = gate->opened_.wait_for(std::chrono::seconds(20)) == std::future_status::ready;
  }

  void *stream_;
  std::promise<void> queued_;
  std::future<void> opened_ = queued_.get_future();
  bool in_time_ = false;
};

TEST_F(Gpu, ATimeLoopWithAMaxInEachStepNeverWaitsForTheHost) {
  ad_tape_options options = OnCuda();
  options.stream = device_stream_create();
  {
    Tape own(options);
    OnDevice<double> values({1, 4, 2}), gradient({0, 0, 0});
    auto record = [&] {
      ad_tape_reset(own);
      return Normalise(own, ad_array_borrow(own, ad_shape_on_device(ad_shape(3)), values, gradient),
                       3);
    };
    ad_backward(own, SumOfSquares(own, record(), 3));  // loading code may wait

    Gate forward(options.stream);
    ad_array last = record();
    EXPECT_TRUE(forward.OpensInTime());
    ad_real total = SumOfSquares(own, last, 3);
    Gate reverse(options.stream);
    EXPECT_EQ(ad_backward(own, total), AD_OK) << own.Message();
    EXPECT_TRUE(reverse.OpensInTime());
    EXPECT_EQ(ad_value(total), 21.0 / 16);
    EXPECT_EQ(gradient.Read(), (Numbers{2.0 / 16, -10.0 / 64, 4.0 / 16}));
  }
  device_stream_destroy(options.stream);
}

}  // namespace
