// The library's drivers, checks and checkpointed loop, with Python functions for their callbacks.
#include <algorithm>
#include <cmath>

#include "binding.hpp"

using namespace nb::literals;

namespace {

int64_t size_of(const Buffer &buffer) { return static_cast<int64_t>(buffer.array.size()); }

// The tape that a callback was given, as Python's object. The library may reset it afterwards.
class Lent {
 public:
  Lent(Tape &owner, ad_tape *given)
      : object_(given == owner.tape ? nb::find(owner) : nb::cast(Tape(given))),
        tape_(nb::cast<Tape &>(object_)) {}
  Lent(const Lent &) = delete;
  Lent &operator=(const Lent &) = delete;
  ~Lent() {
    tape_.forget_recording();
    tape_.release_dropped();
    if (!tape_.owned) tape_.lasting = std::make_shared<Dropped>();
  }

  nb::handle object() const { return object_; }
  Tape &operator*() const { return tape_; }
  Tape *operator->() const { return &tape_; }

 private:
  nb::object object_;
  Tape &tape_;
};

// A Python function from one flat array to another, as the drivers' two kinds of function.
struct Function {
  Tape &owner;
  nb::callable python;

  static void vector(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                     void *data) {
    Function &self = *static_cast<Function *>(data);
    // After an exception the results stay unwritten, which ends the driver.
    self.owner.call_back([&] {
      const Lent lent(self.owner, tape);
      Handle inputs = lent->handle(unlocked([&] { return ad_array_pack(tape, ad_shape(n), x); }));
      const nb::object result = self.python(lent.object(), std::move(inputs));
      if (m == 0) return;
      if (nb::isinstance<ad_real>(result)) {
        std::fill_n(y, m, nb::cast<ad_real>(result));
        return;
      }
      const ad_array outputs = nb::cast<const Handle &>(result).array;
      lent->check(unlocked([&] { return ad_array_unpack(outputs, y); }));
    });
  }

  static ad_real scalar(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
    ad_real y = ad_input(nullptr, NAN);  // carries an error, which ends the driver likewise
    vector(tape, n, x, 1, &y, data);
    return y;
  }
};

// Calls `driver(function, n, x)` without the interpreter's lock.
template <class Driver>
void drive(Tape &self, nb::callable f, const Buffer &point, const Driver &driver) {
  Function function{self, std::move(f)};
  const double *x = point.data<double>();
  self.check(unlocked([&] { return driver(&function, size_of(point), x); }));
}

// One forward pass, whose function gets a dual with the value 0 and the tangent 1. A driver's dual
// has a direction of its own, so a short cut at a tie fails this call and no other thread's.
void forward(Tape &self, nb::callable f) {
  Function function{self, std::move(f)};
  const double zero = 0, one = 1;
  self.check(unlocked([&] {
    return ad_jacobian_vector(self.tape, Function::vector, 1, &zero, 0, &one, nullptr, nullptr,
                              &function);
  }));
}

void jacobian(Tape &self, nb::callable f, const Buffer &point, int64_t m, const Buffer &result) {
  double *entries = result.data<double>();
  drive(self, std::move(f), point, [&](Function *data, int64_t n, const double *x) {
    return ad_jacobian(self.tape, Function::vector, n, x, m, nullptr, entries, data);
  });
}

void hessian(Tape &self, nb::callable f, const Buffer &point, const Buffer &result) {
  double *entries = result.data<double>();
  drive(self, std::move(f), point, [&](Function *data, int64_t n, const double *x) {
    return ad_hessian(self.tape, Function::scalar, n, x, nullptr, nullptr, entries, data);
  });
}

void hessian_vector(Tape &self, nb::callable f, const Buffer &point, const Buffer &direction,
                    const Buffer &result) {
  const double *along = direction.data<double>();
  double *product = result.data<double>();
  drive(self, std::move(f), point, [&](Function *data, int64_t n, const double *x) {
    return ad_hessian_vector(self.tape, Function::scalar, n, x, along, nullptr, nullptr, product,
                             data);
  });
}

nb::tuple check(Tape &self, nb::callable f, const Buffer &point, int64_t m, const Buffer *direction,
                double tolerance, int64_t entries, int directions, uint64_t seed) {
  const ad_check_options options{sizeof options, tolerance, entries, directions, seed};
  const double *along = direction ? direction->data<double>() : nullptr;
  ad_gradient_report report{};
  drive(self, std::move(f), point, [&](Function *data, int64_t n, const double *x) {
    ad_tape *tape = self.tape;
    const ad_status status =
        along
            ? ad_check_hessian_vector(tape, Function::scalar, n, x, along, &options, &report, data)
        : m == 1 ? ad_check_gradient(tape, Function::scalar, n, x, &options, &report, data)
                 : ad_check_jacobian(tape, Function::vector, n, x, m, &options, &report, data);
    return status == AD_ERROR_CHECK ? AD_OK : status;
  });
  return nb::make_tuple(static_cast<int>(report.verdict), report.index, report.derivative,
                        report.difference, report.error, nb::str(report.message));
}

struct Pattern {
  std::shared_ptr<ad_sparse> sparse;
  bool is_hessian;
};

Pattern find_pattern(Tape &self, nb::callable f, const Buffer &point, int64_t m, bool is_hessian) {
  Pattern pattern{nullptr, is_hessian};
  drive(self, std::move(f), point, [&](Function *data, int64_t n, const double *x) {
    ad_sparse *made = nullptr;
    const ad_sparse_kind kind = is_hessian ? AD_SPARSE_HESSIAN : AD_SPARSE_JACOBIAN;
    const ad_status status =
        ad_sparse_create(self.tape, kind, Function::vector, n, x, m, &made, data);
    pattern.sparse.reset(made, ad_sparse_destroy);
    return status;
  });
  return pattern;
}

void copy_indices(const Pattern &self, const Buffer &offsets, const Buffer &columns) {
  const ad_pattern pattern = ad_sparse_pattern(self.sparse.get());
  std::copy_n(pattern.offsets, pattern.row_count + 1, offsets.data<int64_t>());
  std::copy_n(pattern.columns, pattern.entry_count, columns.data<int64_t>());
}

void sparse_entries(Tape &self, nb::callable f, const Buffer &point, const Pattern &pattern,
                    const Buffer *weights, const Buffer &result) {
  const double *factors = weights ? weights->data<double>() : nullptr;
  double *entries = result.data<double>();
  const ad_sparse *sparse = pattern.sparse.get();
  drive(self, std::move(f), point, [&](Function *data, int64_t, const double *x) {
    return pattern.is_hessian
               ? ad_sparse_hessian(self.tape, sparse, Function::vector, x, factors, nullptr,
                                   entries, data)
               : ad_sparse_jacobian(self.tape, sparse, Function::vector, x, nullptr, entries, data);
  });
}

// A loop's state or parameters: one buffer of scalars and one of arrays. Python has them as a list
// of Real and Handle, with the scalars first.
struct Variables {
  std::vector<ad_real> scalars;
  std::vector<ad_array> arrays;

