/* The expression graph: what a user's operations on indices and elements build, before anything
 * runs. Indices are nodes too. They are whole numbers held in doubles, with an interval that bounds
 * them, which proves most reads to be in range.
 *
 * Three terms recur. A read that is not proven gets a *fault*: an expression for its bounds check,
 * which travels up with the value and which a select can mask. A node is *stale* once a range or an
 * array beneath it has been released or stored into. An *anchor* is a dependence that is never
 * evaluated, and exists only to make a temporary array stale together with what it was computed
 * from.
 *
 * A function that makes a node returns null once the call has failed, and accepts null operands
 * from then on, so that callers need check only at the end. */
#ifndef ADFOLD_KERNEL_GRAPH_GRAPH_H
#define ADFOLD_KERNEL_GRAPH_GRAPH_H

#include <adfold/operations.h>
#include <string.h>

#include "arrays/data.h"
#include "ir/function.h"

enum { ADF_MAX_NODES = 1 << 22 };

typedef enum adf_node_kind {
  ADF_NODE_SCALAR, /* a constant, a dual or a variable */
  /* A loop counter from 0 to its extent. A ragged one has two operands, and only counters in
   * [first, last) are live; the rest are padding. */
  ADF_NODE_AXIS,
  ADF_NODE_READ, /* its operands are the indices */
  ADF_NODE_OPERATION,
  ADF_NODE_WRAP, /* its operand modulo the extent */
  ADF_NODE_PRIMITIVE,
  /* The handle of an array, which points to its current version. The operands of a temporary's
   * handle are its anchors. */
  ADF_NODE_ARRAY,
  ADF_NODE_STORES /* an ad_kernel */
} adf_node_kind;

/* What a scalar is for, which decides how it enters a function: see draft.h. */
typedef enum adf_role { ADF_COEFFICIENT, ADF_INDEX_NUMBER, ADF_LITERAL_NUMBER } adf_role;

typedef struct adf_node {
  uint64_t serial; /* within the recording */
  uint8_t kind, count;
  bool is_active;  /* a derivative can reach it */
  bool is_exposed; /* the user may hold its id */
  bool is_released;
  uint8_t unproven; /* a read's bit for each index that may be out of range */
  uint8_t role;     /* of a scalar */
  /* For finding chains of folds (see chains.h): whether a kernel has evaluated this node, and the
   * most times, along any path beneath it, that a node was built on an evaluated one. */
  bool is_evaluated;
  uint8_t generation;
  int32_t operation;
  int32_t term;
  adf_interval bounds;

  /* The axes beneath it, which spares a walk to find them. Each has the bit of its number modulo
   * 64, so the bits name them only while the oldest is among the workspace's last 64. */
  uint64_t axis_bits, oldest_axis;

  /* Its bounds check, which is null if every read beneath it is proven to be in range. Else it is
   * an older node, which is 0 at the points where all the reads that matter are in range, and
   * elsewhere 1 more than the serial number of a read that is not. */
  struct adf_node *fault;
  struct adf_node *axis; /* of a range */
  const char *label;     /* under which it was made */
  uint64_t visit;        /* for traversals */

  /* Only the first `count` operands are set. */
  struct adf_node *operands[AD_MAX_OPERANDS];
  union {
    struct {
      ad_real scalar;
      uint64_t directed; /* the id of the directed value whose base that is, or 0 */
    };
    int64_t extent;
    ad_primitive primitive;
    struct {
      adf_data *data;
      struct adf_node *array; /* of a read; null for an index map */
      ad_status status;       /* of an array */
      bool is_recurring;      /* of an array whose recurrence has yet to run */
      uint64_t valid_until;   /* of an array: 1 + `invalidations` when it was last found valid */
    };
    struct adf_store_list *stores;
  };
} adf_node;

_Static_assert(offsetof(adf_node, primitive) + sizeof(ad_primitive) == sizeof(adf_node),
               "clearing the primitive clears the whole union");

