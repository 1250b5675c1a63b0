// All that a kernel can say, against plain loops in the scalar form, in every mode. Its topics are
// one translation unit, since compiling is most of their cost.
#include "kernel/models/arrays.hpp"
#include "kernel/models/folds.hpp"
#include "kernel/models/ragged.hpp"
#include "kernel/models/reads.hpp"
#include "kernel/models/recurrences.hpp"
#include "kernel/models/simulations.hpp"
#include "kernel/models/stores.hpp"
