/* See values.h. */
#include "executors/cuda/values.h"

#include <stdlib.h>
#include <string.h>

#include "executors/emitter.h"
#include "math/operations.h"
#include "plan/products.h"
#include "tape/base/threads.h"

enum { FEWEST_SPECULATED_PRODUCTS = 3, MOST_HOISTED_LOADS = 24 };

/* Sums of two such numbers still fit an int. */
#define NARROW (INT64_C(1) << 30)

static bool is_whole(const adf_gpu_pass *pass, int32_t number) {
  return !isinf(pass->notes[number].reach);
}

static double reach_of_operation(const adf_gpu_pass *pass, const adf_instruction *i) {
  int first = i->detail == AD_DETAIL_OP_choose;
  if (i->count != first + 2) return HUGE_VAL;
  double x = pass->notes[i->operands[first]].reach, y = pass->notes[i->operands[first + 1]].reach;
  switch (i->detail) {
    case AD_DETAIL_OP_add:
    case AD_DETAIL_OP_sub:
      return x + y + 1;
    case AD_DETAIL_OP_mul:
      return x * y + 1;
    case AD_DETAIL_OP_choose:
    case AD_DETAIL_OP_min:
    case AD_DETAIL_OP_max:
    case AD_DETAIL_OP_fmin:
    case AD_DETAIL_OP_fmax:
      return fmax(x, y);
    default:
      return HUGE_VAL;
  }
}

double adf_gpu_reach(const adf_gpu_pass *pass, const adf_instruction *i) {
  double reach = HUGE_VAL;
  if (adf_is_uniform(i) && i->number == floor(i->number)) reach = fmax(fabs(i->number), 1);
  if (i->code == ADF_COUNTER) reach = (double)pass->plan->box.end[i->detail];
  if (i->code == ADF_OPERATION) reach = reach_of_operation(pass, i);
  if (i->code == ADF_LOAD && adf_access_of(pass->plan, i)->type != ADF_FLOAT64)
    reach = adf_access_of(pass->plan, i)->type == ADF_INT32 ? INT32_MAX : (double)ADF_LARGEST_INDEX;
  if (i->code == ADF_LOAD && !adf_access_of(pass->plan, i)->map) reach = HUGE_VAL;
  return reach < 0x1p53 ? reach : HUGE_VAL;
}

static bool is_narrow(const adf_access *access, const adf_box *box) {
  double reach = 0;
  for (int axis = 0; axis < box->rank; axis++)
    reach += fabs((double)access->strides[axis]) *
             (double)(llabs(box->begin[axis]) + llabs(box->end[axis]) + access->periods[axis]);
  return reach < 2 * (double)NARROW;
}

adf_gpu_writer adf_gpu_writer_begin(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  const adf_box *box = &pass->plan->box;
  adf_gpu_writer w = {.script = adf_script_begin(pass->engine, pass->plan),
                      .pass = pass,
                      .is_narrow = adf_points(box) < NARROW &&
                                   adf_points(&launch->owners) < NARROW / launch->lanes};
  for (int axis = 0; axis < box->rank; axis++) w.is_narrow &= box->end[axis] < NARROW;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    pass->notes[k].word = ADF_NONE;
    pass->notes[k].wanted = pass->notes[k].written = pass->notes[k].lasting = 0;
    if (adf_is_access(adf_gpu_at(pass, k))) w.is_narrow &= is_narrow(adf_gpu_access(pass, k), box);
  }
  for (int k = 0; k < launch->sink_count; k++)
    w.is_narrow &= is_narrow(&launch->sinks[k].access, &launch->sinks[k].box);
  ADF_SAY(&w.script, "typedef @ index;\n", adf_text(w.is_narrow ? "int" : "whole"));
  return w;
}

void adf_gpu_forget(adf_gpu_writer *w) {
  for (int32_t k = 0; k < w->pass->plan->instructions.count; k++)
    w->pass->notes[k].written = w->pass->notes[k].lasting;
}

