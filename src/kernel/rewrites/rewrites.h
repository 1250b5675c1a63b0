/* Cheaper ways to compute a large kernel. Each looks at an expression's structure and sizes,
 * which are the same in every mode, so a replayed step keeps its bits. `reference` takes none, and
 * stays their oracle. */
#ifndef ADFOLD_KERNEL_REWRITES_REWRITES_H
#define ADFOLD_KERNEL_REWRITES_REWRITES_H

#include "kernel/requests/grouping.h"

/* True if the tape's executor takes a rewrite that pays, or does not, at these sizes. */
bool adf_takes_rewrite(adf_workspace *workspace, bool pays);

/* Stores the costly subexpressions that neighbouring points share, and has the request's writes
 * read them. */
void adf_share_shifts(adf_workspace *workspace, const adf_request *request);

/* A user's read, or if its index treats the ends of a range apart, its value in a cheaper form. */
adf_node *adf_read_with_edges(adf_workspace *workspace, adf_node *read);

/* Has each of a request's updates add in place if it can, and else assign the sum. */
void adf_settle_updates(adf_workspace *workspace, const adf_request *request);

/* How many of a request's writes store into a version. */
int adf_writes_into(const adf_request *request, const adf_data *version);

/* True for a store whose elements each get one value, from one point. */
bool adf_is_pointwise(const adf_request *request, const adf_write *write);

/* The rest serves nested folds. */

/* True for a nested fold that may be rewritten. Its terms then depend on its axes alone. */
bool adf_is_rewritable(const adf_grouping *grouping);

/* True if a rewrite may have the host look at a total. A device would then idle. */
bool adf_can_afford_a_wait(const adf_grouping *grouping);

/* A set of a grouping's axes has a bit for each. */
static inline unsigned adf_free_set(const adf_grouping *grouping) {
  return (1U << grouping->free_count) - 1;
}
static inline unsigned adf_folded_set(const adf_grouping *grouping) {
  return ((1U << grouping->axes.rank) - 1) & ~adf_free_set(grouping);
}
adf_axes adf_axes_in(const adf_grouping *grouping, unsigned set);
int64_t adf_points_in(const adf_grouping *grouping, unsigned set);

/* What an expression's value takes. What only serves its derivative is left out. */
typedef struct adf_survey {
  unsigned axes;       /* that it uses, other than through the bounds of a ragged one */
  int64_t work;        /* in nodes */
  int64_t folded_work; /* in those that use a folded axis */
  int64_t largest_array;
  bool reads_all_free_axes, reads_all_axes; /* in one read */
} adf_survey;

adf_survey adf_survey_of(const adf_grouping *grouping, adf_node *node);

/* A copy of a term at one point of the folded axes, whose row-major position is a number or a node.
 * `constant` makes the counters, as literals or as numbers. */
adf_node *adf_term_at_point(const adf_grouping *grouping, adf_node *term, int64_t position,
                            adf_node *(*constant)(adf_workspace *, double));
adf_node *adf_term_at_position(const adf_grouping *grouping, adf_node *term, adf_node *position);

/* A short sum over all pairs of some ranges, such as a squared distance, as an expression with one
 * copy of the term for each point. It stays in the registers of whatever uses it. Null if that does
 * not pay.
 */
adf_node *adf_unrolled_sum(const adf_grouping *grouping, adf_node *term);

/* If a sum is a matrix product of two expressions, stores those that are not plain reads, so that
 * the executor sees a product of two arrays (plan/bilinear.h). Returns false if it is none. Else
 * the new term is zero in the padding of any ragged axis, and needs no mask.
 *
 * `rest` gets null, or a smaller sum whose derivative the new term's sum lacks. */
bool adf_store_factors(const adf_grouping *grouping, adf_node **term, adf_node **rest);

/* A max whose derivative comes from each group's one winner, so that the adjoint visits no other
 * term. Null if that does not pay, or some group has ties or a NaN. `top` is then null, or is the
 * max without its derivative. */
adf_node *adf_max_by_winners(adf_grouping *grouping, adf_node *term, adf_node **top);

#endif
