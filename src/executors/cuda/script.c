/* See script.h. */
#include "executors/cuda/script.h"

#include <adfold/operations.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "executors/cuda/compile.h"
#include "executors/emitter.h"
#include "executors/registry.h"
#include "executors/text.h"
#include "tape/base/threads.h"

enum { FIRST_WORDS = 500, FIRST_ROOM = 1000 };

const char adf_script_leaves_kernel[] = "/* functions */\n", adf_script_enters_kernel[] = "\n";

/* A few waves of blocks keep every multiprocessor busy to the end. More only add to the joins. */
enum {
  FEW_WAVES = 4096,
  MOST_BLOCKS = 16384,
  TASKS_OF_A_THREAD = 32,
  FEWEST_TASKS_OF_A_THREAD = 12
};

static const char library[] = {
#include "orders_text.inc"
#include "totals_text.inc"
/* which the next uses */
#include "library_text.inc"
    0};

static const char utilities[] = {
#include "utilities_text.inc"
    0};

adf_script adf_script_begin(adf_engine *engine, const adf_plan *plan) {
  adf_script script = {.engine = engine, .plan = plan, .is_long = plan && adf_gpu_is_long(plan)};
  /* Code is loaded into one context. */
  ADF_SAY(&script, "", (int64_t)adf_gpu_of(engine)->device->context_id);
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
  if (script->word_count == script->word_room) {
    int room = 2 * script->word_room + FIRST_WORDS;
    adf_gpu_word *grown = adf_grow(script->engine->pool, script->words, (size_t)room, sizeof word);
    script->out_of_memory |= !grown;
    if (!grown) return 0;
    script->words = grown;
    script->word_room = room;
  }
  script->words[script->word_count] = word;
  return script->word_count++;
}

/* A kernel's parameters hold 4,096 bytes, or 32,764 from sm_70 and the driver for CUDA 12.1 on.
 * Arguments that take more are put in the GPU's memory, and so are those that functions share. */
static bool fits_parameters(const adf_script *script) {
  const adf_gpu_device *device = adf_gpu_of(script->engine)->device;
  size_t room = device->target >= 70 && device->driver_version >= 12010 ? 32764 : 4096;
  return !script->is_long && (size_t)script->word_count * sizeof(adf_gpu_word) <= room;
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

static void write_phrases(FILE *text, const adf_script *script, bool of_kernel) {
  bool is_in_kernel = true;
  for (size_t k = 0; k < script->length; k += 1 + (size_t)script->phrases[k].n) {
    const adf_gpu_word *phrase = &script->phrases[k + 1];
    if (phrase->p == adf_script_leaves_kernel) is_in_kernel = false;
    if (is_in_kernel == of_kernel) write_phrase(text, phrase);
    if (phrase->p == adf_script_enters_kernel) is_in_kernel = true;
  }
}

static void write_kernel(FILE *text, const adf_script *script) {
  fprintf(text, "KERNEL(%d) run(const arguments a) {\n", ADF_GPU_BLOCK);
  if (!fits_parameters(script))
    fputs(
        "const stored_arguments stored = {(const word *)a.w[0].p};\n"
        "#define a stored\n",
        text);
  write_phrases(text, script, true);
  fputs("#undef a\n}\n", text);
}

static ad_status compile_script(void *data, void **function) {
  const adf_script *script = data;
  adf_text_file written;
  FILE *text = adf_text_file_open(&written);
  if (!text) return AD_ERROR_MEMORY;
  fputs(library, text);
  bool used[AD_DETAIL_OPERATIONS] = {false};
  if (script->plan) adf_mark_intrinsics(script->plan, used);
  if (script->plan) adf_emit_intrinsics(text, used);
  fprintf(text, "typedef struct { word w[%d]; } arguments;\n",
          fits_parameters(script) ? script->word_count : 1);
  fputs("typedef struct { const word *__restrict__ w; } stored_arguments;\n", text);
  write_phrases(text, script, false);
  if (script->kernel) {
    write_phrases(text, script, true);
    fputs(script->kernel, text);
  } else {
    write_kernel(text, script);
  }
  char *source = adf_text_file_close(&written);
  ad_status status =
      source ? adf_gpu_compile(script->engine, adf_gpu_of(script->engine)->device, source, function)
             : AD_ERROR_MEMORY;
  free(source);
  return status;
}

static ad_status launch(adf_engine *engine, void *function, int64_t blocks, int threads,
                        void *words) {
  return adf_cuda_check(
      engine, adf_cuda.cuLaunchKernel(function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0,
                                      adf_gpu_of(engine)->stream, &words, NULL));
}

static ad_status launch_script(const adf_script *script, void *function, int64_t blocks) {
  adf_engine *engine = script->engine;
  if (fits_parameters(script))
    return launch(engine, function, blocks, ADF_GPU_BLOCK, script->words);
  size_t bytes = (size_t)script->word_count * sizeof(adf_gpu_word);
  void *stored = NULL;
  ad_status status = adf_gpu_allocate(engine, bytes, &stored);
  if (status == AD_OK) status = adf_gpu_upload(engine, stored, script->words, bytes);
  if (status == AD_OK) status = launch(engine, function, blocks, ADF_GPU_BLOCK, (void *)&stored);
  adf_gpu_release(engine, stored);
  return status;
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
  ADF_SAY(script, "", script->word_count, adf_text(script->kernel));
  ad_status status = script->out_of_memory ? AD_ERROR_MEMORY : AD_OK;
  if (status == AD_OK)
    status = adf_code_of(
        adf_routine_for(script->phrases, script->length * sizeof *script->phrases, true),
        compile_script, script, &function);
  if (status == AD_OK && light_tasks > 0)
    *blocks = whole_waves(engine, function, *blocks, light_tasks);
  if (status == AD_OK) status = launch_script(script, function, *blocks);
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
  ad_status status = adf_gpu_compile(u->engine, adf_gpu_of(u->engine)->device, source, function);
  free(source);
  return status;
}

ad_status adf_gpu_call_utility(adf_engine *engine, adf_gpu_call *call) {
  const void *key[] = {call->utility, adf_gpu_of(engine)->device};
  void *function = NULL;
  ad_status status = adf_code_of(adf_routine_for((const void *)key, sizeof key, true),
                                 compile_utility, &(utility){engine, call->utility}, &function);
  if (status != AD_OK) return status;
  return launch(engine, function, call->blocks, call->threads ? call->threads : ADF_GPU_BLOCK,
                call->words);
}
