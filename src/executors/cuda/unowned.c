/* Writes the stores that have no owners, for the two launches of fixed_point.c. */
#include "executors/cuda/points.h"

static void write_copy_of_limbs(writer *w, const adf_gpu_sink *sink) {
  ADF_SAY(&w->script, "(bits *)a.w[$].p", pointer(w, sink->exact.limbs));
  ADF_SAY(&w->script, " + blockIdx.x % (unsigned)a.w[$].n", whole(w, sink->exact.copies));
  ADF_SAY(&w->script, " * a.w[$].n", whole(w, sink->access.size * sink->exact.limb_count));
}

static bool adds_in_shared_memory(const writer *w) {
  return launch_of(w)->form == ADF_GPU_ADDING && launch_of(w)->shared_limbs > 0;
}

static void write_shared_limbs(writer *w) {
  ADF_SAY(&w->script,
          "for (int k = threadIdx.x; k < (int)a.w[$].n; k += blockDim.x) SHARED_LIMB(k) = 0;\n"
          "BARRIER;\n",
          whole(w, launch_of(w)->shared_limbs));
}

static void write_merge_of_shared_limbs(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  ADF_SAY(&w->script, "BARRIER;\n");
  for (const adf_gpu_sink *sink = launch->sinks; sink < launch->sinks + launch->sink_count;
       sink++) {
    if (sink->code != ADF_ADD) continue;
    ADF_SAY(&w->script, "exact_merge(");
    write_copy_of_limbs(w, sink);
    ADF_SAY(&w->script, ", (int)a.w[$].n", whole(w, sink->exact.first_shared));
    ADF_SAY(&w->script, ", (int)a.w[$].n);\n",
            whole(w, sink->access.size * sink->exact.limb_count));
  }
}

/* Hands over what a thread has gathered for one element of a member that has no owners. */
static void write_flush(writer *w, int32_t number) {
  adf_script *script = &w->script;
  const adf_gpu_sink *sink = &launch_of(w)->sinks[launch_of(w)->members[number].sink];
  const adf_gpu_exact *exact = &sink->exact;
  bool adds = launch_of(w)->form == ADF_GPU_ADDING;
  if (sink->code == ADF_RAISE && adds) return;
  ADF_SAY(script, "if (at$ >= 0) ", number);
  if (sink->code == ADF_RAISE) {
    ADF_SAY(script, "exact_raise((bits *)a.w[$].p", pointer(w, exact->limbs));
  } else if (!adds) {
    ADF_SAY(script, "exact_measure((int *)a.w[$].p", pointer(w, exact->exponents));
  } else {
    ADF_SAY(script, "exact_add@((const int *)a.w[$].p, ",
            adf_text(launch_of(w)->shared_limbs ? "_shared" : ""), pointer(w, exact->exponents));
    if (launch_of(w)->shared_limbs)
      ADF_SAY(script, "(int)a.w[$].n", whole(w, exact->first_shared));
    else
      write_copy_of_limbs(w, sink);
    ADF_SAY(script, ", (int)a.w[$].n", whole(w, exact->limb_count));
    ADF_SAY(script, ", (int)a.w[$].n", whole(w, exact->limb_bits));
  }
  ADF_SAY(script, ", at$, run$);\n", number, number);
}

/* A thread sums its terms for as long as they go to one element. That saves most of the atomics on
 * an element that very many points add to. */
void adf_gpu_write_unowned(writer *w, int32_t number, const adf_instruction *store) {
  int32_t effect = launch_of(w)->members[number].effect, value = store->operands[ADF_VALUE];
  int64_t identity = identity_of((adf_code)store->code);
  ADF_SAY(&w->script, "if (v$ != @) {\nconst whole element = a.w[$].n + ", value, identity,
          whole(w, adf_gpu_access(w->pass, effect)->offset));
  adf_gpu_write_offset(w, effect);
  ADF_SAY(&w->script, ";\nif (element != at$) {\n", number);
  write_flush(w, number);
  ADF_SAY(&w->script, "at$ = element, run$ = @;\n}\n", number, number, identity);
  write_join(w, (adf_code)store->code, "run", number, value);
  ADF_SAY(&w->script, "}\n");
}

void adf_gpu_begin_unowned(writer *w) {
  for (int32_t k = 0; k < launch_of(w)->member_count; k++)
    ADF_SAY(&w->script, "whole at$ = -1;\ndouble run$ = 0;\n", k, k);
  if (adds_in_shared_memory(w)) write_shared_limbs(w);
}

void adf_gpu_end_unowned(writer *w) {
  for (int32_t k = 0; k < launch_of(w)->member_count; k++) write_flush(w, k);
  if (adds_in_shared_memory(w)) write_merge_of_shared_limbs(w);
}
