/* What the host can order of the kernels in utilities.inc, whose source holds this file's text. */
#ifndef ADFOLD_EXECUTORS_CUDA_ORDERS_H
#define ADFOLD_EXECUTORS_CUDA_ORDERS_H

/* Where FINISH_TOTALS puts a tally. */
typedef enum { TO_RESULT, TO_KEPT, JOIN_ELEMENT, SET_ELEMENT } adf_gpu_manner;

/* The stages of MAKE_LIST, in order. */
typedef enum { COUNT, MEASURE, START, FILL, SORT } adf_gpu_stage;

#endif
