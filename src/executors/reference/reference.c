/* The oracle. It runs a kernel's own terms point by point, with the scalar operations, and takes
 * adjoints from a private tape. It shares nothing with the plans but their copies and fills. */
#include <adfold/tape.h>

#include "executors/cpu/cpu.h"
#include "math/operations.h"
#include "runtime/kernel.h"

typedef struct {
  adf_kernel *kernel;
  ad_tape *tape; /* null unless adjoints are wanted */
  int64_t point[ADF_MAX_AXES];
  ad_real *terms;
} walker;

/* Where an element lies among an array's values, and among its derivatives, which are dense. */
typedef struct {
  int64_t offset, position;
} place;

/* The element that a read or a store names. False if it is out of range. */
static bool locate(const walker *w, const adf_term *element, const adf_data *array, place *at) {
  *at = (place){0};
  for (int d = 0; d < element->count; d++) {
    double index = w->terms[element->operands[d]].value;
    if (!(index >= 0 && index < (double)array->shape.extents[d])) return false;
    at->offset += (int64_t)index * array->shape.strides[d];
    at->position = at->position * array->shape.extents[d] + (int64_t)index;
  }
  return true;
}

static ad_real leaf(const walker *w, const adf_term *term, double value, double tangent) {
  if (adf_is_active(term) && w->tape) return ad_input(w->tape, value);
  return adf_is_active(term) && adf_is_forward(w->kernel->mode) ? ad_dual(value, tangent)
                                                                : ad_constant(value);
}

static ad_real read_element(const walker *w, const adf_term *read) {
  const adf_data *source = adf_source_of(w->kernel, read);
  place at;
  if (!locate(w, read, source, &at)) return ad_constant(source->bounds.low);
  double value = source->type == ADF_FLOAT64 ? ((const double *)source->values)[at.offset]
                 : source->type == ADF_INT32 ? (double)((const int32_t *)source->values)[at.offset]
                                             : (double)((const int64_t *)source->values)[at.offset];
  return leaf(w, read, value, source->tangents ? source->tangents[at.position] : 0);
}

static ad_real evaluate_term(const walker *w, const adf_term *term) {
  ad_real x[AD_MAX_OPERANDS] = {{0}};
  for (int k = 0; k < term->count; k++) x[k] = w->terms[term->operands[k]];
  switch (term->kind) {
    case ADF_TERM_LITERAL:
    case ADF_TERM_NUMBER: {
      ad_real scalar = adf_scalar_of(w->kernel, term);
      return leaf(w, term, scalar.value, scalar.scale);
    }
    case ADF_TERM_AXIS:
      return ad_constant((double)w->point[term->detail]);
    case ADF_TERM_READ:
      return read_element(w, term);
    case ADF_TERM_WRAP: {
      double period = x[1].value;
      return ad_constant(fmod(fmod(x[0].value, period) + period, period));
    }
    case ADF_TERM_CALL:
      return ad_primitive_call(adf_primitive_of(w->kernel, term), x);
    default: {
      const adf_operation *rule = adf_operation_at(term->detail);
      return rule->apply ? rule->apply(x)
                         : ad_constant(rule->value(x[0].value, x[1].value, x[2].value));
    }
  }
}

/* Goes to the point at a step of the walk, evaluates every term there, and returns its position. */
static int64_t visit(walker *w, int64_t step, int order) {
  const adf_kernel *kernel = w->kernel;
  int64_t position = 0;
  for (int axis = kernel->box.rank - 1; axis >= 0; axis--) {
    int64_t extent = adf_extent(&kernel->box, axis), counter = step % extent;
    w->point[axis] =
        kernel->box.begin[axis] + (axis == 0 && order < 0 ? extent - 1 - counter : counter);
    position += w->point[axis] * kernel->weights[axis];
    step /= extent;
  }
  for (int32_t k = 0; k < adf_term_count(kernel); k++)
    w->terms[k] = evaluate_term(w, adf_term_at(kernel, k));
  return position;
}

/* True if an output counts at the point in hand. For a store, `at` is its element. */
static bool is_live(const walker *w, const adf_output *output, place *at) {
  if (output->mask != ADF_NONE && w->terms[output->mask].value == 0) return false;
  return adf_writes_total(output) ||
         locate(w, &output->place, adf_written_by(w->kernel, output), at);
}

static void add_to_max(adf_result *result, double value, double tangent, int64_t position) {
  adf_total *top = &result->total;
  if (isnan(top->value)) return;
  if (top->count == 0 || !(value <= top->value)) {
    *top = (adf_total){value, position, 1};
    result->tangent = tangent;
  } else if (value == top->value) {
    top->count++;
    result->tangent += tangent;
  }
}

