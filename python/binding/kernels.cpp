// Operations, indices, folds and stores: the calls from which the package builds kernels.
#include <array>

#include "binding.hpp"

using namespace nb::literals;

namespace {

using Indices = std::vector<ad_index>;

int count_of(const Indices &indices) { return static_cast<int>(indices.size()); }

nb::dict operations() {
  nb::dict table;
#define AD_DETAIL_VISIT(name, operands) table[#name] = nb::cpp_function(&ad_##name);
  AD_DETAIL_PUBLIC_OPERATIONS
  AD_DETAIL_VISIT(stop_derivative, 1)
  AD_DETAIL_VISIT(replace_value, 2)
#undef AD_DETAIL_VISIT
  return table;
}

// Python holds a reducer by pointer, since the library tells its own by their addresses.
struct Reducer {
  const ad_reducer *rules;
};

ad_real checked(Tape &tape, ad_real x) {
  tape.check(ad_real_status(x));
  return x;
}

ad_real fold(Tape &self, Reducer reducer, ad_real term, const Indices &ranges) {
  return checked(self, unlocked([&] {
                   return ad_fold_n(reducer.rules, term, count_of(ranges), ranges.data());
                 }));
}

// The payload at the first point where the key wins.
ad_real locate(Tape &self, Reducer reducer, ad_real key, ad_real payload, const Indices &ranges) {
  const std::array<ad_real, 2> terms{key, payload};
  std::array<ad_real, 2> winner{};
  self.check(unlocked([&] {
    return ad_fold_loc_n(reducer.rules, 2, terms.data(), winner.data(), nullptr, count_of(ranges),
                         ranges.data());
  }));
  return winner[1];
}

// An inclusive scan along one range is a recurrence on the reducer's join.
ad_real scan(Tape &self, Reducer reducer, ad_real term, ad_index range) {
  struct Step {
    const ad_reducer *rules;
    ad_real term;
  } step{reducer.rules, term};
  const ad_recurrence_step join = [](const ad_real *previous, ad_real *next, void *data) {
    const Step *given = static_cast<Step *>(data);
    given->rules->join(previous, &given->term, next, given->rules->data);
  };
  const ad_real identity = ad_constant(*reducer.rules->identity);
  ad_real result;
  self.check(unlocked(
      [&] { return ad_recur(range, AD_DIRECTION_UP, 1, &identity, join, &result, &step); }));
  return result;
}

void store(ad_kernel kernel, std::optional<ad_real> condition, std::optional<Reducer> reducer,
           ad_real value, const Handle &array, const Indices &at) {
  const ad_reducer *rules = reducer ? reducer->rules : nullptr;
  // A failure here is reported when the kernel runs.
  if (condition)
    ad_store_if_n(kernel, *condition, rules, value, array.array, count_of(at), at.data());
  else
    ad_store_n(kernel, rules, value, array.array, count_of(at), at.data());
}

void bind_indices(nb::module_ &module) {
  nb::class_<ad_index>(module, "Index")
      .def("__init__", [](ad_index *self, int64_t number) { *self = (ad_shift)({}, number); })
      .def("shift", &ad_shift)
      .def("wrap", &ad_wrap)
      .def("div", &ad_index_div)
      .def("add", &ad_index_add)
      .def("mul", &ad_index_mul)
      .def("value", &ad_index_value)
      .def("release", [](ad_index self) { ad_index_release(self); });
  module.def("lookup", [](const Handle &map, const Indices &at) {
    return ad_lookup_n(map.array, count_of(at), at.data());
  });
  module.def("read", [](const Handle &array, const Indices &at) {
    return ad_at_n(array.array, count_of(at), at.data());
  });
  module.def("over", [](ad_real x, const Indices &ranges) {
    return ad_over_n(x, count_of(ranges), ranges.data());
  });
}

}  // namespace

void bind_kernels(nb::module_ &module, nb::class_<Tape> &tape) {
  nb::class_<ad_real>(module, "Real")
      .def("__init__", [](ad_real *self, double number) { *self = ad_constant(number); })
      .def("value", &ad_value)
      .def("tangent", &ad_tangent)
      .def("slope", &ad_slope)
      .def("branch", &ad_branch_at);
  module.attr("OPERATIONS") = operations();
  bind_indices(module);

  const nb::class_<Reducer> reducer(module, "Reducer");
  module.attr("SUM") = Reducer{AD_SUM};
  module.attr("PROD") = Reducer{AD_PROD};
  module.attr("MAX") = Reducer{AD_MAX};
  module.attr("MIN") = Reducer{AD_MIN};
  module.attr("LOGSUMEXP") = Reducer{AD_LOGSUMEXP};
  module.attr("NORM2") = Reducer{AD_NORM2};

  nb::class_<ad_kernel>(module, "Stores")
      .def("add", store, "condition"_a.none(), "reducer"_a.none(), "value"_a, "array"_a, "at"_a);
  tape.def("range", [](Tape &self, int64_t extent) { return ad_range(self.tape, 0, extent); })
      .def("checked", checked)
      .def("fold", fold)
      .def("locate", locate)
      .def("scan", scan)
      .def("map",
           [](Tape &self, ad_real value, const Indices &ranges) {
             return self.handle(
                 unlocked([&] { return ad_map_n(value, count_of(ranges), ranges.data()); }));
           })
      .def("begin", [](Tape &self) { return ad_kernel_begin(self.tape); })
      .def("run", [](Tape &self, ad_kernel kernel) {
        self.check(unlocked([&] { return ad_kernel_run(kernel); }));
      });
}
