// The extension module, with its tapes, arrays and sweeps.
#include <array>
#include <utility>

#include "binding.hpp"

using namespace nb::literals;

void fail(ad_status status, const char *message) {
  const char *text = *message ? message : ad_status_message(status);
  const nb::object error =
      nb::module_::import_("adfold._errors").attr("from_status")(ad_status_name(status), text);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

namespace {

// Axes of length 1 are left out of every array and kernel, so that they do not count towards the
// library's limit. One element is an array of rank 1, since that can be read as a scalar.
ad_shape squeezed(size_t rank, const int64_t *extents, const int64_t *strides) {
  ad_shape shape{}, steps{};
  for (size_t d = 0; d < rank; d++) {
    if (extents[d] == 1) continue;
    if (shape.rank == AD_MAX_RANK)
      fail(AD_ERROR_LIMIT, "an array may have at most 6 axes that are longer than 1");
    steps.extents[steps.rank++] = strides ? strides[d] : 0;
    shape.extents[shape.rank++] = extents[d];
  }
  if (shape.rank == 0) return ad_shape(1);
  return strides ? ad_detail_strided(shape, steps) : shape;
}

}  // namespace

ad_shape dense_shape(const Extents &extents) {
  return squeezed(extents.size(), extents.data(), nullptr);
}

ad_shape Buffer::shape() const {
  const ad_shape shape = squeezed(array.ndim(), array.shape_ptr(), array.stride_ptr());
  return array.device_type() == nb::device::cpu::value ? shape : ad_shape_on_device(shape);
}

void Tape::check(ad_status status) {
  if (pending) std::rethrow_exception(std::exchange(pending, nullptr));
  if (status != AD_OK) fail(status, ad_tape_message(tape));
}

Handle Tape::handle(ad_array array) {
  check(ad_array_status(array));
  return {array, of_recording};
}

Handle Tape::lasting_handle(ad_array array) {
  check(ad_array_status(array));
  return {array, lasting};
}

void Tape::release_dropped() {
  for (Dropped *list : {of_recording.get(), lasting.get()}) {
    for (const ad_array array : list->arrays) ad_array_release(array);
    list->arrays.clear();
  }
}

namespace {

void create(Tape *self, std::optional<nb::str> executor, int threads, size_t memory_limit,
            bool accept_ties, int device) {
  ad_tape_options options{};
  options.size = sizeof options;
  options.executor = executor ? executor->c_str() : nullptr;
  options.threads = threads;
  options.memory_limit = memory_limit;
  options.accept_ties = accept_ties;
  options.device = device;
  Tape made(ad_tape_create(&options));
  if (!made.tape) fail(AD_ERROR_MEMORY, "memory ran out, or too many tapes are alive");
  made.owned.reset(made.tape);
  if (!unlocked([&] { return ad_tape_executor(made.tape); })) made.check(AD_ERROR_EXECUTOR);
  new (self) Tape(std::move(made));
}

void reset(Tape &self) {
  self.forget_recording();
  self.release_dropped();
  ad_tape_reset(self.tape);
}

Handle input(Tape &self, const Buffer &values, const Buffer *gradient, bool borrows) {
  const auto make = borrows ? ad_array_borrow : ad_array_input;
  const ad_shape shape = values.shape();
  const double *from = values.data<double>();
  double *to = gradient ? gradient->data<double>() : nullptr;
  return self.handle(unlocked([&] { return make(self.tape, shape, from, to); }));
}

Handle index_map(Tape &self, const Buffer &values) {
  const ad_shape shape = values.shape();
  if (values.array.dtype() == nb::dtype<int32_t>()) {
    const int32_t *narrow = values.data<int32_t>();
    return self.lasting_handle(unlocked([&] { return ad_array_int32(self.tape, shape, narrow); }));
  }
  const int64_t *wide = values.data<int64_t>();
  return self.lasting_handle(unlocked([&] { return ad_array_int64(self.tape, shape, wide); }));
}

template <ad_status (*read)(ad_array, double *)>
void copy_out(Tape &self, const Handle &array, const Buffer &into) {
  double *to = into.data<double>();
  self.check(unlocked([&] { return read(array.array, to); }));
}

Handle solve(Tape &self, int64_t n, const Handle &matrix, const Handle &b) {
  const ad_matrix dense = ad_matrix_dense(n, ad_buffer_arrays(1, &matrix.array));
  return self.handle(unlocked([&] { return ad_solve_array(self.tape, nullptr, dense, b.array); }));
}

// The elements of an array as scalars, from which any number of sweeps can start.
struct Scalars {
  std::vector<ad_real> elements;
};

Scalars unpack(Tape &self, const Handle &array, size_t count) {
  Scalars scalars{std::vector<ad_real>(count)};
  self.check(unlocked([&] { return ad_array_unpack(array.array, scalars.elements.data()); }));
  return scalars;
}

void backward_seeded(Tape &self, const Scalars &outputs, const Buffer &seeds) {
  const auto count = static_cast<int64_t>(outputs.elements.size());
  const double *numbers = seeds.data<double>();
  self.check(unlocked(
      [&] { return ad_backward_seeded(self.tape, count, outputs.elements.data(), numbers); }));
}

// A sweep is one long call of C. This entry lets Python's signal handlers run in the middle of it.
void record_pause(Tape &self) {
  ad_external pause{};
  pause.size = sizeof pause;
  pause.name = "a signal handler";
  pause.reverse = [](ad_sweep *, void *data) {
    return static_cast<Tape *>(data)->call_back([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  };
  const double zero = 0;
  ad_real value = ad_input(self.tape, zero);
  self.check(ad_external_call(&pause, 1, &value, 1, &zero, &value, &self));
}

// NumPy takes any class with a __getitem__ of Python's for a sequence, and then replaces the error
// of `plain[i] = x` with one about sequences. A scalar inherits its subscript from this instead.
nb::object subscriptable_type() {
  const binaryfunc subscript = [](PyObject *self, PyObject *key) {
    return PyObject_CallMethod(self, "_subscript", "(O)", key);
  };
  std::array<PyType_Slot, 2> slots{{{Py_mp_subscript, reinterpret_cast<void *>(subscript)}, {}}};
  PyType_Spec spec{"adfold._core.Subscriptable", sizeof(PyObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return nb::steal(PyType_FromSpec(&spec));
}

void bind_arrays(nb::class_<Tape> &tape) {
  tape.def("input", input, "values"_a, "gradient"_a.none(), "borrows"_a)
      .def("index_map", index_map)
      .def("filled",
           [](Tape &self, const Extents &extents, double value) {
             const ad_shape shape = dense_shape(extents);
             return self.handle(unlocked([&] { return ad_array_filled(self.tape, shape, value); }));
           })
      .def("pack",
           [](Tape &self, const Extents &extents, const std::vector<ad_real> &scalars) {
             return self.handle(ad_array_pack(self.tape, dense_shape(extents), scalars.data()));
           })
      .def("unpack", unpack)
      .def("copy", [](Tape &self, const Handle &x) { return self.handle(ad_array_copy(x.array)); })
      .def("detach",
           [](Tape &self, const Handle &x) {
             return self.lasting_handle(unlocked([&] { return ad_array_detach(x.array); }));
           })
      .def("direct",
           [](Tape &self, const Handle &x, const Handle &direction) {
             self.check(unlocked([&] { return ad_array_direct(x.array, direction.array); }));
           })
      .def("solve", solve)
      .def("values", copy_out<ad_array_values>)
      .def("tangents", copy_out<ad_array_tangents>);
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  nb::set_leak_warnings(false);  // what a program still holds when it exits is no leak
  module.attr("VERSION") = ad_version();
  module.attr("Subscriptable") = subscriptable_type();
  module.def("digest", digest);
  const nb::class_<Handle> handle(module, "Handle");
  const nb::class_<Scalars> scalars(module, "Scalars");
  nb::class_<Buffer>(module, "Buffer")
      .def(nb::init<nb::ndarray<nb::ro>>(), "array"_a.noconvert())
      .def_prop_ro("shape",
                   [](const Buffer &self) {
                     const int64_t *extents = self.array.shape_ptr();
                     return Extents(extents, extents + self.array.ndim());
                   })
      .def_prop_ro("strides",
                   [](const Buffer &self) {
                     const int64_t *strides = self.array.stride_ptr();
                     return Extents(strides, strides + self.array.ndim());
                   })
      .def_prop_ro("type_code", [](const Buffer &self) { return self.array.dtype().code; })
      .def_prop_ro("bits", [](const Buffer &self) { return self.array.dtype().bits; });

  nb::class_<Tape> tape(module, "Tape");
  tape.def("__init__", create, "executor"_a.none(), "threads"_a, "memory_limit"_a, "accept_ties"_a,
           "device"_a)
      .def("reset", reset)
      .def("release_dropped", &Tape::release_dropped)
      .def("peak_bytes", [](const Tape &self) { return ad_tape_peak_bytes(self.tape); })
      .def("record_pause", record_pause)
      .def("backward",
           [](Tape &self, ad_real output) {
             self.check(unlocked([&] { return ad_backward(self.tape, output); }));
           })
      .def("backward_seeded", backward_seeded);
  bind_arrays(tape);
  bind_kernels(module, tape);
  bind_drivers(module, tape);
}
