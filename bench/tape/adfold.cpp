// The functions on adfold's scalar, and on double.
#include <omp.h>

#include <adfold/adfold.hpp>
#include <memory>

#include "contenders.hpp"
#include "hexahedra.hpp"
#include "small.hpp"

namespace {

using adfold::real;

struct Work {
  adfold::tape tape;
  std::vector<real> x;

  Work(size_t inputs, int threads) : tape(Options(threads)), x(inputs) {}

  static ad_tape_options Options(int threads) {
    ad_tape_options options{};
    options.threads = threads;
    return options;
  }
};

template <class Function>
contender Gradient(const char *name, size_t inputs, int threads, Function function) {
  auto work = std::make_shared<Work>(inputs, threads);
  auto evaluate = [=](const double *x, double *gradient) {
    work->tape.reset();
    ad_inputs(work->tape, static_cast<int64_t>(inputs), x, work->x.data());
    const real result = function(work->x.data());
    work->tape.backward(result);
    ad_adjoints(work->tape, static_cast<int64_t>(inputs), work->x.data(), gradient);
    return result.value();
  };
  return {name, evaluate, [=] { return ad_tape_peak_bytes(work->tape); }};
}

template <class Small>
void AddSmall(contenders &list) {
  list.push_back(Gradient("C++", Small::inputs, 1, [](const real *x) { return Small::of(x); }));
  auto work = std::make_shared<Work>(0, 1);
  auto evaluate = [=](const double *x, double *gradient) {
    auto function = [](ad_tape *, int64_t, const ad_real *inputs, void *) -> ad_real {
      return Small::of(static_cast<const real *>(inputs));
    };
    double value = 0;
    ad_gradient(work->tape, function, Small::inputs, x, &value, gradient, nullptr);
    return value;
  };
  list.push_back({"ad_gradient", evaluate, {}});
}

}  // namespace

void add_hexahedra_values(contenders &list, const hex_mesh &mesh, size_t inputs) {
  auto plain = [=](const double *x, double *) { return hexahedra::serial_energy(mesh, x); };
  auto constant = [=, reals = std::vector<real>(inputs)](const double *x, double *) mutable {
    std::copy(x, x + inputs, reals.begin());
    return hexahedra::serial_energy(mesh, reals.data()).value();
  };
  auto dual = [=, reals = std::vector<real>(inputs)](const double *x, double *) mutable {
    for (size_t k = 0; k < inputs; k++) reals[k] = adfold::dual(x[k], x[k] * x[k]);
    return hexahedra::serial_energy(mesh, reals.data()).value();
  };
  list.insert(list.end(),
              {{"double", plain, {}}, {"no inputs", constant, {}}, {"duals", dual, {}}});
}

void add_hexahedra(contenders &list, const hex_mesh &mesh, size_t inputs) {
  list.push_back(
      Gradient("C++", inputs, 1, [=](const real *x) { return hexahedra::serial_energy(mesh, x); }));
  list.push_back(
      Gradient("C", inputs, 1, [=](const real *x) { return hex_energy_in_c(&mesh, x); }));
  list.push_back(Gradient("C++, 2 threads", inputs, 2, [=](const real *x) {
    omp_set_num_threads(2);
    return hexahedra::threaded_energy(mesh, x);
  }));
}

void add_product(contenders &list) { AddSmall<small::product>(list); }
void add_density(contenders &list) { AddSmall<small::density>(list); }
