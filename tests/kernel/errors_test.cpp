// Kernels beyond their arithmetic. Its topics are one translation unit, since compiling is most of
// their cost.
#include "kernel/errors/bad_input.hpp"
#include "kernel/errors/company.hpp"
#include "kernel/errors/memory.hpp"
