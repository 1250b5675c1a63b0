/* Puts causes into words. A report has its own copy of all that it names. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tape/base/format.h"
#include "tape/origins/state.h"

__attribute__((format(printf, 2, 3))) static void say(adf_report *report, const char *format, ...) {
  size_t used = strlen(report->message);
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(report->message + used, sizeof report->message - used, format, arguments);
  va_end(arguments);
}

/* A NaN's sign means nothing. */
static double shown(double number) { return isnan(number) ? fabs(number) : number; }

static void write_message(adf_report *report) {
  const ad_origin *origin = &report->origin;
  report->message[0] = '\0';
  if (origin->through != ADF_OF_VALUE)
    say(report, "the derivative through operand %" PRId64 " of ", origin->through);
  say(report, "%s", report->operation);
  for (int k = 0; k < origin->operand_count; k++)
    say(report, "%s%.9g", k ? ", " : "(", shown(origin->operands[k]));
  say(report, "%s is %g", origin->operand_count ? ")" : "", shown(origin->number));
  for (int d = 0; d < origin->rank; d++)
    say(report, "%s%" PRId64, d ? ", " : " at index [", origin->index[d]);
  if (origin->rank > 0) say(report, "]");
  if (origin->step >= 0) say(report, " in step %" PRId64, origin->step);
  if (report->label[0]) say(report, " in \"%s\"", report->label);
}

static void publish(adf_report *report) {
  write_message(report);
  report->origin.message = report->message;
  report->origin.operation = report->operation;
  report->origin.label = report->label;
}

static void describe(adf_report *report, const adf_cause *cause) {
  const adf_site *site = cause->site;
  ad_origin *origin = &report->origin;
  *origin = (ad_origin){.number = cause->number,
                        .through = cause->through,
                        .operand_count = site->operands ? (int)site->count : 0,
                        .rank = site->rank < AD_MAX_RANK ? site->rank : AD_MAX_RANK,
                        .step = -1};
  for (int k = 0; k < origin->operand_count; k++) origin->operands[k] = site->operands[k];
  for (int d = 0; d < origin->rank; d++) origin->index[d] = site->index[d];
  snprintf(report->operation, sizeof report->operation, "%s", site->name);
  snprintf(report->label, sizeof report->label, "%s", site->label ? site->label : "");
  publish(report);
}

static void copy_report(adf_report *to, const adf_report *from) {
  *to = *from;
  if (to->origin.message) publish(to);
}

void adf_trace_work_for(ad_tape *tape, ad_tape *parent, int64_t step) {
  if (parent) tape->trace->parent = parent;
  tape->trace->step = step;
}

/* A driver's sweep stands for the parent's own. A checkpointed loop's is a part of that, and as its
 * steps are swept from the last, each finding replaces a later step's. */
static void tell_parent(const adf_trace *trace, bool is_own) {
  adf_trace *parent = trace->parent->trace;
  pthread_mutex_lock(&parent->lock);
  if (trace->step < 0) {
    copy_report(&parent->swept, &trace->swept);
  } else if (is_own) {
    parent->inner = trace->swept;
    if (parent->inner.origin.step < 0) parent->inner.origin.step = trace->step;
    publish(&parent->inner);
    parent->inner_is_new = true;
  }
  pthread_mutex_unlock(&parent->lock);
}

void adf_trace_report(ad_tape *tape, const adf_cause *cause) {
  adf_trace *trace = tape->trace;
  bool is_inner = cause && cause->site->is_border && trace->inner.origin.message;
  trace->swept.origin.message = NULL;
  if (is_inner && !trace->inner.label[0] && cause->site->label)
    snprintf(trace->inner.label, sizeof trace->inner.label, "%s", cause->site->label);
  if (is_inner)
    copy_report(&trace->swept, &trace->inner);
  else if (cause)
    describe(&trace->swept, cause);
  if (trace->parent) tell_parent(trace, is_inner || (cause && !cause->site->is_border));
}

const ad_origin *ad_tape_origin(const ad_tape *tape) {
  const adf_report *report = tape && tape->trace ? &tape->trace->swept : NULL;
  return report && report->origin.message ? &report->origin : NULL;
}

const ad_origin *ad_real_origin(ad_tape *tape, ad_real x) {
  if (!tape || !tape->trace || (ad_detail_is_special(x.id) && !adf_owns(tape, x.id))) return NULL;
  const adf_cause *cause = adf_trace_value(tape, x);
  if (!cause) cause = adf_trace_tangent(tape, x);
  if (cause) describe(&tape->trace->asked, cause);
  return cause ? &tape->trace->asked.origin : NULL;
}
