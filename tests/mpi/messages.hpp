// Broadcast, gather, scatter, and messages between two ranks.
#ifndef ADFOLD_TESTS_MPI_MESSAGES_HPP
#define ADFOLD_TESTS_MPI_MESSAGES_HPP

#include <numeric>

#include "support.hpp"

// The same call on scalars, and on an array of them.
inline Values Through(bool as_array, ad_tape *tape, const Values &x,
                      const std::function<ad_status(ad_mpi_buffer)> &call) {
  Values copy = x;  // NOLINT(performance-unnecessary-copy-initialization): the call writes to it
  ad_array array = Pack(tape, x);
  EXPECT_EQ(call(as_array ? ad_mpi_array(array) : ad_mpi_scalars(Count(x), copy.data())), AD_OK);
  return as_array ? Unpack(array, x.size()) : copy;
}

TEST(Broadcast, SumsTheAdjointsOnTheRoot) {
  for (bool as_array : {false, true})
    for (int root : {0, size / 2})
      Compare({Noisy(3),
               [=](ad_tape *tape, const Values &x) {
                 return Through(as_array, tape, x, [=](ad_mpi_buffer buffer) {
                   return ad_mpi_broadcast(tape, WORLD, buffer, root);
                 });
               },
               [=](const std::vector<Values> &all, int) { return Of(all, root); }});
}

TEST(GatherAndScatter, TakeUnequalAndEmptyParts) {
  std::vector<int64_t> counts, offsets = {0};
  for (int owner = 0; owner < size; owner++) {
    counts.push_back((2 + 2 * owner) % 4 + owner / 2);
    offsets.push_back(offsets.back() + counts.back());
  }
  auto total = static_cast<size_t>(offsets.back());
  for (bool as_array : {false, true}) {
    Compare({Noisy([&](int owner) { return static_cast<int>(counts[owner]); }),
             [&](ad_tape *tape, const Values &x) {
               return Through(
                   as_array, tape, Values(rank == last ? total : 0), [&](ad_mpi_buffer whole) {
                     return ad_mpi_gather(tape, WORLD, All(x), whole, counts.data(), last);
                   });
             },
             [](const std::vector<Values> &all, int owner) {
               return owner == last ? Joined(all) : Values{};
             }});
    Compare({Noisy([&](int owner) { return owner == 0 ? static_cast<int>(total) : 0; }),
             [&](ad_tape *tape, const Values &x) {
               Values part(counts[rank]);
               Through(as_array, tape, x, [&](ad_mpi_buffer whole) {
                 return ad_mpi_scatter(tape, WORLD, whole, All(part), counts.data(), 0);
               });
               return part;
             },
             [&](const std::vector<Values> &all, int owner) {
               return Values(all[0].begin() + offsets[owner], all[0].begin() + offsets[owner + 1]);
             }});
  }
}

TEST(GatherAndScatter, UndoEachOtherWithEqualParts) {
  Compare({Noisy(2),
           [](ad_tape *tape, Values x) {
             Values whole(2 * static_cast<size_t>(size));
             EXPECT_EQ(ad_mpi_gather(tape, WORLD, All(x), All(whole), nullptr, 0), AD_OK);
             std::rotate(whole.begin(), whole.begin() + 2, whole.end());
             EXPECT_EQ(ad_mpi_scatter(tape, WORLD, All(whole), All(x), nullptr, 0), AD_OK);
             return x;
           },
           [](const std::vector<Values> &all, int owner) { return Of(all, owner + 1); }});
}

TEST(Messages, PassAlongALineAndNeedNotBeUsed) {
  Compare({Noisy(1),
           [](ad_tape *tape, const Values &x) {
             ad_real so_far = ad_constant(1), unused = x[0];
             int before = rank > 0 ? rank - 1 : MPI_PROC_NULL,
                 after = rank < last ? rank + 1 : MPI_PROC_NULL;
             EXPECT_EQ(ad_mpi_recv(tape, WORLD, One(so_far), before, 0), AD_OK);
             so_far = ad_sin(ad_mul(so_far, x[0]));
             EXPECT_EQ(ad_mpi_send(tape, WORLD, One(so_far), after, 0), AD_OK);
             EXPECT_EQ(
                 ad_mpi_sendrecv(tape, WORLD, One(unused), Next(), One(unused), Previous(), 0),
                 AD_OK);
             return Values{so_far};
           },
           [](const std::vector<Values> &all, int owner) {
             ad_real so_far = ad_constant(1);
             for (int k = 0; k <= owner; k++) so_far = ad_sin(ad_mul(so_far, Of(all, k)[0]));
             return Values{so_far};
           }});
}

