/* A plan on the GPU. Its effects are divided among launches in which each element has one owner: a
 * task that visits every point that adds to the element, in a fixed order, and writes it once. So
 * every run gives the same bits. */
#ifndef ADFOLD_EXECUTORS_CUDA_LAUNCH_H
#define ADFOLD_EXECUTORS_CUDA_LAUNCH_H

#include "executors/cuda/script.h"

typedef enum adf_gpu_form {
  ADF_GPU_SHIFTED, /* an owner visits its own point, or a stencil's neighbours */
  ADF_GPU_LOOPED,  /* it visits a part of the points along the axes that a store does not use */
  ADF_GPU_LISTED,  /* it visits the points that an index map sends to its row */
  ADF_GPU_ORDERED, /* it takes a column through the steps of a recurrence */
  /* Where owners cannot be known, two launches add in fixed point. See fixed_point.c. */
  ADF_GPU_MEASURING,
  ADF_GPU_ADDING
} adf_gpu_form;

/* A visit is one way in which an owner finds its points, such as one neighbour of a stencil. On
 * each axis the owner's coordinate is `by` plus the counter, which is first wrapped as in an
 * access. */
ADF_BEGIN_UNPADDED
typedef struct adf_gpu_visit {
  int64_t by[ADF_MAX_AXES], periods[ADF_MAX_AXES], phases[ADF_MAX_AXES];
  const struct adf_gpu_list *list;
  int64_t key; /* the instruction that gives a listed point's row */
} adf_gpu_visit;
ADF_END_UNPADDED

/* The fixed-point sums for one buffer. A max has one limb, which holds a key. */
typedef struct adf_gpu_exact {
  void *limbs, *exponents;
  int64_t copies, first_shared;
  int limb_count, limb_bits;
} adf_gpu_exact;

typedef enum adf_gpu_writing {
  ADF_GPU_JOINS,      /* with what the element holds */
  ADF_GPU_OVER_ZEROS, /* the buffer has just been zeroed */
  ADF_GPU_COVERS      /* nothing that the buffer holds counts */
} adf_gpu_writing;

/* A sink is where owners write their sums: an element for each owner in a box, through an access on
 * the owners' coordinates. */
typedef struct adf_gpu_sink {
  adf_access access;
  adf_box box;
  adf_code code;
  adf_gpu_writing writing;
  adf_gpu_exact exact;
} adf_gpu_sink;

/* The first and the last element that a sink can reach. */
typedef struct adf_gpu_range {
  int64_t lowest, highest;
} adf_gpu_range;

adf_gpu_range adf_gpu_range_of(const adf_gpu_sink *sink);

/* An effect goes into a sink, into a tally, or else straight through its own access. */
typedef struct adf_gpu_member {
  int32_t effect, visit, sink, tally;
  bool covers; /* it goes straight into a buffer, and nothing that this holds counts */
} adf_gpu_member;

/* ADF_NONE stands for all visits. */
static inline bool adf_gpu_is_in_visit(const adf_gpu_member *member, int visit) {
  return visit == ADF_NONE || member->visit == visit;
}

/* A reduction over all of a launch's threads: a total, or a store into one element. */
typedef struct adf_gpu_tally {
  bool is_max;
  int32_t effect;
} adf_gpu_tally;

/* The part of a stencil's box that a block takes at once. See bricks.c. */
typedef struct adf_gpu_brick {
  adf_box all;                                   /* counts the bricks */
  int sides[ADF_MAX_AXES];                       /* in threads */
  int64_t low[ADF_MAX_AXES], high[ADF_MAX_AXES]; /* the stencil's least and greatest shifts */
  int marching;                                  /* an axis, or ADF_NONE */
  int64_t steps;
  bool exchanges;
  unsigned rings; /* the periodic axes of an exchange */
} adf_gpu_brick;

enum { ADF_GPU_WARP = 32, ADF_GPU_MOST_VISITS = 32, ADF_GPU_MOST_SINKS = 48 };

typedef struct adf_gpu_launch {
  adf_gpu_form form;
  /* Of the axes that are looped or listed, the first holds the part or the row. */
  adf_box owners;
  unsigned looped, listed; /* a bit for each axis */
  int inner;               /* the axis along which neighbouring threads lie */
  int lanes;               /* neighbouring threads that share an owner's loop: a power of two */
  bool has_bricks;
  bool stages; /* it computes the staged values, which any other launch reads */
  adf_gpu_brick brick;
  int visit_count, most_visits, sink_count;
  int64_t shared_limbs; /* the fixed-point sums of all sinks, if each block has a copy; else 0 */
  int32_t member_count, tally_count;
  adf_gpu_member *members;
  adf_gpu_tally *tallies;
  adf_total *parts; /* on the GPU: by tally, and then by block */
  int64_t blocks;   /* once it has been queued */
  adf_gpu_visit visits[ADF_GPU_MOST_VISITS];
  adf_gpu_sink sinks[ADF_GPU_MOST_SINKS];
} adf_gpu_launch;

