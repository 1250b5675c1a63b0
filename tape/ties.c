/* Keeps ties, and judges them. See ties.h. */
#include "tape/ties.h"

#include <stdlib.h>
#include <string.h>

#include "tape/base/mix.h"
#include "tape/pair_statement.h"
#include "tape/scratch.h"

/* A reduction's body forgets its statements, so a tie there is written out in the tape's variables
 * at once. What lies beyond this many terms counts as one independent variable. */
enum { MOST_TERMS = 256 };
#define UNKNOWN_VARIABLE UINT32_MAX

/* What the forward pass learns of a variable. */
enum { IS_EXTREME = 1, IS_DISTANCE_FROM_EXTREME = 2 };

ad_real adf_as_extreme(ad_real x) {
  if (adf_kind(x.id) == AD_DETAIL_KIND_DUAL)
    return (ad_real){x.value, x.scale, x.id & ~(uint64_t)AD_DETAIL_DERIVED};
  if (!adf_is_variable(x.id) && adf_kind(x.id) != AD_DETAIL_KIND_LOCAL) return x;
  return (ad_real){x.value, 1, ad_detail_record(x.id, x.scale, x.id, -0.0)};
}

uint64_t ad_detail_share_v2(uint64_t x, double x_scale, uint64_t y, double y_scale) {
  return adf_as_extreme((ad_real){0, 1, ad_detail_record(x, x_scale / 2, y, y_scale / 2)}).id;
}

/* The tangent of an independent variable, between 1 and 2. */
static double random_tangent(uint32_t index) {
  return 1 + (double)(adf_random(0, index) >> 12) * 0x1p-52;
}

static double slope_of(size_t count, const adf_tie_term *terms, const double *tangents) {
  double slope = 0;
  for (const adf_tie_term *term = terms; term < terms + count; term++) {
    bool is_known = tangents && term->index != UNKNOWN_VARIABLE;
    double tangent = is_known ? tangents[term->index] : random_tangent(term->index);
    slope = adf_net_slope(slope, adf_slope_through(term->coefficient, tangent));
  }
  return slope;
}

/* The difference of a tie's operands, while it is being written out. */
typedef struct {
  adf_scratch *scratch; /* whose adjoints hold the coefficients of its own variables */
  uint32_t lowest, end; /* the range of those */
  int pending;          /* how many of them are not 0 */
  size_t count;
  adf_tie_term terms[MOST_TERMS + 2];
} difference;

static void add_term(difference *d, uint32_t index, double coefficient) {
  if (coefficient != 0)
    d->terms[d->count++] = (adf_tie_term){.coefficient = coefficient, .index = index};
}

/* Adds an operand of a scratch lane's statement. */
static void add_operand(difference *d, uint32_t operand, double coefficient) {
  if (operand >= ADF_OUTER) {
    uint32_t block = d->scratch->blocks[(operand - ADF_OUTER) / ADF_BLOCK_IDS];
    add_term(d, block * ADF_BLOCK_IDS + operand % ADF_BLOCK_IDS, coefficient);
    return;
  }
  if (d->scratch->batch_id + operand * (uint64_t)AD_DETAIL_ID_STEP == d->scratch->flat_id) return;
  double *sum = &d->scratch->adjoints[operand];
  d->pending -= *sum != 0;
  *sum = adf_net_slope(*sum, coefficient);
  d->pending += *sum != 0;
  if (operand < d->lowest) d->lowest = operand;
  if (operand >= d->end) d->end = operand + 1;
}

static bool is_external_output(const adf_scratch *scratch, uint32_t index) {
  for (size_t k = scratch->lane.segment_count; k-- > 0;) {
    const adf_entry *entry = scratch->lane.segments[k].entry;
    if (index >= entry->first_output) return index - entry->first_output < entry->output_count;
  }
  return false;
}

