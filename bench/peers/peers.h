/* Other tools, as forms of the benchmark. One that was not found has null entries. */
#ifndef ADFOLD_BENCH_PEERS_H
#define ADFOLD_BENCH_PEERS_H

#include "driver/measure.h"

extern const form adept_form, jax_form, python_form;

/* The peers, and then a null. */
extern const form *const peers[];

/* A form in Python runs in a process of its own, so its entries are only names, and this stands for
 * `measure`. */
outcome script_measure(const form *chosen, const char *name, const char *size, int threads,
                       expected row);

#endif
