/* The vector code that compiled kernels are written in. The library holds this file as text, and
 * puts it after call.h, cpu/vectors.h, the intrinsics, and the definitions of LANES and EACH.
 *
 * EACH(f, ...) is f(0, ...), f(1, ...) and so on, for every lane. A function that takes a `count`
 * touches the memory of that many lanes alone. */

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "fast math would change the results"
#endif

#define INLINE AD_DETAIL_INLINE
#define APART static __attribute__((noinline, unused))
/* A compiler gives the registers to the loop that it takes to run most. */
#define LIKELY(condition) __builtin_expect(condition, 1)
/* Has the compiler forget what it knows of a pointer or an integer. */
#define CONCEAL(variable) __asm__("" : "+r"(variable))
/* The same, at a place among other such statements that the compiler must keep. */
#define PIN(variable) __asm__ volatile("" : "+r"(variable))
#define FIELD(type, records, offset) (*(const type *)(call->records + (offset)))

/* gcc otherwise spends half its time on allocating a long function's registers loop by loop. Before
 * version 12 this attribute would undo the options of the command line. */
#if __GNUC__ >= 12 && !defined(__clang__)
#define LONG_FUNCTION __attribute__((optimize("ira-region=one")))
#else
#define LONG_FUNCTION
#endif

/* The points that a stage takes before the next one does. */
enum { STAGED = 64 };

/* A computed address for each lane. */
typedef struct {
  int64_t at[LANES];
} places;

/* SLEEF returns this through memory, with aligned stores. */
typedef struct __attribute__((aligned(8 * LANES))) {
  vector sine, cosine;
} circle;

static const places nowhere;

/* A masked load that takes no lane of a constant does not map the constants' page, and until
 * something does, each such load costs hundreds of cycles. */
INLINE void map_constants(void) { (void)*(const volatile int64_t *)nowhere.at; }

#define PLUS(k, first) (k + first)

INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE int64_t wrapped(int64_t counter, int64_t period) {
  if (counter >= period) counter -= period;
  return counter < period ? counter : counter % period;
}

/* A `test` holds a comparison's outcome in each lane. AVX-512 has registers for those. From plain
 * vector code gcc moves them into vectors and back, and selects with three instructions for one. */
#if LANES == 8 && !defined(__clang__)
typedef unsigned char test;
#define ALWAYS ((test)0xff)
#define COMPARE(x, relation, predicate, y) __builtin_ia32_cmppd512_mask(x, y, predicate, ALWAYS, 4)

INLINE test unordered(vector x, vector y) { return COMPARE(x, , 3, y); }
INLINE test and_ordered(test t, vector x, vector y) {
  return __builtin_ia32_cmppd512_mask(x, y, 7, t, 4);
}
INLINE test first_tests(int count) { return (test)((1 << count) - 1); }
INLINE bool some(test t) { return t != 0; }
INLINE vector either(test t, vector x, vector y) {
  return __builtin_ia32_blendmpd_512_mask(y, x, t);
}
INLINE vector only(test t, vector x) { return __builtin_ia32_movapd512_mask(x, (vector){0}, t); }

INLINE mask mask_of(test t) {
  return __builtin_constant_p(t) && t == ALWAYS ? ~(mask){0} : (mask)__builtin_ia32_cvtmask2q512(t);
}
#else
typedef mask test;
#define ALWAYS (~(mask){0})
#define COMPARE(x, relation, predicate, y) ((mask)(x relation y))
#define first_tests first_lanes
#define some any
#define either pick

INLINE vector only(test t, vector x) { return (vector)((mask)x & t); }
INLINE mask mask_of(test t) { return t; }

INLINE test unordered(vector x, vector y) {
#if LANES == 4
  return (mask)__builtin_ia32_cmppd256(x, y, 3);
#else
  return is_nan(x) | is_nan(y);
#endif
}

INLINE test and_ordered(test t, vector x, vector y) { return t & ~unordered(x, y); }
#endif

