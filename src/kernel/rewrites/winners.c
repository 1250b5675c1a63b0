/* A nested max remembers where each group's winner is. With n points in a group, the winner at
 * position p has the ticket n + p, and the group's tickets are summed. A sum below n means no
 * winner, and one of 2n or more means a tie. The term is then differentiated at that one position.
 */
#include "kernel/graph/indices.h"
#include "kernel/rewrites/rewrites.h"
#include "tape/base/threads.h"

enum { FEWEST_POINTS = 1 << 14, FEWEST_TERMS = 3 };

/* Unrolling makes a node for each term in every call, and longer code, so it needs more points. The
 * terms are taken in heats, each of which is a pass that compiles as one function. */
enum {
  FEWEST_UNROLLED_GROUPS = 1 << 14,
  MOST_WORK = 1 << 16,
  MOST_WORK_IN_A_HEAT = 1800,
  WORK_OF_A_TERM = 7,
  FEWEST_TERMS_IN_A_HEAT = 3,
  MOST_TERMS_IN_A_HEAT = 128
};

typedef struct {
  adf_grouping *grouping;
  adf_workspace *workspace;
  adf_axes free_axes;
  int64_t terms;
  adf_node *top, *tickets; /* of each group */
  adf_node *arrays[2];     /* that hold them, during the heats */
} contest;

static adf_node *ticket_of(const contest *c, adf_node *term, adf_node *top, adf_node *ticket) {
  return ADF_NODE(c->workspace, choose, ADF_NODE(c->workspace, equal, term, top), ticket,
                  adf_literal_node(c->workspace, 0));
}

/* Runs writes at each group. An assignment goes into its one of `arrays`, or a new one if that is
 * null, and its value becomes a read of that. */
static void run_on_groups(const contest *c, int count, adf_write *writes, adf_node **arrays) {
  const adf_grouping *g = c->grouping;
  for (int k = 0; k < count && writes[k].code == ADF_ASSIGN; k++) {
    if (!arrays[k])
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

/* Unrolling pays if the terms share their reads, as the distances from points to centres do. This
 * gives 0 if it does not. A heat that is forced is short, so that small folds have several. */
static int64_t terms_in_a_heat(const contest *c, adf_node *term) {
  const adf_grouping *g = c->grouping;
  bool pays = adf_points_in(g, adf_free_set(g)) >= FEWEST_UNROLLED_GROUPS;
  if (c->terms > MOST_WORK / WORK_OF_A_TERM || !adf_takes_rewrite(c->workspace, pays)) return 0;
  for (int d = 0; d < g->axes.rank; d++)
    if (g->axes.at[d]->count > 0) return 0;
  adf_survey survey = adf_survey_of(g, term);
  int64_t work = survey.folded_work + WORK_OF_A_TERM;
  int64_t most = adf_lesser((MOST_WORK_IN_A_HEAT - survey.work) / work, MOST_TERMS_IN_A_HEAT);
  if (most < FEWEST_TERMS_IN_A_HEAT || c->terms * work > MOST_WORK ||
      (!pays && c->terms > MOST_TERMS_IN_A_HEAT) ||
      !adf_takes_rewrite(c->workspace, !survey.reads_all_axes))
    return 0;
  /* A device finds a bare max as quickly in a loop, and would idle while heats are built. */
  if (pays && !term->is_active && c->terms > most && !c->workspace->engine.executor->on_host)
    return 0;
  return pays ? adf_pieces(c->terms, adf_pieces(c->terms, most)) : FEWEST_TERMS_IN_A_HEAT;
}

/* Joins nodes in pairs, so that few steps wait for each other. It overwrites the list. */
static adf_node *joined(adf_workspace *workspace, int operation, int count, adf_node **nodes) {
  for (int gap = 1; gap < count; gap *= 2)
    for (int k = 0; k + gap < count; k += 2 * gap)
      nodes[k] = adf_operation_node(workspace, operation, (adf_node *[]){nodes[k], nodes[k + gap]});
  return nodes[0];
}

/* One pass, with the terms [first, end) of a group in registers. The winner so far takes part.
 * Positions are numbers, so that heats of one length are one function. */
static void run_heat(contest *c, adf_node *term, int64_t first, int64_t end) {
  adf_workspace *workspace = c->workspace;
  adf_node *rivals[MOST_TERMS_IN_A_HEAT + 1] = {c->top}, *parts[MOST_TERMS_IN_A_HEAT + 1];
  int earlier = first > 0, count = earlier;
  for (int64_t k = first; k < end; k++)
    rivals[count++] =
        adf_passive_node(workspace, adf_term_at_point(c->grouping, term, k, adf_number_node));
  memcpy((void *)parts, (const void *)rivals, sizeof parts);
  adf_write writes[] = {
      {.code = ADF_ASSIGN, .value = joined(workspace, AD_DETAIL_OP_max, count, parts)},
      {.code = ADF_ASSIGN}};
  for (int k = 0; k < count && term->is_active; k++)
    parts[k] = ticket_of(
        c, rivals[k], writes[0].value,
        k < earlier ? c->tickets
                    : adf_number_node(workspace, (double)(c->terms + first + k - earlier)));
  if (term->is_active) writes[1].value = joined(workspace, AD_DETAIL_OP_add, count, parts);
  run_on_groups(c, term->is_active ? 2 : 1, writes, c->arrays);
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
  run_on_groups(c, 2, writes, (adf_node *[2]){0});
  return writes[1].result.value == 0 ? writes[0].value : NULL;
}

adf_node *adf_max_by_winners(adf_grouping *grouping, adf_node *term, adf_node **top) {
  contest c = {grouping, grouping->workspace, adf_axes_in(grouping, adf_free_set(grouping)),
               .terms = adf_points_in(grouping, adf_folded_set(grouping))};
  if (term->is_active && !adf_can_afford_a_wait(grouping)) return NULL;
  bool pays =
      c.terms >= FEWEST_TERMS && adf_axes_points(c.workspace, &grouping->axes) >= FEWEST_POINTS;
  int64_t heat = terms_in_a_heat(&c, term);
  for (int64_t first = 0; heat > 0 && first < c.terms; first += heat)
    run_heat(&c, term, first, adf_lesser(first + heat, c.terms));
  if (heat == 0 && term->is_active && adf_takes_rewrite(c.workspace, pays))
    contest_in_two_passes(&c, term);
  *top = c.top;
  return c.top && term->is_active ? with_derivative(&c, term) : c.top;
}
