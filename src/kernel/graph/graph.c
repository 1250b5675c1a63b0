/* Makes the nodes of operations, each with its bounds and its fault. */
#include "kernel/graph/graph.h"

#include "kernel/graph/premises.h"
#include "math/operations.h"

static adf_node *constant_node(adf_workspace *workspace, double number, adf_role role) {
  adf_node *node = adf_node_create(workspace, ADF_NODE_SCALAR, 0, NULL);
  if (!node) return NULL;
  node->role = (uint8_t)role;
  node->scalar = ad_constant(number);
  node->bounds = adf_interval_of_number(number);
  return node;
}

static adf_node *ordinary_node(adf_workspace *workspace, ad_real x) {
  if (x.id == 0) return constant_node(workspace, x.value, ADF_COEFFICIENT);
  adf_mode mode = adf_mode_of(x.id);
  if (!adf_check(workspace, adf_mode_status(mode))) return NULL;
  if (!adf_is_forward(mode) && (!adf_is_reverse(mode) || mode.tape != workspace->tape))
    return adf_refuse(workspace, AD_ERROR_TAPE,
                      "a value of another tape, or of a loop's body, is in a kernel; make the "
                      "ranges, arrays and inputs on one tape");
  adf_node *node = adf_node_create(workspace, ADF_NODE_SCALAR, 0, NULL);
  if (!node) return NULL;
  node->scalar = x;
  node->is_active = true;
  node->bounds = adf_interval_of_number(x.value);
  return node;
}

/* A directed value counts as active even where its base is a constant, since it has a slope. */
adf_node *adf_scalar_node(adf_workspace *workspace, ad_real x) {
  if (!adf_is_directed(x.id)) return ordinary_node(workspace, x);
  ad_tape *tape = workspace->tape;
  const bool is_pattern = adf_finds_pattern(tape) && adf_tape_of_directed(x.id) == tape;
  const adf_pair parts = is_pattern ? adf_unpaired(ad_constant(x.value)) : adf_split(tape, x);
  adf_node *node = ordinary_node(workspace, parts.base);
  if (node && adf_kind(x.id) != ADF_KIND_DIRECTED) x = adf_join(tape, &parts);
  if (!node || !adf_check(workspace, adf_error_status(x.id))) return NULL;
  node->directed = x.id;
  node->is_active = true;
  return node;
}

adf_node *adf_number_node(adf_workspace *workspace, double number) {
  return constant_node(workspace, number, isfinite(number) ? ADF_INDEX_NUMBER : ADF_COEFFICIENT);
}

adf_node *adf_literal_node(adf_workspace *workspace, double literal) {
  return constant_node(workspace, literal, ADF_LITERAL_NUMBER);
}

static adf_node *function_node(adf_workspace *workspace, adf_node_kind kind, int operation,
                               int count, adf_node *const *operands) {
  adf_node *node = adf_node_create(workspace, kind, count, operands);
  if (!node) return NULL;
  node->operation = operation;
  node->generation = adf_generation_over(count, operands);
  unsigned differentiable =
      kind == ADF_NODE_PRIMITIVE ? ~0U : adf_differentiable_operands(operation);
  for (int k = 0; k < count; k++)
    node->is_active |= operands[k]->is_active && (differentiable >> k & 1);
  return node;
}

static adf_node *intrinsic_node(adf_workspace *workspace, int operation, int count,
                                adf_node *const *operands) {
  adf_node *node = function_node(workspace, ADF_NODE_OPERATION, operation, count, operands);
  if (!node) return NULL;
  /* Most nodes are no index, and an unbounded operand leaves them unbounded. */
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every operation has an operand
  if (operands[count - 1]->bounds.high == HUGE_VAL ||
      (count < 3 && operands[0]->bounds.high == HUGE_VAL))
    return node;
  adf_interval bounds[3] = {ADF_ANY_NUMBER, ADF_ANY_NUMBER, ADF_ANY_NUMBER};
  for (int k = 0; k < count; k++) bounds[k] = operands[k]->bounds;
  node->bounds = adf_interval_of(operation, bounds);
  return node;
}

adf_node *adf_unchecked_node(adf_workspace *workspace, int operation, adf_node *const *operands) {
  return intrinsic_node(workspace, operation, adf_operation_at(operation)->operands, operands);
}

adf_node *adf_either_fault(adf_workspace *workspace, adf_node *a, adf_node *b) {
  return !a || a == b ? b : !b ? a : ADF_UNCHECKED_NODE(workspace, max, a, b);
}

adf_node *adf_both_masks(adf_workspace *workspace, adf_node *a, adf_node *b) {
  return !a ? b : !b ? a : ADF_UNCHECKED_NODE(workspace, logical_and, a, b);
}

static adf_node *fault_of(const adf_node *node) { return node ? node->fault : NULL; }

static adf_node *fault_of_all(adf_workspace *workspace, int count, adf_node *const *operands) {
  adf_node *fault = NULL;
  for (int k = 0; k < count; k++) fault = adf_either_fault(workspace, fault, fault_of(operands[k]));
  return fault;
}

