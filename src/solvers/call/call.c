/* See call.h. */
#include "solvers/call/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "arrays/directed.h"
#include "solvers/call/arrays.h"
#include "tape/base/format.h"
#include "tape/base/threads.h"
#include "tape/entry.h"
#include "tape/mode.h"
#include "tape/patterns/dependence.h"

adf_host_call adf_host_begin(ad_tape *tape, const char *caller) {
  return (adf_host_call){.tape = tape,
                         .caller = caller,
                         .status = tape ? adf_check_open(tape, caller) : AD_OK,
                         .recording = tape ? tape->base : 0};
}

bool adf_host_fail(adf_host_call *call, ad_status status, const char *format, ...) {
  if (call->status != AD_OK) return false;
  char cause[ADF_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(cause, sizeof cause, format, arguments);
  va_end(arguments);
  call->status = adf_fail(call->tape, status, "%s: %s", call->caller, cause);
  return false;
}

bool adf_host_check(adf_host_call *call, ad_status status) {
  if (call->status == AD_OK && status != AD_OK) call->status = adf_note(call->tape, status);
  return call->status == AD_OK;
}

static void *take(adf_host_call *call, adf_arena *arena, int64_t count, size_t size) {
  if (call->status != AD_OK) return NULL;
  void *memory = adf_arena_take(arena, call->tape, count, size);
  if (!memory) adf_host_check(call, AD_ERROR_MEMORY);
  return memory;
}

void *adf_host_keep(adf_host_call *call, int64_t count, size_t size) {
  return take(call, &call->kept, count, size);
}

void *adf_host_scratch(adf_host_call *call, int64_t count, size_t size) {
  return take(call, &call->scratch, count, size);
}

bool *adf_host_withhold(adf_host_call *call, adf_host_operand *output, const char *why) {
  if (!output->lacks) output->lacks = adf_host_scratch(call, output->count, sizeof(bool));
  if (output->lacks) adf_fail(call->tape, AD_ERROR_SINGULAR, "%s: %s", call->caller, why);
  return output->lacks;
}

/* Inputs */

static adf_mode read_scalars(adf_host_call *call, adf_host_operand *input, const char *name) {
  if (input->count < 0 || input->count > ADF_MAX_NUMBERS || (input->count > 0 && !input->scalars))
    adf_host_fail(call, input->count > ADF_MAX_NUMBERS ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                  "%s is a null pointer, or its count (%" PRId64 ") is not from 0 to 2^40", name,
                  input->count);
  input->numbers = adf_host_keep(call, input->count, sizeof(double));
  if (!input->numbers || !input->scalars) return (adf_mode){0};
  adf_mode mode = adf_mode_of_all(input->count, input->scalars);
  for (int64_t k = 0; k < input->count; k++) input->numbers[k] = input->scalars[k].value;
  if (adf_is_forward(mode)) {
    input->derivatives = adf_host_scratch(call, input->count, sizeof(double));
    for (int64_t k = 0; input->derivatives && k < input->count; k++)
      input->derivatives[k] = ad_tangent(input->scalars[k]);
  }
  return mode;
}

static ad_tape *directed_tape_of(const adf_host_call *call, const adf_host_operand *input) {
  if (call->status != AD_OK || (call->tape && !adf_has_directed(call->tape))) return NULL;
  if (input->array) return call->tape && adf_is_directed_array(*input->array) ? call->tape : NULL;
  const bool is_sound = input->scalars && input->count <= ADF_MAX_NUMBERS;
  return is_sound ? adf_directed_tape_among(input->count, input->scalars) : NULL;
}

ad_tape *adf_host_tape_with_slopes(const adf_host_call *call) {
  ad_tape *tape = NULL;
  for (const adf_host_operand *o = call->inputs; o < call->inputs + ADF_HOST_OPERANDS; o++) {
    if (o->count > 0 && !o->scalars) return NULL;
    if (!tape) tape = directed_tape_of(call, o);
  }
  return adf_finds_pattern(tape) ? NULL : tape;
}

ad_real adf_host_join(ad_tape *tape, ad_real base, ad_real slope) {
  return adf_join(tape, &(adf_pair){base, slope, true});
}

/* For a pattern the inputs count as constants, and any output may depend on any of them. */
static bool read_for_pattern(adf_host_call *call, adf_host_operand *input, ad_tape *tape) {
  if (!call->tape) call->tape = tape, call->recording = tape->base;
  if (input->array) {
    const ad_shape shape = ad_array_shape(*input->array);
    input->count = 1;
    for (int d = 0; d < shape.rank; d++) input->count *= shape.extents[d];
  }
  ad_real *x = input->array ? adf_host_scratch(call, input->count, sizeof *x) : input->scalars;
  input->numbers = adf_host_keep(call, input->count, sizeof(double));
  if (!input->numbers || (input->array && !adf_host_check(call, ad_array_unpack(*input->array, x))))
    return false;
  for (int64_t k = 0; k < input->count; k++) input->numbers[k] = x[k].value;
  call->has_dependence = true;
  return adf_host_check(call, adf_gather_dependences(tape, input->count, x, &call->dependence));
}

bool adf_host_read(adf_host_call *call, adf_host_operand *input, const char *name) {
  if (call->status != AD_OK) return false;
  ad_tape *directed = directed_tape_of(call, input);
  if (adf_finds_pattern(directed)) return read_for_pattern(call, input, directed);
  adf_mode mode = input->array ? adf_host_read_array(call, input) : read_scalars(call, input, name);
  input->is_active = mode.id != 0;
  call->mode = adf_mode_join(call->mode, mode);
  if (!adf_host_check(call, adf_mode_status(call->mode))) return false;
  if (!adf_is_reverse(mode)) return true;
  if (!call->tape) {
    call->tape = mode.tape;
    call->recording = mode.tape->base;
  }
  return mode.tape == call->tape ||
         adf_host_fail(call, AD_ERROR_TAPE,
                       "%s belongs to another tape; in a callback, give the tape that it was given",
                       name);
}

/* The sweep */

static bool has_adjoints(const adf_host_call *call) {
  for (const adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++)
    for (int64_t k = 0; o->derivatives && k < o->count; k++)
      if (o->derivatives[k] != 0) return true;
  return false;
}

static void take_adjoints(adf_host_call *call, const double *of_scalars) {
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    o->derivatives = adf_host_scratch(call, o->count, sizeof(double));
    if (!o->derivatives) return;
    if (o->version) {
      adf_host_take_adjoints(call, o);
    } else if (o->count > 0) {
      memcpy(o->derivatives, of_scalars, (size_t)o->count * sizeof(double));
      of_scalars += o->count;
    }
  }
}

