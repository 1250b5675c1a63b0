/* Recognises the expressions that join terms into a starting value, their origin: `sum + a + b`,
 * `max(most, x)`, `x > most ? x : most`, and selects between those. */
#ifndef ADFOLD_TRACE_CHAINS_H
#define ADFOLD_TRACE_CHAINS_H

#include "trace/tracer.h"

/* Which of several equal terms of a max or a min gets the derivative. */
typedef enum adf_tie_rule { ADF_TIES_SHARE, ADF_FIRST_WINS, ADF_LAST_WINS } adf_tie_rule;

typedef struct adf_chain {
  adf_symbol *origin;        /* null if the expression is no chain */
  const ad_reducer *reducer; /* null if it is the origin itself */
  adf_tie_rule ties;
  adf_symbol *terms; /* joined. They may still depend on the origin in other ways. */
} adf_chain;

/* Looks at each symbol of the tracer's list, which is closed under operands that may be chains. */
void adf_find_chains(adf_tracer *t, bool (*is_origin)(const adf_symbol *s));

/* What that found, until the tracer's next `visit`. */
adf_chain adf_chain_of(const adf_tracer *t, const adf_symbol *s);

#endif
