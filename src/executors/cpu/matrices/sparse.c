/* Finds the sparse products in a plan, and hands their rows to sparse_rows.h. Tiles and threads are
 * those of any other pass. */
#include "executors/cpu/matrices/matrices.h"
#include "executors/cpu/matrices/sparse_rows.h"
#include "tape/base/threads.h"

enum { FEWEST_POINTS = 1 << 12 };

enum { BY_ROW, BY_ENTRY, BY_COLUMN, KINDS };

/* The instructions that walk the matrix. `ad_between` makes entry = min(begin + counter, a number),
 * under the mask counter < end - begin. */
typedef struct {
  int row_axis, entry_axis;
  int32_t begin, end, mask;
} pattern;

/* A product's loads and store, by their kinds. `columns` is the load of the entry's column. */
typedef struct {
  int32_t accesses[KINDS], columns;
  int target;
  double last_entry; /* the least number at which an index is cut off */
} roles;

static const adf_instruction *at(const adf_plan *plan, int32_t number) {
  return adf_instruction_at(plan, number);
}

static bool is_by_row(const adf_plan *plan, const pattern *p, int32_t number) {
  const adf_access *access = adf_access_of(plan, at(plan, number));
  return adf_address_of(at(plan, number)) == ADF_NONE && access->strides[p->entry_axis] == 0 &&
         access->periods[p->row_axis] == 0;
}

static bool is_offset(const adf_plan *plan, const pattern *p, int32_t number) {
  return at(plan, number)->code == ADF_LOAD && is_by_row(plan, p, number) &&
         adf_access_of(plan, at(plan, number))->type != ADF_FLOAT64;
}

static bool find_pattern(const adf_plan *plan, pattern *p) {
  if (plan->box.rank != 2 || plan->live == ADF_NONE ||
      !adf_is_operation(at(plan, plan->live), AD_DETAIL_OP_less))
    return false;
  const adf_instruction *counter = at(plan, at(plan, plan->live)->operands[0]);
  const adf_instruction *length = at(plan, at(plan, plan->live)->operands[1]);
  if (counter->code != ADF_COUNTER || !adf_is_operation(length, AD_DETAIL_OP_sub)) return false;
  *p = (pattern){1 - counter->detail, counter->detail, length->operands[1], length->operands[0],
                 plan->live};
  return is_offset(plan, p, p->begin) && is_offset(plan, p, p->end);
}

/* The value that alone says where an access goes, or ADF_NONE. */
static int32_t index_of(const adf_plan *plan, int32_t number) {
  const adf_access *access = adf_access_of(plan, at(plan, number));
  int32_t address = adf_address_of(at(plan, number));
  return address == ADF_NONE || access->strides[0] || access->strides[1]
             ? ADF_NONE
             : at(plan, address)->operands[0];
}

static bool is_entry(const adf_plan *plan, const pattern *p, int32_t index, roles *r) {
  if (index == ADF_NONE || !adf_is_operation(at(plan, index), AD_DETAIL_OP_min)) return false;
  const adf_instruction *sum = at(plan, at(plan, index)->operands[0]);
  const adf_instruction *bound = at(plan, at(plan, index)->operands[1]);
  if (bound->number < r->last_entry) r->last_entry = bound->number;
  return adf_is_operation(sum, AD_DETAIL_OP_add) && sum->operands[0] == p->begin &&
         sum->operands[1] == at(plan, p->mask)->operands[0] && bound->code == ADF_NUMBER;
}

static bool find_roles(const adf_plan *plan, const pattern *p, int32_t store, adf_product product,
                       roles *r) {
  const int32_t numbers[KINDS] = {product.factors[0], product.factors[1], store};
  unsigned found = 0;
  for (int k = 0; k < KINDS; k++) {
    int32_t index = index_of(plan, numbers[k]);
    bool is_column = index != ADF_NONE && at(plan, index)->code == ADF_LOAD &&
                     adf_access_of(plan, at(plan, index))->type != ADF_FLOAT64 &&
                     is_entry(plan, p, index_of(plan, index), r);
    if (!is_column && !is_by_row(plan, p, numbers[k]) && !is_entry(plan, p, index, r)) return false;
    r->target = is_column ? BY_COLUMN : index == ADF_NONE ? BY_ROW : BY_ENTRY;
    r->accesses[r->target] = numbers[k];
    if (is_column) r->columns = index;
    found |= 1U << r->target;
  }
  return found == (1U << KINDS) - 1;
}