static void apply_output(const walker *w, const adf_output *output, int64_t position) {
  adf_result *result = adf_result_of(w->kernel, output);
  place at = {0};
  if (!is_live(w, output, &at)) return;
  double value = w->terms[output->value].value, tangent = ad_tangent(w->terms[output->value]);
  if (output->code == ADF_TOTAL_MAX) {
    add_to_max(result, value, tangent, position);
  } else if (output->code == ADF_TOTAL_SUM) {
    result->total.value += value;
    result->tangent += tangent;
  } else {
    const adf_data *target = adf_written_by(w->kernel, output);
    double *element = (double *)target->values + at.offset;
    *element = output->code == ADF_ASSIGN ? value
               : output->code == ADF_ADD  ? *element + value
                                          : ad_value(ad_max(*element, value));
    if (target->tangents)
      target->tangents[at.position] =
          output->code == ADF_ASSIGN ? tangent : target->tangents[at.position] + tangent;
  }
}

static ad_status evaluate(adf_engine *engine, adf_kernel *kernel) {
  walker w = {.kernel = kernel,
              .terms = adf_take(engine->pool, (size_t)adf_term_count(kernel), sizeof(ad_real))};
  if (!w.terms) return AD_ERROR_MEMORY;
  for (int64_t step = 0, points = adf_points(&kernel->box); step < points; step++) {
    int64_t position = visit(&w, step, kernel->function->signature.order);
    for (int k = 0; k < adf_output_count(kernel); k++)
      apply_output(&w, adf_output_at(kernel, k), position);
  }
  for (int k = 0; k < adf_output_count(kernel); k++)
    if (kernel->results[k].total.count > 1)
      kernel->results[k].tangent /= (double)kernel->results[k].total.count;
  adf_give(engine->pool, w.terms);
  return AD_OK;
}

/* An assignment takes its element's adjoint away, since the old value is lost. */
static double take_seed(const walker *w, const adf_output *output, int64_t position) {
  const adf_result *result = adf_result_of(w->kernel, output);
  place at = {0};
  if (!is_live(w, output, &at)) return 0;
  if (output->code == ADF_TOTAL_SUM) return result->seed;
  if (output->code == ADF_TOTAL_MAX) {
    bool wins =
        position == result->total.position || w->terms[output->value].value == result->total.value;
    return wins ? result->seed / (double)result->total.count : 0;
  }
  double *adjoint = adf_written_by(w->kernel, output)->adjoint,
         seed = adjoint ? adjoint[at.position] : 0;
  if (adjoint && output->code == ADF_ASSIGN) adjoint[at.position] = 0;
  return seed;
}

static void collect_adjoints(const walker *w) {
  adf_kernel *kernel = w->kernel;
  for (int k = 0; k < kernel->parameter_count; k++)
    kernel->parameters[k].adjoint += ad_adjoint(w->tape, w->terms[kernel->parameters[k].term]);
  for (int32_t k = 0; k < adf_term_count(kernel); k++) {
    const adf_term *term = adf_term_at(kernel, k);
    if (term->kind != ADF_TERM_READ || !adf_is_active(term)) continue;
    const adf_data *source = adf_source_of(kernel, term);
    place at;
    if (locate(w, term, source, &at))
      source->adjoint[at.position] += ad_adjoint(w->tape, w->terms[k]);
  }
}

static ad_status differentiate(adf_engine *engine, adf_kernel *kernel) {
  size_t outputs = (size_t)adf_output_count(kernel);
  walker w = {
      .kernel = kernel,
      .tape = ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .threads = 1}),
      .terms = adf_take(engine->pool, (size_t)adf_term_count(kernel) + outputs, sizeof(ad_real))};
  double *seeds = adf_take(engine->pool, outputs, sizeof *seeds);
  ad_status status = w.tape && w.terms && seeds ? AD_OK : AD_ERROR_MEMORY;
  for (int64_t step = 0, points = adf_points(&kernel->box); step < points && status == AD_OK;
       step++) {
    ad_tape_reset(w.tape);
    int64_t position = visit(&w, step, -kernel->function->signature.order);
    ad_real *values = w.terms + adf_term_count(kernel);
    for (size_t k = 0; k < outputs; k++) {
      values[k] = w.terms[adf_output_at(kernel, (int32_t)k)->value];
      seeds[k] = take_seed(&w, adf_output_at(kernel, (int32_t)k), position);
    }
    status = ad_backward_seeded(w.tape, adf_output_count(kernel), values, seeds);
    /* An input that could not be made has no adjoint, even if no output depends on it. */
    for (int32_t k = 0; k < adf_term_count(kernel) && status == AD_OK; k++)
      status = ad_real_status(w.terms[k]);
    collect_adjoints(&w);
  }
  ad_tape_destroy(w.tape);
  adf_give(engine->pool, w.terms);
  adf_give(engine->pool, seeds);
  return status;
}

static ad_status reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally) {
  (void)engine;
  *tally = adf_tally_in_order(plain, 0, plain->count);
  return AD_OK;
}

static ad_status open(adf_engine *engine) {
  ad_status status = adf_cpu_open(engine, "reference");
  snprintf(engine->description, sizeof engine->description, "reference");
  return status;
}

const adf_executor adf_reference_executor = {.name = "reference",
                                             ADF_CPU_MEMORY,
                                             .open = open,
                                             .close = adf_cpu_close,
                                             .run = adf_cpu_interpret,
                                             .reduce = reduce,
                                             .evaluate = evaluate,
                                             .differentiate = differentiate};
