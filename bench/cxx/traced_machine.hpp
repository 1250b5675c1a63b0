// Runs the templates of loop_bodies.hpp on adfold's types, where each loop is traced into a kernel.
#ifndef ADFOLD_BENCH_CXX_TRACED_MACHINE_HPP
#define ADFOLD_BENCH_CXX_TRACED_MACHINE_HPP

#include <adfold/adfold.hpp>
#include <map>

#include "form.h"
#include "lending.h"

namespace loop_bodies {

class traced_machine {
 public:
  using Real = adfold::real;
  using Index = adfold::index;
  using Field = adfold::view<Real>;
  using Map = adfold::view<const int32_t>;

  explicit traced_machine(ad_tape *tape) : tape_(tape) {}

  operator ad_tape *() const { return tape_; }

  // Each of these two takes the next of the problem's inputs. The scalars come last.
  Real input() {
    if (scalar_count_ == 0)
      read_scalars(tape_, problem_, static_cast<int>(problem_->inputs - taken_),
                   problem_->x + taken_, scalars_.data());
    taken_++;
    return scalars_.at(scalar_count_++);
  }
  template <class... Extents>
  Field inputs(Extents... extents) {
    const int64_t first = std::exchange(taken_, taken_ + (... * extents));
    return Field(
        borrow(tape_, problem_, shape_of(extents...), problem_->x + first, gradient_ + first));
  }

  template <class... Extents>
  Field data(const double *numbers, Extents... extents) const {
    return Field(borrow(tape_, problem_, shape_of(extents...), numbers, nullptr));
  }

  // An index map outlives resets, so only the first evaluation makes it.
  Map map(const int32_t *indices, int64_t count) {
    auto known = maps_.find(indices);
    if (known != maps_.end()) return known->second;
    return maps_.emplace(indices, ad_array_int32(tape_, ad_shape(count), indices)).first->second;
  }

  static Field copy(const Field &field) { return Field::adopt(ad_array_copy(field.array())); }

  double evaluate(Real (*model)(traced_machine &, const problem &), const problem *p,
                  double *gradient) {
    problem_ = p, gradient_ = gradient, taken_ = 0, scalar_count_ = 0;
    const Real result = model(*this, *p);
    if (ad_backward(tape_, result) != AD_OK) return NAN;
    if (scalar_count_)
      write_adjoints(tape_, p, scalar_count_, scalars_.data(), gradient + taken_ - scalar_count_);
    return result.value();
  }

 private:
  template <class... Extents>
  static ad_shape shape_of(Extents... extents) {
    return {sizeof...(extents), AD_MEMORY_HOST, {extents...}, {}};
  }

  ad_tape *tape_;
  const problem *problem_ = nullptr;
  double *gradient_ = nullptr;
  int64_t taken_ = 0;
  std::array<Real, MOST_SCALARS> scalars_;
  int scalar_count_ = 0;
  std::map<const int32_t *, Map> maps_;
};

inline void *new_machine(const problem * /*p*/, ad_tape *tape) { return new traced_machine(tape); }

template <auto Model>
constexpr form_entry traced_entry(const char *name) noexcept {
  return {name, new_machine,
          [](void *state, const problem *p, ad_tape *, double *gradient) {
            return static_cast<traced_machine *>(state)->evaluate(Model, p, gradient);
          },
          [](void *state) { delete static_cast<traced_machine *>(state); }};
}

}  // namespace loop_bodies

#endif
