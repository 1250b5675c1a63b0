/* All that the LAPACK library, which is linked apart, may ask of this one beyond the public
 * headers: the functions of call.h. The symbol ends in the version of this table and of those
 * structs. */
#ifndef ADFOLD_SOLVERS_CALL_EXPORTS_H
#define ADFOLD_SOLVERS_CALL_EXPORTS_H

#include "solvers/call/call.h"

typedef struct adf_host_exports {
  adf_host_call (*begin)(ad_tape *tape, const char *caller);
  bool (*fail)(adf_host_call *call, ad_status status, const char *format, ...)
      __attribute__((format(printf, 3, 4)));
  bool (*check)(adf_host_call *call, ad_status status);
  void *(*keep)(adf_host_call *call, int64_t count, size_t size);
  void *(*scratch)(adf_host_call *call, int64_t count, size_t size);
  bool *(*withhold)(adf_host_call *call, adf_host_operand *output, const char *why);
  bool (*read)(adf_host_call *call, adf_host_operand *input, const char *name);
  ad_status (*finish)(adf_host_call *call, const adf_host_rule *rule);
  uint64_t (*new_direction)(void);
  ad_tape *(*tape_with_slopes)(const adf_host_call *call);
  ad_real (*join)(ad_tape *tape, ad_real base, ad_real slope);
  void (*end)(adf_host_call *call);
} adf_host_exports;

AD_API const adf_host_exports *ad_detail_host_calls_v2(void);

#endif