int64_t adf_gpu_integer_type(const adf_gpu_pass *pass, int32_t number) {
  return adf_gpu_type_text(pass->notes[number].reach <= INT32_MAX ? ADF_INT32 : ADF_INT64);
}

void adf_gpu_know(adf_gpu_writer *w, int32_t number, int axis) {
  if (!is_whole(w->pass, number)) return;
  ADF_SAY(&w->script, "const @ n$ = u$;\n", adf_gpu_integer_type(w->pass, number), number, axis);
  w->pass->notes[number].written |= ADF_AS_INTEGER;
}

void adf_gpu_want(adf_gpu_writer *w, int32_t number) {
  if (number != ADF_NONE) w->pass->notes[number].wanted |= ADF_AS_DOUBLE;
}

int64_t adf_gpu_want_index(adf_gpu_writer *w, int32_t number) {
  bool whole = is_whole(w->pass, number);
  w->pass->notes[number].wanted |= whole ? ADF_AS_INTEGER : ADF_AS_DOUBLE;
  return adf_text(whole ? "n" : "v");
}

/* The C operator of a comparison of two integers, or null. */
static const char *integer_comparison(const adf_gpu_pass *pass, const adf_instruction *i) {
  static const char *const operators[AD_DETAIL_OPERATIONS] = {
      [AD_DETAIL_OP_less] = "<",    [AD_DETAIL_OP_less_equal] = "<=",
      [AD_DETAIL_OP_greater] = ">", [AD_DETAIL_OP_greater_equal] = ">=",
      [AD_DETAIL_OP_equal] = "==",  [AD_DETAIL_OP_not_equal] = "!="};
  if (i->code != ADF_OPERATION || !operators[i->detail] || !i->axes) return NULL;
  return is_whole(pass, i->operands[0]) && is_whole(pass, i->operands[1]) ? operators[i->detail]
                                                                          : NULL;
}

static bool is_read_from_stage(const adf_gpu_writer *w, int32_t number) {
  return w->pass->notes[number].staged && !w->pass->launch->stages;
}

static void want_operands(adf_gpu_writer *w, int32_t number) {
  const adf_instruction *i = adf_gpu_at(w->pass, number);
  adf_gpu_note *note = &w->pass->notes[number];
  if (note->wanted && i->code == ADF_LOAD && is_whole(w->pass, number))
    note->wanted |= ADF_AS_INTEGER;
  note->wanted &= (uint8_t)~note->written;
  if ((i->code == ADF_LOAD && note->written) || is_read_from_stage(w, number)) return;
  for (int n = 0; n < i->count && note->wanted; n++) {
    if (i->operands[n] == ADF_NONE) continue;
    bool takes_indices = i->code == ADF_ADDRESS || integer_comparison(w->pass, i);
    bool is_condition = adf_is_operation(i, AD_DETAIL_OP_choose) && n == 0;
    if (takes_indices || (note->wanted & ADF_AS_INTEGER && !is_condition))
      adf_gpu_want_index(w, i->operands[n]);
    if (!takes_indices && (note->wanted & ADF_AS_DOUBLE || is_condition))
      adf_gpu_want(w, i->operands[n]);
  }
}

int adf_gpu_shared_argument(adf_gpu_writer *w, int axis, adf_gpu_role role, int64_t n) {
  struct adf_gpu_shared *known = &w->shared[axis][role];
  for (int k = 0; k < known->count; k++)
    if (w->script.words[known->words[k]].n == n) return known->words[k];
  int word = adf_whole_argument(&w->script, n);
  if (known->count < ADF_GPU_SHARED_ARGUMENTS && word <= INT16_MAX && !w->script.out_of_memory)
    known->words[known->count++] = (int16_t)word;
  return word;
}

