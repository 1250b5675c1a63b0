/* Counts decisions by file and line, for the user's report and the finite-difference check. */
#include "tape/branches.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/tape.h"

/* The usual cut-offs of simulations, such as |u| < 1e-7, lie within this. */
static const double DEFAULT_MARGIN = 1e-6;

#define SPECIAL_BIT (UINT64_C(1) << 63)

uint64_t ad_detail_deciding_bits_v2 = SPECIAL_BIT;

/* How many tapes and checks are counting decisions, and how many of those are checks. */
static _Atomic int64_t counters, collectors;

static __thread adf_branch_table *collected __attribute__((tls_model("initial-exec")));

/* A thread that is overtaken may store old bits, so each checks the count again afterwards. */
static void add_counters(int change) {
  counters += change;
  bool any;
  do {
    any = counters > 0;
    __atomic_store_n(&ad_detail_deciding_bits_v2, any ? UINT64_MAX : SPECIAL_BIT, __ATOMIC_SEQ_CST);
  } while (any != (counters > 0));
}

bool adf_are_branches_counted(void) {
  return atomic_load_explicit(&counters, memory_order_relaxed) > 0;
}

static int order(adf_source_line where, const adf_branch_site *site) {
  if (where.address || site->address) {
    uintptr_t address = (uintptr_t)where.address, other = (uintptr_t)site->address;
    return (address > other) - (address < other);
  }
  int by_file = strcmp(where.file, site->row.file);
  return by_file ? by_file : (where.line > site->row.line) - (where.line < site->row.line);
}

int adf_describe_source(adf_source_line where, char *text, size_t size) {
  if (!where.address)
    return snprintf(text, size, "%s:%d", where.file ? where.file : "", where.line);
  Dl_info info;
  struct link_map *object = NULL;
  bool found = dladdr1(where.address, &info, (void **)&object, RTLD_DL_LINKMAP) && object;
  uintptr_t offset = (uintptr_t)where.address - 1 - (found ? object->l_addr : 0);
  return snprintf(text, size, "%s+%#" PRIxPTR, found ? info.dli_fname : "", offset);
}

static char *place_of(adf_source_line where) {
  size_t size = (size_t)adf_describe_source(where, NULL, 0) + 1;
  char *text = malloc(size);
  if (text) adf_describe_source(where, text, size);
  return text;
}

static void free_site(adf_branch_site *site) {
  if (!site) return;
  free((char *)site->row.file);
  free(site->place);
  free(site);
}

static adf_branch_site *new_site(adf_source_line where) {
  adf_branch_site *site = malloc(sizeof *site);
  if (!site) return NULL;
  *site = (adf_branch_site){.row = {.line = where.line, .nearest = INFINITY},
                            .address = where.address,
                            .place = place_of(where)};
  if (site->place) site->row.file = strdup(where.address ? site->place : where.file);
  if (site->row.file) return site;
  free_site(site);
  return NULL;
}

adf_branch_site *adf_branch_site_at(adf_branch_table *table, adf_source_line where) {
  size_t low = 0;
  for (size_t high = table->count; low < high;) {
    size_t middle = (low + high) / 2;
    int side = order(where, table->sites[middle]);
    if (side == 0) return table->sites[middle];
    if (side < 0)
      high = middle;
    else
      low = middle + 1;
  }
  adf_branch_site **sites = reallocarray(table->sites, table->count + 1, sizeof(adf_branch_site *));
  if (sites) table->sites = sites;
  adf_branch_site *site = sites ? new_site(where) : NULL;
  if (!site) return NULL;
  memmove(sites + low + 1, sites + low, (table->count++ - low) * sizeof(adf_branch_site *));
  return sites[low] = site;
}

void adf_branch_table_clear(adf_branch_table *table) {
  for (size_t k = 0; k < table->count; k++) free_site(table->sites[k]);
  free(table->sites);
  *table = (adf_branch_table){0};
}

void adf_branches_open(ad_tape *tape) {
  pthread_mutex_init(&tape->branches.lock, NULL);
  if (!tape->options.report_branches) return;
  tape->branches.reporter = tape;
  add_counters(1);
}

void adf_branches_close(ad_tape *tape) {
  if (tape->branches.reporter) add_counters(-1);
  adf_branch_table_clear(&tape->branches.reported);
  pthread_mutex_destroy(&tape->branches.lock);
}

static bool add_counts(adf_branch_table *table, adf_source_line where, const ad_branch_site *more) {
  adf_branch_site *site = adf_branch_site_at(table, where);
  if (!site) return false;
  site->row.decisions += more->decisions;
  site->row.taken += more->taken;
  site->row.ties += more->ties;
  site->row.near_ties += more->near_ties;
  site->row.nearest = fmin(site->row.nearest, more->nearest);
  return true;
}

static bool count_on(ad_tape *owner, adf_branch_table *table, adf_source_line where,
                     const ad_branch_site *one) {
  pthread_mutex_lock(&owner->branches.lock);
  bool counted = add_counts(table, where, one);
  pthread_mutex_unlock(&owner->branches.lock);
  return counted;
}

void adf_count_branch(ad_tape *tape, adf_source_line where, bool outcome, double gap) {
  double margin = tape->options.branch_margin > 0 ? tape->options.branch_margin : DEFAULT_MARGIN;
  const ad_branch_site one = {.decisions = 1,
                              .taken = outcome,
                              .ties = gap == 0,
                              .near_ties = gap != 0 && islessequal(gap, margin),
                              .nearest = gap};
  ad_tape *reporter = tape->branches.reporter;
  if (reporter && !count_on(reporter, &reporter->branches.reported, where, &one))
    adf_break(tape, AD_ERROR_MEMORY);

  /* The check only adds names to its message, so it can do without a count. */
  if (collectors > 0) count_on(tape, &tape->branches.recorded, where, &one);
}

adf_branch_table *adf_collect_branches(adf_branch_table *table) {
  adf_branch_table *outer = collected;
  collected = table;
  collectors++;
  add_counters(1);
  return outer;
}

void adf_end_collecting_branches(adf_branch_table *outer) {
  collected = outer;
  collectors--;
  add_counters(-1);
}

void adf_hand_over_branches(ad_tape *tape) {
  const adf_branch_table *recorded = &tape->branches.recorded;
  for (size_t k = 0; k < recorded->count && collected; k++) {
    adf_branch_site *site = recorded->sites[k];
    ad_branch_site *row = &site->row;
    if (row->decisions > 0)
      add_counts(collected, (adf_source_line){row->file, row->line, site->address}, row);
    row->decisions = row->taken = 0;
  }
}

const ad_branch_site *ad_tape_branch(ad_tape *tape, int64_t row) {
  for (size_t k = 0; tape && row >= 0 && k < tape->branches.reported.count; k++) {
    const ad_branch_site *site = &tape->branches.reported.sites[k]->row;
    if (site->ties + site->near_ties > 0 && row-- == 0) return site;
  }
  return NULL;
}

void ad_tape_forget_branches(ad_tape *tape) {
  if (tape) adf_branch_table_clear(&tape->branches.reported);
}
