// One call of time_loop::run: it points the user's variables at the loop's copies while a step
// runs, and puts them back afterwards.
//
// The copies of a view share one shared_array, so to rebind that rebinds them all. A step may also
// swap views or assign new ones. So the state has, for each listed view, the number of its
// *source*: the first listed view that had its array when the loop began or, for an array that a
// step made, the count of views plus the first that has it now.
#ifndef ADFOLD_DETAIL_TIME_LOOP_RUN_HPP
#define ADFOLD_DETAIL_TIME_LOOP_RUN_HPP

#include <adfold/detail/handles.h>
#include <adfold/detail/refusal.h>

#include <adfold/detail/time_loop/variables.hpp>
#include <algorithm>
#include <exception>

namespace adfold::detail {

// It is a template only so that programs that have no time_loop do not compile it.
template <class Unused = void>
class loop_run {
 public:
  loop_run(std::vector<variable> variables, std::vector<ad_tape **> tapes)
      : variables_(std::move(variables)), tapes_(std::move(tapes)) {}
  loop_run(const loop_run &) = delete;
  loop_run &operator=(const loop_run &) = delete;
  virtual ~loop_run() = default;

  // The tape holds `self` weakly, so a sweep finds out if the loop has gone.
  ad_status run(ad_tape *tape, size_t budget, const std::shared_ptr<loop_run> &self, real &cost,
                int64_t &steps) {
    places at = find();
    refusal_ = begin(at);
    const size_t views = refusal_ ? 0 : first_.size(), state_views = std::min(views, state_views_);
    const size_t changing_views = std::min(views, changing_views_);
    std::vector<ad_array> arrays(views), first_state(state_views);
    std::vector<int32_t> sources = sources_of(at);
    std::vector<std::vector<ad_real>> copies(state_buffers_);
    std::vector<ad_buffer> buffers = {
        ad_buffer_arrays(count(state_views), arrays.data()),
        ad_buffer_bytes(count(sources.size() * sizeof(int32_t)), sources.data())};
    for (size_t k = 0; k < sizes_.size(); k++)
      buffers.push_back(k < state_buffers_ ? copied(at.buffers[k], copies[k]) : at.buffers[k]);
    buffers.push_back(
        ad_buffer_arrays(count(views - changing_views), arrays.data() + changing_views));
    auto link = std::make_unique<std::weak_ptr<loop_run>>(self);
    if (!refusal_) set_aside(arrays);
    std::copy_n(arrays.begin(), state_views, first_state.begin());

    ad_time_loop loop{};
    loop.size = sizeof loop;
    loop.budget = budget;
    loop.state = buffers.data();
    loop.state_count = count(own_buffers + state_buffers_);
    loop.parameters = loop.state + loop.state_count;
    loop.parameter_count = count(buffers.size()) - loop.state_count;
    loop.step = on_step;
    loop.destroy = on_destroy;
    const ad_status status = ad_checkpoint_loop(tape, &loop, &cost, &steps, link.release());

    const bool is_found = find_again(at);
    for (size_t k = 0; k < state_buffers_ && is_found; k++)
      std::copy_n(first_byte_of(buffers[own_buffers + k]), sizes_[k], first_byte_of(at.buffers[k]));
    if (status == AD_OK && is_found) deliver(at, tape, arrays, sources);
    for (size_t k = 0; k < changing_views_ && status != AD_OK; k++)
      ad_detail_take_over_v2(first_[k].array(), carrying(status));
    for (const ad_array &array : first_state) ad_array_release(array);
    if (status != AD_OK && thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return status;
  }

  bool is_over = false;  // the tape has no more use for it

 private:
  // The state's buffers begin with its arrays and their sources. The parameters' end with theirs.
  static constexpr size_t own_buffers = 2;

  virtual void take_step(ad_step &step) const = 0;

  static int64_t count(size_t size) noexcept { return static_cast<int64_t>(size); }

  // The library writes the last state where the first lay, and by then a vector may have moved.
  static ad_buffer copied(const ad_buffer &given, std::vector<ad_real> &room) {
    room.resize(bytes_of(given) / sizeof(ad_real) + 1);
    const ad_buffer copy = given.scalars ? ad_buffer_scalars(given.count, room.data())
                                         : ad_buffer_bytes(given.count, room.data());
    std::copy_n(first_byte_of(given), bytes_of(given), first_byte_of(copy));
    return copy;
  }

  // The views are those of the state, the work arrays and the parameters, in that order.
  places find() {
    places at;
    find_all(variables_, role::state, at);
    state_views_ = at.views.size();
    state_buffers_ = at.buffers.size();
    find_all(variables_, role::work, at);
    changing_views_ = at.views.size();
    find_all(variables_, role::parameter, at);
    return at;
  }

  // Notes the variables as they are. Returns what is wrong with them, or null.
  const char *begin(const places &at) {
    for (const ad_buffer &buffer : at.buffers) sizes_.push_back(bytes_of(buffer));
    for (window *view : at.views) {
      first_.push_back(*view);
      lives_.push_back(view->life.watch());
    }
    for (size_t k = 0; k < first_.size(); k++) {
      if (!first_[k].shared) return "a listed view has no array; give it one, or leave it out";
      if (!first_[k].is_whole && k < changing_views_)
        return "a subview is listed; list the whole view, which its subviews follow";
      for (size_t j = 0; j < k && j < changing_views_; j++)
        if (first_[j].array().id == first_[k].array().id &&
            (k >= changing_views_ || first_[j].shared != first_[k].shared))
          return "an array that the steps change is also listed as a parameter, or through a view "
                 "that is no copy of the first; list it once";
    }
    return nullptr;
  }

  std::vector<int32_t> sources_of(const places &at) const {
    std::vector<int32_t> sources;
    for (size_t k = 0; k < changing_views_; k++) {
      size_t source = 0, holder = 0;
      while (source < first_.size() && first_[source].shared != at.views[k]->shared) source++;
      while (at.views[holder]->shared != at.views[k]->shared) holder++;
      sources.push_back(static_cast<int32_t>(source < first_.size() ? source : source + holder));
    }
    return sources;
  }

  // A handle that no listed view shares must not go on showing the first state.
  void set_aside(std::vector<ad_array> &arrays) const {
    for (size_t k = 0; k < first_.size(); k++)
      arrays[k] = k < state_views_ ? ad_array_copy(first_[k].array()) : first_[k].array();
    for (size_t k = 0; k < changing_views_; k++)
      ad_detail_take_over_v2(first_[k].array(), carrying(AD_ERROR_STALE));
  }

  static ad_array carrying(ad_status status) noexcept {
    return ad_detail_refuse_array_v2(nullptr, status, "");
  }

  ad_array filled_like(size_t k, ad_tape *tape, double number) const {
    ad_shape shape{first_[k].rank, AD_MEMORY_HOST, {}, {}};
    for (int d = 0; d < shape.rank; d++) shape.extents[d] = first_[k].extents[d].number();
    return ad_array_filled(tape, shape, number);
  }

  // Gives each view that the steps change its source, and has `attach` give each source an array.
  // A const view always keeps its source, and so is never written to.
  template <class Attach>
  void arrange(const places &at, const ad_array *state, const int32_t *sources, ad_tape *tape,
               double unset, const Attach &attach) const {
    for (size_t k = 0; k < changing_views_; k++) {
      const size_t source = static_cast<size_t>(sources[k]);
      const size_t holder =
          static_cast<size_t>(std::find(sources, sources + k, sources[k]) - sources);
      const bool is_new = source >= first_.size();
      window wanted = holder < k ? *at.views[holder] : is_new ? window() : first_[source];
      if (holder == k) {
        const ad_array array =
            k < state_views_ ? state[k] : filled_like(is_new ? k : source, tape, unset);
        if (is_new) wanted = window(array);
        attach(*wanted.shared, array, is_new);
      }
      if (at.views[k]->shared != wanted.shared) *at.views[k] = wanted;
    }
  }

  void deliver(const places &at, ad_tape *tape, const std::vector<ad_array> &state,
               const std::vector<int32_t> &sources) const {
    arrange(at, state.data(), sources.data(), tape, std::numeric_limits<double>::quiet_NaN(),
            [](shared_array &source, ad_array array, bool is_new) {
              if (is_new)
                source.is_owned = true;
              else
                ad_detail_take_over_v2(source.array, array);
            });
  }

  // What the variables held before a step, which they hold again after it, however it ends.
  class keepsake {
   public:
    keepsake(loop_run &run, const places &at) : run_(run) {
      for (const ad_buffer &buffer : at.buffers)
        bytes_.insert(bytes_.end(), first_byte_of(buffer),
                      first_byte_of(buffer) + bytes_of(buffer));
      for (const window *view : at.views) views_.push_back(*view);
      for (const window &view : run.first_) arrays_.push_back(view.array());
      for (ad_tape **tape : run.tapes_) tapes_.push_back(*tape);
    }

    void restore(const places *at) const noexcept {
      for (size_t k = 0; k < tapes_.size(); k++) *run_.tapes_[k] = tapes_[k];
      for (size_t k = 0; k < arrays_.size(); k++) run_.first_[k].shared->array = arrays_[k];
      if (!at) return;
      const char *next = bytes_.data();
      for (const ad_buffer &buffer : at->buffers) {
        std::copy_n(next, bytes_of(buffer), first_byte_of(buffer));
        next += bytes_of(buffer);
      }
      for (size_t k = 0; k < views_.size(); k++)
        if (at->views[k]->shared != views_[k].shared) *at->views[k] = views_[k];
    }

   private:
    loop_run &run_;
    std::vector<char> bytes_;
    std::vector<window> views_;
    std::vector<ad_array> arrays_;
    std::vector<ad_tape *> tapes_;
  };

  // False unless the variables are as many, and as long, as they were at first.
  bool find_again(places &at) {
    for (const std::weak_ptr<const void> &life : lives_)
      if (life.expired()) return false;
    const size_t state_views = state_views_, changing_views = changing_views_;
    at = find();
    bool is_same = at.views.size() == first_.size() && at.buffers.size() == sizes_.size() &&
                   state_views == state_views_ && changing_views == changing_views_;
    for (size_t k = 0; is_same && k < sizes_.size(); k++)
      is_same = bytes_of(at.buffers[k]) == sizes_[k];
    state_views_ = state_views;
    changing_views_ = changing_views;
    return is_same;
  }

  const ad_buffer &copy_of(const ad_step &step, size_t k) const noexcept {
    return k < state_buffers_ ? step.state[own_buffers + k] : step.parameters[k - state_buffers_];
  }

  ad_array *parameter_arrays(const ad_step &step) const noexcept {
    return step.parameters[sizes_.size() - state_buffers_].arrays;
  }

  // Work arrays start otherwise in a replay, so a step that depends on that is found to differ.
  void load(const ad_step &step, const places &at) const {
    for (ad_tape **tape : tapes_) *tape = step.tape;
    for (size_t k = 0; k < sizes_.size(); k++)
      std::copy_n(first_byte_of(copy_of(step, k)), sizes_[k], first_byte_of(at.buffers[k]));
    for (size_t k = 0; k < changing_views_; k++) first_[k].shared->array = carrying(AD_ERROR_STALE);
    arrange(at, step.state[0].arrays, static_cast<int32_t *>(step.state[1].bytes), step.tape,
            step.is_replay ? 1 : std::numeric_limits<double>::quiet_NaN(),
            [](shared_array &source, ad_array array, bool /*is_new*/) { source.array = array; });
    for (size_t k = changing_views_; k < first_.size(); k++) {
      first_[k].shared->array = parameter_arrays(step)[k - changing_views_];
      if (at.views[k]->shared != first_[k].shared) *at.views[k] = first_[k];
    }
  }

  // The parameters go back too, since the library refuses a change to them.
  const char *store(const ad_step &step, const places &at) const {
    const std::vector<int32_t> sources = sources_of(at);
    for (size_t k = 0; k < first_.size(); k++) {
      const size_t source = k < changing_views_ ? static_cast<size_t>(sources[k]) : k;
      if (k >= changing_views_ ? at.views[k]->shared != first_[k].shared
                               : source >= changing_views_ && source < first_.size())
        return "it assigned a view to or from a parameter; move that into the state";
      if (k < state_views_ && (!at.views[k]->shared || !at.views[k]->is_whole))
        return "it left a subview, or a view with no array, in the state; leave a whole one";
      if (k < state_views_)  // a new array would go with the step's last view of it
        step.state[0].arrays[k] =
            source < first_.size() ? at.views[k]->array() : ad_array_copy(at.views[k]->array());
    }
    std::copy(sources.begin(), sources.end(), static_cast<int32_t *>(step.state[1].bytes));
    for (size_t k = 0; k < sizes_.size(); k++)
      std::copy_n(first_byte_of(at.buffers[k]), sizes_[k], first_byte_of(copy_of(step, k)));
    return nullptr;
  }

  static ad_status fail(const ad_step &step, ad_status status, const char *cause) noexcept {
    ad_detail_refuse_array_v2(step.tape, status, cause);
    return status;
  }

  // No exception may cross the C library. One from a first run is thrown again by `run`.
  template <class Work>
  ad_status guarded([[maybe_unused]] const ad_step &step, const Work &work) noexcept {
#ifdef __cpp_exceptions
    try {
      return work();
    } catch (const std::exception &error) {
      if (!step.is_replay) thrown_ = std::current_exception();
      return fail(step, AD_ERROR_CALLBACK, error.what());
    } catch (...) {
      if (!step.is_replay) thrown_ = std::current_exception();
      return fail(step, AD_ERROR_CALLBACK, "it threw an exception");
    }
#else
    return work();
#endif
  }

  ad_status bind_and_step(ad_step &step) {
    constexpr const char *moved =
        "a listed view has been destroyed, or a listed container resized; keep them as they are "
        "until the last sweep";
    if (refusal_) return fail(step, AD_ERROR_ARGUMENT, refusal_);
    places at;
    if (!find_again(at)) return fail(step, AD_ERROR_CHANGED, moved);
    const keepsake before(*this, at);
    ad_status status = guarded(step, [&] {
      load(step, at);
      take_step(step);
      return AD_OK;
    });
    bool is_found = false;
    const ad_status stored = guarded(step, [&] {
      is_found = find_again(at);
      if (!is_found) return fail(step, AD_ERROR_CHANGED, moved);
      const char *refusal = status == AD_OK ? store(step, at) : nullptr;
      return refusal ? fail(step, AD_ERROR_ARGUMENT, refusal) : AD_OK;
    });
    before.restore(is_found ? &at : nullptr);
    return status != AD_OK ? status : stored;
  }

  static ad_status on_step(ad_step *step, void *data) noexcept {
    const std::shared_ptr<loop_run> self = static_cast<std::weak_ptr<loop_run> *>(data)->lock();
    if (self) return self->guarded(*step, [&] { return self->bind_and_step(*step); });
    return fail(*step, AD_ERROR_CHANGED,
                "the adfold::time_loop has been destroyed; the sweep runs its steps again, so keep "
                "it, and all that they use, until the last sweep");
  }

  static void on_destroy(void *data) noexcept {
    const std::unique_ptr<std::weak_ptr<loop_run>> link(
        static_cast<std::weak_ptr<loop_run> *>(data));
    if (const std::shared_ptr<loop_run> self = link->lock()) self->is_over = true;
  }

  std::vector<variable> variables_;
  std::vector<ad_tape **> tapes_;
  size_t state_views_ = 0, changing_views_ = 0, state_buffers_ = 0;
  std::vector<window> first_;  // the views when the loop began
  std::vector<std::weak_ptr<const void>> lives_;
  std::vector<size_t> sizes_;
  const char *refusal_ = nullptr;  // the first step gives it, so that all ranks fail together
  std::exception_ptr thrown_;
};

template <class Step>
class loop_run_of final : public loop_run<> {
 public:
  loop_run_of(std::vector<variable> variables, std::vector<ad_tape **> tapes, Step step)
      : loop_run<>(std::move(variables), std::move(tapes)), step_(std::move(step)) {}

 private:
  void take_step(ad_step &step) const override { step_(step); }

  Step step_;
};

}  // namespace adfold::detail

#endif
