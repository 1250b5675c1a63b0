/* The host's routines for matrix products (plan/bilinear.h). The executors that interpret and those
 * that compile share them, and so their bits. They are our own because no BLAS promises the same
 * bits on any number of threads, or that zero times infinity is zero in a derivative. */
#ifndef ADFOLD_EXECUTORS_CPU_MATRICES_MATRICES_H
#define ADFOLD_EXECUTORS_CPU_MATRICES_MATRICES_H

#include "executors/cpu/cpu.h"
#include "plan/contraction.h"

/* Runs a plan whose effects are all contractions. */
ad_status adf_run_contractions(adf_engine *engine, const adf_plan *plan);

/* A sparse product runs over the entries of a CSR matrix. Of its target and its two factors, one is
 * indexed by the row, one by the entry, and one by the entry's column. */
bool adf_is_sparse_product(const adf_plan *plan, int32_t number);

/* For a pass whose effects are all sparse products. */
adf_runner_choice adf_choose_sparse_runner;

#endif