// The messages share a tag, and are too long for MPI to buffer.
TEST(Messages, KeepTheirOrderWhateverTheOrderOfTheWaits) {
  const int length = 1500;
  Compare({Noisy(3 * length),
           [](ad_tape *tape, const Values &x) {
             Values y(x.size());
             ad_mpi_request requests[3];
             for (size_t k = 0; k < 3; k++)
               ad_mpi_irecv(tape, WORLD, ad_mpi_scalars(length, &y[k * length]), Previous(), 4,
                            &requests[k]);
             EXPECT_EQ(ad_real_status(y[0]), AD_ERROR_MPI);
             for (size_t k = 0; k < 3; k++)
               ad_mpi_send(tape, WORLD, ad_mpi_scalars(length, &x[k * length]), Next(), 4);
             for (int k : {2, 0, 1, 0}) EXPECT_EQ(ad_mpi_wait(tape, 1, &requests[k]), AD_OK);
             return y;
           },
           [](const std::vector<Values> &all, int owner) { return Of(all, owner - 1); }});
}

// The counts lie around those at which a message, with or without tangents, takes one more piece.
TEST(Messages, ArriveWholeAtAnyLength) {
  for (int count : {0, 8186, 8187, 16372, 16373})
    for (Mode mode : {kForward, kReverse})
      CompareIn(
          mode, 1,
          {Noisy(count),
           [](ad_tape *tape, Values x) {
             for (int hop = 0; hop < 2; hop++)
               ad_mpi_sendrecv(tape, WORLD, All(x), Next(), All(x), Previous(), 0);
             return x;
           },
           [](const std::vector<Values> &all, int owner) { return Of(all, owner + 2 * last); }});
}

// More messages pass than MPI is sure to have tags.
TEST(Messages, MayOvertakeAnOpenRequestInAnyNumber) {
  if (size > 2) return;
  const int count = 33000;
  Tape tape;
  ad_real x = ad_input(tape, 1), early, passed;
  ad_mpi_request requests[2];
  ad_mpi_irecv(tape, WORLD, One(early), Previous(), 1, &requests[0]);
  ad_mpi_isend(tape, WORLD, One(x), Next(), 1, &requests[1]);
  Values inputs = Inputs(tape, kReverse, Numbers(count, 1), rank);
  ad_real total = ad_constant(0);
  for (int first = 0; first < count; first += 1000) {
    std::vector<ad_mpi_request> sends(1000);
    for (int k = 0; k < 1000; k++)
      ad_mpi_isend(tape, WORLD, One(inputs[first + k]), Next(), 2, &sends[k]);
    for (int k = 0; k < 1000; k++) {
      ad_mpi_recv(tape, WORLD, One(passed), Previous(), 2);
      total = ad_add(total, ad_mul(first + k, passed));
    }
    ad_mpi_wait(tape, 1000, sends.data());
  }
  EXPECT_EQ(ad_mpi_wait(tape, 2, requests), AD_OK);
  EXPECT_EQ(ad_backward(tape, ad_sub(total, early)), AD_OK) << ad_tape_message(tape);
  EXPECT_EQ(ad_adjoint(tape, x), -1);
  Numbers wanted(count);
  std::iota(wanted.begin(), wanted.end(), 0);
  ExpectAgreement(Each(inputs, [&](ad_real input) { return ad_adjoint(tape, input); }), wanted,
                  "adjoint");
}

TEST(Messages, StayWithinASmallerCommunicator) {
  MPI_Comm pair;
  MPI_Comm_split(WORLD, rank / 2, -rank, &pair);
  Compare({Noisy(2),
           [=](ad_tape *tape, Values x) {
             EXPECT_EQ(ad_mpi_attach(tape, pair), AD_OK);
             EXPECT_EQ(ad_mpi_broadcast(tape, pair, All(x), 0), AD_OK);
             return x;
           },
           [](const std::vector<Values> &all, int owner) {
             return Of(all, std::min(owner | 1, last));
           }});
  PMPI_Comm_free(&pair);
}