static inline bool adf_gpu_exchanges(const adf_gpu_launch *launch) {
  return launch->has_bricks && launch->brick.exchanges;
}

/* What the executor notes on an instruction. */
typedef struct adf_gpu_note {
  double reach;            /* it is a whole number no larger than this, or else this is infinite */
  uint32_t visits;         /* a bit for each that needs it */
  uint8_t staged;          /* from 1, its place among the values that are stored ahead; else 0 */
  int32_t word;            /* its first argument in the script in hand, or ADF_NONE */
  uint8_t wanted, written; /* in the visit in hand */
  uint8_t lasting;         /* written once, for all visits */
  uint8_t rising_axes;     /* it rises by 1 along these, as an index of consecutive elements does */
  bool is_fixed;           /* it depends on no array but index maps */
  bool is_unguarded;       /* it is speculative, and is computed again if that fails */
  bool is_waiting;         /* an effect that no launch has taken yet */
  bool is_unset;           /* a store whose buffer is still uninitialised */
  bool has_no_owner;
  bool is_direct; /* a store through an index that no two points share */
} adf_gpu_note;

/* What a launch stores for later ones. See staging.c. */
typedef enum adf_gpu_staging {
  ADF_GPU_FOR_NEIGHBOURS, /* for one launch; the others serve the rest of the plan */
  ADF_GPU_TERMS,
  ADF_GPU_TABLES
} adf_gpu_staging;

typedef struct adf_gpu_stash {
  adf_gpu_staging kind;
  int count;
  adf_box box;    /* each value has an element for each of its points */
  int inner;      /* the axis along which those are contiguous */
  double *values; /* on the GPU, or null until they are stored */
} adf_gpu_stash;

typedef struct adf_gpu_pass {
  adf_engine *engine;
  const adf_plan *plan;
  adf_gpu_note *notes;
  adf_gpu_launch *launch; /* the one in hand */
  adf_gpu_stash stash;
  adf_total *results;      /* where the GPU puts the totals */
  bool has_mapped_results; /* those are in the host's memory */
  void *scratch;
  size_t scratch_bytes;
} adf_gpu_pass;

static inline const adf_instruction *adf_gpu_at(const adf_gpu_pass *pass, int32_t number) {
  return adf_instruction_at(pass->plan, number);
}

static inline const adf_access *adf_gpu_access(const adf_gpu_pass *pass, int32_t number) {
  return adf_access_of(pass->plan, adf_gpu_at(pass, number));
}

/* An assignment with no mask of its own has the value 0 at a point that is skipped, and so has a
 * store that covers its buffer. */
static inline bool adf_gpu_zeroes_skipped(const adf_gpu_pass *pass, const adf_gpu_member *member) {
  const adf_instruction *effect = adf_gpu_at(pass, member->effect);
  return member->covers || (effect->code == ADF_ASSIGN && effect->operands[ADF_MASK] == ADF_NONE);
}

/* The points along some of a box's axes. */
int64_t adf_gpu_points_along(const adf_box *box, unsigned axes);

/* run.c: runs a plan, and waits only if the host wants a total. */
ad_status adf_gpu_run(adf_engine *engine, const adf_plan *plan, adf_total *totals);

/* Ends a plan that the executor has built for itself, runs it and frees it. */
ad_status adf_gpu_run_own(adf_engine *engine, adf_plan *plan, adf_total *totals);

/* Zeroes a buffer if it is still unset. With a null `status` the caller writes all of it instead.
 * Returns whether it was unset. */
bool adf_gpu_set(const adf_gpu_pass *pass, const adf_access *access, ad_status *status);

/* owners.c: fills the pass's launch with waiting effects. It has no member if none fits. */
ad_status adf_gpu_choose(adf_gpu_pass *pass);

/* The axis along which the most memory lies side by side. The looped axes lose a tie. */
int adf_gpu_inner_axis(const adf_gpu_pass *pass, unsigned looped);

/* An address is usually a stride times an index. The index is the row, whatever array it serves. */
int32_t adf_gpu_key_of(const adf_gpu_pass *pass, int32_t address, int64_t *stride);

/* The launch that an effect needs. */
adf_gpu_form adf_gpu_form_of(const adf_gpu_pass *pass, int32_t effect);

static inline bool adf_gpu_waits_for(const adf_gpu_pass *pass, int32_t effect, adf_gpu_form form) {
  return pass->notes[effect].is_waiting && adf_gpu_form_of(pass, effect) == form;
}

