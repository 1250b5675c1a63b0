/* What the host and the kernels agree on. Every kernel's source holds this file's text. */
#ifndef ADFOLD_EXECUTORS_CUDA_ORDERS_H
#define ADFOLD_EXECUTORS_CUDA_ORDERS_H

/* Where FINISH_TOTALS puts a tally. */
typedef enum { TO_RESULT, TO_KEPT, JOIN_ELEMENT, SET_ELEMENT } adf_gpu_manner;

/* The limbs of fixed-point sums that a block can keep in its shared memory. */
enum { MOST_SHARED_LIMBS = 4096 };

/* The stages of MAKE_LIST, in order. */
typedef enum { COUNT, MEASURE, START, FILL, SORT } adf_gpu_stage;

/* What its last stage finds, and leaves after the counts. */
enum { HAS_MOVED, HAS_SHARED_ROWS, FINDINGS };

/* A contraction's arguments, with matrices and roles in the order of plan/contraction.h. A role has
 * its count and then its axes, and an axis its extent and then its stride in each matrix. */
enum { TARGET, LEFT, RIGHT, DEPTH_OF_A_PART, STRIDE_OF_A_PART, FIRST_ROLE };
enum { BATCH_ROLE, ROWS_ROLE, COLUMNS_ROLE, DEPTH_ROLE };
enum {
  AXES_OF_ROLE = 1,
  WORDS_OF_AN_AXIS = 4,
  WORDS_OF_A_ROLE = AXES_OF_ROLE + 8 * WORDS_OF_AN_AXIS,
  CONTRACTION_WORDS = FIRST_ROLE + 4 * WORDS_OF_A_ROLE
};

#endif
