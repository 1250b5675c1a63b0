/* See exports.h. */
#include "solvers/call/exports.h"

const adf_host_exports *ad_detail_host_calls_v2(void) {
  static const adf_host_exports exports = {.begin = adf_host_begin,
                                           .fail = adf_host_fail,
                                           .check = adf_host_check,
                                           .keep = adf_host_keep,
                                           .scratch = adf_host_scratch,
                                           .withhold = adf_host_withhold,
                                           .read = adf_host_read,
                                           .finish = adf_host_finish,
                                           .new_direction = adf_new_direction,
                                           .tape_with_slopes = adf_host_tape_with_slopes,
                                           .join = adf_host_join,
                                           .end = adf_host_end};
  return &exports;
}
