/* A nested max remembers where each group's winner is. With n points in a group, the winner at
 * position p has the ticket n + p, and the group's tickets are summed. A sum below n means no
 * winner, and one of 2n or more means a tie. The term is then differentiated at that one position.
 */
#include "kernel/graph/indices.h"
#include "kernel/rewrites/rewrites.h"

enum { FEWEST_POINTS = 1 << 14, FEWEST_TERMS = 3 };

/* Unrolling makes a node for each term in every call, and longer code, so it needs more points. */
enum {
  FEWEST_UNROLLED_GROUPS = 1 << 14,
  MOST_UNROLLED_TERMS = 128,
  MOST_WORK = 4000,
  WORK_OF_A_TERM = 4
};

typedef struct {
  adf_grouping *grouping;
  adf_workspace *workspace;
  adf_axes free_axes;
  int64_t terms;
  adf_node *top, *tickets; /* of each group */
} contest;

static adf_node *ticket_of(const contest *c, adf_node *term, adf_node *top, adf_node *ticket) {
  return ADF_NODE(c->workspace, choose, ADF_NODE(c->workspace, equal, term, top), ticket,
                  adf_literal_node(c->workspace, 0));
}

/* Runs writes at each group. An assignment goes into a new array, and its value becomes a read of
 * that. */
static void run_on_groups(const contest *c, int count, adf_write *writes) {
  const adf_grouping *g = c->grouping;
  adf_node *arrays[2] = {0};
  for (int k = 0; k < count && writes[k].code == ADF_ASSIGN; k++) {
    arrays[k] = adf_temporary(c->workspace, g->rank, g->extents, g->anchor, &g->axes);
    writes[k].place = adf_read_node(c->workspace, arrays[k], g->indices, NULL);
  }
  if (c->workspace->status != AD_OK) return;
  adf_run(c->workspace, &(adf_request){.axes = c->free_axes,
                                       .write_count = count,
                                       .writes = writes,
                                       .fills_padding = true,
                                       .ignores_faults = true});
  for (int k = 0; k < count && writes[k].code == ADF_ASSIGN; k++)
    writes[k].value = adf_read_node(c->workspace, arrays[k], g->indices, g->fault);
}

/* It pays if the terms share their reads, as the distances from points to centres do. */
static bool is_unrolled(const contest *c, adf_node *term) {
  const adf_grouping *g = c->grouping;
  if (c->terms > MOST_UNROLLED_TERMS ||
      !adf_takes_rewrite(c->workspace, adf_points_in(g, adf_free_set(g)) >= FEWEST_UNROLLED_GROUPS))
    return false;
  for (int d = 0; d < g->axes.rank; d++)
    if (g->axes.at[d]->count > 0) return false;
  adf_survey survey = adf_survey_of(g, term);
  return survey.work + c->terms * (survey.folded_work + WORK_OF_A_TERM) <= MOST_WORK &&
         adf_takes_rewrite(c->workspace, !survey.reads_all_axes);
}

/* One pass, with all of a group's terms in registers. */
static void contest_unrolled(contest *c, adf_node *term) {
  adf_workspace *workspace = c->workspace;
  adf_node *copies[MOST_UNROLLED_TERMS], *top = NULL, *tickets = NULL;
  for (int64_t k = 0; k < c->terms; k++) {
    copies[k] = adf_passive_node(workspace, adf_term_at_point(c->grouping, term, k));
    top = k == 0 ? copies[k] : ADF_NODE(workspace, max, top, copies[k]);
  }
  for (int64_t k = 0; k < c->terms && term->is_active; k++) {
    adf_node *ticket =
        ticket_of(c, copies[k], top, adf_literal_node(workspace, (double)(c->terms + k)));
    tickets = k == 0 ? ticket : ADF_NODE(workspace, add, tickets, ticket);
  }
  adf_write writes[] = {{.code = ADF_ASSIGN, .value = top}, {.code = ADF_ASSIGN, .value = tickets}};
  run_on_groups(c, term->is_active ? 2 : 1, writes);
  c->top = writes[0].value;
  c->tickets = writes[1].value;
}

static void contest_in_two_passes(contest *c, adf_node *term) {
  adf_axes folded = adf_axes_in(c->grouping, adf_folded_set(c->grouping));
  adf_node *ticket = ADF_NODE(c->workspace, add, adf_position_node(c->workspace, &folded),
                              adf_number_node(c->workspace, (double)c->terms));
  c->top = adf_group_top(c->grouping, term);
  c->tickets = adf_group_sum(c->grouping, ticket_of(c, term, c->top, ticket));
}

static adf_node *with_derivative(const contest *c, adf_node *term) {
  adf_workspace *workspace = c->workspace;
  adf_node *terms = adf_number_node(workspace, (double)c->terms);
  adf_node *position = ADF_NODE(workspace, sub, c->tickets, terms);
  adf_node *has_winner = ADF_NODE(workspace, greater_equal, c->tickets, terms);
  adf_node *is_undecided =
      ADF_NODE(workspace, logical_or, ADF_NODE(workspace, greater_equal, position, terms),
               ADF_NODE(workspace, not_equal, c->top, c->top));
  adf_node *winner =
      ADF_NODE(workspace, choose, has_winner, adf_term_at_position(c->grouping, term, position),
               adf_literal_node(workspace, 0));
  adf_write writes[] = {
      {.code = ADF_ASSIGN,
       .value = ADF_NODE(workspace, linearized, c->top, adf_literal_node(workspace, 1), winner)},
      {.code = ADF_TOTAL_MAX, .value = is_undecided}};
  run_on_groups(c, 2, writes);
  return writes[1].result.value == 0 ? writes[0].value : NULL;
}

adf_node *adf_max_by_winners(adf_grouping *grouping, adf_node *term, adf_node **top) {
  contest c = {grouping, grouping->workspace, adf_axes_in(grouping, adf_free_set(grouping)),
               .terms = adf_points_in(grouping, adf_folded_set(grouping))};
  bool pays =
      c.terms >= FEWEST_TERMS && adf_axes_points(c.workspace, &grouping->axes) >= FEWEST_POINTS;
  if (is_unrolled(&c, term))
    contest_unrolled(&c, term);
  else if (term->is_active && adf_takes_rewrite(c.workspace, pays))
    contest_in_two_passes(&c, term);
  *top = c.top;
  return c.top && term->is_active ? with_derivative(&c, term) : c.top;
}
