/* The calls that a body makes, and the short forms of ad_trace. Each works in a traced body, in one
 * that runs point by point, and outside any loop. */
#include <string.h>

#include "arrays/mirror.h"
#include "trace/cells.h"
#include "trace/loop.h"
#include "trace/paths.h"

static void *element(ad_array array, bool is_map, int count, const ad_index *indices) {
  if (adf_tracing) return adf_cell(array, is_map, count, indices);
  ad_status status = AD_OK;
  void *cell = adf_mirror_element(array, is_map, count, indices, adf_runs_by_point(), &status);
  if (status == AD_OK) return cell;
  adf_fail_point(status, "an element could not be reached", "");
  static __thread union {
    ad_real real;
    ad_index index;
  } failed __attribute__((tls_model("initial-exec")));
  if (is_map)
    failed.index = (ad_index){0, adf_error_id(status)};
  else
    failed.real = adf_error_value(NAN, status);
  return &failed;
}

ad_real *ad_element_n(ad_array array, int count, const ad_index *indices) {
  return element(array, false, count, indices);
}

ad_index *ad_map_element_n(ad_array map, int count, const ad_index *indices) {
  return element(map, true, count, indices);
}

ad_real *ad_elements(ad_array array) {
  if (!adf_tracing) return adf_mirror_elements(array);
  adf_abandon(adf_current_tracer, "the body asks for all of a view's elements; use a subview");
  if (!adf_current_tracer->unwinds) adf_leave_body(adf_current_tracer);
  return NULL;
}

/* Outside a tracing, an index that is no number must not pass for one. */
static void refuse_index(ad_index index) {
  if (ad_detail_is_node(index.id)) ad_detail_node_value_v2(index.id);
  adf_fail_point(adf_is_error(index.id) ? adf_error_status(index.id) : AD_ERROR_NODE,
                 "an index has no number", "");
}

int64_t ad_index_number(ad_index index) {
  if (index.id == 0) return index.offset;
  const adf_source_line where = {NULL, 0, __builtin_return_address(0)};
  if (adf_tracing) return adf_number_of_index(adf_current_tracer, index, where);
  refuse_index(index);
  return 0;
}

bool ad_detail_compare_indices_v2(int operation, ad_index i, ad_index j) {
  const adf_source_line where = {NULL, 0, __builtin_return_address(0)};
  if (adf_tracing)
    return adf_tracing->decide(operation, ad_index_value(i), ad_index_value(j), where);
  refuse_index(i.id ? i : j);
  return operation == AD_DETAIL_OP_not_equal;
}

ad_index ad_detail_index_of_value_v2(ad_real x) {
  return adf_is_symbolic(x.id) ? adf_tracing->index_of_whole(x) : ad_index_trunc(x);
}

static adf_symbol *number_of_text(adf_tracer *t, const char *text) {
  enum { LONGEST = 200 };
  size_t number = 0;
  while (number < t->texts.count && strncmp(t->texts.at[number], text, LONGEST) != 0) number++;
  if (number == t->texts.count) {
    size_t length = strnlen(text, LONGEST);
    char *copy = memcpy(adf_tracer_take(t, length + 1), text, length);
    copy[length] = '\0';
    ADF_APPEND(t, t->texts, copy);
  }
  return adf_number_symbol(t, (double)number);
}

bool ad_require(bool holds, const char *text) {
  if (holds) return true;
  adf_tracer *t = adf_current_tracer;
  if (adf_tracing)
    adf_end_path(t, ADF_EFFECT_UNMET, number_of_text(t, text ? text : ""));
  else
    adf_fail_point(AD_ERROR_REQUIREMENT, "a requirement failed", text ? text : "");
  return false;
}

bool ad_detail_has_thrown_v2(void) {
  if (adf_tracing)
    adf_end_path(adf_current_tracer, ADF_EFFECT_THROW, adf_current_tracer->zero);
  else
    adf_fail_point(AD_ERROR_CALLBACK, "the body threw an exception", "");
  return adf_tracing != NULL;
}

bool ad_detail_is_tracing_v2(void) { return adf_tracing != NULL; }

bool ad_detail_is_in_trace_v2(void) { return adf_tracing || adf_runs_by_point(); }

ad_status ad_merged(void (*function)(ad_real *results, const void *data), int count,
                    ad_real *results, const void *data) {
  if (!function || count < 0 || count > AD_MAX_WIDTH || (count > 0 && !results)) {
    ad_status status = count > AD_MAX_WIDTH ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT;
    for (int k = 0; k < count && results; k++) results[k] = adf_error_value(NAN, status);
    return status;
  }
  if (adf_tracing)
    adf_trace_function(adf_current_tracer, function, count, results, data);
  else
    function(results, data);
  return AD_OK;
}

typedef struct {
  void (*body)(const ad_index *point, void *data);
  ad_real (*term)(const ad_index *point, void *data);
  void *data;
} short_body;

static void call_short_body(const ad_index *point, ad_real *values, void *data) {
  const short_body *self = data;
  if (self->body)
    self->body(point, self->data);
  else
    values[0] = self->term(point, self->data);
}

ad_status ad_traced_for_at(ad_tape *tape, ad_points points,
                           void (*body)(const ad_index *point, void *data), void *data,
                           const char *file, int line) {
  const ad_traced_loop loop = {sizeof loop, file, line, points,
                               .body = body ? call_short_body : NULL};
  return ad_trace(tape, &loop, &(short_body){body, NULL, data});
}

ad_real ad_traced_reduce_at(ad_tape *tape, const ad_reducer *reducer, ad_points points,
                            ad_real (*body)(const ad_index *point, void *data), void *data,
                            const char *file, int line) {
  ad_real result;
  const ad_reduction reduction = {.reducer = reducer, .result = &result, .width = 1};
  const ad_traced_loop loop = {sizeof loop,
                               file,
                               line,
                               points,
                               .body = body ? call_short_body : NULL,
                               .count = 1,
                               .reductions = &reduction};
  ad_trace(tape, &loop, &(short_body){NULL, body, data});
  return result;
}