/* True for a total, or a store into the same element at every point. */
bool adf_gpu_is_tallied(const adf_gpu_pass *pass, int32_t effect);
void adf_gpu_take_tallied(const adf_gpu_pass *pass, int32_t effect, int visit);

/* Makes a waiting effect a member of the launch. */
void adf_gpu_take(const adf_gpu_pass *pass, int32_t effect, int visit, int sink, int tally);

/* The number of a visit, which is added if it is new. ADF_NONE if the launch has no room for it. */
int adf_gpu_visit_number(const adf_gpu_pass *pass, const adf_gpu_visit *visit);

/* Makes a box, which is empty if its rank is 0, hold another too. */
void adf_gpu_widen(adf_box *hull, const adf_box *box);

/* True if no steps along the axes lead from one of two accesses with equal strides to the other. */
bool adf_gpu_are_out_of_step(const adf_access *a, const adf_access *b);

/* True if a sink has one owner for each element, and meets no other. `own` is its number. */
bool adf_gpu_sink_fits(const adf_gpu_launch *launch, const adf_gpu_sink *sink, int own);

/* stencils.c: takes the waiting stores that are shifts of this one into one sink. False if there
 * are none but its equals. */
bool adf_gpu_take_stencil(const adf_gpu_pass *pass, int32_t effect);

/* The visit that reaches an access's elements from those of a like one at the offset `centre`. */
bool adf_gpu_find_visit(const adf_box *box, const adf_access *access, int64_t centre,
                        adf_gpu_visit *visit);

/* riders.c: true if a looped or listed launch is to come that may take all the shifted effects. The
 * second gives it all of them, or none. */
bool adf_gpu_all_can_ride(const adf_gpu_pass *pass);
void adf_gpu_take_riders(const adf_gpu_pass *pass);

/* The instructions that the launch needs at a point, each counted once, or once for each visit. */
typedef struct adf_gpu_work {
  int64_t once, by_visits;
} adf_gpu_work;

adf_gpu_work adf_gpu_work_of(const adf_gpu_pass *pass);

/* That of all waiting effects. Each index of a transposed map counts as a visit, a sum in fixed
 * point as two, and all the rest as one. */
adf_gpu_work adf_gpu_work_of_waiting(const adf_gpu_pass *pass);

/* staging.c: each of these chooses values to be stored ahead, if that pays and none are chosen yet.
 * The first takes the terms of all waiting effects, whose work is otherwise `before`. */
void adf_gpu_choose_terms(adf_gpu_pass *pass, adf_gpu_work before);
void adf_gpu_choose_tables(adf_gpu_pass *pass);

/* Sees that the values for the launch in hand are stored. The second frees them. */
ad_status adf_gpu_begin_stage(adf_gpu_pass *pass);
void adf_gpu_end_stage(adf_gpu_pass *pass);

/* Where a staged value lies. */
adf_access adf_gpu_staged_access(const adf_gpu_pass *pass, int32_t number);

/* bricks.c: gives the launch bricks, if they pay. */
void adf_gpu_choose_brick(const adf_gpu_pass *pass);

/* From a visit's point to its owner, the shorter way round a ring. */
int64_t adf_gpu_shift_of(const adf_gpu_visit *visit, int axis);

/* One brick's, along an axis. */
int64_t adf_gpu_owners_along(const adf_gpu_brick *brick, int axis);

/* The launch's blocks, at the most. */
int64_t adf_gpu_blocks_of(const adf_gpu_launch *launch);

/* source.c: writes the launch's kernel, and queues it. */
ad_status adf_gpu_queue(const adf_gpu_pass *pass);

/* totals.c: queues a launch, and then joins what its blocks tallied. */
ad_status adf_gpu_queue_with_tallies(adf_gpu_pass *pass);

/* The element of a store that is the same at every point. */
double *adf_gpu_sole_element(const adf_gpu_pass *pass, int32_t store);

/* split_sums.c: sets a launch's lanes, and queues a looped launch, in parts if it has few owners.
 */
void adf_gpu_choose_lanes(const adf_gpu_pass *pass);
ad_status adf_gpu_queue_in_parts(adf_gpu_pass *pass);

/* contractions.c: matrix products have a kernel of their own, in place of a launch. */
bool adf_gpu_is_contraction(const adf_gpu_pass *pass, int32_t effect);
ad_status adf_gpu_queue_contraction(const adf_gpu_pass *pass, int32_t store);

/* fixed_point.c: queues the launches for stores that have no owners. */
ad_status adf_gpu_queue_exact(const adf_gpu_pass *pass);

#endif
