/* Host memory, and the choice of an instruction set. */
#include "executors/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "tape/base/threads.h"

enum { BYTES_WORTH_A_THREAD = 1 << 18, BYTES_WORTH_TOUCHING = 1 << 12 };

ad_status adf_cpu_open(adf_engine *engine, const char *name) {
  const struct {
    const adf_isa *isa;
    bool available;
  } choices[] = {
#ifdef __x86_64__
      {&adf_isa_avx512, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")},
      {&adf_isa_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
      {&adf_isa_baseline, true}};
  const char *wanted = getenv("ADFOLD_ISA");
  for (size_t k = 0; k < sizeof choices / sizeof *choices; k++) {
    if (!choices[k].available || (wanted && *wanted && strcmp(wanted, choices[k].isa->name) != 0))
      continue;
    engine->state = (adf_isa *)choices[k].isa;
    snprintf(engine->description, sizeof engine->description, "%s (%s, %s)", name,
             choices[k].isa->name, choices[k].isa->math);
    return AD_OK;
  }
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                         "ADFOLD_ISA is \"%s\", which this processor does not have; unset it, or "
                         "give baseline, avx2 or avx512",
                         wanted);
}

void adf_cpu_close(adf_engine *engine) { engine->state = NULL; }

ad_status adf_cpu_allocate(adf_engine *engine, size_t bytes, void **buffer) {
  *buffer = adf_take(engine->pool, bytes, 1);
  if (bytes >= BYTES_WORTH_TOUCHING) adf_pool_touch_ahead(engine->pool, engine->threads);
  if (*buffer) return AD_OK;
  return adf_engine_fail(engine, AD_ERROR_MEMORY,
                         "memory ran out, or the tape reached its memory_limit, at an array of %zu "
                         "bytes; release arrays that are done with, or reset the tape",
                         bytes);
}

void adf_cpu_release(adf_engine *engine, void *buffer) { adf_give(engine->pool, buffer); }

ad_status adf_cpu_copy(adf_engine *engine, void *to, const void *from, size_t bytes) {
  size_t parts =
      (size_t)adf_greater(1, adf_lesser(engine->threads, (int64_t)(bytes / BYTES_WORTH_A_THREAD)));
  if (parts == 1) {
    memmove(to, from, bytes);
    return AD_OK;
  }
#pragma omp parallel for num_threads(adf_team_for((int64_t)parts, engine->threads))
  for (size_t part = 0; part < parts; part++) {
    size_t begin = bytes / parts * part, end = part + 1 == parts ? bytes : begin + bytes / parts;
    memmove((char *)to + begin, (const char *)from + begin, end - begin);
  }
  return AD_OK;
}
