// Second derivatives of any callable. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_HESSIAN_HPP
#define ADFOLD_CXX_HESSIAN_HPP

#include <adfold/drivers.h>

#include <adfold/cxx/real.hpp>
#include <exception>
#include <limits>
#include <vector>

namespace adfold {

namespace detail {

// An exception cannot pass through the library. It fails the result, and is thrown again after.
template <class Function>
struct driven {
  Function &f;
  std::exception_ptr thrown = nullptr;

  static ad_real call(ad_tape *tape, int64_t n, const ad_real *x, void *data) noexcept {
    driven &self = *static_cast<driven *>(data);
#ifdef __cpp_exceptions
    try {
      if (!self.thrown) return real(self.f(tape, std::vector<real>(x, x + n)));
    } catch (...) {
      self.thrown = std::current_exception();
    }
    return ad_input(nullptr, 0);
#else
    return real(self.f(tape, std::vector<real>(x, x + n)));
#endif
  }

  ad_status finish(ad_status status) const {
    if (thrown) std::rethrow_exception(thrown);
    return status;
  }
};

}  // namespace detail

// As ad_hessian_vector and ad_hessian, for a callable that takes an `ad_tape *` and a
// `const std::vector<real> &`, and returns a real. Each resizes its output. `value` and `gradient`
// may be null, and a direction of another size than x is an error. An exception that f throws comes
// out of the driver, after the tape has been reset.
template <class Function>
ad_status hessian_vector(ad_tape *tape, Function &&f, const std::vector<double> &x,
                         const std::vector<double> &direction, std::vector<double> &product,
                         double *value = nullptr, std::vector<double> *gradient = nullptr) {
  detail::driven<Function> run{f};
  const int64_t n = direction.size() == x.size() ? static_cast<int64_t>(x.size()) : -1;
  product.resize(x.size(), std::numeric_limits<double>::quiet_NaN());
  if (gradient) gradient->resize(x.size(), std::numeric_limits<double>::quiet_NaN());
  return run.finish(ad_hessian_vector(tape, run.call, n, x.data(), direction.data(), value,
                                      gradient ? gradient->data() : nullptr, product.data(), &run));
}
template <class Function>
ad_status hessian(ad_tape *tape, Function &&f, const std::vector<double> &x,
                  std::vector<double> &rows, double *value = nullptr,
                  std::vector<double> *gradient = nullptr) {
  detail::driven<Function> run{f};
  rows.resize(x.size() * x.size());
  if (gradient) gradient->resize(x.size());
  return run.finish(ad_hessian(tape, run.call, static_cast<int64_t>(x.size()), x.data(), value,
                               gradient ? gradient->data() : nullptr, rows.data(), &run));
}

}  // namespace adfold

#endif
