/* adfold: forward and reverse automatic differentiation of parallel, reduction-heavy code. This
 * header gathers all the others. */
#ifndef ADFOLD_ADFOLD_H
#define ADFOLD_ADFOLD_H

#include <adfold/array.h>
#include <adfold/check.h>
#include <adfold/checkpoint.h>
#include <adfold/control.h>
#include <adfold/debug.h>
#include <adfold/directed.h>
#include <adfold/drivers.h>
#include <adfold/external.h>
#include <adfold/groups.h>
#include <adfold/index.h>
#include <adfold/kernel.h>
#include <adfold/limits.h>
#include <adfold/loop.h>
#include <adfold/many.h>
#include <adfold/openmp.h>
#include <adfold/operations.h>
#include <adfold/plain.h>
#include <adfold/primitive.h>
#include <adfold/profile.h>
#include <adfold/real.h>
#include <adfold/reducers.h>
#include <adfold/scans.h>
#include <adfold/solvers.h>
#include <adfold/sparse.h>
#include <adfold/special_functions.h>
#include <adfold/status.h>
#include <adfold/table.h>
#include <adfold/tape.h>
#include <adfold/traced.h>
#include <adfold/traits.h>
#include <adfold/version.h>

#endif
