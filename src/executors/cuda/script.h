/* A kernel's source and its arguments, written side by side.
 *
 * A script holds the addresses of static phrases and the numbers that go into them. That is quick
 * to write and to look up, and becomes text only if the kernel is new to the process. The text is
 * also valid C, given the few functions of library.inc that need a GPU. */
#ifndef ADFOLD_EXECUTORS_CUDA_SCRIPT_H
#define ADFOLD_EXECUTORS_CUDA_SCRIPT_H

#include "executors/cuda/device.h"

enum { ADF_GPU_BLOCK = 256, ADF_GPU_LARGEST_BLOCK = 1024 };

/* An argument, which the source names as a.w[number]. */
typedef union adf_gpu_word {
  int64_t n;
  double x;
  const void *p;
} adf_gpu_word;

typedef struct adf_script {
  adf_engine *engine;
  const adf_plan *plan; /* whose intrinsics the source uses, or null */
  const char *kernel;   /* null, or the text of a whole kernel, which follows the phrases */
  adf_gpu_word *phrases, *words;
  size_t length, room;
  int word_count, word_room;
  bool is_long; /* its plan is written as many functions */
  bool out_of_memory;
} adf_script;

/* What is said between these two phrases goes in front of the kernel. */
extern const char adf_script_leaves_kernel[], adf_script_enters_kernel[];

static inline bool adf_gpu_is_long(const adf_plan *plan) {
  enum { LONGEST_FUNCTION = 4000 };
  return plan->instructions.count > LONGEST_FUNCTION;
}

adf_script adf_script_begin(adf_engine *engine, const adf_plan *plan);

/* Adds a static phrase to the kernel's body. Each $ in it stands for the next of the numbers, and
 * each @ for the next, from adf_text, as text. */
void adf_say_n(adf_script *script, size_t count, const int64_t *phrase_and_numbers);
#define ADF_SAY(script, ...) ADF_SAY_LIST(script, __VA_ARGS__, 0)
#define ADF_SAY_LIST(script, phrase, ...)                               \
  adf_say_n(script, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), \
            (int64_t[]){adf_text(phrase), __VA_ARGS__})

static inline int64_t adf_text(const char *static_text) { return (intptr_t)static_text; }

static inline int64_t adf_gpu_type_text(adf_type type) {
  return adf_text(type == ADF_FLOAT64 ? "double" : type == ADF_INT32 ? "int" : "whole");
}

/* Each gives the number of a new argument. */
int adf_argument(adf_script *script, adf_gpu_word word);

static inline int adf_whole_argument(adf_script *script, int64_t n) {
  return adf_argument(script, (adf_gpu_word){.n = n});
}

static inline int adf_pointer_argument(adf_script *script, const void *p) {
  return adf_argument(script, (adf_gpu_word){.p = p});
}

/* The blocks for so many tasks. They depend on nothing else, so neither does the order of a sum. */
int64_t adf_gpu_blocks(int64_t tasks);

/* Queues the kernel on blocks of ADF_GPU_BLOCK threads, and frees the script. Given a count of
 * light tasks, it lowers the blocks to whole waves of as many as the GPU runs at once, so that each
 * thread takes enough tasks to pay for its start and its share of the joins. */
ad_status adf_script_run(adf_script *script, int64_t *blocks, int64_t light_tasks);

/* Queues one of the kernels of utilities.inc, with its arguments. */
enum { ADF_GPU_UTILITY_WORDS = 40 };
typedef struct adf_gpu_call {
  const char *utility;
  int64_t blocks;
  int threads;
  adf_gpu_word words[ADF_GPU_UTILITY_WORDS];
} adf_gpu_call;

ad_status adf_gpu_call_utility(adf_engine *engine, adf_gpu_call *call);

/* Tallies a plain array in one kernel. */
ad_status adf_gpu_reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally);

#endif