/* Replaces the body's own variables by their operands, the newest first. */
static void expand(difference *d) {
  while (d->pending > 0) {
    double *sum = &d->scratch->adjoints[--d->end], coefficient = *sum;
    if (coefficient == 0) continue;
    if (d->count >= MOST_TERMS || is_external_output(d->scratch, d->end)) {
      add_term(d, UNKNOWN_VARIABLE, M_SQRT2);
      memset(d->scratch->adjoints + d->lowest, 0, (d->end + 1 - d->lowest) * sizeof *sum);
      return;
    }
    *sum = 0;
    d->pending--;
    const adf_statement *statement = &d->scratch->statements[d->end];
    for (int k = 0; k < 2; k++)
      add_operand(d, statement->operand[k], adf_slope_through(statement->partial[k], coefficient));
  }
}

static bool is_local(const difference *d, uint64_t id) {
  return d->scratch && adf_kind(id) == AD_DETAIL_KIND_LOCAL;
}

static void add_value(difference *d, const ad_tape *tape, uint64_t id, double coefficient) {
  if (is_local(d, id))
    add_operand(d, adf_local_index(d->scratch, id), coefficient);
  else if (id != 0)
    add_term(d, (uint32_t)adf_index_of(tape, id), coefficient);
}

static bool is_local_extreme(const difference *d, uint32_t operand, double coefficient) {
  return operand < ADF_OUTER && fabs(coefficient) == 1 &&
         !is_external_output(d->scratch, operand) &&
         adf_marks_extreme(&d->scratch->statements[operand]);
}

/* Adds the two sides of a tie. Returns false if one is an extreme that the body itself has made. */
static bool add_sides(difference *d, const ad_tape *tape, ad_real x, ad_real y,
                      bool is_difference) {
  bool has_two_sides = x.id != 0 && y.id != 0 && (x.id ^ y.id) > AD_DETAIL_DERIVED;
  if (is_difference && is_local(d, x.id)) {
    const adf_statement *sides = &d->scratch->statements[adf_local_index(d->scratch, x.id)];
    for (int k = 0; k < 2; k++)
      if (is_local_extreme(d, sides->operand[k], sides->partial[k])) return false;
    for (int k = 0; k < 2; k++) add_operand(d, sides->operand[k], sides->partial[k]);
    has_two_sides = true;
  } else if (has_two_sides) {
    if ((is_local(d, x.id) && is_local_extreme(d, adf_local_index(d->scratch, x.id), x.scale)) ||
        (is_local(d, y.id) && is_local_extreme(d, adf_local_index(d->scratch, y.id), y.scale)))
      return false;
    add_value(d, tape, x.id, x.scale);
    add_value(d, tape, y.id, -y.scale);
  } else {
    add_value(d, tape, x.id | y.id, adf_net_slope(x.id ? x.scale : 0, y.id ? -y.scale : 0));
  }
  for (adf_tie_term *term = d->terms; term < d->terms + d->count; term++)
    if (has_two_sides)
      term->excuse = fabs(term->coefficient) == 1 ? IS_EXTREME : 0;
    else if (is_difference)
      term->excuse = IS_DISTANCE_FROM_EXTREME;
  return true;
}

static bool is_independent(const ad_tape *tape, const difference *d) {
  for (size_t k = 0; k < d->count; k++)
    if (d->terms[k].index != UNKNOWN_VARIABLE && !adf_is_input(tape, d->terms[k].index))
      return false;
  return true;
}

/* With no terms, the tie is known to be harmful. */
static void keep(ad_tape *tape, adf_source_line where, size_t count, const adf_tie_term *terms) {
  adf_ties *ties = &tape->ties;
  pthread_mutex_lock(&tape->branches.lock);
  bool kept = ties->harmful != NULL;
  const adf_branch_site *site = kept ? NULL : adf_branch_site_at(&tape->branches.recorded, where);
  if (site && count == 0) {
    ties->harmful = site;
    kept = true;
  } else if (site) {
    adf_tie_term *all = adf_grow(&tape->pool, ties->terms, ties->term_count + count, sizeof *all);
    kept = all != NULL;
    if (kept) {
      memcpy(all + ties->term_count, terms, count * sizeof *all);
      ties->terms = all;
      ties->term_count += count;
      all[ties->term_count - 1].site = site;
    }
  }
  pthread_mutex_unlock(&tape->branches.lock);
  if (!kept) adf_break(tape, AD_ERROR_MEMORY);
}