INLINE test is_less(vector x, vector y) { return COMPARE(x, <, 17, y); }
INLINE test is_less_equal(vector x, vector y) { return COMPARE(x, <=, 18, y); }
INLINE test is_greater(vector x, vector y) { return is_less(y, x); }
INLINE test is_greater_equal(vector x, vector y) { return is_less_equal(y, x); }
INLINE test is_equal(vector x, vector y) { return COMPARE(x, ==, 0, y); }
INLINE test is_not_equal(vector x, vector y) { return COMPARE(x, !=, 4, y); }
INLINE test is_true(vector x) { return is_not_equal(x, (vector){0}); }
INLINE test fails(test t) { return (test)~t; }
INLINE vector truth(test t) { return only(t, splat(1.0)); }

/* The commonest intrinsics with conditions, which a compiler makes longer code of, and more slowly,
 * from a loop over the lanes. They only select, so they have the bits of the scalar definitions. */

/* y where it is beyond x or is NaN, and else x. The bounds serve for a y that is not NaN. */
#if LANES == 8 && !defined(__clang__)
#define RAISED(x, y) __builtin_ia32_maxpd512_mask(y, x, y, is_equal(y, y), 4)
#define LOWERED(x, y) __builtin_ia32_minpd512_mask(y, x, y, is_equal(y, y), 4)
#define BOUND_max(x, y) __builtin_ia32_maxpd512_mask(y, x, y, ALWAYS, 4)
#define BOUND_min(x, y) __builtin_ia32_minpd512_mask(y, x, y, ALWAYS, 4)
#elif LANES == 4
#define RAISED(x, y) __builtin_ia32_blendvpd256(BOUND_max(x, y), y, (vector)is_nan(y))
#define LOWERED(x, y) __builtin_ia32_blendvpd256(BOUND_min(x, y), y, (vector)is_nan(y))
#define BOUND_max(x, y) __builtin_ia32_maxpd256(y, x)
#define BOUND_min(x, y) __builtin_ia32_minpd256(y, x)
#else
#define BOUND_max(x, y) pick(is_less(x, y), y, x)
#define BOUND_min(x, y) pick(is_less(y, x), y, x)
#define RAISED(x, y) pick(is_nan(y) | is_less(x, y), y, x)
#define LOWERED(x, y) pick(is_nan(y) | is_less(y, x), y, x)
#endif

INLINE vector all_max(vector x, vector y) { return RAISED(x, y); }
INLINE vector all_min(vector x, vector y) { return LOWERED(x, y); }
INLINE vector all_abs(vector x) { return (vector)((mask)x & INT64_MAX); }

INLINE vector all_max_share(vector x, vector y) {
#if LANES == 8 && !defined(__clang__)
  /* This minimum turns a NaN into infinity, which only a NaN in x is not at or below. */
  const vector rival = __builtin_ia32_minpd512_mask(y, splat(HUGE_VAL), y, ALWAYS, 4);
  return either(COMPARE(x, , 22, rival), splat(1.0), only(is_equal(x, y), splat(0.5)));
#else
  const test wins = is_less(y, x) | unordered(x, x);
  return (vector)((mask)truth(wins) | (mask)only(is_equal(x, y), splat(0.5)));
#endif
}

#if LANES == 8 && !defined(__clang__)
/* One instruction looks up a result by the class of x. The table's hexadecimal digits are for a
 * positive x, a negative one, the two infinities, 1, 0 and the two kinds of NaN. They stand for
 * x itself (1), 0 (8), -1 (9), 1 (A) and a half (B). */
#define BY_CLASS(x, table) \
  __builtin_ia32_fixupimmpd512_mask(x, x, (builtin_mask){0} + table, 0, (char)ALWAYS, 4)

INLINE vector all_sign(vector x) { return BY_CLASS(x, 0xA9A9A111); }

/* NaN for a NaN or for equal infinities, and else the share. */
INLINE vector speculated_share(vector x, vector y) { return BY_CLASS(x - y, 0xA8A8AB11); }
#else
INLINE vector all_sign(vector x) {
  const vector one = (vector)(((mask)x & INT64_MIN) | (mask)splat(1.0));
  return either(is_less((vector){0}, all_abs(x)), one, x);
}

