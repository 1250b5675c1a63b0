/* A reduction with a built-in reducer. Ranks merge summaries, as threads do, so that ties share by
 * element and nothing overflows on the way. The sweep goes through the same rounds: it sums the
 * results' adjoints on the way up, and weighs them on the way down. */
#include <adfold/detail/strong.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/reduce.h"
#include "mpi/rounds.h"
#include "reducers/rules.h"
#include "tape/base/threads.h"

/* What the tape keeps. The weights are partial derivatives, and are left out where all are 1, as in
 * a sum. First comes that of this rank's summary by each of its terms. Then, for each round and
 * each element that it merged, come those by this rank's summary and by the other rank's. */
typedef struct {
  adf_mpi_channel *channel;
  int64_t elements, terms;
  bool has_results, has_weights, is_replicated;
  double weights[];
} note;

/* A rank holds an array, or row, of each of these, with a number for each element. TOTAL and LEAD
 * are the two numbers of a summary, and MOVING counts the terms whose tangent is not 0. */
enum { TOTAL, LEAD, TANGENT, MOVING, ROWS };

typedef struct {
  adf_mpi_call *call;
  const adf_rules *rules;
  adf_mpi_rounds rounds;
  note *note;
  size_t note_bytes;
  double *rows[ROWS];
  adf_flavour flavour;
  bool is_empty;
  double ties;
  uint64_t keys; /* of the messages sent, less those of the messages received */
} reduction;

static int64_t count_weights(const adf_mpi_rounds *rounds, int64_t terms) {
  for (int k = 0; k < rounds->count; k++) terms += 2 * rounds->at[k].kept.count;
  return terms;
}

/* The sweep */

static void sum_upwards(adf_mpi_call *call, const adf_mpi_rounds *rounds, double *adjoints) {
  for (const adf_mpi_round *round = rounds->at; round < rounds->at + rounds->count; round++) {
    adf_mpi_address peer = adf_mpi_collective_address(call, round->peer);
    if (round->gives)
      adf_mpi_send_numbers(call, adjoints + round->given.begin, round->given.count, peer);
    adf_mpi_message *message = round->keeps ? adf_mpi_receive(call, peer, round->kept.count) : NULL;
    for (int64_t k = 0; message && k < round->kept.count; k++)
      adjoints[round->kept.begin + k] += message->numbers[k];
    adf_mpi_message_free(call->world, message);
  }
}

static void weigh_downwards(adf_mpi_call *call, const note *n, const adf_mpi_rounds *rounds,
                            double *adjoints) {
  const double *weights = n->has_weights ? n->weights + count_weights(rounds, n->terms) : NULL;
  for (int r = rounds->count - 1; r >= 0; r--) {
    const adf_mpi_round *round = &rounds->at[r];
    adf_mpi_address peer = adf_mpi_collective_address(call, round->peer);
    int64_t count = round->kept.count;
    double *own = adjoints + round->kept.begin;
    if (weights) weights -= 2 * count;
    adf_mpi_message *message = round->keeps ? adf_mpi_message_create(call, count, count) : NULL;
    for (int64_t k = 0; message && k < count; k++) {
      message->numbers[k] = weights ? ad_detail_strong(weights[2 * k + 1], own[k]) : own[k];
      if (weights) own[k] = ad_detail_strong(weights[2 * k], own[k]);
    }
    adf_mpi_post(call, message, count, peer);
    if (round->gives)
      adf_mpi_receive_numbers(call, adjoints + round->given.begin, round->given.count, peer);
  }
}

static ad_status reverse(ad_tape *tape, const void *data, double *from, const double *to) {
  const note *n = data;
  adf_mpi_call call = adf_mpi_call_after_recording(tape, n->channel, AD_OK);
  call.signature = (adf_mpi_signature){.operation = ADF_ADJOINTS, .count = n->elements};
  double *adjoints = adf_mpi_call_allocate(&call, n->elements, sizeof *adjoints);
  if (!adjoints) return call.failure;
  if (n->has_results) memcpy(adjoints, to, (size_t)n->elements * sizeof *adjoints);

  if (n->is_replicated) adf_mpi_note_replicated_adjoints(n->channel, n->elements, adjoints);

  adf_mpi_rounds rounds;
  adf_mpi_plan_rounds(&rounds, n->channel->rank, n->channel->size, n->elements, 1);
  sum_upwards(&call, &rounds, adjoints);
  weigh_downwards(&call, n, &rounds, adjoints);
  for (int64_t k = 0; k < n->terms; k++) {
    double adjoint = adjoints[n->elements == 1 ? 0 : k];
    from[k] = n->has_weights ? ad_detail_strong(n->weights[k], adjoint) : adjoint;
  }
  free(adjoints);
  adf_mpi_await_sends(&call);
  return call.failure;
}

/* The way up */