void adf_keep_harmful_tie(ad_tape *tape, adf_source_line where) {
  if (!tape->options.accept_ties) keep(tape, where, 0, NULL);
}

void adf_keep_tie(ad_tape *tape, adf_source_line where, ad_real x, ad_real y, bool is_difference) {
  adf_lane *lent = adf_lent_lane();
  bool in_callback = lent && lent->role == ADF_SCRATCH_LANE && ((adf_scratch *)lent)->sweeping;
  if (tape->options.accept_ties || in_callback || tape->ties.harmful) return;
  difference d;
  d.scratch = (adf_scratch *)lent; /* it is one if an operand is local */
  d.lowest = UINT32_MAX;
  d.end = 0;
  d.pending = 0;
  d.count = 0;
  if (!add_sides(&d, tape, x, y, is_difference)) return;
  bool is_one_variable =
      d.pending == 1 && d.count == 0 && !is_difference && (x.id == 0 || y.id == 0);
  expand(&d);

  /* A running sum that is tested at every step is then followed back only one step. */
  if (is_one_variable && d.count == 0)
    d.scratch->flat_id = (x.id | y.id) & ~(uint64_t)AD_DETAIL_DERIVED;
  if (!is_independent(tape, &d))
    keep(tape, where, d.count, d.terms);
  else if (slope_of(d.count, d.terms, NULL) != 0)
    keep(tape, where, 0, NULL);
}

/* A tangent and the marks for each variable. */
typedef struct {
  double *tangents;
  uint8_t *marks;
} forward_pass;

static void push_statement(const forward_pass *pass, const adf_statement *statement,
                           uint32_t index) {
  const uint32_t x = statement->operand[0], y = statement->operand[1];
  const double by_x = statement->partial[0], by_y = statement->partial[1];
  pass->tangents[index] = adf_net_slope(adf_slope_through(by_x, pass->tangents[x]),
                                        adf_slope_through(by_y, pass->tangents[y]));
  uint8_t *mark = &pass->marks[index];
  if (adf_marks_extreme(statement))
    *mark = IS_EXTREME;
  else if (x == y)
    *mark = by_x == 1 ? pass->marks[x] : 0;
  else if ((pass->marks[x] == IS_EXTREME && fabs(by_x) == 1) ||
           (pass->marks[y] == IS_EXTREME && fabs(by_y) == 1))
    *mark = IS_DISTANCE_FROM_EXTREME;
}

/* The base and the slope are each a statement by the operands' own parts. The bends then add to the
 * slope, which is no longer an extreme or a distance from one. */
static void push_pair(const forward_pass *pass, const char *end, uint32_t index) {
  const bool is_copy = adf_kind_before(end) == ADF_PAIR_COPY;
  const adf_pair_terms terms = adf_read_pair_backward(&end);
  for (uint32_t part = 0; part < 2; part++) {
    adf_statement statement = {0};
    double bends = 0;
    int side = 0;
    for (const adf_pair_term *t = terms.at; t < terms.at + terms.count; t++) {
      if (t->result != part) continue;
      if (!is_copy && t->operand % 2 != part) {
        bends = adf_net_slope(bends, adf_slope_through(t->partial, pass->tangents[t->operand]));
        continue;
      }
      statement.operand[1] = statement.operand[side] = t->operand;
      statement.partial[side++] = t->partial;
    }
    push_statement(pass, &statement, index + part);
    pass->tangents[index + part] = adf_net_slope(pass->tangents[index + part], bends);
    if (bends != 0) pass->marks[index + part] = 0;
  }
}

static void push_statements(const ad_tape *tape, const forward_pass *pass,
                            const adf_segment *segment) {
  const char *ends[ADF_BLOCK_IDS];
  for (uint32_t index = segment->first; index < segment->first + segment->count;) {
    const uint32_t count = adf_segment_read(tape, segment, index, ends);
    for (uint32_t k = 0; k < count; k++, index++) {
      if (!ends[k]) continue;
      if (adf_kind_before(ends[k]) >= ADF_PAIR_SUM) {
        push_pair(pass, ends[k], index);
      } else {
        const adf_statement statement = adf_read_backward(&ends[k]);
        push_statement(pass, &statement, index);
      }
    }
  }
}