#define speculated_share all_max_share
#endif

/* Its scalar definition only avoids the trap of a division by zero, which a kernel has masked. */
INLINE vector all_quotient(vector x, vector y) { return x / y; }

/* What `divided` decides, once for a whole loop. A compiler would repeat the tests in each round.
 */
typedef struct {
  double number; /* the divisor, or its reciprocal if that is exact */
  int is_reciprocal;
} divisor;

INLINE divisor divisor_of(double y) {
  divisor d = {exact_reciprocal(y) != 0 ? exact_reciprocal(y) : y, exact_reciprocal(y) != 0};
  CONCEAL(d.is_reciprocal);
  return d;
}

INLINE vector divided_by(vector x, divisor d) {
  if (LIKELY(d.is_reciprocal)) return x * d.number;
  __asm__ volatile(""); /* or the compiler may compute both */
  return x / d.number;
}

/* The last `by` lanes of one vector, and then the first of the next. */
#ifdef __clang__
#define SLIDE(x, y, by) __builtin_shufflevector(x, y, EACH(PLUS, LANES - by))
#else
#define SLIDE(x, y, by) __builtin_shuffle(x, y, (mask){EACH(PLUS, LANES - by)})
#endif

/* Loads. */

#define LANE(k, x) x[k]
#define ELEMENT(k, run, stride, a) (run)[k * stride + (a)->at[k]]
#define GATHER(run, stride, a) ((vector){EACH(ELEMENT, run, stride, a)})
#define GATHER_PLACES(run, stride, a) ((places){{EACH(ELEMENT, run, stride, a)}})

INLINE places places_of(vector x) {
  mask whole = to_integers(x);
  return (places){{EACH(LANE, whole)}};
}

#define DEFINE_GATHER(type)                                                                 \
  APART vector gather_##type(const type *run, int64_t stride, const places *a, int count) { \
    if (count == LANES) return GATHER(run, stride, a);                                      \
    vector x = {0};                                                                         \
    for (int k = 0; k < count; k++) x[k] = (double)ELEMENT(k, run, stride, a);              \
    return x;                                                                               \
  }
DEFINE_GATHER(double)
DEFINE_GATHER(int32_t)
DEFINE_GATHER(int64_t)

INLINE vector load(const double *run, int count) {
  return count == LANES ? vector_at(run) : load_first(run, count);
}

/* Consecutive integers, as doubles. */
typedef int32_t int32_t_run __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int64_t int64_t_run __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
#define CONVERT(type, run) __builtin_convertvector(*(const type##_run *)run, vector)

#define PREFETCH(run) __builtin_prefetch((const char *)(run) + 2048)

/* The rows ahead have other lengths, so this covers a short row's padding too. */
INLINE void prefetch_row(const void *row, int64_t bytes) {
  for (int64_t k = 0; k < bytes; k += 64) PREFETCH((const char *)row + k);
}

/* Stores. */

#define JOIN(k, effect, run, stride, a, x) \
  ELEMENT(k, run, stride, a) = join(effect, ELEMENT(k, run, stride, a), x[k])
#define SCATTER(effect, run, stride, a, x) (EACH(JOIN, effect, run, stride, a, x))

APART void scatter(int effect, double *run, int64_t stride, const places *a, vector x, test live) {
  if (effect == ADD && !some(fails(live))) {
    SCATTER(ADD, run, stride, a, x);
    return;
  }
  const mask lanes = mask_of(live);
  for (int k = 0; k < LANES; k++)
    if (lanes[k]) JOIN(k, effect, run, stride, a, x);
}

/* A large array is written past the cache, in pairs, since malloc aligns no further. */
INLINE bool streams_to(const double *run, bool is_large) {
#ifdef __SSE2__
  return ((uintptr_t)run & (is_large ? 15 : UINTPTR_MAX)) == 0;
#else
  return false;
#endif
}

