// adfold for C++17: a scalar with operators, an owning tape, and lambdas as the bodies of loops.
// It is a thin layer over the C library, all of which it includes. See docs/cxx.md.
#ifndef ADFOLD_ADFOLD_HPP
#define ADFOLD_ADFOLD_HPP

#include <adfold/adfold.h>
#include <adfold/detail/hide_macros.h>

#include <adfold/cxx/checkpoint.hpp>
#include <adfold/cxx/complex.hpp>
#include <adfold/cxx/eigen.hpp>
#include <adfold/cxx/hessian.hpp>
#include <adfold/cxx/kernel.hpp>
#include <adfold/cxx/loop.hpp>
#include <adfold/cxx/math.hpp>
#include <adfold/cxx/real.hpp>
#include <adfold/cxx/solvers.hpp>
#include <adfold/cxx/special_functions.hpp>
#include <adfold/cxx/tape.hpp>
#include <adfold/cxx/view.hpp>

// Only now may the macros come back.
#include <adfold/detail/restore_macros.h>

#endif
