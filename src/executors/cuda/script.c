/* See script.h. */
#include "executors/cuda/script.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "executors/cuda/compile.h"
#include "executors/emitter.h"
#include "executors/loaded.h"
#include "executors/text.h"
#include "tape/base/threads.h"

/* A kernel's parameters hold at most 32,764 bytes. */
enum { MOST_WORDS = 4000, FIRST_ROOM = 1000 };

/* A few waves of blocks keep every multiprocessor busy to the end. More only add to the joins. */
enum {
  FEW_WAVES = 4096,
  MOST_BLOCKS = 16384,
  TASKS_OF_A_THREAD = 32,
  FEWEST_TASKS_OF_A_THREAD = 12
};

static const char library[] = {
#include "library_text.inc"
    0};

static const char utilities[] = {
#include "orders_text.inc"
#include "utilities_text.inc"
    0};

adf_script adf_script_begin(adf_engine *engine, const adf_plan *plan) {
  adf_script script = {.engine = engine,
                       .plan = plan,
                       .words = adf_take(engine->pool, MOST_WORDS, sizeof(adf_gpu_word))};
  script.out_of_memory = !script.words;
  ADF_SAY(&script, "", adf_gpu_of(engine)->device->ordinal); /* code is loaded for one device */
  return script;
}

/* A phrase is kept as the count of its words, its address, and its numbers. */
void adf_say_n(adf_script *script, size_t count, const int64_t *phrase_and_numbers) {
  if (script->length + count + 1 > script->room) {
    size_t room = 2 * script->room + FIRST_ROOM;
    adf_gpu_word *grown = adf_grow(script->engine->pool, script->phrases, room, sizeof *grown);
    script->out_of_memory |= !grown;
    if (!grown) return;
    script->phrases = grown;
    script->room = room;
  }
  script->phrases[script->length++].n = (int64_t)count;
  for (size_t k = 0; k < count; k++) script->phrases[script->length++].n = phrase_and_numbers[k];
}

int adf_argument(adf_script *script, adf_gpu_word word) {
  if (script->words && script->word_count < MOST_WORDS) script->words[script->word_count] = word;
  return script->word_count++;
}

int64_t adf_gpu_blocks(int64_t tasks) {
  int64_t blocks = adf_pieces(tasks, ADF_GPU_BLOCK);
  return adf_lesser(adf_lesser(blocks, MOST_BLOCKS),
                    adf_greater(FEW_WAVES, blocks / TASKS_OF_A_THREAD));
}

static void write_phrase(FILE *text, const adf_gpu_word *phrase) {
  const adf_gpu_word *next = phrase + 1;
  for (const char *c = phrase->p; *c; c++) {
    if (*c == '$')
      fprintf(text, "%" PRId64, next++->n);
    else if (*c == '@')
      fputs(next++->p, text);
    else
      fputc(*c, text);
  }
}

static ad_status compile_script(void *data, void **function) {
  const adf_script *script = data;
  adf_text_file written;
  FILE *text = adf_text_file_open(&written);
  if (!text) return AD_ERROR_MEMORY;
  fputs(library, text);
  if (script->plan) adf_emit_intrinsics(text, script->plan);
  fprintf(text, "typedef struct { word w[%d]; } arguments;\nKERNEL(%d) run(const arguments a) {\n",
          script->word_count, ADF_GPU_BLOCK);
  for (size_t k = 0; k < script->length; k += 1 + (size_t)script->phrases[k].n)
    write_phrase(text, &script->phrases[k + 1]);
  fputs("}\n", text);
  char *source = adf_text_file_close(&written);
  ad_status status = source ? adf_gpu_compile(script->engine, source, function) : AD_ERROR_MEMORY;
  free(source);
  return status;
}

static ad_status launch(adf_engine *engine, void *function, int64_t blocks, int threads,
                        void *words) {
  return adf_cuda_check(
      engine, adf_cuda.cuLaunchKernel(function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0,
                                      adf_gpu_of(engine)->stream, &words, NULL));
}

static int64_t whole_waves(const adf_engine *engine, void *function, int64_t blocks,
                           int64_t tasks) {
  int each = 0;
  if (blocks <= adf_gpu_of(engine)->device->multiprocessors ||
      adf_cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, ADF_GPU_BLOCK, 0) !=
          0 ||
      each == 0)
    return blocks;
  int64_t wave = (int64_t)each * adf_gpu_of(engine)->device->multiprocessors;
  int64_t wanted = adf_lesser(blocks, tasks / ADF_GPU_BLOCK / FEWEST_TASKS_OF_A_THREAD);
  return adf_lesser(blocks, adf_greater(wanted / wave, 1) * wave);
}

ad_status adf_script_run(adf_script *script, int64_t *blocks, int64_t light_tasks) {
  adf_engine *engine = script->engine;
  void *function = NULL;
  ADF_SAY(script, "", script->word_count);
  ad_status status = script->out_of_memory ? AD_ERROR_MEMORY : AD_OK;
  if (status == AD_OK && script->word_count > MOST_WORDS)
    status = adf_engine_fail(
        engine, AD_ERROR_LIMIT,
        "this kernel has %d numbers and strides, and the cuda executor takes %d; split it",
        script->word_count, MOST_WORDS);
  if (status == AD_OK)
    status = adf_find_or_load(script->phrases, script->length * sizeof *script->phrases,
                              compile_script, script, &function);
  if (status == AD_OK && light_tasks > 0)
    *blocks = whole_waves(engine, function, *blocks, light_tasks);
  if (status == AD_OK) status = launch(engine, function, *blocks, ADF_GPU_BLOCK, script->words);
  adf_give(engine->pool, script->phrases);
  adf_give(engine->pool, script->words);
  return status;
}

typedef struct {
  adf_engine *engine;
  const char *name;
} utility;

static ad_status compile_utility(void *data, void **function) {
  const utility *u = data;
  char *source = NULL;
  if (asprintf(&source, "#define %s\n%stypedef struct { word w[%d]; } arguments;\n%s", u->name,
               library, ADF_GPU_UTILITY_WORDS, utilities) < 0)
    return AD_ERROR_MEMORY;
  ad_status status = adf_gpu_compile(u->engine, source, function);
  free(source);
  return status;
}

ad_status adf_gpu_call_utility(adf_engine *engine, adf_gpu_call *call) {
  const void *key[] = {call->utility, adf_gpu_of(engine)->device};
  void *function = NULL;
  ad_status status = adf_find_or_load(key, sizeof key, compile_utility,
                                      &(utility){engine, call->utility}, &function);
  if (status != AD_OK) return status;
  return launch(engine, function, call->blocks, call->threads ? call->threads : ADF_GPU_BLOCK,
                call->words);
}
