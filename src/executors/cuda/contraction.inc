/* The kernel of a contraction. contractions.c defines its tile, the roles' ranks and the manner of
 * its sums, and orders.h has its arguments. A block takes one tile of the target through one part of
 * the depth, and each element's terms are added in order, with fused multiply-adds.
 *
 * A thread holds the sums of a few rows, 8 apart, and of pairs of columns, 8 apart, which is how the
 * tensor cores share a product. Rows are the side that is contiguous in the target. */
enum {
  WARP_ROWS = TILE_ROWS * WARPS_ACROSS / 8,
  WARP_COLUMNS = TILE_COLUMNS / WARPS_ACROSS,
  OWN_ROWS = WARP_ROWS / 8,
  OWN_COLUMNS = WARP_COLUMNS / 4
};

/* The offset of a role's point in one of the matrices. */
AD_DETAIL_INLINE whole offset_of(const word *role, int rank, int matrix, unsigned point) {
  whole offset = 0;
#pragma unroll
  for (int axis = rank - 1; axis >= 0; axis--) {
    const word *own = role + AXES_OF_ROLE + axis * WORDS_OF_AN_AXIS;
    const unsigned outer = axis > 0 ? point / (unsigned)own[0].n : 0;
    offset += (point - outer * (unsigned)own[0].n) * own[1 + matrix].n;
    point = outer;
  }
  return offset;
}

#define WORDS_OF(role) (a.w + FIRST_ROLE + role##_ROLE * WORDS_OF_A_ROLE)
#define COUNT_OF(role) ((unsigned)WORDS_OF(role)->n)
#define OFFSET_OF(role, matrix, point) offset_of(WORDS_OF(role), role##_RANK, matrix, point)
#define OWN_ROW(i) (threadIdx.x / 32 / WARPS_ACROSS * WARP_ROWS + threadIdx.x % 32 / 4 + 8 * (i))
#define WARP_COLUMN (threadIdx.x / 32 % WARPS_ACROSS * WARP_COLUMNS)
#define OWN_COLUMN(j) (WARP_COLUMN + threadIdx.x % 4 * 2 + (j) / 2 * 8 + (j) % 2)

#ifdef __CUDACC__
#undef KERNEL
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, RESIDENT_BLOCKS)

/* A factor's tile passes through shared memory in stages, in the order that it has in the GPU's
 * memory, and WIDTH numbers at a time. Its places are permuted so that a warp's reads meet different
 * banks. Lines beyond the last repeat it, and terms beyond the last are 0. */
template <int LINES, bool IS_ALONG_DEPTH, int WIDTH>
struct stream {
  enum { SIZE = LINES * STAGE_DEPTH, COPIES = (SIZE / WIDTH + 255) / 256 };
  struct alignas(16) stage {
    double numbers[SIZE];
    __device__ double &at(unsigned line, unsigned term) {
      return numbers[IS_ALONG_DEPTH ? line * STAGE_DEPTH + (term ^ line * STAGE_DEPTH / 16 * 4 % STAGE_DEPTH)
                                    : term * LINES + (line ^ term % 4 * 4)];
    }
  };
  const double *lines[COPIES];

  static __device__ unsigned place_of(int copy) { return (threadIdx.x + 256 * copy) * WIDTH; }
  static __device__ unsigned line_of(int copy) {
    return IS_ALONG_DEPTH ? place_of(copy) / STAGE_DEPTH : place_of(copy) % LINES;
  }
  static __device__ unsigned clamped(unsigned line, unsigned count) {
    return min(line, count - (IS_ALONG_DEPTH ? 1 : WIDTH));
  }

  __device__ __forceinline__ void fetch(stage &into, const word *depth, int matrix, unsigned first,
                                        unsigned end) const {
#pragma unroll
    for (int copy = 0; copy < COPIES; copy++) {
      if (SIZE / WIDTH < 256 && place_of(copy) >= SIZE) break;
      const unsigned term = IS_ALONG_DEPTH ? place_of(copy) % STAGE_DEPTH : place_of(copy) / LINES;
      const unsigned bytes = first + term < end ? 8 * WIDTH : 0;
      const unsigned to = (unsigned)__cvta_generic_to_shared(&into.at(line_of(copy), term));
      const double *from = lines[copy] + offset_of(depth, DEPTH_RANK, matrix, bytes ? first + term : 0);
      if (WIDTH == 2)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
      else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
    }
  }
};

/* Adds four terms to two of a thread's rows and two of its columns. */
AD_DETAIL_INLINE void multiply(double *upper, double *lower, const double *left, double right) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(left[0]), "d"(left[1]), "d"(right));
#else
  double *const sums[] = {upper, lower};
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[half][0]), "+d"(sums[half][1])
        : "d"(left[half]), "d"(right));
#endif
}

