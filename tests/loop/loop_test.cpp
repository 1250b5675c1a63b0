// The loop form. Its topics are one translation unit, since compiling is most of their cost.
#define AD_NO_INLINE
#include "loop/bodies.hpp"
#include "loop/edges.hpp"
#include "loop/errors.hpp"
#include "loop/for.hpp"
#include "loop/memory.hpp"
#include "loop/reduce.hpp"
