// One translation unit, since GoogleTest's headers cost more to compile than these tests.
#include "solvers/company.hpp"
#include "solvers/failures.hpp"
#include "solvers/implicit.hpp"
#include "solvers/linear.hpp"
#include "solvers/scaling.hpp"
