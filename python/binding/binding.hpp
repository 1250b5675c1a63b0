// What the parts of the extension module share: tapes and arrays that Python owns, foreign memory,
// and failures as exceptions. python/adfold/_core.pyi declares the module for Python.
#ifndef ADFOLD_PYTHON_BINDING_HPP
#define ADFOLD_PYTHON_BINDING_HPP

#include <adfold/adfold.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <vector>

namespace nb = nanobind;

using Extents = std::vector<int64_t>;

// Raises the package's exception for a status.
[[noreturn]] void fail(ad_status status, const char *message);

// Runs a call of the library without the interpreter's lock.
template <class Call>
auto unlocked(const Call &call) {
  const nb::gil_scoped_release release;
  return call();
}

// The memory of a NumPy array, or of any producer of DLPack, which this keeps alive.
struct Buffer {
  nb::ndarray<nb::ro> array;

  ad_shape shape() const;

  template <class Element>
  Element *data() const {
    if (array.dtype() != nb::dtype<Element>()) throw nb::type_error("a buffer has the wrong type");
    return static_cast<Element *>(const_cast<void *>(array.data()));
  }
};

ad_shape dense_shape(const Extents &extents);
nb::bytes digest(const Buffer &dense, int threads);

// Python may drop a handle at any time and on any thread, even during a sweep. So a handle only
// lists its array here, under the interpreter's lock, and the tape's user releases it later.
struct Dropped {
  std::vector<ad_array> arrays;
};

struct Handle {
  ad_array array;
  std::weak_ptr<Dropped> list;

  Handle(ad_array made, const std::shared_ptr<Dropped> &to) : array(made), list(to) {}
  Handle(Handle &&) = default;
  Handle(const Handle &) = delete;
  Handle &operator=(const Handle &) = delete;
  Handle &operator=(Handle &&) = delete;
  ~Handle() {
    if (const auto dropped = list.lock()) dropped->arrays.push_back(array);
  }
};

// A tape of our own, or one that the library lends to a callback.
struct Tape {
  ad_tape *tape;
  std::unique_ptr<ad_tape, decltype(&ad_tape_destroy)> owned{nullptr, ad_tape_destroy};
  std::shared_ptr<Dropped> of_recording = std::make_shared<Dropped>();
  std::shared_ptr<Dropped> lasting = std::make_shared<Dropped>();
  // An exception cannot pass through C, so a callback leaves it here for the call that ran it.
  std::exception_ptr pending;

  explicit Tape(ad_tape *lent) : tape(lent) {}

  void check(ad_status status);
  Handle handle(ad_array array);
  Handle lasting_handle(ad_array array);
  void release_dropped();
  // Makes the recording's handles inert, since a reset is about to free their arrays.
  void forget_recording() { of_recording = std::make_shared<Dropped>(); }

  // Runs Python code for a callback of the library.
  template <class Body>
  ad_status call_back(const Body &body) noexcept {
    const nb::gil_scoped_acquire lock;
    try {
      if (!pending) body();
    } catch (...) {
      pending = std::current_exception();
    }
    return pending ? AD_ERROR_CALLBACK : AD_OK;
  }
};

void bind_kernels(nb::module_ &module, nb::class_<Tape> &tape);
void bind_drivers(nb::module_ &module, nb::class_<Tape> &tape);

#endif
