// The traits in device code, with no other header. It only has to compile.
#include <adfold/traits.h>

static_assert(AD_MAX_IDENTITY < AD_LOWEST && AD_MIN_IDENTITY > AD_HIGHEST, "infinities");
static_assert(1 + AD_EPSILON > 1 && 1 + AD_EPSILON / 2 == 1, "epsilon");

__constant__ double identities[] = {AD_SUM_IDENTITY, AD_PROD_IDENTITY,      AD_MAX_IDENTITY,
                                    AD_MIN_IDENTITY, AD_LOGSUMEXP_IDENTITY, AD_NORM2_IDENTITY};
__device__ double missing = AD_NAN;

__global__ void write_traits(double *out) {
  const double traits[] = {AD_NAN,     AD_INFINITY, AD_NEGATIVE_INFINITY, AD_EPSILON,
                           AD_HIGHEST, AD_LOWEST,   AD_SMALLEST,          missing};
  out[threadIdx.x] = threadIdx.x < 8 ? traits[threadIdx.x] : identities[threadIdx.x % 6];
}