  explicit Variables(const nb::list &values) {
    for (const nb::handle value : values)
      if (nb::isinstance<ad_real>(value))
        scalars.push_back(nb::cast<ad_real>(value));
      else
        arrays.push_back(nb::cast<const Handle &>(value).array);
  }

  std::vector<ad_buffer> buffers() const {
    return {ad_buffer_scalars(static_cast<int64_t>(scalars.size()), scalars.data()),
            ad_buffer_arrays(static_cast<int64_t>(arrays.size()), arrays.data())};
  }
};

nb::list listed(Tape &tape, const ad_buffer *buffers, bool copies) {
  nb::list values;
  for (int64_t k = 0; k < buffers[0].count; k++) values.append(ad_real(buffers[0].scalars[k]));
  for (int64_t k = 0; k < buffers[1].count; k++) {
    const ad_array array = buffers[1].arrays[k];
    values.append(tape.handle(copies ? ad_array_copy(array) : array));
  }
  return values;
}

// The caller keeps `python` alive until the tape's reset, where its cycles can be collected.
struct Stepper {
  Tape &owner;
  nb::handle python;

  void run(ad_step *step, const Lent &lent) const {
    const auto result = nb::cast<nb::tuple>(python(lent.object(), step->number, step->is_replay,
                                                   listed(*lent, step->state, true),
                                                   listed(*lent, step->parameters, true)));
    const Variables next(nb::cast<nb::list>(result[0]));
    std::copy(next.scalars.begin(), next.scalars.end(), step->state[0].scalars);
    std::transform(next.arrays.begin(), next.arrays.end(), step->state[1].arrays, ad_array_copy);
    step->done = nb::cast<bool>(result[1]);
  }

  // A step that runs out of memory is no failure yet: the loop drops checkpoints, and tries again.
  static ad_status step(ad_step *step, void *data) {
    const Stepper &self = *static_cast<Stepper *>(data);
    bool is_full = false;
    const ad_status status = self.owner.call_back([&] {
      const Lent lent(self.owner, step->tape);
      try {
        self.run(step, lent);
      } catch (const nb::python_error &error) {
        is_full = error.matches(nb::module_::import_("adfold._errors").attr("OutOfMemoryError"));
        if (!is_full) throw;
      }
    });
    return is_full ? AD_ERROR_MEMORY : status;
  }
};

nb::list checkpoint_loop(Tape &self, Tape &owner, nb::handle step, const nb::list &first,
                         const nb::list &given, size_t budget) {
  Variables state(first), constants(given);
  const std::vector<ad_buffer> state_buffers = state.buffers(), others = constants.buffers();
  ad_time_loop loop{};
  loop.size = sizeof loop;
  loop.step = Stepper::step;
  loop.budget = budget;
  loop.state_count = loop.parameter_count = 2;
  loop.state = state_buffers.data();
  loop.parameters = others.data();
  loop.destroy = [](void *data) { delete static_cast<Stepper *>(data); };
  auto *stepper = new Stepper{owner, step};
  const ad_status status =
      unlocked([&] { return ad_checkpoint_loop(self.tape, &loop, nullptr, nullptr, stepper); });
  owner.check(AD_OK);
  self.check(status);
  return listed(self, state_buffers.data(), false);
}

}  // namespace

void bind_drivers(nb::module_ &module, nb::class_<Tape> &tape) {
  nb::class_<Pattern>(module, "Pattern")
      .def("entry_count",
           [](const Pattern &self) { return ad_sparse_pattern(self.sparse.get()).entry_count; })
      .def("copy_indices", copy_indices);
  tape.def("forward", forward)
      .def("jacobian", jacobian)
      .def("hessian", hessian)
      .def("hessian_vector", hessian_vector)
      .def("check", check, "f"_a, "point"_a, "m"_a, "direction"_a.none(), "tolerance"_a,
           "entries"_a, "directions"_a, "seed"_a)
      .def("find_pattern", find_pattern)
      .def("sparse_entries", sparse_entries, "f"_a, "point"_a, "pattern"_a, "weights"_a.none(),
           "result"_a)
      .def("checkpoint_loop", checkpoint_loop);
}