/* A segment's operands are at lower levels, or earlier in its lane, whose segments are one array.
 */
static int by_level(const void *a, const void *b) {
  const adf_segment *x = *(const adf_segment *const *)a, *y = *(const adf_segment *const *)b;
  if (x->level != y->level) return x->level < y->level ? -1 : 1;
  return ((uintptr_t)x > (uintptr_t)y) - ((uintptr_t)x < (uintptr_t)y);
}

static bool push_tangents(ad_tape *tape, const forward_pass *pass) {
  size_t count = 0;
  for (uint32_t k = 0; k < tape->lane_count; k++) count += tape->lanes[k]->segment_count;
  const adf_segment **segments = adf_take(&tape->pool, count, sizeof(adf_segment *));
  if (!segments) return false;
  count = 0;
  for (uint32_t k = 0; k < tape->lane_count; k++)
    for (size_t s = 0; s < tape->lanes[k]->segment_count; s++)
      segments[count++] = &tape->lanes[k]->segments[s];
  qsort(segments, count, sizeof(adf_segment *), by_level);

  memset(pass->marks, 0, tape->id_count);
  for (uint32_t k = 0; k < tape->id_count; k++) pass->tangents[k] = random_tangent(k);
  for (size_t s = 0; s < count; s++) {
    const adf_entry *entry = segments[s]->is_external ? segments[s]->entry : NULL;
    if (!entry)
      push_statements(tape, pass, segments[s]);
    else if (entry->push_tangents)
      entry->push_tangents(entry, pass->tangents);
    else if (entry->gives_extremes)
      memset(pass->marks + entry->first_output, IS_EXTREME, (size_t)entry->output_count);
  }
  adf_give(&tape->pool, segments);
  return true;
}

static bool is_harmful(const forward_pass *pass, size_t count, const adf_tie_term *terms) {
  for (const adf_tie_term *term = terms; term < terms + count; term++)
    if (term->excuse && pass->marks[term->index] == term->excuse) return false;
  return slope_of(count, terms, pass->tangents) != 0;
}

/* Finds the first harmful tie. The others need not be judged again in a later sweep. */
static bool find_harmful(ad_tape *tape) {
  adf_ties *ties = &tape->ties;
  forward_pass pass = {adf_take(&tape->pool, tape->id_count, sizeof(double)),
                       adf_take(&tape->pool, tape->id_count, 1)};
  bool pushed = pass.tangents && pass.marks && push_tangents(tape, &pass);
  for (size_t first = 0, last = 0; pushed && !ties->harmful && last < ties->term_count; last++) {
    if (!ties->terms[last].site) continue;
    if (is_harmful(&pass, last + 1 - first, ties->terms + first))
      ties->harmful = ties->terms[last].site;
    first = last + 1;
  }
  if (pushed) ties->term_count = 0;
  adf_give(&tape->pool, pass.tangents);
  adf_give(&tape->pool, pass.marks);
  return pushed;
}

ad_status adf_judge_ties(ad_tape *tape) {
  const adf_ties *ties = &tape->ties;
  if (!ties->harmful && ties->term_count > 0 && tape->sweeping && !find_harmful(tape))
    return adf_note(tape, AD_ERROR_MEMORY);
  const adf_branch_site *site = ties->harmful;
  if (!site) return AD_OK;

  /* A long path loses its start, so that the cure still fits. */
  enum { LONGEST_PLACE = 160 };
  const char *place = site->place;
  size_t length = strlen(place), cut = length > LONGEST_PLACE ? length - LONGEST_PLACE : 0;
  return adf_fail(tape, AD_ERROR_BRANCH,
                  "%s%s%s: a branch was taken because two numbers were exactly equal, but their "
                  "derivatives differ, so it would lose one; remove the short cut, or compare "
                  "value(x) if it is meant (the option accept_ties serves code that cannot be "
                  "edited)",
                  cut ? "..." : "", place + cut,
                  site->address ? " (whose line addr2line -i gives)" : "");
}

void adf_ties_clear(ad_tape *tape) {
  adf_give(&tape->pool, tape->ties.terms);
  tape->ties = (adf_ties){0};
  adf_branch_table_clear(&tape->branches.recorded);
}
