/* On a traced tape, a kernel that gave a number which is not finite is replayed, point by point
 * on the host (a walk), to find the cause. So all executors are traced alike. */
#ifndef ADFOLD_RUNTIME_ORIGINS_REPLAY_H
#define ADFOLD_RUNTIME_ORIGINS_REPLAY_H

#include "kernel/capture.h"
#include "tape/origins/origins.h"

/* What a kernel must keep of its request, so that it can be replayed in a sweep, when its nodes may
 * be gone. */
typedef struct adf_kernel_notes {
  uint64_t order;
  const char *label;
  int rank;
  /* The user's index along each axis: a term's value, or if that is ADF_NONE, a shifted counter. */
  int32_t index_terms[ADF_MAX_AXES];
  int64_t index_shifts[ADF_MAX_AXES];
  struct adf_term_note {
    const char *label;
    const adf_cause *value, *tangent; /* of a scalar */
  } * terms;
  uint64_t *results; /* the id of each total */
} adf_kernel_notes;

/* Dense copies of an array's buffers, on the host. Those that were not needed are null. */
typedef struct adf_view {
  adf_data *data;
  double *values, *derivatives;
} adf_view;

typedef struct adf_term_state {
  adf_traced value, derivative;
  double operands[AD_MAX_OPERANDS], partials[AD_MAX_OPERANDS];
  int64_t element; /* of a read, or -1 if it is out of range */
} adf_term_state;

typedef struct adf_walk {
  adf_kernel *kernel;
  ad_tape *tape;
  adf_view *sources, *targets;
  adf_term_state *terms;
  int64_t index[ADF_MAX_AXES], position; /* of the point in hand */
} adf_walk;

/* Copies to the host, or null for a null buffer or after a failure. The caller gives them back. */
double *adf_host_values(adf_workspace *workspace, const adf_data *data);
double *adf_host_copy(adf_workspace *workspace, const adf_data *data, const double *dense);

bool adf_all_finite(int64_t count, const double *numbers);

/* The cause of an element's value, or of its tangent or adjoint. Null if none is known. */
typedef enum adf_aspect { ADF_VALUES, ADF_DERIVATIVES } adf_aspect;
const adf_cause *adf_element_cause(const ad_tape *tape, const adf_data *data, adf_aspect aspect,
                                   int64_t element);

/* The same with a cause for any number that is not finite: it came with the array. */
adf_traced adf_element(ad_tape *tape, const adf_data *data, adf_aspect aspect, int64_t element,
                       double number);

/* The first replaces an element's cause, and the second keeps the earlier. */
void adf_element_set(adf_data *data, adf_aspect aspect, int64_t element, const adf_cause *cause);
void adf_element_blame(adf_data *data, adf_aspect aspect, int64_t element, const adf_cause *cause);

/* A walk starts with empty views, and must be ended even if it returns false. */
bool adf_walk_begin(adf_walk *walk, adf_kernel *kernel);
bool adf_walk_load_sources(adf_walk *walk);
void adf_walk_end(adf_walk *walk);

/* Goes to the point at a step, and finds every term's number, and its partials if asked. */
void adf_walk_to(adf_walk *walk, int64_t step, int order, bool with_partials);

/* Finds the causes of those numbers. They take memory, so only points that need them ask. */
void adf_walk_blame_values(adf_walk *walk);

/* The site of a term at the point in hand, or for ADF_NONE, of the kernel. */
adf_site adf_walk_site(const adf_walk *walk, int32_t term);

/* A derivative times a term's partial by an operand. */
adf_traced adf_walk_chain(const adf_walk *walk, int32_t term, int operand, adf_traced derivative);

/* True if an output counts at the point in hand. For a store, it sets the element. */
bool adf_walk_is_live(const adf_walk *walk, const adf_output *output, int64_t *element);

#endif