/* The entry's inputs are the active scalars of each operand in turn. */
static void give_adjoints(adf_host_call *call, ad_sweep *sweep) {
  double *of_scalars = adf_host_scratch(call, adf_entry_of(sweep)->input_count, sizeof(double));
  if (!of_scalars) return;
  double *next = of_scalars;
  for (adf_host_operand *o = call->inputs; o < call->inputs + ADF_HOST_OPERANDS; o++) {
    o->derivatives = o->version     ? adf_host_scratch(call, o->count, sizeof(double))
                     : o->is_active ? next
                                    : NULL;
    if (o->is_active && !o->version) next += o->count;
  }
  if (call->status == AD_OK) call->rule->adjoint(call);
  if (call->status == AD_OK) ad_sweep_add_input_adjoints(sweep, of_scalars);
  for (adf_host_operand *o = call->inputs; o < call->inputs + ADF_HOST_OPERANDS; o++)
    if (o->version && call->status == AD_OK) adf_host_add_adjoints(call, o);
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  adf_host_call *call = data;
  call->status = AD_OK;
  take_adjoints(call, adf_output_adjoints(sweep));
  if (call->status == AD_OK && has_adjoints(call)) give_adjoints(call, sweep);
  adf_arena_free(&call->scratch);
  return call->status;
}

static void destroy(void *data) {
  adf_host_call *call = data;
  if (call->rule->destroy) call->rule->destroy(call);
  for (int k = 0; k < ADF_HOST_OPERANDS; k++) {
    adf_host_drop(&call->inputs[k]);
    adf_host_drop(&call->outputs[k]);
  }
  adf_arena_free(&call->scratch);
  adf_arena_free(&call->kept);
}

/* Outputs */

/* Writes the scalars that the tape does not make. */
static void write_scalars(const adf_host_call *call, const adf_host_operand *o) {
  for (int64_t k = 0; o->scalars && k < o->count; k++) {
    if (call->status != AD_OK)
      o->scalars[k] = adf_error_value(call->has_values ? o->numbers[k] : (double)NAN, call->status);
    else if (o->lacks && o->lacks[k])
      o->scalars[k] = adf_error_value(o->numbers[k], AD_ERROR_SINGULAR);
    else
      o->scalars[k] =
          (ad_real){o->numbers[k], o->derivatives ? o->derivatives[k] : 0, call->mode.id};
  }
}

static void write_arrays(adf_host_call *call) {
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    if (!o->array || call->status != AD_OK) continue;
    if (o->lacks)
      o->array->id = adf_error_id(AD_ERROR_SINGULAR);
    else
      adf_host_make_array(call, o);
  }
}

static void find_tangents(adf_host_call *call) {
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++)
    o->derivatives = adf_host_scratch(call, o->count, sizeof(double));
  if (call->status != AD_OK) return;
  fenv_t traps = adf_mask_traps();
  call->rule->tangent(call);
  adf_restore_traps(&traps);
}

/* The scalars of a call, as its entry has them. */
typedef struct {
  int64_t input_count, output_count;
  ad_real *inputs, *outputs;
  double *values;
  bool has_arrays;
} ends;

