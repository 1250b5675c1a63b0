/* Differentiable MPI, in the library adfold_mpi. docs/mpi.md is the manual.
 *
 * Each rank attaches a tape to a communicator, and gives that tape to every call here: in a
 * checkpointed loop's step or a driver's function, the tape that they are given. The values set the
 * mode, across ranks: a rank that has only constants gets duals or taped values where the others
 * have them. One thread at a time calls these functions, and not from the body of a loop.
 *
 * An error that a scalar carries travels with it, and the results keep their numbers. Any other
 * failure (a bad argument, an array in error, counts that disagree, a deadlock) stops all
 * communication on the tape, on every rank: calls then return at once, and their results are NaN
 * and carry the error. To go on, all ranks sweep the tape or call ad_mpi_agree, and then reset it.
 */
#ifndef ADFOLD_MPI_H
#define ADFOLD_MPI_H

/* MPI's old C++ bindings would need a library of their own. */
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif

#include <adfold/detail/part.h>
#include <adfold/kernel.h>
#include <mpi.h>

/* Lets a tape communicate over `comm`. All of its ranks call this, before they record.
 *
 * The first communicator is the tape's team. From then on the team's ranks sweep, reset and destroy
 * the tape together, and run its checkpointed loops and drivers together. A sweep gives the
 * gradient of the sum of all ranks' outputs. It fails on all ranks or none, and after a failure so
 * does every sweep until the next reset. Further communicators must lie within the team, and may be
 * freed before the sweep. */
AD_API ad_status ad_mpi_attach(ad_tape *tape, MPI_Comm comm);

/* ad_backward for an output that has the same value on every rank of the team, such as the result
 * of an allreduce. The team's rank 0 seeds it, so it counts once. If the values differ, the sweep
 * fails with AD_ERROR_ARGUMENT. */
AD_API ad_status ad_mpi_backward(ad_tape *tape, ad_real output);

/* ad_backward and ad_backward_seeded for the sum of the ranks' own terms. Those two give the same,
 * except where the ranks seed equal numbers that depend on the result of a collective. That may be
 * one replicated result, so they refuse it with AD_ERROR_ARGUMENT. */
AD_API ad_status ad_mpi_backward_sum(ad_tape *tape, ad_real term);
AD_API ad_status ad_mpi_backward_sum_seeded(ad_tape *tape, int64_t count, const ad_real *terms,
                                            const double *seeds);

/* All ranks of the team call this, and all get the same status: AD_OK unless one gives an error, or
 * its tape or its communication has failed. The tape's message then names that rank. A rank that
 * gives an error may skip the calls that the others are still in: those fail. */
AD_API ad_status ad_mpi_agree(ad_tape *tape, ad_status status);

/* The values that a call reads or writes. It is plain data with private fields, and all-zero bytes
 * are an empty one. Only the counts at the two ends of a message must agree, not their kinds or
 * shapes. What a call writes may overlap what it reads. */
typedef ad_detail_part ad_mpi_buffer;

/* Consecutive scalars. A call writes through the pointer only if the buffer is its destination. */
AD_API ad_mpi_buffer ad_mpi_scalars(int64_t count, const ad_real *x) AD_DETAIL_UNREAD(2);
#define ad_mpi_scalars(count, ...) (ad_mpi_scalars)(count, AD_DETAIL_MAY_BE_WRITTEN(__VA_ARGS__))

/* An array's elements, or those within a box, in row-major order. As a destination the array is
 * stored into, as by ad_store: the other elements stay, and expressions that read it are stale. */
AD_API ad_mpi_buffer ad_mpi_array(ad_array array);
AD_API ad_mpi_buffer ad_mpi_region(ad_array array, ad_box box);

/* Reduces element by element, in the order of the ranks. An element is the reducer's width of
 * consecutive values. Every rank gets the same bits. Ranks that tie get equal shares. */
AD_API ad_status ad_mpi_allreduce(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                                  ad_mpi_buffer terms, ad_mpi_buffer results);

