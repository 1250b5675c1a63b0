/* See texts.h. */
#include "math/functions/texts.h"

#include <string.h>

#include "math/operations.h"

static const char elementary[] = {
#include "elementary_text.inc"
    0};
static const char normal[] = {
#include "normal_text.inc"
    0};
static const char gammas[] = {
#include "gamma_text.inc"
    0};
static const char incomplete[] = {
#include "incomplete_text.inc"
    0};
static const char bessel[] = {
#include "bessel_text.inc"
    0};

/* A family is known by the start of its functions' names, and may call those before it. */
static const struct {
  const char *prefix, *text;
} families[] = {{"ad_detail_elementary_", elementary},
                {"ad_detail_normal_", normal},
                {"ad_detail_gamma_", gammas},
                {"ad_detail_incomplete_", incomplete},
                {"ad_detail_bessel_", bessel}};

enum { FAMILIES = sizeof families / sizeof *families };

/* A copy for each lane would take long to compile. And gcc, if it saw a literal operand, would call
 * its own math on it, whose last bit may not be libm's. */
static const char out_of_line[] =
    "#if defined(__CUDACC__)\n#define ADF_SPECIAL static __device__ __noinline__\n"
    "#elif defined(__clang__)\n#define ADF_SPECIAL static __attribute__((noinline))\n"
    "#else\n#define ADF_SPECIAL static __attribute__((noipa))\n#endif\n"
    "#define ADF_APART ADF_SPECIAL\n";

void adf_write_special_functions(FILE *source, const bool *used) {
  bool needed[FAMILIES] = {false};
  for (int k = FAMILIES - 1; k >= 0; k--) {
    for (int n = 0; n < AD_DETAIL_OPERATIONS; n++)
      needed[k] |= used[n] && strstr(adf_operation_at(n)->source, families[k].prefix);
    for (int later = k + 1; later < FAMILIES; later++)
      needed[k] |= needed[later] && strstr(families[later].text, families[k].prefix);
  }
  for (int k = 0; k < FAMILIES; k++)
    if (needed[k]) fprintf(source, "%s%s", out_of_line, families[k].text);
}