static int origin_argument(adf_script *script, const adf_access *access) {
  uintptr_t origin =
      (uintptr_t)access->buffer + (uintptr_t)access->offset * adf_type_size((adf_type)access->type);
  return adf_whole_argument(script, (int64_t)origin);
}

static void write_terms(adf_gpu_writer *w, const adf_access *access, const adf_box *box,
                        const char *counter) {
  adf_script *script = &w->script;
  int64_t name = adf_text(counter);
  ADF_SAY(script, "0");
  for (int axis = 0; axis < box->rank; axis++) {
    int64_t stride = access->strides[axis], period = access->periods[axis];
    if (stride == 0) continue;
    if (period == 0) {
      ADF_SAY(script, " + @$", name, axis);
    } else {
      int phase = adf_gpu_shared_argument(w, axis, ADF_GPU_PHASE, access->phases[axis]);
      ADF_SAY(script,
              box->end[axis] <= period ? " + WRAP(@$ + (index)a.w[$].n, (index)a.w[$].n)"
                                       : " + (@$ + (index)a.w[$].n) % (index)a.w[$].n",
              name, axis, phase, adf_gpu_shared_argument(w, axis, ADF_GPU_PERIOD, period));
    }
    if (stride != 1)
      ADF_SAY(script, " * (index)a.w[$].n",
              adf_gpu_shared_argument(w, axis, ADF_GPU_STRIDE, stride));
  }
}

void adf_gpu_write_offset(adf_gpu_writer *w, int32_t number) {
  write_terms(w, adf_gpu_access(w->pass, number), &w->pass->plan->box, "i");
  int32_t address = adf_address_of(adf_gpu_at(w->pass, number));
  if (address != ADF_NONE) ADF_SAY(&w->script, " + v$", address);
}

void adf_gpu_write_element(adf_gpu_writer *w, int32_t number) {
  const adf_access *access = adf_gpu_access(w->pass, number);
  int32_t *word = &w->pass->notes[number].word;
  if (*word == ADF_NONE) *word = origin_argument(&w->script, access);
  ADF_SAY(&w->script, "((@ *)a.w[$].p)[", adf_gpu_type_text((adf_type)access->type), *word);
  adf_gpu_write_offset(w, number);
  ADF_SAY(&w->script, "]");
}

void adf_gpu_write_staged_element(adf_gpu_writer *w, int32_t number) {
  adf_access access = adf_gpu_staged_access(w->pass, number);
  int32_t *word = &w->pass->notes[number].word;
  if (*word == ADF_NONE) *word = origin_argument(&w->script, &access);
  ADF_SAY(&w->script, "((double *)a.w[$].p)[", *word);
  write_terms(w, &access, &w->pass->plan->box, "i");
  ADF_SAY(&w->script, "]");
}

void adf_gpu_write_sink_element(adf_gpu_writer *w, const adf_gpu_sink *sink) {
  ADF_SAY(&w->script, "((double *)a.w[$].p)[", origin_argument(&w->script, &sink->access));
  write_terms(w, &sink->access, &sink->box, "u");
  ADF_SAY(&w->script, "]");
}

/* The compiler would move a listed owner's loads out of its short loop, at the price
 * of registers. */
static void write_load(adf_gpu_writer *w, int32_t number) {
  ADF_SAY(&w->script, w->pass->launch->listed ? "READ_IN_PLACE(" : "(");
  adf_gpu_write_element(w, number);
  ADF_SAY(&w->script, ")");
}