/* The same, with the results on `root` alone. The other ranks' `results` are ignored. */
AD_API ad_status ad_mpi_reduce(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                               ad_mpi_buffer terms, ad_mpi_buffer results, int root);

/* Reduces all the elements of all ranks, as ad_reduce_wide would if they stood in one array in the
 * order of the ranks. So ties share by element. A rank may have any number, or none. Every rank
 * gets the reducer's width of values in `result`. */
AD_API ad_status ad_mpi_fold_buffer(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                                    ad_mpi_buffer terms, ad_real *result);

/* ad_mpi_fold(tape, comm, reducer, term, i, ...) is the same for a kernel's term: ad_fold over the
 * ranges of all ranks, which may be empty. It must name all the ranges on which the term depends.
 */
AD_API ad_real ad_mpi_fold_n(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer, ad_real term,
                             int count, const ad_index *ranges);
#define ad_mpi_fold(tape, comm, reducer, ...)                                      \
  ad_mpi_fold_n(tape, comm, reducer, AD_DETAIL_REAL(AD_DETAIL_FIRST(__VA_ARGS__)), \
                AD_DETAIL_INDICES(__VA_ARGS__))

/* Where a winner is: its rank, and the index that this rank gave. Both are -1 if there is none. */
typedef struct ad_mpi_loc {
  int rank;
  int64_t index;
} ad_mpi_loc;

/* Finds the largest (AD_MAX) or smallest (AD_MIN) of the ranks' candidates, such as ad_reduce_loc
 * and ad_fold_loc give. One is a key and then `width - 1` further values, all of which go to
 * `winner` on every rank, with their whole derivatives. The first NaN wins, and else the lowest
 * rank of those that tie. A rank with no candidate gives a negative `index`. If none has one, the
 * winner is the identity and zeros. `where` may be null. */
AD_API ad_status ad_mpi_allreduce_loc(ad_tape *tape, MPI_Comm comm, const ad_reducer *reducer,
                                      int width, const ad_real *candidate, int64_t index,
                                      ad_real *winner, ad_mpi_loc *where);

/* Copies the root's buffer into every other rank's. */
AD_API ad_status ad_mpi_broadcast(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int root);

/* Move between each rank's `part` and the root's `whole`, which holds them in the order of the
 * ranks. `counts` has the number of values in each part, or is null if they are all the same. Only
 * the root's `whole` and `counts` are used. */
AD_API ad_status ad_mpi_gather(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer part,
                               ad_mpi_buffer whole, const int64_t *counts, int root);
AD_API ad_status ad_mpi_scatter(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer whole,
                                ad_mpi_buffer part, const int64_t *counts, int root);

/* As MPI_Send and MPI_Recv. These messages meet only each other, never the program's own. The peer
 * may be MPI_PROC_NULL, which leaves the buffer alone. Wildcards are refused. */
AD_API ad_status ad_mpi_send(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int to, int tag);
AD_API ad_status ad_mpi_recv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int from, int tag);

/* Both at once, so that a ring of them does not block. */
AD_API ad_status ad_mpi_sendrecv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer sent, int to,
                                 ad_mpi_buffer received, int from, int tag);

/* A send or a receive that has begun. It is a handle, with a private field. */
typedef struct ad_mpi_request {
  uint64_t id;
} ad_mpi_request;

/* The non-blocking forms. A send reads its buffer at once, so that may then change. A receive makes
 * progress in any call to MPI, and writes its buffer in ad_mpi_wait: until then its scalars carry
 * an error, and its array is as it was. Every request must be waited for before a sweep, a
 * checkpointed loop or a step's end. */
AD_API ad_status ad_mpi_isend(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int to, int tag,
                              ad_mpi_request *request);
AD_API ad_status ad_mpi_irecv(ad_tape *tape, MPI_Comm comm, ad_mpi_buffer buffer, int from, int tag,
                              ad_mpi_request *request);

/* Ends the requests, in order, and returns the first error. Each becomes all-zero bytes, and such a
 * request is skipped. */
AD_API ad_status ad_mpi_wait(ad_tape *tape, int64_t count, ad_mpi_request *requests);

#endif