/* The id of a failed value or index. It is marked as standing for a node, so that a select cannot
 * drop it along with its ranges. A read out of range is not marked: it only arises as an error at
 * constant indices, since any other read carries a fault instead. */
static inline uint64_t adf_failed_id(ad_status status) {
  return adf_error_id(status) | (status == AD_ERROR_RANGE ? 0 : AD_DETAIL_FAILED_NODE);
}

static inline ad_real adf_failed_real(ad_status status) {
  return (ad_real){NAN, 1, adf_failed_id(status)};
}

/* Marks a result that a user's callback has yet to write. No operation makes this error. */
#define ADF_UNWRITTEN ((ad_real){NAN, 1, adf_error_id(AD_OK)})

/* The slow paths of the inline functions below. */
bool adf_make_room_for_node(adf_workspace *workspace);
adf_node *adf_search_nodes(const adf_workspace *workspace, uint64_t serial);
adf_node *adf_refuse_id(adf_workspace *workspace, uint64_t id, unsigned kind);

/* Sets a node's operands, and what follows from them alone. */
static inline void adf_set_operands(adf_node *node, int count, adf_node *const *operands) {
  uint64_t bits = 0, oldest = UINT64_MAX;
  for (int k = 0; k < count; k++) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the caller has set `count` operands
    bits |= (node->operands[k] = operands[k])->axis_bits;
    if (operands[k]->oldest_axis < oldest) oldest = operands[k]->oldest_axis;
  }
  node->count = (uint8_t)count;
  node->axis_bits = bits;
  node->oldest_axis = oldest;
}

/* Numbers a new axis. */
void adf_register_axis(adf_workspace *workspace, adf_node *axis);

/* Makes a node with these operands. The caller fills in what is particular to its kind. */
static inline adf_node *adf_node_create(adf_workspace *workspace, adf_node_kind kind, int count,
                                        adf_node *const *operands) {
  bool has_room = workspace->spare_nodes && workspace->node_count < workspace->node_room &&
                  workspace->serials_used < ADF_MAX_IDS;
  if (workspace->status != AD_OK || (!has_room && !adf_make_room_for_node(workspace))) return NULL;
  adf_node *node = workspace->spare_nodes;
  workspace->spare_nodes = node->operands[0];
  memset(node, 0, offsetof(adf_node, bounds));
  node->bounds = ADF_ANY_NUMBER;
  node->fault = node->axis = NULL;
  node->visit = 0;
  memset(&node->primitive, 0, sizeof node->primitive);
  node->serial = workspace->serials_used++;
  node->kind = (uint8_t)kind;
  node->label = workspace->tape->labels.text;
  adf_set_operands(node, count, operands);
  if (kind == ADF_NODE_AXIS) adf_register_axis(workspace, node);
  workspace->nodes_since_collection++;
  return workspace->nodes[workspace->node_count++] = node;
}

/* Scalar nodes, one for each role: a user's coefficient; a number in an index, such as an offset or
 * an extent; and a literal, which is the same in every call and so is compiled in. */
adf_node *adf_scalar_node(adf_workspace *workspace, ad_real x);
adf_node *adf_number_node(adf_workspace *workspace, double number);
adf_node *adf_literal_node(adf_workspace *workspace, double literal);

static inline bool adf_is_index_number(const adf_node *node) {
  return node->role == ADF_INDEX_NUMBER;
}

static inline uint8_t adf_generation_over(int count, adf_node *const *operands) {
  int most = 0;
  for (int k = 0; k < count; k++) {
    const adf_node *x = operands[k];
    /* `linearized` costs nothing, and appears in some modes only, which must count alike. */
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the caller has set `count` operands
    bool is_work = x->kind == ADF_NODE_PRIMITIVE ||
                   (x->kind == ADF_NODE_OPERATION && x->operation != AD_DETAIL_OP_linearized);
    int generation = x->generation + (is_work && x->is_evaluated);
    if (generation > most) most = generation;
  }
  return (uint8_t)(most < UINT8_MAX ? most : UINT8_MAX);
}

/* Applies an intrinsic. The unchecked version does not pass on its operands' faults, and is what
 * faults and masks are themselves built with. */
