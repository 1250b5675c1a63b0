/* Moves the records of plan/records.h, each in one piece, and transposes them in registers. The
 * library holds this file as text, and puts it after prelude.h. */

typedef struct {
  vector at[4];
} fields;

#if defined(__clang__) || __GNUC__ >= 12
typedef double duo __attribute__((vector_size(16), aligned(8), may_alias));
typedef double quad __attribute__((vector_size(32), aligned(8), may_alias));

#define PIECE(type, k) (*(type *)&ELEMENT(k, run, stride, a))
#define SHUFFLED(x, y, rule, odd) __builtin_shufflevector(x, y, EACH(rule, odd))

/* Takes the even or the odd lanes of two vectors by turns, which is its own inverse. */
#define ALTERNATE(k, odd) (k - k % 2 + odd + k % 2 * LANES)
/* Takes the even or the odd duos of one vector and then of the other, and the inverse of that. */
#define DEAL(k, odd) (k / 2 * 4 + k % 2 + 2 * odd)
#define MERGE(k, odd) (k / 4 * 2 + k % 2 + k / 2 % 2 * LANES + odd * LANES / 2)

/* The pieces of every other lane from k on, end to end, as many as fill a vector. */
#define TWO_DUOS(k) __builtin_shufflevector(PIECE(duo, k), PIECE(duo, (k + 2)), 0, 1, 2, 3)
#if LANES == 8
#define DUOS(k) __builtin_shufflevector(TWO_DUOS(k), TWO_DUOS((k + 4)), EACH(PLUS, 0))
#define QUADS(k) __builtin_shufflevector(PIECE(quad, k), PIECE(quad, (k + 2)), EACH(PLUS, 0))
#elif LANES == 4
#define DUOS TWO_DUOS
#define QUADS(k) PIECE(quad, k)
#else
#define DUOS(k) PIECE(duo, k)
#endif

#define JOIN_PIECE(type, k, ...)                                                                 \
  PIECE(type, k) = effect == ADD ? (type)(PIECE(type, k) + __builtin_shufflevector(__VA_ARGS__)) \
                                 : (type)__builtin_shufflevector(__VA_ARGS__)

INLINE fields gather_2(double *run, int64_t stride, const places *a) {
  const vector even = DUOS(0), odd = DUOS(1);
  return (fields){{SHUFFLED(even, odd, ALTERNATE, 0), SHUFFLED(even, odd, ALTERNATE, 1)}};
}

#define JOIN_DUO(k, x) JOIN_PIECE(duo, k, x[k % 2], x[k % 2], k - k % 2, k - k % 2 + 1)

INLINE void scatter_2(int effect, double *run, int64_t stride, const places *a, vector x,
                      vector y) {
  const vector duos[] = {SHUFFLED(x, y, ALTERNATE, 0), SHUFFLED(x, y, ALTERNATE, 1)};
  EACH(JOIN_DUO, duos);
}

#if LANES > 2
INLINE fields gather_4(double *run, int64_t stride, const places *a) {
  const vector even[] = {QUADS(0), QUADS(LANES / 2)}, odd[] = {QUADS(1), QUADS((LANES / 2 + 1))};
  const vector x[] = {SHUFFLED(even[0], odd[0], ALTERNATE, 0),
                      SHUFFLED(even[1], odd[1], ALTERNATE, 0)};
  const vector y[] = {SHUFFLED(even[0], odd[0], ALTERNATE, 1),
                      SHUFFLED(even[1], odd[1], ALTERNATE, 1)};
  return (fields){{SHUFFLED(x[0], x[1], DEAL, 0), SHUFFLED(y[0], y[1], DEAL, 0),
                   SHUFFLED(x[0], x[1], DEAL, 1), SHUFFLED(y[0], y[1], DEAL, 1)}};
}

#define QUAD_OF(k, x) x[k / (LANES / 2)][k % 2]
#define JOIN_QUAD_AT(k, x, at) JOIN_PIECE(quad, k, x, x, at, at + 1, at + 2, at + 3)
#define JOIN_QUAD(k, x) JOIN_QUAD_AT(k, QUAD_OF(k, x), k % (LANES / 2) / 2 * 4)

INLINE void scatter_4(int effect, double *run, int64_t stride, const places *a, vector f0,
                      vector f1, vector f2, vector f3) {
  const vector x[] = {SHUFFLED(f0, f2, MERGE, 0), SHUFFLED(f0, f2, MERGE, 1)};
  const vector y[] = {SHUFFLED(f1, f3, MERGE, 0), SHUFFLED(f1, f3, MERGE, 1)};
  const vector quads[2][2] = {
      {SHUFFLED(x[0], y[0], ALTERNATE, 0), SHUFFLED(x[0], y[0], ALTERNATE, 1)},
      {SHUFFLED(x[1], y[1], ALTERNATE, 0), SHUFFLED(x[1], y[1], ALTERNATE, 1)}};
  EACH(JOIN_QUAD, quads);
}
#endif

#else
/* An older gcc cannot join or split vectors. */
#define FIELD_AT(k) GATHER(run + k, stride, a)

INLINE fields gather_2(double *run, int64_t stride, const places *a) {
  return (fields){{FIELD_AT(0), FIELD_AT(1)}};
}

INLINE fields gather_4(double *run, int64_t stride, const places *a) {
  return (fields){{FIELD_AT(0), FIELD_AT(1), FIELD_AT(2), FIELD_AT(3)}};
}

INLINE void scatter_2(int effect, double *run, int64_t stride, const places *a, vector x,
                      vector y) {
  SCATTER(effect, run, stride, a, x);
  SCATTER(effect, run + 1, stride, a, y);
}

INLINE void scatter_4(int effect, double *run, int64_t stride, const places *a, vector f0,
                      vector f1, vector f2, vector f3) {
  scatter_2(effect, run, stride, a, f0, f1);
  scatter_2(effect, run + 2, stride, a, f2, f3);
}
#endif
