/* Makes a kernel's source valid C. It includes no header, which would double the time to compile. */
#define KERNEL(threads) static void
#define OUT_OF_LINE static
#define READ_IN_PLACE(element) (element)
#define AD_DETAIL_INLINE static inline
#define AD_DETAIL_FUNCTION static inline
#define bool _Bool
#define HUGE_VAL __builtin_huge_val()
#define DBL_MIN __DBL_MIN__
#define DBL_MAX __DBL_MAX__
#define isless __builtin_isless
#define islessequal __builtin_islessequal
#define isgreater __builtin_isgreater
#define isgreaterequal __builtin_isgreaterequal

typedef double unary(double), binary(double, double);
unary acos, acosh, asin, asinh, atan, atanh, cbrt, ceil, cos, cosh, erf, erfc, exp, exp2, expm1,
    fabs, floor, lgamma, log, log10, log1p, log2, logb, nearbyint, rint, round, sin, sinh, sqrt, tan,
    tanh, tgamma, trunc;
binary atan2, copysign, fdim, fmod, hypot, nextafter, pow, remainder;
double fma(double, double, double), frexp(double, int *), ldexp(double, int);
void sincos(double, double *, double *);

static struct {
  unsigned x;
} gridDim, blockIdx, blockDim, threadIdx;

/* Threads run one after the other, each up to its next barrier. */
static void barrier(void);
#define BARRIER barrier()
#define SHARED static
#define atomicAdd(place, term) __atomic_fetch_add(place, term, __ATOMIC_RELAXED)
#define atomicMax(place, term) (*(place) = *(place) < (term) ? (term) : *(place))

/* The source reads each address as a.w[k].p, which this makes the host's. Any other faults. */
#define ON_HOST(word) ((void *)((word).n ^ 0x5555LL << 48))