static ends gather(adf_host_call *call) {
  ends e = {0};
  for (int k = 0; k < ADF_HOST_OPERANDS; k++) {
    const adf_host_operand *input = &call->inputs[k], *output = &call->outputs[k];
    e.has_arrays |= input->version || output->version;
    if (input->is_active && !input->version) e.input_count += input->count;
    if (!output->version) e.output_count += output->count;
  }
  e.inputs = adf_host_scratch(call, e.input_count, sizeof *e.inputs);
  e.outputs = adf_host_scratch(call, e.output_count, sizeof *e.outputs);
  e.values = adf_host_scratch(call, e.output_count, sizeof *e.values);
  for (int64_t k = 0, in = 0, out = 0; e.values && k < ADF_HOST_OPERANDS; k++) {
    const adf_host_operand *input = &call->inputs[k], *output = &call->outputs[k];
    for (int64_t j = 0; input->is_active && !input->version && j < input->count; j++)
      e.inputs[in++] = input->scalars[j];
    for (int64_t j = 0; !output->version && j < output->count; j++)
      e.values[out++] = output->numbers[j];
  }
  return e;
}

/* ad_external_call would not record a call whose only taped inputs are arrays. */
static ad_status record_with_arrays(adf_host_call *kept, const ad_external *function,
                                    const ends *e) {
  adf_entry *entry = NULL;
  ad_status status = adf_entry_create(kept->tape, function, kept, e->input_count, &entry);
  if (status == AD_OK) adf_entry_bind_all(entry, e->inputs);
  if (status == AD_OK) status = adf_entry_commit(entry, e->output_count);
  for (int64_t k = 0; status == AD_OK && k < e->output_count; k++)
    e->outputs[k] = adf_entry_output(entry, k, e->values[k]);
  if (status != AD_OK) destroy(kept);
  return status;
}

/* Returns true if it has handed on all that the call owns but its scratch, even if it failed. */
static bool record(adf_host_call *call) {
  ends e = gather(call);
  adf_host_call *kept = adf_host_keep(call, 1, sizeof *kept);
  if (!kept) return false;
  *kept = *call;
  kept->scratch = (adf_arena){0};
  call->has_values = false; /* a failure frees them */

  ad_external function = {.size = sizeof function,
                          .name = call->caller,
                          .reverse = reverse,
                          .destroy = destroy,
                          .flags = call->is_serial || e.has_arrays ? 0 : AD_EXTERNAL_THREAD_SAFE};
  call->status = e.has_arrays ? record_with_arrays(kept, &function, &e)
                              : ad_external_call(&function, e.input_count, e.inputs, e.output_count,
                                                 e.values, e.outputs, kept);
  const ad_real *made = e.outputs;
  for (const adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    for (int64_t k = 0; call->status == AD_OK && o->scalars && k < o->count; k++)
      o->scalars[k] =
          o->lacks && o->lacks[k] ? adf_error_value(made[k].value, AD_ERROR_SINGULAR) : made[k];
    if (!o->version) made += o->count;
  }
  return true;
}

static void write_dependences(adf_host_call *call) {
  const uint64_t id = adf_dependent(call->tape, 0, adf_curved(call->tape, call->dependence)).id;
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    ad_real *x = o->array ? adf_host_scratch(call, o->count, sizeof *x) : o->scalars;
    for (int64_t k = 0; x && k < o->count; k++) x[k] = (ad_real){o->numbers[k], 1, id};
    if (x && o->array) *o->array = ad_array_pack(call->tape, *o->shape, x);
  }
}

static void end(adf_host_call *call) {
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    if (call->status != AD_OK) write_scalars(call, o);
    if (call->status != AD_OK && o->array) o->array->id = adf_error_id(call->status);
  }
  destroy(call);
}

void adf_host_end(adf_host_call *call) {
  static const adf_host_rule none = {0};
  call->rule = &none;
  end(call);
}

ad_status adf_host_finish(adf_host_call *call, const adf_host_rule *rule) {
  call->rule = rule;
  adf_meet_external(adf_is_forward(call->mode) ? adf_driver_of(call->mode.id) : call->tape);
  if (call->tape && call->tape->base != call->recording)
    adf_host_fail(call, AD_ERROR_BUSY, "a callback reset the tape");
  if (call->status == AD_OK && call->has_dependence) {
    write_dependences(call);
    end(call);
    return call->status;
  }
  if (call->status == AD_OK && adf_is_forward(call->mode)) find_tangents(call);
  write_arrays(call);
  bool is_handed_on = call->status == AD_OK && adf_is_reverse(call->mode) && record(call);
  for (adf_host_operand *o = call->outputs; o < call->outputs + ADF_HOST_OPERANDS; o++) {
    if (call->status != AD_OK || !is_handed_on) write_scalars(call, o);
    if (call->status != AD_OK && o->array) o->array->id = adf_error_id(call->status);
  }
  if (is_handed_on)
    adf_arena_free(&call->scratch);
  else
    destroy(call);
  return call->status;
}
