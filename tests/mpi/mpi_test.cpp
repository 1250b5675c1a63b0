// The MPI library's tests. They are one translation unit, since compiling is most of their cost.
#include "communicators.hpp"
#include "failures.hpp"
#include "hangs.hpp"
#include "loops.hpp"
#include "messages.hpp"
#include "reductions.hpp"
#include "second.hpp"
#include "seeding.hpp"
#include "solvers.hpp"

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  last = size - 1;
  testing::InitGoogleTest(&argc, argv);
  bool failed = RUN_ALL_TESTS() != 0;

  // A tape may outlive MPI, as one that a C++ object owns often does.
  Tape tape;
  ad_mpi_attach(tape, MPI_COMM_SELF);
  ad_real x = Total(tape, ad_input(tape, 1));
  MPI_Finalize();
  return failed || ad_backward(tape, x) != AD_ERROR_MPI;
}