static void summarize(reduction *r, const adf_mpi_rank_terms *given, double *numbers) {
  int64_t terms = given->terms.count, run = given->elements == 1 ? terms : 1;
  const double *tangents = numbers + terms;
  r->flavour = adf_mpi_read(r->call, given->terms, numbers, numbers + terms);
  r->is_empty = terms == 0 || given->repeats == 0;
  double *partials = r->note->has_weights ? r->note->weights : NULL;
  for (int64_t k = 0; k < given->elements && !r->is_empty; k++) {
    adf_summary summary = r->rules->summarize(run, numbers + k, partials ? partials + k : NULL);
    r->rows[TOTAL][k] = summary.total * given->repeats;
    if (partials) r->rows[LEAD][k] = summary.lead;
    for (int64_t term = k; r->flavour == ADF_DUALS && term < k + run; term++) {
      r->rows[TANGENT][k] +=
          partials ? ad_detail_strong(partials[term], tangents[term]) : tangents[term];
      r->rows[MOVING][k] += tangents[term] != 0;
    }
  }
}

/* A message holds only the rows that matter: of summaries on the way up, and else of results. */
static bool carries_row(const reduction *r, const adf_mpi_header *header, bool is_result, int row) {
  if (row == LEAD) return !is_result && r->note->has_weights;
  if (row == MOVING && (is_result || !r->rules->nan_spreads)) return false;
  return row == TOTAL || header->flavour == ADF_DUALS;
}

static void send_rows(reduction *r, adf_mpi_slice slice, bool is_result, int peer) {
  adf_mpi_call *call = r->call;
  adf_mpi_header header = {.signature = call->signature,
                           .count = slice.count,
                           .flavour = r->flavour,
                           .status = call->carried,
                           .origin = call->origin,
                           .is_empty = r->is_empty,
                           .ties = r->ties};
  int64_t numbers = 0;
  for (int row = 0; row < ROWS; row++)
    if (carries_row(r, &header, is_result, row)) numbers += slice.count;
  adf_mpi_message *message = adf_mpi_message_create(call, slice.count, numbers);
  if (!message) return;
  r->keys += header.key = message->header.key;
  message->header = header;
  double *next = message->numbers;
  for (int row = 0; row < ROWS; row++)
    if (carries_row(r, &header, is_result, row))
      next = mempcpy(next, r->rows[row] + slice.begin, (size_t)slice.count * sizeof *next);
  adf_mpi_post(call, message, numbers, adf_mpi_collective_address(call, peer));
}

/* Sets each of `rows` to the message's, or to null. */
static adf_mpi_message *receive_rows(reduction *r, adf_mpi_slice slice, bool is_result, int peer,
                                     const double **rows) {
  adf_mpi_call *call = r->call;
  adf_mpi_message *message =
      adf_mpi_receive(call, adf_mpi_collective_address(call, peer), slice.count);
  if (!message) return NULL;
  const adf_mpi_header *header = &message->header;
  const double *next = message->numbers;
  for (int row = 0; row < ROWS; row++) {
    rows[row] = carries_row(r, header, is_result, row) ? next : NULL;
    if (rows[row]) next += slice.count;
  }
  r->keys -= header->key;
  adf_mpi_carry(call, header);
  if (r->flavour == ADF_CONSTANTS) r->flavour = (adf_flavour)header->flavour;
  if (call->carried == AD_OK && header->flavour != ADF_CONSTANTS && header->flavour != r->flavour) {
    call->carried =
        adf_core->fail(call->tape, AD_ERROR_MODE,
                       "%s: some ranks have duals, and others taped values", call->caller);
    call->origin = call->world->team.rank;
  }
  return message;
}

static void merge(const reduction *r, const adf_mpi_round *round, const double *const *theirs,
                  bool theirs_is_empty, double *weights) {
  double *const *rows = r->rows;
  int own = !round->is_lower;
  for (int64_t k = 0, at = round->kept.begin; k < round->kept.count; k++, at++) {
    adf_summary sides[2], merged;
    double by_side[2] = {0, 0};
    sides[own] = (adf_summary){weights ? rows[LEAD][at] : 0, rows[TOTAL][at]};
    sides[!own] = (adf_summary){theirs[LEAD] ? theirs[LEAD][k] : 0, theirs[TOTAL][k]};
    if (r->is_empty || theirs_is_empty) {
      int side = theirs_is_empty ? own : !own;
      merged = sides[side];
      by_side[side] = 1;
    } else {
      merged = r->rules->merge(sides[0], sides[1], by_side);
    }
    rows[TOTAL][at] = merged.total;
    if (weights) rows[LEAD][at] = merged.lead;
    if (weights) weights[2 * k] = by_side[own], weights[2 * k + 1] = by_side[!own];
    if (r->flavour != ADF_DUALS) continue;
    rows[TANGENT][at] = ad_detail_strong(by_side[own], rows[TANGENT][at]) +
                        (theirs[TANGENT] ? ad_detail_strong(by_side[!own], theirs[TANGENT][k]) : 0);
    if (theirs[MOVING]) rows[MOVING][at] += theirs[MOVING][k];
  }
}

