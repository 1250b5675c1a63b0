/* The GPU executor. It splits a plan into launches in which no two threads write one element, so it
 * needs no atomics, and adds in the same order in every run. */
#include <string.h>

#include "executors/cuda/memory.h"
#include "executors/cuda/source.h"
#include "executors/emitter.h"
#include "kernel/builder.h"
#include "tape/threads.h"

enum {
  MOST_THREADS = 1 << 18, /* enough to fill a large GPU, and the same on every one */
  MOST_STAGED = 1 << 15,
  JOINED_BY_A_THREAD = 32,
  JOINED_BY_THE_HOST = 256
};

typedef struct {
  adf_engine *engine;
  const adf_program *program;
  adf_box box;
  int32_t *waiting, *chosen; /* effects */
  adf_total *totals;
} pass;

static void explain(const pass *p, const char *how) {
  if (p->program->explanation && p->box.begin[0] == p->program->box.begin[0])
    fprintf(p->program->explanation, "  a launch %s\n", how);
}

static ad_status collect_total(const pass *p, const adf_instruction *effect, adf_total *parts,
                               int64_t count) {
  ad_status status = AD_OK;
  /* In place: a thread writes only the first of the totals that it alone reads. */
  while (count > JOINED_BY_THE_HOST && status == AD_OK) {
    int64_t joined = adf_pieces(count, JOINED_BY_A_THREAD);
    status = adf_gpu_join(p->engine, effect->code, parts, count, parts, joined);
    count = joined;
  }
  adf_total last[JOINED_BY_THE_HOST];
  if (status == AD_OK)
    status = adf_gpu_download(p->engine, last, parts, (size_t)count * sizeof *last);
  for (int64_t k = 0; k < count && status == AD_OK; k++)
    p->totals[effect->detail] = adf_join_totals(effect->code, p->totals[effect->detail], last[k]);
  return status;
}

static adf_gpu_kernel kernel_for(const pass *p, adf_gpu_form form, const int32_t *effects,
                                 int32_t count) {
  return (adf_gpu_kernel){.program = p->program,
                          .box = p->box,
                          .form = form,
                          .effects = effects,
                          .effect_count = count,
                          .count = adf_points(&p->box),
                          .threads = adf_lesser(adf_points(&p->box), MOST_THREADS)};
}

static ad_status run_pointwise(const pass *p, int32_t count) {
  adf_gpu_kernel kernel = kernel_for(p, ADF_GPU_POINTWISE, p->chosen, count);
  size_t parts = (size_t)kernel.threads * (size_t)p->program->total_count;
  explain(p, "in which each point writes its own elements");
  ad_status status = adf_gpu_allocate(p->engine, parts * sizeof(adf_total), &kernel.scratch);
  if (status == AD_OK) status = adf_gpu_run(p->engine, &kernel);
  for (int32_t k = 0; k < count && status == AD_OK; k++) {
    const adf_instruction *effect = adf_instruction_at(p->program, p->chosen[k]);
    if (adf_is_total(effect))
      status = collect_total(
          p, effect, (adf_total *)kernel.scratch + effect->detail * kernel.threads, kernel.threads);
  }
  adf_gpu_release(p->engine, kernel.scratch);
  return status;
}

/* The axes along which a store stays at one element. */
static unsigned repeated_axes(const pass *p, const adf_instruction *store) {
  unsigned axes = 0;
  for (int axis = 0; axis < p->box.rank; axis++)
    if (adf_access_of(p->program, store)->strides[axis] == 0 && adf_extent(&p->box, axis) > 1)
      axes |= 1U << axis;
  return axes;
}

static ad_status run(adf_engine *engine, const adf_program *program, adf_total *totals);

/* Joins the parts of each element in one more pass, in which a reduced axis runs over them. */
// NOLINTNEXTLINE(misc-no-recursion): each pass has fewer parts by a fixed factor
static ad_status join_parts(const pass *p, const adf_gpu_kernel *kernel,
                            const adf_instruction *store) {
  adf_box box = p->box;
  adf_access parts = {.buffer = kernel->scratch}, target = *adf_access_of(p->program, store);
  int64_t stride = 1;
  for (int axis = box.rank - 1; axis >= 0; axis--) {
    if (kernel->reduced >> axis & 1) box.begin[axis] = 0, box.end[axis] = 1;
    parts.strides[axis] = adf_extent(&box, axis) > 1 ? stride : 0;
    parts.offset -= parts.strides[axis] * box.begin[axis];
    stride *= adf_extent(&box, axis);
  }
  int along = __builtin_ctz(kernel->reduced);
  box.end[along] = kernel->parts;
  parts.strides[along] = stride;
  target.fresh = false;

  adf_program program;
  if (adf_program_begin(&program, p->engine->pool, &box))
    adf_store(&program, store->code, &target, ADF_NONE, adf_load(&program, &parts, ADF_NONE),
              ADF_NONE);
  ad_status status = program.out_of_memory ? AD_ERROR_MEMORY : run(p->engine, &program, NULL);
  adf_program_free(&program);
  return status;
}