/* A select's fault is that of its condition, or of the arm that it takes. */
static adf_node *fault_of_choice(adf_workspace *workspace, adf_node *const *operands) {
  adf_node *yes = fault_of(operands[1]), *no = fault_of(operands[2]);
  if (yes && adf_excludes_fault(operands[0], true, yes)) yes = NULL;
  if (no && adf_excludes_fault(operands[0], false, no)) no = NULL;
  if (yes != no) {
    adf_node *none = adf_literal_node(workspace, 0);
    yes = ADF_UNCHECKED_NODE(workspace, choose, operands[0], yes ? yes : none, no ? no : none);
  }
  return adf_either_fault(workspace, fault_of(operands[0]), yes);
}

__attribute__((noinline)) adf_node *adf_operation_node(adf_workspace *workspace, int operation,
                                                       adf_node *const *operands) {
  if (workspace->status != AD_OK) return NULL;
  adf_node *fault = operation == AD_DETAIL_OP_choose
                        ? fault_of_choice(workspace, operands)
                        : fault_of_all(workspace, adf_operation_at(operation)->operands, operands);
  adf_node *node = adf_unchecked_node(workspace, operation, operands);
  if (node) node->fault = fault;
  return node;
}

static adf_node *primitive_node(adf_workspace *workspace, const ad_primitive *primitive,
                                adf_node *const *operands) {
  adf_node *fault = fault_of_all(workspace, primitive->operand_count, operands);
  adf_node *node =
      function_node(workspace, ADF_NODE_PRIMITIVE, 0, primitive->operand_count, operands);
  if (!node) return NULL;
  node->primitive = *primitive;
  node->fault = fault;
  return node;
}

adf_node *adf_node_of_real(adf_workspace *workspace, ad_real x) {
  return ad_detail_is_node(x.id) ? adf_node_by_id(workspace, x.id, AD_DETAIL_KIND_NODE)
                                 : adf_scalar_node(workspace, x);
}

ad_real adf_real_of_node(adf_workspace *workspace, adf_node *node) {
  if (workspace->status == AD_OK && node->kind == ADF_NODE_SCALAR)
    return node->directed ? (ad_real){node->scalar.value, 1, node->directed} : node->scalar;
  return (ad_real){NAN, 1, adf_expose(workspace, node)};
}

/* A fault normally gives the serial number of the read that failed. This one is higher than any, so
 * the message names no read. */
adf_node *adf_faulty_node(adf_workspace *workspace, double number) {
  adf_node *node = adf_literal_node(workspace, number);
  if (node) node->fault = adf_number_node(workspace, (double)ADF_MAX_ELEMENTS);
  return node;
}

adf_node *adf_node_of_operand(adf_workspace *workspace, ad_real x) {
  return adf_is_stray(x.id) ? adf_faulty_node(workspace, NAN) : adf_node_of_real(workspace, x);
}

/* Nearly all of an expression is intrinsics of one or two operands that have no fault. */
static adf_node *apply_simply(adf_workspace *workspace, int operation, int count,
                              const ad_real *operands) {
  adf_node *nodes[3] = {adf_node_of_operand(workspace, operands[0])};
  nodes[1] = count == 2 ? adf_node_of_operand(workspace, operands[1]) : nodes[0];
  if (!nodes[0] || !nodes[1]) return NULL;
  if (nodes[0]->fault || nodes[1]->fault) return adf_operation_node(workspace, operation, nodes);
  return intrinsic_node(workspace, operation, count, nodes);
}

__attribute__((noinline)) static adf_node *apply_any(adf_workspace *workspace, int operation,
                                                     const ad_primitive *primitive, int count,
                                                     const ad_real *operands) {
  adf_node *nodes[AD_MAX_OPERANDS] = {0};
  for (int k = 0; k < count; k++) nodes[k] = adf_node_of_operand(workspace, operands[k]);
  return primitive ? primitive_node(workspace, primitive, nodes)
                   : adf_operation_node(workspace, operation, nodes);
}

/* Every operation of an expression comes through here, so the usual ones are inlined whole. */
__attribute__((flatten)) uint64_t adf_graph_apply(adf_attachment *attachment, int operation,
                                                  const void *primitive, const ad_real *operands) {
  const ad_primitive *function = primitive;
  adf_workspace *workspace = (adf_workspace *)attachment;
  ad_status status = adf_check_open(workspace->tape, "an operation");
  if (status != AD_OK) return adf_failed_id(status);
  adf_visit visit = adf_enter_unchecked(workspace, "an operation");
  int count = function ? function->operand_count : adf_operation_at(operation)->operands;
  adf_node *node = function || count > 2
                       ? apply_any(workspace, operation, function, count, operands)
                   : count == 2 ? apply_simply(workspace, operation, 2, operands)
                                : apply_simply(workspace, operation, 1, operands);
  uint64_t id = node ? adf_expose(workspace, node) : adf_failed_id(workspace->status);
  adf_leave(&visit);
  return id;
}
