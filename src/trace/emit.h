/* Turns symbols into the nodes of a kernel, through the public calls. The caller is in the tape's
 * workspace, whose status takes any failure. */
#ifndef ADFOLD_TRACE_EMIT_H
#define ADFOLD_TRACE_EMIT_H

#include "trace/tracer.h"

/* Takes the memory that the rest needs, once every symbol has been made. */
void adf_prepare_to_emit(adf_tracer *t);

ad_real adf_emit_real(adf_tracer *t, adf_symbol *s);

/* These return how many they write: a site's indices, the ranges of an axis and of those around it,
 * the outermost first, and the items of a list. */
int adf_emit_place(adf_tracer *t, const adf_symbol *site, ad_index *indices);
int adf_emit_ranges(adf_tracer *t, adf_symbol *axis, ad_index *ranges);
int adf_emit_list(adf_tracer *t, adf_symbol *list, ad_real *items);

/* A symbol as a node that depends on every range of an axis, apart from those in `known`. */
ad_real adf_emit_over(adf_tracer *t, adf_symbol *s, adf_symbol *axis, uint32_t known);

/* Runs a condition at the points of an axis. `point` may be null, or gets the first that meets it.
 */
bool adf_holds_anywhere(adf_tracer *t, adf_symbol *condition, adf_symbol *axis, int64_t *point);
bool adf_node_holds_anywhere(adf_tracer *t, ad_real condition, adf_symbol *axis, int64_t *point);

/* Makes a status the loop's, unless that has failed before. True while it has not. */
bool adf_check_emitted(adf_tracer *t, ad_status status);

/* Releases the ranges, and with them the nodes. The caller has left the workspace. */
void adf_release_emitted(adf_tracer *t);

#endif
