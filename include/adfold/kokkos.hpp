// For Kokkos 3.4 or later: traced loops over its policies, its Views as views and as the arrays of
// kernels, and adfold::real in its own loops on host execution spaces.
// Include it before the code that uses the type. See docs/kokkos.md.
#ifndef ADFOLD_KOKKOS_HPP
#define ADFOLD_KOKKOS_HPP

#include <adfold/detail/hide_macros.h>

#include <adfold/adfold.hpp>
#include <adfold/cxx/kokkos_complex.hpp>
#include <adfold/cxx/kokkos_copy.hpp>
#include <adfold/cxx/kokkos_loops.hpp>
#include <adfold/cxx/kokkos_reducers.hpp>
#include <adfold/cxx/kokkos_scalar.hpp>
#include <adfold/cxx/kokkos_teams.hpp>
#include <adfold/cxx/kokkos_transfers.hpp>
#include <adfold/cxx/kokkos_views.hpp>

// Only now may the macros come back.
#include <adfold/detail/restore_macros.h>

#endif