static void write_integer(adf_gpu_writer *w, int32_t number) {
  adf_script *script = &w->script;
  const adf_instruction *i = adf_gpu_at(w->pass, number);
  const int32_t *x = i->operands;
  int64_t type = adf_gpu_integer_type(w->pass, number);
  ADF_SAY(script, "const @ n$ = ", type, number);
  if (i->code == ADF_LITERAL)
    ADF_SAY(script, "$", (int64_t)i->number);
  else if (i->code == ADF_NUMBER)
    ADF_SAY(script, "a.w[$].n", adf_whole_argument(script, (int64_t)i->number));
  else if (i->code == ADF_COUNTER)
    ADF_SAY(script, "i$", i->detail);
  else if (i->code == ADF_LOAD)
    write_load(w, number);
  else if (i->detail == AD_DETAIL_OP_choose)
    ADF_SAY(script, "v$ != 0 ? n$ : n$", x[0], x[1], x[2]);
  else if (i->detail == AD_DETAIL_OP_min || i->detail == AD_DETAIL_OP_fmin)
    ADF_SAY(script, "n$ < n$ ? n$ : n$", x[0], x[1], x[0], x[1]);
  else if (i->detail == AD_DETAIL_OP_max || i->detail == AD_DETAIL_OP_fmax)
    ADF_SAY(script, "n$ < n$ ? n$ : n$", x[0], x[1], x[1], x[0]);
  else
    ADF_SAY(script, "(@)n$ @ n$", type, x[0],
            adf_text(i->detail == AD_DETAIL_OP_add   ? "+"
                     : i->detail == AD_DETAIL_OP_sub ? "-"
                                                     : "*"),
            x[1]);
  ADF_SAY(script, ";\n");
}

/* Both come from one call even if only one is needed, so that each has the same bits in
 * every plan. */
static void write_sine_or_cosine(adf_gpu_writer *w, int32_t number, const adf_instruction *i) {
  int32_t x = i->operands[0];
  if (!(w->pass->notes[x].written & ADF_AS_SINE_AND_COSINE))
    ADF_SAY(&w->script, "double sin$, cos$;\nsincos(v$, &sin$, &cos$);\n", x, x, x, x, x);
  w->pass->notes[x].written |= ADF_AS_SINE_AND_COSINE;
  ADF_SAY(&w->script, "v$ = @$;\n", number, adf_text(adf_operation_at(i->detail)->name), x);
}

/* A power of two has an exact reciprocal, and a product is far quicker than a quotient. The
 * argument is that reciprocal, or else 0. */
static void write_division(adf_gpu_writer *w, int32_t number, const adf_instruction *i) {
  double divisor = adf_gpu_at(w->pass, i->operands[1])->number;
  bool is_exact =
      isnormal(divisor) && isnormal(1 / divisor) && fabs(frexp(divisor, &(int){0})) == 0.5;
  int word = adf_argument(&w->script, (adf_gpu_word){.x = is_exact ? 1 / divisor : 0});
  ADF_SAY(&w->script, "v$ = (int)(a.w[$].n >> 32) ? v$ * a.w[$].x : v$ / v$;\n", number, word,
          i->operands[0], word, i->operands[0], i->operands[1]);
}

static void write_operation(adf_gpu_writer *w, int32_t number, const adf_instruction *i) {
  static const char *const calls[] = {"", "v$ = op_@(v$);\n", "v$ = op_@(v$, v$);\n",
                                      "v$ = op_@(v$, v$, v$);\n"};
  const int32_t *x = i->operands;
  const char *comparison = integer_comparison(w->pass, i);
  bool has_guard = adf_is_strong(i) && !(w->speculates && i->is_speculative);
  if (i->code == ADF_MULTIPLY_ADD)
    ADF_SAY(&w->script,
            has_guard ? "v$ = strong_fma(@v$, v$, @v$);\n" : "v$ = fma(@v$, v$, @v$);\n", number,
            adf_text(i->detail & ADF_MINUS_PRODUCT ? "-" : ""), x[0], x[1],
            adf_text(i->detail & ADF_MINUS_ADDEND ? "-" : ""), x[2]);
  else if (comparison)
    ADF_SAY(&w->script, "v$ = n$ @ n$ ? 1 : 0;\n", number, x[0], adf_text(comparison), x[1]);
  else if (i->detail == AD_DETAIL_OP_sin || i->detail == AD_DETAIL_OP_cos)
    write_sine_or_cosine(w, number, i);
  else if (i->detail == AD_DETAIL_OP_div && i->axes &&
           adf_gpu_at(w->pass, x[1])->code == ADF_NUMBER)
    write_division(w, number, i);
  else if (i->detail == AD_DETAIL_OP_strong)
    ADF_SAY(&w->script, has_guard ? "v$ = strong(v$, v$);\n" : "v$ = v$ * v$;\n", number, x[0],
            x[1]);
  else
    ADF_SAY(&w->script, calls[i->count], number, adf_text(adf_operation_at(i->detail)->name), x[0],
            x[1], x[2]);
}

