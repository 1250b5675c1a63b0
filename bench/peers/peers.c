/* The list of peers. */
#include "peers.h"

#ifndef BENCH_ADEPT
const form adept_form = {.name = "adept"};
#endif

const form *const peers[] = {&adept_form, &jax_form, &python_form, NULL};