// A grid of 3 by 4. Its column 1 goes to column 3 of the next rank, whose copy stays as it was.
TEST(Regions, ReplaceOnlyTheirOwnElements) {
  Compare({Noisy(12),
           [](ad_tape *tape, const Values &x) {
             ad_array grid = ad_array_pack(tape, ad_shape(3, 4), x.data()),
                      copy = ad_array_copy(grid);
             for (int64_t row : {0, 1})
               EXPECT_EQ(
                   ad_mpi_sendrecv(
                       tape, WORLD, ad_mpi_region(grid, ad_box_2d(row, 2 * row + 1, 1, 2)), Next(),
                       ad_mpi_region(grid, ad_box_2d(row, 2 * row + 1, 3, 4)), Previous(), 0),
                   AD_OK);
             return Joined({Unpack(grid, 12), Unpack(copy, 12)});
           },
           [](const std::vector<Values> &all, int owner) {
             Values grid = Of(all, owner);
             for (size_t row = 0; row < 3; row++)
               grid[4 * row + 3] = Of(all, owner - 1)[4 * row + 1];
             return Joined({grid, Of(all, owner)});
           }});
}

// The middle of a cube moves up its first dimension by one, whether it is short or long.
TEST(Regions, MayHaveSeveralDimensions) {
  for (int side : {4, 19}) {
    const int64_t sent[] = {1, 1, 1}, received[] = {2, 1, 1};
    const int64_t sent_end[] = {side - 1, side - 1, side - 1},
                  received_end[] = {side, side - 1, side - 1};
    auto is_inside = [=](int place) { return place > 0 && place < side - 1; };
    CompareIn(kReverse, -1,
              {Noisy(side * side * side),
               [&](ad_tape *tape, const Values &x) {
                 ad_array cube = ad_array_pack(tape, ad_shape(side, side, side), x.data());
                 ad_mpi_sendrecv(tape, WORLD, ad_mpi_region(cube, ad_box_nd(3, sent, sent_end)),
                                 Next(), ad_mpi_region(cube, ad_box_nd(3, received, received_end)),
                                 Previous(), 0);
                 return Unpack(cube, x.size());
               },
               [&](const std::vector<Values> &all, int owner) {
                 Values cube = Of(all, owner);
                 for (int k = 2 * side * side; k < side * side * side; k++)
                   if (is_inside(k / side % side) && is_inside(k % side))
                     cube[k] = Of(all, owner - 1)[k - side * side];
                 return cube;
               }});
  }
}

TEST(Regions, LeaveABorrowedBufferAloneAndFollowItsStrides) {
  Tape tape;
  Numbers by_columns = {1. + rank, 2, 3, 4}, gradient(4), values(4);
  ad_array grid = ad_array_borrow(tape, ad_shape_strided(ad_shape(2, 2), 1, 2), by_columns.data(),
                                  gradient.data());
  ad_mpi_sendrecv(tape, WORLD, ad_mpi_region(grid, ad_box_2d(0, 1, 0, 2)), Next(),
                  ad_mpi_region(grid, ad_box_2d(1, 2, 0, 2)), Previous(), 0);
  ad_array_values(grid, values.data());
  ExpectAgreement(values, {1. + rank, 3, 1. + Previous(), 3}, "element");
  ExpectAgreement(by_columns, {1. + rank, 2, 3, 4}, "borrowed element");
  ad_index i = ad_range(tape, 0, 2), j = ad_range(tape, 0, 2);
  EXPECT_EQ(ad_backward(tape, ad_fold(AD_SUM, ad_square(ad_at(grid, i, j)), i, j)), AD_OK);
  ExpectAgreement(gradient, {4. * (1 + rank), 0, 12, 0}, "adjoint");
}

TEST(Regions, IncludeAnArrayOfRankZero) {
  Tape tape;
  double number = rank + 1, gradient = 0;
  ad_array cell = ad_array_input(tape, ad_shape{}, &number, &gradient);
  EXPECT_EQ(ad_mpi_allreduce(tape, WORLD, AD_PROD, ad_mpi_array(cell), ad_mpi_array(cell)), AD_OK);
  EXPECT_EQ(ad_mpi_backward(tape, Unpack(cell, 1)[0]), AD_OK);
  EXPECT_EQ(gradient, std::round(std::tgamma(size + 1)) / number);
}

#endif
