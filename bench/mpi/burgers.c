/* See burgers.h. */
#include "burgers.h"

#include "models.h"

static int64_t first_cell(int64_t cells, int rank, int size) { return cells * rank / size; }

burgers_band burgers_band_of(MPI_Comm comm, int64_t cells) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  int64_t first = first_cell(cells, rank, size);
  return (burgers_band){.comm = comm,
                        .left = (rank + size - 1) % size,
                        .right = (rank + 1) % size,
                        .cells = cells,
                        .first = first,
                        .owned = first_cell(cells, rank + 1, size) - first};
}

static ad_mpi_buffer cell(ad_array field, int64_t place) {
  return ad_mpi_region(field, ad_box_1d(place, place + 1));
}

static void fill_halo(ad_tape *tape, const burgers_band *band, ad_array field) {
  enum { RIGHTWARDS, LEFTWARDS };
  ad_mpi_request requests[4];
  ad_mpi_irecv(tape, band->comm, cell(field, 0), band->left, RIGHTWARDS, &requests[0]);
  ad_mpi_irecv(tape, band->comm, cell(field, band->owned + 1), band->right, LEFTWARDS,
               &requests[1]);
  ad_mpi_isend(tape, band->comm, cell(field, band->owned), band->right, RIGHTWARDS, &requests[2]);
  ad_mpi_isend(tape, band->comm, cell(field, 1), band->left, LEFTWARDS, &requests[3]);
  ad_mpi_wait(tape, 4, requests);
}

ad_array burgers_step(ad_tape *tape, const burgers_band *band, ad_array field) {
  fill_halo(tape, band, field);
  double dx = 1 / (double)band->cells;
  ad_index own = ad_range(tape, 1, band->owned + 1);
  ad_real dt =
      ad_div(0.4 * dx, ad_mpi_fold(tape, band->comm, AD_MAX, ad_abs(ad_at(field, own)), own));

  /* The halo cells get numbers too, which the next exchange replaces. */
  int64_t length = band->owned + 2;
  ad_index i = ad_range(tape, 0, length);
  ad_real left = ad_at(field, ad_wrap(ad_shift(i, -1), length)), here = ad_at(field, i);
  ad_real right = ad_at(field, ad_wrap(ad_shift(i, 1), length));
  ad_real outflow = ad_sub(burgers_flux(here, right), burgers_flux(left, here));
  return ad_map(ad_sub(here, ad_mul(ad_div(dt, dx), outflow)), i);
}

ad_array burgers_start(ad_tape *tape, const burgers_band *band, const problem *p,
                       double *gradient) {
  ad_array own =
      ad_array_borrow(tape, ad_shape(band->owned), p->x + band->first, gradient + band->first);
  ad_index i = ad_range(tape, 0, band->owned + 2);
  return ad_map(ad_at(own, ad_wrap(ad_shift(i, -1), band->owned)), i);
}

ad_real burgers_cost(ad_tape *tape, const burgers_band *band, ad_array field) {
  ad_index own = ad_range(tape, 1, band->owned + 1);
  ad_real squares =
      ad_mpi_fold(tape, band->comm, AD_SUM, ad_square(ad_sub(ad_at(field, own), 1)), own);
  return ad_div(squares, (double)band->cells);
}

ad_real burgers_record(ad_tape *tape, const burgers_band *band, const problem *p,
                       double *gradient) {
  ad_array field = burgers_start(tape, band, p, gradient);
  for (int step = 0; step < BURGERS_STEPS; step++) field = burgers_step(tape, band, field);
  return burgers_cost(tape, band, field);
}

void burgers_share(const burgers_band *band, double *gradient) {
  int size;
  MPI_Comm_size(band->comm, &size);
  for (int rank = 0; rank < size; rank++) {
    int64_t first = first_cell(band->cells, rank, size),
            end = first_cell(band->cells, rank + 1, size);
    MPI_Bcast(gradient + first, (int)(end - first), MPI_DOUBLE, rank, band->comm);
  }
}
