/* What the rest of the library calls while a body is traced: it turns the body's values into
 * symbols, and gives back ids that stand for those. */
#include <string.h>

#include "kernel/requests/request.h"
#include "math/operations.h"
#include "trace/cells.h"
#include "trace/indices.h"
#include "trace/paths.h"

ad_real adf_real_of_symbol(const adf_tracer *t, const adf_symbol *s) {
  if (adf_is_number_symbol(s)) return s->number;
  return (ad_real){NAN, 1, adf_tracer_id(t, s->serial, false)};
}

ad_index adf_index_of_symbol(const adf_tracer *t, const adf_symbol *s) {
  if (adf_is_number_symbol(s)) return (ad_index){(int64_t)s->number.value, 0};
  return (ad_index){0, adf_tracer_id(t, s->serial, false)};
}

/* Null for an id that is not this tracing's. */
static adf_symbol *symbol_of_id(adf_tracer *t, uint64_t id) {
  uint64_t number = adf_serial(id) - t->base;
  if (!ad_detail_is_node(id) || number >= ADF_MAX_IDS) return NULL;
  if (number % 2) return adf_read_of_cell(t, number / 2);
  return number / 2 < t->symbols.count ? t->symbols.at[number / 2] : NULL;
}

/* Such as the element of an array of rank 0, which stays on the device. */
static bool is_node_without_ranges(adf_tracer *t, ad_real x) {
  if (adf_tape_of(x.id) != t->tape) return false;
  adf_tracing = NULL;
  adf_visit visit = adf_enter(t->tape, t->name);
  adf_axes axes = {0};
  if (visit.workspace)
    adf_add_free_axes(visit.workspace, &axes, adf_node_of_real(visit.workspace, x));
  bool is_sound = adf_leave(&visit) == AD_OK;
  adf_tracing = &adf_tracer_hooks;
  return is_sound && axes.rank == 0;
}

static void refuse_stranger(adf_tracer *t, uint64_t id) {
  if (adf_is_error(id))
    adf_abandon(t, "a path computes a value or an index that carries %s; see ad_tape_message",
                ad_status_name(adf_error_status(id)));
  else
    adf_abandon(t, "the body uses a range of a kernel, or a value of another loop's body");
}

adf_symbol *adf_symbol_of_real(adf_tracer *t, ad_real x) {
  if (x.id == 0) return adf_number_symbol(t, x.value);
  adf_symbol *s = symbol_of_id(t, x.id);
  if (s) return s;
  if (!ad_detail_may_have_ranges(x.id) || (ad_detail_is_node(x.id) && is_node_without_ranges(t, x)))
    return adf_log_scalar(t, x);
  refuse_stranger(t, x.id);
  return t->unknown;
}

adf_symbol *adf_symbol_of_index(adf_tracer *t, ad_index index) {
  if (index.id == 0) return adf_index_number_symbol(t, (double)index.offset);
  adf_symbol *s = symbol_of_id(t, index.id);
  if (s && adf_is_index_symbol(s)) return adf_shifted_symbol(t, s, (double)index.offset);
  refuse_stranger(t, index.id);
  return adf_index_number_symbol(t, 0);
}

static int slot_of_primitive(adf_tracer *t, const ad_primitive *primitive) {
  if (adf_is_in_body_frame(t, primitive->data) || adf_is_in_body_frame(t, primitive->name))
    adf_abandon(t, "the data of the primitive %.100s is a variable of the body; move it outside",
                primitive->name);
  for (size_t k = 0; k < t->primitives.count; k++) {
    const ad_primitive *known = &t->primitives.at[k];
    if (known->value == primitive->value && known->partials == primitive->partials &&
        known->data == primitive->data && known->operand_count == primitive->operand_count)
      return (int)k;
  }
  ADF_APPEND(t, t->primitives, *primitive);
  return (int)t->primitives.count - 1;
}

static bool is_comparison(int operation) {
  return operation >= AD_DETAIL_OP_less && operation <= AD_DETAIL_OP_not_equal;
}

static adf_symbol *symbol_of_call(adf_tracer *t, int operation, const ad_primitive *function,
                                  const ad_real *operands) {
  int count = function ? function->operand_count : adf_operation_at(operation)->operands;
  adf_symbol *x[AD_MAX_OPERANDS];
  for (int k = 0; k < count; k++) x[k] = adf_symbol_of_real(t, operands[k]);
  if (function)
    return adf_intern(t, ADF_SYMBOL_PRIMITIVE, slot_of_primitive(t, function), 0, count, x);
  if (is_comparison(operation) && count == 2)
    return adf_comparison_symbol(t, operation, x[0], x[1]);
  return adf_operation_symbol(t, operation, x);
}

