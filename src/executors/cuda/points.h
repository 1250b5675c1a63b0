/* What source.c puts a kernel together from. points.c writes how a task finds its owner's
 * coordinates, and an owner the counters of its points. */
#ifndef ADFOLD_EXECUTORS_CUDA_POINTS_H
#define ADFOLD_EXECUTORS_CUDA_POINTS_H

#include "executors/cuda/values.h"

typedef adf_gpu_writer writer;

static inline const adf_gpu_launch *launch_of(const writer *w) { return w->pass->launch; }
static inline const adf_box *box_of(const writer *w) { return &w->pass->plan->box; }
static inline int whole(writer *w, int64_t n) { return adf_whole_argument(&w->script, n); }
static inline int pointer(writer *w, const void *p) { return adf_pointer_argument(&w->script, p); }

static inline int64_t identity_of(adf_code code) {
  return adf_text(code == ADF_RAISE ? "-HUGE_VAL" : "0");
}

/* Joins an instruction's value to a variable, as a store with that code would. */
static inline void write_join(writer *w, adf_code code, const char *letter, int64_t into,
                              int32_t value) {
  int64_t name = adf_text(letter);
  if (code == ADF_RAISE)
    ADF_SAY(&w->script, "@$ = raised(@$, v$);\n", name, into, name, into, value);
  else
    ADF_SAY(&w->script, code == ADF_ASSIGN ? "@$ = v$;\n" : "@$ += v$;\n", name, into, value);
}

/* Defines the coordinates on some axes from a position among them. The position is row-major,
 * except that `fastest` comes last if it is one of them. */
void adf_gpu_write_coordinates(writer *w, const adf_box *box, unsigned axes, int fastest,
                               const char *position, const char *letter);

/* Adds the conditions for a coordinate that is in [least, most) to be in the box too. */
void adf_gpu_write_inside(writer *w, const char *letter, int axis, const adf_box *box,
                          int64_t least, int64_t most);

/* Defines the point whose shifted and wrapped counters are the owner's, and whether it `exists`. If
 * it is clamped, one that does not exist becomes the nearest that does. */
void adf_gpu_write_shifted(writer *w, const adf_gpu_visit *visit, bool is_clamped);

/* Opens the loops over the listed and the looped axes, and returns the count of their blocks. */
int adf_gpu_open_loops(writer *w, const adf_gpu_visit *visit);

/* exchange.c: opens two loops, over bricks and their steps. In them it defines the thread's
 * coordinates, and whether it `owns` anything there. */
void adf_gpu_open_brick(writer *w);

/* Opens a block for the point, if there is one, that a thread of an exchange computes. */
void adf_gpu_open_brick_point(writer *w);

/* True if member N leaves its term in the variable eN, from which the exchange passes it on. */
bool adf_gpu_is_passed(const writer *w, int32_t member);
void adf_gpu_write_exchange(writer *w);

/* unowned.c: what comes before a thread's points, a member's store at one, and what comes after. */
void adf_gpu_begin_unowned(writer *w);
void adf_gpu_write_unowned(writer *w, int32_t number, const adf_instruction *store);
void adf_gpu_end_unowned(writer *w);

#endif
