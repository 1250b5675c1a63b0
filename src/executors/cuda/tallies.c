/* Reduces a plain array on the GPU, a slice at a time, so that it need not fit there. Each thread
 * tallies every so-manyth element, by the rules of executors/plain.c, and the host joins them. */
#include "executors/cuda/memory.h"
#include "executors/cuda/source.h"
#include "tape/threads.h"

enum { SLICE = 1 << 23, MOST_THREADS = 1 << 14, ELEMENTS_OF_A_THREAD = 16 };

static const char kernel[] =
    "typedef %s element;\n"
    "typedef struct { __int128 integer; double real; whole index; } tally;\n"
    "typedef struct { word w[5]; } arguments;\n"
    "KERNEL void run(const arguments a) {\n"
    "  const whole thread = THREAD, threads = a.w[0].n;\n"
    "  if (thread >= threads) return;\n"
    "  const __int128 too_large = ((__int128)1 << 63) + 1;\n"
    "  tally t = {%s, 0};\n"
    "  for (whole k = thread; k < a.w[1].n; k += threads) {\n"
    "    const element x = ((const element *)a.w[2].p)[k];\n"
    "    const whole index = a.w[3].n + k;\n"
    "    %s\n"
    "  }\n"
    "  ((tally *)a.w[4].p)[thread] = t;\n"
    "}\n";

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
    [ADF_PLAIN_MIN] = {"0, 0",
                       "if (k == thread || (t.real == t.real && !(x >= t.real)))\n"
                       "  t.real = x, t.index = index;"},
    [ADF_PLAIN_MAX] = {"0, 0",
                       "if (k == thread || (t.real == t.real && !(x <= t.real)))\n"
                       "  t.real = x, t.index = index;"}};

typedef struct {
  const adf_plain *plain;
  char text[2 * sizeof kernel];
  void *elements, *results; /* on the GPU */
  adf_tally *tallies;
} job;

static int64_t threads_for(int64_t count) {
  return adf_lesser(adf_pieces(count, ELEMENTS_OF_A_THREAD), MOST_THREADS);
}

static ad_status tally_slice(adf_engine *engine, const job *j, int64_t begin, adf_tally *tally) {
  int64_t count = adf_lesser(j->plain->count - begin, SLICE), threads = threads_for(count);
  size_t size = adf_type_size(j->plain->type);
  adf_gpu_word words[] = {
      {.n = threads}, {.n = count}, {.p = j->elements}, {.n = begin}, {.p = j->results}};
  ad_status status = adf_gpu_upload(
      engine, j->elements, (const char *)j->plain->x + (size_t)begin * size, (size_t)count * size);
  if (status == AD_OK) status = adf_gpu_run_text(engine, j->text, threads, words);
  if (status == AD_OK)
    status = adf_gpu_download(engine, j->tallies, j->results, (size_t)threads * sizeof *j->tallies);
  if (status != AD_OK) return status;
  adf_tally slice = adf_join_pairwise(j->plain, threads, j->tallies);
  *tally = begin > 0 ? adf_join_tallies(j->plain, *tally, slice) : slice;
  return AD_OK;
}

ad_status adf_gpu_reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally) {
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  size_t count = (size_t)adf_lesser(plain->count, SLICE);
  size_t threads = (size_t)threads_for(plain->count);
  job j = {.plain = plain, .tallies = adf_take(engine->pool, threads, sizeof(adf_tally))};
  rule r = (plain->type == ADF_FLOAT64 ? for_doubles : for_integers)[plain->code];
  snprintf(j.text, sizeof j.text, kernel, adf_gpu_type_name(plain->type), r.start, r.step);

  status = j.tallies ? adf_gpu_allocate(engine, count * adf_type_size(plain->type), &j.elements)
                     : AD_ERROR_MEMORY;
  if (status == AD_OK) status = adf_gpu_allocate(engine, threads * sizeof(adf_tally), &j.results);
  for (int64_t begin = 0; begin < plain->count && status == AD_OK; begin += SLICE)
    status = tally_slice(engine, &j, begin, tally);
  adf_gpu_release(engine, j.elements);
  adf_gpu_release(engine, j.results);
  adf_give(engine->pool, j.tallies);
  return adf_gpu_leave(engine, status);
}
