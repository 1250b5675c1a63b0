/* Records on a traced tape, where every result is a variable with a cause of its own. */
#include <adfold/detail/strong.h>

#include "tape/mode.h"
#include "tape/origins/state.h"
#include "tape/record.h"

static adf_variable *variable_of(ad_tape *tape, uint64_t id) {
  return adf_owns(tape, id) ? adf_trace_variable(tape, adf_index_of(tape, id)) : NULL;
}

static const adf_cause *if_same(adf_traced loose, double number) {
  return adf_is_same(loose.number, number) ? loose.cause : NULL;
}

/* Inputs, entries and reductions do not see their numbers, so their causes wait until needed. */
static const adf_cause *value_cause(ad_tape *tape, ad_real x, const char *name) {
  if (isfinite(x.value)) return NULL;
  adf_variable *variable = variable_of(tape, x.id);
  if (!variable) return if_same(tape->trace->loose_value, x.value);
  if (!variable->value && variable->making) variable->value = variable->making->inherited;
  if (variable->value) return variable->value;
  adf_site site = adf_trace_here(tape, name);
  if (adf_is_input(tape, adf_index_of(tape, x.id)))
    site = (adf_site){.name = "input", .is_border = true};
  return variable->value = adf_trace_birth(tape, variable->making ? variable->making->site : &site,
                                           ADF_OF_VALUE, x.value);
}

static const adf_cause *named_cause(ad_tape *tape, ad_real x, const char *name) {
  pthread_mutex_lock(&tape->trace->lock);
  const adf_cause *cause = value_cause(tape, x, name);
  pthread_mutex_unlock(&tape->trace->lock);
  return cause;
}

const adf_cause *adf_trace_value(ad_tape *tape, ad_real x) {
  return named_cause(tape, x, "reduction");
}

void adf_trace_name(ad_real x, const char *name) {
  ad_tape *tape = adf_tape_of(x.id);
  if (tape && tape->trace) named_cause(tape, x, name);
}

const adf_cause *adf_trace_tangent(ad_tape *tape, ad_real x) {
  if (adf_kind(x.id) != AD_DETAIL_KIND_DUAL) return NULL;
  pthread_mutex_lock(&tape->trace->lock);
  const adf_cause *cause = if_same(tape->trace->loose_tangent, x.scale);
  pthread_mutex_unlock(&tape->trace->lock);
  return cause;
}

void adf_trace_set(ad_tape *tape, ad_real x, const adf_cause *value, const adf_cause *tangent) {
  adf_trace *trace = tape->trace;
  pthread_mutex_lock(&trace->lock);
  adf_variable *variable = variable_of(tape, x.id);
  if (variable) variable->value = value;
  if (!variable && value) trace->loose_value = (adf_traced){x.value, value};
  if (tangent) trace->loose_tangent = (adf_traced){x.scale, tangent};
  pthread_mutex_unlock(&trace->lock);
}

void adf_trace_inputs(ad_tape *tape, int64_t count, const ad_real *x) {
  for (int64_t k = 0; k < count; k++) {
    if (isfinite(x[k].value)) continue;
    adf_site site = adf_trace_here(tape, "input");
    site.rank = 1;
    site.index = &k;
    site.is_border = true;
    adf_trace_set(tape, x[k], adf_trace_birth(tape, &site, ADF_OF_VALUE, x[k].value), NULL);
  }
}

static uint64_t record(uint64_t x, double by_x, uint64_t y, double by_y) {
  adf_room room;
  ad_status status = adf_make_room(x, y, &room);
  return status == AD_OK ? adf_fill(room, ADF_TWO_PARTIALS, by_x, by_y) : adf_error_id(status);
}

static const adf_cause *known_cause(ad_tape *tape, uint64_t id) {
  const adf_variable *variable = variable_of(tape, id);
  return variable ? variable->value : NULL;
}

/* A statement whose number, if it is not finite, is so because of the operands that count. */
static uint64_t record_step(uint64_t x, double by_x, uint64_t y, double by_y, bool y_counts) {
  uint64_t id = record(x, by_x, y, by_y);
  if (adf_is_error(id)) return id;
  ad_tape *tape = adf_tape_of(id);
  pthread_mutex_lock(&tape->trace->lock);
  const adf_cause *cause = by_x != 0 ? known_cause(tape, x) : NULL;
  if (y_counts) cause = adf_earlier(cause, known_cause(tape, y));
  adf_trace_set(tape, (ad_real){0, 1, id}, cause, NULL);
  pthread_mutex_unlock(&tape->trace->lock);
  return id;
}

uint64_t adf_trace_statement(uint64_t x, double by_x, uint64_t y, double by_y) {
  return record_step(x, by_x, y, by_y, by_y != 0);
}

ad_real adf_trace_accumulate(ad_real sum, double partial, ad_real x) {
  adf_trace_name(x, "reduction");
  /* One NaN may make every partial NaN, and an infinity beside it is then not to blame. */
  bool counts = isnan(x.value) || (partial != 0 && !(isnan(partial) && isinf(x.value)));
  return (ad_real){sum.value, 1,
                   record_step(sum.id ? sum.id : x.id, sum.id ? sum.scale : 0, x.id,
                               ad_detail_strong(x.scale, partial), counts)};
}

/* A derivative by a variable, which came through an operand. */
typedef struct {
  uint64_t id;
  adf_traced scale;
  int64_t operand;
} share;