// NOLINTNEXTLINE(misc-no-recursion): see join_parts
static ad_status run_reducing(const pass *p, const int32_t *effect) {
  const adf_instruction *store = adf_instruction_at(p->program, *effect);
  adf_gpu_kernel kernel = kernel_for(p, ADF_GPU_REDUCING, effect, 1);
  kernel.reduced = repeated_axes(p, store);
  int64_t elements = 1;
  for (int axis = 0; axis < p->box.rank; axis++)
    if (!(kernel.reduced >> axis & 1)) elements *= adf_extent(&p->box, axis);
  kernel.parts = adf_greater(
      1, adf_lesser(adf_points(&p->box) / elements / JOINED_BY_A_THREAD, MOST_THREADS / elements));
  kernel.threads = adf_lesser(elements * kernel.parts, MOST_THREADS);
  explain(p, "that joins the values for each element of one array");
  ad_status status =
      adf_gpu_allocate(p->engine, (size_t)kernel.threads * sizeof(double), &kernel.scratch);
  if (status == AD_OK) status = adf_gpu_run(p->engine, &kernel);
  if (status == AD_OK && kernel.parts > 1) status = join_parts(p, &kernel, store);
  adf_gpu_release(p->engine, kernel.scratch);
  return status;
}

static void join_staged(adf_code code, int64_t count, const adf_staged *staged, double *target) {
  for (int64_t k = 0; k < count; k++) {
    double *element = &target[staged[k].element];
    *element = code == ADF_ADD ? *element + staged[k].value
                               : ad_detail_value_max(*element, staged[k].value);
  }
}

/* A scatter to computed places is joined on the host, in the order of the points, a slice of them
 * at a time. */
static ad_status run_staged(const pass *p, const int32_t *effect) {
  adf_engine *engine = p->engine;
  const adf_instruction *store = adf_instruction_at(p->program, *effect);
  const adf_access *access = adf_access_of(p->program, store);
  adf_gpu_kernel kernel = kernel_for(p, ADF_GPU_STAGING, effect, 1);
  int64_t points = adf_points(&p->box);
  size_t slice = (size_t)adf_lesser(points, MOST_STAGED);
  size_t bytes = (size_t)access->size * sizeof(double);
  adf_staged *staged = adf_take(engine->pool, slice, sizeof *staged);
  double *target = adf_take(engine->pool, bytes, 1);
  explain(p, "whose scatter the host joins, which is slow");
  ad_status status = staged && target
                         ? adf_gpu_allocate(engine, slice * sizeof *staged, &kernel.scratch)
                         : AD_ERROR_MEMORY;
  if (status == AD_OK) status = adf_gpu_download(engine, target, access->buffer, bytes);
  for (; kernel.first < points && status == AD_OK; kernel.first += MOST_STAGED) {
    kernel.threads = kernel.count = adf_lesser(points - kernel.first, MOST_STAGED);
    status = adf_gpu_run(engine, &kernel);
    if (status == AD_OK)
      status =
          adf_gpu_download(engine, staged, kernel.scratch, (size_t)kernel.count * sizeof *staged);
    if (status == AD_OK) join_staged(store->code, kernel.count, staged, target);
  }
  if (status == AD_OK) status = adf_gpu_upload(engine, access->buffer, target, bytes);
  adf_gpu_release(engine, kernel.scratch);
  adf_give(engine->pool, staged);
  adf_give(engine->pool, target);
  return status;
}

static adf_gpu_form form_of(const pass *p, const adf_instruction *effect) {
  if (adf_is_total(effect) || effect->code == ADF_ASSIGN || adf_points(&p->box) == 1)
    return ADF_GPU_POINTWISE;
  if (adf_address_of(effect) != ADF_NONE ||
      !adf_is_one_to_one(adf_access_of(p->program, effect), &p->box))
    return ADF_GPU_STAGING;
  return repeated_axes(p, effect) ? ADF_GPU_REDUCING : ADF_GPU_POINTWISE;
}

