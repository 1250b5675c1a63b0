/* See exports.h. */
#include "mpi_support/exports.h"

#include "mpi_support/directed.h"
#include "mpi_support/transfer.h"
#include "reducers/rules.h"
#include "tape/lane.h"

static ad_status check_alone(ad_tape *tape, const char *caller) {
  if (!adf_in_loop()) return adf_check_idle(tape, caller);
  return adf_fail(tape, AD_ERROR_BUSY,
                  "%s: the body of a loop cannot communicate; call this after it", caller);
}

static void join(ad_tape *tape, adf_team *team) { tape->team = team; }

static adf_team *team_of(const ad_tape *tape) { return tape ? tape->team : NULL; }

static int depth_of(const ad_tape *tape) { return tape->depth; }

static uint64_t *checksum_of(ad_tape *tape) { return &tape->message_checksum; }

static const char *cause_of(ad_tape *tape, ad_status status) {
  return tape->failures.first_cause[adf_note(tape, status)];
}

const adf_exports_for_mpi *ad_detail_exports_for_mpi_v2(void) {
  static const adf_exports_for_mpi exports = {.join = join,
                                              .team_of = team_of,
                                              .depth_of = depth_of,
                                              .checksum_of = checksum_of,
                                              .fail = adf_fail,
                                              .show = adf_show,
                                              .cause_of = cause_of,
                                              .fail_sweeps = adf_break,
                                              .check_open = adf_check_open,
                                              .check_alone = check_alone,
                                              .check_reducer = adf_check_reducer,
                                              .as_extreme = adf_as_extreme,
                                              .measure = adf_part_measure,
                                              .read = adf_part_read,
                                              .write = adf_transfer_write,
                                              .has_directed = adf_has_directed,
                                              .is_directed = adf_part_is_directed,
                                              .split = adf_part_split,
                                              .unsplit = adf_part_join};
  return &exports;
}
