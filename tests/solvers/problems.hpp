// Systems whose solutions are known in closed form, so that those can be differentiated instead.
#ifndef ADFOLD_TESTS_SOLVERS_PROBLEMS_HPP
#define ADFOLD_TESTS_SOLVERS_PROBLEMS_HPP

#include "solvers/support.hpp"

inline void SquareResidual(const real *x, const real *p, real *y) { y[0] = x[0] * x[0] - p[0]; }

inline real Root(ad_tape *tape, real p) {
  return adfold::implicit(tape, SquareResidual, {std::sqrt(ad_value(p))}, {p})[0];
}

// The chain sinh(x[k]) = p[k] + x[k - 1] / 2, whose Jacobian is not symmetric.
inline Reals Chain(const Reals &p) {
  Reals x(p.size());
  for (size_t k = 0; k < p.size(); k++) x[k] = asinh(p[k] + (k > 0 ? x[k - 1] / 2 : real(0)));
  return x;
}

inline Numbers ChainSolution(const Reals &p) {
  const Numbers values = Values(p);
  return Values(Chain(Reals(values.begin(), values.end())));
}

inline Reals ImplicitChain(ad_tape *tape, const Reals &given, const Numbers &solution,
                           const ad_solver *solver = nullptr) {
  auto residual = [&](const real *x, const real *p, real *y) {
    for (size_t k = 0; k < given.size(); k++)
      y[k] = sinh(x[k]) - p[k] - (k > 0 ? x[k - 1] / 2 : real(0));
  };
  ad_implicit_function options = {};
  options.solver = solver;
  return adfold::implicit(tape, residual, solution, given, options);
}

// The same in kernels, on an array of p and a scalar for the half.
inline ad_array ChainResidual(ad_evaluation &at) {
  const ad_index k = ad_range(at.tape, 0, at.n);
  const real before =
      ad_select(ad_greater(ad_index_value(k), 0), ad_at(at.x_array, ad_shift(k, -1)), 0);
  const real p = adfold::at(at.parameters[0].arrays[0], k), half = at.parameters[1].scalars[0];
  const ad_array y = ad_map(sinh(adfold::at(at.x_array, k)) - p - half * before, k);
  ad_index_release(k);
  return y;
}

inline ad_array ImplicitChainArray(ad_tape *tape, ad_array p, const Numbers &solution) {
  const real half = 0.5;
  return adfold::implicit(tape, ChainResidual, ad_shape(Count(solution)), solution.data(),
                          {ad_buffer_arrays(1, &p), ad_buffer_scalars(1, &half)});
}

// Substitution with the chain's Jacobian.
inline void SolveChain(const ad_system &system) {
  for (int64_t step = 0; step < system.n; step++) {
    const int64_t k = system.transposed ? system.n - 1 - step : step;
    const double known = step > 0 ? system.x[system.transposed ? k + 1 : k - 1] : 0;
    system.x[k] = (system.b[k] + known / 2) / std::cosh(system.point[k]);
  }
}

inline ad_solver WithMethod(ad_method method) {
  ad_solver solver = {};
  solver.size = sizeof solver;
  solver.method = method;
  return solver;
}

// A lower bidiagonal system. Its inputs are n - 1 entries below the diagonal and n on it, by rows,
// and then b.
struct Bidiagonal {
  explicit Bidiagonal(size_t rows) : n(rows), inputs(Random(3 * rows - 1, 5)) {
    for (size_t row = 0; row < n; row++) {
      inputs[2 * row] += 3;
      if (row > 0) columns.push_back(static_cast<int64_t>(row) - 1);
      columns.push_back(static_cast<int64_t>(row));
      offsets.push_back(Count(columns));
    }
  }

  Reals Entries(const Reals &all) const { return {all.begin(), all.begin() + Count(columns)}; }
  Reals Side(const Reals &all) const { return {all.begin() + Count(columns), all.end()}; }
  ad_matrix Csr(ad_buffer entries) const {
    return ad_matrix_csr(static_cast<int64_t>(n), offsets.data(), columns.data(), entries);
  }

  Numbers Gradient() const {
    auto substitute = [&](ad_tape *, const Reals &all) {
      Reals x = Side(all);
      for (size_t k = 0; k < n; k++)
        x[k] = (x[k] - (k > 0 ? all[2 * k - 1] * x[k - 1] : real(0))) / all[2 * k];
      return Mixed(x);
    };
    return GradientOf(substitute, inputs);
  }

  size_t n;
  Numbers inputs;
  std::vector<int64_t> offsets{0}, columns;
};

// Richardson's iteration, which knows a matrix near 3 times the identity only by its products.
inline ad_status Iterate(ad_system system) {
  Numbers product(static_cast<size_t>(system.n));
  for (int step = 0; step < 60; step++) {
    if (ad_status status = ad_system_multiply(&system, system.x, product.data()); status != AD_OK)
      return status;
    for (size_t k = 0; k < product.size(); k++) system.x[k] += (system.b[k] - product[k]) / 3;
  }
  return AD_OK;
}

#endif
