// A tape that destroys itself. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_TAPE_HPP
#define ADFOLD_CXX_TAPE_HPP

#include <adfold/debug.h>
#include <adfold/tape.h>

#include <adfold/cxx/real.hpp>
#include <memory>
#include <vector>

namespace adfold {

// Owns an ad_tape, and converts to it for any C function. It moves, and does not copy. Each member
// is the function of tape.h with its name, and fails as that does. A tape that could not be made,
// or was moved from, is null: its inputs carry an error, and its sweeps fail.
class tape {
 public:
  tape() noexcept : tape_(ad_tape_create(nullptr)) {}

  // `size` need not be set.
  explicit tape(ad_tape_options options) noexcept {
    options.size = sizeof options;
    tape_.reset(ad_tape_create(&options));
  }

  operator ad_tape *() const noexcept { return tape_.get(); }

  real input(double number) const noexcept { return ad_input(*this, number); }

  // One input for each number. If they cannot be made, each carries the error.
  std::vector<real> inputs(const std::vector<double> &numbers) const {
    std::vector<real> x(numbers.size());
    ad_inputs(*this, static_cast<int64_t>(x.size()), numbers.data(), x.data());
    return x;
  }

  ad_status backward(real output) const noexcept { return ad_backward(*this, output); }

  // As ad_backward_seeded. It fails unless there is one seed for each output.
  ad_status backward(const std::vector<real> &outputs,
                     const std::vector<double> &seeds) const noexcept {
    int64_t count = outputs.size() == seeds.size() ? static_cast<int64_t>(seeds.size()) : -1;
    return ad_backward_seeded(*this, count, outputs.data(), seeds.data());
  }

  double adjoint(real x) const noexcept { return ad_adjoint(*this, x); }

  // NaN for those that have no adjoint.
  std::vector<double> adjoints(const std::vector<real> &x) const {
    std::vector<double> numbers(x.size(), std::numeric_limits<double>::quiet_NaN());
    ad_adjoints(*this, static_cast<int64_t>(x.size()), x.data(), numbers.data());
    return numbers;
  }

  void reset() const noexcept { ad_tape_reset(*this); }
  size_t bytes() const noexcept { return ad_tape_bytes(*this); }
  const char *message() const noexcept { return ad_tape_message(*this); }

  // The cause of the last sweep's NaN or infinity, or null. See ad_tape_origin.
  const ad_origin *origin() const noexcept { return ad_tape_origin(*this); }

 private:
  struct destroy {
    void operator()(ad_tape *owned) const noexcept { ad_tape_destroy(owned); }
  };
  std::unique_ptr<ad_tape, destroy> tape_;
};

// A label, from here to the end of the scope. See ad_label_begin.
class label {
 public:
  label(ad_tape *tape, const char *text) noexcept : tape_(tape) { ad_label_begin(tape, text); }
  label(const label &) = delete;
  label &operator=(const label &) = delete;
  ~label() { ad_label_end(tape_); }

 private:
  ad_tape *tape_;
};

// As ad_detach.
inline ad_status detach(std::vector<real> &x) noexcept {
  return ad_detach(static_cast<int64_t>(x.size()), x.data());
}

}  // namespace adfold

#endif
