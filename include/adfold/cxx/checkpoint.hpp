// Checkpointed time loops on a model's own variables. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_CHECKPOINT_HPP
#define ADFOLD_CXX_CHECKPOINT_HPP

#include <adfold/detail/time_loop/run.hpp>

namespace adfold {

// ad_checkpoint_loop, with a lambda for the step. While a step runs, the listed variables hold the
// loop's copies, and so do all copies and subviews of the listed views.
//
// A sweep runs steps again, and afterwards leaves the variables as it found them. So they, this
// object and all that the step refers to must last until the last sweep: declare it beside them.
// If it or a listed view has gone by then, the sweep fails with AD_ERROR_CHANGED.
class time_loop {
 public:
  time_loop() = default;
  time_loop(const time_loop &) = delete;
  time_loop &operator=(const time_loop &) = delete;

  // Lists what the steps change: views of reals, reals, plain numbers and the like, and arrays and
  // vectors of any of those. A step may swap views, or assign new ones of its own tape.
  template <class... Variables>
  time_loop &state(Variables &...variables) {
    return list<detail::role::state>(variables...);
  }

  // Lists what they only read. Index maps, and plain data that never changes, need no listing.
  template <class... Variables>
  time_loop &parameters(Variables &...variables) {
    return list<detail::role::parameter>(variables...);
  }

  // Lists views whose elements each step writes before it reads them. No checkpoint holds them, and
  // after the loop they are NaN.
  template <class... Views>
  time_loop &work(Views &...views) {
    return list<detail::role::work>(views...);
  }

  // Lists a pointer through which the model finds its tape. In a step it is the step's.
  time_loop &tape_pointer(ad_tape *&pointer) {
    tapes_.push_back(&pointer);
    return *this;
  }

  // Calls step(ad_step &), which is copied, until it sets `done`. The state's variables then hold
  // the last state, or carry the error. An exception from a step's first run is thrown on from
  // here, and one from a replay fails the sweep with AD_ERROR_CALLBACK.
  template <class Step>
  ad_status run(ad_tape *tape, size_t budget, Step step) {
    static_assert(std::is_void_v<std::invoke_result_t<const Step &, ad_step &>>,
                  "a step returns nothing; it sets `done` to end the loop, and throws to fail");
    while (!runs_.empty() && runs_.back()->is_over) runs_.pop_back();
    const std::shared_ptr<detail::loop_run<>> run =
        std::make_shared<detail::loop_run_of<Step>>(variables_, tapes_, std::move(step));
    runs_.push_back(run);
    return run->run(tape, budget, run, cost_, steps_);
  }

  // Of the last run: the sum of the steps' costs, and their number.
  real cost() const noexcept { return cost_; }
  int64_t steps() const noexcept { return steps_; }

 private:
  template <detail::role Role, class... Variables>
  time_loop &list(Variables &...variables) {
    (variables_.push_back(detail::variable_at<Role>(variables)), ...);
    return *this;
  }

  std::vector<detail::variable> variables_;
  std::vector<ad_tape **> tapes_;
  std::vector<std::shared_ptr<detail::loop_run<>>> runs_;
  real cost_;
  int64_t steps_ = 0;
};

}  // namespace adfold

#endif
