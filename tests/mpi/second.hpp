// Second derivatives across ranks, against the same function in one process.
#ifndef ADFOLD_TESTS_MPI_SECOND_HPP
#define ADFOLD_TESTS_MPI_SECOND_HPP

#include "support.hpp"

namespace second_order {

enum { kCells = 3, kSteps = 4 };

inline ad_real Mix(ad_real here, ad_real left) {
  return (ad_add)((ad_sin)(here), (ad_mul)(here, left));
}

// A step on a ring of cells. Each rank's array has a halo in front.
inline ad_status Step(ad_step *step, void *) {
  const ad_array u = *step->state->arrays;
  ad_mpi_sendrecv(step->tape, WORLD, ad_mpi_region(u, ad_box_1d(kCells, kCells + 1)), Next(),
                  ad_mpi_region(u, ad_box_1d(0, 1)), Previous(), 0);
  const ad_index i = ad_range(step->tape, 1, kCells + 1);
  const ad_kernel kernel = ad_kernel_begin(step->tape);
  ad_store(kernel, (ad_tanh)(Mix(ad_at(u, i), ad_at(u, ad_shift(i, -1)))), u, i);
  step->done = step->number == kSteps - 1;
  return ad_kernel_run(kernel);
}

inline ad_real Spread(ad_tape *tape, int64_t n, const ad_real *x, void *reducer) {
  Values cells = {ad_constant(0)};
  cells.insert(cells.end(), x, x + n);
  ad_array u = Pack(tape, cells);
  const ad_buffer state = ad_buffer_arrays(1, &u);
  ad_time_loop loop{};
  loop.size = sizeof loop, loop.step = Step, loop.budget = 1 << 22;
  loop.state_count = 1, loop.state = &state;
  ad_checkpoint_loop(tape, &loop, nullptr, nullptr, nullptr);
  const ad_index i = ad_range(tape, 1, kCells + 1);
  const ad_real result =
      ad_mpi_fold(tape, WORLD, static_cast<ad_reducer *>(reducer), ad_at(u, i), i);
  ad_real first = x[0];
  ad_mpi_broadcast(tape, WORLD, One(first), last);
  return rank == 0 ? (ad_mul)((ad_square)(result), first) : ad_constant(0);
}

inline ad_real Whole(ad_tape *, int64_t n, const ad_real *x, void *reducer) {
  Values u(x, x + n);
  for (int step = 0; step < kSteps; step++) {
    const Values old = u;
    for (int64_t k = 0; k < n; k++) u[k] = (ad_tanh)(Mix(old[k], old[(k + n - 1) % n]));
  }
  const ad_real result = ad_reduce(static_cast<ad_reducer *>(reducer), n, u.data());
  return (ad_mul)((ad_square)(result), x[n - kCells]);
}

TEST(SecondOrder, PassesThroughHalosCheckpointsAndFolds) {
  Numbers x, v;
  for (int k = 0; k < size * kCells; k++)
    x.push_back(Noise(0, k, 0) / 2), v.push_back(Noise(0, k, 1));
  const int own = rank * kCells;
  for (const ad_reducer *given : {AD_SUM, AD_PROD, AD_MAX, AD_LOGSUMEXP, AD_NORM2}) {
    ad_reducer reducer = *given;
    Numbers product(kCells), gradient(kCells), products(x.size()), gradients(x.size());
    ad_tape *serial = ad_tape_create(nullptr);
    EXPECT_EQ(ad_hessian_vector(serial, Whole, size * kCells, x.data(), v.data(), nullptr,
                                gradients.data(), products.data(), &reducer),
              AD_OK);
    ad_tape_destroy(serial);
    Tape tape;
    EXPECT_EQ(ad_hessian_vector(tape, Spread, kCells, &x[own], &v[own], nullptr, gradient.data(),
                                product.data(), &reducer),
              AD_OK)
        << ad_tape_message(tape);
    ExpectAgreement(product, Numbers(&products[own], &products[own] + kCells), reducer.name);
    ExpectAgreement(gradient, Numbers(&gradients[own], &gradients[own] + kCells), "gradient");
  }
}

// Rank r has the term (r + 1) p^3, of a parameter that all share.
TEST(SecondOrder, TheRanksHessiansAddUpToThatOfSharedParameters) {
  const auto term = [](ad_tape *tape, int64_t, const ad_real *p, void *) {
    const ad_real own = (ad_mul)(ad_constant(rank + 1), (ad_pow)(*p, ad_constant(3)));
    ad_real total = ad_constant(0);
    ad_mpi_reduce(tape, WORLD, AD_SUM, One(own), One(total), 0);
    return total;
  };
  const double p = 2;
  double hessian = 0;
  EXPECT_EQ(ad_hessian(Tape(), term, 1, &p, nullptr, nullptr, &hessian, nullptr), AD_OK);
  EXPECT_DOUBLE_EQ(hessian, 12 * (rank + 1));
}

}  // namespace second_order

#endif
