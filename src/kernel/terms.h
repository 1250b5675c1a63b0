/* A kernel: a request, copied out of the graph so that it outlives its nodes. This is all that the
 * reference executor sees of the kernel layer. */
#ifndef ADFOLD_KERNEL_TERMS_H
#define ADFOLD_KERNEL_TERMS_H

#include "arrays/version.h"

typedef enum adf_node_kind {
  ADF_NODE_SCALAR, /* a constant, a dual or a variable */
  /* Counts from 0 to its extent. If it has two operands, only [first, last) is live. */
  ADF_NODE_AXIS,
  ADF_NODE_READ, /* its operands are the indices */
  ADF_NODE_OPERATION,
  ADF_NODE_WRAP, /* its operand modulo the extent */
  ADF_NODE_PRIMITIVE,
  ADF_NODE_ARRAY, /* a handle. One that the library made lives as long as its operands do. */
  ADF_NODE_STORES /* an ad_kernel */
} adf_node_kind;

/* A node, with numbers for pointers. Equal ones are merged. */
ADF_BEGIN_UNPADDED
typedef struct adf_term {
  uint8_t kind, count, unproven;
  bool is_active;
  int32_t detail; /* its axis, intrinsic, source or primitive */
  int32_t operands[AD_MAX_OPERANDS];
  ad_real scalar; /* for a wrap, the period */
} adf_term;
ADF_END_UNPADDED

typedef struct adf_output {
  adf_code code;
  int32_t value, mask; /* the mask may be ADF_NONE */
  adf_term place;      /* for a store: its indices, with the target for `detail` */
  adf_total total;
  double tangent; /* of a total, in forward mode */
  double seed;    /* of a total, in a sweep */
} adf_output;

/* A written array, before and after. */
typedef struct adf_target {
  adf_data *old, *next;
} adf_target;

/* An active scalar. */
typedef struct adf_parameter {
  int32_t term;
  double adjoint;
} adf_parameter;

typedef struct adf_kernel {
  struct adf_workspace *workspace;
  const char *name;
  adf_mode mode;
  adf_box box; /* its rank is at least 1 */
  int64_t weights[ADF_MAX_AXES];
  int order, ragged_axis;
  int32_t ragged_first, ragged_last;
  int32_t live;  /* a term that masks every output, or ADF_NONE */
  adf_kept kept; /* this and the next are as in its request */
  bool only_derivatives;

  adf_set terms, sources, primitives;
  int32_t sources_held; /* as a reader */
  int output_count, target_count, parameter_count;
  adf_output *outputs;
  adf_target *targets;
  adf_parameter *parameters;

  /* Each output's partial by each parameter, if they were taken in the forward pass. */
  double *partials;
  /* By source: the gradient of the one active sum, if it was taken in the forward pass. Null for a
   * passive source. */
  adf_data **gradients;

  struct adf_kernel_notes *notes; /* on a traced tape */
} adf_kernel;

static inline const adf_term *adf_term_at(const adf_kernel *kernel, int32_t number) {
  return (const adf_term *)kernel->terms.records + number;
}

static inline adf_data *adf_source_at(const adf_kernel *kernel, int32_t number) {
  return ((adf_data **)kernel->sources.records)[number];
}

static inline adf_data *adf_source_of(const adf_kernel *kernel, const adf_term *read) {
  return adf_source_at(kernel, read->detail);
}

static inline const ad_primitive *adf_primitive_of(const adf_kernel *kernel, const adf_term *call) {
  return (const ad_primitive *)kernel->primitives.records + call->detail;
}

static inline bool adf_writes_total(const adf_output *output) {
  return output->code >= ADF_TOTAL_SUM;
}

/* The new version that a store writes. */
static inline adf_data *adf_written_by(const adf_kernel *kernel, const adf_output *store) {
  return kernel->targets[store->place.detail].next;
}

static inline bool adf_has_active_value(const adf_kernel *kernel, const adf_output *output) {
  return adf_term_at(kernel, output->value)->is_active;
}

#endif
