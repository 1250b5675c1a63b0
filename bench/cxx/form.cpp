// The workloads of templates.hpp on adfold::real: the scalar form, in C++.
#include <adfold/adfold.hpp>

#include "templates.hpp"

namespace {

using models = templates::models<adfold::real>;

void *setup(const problem *p, ad_tape * /*tape*/) { return new models(*p); }
void teardown(void *state) { delete static_cast<models *>(state); }

template <adfold::real (models::*Model)()>
double evaluate(void *state, const problem *p, ad_tape *tape, double *gradient) {
  models &m = *static_cast<models *>(state);
  if (ad_inputs_with_gradient(tape, p->inputs, p->x, m.x.data(), gradient) != AD_OK) return NAN;
  const adfold::real result = (m.*Model)();
  return ad_backward(tape, result) == AD_OK ? result.value() : NAN;
}

#define ENTRY(name) {#name, setup, evaluate<&models::name##_model>, teardown},
const form_entry entries[] = {WORKLOADS(ENTRY){}};

}  // namespace

extern "C" const form cxx_form = {"cxx", entries, false, false, false, nullptr};
