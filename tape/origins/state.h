/* What the files behind origins.h share. */
#ifndef ADFOLD_TAPE_ORIGINS_STATE_H
#define ADFOLD_TAPE_ORIGINS_STATE_H

#include "tape/origins/origins.h"

/* How a variable was made. The outputs of an entry share one. */
typedef struct adf_making {
  adf_site *site;
  const adf_cause *inherited; /* from an entry's inputs */
  /* Its statement's two partials: their causes, and the operands that they are by. */
  const adf_cause *partials[2];
  int64_t through[2];
  /* Where inline code would have recorded nothing: the variable and the scale that it would have
   * given. Operations use these, so that derivatives are grouped as they are without the option. */
  uint64_t root;
  double scale;
} adf_making;

typedef struct adf_variable {
  const adf_making *making; /* null for an input, or a step of a reduction */
  const adf_cause *value, *adjoint;
} adf_variable;

typedef struct adf_report {
  ad_origin origin; /* its message is null if there is nothing to report */
  char operation[96], label[AD_MAX_LABEL_BYTES + 1], message[AD_MAX_LABEL_BYTES + 600];
} adf_report;

typedef struct adf_trace {
  pthread_mutex_t lock; /* recursive */
  struct adf_trace_chunk *chunks;
  char *spare;
  size_t spare_bytes;
  uint64_t clock, sweeps;
  adf_variable *variables; /* by index */
  size_t variable_count;
  adf_traced loose_value, loose_tangent; /* of the latest constant or dual */
  const adf_cause *gradient;             /* of the sweep in hand */

  ad_tape *parent;
  int64_t step;
  bool inner_is_new;
  adf_report inner; /* from a private tape, during this sweep */
  adf_report swept, asked;
} adf_trace;

/* A lasting copy of a site. */
adf_site *adf_trace_keep(ad_tape *tape, const adf_site *site);

/* A variable's place, until the next call. The caller holds the lock, or is the sweep. */
adf_variable *adf_trace_variable(ad_tape *tape, uint64_t index);

/* Makes a cause, which may be null, the finding of the sweep. */
void adf_trace_report(ad_tape *tape, const adf_cause *cause);

#endif
