/* The GPU kernels that are the same for every plan. A macro picks one. Each is described where it
 * is called. */

#ifdef FINISH_TOTALS
KERNEL(1024) run(const arguments a) {
  const whole blocks = a.w[1].n, manner = a.w[4 + 2 * blockIdx.x].n / 2;
  const bool is_max = a.w[4 + 2 * blockIdx.x].n % 2;
  const total *parts = (const total *)a.w[0].p + blockIdx.x * blocks;
  total t = no_total(is_max);
  for (whole k = threadIdx.x; k < blocks; k += blockDim.x) join(&t, parts[k], is_max);
  t = join_block(t, is_max, 0);
  if (threadIdx.x != 0) return;
  double *into = (double *)a.w[5 + 2 * blockIdx.x].p;
  if (manner == TO_RESULT) *(total *)into = t;
  if (manner == TO_KEPT) into[0] = t.value, into[1] = (double)t.position, into[2] = (double)t.count;
  if (manner == TO_KEPT) *(double *)a.w[2].p = t.value;
  if (manner == JOIN_ELEMENT) *into = is_max ? raised(*into, t.value) : *into + t.value;
  if (manner == SET_ELEMENT) *into = t.value;
}
#endif

#ifdef FINISH_EXACT
KERNEL(256) run(const arguments a) {
  double *target = (double *)a.w[0].p;
  const whole size = a.w[1].n, copies = a.w[2].n, limb_count = a.w[3].n;
  const int limb_bits = (int)a.w[4].n;
  const whole *limbs = (const whole *)a.w[5].p;
  for (whole element = THREAD; element < size; element += THREADS) {
    if (limb_count == 1) {
      const bits key = (bits)limbs[element];
      if (key) target[element] = raised(target[element], double_of(key >> 63 ? key << 1 >> 1 : ~key));
      continue;
    }
    const int exponent = ((const int *)a.w[6].p)[element];
    double sum = 0;
    for (whole k = limb_count - 1; k >= 0; k--) {
      whole limb = 0;
      for (whole copy = 0; copy < copies; copy++) limb += limbs[(copy * size + element) * limb_count + k];
      if (exponent != NOT_FINITE)
        sum = (double)limb + sum / (double)((whole)1 << limb_bits);
      else if (limb != 0)
        sum += k == 0 ? HUGE_VAL : -HUGE_VAL;
    }
    if (sum != 0) target[element] += ldexp(sum, exponent - BIAS - limb_bits);
  }
}
#endif

#ifdef MAKE_LIST
KERNEL(256) run(const arguments a) {
  const whole stage = a.w[0].n, tasks = a.w[1].n, rows = a.w[2].n, longest = a.w[3].n, chunk = a.w[4].n;
  const double *keys = (const double *)a.w[5].p;
  int *counts = (int *)a.w[6].p, *chunks = (int *)a.w[7].p, *starts = (int *)a.w[8].p;
  int *order = (int *)a.w[9].p;
  for (whole task = THREAD; task < tasks; task += THREADS) {
    if ((stage == COUNT || stage == FILL) && keys[task] < 0) continue;
    if (stage == COUNT) {
      int *count = &counts[(whole)keys[task]];
      if (*count <= longest) atomicAdd(count, 1);
    } else if (stage == MEASURE || stage == START) {
      int sum = stage == START ? chunks[task] : 0;
      bool too_long = 0;
      for (whole row = task * chunk; row < task * chunk + chunk && row <= rows; row++) {
        if (stage == START) starts[row] = sum;
        too_long |= counts[row] > longest;
        sum += too_long ? 0 : counts[row];
      }
      chunks[task] = too_long ? -1 : sum;
    } else if (stage == FILL) {
      const whole row = (whole)keys[task];
      order[starts[row + 1] - atomicAdd(&counts[row], -1)] = (int)task;
    } else {
      bool moved = 0;
      for (int k = starts[task]; k < starts[task + 1]; k++) {
        const int point = order[k];
        int place = k;
        for (; place > starts[task] && order[place - 1] > point; place--) order[place] = order[place - 1];
        order[place] = point;
      }
      for (int k = starts[task]; k < starts[task + 1]; k++) moved |= order[k] != k;
      int *findings = counts + rows;
      if (moved && !findings[HAS_MOVED]) atomicMax(&findings[HAS_MOVED], 1);
      if (starts[task + 1] - starts[task] > 1 && !findings[HAS_SHARED_ROWS])
        atomicMax(&findings[HAS_SHARED_ROWS], 1);
    }
  }
}
#endif

#ifdef DIGEST
KERNEL(256) run(const arguments a) {
  bits sum = 0;
  for (whole k = THREAD; k < a.w[1].n; k += THREADS) {
    bits mixed = ((const bits *)a.w[0].p)[k] + (bits)(k + 1) * 0x9E3779B97F4A7C15ULL;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ULL;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL;
    sum += mixed ^ mixed >> 31;
  }
  atomicAdd((bits *)a.w[2].p + threadIdx.x, sum);
}
#endif