/* A range's own cut-off touches only its padding, but a user may have written a lower one. */
static bool reaches_all_entries(const adf_plan *plan, const pattern *p, double last_entry) {
  const adf_access *ends = adf_access_of(plan, at(plan, p->end));
  if (!ends->summary) return false;
  for (int64_t run = 0; run * ADF_SUMMARY_RUN < ends->size; run++)
    if (ends->summary[run].high - 1 > last_entry) return false;
  return true;
}

bool adf_is_sparse_product(const adf_plan *plan, int32_t number) {
  pattern p;
  adf_bilinear found;
  roles r = {.last_entry = HUGE_VAL};
  if (!adf_rewrites(plan->rewriting, adf_points(&plan->box) >= FEWEST_POINTS) ||
      !find_pattern(plan, &p) || !adf_find_bilinear(plan, number, p.mask, &found))
    return false;
  for (int k = 0; k < found.count; k++)
    if (!find_roles(plan, &p, number, found.products[k], &r)) return false;
  return reaches_all_entries(plan, &p, r.last_entry);
}

/* Where a load or a store finds its elements. */
typedef struct {
  void *start;
  int64_t stride; /* from row to row */
  bool is_wide;   /* it holds 64-bit integers */
} operand;

typedef struct {
  operand by[KINDS], columns;
  int target; /* ADF_NONE for no product */
  double sign;
  bool is_strong;
} product;

/* The rows of a box, and the part of each that is in it. */
typedef struct {
  operand begins, ends;
  int64_t first_row, end_row, first_entry, end_entry;
  bool are_consecutive; /* each ends where the next begins, and the box starts with them */
} rows;

enum { ROWS_AT_ONCE = 512 };

static int64_t integer_at(const operand *integers, int64_t row) {
  const int64_t k = row * integers->stride;
  return integers->is_wide ? ((const int64_t *)integers->start)[k]
                           : ((const int32_t *)integers->start)[k];
}

/* Copies the offsets of consecutive rows. False if the box ends within one of them. */
AD_DETAIL_INLINE bool copy_offsets(const rows *r, int64_t first, int64_t count,
                                   int64_t *restrict offsets, bool is_wide) {
  const operand begins = {r->begins.start, 1, is_wide};
  int64_t room = 0;
  for (int64_t k = 0; k <= count; k++) offsets[k] = integer_at(&begins, first + k);
  for (int64_t k = 0; k < count; k++) room |= r->end_entry - (offsets[k + 1] - offsets[k]);
  return room >= 0;
}

/* Lists the offsets of some rows from `first` on, and returns how many rows that is. */
static int64_t list_offsets(rows *r, int64_t first, int64_t *offsets) {
  const int64_t count = adf_lesser(ROWS_AT_ONCE, r->end_row - first);
  if (r->are_consecutive)
    r->are_consecutive = r->begins.is_wide ? copy_offsets(r, first, count, offsets, true)
                                           : copy_offsets(r, first, count, offsets, false);
  if (r->are_consecutive) return count;
  const int64_t begin = integer_at(&r->begins, first);
  offsets[0] = begin + r->first_entry;
  offsets[1] = adf_lesser(begin + r->end_entry, integer_at(&r->ends, first));
  return 1;
}

