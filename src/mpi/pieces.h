/* Moves messages through MPI, in pieces of a bounded size.
 *
 * A receive is posted as soon as it begins, before its message's length is known, so that it makes
 * progress in any call to MPI. But a receive must never be too short: that is erroneous, and Open
 * MPI then writes past the buffer. So no piece is longer than ADF_PIECE_WORDS, and a receive gives
 * each one that much room. The pieces of a message share its tag, and MPI keeps their order. */
#ifndef ADFOLD_MPI_PIECES_H
#define ADFOLD_MPI_PIECES_H

#include "mpi/world.h"

typedef struct adf_mpi_header {
  adf_mpi_signature signature;
  int64_t count;          /* of values */
  int64_t numbers;        /* that follow the header */
  int64_t flavour;        /* an adf_flavour */
  int64_t has_slopes;     /* the values are directed, and their slopes follow them */
  int64_t status, origin; /* the error that the values carry, and the team's rank where it arose */
  uint64_t key;           /* no other message of the team has it, except this one's adjoints */
  int64_t is_empty;       /* in a reduction: the ranks behind the message have no terms */
  double ties;            /* in a reduction's result: the total of the first element's summary */
} adf_mpi_header;

enum { ADF_HEADER_WORDS = sizeof(adf_mpi_header) / sizeof(int64_t) };

typedef struct adf_mpi_address {
  MPI_Comm comm;
  int peer, tag;
} adf_mpi_address;

/* MPI carries it from the header on. While it is under way it is in one of the world's lists. */
typedef struct adf_mpi_message {
  TAILQ_ENTRY(adf_mpi_message) link;
  size_t bytes; /* of its memory */
  adf_mpi_address address;
  uint64_t ticket; /* of the call that made it */
  bool is_receive;
  bool has_request;        /* the user has yet to wait for it */
  int64_t words;           /* to be sent, or for which there is room */
  int64_t begun, finished; /* pieces */
  MPI_Request *requests;   /* one for each piece; they lie behind the numbers */
  adf_mpi_header header;
  double numbers[];
} adf_mpi_message;

/* The pieces that hold a header and so many numbers. */
static inline int64_t adf_mpi_pieces_for(int64_t numbers) {
  return (ADF_HEADER_WORDS + numbers + ADF_PIECE_WORDS - 1) / ADF_PIECE_WORDS;
}

/* Begins to send or receive a message's pieces, up to this many. Any beyond its words are empty. */
void adf_mpi_begin_pieces(adf_mpi_call *call, adf_mpi_message *message, int64_t pieces);

/* True if all the pieces that have begun are finished. It does not wait. */
bool adf_mpi_test_pieces(adf_mpi_call *call, adf_mpi_message *message);

/* Waits for a message's first pieces. False if the call has failed, or if this is a send that is
 * left to finish later. */
bool adf_mpi_await_pieces(adf_mpi_call *call, adf_mpi_message *message, int64_t pieces);

/* Brings the world's count of pieces in transit up to date, for a poll. */
void adf_mpi_count_arrivals(adf_mpi_call *call);

/* Waits for a non-blocking call to MPI that returned `code`, and returns the first error. */
int adf_mpi_complete(int code, MPI_Request *request);

/* All ranks call this after a failure, when none sends any more. It receives and drops all that is
 * under way, needs no memory, and returns MPI's code. */
int adf_mpi_drain(adf_mpi_call *call);

/* Frees the messages in the world's lists, once no piece is in transit. */
void adf_mpi_clear_transfers(adf_mpi_world *world);

#endif
