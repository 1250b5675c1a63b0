// The traits in device code, with no other header. It only has to compile.
#include <adfold/traits.h>

static_assert(AD_IDENTITY_MAX < AD_LOWEST && AD_IDENTITY_MIN > AD_HIGHEST, "infinities");
static_assert(1 + AD_EPSILON > 1 && 1 + AD_EPSILON / 2 == 1, "epsilon");

__constant__ double identities[] = {AD_IDENTITY_SUM, AD_IDENTITY_PROD,      AD_IDENTITY_MAX,
                                    AD_IDENTITY_MIN, AD_IDENTITY_LOGSUMEXP, AD_IDENTITY_NORM2};
__device__ double missing = AD_NAN;

__global__ void write_traits(double *out) {
  const double traits[] = {AD_NAN,     AD_INFINITY, AD_NEGATIVE_INFINITY, AD_EPSILON,
                           AD_HIGHEST, AD_LOWEST,   AD_SMALLEST,          missing};
  out[threadIdx.x] = threadIdx.x < 8 ? traits[threadIdx.x] : identities[threadIdx.x % 6];
}
