// The workloads of loop_bodies.hpp on adfold's types, where each loop is traced into a kernel.
#include <adfold/adfold.hpp>

#include "lending.h"
#include "loop_bodies.hpp"

namespace {

class traced_machine {
 public:
  using Real = adfold::real;
  using Index = adfold::index;
  using Field = adfold::view<Real>;
  using Map = adfold::view<const int32_t>;

  traced_machine(const problem &p, ad_tape *tape)
      : from(ad_array_int32(tape, ad_shape(p.edges), p.a)),
        to(ad_array_int32(tape, ad_shape(p.edges), p.b)),
        depth(ad_array_int32(tape, ad_shape(p.depth ? p.n * p.n : 0), p.depth)),
        tape_(tape) {}

  operator ad_tape *() const { return tape_; }

  // Each of these two takes the next of the problem's inputs. The scalars come last.
  Real input() {
    if (scalar_count_ == 0)
      read_scalars(tape_, problem_, problem_->inputs - taken_, problem_->x + taken_,
                   scalars_.data());
    taken_++;
    return scalars_.at(scalar_count_++);
  }
  template <class... Extents>
  Field inputs(Extents... extents) {
    const int64_t first = std::exchange(taken_, taken_ + (... * extents));
    const ad_shape shape{sizeof...(extents), AD_MEMORY_HOST, {extents...}, {}};
    return Field(borrow(tape_, problem_, shape, problem_->x + first, gradient_ + first));
  }

  Field data(const double *numbers, int64_t count) const {
    return Field(borrow(tape_, problem_, ad_shape(count), numbers, nullptr));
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

  Map from, to, depth;

 private:
  ad_tape *tape_;
  const problem *problem_ = nullptr;
  double *gradient_ = nullptr;
  int64_t taken_ = 0;
  std::array<Real, MOST_SCALARS> scalars_;
  int scalar_count_ = 0;
};

using models = loop_bodies::models<traced_machine>;

void *setup(const problem *p, ad_tape *tape) { return new traced_machine(*p, tape); }
void teardown(void *state) { delete static_cast<traced_machine *>(state); }

template <auto Model>
double evaluate(void *state, const problem *p, ad_tape * /*tape*/, double *gradient) {
  return static_cast<traced_machine *>(state)->evaluate(Model, p, gradient);
}

#define ENTRY(name) {#name, setup, evaluate<&models::name##_model>, teardown},
const form_entry entries[] = {PARALLEL_WORKLOADS(ENTRY){}};

}  // namespace

extern "C" const form traced_form = {"traced", entries, true, true, false, nullptr};