/* `columns` is null, or the other half of an adjoint whose first half `p` adds to the entries. */
static void run_rows(rows *r, const product *p, const product *columns) {
  int64_t offsets[ROWS_AT_ONCE + 1];
  adf_sparse_rows block = {.offsets = offsets,
                           .columns = p->columns.start,
                           .is_wide = p->columns.is_wide,
                           .stride = p->by[BY_ROW].stride,
                           .sign = p->sign,
                           .is_strong = p->is_strong};
  adf_sparse_update to_entries = {0}, to_columns = {0};
  if (p->target == BY_COLUMN) columns = p;
  if (p->target == BY_ENTRY)
    to_entries = (adf_sparse_update){p->by[BY_ENTRY].start, p->by[BY_COLUMN].start};
  if (columns)
    to_columns = (adf_sparse_update){columns->by[BY_COLUMN].start, columns->by[BY_ENTRY].start};
  for (int64_t row = r->first_row; row < r->end_row && p->target != ADF_NONE; row += block.count) {
    block.count = list_offsets(r, row, offsets);
    block.by_row = (double *)p->by[BY_ROW].start + row * block.stride;
    if (p->target == BY_ROW)
      adf_sum_sparse_rows(&block, p->by[BY_ENTRY].start, p->by[BY_COLUMN].start);
    else
      adf_spread_sparse_rows(&block, to_entries, to_columns);
  }
}

/* The two halves of an adjoint share one loop. Returns false if these are not such a pair. */
static bool run_pair(rows *r, const product *a, const product *b) {
  const product *entries = a->target == BY_ENTRY ? a : b, *columns = a->target == BY_ENTRY ? b : a;
  if (entries->target != BY_ENTRY || columns->target != BY_COLUMN || a->is_strong != b->is_strong ||
      a->sign != b->sign || a->columns.start != b->columns.start ||
      a->by[BY_ROW].start != b->by[BY_ROW].start || a->by[BY_ROW].stride != b->by[BY_ROW].stride)
    return false;
  run_rows(r, entries, columns);
  return true;
}

static operand operand_of(const adf_worker *worker, const pattern *p, int32_t number) {
  const adf_instruction *i = at(worker->pass->plan, number);
  const adf_access *access = adf_access_of(worker->pass->plan, i);
  return (operand){(char *)worker->buffers[i->detail] +
                       access->offset * (int64_t)adf_type_size((adf_type)access->type),
                   access->strides[p->row_axis], access->type == ADF_INT64};
}

static product product_of(const adf_worker *worker, const pattern *p, int32_t store,
                          adf_product found) {
  roles r = {0};
  find_roles(worker->pass->plan, p, store, found, &r);
  product bound = {.columns = operand_of(worker, p, r.columns),
                   .target = r.target,
                   .sign = found.is_negative ? -1 : 1,
                   .is_strong = found.is_strong};
  for (int kind = 0; kind < KINDS; kind++) bound.by[kind] = operand_of(worker, p, r.accesses[kind]);
  return bound;
}

static void run_box(adf_worker *worker, const adf_box *box) {
  const adf_plan *plan = worker->pass->plan;
  pattern p;
  if (!find_pattern(plan, &p)) return;
  rows r = {operand_of(worker, &p, p.begin),
            operand_of(worker, &p, p.end),
            box->begin[p.row_axis],
            box->end[p.row_axis],
            box->begin[p.entry_axis],
            box->end[p.entry_axis],
            false};
  r.are_consecutive = r.first_entry == 0 && r.begins.stride == 1 && r.ends.stride == 1 &&
                      r.begins.is_wide == r.ends.is_wide &&
                      r.ends.start == (char *)r.begins.start + (r.begins.is_wide ? 8 : 4);
  product waiting = {.target = ADF_NONE};
  for (int32_t store = 0; store < plan->instructions.count; store++) {
    adf_bilinear found;
    if (!adf_find_bilinear(plan, store, p.mask, &found)) continue;
    for (int k = 0; k < found.count; k++) {
      product next = product_of(worker, &p, store, found.products[k]);
      if (run_pair(&r, &waiting, &next))
        next.target = ADF_NONE;
      else
        run_rows(&r, &waiting, NULL);
      waiting = next;
    }
  }
  run_rows(&r, &waiting, NULL);
}

ad_status adf_choose_sparse_runner(adf_engine *engine, adf_cpu_pass *pass) {
  (void)engine;
  if (pass->plan->explanation) fputs("  a sparse matrix product\n", pass->plan->explanation);
  pass->run = run_box;
  return AD_OK;
}
