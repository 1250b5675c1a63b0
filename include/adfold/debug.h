/* Finding a bad gradient: labels for parts of a program, what the tape holds for each, and where a
 * NaN or an infinity was born, and which branches were close calls. */
#ifndef ADFOLD_DEBUG_H
#define ADFOLD_DEBUG_H

#include <adfold/limits.h>
#include <adfold/tape.h>

/* What any thread records between these two belongs to the label, whose text is copied. Labels
 * nest, as in "step/flux", and an open one stays open over a reset. Every begin needs its end, even
 * if it failed. As for a sweep, the other threads must have finished with the tape, and a loop's
 * body or a callback gets AD_ERROR_BUSY. */
AD_API ad_status ad_label_begin(ad_tape *tape, const char *label);
AD_API ad_status ad_label_end(ad_tape *tape);

/* What a label holds, without the labels inside it. New fields are added at the end. */
typedef struct ad_usage {
  const char *label;
  int64_t statements;
  int64_t externals; /* external functions: the user's, kernels, long reductions and the like */
  size_t bytes;      /* of host memory. Those of all the rows add up to ad_tape_bytes. */
} ad_usage;

/* One row for each label, in the order of first use, or null past the last. Row 0, whose label is
 * "", has all the rest. The other threads must have finished with the tape. It owns the row, until
 * the label is forgotten by a reset. */
AD_API const ad_usage *ad_tape_usage(ad_tape *tape, int64_t row);

/* The operation that first made a NaN or an infinity. New fields are added at the end. */
typedef struct ad_origin {
  const char *message;   /* all the rest, as a line for people */
  const char *operation; /* such as "sqrt" or "input", or the name of a reducer or a callback */
  const char *label;
  double number;     /* what it made */
  int64_t through;   /* -1 if that is its value, and else the operand whose derivative it is */
  int operand_count; /* 0 if there are more than fit */
  double operands[AD_MAX_OPERANDS];
  int rank; /* 0 outside loops and kernels */
  int64_t index[AD_MAX_RANK];
  int64_t step; /* of a checkpointed loop, or -1 */
} ad_origin;

/* Why the last sweep had an output or a gradient that is not finite. Null if all were, if it
 * failed, or if the tape lacks the option trace_origins. The tape owns the result until its next
 * sweep: a reset leaves it, so it serves after a driver too. */
AD_API const ad_origin *ad_tape_origin(const ad_tape *tape);

/* The same for the number of x, or else its tangent, with no sweep. x is a value of this tape, or
 * the latest non-finite result of its kernels. The tape owns the result until the next call. */
AD_API const ad_origin *ad_real_origin(ad_tape *tape, ad_real x);

/* One line's decisions on active values: C++ comparisons, and calls of ad_branch. The gap between
 * the compared x and y is |x - y| / max(1, |x|, |y|). New fields are added at the end. */
typedef struct ad_branch_site {
  const char *file; /* for Fortran and C++'s `if (x)`, "program+address" as addr2line takes it */
  int line;
  int64_t decisions, taken; /* all of them, and those that came out true */
  int64_t ties;             /* with no gap */
  int64_t near_ties;        /* with a gap of at most the option branch_margin */
  double nearest;           /* the least gap */
} ad_branch_site;

/* With the option report_branches, one row for each line that had a tie or a near tie, by file and
 * line, or null past the last. The counts run on over resets, so they serve after a driver too.
 * The other threads must have finished with the tape. It owns the rows until they are forgotten. */
AD_API const ad_branch_site *ad_tape_branch(ad_tape *tape, int64_t row);
AD_API void ad_tape_forget_branches(ad_tape *tape);

/* One line's calls of ad_trace. New fields are added at the end. */
typedef struct ad_loop_report {
  const char *file;
  int line;
  int64_t calls, traced; /* all of them, and those that ran as kernels */
  int64_t paths;         /* the most that one tracing explored */
  const char *reason;    /* why the last call that was not traced was not, and the cure; or "" */
} ad_loop_report;

/* One row for each loop, in the order of first use, or null past the last. The counts run on over
 * resets, and include checkpointed steps. The other threads must have finished with the tape, which
 * owns the rows. */
AD_API const ad_loop_report *ad_tape_loop(ad_tape *tape, int64_t row);

#endif
