/* See adfold/detail/refusal.h. */
#include <adfold/detail/refusal.h>

#include "tape/failure.h"
#include "tape/ids.h"

ad_array ad_detail_refuse_array_v2(ad_tape *tape, ad_status status, const char *cause) {
  return (ad_array){adf_error_id(adf_fail(tape, status, "%s", cause))};
}

ad_status ad_detail_break_v2(ad_tape *tape, ad_status status, const char *cause) {
  adf_break(tape, adf_fail(tape, status, "%s", cause));
  return status;
}