static share share_of(ad_tape *tape, const adf_site *site, ad_real x, int64_t operand,
                      adf_traced partial) {
  const adf_variable *variable = variable_of(tape, x.id);
  const adf_making *making = variable ? variable->making : NULL;
  adf_traced scale = {x.scale, NULL};
  if (making && making->root) {
    x.id = making->root;
    scale = (adf_traced){ad_detail_strong(x.scale, making->scale), making->partials[0]};
  }
  return (share){x.id, adf_trace_product(tape, site, operand, partial, scale), operand};
}

/* A statement for two shares, or for one and nothing. */
static uint64_t record_shares(ad_tape *tape, adf_site *site, share a, const share *b) {
  uint64_t id = record(a.id, a.scale.number, b ? b->id : a.id, b ? b->scale.number : 0);
  adf_making *making = adf_trace_take(tape, 1, sizeof *making);
  adf_variable *variable = variable_of(tape, id);
  if (!making || !variable) return adf_is_error(id) ? id : adf_error_id(AD_ERROR_MEMORY);
  *making = (adf_making){.site = site,
                         .partials = {a.scale.cause, b ? b->scale.cause : NULL},
                         .through = {a.operand, b ? b->operand : 0},
                         .root = b ? 0 : a.id,
                         .scale = a.scale.number};
  variable->making = making;
  return b ? id : id | AD_DETAIL_DERIVED;
}

static uint64_t record_derivative(ad_tape *tape, adf_site *site, const adf_traced_call *call,
                                  const adf_cause *of_values) {
  share total = {0};
  bool is_recorded = false;
  for (int64_t k = 0; k < call->count && !adf_is_error(total.id); k++) {
    if (call->operands[k].id == 0 || (call->picks && call->partials[k] == 0)) continue;
    share next =
        share_of(tape, site, call->operands[k], k, (adf_traced){call->partials[k], of_values});
    is_recorded = total.id != 0 && (total.id ^ next.id) > AD_DETAIL_DERIVED;
    if (is_recorded)
      total = (share){record_shares(tape, site, total, &next), {1, NULL}, k};
    else
      total = (share){next.id, adf_trace_sum(tape, site, k, total.scale, next.scale), k};
  }
  return is_recorded || total.id == 0 ? total.id : record_shares(tape, site, total, NULL);
}

static uint64_t record_call(ad_tape *tape, const adf_traced_call *call) {
  /* Past the operands that a report shows, the last place holds the earliest cause. */
  adf_traced operands[AD_MAX_OPERANDS] = {{0}};
  double numbers[AD_MAX_OPERANDS] = {0};
  const adf_cause *of_values = NULL;
  for (int64_t k = 0; k < call->count; k++) {
    adf_traced x = {call->operands[k].value, adf_trace_value(tape, call->operands[k])};
    of_values = adf_earlier(of_values, x.cause);
    if (k < AD_MAX_OPERANDS) numbers[k] = x.number, operands[k] = x;
    if (k >= AD_MAX_OPERANDS) operands[AD_MAX_OPERANDS - 1].cause = of_values;
  }
  adf_site here = adf_trace_here(tape, call->name);
  here.count = call->count;
  here.operands = numbers;
  adf_site *site = adf_trace_keep(tape, &here);
  if (!site) return adf_error_id(AD_ERROR_MEMORY);

  const adf_cause *cause =
      adf_trace_result(tape, site, call->value, call->copies_one ? 1 : AD_MAX_OPERANDS, operands);
  uint64_t id = record_derivative(tape, site, call, cause ? cause : of_values);
  adf_trace_set(tape, (ad_real){call->value, 1, id}, cause, NULL);
  return id;
}

uint64_t adf_trace_call(ad_tape *tape, const adf_traced_call *call) {
  pthread_mutex_lock(&tape->trace->lock);
  uint64_t id = record_call(tape, call);
  pthread_mutex_unlock(&tape->trace->lock);
  return id;
}

static adf_making *making_of(adf_entry *entry, const ad_real *x) {
  if (entry->making) return entry->making;
  ad_tape *tape = entry->lane->front.tape;
  double numbers[AD_MAX_OPERANDS];
  adf_site here = adf_trace_here(tape, entry->function.name);
  here.count = x ? entry->input_count : 0;
  here.operands = numbers;
  for (int64_t k = 0; k < here.count && k < AD_MAX_OPERANDS; k++) numbers[k] = x[k].value;
  adf_site *site = adf_trace_keep(tape, &here);
  if (site) entry->making = adf_trace_take(tape, 1, sizeof *entry->making);
  if (entry->making) entry->making->site = site;
  return entry->making;
}

void adf_trace_bind(adf_entry *entry, int64_t first, int64_t count, const ad_real *x) {
  adf_making *making = making_of(entry, first == 0 ? x : NULL);
  for (int64_t k = 0; k < count && making; k++)
    making->inherited =
        adf_earlier(making->inherited, adf_trace_value(entry->lane->front.tape, x[k]));
}

void adf_trace_commit(adf_entry *entry) {
  ad_tape *tape = entry->lane->front.tape;
  const adf_making *making = making_of(entry, NULL);
  pthread_mutex_lock(&tape->trace->lock);
  for (int64_t k = 0; k < entry->output_count; k++) {
    adf_variable *variable = adf_trace_variable(tape, entry->first_output + (uint64_t)k);
    if (!variable) break;
    variable->making = making;
  }
  pthread_mutex_unlock(&tape->trace->lock);
}