AD_DETAIL_INLINE void sum_tile(const arguments &a, const double *left, const double *right,
                               unsigned row, unsigned column, unsigned first, unsigned end,
                               double (&sums)[OWN_ROWS][OWN_COLUMNS]) {
  stream<TILE_ROWS, LEFT_IS_ALONG_DEPTH, LEFT_WIDTH> rows;
  stream<TILE_COLUMNS, RIGHT_IS_ALONG_DEPTH, RIGHT_WIDTH> columns;
  __shared__ decltype(rows)::stage row_stages[STAGES];
  __shared__ decltype(columns)::stage column_stages[STAGES];
#pragma unroll
  for (int k = 0; k < rows.COPIES; k++)
    rows.lines[k] = left + OFFSET_OF(ROWS, LEFT, rows.clamped(row + rows.line_of(k), COUNT_OF(ROWS)));
#pragma unroll
  for (int k = 0; k < columns.COPIES; k++)
    columns.lines[k] =
        right + OFFSET_OF(COLUMNS, RIGHT, columns.clamped(column + columns.line_of(k), COUNT_OF(COLUMNS)));
  const auto fetch = [&](int stage, unsigned from) {
    if (from < end) {
      rows.fetch(row_stages[stage], WORDS_OF(DEPTH), LEFT, from, end);
      columns.fetch(column_stages[stage], WORDS_OF(DEPTH), RIGHT, from, end);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
#pragma unroll
  for (int stage = 0; stage < STAGES - 1; stage++) fetch(stage, first + stage * STAGE_DEPTH);
#pragma unroll 1
  for (int stage = 0; first < end; first += STAGE_DEPTH, stage = stage == STAGES - 1 ? 0 : stage + 1) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    fetch(stage == 0 ? STAGES - 1 : stage - 1, first + (STAGES - 1) * STAGE_DEPTH);
#pragma unroll
    for (int four = 0; four < STAGE_DEPTH; four += 4) {
      const unsigned term = four + threadIdx.x % 4;
      double factors[OWN_ROWS];
#pragma unroll
      for (int i = 0; i < OWN_ROWS; i++) factors[i] = row_stages[stage].at(OWN_ROW(i), term);
#pragma unroll
      for (int j = 0; j < OWN_COLUMNS; j += 2) {
        const double factor = column_stages[stage].at(WARP_COLUMN + threadIdx.x % 32 / 4 + 4 * j, term);
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i += 2) multiply(&sums[i][j], &sums[i + 1][j], &factors[i], factor);
      }
    }
  }
}
#endif

AD_DETAIL_INLINE void put(double *element, double sum) {
  *element = (IS_FRESH ? 0 : *element) + SIGN * sum;
}

AD_DETAIL_INLINE unsigned next_digit(unsigned *task, unsigned base) {
  const unsigned digit = *task % base;
  *task /= base;
  return digit;
}

/* Batches follow each other closely, since they may be interleaved in memory. */
KERNEL(256) run(const arguments a) {
  unsigned task = blockIdx.x;
  const unsigned row = TILE_ROWS * next_digit(&task, (COUNT_OF(ROWS) - 1) / TILE_ROWS + 1);
  const unsigned batch = next_digit(&task, COUNT_OF(BATCH));
  const unsigned column = TILE_COLUMNS * next_digit(&task, (COUNT_OF(COLUMNS) - 1) / TILE_COLUMNS + 1);
  const unsigned first = task * (unsigned)a.w[DEPTH_OF_A_PART].n;
  const unsigned end = COUNT_OF(DEPTH) - first < a.w[DEPTH_OF_A_PART].n
                           ? COUNT_OF(DEPTH)
                           : first + (unsigned)a.w[DEPTH_OF_A_PART].n;
  double *target = (double *)a.w[TARGET].p + OFFSET_OF(BATCH, TARGET, batch) + task * a.w[STRIDE_OF_A_PART].n;
  const double *left = (const double *)a.w[LEFT].p + OFFSET_OF(BATCH, LEFT, batch);
  const double *right = (const double *)a.w[RIGHT].p + OFFSET_OF(BATCH, RIGHT, batch);

  /* A bit for each element that is still to be summed. The tensor cores make zero times infinity NaN,
   * so they leave those sums of a strong product. */
  unsigned undone = ~0u >> (32 - OWN_ROWS * OWN_COLUMNS);
#ifdef __CUDACC__
  double sums[OWN_ROWS][OWN_COLUMNS] = {};
  sum_tile(a, left, right, row, column, first, end, sums);
  undone = 0;
#pragma unroll
  for (int j = 0; j < OWN_COLUMNS; j++) {
    double *line = target + OFFSET_OF(COLUMNS, TARGET, column + OWN_COLUMN(j));
#pragma unroll
    for (int i = 0; i < OWN_ROWS; i++)
      if (IS_STRONG && sums[i][j] != sums[i][j])
        undone |= 1u << (i * OWN_COLUMNS + j);
      else if (row + OWN_ROW(i) < COUNT_OF(ROWS) && column + OWN_COLUMN(j) < COUNT_OF(COLUMNS))
        put(line + OFFSET_OF(ROWS, TARGET, row + OWN_ROW(i)), sums[i][j]);
  }
#endif
  for (int k = 0; undone; k++, undone >>= 1) {
    const unsigned i = row + OWN_ROW(k / OWN_COLUMNS), j = column + OWN_COLUMN(k % OWN_COLUMNS);
    if (!(undone & 1) || i >= COUNT_OF(ROWS) || j >= COUNT_OF(COLUMNS)) continue;
    double sum = 0;
    for (unsigned term = first; term < end && sum == sum; term++) {
      const double x = left[OFFSET_OF(ROWS, LEFT, i) + OFFSET_OF(DEPTH, LEFT, term)];
      const double y = right[OFFSET_OF(COLUMNS, RIGHT, j) + OFFSET_OF(DEPTH, RIGHT, term)];
      sum = IS_STRONG ? strong_fma(x, y, sum) : fma(x, y, sum);
    }
    put(target + OFFSET_OF(ROWS, TARGET, i) + OFFSET_OF(COLUMNS, TARGET, j), sum);
  }
}
