// Second derivatives and sparse matrices. They are one translation unit, since compiling is most of
// their cost.
#define AD_NO_INLINE
#include "second/blocks.hpp"
#include "second/company.hpp"
#include "second/edges.hpp"
#include "second/intrinsics.hpp"
#include "second/kernels.hpp"
#include "second/many.hpp"
#include "second/pairs.hpp"
#include "second/refusals.hpp"
#include "second/sparse.hpp"
#include "second/traced.hpp"
