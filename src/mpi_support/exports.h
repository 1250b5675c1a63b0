/* The table of private functions that this library exports to libadfold_mpi, which is linked apart.
 * Above all they record external functions on scalars and arrays, in a mode that may come from
 * another process. The symbol
 * ends in the version of this table, of adf_team and of a reducer's rules. */
#ifndef ADFOLD_MPI_SUPPORT_EXPORTS_H
#define ADFOLD_MPI_SUPPORT_EXPORTS_H

#include <adfold/detail/part.h>

#include "tape/team.h"

/* A mode, in terms that mean the same in every process. */
typedef enum adf_flavour { ADF_CONSTANTS, ADF_DUALS, ADF_TAPED } adf_flavour;

/* Sets the adjoints of all that a transfer read, given those of all that it wrote. */
typedef ad_status (*adf_transfer_reverse)(ad_tape *tape, const void *note, double *from_adjoints,
                                          const double *to_adjoints);

/* Makes `to` a function of `from`, which has been read without error. Either may be null. */
typedef struct adf_transfer {
  const ad_detail_part *from, *to;
  adf_flavour flavour;
  ad_status status;                /* an error for `to` to carry */
  const double *values, *tangents; /* of `to`. With an error, null values stand for NaN. */
  adf_transfer_reverse reverse;
  const void *note; /* the tape keeps a copy */
  size_t note_bytes;
} adf_transfer;

/* Failures are noted on the tape. */
typedef struct adf_exports_for_mpi {
  /* Gives a tape of depth 0 a team, which it then owns. */
  void (*join)(ad_tape *tape, adf_team *team);
  adf_team *(*team_of)(const ad_tape *tape);
  int (*depth_of)(const ad_tape *tape);
  uint64_t *(*checksum_of)(ad_tape *tape); /* see team.h */

  ad_status (*fail)(ad_tape *tape, ad_status status, const char *format, ...)
      __attribute__((format(printf, 3, 4)));
  ad_status (*show)(ad_tape *tape, ad_status status);
  const char *(*cause_of)(ad_tape *tape, ad_status status);
  void (*fail_sweeps)(ad_tape *tape, ad_status status);
  ad_status (*check_open)(ad_tape *tape, const char *caller);
  /* Refuses the callbacks of the tape's own sweep, and the bodies of loops. */
  ad_status (*check_alone)(ad_tape *tape, const char *caller);
  ad_status (*check_reducer)(ad_tape *tape, const char *caller, const ad_reducer *given,
                             ad_reducer *checked);
  ad_real (*as_extreme)(ad_real x); /* see ties.h */

  /* Checks a part, and counts its values. */
  ad_status (*measure)(ad_tape *tape, const char *caller, const ad_detail_part *part,
                       int64_t *count);
  /* Copies out a part of so many values, and the tangents of duals. Returns the error that it
   * carries, and still writes the values, which for an array are then NaN. */
  ad_status (*read)(ad_tape *tape, const char *caller, const ad_detail_part *part, int64_t count,
                    double *values, double *tangents, adf_flavour *flavour);
  /* Writes `to`, and records the transfer if it is taped. Returns the error that `to` carries. */
  ad_status (*write)(ad_tape *tape, const char *caller, const adf_transfer *transfer);

  /* For second derivatives: see directed.h. The two above see only the bases of an array. Errors go
   * into what these write. */
  bool (*has_directed)(const ad_tape *tape);
  bool (*is_directed)(ad_tape *tape, const ad_detail_part *part);
  void (*split)(ad_tape *tape, const char *caller, const ad_detail_part *part, int64_t count,
                ad_real *both);
  ad_status (*unsplit)(ad_tape *tape, const char *caller, const ad_real *both, int64_t count,
                       const ad_detail_part *part);
} adf_exports_for_mpi;

AD_API const adf_exports_for_mpi *ad_detail_exports_for_mpi_v2(void);

#endif
