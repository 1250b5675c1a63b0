// The calls of solvers.h, with lambdas as the equations and the solver. Include
// <adfold/adfold.hpp>.
//
// Equations on scalars take `(const real *x, const real *parameters, real *y)`. Those on arrays
// take the `ad_evaluation &`, and return y. If they throw, the call throws the exception to its
// caller.
#ifndef ADFOLD_CXX_SOLVERS_HPP
#define ADFOLD_CXX_SOLVERS_HPP

#include <adfold/solvers.h>

#include <adfold/cxx/real.hpp>
#include <atomic>
#include <exception>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

namespace adfold {

namespace detail {

// Runs a callback for the C library, which no exception may cross.
template <class Work>
ad_status guarded(std::exception_ptr &thrown, const Work &work) noexcept {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (...) {
    thrown = std::current_exception();
    return AD_ERROR_CALLBACK;
  }
#else
  (void)thrown;
  return work();
#endif
}

template <class Equations>
struct equations {
  const Equations &function;
  std::exception_ptr thrown;

  static ad_status on_scalars(ad_evaluation *at, void *data) noexcept {
    equations &self = *static_cast<equations *>(data);
    return guarded(self.thrown, [&] {
      self.function(static_cast<const real *>(at->x),
                    static_cast<const real *>(at->parameters[0].scalars),
                    static_cast<real *>(at->y));
      return AD_OK;
    });
  }

  static ad_status on_arrays(ad_evaluation *at, void *data) noexcept {
    equations &self = *static_cast<equations *>(data);
    return guarded(self.thrown, [&] {
      at->y_array = self.function(*at);
      return AD_OK;
    });
  }

  template <class Result>
  Result finish(Result result) const {
    if (thrown) std::rethrow_exception(thrown);
    return result;
  }
};

inline ad_buffer buffer_of(const std::vector<real> &scalars) noexcept {
  return ad_buffer_scalars(static_cast<int64_t>(scalars.size()), scalars.data());
}

// `kind` is the field of the function that the equations go in.
template <class Equations>
std::vector<real> implicit(ad_equations ad_implicit_function::*kind, ad_tape *tape,
                           const Equations &given, const std::vector<double> &solution,
                           const std::vector<real> &parameters, ad_implicit_function function) {
  equations<Equations> state{given, nullptr};
  const ad_buffer buffer = buffer_of(parameters);
  function.size = sizeof function;
  function.*kind = state.on_scalars;
  function.parameter_count = 1;
  function.parameters = &buffer;
  std::vector<real> x(solution.size());
  ad_implicit(tape, &function, static_cast<int64_t>(x.size()), solution.data(), x.data(), &state);
  return state.finish(std::move(x));
}

template <class Equations>
ad_array implicit(ad_equations ad_implicit_function::*kind, ad_tape *tape, const Equations &given,
                  const ad_shape &shape, const double *solution,
                  std::initializer_list<ad_buffer> parameters, ad_implicit_function function) {
  equations<Equations> state{given, nullptr};
  function.size = sizeof function;
  function.*kind = state.on_arrays;
  function.parameter_count = static_cast<int64_t>(parameters.size());
  function.parameters = parameters.begin();
  return state.finish(ad_implicit_array(tape, &function, shape, solution, &state));
}

// A solver's lambda, which the adfold::solver shares with each call that was recorded with it.
template <class Solve>
struct shared_solve {
  Solve solve;
  std::atomic<int64_t> users{1};

  static shared_solve &of(void *data) noexcept { return *static_cast<shared_solve *>(data); }
  static void retain(void *data) noexcept { of(data).users++; }
  static void release(void *data) noexcept {
    if (--of(data).users == 0) delete &of(data);
  }

  static ad_status run(const ad_system *system, void *data) noexcept {
    std::exception_ptr thrown;
    return guarded(thrown, [&] {
      if constexpr (std::is_void_v<std::invoke_result_t<Solve &, const ad_system &>>)
        return of(data).solve(*system), AD_OK;
      else
        return of(data).solve(*system);
    });
  }
};

}  // namespace detail

// A lambda as a solver, which converts to the pointer that the calls take. The lambda lives as long
// as this or any recorded call needs it, and what it captures by reference must too.
class solver {
 public:
  // `solve` takes the `const ad_system &`, and may return a status. If it throws, its solve fails
  // with AD_ERROR_CALLBACK. `options` gives the method and the like; its `size` need not be set.
  template <class Solve>
  explicit solver(Solve solve, const ad_solver &options = {}) : solver_(options) {
    using shared = detail::shared_solve<Solve>;
    solver_.size = sizeof solver_;
    solver_.solve = shared::run;
    solver_.data = new shared{std::move(solve)};
    solver_.retain = shared::retain;
    solver_.destroy = shared::release;
  }
  solver(const solver &) = delete;
  solver &operator=(const solver &) = delete;
  ~solver() { solver_.destroy(solver_.data); }

  operator const ad_solver *() const noexcept { return &solver_; }

 private:
  ad_solver solver_;
};

// ad_implicit and ad_implicit_array, for a residual. `options` gives the solver and the tolerances.
template <class Residual>
std::vector<real> implicit(ad_tape *tape, const Residual &residual,
                           const std::vector<double> &solution, const std::vector<real> &parameters,
                           const ad_implicit_function &options = {}) {
  return detail::implicit(&ad_implicit_function::residual, tape, residual, solution, parameters,
                          options);
}
template <class Residual>
ad_array implicit(ad_tape *tape, const Residual &residual, const ad_shape &shape,
                  const double *solution, std::initializer_list<ad_buffer> parameters,
                  const ad_implicit_function &options = {}) {
  return detail::implicit(&ad_implicit_function::residual, tape, residual, shape, solution,
                          parameters, options);
}

// The same for a map, whose fixed point the solution is.
template <class Map>
std::vector<real> fixed_point(ad_tape *tape, const Map &map, const std::vector<double> &solution,
                              const std::vector<real> &parameters,
                              const ad_implicit_function &options = {}) {
  return detail::implicit(&ad_implicit_function::map, tape, map, solution, parameters, options);
}
template <class Map>
ad_array fixed_point(ad_tape *tape, const Map &map, const ad_shape &shape, const double *solution,
                     std::initializer_list<ad_buffer> parameters,
                     const ad_implicit_function &options = {}) {
  return detail::implicit(&ad_implicit_function::map, tape, map, shape, solution, parameters,
                          options);
}

// ad_solve and ad_solve_array, for the operator whose product this is. `how` may be null.
template <class Product>
std::vector<real> solve(ad_tape *tape, const ad_solver *how, const Product &product,
                        const std::vector<real> &parameters, std::vector<real> b) {
  detail::equations<Product> state{product, nullptr};
  const ad_buffer buffer = detail::buffer_of(parameters);
  const auto n = static_cast<int64_t>(b.size());
  ad_solve(tape, how, ad_matrix_operator(n, state.on_scalars, 1, &buffer, &state), b.data(),
           b.data());
  return state.finish(std::move(b));
}
template <class Product>
ad_array solve(ad_tape *tape, const ad_solver *how, const Product &product,
               std::initializer_list<ad_buffer> parameters, ad_array b) {
  detail::equations<Product> state{product, nullptr};
  const ad_shape shape = ad_array_shape(b);
  int64_t n = 1;
  for (int d = 0; d < shape.rank; d++) n *= shape.extents[d];
  const ad_matrix matrix = ad_matrix_operator(
      n, state.on_arrays, static_cast<int64_t>(parameters.size()), parameters.begin(), &state);
  return state.finish(ad_solve_array(tape, how, matrix, b));
}

}  // namespace adfold

#endif
