/* See spelling.h. */
#include "traced/spelling.h"

typedef struct {
  ad_array x, y;
  const double *table;
} fields;

static void add_rise(const ad_index *point, void *data) {
  const fields *f = data;
  ad_real rise = ad_sub(ad_at(f->x, ad_shift(point[0], 1)), ad_at(f->x, point[0]));
  if (ad_branch(ad_less_equal(rise, 0))) return;
  ad_real *y = ad_element(f->y, point[0]);
  *y = ad_add(*y, rise);
}

static ad_real square_of_y(const ad_index *point, void *data) {
  return ad_square(*ad_element(((const fields *)data)->y, point[0]));
}

ad_real rises_in_c(ad_tape *tape, ad_array x, ad_array y) {
  fields f = {x, y, NULL};
  ad_points points = ad_points(0, ad_array_shape(y).extents[0]);
  ad_traced_for(tape, points, add_rise, &f);
  return ad_traced_reduce(tape, AD_SUM, points, square_of_y, &f);
}

static ad_real from_table(const ad_index *point, void *data) {
  const fields *f = data;
  ad_real x = *ad_element(f->x, point[0]);
  return ad_mul(f->table[(int)ad_value(x)], x);
}

ad_real table_in_c(ad_tape *tape, ad_array x, const double *table) {
  fields f = {.x = x, .table = table};
  return ad_traced_reduce(tape, AD_SUM, ad_points(0, ad_array_shape(x).extents[0]), from_table, &f);
}
