/* Writes a function as text. Term k is tk, and the slots are n for numbers, a for arrays and p for
 * primitives. Leaves are written where they are used. */
#include "ir/function.h"
#include "math/operations.h"

static bool is_leaf(const adf_term *term) {
  return term->kind == ADF_TERM_LITERAL || term->kind == ADF_TERM_NUMBER ||
         term->kind == ADF_TERM_AXIS;
}

static void print_operand(FILE *text, const adf_function *f, int32_t number) {
  const adf_term *term = &f->terms[number];
  if (term->kind == ADF_TERM_LITERAL)
    fprintf(text, "%g", term->literal);
  else if (is_leaf(term))
    fprintf(text, "%c%d", term->kind == ADF_TERM_AXIS ? 'i' : 'n', term->detail);
  else
    fprintf(text, "t%d", number);
}

static void print_term(FILE *text, const adf_function *f, const adf_term *term) {
  if (term->kind == ADF_TERM_READ) {
    fprintf(text, "a%d[", term->detail);
  } else if (term->kind == ADF_TERM_CALL) {
    if (term->partial) fprintf(text, "partial %d of ", term->partial - 1);
    fprintf(text, "p%d(", term->detail);
  } else {
    fprintf(text, "%s(",
            term->kind == ADF_TERM_WRAP ? "wrap" : adf_operation_at(term->detail)->name);
  }
  for (int k = 0; k < term->count; k++) {
    if (k > 0) fputs(", ", text);
    print_operand(text, f, term->operands[k]);
  }
  fputc(term->kind == ADF_TERM_READ ? ']' : ')', text);
}

static void print_output(FILE *text, const adf_function *f, const adf_output *output) {
  bool selects = output->code == ADF_RAISE || output->code == ADF_TOTAL_MAX;
  if (adf_writes_total(output))
    fprintf(text, "total %d", output->place.detail);
  else
    print_term(text, f, &output->place);
  fputs(output->code == ADF_ASSIGN ? " = " : selects ? " max= " : " += ", text);
  if (output->code == ADF_TOTAL_DIGEST) fputs("the hash of ", text);
  print_operand(text, f, output->value);
  if (output->mask == ADF_NONE) return;
  fputs(" where ", text);
  print_operand(text, f, output->mask);
}

void adf_function_print(FILE *text, const adf_function *f) {
  enum { MOST_LINES = 200 };
  int lines = 0;
  for (int32_t k = 0; k < f->signature.term_count; k++) {
    if (is_leaf(&f->terms[k]) || lines++ >= MOST_LINES) continue;
    fprintf(text, "    t%d = ", k);
    print_term(text, f, &f->terms[k]);
    fputc('\n', text);
  }
  for (int32_t k = 0; k < f->signature.output_count; k++) {
    if (lines++ >= MOST_LINES) continue;
    fputs("    ", text);
    print_output(text, f, &f->outputs[k]);
    fputc('\n', text);
  }
  if (lines > MOST_LINES) fprintf(text, "    and %d more lines\n", lines - MOST_LINES);
}
