// Traced loops. The topics are one translation unit, since compiling is most of their cost.
#define AD_NO_INLINE
#include "traced/bodies.hpp"
#include "traced/failures.hpp"
#include "traced/nested.hpp"
#include "traced/random.hpp"
#include "traced/reductions.hpp"
#include "traced/rows.hpp"
#include "traced/untraced.hpp"
#include "traced/views.hpp"
