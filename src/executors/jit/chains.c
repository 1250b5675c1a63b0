/* Writes the interpreter's chains as C. Value N is the vector vN, and x, y and w are as in steps.h.
 */
#include "executors/jit/chains.h"

#include "executors/jit/source.h"
#include "math/operations.h"

/* The interpreter runs a shorter chain nearly as fast. */
enum { FEWEST_LINKS = 4 };

ADF_BEGIN_UNPADDED
typedef struct {
  int32_t length, inputs[3], output;
  uint8_t operation, tests_for_nan;
  uint8_t grouped; /* a bit for each input, and then the output, that holds a single group */
  uint8_t unused;
} link_key;

typedef struct {
  const adf_isa *isa;
  uint64_t compiler;
  link_key links[];
} chains_key;
ADF_END_UNPADDED

static bool is_compiled(const adf_step *step) {
  return step->kind == ADF_STEP_CHAINED && step->length >= FEWEST_LINKS;
}

static bool is_grouped(const adf_steps *steps, int32_t value) {
  return value != ADF_NONE && steps->homes[value] < 0;
}

static link_key key_of_link(const adf_steps *steps, const adf_step *step) {
  link_key key = {.length = step->length,
                  .output = step->outputs[0],
                  .operation = step->operations[0],
                  .tests_for_nan = step->tests_for_nan,
                  .grouped = (uint8_t)(is_grouped(steps, step->outputs[0]) << 3)};
  for (int n = 0; n < 3; n++) {
    key.inputs[n] = step->inputs[n];
    key.grouped |= (uint8_t)(is_grouped(steps, step->inputs[n]) << n);
  }
  return key;
}

void *adf_key_of_chains(const adf_cpu_pass *pass, uint64_t compiler, size_t *bytes) {
  const adf_steps *steps = pass->steps;
  chains_key *key = adf_take(pass->plan->instructions.pool,
                             sizeof *key + (size_t)steps->step_count * sizeof(link_key), 1);
  if (!key) return NULL;
  *key = (chains_key){pass->isa, ~compiler}; /* so that it equals no outline */
  size_t count = 0;
  for (const adf_step *first = steps->steps; first < steps->steps + steps->step_count;
       first += first->length)
    for (int k = 0; k < first->length && is_compiled(first); k++)
      key->links[count++] = key_of_link(steps, first + k);
  *bytes = sizeof *key + count * sizeof(link_key);
  return key;
}

static void write_input(FILE *source, const adf_steps *steps, const adf_step *first,
                        const adf_step *step, int n) {
  int32_t value = step->inputs[n];
  if (value == ADF_NONE) return;
  while (first < step && first->outputs[0] != value) first++;
  if (first < step)
    fprintf(source, "%c = v%d;\n", "xyw"[n], value);
  else
    fprintf(source, "%c = vector_at(values[%d].at%s);\n", "xyw"[n], value,
            is_grouped(steps, value) ? "" : " + k");
}

static void write_formula(FILE *source, int operation) {
#define FORMULA(name, operands, formula) [ADF_LINK_##name] = #formula,
  static const char *const formulas[ADF_LINK_OPERATIONS] = {ADF_FORMULAS(FORMULA)
                                                                ADF_FORMULAS_OF_A_NUMBER(FORMULA)};
  static const char *const arguments[] = {"", "x", "x, y", "x, y, w"};
  if (operation > ADF_LAST_INTRINSIC)
    fprintf(source, "x = %s;\n", formulas[operation]);
  else
    fprintf(source, "x = all_%s(%s);\n", adf_operation_at(operation)->name,
            arguments[adf_operation_at(operation)->operands]);
}

static void write_chain(FILE *source, const adf_steps *steps, const adf_step *first, int number) {
  fprintf(
      source,
      "static ptrdiff_t chain%d(const operand *restrict values, ptrdiff_t k, ptrdiff_t count) {\n"
      "for (; k < count; k += LANES) {\nvector x, y, w, tested = splat(-0.0);\n",
      number);
  for (const adf_step *step = first; step < first + first->length; step++) {
    int32_t output = step->outputs[0];
    for (int n = 0; n < 3; n++) write_input(source, steps, first, step, n);
    write_formula(source, step->operations[0]);
    if (output == ADF_NONE) continue;
    fprintf(source, "const vector v%d = x;\n", output);
    if (!is_grouped(steps, output)) fprintf(source, "put_vector(values[%d].at + k, x);\n", output);
    if (step->tests_for_nan) fputs("tested += x;\n", source);
  }
  /* The padding of the last vector may hold anything. */
  fputs(
      "if (any(is_nan(tested)) && any(is_nan(tested) & first_lanes((int)(count - k)))) break;\n"
      "}\nreturn k;\n}\n",
      source);
}

void adf_write_chains(FILE *source, const adf_cpu_pass *pass) {
  const adf_steps *steps = pass->steps;
  bool used[AD_DETAIL_OPERATIONS] = {false};
#define USE(name, operands) used[AD_DETAIL_OP_##name] = true;
  ADF_CHAINED(USE)
  adf_write_preamble(source, pass->isa, used);
  fputs("#include <stddef.h>\ntypedef struct { double *at; ptrdiff_t wrap; } operand;\n", source);
  int count = 0;
  for (const adf_step *first = steps->steps; first < steps->steps + steps->step_count;
       first += first->length)
    if (is_compiled(first)) write_chain(source, steps, first, count++);
  fputs("ptrdiff_t (*const adfold_kernel[])(const operand *, ptrdiff_t, ptrdiff_t) = {\n", source);
  for (int k = 0; k < count; k++) fprintf(source, "chain%d,\n", k);
  fputs("0};\n", source);
}

void adf_attach_chains(adf_steps *steps, adf_compiled_chain *const *functions) {
  for (adf_step *first = steps->steps; first < steps->steps + steps->step_count;
       first += first->length)
    if (is_compiled(first)) first->compiled = *functions++;
}