adf_node *adf_operation_node(adf_workspace *workspace, int operation, adf_node *const *operands);
adf_node *adf_unchecked_node(adf_workspace *workspace, int operation, adf_node *const *operands);

#define ADF_NODE(workspace, name, ...) \
  adf_operation_node(workspace, AD_DETAIL_OP_##name, (adf_node *const[3]){__VA_ARGS__})
#define ADF_UNCHECKED_NODE(workspace, name, ...) \
  adf_unchecked_node(workspace, AD_DETAIL_OP_##name, (adf_node *const[3]){__VA_ARGS__})

/* A constant whose bounds check always fails. */
adf_node *adf_faulty_node(adf_workspace *workspace, double number);

/* The union of two faults, and the intersection of two masks. A null fault never fails, and a null
 * mask is true everywhere. */
adf_node *adf_either_fault(adf_workspace *workspace, adf_node *a, adf_node *b);
adf_node *adf_both_masks(adf_workspace *workspace, adf_node *a, adf_node *b);

/* True if a node itself, whatever its operands are, has been released or reads what has been. */
static inline bool adf_is_gone(const adf_node *node) {
  if (node->is_released || node->kind != ADF_NODE_READ) return node->is_released;
  return node->array ? node->array->data != node->data : node->data->released;
}

/* The node with a serial number, or null if it has been freed. No collection has left gaps among
 * the newest nodes, which are the likeliest, so those are found without a search. */
static inline adf_node *adf_node_by_serial(const adf_workspace *workspace, uint64_t serial) {
  uint64_t age = workspace->serials_used - serial;
  adf_node *node =
      age - 1 < workspace->node_count ? workspace->nodes[workspace->node_count - age] : NULL;
  return node && node->serial == serial ? node : adf_search_nodes(workspace, serial);
}

/* The node that an id of this kind names. */
static inline adf_node *adf_node_by_id(adf_workspace *workspace, uint64_t id, unsigned kind) {
  uint64_t serial = adf_serial(id) - workspace->tape->base;
  bool is_own = adf_kind(id) == kind && serial < workspace->serials_used;
  adf_node *node =
      is_own && workspace->status == AD_OK ? adf_node_by_serial(workspace, serial) : NULL;
  return node && !adf_is_gone(node) ? node : adf_refuse_id(workspace, id, kind);
}

/* Convert between nodes and the values that users hold. After a failure the results carry the
 * error. */
adf_node *adf_node_of_real(adf_workspace *workspace, ad_real x);
/* The same where a mask could hide it. A constant read out of range becomes a node with a fault. */
adf_node *adf_node_of_operand(adf_workspace *workspace, ad_real x);
ad_real adf_real_of_node(adf_workspace *workspace, adf_node *node);

static inline uint64_t adf_expose(adf_workspace *workspace, adf_node *node) {
  if (workspace->status != AD_OK) return adf_failed_id(workspace->status);
  node->is_exposed = true;
  return adf_id(node->kind >= ADF_NODE_ARRAY ? AD_DETAIL_KIND_HANDLE : AD_DETAIL_KIND_NODE,
                workspace->tape->base + node->serial);
}

/* Garbage collection: frees the nodes that are stale or unreachable, if enough are new to pay for
 * the walk. It does nothing in a nested call, since the outer one may hold pointers to nodes. */
void adf_graph_collect(const adf_visit *visit);

/* Releases every node from this serial number on. */
void adf_graph_release_since(adf_workspace *workspace, uint64_t serial);

/* Gives an array its next version, of which the caller has counted it as a reader. */
void adf_array_renew(adf_workspace *workspace, adf_node *handle, adf_data *next);

void adf_node_release(adf_workspace *workspace, adf_node *node);
void adf_graph_clear(adf_workspace *workspace);

/* Builds the node for an operation. The scalar operations call this, through the tape's attachment,
 * when an operand is a node. */
uint64_t adf_graph_apply(adf_attachment *attachment, int operation, const void *primitive,
                         const ad_real *operands);

#endif