static void write_double(adf_gpu_writer *w, int32_t number) {
  adf_script *script = &w->script;
  const adf_instruction *i = adf_gpu_at(w->pass, number);
  int32_t *word = &w->pass->notes[number].word;
  if (i->code == ADF_LITERAL) {
    ADF_SAY(script, "const double v$ = double_of((bits)$LL);\n", number,
            ((adf_gpu_word){.x = i->number}).n);
  } else if (i->code == ADF_NUMBER) {
    if (*word == ADF_NONE) *word = adf_argument(script, (adf_gpu_word){.x = i->number});
    ADF_SAY(script, "const double v$ = a.w[$].x;\n", number, *word);
  } else if (i->code == ADF_COUNTER) {
    ADF_SAY(script, "const double v$ = (double)i$;\n", number, i->detail);
  } else if (i->code == ADF_ADDRESS) {
    ADF_SAY(script, "const whole v$ = (whole)@$;\n", number,
            adf_text(is_whole(w->pass, i->operands[0]) ? "n" : "v"), i->operands[0]);
  } else if (i->code == ADF_LOAD && is_whole(w->pass, number)) {
    ADF_SAY(script, "const double v$ = (double)n$;\n", number, number);
  } else if (i->code == ADF_LOAD) {
    ADF_SAY(script, "const double v$ = (double)", number);
    write_load(w, number);
    ADF_SAY(script, ";\n");
  } else if (is_read_from_stage(w, number)) {
    ADF_SAY(script, "const double v$ = ", number);
    adf_gpu_write_staged_element(w, number);
    ADF_SAY(script, ";\n");
  } else {
    ADF_SAY(script, "double v$;\n", number);
    write_operation(w, number, i);
  }
}

void adf_gpu_want_operands(adf_gpu_writer *w) {
  for (int32_t k = w->pass->plan->instructions.count - 1; k >= 0; k--)
    if (w->pass->notes[k].wanted) want_operands(w, k);
}

void adf_gpu_write_value(adf_gpu_writer *w, int32_t number, unsigned forms) {
  if (forms & ADF_AS_INTEGER) write_integer(w, number);
  if (forms & ADF_AS_DOUBLE) write_double(w, number);
}

static void write_if_wanted(adf_gpu_writer *w, int32_t number) {
  adf_gpu_note *note = &w->pass->notes[number];
  adf_gpu_write_value(w, number, note->wanted);
  note->written |= note->wanted;
  note->wanted = 0;
}

/* The compiler moves no load across a division or a function, which have branches. So the first
 * loads whose places need no data go ahead of all arithmetic, and wait for memory together. */
static void write_all(adf_gpu_writer *w) {
  const adf_gpu_note *notes = w->pass->notes;
  int32_t count = w->pass->plan->instructions.count;
  for (int32_t k = 0, loads = 0; k < count && loads < MOST_HOISTED_LOADS; k++) {
    const adf_instruction *i = adf_gpu_at(w->pass, k);
    if (!notes[k].wanted) continue;
    bool is_early_load =
        i->code == ADF_LOAD && (adf_address_of(i) == ADF_NONE || notes[adf_address_of(i)].is_fixed);
    loads += is_early_load && !notes[k].is_fixed;
    if (is_early_load || notes[k].is_fixed) write_if_wanted(w, k);
  }
  for (int32_t k = 0; k < count; k++)
    if (notes[k].wanted) write_if_wanted(w, k);
}

