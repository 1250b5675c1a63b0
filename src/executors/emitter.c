/* The text of each intrinsic comes from the one list that defines it. */
#include "executors/emitter.h"

#include <inttypes.h>
#include <string.h>

#include "math/functions/texts.h"
#include "math/operations.h"

/* Two headers of adfold/detail, as the build found them. */
static const char helpers[] = {
#include "strong_text.inc"
/* which the helpers use */
#include "helpers_text.inc"
    0};

static const char preamble[] =
    "#define AD_DETAIL_LIKELY(condition) (condition)\n"
    "#define AD_DETAIL_UNLIKELY(condition) (condition)\n"
    "#define AD_DETAIL_KEEP_BRANCH()\n"
    "#define AD_DETAIL_NAN from_bits(0x7ff8000000000000ULL)\n"
    "#define ad_detail_log_gamma_v2 log_gamma\n"
    "AD_DETAIL_INLINE double from_bits(unsigned long long bits) {\n"
    "  union { unsigned long long bits; double number; } both;\n"
    "  both.bits = bits;\n"
    "  return both.number;\n"
    "}\n";

void adf_mark_intrinsics(const adf_plan *plan, bool *used) {
  for (int32_t k = 0; k < plan->instructions.count; k++)
    if (adf_instruction_at(plan, k)->code == ADF_OPERATION)
      used[adf_instruction_at(plan, k)->detail] = true;
}

void adf_emit_intrinsics(FILE *source, const bool *used) {
  static const char *const parameters[] = {"", "double x", "double x, double y",
                                           "double x, double y, double w"};
  fprintf(source, "%s%s", preamble, helpers);
  adf_write_special_functions(source, used);
  for (int k = 0; k < AD_DETAIL_OPERATIONS; k++) {
    const adf_operation *operation = adf_operation_at(k);
    if (used[k])
      fprintf(source, "AD_DETAIL_INLINE double op_%s(%s) { return %s; }\n", operation->name,
              parameters[operation->operands], operation->source);
  }
}

void adf_emit_operand(FILE *source, const adf_plan *plan, int32_t number) {
  const adf_instruction *i = adf_instruction_at(plan, number);
  uint64_t bits;
  memcpy(&bits, &i->number, sizeof bits);
  if (i->code == ADF_LITERAL)
    fprintf(source, "from_bits(0x%" PRIx64 "ULL)", bits);
  else
    fprintf(source, "v%" PRId32, number);
}

void adf_emit_operation(FILE *source, const adf_plan *plan, int32_t number) {
  const adf_instruction *i = adf_instruction_at(plan, number);
  fprintf(source, "    const double v%" PRId32 " = op_%s(", number,
          adf_operation_at(i->detail)->name);
  for (int k = 0; k < i->count; k++) {
    if (k > 0) fputs(", ", source);
    adf_emit_operand(source, plan, i->operands[k]);
  }
  fputs(");\n", source);
}
