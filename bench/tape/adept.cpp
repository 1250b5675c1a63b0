// The same functions on Adept's scalar.
#include <adept.h>

#include <memory>

#include "contenders.hpp"
#include "hexahedra.hpp"
#include "small.hpp"

namespace {

struct Work {
  adept::Stack stack;
  std::vector<adept::adouble> x;

  explicit Work(size_t inputs) : x(inputs) {}
};

template <class Function>
contender Gradient(size_t inputs, Function function) {
  auto work = std::make_shared<Work>(inputs);
  auto evaluate = [=](const double *x, double *gradient) {
    adept::set_values(work->x.data(), static_cast<adept::Index>(inputs), x);
    work->stack.new_recording();
    adept::adouble result = function(work->x.data());
    result.set_gradient(1.0);
    work->stack.compute_adjoint();
    adept::get_gradients(work->x.data(), static_cast<adept::Index>(inputs), gradient);
    return result.value();
  };
  return {"Adept", evaluate, [=] { return work->stack.memory(); }};
}

template <class Small>
contender SmallGradient() {
  return Gradient(Small::inputs, [](const adept::adouble *x) { return Small::of(x); });
}

}  // namespace

void add_adept_hexahedra(contenders &list, const hex_mesh &mesh, size_t inputs) {
  list.push_back(
      Gradient(inputs, [=](const adept::adouble *x) { return hexahedra::serial_energy(mesh, x); }));
}

void add_adept_product(contenders &list) { list.push_back(SmallGradient<small::product>()); }
void add_adept_density(contenders &list) { list.push_back(SmallGradient<small::density>()); }
