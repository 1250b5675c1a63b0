/* Writes a long plan's values as a sequence of functions, since the compiler's time grows faster
 * than a function's length. A value that a later function needs passes through a slot of an array
 * in the thread's local memory, and slots are reused as in a linear scan of registers. */
#include "executors/cuda/values.h"

enum { INSTRUCTIONS_OF_A_PART = 256, FORMS = ADF_AS_DOUBLE | ADF_AS_INTEGER };

typedef struct {
  int32_t part, last_part; /* that computes it, and the last that uses it */
  int32_t declared_in;     /* the latest part that has fetched it */
  int32_t slots[2];        /* of its double and its integer */
  uint8_t forms;
  uint8_t result, known; /* the forms that the kernel asked for, and those that it already had */
} value;

typedef struct {
  adf_gpu_writer *writer;
  value *values;
  int32_t *spare_slots;
  int32_t spare_count, slot_count;
} splitter;

static void find_parts(const splitter *s) {
  const adf_gpu_pass *pass = s->writer->pass;
  int32_t count = pass->plan->instructions.count, computed = 0;
  for (int32_t k = 0; k < count; k++) {
    adf_gpu_note *note = &pass->notes[k];
    note->wanted &= (uint8_t)~note->written;
    s->values[k] = (value){.declared_in = ADF_NONE, .result = note->wanted, .known = note->written};
    note->written = 0;
  }
  adf_gpu_want_operands(s->writer);
  for (int32_t k = 0; k < count; k++) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    value *v = &s->values[k];
    v->forms = pass->notes[k].wanted & FORMS;
    if (!v->forms || adf_is_uniform(i)) continue;
    v->part = computed++ / INSTRUCTIONS_OF_A_PART;
    v->last_part = v->result ? INT32_MAX : v->part;
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE && s->values[i->operands[n]].last_part < v->part)
        s->values[i->operands[n]].last_part = v->part;
  }
}

/* Declares a value's variables from its slots. A number needs none, and is simply written again. */
static void fetch(const splitter *s, int32_t number, unsigned forms) {
  adf_gpu_writer *w = s->writer;
  const adf_instruction *i = adf_gpu_at(w->pass, number);
  const int32_t *slots = s->values[number].slots;
  if (adf_is_uniform(i)) {
    adf_gpu_write_value(w, number, forms);
    return;
  }
  if (forms & ADF_AS_DOUBLE)
    ADF_SAY(&w->script,
            i->code == ADF_ADDRESS ? "const whole v$ = slots[$].n;\n"
                                   : "const double v$ = slots[$].x;\n",
            number, slots[0]);
  if (forms & ADF_AS_INTEGER)
    ADF_SAY(&w->script, "const @ n$ = slots[$].n;\n", adf_gpu_integer_type(w->pass, number), number,
            slots[1]);
}

/* A slot is free once its last part has fetched it, since that part then holds it in a variable. */
static void fetch_operand(splitter *s, int32_t number, int32_t part) {
  value *v = &s->values[number];
  if (v->declared_in == part) return;
  v->declared_in = part;
  fetch(s, number, v->forms);
  if (v->last_part != part || adf_is_uniform(adf_gpu_at(s->writer->pass, number))) return;
  for (int form = 0; form < 2; form++)
    if (v->forms >> form & 1) s->spare_slots[s->spare_count++] = v->slots[form];
}

static void write_instruction(splitter *s, int32_t number) {
  adf_gpu_writer *w = s->writer;
  const adf_instruction *i = adf_gpu_at(w->pass, number);
  value *v = &s->values[number];
  for (int n = 0; n < i->count; n++) {
    if (i->operands[n] == ADF_NONE) continue;
    if (s->values[i->operands[n]].declared_in != v->part)
      w->pass->notes[i->operands[n]].written = 0;
    fetch_operand(s, i->operands[n], v->part);
  }
  adf_gpu_write_value(w, number, v->forms);
  v->declared_in = v->part;
  for (int form = 0; form < 2 && v->last_part > v->part; form++) {
    if (!(v->forms >> form & 1)) continue;
    v->slots[form] = s->spare_count ? s->spare_slots[--s->spare_count] : s->slot_count++;
    ADF_SAY(&w->script, "slots[$].@ = @$;\n", v->slots[form],
            adf_text(form || i->code == ADF_ADDRESS ? "n" : "x"), adf_text(form ? "n" : "v"),
            number);
  }
}

static void write_counters(adf_gpu_writer *w, const char *type) {
  for (int axis = 0; axis < w->pass->plan->box.rank; axis++)
    ADF_SAY(&w->script, ", @ i$", adf_text(type), axis);
}

/* Returns how many there are. */
static int32_t write_functions(splitter *s) {
  adf_gpu_writer *w = s->writer;
  const char *index = w->is_narrow ? "int" : "whole";
  int32_t parts = 0;
  ADF_SAY(&w->script, adf_script_leaves_kernel, 0);
  for (int32_t k = 0; k < w->pass->plan->instructions.count; k++) {
    if (!s->values[k].forms || adf_is_uniform(adf_gpu_at(w->pass, k))) continue;
    if (s->values[k].part == parts) {
      ADF_SAY(&w->script,
              "@OUT_OF_LINE void part$(const stored_arguments a, word *__restrict__ slots",
              adf_text(parts ? "}\n" : ""), w->part_count + parts);
      write_counters(w, index);
      ADF_SAY(&w->script, ") {\ntypedef @ index;\n", adf_text(index));
      parts++;
    }
    write_instruction(s, k);
  }
  if (parts > 0) ADF_SAY(&w->script, "}\n");
  ADF_SAY(&w->script, adf_script_enters_kernel, 0);
  return parts;
}

static void write_calls(const splitter *s, int32_t parts) {
  adf_gpu_writer *w = s->writer;
  if (parts > 0) ADF_SAY(&w->script, "word slots[$];\n", s->slot_count);
  for (int32_t k = 0; k < parts; k++) {
    ADF_SAY(&w->script, "part$(a, slots", w->part_count++);
    write_counters(w, "");
    ADF_SAY(&w->script, ");\n");
  }
  for (int32_t k = 0; k < w->pass->plan->instructions.count; k++) {
    fetch(s, k, s->values[k].result);
    w->pass->notes[k].written = s->values[k].known | s->values[k].result;
    w->pass->notes[k].wanted = 0;
  }
}

void adf_gpu_write_in_parts(adf_gpu_writer *w) {
  adf_pool *pool = w->pass->engine->pool;
  size_t count = (size_t)w->pass->plan->instructions.count;
  value *values = adf_take(pool, count, sizeof *values + 2 * sizeof(int32_t));
  w->script.out_of_memory |= !values;
  if (!values) return;
  splitter s = {.writer = w, .values = values, .spare_slots = (int32_t *)(values + count)};
  find_parts(&s);
  write_calls(&s, write_functions(&s));
  adf_give(pool, values);
}