static void merge_upwards(reduction *r) {
  double *weights = r->note->has_weights ? r->note->weights + r->note->terms : NULL;
  for (const adf_mpi_round *round = r->rounds.at; round < r->rounds.at + r->rounds.count; round++) {
    if (round->gives) send_rows(r, round->given, false, round->peer);
    const double *theirs[ROWS];
    adf_mpi_message *message =
        round->keeps ? receive_rows(r, round->kept, false, round->peer, theirs) : NULL;
    if (!message) continue;
    merge(r, round, theirs, message->header.is_empty, weights);
    r->is_empty &= message->header.is_empty != 0;
    if (weights) weights += 2 * round->kept.count;
    adf_mpi_message_free(r->call->world, message);
  }
}

/* The way down, on which the row of totals holds the results */

static void finish(reduction *r, double identity) {
  adf_mpi_slice slice = r->rounds.result;
  if (slice.count > 0) r->ties = r->rows[TOTAL][0];
  for (int64_t k = slice.begin; k < slice.begin + slice.count; k++) {
    adf_summary summary = {r->note->has_weights ? r->rows[LEAD][k] : 0, r->rows[TOTAL][k]};
    double value = r->rows[TOTAL][k] = r->is_empty ? identity : r->rules->value(summary);
    if (r->rules->nan_spreads && isnan(value) && r->rows[MOVING][k] > 0) r->rows[TANGENT][k] = NAN;
  }
}

static void spread_downwards(reduction *r) {
  for (int k = r->rounds.count - 1; k >= 0; k--) {
    const adf_mpi_round *round = &r->rounds.at[k];
    if (round->keeps) send_rows(r, round->kept, true, round->peer);
    const double *theirs[ROWS];
    adf_mpi_message *message =
        round->gives ? receive_rows(r, round->given, true, round->peer, theirs) : NULL;
    if (!message) continue;
    for (int row = 0; row < ROWS; row++)
      if (theirs[row])
        memcpy(r->rows[row] + round->given.begin, theirs[row],
               (size_t)round->given.count * sizeof(double));
    if (!round->keeps) r->ties = message->header.ties;
    adf_mpi_message_free(r->call->world, message);
  }
}

/* Where a result is NaN so is every partial, even one that was 0 in a rank's own summary. */
static void spread_nan(const reduction *r) {
  const double *results = r->rows[TOTAL];
  double *weights = r->note->weights;
  for (int64_t k = 0; k < r->note->terms; k++, weights++)
    if (isnan(results[r->note->elements == 1 ? 0 : k])) *weights = NAN;
  for (const adf_mpi_round *round = r->rounds.at; round < r->rounds.at + r->rounds.count; round++)
    for (int64_t k = 0; k < round->kept.count; k++, weights += 2)
      if (isnan(results[round->kept.begin + k])) weights[0] = weights[1] = NAN;
}

static void run(reduction *r, const adf_mpi_rank_terms *given, const ad_mpi_buffer *results,
                double *numbers) {
  fenv_t traps = adf_mask_traps();
  summarize(r, given, numbers);
  merge_upwards(r);
  finish(r, *given->reducer->identity);
  spread_downwards(r);
  if (r->rules->nan_spreads && r->flavour == ADF_TAPED) spread_nan(r);
  adf_restore_traps(&traps);

  /* All ranks know of an error by now, so none records. */
  if (r->call->carried != AD_OK) r->flavour = ADF_CONSTANTS;
  if (r->flavour == ADF_TAPED) adf_mpi_note_recorded(r->call, r->keys);
  adf_mpi_write(r->call, (adf_transfer){.from = &given->terms.buffer,
                                        .to = results,
                                        .flavour = r->flavour,
                                        .status = r->call->carried,
                                        .values = r->rows[TOTAL],
                                        .tangents = r->rows[TANGENT],
                                        .reverse = reverse,
                                        .note = r->note,
                                        .note_bytes = r->note_bytes});
}

double adf_mpi_reduce_by_rules(adf_mpi_call *call, adf_mpi_rank_terms given,
                               const ad_mpi_buffer *results) {
  if (call->failure != AD_OK) return 0;
  reduction r = {.call = call, .rules = given.reducer->detail};
  int64_t elements = given.elements, terms = given.terms.count;
  adf_mpi_plan_rounds(&r.rounds, call->channel->rank, call->channel->size, elements, 1);
  bool has_weights = !r.rules->unit_partials;
  r.note_bytes =
      sizeof(note) + (has_weights ? (size_t)count_weights(&r.rounds, terms) : 0) * sizeof(double);
  r.note = adf_mpi_call_allocate(call, 0, r.note_bytes);
  double *numbers = adf_mpi_call_allocate(call, ROWS * elements + 2 * terms, sizeof *numbers);
  if (r.note && numbers) {
    *r.note = (note){call->channel,   elements,    terms,
                     results != NULL, has_weights, adf_mpi_call_replicates(call)};
    for (int row = 0; row < ROWS; row++) r.rows[row] = numbers + row * elements;
    run(&r, &given, results, numbers + ROWS * elements);
  }
  free(numbers);
  free(r.note);
  return call->failure == AD_OK && r.flavour != ADF_CONSTANTS ? r.ties : 0;
}
