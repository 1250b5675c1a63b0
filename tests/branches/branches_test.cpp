// Comparisons as decisions. The parts share one translation unit, which is quicker to build.
#include "branches/reports.hpp"
#include "branches/ties.hpp"
#include "branches/winners.hpp"