INLINE void stream(double *run, vector x, bool is_large) {
#ifdef __SSE2__
  typedef double pair __attribute__((vector_size(16), may_alias));
  if (streams_to(run, is_large)) {
#pragma GCC unroll 4
    for (int k = 0; k < LANES; k += 2)
#ifdef __clang__
      __builtin_nontemporal_store((pair){x[k], x[k + 1]}, (pair *)(run + k));
#else
      __builtin_ia32_movntpd(run + k, (pair){x[k], x[k + 1]});
#endif
    return;
  }
#endif
  put_vector(run, x);
}

/* The elements of a swept buffer from `next` to `end` stand for zeros, but have not been set. */
typedef struct {
  double *next, *end;
  bool streams;
} sweep;

INLINE sweep sweep_of(double *const unset[2], bool is_large) {
  return (sweep){unset[0], unset[1], is_large && unset[0] < unset[1]};
}

/* These loops must not become calls, around which no vector would stay in its register. */
INLINE void zero_up_to(sweep *s, const double *end, bool streams) {
  for (; end - s->next >= LANES; s->next += LANES) {
    stream(s->next, splat(0), streams);
    __asm__ volatile("");
  }
  for (; s->next < end; s->next++) *(volatile double *)s->next = 0;
}

/* Makes so many elements ready to be added to. */
INLINE void settle(sweep *s, const double *run, int count) {
  if (run < s->end) zero_up_to(s, run + count < s->end ? run + count : s->end, false);
}

/* True if a whole vector has not been set, which the caller must then do. Else it is settled. */
INLINE bool claim(sweep *s, double *run) {
  if (run >= s->end) return false;
  if (__builtin_expect(run != s->next || s->end - run < LANES, 0)) {
    const bool is_unset = run > s->next && s->end - run >= LANES;
    zero_up_to(s,
               is_unset               ? run
               : s->end - run < LANES ? s->end
                                      : run + LANES,
               is_unset && s->streams);
    if (!is_unset) return false;
  }
  s->next = run + LANES;
  return true;
}

/* Maxima. Each lane keeps its largest value, that value's ties and first position, and its first
 * NaN. The library joins the lanes, by the rule of plan/totals.h. */

typedef struct {
  vector top, count, position, nan_position;
} peak;

#define NO_PEAK ((peak){splat(-HUGE_VAL), {0}, splat(HUGE_VAL), splat(HUGE_VAL)})

INLINE void challenge(peak *p, vector x, test live, int64_t first, int64_t weight) {
  if (!some(fails(is_less(x, p->top)) & live)) return;
  vector position = (double)first + ramp() * (double)weight;
  test wins = is_less(p->top, x) & live, ties = is_equal(x, p->top) & live;
  test leads = wins | (ties & is_less(position, p->position));
  p->top = either(leads, x, p->top); /* of two zeros, the first gives the sign */
  p->count = either(wins, splat(1.0), p->count + truth(ties));
  p->position = either(leads, position, p->position);
  test nans = unordered(x, x) & live;
  if (__builtin_expect(some(nans), 0))
    p->nan_position = either(nans & is_less(position, p->nan_position), position, p->nan_position);
}

APART void report_peak(const adf_jit_call *call, int instruction, peak p) {
  for (int k = 0; k < LANES; k++) {
    if (p.count[k] > 0)
      call->report(call->worker, instruction, p.top[k], (int64_t)p.position[k],
                   (int64_t)p.count[k]);
    if (p.nan_position[k] < HUGE_VAL)
      call->report(call->worker, instruction, AD_DETAIL_NAN, (int64_t)p.nan_position[k], 1);
  }
}

/* Calls. */

#define VECTOR_FUNCTION(number, result, ...) \
  ((result(*)(__VA_ARGS__))call->vector_functions[number])

INLINE bool is_finite(vector z) { return !some(unordered(z * 0, z * 0)); }

APART vector call_primitive(const adf_jit_call *call, int64_t offset, int operand_count,
                            const vector *operands, int count) {
  vector z = {0};
  for (int k = 0; k < count; k++) {
    double x[MOST_OPERANDS];
    for (int n = 0; n < operand_count; n++) x[n] = operands[n][k];
    z[k] = call->call_primitive((const void *)(call->instructions + offset), x);
  }
  return z;
}
