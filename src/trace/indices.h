/* Symbols for indices. Sums and multiples have one canonical form, a base plus an offset, so that
 * two indices which differ by a number can be told at a glance. */
#ifndef ADFOLD_TRACE_INDICES_H
#define ADFOLD_TRACE_INDICES_H

#include "arrays/version.h"
#include "trace/tracer.h"

enum { ADF_MOST_ATOMS = 12, ADF_MOST_VALUES = ADF_MOST_FEW_VALUES };

/* The offset plus a multiple of each atom, which is any index that is no sum. */
typedef struct adf_linear_form {
  int count;
  adf_symbol *atoms[ADF_MOST_ATOMS];
  double factors[ADF_MOST_ATOMS], offset;
} adf_linear_form;

/* Adds a multiple of an index to a form. False if that has too many atoms. */
bool adf_add_to_form(adf_linear_form *form, adf_symbol *s, double factor);

adf_symbol *adf_index_number_symbol(adf_tracer *t, double number);
adf_symbol *adf_shifted_symbol(adf_tracer *t, adf_symbol *s, double distance);
adf_symbol *adf_combined_symbol(adf_tracer *t, adf_index_function *function, adf_symbol *i,
                                adf_symbol *j);
adf_symbol *adf_wrapped_symbol(adf_tracer *t, adf_symbol *s, double period);
adf_symbol *adf_whole_symbol(adf_tracer *t, adf_symbol *x);

static inline double adf_offset_of(const adf_symbol *index) {
  return index->kind == ADF_SYMBOL_SHIFT || adf_is_number_symbol(index) ? index->number.value : 0;
}

/* An index without its offset, which it sets. The base of a number is 0. */
adf_symbol *adf_base_of(adf_tracer *t, adf_symbol *s, double *offset);

/* One of the six comparisons, of indices or reals, in canonical form: less, less_equal or equal,
 * perhaps under a logical_not. One of indices has a base on the left and a number on the right. */
adf_symbol *adf_comparison_symbol(adf_tracer *t, int operation, adf_symbol *x, adf_symbol *y);

/* A number that rises from each point of an axis, and of those around it, to the next. */
adf_symbol *adf_point_number(adf_tracer *t, adf_symbol *axis);

/* The condition that two reads of one array are of the same element. */
adf_symbol *adf_same_element(adf_tracer *t, const adf_symbol *a, const adf_symbol *b);

/* How far one read of an index map lies after another, along the last dimension. Else NaN. */
double adf_distance_between(const adf_symbol *a, const adf_symbol *b);

/* The public function of an ADF_SYMBOL_INTEGER. */
adf_index_function *adf_function_of(const adf_symbol *s);

/* Sets a new index's bounds and traits. */
void adf_describe_index(const adf_tracer *t, adf_symbol *s);

/* The values that an index can have, in order. Returns their count, or 0 if there may be more than
 * ADF_MOST_VALUES. */
int adf_values_of(const adf_tracer *t, const adf_symbol *s, double *values);

#endif