/* Two joins into one buffer could meet at an element from different threads. */
static bool clashes(const pass *p, const adf_instruction *effect, int32_t chosen) {
  for (int32_t k = 0; k < chosen && adf_is_store(effect) && effect->code != ADF_ASSIGN; k++) {
    const adf_instruction *other = adf_instruction_at(p->program, p->chosen[k]);
    if (adf_is_store(other) &&
        adf_access_of(p->program, other)->buffer == adf_access_of(p->program, effect)->buffer)
      return adf_points(&p->box) > 1;
  }
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): see join_parts
static ad_status run_box(const pass *p) {
  ad_status status = AD_OK;
  int32_t waiting = 0;
  for (int32_t k = 0; k < p->program->instructions.count && status == AD_OK; k++) {
    const adf_instruction *effect = adf_instruction_at(p->program, k);
    if (!adf_is_effect(effect)) continue;
    adf_gpu_form form = form_of(p, effect);
    if (form == ADF_GPU_POINTWISE)
      p->waiting[waiting++] = k;
    else
      status = form == ADF_GPU_REDUCING ? run_reducing(p, &k) : run_staged(p, &k);
  }
  while (waiting > 0 && status == AD_OK) {
    int32_t chosen = 0, left = 0;
    for (int32_t k = 0; k < waiting; k++) {
      int32_t effect = p->waiting[k];
      if (clashes(p, adf_instruction_at(p->program, effect), chosen))
        p->waiting[left++] = effect;
      else
        p->chosen[chosen++] = effect;
    }
    waiting = left;
    status = run_pointwise(p, chosen);
  }
  return status;
}

static ad_status prepare(const pass *p) {
  const adf_program *program = p->program;
  const adf_cuda *cuda = ((const adf_gpu *)p->engine->state)->cuda;
  if (program->instructions.count > ADF_MOST_EMITTED)
    return adf_engine_fail(
        p->engine, AD_ERROR_LIMIT,
        "this kernel has %d instructions, and the cuda executor takes %d; split it",
        (int)program->instructions.count, ADF_MOST_EMITTED);
  ad_status status = AD_OK;
  for (int32_t k = 0; k < program->instructions.count && status == AD_OK; k++) {
    const adf_instruction *i = adf_instruction_at(program, k);
    if (i->code == ADF_CALL)
      return adf_engine_fail(
          p->engine, AD_ERROR_UNSUPPORTED,
          "the primitive %s is a C function, which the cuda executor cannot call; write it "
          "in ad_real operations, or use simd",
          i->primitive->name);
    if (adf_is_total(i)) p->totals[i->detail] = adf_no_total(i->code);
    const adf_access *access = adf_is_store(i) ? adf_access_of(program, i) : NULL;
    if (access && access->fresh)
      status = adf_cuda_check(
          p->engine, cuda->cuMemsetD8_v2(access->buffer, 0, (size_t)access->size * sizeof(double)));
  }
  return status;
}

// NOLINTNEXTLINE(misc-no-recursion): see join_parts
static ad_status run(adf_engine *engine, const adf_program *program, adf_total *totals) {
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  size_t count = (size_t)program->instructions.count;
  int32_t *lists = adf_take(engine->pool, 2 * count, sizeof *lists);
  pass p = {engine, program, program->box, lists, lists ? lists + count : NULL, totals};
  status = lists ? prepare(&p) : AD_ERROR_MEMORY;
  for (int64_t step = 0;
       step < (program->order ? adf_extent(&program->box, 0) : 1) && status == AD_OK; step++) {
    if (program->order) {
      p.box.begin[0] =
          program->order > 0 ? program->box.begin[0] + step : program->box.end[0] - 1 - step;
      p.box.end[0] = p.box.begin[0] + 1;
    }
    status = run_box(&p);
  }
  adf_give(engine->pool, lists);
  return adf_gpu_leave(engine, status);
}

/* The host's share of the arithmetic, and NVRTC's own, must not trap. */
static ad_status run_masked(adf_engine *engine, const adf_program *program, adf_total *totals) {
  fenv_t traps = adf_mask_traps();
  ad_status status = run(engine, program, totals);
  adf_restore_traps(&traps);
  return status;
}

static ad_status open(adf_engine *engine) {
  const adf_cuda *cuda = adf_cuda_open(engine);
  if (!cuda) return AD_ERROR_EXECUTOR;
  adf_gpu *gpu = engine->state = adf_take(engine->pool, 1, sizeof *gpu);
  if (!gpu) return AD_ERROR_MEMORY;
  *gpu = (adf_gpu){.cuda = cuda};
  snprintf(engine->description, sizeof engine->description, "cuda (%s, sm_%d)", cuda->device_name,
           cuda->architecture);
  return AD_OK;
}

static void close(adf_engine *engine) {
  adf_gpu *gpu = engine->state;
  adf_gpu_free_idle(engine);
  adf_give(engine->pool, gpu->idle);
  adf_give(engine->pool, gpu);
}

const adf_executor adf_cuda_executor = {.name = "cuda",
                                        .open = open,
                                        .close = close,
                                        .allocate = adf_gpu_allocate,
                                        .release = adf_gpu_release,
                                        .upload = adf_gpu_upload,
                                        .download = adf_gpu_download,
                                        .run = run_masked,
                                        .reduce = adf_gpu_reduce};
