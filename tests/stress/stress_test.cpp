// The suites share one translation unit, which is much quicker to compile.
#include "stress/compilers.hpp"
#include "stress/conditions.hpp"
#include "stress/forks.hpp"
#include "stress/limits.hpp"
#include "stress/long_runs.hpp"
#include "stress/shapes.hpp"
#include "stress/shortage.hpp"