static uint64_t apply(int operation, const void *primitive, const ad_real *operands) {
  adf_tracer *t = adf_current_tracer;
  if (adf_is_idle(t)) return adf_tracer_id(t, t->unknown->serial, false);
  if (primitive)
    return adf_tracer_id(t, adf_log(t, symbol_of_call(t, 0, primitive, operands))->serial, false);
  uint64_t hash = (uint64_t)operation;
  for (int k = 0, count = adf_operation_at(operation)->operands; k < count; k++) {
    ad_index words = {0, operands[k].id};
    if (words.id == 0) memcpy(&words.offset, &operands[k].value, sizeof words.offset);
    hash = adf_hash_index(hash, words);
  }
  const adf_call call = adf_begin_call(t, hash);
  const adf_symbol *s = adf_recall(t, call);
  if (!s) s = adf_log_call(t, call, symbol_of_call(t, operation, NULL, operands));
  return adf_tracer_id(t, s->serial, false);
}

static bool decide(int operation, ad_real x, ad_real y, adf_source_line where) {
  adf_tracer *t = adf_current_tracer;
  if (adf_is_idle(t)) return adf_decide(t, t->unknown, where);
  adf_symbol *left = adf_symbol_of_real(t, x), *right = adf_symbol_of_real(t, y);
  bool is_truth = operation == AD_DETAIL_OP_not_equal && right == t->zero;
  return adf_decide(t, is_truth ? left : adf_comparison_symbol(t, operation, left, right), where);
}

/* A body that goes on with a made-up number could index anything with it. */
static void stop_for_number(adf_tracer *t) {
  if (!t->unwinds) adf_leave_body(t);
}

static double number(uint64_t id) {
  adf_tracer *t = adf_current_tracer;
  const adf_symbol *s = symbol_of_id(t, id);
  if (s && adf_is_number_symbol(s)) return s->number.value;
  adf_abandon(t,
              "the body asks a real for its number, as value(x), a cast or printing does; use "
              "stop_derivative(x) to drop a derivative, and index(x) for a subscript");
  stop_for_number(t);
  return NAN;
}

static bool must_unwind(void) {
  return adf_current_tracer->is_abandoned && adf_current_tracer->unwinds;
}

static ad_index give_index(adf_tracer *t, adf_symbol *s) {
  if (!adf_is_idle(t)) adf_log(t, s);
  return adf_index_of_symbol(t, adf_is_idle(t) ? t->unknown : s);
}

static ad_index combine(adf_index_function *function, ad_index i, ad_index j) {
  adf_tracer *t = adf_current_tracer;
  if (adf_is_idle(t)) return give_index(t, t->unknown);
  const adf_call call =
      adf_begin_call(t, adf_hash_index(adf_hash_index((uintptr_t)function, i), j));
  const adf_symbol *s = adf_recall(t, call);
  if (s) return adf_index_of_symbol(t, s);
  adf_symbol *left = adf_symbol_of_index(t, i), *right = adf_symbol_of_index(t, j);
  s = adf_log_call(t, call, adf_combined_symbol(t, function, left, right));
  return adf_index_of_symbol(t, adf_is_idle(t) ? t->unknown : s);
}

static ad_index select_index(ad_real condition, ad_index i, ad_index j) {
  adf_tracer *t = adf_current_tracer;
  if (adf_is_idle(t)) return give_index(t, t->unknown);
  adf_symbol *x[] = {adf_symbol_of_real(t, condition), NULL, NULL};
  x[1] = adf_symbol_of_index(t, i);
  x[2] = adf_symbol_of_index(t, j);
  return give_index(t, adf_operation_symbol(t, AD_DETAIL_OP_choose, x));
}

static ad_index index_of_whole(ad_real x) {
  adf_tracer *t = adf_current_tracer;
  if (adf_is_idle(t)) return give_index(t, t->unknown);
  return give_index(t, adf_whole_symbol(t, adf_symbol_of_real(t, x)));
}

static ad_real value_of_index(ad_index index) {
  adf_tracer *t = adf_current_tracer;
  return adf_real_of_symbol(t, adf_is_idle(t) ? t->unknown : adf_symbol_of_index(t, index));
}

static void refuse(const char *caller) {
  adf_abandon(adf_current_tracer,
              "the body calls %s, which would run once and not at each point; call it before the "
              "loop, or use a nested loop",
              caller);
}

const adf_tracing_hooks adf_tracer_hooks = {.apply = apply,
                                            .decide = decide,
                                            .number = number,
                                            .must_unwind = must_unwind,
                                            .combine = combine,
                                            .select = select_index,
                                            .index_of_whole = index_of_whole,
                                            .value_of_index = value_of_index,
                                            .element = adf_cell,
                                            .refuse = refuse};

int64_t adf_number_of_index(adf_tracer *t, ad_index index, adf_source_line where) {
  double value = 0;
  if (t->scope->is_dead_end)
    adf_abandon(t, "the body goes on after a requirement has failed; return from it there");
  if (t->is_abandoned || !adf_choose_value(t, adf_symbol_of_index(t, index), where, &value))
    stop_for_number(t);
  return (int64_t)value;
}