void adf_gpu_write_wanted(adf_gpu_writer *w) {
  if (w->script.is_long) {
    adf_gpu_write_in_parts(w);
    return;
  }
  adf_gpu_want_operands(w);
  write_all(w);
}

/* Leaves in their loops the loads beyond the first few, and what depends on them. A table of
 * coefficients would not fit in the registers, and is as quickly read from the cache. */
static void want_fewer_loads(const adf_gpu_writer *w) {
  adf_gpu_note *notes = w->pass->notes;
  for (int32_t k = 0, loads = 0; k < w->pass->plan->instructions.count; k++) {
    const adf_instruction *i = adf_gpu_at(w->pass, k);
    if (!notes[k].wanted) continue;
    bool is_load = i->code == ADF_LOAD || is_read_from_stage(w, k);
    bool stays = is_load && !notes[k].is_fixed && ++loads > MOST_HOISTED_LOADS;
    for (int n = 0; n < i->count && !is_read_from_stage(w, k); n++)
      stays |= i->operands[n] != ADF_NONE &&
               !(notes[i->operands[n]].wanted | notes[i->operands[n]].written);
    if (stays) notes[k].wanted = 0;
  }
}

void adf_gpu_write_unmoved(adf_gpu_writer *w, unsigned moving, bool lasts, bool is_optional) {
  int32_t count = w->pass->plan->instructions.count;
  adf_gpu_want_operands(w);
  for (int32_t k = 0; k < count; k++)
    if (adf_gpu_at(w->pass, k)->axes & moving) w->pass->notes[k].wanted = 0;
  if (is_optional) want_fewer_loads(w);
  write_all(w);
  for (int32_t k = 0; k < count && lasts; k++)
    w->pass->notes[k].lasting = w->pass->notes[k].written;
}

/* Speculation pays for several products, unless the point gathers: then it waits for memory, and
 * more registers would leave fewer loads in flight. */
static bool is_worth_speculating(const adf_gpu_writer *w) {
  int products = 0;
  bool gathers = false;
  for (int32_t k = 0; k < w->pass->plan->instructions.count; k++) {
    const adf_instruction *i = adf_gpu_at(w->pass, k);
    adf_gpu_note *note = &w->pass->notes[k];
    note->is_unguarded = note->wanted && i->is_speculative && !note->staged;
    products += note->is_unguarded && adf_is_strong(i);
    gathers |= note->wanted && i->code == ADF_ADDRESS;
  }
  return !gathers && products >= FEWEST_SPECULATED_PRODUCTS;
}

void adf_gpu_write_speculatively(adf_gpu_writer *w, int visit) {
  const adf_gpu_pass *pass = w->pass;
  if (w->script.is_long) {
    adf_gpu_write_in_parts(w);
    return;
  }
  adf_gpu_want_operands(w);
  w->speculates = !pass->launch->listed && !pass->launch->stages && is_worth_speculating(w);
  write_all(w);
  if (!w->speculates) return;
  w->speculates = false;
  ADF_SAY(&w->script, "if (RARELY(0");
  for (int32_t k = 0; k < pass->launch->member_count; k++) {
    int32_t value = adf_gpu_at(pass, pass->launch->members[k].effect)->operands[ADF_VALUE];
    if (adf_gpu_is_in_visit(&pass->launch->members[k], visit) && pass->notes[value].is_unguarded)
      ADF_SAY(&w->script, " | (v$ != v$)", value, value);
  }
  ADF_SAY(&w->script, ")) {\n");
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (pass->notes[k].is_unguarded) write_operation(w, k, adf_gpu_at(pass, k));
  ADF_SAY(&w->script, "}\n");
}
