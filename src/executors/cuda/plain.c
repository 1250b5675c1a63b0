/* Reduces a plain array on the GPU. One on the host goes there a slice at a time, so that it need
 * not fit. Each thread tallies every so-manyth element, by the rules of executors/plain.c, and the
 * host joins them. */
#include "executors/cuda/script.h"
#include "tape/base/threads.h"

enum { SLICE = 1 << 23, MOST_THREADS = 1 << 16, ELEMENTS_OF_A_THREAD = 128 };

static const char kernel[] =
    "typedef @ element;\n"
    "typedef struct { __int128 integer; double real; whole index; } tally;\n"
    "const whole thread = THREAD, threads = a.w[0].n;\n"
    "if (thread >= threads) return;\n"
    "const __int128 too_large = ((__int128)1 << 63) + 1;\n"
    "tally t = {@, 0};\n"
    "#pragma unroll 4\n"
    "for (whole k = thread; k < a.w[1].n; k += threads) {\n"
    "  const element x = ((const element *)a.w[2].p)[k];\n"
    "  const whole index = a.w[3].n + k;\n"
    "  @\n"
    "}\n"
    "((tally *)a.w[4].p)[thread] = t;\n";

typedef struct {
  const char *start, *step;
} rule;

static const rule for_integers[] = {
    [ADF_PLAIN_SUM] = {"0, 0", "t.integer += x;"},
    [ADF_PLAIN_PRODUCT] = {"1, 0",
                           "t.integer *= x;\n"
                           "if (t.integer > too_large || t.integer < -too_large)\n"
                           "  t.integer = too_large;"},
    [ADF_PLAIN_MIN] = {"too_large, 0", "if (x < t.integer) t.integer = x, t.index = index;"},
    [ADF_PLAIN_MAX] = {"-too_large, 0", "if (x > t.integer) t.integer = x, t.index = index;"}};

static const rule for_doubles[] = {
    [ADF_PLAIN_SUM] = {"0, -0.0", "t.real += x;"},
    [ADF_PLAIN_PRODUCT] = {"0, 1",
                           "int own = 0, carried = 0;\n"
                           "t.real = frexp(t.real * frexp(x, &own), &carried);\n"
                           "t.integer += own + carried;"},
    [ADF_PLAIN_MIN] = {"0, HUGE_VAL",
                       "adf_total max = {-t.real, t.index, k > thread};\n"
                       "adf_join_max(&max, -x, index, 1);\n"
                       "t.real = -max.value, t.index = max.position;"},
    [ADF_PLAIN_MAX] = {"0, -HUGE_VAL",
                       "adf_total max = {t.real, t.index, k > thread};\n"
                       "adf_join_max(&max, x, index, 1);\n"
                       "t.real = max.value, t.index = max.position;"}};

typedef struct {
  const adf_plain *plain;
  int64_t slice;
  void *staged, *results; /* on the GPU */
  adf_tally *tallies;
} job;

static int64_t threads_for(int64_t count) {
  return adf_lesser(adf_pieces(count, ELEMENTS_OF_A_THREAD), MOST_THREADS);
}

static ad_status queue(adf_engine *engine, const job *j, int64_t begin, int64_t count) {
  rule r = (j->plain->type == ADF_FLOAT64 ? for_doubles : for_integers)[j->plain->code];
  adf_script script = adf_script_begin(engine, NULL);
  ADF_SAY(&script, kernel, adf_gpu_type_text(j->plain->type), adf_text(r.start), adf_text(r.step));
  adf_gpu_word words[] = {{.n = threads_for(count)},
                          {.n = count},
                          {.p = j->staged ? j->staged : j->plain->x},
                          {.n = begin},
                          {.p = j->results}};
  for (size_t k = 0; k < sizeof words / sizeof *words; k++) adf_argument(&script, words[k]);
  return adf_script_run(&script, &(int64_t){adf_pieces(threads_for(count), ADF_GPU_BLOCK)}, 0);
}

static ad_status tally_slice(adf_engine *engine, const job *j, int64_t begin, adf_tally *tally) {
  int64_t count = adf_lesser(j->plain->count - begin, j->slice), threads = threads_for(count);
  size_t size = adf_type_size(j->plain->type);
  ad_status status = AD_OK;
  if (j->staged)
    status = adf_gpu_upload(engine, j->staged, (const char *)j->plain->x + (size_t)begin * size,
                            (size_t)count * size);
  if (status == AD_OK) status = queue(engine, j, begin, count);
  if (status == AD_OK)
    status = adf_gpu_download(engine, j->tallies, j->results, (size_t)threads * sizeof *j->tallies);
  if (status != AD_OK) return status;
  adf_tally slice = adf_join_pairwise(j->plain, threads, j->tallies);
  *tally = begin > 0 ? adf_join_tallies(j->plain, *tally, slice) : slice;
  return AD_OK;
}

ad_status adf_gpu_reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally) {
  size_t size = adf_type_size(plain->type);
  ad_memory memory = AD_MEMORY_DEVICE;
  ad_status status = adf_gpu_find(engine, plain->x, (size_t)plain->count * size, &memory);
  if (status != AD_OK) return status;
  job j = {.plain = plain,
           .slice = memory == AD_MEMORY_HOST ? adf_lesser(plain->count, SLICE) : plain->count};
  size_t threads = (size_t)threads_for(j.slice);
  j.tallies = adf_take(engine->pool, threads, sizeof *j.tallies);
  status = j.tallies ? adf_gpu_allocate(engine, threads * sizeof *j.tallies, &j.results)
                     : AD_ERROR_MEMORY;
  if (status == AD_OK && memory == AD_MEMORY_HOST)
    status = adf_gpu_allocate(engine, (size_t)j.slice * size, &j.staged);
  for (int64_t begin = 0; begin < plain->count && status == AD_OK; begin += j.slice)
    status = tally_slice(engine, &j, begin, tally);
  adf_gpu_release(engine, j.staged);
  adf_gpu_release(engine, j.results);
  adf_give(engine->pool, j.tallies);
  return status;
}
